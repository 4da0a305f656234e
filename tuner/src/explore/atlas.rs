//! Finds the functions that a profile names in the program's files.

use std::path::Path;

use nestune_harness::{Compiler, Frame};
use nestune_transform::{Definition, Location};

use super::baseline::{Baseline, SourceFile};
use crate::analysis::Analysis;
use crate::report::{Place, Refusal};
use crate::{Error, Input, deep_stack};

pub(super) struct Atlas<'a> {
    baseline: &'a Baseline,
    /// For each file; or why it cannot be read.
    definitions: Vec<Result<Vec<Definition>, String>>,
}

impl<'a> Atlas<'a> {
    pub(super) fn new(input: &Input, baseline: &'a Baseline) -> Result<Self, Error> {
        let met: Vec<_> = baseline.stacks.iter().filter_map(|stack| stack.calls.first()?.last()).collect();
        let definitions = deep_stack::map(&baseline.files, |file| {
            if !met.iter().any(|frame| is_in(frame, &file.path)) && !renames_itself(file) {
                return Ok(Ok(Vec::new()));
            }
            let analysis = Analysis::of_functions(input, &baseline.compiler, (&file.path, &file.text), Vec::new());
            Ok(analysis.map(|analysis| analysis.program.definitions().to_vec()).map_err(|error| error.to_string()))
        })?;
        Ok(Self { baseline, definitions })
    }

    /// Of several with its name, the one whose path agrees best.
    pub(super) fn find(&self, frame: &Frame) -> Option<(usize, &Definition)> {
        let files = self.definitions.iter().enumerate();
        let namesakes =
            files.filter_map(|(at, all)| Some((at, all.iter().flatten().find(|it| it.name == frame.function)?)));
        let may_hold = |file: &SourceFile| is_in(frame, &file.path) || renames_itself(file);
        namesakes.filter(|(at, _)| may_hold(&self.baseline.files[*at])).max_by_key(|(at, _)| {
            let theirs = Path::new(&frame.file).iter().rev();
            self.baseline.files[*at].path.iter().rev().zip(theirs).take_while(|(a, b)| a == b).count()
        })
    }

    pub(super) fn refusal(&self, frame: &Frame) -> Refusal {
        let own = self.baseline.files.iter().zip(&self.definitions).find(|(file, _)| is_in(frame, &file.path));
        let (cause, help) = match own {
            Some((_, Err(cause))) => (format!("it is hot, but its file cannot be read: {cause}"), None),
            Some(_) => ("it is hot, but it starts in the middle of a macro".into(), Some("write its head out")),
            None => (
                "it is hot, but it is defined in a file that is only included".into(),
                Some("move it to a file that is given"),
            ),
        };
        let location = Location { file: frame.file.clone(), line: frame.line, column: 1 };
        Refusal { place: Place::at(&frame.function, &location), cause, help: help.map(String::from) }
    }
}

fn is_in(frame: &Frame, path: &Path) -> bool {
    Path::new(&frame.file).file_name() == Compiler::compiled_name(path).file_name()
}

/// A generated file does so with `#line`.
fn renames_itself(file: &SourceFile) -> bool {
    let is_renaming = |rest: &str| rest.starts_with("line") || rest.starts_with(|letter: char| letter.is_ascii_digit());
    directives(&String::from_utf8_lossy(&file.text)).any(is_renaming)
}

/// What follows the `#` of each line that starts with one, in skipped branches too.
pub(super) fn directives(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| Some(line.trim_start().strip_prefix('#')?.trim_start()))
}
