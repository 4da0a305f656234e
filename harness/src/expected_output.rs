//! The expected output of a program: the original's status, what it prints, and what it does to files.
//!
//! A program may print times and process numbers, and write them to its files and into their names. So whatever differs
//! between runs of the original is left out of the comparison, and no more: a time in a file's first line hides at most
//! that line.
//!
//! Files are compared by name, type, mode and contents. Of a line that varies, [`LeftOut`] says how much is left out; a
//! varying block of a binary file is left out whole. If a name differs, the files are matched by contents and then in
//! the order of their names. If the number of lines or blocks differs, the whole file is left out.

use std::collections::{BTreeMap, HashMap};
use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use crate::error::describe_ending;
use crate::file_changes::{FileChanges, FileDigest};
use crate::output_digest::OutputDigest;
use crate::varying_lines::{LeftOut, VaryingLines};
use crate::{Failure, Run};

/// A timer of a microsecond's work reads zero in many runs. So many runs of the original, or seconds of them, show that
/// it varies.
const ENOUGH_RUNS: (usize, f64) = (16, 10.0);

#[derive(Clone, Debug)]
pub struct ExpectedOutput {
    /// How many runs of the original have been added, and their seconds.
    runs: (usize, f64),
    status: ExitStatus,
    status_varies: bool,
    output: OutputDigest,
    /// The lines of `output` that vary between runs. `None` if the number of lines varies, so that none can be matched.
    varying_lines: Option<VaryingLines>,
    left_out: LeftOut,
    files: FileChanges,
    /// How each file varies between runs, by its path in `files`.
    varying: BTreeMap<PathBuf, Variation>,
    /// Whether a run of the original has had more files than the first.
    may_write_more: bool,
}

/// What has differed in one file between runs of the original.
#[derive(Clone, Debug)]
struct Variation {
    name: bool,
    /// `None` if the file's length, mode or existence varies, so that its segments cannot be matched.
    segments: Option<VaryingLines>,
}

impl Default for Variation {
    fn default() -> Self {
        Self { name: false, segments: Some(VaryingLines::default()) }
    }
}

/// How much of two runs' output is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutputCheck {
    /// The status, and which files are written. A change of rounding need keep no more than those.
    FileNames,
    /// The status, the output and the files' contents. Nothing is quoted, since a program's results may be private.
    Contents,
    /// The same checks as [`Self::Contents`], and a file's differing line is quoted.
    QuotedContents,
}

type ChangedFile<'a> = (&'a PathBuf, &'a FileDigest);

