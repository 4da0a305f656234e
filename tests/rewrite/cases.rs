//! Programs in the styles of real projects, and programs that are easy to transform wrongly.

use std::path::Path;

use nestune_transform::recipe::Recipe;

use crate::common;
use crate::fuzz::recipes::random_sections;

/// A random recipe may need more scratch memory than is allowed, and then rightly runs the original.
const SPARE_DRAWS: usize = 2;

/// `NESTUNE_VARIANTS` asks for more than one variant of each.
fn check(turn: usize, path: &Path, builds: &[common::Words]) -> Result<(), String> {
    let source = std::fs::read_to_string(path).unwrap();
    let (program, settings) = (common::analyse_kernel(&source), common::native());
    let must_transform = source.starts_with("// expect: transform");
    if program.regions().is_empty() {
        let causes = common::causes(&program);
        return if must_transform || causes.is_empty() { Err(format!("declined: {causes:?}")) } else { Ok(()) };
    }
    let variants = std::env::var("NESTUNE_VARIANTS").map_or(1, |count| count.parse().unwrap());
    let mut fast_runs = 0;
    for seed in turn..turn + variants + SPARE_DRAWS {
        let recipe = Recipe::new(settings, random_sections(&program, settings, seed as u64));
        let output = program.rewrite(&recipe, settings).map_err(|error| format!("{recipe}: {error}"))?;
        fast_runs += common::compare(&source, &output, &builds[seed % builds.len()])
            .map_err(|cause| format!("{recipe}: {cause}"))?;
        if seed + 1 >= turn + variants && (fast_runs > 0 || !must_transform) {
            return Ok(());
        }
    }
    Err("the fast path never ran".into())
}

#[test]
fn traps_keep_their_meaning() {
    let builds = common::builds();
    common::check_each(&common::c_files("cases/traps"), |turn, path| check(turn, path, &builds));
}

/// They are sized for timing, which is too slow under the sanitizers.
#[test]
fn real_kernels_are_transformed() {
    let builds: Vec<_> = common::builds().into_iter().filter(|build| *build != common::SANITIZED).collect();
    common::check_each(&common::c_files("cases/real"), |turn, path| check(turn, path, &builds));
}
