//! Reads a recipe's text.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::{
    Assumption, Coordinate, Flags, FlagsError, LoopName, Recipe, RegionName, SizeRange, Stamp, Step, VERSION,
    is_path_word,
};
use crate::settings::UnknownName;

const LARGEST_TILE: u32 = 1 << 20;
const LONGEST_PERIOD: u32 = 1 << 24;
const LARGEST_FACTOR: u32 = 64;
const LANES: [u32; 6] = [2, 4, 8, 16, 32, 64];
const LARGEST_PAD: u32 = 4096;
const LARGEST_SKEW: i32 = 16;
pub const MOST_THREADS: u32 = 1024;
const MOST_SCRATCH: u64 = 1 << 50;
const MOST_ITERATIONS: u64 = 1 << 50;
const FURTHEST_PREFETCH: u32 = 1 << 16;
const LARGEST_TESTED_FACTOR: u32 = i16::MAX as u32;
const MOST_CLAUSES: usize = 100_000;

const FORMS: [&str; 38] = [
    "target ISA",
    "fp MODE",
    "with FILE",
    "export FUNCTION",
    "compile FUNCTION SETTING ...",
    "in FUNCTION",
    "source STAMP",
    "assume NAME=VALUE",
    "when SIZE=FIRST..LAST",
    "at S1",
    "interchange LOOP LOOP",
    "order LOOP LOOP ...",
    "tile LOOP=SIZE ...",
    "block NAME=SIZE [inside LOOP] [modulo PERIOD] S1:COORDINATE ...",
    "fuse S1:LOOP S2:LOOP ...",
    "distribute LOOP",
    "sequence S1 S2 ...",
    "skew LOOP OUTER FACTOR",
    "unroll LOOP FACTOR",
    "jam LOOP FACTOR",
    "vectorize LOOP [LANES]",
    "search",
    "split LOOP",
    "align LOOP",
    "parallel LOOP THREADS",
    "scratch BYTES",
    "least ITERATIONS|SIZE=N",
    "dense PERCENT",
    "exact",
    "approximate",
    "factors LIMIT",
    "autovectorize",
    "optimize SETTING ...",
    "prefetch LOOP ITERATIONS",
    "pack ARRAY before LOOP [along LOOP]",
    "pad ARRAY ELEMENTS",
    "fold ARRAY",
    "deinterleave ARRAY",
];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("cannot read `{clause}` in the recipe: {cause}")]
pub struct RecipeError {
    clause: String,
    cause: ClauseError,
}

/// Why one clause of a recipe cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum ClauseError {
    #[error("it has over {MOST_CLAUSES} clauses")]
    TooManyClauses,
    #[error("this nestune reads recipes up to {VERSION}")]
    NewerVersion,
    #[error("a clause starts with one of {}", FORMS.map(keyword).join(", "))]
    UnknownKeyword,
    #[error("its form is `{0}`")]
    WrongForm(&'static str),
    #[error(transparent)]
    UnknownName(#[from] UnknownName),
    #[error(transparent)]
    Flags(#[from] FlagsError),
    #[error("`{0}` has settings already")]
    RepeatedFunction(String),
    #[error("`{0}` is not a relative path made of letters, digits and `_.+-/`")]
    NotPath(String),
    #[error("pragmas, `avx2` and `noinline` are only for `compile`")]
    OnlyForCompile,
    #[error("`{word}` is not a number from {least} to {greatest}")]
    NotNumber { word: String, least: String, greatest: String },
    #[error("`{0}` is not a number of lanes; they are 2, 4, 8, 16, 32 and 64")]
    NotLanes(String),
    #[error("`{0}` is not a name")]
    NotName(String),
    #[error("`{0}` is not an array's name")]
    NotArrayName(String),
    #[error("`{0}` is not a statement; they are S1, S2 and so on")]
    NotStatement(String),
    #[error("`{0}` is not a coordinate, such as `S2:2t+i-1`")]
    NotCoordinate(String),
    #[error("`{0}` is not a size and a number, like n=8")]
    NotLeastSize(String),
    #[error("`{0}` is not a range like n=64..511, n=..63 or n=512..")]
    NotRange(String),
    #[error("`{0}` is not an assumption like step=1, gap=32.., to-from=0 or callback=function")]
    NotAssumption(String),
    #[error("`{0}` holds no size")]
    EmptyRange(String),
    #[error("`{0}` is not a stamp of eight hexadecimal digits")]
    NotStamp(String),
}

/// The first word of one of [`FORMS`].
fn keyword(form: &str) -> &str {
    form.split_once(' ').map_or(form, |(first, _)| first)
}

impl FromStr for Recipe {
    type Err = RecipeError;

    fn from_str(text: &str) -> Result<Self, RecipeError> {
        let mut recipe = Self::default();
        for (count, clause) in clauses(text).enumerate() {
            let words: Vec<&str> = clause.split_whitespace().collect();
            let read = if count < MOST_CLAUSES { recipe.add(&words) } else { Err(ClauseError::TooManyClauses) };
            read.map_err(|cause| RecipeError { clause: words.join(" "), cause })?;
        }
        Ok(recipe)
    }
}

fn clauses(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '\r']).flat_map(|line| without_comment(line).split(';'))
}

