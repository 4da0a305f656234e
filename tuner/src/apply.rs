//! Transforms a file by a given recipe, with no timing.

use std::path::{Path, PathBuf};

use nestune_harness::Cancel;
use nestune_transform::{Recipe, Step};
use serde::Serialize;

use crate::analysis::Analysis;
use crate::output::Destination;
use crate::report::as_text;
use crate::{Error, Input, deep_stack};

#[derive(Debug, Serialize)]
pub struct Applied {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub changed: bool,
    /// With its target and floating-point mode filled in.
    pub recipe: String,
}

/// The recipe's own target and floating-point mode, where it names them, win over the input's.
pub fn apply(input: &Input, recipe: &Recipe, output: &Path) -> Result<Applied, Error> {
    deep_stack::run(|| {
        let analyse = if recipe.functions.is_empty() { Analysis::cancellable } else { Analysis::with_any_regions };
        let Analysis { program, settings, .. } = &analyse(input, Cancel::default())?;
        let mut sections = recipe.sections.clone();
        for (_, steps) in &mut sections {
            steps.extend(input.resources.most_scratch.map(Step::Scratch));
        }
        let (isa, fp) = (recipe.isa.or(Some(settings.isa)), recipe.fp.or(Some(settings.fp)));
        let recipe = Recipe { isa, fp, sections, functions: recipe.functions.clone() };
        let text = program.rewrite(&recipe, *settings)?;
        Destination::new(output, input)?.write(&text)?;
        Ok(Applied { output: output.into(), changed: text != program.source(), recipe: recipe.to_string() })
    })
}
