//! Tiles that take several steps of the one loop around the passes, and slide back as they do.

use nestune_transform::Step;
use nestune_transform::geometry::Affine;
use nestune_transform::model::Dependence;
use nestune_transform::recipe::{Coordinate, LARGEST_COORDINATE_FACTOR};
use nestune_transform::schedule::LoopHeader;

use super::{Fusion, block_name, place_of};

/// The first sizes in time and in each direction, for passes of one, two and three dimensions.
const SIZES: [&[u32]; 3] = [&[64, 1024], &[16, 16, 512], &[8, 12, 12]];

/// How a tile moves along one direction.
struct Slide {
    /// In each time step.
    skew: i32,
    /// Of each group.
    lags: Vec<i32>,
    /// The length of the direction, if its ends are neighbours.
    period: Option<u32>,
}

impl Fusion<'_> {
    pub(in crate::space) fn time_tiles(&self) -> Option<Vec<Step>> {
        let (&[time], sizes) = (&self.passes.outer[..], SIZES[self.passes.dimensions() - 1]) else { return None };
        let slide = |direction| self.plain_slide(time, direction).or_else(|| self.periodic_slide(time, direction));
        let slides: Vec<_> = (0..sizes.len() - 1).map_while(slide).collect();
        // The loops over laps would stand between a group's passes, so then those are fused first.
        let fuses_first = slides.iter().any(|slide| slide.period.is_some());
        let statements =
            || self.groups.iter().enumerate().flat_map(|(group, all)| all.iter().map(move |&it| (group, it)));
        let block = |number: usize, period, coordinates| Step::Block {
            name: block_name(number),
            size: sizes[number],
            inside: None,
            period,
            coordinates,
        };
        let in_time =
            |(_, statement)| Coordinate { statement, terms: vec![(1, time.name.clone())], ..Coordinate::default() };
        let mut blocks = vec![block(0, None, statements().map(in_time).collect())];
        for (direction, &Slide { skew, ref lags, period }) in slides.iter().enumerate() {
            let skewed = |(group, statement): (usize, usize)| {
                let own = self.passes.coordinate(statement, direction).clone();
                let fused = self.passes.fused_coordinate(&self.groups[group], direction);
                let place = fused.filter(|_| fuses_first && !own.terms.is_empty()).map_or(own.terms, |it| it.terms);
                let terms = (skew > 0).then(|| (skew, time.name.clone())).into_iter().chain(place).collect();
                Coordinate { terms, constant: lags[group], ..own }
            };
            blocks.push(block(direction + 1, period, statements().map(skewed).collect()));
        }
        let steps = if fuses_first { [self.inner_loops(0), blocks] } else { [blocks, self.inner_loops(0)] };
        (!slides.is_empty()).then(|| [steps.concat(), self.folds_in_groups()].concat())
    }

    fn carried_by(&self, time: &LoopHeader) -> impl Iterator<Item = &Dependence> {
        self.passes.region.dependence_sets().iter().filter(|it| it.carrier == Some(time.var))
    }

    fn plain_slide(&self, time: &LoopHeader, direction: usize) -> Option<Slide> {
        let lags = Some(self.lags(0, direction)).filter(|lags| lags.len() == self.groups.len())?;
        let lag = |statement: usize| i64::from(lags[place_of(&self.groups, statement)]);
        let is_enough = |&skew: &i32| {
            let later = (Affine::from(time.var.other()) - time.var) * i64::from(skew);
            self.carried_by(time).all(|it| {
                it.pairs.implies(
                    &(later.clone() + self.passes.distance(it, direction) + (lag(it.sink.0) - lag(it.source.0))),
                )
            })
        };
        let skew = (0..=LARGEST_COORDINATE_FACTOR).find(is_enough)?;
        Some(Slide { skew, lags, period: None })
    }

    /// On a ring a pass must lag by all that it reaches, either way.
    fn periodic_slide(&self, time: &LoopHeader, direction: usize) -> Option<Slide> {
        let period = self.passes.fixed_length(direction)?;
        let reach = |it: &Dependence| reach_on_ring(it, &self.passes.distance(it, direction), period.into());
        let mut lags: Vec<i32> = Vec::new();
        for later in &self.groups {
            let mut needed = self.groups.iter().zip(&lags).flat_map(|(earlier, &lag)| {
                self.passes.dependences(earlier, later).map(move |it| Some(lag + reach(it)?))
            });
            let lag = needed.try_fold(0, |most, lag| Some(lag?.max(most)))?;
            lags.push(lag);
        }
        let lag = |statement: usize| lags[place_of(&self.groups, statement)];
        let mut needed = self.carried_by(time).map(|it| Some(reach(it)? + lag(it.source.0) - lag(it.sink.0)));
        let skew = needed.try_fold(0, |most, skew| Some(skew?.max(most)))?;
        (skew <= LARGEST_COORDINATE_FACTOR).then_some(Slide { skew, lags, period: Some(period) })
    }
}

/// How far apart the ends of a dependence can be, by the shorter way round a ring.
fn reach_on_ring(dependence: &Dependence, distance: &Affine, period: i64) -> Option<i32> {
    let mut reach = 0;
    for lap in -1..=1 {
        let short = distance.clone() + lap * period;
        let pairs = dependence.pairs.with_all([short.clone() + period / 2, -short.clone() + period / 2]);
        let holds =
            |&most: &i32| [short.clone(), -short.clone()].into_iter().all(|it| pairs.implies(&(it + i64::from(most))));
        reach = (reach..=LARGEST_COORDINATE_FACTOR).find(holds)?;
    }
    Some(reach)
}
