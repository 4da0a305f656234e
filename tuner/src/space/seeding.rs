//! The points from which the search of a structure starts: those of the analytic models, and a descent on their cost.

use std::collections::HashMap;

use super::arrangement::Arrangement;
use super::pricer::Pricer;
use super::prover::Prover;
use super::sketch::Kind;
use crate::lattice::Seed;

/// A step of the descent must bring the price below this fraction, which is about the error of its sampling.
const WORTH_A_STEP: f64 = 0.985;

type Prices = HashMap<Vec<usize>, f64>;

pub(super) struct Seeding<'a> {
    /// Its numbers must stand at a legal point.
    pub arrangement: &'a Arrangement,
    pub prover: &'a Prover<'a>,
    pub pricer: Pricer<'a>,
    pub statements: &'a [usize],
    /// The pricer's effort at which the descent stops.
    pub effort: f64,
}

impl Seeding<'_> {
    /// The cheapest first, with its price. `cycles` is the price where the arrangement stands.
    pub(super) fn seeds(&self, cycles: f64) -> (Vec<Seed>, f64) {
        let (mut seeds, start) = (self.arrangement.proposals(), self.arrangement.coordinates());
        let mut prices = Prices::from([(start.clone(), cycles)]);
        let mut best = self.descend(start, &mut prices);
        for seed in &seeds {
            if self.price(&seed.coordinates, &mut prices) < prices[&best] {
                best = self.descend(seed.coordinates.clone(), &mut prices);
            }
        }
        if seeds.iter().all(|seed| seed.coordinates != best) {
            seeds.push(Seed { model: "cost".into(), coordinates: best.clone() });
        }
        seeds.sort_by(|a, b| prices[&a.coordinates].total_cmp(&prices[&b.coordinates]));
        (seeds, prices[&best])
    }

    /// Along one axis after another, as far as the price falls.
    fn descend(&self, mut best: Vec<usize>, prices: &mut Prices) -> Vec<usize> {
        let mut axes: Vec<_> = self.arrangement.numbers().map(|(_, number)| number).enumerate().collect();
        let is_size = |kind| matches!(kind, Kind::Tile | Kind::Block);
        // The register tile decides what the tiles around it must hold.
        axes.sort_by_key(|(_, number)| is_size(number.kind));
        for (axis, number) in axes {
            // Neighbouring sizes differ too little to tell apart.
            let stride = if is_size(number.kind) { 2 } else { 1 };
            for step in [-stride, stride] {
                loop {
                    let mut next = best.clone();
                    next[axis] = best[axis].saturating_add_signed(step).min(number.values.len() - 1);
                    if self.price(&next, prices) >= WORTH_A_STEP * prices[&best] {
                        break;
                    }
                    best = next;
                }
            }
        }
        best
    }

    /// Infinite for a point that is illegal or refused, and once there is no effort left.
    fn price(&self, coordinates: &[usize], prices: &mut Prices) -> f64 {
        let price = || {
            let steps = (self.pricer.effort() < self.effort).then(|| self.arrangement.at(coordinates).steps())?;
            // Only more iterations in lockstep can break a dependence that the arrangement keeps.
            let mut numbers = self.arrangement.numbers().zip(coordinates);
            let is_wider = numbers.any(|((_, number), &at)| number.kind.is_lockstep() && at > number.at);
            (!is_wider || self.prover.allows(&steps)).then_some(())?;
            Some(self.pricer.price(&steps, self.statements, self.arrangement.bodies())?.whole)
        };
        *prices.entry(coordinates.to_vec()).or_insert_with(|| price().unwrap_or(f64::INFINITY))
    }
}
