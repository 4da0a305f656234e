//! Finds the files and the functions that a profile names, and analyses them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use nestune_harness::{Compiler, Frame, Stack, defined_functions};
use nestune_transform::front::stricter_option;
use nestune_transform::{Definition, Location};

use super::Task;
use super::baseline::{Baseline, LEAST_SHARE, SourceFile};
use super::build::shown;
use crate::analysis::{Analysis, read};
use crate::output::recipe_in;
use crate::report::{Place, Refusal};
use crate::{Error, Input, deep_stack};

/// A nest may spend its time in a function that it calls, so a sample counts for so many functions of the machine code.
const DEPTH: usize = 2;
/// A sample counts for the calls that lead to it while they are in no more than so many files.
const MOST_FILES: usize = 2;

pub(super) struct SourceIndex {
    pub files: Vec<SourceFile>,
    /// For each file; or why it cannot be changed.
    pub analyses: Vec<Result<Analysis, Obstacle>>,
    /// For each file, the units that have it as their source or include it.
    pub dependents: Vec<Vec<usize>>,
    /// For a file and one that its recipes name in a `with` clause, the number of that.
    pub exporters: HashMap<(usize, String), usize>,
    /// The functions that a file may be asked to export.
    pub(super) exported: HashMap<usize, BTreeSet<String>>,
    /// For each file, the functions whose regions are wanted.
    pub(super) selected: Vec<Vec<String>>,
    /// For each file, whether its frames may bear another name.
    is_renamed: Vec<bool>,
}

#[derive(Clone)]
pub(super) struct Obstacle {
    cause: String,
    help: Option<&'static str>,
}

/// The frames that a sample counts for.
pub(super) fn near_frames(stack: &Stack) -> impl Iterator<Item = &Frame> {
    stack.calls.iter().take(DEPTH).flat_map(|call| &**call)
}

/// The further frames that lead to a sample, through a few files. A region across calls may be in any of those.
pub(super) fn far_frames(stack: &Stack) -> impl Iterator<Item = &Frame> {
    let mut files = HashSet::new();
    let calls = stack.calls.iter().take_while(move |call| {
        files.extend(call.last().map(|frame| &frame.file));
        files.len() <= MOST_FILES
    });
    calls.skip(DEPTH).flat_map(|call| &**call)
}

/// Innermost first.
pub(super) fn counted_frames(stack: &Stack) -> impl Iterator<Item = &Frame> {
    near_frames(stack).chain(far_frames(stack))
}

impl SourceIndex {
    pub(super) fn new(input: &Input, baseline: &Baseline, stacks: &[Stack], task: Task) -> Result<Self, Error> {
        let total: f64 = stacks.iter().map(|stack| stack.seconds).sum();
        let mut seconds = HashMap::<_, f64>::new();
        for stack in stacks {
            let frames = near_frames(stack).chain(far_frames(stack).filter(|_| task == Task::Tune));
            let functions: HashSet<_> = frames.map(|frame| (&*frame.file, &*frame.function)).collect();
            functions.into_iter().for_each(|function| *seconds.entry(function).or_default() += stack.seconds);
        }
        let is_asked_for = |name: &str| input.functions.iter().any(|it| it == name);
        let is_warm = |(_, name): (&str, &str), seconds: f64| seconds >= LEAST_SHARE * total || is_asked_for(name);
        let met = seconds.iter().filter(|(function, seconds)| task == Task::Explore || is_warm(**function, **seconds));
        let files = met_files(baseline, stacks, &met.map(|((file, _), _)| *file).collect(), task)?;

        let is_renamed: Vec<_> = files.iter().map(|file| renames_itself(&file.text)).collect();
        let dependents = dependents(baseline, &files, task)?;
        let warm_in = |(file, &is_renamed): (&SourceFile, &bool)| {
            let own = seconds.iter().filter(|((name, _), _)| is_renamed || is_named(name, &file.path));
            let names =
                own.filter(|(function, seconds)| is_warm(**function, **seconds)).map(|((_, name), _)| (*name).into());
            Vec::from_iter(BTreeSet::from_iter(names))
        };
        let selected: Vec<_> = files.iter().zip(&is_renamed).map(warm_in).collect();
        let analyses = deep_stack::map(&Vec::from_iter(0..files.len()), |&at| {
            let file = &files[at];
            if task == Task::Tune && recipe_in(&file.text).is_some() {
                let help = Some("to tune it again, restore its original first, as with `git apply -R` on its patch");
                return Ok(Err(Obstacle { cause: "its file is an output of nestune".into(), help }));
            }
            if let Some(obstacle) = stricter_unit(baseline, file, &dependents[at])? {
                return Ok(Err(obstacle));
            }
            if task == Task::Tune && file.path.is_absolute() {
                let (cause, help) =
                    ("its file is outside the current folder", "run nestune in the project's top folder");
                return Ok(Err(Obstacle { cause: cause.into(), help: Some(help) }));
            }
            analyse(input, baseline, file, selected[at].clone())
        })?;
        let mut source_index = Self {
            files,
            analyses,
            dependents,
            exporters: HashMap::new(),
            exported: HashMap::new(),
            selected,
            is_renamed,
        };
        if task == Task::Tune {
            source_index.join_files(input, baseline, stacks)?;
        }
        Ok(source_index)
    }

