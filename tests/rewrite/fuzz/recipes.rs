//! Random recipes: points of the tuner's space, and steps that nobody would choose.

use nestune_transform::codegen::buffers;
use nestune_transform::model::ArrayId;
use nestune_transform::recipe::{Coordinate, LoopName, array_word, assumptions_in};
use nestune_transform::schedule::{LoopHeader, Schedule, Site, sites};
use nestune_transform::{Program, Purpose, Recipe, Region, RegionName, Settings, Step};
use nestune_tuner::{Input, Target};

use super::builds::Build;
use super::dice::Dice;
use crate::common;

pub type Sections = Vec<(RegionName, Vec<Step>)>;

const ATTEMPTS: usize = 14;
const MOST_JOINING_STEPS: usize = 5;
const ASSUMPTIONS: [&str; 14] = [
    "n-m=0",
    "m-step=2",
    "step=1",
    "step=2",
    "step=0",
    "mode=1",
    "m=4",
    "m=8..",
    "n=..5",
    "a-out=0",
    "b-out=3",
    "b-out=6..",
    "out-b=..-3",
    "op=twice$",
];

/// For all the regions of a program: from the tuner's space if the seed is odd.
pub fn random_sections(program: &Program, settings: Settings, seed: u64) -> Sections {
    sections_for(
        program,
        settings,
        &Build { command: vec!["gcc", "-O2"], isa: settings.isa, fp: Some(settings.fp) },
        seed,
    )
}

/// The program must have been analysed with this build.
pub(super) fn sections_for(program: &Program, settings: Settings, build: &Build, seed: u64) -> Sections {
    if seed % 2 == 1 {
        return from_space(program, settings, build, seed);
    }
    let mut dice = Dice::new(!seed);
    let mut sections = Sections::new();
    for region in program.regions() {
        // A chain has many passes, whose own code would take most of the compiler's time.
        if region.is_of_callee() && dice.percent(70) {
            continue;
        }
        let version = dice.percent(30).then(|| version(program, region, settings, &mut dice)).flatten();
        let versions = version.into_iter().chain([free_steps(region, settings, &mut dice)]);
        sections.extend(versions.map(|steps| (region.name().clone(), steps)));
    }
    sections
}

/// Steps for some of a region's calls, under an assumption that names what the generators declare.
fn version(program: &Program, region: &Region, settings: Settings, dice: &mut Dice) -> Option<Vec<Step>> {
    let clauses = (0..ATTEMPTS).map(|_| format!("assume {}", dice.pick(&ASSUMPTIONS)));
    let clauses: Vec<_> =
        clauses.map(|it| it.replace('$', region.name().function.trim_start_matches("kernel"))).collect();
    let (mut steps, model) = clauses.iter().filter(|_| region.kernel().worksharing.is_none()).find_map(|clause| {
        let steps = clause.parse::<Recipe>().ok()?.sections.remove(0).1;
        let model = program.assuming(region, &assumptions_in(&steps)).ok()?;
        Some((steps, model))
    })?;
    steps.extend(free_steps(&model, settings, dice));
    Some(steps)
}

fn from_space(program: &Program, settings: Settings, build: &Build, seed: u64) -> Sections {
    let folder = tempfile::tempdir().unwrap();
    let mut input = Input::new(folder.path().join("test.c"));
    std::fs::write(&input.file, program.source()).unwrap();
    input.functions = program.regions().iter().map(|region| region.name().function.clone()).collect();
    (input.toolchain.cc, input.toolchain.cflags) = (Some(build.command[0].into()), build.for_original()[1..].join(" "));
    input.toolchain.cflags += &common::header_folders().map(|folder| format!(" -I '{}'", folder.display())).concat();
    (input.fp, input.target) = (build.fp, Target::Isa(settings.isa));
    // The first variant is the most promising one, and the second has small tiles.
    let count = if seed % 8 == 1 { 1 } else { 2 };
    let recipe: Recipe = match nestune_tuner::variants(&input, count, seed, folder.path()) {
        Ok(drawn) => drawn.variants.last().unwrap().recipe.parse().unwrap(),
        Err(nestune_tuner::Error::NothingToTune { .. }) => return Vec::new(),
        Err(error) => panic!("{error}"),
    };
    recipe.sections.into_iter().map(|(name, steps)| (name.unwrap(), steps)).collect()
}

