//! The figures on search strategies, all from the recorded landscapes.

use std::collections::BTreeMap;
use std::fs;

use nestune_tuner::lattice::Point;
use nestune_tuner::{Landscape, Method, Replayed, Replaying, StrategyName, replay};
use serde::Deserialize;

use crate::markdown::{percent, print_sections, rewrite_sections, table};
use crate::{KERNELS, Result, pictures};

const MATMULS: [&str; 3] = ["matmul-400", "matmul-512", "matmul-256-padded"];
/// The larger samples among those that the cost model's fit leaves out.
const HELD_OUT: [&str; 6] = ["acoustics", "beamform", "correlate16", "dilate", "rms_norm", "viterbi"];
/// About what a short budget allows.
const FEW_EVALUATIONS: usize = 30;
const RUNS: usize = 50;
const MOST_EVALUATIONS: usize = 200;
const DEFAULT: Method = Method { name: StrategyName::Queue, is_seeded: true, grid: 5 };
const PAPER: Method = Method { name: StrategyName::Paper, is_seeded: false, grid: 5 };

#[derive(Clone)]
struct Named {
    name: &'static str,
    landscape: Landscape,
}

/// What `opentuner_replay.py` writes: for each landscape, the median gap after each evaluation.
#[derive(Deserialize)]
struct OpenTuner {
    landscapes: BTreeMap<String, Vec<f64>>,
}

impl Named {
    fn replay(&self, method: Method) -> Replayed {
        replay(&self.landscape, Replaying { method, evaluations: MOST_EVALUATIONS, runs: RUNS, first_seed: 0 })
    }

    /// The median gap after each evaluation.
    fn curve(&self, method: Method) -> Vec<f64> {
        self.replay(method).curve.iter().map(|gap| gap.median).collect()
    }

    fn gaps(&self) -> impl Iterator<Item = (&Point, f64)> + Clone {
        let minimum = self.landscape.minimum();
        self.landscape.times.iter().filter_map(move |(point, time)| Some((point, (*time)? / minimum - 1.0)))
    }

    fn best(&self, is_allowed: impl Fn(&Point) -> bool) -> Option<(&Point, f64)> {
        self.gaps().filter(|(point, _)| is_allowed(point)).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn describe(&self, point: &Point) -> String {
        let values = self.landscape.structures[point.structure].values_at(&point.coordinates);
        values.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", ")
    }

    fn row(&self, cells: impl IntoIterator<Item = String>) -> Vec<String> {
        [format!("`{}`", self.name)].into_iter().chain(cells).collect()
    }
}

pub fn rewrite_page() -> Result<()> {
    let (matmuls, samples) = (recorded("landscapes", &MATMULS)?, recorded("landscapes", &KERNELS)?);
    let (matmuls, samples, all) = (&matmuls[..], &samples[..], [&matmuls[..], &samples].concat());
    let OpenTuner { landscapes: opentuner } = serde_json::from_slice(&fs::read("results/opentuner.json")?)?;
    if let Some(named) = all.iter().find(|named| !opentuner.contains_key(named.name)) {
        return Err(format!("results/opentuner.json has no curve for {}", named.name).into());
    }
    let contest = |named: &Named| {
        let methods = StrategyName::ALL
            .into_iter()
            .flat_map(|name| [true, false].map(|is_seeded| Method { name, is_seeded, ..DEFAULT }));
        let label = |method: Method| format!("{}{}", method.name, if method.is_seeded { "" } else { ", unseeded" });
        let ours = methods.map(|method| (label(method), named.curve(method)));
        ours.chain([("OpenTuner".into(), opentuner[named.name].clone())]).collect()
    };
    let contests: Vec<Vec<_>> = all.iter().map(contest).collect();
    let (matmul_contests, sample_contests) = contests.split_at(matmuls.len());

    fs::write("docs/landscapes.svg", pictures::heat_maps(matmuls.iter().map(|it| (it.name, &it.landscape))))?;
    fs::write("docs/convergence.svg", pictures::curves(matmuls.iter().map(|it| it.name).zip(matmul_contests)))?;
    let padded = matmuls.iter().find(|named| named.name.ends_with("padded"));
    print_sections(&[
        ("The landscapes, with times as multiples of the minimum", shapes(&all)),
        ("The paper's search by its first grid: the gaps after 20, 50 and 200 evaluations", grids(matmuls)),
        ("Padding", padded.and_then(padding).ok_or("the padded landscape has no pads")?),
        ("The gaps of the models' seeds", models(&all)),
        ("The gap after 50 evaluations, and the evaluations to come within 5%", strategies(matmuls, matmul_contests)),
        ("The same on the samples", strategies(samples, sample_contests)),
    ]);
    rewrite_sections(&[
        ("the paper's search", paper_search(matmuls)),
        ("the short searches", short_searches(&[&all[..], &recorded("cost/held-out", &HELD_OUT)?].concat())),
    ])
}

