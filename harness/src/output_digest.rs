//! A digest of what a program printed, in bounded memory.

use std::io::{BufRead, BufReader, Read};

use crate::digests::Digests;
use crate::varying_lines::{DifferingLine, differing_lines};

/// How much of the output's start is kept, to quote where two runs differ.
const KEPT_BYTES: usize = 1 << 20;
/// A line longer than this is split into several.
pub(crate) const LONGEST_LINE: u64 = 1 << 16;
const MOST_DIGESTS: usize = 1 << 14;
const QUOTED_CHARACTERS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OutputDigest {
    lines: Digests<MOST_DIGESTS>,
    start: Vec<u8>,
}

impl OutputDigest {
    /// Digests `output`, leaving out each line that contains an `ignored` text.
    pub(crate) fn read(output: impl Read, ignored: &[String]) -> Self {
        let (mut output, mut line) = (BufReader::with_capacity(1 << 16, output), Vec::new());
        let (mut lines, mut start) = (Digests::default(), Vec::new());
        while output.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
            if !is_ignored(&line, ignored) {
                lines.add(&line);
                start.extend(line.iter().take(KEPT_BYTES - start.len()));
            }
            line.clear();
        }
        Self { lines, start }
    }

    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    /// How many positions [`Self::differing_lines`] can give.
    pub(crate) fn compared_lines(&self) -> usize {
        self.lines.positions()
    }

    pub(crate) fn has_as_many_lines(&self, other: &Self) -> bool {
        self.lines.segments() == other.lines.segments()
    }

    /// `None` if one output has more lines, so that they cannot be matched.
    pub(crate) fn differing_lines<'a>(&'a self, other: &'a Self) -> Option<Vec<DifferingLine<'a>>> {
        self.has_as_many_lines(other).then(|| differing_lines([self, other].map(|it| (&it.lines, &it.start[..]))))
    }

    /// The first lines that differ, each in quotes, if they are near the start.
    pub fn difference(&self, other: &Self) -> Option<[String; 2]> {
        let [mut ours, mut theirs] = [self, other].map(|it| it.start.split_inclusive(|&byte| byte == b'\n'));
        let pairs = std::iter::repeat_with(|| [ours.next(), theirs.next()]);
        let pair = pairs.take_while(|pair| *pair != [None, None]).find(|[ours, theirs]| ours != theirs)?;
        Some(pair.map(|line| line.map_or("nothing more".into(), quote)))
    }
}

pub(crate) fn is_ignored(line: &[u8], ignored: &[String]) -> bool {
    ignored.iter().any(|text| String::from_utf8_lossy(line).contains(text))
}

pub(crate) fn quote(line: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(line).trim_end().chars().take(QUOTED_CHARACTERS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ignored_lines_may_differ_however_late() {
        let read = |text: &str| OutputDigest::read(text.as_bytes(), &["took".into()]);
        assert_eq!(read("a\nit took 1 s\nb"), read("a\nit took 22 s\nb"));
        assert_eq!(read("a\nb\n").difference(&read("a\n")), Some(["\"b\"".into(), "nothing more".into()]));
        let long = "x".repeat(2 * KEPT_BYTES);
        assert_ne!(read(&format!("{long}1")), read(&format!("{long}2")));
    }
}
