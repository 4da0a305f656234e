//! Changes to a whole region, which are tried on the best steps that its parts have found.
//!
//! Fusion within a function is tried here, last. Nests that are timed apart can be searched at once, and a block around
//! them leaves each one's loops and steps as they are.

use nestune_transform::ast::BinaryOp;
use nestune_transform::model::{Op, Value};
use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Step};

use super::Machine;
use super::sizes::Sizes;
use super::sketch::Sketch;
use super::traffic::Traffic;
use crate::SpaceName;
use crate::lattice::{Axis, Point, Seed, Structure};

/// A statement with less than this fraction of the busiest one's iterations is not worth a post-pass.
const LIGHT: f64 = 0.1;
/// In a call with fewer iterations, aligning or prefetching could win only by noise.
const LEAST_STREAMED: f64 = 512.0;
/// The most bodies that are each tried without their vectors.
const MOST_SCALAR_BODIES: usize = 2;

/// One that can join any of the others. Its axis starts with zero, which leaves it out.
enum PostPass {
    /// With the loops to align.
    Align(Vec<LoopName>),
    /// With the loops that prefetch.
    Prefetch(Vec<LoopName>),
    /// Versions of the vector loops for small factors.
    Factors,
    /// The compiler vectorizes what the steps leave scalar.
    Autovectorize,
}

/// What the post-passes are added to.
enum Base {
    Unchanged,
    /// Blocks around the nests. The search sets the size of the outer ones.
    Fused(Vec<Step>),
    /// The steps with half as many lanes, for registers as wide as a cache line: every unaligned one spans two lines.
    HalfVectors(Vec<Step>),
    /// The steps without the vectors of one body, which the compiler may do better. It takes no post-passes.
    ScalarBody(Vec<Step>),
    /// The source's loops, with any of these steps, left to the compiler's vectorizer. It takes no post-passes.
    Source(Vec<Step>),
}

pub(crate) struct PostPasses {
    steps_before: Vec<Step>,
    bases: Vec<Base>,
    post_passes: Vec<PostPass>,
    /// In step with the bases. The first seed of the first leaves the steps as they are.
    pub structures: Vec<Structure>,
}

impl PostPasses {
    pub(super) fn new(region: &Region, machine: Machine, sizes: &Sizes, steps: Vec<Step>, keeps_vectors: bool) -> Self {
        let (mut bases, mut post_passes) = (vec![Base::Unchanged], Vec::new());
        if machine.space == SpaceName::Auto {
            if !region.spans_calls() && region.kernel().body.len() > 1 {
                let statements = &Vec::from_iter(0..region.kernel().statements.len());
                let is_legal =
                    |blocks: &Vec<Step>| region.check(&[blocks, &steps[..]].concat(), machine.settings).is_ok();
                let blocks = Traffic { region, machine, sizes, statements }.blocks();
                bases.extend(blocks.into_iter().filter(is_legal).map(Base::Fused));
            }
            if !region.spans_calls() && !keeps_vectors {
                let mut fewer = with_one_body_scalar(&steps, sizes);
                fewer.retain(|steps| region.check(steps, machine.settings).is_ok());
                bases.extend(fewer.into_iter().take(MOST_SCALAR_BODIES).map(Base::ScalarBody));
            }
            if !keeps_vectors {
                let written_out = short_loops_written_out(region, machine, sizes);
                bases.push(Base::Source(Vec::new()));
                bases.extend((!written_out.is_empty()).then_some(Base::Source(written_out)));
            }
            if let Ok(schedule) = Schedule::build_unchecked(region.kernel(), &steps, machine.settings) {
                post_passes = PostPass::all_for(region, &schedule, sizes);
                let fills_a_line = machine.settings.isa.vector_bytes() >= machine.caches.l1.line;
                let halved = fills_a_line.then(|| with_half_vectors(&steps, &schedule, sizes));
                let is_new = |halved: &Vec<Step>| *halved != steps && region.check(halved, machine.settings).is_ok();
                bases.extend(halved.filter(is_new).map(Base::HalfVectors));
            }
        }
        let structures = bases.iter().map(|base| base.structure(&post_passes)).collect();
        Self { steps_before: steps, bases, post_passes, structures }
    }

