//! What a longer search adds.

use std::time::Duration;

use nestune_tuner::Rival;

use crate::{Result, kernel, tune};

pub fn compare(kernels: &[String], short: Duration, long: Duration) -> Result<()> {
    let mut product = 1.0;
    for name in kernels {
        let input = kernel(name);
        let (quick, thorough) = (tune(&input, short, 1)?, tune(&input, long, 2)?);
        let rival = Rival { toolchain: &input.toolchain, recipe: Some(&quick.recipe.parse()?) };
        let gain = nestune_tuner::compare(&input, &thorough.recipe.parse()?, rival)?.speedup;
        product *= gain.estimate;
        let [quick, thorough] = [quick, thorough].map(|it| format!("{} in {:.0} s", it.evaluations, it.seconds));
        println!("| `{name}` | {quick} | {thorough} | {gain} |");
    }
    println!("| Geometric mean | | | {:.3}x |", product.powf(1.0 / kernels.len() as f64));
    Ok(())
}
