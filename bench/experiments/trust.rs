//! Whether a reported gain is real, and whether its interval holds.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use nestune_transform::Recipe;
use nestune_tuner::{Rival, compare};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{KERNELS, Result, kernel, tune};

/// A claim here is any interval above 1, which is less than `tune` asks for.
pub fn false_gains(comparisons: usize) -> Result<()> {
    let mut claims = [0, 0];
    for turn in 0..comparisons {
        let (name, is_loaded) = (KERNELS[turn / 2 % KERNELS.len()], turn % 2 == 1);
        let (input, has_ended) = (kernel(name), AtomicBool::new(!is_loaded));
        let speedup = thread::scope(|scope| {
            scope.spawn(|| bursts(turn as u64, &has_ended));
            let compared = compare(&input, &Recipe::default(), Rival::original(&input.toolchain));
            has_ended.store(true, Relaxed);
            compared
        })?
        .speedup;
        claims[usize::from(is_loaded)] += usize::from(speedup.low > 1.0);
        println!("{name}, {}: {speedup}", if is_loaded { "loaded" } else { "quiet" });
    }
    println!("gains claimed in {comparisons} comparisons: {} when quiet, {} under load", claims[0], claims[1]);
    Ok(())
}

/// Spins and sleeps in turn, for 10 to 500 ms each.
fn bursts(seed: u64, has_ended: &AtomicBool) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut spell = || Duration::from_millis(rng.random_range(10..=500));
    while !has_ended.load(Relaxed) {
        let end = Instant::now() + spell();
        while Instant::now() < end {
            std::hint::spin_loop();
        }
        thread::sleep(spell());
    }
}

pub fn intervals(runs: usize, budget: Duration) -> Result<()> {
    let (mut overlaps, mut longest) = (0, 0.0f64);
    for (seed, name) in (0..).zip(KERNELS.iter().cycle().take(runs)) {
        let input = kernel(name);
        let tuned = tune(&input, budget, seed)?;
        let (reported, again) =
            (tuned.speedup, compare(&input, &tuned.recipe.parse()?, Rival::original(&input.toolchain))?.speedup);
        overlaps += usize::from(reported.low <= again.high && again.low <= reported.high);
        longest = longest.max(tuned.seconds);
        println!("{name}: {reported} in {:.1} s, and then {again}", tuned.seconds);
    }
    println!("{overlaps} of {runs} intervals overlap; the longest run took {longest:.1} s");
    Ok(())
}
