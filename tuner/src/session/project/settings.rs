//! Tries compiler settings on every hot function, modelled or not, so that no change of flags is faster than the result.

use std::time::Instant;

use nestune_transform::{Dialect, Isa};

use super::ProjectSession;
use crate::project::{Choice, Configuration, Costs, HotFunction, Timer};
use crate::report::Event;
use crate::{Error, Tree};

/// With the best clones that a function can take, this is the nearest that it can come to `-O3 -march=native` and still
/// run on any processor. The vectorizers are named since a build may turn them off.
const FLOOR: &str = "O3 vectorize slp";
/// The best first.
const CLONES: [&str; 3] = ["x86-64-v4", "x86-64-v3", "avx2"];
/// A choice is tried only if there is time for so many runs of it.
const LEAST_RUNS: f64 = 5.0;

impl ProjectSession<'_> {
    /// The best flags for each function. A run with them must have the very result of the original.
    pub(super) fn best_settings(&mut self, timer: &mut Timer, deadline: Instant) -> Result<Choice, Error> {
        let project = &self.project;
        if !project.reference.has_stable_output() {
            let cause = "the program prints and writes nothing that is the same in every run";
            self.log.warn(format!("{cause}, so compiler settings cannot be checked, and only its nests are tuned"));
            return Ok(project.unchanged());
        }
        if project.dialect() == Dialect::Gcc && project.macro_number("__GNUC__").is_some_and(|version| version < 12) {
            self.log.warn("settings for a function need gcc 12, so only its nests are tuned".into());
            return Ok(project.unchanged());
        }
        let tree = self.tuning.tree.clone().map_or_else(|| Tree::shipped(project.dialect()), Ok)?;
        let of_tree = tree.levels().flatten().map(|node| Configuration { recipe: None, ..node.configuration });
        let mut choices = Vec::new();
        let has_avx512 = project.analyses.iter().flatten().any(|analysis| analysis.settings.isa == Isa::Avx512);
        let floors = [self.floor(&CLONES[usize::from(!has_avx512)..]), self.floor(&CLONES[1..])];
        for choice in floors.into_iter().chain(of_tree.map(|it| project.everywhere(it))) {
            if choice != project.unchanged() && !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        let each = 1.5 * project.hot_compile_seconds() + LEAST_RUNS * project.reference.first_run.seconds;
        let affordable = deadline.saturating_duration_since(Instant::now()).as_secs_f64() / each;
        choices.truncate((affordable as usize).saturating_sub(1).max(1));
        if choices.is_empty() {
            return Ok(project.unchanged());
        }
        (self.log.listener)(Event::Stage("trying compiler settings"));
        let least = Instant::now() + std::time::Duration::from_secs_f64(each);
        let best = cheapest(&choices, &timer.costs(project, &choices, deadline.max(least))?);
        self.pass_on_warnings();
        Ok(best)
    }

    /// Gives each function the first of the clones that it can take.
    fn floor(&self, clones: &[&str]) -> Choice {
        let with = |clones: &str| format!("{FLOOR} {clones}").parse().expect("the floor's words are flags");
        let candidates: Vec<Configuration> = clones.iter().map(|it| with(it)).collect();
        let best = |function: &HotFunction| {
            let fitted = candidates.iter().rev().map(|&it| function.fit(it, self.project.dialect()));
            fitted.max_by_key(Configuration::changes).expect("there is a kind of clone")
        };
        self.project.functions.iter().map(best).collect()
    }
}

/// For each function. There is at least one choice.
pub(super) fn cheapest(choices: &[Choice], costs: &Costs) -> Choice {
    let best =
        |at: usize| Configuration::best(choices.iter().zip(costs).map(|(choice, costs)| (choice[at], costs[at])));
    (0..choices[0].len()).map(best).collect()
}