    pub(crate) fn steps(&self, point: &Point) -> Vec<Step> {
        let mut values = self.structures[point.structure].values_at(&point.coordinates).map(|(_, value)| value);
        let chosen = self.post_passes.iter().zip(values.by_ref()).filter(|(_, value)| *value > 0);
        let post_passes: Vec<_> = chosen.flat_map(|(post_pass, value)| post_pass.steps(value)).collect();
        let steps_before = self.steps_before.iter().cloned();
        match &self.bases[point.structure] {
            Base::Unchanged => steps_before.chain(post_passes).collect(),
            Base::Fused(blocks) => {
                let mut blocks = Sketch::of(blocks);
                if let Some((outer, size)) = blocks.numbers.first_mut().zip(values.next()) {
                    (outer.values, outer.at) = (vec![size], 0);
                }
                blocks.steps().into_iter().chain(steps_before).chain(post_passes).collect()
            }
            Base::HalfVectors(steps) => steps.iter().cloned().chain(post_passes).collect(),
            Base::ScalarBody(steps) => steps.clone(),
            Base::Source(steps) => steps_before
                .filter(|step| matches!(step, Step::Exact | Step::Scratch(_)))
                .chain(steps.iter().cloned())
                .chain([Step::Autovectorize])
                .collect(),
        }
    }
}

impl Base {
    /// Its seeds have each post-pass by itself, and the search goes on to combine those that gain.
    fn structure(&self, post_passes: &[PostPass]) -> Structure {
        let (mut axes, firsts): (Vec<_>, Vec<_>) = post_passes.iter().map(PostPass::axis).unzip();
        let seed = |model: &str, coordinates| Seed { model: model.into(), coordinates };
        let mut none = vec![0; axes.len()];
        let alone = |at: usize| {
            seed(&axes[at].name, (0..axes.len()).map(|other| if other == at { firsts[at] } else { 0 }).collect())
        };
        let (description, seeds) = match self {
            Self::Unchanged => {
                ("finishes", [seed("no finish", none)].into_iter().chain((0..axes.len()).map(alone)).collect())
            }
            Self::Fused(blocks) => {
                let sizes = Axis { name: "fuse".into(), values: vec![4, 8, 16, 32, 64, 256, 2048, 16384] };
                let outer = Sketch::of(blocks).numbers.first().map_or(1, |outer| outer.values[outer.at]);
                none.push(sizes.nearest(outer as usize));
                axes.push(sizes);
                ("fuse", vec![seed("usual", none)])
            }
            Self::HalfVectors(_) => {
                let aligned = post_passes.iter().position(|it| matches!(it, PostPass::Align(_))).map(alone);
                ("half vectors", [seed("usual", none)].into_iter().chain(aligned).collect())
            }
            Self::ScalarBody(_) | Self::Source(_) => {
                axes.clear();
                let description = match self {
                    Self::Source(steps) if steps.is_empty() => "autovectorize",
                    Self::Source(_) => "unroll, autovectorize",
                    _ => "one body scalar",
                };
                (description, vec![seed("usual", Vec::new())])
            }
        };
        Structure { description: description.into(), axes, seeds }
    }
}

fn share_a_body(_: &Step, next: &Step) -> bool {
    !matches!(next, Step::At(_))
}

/// Halves the lanes of each busy innermost loop that has the usual number.
fn with_half_vectors(steps: &[Step], schedule: &Schedule, sizes: &Sizes) -> Vec<Step> {
    let mut steps = steps.to_vec();
    for body in steps.chunk_by_mut(share_a_body) {
        let Step::At(statement) = body[0] else { continue };
        let lanes = schedule.site(statement).and_then(|site| Some(site.loops.last()?.unroll.lanes()));
        let half = lanes.map(|lanes| lanes / 2).filter(|&half| half > 1 && is_busy(statement, sizes));
        for step in body {
            if let Step::Vectorize(_, lanes @ None) = step {
                *lanes = half;
            }
        }
    }
    steps
}

/// For each busy body in vectors after the first, the steps without its lanes and copies. Only the model chose those.
fn with_one_body_scalar(steps: &[Step], sizes: &Sizes) -> Vec<Vec<Step>> {
    let bodies: Vec<_> = steps.chunk_by(share_a_body).collect();
    let is_in_vectors = |at: &usize| bodies[*at].iter().any(|step| matches!(step, Step::Vectorize(..)));
    let is_busy = |at: &usize| matches!(bodies[*at][0], Step::At(statement) if is_busy(statement, sizes));
    let is_mark = |step: &Step| matches!(step, Step::Vectorize(..) | Step::Jam(..) | Step::Unroll(..));
    let without = |scalar: usize| {
        let kept = (0..bodies.len()).flat_map(|at| bodies[at].iter().filter(move |it| at != scalar || !is_mark(it)));
        kept.cloned().collect()
    };
    (0..bodies.len()).filter(is_in_vectors).skip(1).filter(is_busy).map(without).collect()
}

