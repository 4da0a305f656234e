//! What the analysis found in a file and what a search would try. Nothing is run.

use std::path::Path;

use nestune_transform::recipe::assumptions_in;
use nestune_transform::schedule::{Schedule, sites};
use nestune_transform::{Inspection, Program, Recipe, Region, Step, codegen};
use serde::Serialize;

use crate::analysis::Analysis;
use crate::report::{Arithmetic, Place, Refusal, Remark};
use crate::search::lattice::{Axis, Point, Seed, Structure};
use crate::space::Space;
use crate::{Error, Input, Target, apply, deep_stack};

#[derive(Debug, Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub arithmetic: Arithmetic,
    /// The data caches that the models were given, innermost first.
    pub caches: Vec<CacheGeometry>,
    pub regions: Vec<RegionExplanation>,
    pub declined: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct CacheGeometry {
    pub bytes: usize,
    pub ways: usize,
    pub line: usize,
}

#[derive(Debug, Serialize)]
pub struct RegionExplanation {
    /// As a recipe names it.
    pub name: String,
    #[serde(flatten)]
    pub place: Place,
    pub outline: Vec<String>,
    pub dependences: Vec<String>,
    pub assumptions: Vec<String>,
    /// Why the guard cannot pass for the calls in this file, if it cannot.
    pub warning: Option<String>,
    /// The `assume` clauses of versions for calls that are likely.
    pub versions: Vec<String>,
    /// The structures of each part, most promising first.
    pub parts: Vec<Vec<StructureExplanation>>,
    /// Why `tune` would leave the region alone, although `apply` and `variants` transform it.
    pub unverifiable: Option<Refusal>,
    /// Of the given recipe, or else of the steps that a search tries first. `None` if there are none for the region.
    pub generated: Option<GeneratedExplanation>,
}

