//! Builds a tree of configurations, and fits the estimator, from the times of a corpus of programs.
//!
//! Training starts with every single change, and drops the one that would be missed least until few enough are left. It
//! combines those in pairs and prunes again, until a round adds little. The configurations that serve all functions
//! best become the first level, and each gets the children that add most for the functions that prefer it.
//!
//! The built-in trees were trained on one AMD Zen 4 core, with gcc 12.2 and clang 19:
//!
//! ```text
//! nestune train kernels/programs/training --cc gcc --rounds 3 -o results/trees/gcc.json
//! nestune train kernels/programs/training --cc clang --rounds 2 --runs 7 -o results/trees/clang.json
//! ```

mod corpus;
mod fit;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use nestune_harness::Compiler;
use nestune_transform::Dialect;
use serde::{Deserialize, Serialize};

use crate::explore::{MOST_NODES, RatioTable};
use crate::fingerprint::Fingerprint;
use crate::output::Sources;
use crate::report::{Event, as_text};
use crate::search::ledger::Ledger;
use crate::{Configuration, Error, Input, Interrupt, Provenance, Running, Survey, Tree, Weights, deep_stack};
use corpus::Member;
use table::Table;

/// A round of combinations that adds less than this to the mean speedup is the last.
const NEGLIGIBLE: f64 = 0.005;

#[derive(Clone, Debug)]
pub struct Training {
    /// Each program has its own arguments and input.
    pub running: Running,
    /// The most configurations that a round keeps.
    pub keep: usize,
    pub rounds: usize,
    pub ways: usize,
    pub levels: usize,
    /// Of each version.
    pub runs: usize,
    pub results: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Trained {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub rounds: Vec<Round>,
    /// Versions of a program whose times came from the journal.
    pub reused: usize,
    pub tree: Tree,
}

#[derive(Debug, Serialize)]
pub struct Round {
    pub candidates: usize,
    pub kept: Vec<Configuration>,
    /// The geometric mean, if each training function takes its best of those.
    pub speedup: f64,
}

/// A line of the journal.
#[derive(Serialize, Deserialize)]
struct TrainingEntry {
    program: Fingerprint,
    configuration: Configuration,
    /// By function, over the original's.
    times: BTreeMap<String, Option<f64>>,
}

struct Pupil {
    path: PathBuf,
    survey: Survey,
    fingerprint: Fingerprint,
}

struct Trainer<'a> {
    pupils: Vec<Pupil>,
    journal: (Ledger, PathBuf),
    recalled: HashMap<(Fingerprint, Configuration), BTreeMap<String, Option<f64>>>,
    reused: usize,
    table: Table,
    listener: &'a (dyn Fn(Event) + Sync),
}

