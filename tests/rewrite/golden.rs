//! Each pass of the back end has `tests/golden/PASS.c`, with a recipe in its first line, and `PASS.ir`, the IR after it.
//!
//! `NESTUNE_UPDATE=1 cargo test --test rewrite golden` writes the `.ir` files. Read their diff before committing it.
// The IR's first line has the size of `long double` and the sign of `char`.
#![cfg(target_arch = "x86_64")]

use std::fs;
use std::path::Path;

use nestune_transform::codegen::{pass_names, run_pass};

use crate::common;

fn check(number: usize, path: &Path) -> Result<(), String> {
    let (passes, source) = (pass_names(), fs::read_to_string(path).map_err(|error| error.to_string())?);
    let recipe = source.lines().next().and_then(|line| line.strip_prefix("// recipe:")).ok_or("it has no recipe")?;
    let (program, recipe) = (common::analyse_kernel(&source), recipe.parse().map_err(|error| format!("{error}"))?);
    let after = |pass: &str| {
        let mut regions = program.inspect(&recipe, common::native(), Some(pass)).map_err(|error| error.to_string())?;
        regions.pop().flatten().map(|inspection| inspection.ir.concat()).ok_or("it has no region".to_owned())
    };
    let (golden, got) = (path.with_extension("ir"), after(passes[number])?);
    if std::env::var_os("NESTUNE_UPDATE").is_some() {
        fs::write(&golden, &got).unwrap();
    }
    if fs::read_to_string(&golden).ok().as_ref() != Some(&got) {
        return Err(format!("the IR is not that in {}:\n{got}", golden.display()));
    }
    let Some(previous) = number.checked_sub(1) else { return Ok(()) };
    let before = after(passes[previous])?;
    match run_pass(passes[number], &before).map_err(|error| format!("{error} in\n{before}"))? {
        _ if before == got => Err("the pass changes nothing here".into()),
        Some(again) if again != got => Err(format!("from the text before it, the pass gives\n{again}")),
        _ => Ok(()),
    }
}

#[test]
fn each_pass_gives_its_golden_ir_from_the_source_and_from_text() {
    let path = |pass: &&str| common::test_folder("golden").join(format!("{pass}.c"));
    let mut paths: Vec<_> = pass_names().iter().map(path).collect();
    common::check_each(&paths, check);
    paths.sort();
    assert_eq!(paths, common::c_files("golden"), "a file is for no pass");
}
