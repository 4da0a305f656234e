//! Each file in `tests/filetests` is a C program whose comments say what must happen to it.
//!
//! - `// recipe: TEXT` is applied. The output must print what the original does, and its fast path must run.
//! - `// refused: TEXT` is part of the message that refuses the recipe. Applied unchecked, it must give a wrong result.
//! - `// inapplicable` says that the refused recipe has no unchecked form.
//! - `// declined: TEXT` is part of the reason for leaving a nest alone.
//! - `// model: TEXT` is part of the region's outline, or of what its guard assumes. There may be several.
//! - `// guarded` says that the result must be wrong when the guard's tests are ignored.
//!
//! A file without `main` defines `call(n, m, p)`, for the driver in `common/drive.h`.

use std::path::Path;

use nestune_transform::recipe::Recipe;
use nestune_transform::{Program, Selection};

use crate::common::{self, PLAIN};

const MAIN: &str = "int main(void) { drive(\"call\", call, 37); return 0; }\n";

/// Makes every guard accept every call.
fn without_guards(output: &[u8]) -> String {
    let mut is_in_guard = false;
    let edit = |line: &str| {
        is_in_guard = line.contains("_guard(struct") || is_in_guard && line != "}";
        let line = if is_in_guard {
            line.replace("return 0;", "{}").replace("return nt_fits", "return 1")
        } else {
            line.into()
        };
        line + "\n"
    };
    String::from_utf8_lossy(output).lines().map(edit).collect()
}

fn require_wrong(program: &Program, output: impl AsRef<[u8]>) -> Result<(), String> {
    match (common::run(program.source(), &PLAIN), common::run(output, &PLAIN)) {
        (Ok(expected), Ok(got)) if got.printed != expected.printed => Ok(()),
        (Ok(_), Err(common::Failure::Crash(_))) => Ok(()),
        (_, Err(failure)) | (Err(failure), _) => Err(failure.to_string()),
        _ => Err("the result is right even with the check bypassed".into()),
    }
}

fn check(turn: usize, path: &Path) -> Result<(), String> {
    let text = std::fs::read_to_string(path).unwrap();
    let all_said = |name: &'static str| {
        text.lines().filter_map(move |line| Some(line.strip_prefix("// ")?.strip_prefix(name)?.trim()))
    };
    let said = |name| all_said(name).next();
    let source = if text.contains("int main(") { text.clone() } else { format!("{text}{MAIN}") };
    let recipe: Recipe = said("recipe:").unwrap_or_default().parse().map_err(|error| format!("{error}"))?;
    let named = recipe.sections.iter().map(|(name, _)| name.as_ref().map_or("kernel", |name| &name.function));
    let functions = named.chain(recipe.sections.is_empty().then_some("kernel")).map(String::from).collect();
    let program = common::analyse(&source, &Selection::Functions(functions)).map_err(|error| error.to_string())?;
    let causes = common::causes(&program).join("\n");
    if let Some(cause) = said("declined:") {
        return if causes.contains(cause) { Ok(()) } else { Err(format!("declined otherwise: {causes}")) };
    }
    let model = program.regions().iter().flat_map(|region| [region.outline(), region.assumptions()].concat());
    let model = model.collect::<Vec<_>>().join("\n");
    if let Some(missing) = all_said("model:").find(|expected| !model.contains(expected)) {
        return Err(format!("the model lacks `{missing}`:\n{model}\n{causes}"));
    }
    let output = match (program.rewrite(&recipe, common::native()), said("refused:")) {
        (Ok(output), None) => output,
        (Err(error), Some(cause)) if error.to_string().contains(cause) => {
            let unchecked =
                said("inapplicable").is_none().then(|| program.rewrite_unchecked(&recipe, common::native()));
            return unchecked.map_or(Ok(()), |output| require_wrong(&program, output.unwrap()));
        }
        (Err(error), _) => return Err(format!("{error}\n{causes}")),
        (Ok(_), Some(_)) => return Err("it was not refused".into()),
    };
    let builds = common::builds();
    let is_thorough = std::env::var_os("NESTUNE_FILETEST").is_some();
    for build in if is_thorough { &builds } else { &builds[turn % builds.len()..][..1] } {
        if common::compare(&source, &output, build)? == 0 {
            return Err("the fast path never ran".into());
        }
    }
    said("guarded").map_or(Ok(()), |_| require_wrong(&program, without_guards(&output)))
}

/// Files take the compilers in turn. `NESTUNE_FILETEST=FILE` runs one file under them all.
#[test]
fn filetests_hold() {
    let only = std::env::var_os("NESTUNE_FILETEST").map(|path| vec![path.into()]);
    common::check_each(&only.unwrap_or_else(|| common::c_files("filetests")), check);
}
