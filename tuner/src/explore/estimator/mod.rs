//! Judges versions of the hot functions from their machine code and a profile: section 4.1.3 of the paper.
//!
//! gcc compiles each version with the branch counts of one run, and notes each block's count in the assembly. The
//! estimate is a weighted mean of cycles, instruction-cache fills, loads and mispredictions, each relative to the
//! original's. Counts fit only the control flow that they came from, so a version that changes it needs one more build
//! and run. The estimator needs gcc on x86-64 or AArch64, and a program that ends by `exit` or by returning; otherwise
//! versions are timed.

mod instruction;
mod listing;
mod terms;
mod weights;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use nestune_harness::{BranchCounts, CompileMode, Failure, Instrumentation};
use nestune_transform::Dialect;

use super::Configuration;
use crate::project::{Choice, HotFunction, Project};
use crate::{Error, deep_stack};
use instruction::Architecture;
use terms::Accountant;
pub(crate) use terms::Terms;
pub use weights::Weights;
pub(crate) use weights::{Ratios, ratios};

/// A file, with the configurations of its own functions and the default for all others.
type Version = (usize, Choice);
/// For each function, if it is one of the version's and its counts fit.
type Account = Vec<Option<Terms>>;

pub(super) struct Estimator {
    architecture: Architecture,
    latencies: Vec<f64>,
    /// Versions with the same flow of control share a run's counts.
    counts: HashMap<Version, Result<BranchCounts, Failure>>,
    accounts: HashMap<Version, Result<Account, Failure>>,
    pub default: Vec<Terms>,
}

impl Estimator {
    /// The inner error completes "there is no estimate, because ...".
    pub(super) fn new(program: &Project, latencies: &[f64], deadline: Instant) -> Result<Result<Self, String>, Error> {
        let is_defined = |name| program.macro_number(name).is_some();
        let architecture = match program.dialect() {
            Dialect::Clang => return Ok(Err("clang's assembly has no counts".into())),
            Dialect::Gcc if is_defined("__x86_64__") => Architecture::X86,
            Dialect::Gcc if is_defined("__aarch64__") => Architecture::Arm,
            Dialect::Gcc => return Ok(Err("it knows only x86-64 and AArch64".into())),
        };
        let (counts, accounts, default) = Default::default();
        let mut estimator = Self { architecture, latencies: latencies.into(), counts, accounts, default };
        let every_file: BTreeSet<_> = program.functions.iter().map(|function| function.file).collect();
        let versions: Vec<_> =
            every_file.into_iter().map(|file| version(program, file, &program.unchanged())).collect();
        estimator.prepare(program, std::slice::from_ref(&versions), deadline)?;
        Ok(match estimator.account(program, &versions).map(|account| account.into_iter().collect()) {
            Ok(Some(default)) => Ok(Self { default, ..estimator }),
            Ok(None) => Err("gcc has no counts for a hot function".into()),
            Err(failure) => Err(format!("a build that counts its branches {failure}")),
        })
    }

    /// For each choice and each function.
    pub(super) fn terms(
        &mut self,
        program: &Project,
        choices: &[Choice],
        deadline: Instant,
    ) -> Result<Vec<Account>, Error> {
        self.prepare(program, &Vec::from_iter(choices.iter().map(|choice| versions(program, choice))), deadline)?;
        let mut all = Vec::new();
        for choice in choices {
            let unchanged = |(it, default): (&Configuration, &Terms)| it.is_default().then(|| default.clone());
            let mut terms: Account = choice.iter().zip(&self.default).map(unchanged).collect();
            let pieces = program.in_pieces(choice, deadline, |piece| {
                let versions = versions(program, piece);
                self.prepare(program, std::slice::from_ref(&versions), deadline)?;
                Ok(self.account(program, &versions))
            })?;
            for (piece, account) in pieces {
                let changed = terms.iter_mut().zip(account).zip(piece).filter(|(_, it)| !it.is_default());
                changed.for_each(|((terms, own), _)| *terms = own);
            }
            all.push(terms);
        }
        Ok(all)
    }

    fn account(&self, program: &Project, versions: &[Version]) -> Result<Account, Failure> {
        let mut all = vec![None; program.functions.len()];
        for version in versions {
            let account = self.accounts.get(version).cloned().unwrap_or(Err(Failure::TimedOut))?;
            all.iter_mut().zip(account).for_each(|(all, own)| *all = all.take().or(own));
        }
        Ok(all)
    }

