//! Divides a region's calls by one of their sizes, where calls of unlike sizes each have a good part of its time.

use std::time::{Duration, Instant};

use nestune_harness::{Call, Capture, Failure, Shape};
use nestune_transform::Step;

use super::Session;
use super::hot::Hot;
use crate::Error;
use crate::space::Shapes;

/// A group's largest size is less than this many times its smallest.
const WIDEST_GROUP: i64 = 2;
/// A group gets a search if it has both of these fractions of the time.
const LEAST_SHARE_OF_REGION: f64 = 0.12;
const LEAST_SHARE_OF_PROGRAM: f64 = 0.06;
const MOST_GROUPS: usize = 3;
/// A later search may only repeat the first one's result, so its time counts for this much.
const LATER_WEIGHT: f64 = 0.6;
/// A version of its own must be this many times as fast as the first group's.
const LEAST_GAIN: f64 = 1.07;
const ROUNDS: usize = 5;
const LONGEST_TRIAL: Duration = Duration::from_secs(30);

/// Calls that are alike in one size.
#[derive(Debug, PartialEq)]
struct Group {
    /// Of its shape with most time.
    call: Call,
    /// Of the region's time.
    share: f64,
}

impl Session<'_> {
    /// A region's entry for each group of its calls, the hottest first.
    pub(super) fn by_shape(&self, hot: Hot) -> Vec<Hot> {
        let (index, subject) = (hot.call.region, hot.subject.clone());
        let shapes: Vec<_> = subject.profile.timing.shapes.iter().filter(|it| it.first.region == index).collect();
        let Some(hottest) = shapes.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds)) else { return vec![hot] };
        let least = LEAST_SHARE_OF_REGION.max(LEAST_SHARE_OF_PROGRAM / hot.share_of_run());
        let sizes = Shapes::new(&self.analysis.program.regions()[index], &hottest.parameters);
        let later_share = |groups: &[Group]| groups.iter().skip(1).map(|group| group.share).sum::<f64>();
        let divisions = sizes.sizes().map(|size| (size, groups(&shapes, size, least)));
        let best = divisions.max_by(|a, b| later_share(&a.1).total_cmp(&later_share(&b.1)));
        let Some((size, groups)) = best.filter(|(_, groups)| groups.len() > 1) else { return vec![hot] };
        let weight = |at: usize| groups[at].share * if at == 0 { 1.0 } else { LATER_WEIGHT };
        let whole_weight: f64 = (0..groups.len()).map(weight).sum();
        let entry = |(at, &Group { call, share }): (usize, &Group)| Hot {
            subject: subject.clone(),
            call,
            seconds: share * hot.seconds,
            share: hot.share * weight(at) / whole_weight,
            run: (share * hot.run.0, hot.run.1),
            dividing_size: Some(size),
            ..hot
        };
        groups.iter().enumerate().map(entry).collect()
    }

    /// Whether steps that won at another group's call serve this one as well as its own winner, or the original. Fails
    /// if they crash here or give a wrong result.
    pub(super) fn serves_too(
        &self,
        region: usize,
        capture: &mut Capture,
        steps: &[Step],
        own: Option<&[Step]>,
    ) -> Result<Result<bool, Failure>, Error> {
        let (analysis, deadline) = (self.analysis, Instant::now() + LONGEST_TRIAL);
        let mut variants = Vec::new();
        for steps in [steps].into_iter().chain(own) {
            let code = analysis.program.trial(region, steps, analysis.settings)?;
            let Ok(variant) = analysis.compiler.variant(&code, deadline)? else { return Ok(Ok(false)) };
            variants.push(variant);
        }
        let original = capture.original_seconds();
        let agreement = analysis.agreement(&analysis.program.regions()[region]);
        let turns = Vec::from_iter(&variants).repeat(ROUNDS);
        let runs = capture.run_each(&turns, Some(agreement), 1.0 + 10.0 * original, || Instant::now() > deadline)?;
        let are_steps_sound = runs.iter().step_by(variants.len()).all(Result::is_ok);
        let runs = match runs.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(runs) => runs,
            Err(failure @ (Failure::Crashed(_) | Failure::Wrong(_))) if !are_steps_sound => return Ok(Err(failure)),
            Err(_) => return Ok(Ok(false)),
        };
        let least = |side: usize| {
            runs.iter().skip(side).step_by(variants.len()).map(|laps| laps.iter().sum::<f64>()).reduce(f64::min)
        };
        let rival = own.and_then(|_| least(1)).map_or(original, |own| original.min(LEAST_GAIN * own));
        Ok(Ok(least(0).is_some_and(|seconds| seconds <= rival)))
    }
}

/// Those with at least that share of the shapes' time, the hottest first.
fn groups(shapes: &[&Shape], size: usize, least: f64) -> Vec<Group> {
    let value = |shape: &Shape| shape.parameters.iter().find(|it| it.0 == size).map_or(0, |it| it.1);
    let (mut sorted, total) = (shapes.to_vec(), shapes.iter().map(|shape| shape.seconds).sum::<f64>());
    sorted.sort_by_key(|shape| value(shape));
    let (mut rest, mut groups) = (&sorted[..], Vec::new());
    while let Some(smallest) = rest.first().map(|shape| value(shape)) {
        let is_alike = |shape: &&Shape| value(shape) < smallest.max(1).saturating_mul(WIDEST_GROUP);
        let (alike, later) = rest.split_at(rest.partition_point(is_alike).max(1));
        let share = alike.iter().map(|shape| shape.seconds).sum::<f64>() / total;
        let hottest = alike.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
        groups.extend(hottest.filter(|_| share >= least).map(|shape| Group { call: shape.first, share }));
        rest = later;
    }
    groups.sort_by(|a, b| b.share.total_cmp(&a.share));
    groups.truncate(MOST_GROUPS);
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_grouped_by_one_size_and_slight_groups_are_left_out() {
        let shapes: Vec<_> = (0..)
            .zip([(288, 288, 1.0), (288, 400, 2.0), (768, 288, 1.0), (288, 32000, 5.5), (288, 4, 0.5)])
            .map(|(ordinal, (n, d, seconds))| Shape {
                first: Call { region: 0, ordinal, seconds: 0.0 },
                parameters: vec![(0, n), (1, d)],
                seconds,
            })
            .collect();
        let found = |size| {
            let groups = groups(&Vec::from_iter(&shapes), size, 0.12);
            Vec::from_iter(groups.iter().map(|group| (group.call.ordinal, group.share)))
        };
        assert_eq!(found(0), [(3, 0.9)]);
        assert_eq!(found(1), [(3, 0.55), (1, 0.4)]);
    }
}
