//! The sketches for a whole part, and the structure that a strategy sees of them.

use nestune_transform::Step;

use super::sketch::{Model, Number, Sketch};
use crate::lattice::{Axis, Seed, Structure};

#[derive(Clone)]
pub(super) struct Arrangement {
    /// The opening, then one for each body with the heaviest first, and then any for the whole part.
    sketches: Vec<Sketch>,
}

impl Arrangement {
    pub(super) fn new(opening: &[Step], lead: Sketch) -> Self {
        Self { sketches: vec![Sketch::of(opening), lead] }
    }

    pub(super) fn with(mut self, sketch: Sketch) -> Self {
        self.sketches.push(sketch);
        self
    }

    fn opening(&self) -> &Sketch {
        &self.sketches[0]
    }

    pub(super) fn lead(&self) -> &Sketch {
        &self.sketches[1]
    }

    pub(super) fn joins_passes(&self) -> bool {
        self.opening().has(|step| matches!(step, Step::Block { .. } | Step::Fuse(_) | Step::Deinterleave(_)))
    }

    pub(super) fn is_tiled(&self) -> bool {
        self.opening().is_tiled() || self.lead().is_tiled()
    }

    pub(super) fn is_bare(&self) -> bool {
        !self.opening().is_tiled() && self.lead().is_bare()
    }

    pub(super) fn is_serial(&self) -> bool {
        !self.opening().has(|step| matches!(step, Step::Parallel(..)))
    }

    pub(super) fn points(&self) -> f64 {
        self.sketches.iter().map(Sketch::points).product()
    }

    pub(super) fn bodies(&self) -> usize {
        self.sketches.iter().filter(|sketch| sketch.statement.is_some()).count()
    }

    /// Those whose code may be long.
    pub(super) fn heavy_bodies(&self) -> usize {
        let repeats = |number: &Number| number.kind.repeats_code() && number.values != [1];
        self.sketches.iter().filter(|sketch| sketch.numbers.iter().any(repeats)).count().max(1)
    }

    /// Those with a choice, each with the place of its sketch.
    pub(super) fn numbers(&self) -> impl Iterator<Item = (usize, &Number)> {
        let all =
            self.sketches.iter().enumerate().flat_map(|(at, sketch)| sketch.numbers.iter().map(move |it| (at, it)));
        all.filter(|(_, number)| number.values.len() > 1)
    }

    pub(super) fn coordinates(&self) -> Vec<usize> {
        self.numbers().map(|(_, number)| number.at).collect()
    }

    pub(super) fn at(&self, coordinates: &[usize]) -> Self {
        let mut moved = self.clone();
        let numbers = moved.sketches.iter_mut().flat_map(|sketch| &mut sketch.numbers).filter(|it| it.values.len() > 1);
        numbers.zip(coordinates).for_each(|(number, &at)| number.at = at);
        moved
    }

    /// The point of each model that has a value for some number. The other numbers stay as they are.
    pub(super) fn proposals(&self) -> Vec<Seed> {
        let mut models: Vec<Model> = Vec::new();
        for model in self.numbers().flat_map(|(_, number)| number.models()) {
            models.extend((!models.contains(&model)).then_some(model));
        }
        let point = |model| self.numbers().map(|(_, number)| number.proposal(model).unwrap_or(number.at)).collect();
        models.into_iter().map(|model| Seed { model: model.into(), coordinates: point(model) }).collect()
    }

    pub(super) fn structure(&self, seeds: Vec<Seed>) -> Structure {
        let axis = |(at, number): (usize, &Number)| match self.sketches[at].statement.filter(|_| at > 1) {
            Some(statement) => Axis { name: format!("{} at S{}", number.axis().name, statement + 1), ..number.axis() },
            None => number.axis(),
        };
        Structure { description: self.describe(), axes: self.numbers().map(axis).collect(), seeds }
    }

    fn describe(&self) -> String {
        let (others, own): (Vec<_>, Vec<_>) =
            self.sketches.iter().enumerate().partition(|(at, sketch)| *at > 1 && sketch.statement.is_some());
        let phrases: Vec<_> = own.iter().flat_map(|(_, sketch)| sketch.phrases()).collect();
        let mut sentences = vec![if phrases.is_empty() { "unroll".into() } else { phrases.join(", ") }];
        for (_, sketch) in others.iter().filter(|(_, sketch)| sketch.numbers.iter().any(|it| it.values.len() > 1)) {
            let phrases = Some(sketch.phrases()).filter(|phrases| !phrases.is_empty());
            sentences.extend(sketch.statement.zip(phrases).map(|(at, it)| format!("at S{} {}", at + 1, it.join(", "))));
        }
        sentences.join("; ")
    }

    pub(super) fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for sketch in &self.sketches {
            let own = sketch.steps();
            let focus = steps.iter().rfind(|step| matches!(step, Step::At(_))).cloned();
            steps.extend(sketch.statement.map(Step::At).filter(|at| !own.is_empty() && Some(at) != focus.as_ref()));
            steps.extend(own);
        }
        steps
    }
}
