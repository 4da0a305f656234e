//! The functions in which a program spends its time: section 4.1.4 of Triantafyllis, Vachharajani, Vachharajani and
//! August, "Compiler optimization-space exploration" (2003).
//!
//! Samples are call stacks, so a callee's time is charged to its hot caller whether or not a version inlines it.

use std::collections::BTreeMap;

use nestune_harness::{Frame, Stack};

pub(crate) const USUAL_COVER: f64 = 0.9;

pub(crate) struct Owner<'a> {
    /// Its line is that of any one sample.
    pub frame: &'a Frame,
    pub seconds: f64,
}

/// The function that is charged with a sample. It pays for the libraries that it calls and for what was inlined into
/// it, except for the inlined functions that stand apart.
pub(crate) fn owner(stack: &Stack, stands_apart: impl Fn(&Frame) -> bool) -> Option<&Frame> {
    let inlined = stack.calls.first()?;
    inlined.iter().find(|frame| stands_apart(frame)).or(inlined.last())
}

/// The hottest first.
pub(crate) fn owners<'a>(
    stacks: impl IntoIterator<Item = &'a Stack>,
    owner: impl Fn(&'a Stack) -> Option<&'a Frame>,
) -> Vec<Owner<'a>> {
    let mut owners = BTreeMap::new();
    for (frame, stack) in stacks.into_iter().filter_map(|stack| Some((owner(stack)?, stack))) {
        owners.entry((&frame.function, &frame.file)).or_insert(Owner { frame, seconds: 0.0 }).seconds += stack.seconds;
    }
    let mut owners: Vec<_> = owners.into_values().collect();
    owners.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    owners
}

pub(crate) fn total_seconds(owners: &[Owner]) -> f64 {
    owners.iter().fold(0.0, |sum, owner| sum + owner.seconds)
}

/// The fewest that have this fraction of the time between them.
pub(crate) fn covering<'a, 'b>(owners: &'a [Owner<'b>], fraction: f64) -> &'a [Owner<'b>] {
    let wanted = fraction * total_seconds(owners);
    let before = owners.iter().scan(0.0, |sum, owner| Some(std::mem::replace(sum, *sum + owner.seconds)));
    &owners[..before.take_while(|&sum| sum < wanted).count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn helpers_are_charged_to_their_stage_and_the_fewest_cover_the_time() {
        let frame = |function: &str| Frame { function: function.into(), file: "a.c".into(), line: 1 };
        let stack = |seconds, inlined: &str| Stack {
            seconds,
            leaf: Default::default(),
            calls: vec![inlined.split(' ').map(frame).collect(), [frame("caller")].into()],
        };
        let stacks =
            [stack(4.0, "helper stage main"), stack(2.0, "stage main"), stack(3.0, "helper other"), stack(1.0, "main")];
        let owners = owners(&stacks, |stack| owner(stack, |frame| frame.function == "stage"));
        let names = |fraction| covering(&owners, fraction).iter().map(|it| &it.frame.function[..]).collect::<Vec<_>>();
        assert_eq!(
            [names(0.6), names(0.9), names(0.91)].map(|names| names.join(" ")),
            ["stage", "stage other", "stage other main"]
        );
    }
}