    /// Adds a C file that has no hot code, and gives its number.
    pub(super) fn add_cold(&mut self, input: &Input, baseline: &Baseline, file: SourceFile) -> Result<usize, Error> {
        self.analyses.push(analyse(input, baseline, &file, Vec::new())?);
        self.dependents.extend(dependents(baseline, std::slice::from_ref(&file), Task::Tune)?);
        self.selected.push(Vec::new());
        self.is_renamed.push(false);
        self.files.push(file);
        Ok(self.files.len() - 1)
    }

    /// Of several with its name, the one whose path agrees best.
    pub(super) fn find(&self, frame: &Frame) -> Option<(usize, &Definition)> {
        let may_hold = |at: &usize| self.is_renamed[*at] || is_named(&frame.file, &self.files[*at].path);
        let namesakes = (0..self.files.len()).filter(may_hold).filter_map(|at| {
            let definitions = self.analyses[at].as_ref().ok()?.program.definitions();
            Some((at, definitions.iter().find(|it| it.name == frame.function)?))
        });
        namesakes.max_by_key(|(at, _)| {
            let theirs = Path::new(&frame.file).iter().rev();
            self.files[*at].canonical.iter().rev().zip(theirs).take_while(|(a, b)| a == b).count()
        })
    }

    /// As [`Self::find`], and also where the frame is in a fragment that its function's body includes.
    pub(super) fn find_definition(&self, frame: &Frame) -> Option<(usize, &Definition)> {
        self.find(frame).or_else(|| {
            let unit = self.files.iter().find(|file| is_named(&frame.file, &file.path))?.unit;
            (0..self.files.len()).filter(|&at| self.files[at].unit == unit).find_map(|at| {
                let definitions = self.analyses[at].as_ref().ok()?.program.definitions();
                Some((at, definitions.iter().find(|it| it.name == frame.function)?))
            })
        })
    }

    /// For a hot function that cannot be changed.
    pub(super) fn refusal(&self, frame: &Frame, task: Task) -> Refusal {
        let own = self.files.iter().zip(&self.analyses).find(|(file, _)| is_named(&frame.file, &file.path));
        let (cause, help) = match (own, task) {
            (Some((_, Err(Obstacle { cause, help }))), _) => (&**cause, *help),
            (Some(_), _) if self.find_definition(frame).is_some() => {
                ("it starts in the middle of a macro", Some("write its head out"))
            }
            (Some(_), _) => ("its definition was not found in the file that has this code", None),
            (None, Task::Explore) => {
                ("it is defined in a file that is only included", Some("`nestune tune --out-dir` takes headers too"))
            }
            (None, Task::Tune) => {
                ("it is defined in a header of the system, or in a file that the build did not compile", None)
            }
        };
        let location = Location { file: shown(frame.file.as_ref()).display().to_string(), line: frame.line, column: 1 };
        let (place, help) = (Place::at(&frame.function, &location), help.map(String::from));
        Refusal { place, cause: format!("it is hot, but {cause}"), help }
    }
}

fn analyse(
    input: &Input,
    baseline: &Baseline,
    file: &SourceFile,
    functions: Vec<String>,
) -> Result<Result<Analysis, Obstacle>, Error> {
    let (compiler, source) = (&baseline.build.units[file.unit].compiler, (&*file.path, &*file.text));
    let analysed = if baseline.is_source_of(file.unit, file) {
        Analysis::of_functions(input, compiler, source, functions, &[])
    } else {
        let unit = baseline.text(file.unit).and_then(|text| Ok((text, baseline.headers(file.unit)?)));
        unit.and_then(|unit| Analysis::of_header(input, compiler, unit, source, functions))
    };
    match analysed {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        analysed => Ok(analysed.map_err(|it| Obstacle { cause: format!("its file cannot be read: {it}"), help: None })),
    }
}

