//! `nestune.toml`: the settings of all files, those of some, and the files to leave out.

use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

use super::pattern::Pattern;
use super::settings::{Settings, words};
use crate::failure::{Failure, Status};

const NAME: &str = "nestune.toml";
const FORMAT: i64 = 1;

#[derive(Default)]
pub struct Configuration {
    pub shared: Settings,
    pub excluded: Vec<Pattern>,
    pub is_one_program: bool,
    /// In the order of the file.
    pub sections: Vec<(Pattern, Settings)>,
}

/// The one in the folder, or else in the nearest above it. The folder is canonical.
pub fn nearest(folder: &Path) -> Option<PathBuf> {
    let path = folder.ancestors().map(|folder| folder.join(NAME)).find(|path| path.exists())?;
    let relative = env::current_dir().ok().and_then(|here| Some(path.strip_prefix(here).ok()?.to_owned()));
    Some(relative.unwrap_or(path))
}

impl Configuration {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let folder = path.with_file_name("");
        let read = fs::read_to_string(path).and_then(|text| Ok((text, Path::new(".").join(&folder).canonicalize()?)));
        let (text, base) =
            read.map_err(|error| Failure::new(Status::Failed, format!("cannot read {}: {error}", path.display())))?;
        Self::parse(&text, &folder, &base)
            .map_err(|cause| Failure::new(Status::WrongUsage, format!("in {}: {}", path.display(), cause.trim_end())))
    }

    /// `base` is the canonical form of `folder`.
    fn parse(text: &str, folder: &Path, base: &Path) -> Result<Self, String> {
        let mut table: Table = text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        if let Some(format) = table.remove("format").filter(|format| *format != Value::Integer(FORMAT)) {
            return Err(format!("it has format {format}, and this nestune reads format {FORMAT}"));
        }
        let excluded = table.remove("exclude").map_or(Some(Vec::new()), |value| words(&value));
        let excluded = excluded.ok_or("`exclude` must be a list of patterns")?;
        let is_one_program = table.remove("one-program").map_or(Some(false), |value| value.as_bool());
        let form = || "each file's settings go under a heading like [files.\"gemm.c\"], with the quotes".to_owned();
        let section = |(pattern, settings): (&String, &Value)| {
            let settings = settings.as_table().filter(|settings| !settings.contains_key("c")).ok_or_else(form)?;
            let settings =
                Settings::from_table(settings, folder).map_err(|cause| format!("for `{pattern}`, {cause}"))?;
            Ok::<_, String>((Pattern::new(pattern, base)?, settings))
        };
        let files = table.remove("files").unwrap_or(Table::new().into());
        Ok(Self {
            shared: Settings::from_table(&table, folder)?,
            excluded: excluded.iter().map(|text| Pattern::new(text, base)).collect::<Result<_, _>>()?,
            is_one_program: is_one_program.ok_or("`one-program` must be true or false")?,
            sections: files.as_table().ok_or_else(form)?.iter().map(section).collect::<Result<_, _>>()?,
        })
    }
}