/// A line without its comment. A `#` inside a word is part of a region's name.
fn without_comment(line: &str) -> &str {
    let starts_word = |at: &usize| !line[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '_' || c == '$');
    &line[..line.match_indices('#').map(|(at, _)| at).find(starts_word).unwrap_or(line.len())]
}

impl Recipe {
    /// Whether the text has no clause at all, not even a version.
    pub fn is_blank(text: &str) -> bool {
        clauses(text).all(|clause| clause.trim().is_empty())
    }

    fn add(&mut self, words: &[&str]) -> Result<(), ClauseError> {
        match *words {
            [] | [VERSION] => {}
            [version] if version.strip_prefix('v').is_some_and(|number| number.parse::<u32>().is_ok()) => {
                return Err(ClauseError::NewerVersion);
            }
            ["target", isa] => self.isa = Some(isa.parse()?),
            ["fp", fp] => self.fp = Some(fp.parse()?),
            ["with", path] if !is_path_word(path) => return Err(ClauseError::NotPath(path.into())),
            ["with", path] if self.other_files.iter().any(|known| known == path) => {}
            ["with", path] => self.other_files.push(path.into()),
            ["export", name] if self.exports.iter().any(|known| known == name) => {}
            ["export", name] => self.exports.push(identifier(name)?),
            ["compile", name, _, ..] if self.functions.iter().any(|(known, _)| known == name) => {
                return Err(ClauseError::RepeatedFunction(name.into()));
            }
            ["compile", name, _, ..] => self.functions.push((identifier(name)?, words[2..].join(" ").parse()?)),
            ["in", name] => self.sections.push((Some(region(name)?), Vec::new())),
            _ => match self.sections.last_mut() {
                Some((_, steps)) => steps.push(step(words)?),
                None => self.sections.push((None, vec![step(words)?])),
            },
        }
        Ok(())
    }
}

