//! The files that a program's arguments name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

/// The file that an argument such as `in.dat` or `--input=in.dat` names, after the text that precedes it.
pub fn file_named_by(argument: &OsStr) -> Option<(&OsStr, &Path)> {
    let bytes = argument.as_bytes();
    let starts = [0].into_iter().chain(bytes.iter().position(|&byte| byte == b'=').map(|at| at + 1));
    let mut splits = starts.map(|at| (OsStr::from_bytes(&bytes[..at]), Path::new(OsStr::from_bytes(&bytes[at..]))));
    // The kernel's files describe the machine that reads them.
    splits.find(|(_, path)| path.is_file() && !path.starts_with("/proc") && !path.starts_with("/sys"))
}

/// A file that a program on another machine needs.
pub(super) struct InputFile<'a> {
    pub file: &'a Path,
    /// The path of the remote copy, from the program's working folder.
    pub copy: PathBuf,
    /// The argument, rewritten to name the copy.
    pub argument: OsString,
}

impl<'a> InputFile<'a> {
    /// The file that `argument` names, if any. A file under the current folder keeps its name, so an argument that only
    /// happens to name one is unharmed.
    pub(super) fn for_argument(position: usize, argument: &'a OsStr) -> Option<Self> {
        let (option, file) = file_named_by(argument)?;
        let is_inside = file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let copy =
            if is_inside { file.into() } else { Path::new(&format!("../argument-{position}")).join(file.file_name()?) };
        Some(Self { file, argument: OsString::from_iter([option, copy.as_os_str()]), copy })
    }
}
