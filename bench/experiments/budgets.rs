//! What a longer search adds.

use std::time::Duration;

use nestune_tuner::Rival;

use crate::mean::geometric_mean;
use crate::{Result, kernel, tune};

pub fn compare(kernels: &[String], short: Duration, long: Duration) -> Result<()> {
    let mut gains = Vec::new();
    for name in kernels {
        let input = kernel(name);
        let (quick, thorough) = (tune(&input, short, 1)?, tune(&input, long, 2)?);
        let rival = Rival { toolchain: &input.toolchain, recipe: Some(&quick.recipe.parse()?) };
        let gain = nestune_tuner::compare(&input, &thorough.recipe.parse()?, rival)?.speedup;
        gains.push(gain.estimate);
        let [quick, thorough] = [quick, thorough].map(|it| format!("{} in {:.0} s", it.evaluations, it.seconds));
        println!("| `{name}` | {quick} | {thorough} | {gain} |");
    }
    println!("| Geometric mean | | | {:.3}x |", geometric_mean(gains.into_iter()));
    Ok(())
}
