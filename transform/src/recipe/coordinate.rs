//! Where a statement's iterations lie along a block loop or a fused loop: `S2:2t+i-1`.

use std::fmt;

use super::LoopName;
use super::parse::{ClauseError, array_name, loop_name, number, statement};

pub const LARGEST_FACTOR: i32 = 16;
const LARGEST_CONSTANT: i32 = 4096;
const MOST_DIMENSIONS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Coordinate {
    /// The statement's index, from zero.
    pub statement: usize,
    pub terms: Vec<(i32, LoopName)>,
    /// A further term: an array that the statement uses, and the dimension of its subscript, counted from zero.
    pub subscript: Option<(String, usize)>,
    pub constant: i32,
    /// How far past the sum an iteration reaches. It runs again in each further block that it reaches.
    pub reach: u32,
}

impl Coordinate {
    pub(super) fn read(word: &str) -> Result<Self, ClauseError> {
        let malformed = || ClauseError::NotCoordinate(word.into());
        let (name, range) = word.split_once(':').ok_or_else(malformed)?;
        let (first, last) = range.split_once("..").unwrap_or((range, range));
        let [first, last] = [first, last].map(|sum| Self::read_sum(sum, word));
        let (first, last) = (first?, last?);
        let reach = last.constant.checked_sub(first.constant).and_then(|reach| u32::try_from(reach).ok());
        let reach = reach.filter(|_| (&first.terms, &first.subscript) == (&last.terms, &last.subscript));
        Ok(Self { statement: statement(name)?, reach: reach.ok_or_else(malformed)?, ..first })
    }

    fn read_sum(sum: &str, word: &str) -> Result<Self, ClauseError> {
        let mut coordinate = Self::default();
        let spaced = sum.replace('+', " ").replace('-', " -");
        for term in spaced.split_whitespace() {
            let (digits, name) =
                term.split_at(term.find(|c: char| c != '-' && !c.is_ascii_digit()).unwrap_or(term.len()));
            let factor =
                if digits.ends_with(|c: char| c.is_ascii_digit()) { digits.into() } else { format!("{digits}1") };
            if name.is_empty() {
                let constant = number(digits, -LARGEST_CONSTANT..=LARGEST_CONSTANT)?;
                coordinate.constant = coordinate.constant.saturating_add(constant);
            } else if let Some((array, dim)) = name.strip_suffix(']').and_then(|name| name.split_once('[')) {
                let subscript = (array_name(array)?, number(dim, 1..=MOST_DIMENSIONS)? - 1);
                if !digits.is_empty() || coordinate.subscript.replace(subscript).is_some() {
                    return Err(ClauseError::NotCoordinate(word.into()));
                }
            } else {
                coordinate.terms.push((number(&factor, -LARGEST_FACTOR..=LARGEST_FACTOR)?, loop_name(name)?));
            }
        }
        Ok(coordinate)
    }

    fn sum(&self, constant: i64) -> String {
        let terms = self.terms.iter().map(|(factor, name)| match factor {
            1 => format!("+{name}"),
            -1 => format!("-{name}"),
            _ => format!("{factor:+}{name}"),
        });
        let mut sum: String =
            terms.chain(self.subscript.iter().map(|(array, dim)| format!("+{array}[{}]", dim + 1))).collect();
        sum.extend((constant != 0 || sum.is_empty()).then(|| format!("{constant:+}")));
        sum.trim_start_matches('+').into()
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "S{}:{}", self.statement + 1, self.sum(self.constant.into()))?;
        match self.reach {
            0 => Ok(()),
            reach => write!(formatter, "..{}", self.sum(i64::from(self.constant) + i64::from(reach))),
        }
    }
}
