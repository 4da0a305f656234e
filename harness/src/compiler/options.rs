//! The options that reach the compiler proper, once its driver has read response files, specs and defaults.

use std::path::Path;

use super::{Compiler, PROBE_LIMIT};
use crate::Error;
use crate::build_folder::BuildFolder;
use crate::error::CompilerError;

const MOST_BYTES: usize = 4 << 20;

impl Compiler {
    /// The arguments of gcc's `cc1` or of `clang -cc1`, as `-###` lists them.
    pub fn options(&self) -> Result<Vec<String>, Error> {
        let build = BuildFolder::new(b"")?;
        let mut command = self.compile_command(&build);
        command.args(["-###", "-fsyntax-only"]);
        let (_, listing) = self
            .run_with_diagnostics(command, &build, PROBE_LIMIT, MOST_BYTES)?
            .map_err(|why| self.broken(why.into()))?;
        let is_compiler = |word: &String| word == "-cc1" || Path::new(word).ends_with("cc1");
        let mut commands = listing.lines().filter_map(shlex::split);
        let found = commands.find(|words| words.iter().take(2).any(is_compiler));
        found.ok_or_else(|| self.broken(CompilerError::NoCc1))
    }
}
