//! Times a tuned kernel in turn with another build of it.

use std::time::{Duration, Instant};

use nestune_harness::{Agreement, Cancel, ComparisonBudget, Compiler, Toolchain};
use nestune_transform::Recipe;

use crate::analysis::Analysis;
use crate::report::Speedup;
use crate::subject::Blueprint;
use crate::{Error, Input, deep_stack};

const LIMIT: Duration = Duration::from_secs(120);
const FIRST_LOOK: Duration = Duration::from_secs(4);

/// At the typical call of the hottest region.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Comparison {
    pub peer_seconds: f64,
    pub speedup: Speedup,
}

#[derive(Clone, Copy)]
pub struct Rival<'a> {
    pub toolchain: &'a Toolchain,
    /// `None` for the original.
    pub recipe: Option<&'a Recipe>,
}

impl<'a> Rival<'a> {
    pub fn original(toolchain: &'a Toolchain) -> Self {
        Self { toolchain, recipe: None }
    }
}

/// The tuned file is built with the input's own toolchain.
pub fn compare(input: &Input, recipe: &Recipe, rival: Rival) -> Result<Comparison, Error> {
    deep_stack::run(|| {
        let analysis = &Analysis::of(input)?;
        let blueprint = Blueprint::new(analysis, input, &input.sizes, &[])?;
        let build = |compiler: &Compiler, recipe: &Recipe| blueprint.build(analysis, compiler, recipe, None);
        let tuned = build(&analysis.compiler, recipe)?;
        let mut original = build(
            &Compiler::new(rival.toolchain, &input.file, Cancel::default())?.with_threads(input.resources.threads),
            rival.recipe.unwrap_or(&Recipe::default()),
        )?;
        let failed = |cause: &str| Error::Usage(format!("{} cannot be compared: {cause}", input.file.display()));
        let call = original.profile(LIMIT)?.timing.hottest_call().ok_or_else(|| failed("no nest ran"))?;
        let mut capture = original.capture(call, LIMIT)?.ok_or_else(|| failed("a run-time test fails"))?;
        // The peer may fuse multiply-adds.
        let comparison_budget =
            ComparisonBudget { time: FIRST_LOOK, deadline: Instant::now() + LIMIT, grace: Duration::ZERO };
        let compared = capture.compare(&tuned, Agreement::Fused, comparison_budget)?;
        let measured = compared.map_err(|failure| failed(&format!("the tuned file {failure}")))?;
        let speedup = Speedup::measured(measured);
        Ok(Comparison { peer_seconds: capture.original_seconds(), speedup })
    })
}
