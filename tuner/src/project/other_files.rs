//! Analyses a file again together with the C files whose functions it spends its time in, so that regions can inline those.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use nestune_harness::{Stack, defined_functions, undefined_symbols};
use nestune_transform::Import;
use nestune_transform::front::{FrontError, joined};
use nestune_transform::recipe::is_path_word;
use same_file::is_same_file;

use super::baseline::{Baseline, SourceFile};
use super::build::shown;
use super::source_index::{SourceIndex, counted_frames};
use crate::analysis::Analysis;
use crate::output::recipe_in;
use crate::{Error, Input};

/// The least fraction of the program's time that a file must spend in another for them to be read together.
const LEAST_SHARE: f64 = 0.02;
/// Each file that is read again, and each that is read with it, costs a few runs of the compiler's front end.
const MOST_CALLERS: usize = 4;
const MOST_OTHERS: usize = 6;

/// The time that one file spends in other units.
#[derive(Default)]
struct Calls {
    callers: BTreeSet<String>,
    seconds_by_unit: BTreeMap<usize, f64>,
}

/// A unit, with the path of its source from a calling file's folder.
struct Candidate {
    unit: usize,
    name: String,
}

impl SourceIndex {
    pub(super) fn join_files(&mut self, input: &Input, baseline: &Baseline, stacks: &[Stack]) -> Result<(), Error> {
        let least = LEAST_SHARE * stacks.iter().map(|stack| stack.seconds).sum::<f64>();
        let mut all = Vec::from_iter(self.calls_between_files(baseline, stacks));
        all.iter_mut().for_each(|(_, calls)| calls.seconds_by_unit.retain(|_, seconds| *seconds >= least));
        all.retain(|(_, calls)| !calls.seconds_by_unit.is_empty());
        let seconds = |calls: &Calls| calls.seconds_by_unit.values().sum::<f64>();
        all.sort_by(|a, b| seconds(&b.1).total_cmp(&seconds(&a.1)));
        for (file, calls) in all.into_iter().take(MOST_CALLERS) {
            let candidates = self.candidates(baseline, file, &calls)?;
            self.join(input, baseline, file, candidates)?;
        }
        Ok(())
    }

    fn calls_between_files(&self, baseline: &Baseline, stacks: &[Stack]) -> BTreeMap<usize, Calls> {
        let (mut all, mut files) = (BTreeMap::<_, Calls>::new(), HashMap::new());
        for stack in stacks {
            let (mut inner_units, mut counted) = (BTreeSet::new(), HashSet::new());
            for frame in counted_frames(stack) {
                let Some(at) = *files.entry(frame).or_insert_with(|| self.find(frame).map(|(at, _)| at)) else {
                    continue;
                };
                let file = &self.files[at];
                for &unit in
                    inner_units.iter().filter(|&&unit| unit != file.unit && baseline.is_source_of(file.unit, file))
                {
                    let calls = all.entry(at).or_default();
                    calls.callers.insert(frame.function.clone());
                    if counted.insert((at, unit)) {
                        *calls.seconds_by_unit.entry(unit).or_default() += stack.seconds;
                    }
                }
                inner_units.insert(file.unit);
            }
        }
        all
    }

    /// The hottest first, and then those with the light passes and the helpers that theirs need. Together they are valid C.
    fn candidates(&self, baseline: &Baseline, at: usize, calls: &Calls) -> Result<Vec<Candidate>, Error> {
        let (file, Ok(analysis)) = (&self.files[at], &self.analyses[at]) else { return Ok(Vec::new()) };
        let mut units = Vec::from_iter(calls.seconds_by_unit.keys().copied());
        units.sort_by(|a, b| calls.seconds_by_unit[b].total_cmp(&calls.seconds_by_unit[a]));
        let callees = analysis.program.unknown_callees(&Vec::from_iter(calls.callers.iter().cloned()));
        let of_callees =
            units.iter().filter_map(|&unit| baseline.object_path(unit)).flat_map(|it| undefined_symbols(&it));
        for names in [callees.into_iter().map(String::from).collect(), HashSet::from_iter(of_callees)] {
            let defines = |&unit: &usize| {
                baseline.object_path(unit).is_some_and(|it| !defined_functions(&it).is_disjoint(&names))
            };
            let light = baseline.linked().filter(|unit| *unit != file.unit && !units.contains(unit)).filter(defines);
            units.extend(Vec::from_iter(light));
        }

        let mut found = Vec::<Candidate>::new();
        for unit in units.into_iter().take(MOST_OTHERS) {
            let source = shown(&baseline.build.units[unit].source);
            let Some(name) = path_between(&file.path, &source) else { continue };
            let names: Vec<_> = found.iter().map(|it| it.name.clone()).chain([name.clone()]).collect();
            match analysis.compiler.check(&joined(&file.text, &names)).map_err(Error::from) {
                Ok(()) => found.push(Candidate { unit, name }),
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(_) => {}
            }
        }
        Ok(found)
    }

