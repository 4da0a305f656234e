//! The queue search on the lattice of one structure.

use std::collections::HashMap;

use crate::search::lattice::Structure;
use crate::search::strategy::grid::{Coordinates, Grid};
use crate::search::strategy::ruler::Scale;
use crate::search::strategy::{Outcome, Rng};

/// How much of the search goes far from the best point.
#[derive(Clone, Copy)]
struct Boldness {
    /// The paper measures its whole coarse grid first, which would take all of a short budget. Here the grid gets one
    /// evaluation in this many, and all of them while the queue is empty.
    coarse_period: usize,
    /// Once there is a time, the seeds that are left get one evaluation in this many.
    seed_period: usize,
    /// Of the coarse spacing, for a point's first neighbours.
    first_halvings: u32,
}

/// On few axes, a long step or a coarse sample often lands well. On many, it spoils some number that was right,
/// and the seeds differ in only a few of them.
const ON_FEW_AXES: Boldness = Boldness { coarse_period: 3, seed_period: 1, first_halvings: 0 };
const ON_MANY_AXES: Boldness = Boldness { coarse_period: 5, seed_period: 8, first_halvings: 1 };

pub(super) struct LatticeSearch {
    grid: Grid,
    boldness: Boldness,
    /// Seeds still to ask for, the next one last.
    seeds: Vec<Coordinates>,
    /// The coarse samples still to ask for; drawn when first needed.
    coarse: Option<Vec<Coordinates>>,
    asked: HashMap<Coordinates, Origin>,
    /// Every timed point, fastest first. Those no slower than the mean are the queue.
    timed: Vec<Centre>,
}

/// How a point was reached.
#[derive(Clone, Default)]
struct Origin {
    /// The point whose neighbour it is.
    centre: Option<Coordinates>,
    /// How many times the coarse spacing had been halved.
    halvings: u32,
}

/// A timed point, and how far the search around it has come.
struct Centre {
    coordinates: Coordinates,
    time: f64,
    halvings: u32,
    stage: Stage,
    /// Neighbours still to ask for, the next one last.
    neighbours: Vec<Coordinates>,
}

/// The neighbours that a centre lists next.
#[derive(Clone, Copy)]
enum Stage {
    Axes,
    Finer,
    Done,
}

impl LatticeSearch {
    pub(super) fn new(structure: &Structure, samples: usize) -> Self {
        let grid = Grid::new(structure, Scale::Ratios, samples);
        Self {
            boldness: if grid.has_few_axes() { ON_FEW_AXES } else { ON_MANY_AXES },
            grid,
            seeds: structure.seeds.iter().rev().map(|seed| seed.coordinates.clone()).collect(),
            coarse: None,
            asked: HashMap::new(),
            timed: Vec::new(),
        }
    }

    pub(super) fn asked(&self) -> usize {
        self.asked.len()
    }

    pub(super) fn minimum(&self) -> Option<f64> {
        self.timed.first().map(|centre| centre.time)
    }

    pub(super) fn ask(&mut self, rng: &mut Rng) -> Option<Coordinates> {
        let is_turn_of_seeds = self.timed.is_empty() || self.asked().is_multiple_of(self.boldness.seed_period);
        let seed = if is_turn_of_seeds { self.seed() } else { None };
        let (coordinates, origin) = if let Some(seed) = seed {
            seed
        } else if (self.asked() + 1).is_multiple_of(self.boldness.coarse_period) {
            self.coarse_sample(rng).or_else(|| self.neighbour(rng)).or_else(|| self.seed())?
        } else {
            self.neighbour(rng).or_else(|| self.coarse_sample(rng)).or_else(|| self.seed())?
        };
        self.asked.insert(coordinates.clone(), origin);
        Some(coordinates)
    }

    pub(super) fn tell(&mut self, coordinates: &[usize], outcome: Outcome) {
        let origin = self.asked.entry(coordinates.to_vec()).or_default().clone();
        let Outcome::Timed(time) = outcome else { return };
        // A step that has just paid is the first one to try again.
        let onward = origin.centre.map(|from| self.grid.beyond(&from, coordinates));
        let centre = Centre {
            coordinates: coordinates.to_vec(),
            time,
            halvings: origin.halvings.max(self.boldness.first_halvings),
            stage: Stage::Axes,
            neighbours: onward.into_iter().collect(),
        };
        self.timed.insert(self.timed.partition_point(|other| other.time <= time), centre);
    }

    fn seed(&mut self) -> Option<(Coordinates, Origin)> {
        Some((pop_new(&mut self.seeds, &self.asked)?, Origin::default()))
    }

    fn coarse_sample(&mut self, rng: &mut Rng) -> Option<(Coordinates, Origin)> {
        let coarse = self.coarse.get_or_insert_with(|| self.grid.coarse(rng));
        Some((pop_new(coarse, &self.asked)?, Origin::default()))
    }

    /// A neighbour of the fastest queued point that has any left.
    fn neighbour(&mut self, rng: &mut Rng) -> Option<(Coordinates, Origin)> {
        let mean = self.timed.iter().map(|centre| centre.time).sum::<f64>() / self.timed.len() as f64;
        let threshold = mean.max(self.minimum()?);
        self.timed.iter_mut().take_while(|centre| centre.time <= threshold).find_map(|centre| {
            let neighbour = centre.next_neighbour(&self.grid, &self.asked, rng)?;
            Some((neighbour, Origin { centre: Some(centre.coordinates.clone()), halvings: centre.halvings }))
        })
    }
}

impl Centre {
    /// Steps along the axes at ever finer spacing, then diagonally at the finest.
    fn next_neighbour(
        &mut self,
        grid: &Grid,
        asked: &HashMap<Coordinates, Origin>,
        rng: &mut Rng,
    ) -> Option<Coordinates> {
        loop {
            if let Some(neighbour) = pop_new(&mut self.neighbours, asked) {
                return Some(neighbour);
            }
            match self.stage {
                Stage::Axes => {
                    self.neighbours = grid.along_axes(&self.coordinates, self.halvings, rng);
                    self.stage = Stage::Finer;
                }
                Stage::Finer if !grid.is_finest(&self.coordinates, self.halvings) => {
                    self.halvings += 1;
                    self.stage = Stage::Axes;
                }
                Stage::Finer => {
                    self.neighbours = grid.diagonals(&self.coordinates, self.halvings, rng);
                    self.stage = Stage::Done;
                }
                Stage::Done => return None,
            }
        }
    }
}

fn pop_new(points: &mut Vec<Coordinates>, asked: &HashMap<Coordinates, Origin>) -> Option<Coordinates> {
    std::iter::from_fn(|| points.pop()).find(|point| !asked.contains_key(point))
}
