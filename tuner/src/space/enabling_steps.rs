//! Steps that come before any rule, because they make steps legal that the source's loops do not allow.

use std::collections::BTreeSet;

use nestune_transform::geometry::Affine;
use nestune_transform::model::Dependence;
use nestune_transform::recipe::Coordinate;
use nestune_transform::schedule::{Schedule, Site, directions, sites};
use nestune_transform::{Region, Step};

/// Stencils reach no further, and steeper tiles would be mostly edges.
const STEEPEST_SKEW: i32 = 4;

/// Each is a list of steps on the loops around `lead`, legal or not.
pub(super) fn enabling_steps(region: &Region, source: &Schedule, lead: &Site) -> Vec<Vec<Step>> {
    let mut enabling_steps = Vec::from_iter(wavefront(region, lead));
    enabling_steps.extend(finished_terms_first(region, source, lead).map(|step| vec![step]));
    enabling_steps.extend(distributions(source, lead));
    enabling_steps.extend(sequence(region, source, lead).map(|step| vec![step]));
    // Skewing one nest of several is no use, so those are left to blocks.
    let others = sites(&source.body).into_iter().filter(|site| site.shared_depth(lead) < lead.loops.len());
    let shared =
        others.filter(|site| site.loops.len() > site.shared_depth(lead)).map(|site| site.shared_depth(lead)).max();
    for start in (shared.unwrap_or(0)..lead.loops.len().saturating_sub(1)).rev().take(3) {
        let Some(least) = skews(region, lead, start).filter(|steps| !steps.is_empty()) else { continue };
        // One step steeper, the rows of a jammed recurrence no longer wait for each other.
        let mut steeper = least.clone();
        if let (Some(Step::Skew { factor, .. }), true) = (steeper.last_mut(), start + 2 == lead.loops.len()) {
            *factor += 1;
            enabling_steps.push(steeper);
        }
        enabling_steps.push(least);
    }
    enabling_steps
}

/// Where both inner loops carry a recurrence, rows that each lag one step behind the last can share a vector.
fn wavefront(region: &Region, lead: &Site) -> Option<Vec<Step>> {
    let [.., outer, inner] = lead.loops[..] else { return None };
    let is_own = |statement: usize| region.kernel().statements[statement].loops.contains(&inner.var);
    let own = || region.dependence_sets().iter().filter(|it| is_own(it.source.0) && is_own(it.sink.0));
    let both_recur = [outer, inner].iter().all(|head| own().any(|it| it.carrier == Some(head.var)));
    let writes = || region.kernel().statements[lead.leaf.statement].action.writes();
    let sweeps = writes().any(|target| target.mentions(outer.var) && target.mentions(inner.var));
    // A steeper one comes with the skews for tiling.
    let is_enough = both_recur && sweeps && skews(region, lead, lead.loops.len() - 2)?.is_empty();
    is_enough.then(|| vec![Step::Skew { skewed: inner.name.clone(), by: outer.name.clone(), factor: 1 }])
}

/// Where each result is reduced from the results before it, as in dynamic programming over intervals. Once a block of
/// those is finished, all the later ones can take their terms from it at once.
fn finished_terms_first(region: &Region, source: &Schedule, lead: &Site) -> Option<Step> {
    let [ref outer @ .., results, terms] = lead.loops[..] else { return None };
    let (own, statement) = (lead.leaf.statement, &region.kernel().statements[lead.leaf.statement]);
    let target = statement.action.as_reduction()?.target;
    let feeds_itself = |it: &Dependence| (it.source.0, it.sink.0, it.carrier) == (own, own, Some(results.var));
    let takes_earlier =
        statement.domain.and(&region.kernel().context).implies(&(Affine::from(results.var) - terms.var));
    if target.mentions(terms.var) || !takes_earlier || !region.dependence_sets().iter().any(feeds_itself) {
        return None;
    }
    let coordinate = |site: &Site| {
        let along = if site.shared_depth(lead) == lead.loops.len() { terms } else { results };
        Coordinate { statement: site.leaf.statement, terms: vec![(1, along.name.clone())], ..Coordinate::default() }
    };
    let all = sites(&source.body);
    Some(Step::Block {
        name: format!("{}_block", terms.name.counter),
        size: 16,
        inside: outer.last().map(|head| head.name.clone()),
        period: None,
        coordinates: all.iter().filter(|site| site.shared_depth(lead) > outer.len()).map(coordinate).collect(),
    })
}