    /// Leaves out candidates until each of the others is inlined somewhere, and can export what is.
    fn join(&mut self, input: &Input, baseline: &Baseline, at: usize, mut others: Vec<Candidate>) -> Result<(), Error> {
        while !others.is_empty() {
            let (file, names) = (&self.files[at], Vec::from_iter(others.iter().map(|it| it.name.clone())));
            let (compiler, source) = (&baseline.build.units[file.unit].compiler, (&*file.path, &*file.text));
            let mut analysis = match Analysis::of_functions(input, compiler, source, self.selected[at].clone(), &names)
            {
                Ok(analysis) => analysis,
                Err(Error::Transform(nestune_transform::Error::Front(FrontError::CannotJoin { file, .. }))) => {
                    others.retain(|it| it.name != file);
                    continue;
                }
                Err(Error::Interrupted) => return Err(Error::Interrupted),
                Err(_) => break,
            };
            let (program, mut exporters) = (&analysis.program, HashMap::new());
            let imports: Vec<_> = program.regions().iter().flat_map(|it| program.imports(it)).collect();
            for Candidate { unit, name } in others.iter().filter(|_| program.identity().is_some()) {
                let own: Vec<_> = imports.iter().copied().filter(|it| it.file == name).collect();
                exporters.extend(self.exporter(input, baseline, *unit, &own)?.map(|exporter| (name.clone(), exporter)));
            }
            if exporters.len() == others.len() {
                self.exporters.extend(exporters.into_iter().map(|(name, exporter)| ((at, name), exporter)));
                analysis.allow_exports(&Vec::from_iter(self.exported.get(&at).into_iter().flatten().cloned()))?;
                self.analyses[at] = Ok(analysis);
                break;
            }
            others.retain(|it| exporters.contains_key(&it.name));
        }
        Ok(())
    }

    /// The file that a unit compiles, if there are imports from it and it can export them all.
    fn exporter(
        &mut self,
        input: &Input,
        baseline: &Baseline,
        unit: usize,
        imports: &[Import],
    ) -> Result<Option<usize>, Error> {
        let Some(Import { identity, .. }) = imports.first() else { return Ok(None) };
        let Some(at) = self.source_of(input, baseline, unit)? else { return Ok(None) };
        let Ok(analysis) = &mut self.analyses[at] else { return Ok(None) };
        let functions: BTreeSet<_> = imports.iter().map(|it| it.function.to_owned()).collect();
        match analysis.allow_exports(&Vec::from_iter(functions.iter().cloned())) {
            Ok(()) if analysis.program.identity().as_ref() == Some(identity) => {
                self.exported.entry(at).or_default().extend(functions);
                Ok(Some(at))
            }
            Err(Error::Interrupted) => Err(Error::Interrupted),
            _ => Ok(None),
        }
    }

    /// The file that a unit compiles, which is added if it has no hot code. `None` unless this unit alone has it.
    fn source_of(&mut self, input: &Input, baseline: &Baseline, unit: usize) -> Result<Option<usize>, Error> {
        if let Some(known) = self.files.iter().position(|file| baseline.is_source_of(unit, file)) {
            return Ok((self.files[known].unit == unit).then_some(known));
        }
        let file = SourceFile::new(shown(&baseline.build.units[unit].source), baseline.text(unit)?.into(), unit);
        if recipe_in(&file.text).is_some() {
            return Ok(None);
        }
        self.add_cold(input, baseline, file).map(Some)
    }
}

/// The path of `to` from the folder of `from`, if a recipe can hold it. Both are from the current folder.
fn path_between(from: &Path, to: &Path) -> Option<String> {
    let folder = from.parent()?;
    let shared = folder.iter().zip(to).take_while(|(a, b)| a == b).count();
    let parts = folder.iter().skip(shared).map(|_| Some("..")).chain(to.iter().skip(shared).map(|part| part.to_str()));
    let name = parts.collect::<Option<Vec<_>>>()?.join("/");
    (to.is_relative() && is_path_word(&name) && is_same_file(folder.join(&name), to).ok()?).then_some(name)
}
