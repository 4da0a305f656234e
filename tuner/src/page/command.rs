//! The command line that makes a run's output again.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Run;

/// It names the compiler, which may have come from `$CC`, and spells out a compilation database's flags. It has no
/// runner: the recipe holds all that was learnt from the target, which may be out of reach by now.
pub(super) fn replay(Run { input, analysis, tuned, .. }: &Run) -> String {
    let mut words: Vec<OsString> = vec!["nestune".into(), "apply".into(), operand(&input.file)];
    let mut option = |name: &str, value: &dyn AsRef<OsStr>| words.extend([name.into(), value.into()]);
    let toolchain = &input.toolchain;
    // A batch's options may name the functions of other files.
    let is_defined = |name: &&String| analysis.program.definitions().iter().any(|function| function.name == **name);
    input.functions.iter().filter(is_defined).for_each(|name| option("--function", name));
    option("--cc", &analysis.compiler.name());
    if toolchain.cflags != "-O2" {
        option("--cflags", &toolchain.cflags);
    }
    toolchain.includes.iter().for_each(|folder| option("-I", &operand(folder)));
    toolchain.defines.iter().for_each(|define| option("-D", define));
    if input.resources.threads > 1 {
        option("--threads", &input.resources.threads.to_string());
    }
    option("-o", &operand(&tuned.output));
    option("--recipe", &tuned.recipe);
    words.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" ")
}

/// So that it is not taken for an option.
fn operand(path: &Path) -> OsString {
    if path.as_os_str().as_bytes().starts_with(b"-") { Path::new(".").join(path).into() } else { path.into() }
}

/// Control characters and bytes that are not UTF-8 would not survive a page, so they are written as escapes.
pub(super) fn quoted(word: &OsStr) -> String {
    let text = word.to_str().filter(|text| !text.contains(char::is_control));
    match text.map(shlex::try_quote) {
        Some(Ok(quoted)) => quoted.into(),
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}
