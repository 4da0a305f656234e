use std::collections::{HashSet, VecDeque};

use rand::SeedableRng;

use super::*;
use crate::search::lattice::{Axis, Seed};

fn structure(lattice: &[u32], seeds: &[&[usize]]) -> Structure {
    Structure {
        description: String::new(),
        axes: lattice.iter().map(|&length| Axis { name: String::new(), values: (0..length).collect() }).collect(),
        seeds: seeds.iter().map(|seed| Seed { model: "test".into(), coordinates: seed.to_vec() }).collect(),
    }
}

/// The points measured, in order, when the strategy is always asked one point ahead of its answers.
fn run(structures: &[Structure], seed: u64, evaluations: usize, time: impl Fn(&Point) -> Option<f64>) -> Vec<Point> {
    let (mut queue, mut rng) = (Method::default().start(structures), Rng::seed_from_u64(seed));
    let (mut waiting, mut measured) = (VecDeque::new(), Vec::new());
    while measured.len() < evaluations {
        waiting.extend(std::iter::from_fn(|| queue.ask(&mut rng)).take(2 - waiting.len()).collect::<Vec<_>>());
        let Some(point) = waiting.pop_front() else { break };
        queue.tell(&point, time(&point).map_or(Outcome::Failed, Outcome::Timed));
        measured.push(point);
    }
    assert_eq!(measured.iter().collect::<HashSet<_>>().len(), measured.len(), "a point was asked for twice");
    measured
}

fn median_best(structures: &[Structure], evaluations: usize, time: impl Fn(&Point) -> f64) -> f64 {
    let best = |seed| {
        let measured = run(structures, seed, evaluations, |point| Some(time(point)));
        measured.iter().map(&time).fold(f64::INFINITY, f64::min)
    };
    let mut results: Vec<_> = (0..21).map(best).collect();
    results.sort_by(f64::total_cmp);
    results[10]
}

fn bowl(point: &Point, bottom: &[usize], slope: f64) -> f64 {
    1.0 + slope * point.coordinates.iter().zip(bottom).map(|(a, b)| a.abs_diff(*b)).sum::<usize>() as f64
}

#[test]
fn first_seeds_come_first_and_further_seeds_before_any_sample() {
    let structures = vec![structure(&[9, 9], &[&[1, 1], &[7, 3]]); 3];
    let measured = run(&structures, 0, 4, |point| Some([2.0, 1.0, 3.0][point.structure]));
    let measured: Vec<_> = measured.iter().map(|point| (point.structure, &point.coordinates[..])).collect();
    assert_eq!(measured, [(0, &[1, 1][..]), (1, &[1, 1]), (2, &[1, 1]), (1, &[7, 3])]);
}

#[test]
fn with_nothing_in_the_queue_it_takes_five_samples_an_axis_and_ends() {
    let measured = run(&[structure(&[101, 3], &[&[0, 0]])], 0, 1000, |_| None);
    assert_eq!(measured.len(), 15);
    assert_eq!(measured.iter().map(|point| point.coordinates[0]).collect::<HashSet<_>>(), [0, 2, 9, 31, 100].into());
}

#[test]
fn structures_without_axes_are_measured_once() {
    assert_eq!(run(&vec![structure(&[], &[&[]]); 12], 0, 100, |_| Some(1.0)).len(), 12);
    assert_eq!(run(&[], 0, 100, |_| Some(1.0)), []);
}

#[test]
fn finds_the_bottom_of_a_rippled_plane_in_a_twentieth_of_it() {
    let time = |point: &Point| bowl(point, &[72, 3], 0.02) + 0.05 * (point.coordinates[0] % 4) as f64;
    assert_eq!(median_best(&[structure(&[100, 20], &[&[10, 15]])], 100, time), 1.0);
}

#[test]
fn coarse_samples_escape_the_basin_of_the_seed() {
    let time = |point: &Point| (bowl(point, &[2, 2], 0.2) + 0.5).min(bowl(point, &[15, 14], 0.1));
    assert_eq!(median_best(&[structure(&[20, 20], &[&[2, 2]])], 100, time), 1.0);
}

