//! The sampler's call stacks, and their resolution to source functions and lines.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::error::describe_ending;
use crate::process::{OutputLimit, Process, deadline_after};
use crate::{Cancel, Error};

pub(crate) const SAMPLES_VARIABLE: &str = "NESTUNE_SAMPLES";
/// The words in one sample: a weight and then the addresses.
const SAMPLE_WORDS: usize = 16;
const ADDR2LINE_LIMIT: Duration = Duration::from_secs(120);
const MOST_ADDR2LINE_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: usize,
}

/// A call stack, with the processor time that was sampled in it.
#[derive(Clone, Debug)]
pub struct Stack {
    pub seconds: f64,
    /// The functions of the machine code, innermost first and without those of libraries. Each entry lists the frames
    /// inlined into a function, innermost first, and then the function itself.
    pub calls: Vec<Arc<[Frame]>>,
    pub leaf: StackLeaf,
}

/// The code that was running.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StackLeaf {
    /// The first of the stack's calls.
    #[default]
    Source,
    /// This function of the executable, which has no line numbers.
    Symbol(String),
    /// Code in a shared library, with the executable's function that called it.
    SharedLibrary { caller: Option<String> },
}

impl Stack {
    /// The innermost function of the executable's machine code, with or without line numbers.
    pub fn symbol(&self) -> Option<&str> {
        match &self.leaf {
            StackLeaf::Source => Some(&self.calls.first()?.last()?.function),
            StackLeaf::Symbol(symbol) => Some(symbol),
            StackLeaf::SharedLibrary { caller } => caller.as_deref(),
        }
    }

    /// Every frame, inlined or not, innermost first.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.calls.iter().flat_map(|call| &**call)
    }
}

/// The seconds sampled at each list of addresses. A list's first address is 0 if the program was in a shared library.
#[derive(Debug, Default)]
pub struct RawStacks(HashMap<Vec<u64>, f64>);

impl RawStacks {
    /// Reads and removes the sampler's file. A program that did not get as far as making it has no samples.
    pub(crate) fn take(path: &Path) -> Result<Self, Error> {
        let read = || -> io::Result<Vec<u8>> {
            let (mut file, mut count) = (File::open(path)?, [0; 8]);
            file.read_exact(&mut count)?;
            let mut bytes = count.to_vec();
            file.take(u64::from_ne_bytes(count).saturating_mul(8 * SAMPLE_WORDS as u64)).read_to_end(&mut bytes)?;
            fs::remove_file(path).map(|()| bytes)
        };
        let bytes = if path.exists() { read().map_err(Error::io("read the profile"))? } else { Vec::new() };
        Ok(Self::parse(&bytes))
    }

    /// Parses the sampler's file, or its first bytes.
    pub(crate) fn parse(bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes.as_chunks().0.iter().skip(1).map(|word| u64::from_ne_bytes(*word)).collect();
        let mut stacks = Self::default();
        for [nanoseconds, addresses @ ..] in words.as_chunks::<SAMPLE_WORDS>().0 {
            let own = addresses.iter().enumerate().filter(|&(at, &address)| at == 0 || address != 0);
            let own = own.map(|(_, &address)| address).collect();
            *stacks.0.entry(own).or_default() += *nanoseconds as f64 * 1e-9;
        }
        stacks
    }
}

/// Resolves one executable's addresses to frames, and caches them.
#[derive(Debug, Default)]
pub(crate) struct Symbolizer(HashMap<u64, Arc<[Frame]>>);

impl Symbolizer {
    /// Resolves the stacks of each run.
    pub(crate) fn symbolize(
        &mut self,
        executable: &Path,
        runs: &[RawStacks],
        cancel: &Cancel,
    ) -> Result<Vec<Vec<Stack>>, Error> {
        let all = runs.iter().flat_map(|run| run.0.keys()).flatten().copied();
        let new: BTreeSet<u64> = all.filter(|address| *address != 0 && !self.0.contains_key(address)).collect();
        if !new.is_empty() {
            self.0.extend(frames_by_address(&addr2line(executable, &new, cancel)?));
        }
        Ok(runs.iter().map(|run| run.0.iter().map(|(addresses, &it)| self.stack(addresses, it)).collect()).collect())
    }

