//! The figures on optimization-space exploration, from programs that the tree was not trained on.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use nestune_harness::Cancel;
use nestune_transform::Dialect;
use nestune_tuner::{Configuration, Explored, Exploring, Interrupt, Running, Survey, Tree, explore};

use crate::markdown::{percent, print_sections, rewrite_sections, table};
use crate::mean::geometric_mean;
use crate::{Result, with_gcc};

/// With how often each version is run. The loop nests run for much longer.
const GROUPS: [(&str, &str, usize); 2] =
    [("General", "kernels/programs/held-out", 9), ("Loop nests", "tests/cases/real", 3)];
/// Whole-file settings that people try, besides those of the tree.
const USUAL: [&str; 4] = ["default", "O3", "O3 unroll", "O3 avx2"];

/// By configuration, and then by function.
type Costs = Vec<Vec<Option<f64>>>;

struct Record {
    name: String,
    group: &'static str,
    shares: Vec<f64>,
    /// Choices are made on these two.
    times: Costs,
    estimates: Costs,
    /// They are scored on this one, so that a lucky time gains nothing.
    fresh_times: Costs,
    explored: Explored,
    /// Of one plain compilation, and of estimating every configuration.
    seconds: [f64; 2],
}

struct Study {
    tree: Tree,
    configurations: Vec<Configuration>,
    records: Vec<Record>,
}

type Column<'a> = (&'a str, &'a dyn Fn(&Record) -> f64);

impl Record {
    /// Of the whole program, if each function takes the configuration with this number.
    fn speedup(&self, costs: &Costs, choose: impl Fn(usize) -> Option<usize>) -> f64 {
        let saved = |(function, share): (usize, &f64)| Some(share * (1.0 - costs[choose(function)?][function]?));
        1.0 / (1.0 - self.shares.iter().enumerate().filter_map(saved).sum::<f64>())
    }
}

pub fn rewrite_page() -> Result<()> {
    let tree = Tree::shipped(Dialect::Gcc)?;
    let mut configurations = USUAL.iter().map(|text| text.parse()).collect::<std::result::Result<Vec<_>, _>>()?;
    configurations.extend(tree.configurations());
    configurations.sort();
    configurations.dedup();
    let mut study = Study { tree, configurations, records: Vec::new() };
    for (group, folder, runs) in GROUPS {
        let mut files = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
        files.retain(|file| file.extension().is_some_and(|extension| extension == "c"));
        files.sort();
        for file in files {
            let record = study.record(group, &file, runs)?;
            println!("{}: {} in {:.0} s", record.name, record.explored.speedup, record.explored.seconds);
            study.records.push(record);
        }
    }
    print_sections(&[("Each program", study.potential(true)), ("The tree and the estimator", study.searches())]);
    rewrite_sections(&[("the potential", study.potential(false)), ("the costs", study.costs())])
}

impl Study {
    fn record(&self, group: &'static str, file: &Path, runs: usize) -> Result<Record> {
        let (input, folder) = (with_gcc(file.into()), tempfile::tempdir()?);
        let started = Instant::now();
        let compiled = Command::new("gcc").args(["-O2", "-c", "-o"]).arg(folder.path().join("o")).arg(file).status()?;
        let plain_seconds = compiled.success().then(|| started.elapsed().as_secs_f64()).ok_or("gcc failed")?;

        let mut survey = Survey::open(&input, &Running::default(), runs, Cancel::default())?;
        let times = survey.times(&self.configurations)?;
        survey.forget_times();
        let (fresh_times, started) = (survey.times(&self.configurations)?, Instant::now());
        let weights = self.tree.estimator.ok_or("the tree has no weights")?;
        let estimates = survey.estimates(&self.configurations, weights)?.ok_or("there is no estimator")?;
        let seconds = [plain_seconds, started.elapsed().as_secs_f64()];

        let exploring = Exploring {
            running: Running::default(),
            budget: Duration::from_secs(60),
            evaluation: None,
            tree: None,
            is_exhaustive: false,
            results: folder.path().into(),
        };
        let explored = explore(&input, &exploring, folder.path(), &Interrupt::default(), &|_| {})?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
        let shares = survey.functions().into_iter().map(|(_, share)| share).collect();
        Ok(Record { name, group, shares, times, estimates, fresh_times, explored, seconds })
    }

