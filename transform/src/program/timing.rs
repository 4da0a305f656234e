//! Texts that exist only to be timed: a trial of a part of a call, and a `main` for a file that has none.

use std::collections::BTreeSet;

use super::{Error, Program, Region, with_deep_stack};
use crate::ast::FunctionId;
use crate::boundary::Boundary;
use crate::geometry::{Affine, Var};
use crate::model::Kernel;
use crate::recipe::Step;
use crate::schedule::Schedule;
use crate::settings::Settings;

/// A way to run only the start of a long call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Truncation {
    /// One parameter, by its number, gets another value. The caller must know that to be safe.
    Parameter(usize, i64),
    /// Each listed outermost loop ends at the given value of its counter.
    Loops(Vec<(Var, i64)>),
}

impl Program {
    /// As [`Self::trial`], but perhaps of only a part of the call.
    pub fn trial_with(
        &self,
        region: usize,
        steps: &[Step],
        settings: Settings,
        truncation: Option<&Truncation>,
    ) -> Result<String, Error> {
        let region = self.region_numbered(region)?;
        with_deep_stack(|| {
            // Steps that are legal only for the part are refused here.
            let (whole, boundary) =
                (region.schedule(Schedule::build, steps, settings)?, self.boundary(region, settings));
            Ok(match truncation {
                None => boundary.trial(&whole, settings, None),
                Some(&Truncation::Parameter(number, value)) => boundary.trial(&whole, settings, Some((number, value))),
                Some(Truncation::Loops(ends)) => {
                    let kernel = &ended_at(region.kernel(), ends);
                    let mut part = Schedule::build(kernel, &region.dependences, steps, settings)?;
                    part.options = whole.options;
                    Boundary { kernel, ..boundary }.trial(&part, settings, None)
                }
            }?)
        })
        .map_err(Error::Recipe)
    }

    /// A `main` to append to the file or to a rewriting of it, which calls each function that has a region.
    pub fn driver(&self, sizes: &[(String, i64)]) -> Result<String, Error> {
        Ok(self.unit.driver(&self.driven(sizes), sizes)?)
    }

    /// For each region, which of the driver's calls reaches it.
    pub fn driver_calls(&self, sizes: &[(String, i64)]) -> Vec<Option<usize>> {
        let driven = self.driven(sizes);
        let call =
            |Region { found, .. }: &Region| driven.iter().position(|&it| it == found.caller.unwrap_or(found.function));
        self.regions().iter().map(call).collect()
    }

    /// The functions that the driver calls, in order. One that only calls the kernels is left out if it lacks sizes.
    fn driven(&self, sizes: &[(String, i64)]) -> Vec<FunctionId> {
        let functions = |is_wanted: &dyn Fn(&Region) -> bool| -> Vec<_> {
            let mut seen = BTreeSet::new();
            let regions = self.regions().iter().filter(|region| is_wanted(region));
            regions
                .map(|Region { found, .. }| found.caller.unwrap_or(found.function))
                .filter(|&it| seen.insert(it))
                .collect()
        };
        let (all, kernels) = (functions(&|_| true), functions(&|it| !it.is_of_callee() && !it.spans_calls()));
        if all == kernels || kernels.is_empty() || self.unit.driver(&all, sizes).is_ok() { all } else { kernels }
    }
}

/// The kernel with some outermost loops ended early. Its iterations are a subset of the original's, so the original's
/// dependences and footprint cover its own.
fn ended_at(kernel: &Kernel, ends: &[(Var, i64)]) -> Kernel {
    let mut part = kernel.clone();
    for statement in &mut part.statements {
        if let Some(&(counter, last)) = ends.iter().find(|(counter, _)| statement.loops.first() == Some(counter)) {
            statement.domain = statement.domain.with(-Affine::from(counter) + last);
        }
    }
    part
}
