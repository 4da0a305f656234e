//! What a program that is run many times gets as its standard input.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use tempfile::{NamedTempFile, TempPath};

use crate::failure::{Failure, Status};

/// A copy, since a pipe can be read only once. Our own input is taken unasked only if it is a file, which cannot block.
pub fn copy(given: Option<&Path>) -> Result<Option<TempPath>, Failure> {
    let copy = |source: &mut dyn Read| -> io::Result<_> {
        let mut file = NamedTempFile::new()?;
        io::copy(source, &mut file).map(|_| Some(file.into_temp_path()))
    };
    let copied = match given {
        None if !fs::metadata("/dev/stdin").is_ok_and(|input| input.is_file()) => Ok(None),
        Some(path) if path != Path::new("-") => File::open(path).and_then(|mut file| copy(&mut file)),
        _ => copy(&mut io::stdin()),
    };
    let name = given.unwrap_or(Path::new("-")).display();
    copied.map_err(|error| Failure::new(Status::Failed, format!("cannot read the program's input {name}: {error}")))
}
