//! Where a program's files go in the output folder, so that the same command builds them there.

use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};

use super::baseline::Baseline;
use crate::analysis::read;
use crate::output::Destination;
use crate::{Error, Input};

pub(super) struct Layout {
    /// For each source file.
    pub sources: Vec<(PathBuf, Destination)>,
    headers: Vec<(PathBuf, Destination)>,
}

impl Layout {
    /// Names are relative to the deepest folder that holds all the sources, and the headers that they reach by `..`.
    /// Other headers outside it are left for `-I` to find.
    pub(super) fn new(baseline: &Baseline, out_folder: &Path) -> Result<Self, Error> {
        let (mut headers, mut anchors) = (BTreeSet::new(), Vec::new());
        for file in &baseline.files {
            let folder = file.path.parent().unwrap_or(Path::new(""));
            let own = file.object.headers()?;
            let is_relative = |header: &&PathBuf| {
                header.starts_with(folder.join("..")) || header.starts_with(Path::new(".").join(folder).join(".."))
            };
            anchors.extend([&file.path].into_iter().chain(own.iter().filter(is_relative)).map(|path| tidy(path)));
            headers.extend(own.iter().map(|header| tidy(header)));
        }
        let first = anchors.first().cloned().unwrap_or_default();
        let root =
            first.ancestors().skip(1).find(|root| anchors.iter().all(|it| it.starts_with(root))).unwrap_or(&first);

        let sources: Vec<_> = baseline.files.iter().map(|file| tidy(&file.path)).collect();
        headers.retain(|header| header.starts_with(root) && !sources.contains(header));
        let inputs = Input { others: sources.iter().chain(&headers).cloned().collect(), ..Input::new(first.clone()) };
        let place = |path: &PathBuf| {
            let output = out_folder.join(path.strip_prefix(root).unwrap_or(path));
            Ok((Destination::new(&output, &inputs)?, output))
        };
        Ok(Self {
            sources: sources
                .iter()
                .map(|it| place(it).map(|(destination, output)| (output, destination)))
                .collect::<Result<_, Error>>()?,
            headers: headers.iter().map(|it| Ok((it.clone(), place(it)?.0))).collect::<Result<_, Error>>()?,
        })
    }

    pub(super) fn copy_headers(&self) -> Result<(), Error> {
        self.headers.iter().try_for_each(|(header, destination)| destination.write(&read(header)?))
    }
}

/// Absolute, and with no `..`. Links are kept, since a file's includes are found beside its name.
fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        if component == Component::ParentDir {
            tidy.pop();
        } else {
            tidy.push(component);
        }
    }
    tidy
}
