//! Models the hot regions again for what the profile saw of their calls.

use nestune_harness::Call;
use nestune_transform::model::CallValues;
use nestune_transform::{ObservedCall, Region};

use super::Session;
use crate::report::Refusal;
use crate::subject::Subject;

/// A region with less than this fraction of the regions' time does not repay another build and run.
const LEAST_SHARE: f64 = 0.02;

/// How an attempt at some work ended.
pub(super) enum Attempt<T> {
    Done(T),
    /// The work must start again, with these models in the places of the regions with these numbers. In a project, a
    /// region may have several, each for some of its calls.
    Remodel(Vec<(usize, Region)>),
}

fn observed_calls(subject: &Subject, number: usize, region: &Region) -> Vec<ObservedCall> {
    let observed = subject.profile.timing.observed.get(&number).into_iter().flatten();
    observed.map(|numbers| region.observed_call(numbers)).collect()
}

/// One of the profile's calls that the region's guard turned away.
pub(super) fn declined_call(subject: &Subject, number: usize, region: &Region) -> Option<CallValues> {
    observed_calls(subject, number, region).into_iter().find(|call| !call.passes).map(|call| call.values)
}

/// A call that passes the region's guard, if most of its time is in such calls, or its model is only for those.
pub(super) fn accepted_call(subject: &Subject, number: usize, region: &Region) -> Option<Call> {
    let observed = observed_calls(subject, number, region);
    let passing = observed.iter().filter(|call| call.passes).count();
    let mostly_passes = 2 * passing > observed.len() || passing > 0 && !region.assumed().is_empty();
    let shapes = subject.profile.timing.shapes.iter().filter(|shape| shape.first.region == number && mostly_passes);
    shapes.max_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|shape| shape.first)
}

/// Why a region has no timed call: none was made, or each left by a check for failure.
pub(super) fn not_timed(subject: &Subject, number: usize, region: &Region) -> Refusal {
    match declined_call(subject, number, region) {
        Some(call) => Refusal::guard_declined(region, Some(&call)),
        None => Refusal::never_ran(region),
    }
}

impl Session<'_> {
    /// Better models for a program's regions. Generated data says nothing of the calls that a kernel will get.
    pub(super) fn specialised_models(&self, subject: &Subject) -> Vec<(usize, Region)> {
        let (program, profile) = (&self.analysis.program, &subject.profile.timing.regions);
        let total: f64 = profile.values().map(|ran| ran.seconds).sum();
        let has_time = self.budget.has_room_for(subject.build_seconds + subject.run_seconds);
        let model = |&number: &usize| {
            let region = &program.regions()[number];
            let calls = observed_calls(subject, number, region);
            let is_wanted = !calls.is_empty() && (has_time || calls.iter().all(|call| !call.passes));
            let values: Vec<_> = calls.into_iter().map(|call| call.values).collect();
            let may_divide = has_time && subject.blueprint.part.is_some();
            let mut models = if may_divide { program.divided_by_unit_steps(region, &values) } else { Vec::new() };
            if models.is_empty() && is_wanted {
                models.extend(program.specialised_for(region, &values));
            }
            models.into_iter().map(move |model| (number, model))
        };
        let hot = profile.iter().filter(|(_, ran)| ran.seconds >= LEAST_SHARE * total).map(|(number, _)| number);
        if self.may_remodel && !subject.is_kernel() { hot.flat_map(model).collect() } else { Vec::new() }
    }
}
