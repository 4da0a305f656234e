//! Spaced samples of a lattice, and of the neighbourhood of a point. A lattice is the length of each of its axes.

use rand::seq::{IndexedRandom, SliceRandom};

use crate::strategy::Rng;

pub(super) type Coordinates = Vec<usize>;

const SAMPLES_PER_AXIS: usize = 5;
/// A coarse grid with more points than this is sampled.
const LARGEST_GRID: usize = SAMPLES_PER_AXIS.pow(3);

/// The grid of five evenly spaced values along each axis, in random order.
pub(super) fn coarse(lattice: &[usize], rng: &mut Rng) -> Vec<Coordinates> {
    let marks = |&length: &usize| {
        let gaps = SAMPLES_PER_AXIS - 1;
        let mut marks: Vec<_> = (0..=gaps).map(|mark| (mark * length.saturating_sub(1) + gaps / 2) / gaps).collect();
        marks.dedup();
        marks
    };
    product(&lattice.iter().map(marks).collect::<Vec<_>>(), LARGEST_GRID, rng)
}

/// The distance along an axis after the coarse grid's spacing has been halved `halvings` times.
pub(super) fn spacing(length: usize, halvings: u32) -> usize {
    length.saturating_sub(1).div_ceil((SAMPLES_PER_AXIS - 1) << halvings).max(1)
}

/// The points one spacing away along a single axis, in random order.
pub(super) fn along_axes(lattice: &[usize], centre: &[usize], halvings: u32, rng: &mut Rng) -> Vec<Coordinates> {
    let mut points = Vec::new();
    for (axis, values) in around(lattice, centre, halvings).into_iter().enumerate() {
        for value in values.into_iter().filter(|&value| value != centre[axis]) {
            let mut point = centre.to_vec();
            point[axis] = value;
            points.push(point);
        }
    }
    points.shuffle(rng);
    points
}

/// Points one spacing away along several axes at once, which finds what only pays in combination.
pub(super) fn diagonals(lattice: &[usize], centre: &[usize], halvings: u32, rng: &mut Rng) -> Vec<Coordinates> {
    product(&around(lattice, centre, halvings), (2 * lattice.len()).max(9), rng)
}

/// For each axis, the centre's coordinate and those one spacing to either side.
fn around(lattice: &[usize], centre: &[usize], halvings: u32) -> Vec<Vec<usize>> {
    let values = |(&length, &at): (&usize, &usize)| {
        let step = spacing(length, halvings);
        let mut values = vec![at.saturating_sub(step), at, (at + step).min(length.saturating_sub(1))];
        values.dedup();
        values
    };
    lattice.iter().zip(centre).map(values).collect()
}

/// Every choice of one value for each axis, in random order; or `most` random choices if there are more.
fn product(choices: &[Vec<usize>], most: usize, rng: &mut Rng) -> Vec<Coordinates> {
    let size = choices.iter().fold(1, |size: usize, values| size.saturating_mul(values.len()));
    if size > most {
        return (0..most).map(|_| choices.iter().filter_map(|values| values.choose(rng).copied()).collect()).collect();
    }
    let mut points = choices.iter().fold(vec![Vec::new()], |points: Vec<Coordinates>, values| {
        points.iter().flat_map(|point| values.iter().map(move |&value| [point, &[value][..]].concat())).collect()
    });
    points.shuffle(rng);
    points
}
