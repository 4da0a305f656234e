//! The lines that differ between runs of the original, and the words in them that do.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::digests::Digests;

/// With fewer significant digits, a time or a share of it may be the same in all of the original's runs.
const TELLING_DIGITS: usize = 4;
/// The units of times and of rates, and their prefixes, in lower case.
const UNITS: &str = "s sec second m min minute h hour hz b bp bit byte op flop cycle cell lup pixel sample";
const PREFIXES: &str = "n u µ μ m k g t ki mi gi ti nano micro milli kilo mega giga";

/// A position at which a run differs from the first. In a binary file it is a block.
pub(crate) struct DifferingLine<'a> {
    pub at: usize,
    /// In the first run and in the other, if both are kept whole.
    pub texts: Option<[&'a [u8]; 2]>,
}

/// Takes the digests and the kept start of the first run's text, and then those of another run's.
pub(crate) fn differing_lines<'a, const MOST: usize>(runs: [(&Digests<MOST>, &'a [u8]); 2]) -> Vec<DifferingLine<'a>> {
    let lines = LazyCell::new(|| runs.map(|(_, start)| Vec::from_iter(start.split_inclusive(|&byte| byte == b'\n'))));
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
            (Some(Some(varying)), Some(texts)) => differs_only_by_times(texts, varying),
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

fn words(text: &[u8]) -> Vec<String> {
    let is_separator = |character: char| !character.is_alphanumeric() && !".%+-".contains(character);
    let text = String::from_utf8_lossy(text).replace(" %", "%");
    text.split(is_separator).filter(|it| !it.is_empty()).map(String::from).collect()
}

/// The positions of the words that differ. `None` if one line has more words, so that they cannot be matched.
fn differing_words(texts: [&[u8]; 2]) -> Option<BTreeSet<usize>> {
    let [first, other] = texts.map(words);
    (first.len() == other.len()).then(|| (0..first.len()).filter(|&at| first[at] != other[at]).collect())
}

/// Whether a line could be the original's with other times, which a faster program may print in another form.
fn differs_only_by_times(texts: [&[u8]; 2], varying: &BTreeSet<usize>) -> bool {
    let [first, other] = texts.map(words);
    let steady = || first.iter().enumerate().filter(|(at, _)| !varying.contains(at));
    if first.len() == other.len() {
        return steady().all(|(at, word)| *word == other[at] || may_become(word, &other[at]));
    }
    // A number has gained or lost a part, as in `1 s 365 ms` or `6,244,140`.
    let mut fixed = steady().map(|(_, word)| word).filter(|it| !is_rounded_fraction(it) && !is_unit(it)).peekable();
    other.iter().all(|word| fixed.next_if_eq(&word).is_some() || is_number(word) || is_unit(word))
        && fixed.next().is_none()
}

/// Whether a word that has not varied may yet depend on a time.
fn may_become(word: &str, other: &str) -> bool {
    let is_rounded = is_rounded_fraction(word) && is_number(other);
    is_rounded && (significant_digits(word) > 0 || is_rounded_fraction(other)) || is_unit(word) && is_unit(other)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit())
}

fn significant_digits(word: &str) -> usize {
    word.bytes().filter(u8::is_ascii_digit).skip_while(|&digit| digit == b'0').count()
}

fn is_rounded_fraction(word: &str) -> bool {
    is_number(word) && word.trim_end_matches('.').contains(['.', '%']) && significant_digits(word) < TELLING_DIGITS
}

fn is_unit(word: &str) -> bool {
    let word = word.trim_end_matches('.').to_lowercase();
    let mut unscaled = PREFIXES.split(' ').filter_map(|prefix| word.strip_prefix(prefix)).chain([&*word]);
    unscaled.any(|name| UNITS.split(' ').any(|unit| name == unit || name.strip_suffix('s') == Some(unit)))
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
            ["error 0.000000 in 0.073458 s", "error 0.000000 in 0.146916 s", "error nan in 0.006412 s"],
            ["error 0.000000 in 0.073458 s", "error 0.000000 in 0.146916 s", "error 0.031250 in 0.006412 s"],
            ["sum 229 took 1 s 365 ms", "sum 229 took 2 s 730 ms", "sum 427 took 120 ms"],
        ] {
            assert!(!is_accounted_for(runs, LeftOut::Words) && is_accounted_for(runs, LeftOut::Line), "{runs:?}");
        }
    }

    #[test]
    fn shares_units_and_padding_may_change_with_a_time() {
        for runs in [
            ["force 1.2345 s (93%) 0.0001", "force 2.4690 s (93%) 0.0001", "force  912.3 ms ( 5%) 0.0000"],
            ["950 MB/s sum 7", "475 MB/s sum 7", "2 GB/s sum 7"],
            ["rate 624,414 items/s sum 7", "rate 312,207 items/s sum 7", "rate 6,244,140 items/s sum 7"],
            ["took 1 s 365 ms", "took 2 s 730 ms", "took 120 ms"],
            ["92.8 milliseconds, 900 B/s", "185.6 milliseconds, 450 B/s", "928.1 microseconds, 88 KiB/s"],
            ["smooth 0.08 s, 100 % of total", "smooth 0.16 s, 100 % of total", "smooth 0.01 s, 87 % of total"],
            ["took 59 s", "took 1 min 58 s", "took no time at all"],
        ] {
            assert!(is_accounted_for(runs, LeftOut::Words), "{runs:?}");
        }
    }
}
