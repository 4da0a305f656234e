//! Finds the C files of a folder, and where their tuned copies go.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use same_file::is_same_file;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

#[derive(Debug, PartialEq, Eq)]
pub struct BatchFile {
    /// Within the folder.
    pub name: PathBuf,
    pub input: PathBuf,
    pub output: PathBuf,
}

/// Every `.c` file under `folder`, in order of name, except earlier outputs: `*.tuned.c` and all of `out_folder`.
/// `is_excluded` is asked of each file and folder.
pub fn batch_files(
    folder: &Path,
    out_folder: &Path,
    is_excluded: impl Fn(&Path) -> bool,
) -> Result<Vec<BatchFile>, Error> {
    fs::read_dir(folder).map_err(|source| Error::Read { path: folder.into(), source })?;
    let is_out_folder = |path: &Path| is_same_file(path, out_folder).unwrap_or(false);
    if is_out_folder(folder) {
        return Err(Error::OutputIsInput { output: out_folder.into(), input: folder.into() });
    }
    let is_wanted = |entry: &DirEntry| {
        entry.depth() == 0 || !(entry.file_type().is_dir() && is_out_folder(entry.path()) || is_excluded(entry.path()))
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry =
            entry.map_err(|error| Error::Read { path: error.path().unwrap_or(folder).into(), source: error.into() })?;
        let name = entry.file_name().as_encoded_bytes();
        if name.ends_with(b".c")
            && !name.ends_with(b".tuned.c")
            // A broken link is kept, to be reported.
            && !entry.path().metadata().is_ok_and(|target| !target.is_file())
            && let Ok(relative) = entry.path().strip_prefix(folder)
        {
            files.push(BatchFile {
                name: relative.into(),
                input: entry.path().into(),
                output: out_folder.join(relative),
            });
        }
    }
    refuse_overwriting(&files)?;
    Ok(files)
}

/// With the inputs inside the output folder, or linked to from it, one file's output can be another's input.
fn refuse_overwriting(files: &[BatchFile]) -> Result<(), Error> {
    let inputs: HashSet<_> = files.iter().filter_map(|file| file.input.canonicalize().ok()).collect();
    for file in files {
        if let Some(input) = file.output.canonicalize().ok().filter(|output| inputs.contains(output)) {
            return Err(Error::OutputIsInput { output: file.output.clone(), input });
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let folder = tempfile::tempdir().unwrap();
        for path in names.iter().map(|name| folder.path().join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        folder
    }

    #[test]
    fn earlier_outputs_are_not_inputs() {
        let folder = folder_with(&["b.c", "b.tuned.c", "b.h", "a/deep.c", "out/b.c", "vendor/c.c"]);
        let (root, out) = (folder.path(), folder.path().join("out"));
        let expected = ["a/deep.c", "b.c"].map(|name| BatchFile {
            name: name.into(),
            input: root.join(name),
            output: out.join(name),
        });
        assert_eq!(batch_files(root, &out, |path| path.ends_with("vendor")).unwrap(), expected);
    }

    #[test]
    fn no_output_lands_on_another_input() {
        let folder = folder_with(&["src/a.c", "src/src/a.c"]);
        assert!(matches!(
            batch_files(&folder.path().join("src"), folder.path(), |_| false),
            Err(Error::OutputIsInput { .. })
        ));
    }
}
