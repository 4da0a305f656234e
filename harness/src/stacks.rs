//! The sampler's call stacks, in the names of the source.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use crate::process::{Keep, Process, deadline_after, describe_ending};
use crate::{Cancel, Error};

pub(crate) const VARIABLE: &str = "NESTUNE_SAMPLES";
/// A weight and the addresses.
const SAMPLE_WORDS: usize = 16;
const NAMING_LIMIT: Duration = Duration::from_secs(120);
const MOST_NAME_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: String,
    pub file: String,
    pub line: usize,
}

/// Where some of the processor's time went.
#[derive(Clone, Debug)]
pub struct Stack {
    pub seconds: f64,
    /// The functions of the machine code, innermost first and without those of libraries. Each lists those that were
    /// inlined into it, innermost first, and then itself.
    pub calls: Vec<Arc<[Frame]>>,
}

impl Stack {
    /// Innermost first, inlined or not.
    pub fn frames(&self) -> impl Iterator<Item = &Frame> {
        self.calls.iter().flat_map(|call| &**call)
    }
}

/// The seconds at each list of addresses.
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
        Ok(Self::of(&bytes))
    }

    /// From the start of the sampler's file.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        let words: Vec<_> = bytes.as_chunks().0.iter().skip(1).map(|word| u64::from_ne_bytes(*word)).collect();
        let mut stacks = Self::default();
        for [nanoseconds, addresses @ ..] in words.as_chunks::<SAMPLE_WORDS>().0 {
            let own = addresses.iter().copied().filter(|&address| address != 0).collect();
            *stacks.0.entry(own).or_default() += *nanoseconds as f64 * 1e-9;
        }
        stacks
    }
}

/// The stacks of each run of one executable.
pub(crate) fn name(executable: &Path, runs: &[RawStacks], cancel: &Cancel) -> Result<Vec<Vec<Stack>>, Error> {
    let addresses: BTreeSet<u64> = runs.iter().flat_map(|run| run.0.keys()).flatten().copied().collect();
    let list = executable.with_extension("addresses");
    let start = || {
        fs::write(&list, addresses.iter().map(|address| format!("{address:x}\n")).collect::<String>())?;
        let mut command = Command::new("addr2line");
        command.args(["--addresses", "--functions", "--inlines", "--exe"]).arg(executable).stdin(File::open(&list)?);
        Process::spawn(command, Some(Keep::First(MOST_NAME_BYTES)), Keep::First(1000))
    };
    let failure = Error::io("name the profile's functions with addr2line, which comes with binutils");
    let mut process = match start() {
        Ok(process) => process,
        Err(error) => return Err(failure(error)),
    };
    let status = process.wait(deadline_after(NAMING_LIMIT), cancel)?;
    let (text, complaint) = process.end();
    if !status.is_some_and(|status| status.success()) {
        let ending = status.map_or("gave no answer".into(), describe_ending);
        return Err(failure(io::Error::other(format!("it {ending}: {complaint}"))));
    }
    let frames = frames_by_address(&String::from_utf8_lossy(&text));
    let stack = |(addresses, &seconds): (&Vec<u64>, &f64)| Stack {
        seconds,
        calls: addresses.iter().filter_map(|address| frames.get(address)).cloned().collect(),
    };
    Ok(runs.iter().map(|run| run.0.iter().map(stack).collect()).collect())
}

/// Leaves out code with no line numbers, which is not the user's.
fn frames_by_address(text: &str) -> HashMap<u64, Arc<[Frame]>> {
    let entry = |entry: &str| {
        let lines: Vec<_> = entry.lines().collect();
        let (address, pairs) = lines.split_first()?;
        let frame = |&[function, place]: &[&str; 2]| {
            let (file, line) = place.rsplit_once(':')?;
            // The compiler's copies and parts of a function have its name before a dot.
            let function = function.split('.').next()?.into();
            Some(Frame { function, file: file.into(), line: line.split(' ').next()?.parse().unwrap_or(0) })
        };
        let frames: Arc<[Frame]> = pairs.as_chunks().0.iter().map(frame).collect::<Option<_>>()?;
        let is_own = frames.last().is_some_and(|frame| frame.line > 0 || frame.file.contains('/'));
        Some((u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()?, frames)).filter(|_| is_own)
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
        let frames = frames_by_address(text);
        let frame = |function: &str, file: &str, line| Frame { function: function.into(), file: file.into(), line };
        assert_eq!(frames.len(), 1);
        assert_eq!(*frames[&16], [frame("inner", "/a b:c/x.h", 3), frame("outer", "/a/x.c", 9)]);
    }
}
