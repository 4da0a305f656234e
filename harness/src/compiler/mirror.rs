//! Compiles with some headers replaced, and none of the user's files touched.
//!
//! gcc has no option to replace a header, and finds `#include "x.h"` beside the including file before it searches any
//! `-I`. So the project's folders are mirrored in a private one, with a link for each entry but the replaced files, and
//! the search paths are pointed there.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::Compiler;
use crate::{Error, Scratch};

/// The flags that take a folder or a header, in the same word or the next.
const SEARCH_PATH_FLAGS: [&str; 6] = ["-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"];

/// A copy of the project's folders, made of links. All of its paths are canonical.
#[derive(Debug)]
pub(super) struct Mirror {
    scratch: Scratch,
    folders: BTreeSet<PathBuf>,
    pub replaced: Vec<PathBuf>,
}

impl Compiler {
    /// This compiler, with new texts for the `replaced` headers. `included` lists every header that the source
    /// includes, other than the system's.
    pub fn with_headers_replaced(&self, replaced: &[(&Path, &[u8])], included: &[PathBuf]) -> Result<Self, Error> {
        let named = search_paths(&self.flags).map(|(_, _, path)| path).chain([self.source_folder()]);
        let mirror = Mirror::new(replaced, included, named).map_err(Error::io("mirror the project's folders"))?;
        let mut flags = self.flags.clone();
        for (at, flag, path) in search_paths(&self.flags) {
            flags[at] = OsString::from_iter([flag.as_ref(), mirror.redirect(path).as_os_str()]);
        }
        Ok(Self { flags, mirror: Some(Arc::new(mirror)), ..self.clone() })
    }
}

/// Each search path in `flags`: the position of its word, the flag before it in that word, and the path.
fn search_paths(flags: &[OsString]) -> impl Iterator<Item = (usize, &'static str, &Path)> {
    flags.iter().enumerate().filter_map(|(at, word)| {
        if at > 0 && SEARCH_PATH_FLAGS.iter().any(|flag| flags[at - 1] == *flag) {
            return Some((at, "", Path::new(word)));
        }
        let (flag, path) =
            SEARCH_PATH_FLAGS.iter().find_map(|flag| Some((*flag, word.as_bytes().strip_prefix(flag.as_bytes())?)))?;
        (!path.is_empty()).then(|| (at, flag, Path::new(OsStr::from_bytes(path))))
    })
}

impl Mirror {
    fn new<'a>(
        replaced: &[(&Path, &[u8])],
        included: &[PathBuf],
        searched: impl Iterator<Item = &'a Path>,
    ) -> io::Result<Self> {
        let texts = replaced.iter().map(|&(path, text)| Ok((path.canonicalize()?, text)));
        let texts = texts.collect::<io::Result<HashMap<_, _>>>()?;
        let here = Path::new(".").canonicalize()?;
        let holds_all = |folder: &&Path| texts.keys().all(|file| file.starts_with(folder));
        let root = here.ancestors().find(holds_all).expect("`/` holds every canonical path");

        let beside = included.iter().map(|header| Path::new(".").join(header).with_file_name(""));
        let used = beside.chain(searched.map(PathBuf::from)).filter_map(|folder| folder.canonicalize().ok());
        let used: BTreeSet<_> = used.chain(texts.keys().map(|file| file.with_file_name(""))).collect();
        let within = used.iter().filter(|folder| folder.is_dir()).flat_map(|folder| folder.ancestors());
        let folders = within.filter(|folder| folder.starts_with(root)).map(PathBuf::from).collect();

        let mirror = Self { scratch: Scratch::new()?, folders, replaced: texts.keys().cloned().collect() };
        mirror.folders.iter().try_for_each(|folder| mirror.fill(folder, &texts))?;
        // `..` may lead out of the root, whose ancestors can be too large to mirror whole.
        let outside = included.iter().filter_map(|header| header.canonicalize().ok());
        for header in outside.filter(|header| !header.starts_with(root)) {
            let branch = header.ancestors().take_while(|path| !root.starts_with(path)).last();
            branch
                .iter()
                .filter(|it| !mirror.mirrored_path(it).exists())
                .try_for_each(|it| symlink(it, mirror.mirrored_path(it)))?;
        }
        Ok(mirror)
    }

    fn fill(&self, folder: &Path, texts: &HashMap<PathBuf, &[u8]>) -> io::Result<()> {
        fs::create_dir_all(self.mirrored_path(folder))?;
        for entry in fs::read_dir(folder)? {
            let (entry, is_link) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?.is_symlink())))?;
            let target = if is_link { entry.canonicalize().ok() } else { None };
            match target.filter(|target| self.folders.contains(target) || texts.contains_key(target)) {
                Some(target) => symlink(self.mirrored_path(&target), self.mirrored_path(&entry))?,
                None if texts.contains_key(&entry) => fs::write(self.mirrored_path(&entry), texts[&entry])?,
                // gcc would take a precompiled header in place of the new text.
                None if self.folders.contains(&entry) || entry.extension().is_some_and(|it| it == "gch") => {}
                None => symlink(&entry, self.mirrored_path(&entry))?,
            }
        }
        Ok(())
    }

    pub(super) fn root(&self) -> &Path {
        self.scratch.path()
    }

    fn mirrored_path(&self, canonical: &Path) -> PathBuf {
        self.root().join(canonical.strip_prefix("/").expect("a canonical path is absolute"))
    }

    /// The path in the mirror of a mirrored folder, or of a file in one. Any other path is unchanged.
    pub(super) fn redirect(&self, path: &Path) -> PathBuf {
        let is_mirrored = |path: &PathBuf| {
            self.folders.contains(path) || path.is_file() && self.folders.contains(&path.with_file_name(""))
        };
        path.canonicalize().ok().filter(is_mirrored).map_or(path.into(), |canonical| self.mirrored_path(&canonical))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cancel, Toolchain};

    #[test]
    fn a_header_is_replaced_however_it_is_reached() {
        let scratch = Scratch::new().unwrap();
        let root = scratch.path();
        ["src", "include/lib"].iter().for_each(|folder| fs::create_dir_all(root.join(folder)).unwrap());
        symlink("include/lib", root.join("alias")).unwrap();
        fs::write(root.join("include/lib/k.h"), "old\n").unwrap();
        fs::write(root.join("include/lib/all.h"), "#include \"k.h\"\n").unwrap();
        let unit = b"#include <lib/all.h>\n#include \"../include/lib/k.h\"\n#include \"../alias/k.h\"\n";
        let toolchain = Toolchain { includes: vec![root.join("include")], ..Toolchain::default() };
        let compiler = Compiler::new(&toolchain, &root.join("src/a.c"), Cancel::default()).unwrap();
        let included = compiler.headers(unit).unwrap();
        let replacing = compiler.with_headers_replaced(&[(&root.join("include/lib/k.h"), b"new\n")], &included);
        let text = String::from_utf8(replacing.unwrap().preprocess(unit).unwrap()).unwrap();
        assert_eq!(Vec::from_iter(text.lines().filter(|line| ["old", "new"].contains(line))), ["new"; 3]);
        assert_eq!(fs::read(root.join("include/lib/k.h")).unwrap(), b"old\n");
    }
}