/// A unit that cannot be preprocessed any more, as when its header was temporary, includes nothing.
fn dependents(baseline: &Baseline, files: &[SourceFile], task: Task) -> Result<Vec<Vec<usize>>, Error> {
    let units = Vec::from_iter(0..baseline.build.units.len());
    let headers = deep_stack::map(&units, |&unit| match task {
        Task::Explore => Ok(&[][..]),
        Task::Tune => match baseline.headers(unit) {
            Err(Error::Interrupted) => Err(Error::Interrupted),
            headers => Ok(headers.unwrap_or_default()),
        },
    })?;
    let has =
        |unit: usize, file: &SourceFile| baseline.is_source_of(unit, file) || headers[unit].contains(&file.canonical);
    Ok(files.iter().map(|file| units.iter().copied().filter(|&unit| has(unit, file)).collect()).collect())
}

/// Code for one unit may break a rule of another that has the same file.
fn stricter_unit(baseline: &Baseline, file: &SourceFile, dependents: &[usize]) -> Result<Option<Obstacle>, Error> {
    let own = &baseline.build.units[file.unit];
    let mut seen = HashSet::from([own.compiler.flags_text()]);
    let others = dependents.iter().map(|&unit| &baseline.build.units[unit]);
    for other in others.filter(|other| seen.insert(other.compiler.flags_text())) {
        if let Some(option) =
            stricter_option(&other.compiler.options()?, &own.compiler.options()?, own.compiler.fuses())
        {
            let (other, own) = (other.source.display(), own.source.display());
            let cause = format!("{other} has its file too, and is built as if with {option}, unlike {own}");
            return Ok(Some(Obstacle { cause, help: Some("give both the stricter flags") }));
        }
    }
    Ok(None)
}

/// Each once, with the unit in which its code takes the most time. `met` are their names in the profile.
fn met_files(baseline: &Baseline, stacks: &[Stack], met: &HashSet<&str>, task: Task) -> Result<Vec<SourceFile>, Error> {
    let mut found = Vec::<(SourceFile, [f64; 2])>::new();
    for (unit, object) in baseline.objects.iter().enumerate().filter_map(|(unit, it)| Some((unit, it.as_ref()?))) {
        let (source, text, functions) =
            (&baseline.build.units[unit].source, baseline.text(unit)?, defined_functions(&object.path()));
        let is_met_header = |header: &&PathBuf| task == Task::Tune && met.contains(&*header.to_string_lossy());
        let met_headers: Vec<_> = baseline.headers(unit)?.iter().filter(is_met_header).collect();
        // An included file that is not named as a header may be a fragment of one of the source's functions.
        let has_fragment = met_headers.iter().any(|header| header.extension().is_none_or(|it| it != "h"));
        let is_met = met.iter().any(|name| is_named(name, source)) || renames_itself(text) || has_fragment;
        let path = if task == Task::Tune { shown(source) } else { source.clone() };
        let mut own = Vec::from_iter(is_met.then(|| SourceFile::new(path, text.into(), unit)));
        for header in met_headers {
            own.push(SourceFile::new(shown(header), read(header)?, unit));
        }
        let seconds_where = |holds: &dyn Fn(&Frame) -> bool| -> f64 {
            let is_own = |call: &[Frame]| {
                call.last().is_some_and(|it| functions.contains(&it.function)) && call.iter().any(holds)
            };
            stacks.iter().filter(|stack| stack.calls.iter().take(DEPTH).any(|it| is_own(it))).map(|it| it.seconds).sum()
        };
        for file in own {
            // Two units may have static functions of one name, as when a file is compiled twice. The others then decide.
            let seconds = [seconds_where(&|frame| is_named(&frame.file, &file.path)), seconds_where(&|_| true)];
            match found.iter_mut().find(|(known, _)| known.canonical == file.canonical) {
                Some(known) if seconds > known.1 => *known = (file, seconds),
                Some(_) => {}
                None => found.push((file, seconds)),
            }
        }
    }
    Ok(found.into_iter().map(|(file, _)| file).collect())
}

fn is_named(in_profile: &str, path: &Path) -> bool {
    let name = Path::new(in_profile).file_name();
    // The profile has followed a link.
    let is_target = || path.is_symlink() && path.canonicalize().is_ok_and(|target| target.file_name() == name);
    name == path.file_name() || name == Compiler::compiled_name(path).file_name() || is_target()
}

/// A generated file does so with `#line`.
fn renames_itself(text: &[u8]) -> bool {
    let is_renaming = |rest: &str| rest.starts_with("line") || rest.starts_with(|letter: char| letter.is_ascii_digit());
    directives(&String::from_utf8_lossy(text)).any(is_renaming)
}

/// What follows the `#` of each line that starts with one, in skipped branches too.
pub(crate) fn directives(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| Some(line.trim_start().strip_prefix('#')?.trim_start()))
}
