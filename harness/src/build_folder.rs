//! A private folder that holds a source text and the compiler's output for it.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Error, Scratch};

#[derive(Debug)]
pub(crate) struct BuildFolder(Scratch);

impl BuildFolder {
    pub(crate) fn new(text: &[u8]) -> Result<Self, Error> {
        let write = || {
            let build = Self(Scratch::new()?);
            fs::create_dir_all(build.folder().join("in/its/own/folder"))?;
            fs::write(build.input(), text).map(|()| build)
        };
        write().map_err(Error::io("write to the temporary folder"))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.0.path()
    }

    /// The source file. It is nested deeply, so that `#include "../x.h"` cannot find an unrelated file in the temporary
    /// folder.
    pub(crate) fn input(&self) -> PathBuf {
        self.folder().join("in/its/own/folder/nestune-input.c")
    }

    pub(crate) fn assembly(&self) -> PathBuf {
        self.folder().join("nestune-output.s")
    }

    pub(crate) fn output(&self) -> PathBuf {
        self.folder().join("nestune-output")
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(Error::io("read what the compiler wrote"))
}
