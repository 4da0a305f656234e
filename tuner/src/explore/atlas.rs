//! Finds the functions that a profile names in the program's files.

use std::collections::HashSet;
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
    /// For each file, whether its frames may bear another name.
    is_renamed: Vec<bool>,
}

impl<'a> Atlas<'a> {
    pub(super) fn new(input: &Input, baseline: &'a Baseline) -> Result<Self, Error> {
        let met = baseline.stacks.iter().filter_map(|stack| stack.calls.first()?.last());
        let met: HashSet<_> = met.map(|frame| &frame.file).collect();
        let is_renamed: Vec<_> = baseline.files.iter().map(renames_itself).collect();
        let files: Vec<_> = baseline.files.iter().zip(&is_renamed).collect();
        let definitions = deep_stack::map(&files, |&(file, &is_renamed)| {
            if !is_renamed && !met.iter().any(|name| is_named(name, &file.path)) {
                return Ok(Ok(Vec::new()));
            }
            let analysis = Analysis::of_functions(input, &baseline.compiler, (&file.path, &file.text), Vec::new());
            Ok(analysis.map(|analysis| analysis.program.definitions().to_vec()).map_err(|error| error.to_string()))
        })?;
        Ok(Self { baseline, definitions, is_renamed })
    }

    /// Of several with its name, the one whose path agrees best.
    pub(super) fn find(&self, frame: &Frame) -> Option<(usize, &Definition)> {
        let files = self.definitions.iter().enumerate();
        let namesakes =
            files.filter_map(|(at, all)| Some((at, all.iter().flatten().find(|it| it.name == frame.function)?)));
        let may_hold = |at: usize| self.is_renamed[at] || is_named(&frame.file, &self.baseline.files[at].path);
        namesakes.filter(|(at, _)| may_hold(*at)).max_by_key(|(at, _)| {
            let theirs = Path::new(&frame.file).iter().rev();
            self.baseline.files[*at].path.iter().rev().zip(theirs).take_while(|(a, b)| a == b).count()
        })
    }

    pub(super) fn refusal(&self, frame: &Frame) -> Refusal {
        let own = self.baseline.files.iter().zip(&self.definitions).find(|(file, _)| is_named(&frame.file, &file.path));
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

fn is_named(in_profile: &str, path: &Path) -> bool {
    Path::new(in_profile).file_name() == Compiler::compiled_name(path).file_name()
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
