//! The passes in one body of loops, and where each statement lies in the arrays that they share.

use std::collections::{BTreeMap, BTreeSet};

use nestune_transform::Region;
use nestune_transform::geometry::{Affine, Var};
use nestune_transform::model::{ArrayId, Dependence, Element};
use nestune_transform::recipe::{Coordinate, array_word};
use nestune_transform::schedule::{LoopHeader, Schedule, Site};

use super::body::LONGEST_WRITTEN_OUT;
use super::sizes::Sizes;

/// How far a pass may reach from its own place. Anything further is taken for a dependence on the whole array.
pub(super) const FURTHEST_REACH: i32 = 64;
const MOST_DIRECTIONS: usize = 3;

/// Statements that move as one: a nest, a lone statement, or several of those that are fused.
pub(super) type Pass = Vec<usize>;

pub(super) struct Passes<'a> {
    pub region: &'a Region,
    sites: BTreeMap<usize, Site<'a>>,
    /// The loops around them all, such as a time loop.
    pub outer: Vec<&'a LoopHeader>,
    /// How often those go round.
    pub repeats: f64,
    /// In the source's order.
    pub all: Vec<Pass>,
    /// For each direction, outermost first, each statement's coordinate and its value.
    directions: Vec<BTreeMap<usize, (Coordinate, Affine)>>,
    /// For each direction, the length of the heaviest statement's loop, if that is a constant.
    fixed_lengths: Vec<Option<u32>>,
}

impl<'a> Passes<'a> {
    /// `None` unless one of the passes has a long loop.
    pub(super) fn of(region: &'a Region, source: &Schedule, sites: &[Site<'a>], sizes: &Sizes) -> Option<Self> {
        let shared = sites.iter().map(|site| site.shared_depth(&sites[0])).min()?;
        // A time loop may hold a single pass.
        let repeats = |depth: &usize| {
            let mut writes =
                sites.iter().flat_map(|site| region.kernel().statements[site.leaf.statement].action.writes());
            !writes.any(|it| region.kernel()[it.array].memory().is_some() && it.mentions(sites[0].loops[*depth].var))
        };
        let has_several_nests = sites
            .iter()
            .filter(|site| site.loops.len() > shared)
            .map(|site| site.path[shared])
            .collect::<BTreeSet<_>>()
            .len()
            > 1;
        let depth = if has_several_nests { shared } else { (0..shared).take_while(repeats).count() };
        let nodes = sites.chunk_by(|a, b| a.path[depth] == b.path[depth]);
        let all = nodes.map(|node| node.iter().map(|site| site.leaf.statement).collect()).collect();
        let long_loops = |site: &Site| -> Vec<Var> {
            let loops = site.loops.iter().zip(sizes.trips(site)).skip(depth);
            loops
                .filter(|(_, trips)| trips.fixed.is_none_or(|it| it > LONGEST_WRITTEN_OUT))
                .map(|(head, _)| head.var)
                .collect()
        };
        let weight = |site: &Site| (long_loops(site).len(), sizes.iterations(site.leaf.statement));
        let lead =
            sites.iter().max_by(|a, b| weight(a).partial_cmp(&weight(b)).unwrap_or(std::cmp::Ordering::Equal))?;
        let direction = |&var: &Var| {
            let coordinates = coordinates(region, sites, var, &long_loops).into_iter();
            coordinates
                .map(|it| Some((it.statement, (it.clone(), source.value_of(&it, region.kernel()).ok()?))))
                .collect()
        };
        let directions: Vec<_> = long_loops(lead).iter().take(MOST_DIRECTIONS).map_while(direction).collect();
        let (outer, sites) =
            (lead.loops[..depth].into(), sites.iter().map(|site| (site.leaf.statement, site.clone())).collect());
        let repeats = sizes.trips(lead)[..depth].iter().map(|trips| trips.mean).product();
        let lengths = lead.loops.iter().zip(sizes.trips(lead)).filter(|(head, _)| long_loops(lead).contains(&head.var));
        let fixed_lengths = lengths.map(|(_, trips)| trips.fixed).collect();
        (!directions.is_empty()).then_some(Self { region, sites, outer, repeats, all, directions, fixed_lengths })
    }

    pub(super) fn fixed_length(&self, direction: usize) -> Option<u32> {
        self.fixed_lengths[direction]
    }

    pub(super) fn dimensions(&self) -> usize {
        self.directions.len()
    }

    pub(super) fn has_loop(&self, pass: &Pass) -> bool {
        pass.iter().any(|statement| self.sites[statement].loops.len() > self.outer.len())
    }

    pub(super) fn coordinate(&self, statement: usize, direction: usize) -> &Coordinate {
        &self.directions[direction][&statement].0
    }

    /// A coordinate that names one of the source's passes to `fuse`, unless it has no place along this direction.
    pub(super) fn fused_coordinate(&self, pass: &Pass, direction: usize) -> Option<Coordinate> {
        let all = || pass.iter().map(|&statement| self.coordinate(statement, direction));
        all().find(|it| !it.terms.is_empty()).or_else(|| all().find(|it| it.subscript.is_some())).cloned()
    }

    /// Those from one pass to another, or to itself, within one iteration of the outer loops.
    pub(super) fn dependences(&self, from: &Pass, to: &Pass) -> impl Iterator<Item = &'a Dependence> {
        let is_outer = |it: &Dependence| self.outer.iter().any(|head| Some(head.var) == it.carrier);
        let all = self.region.dependence_sets().iter();
        all.filter(move |it| from.contains(&it.source.0) && to.contains(&it.sink.0) && !is_outer(it))
    }

    /// How far along a direction the sink of a dependence lies beyond its source.
    pub(super) fn distance(&self, dependence: &Dependence, direction: usize) -> Affine {
        let value = |statement: usize| &self.directions[direction][&statement].1;
        value(dependence.sink.0).other() - value(dependence.source.0).clone()
    }
}