    /// Each function takes the cheapest by `costs`: of all, or of those that it meets in so many levels of the tree.
    fn searched(&self, record: &Record, costs: &Costs, levels: Option<usize>) -> f64 {
        let number = |configuration| self.configurations.iter().position(|known| *known == configuration);
        record.speedup(&record.fresh_times, |function| {
            let cost = |configuration| costs[number(configuration)?][function];
            let met = levels
                .map_or(self.configurations.clone(), |levels| self.tree.path(cost).into_iter().take(levels).collect());
            number(Configuration::best(met.into_iter().map(|it| (it, cost(it)))))
        })
    }

    /// The number of the one configuration that serves these programs best.
    fn best_for<'a>(&self, records: impl Iterator<Item = &'a Record> + Clone) -> usize {
        let mean =
            |at: usize| geometric_mean(records.clone().map(|record| record.speedup(&record.times, |_| Some(at))));
        (0..self.configurations.len()).max_by(|&a, &b| mean(a).total_cmp(&mean(b))).unwrap_or(0)
    }

    fn potential(&self, has_each: bool) -> String {
        let single = self.best_for(self.records.iter());
        let uniform = |record: &Record, at: usize| record.speedup(&record.fresh_times, |_| Some(at));
        let level_three = self.configurations.iter().position(|it| it.to_string() == "O3").unwrap_or(0);
        self.table(
            has_each,
            &[
                ("`O3`", &|record| uniform(record, level_three)),
                (&format!("Best for all: `{}`", self.configurations[single]), &|record| uniform(record, single)),
                ("Best for each program", &|record| uniform(record, self.best_for([record].into_iter()))),
                ("Best for each function", &|record| self.searched(record, &record.times, None)),
                ("`explore`", &|record| record.explored.speedup.estimate),
            ],
        )
    }

    fn searches(&self) -> String {
        let columns: [Column; 5] = [
            ("Exhaustive, timed", &|record| self.searched(record, &record.times, None)),
            ("Tree, timed", &|record| self.searched(record, &record.times, Some(usize::MAX))),
            ("Exhaustive, estimated", &|record| self.searched(record, &record.estimates, None)),
            ("Tree, estimated", &|record| self.searched(record, &record.estimates, Some(usize::MAX))),
            ("Its first level alone", &|record| self.searched(record, &record.estimates, Some(1))),
        ];
        let shares = self.groups().map(|(name, records)| {
            let [exhaustive, _, _, tree, first] =
                columns.map(|(_, value)| geometric_mean(records.iter().map(|it| value(it))) - 1.0);
            vec![name.into(), percent(tree / exhaustive), percent(first / tree)]
        });
        let heads =
            ["Programs", "The estimated tree's share of the exhaustive timed gain", "The first level's share of that"];
        self.table(false, &columns) + "\n" + &table(&heads, shares)
    }

    fn costs(&self) -> String {
        let most = self.records.iter().flat_map(|record| &record.explored.functions).map(|it| it.compilations).max();
        let columns: [Column; 3] = [
            ("The tree's walk", &|record| record.explored.walk_seconds / record.seconds[0]),
            ("Estimating every configuration", &|record| record.seconds[1] / record.seconds[0]),
            ("All of `explore`", &|record| record.explored.seconds / record.seconds[0]),
        ];
        self.table(false, &columns)
            + &format!("\nNo function had more than {} versions judged, the original included.\n", most.unwrap_or(0))
    }

    fn groups(&self) -> impl Iterator<Item = (&'static str, Vec<&Record>)> {
        let own = GROUPS.map(|(group, ..)| (group, self.records.iter().filter(|it| it.group == group).collect()));
        own.into_iter().chain([("All", self.records.iter().collect())])
    }

    /// The geometric means of the groups, after a row for each program if that is wanted.
    fn table(&self, has_each: bool, columns: &[Column]) -> String {
        let each = self.records.iter().filter(|_| has_each).map(|record| (format!("`{}`", record.name), vec![record]));
        let row = |(name, records): (String, Vec<&Record>)| {
            let means = columns.iter().map(|(_, value)| geometric_mean(records.iter().map(|record| value(record))));
            [name].into_iter().chain(means.map(|mean| format!("{mean:.*}x", if mean < 20.0 { 2 } else { 0 }))).collect()
        };
        let heads: Vec<_> = ["Programs"].into_iter().chain(columns.iter().map(|(head, _)| *head)).collect();
        table(&heads, each.chain(self.groups().map(|(name, records)| (name.into(), records))).map(row))
    }
}
