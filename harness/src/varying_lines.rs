//! The lines that differ between runs of the original, and the words in them that do.

use std::collections::{BTreeMap, BTreeSet};

use crate::digests::Digests;

/// With fewer significant digits, a time or a share of it may be the same in all of the original's runs.
const TELLING_DIGITS: usize = 4;
const SI_PREFIXES: [char; 9] = ['n', 'u', 'µ', 'm', 'k', 'K', 'M', 'G', 'T'];

/// A position at which a run differs from the first. In a binary file it is a block.
pub(crate) struct DifferingLine<'a> {
    pub at: usize,
    /// In the first run and in the other, if both are kept whole.
    pub texts: Option<[&'a [u8]; 2]>,
}

/// Takes the digests and the kept start of the first run's text, and then those of another run's.
pub(crate) fn differing_lines<'a, const MOST: usize>(runs: [(&Digests<MOST>, &'a [u8]); 2]) -> Vec<DifferingLine<'a>> {
    let lines = runs.map(|(_, start)| Vec::from_iter(start.split_inclusive(|&byte| byte == b'\n')));
    let text = |run: usize, at| lines[run].get(at).copied().filter(|line| runs[run].0.holds_only(at, line));
    let line = |at| DifferingLine { at, texts: text(0, at).zip(text(1, at)).map(Into::into) };
    runs[0].0.differing(runs[1].0).map(line).collect()
}

/// How much is left out of a line that varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftOut {
    Line,
    /// Only the words that vary. This needs slowed runs of the original, to show each word that depends on a time.
    Words,
}

/// For each line, the positions of its varying words, or `None` if all of it is left out.
#[derive(Clone, Debug, Default)]
pub(crate) struct VaryingLines(BTreeMap<usize, Option<BTreeSet<usize>>>);

impl VaryingLines {
    pub(crate) fn add(&mut self, lines: &[DifferingLine], left_out: LeftOut) {
        for line in lines {
            let words = line.texts.filter(|_| left_out == LeftOut::Words).and_then(differing_words);
            let known = self.0.entry(line.at).or_insert(Some(BTreeSet::new()));
            *known = known.take().zip(words).map(|(known, more)| known.into_iter().chain(more).collect());
        }
    }

    /// Whether a line differs only where the original's does.
    pub(crate) fn account_for(&self, line: &DifferingLine) -> bool {
        match (self.0.get(&line.at), line.texts) {
            (None, _) => false,
            (Some(Some(varying)), Some(texts)) => differing_words(texts).is_some_and(|it| it.is_subset(varying)),
            (Some(_), _) => true,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Without those that may differ only by a time. `None` if one line has more words, so that they cannot be matched.
fn differing_words(texts: [&[u8]; 2]) -> Option<BTreeSet<usize>> {
    let texts = texts.map(String::from_utf8_lossy);
    let is_separator = |character: char| !character.is_alphanumeric() && !".%+-".contains(character);
    let [first, other] =
        texts.each_ref().map(|text| Vec::from_iter(text.split(is_separator).filter(|it| !it.is_empty())));
    let differs = |&at: &usize| !is_rounded_fraction(first[at]) && unscaled(first[at]) != unscaled(other[at]);
    (first.len() == other.len()).then(|| (0..first.len()).filter(differs).collect())
}

fn is_rounded_fraction(word: &str) -> bool {
    let significant = word.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0');
    let is_fraction =
        word.trim_end_matches('.').contains(['.', '%']) && word.starts_with(|it: char| it.is_ascii_digit());
    is_fraction && significant.count() < TELLING_DIGITS
}

/// A faster program may print a time in another unit.
fn unscaled(word: &str) -> &str {
    word.strip_prefix(SI_PREFIXES).filter(|unit| unit.starts_with(char::is_alphabetic)).unwrap_or(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accounted_for([first, again, changed]: [&str; 3], left_out: LeftOut) -> bool {
        let line = |other: &'_ str| [first.to_owned(), other.to_owned()];
        let [again, changed] = [line(again), line(changed)];
        let [again, changed] = [&again, &changed]
            .map(|texts| DifferingLine { at: 0, texts: Some(texts.each_ref().map(String::as_bytes)) });
        let mut varying = VaryingLines::default();
        varying.add(&[again], left_out);
        varying.account_for(&changed)
    }

    #[test]
    fn a_time_hides_no_result_in_its_line() {
        for runs in [
            ["sum 229 halo 0.0000 s", "sum 229 halo 0.0001 s", "sum 427 halo 0.0000 s"],
            ["t=1.2345,sum=0.5001", "t=2.4690,sum=0.5001", "t=0.7,sum=0.5002"],
            ["12 ms, errors: 0.", "25 ms, errors: 0.", "3 ms, errors: 1."],
            ["0.52 PASS", "1.04 PASS", "0.11 FAIL"],
            ["0.52 ok", "1.04 ok", "0.11 not ok"],
        ] {
            assert!(!is_accounted_for(runs, LeftOut::Words) && is_accounted_for(runs, LeftOut::Line), "{runs:?}");
        }
    }

    #[test]
    fn shares_units_and_padding_may_change_with_a_time() {
        for runs in [
            ["force 1.2345 s (93%) 0.0001", "force 2.4690 s (93%) 0.0001", "force  912.3 ms ( 5%) 0.0000"],
            ["950 MB/s sum 7", "475 MB/s sum 7", "2 GB/s sum 7"],
            ["took 59 s", "took 1 min 58 s", "took no time at all"],
        ] {
            assert!(is_accounted_for(runs, LeftOut::Words), "{runs:?}");
        }
    }
}