fn step(words: &[&str]) -> Result<Step, ClauseError> {
    let factor = |word| number(word, 1..=LARGEST_FACTOR);
    let coordinates = |words: &[&str]| words.iter().map(|word| Coordinate::read(word)).collect::<Result<Vec<_>, _>>();
    Ok(match *words {
        ["source", stamp] => Step::Source(Stamp::read(stamp)?),
        ["assume", assumption] => Step::Assume(Assumption::read(assumption)?),
        ["when", range] => Step::When(SizeRange::read(range)?),
        ["at", name] => Step::At(statement(name)?),
        ["interchange", first, second] => Step::Interchange(loop_name(first)?, loop_name(second)?),
        ["order", _, _, ..] => Step::Order(words[1..].iter().map(|word| loop_name(word)).collect::<Result<_, _>>()?),
        ["tile", _, ..] if words[1..].iter().all(|word| word.contains('=')) => {
            let sizes = words[1..].iter().filter_map(|word| word.split_once('='));
            let read = |(name, size)| Ok((loop_name(name)?, number(size, 1..=LARGEST_TILE)?));
            Step::Tile(sizes.map(read).collect::<Result<_, ClauseError>>()?)
        }
        ["block", sized, _, ..] if sized.contains('=') => {
            let (name, size) = sized.split_once('=').expect("the arm's guard found an `=`");
            let (inside, rest) = match words[2..] {
                ["inside", outer, _, ..] => (Some(loop_name(outer)?), &words[4..]),
                _ => (None, &words[2..]),
            };
            let (period, rest) = match rest {
                ["modulo", period, _, ..] => (Some(number(period, 2..=LONGEST_PERIOD)?), &rest[2..]),
                _ => (None, rest),
            };
            Step::Block {
                name: identifier(name)?,
                size: number(size, 1..=LARGEST_TILE)?,
                inside,
                period,
                coordinates: coordinates(rest)?,
            }
        }
        ["fuse", _, ..] => Step::Fuse(coordinates(&words[1..])?),
        ["fold", array] => Step::Fold(array_name(array)?),
        ["deinterleave", array] => Step::Deinterleave(array_name(array)?),
        ["parallel", name, threads] => Step::Parallel(loop_name(name)?, number(threads, 1..=MOST_THREADS)?),
        ["scratch", bytes] => Step::Scratch(number(bytes, 0..=MOST_SCRATCH)?),
        ["least", bound] if bound.contains('=') => {
            let Ok(SizeRange { size, first: Some(first), .. }) = SizeRange::read(&format!("{bound}..")) else {
                return Err(ClauseError::NotLeastSize(bound.into()));
            };
            Step::LeastSize(size, first)
        }
        ["dense", percent] => Step::Dense(number(percent, 1..=100)?),
        ["least", iterations] => Step::Least(number(iterations, 0..=MOST_ITERATIONS)?),
        ["approximate"] => Step::Approximate,
        ["factors", limit] => Step::Factors(number(limit, 1..=LARGEST_TESTED_FACTOR)?),
        ["exact"] => Step::Exact,
        ["autovectorize" | "autovectorise"] => Step::Autovectorize,
        ["optimize" | "optimise", _, ..] => match words[1..].join(" ").parse::<Flags>()? {
            flags if flags == flags.for_region() => Step::Optimize(flags),
            _ => return Err(ClauseError::OnlyForCompile),
        },
        ["prefetch", name, distance] => Step::Prefetch(loop_name(name)?, number(distance, 1..=FURTHEST_PREFETCH)?),
        ["align", name] => Step::Align(loop_name(name)?),
        ["split", name] => Step::Split(loop_name(name)?),
        ["sequence", _, _, ..] => {
            Step::Sequence(words[1..].iter().map(|word| statement(word)).collect::<Result<_, _>>()?)
        }
        ["distribute", name] => Step::Distribute(loop_name(name)?),
        ["skew", skewed, by, factor] => Step::Skew {
            skewed: loop_name(skewed)?,
            by: loop_name(by)?,
            factor: number(factor, -LARGEST_SKEW..=LARGEST_SKEW)?,
        },
        ["unroll", name, times] => Step::Unroll(loop_name(name)?, factor(times)?),
        ["jam", name, times] => Step::Jam(loop_name(name)?, factor(times)?),
        ["vectorize" | "vectorise", name] => Step::Vectorize(loop_name(name)?, None),
        ["vectorize" | "vectorise", name, lanes] => {
            let count = lanes.parse().ok().filter(|count| LANES.contains(count));
            Step::Vectorize(loop_name(name)?, Some(count.ok_or_else(|| ClauseError::NotLanes(lanes.into()))?))
        }
        ["search"] => Step::VectorizeSearches,
        ["pack", array, "before", before] | ["pack", array, "before", before, "along", _] => Step::Pack {
            array: array_name(array)?,
            before: loop_name(before)?,
            along: words.get(5).map(|word| loop_name(word)).transpose()?,
        },
        ["pad", array, elements] => Step::Pad(array_name(array)?, number(elements, 1..=LARGEST_PAD)?),
        _ => {
            return Err(match FORMS.into_iter().find(|form| words.first() == Some(&keyword(form))) {
                Some(form) => ClauseError::WrongForm(form),
                None => ClauseError::UnknownKeyword,
            });
        }
    })
}

