//! The directions along which a whole nest, perfect or not, can be cut into blocks.

use crate::geometry::{Affine, Edge, Vertex, outer_band, unskewed_band};
use crate::model::{Dependence, Kernel};
use crate::recipe::Coordinate;

use super::{Schedule, Site, sites};

/// The limits on the dependence graph, since isl's scheduler takes too long on a larger one.
const MOST_VERTICES: usize = 12;
const MOST_EDGES: usize = 400;

/// For each direction, the coordinate of each statement of one top-level nest of the source.
pub fn directions(kernel: &Kernel, dependences: &[Dependence], part: usize) -> Vec<Vec<Coordinate>> {
    let source = Schedule::of(kernel);
    let mut sites = sites(&source.body);
    sites.retain(|site| site.path[0] == part);
    // Neighbours in one loop body stay together, and so do the scalars that they share.
    let runs: Vec<&[Site]> = sites.chunk_by(|a, b| a.loops == b.loops && a.leaf.domain == b.leaf.domain).collect();
    let run_of = |statement: usize| runs.iter().position(|run| run.iter().any(|site| site.leaf.statement == statement));
    let vertex = |run: &&[Site]| Vertex {
        loops: run[0].loops.iter().map(|head| head.var).collect(),
        domain: run[0].leaf.domain.clone(),
    };
    let mut edges: Vec<Edge> = Vec::new();
    for dependence in dependences {
        if let (Some(source), Some(sink)) = (run_of(dependence.source.0), run_of(dependence.sink.0))
            && (source != sink || dependence.carrier.is_some())
            && !edges.iter().any(|edge| (edge.source, edge.sink, &edge.pairs) == (source, sink, &dependence.pairs))
        {
            edges.push(Edge { source, sink, pairs: dependence.pairs.clone() });
        }
    }
    if runs.len() > MOST_VERTICES || edges.len() > MOST_EDGES {
        return Vec::new();
    }
    let vertices: Vec<_> = runs.iter().map(vertex).collect();
    let band = outer_band(&vertices, &edges);
    let is_skewed = band.iter().flatten().any(|function| !matches!(function.terms(), [] | [(_, 1)]));
    let band = (is_skewed || band.is_empty()).then(|| unskewed_band(&vertices, &edges)).flatten().unwrap_or(band);
    let coordinates = |functions: &Vec<Affine>| {
        runs.iter()
            .zip(functions)
            .flat_map(|(run, function)| run.iter().map(|site| coordinate(site, function)))
            .collect()
    };
    band.iter().map(coordinates).collect()
}

fn coordinate(site: &Site, function: &Affine) -> Coordinate {
    let loops = site.loops.iter().filter(|head| function.mentions(head.var));
    Coordinate {
        statement: site.leaf.statement,
        terms: loops.map(|head| (function.coefficient(head.var) as i32, head.name.clone())).collect(),
        constant: function.constant as i32,
        ..Coordinate::default()
    }
}