/// Cuts the whole part into blocks, along the directions that isl finds. The sizes are a first guess.
pub(super) fn blocks(region: &Region, lead: &Site, holds_sums: bool) -> Option<Vec<Step>> {
    let mut directions = directions(region.kernel(), region.dependence_sets(), lead.path[0]);
    let deepest = |direction: &[Coordinate]| {
        let own = direction.iter().find(|coordinate| coordinate.statement == lead.leaf.statement)?;
        lead.loops.iter().rposition(|head| own.terms.iter().any(|(_, name)| *name == head.name))
    };
    directions.retain(|direction| deepest(direction).is_some());
    directions.sort_by_key(|direction| deepest(direction));
    let sizes: &[u32] = match directions.len() {
        0 | 1 => return None,
        // Sums want square blocks that the register tile divides; sweeps want long rows.
        _ if holds_sums => &[96, 96, 96, 96],
        2 if lead.loops.len() == 2 => &[64, 1024],
        2 => &[16, 16],
        3 => &[16, 16, 512],
        _ => &[8, 12, 12, 1024],
    };
    let mut steps = Vec::new();
    for (number, (coordinates, &size)) in (1..).zip(directions.into_iter().zip(sizes)) {
        let counter = &lead.loops[deepest(&coordinates)?].name.counter;
        steps.push(Step::Block {
            name: format!("{counter}_block{number}"),
            size,
            inside: None,
            period: None,
            coordinates,
        });
    }
    Some(steps)
}

/// Splitting each loop that holds several things, alone and together with the one around it. The outer come first,
/// since they part whole nests.
fn distributions(source: &Schedule, lead: &Site) -> Vec<Vec<Step>> {
    let all = sites(&source.body);
    let is_shared = |depth: &usize| all.iter().any(|site| site.path != lead.path && site.shared_depth(lead) > *depth);
    let has_siblings =
        |depth: usize| all.iter().any(|site| site.path != lead.path && site.shared_depth(lead) == depth + 1);
    let step = |depth: usize| Step::Distribute(lead.loops[depth].name.clone());
    let mut enabling_steps = Vec::new();
    let places: Vec<_> = (0..lead.loops.len()).filter(|&depth| has_siblings(depth)).collect();
    for &innermost in &places[places.len().saturating_sub(2)..] {
        enabling_steps.push(vec![step(innermost)]);
        if innermost > 0 {
            enabling_steps.push((innermost - 1..=innermost).rev().filter(is_shared).map(step).collect());
        }
    }
    enabling_steps
}

/// An order of the lead's body in which no dependence of the innermost loop runs backwards, if the source's has one.
fn sequence(region: &Region, source: &Schedule, lead: &Site) -> Option<Step> {
    let body = sites(&source.body)
        .into_iter()
        .filter(|site| site.loops == lead.loops && site.shared_depth(lead) == lead.loops.len());
    let (mut left, innermost): (Vec<_>, _) = (body.map(|site| site.leaf.statement).collect(), lead.loops.last()?.var);
    let within = region.dependence_sets().iter().filter(|it| it.carrier.is_none_or(|carrier| carrier == innermost));
    let edges: BTreeSet<_> =
        within.map(|it| (it.source.0, it.sink.0)).filter(|(source, sink)| source != sink).collect();
    let mut order = Vec::new();
    while !left.is_empty() {
        let ready = left.iter().position(|&sink| left.iter().all(|&source| !edges.contains(&(source, sink))))?;
        order.push(left.remove(ready));
    }
    (!order.is_sorted()).then_some(Step::Sequence(order))
}

/// The least skews after which no dependence runs backwards in any loop from `start` on, so that all can be tiled.
fn skews(region: &Region, lead: &Site, start: usize) -> Option<Vec<Step>> {
    let statements = &region.kernel().statements;
    let innermost = lead.loops.last()?.var;
    let is_inside = |statement: usize| statements[statement].loops.contains(&innermost);
    let within: Vec<&Dependence> =
        region.dependence_sets().iter().filter(|d| is_inside(d.source.0) && is_inside(d.sink.0)).collect();
    let band = &lead.loops[start..];
    let mut distances: Vec<Affine> = band.iter().map(|head| Affine::from(head.var.other()) - head.var).collect();
    let mut steps = Vec::new();
    for inner in 1..band.len() {
        for outer in (0..inner).rev() {
            let skewed = |factor: i32| distances[inner].clone() + distances[outer].clone() * i64::from(factor);
            let carried = || within.iter().filter(|dependence| dependence.carrier == Some(band[outer].var));
            let factor = (0..=STEEPEST_SKEW).find(|&factor| carried().all(|d| d.pairs.implies(&skewed(factor))))?;
            distances[inner] = skewed(factor);
            if factor > 0 {
                steps.push(Step::Skew { skewed: band[inner].name.clone(), by: band[outer].name.clone(), factor });
            }
        }
    }
    Some(steps)
}
