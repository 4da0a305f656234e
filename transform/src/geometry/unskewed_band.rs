//! Directions that need no skew. isl's scheduler does not prefer them, but only they leave rectangular blocks.

use super::{Affine, Edge, Vertex};

/// The most tests of a dependence in the search for one direction.
const MOST_TESTS: usize = 3000;

/// A band like that of [`super::outer_band`], in which each function is one of its vertex's loops, or zero. It has a
/// direction for each loop of the deepest vertex, or there is none.
pub fn unskewed_band(vertices: &[Vertex], edges: &[Edge]) -> Option<Vec<Vec<Affine>>> {
    let mut order: Vec<usize> = (0..vertices.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(vertices[at].loops.len()));
    let (deepest, mut band) = (*order.first()?, Vec::<Vec<Affine>>::new());
    for &along in &vertices[deepest].loops {
        let options = |(at, vertex): (usize, &Vertex)| {
            if at == deepest {
                return vec![along.into()];
            }
            let mut loops = vertex.loops.clone();
            loops.sort_by_key(|&var| (var != along, band.iter().any(|earlier| earlier[at].mentions(var))));
            loops.into_iter().map(Affine::from).chain([Affine::from(0)]).collect()
        };
        let options = vertices.iter().enumerate().map(options).collect();
        let mut attempt = Attempt { edges, options, chosen: vec![None; vertices.len()], tests_left: MOST_TESTS };
        attempt.complete(&order)?;
        band.push(attempt.chosen.into_iter().flatten().collect());
    }
    Some(band)
}

struct Attempt<'a> {
    edges: &'a [Edge],
    /// The functions to try for each vertex, the likeliest first.
    options: Vec<Vec<Affine>>,
    chosen: Vec<Option<Affine>>,
    tests_left: usize,
}

impl Attempt<'_> {
    fn complete(&mut self, open: &[usize]) -> Option<()> {
        let [vertex, ref rest @ ..] = *open else { return Some(()) };
        for function in self.options[vertex].clone() {
            self.chosen[vertex] = Some(function);
            if self.runs_forwards(vertex) && self.complete(rest).is_some() {
                return Some(());
            }
        }
        self.chosen[vertex] = None;
        None
    }

    fn runs_forwards(&mut self, vertex: usize) -> bool {
        self.tests_left = self.tests_left.saturating_sub(1);
        self.tests_left > 0
            && self.edges.iter().filter(|edge| edge.source == vertex || edge.sink == vertex).all(|edge| {
                let (Some(source), Some(sink)) = (&self.chosen[edge.source], &self.chosen[edge.sink]) else {
                    return true;
                };
                self.tests_left = self.tests_left.saturating_sub(1);
                edge.pairs.implies(&(sink.other() - source.clone()))
            })
    }
}