#[test]
fn descends_in_seven_dimensions() {
    let time = |point: &Point| bowl(point, &[2, 5, 3, 6, 1, 4, 4], 0.05);
    assert_eq!(median_best(&[structure(&[8; 7], &[&[3; 7]])], 100, time), 1.0);
}

#[test]
fn the_budget_flows_to_a_winner_late_in_the_list() {
    // As many as a part can have.
    let structures = vec![structure(&[8; 4], &[&[3; 4]]); 20];
    let handicap = |structure: usize| if structure == 14 { 1.0 } else { 1.3 + 0.05 * structure as f64 };
    let time = |point: &Point| handicap(point.structure) * bowl(point, &[2, 5, 3, 4], 0.05);
    let measured = run(&structures, 0, 120, |point| Some(time(point)));
    assert_eq!(measured.iter().map(|point| point.structure).collect::<HashSet<_>>().len(), 20);
    assert!(measured.iter().filter(|point| point.structure == 14).count() > 45);
    assert_eq!(median_best(&structures, 120, time), 1.0);
}

#[test]
fn no_strategy_repeats_a_point_or_asks_for_one_that_it_was_told() {
    let structures = [structure(&[4, 3], &[&[1, 1], &[1, 1]]), structure(&[], &[&[]]), structure(&[1, 5], &[])];
    for name in StrategyName::ALL {
        for is_seeded in [true, false] {
            let (mut strategy, mut rng) =
                (Method { name, is_seeded, grid: 5 }.start(&structures), Rng::seed_from_u64(3));
            let (mut next, mut seen) = (Some(Point { structure: 0, coordinates: vec![3, 2] }), HashSet::new());
            while let Some(point) = next {
                assert!(point.lies_in(&structures) && seen.insert(point.clone()), "{name}: {point:?}");
                strategy.tell(
                    &point,
                    if seen.len() % 4 == 0 { Outcome::Failed } else { Outcome::Timed(bowl(&point, &[0, 0], 1.0)) },
                );
                next = strategy.ask(&mut rng);
            }
            assert_eq!(seen.len(), 18, "{name}");
        }
    }
}

#[test]
fn the_papers_search_measures_its_grid_and_then_around_the_best() {
    let (structures, mut rng) = ([structure(&[17, 17], &[&[1, 1]])], Rng::seed_from_u64(0));
    let mut paper = Method { name: StrategyName::Paper, is_seeded: false, grid: 5 }.start(&structures);
    let mut next = |count: usize| -> HashSet<_> {
        let mut measure = |_| {
            let point = paper.ask(&mut rng).unwrap();
            paper.tell(&point, Outcome::Timed(bowl(&point, &[9, 5], 0.1)));
            (point.coordinates[0], point.coordinates[1])
        };
        (0..count).map(&mut measure).collect()
    };
    assert!(next(25).iter().all(|(x, y)| x % 4 == 0 && y % 4 == 0));
    assert_eq!(next(8), [(6, 2), (6, 4), (6, 6), (8, 2), (8, 6), (10, 2), (10, 4), (10, 6)].into());
}

#[test]
fn a_tree_is_walked_through_its_best_child_a_level_at_a_time() {
    let (method, mut rng) = (Method { name: StrategyName::Tree, ..Method::default() }, Rng::seed_from_u64(0));
    let mut walk = method.start(&[structure(&[3, 4], &[])]);
    let mut level = || {
        let points: Vec<_> = std::iter::from_fn(|| walk.ask(&mut rng)).collect();
        points.iter().for_each(|point| walk.tell(point, Outcome::Timed(bowl(point, &[1, 0], 1.0))));
        points.into_iter().map(|point| point.coordinates).collect::<Vec<_>>()
    };
    assert_eq!([level(), level()], [[[0, 0], [1, 0], [2, 0]], [[1, 1], [1, 2], [1, 3]]]);
    assert!(level().is_empty());
}

#[test]
fn a_tile_far_below_its_seed_is_reached_in_a_few_long_steps() {
    let time = |point: &Point| 1.0 + ((point.coordinates[1] + 1) as f64 / 7.0).ln().abs();
    assert!(median_best(&[structure(&[20, 100], &[&[3, 60]])], 12, time) < 1.2);
}
