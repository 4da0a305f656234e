//! Changes to a whole region, which are tried on the best steps that its parts have found.

use nestune_transform::ast::BinaryOp;
use nestune_transform::model::{Op, Value};
use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Step};

use super::Machine;
use super::sizes::Sizes;
use super::traffic::Traffic;
use crate::SpaceName;
use crate::lattice::{Axis, Point, Seed, Structure};

/// A statement with less than this fraction of the busiest one's iterations is not worth a finish.
const LIGHT: f64 = 0.1;

enum Finish {
    Nothing,
    /// Blocks around the nests. The search sets the size of the outer ones.
    Fusion(Vec<Step>),
    /// Of each of these loops, as is the next.
    Align(Vec<LoopName>),
    Prefetch(Vec<LoopName>),
    /// Versions of the vector loops for small factors.
    Factors,
    /// The compiler vectorizes what the steps leave scalar.
    Autovectorize,
    /// It gets the source's loops instead.
    OnlyAutovectorize,
}

pub(crate) struct Finishes {
    unfinished: Vec<Step>,
    finishes: Vec<Finish>,
    /// In step with the finishes. The first leaves the steps as they are.
    pub structures: Vec<Structure>,
}

impl Finishes {
    pub(super) fn new(region: &Region, machine: Machine, sizes: &Sizes, steps: Vec<Step>) -> Self {
        let mut finishes = vec![Finish::Nothing];
        if !region.spans_calls() && region.kernel().body.len() > 1 {
            let statements = &Vec::from_iter(0..region.kernel().statements.len());
            let is_legal = |blocks: &Vec<Step>| region.check(&[blocks, &steps[..]].concat(), machine.settings).is_ok();
            finishes.extend(
                Traffic { region, machine, sizes, statements }
                    .blocks()
                    .into_iter()
                    .filter(is_legal)
                    .map(Finish::Fusion),
            );
        }
        if let Ok(schedule) = Schedule::build_unchecked(region.kernel(), &steps, machine.settings) {
            let mut heavy = sites(&schedule.body);
            heavy.retain(|site| sizes.iterations(site.leaf.statement) >= LIGHT * sizes.most_iterations());
            let innermost =
                |site: &Site| Some(LoopName { around: Some(site.leaf.statement), ..site.loops.last()?.name.clone() });
            finishes.extend(heavy.iter().any(|site| has_uniform_factor(region, site)).then_some(Finish::Factors));
            heavy.dedup_by_key(|site| site.path[..site.loops.len()].to_vec());
            let vectors = heavy.iter().filter(|site| site.loops.last().is_some_and(|head| head.unroll.is_vector()));
            let vectors: Vec<_> = vectors.filter_map(innermost).collect();
            finishes.extend((!vectors.is_empty()).then_some(Finish::Align(vectors)));
            finishes.push(Finish::Prefetch(heavy.iter().filter_map(innermost).collect()));
            let is_scalar = |site: &Site| site.loops.iter().all(|head| !head.unroll.is_vector());
            finishes.extend(heavy.iter().any(is_scalar).then_some(Finish::Autovectorize));
        }
        finishes.push(Finish::OnlyAutovectorize);
        finishes.retain(|finish| machine.space == SpaceName::Auto || matches!(finish, Finish::Nothing));
        Self { unfinished: steps, structures: finishes.iter().map(Finish::structure).collect(), finishes }
    }

    pub(crate) fn steps(&self, point: &Point) -> Vec<Step> {
        let number =
            self.structures[point.structure].values_at(&point.coordinates).next().map_or(1, |(_, value)| value);
        let steps = self.unfinished.iter().cloned();
        match &self.finishes[point.structure] {
            Finish::Nothing => steps.collect(),
            Finish::Fusion(blocks) => {
                let mut blocks = blocks.clone();
                let outer = outer_block(&blocks).map(|(name, _)| name.to_owned());
                for step in &mut blocks {
                    if let Step::Block { name, size, .. } = step
                        && Some(&*name) == outer.as_ref()
                    {
                        *size = number;
                    }
                }
                blocks.into_iter().chain(steps).collect()
            }
            Finish::Prefetch(loops) => {
                steps.chain(loops.iter().map(|name| Step::Prefetch(name.clone(), number))).collect()
            }
            Finish::Align(loops) => steps.chain(loops.iter().cloned().map(Step::Align)).collect(),
            Finish::Factors => steps.chain([Step::Factors(number)]).collect(),
            Finish::Autovectorize => steps.chain([Step::Autovectorize]).collect(),
            Finish::OnlyAutovectorize => steps
                .filter(|step| matches!(step, Step::Exact | Step::Scratch(_)))
                .chain([Step::Autovectorize])
                .collect(),
        }
    }
}

/// The name and size of the first.
fn outer_block(steps: &[Step]) -> Option<(&str, u32)> {
    steps.iter().find_map(|step| if let Step::Block { name, size, .. } = step { Some((&**name, *size)) } else { None })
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

impl Finish {
    fn structure(&self) -> Structure {
        let (description, values, first): (_, &[u32], _) = match self {
            Self::Nothing => ("no finish", &[], 0),
            Self::Fusion(blocks) => (
                "fuse",
                &[4, 8, 16, 32, 64, 256, 2048, 16384],
                outer_block(blocks).map_or(1, |(_, size)| size as usize),
            ),
            // Two products with bytes fit 16 bits, one does, or the factor itself does.
            Self::Factors => ("factors", &[64, 128, 32767], 128),
            Self::Align(_) => ("align", &[], 0),
            Self::Prefetch(_) => ("prefetch", &[8, 32, 96, 256], 96),
            Self::Autovectorize | Self::OnlyAutovectorize => ("autovectorize", &[], 0),
        };
        let axes: Vec<_> = (!values.is_empty())
            .then(|| Axis { name: description.into(), values: values.to_vec() })
            .into_iter()
            .collect();
        let seed = Seed { model: "usual".into(), coordinates: axes.iter().map(|axis| axis.nearest(first)).collect() };
        Structure { description: description.into(), axes, seeds: vec![seed] }
    }
}
