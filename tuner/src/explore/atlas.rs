//! Finds the functions that a profile names in the program's files.

use std::path::Path;

use nestune_harness::Frame;
use nestune_transform::{Definition, Location};

use super::baseline::Baseline;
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
        let mut met: Vec<_> = baseline.stacks.iter().filter_map(|stack| stack.calls.first()?.last()).collect();
        met.sort_by_key(|frame| (&frame.function, &frame.file));
        met.dedup_by_key(|frame| (&frame.function, &frame.file));
        let is_stray = |frame: &Frame| baseline.files.iter().all(|file| !is_in(frame, &file.path));
        let definitions = deep_stack::map(&baseline.files, |file| {
            let text = String::from_utf8_lossy(&file.text);
            if !met.iter().any(|frame| is_in(frame, &file.path) || is_stray(frame) && text.contains(&frame.function)) {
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
        namesakes.max_by_key(|(at, _)| {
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
    Path::new(&frame.file).file_name() == path.file_name()
}
