//! Gives each hot function the loop recipes that the analytic models propose, since `explore` searches for none.

use std::time::Instant;

use nestune_harness::{Cancel, Failure, Instrumentation};
use nestune_transform::{Dialect, Fp};

use crate::project::{Build, Configuration, HotFunction, Project, RECIPES, Running, Section, Task, Units};
use crate::{Error, Input, deep_stack};

/// A nest with less than this fraction of its function's time keeps its loops.
const LEAST_NEST_SHARE: f64 = 0.05;

pub(super) fn open(input: &Input, running: &Running, deadline: Instant, cancel: Cancel) -> Result<Project, Error> {
    let build = Build::listed(input, &Units::Listed, &cancel)?;
    let mut project = Project::open(input, build, running, Task::Explore, deadline)?;
    let all = deep_stack::map(&project.functions, |function| Ok(recipes(function, &project)))?;
    project.functions.iter_mut().zip(all).for_each(|(function, recipes)| function.recipes = recipes);
    if !project.reference.has_stable_output() {
        project.warn("the program prints and writes nothing, so only its exit status is checked".into());
    }
    project.reference.unchecked_warning().into_iter().for_each(|warning| project.warn(warning));
    if project.dialect() == Dialect::Gcc && project.macro_number("__GNUC__").is_some_and(|version| version < 12) {
        project.warn("settings for a function need gcc 12, so only loop recipes can gain here".into());
    }
    test_rounding(&mut project, deadline)?;
    Ok(project)
}

fn recipes(function: &HotFunction, project: &Project) -> Vec<Vec<Section>> {
    let mut recipes = vec![Vec::new(); RECIPES.into()];
    for hot in function.regions.iter().filter(|it| it.share >= LEAST_NEST_SHARE * function.share) {
        let Some(analysis) = &project.analyses[hot.file] else { continue };
        let region = &analysis.program.regions()[hot.index];
        if region.name().function != function.name() || region.spans_calls() {
            continue;
        }
        let space = analysis.space(region, &[]);
        for (rank, sections) in recipes.iter_mut().enumerate() {
            let seeded = space.seeded_steps(rank);
            if seeded.is_empty() {
                continue;
            }
            let steps = space.for_untried_calls(region, analysis.machine(), seeded);
            let is_short = |code: String| code.len() <= space.longest_code();
            if analysis.program.trial(hot.index, &steps, analysis.settings).is_ok_and(is_short) {
                sections.push(Section { file: hot.file, region: hot.index, steps });
            }
        }
    }
    recipes
}

/// No recipe is checked at a call, so the whole output has to stay the same.
fn test_rounding(project: &mut Project, deadline: Instant) -> Result<(), Error> {
    let choice = project.everywhere(Configuration { recipe: Some(0), ..Configuration::default() });
    if project.analyses.iter().flatten().any(|analysis| analysis.settings.fp != Fp::Exact)
        && choice != project.unchanged()
        && let Ok(executable) = project.build(&choice, Instrumentation::None, deadline)?
        && let Err(Failure::Wrong(_)) = project.run(&choice, &executable)?
    {
        let sections = project.functions.iter_mut().flat_map(|function| &mut function.recipes).flatten();
        sections.for_each(|section| section.steps.insert(0, nestune_transform::Step::Exact));
        project.warn(
            "a change of rounding shows in what the program prints or writes, so its loops keep their bits".into(),
        );
    }
    Ok(())
}
