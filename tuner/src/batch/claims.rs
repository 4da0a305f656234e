//! Finds out, before any file is tuned, whether a batch would replace someone's work.

use std::fs;
use std::path::Path;

use super::{Batch, BatchFile, Outcome, Request, Store, child};
use crate::analysis::Analysis;
use crate::output::{Destination, Readers, RecipeFile, Replacing};
use crate::{Error, Interrupt, deep_stack};

/// Fails if a file is in the way of this one's output or recipe. Returns the place for its recipe, if it is to have one.
pub(super) fn claim(
    batch: &Batch,
    store: &Store,
    file: &BatchFile,
    request: Request,
    interrupt: &Interrupt,
) -> Result<Option<RecipeFile>, Error> {
    let record = store.read(file);
    let is_recorded = record.as_ref().is_some_and(|record| record.vouches_for(&file.output));
    let output = Replacing::own_output(Some(&file.input), batch.is_forced || is_recorded).require_free(&file.output);

    let recorded_recipe = match record.and_then(|record| Outcome::of(&record.report)) {
        Some(Outcome::Tuned { recipe, .. }) => Some(RecipeFile::unsigned_text(&recipe)),
        _ => None,
    };
    let claim_recipe = |folder: &Path| {
        let path = folder.join(&file.name).with_extension("recipe");
        let is_recorded =
            path.is_file() && recorded_recipe.is_some() && fs::read_to_string(&path).ok() == recorded_recipe;
        let replacing = Replacing::own_output(None, batch.is_forced || is_recorded);
        Destination::new(&path, replacing, Readers::Everyone).map(RecipeFile)
    };
    match output.and_then(|()| batch.recipe_folder.map(claim_recipe).transpose()) {
        Err(_) if gets_no_output(request, interrupt) => Ok(None),
        claimed => claimed,
    }
}

fn gets_no_output(Request { input, tuning, .. }: Request, interrupt: &Interrupt) -> bool {
    let analysed = child::watched(child::time_limit(&tuning), interrupt, |cancel| {
        deep_stack::run(|| Analysis::cancellable(&input.with_recorded_flags_unless(cancel.clone())?, cancel).map(drop))
    });
    matches!(analysed, Err(Error::NothingToTune { .. } | Error::NoSuchFunction { .. } | Error::NotInBuild { .. }))
}
