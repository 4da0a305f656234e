//! Where a program's files go in the output folder, so that the same command builds them there.

use std::collections::BTreeSet;
use std::path::{self, Component, Path, PathBuf};

use crate::Error;
use crate::analysis::read;
use crate::output::{Destination, Sources, recipe_in, signed_c};
use crate::project::{Baseline, directives};

/// An input, and where its copy goes.
pub(super) struct Placed {
    input: PathBuf,
    pub output: PathBuf,
    destination: Destination,
}

pub(super) struct Layout {
    pub sources: Vec<Placed>,
    headers: Vec<Placed>,
    inputs: Sources,
}

impl Layout {
    /// Names are relative to the deepest folder that holds the sources, the headers that they find by themselves, and
    /// those that a relative `-I` finds under the current folder. Other headers outside it are left for `-I` to find.
    pub(super) fn new(baseline: &Baseline, mut inputs: Sources, out_folder: &Path) -> Result<Self, Error> {
        let sources: Vec<_> = baseline.build.units.iter().map(|unit| tidy(&unit.source)).collect();
        let included =
            baseline.objects.iter().flatten().map(|object| object.headers()).collect::<Result<Vec<_>, _>>()?.concat();
        let is_local = |header: &&PathBuf| header.is_relative() && tidy(header).starts_with(tidy(Path::new(".")));
        let anchors =
            with_neighbours(sources.iter().cloned().chain(included.iter().filter(is_local).map(|it| tidy(it))))?;
        let holds_all = |root: &&Path| anchors.iter().all(|anchor| anchor.starts_with(root));
        let root =
            sources.iter().flat_map(|source| source.ancestors().skip(1)).find(holds_all).unwrap_or(Path::new("/"));

        let all = with_neighbours(anchors.iter().cloned().chain(included.iter().map(|header| tidy(header))))?;
        all.iter().for_each(|file| inputs.add_c(file));
        let copy = |input: &PathBuf| {
            let output = out_folder.join(input.strip_prefix(root).unwrap_or(input));
            Ok(Placed { input: input.clone(), destination: inputs.chosen(&output, Some(input))?, output })
        };
        let headers = all.iter().filter(|header| header.starts_with(root) && !sources.contains(header));
        Ok(Self {
            sources: sources.iter().map(copy).collect::<Result<_, Error>>()?,
            headers: headers.map(copy).collect::<Result<_, Error>>()?,
            inputs,
        })
    }

    /// A source whose place holds the gain of an earlier run.
    pub(super) fn earlier_gain(&self) -> Option<&Path> {
        let is_tuned =
            |placed: &&Placed| placed.destination.present_text().is_some_and(|text| recipe_in(&text).is_some());
        self.sources.iter().find(is_tuned).map(|placed| &*placed.output)
    }

    /// `texts` are in step with the sources.
    pub(super) fn write(&self, texts: Vec<Vec<u8>>) -> Result<(), Error> {
        self.inputs.require_unchanged()?;
        self.sources.iter().chain(&self.headers).try_for_each(|placed| placed.destination.require_still_free())?;
        self.headers.iter().try_for_each(|header| header.destination.write(&read(&header.input)?))?;
        let mut sources = self.sources.iter().zip(texts);
        sources.try_for_each(|(source, text)| source.destination.write(&signed_c(text, &read(&source.input)?)))
    }
}

/// Adds the files that they include by a name relative to themselves, in this build or another.
fn with_neighbours(files: impl Iterator<Item = PathBuf>) -> Result<BTreeSet<PathBuf>, Error> {
    let (mut waiting, mut all): (Vec<_>, _) = (files.collect(), BTreeSet::new());
    while let Some(file) = waiting.pop() {
        if file.is_file() && all.insert(file.clone()) {
            let text = String::from_utf8_lossy(&read(&file)?).into_owned();
            let names = directives(&text)
                .filter_map(|it| it.strip_prefix("include")?.trim_start().strip_prefix('"')?.split('"').next());
            let beside =
                names.filter(|name| Path::new(name).is_relative()).map(|name| tidy(&file.with_file_name(name)));
            waiting.extend(beside);
        }
    }
    Ok(all)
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