    /// Each list is of versions that can be linked together.
    fn prepare(&mut self, program: &Project, lists: &[Vec<Version>], deadline: Instant) -> Result<(), Error> {
        let new = |list: &Vec<Version>| list.iter().filter(|it| !self.accounts.contains_key(it)).cloned().collect();
        let lists: Vec<Vec<_>> = lists.iter().map(new).collect();
        self.count(program, &Vec::from_iter(lists.iter().map(|list| list.iter().map(shape).collect())), deadline)?;
        let versions = Vec::from_iter(BTreeSet::from_iter(lists.concat()));
        let accounts = deep_stack::map(&versions, |version| self.list(program, version, deadline))?;
        self.accounts.extend(versions.into_iter().zip(accounts));
        Ok(())
    }

    /// Runs a counting build for each list that has a shape with no counts yet.
    fn count(&mut self, program: &Project, lists: &[Vec<Version>], deadline: Instant) -> Result<(), Error> {
        let wanted = lists.concat().into_iter().filter(|shape| !self.counts.contains_key(shape));
        let wanted = Vec::from_iter(BTreeSet::from_iter(wanted));
        let compiled = deep_stack::map(&wanted, |(file, choice)| {
            program.compile(program.files[*file].unit, choice, CompileMode::BranchCounters, deadline)
        })?;
        let mut compiled: HashMap<_, _> = wanted.into_iter().zip(compiled).collect();
        for list in lists {
            let mut objects = program.baseline.objects.clone();
            let mut counting = Vec::new();
            for (shape, object) in list.iter().filter_map(|shape| compiled.remove_entry(shape)) {
                match object {
                    Ok(object) => {
                        let object = objects[program.files[shape.0].unit].insert(Arc::new(object));
                        counting.push((shape, object.clone()));
                    }
                    Err(failure) => drop(self.counts.insert(shape, Err(failure))),
                }
            }
            if counting.is_empty() {
                continue;
            }
            let ran = match program.baseline.link(&objects, Instrumentation::Counters)? {
                Ok(_) if Instant::now() >= deadline => Err(Failure::TimedOut),
                Ok(executable) => program.run(&program.unchanged(), &executable)?.map(drop),
                Err(failure) => Err(failure),
            };
            for (shape, object) in counting {
                let unwritten = || Failure::Crashed("wrote no counts, as happens after `_exit`".into());
                let counts = ran.clone().and_then(|()| object.take_counts().ok_or_else(unwritten));
                self.counts.insert(shape, counts);
            }
        }
        Ok(())
    }

    fn list(&self, program: &Project, version: &Version, deadline: Instant) -> Result<Result<Account, Failure>, Error> {
        let (file, choice) = version;
        let compiled = match self.counts.get(&shape(version)) {
            Some(Ok(counts)) => {
                program.compile(program.files[*file].unit, choice, CompileMode::Listing(counts), deadline)?
            }
            Some(Err(failure)) => Err(failure.clone()),
            None => Err(Failure::TimedOut),
        };
        let assembly = match compiled {
            Ok(object) => object.listing()?,
            Err(failure) => return Ok(Err(failure)),
        };
        let routines = listing::read(&assembly, self.architecture);
        let hot: Vec<_> = program.functions.iter().map(|function| function.name()).collect();
        let terms = |(function, name): (&HotFunction, &&str)| {
            (function.file == *file).then(|| Accountant::new(&routines, &self.latencies, &hot).terms(name, 0))?
        };
        Ok(Ok(program.functions.iter().zip(&hot).map(terms).collect()))
    }
}

/// No hot function is inlined, so that each has code of its own to be judged.
fn version(program: &Project, file: usize, choice: &Choice) -> Version {
    let own = |(function, it): (&HotFunction, &Configuration)| {
        if function.file == file {
            Configuration { flags: it.flags.with_noinline(), ..*it }
        } else {
            Configuration::default()
        }
    };
    (file, program.functions.iter().zip(choice).map(own).collect())
}

/// Of the files that the choice changes.
fn versions(program: &Project, choice: &Choice) -> Vec<Version> {
    let changed = program.functions.iter().zip(choice).filter(|(_, it)| !it.is_default());
    BTreeSet::from_iter(changed.map(|(function, _)| function.file))
        .into_iter()
        .map(|file| version(program, file, choice))
        .collect()
}

/// Without what makes no difference to the counts.
fn shape((file, choice): &Version) -> Version {
    (*file, choice.iter().map(|it| Configuration { flags: it.flags.reshaping(), ..*it }).collect())
}