/// Unrolls each busy innermost loop of a short, fixed length, as `-O3` does. gcc can then vectorize across its rows.
fn short_loops_written_out(region: &Region, machine: Machine, sizes: &Sizes) -> Vec<Step> {
    let Ok(source) = Schedule::build_unchecked(region.kernel(), &[], machine.settings) else { return Vec::new() };
    let all = sites(&source.body);
    let holds_loop = |site: &Site| {
        all.iter().any(|it| it.shared_depth(site) == site.loops.len() && it.loops.len() > site.loops.len())
    };
    let mut busy: Vec<_> = all.iter().filter(|site| is_busy(site.leaf.statement, sizes) && !holds_loop(site)).collect();
    busy.dedup_by_key(|site| &site.path[..site.loops.len()]);
    let unrolled = |site: &Site| Some(Step::Unroll(innermost(site)?, sizes.trips(site).last()?.short_length()?));
    busy.into_iter().filter_map(unrolled).collect()
}

fn innermost(site: &Site) -> Option<LoopName> {
    Some(LoopName { around: Some(site.leaf.statement), ..site.loops.last()?.name.clone() })
}

fn is_busy(statement: usize, sizes: &Sizes) -> bool {
    sizes.iterations(statement) >= LIGHT * sizes.most_iterations()
}

/// Whether a statement multiplies integer lanes by one number that only the run knows.
fn has_uniform_factor(region: &Region, site: &Site) -> bool {
    let Some(vector) = site.loops.iter().find(|head| head.unroll.is_vector()) else { return false };
    let varies = |value: &Value| value.any(&|part| part.indices().iter().any(|index| index.mentions(vector.var)));
    let is_unknown = |value: &Value| value.any(&|part| matches!(part.op, Op::Load(_) | Op::Input(_) | Op::Index(_)));
    site.leaf.action(region.kernel()).values().into_iter().any(|value| match &value.op {
        Op::Binary(BinaryOp::Mul, left, right) if !value.ty.is_float() => [(left, right), (right, left)]
            .iter()
            .any(|(lanes, factor)| varies(lanes) && !varies(factor) && is_unknown(factor)),
        _ => false,
    })
}

impl PostPass {
    fn all_for(region: &Region, schedule: &Schedule, sizes: &Sizes) -> Vec<Self> {
        let mut heavy = sites(&schedule.body);
        heavy.retain(|site| is_busy(site.leaf.statement, sizes));
        let mut post_passes =
            Vec::from_iter(heavy.iter().any(|site| has_uniform_factor(region, site)).then_some(Self::Factors));
        heavy.dedup_by_key(|site| site.path[..site.loops.len()].to_vec());
        let vectors = heavy.iter().filter(|site| site.loops.last().is_some_and(|head| head.unroll.is_vector()));
        let vectors: Vec<_> = vectors.filter_map(innermost).collect();
        if sizes.most_iterations() >= LEAST_STREAMED {
            post_passes.extend((!vectors.is_empty()).then_some(Self::Align(vectors)));
            post_passes.push(Self::Prefetch(heavy.iter().filter_map(innermost).collect()));
        }
        let is_scalar = |site: &Site| site.loops.iter().all(|head| !head.unroll.is_vector());
        post_passes.extend(heavy.iter().any(is_scalar).then_some(Self::Autovectorize));
        post_passes
    }

    /// With the coordinate to try first.
    fn axis(&self) -> (Axis, usize) {
        let (name, values, first): (_, &[u32], _) = match self {
            // Two products with bytes fit 16 bits, one does, or the factor itself does.
            Self::Factors => ("factors", &[0, 64, 128, 32767], 2),
            Self::Align(_) => ("align", &[0, 1], 1),
            Self::Prefetch(_) => ("prefetch", &[0, 8, 32, 96, 256, 1024], 3),
            Self::Autovectorize => ("autovectorize", &[0, 1], 1),
        };
        (Axis { name: name.into(), values: values.into() }, first)
    }

    fn steps(&self, value: u32) -> Vec<Step> {
        match self {
            Self::Align(loops) => loops.iter().cloned().map(Step::Align).collect(),
            Self::Prefetch(loops) => loops.iter().map(|name| Step::Prefetch(name.clone(), value)).collect(),
            Self::Factors => vec![Step::Factors(value)],
            Self::Autovectorize => vec![Step::Autovectorize],
        }
    }
}
