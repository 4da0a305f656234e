//! The files that one tuning writes.

use std::path::{Path, PathBuf};

use nestune_transform::{Recipe, RegionName};

use super::{Destination, Sources, recipe_in, signed_c};
use crate::output::RecipeFile;
use crate::report::{Stop, Tuned};
use crate::{Error, Input};

/// Where `tune` writes.
#[derive(Clone, Copy, Default)]
pub struct Outputs<'a> {
    /// `None` for `NAME.tuned.c` beside the input.
    pub tuned: Option<&'a Path>,
    pub recipe: Option<&'a Path>,
}

impl<'a> Outputs<'a> {
    pub fn named(tuned: &'a Path) -> Self {
        Self { tuned: Some(tuned), recipe: None }
    }
}

/// The tuned file and its recipe, found free to be written.
pub(crate) struct TunedFiles {
    /// As the user would spell it.
    pub name: PathBuf,
    tuned: Destination,
    recipe: Option<RecipeFile>,
    is_forced: bool,
}

impl TunedFiles {
    pub(crate) fn claim(outputs: Outputs, input: &Input, sources: &Sources) -> Result<Self, Error> {
        let name = outputs.tuned.map_or_else(|| input.file.with_extension("tuned.c"), PathBuf::from);
        // In a batch, it is nestune that names the output.
        let tuned = match outputs.tuned {
            Some(_) if !input.shares_options => sources.named(&name)?,
            _ => sources.chosen(&name, Some(&input.file))?,
        };
        let recipe = outputs.recipe.map(|path| RecipeFile::new(path, sources, tuned.path())).transpose()?;
        Ok(Self { name, tuned, recipe, is_forced: input.is_forced })
    }

    /// A search that was cut short or went wrong does not show that an earlier one's gain is gone.
    pub(crate) fn require_no_loss(&self, result: &Tuned) -> Result<(), Error> {
        let cause = if result.changed {
            return Ok(());
        } else if result.interrupted {
            "was interrupted before it found a gain"
        } else if result.pruned == 0 && result.regions.iter().any(|it| it.evaluations == 0 && it.stop == Stop::Budget) {
            "had too small a budget to measure a variant"
        } else if !result.defects.is_empty() {
            "had variants that failed, and found no gain"
        } else {
            return Ok(());
        };
        self.refuse_to_lose(|earlier| !earlier.is_empty(), cause)
    }

    /// The same for a run of the original that failed. `ran` are the regions that it reached.
    pub(crate) fn require_reached(&self, ran: &[&RegionName]) -> Result<(), Error> {
        let is_missed =
            |earlier: &Recipe| earlier.sections.iter().flat_map(|(name, _)| name).any(|name| !ran.contains(&name));
        self.refuse_to_lose(is_missed, "of the program failed before it reached a nest that was tuned earlier")
    }

    fn refuse_to_lose(&self, is_lost: impl Fn(&Recipe) -> bool, cause: &'static str) -> Result<(), Error> {
        let tuned = self.tuned.present_text().and_then(|text| Some((&*self.name, recipe_in(&text)?)));
        let saved = self.recipe.as_ref().and_then(|file| Some((file.path(), file.present()?)));
        match tuned.into_iter().chain(saved).find(|(_, earlier)| is_lost(earlier) && !self.is_forced) {
            Some((path, _)) => Err(Error::WouldLoseResult { path: path.into(), cause }),
            None => Ok(()),
        }
    }

    /// Returns the tuned file as it was written. `text` is `source` as `recipe` transforms it.
    pub(crate) fn write(&self, text: Vec<u8>, source: &[u8], recipe: &str) -> Result<Vec<u8>, Error> {
        let text = signed_c(text, source);
        self.recipe.iter().try_for_each(RecipeFile::require_still_free)?;
        self.tuned.write(&text)?;
        self.recipe.iter().try_for_each(|file| file.write(recipe))?;
        Ok(text)
    }
}
