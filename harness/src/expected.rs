//! The expected output of a program: the original's status, what it prints, and what it does to files.
//!
//! A program may print times and process numbers, and write them to its files and into their names. So whatever differs
//! between runs of the original is left out of the comparison, and no more: a time in a file's first line hides only
//! that line.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::changes::{Changes, Written};
use crate::error::describe_ending;
use crate::transcript::Transcript;
use crate::{Failure, Run};

#[derive(Clone, Debug)]
pub struct Expected {
    status: ExitStatus,
    status_varies: bool,
    output: Transcript,
    /// The lines of `output` that vary between runs. `None` if the number of lines varies, so that none can be matched.
    varying_lines: Option<BTreeSet<usize>>,
    files: Changes,
    /// How each file varies between runs, by its path in `files`.
    varying: BTreeMap<PathBuf, Variation>,
    /// Whether a run of the original has had more files than the first.
    may_write_more: bool,
}

/// What has differed in one file between runs of the original.
#[derive(Clone, Debug, Default)]
struct Variation {
    name: bool,
    /// Whether the file's length, mode or existence varies, so that its segments cannot be matched.
    shape: bool,
    digests: BTreeSet<usize>,
}

/// How much of two runs' output is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The status, and which files are written. A change of rounding need keep no more than those.
    Names,
    /// The status, the output and the files' contents. Nothing is quoted, since a program's results may be private.
    Contents,
    /// The same checks as [`Self::Contents`], and a file's differing line is quoted.
    Quoted,
}

type Entry<'a> = (&'a PathBuf, &'a Written);

