//! The second C file of a program whose kernels call functions that are compiled apart.

use std::fs;
use std::path::Path;

use nestune_transform::{Error, Program, Recipe, Selection};
use tempfile::TempDir;

use crate::common::{self, Cpp};

const NAME: &str = "other.c";

pub struct OtherFile {
    folder: TempDir,
    text: String,
}

impl OtherFile {
    pub fn new(text: String) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(NAME), &text).unwrap();
        Self { folder, text }
    }

    pub fn path(&self) -> String {
        self.folder.path().join(NAME).display().to_string()
    }

    /// The main file, read together with this one.
    pub fn analyse(&self, source: Vec<u8>, command: &[&str], selection: &Selection) -> Result<Program, Error> {
        let command = [command, &["-iquote", self.folder.path().to_str().unwrap()]].concat();
        Program::analyse_with(Path::new("test.c"), source, &Cpp(&command), selection, &[NAME.into()])
    }

    /// The path of a copy that exports all that the main file's regions inline.
    pub fn exporting_to(&self, importer: &Program, command: &[&str]) -> String {
        let imports = importer.regions().iter().flat_map(|region| importer.imports(region));
        let recipe: Recipe = imports.map(|it| format!("export {};", it.function)).collect::<String>().parse().unwrap();
        let own = Program::analyse(Path::new(NAME), self.text.clone().into(), &Cpp(command), &Selection::Among(vec![]));
        let (mut own, path) = (own.unwrap(), self.folder.path().join("exporting.c"));
        own.allow_exports(&recipe.exports, &Cpp(command)).unwrap();
        fs::write(&path, own.rewrite(&recipe, common::native()).unwrap()).unwrap();
        path.display().to_string()
    }
}