    fn stack(&self, addresses: &[u64], seconds: f64) -> Stack {
        let symbol = |address: &u64| Some(&self.0.get(address)?.last()?.function).filter(|name| *name != "??").cloned();
        let own = |address: &u64| self.0.get(address).filter(|frames| has_lines(frames));
        let leaf = match addresses.first().map(|address| (own(address), symbol(address))) {
            Some((Some(_), _)) => StackLeaf::Source,
            Some((None, Some(symbol))) => StackLeaf::Symbol(symbol),
            _ => StackLeaf::SharedLibrary { caller: addresses.iter().find_map(symbol) },
        };
        Stack { seconds, calls: addresses.iter().filter_map(own).cloned().collect(), leaf }
    }
}

/// Resolves the stacks of each run of one executable, with no cache.
pub(crate) fn symbolize(executable: &Path, runs: &[RawStacks], cancel: &Cancel) -> Result<Vec<Vec<Stack>>, Error> {
    Symbolizer::default().symbolize(executable, runs, cancel)
}

fn addr2line(executable: &Path, addresses: &BTreeSet<u64>, cancel: &Cancel) -> Result<String, Error> {
    let list = executable.with_extension("addresses");
    let start = || {
        fs::write(&list, addresses.iter().map(|address| format!("{address:x}\n")).collect::<String>())?;
        let mut command = Command::new("addr2line");
        command.args(["--addresses", "--functions", "--inlines", "--exe"]).arg(executable).stdin(File::open(&list)?);
        Process::spawn(command, Some(OutputLimit::First(MOST_ADDR2LINE_BYTES)), OutputLimit::First(1000))
    };
    let failure = Error::io("name the profile's functions with addr2line, which comes with binutils");
    let mut process = match start() {
        Ok(process) => process,
        Err(error) => return Err(failure(error)),
    };
    let status = process.wait(deadline_after(ADDR2LINE_LIMIT), cancel)?;
    let (text, complaint) = process.end();
    if !status.is_some_and(|status| status.success()) {
        let ending = status.map_or("gave no answer".into(), describe_ending);
        return Err(failure(io::Error::other(format!("it {ending}: {complaint}"))));
    }
    Ok(String::from_utf8_lossy(&text).into())
}

/// Whether the frames have line numbers. Code that has none was not compiled by nestune.
fn has_lines(frames: &[Frame]) -> bool {
    frames.last().is_some_and(|frame| frame.line > 0 || frame.file.contains('/'))
}

/// Parses addr2line's output. File names are made canonical, since a header has as many names as there are ways to
/// include it.
fn frames_by_address(text: &str) -> HashMap<u64, Arc<[Frame]>> {
    let mut files = HashMap::new();
    let entry = |entry: &str| {
        let lines: Vec<_> = entry.lines().collect();
        let (address, pairs) = lines.split_first()?;
        let frame = |&[function, place]: &[&str; 2]| {
            let (file, line) = place.rsplit_once(':')?;
            // The compiler names a function's clones and split parts by adding a dot and a suffix.
            let function = function.split('.').next()?.into();
            let canonical = || {
                file.starts_with('/')
                    .then(|| fs::canonicalize(file).ok())
                    .flatten()
                    .map_or(file.into(), |path| path.display().to_string())
            };
            let file = files.entry(file.to_owned()).or_insert_with(canonical).clone();
            Some(Frame { function, file, line: line.split(' ').next()?.parse().unwrap_or(0) })
        };
        let frames: Arc<[Frame]> = pairs.as_chunks().0.iter().map(frame).collect::<Option<_>>()?;
        Some((u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()?, frames))
    };
    text.split("\n0x").filter_map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inlined_functions_come_first_and_libraries_are_left_out() {
        let text = "0x0010\ninner\n/a b:c/x.h:3 (discriminator 2)\nouter.part.0\n/a/x.c:9\n\
                    0x0020\n_start\n??:?\n0x0030\nframe_dummy\ncrtstuff.c:?\n";
        let symbolizer = Symbolizer(frames_by_address(text));
        let frame = |function: &str, file: &str, line| Frame { function: function.into(), file: file.into(), line };
        let stack = symbolizer.stack(&[16, 32, 48], 1.0);
        assert_eq!(stack.calls, [[frame("inner", "/a b:c/x.h", 3), frame("outer", "/a/x.c", 9)].into()]);
        assert_eq!(stack.symbol(), Some("outer"));
        assert_eq!(symbolizer.stack(&[32, 16], 1.0).leaf, StackLeaf::Symbol("_start".into()));
        assert_eq!(symbolizer.stack(&[0, 16], 1.0).leaf, StackLeaf::SharedLibrary { caller: Some("outer".into()) });
    }
}