/// A file that the first run changed, one that another run changed, or a matching pair.
enum Pair<'a> {
    Missing(Entry<'a>),
    Extra(Entry<'a>),
    Both(Entry<'a>, Entry<'a>),
}

impl Expected {
    pub fn new(original: &Run) -> Self {
        Self {
            status: original.status,
            status_varies: false,
            output: original.output.clone(),
            varying_lines: Some(BTreeSet::new()),
            files: original.files.clone(),
            varying: BTreeMap::new(),
            may_write_more: false,
        }
    }

    /// Notes what varies in another run of the original.
    pub fn learn(&mut self, original: &Run) {
        self.status_varies |= original.status != self.status;
        let lines = self.varying_lines.take().zip(original.output.differing_lines(&self.output));
        self.varying_lines = lines.map(|(known, more)| known.into_iter().chain(more).collect());
        for pair in pairs(&self.files, &original.files) {
            match pair {
                Pair::Extra(_) => self.may_write_more = true,
                Pair::Missing((path, _)) => self.varying.entry(path.clone()).or_default().shape = true,
                Pair::Both(first, other) if first == other => {}
                Pair::Both((path, first), (other_path, other)) => {
                    let variation = self.varying.entry(path.clone()).or_default();
                    variation.name |= path != other_path;
                    variation.shape |= first.shape() != other.shape();
                    variation.digests.extend(first.digests.differing(&other.digests));
                }
            }
        }
    }

    /// How `run` differs from the original, in words that complete "the program ...".
    pub fn difference(&self, run: &Run, detail: Detail) -> Option<Failure> {
        if run.status != self.status && !self.status_varies {
            let usual = describe_ending(self.status);
            return Some(Failure::Crashed(format!("{} where the original {usual}", run.ending())));
        }
        let printed = self.varying_lines.as_ref().filter(|_| detail != Detail::Names).and_then(|varying| {
            let Some(lines) = run.output.differing_lines(&self.output) else {
                return Some("printed another number of lines".into());
            };
            let line = lines.into_iter().find(|line| !varying.contains(line))?;
            Some(format!("printed something else in line {}", line + 1))
        });
        let written = || pairs(&self.files, &run.files).into_iter().find_map(|pair| self.describe(pair, detail));
        printed.or_else(written).map(Failure::Wrong)
    }

    /// Compares as [`Self::difference`] does, but runs the original once more before it reports wrong output. A rounded
    /// time or a date may have stayed the same in the runs so far.
    pub fn judge<E>(
        &mut self,
        run: &Run,
        detail: Detail,
        run_original: impl FnOnce() -> Result<Run, E>,
    ) -> Result<Option<Failure>, E> {
        if let Some(Failure::Wrong(_)) = self.difference(run, detail) {
            self.learn(&run_original()?);
        }
        Ok(self.difference(run, detail))
    }

    /// The user's names for the outputs (standard output and files) that are not compared in full.
    pub fn unchecked(&self) -> Vec<String> {
        let output_varies = self.varying_lines.as_ref().is_none_or(|lines| !lines.is_empty());
        let files = self.varying.iter().filter(|(_, it)| it.shape || !it.digests.is_empty());
        output_varies.then(|| "standard output".into()).into_iter().chain(files.map(|(path, _)| name(path))).collect()
    }

    /// Whether any part of the output or of a file is the same in every run.
    pub fn has_steady_results(&self) -> bool {
        let is_steady = |(path, written): Entry| {
            let varying = self.varying.get(path).map_or(Some(0), |it| (!it.shape).then_some(it.digests.len()));
            varying.is_some_and(|varying| varying < written.digests.positions())
        };
        self.varying_lines.as_ref().is_some_and(|lines| lines.len() < self.output.compared_parts())
            || self.files.0.iter().any(is_steady)
    }

    fn describe(&self, pair: Pair, detail: Detail) -> Option<String> {
        let steady = Variation::default();
        let variation = |path| self.varying.get(path).unwrap_or(&steady);
        match pair {
            Pair::Extra((path, _)) => (!self.may_write_more).then(|| format!("also changed {}", name(path))),
            Pair::Missing((path, _)) => (!variation(path).shape).then(|| format!("did not change {}", name(path))),
            Pair::Both((path, _), _) if variation(path).shape => None,
            Pair::Both((path, _), (other, _)) if path != other && !variation(path).name => {
                Some(format!("changed {} in place of {}", name(other), name(path)))
            }
            Pair::Both(..) if detail == Detail::Names => None,
            Pair::Both((path, first), (_, other)) => {
                let digest = first.digests.differing(&other.digests).find(|at| !variation(path).digests.contains(at));
                let lines = digest
                    .filter(|_| detail == Detail::Quoted)
                    .and_then(|at| Some(format!(": {} for {}", other.quote(at)?, first.quote(at)?)));
                (digest.is_some() || first.shape() != other.shape())
                    .then(|| format!("wrote something else to {}{}", name(path), lines.unwrap_or_default()))
            }
        }
    }
}

/// Matches the files of two runs by name, then by contents, and the rest in the order of their names.
fn pairs<'a>(first: &'a Changes, other: &'a Changes) -> Vec<Pair<'a>> {
    let (mut unmatched, mut pairs, mut missing) = (HashMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for entry in other.0.iter().rev().filter(|(path, _)| !first.0.contains_key(*path)) {
        unmatched.entry(entry.1).or_default().push(entry);
    }
    for entry in &first.0 {
        match other.0.get_key_value(entry.0).or_else(|| unmatched.get_mut(entry.1)?.pop()) {
            Some(counterpart) => pairs.push(Pair::Both(entry, counterpart)),
            None => missing.push(entry),
        }
    }
    let mut extra = unmatched.into_values().flatten().collect::<BTreeMap<_, _>>().into_iter();
    pairs
        .extend(missing.into_iter().map(|entry| extra.next().map_or(Pair::Missing(entry), |it| Pair::Both(entry, it))));
    pairs.extend(extra.map(Pair::Extra));
    pairs
}

fn name(path: &Path) -> String {
    let relative = env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok());
    format!("`{}`", relative.filter(|it| !it.as_os_str().is_empty()).unwrap_or(path).display())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cancel;

    fn run(files: &[(&str, &str)]) -> Run {
        let written = |&(path, text): &(&str, &str)| {
            let mut written = Written::default();
            written.add_contents(text.as_bytes(), &["progress".into()], &Cancel::default()).unwrap();
            (path.into(), written)
        };
        let (files, (status, output, messages, stacks)) =
            (Changes(files.iter().map(written).collect()), Default::default());
        Run { seconds: 1.0, status, output, files, messages, stacks }
    }

    fn verdict(originals: [&[(&str, &str)]; 2], candidate: &[(&str, &str)]) -> String {
        let mut expected = Expected::new(&run(originals[0]));
        let failure = expected.judge(&run(candidate), Detail::Quoted, || Ok::<_, ()>(run(originals[1]))).unwrap();
        failure.map_or("same".into(), |failure| failure.to_string())
    }

    #[test]
    fn a_steady_file_must_stay_as_it_is() {
        let steady = [&[("a", "1\n2\n")][..]; 2];
        assert_eq!(verdict(steady, &[("a", "progress 5%\n1\n2\n")]), "same");
        assert_eq!(verdict(steady, &[("a", "1\n3\n")]), r#"wrote something else to `a`: "3" for "2""#);
        assert_eq!(verdict(steady, &[("a", "1\n")]), "wrote something else to `a`");
        assert_eq!(verdict(steady, &[]), "did not change `a`");
        assert_eq!(verdict(steady, &[("b", "1\n2\n")]), "changed `b` in place of `a`");
        assert_eq!(verdict(steady, &[("a", "1\n2\n"), ("b", "")]), "also changed `b`");
    }

    #[test]
    fn a_time_or_a_process_number_hides_only_itself() {
        let text = [&[("a.10", "at 1\nsum 7\n")][..], &[("a.11", "at 2\nsum 7\n")]];
        assert_eq!(verdict(text, &[("a.9", "at 345\nsum 7\n")]), "same");
        assert_ne!(verdict(text, &[("a.9", "at 3\nsum 8\n")]), "same");

        let binary = |stamp: u8, last: u8| format!("{stamp}{}{last}", "\0".repeat(1000));
        let [first, second, same, wrong] = [binary(1, 7), binary(2, 7), binary(3, 7), binary(3, 8)];
        assert_eq!(verdict([&[("a", &first)], &[("a", &second)]], &[("a", &same)]), "same");
        assert_ne!(verdict([&[("a", &first)], &[("a", &second)]], &[("a", &wrong)]), "same");
    }

    #[test]
    fn a_file_whose_every_line_varies_is_no_result() {
        let is_steady = |first, second| {
            let mut expected = Expected::new(&run(&[("a", first)]));
            expected.learn(&run(&[("a", second)]));
            expected.has_steady_results()
        };
        assert!(is_steady("sum 7\nat 1\n", "sum 7\nat 2\n"));
        assert!(!is_steady("sum 7 at 1\n", "sum 7 at 2\n") && !is_steady("", ""));
    }

    #[test]
    fn random_names_and_logs_of_any_length_convict_nobody() {
        let originals = [&[("k", "1"), ("q", "2"), ("log", "a\n")][..], &[("z", "1"), ("c", "2"), ("log", "a\nb\n")]];
        assert_eq!(verdict(originals, &[("x", "2"), ("y", "1"), ("log", "")]), "same");
        assert_ne!(verdict(originals, &[("x", "2"), ("y", "3"), ("log", "")]), "same");
    }
}
