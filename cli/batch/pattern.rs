//! Names files as `.gitignore` does.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

pub struct Pattern {
    pub text: String,
    /// Canonical.
    base: PathBuf,
    glob: GlobMatcher,
}

impl Pattern {
    /// With a `/` inside, it is from `base`. Without one, it is a name at any depth.
    pub fn new(text: &str, base: &Path) -> Result<Self, String> {
        if text.starts_with('!') {
            return Err(format!("the pattern `{text}` cannot take files back in; for a name, write `\\{text}`"));
        }
        let trimmed = text.trim_end_matches('/');
        let depth = if trimmed.contains('/') { "" } else { "**/" };
        let glob = format!("{depth}{}", trimmed.trim_start_matches("./").trim_start_matches('/'));
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        let glob = glob.map_err(|error| format!("the pattern `{text}` is malformed: {}", error.kind()))?;
        Ok(Self { text: text.into(), base: base.into(), glob: glob.compile_matcher() })
    }

    /// Whether it names this file, or a folder that holds it. The path's folder is canonical.
    pub fn covers(&self, path: &Path) -> bool {
        let is_named = |path: &Path| path != Path::new("") && self.glob.is_match(path);
        path.strip_prefix(&self.base).is_ok_and(|relative| relative.ancestors().any(is_named))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slash_anchors_a_pattern_and_a_folder_covers_its_files() {
        let covered = |text| {
            let pattern = Pattern::new(text, "/p".as_ref()).unwrap();
            ["/p/a.c", "/p/x/a.c", "/p/x/y/b.c", "/q/a.c"].map(|path| u8::from(pattern.covers(path.as_ref())))
        };
        assert_eq!(["a.c", "./a.c", "x/*.c"].map(covered), [[1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]]);
        assert_eq!(["y/", "x/**/*.c", "p"].map(covered), [[0, 0, 1, 0], [0, 1, 1, 0], [0; 4]]);
    }
}
