//! Files that appear whole or not at all, and never in place of an input.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Input};

/// A place where an output may be written.
pub(crate) struct Destination(PathBuf);

impl Destination {
    /// Finds out now, before any long work, whether `path` can be written. Makes its folder if need be.
    pub(crate) fn new(path: &Path, input: &Input) -> Result<Self, Error> {
        if let Some(source) = input.sources().find(|source| same_file::is_same_file(source, path).unwrap_or(false)) {
            return Err(Error::OutputIsInput { output: path.into(), input: source.into() });
        }
        Self::of_our_own(path)
    }

    /// For a name that nestune chose, in a folder of its own.
    pub(crate) fn of_our_own(path: &Path) -> Result<Self, Error> {
        let destination = Self(path.into());
        destination.prepare().map_err(|source| destination.failure(source))?;
        Ok(destination)
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        self.stream(|out| out.write_all(bytes))
    }

    pub(crate) fn stream(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Error> {
        self.replace(fill).map_err(|source| self.failure(source))
    }

    fn prepare(&self) -> io::Result<()> {
        match fs::metadata(&self.0) {
            Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(existing) if !existing.is_file() => Ok(()),
            _ => fs::create_dir_all(self.folder()).and_then(|()| self.draft()).map(drop),
        }
    }

    fn replace(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        // Renaming onto a device or a pipe, such as /dev/stdout, would destroy it.
        if fs::metadata(&self.0).is_ok_and(|existing| !existing.is_file()) {
            return fill(&mut File::create(&self.0)?);
        }
        let mut buffered = BufWriter::new(self.draft()?);
        fill(&mut buffered)?;
        let draft = buffered.into_inner()?;
        draft.as_file().sync_all()?;
        draft.persist(&self.0)?;
        Ok(())
    }

    fn draft(&self) -> io::Result<NamedTempFile> {
        let ordinary = Permissions::from_mode(0o666); // Less the umask.
        tempfile::Builder::new().prefix(".nestune").permissions(ordinary).tempfile_in(self.folder())
    }

    fn folder(&self) -> &Path {
        self.0.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn failure(&self, source: io::Error) -> Error {
        Error::Write { path: self.0.clone(), source }
    }
}

/// `NAME.tuned.c` beside `NAME.c`.
pub fn default_output(input: &Path) -> PathBuf {
    input.with_extension("tuned.c")
}
