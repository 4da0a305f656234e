//! What a longer search adds to a short one, and to the first candidate.

use std::time::Duration;

use nestune_tuner::{Rival, Tuned};

use crate::mean::geometric_mean;
use crate::{Result, kernel, tune, tune_for};

pub fn compare(kernels: &[String], short: Duration, long: Duration) -> Result<()> {
    let mut gains = Vec::new();
    for name in kernels {
        let input = kernel(name);
        let (first, quick, thorough) =
            (tune_for(&input, long, Some(1), 0)?, tune(&input, short, 1)?, tune(&input, long, 2)?);
        let gain = |over: &Tuned| -> Result<_> {
            let rival = Rival { toolchain: &input.toolchain, recipe: Some(&over.recipe.parse()?) };
            Ok(nestune_tuner::compare(&input, &thorough.recipe.parse()?, rival)?.speedup)
        };
        let (over_first, over_quick) = (gain(&first)?, gain(&quick)?);
        gains.push([over_first.estimate, over_quick.estimate]);
        let [quick, thorough] = [quick, thorough].map(|it| format!("{} in {:.0} s", it.evaluations, it.seconds));
        println!("| `{name}` | {quick} | {thorough} | {over_first} | {over_quick} |");
    }
    let [over_first, over_quick] = [0, 1].map(|at| geometric_mean(gains.iter().map(|gains| gains[at])));
    println!("| Geometric mean | | | {over_first:.3}x | {over_quick:.3}x |");
    Ok(())
}