pub(super) fn number<T: FromStr + PartialOrd + Display>(
    word: &str,
    range: RangeInclusive<T>,
) -> Result<T, ClauseError> {
    let value = word.parse().ok().filter(|value| range.contains(value));
    value.ok_or_else(|| ClauseError::NotNumber {
        word: word.into(),
        least: range.start().to_string(),
        greatest: range.end().to_string(),
    })
}

fn identifier(word: &str) -> Result<String, ClauseError> {
    let valid = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
    if valid { Ok(word.into()) } else { Err(ClauseError::NotName(word.into())) }
}

pub(super) fn array_name(word: &str) -> Result<String, ClauseError> {
    let word = word.replace("->", ".");
    if super::array_word(&word) == word { Ok(word) } else { Err(ClauseError::NotArrayName(word)) }
}

pub(super) fn statement(word: &str) -> Result<usize, ClauseError> {
    let number = word.strip_prefix('S').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
    number.ok_or_else(|| ClauseError::NotStatement(word.into()))
}

fn region(word: &str) -> Result<RegionName, ClauseError> {
    let (function, ordinal) = word.split_once('#').unwrap_or((word, "1"));
    Ok(RegionName { function: identifier(function)?, ordinal: number(ordinal, 1..=MOST_CLAUSES)? })
}

pub(super) fn loop_name(word: &str) -> Result<LoopName, ClauseError> {
    let (name, around) = match word.split_once('@') {
        Some((name, around)) => (name, Some(statement(around)?)),
        None => (word, None),
    };
    let (counter, level) = name.split_once('.').unwrap_or((name, "0"));
    Ok(LoopName { counter: identifier(counter)?, level: number(level, 0..=LARGEST_FACTOR)?, around })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_step_prints_as_it_was_read() {
        let text = "v1; target avx2; fp fma; compile g O3 unroll=4; in f; optimize peel; at S2; interchange i j@S3; order k.1 i j; tile i=8 j.1=4; \
                    distribute i; in f#2; source 00c0ffee; skew j i -1; unroll k 4; jam i 6; vectorize j; pack m.data before i.2 along j; \
                    pack b before i; pad a 8; split j; parallel i.1 2; scratch 0; block b=32 S1:2t+i.1-1 S2:-i S3:0; \
                    block c=8 inside t@S1 S1:y-1..y+2 S2:t+g.e[1]-3; fuse S1:y S4:i+1 S5:e[2]; fold m.data; deinterleave p; \
                    least 256; least m.rows=8; dense 12; factors 64; exact; autovectorize; prefetch j 64; align j; when n=..-1; when m.rows=2..9; when n=3..";
        assert_eq!(text.parse::<Recipe>().unwrap().to_string(), text);
    }

    #[test]
    fn a_file_may_have_lines_and_comments() {
        let recipe: Recipe = "# by hand; really\r\nin f#2 # the second\n  unroll k 4;\n\n".parse().unwrap();
        assert_eq!(recipe.to_string(), "v1; in f#2; unroll k 4");
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("tile i 8", "its form is `tile LOOP=SIZE ...`"),
            ("tile i=0", "`0` is not a number from 1 to 1048576"),
            ("frobnicate i", "a clause starts with one of target,"),
            ("when n=9..2", "holds no size"),
            ("when n=9", "like n=64..511"),
            ("compile f O4", "`O4` is not one of O3,"),
            ("compile f unroll=2 unroll=4", "already set"),
            ("optimize avx2", "only for `compile`"),
            ("block b=4 S1:y+1..y", "is not a coordinate"),
            ("block b=4 S1:y..x", "is not a coordinate"),
            ("fuse S1:y S2:2a[1]", "is not a coordinate"),
            ("v2", "reads recipes up to v1"),
            ("at S0", "is not a statement"),
            ("pad a*/ 8", "is not an array's name"),
            ("target mmx", "`mmx` is not one of portable, sse2"),
        ] {
            let message = text.parse::<Recipe>().unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
