//! The calls that a `when` clause selects.

use std::fmt;

use super::parse::{ClauseError, number};

const LARGEST_SIZE: i64 = 1 << 50;

/// A range of values of one size. Both ends are included, and either may be open.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SizeRange {
    /// A parameter of the region, as [`super::array_word`] spells it.
    pub size: String,
    pub first: Option<i64>,
    pub last: Option<i64>,
}

impl SizeRange {
    pub fn of(size: &str, value: i64) -> Self {
        Self { size: size.into(), first: Some(value), last: Some(value) }
    }

    pub fn only_value(&self) -> Option<i64> {
        self.first.filter(|_| self.first == self.last)
    }

    pub(super) fn read(word: &str) -> Result<Self, ClauseError> {
        let malformed = || ClauseError::NotRange(word.into());
        let (size, ends) = word.split_once('=').ok_or_else(malformed)?;
        let (first, last) = ends.split_once("..").ok_or_else(malformed)?;
        let size = size.replace("->", ".");
        if size.is_empty() || super::array_word(&size) != size {
            return Err(malformed());
        }
        let end = |text: &str| (!text.is_empty()).then(|| number(text, -LARGEST_SIZE..=LARGEST_SIZE)).transpose();
        match (end(first)?, end(last)?) {
            (Some(first), Some(last)) if first > last => Err(ClauseError::EmptyRange(word.into())),
            (first, last) => Ok(Self { size, first, last }),
        }
    }
}

impl fmt::Display for SizeRange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [first, last] = [self.first, self.last].map(|end| end.map(|end| end.to_string()).unwrap_or_default());
        write!(formatter, "{}={first}..{last}", self.size)
    }
}
