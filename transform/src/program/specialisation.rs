//! Models of a region for only some of its calls: those that a recipe's `assume` clauses describe, or a profile saw.

use super::error::RewriteError;
use super::{Program, Region, with_deep_stack};
use crate::model::CallValues;
use crate::recipe::{Assumption, Step, assumptions_in};
use crate::{boundary, normalise};

/// The most tests of a guard that are replaced in turn.
const MOST_REPLACED_TESTS: usize = 4;
/// The most calls in the file that may each get a model.
const MOST_CALLS_IN_FILE: usize = 4;

/// One call of a region, as its probe saw it.
#[derive(Clone, Debug)]
pub struct ObservedCall {
    pub passes: bool,
    pub values: CallValues,
}

/// A list of steps with its model, unless that is the region's own.
type ModelledSteps = (Option<Region>, Vec<Step>);

impl Region {
    pub fn assumed(&self) -> &[Assumption] {
        &self.assumed
    }

    /// Reads the numbers that the region's probe gave to `nestune_observe`.
    pub fn observed_call(&self, numbers: &[i64]) -> ObservedCall {
        let mut values = CallValues::default();
        for ((text, _), &value) in boundary::observed(self.kernel(), "").iter().zip(numbers.iter().skip(1)) {
            values.set(text, value);
        }
        ObservedCall { passes: numbers.first() == Some(&1), values }
    }

    /// The test that a call fails, with its values, if that can be told.
    pub fn failure(&self, call: &CallValues) -> Option<String> {
        self.kernel().failed_test(call).map(|test| self.kernel().describe_failure(&test, call))
    }

    fn failures(&self, calls: &[CallValues]) -> usize {
        calls.iter().filter(|call| self.kernel().failed_test(call).is_some()).count()
    }
}

impl Program {
    /// The region as it is modelled under these assumptions, in place of its own.
    pub fn assuming(&self, region: &Region, assumed: &[Assumption]) -> Result<Region, RewriteError> {
        let refused = |cause: String| RewriteError::in_region(&region.location, RewriteError::Assumption(cause));
        with_deep_stack(|| {
            let mut found =
                normalise::remodel(&self.unit, &region.found, assumed).map_err(|reason| refused(reason.cause))?;
            // The checks on the build cover only what the first model inlined.
            if let Some(&helper) = found.kernel.helpers.iter().find(|it| !region.checked_helpers.contains(it)) {
                return Err(refused(format!(
                    "`{}` would be inlined, which is not provided for",
                    self.unit[helper].name
                )));
            }
            if region.found.semantics.allowed == region.found.semantics.default {
                found.semantics.allowed = found.semantics.default;
            }
            let Region { name, location, build_checks, stamp, checked_helpers, .. } = region;
            let model = Region::new(name.clone(), location.clone(), found, Ok(build_checks.clone()), *stamp);
            let model = model.map_err(|cause| refused(cause.to_string()))?;
            Ok(Region { assumed: assumed.into(), checked_helpers: checked_helpers.clone(), ..model })
        })
    }

    pub(super) fn models_for(
        &self,
        region: &Region,
        sections: Vec<Vec<Step>>,
    ) -> Result<Vec<ModelledSteps>, RewriteError> {
        if sections.len() > 1 && region.kernel().worksharing.is_some() {
            return Err(RewriteError::in_region(&region.location, RewriteError::SeveralModelsOfSharedLoop));
        }
        let model = |steps: Vec<Step>| {
            let assumed = assumptions_in(&steps);
            Ok(((assumed != region.assumed).then(|| self.assuming(region, &assumed)).transpose()?, steps))
        };
        sections.into_iter().map(model).collect()
    }

    /// A model that suits these calls better than the region's own, if there is one: its guard passes, and it has
    /// constants for the steps, short lengths and modes that the calls agree on.
    pub fn specialised_for(&self, region: &Region, calls: &[CallValues]) -> Option<Region> {
        self.specialised_with(region, calls, &region.kernel().useful_assumptions(&region.dependences, calls))
    }

