//! What an `assume` clause says of the calls that a version is for.

use std::fmt;

use super::parse::ClauseError;
use super::{SizeRange, Step, array_word};

/// Names are as [`array_word`] spells them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    /// An integer is in a range: `step=1`, `gap=32..`.
    Value(SizeRange),
    /// The pointer that the range names is so many elements after `base`, in the same array: `to-from=0`. Or an integer
    /// exceeds `base` by exactly so much.
    Distance { base: String, range: SizeRange },
    /// A pointer points to this function: `squash=ramp`.
    Target { pointer: String, function: String },
}

impl Assumption {
    pub(super) fn read(word: &str) -> Result<Self, ClauseError> {
        let (malformed, plain) = (|| ClauseError::NotAssumption(word.into()), word.replace("->", "."));
        let (names, value) = plain.split_once('=').ok_or_else(malformed)?;
        let (name, base) = names.split_once('-').map_or((names, None), |(pointer, base)| (pointer, Some(base)));
        let is_word = |text: &str| !text.is_empty() && array_word(text) == text;
        let is_function = value.starts_with(|first: char| first.is_alphabetic() || first == '_');
        if !is_word(name) || !base.is_none_or(is_word) || is_function && (base.is_some() || !is_word(value)) {
            return Err(malformed());
        } else if is_function {
            return Ok(Self::Target { pointer: name.into(), function: value.into() });
        }
        let ends = if value.contains("..") { value.into() } else { format!("{value}..{value}") };
        let range = SizeRange::read(&format!("{name}={ends}")).map_err(|_| malformed())?;
        if [range.first, range.last].into_iter().flatten().any(|end| i32::try_from(end).is_err()) {
            return Err(malformed());
        }
        Ok(base.map_or(Self::Value(range.clone()), |base| Self::Distance { base: base.into(), range }))
    }
}

impl fmt::Display for Assumption {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let range = match self {
            Self::Value(range) => range.clone(),
            Self::Distance { base, range } => SizeRange { size: format!("{}-{base}", range.size), ..range.clone() },
            Self::Target { pointer, function } => return write!(formatter, "{pointer}={function}"),
        };
        match range.only_value() {
            Some(value) => write!(formatter, "{}={value}", range.size),
            None => range.fmt(formatter),
        }
    }
}

pub fn assumptions_in(steps: &[Step]) -> Vec<Assumption> {
    steps.iter().filter_map(|step| if let Step::Assume(it) = step { Some(it.clone()) } else { None }).collect()
}
