//! Regions that inline the functions of a project's other C files.

use std::collections::HashSet;
use std::path::Path;

use super::{Error, Program, Region, RewriteError, with_deep_stack};
use crate::ast::{Function, FunctionId};
use crate::boundary::BoundaryError;
use crate::boundary::imports::{self, Import};
use crate::front::{Preprocessor, Unit, UnitIdentity};
use crate::normalise::Selection;

impl Program {
    /// As [`Self::analyse`], with the functions of other C files of the program. `others` are their paths from this file's
    /// folder, and the [`joined`](crate::front::joined) text must be valid C.
    ///
    /// Code that inlines such a function runs only in a program in which its own file has been rewritten to export it.
    pub fn analyse_with(
        path: &Path,
        source: Vec<u8>,
        cpp: &dyn Preprocessor,
        selection: &Selection,
        others: &[String],
    ) -> Result<Self, Error> {
        if others.is_empty() {
            return Self::analyse(path, source, cpp, selection);
        }
        with_deep_stack(|| Self::new(path, Unit::parse_with(path, source, cpp, others)?, cpp, selection))
    }

    /// The functions that other files must export for a region's tuned code to run.
    pub fn imports<'a>(&'a self, region: &'a Region) -> impl Iterator<Item = Import<'a>> {
        imports::of(&self.unit, region.kernel())
    }

    /// Lets a recipe export these functions of a C file. `cpp` is the one that it was analysed with.
    pub fn allow_exports(&mut self, functions: &[String], cpp: &dyn Preprocessor) -> Result<(), RewriteError> {
        let unit = &self.unit;
        let find = |name: &String| {
            let is_own = |it: &Function| it.name == *name && unit.other_unit_at(it.span.start).is_none();
            let found = unit.functions.iter().position(is_own).filter(|_| !unit.is_included());
            found.map(FunctionId).ok_or_else(|| BoundaryError::UnknownFunction(name.clone()))
        };
        let ids = functions.iter().map(find).collect::<Result<Vec<_>, _>>()?;
        for (name, checks) in functions.iter().zip(with_deep_stack(|| unit.export_checks(&ids, cpp))) {
            let checks = checks.map_err(|cause| RewriteError::NotExportable(cause.to_string()))?;
            self.exports.insert(name.clone(), checks);
        }
        Ok(())
    }

    /// What an [`Import`] must have for this file's exports to serve it. `None` if the file can export nothing.
    pub fn identity(&self) -> Option<UnitIdentity> {
        self.unit.identity().ok()
    }

    /// The functions that these call, directly or not, and whose definitions have not been read.
    pub fn unknown_callees(&self, callers: &[String]) -> HashSet<&str> {
        let functions = (0..).map(FunctionId).zip(&self.unit.functions);
        let callers = functions.filter(|(_, function)| callers.contains(&function.name)).map(|(id, _)| id);
        with_deep_stack(|| self.unit.unknown_callees(callers.collect()))
    }
}