/// Tries steps one after another, and keeps those that are not refused.
fn free_steps(region: &Region, settings: Settings, dice: &mut Dice) -> Vec<Step> {
    let (mut steps, wanted) = (Vec::new(), 2 + dice.below(6));
    let mut schedule = Schedule::of(region.kernel());
    for _ in 0..if region.spans_calls() { ATTEMPTS } else { 2 } {
        let joined = [&steps[..], &joining(region, &schedule, dice).unwrap_or_default()].concat();
        if steps.len() < MOST_JOINING_STEPS
            && let Some(next) = accepted(region, &joined, settings)
        {
            (steps, schedule) = (joined, next);
        }
    }
    let wanted = wanted + steps.len();
    for _ in 0..ATTEMPTS {
        let known = steps.len();
        steps.extend(proposal(region, &schedule, known + 2 >= wanted, dice).into_iter().flatten());
        match accepted(region, &steps, settings) {
            Some(_) if steps.len() >= wanted => break,
            Some(next) => schedule = next,
            None => steps.truncate(known),
        }
    }
    // The region's own options may allow less than the file's mode.
    while region.check(&steps, settings).is_err() && steps.pop().is_some() {}
    steps
}

fn accepted(region: &Region, steps: &[Step], settings: Settings) -> Option<Schedule> {
    let schedule = Schedule::build(region.kernel(), region.dependence_sets(), steps, settings).ok()?;
    buffers(region.kernel(), &schedule, settings, Purpose::Output).is_ok().then_some(schedule)
}

/// Steps that fuse loops, let blocks overlap, or change where an array lives.
fn joining(region: &Region, schedule: &Schedule, dice: &mut Dice) -> Option<Vec<Step>> {
    let (kernel, all) = (region.kernel(), sites(&schedule.body));
    let (chosen, array) = (dice.pick(&all), array_word(&dice.pick(&kernel.arrays).name));
    let depth = dice.below(chosen.loops.len().max(1));
    let coordinate = |site: &Site, depth: usize, constant: i32| {
        let terms = site.loops.get(depth).map(|head| (1, head.name.clone())).into_iter().collect();
        Coordinate { statement: site.leaf.statement, terms, constant, ..Coordinate::default() }
    };
    let beside = all.iter().filter(|site| site.path.starts_with(&chosen.path[..depth]));
    Some(match dice.below(8) {
        0 => vec![Step::Fold(array)],
        1 => vec![Step::Deinterleave(array)],
        2..=4 => {
            let next =
                beside.into_iter().find(|site| site.path[depth] > chosen.path[depth] && site.loops.len() > depth)?;
            vec![Step::Fuse(vec![coordinate(&chosen, depth, 0), coordinate(next, depth, dice.pick(&[0, 0, 1, 2]))])]
        }
        _ => {
            let is_intermediate = |array: &ArrayId| kernel.intermediate_depth(*array).is_some();
            let (along, nests, mut reaches) = (depth + dice.below(2), beside.collect::<Vec<_>>(), Vec::new());
            let mut reach = 0;
            for nest in nests.chunk_by(|a, b| a.path[depth] == b.path[depth]).rev() {
                let mut writes = nest.iter().flat_map(|site| kernel.statements[site.leaf.statement].action.writes());
                let recomputes = writes.any(|target| is_intermediate(&target.array));
                reach += if recomputes { dice.pick(&[0, 1, 1, 1, 2, 2]) } else { 0 };
                let own = if recomputes { reach } else { 0 };
                reaches.extend(
                    nest.iter().map(|site| Coordinate { reach: 2 * own, ..coordinate(site, along, -(own as i32)) }),
                );
            }
            let inside = depth.checked_sub(1).map(|outer| chosen.loops[outer].name.clone());
            let (name, size) = (format!("block{}", schedule.loop_vars), dice.pick(&[1, 3, 4, 8, 16]));
            let folded = (0..kernel.arrays.len()).map(ArrayId).filter(is_intermediate);
            let folds = folded.map(|array| Step::Fold(array_word(&kernel[array].name)));
            [Step::Block { name, size, inside, period: None, coordinates: reaches }].into_iter().chain(folds).collect()
        }
    })
}