fn recorded(folder: &str, names: &[&'static str]) -> Result<Vec<Named>> {
    let read = |name| Ok(Named { name, landscape: Landscape::read(format!("results/{folder}/{name}.json").as_ref())? });
    names.iter().copied().map(read).collect()
}

fn short_searches(all: &[Named]) -> String {
    let random = Method { name: StrategyName::Random, ..DEFAULT };
    let row = |named: &Named| {
        let gap = |method| percent(named.curve(method).into_iter().take(FEW_EVALUATIONS).fold(f64::INFINITY, f64::min));
        let floor = named.landscape.about.noise_floor.map_or("not measured".into(), percent);
        named.row([DEFAULT, random, Method { is_seeded: false, ..random }].map(gap).into_iter().chain([floor]))
    };
    table(&["Landscape", "queue", "random", "random, unseeded", "Noise floor"], all.iter().map(row))
}

fn shapes(all: &[Named]) -> String {
    let row = |named: &Named| {
        let (gaps, about) = (named.gaps().map(|(_, gap)| gap), &named.landscape.about);
        let (count, minimum) = (gaps.clone().count() as f64, named.landscape.minimum());
        let within = |most: f64| percent(gaps.clone().filter(|&gap| gap <= most).count() as f64 / count);
        named.row([
            named.landscape.times.len().to_string(),
            format!("{:.1}", 1e3 * minimum * about.reference_seconds),
            format!("{:.1}x", about.original.unwrap_or(f64::NAN) / minimum),
            format!("{:.1}x", 1.0 + gaps.clone().sum::<f64>() / count),
            format!("{:.1}x", 1.0 + gaps.clone().fold(0.0, f64::max)),
            within(0.2),
            within(0.05),
            percent(about.noise_floor.unwrap_or(f64::NAN)),
        ])
    };
    let heads =
        ["Landscape", "Points", "Minimum, ms", "Original", "Mean", "Maximum", "Within 20%", "Within 5%", "Noise floor"];
    table(&heads, all.iter().map(row))
}

fn paper_search(matmuls: &[Named]) -> String {
    let row = |named: &Named| {
        let curve = named.curve(PAPER);
        named.row(
            [20, 42, 82, 200].map(|evaluations| after(&curve, evaluations)).into_iter().chain([reaching(&curve, 0.0)]),
        )
    };
    table(
        &["Landscape", "After 20", "After 42", "After 82", "After 200", "Evaluations to the minimum"],
        matmuls.iter().map(row),
    )
}

fn grids(matmuls: &[Named]) -> String {
    let row = |grid: usize| {
        let cell = |named: &Named| {
            let curve = named.curve(Method { grid, ..PAPER });
            [20, 50, 200].map(|evaluations| after(&curve, evaluations)).join(", ")
        };
        [grid.to_string()].into_iter().chain(matmuls.iter().map(cell)).collect()
    };
    let heads: Vec<_> = ["Samples along an axis"].into_iter().chain(matmuls.iter().map(|named| named.name)).collect();
    table(&heads, [2, 3, 5, 7, 10].map(row))
}

fn padding(padded: &Named) -> Option<String> {
    let unpadded = padded.best(|point| point.coordinates.last() == Some(&0))?;
    let afterwards = padded.best(|point| point.coordinates[..2] == unpadded.0.coordinates[..2])?;
    let rows =
        [("No padding", unpadded), ("Padding afterwards", afterwards), ("All three jointly", padded.best(|_| true)?)];
    let rows = rows.map(|(search, (point, gap))| vec![search.into(), padded.describe(point), percent(gap)]);
    Some(table(&["Search", "Best point", "Above the minimum"], rows))
}

fn models(all: &[Named]) -> String {
    let row = |named: &Named| {
        let seeds = named.landscape.structures.iter().enumerate().flat_map(|(structure, each)| {
            each.seeds.iter().map(move |seed| Point { structure, coordinates: seed.coordinates.clone() })
        });
        let mut seeds: Vec<_> = seeds.collect();
        let gap = |among: &[Point]| percent(named.best(|point| among.contains(point)).map_or(f64::NAN, |(_, gap)| gap));
        let first = gap(&seeds[..1]);
        seeds.sort();
        seeds.dedup();
        named.row([first, format!("{} of {}", gap(&seeds), seeds.len()), after(&named.curve(DEFAULT), 50)])
    };
    table(
        &["Landscape", "The first model's point", "The best model's point", "The search, after 50"],
        all.iter().map(row),
    )
}

fn strategies(landscapes: &[Named], contests: &[Vec<(String, Vec<f64>)>]) -> String {
    let row = |(at, (label, _)): (usize, &(String, _))| {
        let cell = |contest: &Vec<(_, Vec<f64>)>| {
            format!("{} ({})", after(&contest[at].1, 50), reaching(&contest[at].1, 0.05))
        };
        [label.clone()].into_iter().chain(contests.iter().map(cell)).collect()
    };
    let heads: Vec<_> = ["Strategy"].into_iter().chain(landscapes.iter().map(|named| named.name)).collect();
    table(&heads, contests.first().into_iter().flatten().enumerate().map(row))
}

fn after(curve: &[f64], evaluations: usize) -> String {
    percent(curve[..evaluations.min(curve.len())].last().copied().unwrap_or(f64::NAN))
}

fn reaching(curve: &[f64], gap: f64) -> String {
    curve.iter().position(|&it| it <= gap).map_or(format!("over {}", curve.len()), |at| (at + 1).to_string())
}