/// A file that the first run changed, one that another run changed, or a matching pair.
enum FileMatch<'a> {
    Missing(ChangedFile<'a>),
    Extra(ChangedFile<'a>),
    Both(ChangedFile<'a>, ChangedFile<'a>),
}

impl ExpectedOutput {
    pub fn new(original: &Run, left_out: LeftOut) -> Self {
        Self {
            runs: (0, 0.0),
            status: original.status,
            status_varies: false,
            output: original.output.clone(),
            varying_lines: Some(VaryingLines::default()),
            left_out,
            files: original.files.clone(),
            varying: BTreeMap::new(),
            may_write_more: false,
        }
    }

    /// Notes what varies in another run of the original.
    pub fn add_original_run(&mut self, original: &Run) {
        self.add_run(original, None);
    }

    /// In a run that is to clear a `suspect`, an output of another length counts only where the suspect's has one too.
    /// It would otherwise end the comparison of that output, and so forgive a difference that it does not explain.
    fn add_run(&mut self, original: &Run, suspect: Option<&Run>) {
        self.runs = (self.runs.0 + 1, self.runs.1 + original.seconds);
        self.status_varies |= original.status != self.status;
        match self.output.differing_lines(&original.output) {
            Some(lines) => self.varying_lines.iter_mut().for_each(|varying| varying.add(&lines, self.left_out)),
            None if suspect.is_some_and(|it| it.output.has_as_many_lines(&self.output)) => {}
            None => self.varying_lines = None,
        }
        let suspect_keeps_layout = |(path, first): ChangedFile| {
            suspect.and_then(|it| it.files.0.get(path)).is_some_and(|it| it.layout() == first.layout())
        };
        for pair in match_files(&self.files, &original.files) {
            match pair {
                FileMatch::Extra(_) => self.may_write_more = true,
                FileMatch::Missing(first) if suspect_keeps_layout(first) => {}
                FileMatch::Both(first, (_, other))
                    if first.1.layout() != other.layout() && suspect_keeps_layout(first) => {}
                FileMatch::Missing((path, _)) => self.varying.entry(path.clone()).or_default().segments = None,
                FileMatch::Both(first, other) if first == other => {}
                FileMatch::Both((path, first), (other_path, other)) => {
                    let variation = self.varying.entry(path.clone()).or_default();
                    variation.name |= path != other_path;
                    match &mut variation.segments {
                        Some(varying) if first.layout() == other.layout() => {
                            varying.add(&first.differing_segments(other), self.left_out);
                        }
                        segments => *segments = None,
                    }
                }
            }
        }
    }

    /// How `run` differs from the original, in words that complete "the program ...".
    pub fn difference(&self, run: &Run, check: OutputCheck) -> Option<Failure> {
        if run.status != self.status && !self.status_varies {
            let usual = describe_ending(self.status);
            return Some(Failure::Crashed(format!("{} where the original {usual}", run.ending())));
        }
        let printed = self.varying_lines.as_ref().filter(|_| check != OutputCheck::FileNames).and_then(|varying| {
            let Some(lines) = self.output.differing_lines(&run.output) else {
                return Some("printed another number of lines".into());
            };
            let line = lines.into_iter().find(|line| !varying.account_for(line))?;
            Some(format!("printed something else in line {}", line.at + 1))
        });
        let written = || match_files(&self.files, &run.files).into_iter().find_map(|pair| self.describe(pair, check));
        printed.or_else(written).map(Failure::Wrong)
    }

    /// Whether the original prints lines that vary, and `run` differs from it only in one more such line.
    pub fn may_be_another_time(&self, run: &Run) -> bool {
        let lines = self.varying_lines.as_ref().zip(self.output.differing_lines(&run.output));
        let is_one_more = lines.is_some_and(|(varying, differing)| {
            !varying.is_empty() && differing.into_iter().filter(|line| !varying.account_for(line)).count() == 1
        });
        let printing_alike = Self { varying_lines: None, ..self.clone() };
        is_one_more && printing_alike.difference(run, OutputCheck::Contents).is_none()
    }

    /// Whether a further run of the original is unlikely to show that anything more varies.
    pub fn has_enough_runs(&self) -> bool {
        self.runs.0 >= ENOUGH_RUNS.0 || self.runs.1 >= ENOUGH_RUNS.1
    }

    /// Compares as [`Self::difference`] does, but runs the original again before it reports wrong output. A rounded
    /// time or a date may have stayed the same in the runs so far.
    pub fn difference_after_rerun<E>(
        &mut self,
        run: &Run,
        check: OutputCheck,
        mut run_original: impl FnMut() -> Result<Run, E>,
    ) -> Result<Option<Failure>, E> {
        while let Some(Failure::Wrong(_)) = self.difference(run, check) {
            self.add_run(&run_original()?, Some(run));
            if self.has_enough_runs() {
                break;
            }
        }
        Ok(self.difference(run, check))
    }

    /// The user's names for the outputs (standard output and files) that are not compared in full.
    pub fn unchecked(&self) -> Vec<String> {
        let output = ("standard output".into(), self.varying_lines.as_ref());
        let files = self.varying.iter().map(|(path, it)| (display_name(path), it.segments.as_ref()));
        let name = |(name, varying): (String, Option<&VaryingLines>)| match varying {
            Some(lines) => (!lines.is_empty()).then_some(name),
            None => Some(format!("{name} (all of it, since its length varies)")),
        };
        [output].into_iter().chain(files).filter_map(name).collect()
    }

    /// Whether any part of the output or of a file is the same in every run.
    pub fn has_stable_output(&self) -> bool {
        let is_stable = |(path, file): ChangedFile| {
            let varying = self.varying.get(path).map_or(Some(0), |it| it.segments.as_ref().map(VaryingLines::len));
            varying.is_some_and(|varying| varying < file.digests.positions())
        };
        self.varying_lines.as_ref().is_some_and(|lines| lines.len() < self.output.compared_lines())
            || self.files.0.iter().any(is_stable)
    }

    fn describe(&self, pair: FileMatch, check: OutputCheck) -> Option<String> {
        let stable = Variation::default();
        let variation = |path| self.varying.get(path).unwrap_or(&stable);
        match pair {
            FileMatch::Extra((path, _)) => {
                (!self.may_write_more).then(|| format!("also changed {}", display_name(path)))
            }
            FileMatch::Missing((path, _)) => {
                variation(path).segments.is_some().then(|| format!("did not change {}", display_name(path)))
            }
            FileMatch::Both((path, _), _) if variation(path).segments.is_none() => None,
            FileMatch::Both((path, _), (other, _)) if path != other && !variation(path).name => {
                Some(format!("changed {} in place of {}", display_name(other), display_name(path)))
            }
            FileMatch::Both(..) if check == OutputCheck::FileNames => None,
            FileMatch::Both((path, first), (_, other)) => {
                let (varying, differing) = (variation(path).segments.as_ref()?, first.differing_segments(other));
                let digest = differing.into_iter().find(|it| !varying.account_for(it)).map(|it| it.at);
                let lines = digest
                    .filter(|_| check == OutputCheck::QuotedContents)
                    .and_then(|at| Some(format!(": {} for {}", other.quote(at)?, first.quote(at)?)));
                (digest.is_some() || first.layout() != other.layout())
                    .then(|| format!("wrote something else to {}{}", display_name(path), lines.unwrap_or_default()))
            }
        }
    }
}

/// Matches the files of two runs by name, then by contents, and the rest in the order of their names.
fn match_files<'a>(first: &'a FileChanges, other: &'a FileChanges) -> Vec<FileMatch<'a>> {
    let (mut unmatched, mut matches, mut missing) = (HashMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    for entry in other.0.iter().rev().filter(|(path, _)| !first.0.contains_key(*path)) {
        unmatched.entry(entry.1).or_default().push(entry);
    }
    for entry in &first.0 {
        match other.0.get_key_value(entry.0).or_else(|| unmatched.get_mut(entry.1)?.pop()) {
            Some(counterpart) => matches.push(FileMatch::Both(entry, counterpart)),
            None => missing.push(entry),
        }
    }
    let mut extra = unmatched.into_values().flatten().collect::<BTreeMap<_, _>>().into_iter();
    matches.extend(
        missing
            .into_iter()
            .map(|entry| extra.next().map_or(FileMatch::Missing(entry), |it| FileMatch::Both(entry, it))),
    );
    matches.extend(extra.map(FileMatch::Extra));
    matches
}

fn display_name(path: &Path) -> String {
    let relative = env::current_dir().ok().and_then(|folder| path.strip_prefix(folder).ok());
    format!("`{}`", relative.filter(|it| !it.as_os_str().is_empty()).unwrap_or(path).display())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Cancel;

    fn run(files: &[(&str, &str)]) -> Run {
        let digest = |&(path, text): &(&str, &str)| {
            let mut file = FileDigest::default();
            file.add_contents(text.as_bytes(), &["progress".into()], &Cancel::default()).unwrap();
            (path.into(), file)
        };
        let (files, (status, output, messages, stacks)) =
            (FileChanges(files.iter().map(digest).collect()), Default::default());
        Run { seconds: 1.0, status, output, files, messages, stacks }
    }

    fn printing(text: &str, file: &str) -> Run {
        Run { output: OutputDigest::read(text.as_bytes(), &[]), ..run(&[("a", file)]) }
    }

    fn verdict(originals: [&[(&str, &str)]; 2], candidate: &[(&str, &str)]) -> String {
        let mut expected = ExpectedOutput::new(&run(originals[0]), LeftOut::Words);
        let failure = expected
            .difference_after_rerun(&run(candidate), OutputCheck::QuotedContents, || Ok::<_, ()>(run(originals[1])))
            .unwrap();
        failure.map_or("same".into(), |failure| failure.to_string())
    }

    #[test]
    fn a_line_that_seldom_varies_is_no_difference_and_hides_no_other() {
        for (candidate, reruns, is_wrong) in [("1\nsum 7\n", 5, false), ("1\nsum 8\n", 10, true)] {
            let (mut expected, mut count) = (ExpectedOutput::new(&run(&[("a", "0\nsum 7\n")]), LeftOut::Words), 0);
            let original = || {
                count += 1;
                Ok::<_, ()>(run(&[("a", if count == 5 { "1\nsum 7\n" } else { "0\nsum 7\n" })]))
            };
            let failure = expected.difference_after_rerun(&run(&[("a", candidate)]), OutputCheck::Contents, original);
            assert_eq!((count, failure.unwrap().is_some()), (reruns, is_wrong));
        }
    }

    #[test]
    fn only_one_printed_line_beside_other_times_may_be_a_time() {
        let mut expected = ExpectedOutput::new(&printing("0\n0\n7\n", "x"), LeftOut::Words);
        assert!(!expected.may_be_another_time(&printing("0\n1\n7\n", "x")));
        expected.add_original_run(&printing("5\n0\n7\n", "x"));
        let runs = [("6\n1\n7\n", "x"), ("6\n1\n8\n", "x"), ("6\n1\n7\n", "y"), ("6\n1\n", "x")];
        assert_eq!(
            runs.map(|(text, file)| expected.may_be_another_time(&printing(text, file))),
            [true, false, false, false]
        );
    }

    #[test]
    fn a_slowed_run_forgives_only_what_it_explains() {
        let is_wrong = |texts: [&str; 3]| {
            [|text| printing(text, ""), |text| printing("", text)].map(|run| {
                let ([first, slowed, changed], check) = (texts, OutputCheck::Contents);
                let mut expected = ExpectedOutput::new(&run(first), LeftOut::Words);
                expected.difference_after_rerun(&run(changed), check, || Ok::<_, ()>(run(slowed))).unwrap().is_some()
            })
        };
        assert_eq!(is_wrong(["sum 7 in 0 us", "sum 7 in 100 us", "sum 7 in 1 us"]), [false; 2]);
        assert_eq!(is_wrong(["sum 7 in 0 us", "sum 7 in 100 us", "sum 8 in 0 us"]), [true; 2]);
        assert_eq!(is_wrong(["sum 7\n", "sum 7\nslow\n", "sum 8\n"]), [true; 2]);
        assert_eq!(is_wrong(["wait\ndone\n", "wait\nwait\ndone\n", "done\n"]), [false; 2]);
    }

    #[test]
    fn a_steady_file_must_stay_as_it_is() {
        let stable = [&[("a", "1\n2\n")][..]; 2];
        assert_eq!(verdict(stable, &[("a", "progress 5%\n1\n2\n")]), "same");
        assert_eq!(verdict(stable, &[("a", "1\n3\n")]), r#"wrote something else to `a`: "3" for "2""#);
        assert_eq!(verdict(stable, &[("a", "1\n")]), "wrote something else to `a`");
        assert_eq!(verdict(stable, &[]), "did not change `a`");
        assert_eq!(verdict(stable, &[("b", "1\n2\n")]), "changed `b` in place of `a`");
        assert_eq!(verdict(stable, &[("a", "1\n2\n"), ("b", "")]), "also changed `b`");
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
        let is_stable = |first, second| {
            let mut expected = ExpectedOutput::new(&run(&[("a", first)]), LeftOut::Words);
            expected.add_original_run(&run(&[("a", second)]));
            expected.has_stable_output()
        };
        assert!(is_stable("sum 7\nat 1\n", "sum 7\nat 2\n"));
        assert!(!is_stable("sum 7 at 1\n", "sum 7 at 2\n") && !is_stable("", ""));
    }

    #[test]
    fn random_names_and_logs_of_any_length_convict_nobody() {
        let originals = [&[("k", "1"), ("q", "2"), ("log", "a\n")][..], &[("z", "1"), ("c", "2"), ("log", "a\nb\n")]];
        assert_eq!(verdict(originals, &[("x", "2"), ("y", "1"), ("log", "")]), "same");
        assert_ne!(verdict(originals, &[("x", "2"), ("y", "3"), ("log", "")]), "same");
    }
}
