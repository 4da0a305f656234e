//! Tries compiler settings on every hot function, modelled or not, so that no change of flags is faster than the result.

use std::time::Instant;

use nestune_transform::Dialect;

use super::ProjectSession;
use crate::project::{Choice, Configuration, Costs, Timer};
use crate::report::Event;
use crate::{Error, Tree};

/// The nearest that a function can come to `-O3 -march=native`, and still keep its bits and run on any processor. The
/// vectorizers are named since a build may turn them off.
const FLOOR: &str = "O3 avx2 vectorize slp";
/// A choice is tried only if there is time for so many runs of it.
const LEAST_RUNS: f64 = 5.0;

impl ProjectSession<'_> {
    pub(super) fn warn_of_unstable_output(&mut self) {
        let cause = "no whole line that the program prints or writes is the same in every run";
        let remedy = "print a result on a line of its own";
        self.log
            .warn(format!("{cause}, so compiler settings cannot be checked, and only its nests are tuned; {remedy}"));
    }

    /// The best flags for each function. A run with them must have the very result of the original.
    pub(super) fn best_settings(&mut self, timer: &mut Timer, deadline: Instant) -> Result<Choice, Error> {
        if !self.project.reference.has_stable_output() {
            self.warn_of_unstable_output();
            return Ok(self.project.unchanged());
        }
        let project = &self.project;
        if project.dialect() == Dialect::Gcc && project.macro_number("__GNUC__").is_some_and(|version| version < 12) {
            self.log.warn("settings for a function need gcc 12, so only its nests are tuned".into());
            return Ok(project.unchanged());
        }
        let tree = self.tuning.tree.clone().map_or_else(|| Tree::shipped(project.dialect()), Ok)?;
        let of_tree = tree.levels().flatten().map(|node| Configuration { recipe: None, ..node.configuration });
        let mut choices = Vec::new();
        let floor = FLOOR.parse().expect("the floor's words are flags");
        for choice in [floor].into_iter().chain(of_tree).map(|it| project.everywhere(it)) {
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
}

/// For each function. There is at least one choice.
pub(super) fn cheapest(choices: &[Choice], costs: &Costs) -> Choice {
    let best =
        |at: usize| Configuration::best(choices.iter().zip(costs).map(|(choice, costs)| (choice[at], costs[at])));
    (0..choices[0].len()).map(best).collect()
}
