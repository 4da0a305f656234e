//! Digests of the files that a run changed, in bounded memory for each file.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::digests::Digests;
use crate::output_digest::{LONGEST_LINE, is_ignored, quote};
use crate::varying_lines::{DifferingLine, differing_lines};
use crate::{Cancel, Error};

/// A file is text unless it has a null byte within this many bytes of its start. As many bytes of a text are kept for
/// quoting.
const KEPT_BYTES: usize = 1 << 14;
const BLOCK_BYTES: u64 = 64;
const MOST_DIGESTS: usize = 1 << 16;

/// Each directory entry that a run made, changed or removed, by its path on the machine where it ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileChanges(pub(crate) BTreeMap<PathBuf, FileDigest>);

/// A directory entry as a run left it. A text file's segments are its lines; a binary file's are fixed-size blocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FileDigest {
    /// The file type and permissions, or `None` if the entry was removed.
    pub mode: Option<u32>,
    pub digests: Digests<MOST_DIGESTS>,
    start: Vec<u8>,
}

impl FileChanges {
    /// Digests the `changed` entries of the supervisor's report. Lines that contain an `ignored` text are left out.
    pub(crate) fn read(
        changed: Vec<(PathBuf, Option<PathBuf>)>,
        ignored: &[String],
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let read = |(path, now): (PathBuf, Option<PathBuf>)| {
            let written = now.map_or(Ok(FileDigest::default()), |now| FileDigest::read(&now, ignored, cancel));
            cancel.check()?;
            Ok((path, written.map_err(Error::io("read a file that the program wrote"))?))
        };
        BTreeMap::from_iter(changed).into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FileDigest {
    pub(crate) fn with_mode(mode: Option<u32>) -> Self {
        Self { mode, ..Self::default() }
    }

    fn read(path: &Path, ignored: &[String], cancel: &Cancel) -> io::Result<Self> {
        let status = fs::symlink_metadata(path)?;
        let mut written = Self::with_mode(Some(status.mode()));
        if status.is_symlink() {
            written.digests.add(fs::read_link(path)?.as_os_str().as_bytes());
        } else if status.is_file() {
            match File::open(path) {
                // The user could not read this file either, so only its mode is compared.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
                file => written.add_contents(file?, ignored, cancel)?,
            }
        }
        Ok(written)
    }

    pub(crate) fn add_contents(&mut self, contents: impl Read, ignored: &[String], cancel: &Cancel) -> io::Result<()> {
        let (mut contents, mut segment) = (BufReader::with_capacity(KEPT_BYTES, contents), Vec::new());
        let is_text = !contents.fill_buf()?.contains(&0);
        while !cancel.is_cancelled() && !contents.fill_buf()?.is_empty() {
            segment.clear();
            if is_text {
                contents.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut segment)?;
                if is_ignored(&segment, ignored) {
                    continue;
                }
                self.start.extend(segment.iter().take(KEPT_BYTES - self.start.len()));
            } else {
                contents.by_ref().take(BLOCK_BYTES).read_to_end(&mut segment)?;
            }
            self.digests.add(&segment);
        }
        Ok(())
    }

    /// The mode and the number of segments. Two files can be compared segment by segment only if both agree.
    pub(crate) fn layout(&self) -> (Option<u32>, usize) {
        (self.mode, self.digests.segments())
    }

    pub(crate) fn differing_segments<'a>(&'a self, other: &'a Self) -> Vec<DifferingLine<'a>> {
        differing_lines([self, other].map(|it| (&it.digests, &it.start[..])))
    }

    /// The line at position `digest`, in quotes, if it is within the kept start of a text file.
    pub(crate) fn quote(&self, digest: usize) -> Option<String> {
        self.start.split_inclusive(|&byte| byte == b'\n').nth(digest).map(quote)
    }
}