    /// A model for each direction in which the calls walk their arrays, as when one filter serves rows and columns. The
    /// most common comes first. There are none if the calls agree.
    pub fn divided_by_unit_steps(&self, region: &Region, calls: &[CallValues]) -> Vec<Region> {
        if region.kernel().worksharing.is_some() {
            return Vec::new();
        }
        let model = |(steps, calls): (Vec<Assumption>, Vec<CallValues>)| {
            let mut useful = region.kernel().useful_assumptions(&region.dependences, &calls);
            useful.retain(|assumption| !steps.contains(assumption));
            let model = self.specialised_with(region, &calls, &[&steps[..], &useful].concat())?;
            steps.iter().all(|step| model.assumed.contains(step)).then_some(model)
        };
        region.kernel().calls_by_unit_steps(calls).into_iter().map(model).collect::<Option<_>>().unwrap_or_default()
    }

    fn specialised_with(&self, region: &Region, calls: &[CallValues], useful: &[Assumption]) -> Option<Region> {
        // One constant may leave nothing for another to name.
        let fewer = (0..useful.len()).map(|left_out| [&useful[..left_out], &useful[left_out + 1..]].concat());
        let mut choices = [useful.to_vec()].into_iter().chain(fewer).filter(|assumed| !assumed.is_empty());
        let model =
            |assumed: &[Assumption]| self.assuming(region, assumed).ok().filter(|it| it.unverifiable().is_none());
        let mut best = choices.find_map(|assumed| model(&assumed));
        for _ in 0..MOST_REPLACED_TESTS {
            let current = best.as_ref().unwrap_or(region);
            let mut failed = calls.iter().filter_map(|call| current.kernel().failed_test(call));
            let Some(test) = failed.next().filter(|_| 2 * current.failures(calls) > calls.len()) else { break };
            let choices = current.kernel().in_place_of(&test, calls).into_iter();
            let models: Vec<_> = choices.filter_map(|more| model(&[&current.assumed[..], &more].concat())).collect();
            best = Some(models.into_iter().min_by_key(|it| it.failures(calls))?);
        }
        best.filter(|best| 2 * best.failures(calls) <= calls.len())
    }

    /// Puts models from [`Self::specialised_for`] in the places of the regions with these numbers. Recipes for those
    /// regions then have their assumptions.
    pub fn specialise(&mut self, models: Vec<(usize, Region)>) {
        models.into_iter().for_each(|(number, model)| self.regions[number] = model);
    }

    fn calls_in_file(&self, region: &Region) -> Vec<CallValues> {
        with_deep_stack(|| normalise::known_arguments(&self.unit, &region.found))
    }

    /// Why the region's guard cannot pass, in this build or for the calls of its function in this file.
    pub fn certain_failure(&self, region: &Region) -> Option<String> {
        let in_build = region
            .failure(&CallValues::default())
            .map(|failure| format!("the guard cannot pass in this build: {failure}"));
        in_build.or_else(|| {
            let failures =
                self.calls_in_file(region).iter().map(|call| region.failure(call)).collect::<Option<Vec<_>>>()?;
            failures.first().map(|failure| format!("no call in this file can pass the guard: {failure}"))
        })
    }

    /// Models for the calls that are likely without a profile: those in this file, and those that are common in practice.
    pub fn likely_models(&self, region: &Region) -> Vec<Region> {
        let calls = self.calls_in_file(region);
        let mut models = Vec::from_iter(self.specialised_for(region, &calls));
        for call in calls.chunks(1).take(MOST_CALLS_IN_FILE) {
            if models.iter().chain([region]).all(|model| model.failures(call) > 0) {
                models.extend(self.specialised_for(region, call));
            }
        }
        for assumption in region.kernel().common_assumptions() {
            if models.iter().all(|model| model.assumed != [assumption.clone()]) {
                models.extend(self.assuming(region, &[assumption]));
            }
        }
        models.retain(|_| region.kernel().worksharing.is_none());
        models
    }
}