/// The `file` of `corpus` is its folder.
pub fn train(
    corpus: &Input,
    training: &Training,
    output: &Path,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Trained, Error> {
    let nodes = (1..=training.levels as u32)
        .fold(0, |all: usize, level| all.saturating_add(training.ways.saturating_pow(level)));
    if nodes > MOST_NODES {
        return Err(Error::Usage(format!("so many --ways and --levels pass the limit of {MOST_NODES} nodes")));
    }
    let trained = deep_stack::run(|| {
        let members = corpus::members(corpus, &training.running)?;
        let sources = sources(&members, interrupt)?;
        let destination = sources.named(output)?;
        let mut trainer = Trainer::new(corpus, members, &sources, training, interrupt, listener)?;
        let rounds = trainer.prune(training)?;
        let kept = rounds.last().map_or(&[][..], |round| &round.kept);
        let mut tree = Tree::new(trainer.provenance(), None, trainer.table.tree(kept, training.ways, training.levels));
        tree.estimator = trainer.fit(&tree, &rounds)?;
        sources.require_unchanged()?;
        destination.write(tree.to_json().as_bytes())?;
        Ok(Trained { output: output.into(), rounds, reused: trainer.reused, tree })
    });
    trained.map_err(|error| interrupt.blame(error))
}

fn sources(members: &[Member], interrupt: &Interrupt) -> Result<Sources, Error> {
    let mut sources = Sources::default();
    for Member { path, input, running } in members {
        let mut add = || {
            let compiler = Compiler::new(&input.toolchain, &input.file, interrupt.cancel())?;
            sources.add_program(input, &compiler, &running.arguments)
        };
        add().map_err(within(path))?;
    }
    Ok(sources)
}

impl<'a> Trainer<'a> {
    fn new(
        corpus: &Input,
        members: Vec<Member>,
        sources: &Sources,
        training: &Training,
        interrupt: &Interrupt,
        listener: &'a (dyn Fn(Event) + Sync),
    ) -> Result<Self, Error> {
        if members.is_empty() {
            return Err(Error::Usage(format!("there is no C program in {}", corpus.file.display())));
        }
        let enrol = |Member { path, input, running }: Member| {
            listener(Event::Stage(&format!("profiling {}", path.display())));
            let survey = Survey::open(&input, &running, training.runs, interrupt.cancel()).map_err(within(&path))?;
            Ok(Pupil { fingerprint: survey.fingerprint(&running)?, survey, path })
        };
        let pupils = members.into_iter().map(enrol).collect::<Result<_, Error>>()?;
        let path = sources.journal(training.results.join("train.jsonl"))?;
        let (ledger, entries) = Ledger::open(&path).map_err(|source| Error::Write { path: path.clone(), source })?;
        let recalled =
            entries.into_iter().map(|it: TrainingEntry| ((it.program, it.configuration), it.times)).collect();
        Ok(Self { pupils, journal: (ledger, path), recalled, reused: 0, table: Table::default(), listener })
    }

    /// Single changes first, and then combinations of those that are kept.
    fn prune(&mut self, training: &Training) -> Result<Vec<Round>, Error> {
        let mut candidates =
            self.pupils.first().map(|it| Configuration::singles(it.survey.dialect())).unwrap_or_default();
        let mut rounds = Vec::<Round>::new();
        while rounds.len() < training.rounds && self.measure(&candidates, rounds.len() + 1)? {
            let kept = self.table.pruned(candidates.clone(), training.keep);
            let (speedup, before) = (self.table.gain(&kept).exp(), rounds.last().map_or(0.0, |round| round.speedup));
            let tried = std::mem::replace(&mut candidates, table::combinations(&kept));
            rounds.push(Round { candidates: tried.len(), kept, speedup });
            if speedup < before * (1.0 + NEGLIGIBLE) {
                break;
            }
        }
        Ok(rounds)
    }

    /// Whether any of them was new.
    fn measure(&mut self, candidates: &[Configuration], round: usize) -> Result<bool, Error> {
        let new: Vec<_> = candidates.iter().copied().filter(|it| !self.table.0.contains_key(it)).collect();
        for Pupil { path, survey, fingerprint } in self.pupils.iter_mut().filter(|_| !new.is_empty()) {
            (self.listener)(Event::Stage(&format!(
                "round {round}: timing {} versions of {}",
                new.len(),
                path.display()
            )));
            // Two files may each have a function of one name.
            let names = survey.functions().into_iter().map(|(name, _)| name.to_owned()).collect::<Vec<_>>();
            let is_ambiguous = names.iter().any(|name| names.iter().filter(|other| *other == name).count() > 1);
            let recall = |configuration: Configuration| {
                let times = self.recalled.get(&(fingerprint.clone(), configuration)).filter(|_| !is_ambiguous)?;
                Some((configuration, names.iter().map(|name| times.get(name).copied()).collect::<Option<Vec<_>>>()?))
            };
            let mut rows: BTreeMap<_, _> = new.iter().copied().filter_map(recall).collect();
            self.reused += rows.len();
            let missing: Vec<_> = new.iter().copied().filter(|it| !rows.contains_key(it)).collect();
            for (&configuration, row) in missing.iter().zip(survey.times(&missing).map_err(within(path))?) {
                let entry = TrainingEntry {
                    program: fingerprint.clone(),
                    configuration,
                    times: names.iter().cloned().zip(row.clone()).collect(),
                };
                self.journal
                    .0
                    .append(&entry)
                    .map_err(|source| Error::Write { path: self.journal.1.clone(), source })?;
                rows.insert(configuration, row);
            }
            rows.into_iter()
                .for_each(|(configuration, row)| self.table.0.entry(configuration).or_default().extend(row));
            survey.take_warnings().iter().for_each(|warning| (self.listener)(Event::Warning(warning)));
        }
        Ok(!new.is_empty())
    }

    /// On the configurations that the first and the last round kept.
    fn fit(&self, tree: &Tree, rounds: &[Round]) -> Result<Option<Weights>, Error> {
        let kept = rounds.first().into_iter().chain(rounds.last()).flat_map(|round| round.kept.iter().copied());
        let configurations = Vec::from_iter(BTreeSet::from_iter(kept));
        let (mut ratios, mut has_any): (RatioTable, _) = (vec![Vec::new(); configurations.len()], false);
        for Pupil { path, survey, .. } in self.pupils.iter().filter(|it| it.survey.dialect() == Dialect::Gcc) {
            (self.listener)(Event::Stage(&format!(
                "estimating {} versions of {}",
                configurations.len(),
                path.display()
            )));
            let own = survey.ratios(&configurations, &fit::LATENCIES).map_err(within(path))?;
            has_any |= own.is_ok();
            let own = own.unwrap_or_else(|cause| {
                (self.listener)(Event::Warning(&format!(
                    "the estimator learns nothing from {}: {cause}",
                    path.display()
                )));
                vec![vec![None; survey.functions().len()]; configurations.len()]
            });
            ratios.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
        }
        Ok(has_any.then(|| fit::weights(tree, &self.table, &configurations, &ratios)).flatten())
    }

    fn provenance(&self) -> Provenance {
        Provenance {
            processor: self.pupils.first().map(|pupil| pupil.survey.processor()).unwrap_or_default(),
            compiler: self.pupils.first().map(|pupil| pupil.survey.compiler()).unwrap_or_default(),
            programs: self.pupils.len(),
            functions: self.table.functions(),
        }
    }
}

fn within(path: &Path) -> impl FnOnce(Error) -> Error {
    |error| Error::InCorpus { path: path.into(), source: Box::new(error) }
}
