//! Where a statement's iterations lie along a block loop: `S2:2t+i-1`.

use std::fmt;

use super::LoopName;
use super::parse::{ClauseError, loop_name, number, statement};

const LARGEST_FACTOR: i32 = 16;
const LARGEST_CONSTANT: i32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Coordinate {
    /// The statement's index, from zero.
    pub statement: usize,
    pub terms: Vec<(i32, LoopName)>,
    pub constant: i32,
}

impl Coordinate {
    pub(super) fn read(word: &str) -> Result<Self, ClauseError> {
        let (name, sum) = word.split_once(':').ok_or_else(|| ClauseError::NotCoordinate(word.into()))?;
        let mut coordinate = Self { statement: statement(name)?, terms: Vec::new(), constant: 0 };
        let spaced = sum.replace('+', " ").replace('-', " -");
        for term in spaced.split_whitespace() {
            let (digits, name) =
                term.split_at(term.find(|c: char| c != '-' && !c.is_ascii_digit()).unwrap_or(term.len()));
            let factor =
                if digits.ends_with(|c: char| c.is_ascii_digit()) { digits.into() } else { format!("{digits}1") };
            if name.is_empty() {
                let constant = number(digits, -LARGEST_CONSTANT..=LARGEST_CONSTANT)?;
                coordinate.constant = coordinate.constant.saturating_add(constant);
            } else {
                coordinate.terms.push((number(&factor, -LARGEST_FACTOR..=LARGEST_FACTOR)?, loop_name(name)?));
            }
        }
        Ok(coordinate)
    }
}

impl fmt::Display for Coordinate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let terms = self.terms.iter().map(|(factor, name)| match factor {
            1 => format!("+{name}"),
            -1 => format!("-{name}"),
            _ => format!("{factor:+}{name}"),
        });
        let constant = (self.constant != 0 || self.terms.is_empty()).then(|| format!("{:+}", self.constant));
        write!(
            formatter,
            "S{}:{}",
            self.statement + 1,
            terms.chain(constant).collect::<String>().trim_start_matches('+')
        )
    }
}
