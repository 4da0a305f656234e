//! Reads the members of a static library, and the functions of an object.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{Object, ObjectKind, ObjectSymbol, ReadCache, ReadRef, SymbolKind};

use crate::Scratch;

/// A static library's members as files, in its order.
#[derive(Debug)]
pub struct ArchiveMembers {
    pub files: Vec<PathBuf>,
    _folder: Scratch,
}

impl ArchiveMembers {
    /// Extracts every member of `archive`. `None` if the file is not an archive, or `is_wanted` holds for no member's
    /// file name.
    pub fn extract(archive: &Path, is_wanted: impl Fn(&OsStr) -> bool) -> io::Result<Option<Self>> {
        let cache = ReadCache::new(File::open(archive)?);
        let Ok(parsed) = ArchiveFile::parse(&cache) else { return Ok(None) };
        let members = parsed.members().collect::<Result<Vec<_>, _>>().map_err(io::Error::other)?;
        let paths: Vec<_> = members.iter().map(|member| Path::new(OsStr::from_bytes(member.name()))).collect();
        if !paths.iter().filter_map(|path| path.file_name()).any(is_wanted) {
            return Ok(None);
        }
        let (folder, mut files) = (Scratch::new()?, Vec::new());
        for (number, (member, path)) in members.iter().zip(paths).enumerate() {
            if member.is_thin() {
                files.push(archive.with_file_name("").join(path));
                continue;
            }
            // Two members may have one name.
            let own = folder.path().join(number.to_string());
            let file = own.join(path.file_name().unwrap_or("member".as_ref()));
            fs::create_dir(own)?;
            fs::write(&file, member.data(&cache).map_err(io::Error::other)?)?;
            files.push(file);
        }
        Ok(Some(Self { files, _folder: folder }))
    }
}

/// The functions that an object file defines, by their names in the source. Empty if the file holds no machine code.
pub fn defined_functions(object: &Path) -> HashSet<String> {
    symbols(object, |symbol| symbol.kind() == SymbolKind::Text && !symbol.is_undefined())
}

/// The names that an object file needs from others.
pub fn undefined_symbols(object: &Path) -> HashSet<String> {
    symbols(object, |symbol| symbol.is_undefined())
}

fn symbols(object: &Path, is_wanted: fn(&object::Symbol) -> bool) -> HashSet<String> {
    let bytes = fs::read(object).unwrap_or_default();
    let Ok(file) = object::File::parse(&*bytes) else { return HashSet::new() };
    file.symbols().filter(is_wanted).filter_map(|symbol| Some(symbol.name().ok()?.split('.').next()?.into())).collect()
}

/// Whether `file` is an object compiled from a C file, or a static library with such a member.
pub fn is_compiled_c(file: &Path) -> bool {
    let Ok(cache) = File::open(file).map(ReadCache::new) else { return false };
    match ArchiveFile::parse(&cache) {
        Ok(archive) => archive.members().flatten().any(|member| member.data(&cache).is_ok_and(names_c_source)),
        Err(_) => names_c_source(&cache),
    }
}

fn names_c_source<'a>(object: impl ReadRef<'a>) -> bool {
    let Ok(file) = object::File::parse(object) else { return false };
    let mut sources = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    file.kind() == ObjectKind::Relocatable && sources.any(|it| it.name().is_ok_and(|name| name.ends_with(".c")))
}
