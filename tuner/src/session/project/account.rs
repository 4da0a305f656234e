//! Accounts for a program's time before and after, by function.

use std::collections::{BTreeMap, HashSet};

use nestune_harness::{Stack, StackLeaf};

use super::ProjectSession;
use super::regions::Searched;
use crate::project::confirm::Confirmed;
use crate::project::{Choice, HotFunction};
use crate::report::{FunctionTime, Outcome, Place, Refusal};

/// A function with less than this fraction of the time gets no row of its own, unless it was tuned.
const LEAST_SHARE: f64 = 0.01;

/// Where a sample is counted.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Row {
    Hot(usize),
    /// By its position among the project's refusals.
    Unchangeable(usize),
    Library(String),
    Rest,
}

impl ProjectSession<'_> {
    /// The rows, longest first, and the refusals that concern them. `seconds` are those of a run of the original.
    pub(super) fn account(
        &self,
        proposed: &Choice,
        confirmed: &Confirmed,
        seconds: f64,
    ) -> (Vec<FunctionTime>, Vec<Refusal>) {
        let (stacks, unprofiled) = (&self.project.reference.stacks, self.project.baseline.unprofiled_functions());
        let (mut shares, total) = (BTreeMap::<_, f64>::new(), stacks.iter().map(|stack| stack.seconds).sum::<f64>());
        for stack in stacks {
            *shares.entry(self.row(stack, &confirmed.choice, &unprofiled)).or_default() += stack.seconds / total;
        }
        let is_tuned = |row: &Row| matches!(row, Row::Hot(at) if !confirmed.choice[*at].is_default());
        let (mut rows, small): (Vec<_>, Vec<_>) =
            shares.into_iter().partition(|(row, share)| is_tuned(row) || *share >= LEAST_SHARE && *row != Row::Rest);
        rows.sort_by(|a, b| b.1.total_cmp(&a.1));
        rows.extend((!small.is_empty()).then(|| (Row::Rest, small.iter().map(|(_, share)| share).sum())));

        let mut declined = self.declined.clone();
        let mut describe = |(row, share): (Row, f64)| {
            let placed = |Place { function, file, line, .. }: Place| (function, Some(file), Some(line));
            let ((function, file, line), speedup, outcome) = match row {
                Row::Hot(at) => {
                    let (function, nests) = (&self.project.functions[at], self.declined_nests(at, total));
                    let speedup = confirmed.functions[at].filter(|_| !confirmed.choice[at].is_default());
                    let outcome = self.outcome(at, proposed, confirmed, &nests);
                    for nest in nests {
                        if !declined.contains(&nest) {
                            declined.push(nest);
                        }
                    }
                    (placed(Place::at(function.name(), &function.definition.location)), speedup, outcome)
                }
                Row::Unchangeable(at) => {
                    let refusal = self.project.declined[at].clone();
                    (placed(refusal.place.clone()), None, Outcome::Declined { reasons: vec![refusal] })
                }
                Row::Library(name) => ((name, None, None), None, Outcome::Library),
                Row::Rest => (("the rest".into(), None, None), None, Outcome::Cold),
            };
            let seconds_before = share * seconds;
            let seconds_after = seconds_before / speedup.map_or(1.0, |it| it.estimate);
            FunctionTime { function, file, line, seconds_before, seconds_after, outcome }
        };
        (rows.into_iter().map(&mut describe).collect(), declined)
    }

    /// A tuned function pays for the libraries that it calls, since its speedup is measured so.
    fn row(&self, stack: &Stack, choice: &Choice, unprofiled: &HashSet<String>) -> Row {
        let charged = HotFunction::charged(&self.project.functions, stack);
        let is_innermost =
            |function: &str| stack.calls.first().is_some_and(|call| call.iter().any(|it| it.function == function));
        match (&stack.leaf, charged) {
            (_, Some(at)) if !choice[at].is_default() => Row::Hot(at),
            (StackLeaf::Symbol(name), _) if unprofiled.contains(name) => Row::Rest,
            (StackLeaf::Symbol(name), _) => Row::Library(name.clone()),
            (StackLeaf::SharedLibrary { caller: Some(caller) }, _) => {
                Row::Library(format!("shared libraries, from {caller}"))
            }
            (StackLeaf::SharedLibrary { caller: None }, _) => Row::Library("shared libraries".into()),
            (StackLeaf::Source, _) => {
                let refused = self.project.declined.iter().position(|refusal| is_innermost(&refusal.place.function));
                refused.map(Row::Unchangeable).or(charged.map(Row::Hot)).unwrap_or(Row::Rest)
            }
        }
    }

    /// Those of the function, and of the helpers that take a part of the program's time under it.
    fn declined_nests(&self, at: usize, total: f64) -> Vec<Refusal> {
        let (project, mut seconds) = (&self.project, BTreeMap::<_, f64>::new());
        for stack in
            project.reference.stacks.iter().filter(|it| HotFunction::charged(&project.functions, it) == Some(at))
        {
            let inner = stack.frames().take_while(|frame| !project.functions[at].is(frame));
            inner.for_each(|frame| *seconds.entry(&*frame.function).or_default() += stack.seconds);
        }
        let is_hot = |name: &str| {
            name == project.functions[at].name() || seconds.get(name).is_some_and(|it| *it >= LEAST_SHARE * total)
        };
        let unmodelled = project.analyses.iter().flatten().flat_map(|analysis| analysis.declined());
        let all = unmodelled.chain(self.declined.iter().cloned());
        let mut nests: Vec<_> = all.filter(|refusal| is_hot(&refusal.place.function)).collect();
        // A macro may hold many.
        nests.dedup();
        nests
    }

    fn outcome(&self, at: usize, proposed: &Choice, confirmed: &Confirmed, declined: &[Refusal]) -> Outcome {
        let (function, configuration) = (&self.project.functions[at], confirmed.choice[at]);
        let is_own = |file, index| function.regions.iter().any(|own| (own.file, own.index) == (file, index));
        let searched = || self.searched.iter().filter(|it| is_own(it.hot.file, it.hot.index)).map(|it| &it.report);
        if !configuration.is_default() {
            let own = Vec::from_iter(self.searched.iter().filter(|it| is_own(it.hot.file, it.hot.index)));
            let nests = own.iter().filter(|it| it.report.changed).map(|Searched { report, assumed, .. }| {
                let sizes: String = report.sizes.iter().map(|(name, value)| format!(" at {name}={value}")).collect();
                let models = || own.iter().filter(|other| other.report.name == report.name);
                let telling = assumed.iter().filter(|it| models().any(|other| !other.assumed.contains(it)));
                let calls: String = telling.map(|assumption| format!(" for {assumption}")).collect();
                format!("nest {}{calls}{sizes}", report.name)
            });
            let settings = (!configuration.flags.is_empty()).then(|| format!("settings {}", configuration.flags));
            return Outcome::Tuned { how: Vec::from_iter(nests.chain(settings)).join(", ") };
        }
        let reason = match (confirmed.functions[at], &confirmed.whole) {
            (Some(speedup), Err(reason)) if speedup.is_gain() => format!("it was {speedup} as fast, but {reason}"),
            (Some(speedup), _) if !speedup.is_gain() => {
                format!("its best version was {}: {speedup}", speedup.shortfall())
            }
            _ if !proposed[at].is_default() => "its best version failed in the whole program; see the warnings".into(),
            _ if searched().next().is_none() && !declined.is_empty() => {
                return Outcome::Declined { reasons: declined.into() };
            }
            _ => searched().find_map(|report| report.reason.clone()).unwrap_or("no compiler setting was faster".into()),
        };
        Outcome::NoGain { reason }
    }
}
