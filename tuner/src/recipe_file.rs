//! A recipe as a file to commit, with a clause on each line.

use std::path::{Path, PathBuf};

use crate::output::Destination;
use crate::{Error, Input};

pub struct RecipeFile(Destination);

impl RecipeFile {
    /// Finds out now whether `path` can be written. `output` is the tuned file.
    pub fn new(path: &Path, input: &Input, output: &Path) -> Result<Self, Error> {
        let destination = Destination::new(path, input)?;
        if place(path).is_some_and(|recipe| Some(recipe) == place(output)) {
            return Err(Error::Usage(format!("the recipe and the tuned file cannot both be {}", path.display())));
        }
        Ok(Self(destination))
    }

    pub fn write(&self, recipe: &str) -> Result<(), Error> {
        let line = |clause: &str| format!("{}{clause}\n", if clause.starts_with("in ") { "\n" } else { "" });
        let clauses: String = recipe.split("; ").map(line).collect();
        self.0.write(format!("# Replay with: nestune apply FILE.c --recipe @THIS_FILE\n{clauses}").as_bytes())
    }
}

/// The same for each spelling of a file that need not exist yet.
fn place(path: &Path) -> Option<PathBuf> {
    Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?))
}
