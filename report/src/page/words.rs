//! A recipe's steps in plain words. Backquotes mark the user's names.

use nestune_transform::Step;
use nestune_transform::model::Kernel;
use nestune_transform::recipe::{Coordinate, LoopName, SizeRange};

use crate::text::list;

/// Each step that changes the code, with a sentence.
pub(super) fn explained<'a>(steps: &'a [Step], kernel: &Kernel) -> Vec<(&'a Step, String)> {
    let explain = |(at, step)| Some((step, sentence(step, &steps[..at], kernel)?));
    steps.iter().enumerate().filter_map(explain).collect()
}

fn sentence(step: &Step, earlier: &[Step], kernel: &Kernel) -> Option<String> {
    let statement = |number: usize| match kernel.statements.get(number) {
        Some(statement) => format!("the statement on line {}", statement.line),
        None => format!("statement {}", number + 1),
    };
    let of = |name: &LoopName| {
        let LoopName { counter, level, around } = name;
        let place = around.map(|number| format!(" around {}", statement(number))).unwrap_or_default();
        match level {
            0 => format!("loop `{counter}`{place}"),
            1 => format!("the loop over the tiles of `{counter}`{place}"),
            _ => format!("the loop over the level-{level} tiles of `{counter}`{place}"),
        }
    };
    let places = |coordinates: &[Coordinate]| {
        list(coordinates.iter().map(|it| {
            let text = it.to_string();
            format!("`{}` for {}", text.split_once(':').map_or(&*text, |(_, sum)| sum), statement(it.statement))
        }))
    };
    let mut same_loops = earlier.iter().rev().take_while(|step| !matches!(step, Step::At(_) | Step::When(_)));
    Some(match step {
        Step::At(number) => format!("Take the loops around {}.", statement(*number)),
        Step::Interchange(first, second) => format!("Swap {} and {}.", of(first), of(second)),
        Step::Order(names) => {
            let names = list(names.iter().map(|name| format!("`{name}`")));
            format!("Nest the loops in the order {names}, outermost first.")
        }
        Step::Tile(sizes) => {
            let tiles = list(sizes.iter().map(|(name, size)| format!("{size} iterations of `{name}`")));
            let is_cut = |(name, _): &(LoopName, u32)| sizes.iter().any(|(own, _)| own == name);
            if same_loops.any(|step| matches!(step, Step::Tile(larger) if larger.iter().any(is_cut))) {
                format!("Cut each tile into smaller ones, of {tiles}.")
            } else {
                format!("Work on one tile at a time, of {tiles}.")
            }
        }
        Step::Block { name, size, inside, period, coordinates } => {
            let (along, place) =
                (places(coordinates), inside.as_ref().map(|outer| format!(" in {}", of(outer))).unwrap_or_default());
            let again =
                if coordinates.iter().any(|it| it.reach > 0) { " What two blocks need, both compute." } else { "" };
            let ring =
                period.map(|it| format!(" They lie on a ring of {it}, on which each step starts further round."));
            let ring = ring.unwrap_or_default();
            format!(
                "Add a loop `{name}`{place} that finishes one block before the next. A block has {size} values of {along}.{again}{ring}"
            )
        }
        Step::Fuse(coordinates) => format!("Run these loops as one, which counts {}.", places(coordinates)),
        Step::Fold(array) => format!("Keep only as much of `{array}` as is still needed, and leave its memory alone."),
        Step::Deinterleave(array) => {
            format!("Work on a copy of `{array}` that has the values of each member next to each other.")
        }
        Step::Distribute(name) => format!("Give each statement in {} a copy of that loop to itself.", of(name)),
        Step::Skew { skewed, by, factor } => {
            format!("Shift {} by {factor} for each iteration of {}.", of(skewed), of(by))
        }
        Step::Unroll(name, factor) => format!("Unroll {}, so that each trip does {factor} iterations.", of(name)),
        Step::Jam(name, factor) if same_loops.any(|step| matches!(step, Step::Vectorize(own, _) if own == name)) => {
            format!("Take {factor} vectors of {} at a time.", of(name))
        }
        Step::Jam(name, factor) => {
            format!("Run {factor} iterations of {} side by side, so that they share what they load.", of(name))
        }
        Step::Vectorize(name, None) => format!("Run neighbouring iterations of {} in the lanes of a vector.", of(name)),
        Step::Vectorize(name, Some(lanes)) => {
            format!("Run {lanes} neighbouring iterations of {} in the lanes of a vector.", of(name))
        }
        Step::Approximate => "Compute functions of libm in vectors, within a few units in the last place.".into(),
        Step::Sequence(statements) => {
            format!(
                "Run {} in that order.",
                Vec::from_iter(statements.iter().map(|it| format!("S{}", it + 1))).join(", ")
            )
        }
        Step::VectorizeSearches => "Let each search skip a vector of iterations at a time.".into(),
        Step::Split(name) => {
            format!("Run alone the iterations of {} that depend on each other, and the rest side by side.", of(name))
        }
        Step::Align(name) => format!("Run the first iterations of {} apart, until its stores are aligned.", of(name)),
        Step::Parallel(name, threads) => format!("Share {} among {threads} threads.", of(name)),
        Step::Prefetch(name, distance) => {
            format!("In {}, ask the cache for the data {distance} iterations before it is needed.", of(name))
        }
        Step::Pack { array, before, along } => {
            let along = along.as_ref().map(|name| format!(" along `{name}`")).unwrap_or_default();
            format!(
                "Before {}, copy what it reads of `{array}`{along} to a buffer, in the order of reading.",
                of(before)
            )
        }
        Step::Pad(array, elements) => {
            format!("Lengthen the rows of `{array}` by {elements} elements, so that they spread over the cache.")
        }
        Step::Scratch(bytes) => format!("Allocate at most {bytes} bytes in a call."),
        Step::Least(iterations) => format!("Leave calls of fewer than {iterations} iterations to the original loops."),
        Step::LeastSize(size, least) => format!("Leave calls with `{size}` below {least} to the original loops."),
        Step::Dense(percent) => {
            format!("Leave calls whose condition holds less than {percent}% of the time to the original loops.")
        }
        Step::Factors(limit) => format!("Multiply in narrower lanes where the factors are from -{limit} to {limit}."),
        Step::Exact => "Keep every bit of the results, whatever the floating-point mode.".into(),
        Step::Autovectorize => "Let the compiler vectorize the loops that are left scalar.".into(),
        Step::Optimize(flags) => format!("Compile the loops with the settings `{flags}`."),
        Step::When(SizeRange { size, first, last }) => {
            let range = match (first, last) {
                (Some(first), Some(last)) => format!("from {first} to {last}"),
                (Some(first), None) => format!("{first} or more"),
                (None, Some(last)) => format!("{last} or less"),
                (None, None) => "anything".into(),
            };
            format!("Use this version when `{size}` is {range}.")
        }
        Step::Assume(assumption) => format!("Use this version only for calls with `{assumption}`."),
        Step::Source(_) => return None,
    })
}