fn proposal(region: &Region, schedule: &Schedule, is_late: bool, dice: &mut Dice) -> Option<Vec<Step>> {
    let site = dice.pick(&sites(&schedule.body));
    let named = |head: &&LoopHeader| LoopName { around: Some(site.leaf.statement), ..head.name.clone() };
    let loops: Vec<_> = site.loops.iter().map(named).collect();
    let innermost = loops.last()?.clone();
    let (first, second) = (dice.pick(&loops), dice.pick(&loops));
    let array = array_word(&dice.pick(&region.kernel().arrays).name);
    let mut size = || dice.pick(&[1, 2, 3, 4, 5, 8, 16]);
    let sizes = [size(), size()];
    let (is_blocking, is_transposing) = (!is_late && dice.percent(20), is_late && dice.percent(15));
    let is_finishing = is_late && dice.percent(10);
    let lanes = dice.percent(40).then(|| dice.pick(&[2, 4, 8, 16, 16, 32, 32]));
    let is_parallel = !is_late && dice.percent(15);
    let step = match dice.below(9) + if is_late { 6 } else { 0 } {
        _ if is_blocking => block(schedule, &site, sizes[0], dice),
        _ if is_parallel && first.level == 0 => {
            let tiles = LoopName { level: 1, ..first.clone() };
            return Some(vec![Step::Tile(vec![(first, 3)]), Step::Parallel(tiles, 2)]);
        }
        _ if is_finishing && dice.percent(30) => Step::VectorizeSearches,
        _ if is_finishing && dice.percent(30) => Step::Factors(dice.pick(&[1, 64, 128, 32767])),
        _ if is_finishing => dice.pick(&[Step::Autovectorize, Step::Least(9), Step::Prefetch(innermost, sizes[0])]),
        _ if is_transposing => {
            let along_rows = if dice.percent(50) { Step::Unroll } else { Step::Jam };
            return Some(vec![Step::Vectorize(first, lanes), along_rows(innermost, dice.pick(&[2, 4, 4, 8]))]);
        }
        0 | 1 => Step::Interchange(first, second),
        2 | 3 if first != second => Step::Tile([first, second].into_iter().zip(sizes).collect()),
        2 | 3 => Step::Tile(vec![(first, sizes[0])]),
        4 if dice.percent(50) => Step::Sequence(vec![site.leaf.statement + 1, site.leaf.statement]),
        4 => Step::Distribute(first),
        5 => Step::Skew { skewed: first, by: second, factor: dice.pick(&[1, 1, 2, -1]) },
        6 => Step::Pad(array, sizes[0]),
        7 | 8 => Step::Pack { array, before: first, along: dice.percent(30).then_some(second) },
        9 => Step::Unroll(first, dice.pick(&[2, 3])),
        10 | 11 => Step::Jam(first, dice.pick(&[2, 2, 3])),
        12 => Step::Vectorize(first, lanes),
        _ => Step::Vectorize(innermost, lanes),
    };
    let split = match &step {
        Step::Jam(name, _) | Step::Vectorize(name, _) if dice.percent(30) => Some(Step::Split(name.clone())),
        Step::Vectorize(name, _) if dice.percent(30) => Some(Step::Align(name.clone())),
        _ => None,
    };
    Some([step].into_iter().chain(split).collect())
}

/// Blocks the nest of `chosen`, or all the nests, by a skewed and shifted loop of each statement.
fn block(schedule: &Schedule, chosen: &Site, size: u32, dice: &mut Dice) -> Step {
    let (fuses, depth, skew, shift) = (dice.percent(40), dice.below(3), dice.pick(&[0, 0, 1, 2]), dice.pick(&[0, 1]));
    let all = sites(&schedule.body);
    let coordinate = |(site, at): (&Site, i32)| {
        let inner = site.loops.get(depth).or(site.loops.last()).map(|head| (1, head.name.clone()));
        let outer = site.loops.first().filter(|_| skew > 0 && depth > 0).map(|head| (skew, head.name.clone()));
        Coordinate {
            statement: site.leaf.statement,
            terms: outer.into_iter().chain(inner).collect(),
            constant: at * shift,
            ..Coordinate::default()
        }
    };
    let coordinates =
        all.iter().filter(|site| fuses || site.path[0] == chosen.path[0]).zip(0..).map(coordinate).collect();
    let period = (depth > 0 && dice.percent(25)).then(|| dice.pick(&[2, 5, 12]));
    Step::Block { name: format!("block{}", schedule.loop_vars), size, inside: None, period, coordinates }
}