/// What the back end makes of a recipe.
#[derive(Debug, Serialize)]
pub struct GeneratedExplanation {
    pub recipe: String,
    /// What its vector loops leave scalar.
    pub remarks: Vec<Remark>,
    /// The IR of each version after the pass that was asked for.
    pub ir: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct StructureExplanation {
    pub description: String,
    pub points: u64,
    pub axes: Vec<Axis>,
    pub proposals: Vec<ModelProposal>,
}

/// The point that one analytic model proposes.
#[derive(Debug, Serialize)]
pub struct ModelProposal {
    pub model: String,
    /// One for each axis.
    pub values: Vec<u32>,
    /// Ready for `apply`.
    pub recipe: String,
}

/// `after` names a pass of the back end. Fails with [`Error::NothingToTune`] if the file has no region.
pub fn explain(
    input: &Input,
    header: Option<&Path>,
    recipe: Option<&Recipe>,
    after: Option<&str>,
) -> Result<Explanation, Error> {
    deep_stack::run(|| {
        let analysis = match recipe {
            Some(recipe) => {
                let target = recipe.isa.map_or(input.target, Target::Isa);
                apply::analyse_either(&Input { fp: recipe.fp.or(input.fp), target, ..input.clone() }, header, recipe)?
            }
            None if header.is_some() => apply::analyse_either(input, header, &Recipe::default())?,
            None => Analysis::of(input)?,
        };
        let Analysis { program, settings, .. } = &analysis;
        let mut given =
            recipe.map(|recipe| Ok::<_, Error>((recipe, program.inspect(recipe, *settings, after)?))).transpose()?;
        let regions = program.regions().iter().enumerate().map(|(number, region)| {
            let assumed = recipe.and_then(|recipe| assumed_model(program, region, recipe));
            let region = assumed.as_ref().unwrap_or(region);
            let space = analysis.space(region, &input.sizes);
            let generated = match &mut given {
                Some((recipe, inspections)) => {
                    inspections[number].take().map(|inspection| generated(region, recipe, inspection))
                }
                None => first_tried(&analysis, region, &space, after),
            };
            RegionExplanation { generated, ..explain_region(&analysis, region, &space) }
        });
        let caches = [Some(&analysis.caches.l1), Some(&analysis.caches.l2), analysis.caches.l3.as_ref()];
        let caches = caches.into_iter().flatten().map(|c| CacheGeometry { bytes: c.bytes, ways: c.ways, line: c.line });
        Ok(Explanation {
            arithmetic: analysis.arithmetic(),
            caches: caches.collect(),
            regions: regions.collect(),
            declined: analysis.declined(),
        })
    })
}

/// The model that the recipe's first section for a region has, if that assumes anything.
fn assumed_model(program: &Program, region: &Region, recipe: &Recipe) -> Option<Region> {
    let (_, steps) = recipe.sections.iter().find(|(name, _)| name.as_ref().is_none_or(|name| name == region.name()))?;
    program.assuming(region, &Some(assumptions_in(steps)).filter(|assumed| !assumed.is_empty())?).ok()
}

fn generated(region: &Region, recipe: &Recipe, Inspection { remarks, ir }: Inspection) -> GeneratedExplanation {
    GeneratedExplanation { recipe: recipe.to_string(), remarks: Remark::all_in(&region.location().file, remarks), ir }
}

/// `None` if the region has no proposal, or if the search would find the first one refused.
fn first_tried(
    analysis: &Analysis,
    region: &Region,
    space: &Space,
    after: Option<&str>,
) -> Option<GeneratedExplanation> {
    let firsts = space.parts().iter().enumerate().filter_map(|(part, structures)| {
        let coordinates = structures.first()?.seeds.first()?.coordinates.clone();
        Some(space.steps(part, &Point { structure: 0, coordinates }))
    });
    let steps = firsts.reduce(|all, more| [all, more].concat())?;
    let mut inspection = region.inspect(&steps, analysis.settings, after).ok()?;
    if !steps.iter().any(|step| matches!(step, Step::Vectorize(..) | Step::VectorizeSearches)) {
        inspection.remarks.extend(why_no_vectors(analysis, region));
    }

    Some(generated(region, &analysis.recipe(region, steps), inspection))
}

/// What keeps vectors from the region's deepest loop.
fn why_no_vectors(analysis: &Analysis, region: &Region) -> Vec<codegen::Remark> {
    let kernel = region.kernel();
    let source = Schedule::of(kernel);
    let deepest = sites(&source.body).into_iter().rev().max_by_key(|site| site.loops.len());
    let Some((statement, head)) = deepest.and_then(|site| Some((site.leaf.statement, *site.loops.last()?))) else {
        return Vec::new();
    };
    let steps = [Step::At(statement), Step::Vectorize(head.name.clone(), None)];
    let remark = |message: String| vec![codegen::Remark { line: kernel.statements[statement].line, message }];
    match region.check(&steps, analysis.settings) {
        Err(refusal) => remark(format!("the loop stays scalar, since {refusal}")),
        Ok(_) => {
            let inspection = region.inspect(&steps, analysis.settings, None);
            inspection.map_or(Vec::new(), |inspection| inspection.remarks)
        }
    }
}

fn explain_region(analysis: &Analysis, region: &Region, space: &Space) -> RegionExplanation {
    let explain_structure = |part: usize, index: usize, structure: &Structure| {
        let propose = |seed: &Seed| {
            let point = Point { structure: index, coordinates: seed.coordinates.clone() };
            ModelProposal {
                model: seed.model.clone(),
                values: structure.values_at(&seed.coordinates).map(|(_, value)| value).collect(),
                recipe: analysis.recipe(region, space.steps(part, &point)).to_string(),
            }
        };
        StructureExplanation {
            description: structure.description.clone(),
            points: structure.size(),
            axes: structure.axes.clone(),
            proposals: structure.seeds.iter().map(propose).collect(),
        }
    };
    let explain_part = |(part, structures): (usize, &Vec<Structure>)| {
        structures.iter().enumerate().map(|(index, structure)| explain_structure(part, index, structure)).collect()
    };
    let likely = if region.assumed().is_empty() { analysis.program.likely_models(region) } else { Vec::new() };
    let clauses =
        |model: &Region| model.assumed().iter().map(|it| format!("assume {it}")).collect::<Vec<_>>().join("; ");
    RegionExplanation {
        name: region.name().to_string(),
        place: Place::of(region),
        outline: region.outline(),
        dependences: region.dependences(),
        assumptions: region.assumptions(),
        warning: analysis.program.certain_failure(region),
        versions: likely.iter().map(clauses).collect(),
        parts: space.parts().iter().enumerate().map(explain_part).collect(),
        unverifiable: region.unverifiable().as_ref().map(Refusal::from),
        generated: None,
    }
}