/// The greatest constant that a distance is known never to fall below, up to [`FURTHEST_REACH`] either way.
pub(super) fn least(dependence: &Dependence, distance: &Affine) -> Option<i32> {
    let holds = |bound: i32| dependence.pairs.implies(&(distance.clone() - i64::from(bound)));
    match holds(0) {
        true => (0..=FURTHEST_REACH).take_while(|&bound| holds(bound)).last(),
        false => holds(-FURTHEST_REACH).then(|| (-FURTHEST_REACH..0).rev().find(|&bound| holds(bound)))?,
    }
}

/// Each statement's place along the dimensions that one loop moves through: its own loop along them, or else its
/// subscript in one of them, or else zero.
fn coordinates(region: &Region, sites: &[Site], first: Var, long_loops: &dyn Fn(&Site) -> Vec<Var>) -> Vec<Coordinate> {
    let kernel = region.kernel();
    let elements = |site: &Site| -> Vec<&Element> {
        kernel.statements[site.leaf.statement].action.elements().filter(|it| kernel[it.array].is_bulk_data()).collect()
    };
    let mut links: Vec<(Var, (ArrayId, usize))> = Vec::new();
    for site in sites {
        let loops = long_loops(site);
        for element in elements(site) {
            for (dim, subscript) in element.subscripts.iter().enumerate() {
                let var = loops.iter().find(|&&var| subscript.mentions(var));
                links.extend(var.map(|&var| (var, (element.array, dim))));
            }
        }
    }
    let (mut loops, mut dims) = (BTreeSet::from([first]), BTreeSet::new());
    while let Some(at) = links.iter().position(|(var, dim)| loops.contains(var) || dims.contains(dim)) {
        let (var, dim) = links.swap_remove(at);
        loops.insert(var);
        dims.insert(dim);
    }
    let coordinate = |site: &Site| {
        let own = site.loops.iter().find(|head| loops.contains(&head.var));
        let subscript = elements(site).into_iter().filter(|_| own.is_none()).find_map(|element| {
            let dim = (0..element.subscripts.len()).find(|&dim| dims.contains(&(element.array, dim)))?;
            element.subscripts[dim].as_affine().map(|_| (array_word(&kernel[element.array].name), dim))
        });
        let terms = own.map(|head| (1, head.name.clone())).into_iter().collect();
        Coordinate { statement: site.leaf.statement, terms, subscript, ..Coordinate::default() }
    };
    sites.iter().map(coordinate).collect()
}
