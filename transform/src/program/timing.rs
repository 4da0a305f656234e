//! Texts that exist only to be timed: a trial of a part of a call, and a `main` for a file that has none.

use super::{Error, Program, Region, with_deep_stack};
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
        let functions = |with_callers: bool| -> Vec<_> {
            let called = self.regions().iter().filter(|it| !it.is_of_callee() && (with_callers || !it.spans_calls()));
            let named =
                self.named.iter().copied().filter(|_| with_callers && self.regions().iter().any(Region::is_of_callee));
            called.map(|region| region.found.function).chain(named).collect()
        };
        // A function that only calls the kernels need not have sizes.
        match self.unit.driver(&functions(true), sizes) {
            Err(_) if !functions(false).is_empty() => Ok(self.unit.driver(&functions(false), sizes)?),
            driver => Ok(driver?),
        }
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
