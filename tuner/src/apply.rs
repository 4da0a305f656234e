//! Transforms a file by a given recipe, with no timing.

use std::path::{Path, PathBuf};

use nestune_harness::{Cancel, Compiler};
use nestune_transform::{Error as TransformError, Recipe, RewriteError, Step};
use same_file::is_same_file;
use serde::Serialize;

use crate::analysis::{Analysis, read, read_source};
use crate::output::{Outputs, Sources, TunedFiles};
use crate::report::{Remark, as_text};
use crate::{Error, Input, deep_stack};

#[derive(Debug, Serialize)]
pub struct Applied {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub changed: bool,
    /// With its target and floating-point mode filled in.
    pub recipe: String,
    /// What the recipe's vector loops leave scalar.
    pub remarks: Vec<Remark>,
}

/// The recipe's own target and floating-point mode, where it names them, win over the input's. The output is
/// `NAME.tuned.c` unless it is named. Given a `header` that the input includes, the recipe is for that.
pub fn apply(input: &Input, header: Option<&Path>, recipe: &Recipe, output: Option<&Path>) -> Result<Applied, Error> {
    deep_stack::run(|| {
        let own = &Input { fp: recipe.fp.or(input.fp), ..input.clone() };
        let analysis = &analyse_either(own, header, recipe)?;
        let mut sources = Sources::default();
        sources.add_text(header.unwrap_or(&input.file), analysis.program.source().into());
        sources.add_program(input, &analysis.compiler, &[])?;
        for other in &recipe.other_files {
            sources.add_unit(&input.file.with_file_name(other), &analysis.compiler)?;
        }
        let Analysis { program, settings, .. } = analysis;
        let mut sections = recipe.sections.clone();
        for (_, steps) in &mut sections {
            steps.extend(input.resources.most_scratch.map(Step::Scratch));
        }
        let (isa, fp) = (recipe.isa.or(Some(settings.isa)), program.recipe(*settings, Vec::new()).fp);
        let recipe = Recipe { isa, fp, sections, ..recipe.clone() };
        let (text, remarks) = program.rewrite_with_remarks(&recipe, *settings).map_err(|error| match error {
            TransformError::Recipe(cause) if recipe.is_stamped() => {
                RewriteError::BuildMayDiffer(Box::new(cause)).into()
            }
            error => error,
        })?;
        let (files, recipe) =
            (TunedFiles::claim(Outputs { tuned: output, recipe: None }, input, &sources)?, recipe.to_string());
        sources.require_unchanged()?;
        let changed = files.write(text, program.source(), &recipe)? != program.source();
        let remarks = Remark::all_in(&header.unwrap_or(&input.file).display().to_string(), remarks);
        Ok(Applied { output: files.name, changed, recipe, remarks })
    })
}

/// Of the header if there is one, and otherwise of the input.
pub(crate) fn analyse_either(input: &Input, header: Option<&Path>, recipe: &Recipe) -> Result<Analysis, Error> {
    header.map_or_else(|| analyse(input, recipe), |header| analyse_header(input, header, recipe))
}

fn analyse_header(input: &Input, header: &Path, recipe: &Recipe) -> Result<Analysis, Error> {
    if !recipe.other_files.is_empty() || !recipe.exports.is_empty() {
        return Err(Error::Usage("`with` and `export` are for the recipes of C files, not of headers".into()));
    }
    let compiler =
        Compiler::new(&input.toolchain, &input.file, Cancel::default())?.with_threads(input.resources.threads);
    let (unit, text) = (read_source(&input.file, &compiler)?, read(header)?);
    compiler.check(&unit)?;
    let included = compiler.headers(&unit)?;
    if !included.iter().any(|path| is_same_file(path, header).unwrap_or(false)) {
        return Err(Error::Usage(format!(
            "with these flags, {} does not include {}",
            input.file.display(),
            header.display()
        )));
    }
    let functions = named_functions(recipe).chain(input.functions.iter().cloned()).collect();
    Analysis::of_header(input, &compiler, (&unit, &included), (header, &text), functions)
}

/// Those whose regions the recipe has steps for.
fn named_functions(recipe: &Recipe) -> impl Iterator<Item = String> {
    recipe.sections.iter().filter_map(|(name, _)| Some(name.as_ref()?.function.clone()))
}

pub(crate) fn analyse(input: &Input, recipe: &Recipe) -> Result<Analysis, Error> {
    let needs_regions = recipe.functions.is_empty() && !recipe.sections.is_empty() && !recipe.is_stamped();
    let analyse = |input: &Input| {
        let mut analysis = Analysis::with_other_files(input, &recipe.other_files, Cancel::default())?;
        analysis.allow_exports(&recipe.exports)?;
        if needs_regions { analysis.with_a_region(input) } else { Ok(analysis) }
    };
    let analysis = analyse(input)?;
    let named: Vec<_> = named_functions(recipe).collect();
    // `#pragma scop` hides the nests of other functions, unless they are asked for.
    if analysis.program.has_scop() && input.functions.is_empty() && !named.is_empty() {
        let is_hidden = |name: &String| analysis.program.regions().iter().all(|it| it.name().function != *name);
        if named.iter().any(is_hidden) {
            return match analyse(&Input { functions: named, ..input.clone() }) {
                // The recipe's own complaint is the better one.
                Err(Error::Transform(TransformError::UnknownFunction { .. })) => Ok(analysis),
                result => result,
            };
        }
    }
    Ok(analysis)
}
