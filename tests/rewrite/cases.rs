//! Programs in the styles of real projects, and programs that are easy to transform wrongly.

use std::path::Path;

use nestune_transform::recipe::Recipe;

use crate::common;
use crate::fuzz::recipes::random_sections;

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
    for seed in turn..turn + variants {
        let recipe = Recipe::new(settings, random_sections(&program, settings, seed as u64));
        let output = program.rewrite(&recipe, settings).map_err(|error| format!("{recipe}: {error}"))?;
        let fast_runs = common::compare(&source, &output, &builds[seed % builds.len()])
            .map_err(|cause| format!("{recipe}: {cause}"))?;
        if must_transform && fast_runs == 0 {
            return Err(format!("{recipe}: the fast path never ran"));
        }
    }
    Ok(())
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
