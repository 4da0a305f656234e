//! Fits the cost model's constants to the landscapes in one folder, and tests them on those in another.

use std::path::Path;

use nestune_transform::cost::{Constants, Event};
use nestune_tuner::{Landscape, Priced, prices};

use crate::markdown::{percent, print_sections, rewrite_sections, table};
use crate::mean::geometric_mean;
use crate::{Result, kernel};

const FOLDERS: [&str; 2] = ["results/cost/fit", "results/cost/held-out"];
/// How strongly each constant's logarithm is drawn to its nominal value, so that a rare event cannot take any.
const PRIOR: f64 = 0.002;
/// An error of more than this, in logarithms, counts linearly: a compiler may have done something of its own.
const OUTLIER: f64 = 0.2;

struct Sample {
    name: String,
    points: Vec<Priced>,
}

impl Sample {
    fn all_in(folder: &Path) -> Result<Vec<Self>> {
        let mut paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        paths.sort();
        let sample = |path: &Path| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Ok(Self { points: prices(&kernel(&name), &Landscape::read(path)?)?, name })
        };
        paths.iter().map(|path| sample(path)).collect()
    }

    fn fastest(&self) -> f64 {
        self.points.iter().map(|point| point.seconds).fold(f64::INFINITY, f64::min)
    }

    /// Only ratios within one kernel matter, and most of all among its fast points.
    fn loss(&self, constants: &Constants) -> f64 {
        let (fastest, error) = (self.fastest(), |it: &Priced| (it.work.cycles(constants) / it.seconds).ln());
        let errors: Vec<_> = self.points.iter().map(|it| (error(it), fastest / it.seconds)).collect();
        let mean = |of: &dyn Fn(f64) -> f64| {
            errors.iter().map(|&(error, weight)| of(error) * weight).sum::<f64>()
                / errors.iter().map(|(_, weight)| weight).sum::<f64>()
        };
        let scale = mean(&|error| error);
        mean(&|error| (error - scale).hypot(OUTLIER) - OUTLIER)
    }

    /// How far the fastest of so many of the cheapest points is above the fastest of all.
    fn gap(&self, constants: &Constants, count: usize) -> f64 {
        let mut points: Vec<_> = self.points.iter().map(|it| (it.work.cycles(constants), it.seconds)).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        points.iter().take(count).map(|(_, seconds)| seconds / self.fastest()).fold(f64::INFINITY, f64::min) - 1.0
    }

    /// Of the pairs whose times differ by a fifth, the share that the model has in the right order.
    fn concordance(&self, constants: &Constants) -> f64 {
        let points: Vec<_> = self.points.iter().map(|it| (it.work.cycles(constants), it.seconds)).collect();
        let pairs = points.iter().flat_map(|a| points.iter().filter(|b| b.1 > 1.2 * a.1).map(|b| a.0 < b.0));
        pairs.clone().filter(|&is_right| is_right).count() as f64 / pairs.count() as f64
    }
}

/// Coordinate descent, in ever smaller ratios.
fn fit(samples: &[Sample]) -> Constants {
    let nominal = Constants::nominal();
    let loss = |constants: &Constants| {
        let strayed: f64 = Event::all().map(|event| (constants[event] / nominal[event]).ln().powi(2)).sum();
        samples.iter().map(|sample| sample.loss(constants)).sum::<f64>() / samples.len() as f64 + PRIOR * strayed / 4.0
    };
    let (mut best, mut least) = (nominal, loss(&nominal));
    for ratio in [2.0, 1.5, 1.2, 1.1, 1.05_f64] {
        let mut before = f64::INFINITY;
        while least < std::mem::replace(&mut before, least) {
            for (event, factor) in Event::all().flat_map(|event| [(event, ratio), (event, ratio.recip())]) {
                let mut next = best;
                next[event] *= factor;
                let own = loss(&next);
                if own < least {
                    (best, least) = (next, own);
                }
            }
        }
    }
    best
}

pub fn fit_and_test() -> Result<()> {
    let [fitted, held_out] = FOLDERS.map(|folder| Sample::all_in(Path::new(folder)));
    let (fitted, held_out) = (fitted?, held_out?);
    let constants = fit(&fitted);
    Event::all().for_each(|event| println!("({event:?}, {:.3}),", constants[event]));
    let figures = |samples: &[Sample]| {
        let row = |sample: &Sample| {
            let gaps = [1, 5].map(|count| percent(sample.gap(&constants, count)));
            let first = [format!("`{}`", sample.name), sample.points.len().to_string()];
            first.into_iter().chain([percent(sample.concordance(&constants))]).chain(gaps).collect()
        };
        let mean = |count| percent(geometric_mean(samples.iter().map(|it| 1.0 + it.gap(&constants, count))) - 1.0);
        let last = vec!["Geometric mean".into(), String::new(), String::new(), mean(1), mean(5)];
        let heads = ["Kernel", "Points", "Pairs in order", "The cheapest point", "The best of five"];
        table(&heads, samples.iter().map(row).chain([last]))
    };
    print_sections(&[("The kernels of the fit", figures(&fitted))]);
    rewrite_sections(&[("the kernels that were held out", figures(&held_out))])
}
