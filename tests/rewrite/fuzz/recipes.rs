//! Random recipes: points of the tuner's space, and steps that nobody would choose.

use nestune_transform::Region;
use nestune_transform::recipe::{LoopName, Step, array_word};
use nestune_transform::schedule::{Schedule, sites};
use nestune_transform::target::Settings;

use super::dice::Dice;

const ATTEMPTS: usize = 14;

pub fn random_steps(region: &Region, settings: Settings, dice: &mut Dice) -> Vec<Step> {
    free_steps(region, settings, dice)
}

/// Tries steps one after another, and keeps those that the legality check passes.
fn free_steps(region: &Region, settings: Settings, dice: &mut Dice) -> Vec<Step> {
    let (mut steps, wanted) = (Vec::new(), 2 + dice.below(6));
    let mut schedule = Schedule::of(region.kernel());
    for _ in 0..ATTEMPTS {
        let Some(step) = proposal(region, &schedule, steps.len() + 2 >= wanted, dice) else { continue };
        steps.push(step);
        match Schedule::build(region.kernel(), region.dependence_sets(), &steps, settings) {
            Ok(_) if steps.len() == wanted => break,
            Ok(next) => schedule = next,
            Err(_) => drop(steps.pop()),
        }
    }
    steps
}

fn proposal(region: &Region, schedule: &Schedule, is_late: bool, dice: &mut Dice) -> Option<Step> {
    let site = dice.pick(&sites(&schedule.body));
    let named =
        |head: &&nestune_transform::schedule::Head| LoopName { around: Some(site.leaf.statement), ..head.name.clone() };
    let loops: Vec<_> = site.loops.iter().map(named).collect();
    let innermost = loops.last()?.clone();
    let (first, second) = (dice.pick(&loops), dice.pick(&loops));
    let array = array_word(&dice.pick(&region.kernel().arrays).name);
    let mut size = || dice.pick(&[1, 2, 3, 4, 5, 8, 16]);
    let sizes = [size(), size()];
    Some(match dice.below(9) + if is_late { 6 } else { 0 } {
        0 | 1 => Step::Interchange(first, second),
        2 | 3 if first != second => Step::Tile([first, second].into_iter().zip(sizes).collect()),
        2 | 3 => Step::Tile(vec![(first, sizes[0])]),
        4 => Step::Distribute(first),
        5 => Step::Skew { skewed: first, by: second, factor: dice.pick(&[1, 1, 2, -1]) },
        6 => Step::Pad(array, sizes[0]),
        7 | 8 => Step::Pack { array, before: first, along: dice.percent(30).then_some(second) },
        9 => Step::Unroll(first, dice.pick(&[2, 3])),
        10 | 11 => Step::Jam(first, dice.pick(&[2, 2, 3])),
        12 => Step::Vectorize(first),
        _ => Step::Vectorize(innermost),
    })
}
