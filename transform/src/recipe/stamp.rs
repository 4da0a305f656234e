//! Ties a region's steps to the code that they were found for.

use std::collections::BTreeSet;
use std::fmt;

use sha2::{Digest, Sha256};

use super::parse::ClauseError;
use crate::ast::{Function, FunctionId, Span};
use crate::front::{Preprocessor, Unit, tokens};

/// A digest of a region and its helpers as written. Comments, spacing, the values of macros and the rest of the file do
/// not affect it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(u32);

impl Stamp {
    /// Computes a region's stamp. Users commit stamps, so every release must give the same one.
    pub(crate) fn of(unit: &Unit, region: Span, helpers: &[FunctionId], cpp: &dyn Preprocessor) -> Self {
        let helpers = helpers.iter().map(|&helper| (&unit[helper].name, written(unit, &unit[helper], cpp)));
        let (helpers, region) = (helpers.collect::<BTreeSet<_>>(), unit.text(region));
        // A helper counts from its name: macros before that may have a body only under some compilers.
        let helpers = helpers
            .iter()
            .flat_map(|(name, text)| tokens(text).skip(tokens(text).position(|token| token == *name).unwrap_or(0)));
        let tokens = tokens(&region).chain(helpers);
        let digest = tokens.fold(Sha256::new(), |hash, token| hash.chain_update(token).chain_update(" ")).finalize();
        Self(u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]))
    }

    pub(super) fn read(word: &str) -> Result<Self, ClauseError> {
        let number = u32::from_str_radix(word, 16).ok().filter(|_| word.len() == 8);
        number.map(Self).ok_or_else(|| ClauseError::NotStamp(word.into()))
    }
}

fn written(unit: &Unit, function: &Function, cpp: &dyn Preprocessor) -> String {
    let Span { end, .. } = function.span;
    let (first, last) = (unit.locate(function.span), unit.locate(Span { start: end.saturating_sub(1), end }));
    let header = if function.in_main_file { None } else { cpp.read_header(first.file.as_ref()) };
    let Some(header) = header else { return unit.text(function.span) };
    let header = String::from_utf8_lossy(&header);
    let lines: Vec<_> = header.lines().take(last.line).skip(first.line.saturating_sub(1)).collect();
    lines.join("\n").replace("\\\n", "")
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:08x}", self.0)
    }
}
