//! The weighted sum of the terms, relative to the default configuration's.

use serde::{Deserialize, Serialize};

use super::Terms;

/// A term is often 0 in the default, or nearly so. Each therefore has this fraction of the default's cycles added on
/// both sides: about as many of its events as would matter.
const FLOORS: [f64; 4] = [0.0, 0.01, 0.1, 0.05];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    pub cycles: f64,
    pub instruction_cache: f64,
    pub loads: f64,
    pub mispredictions: f64,
    /// In cycles.
    pub load_latency: f64,
}

/// In the order of the weights.
pub(crate) type Ratios = [f64; 4];

/// `latency` is a place in the list for which the terms were worked out.
pub(crate) fn ratios(terms: &Terms, default: &Terms, latency: usize) -> Ratios {
    let all = |it: &Terms| [it.cycles[latency].max(1.0), it.instruction_cache, it.loads, it.mispredictions];
    let (own, default) = (all(terms), all(default));
    std::array::from_fn(|at| (own[at] + FLOORS[at] * default[0]) / (default[at] + FLOORS[at] * default[0]))
}

impl Weights {
    /// The default configuration's is 1.
    pub(crate) fn estimate(&self, ratios: &Ratios) -> f64 {
        self.all().iter().zip(ratios).map(|(weight, ratio)| weight * ratio).sum::<f64>()
            / self.all().iter().sum::<f64>()
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let is_sound = self.all().iter().all(|weight| (0.0..=1.0).contains(weight))
            && self.all().iter().sum::<f64>() > 0.0
            && (0.0..=1000.0).contains(&self.load_latency);
        is_sound.then_some(()).ok_or("its weights must be from 0 to 1 and not all 0, and its latency up to 1000".into())
    }

    fn all(&self) -> [f64; 4] {
        [self.cycles, self.instruction_cache, self.loads, self.mispredictions]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_that_is_zero_in_the_default_counts_by_its_size() {
        let default = Terms { cycles: vec![1000.0], ..Terms::default() };
        assert_eq!(ratios(&default, &default, 0), [1.0; 4]);
        let changed = Terms { cycles: vec![500.0], instruction_cache: 10.0, loads: 1.0, mispredictions: 0.0 };
        assert_eq!(ratios(&changed, &default, 0), [0.5, 2.0, 1.01, 1.0]);
    }
}
