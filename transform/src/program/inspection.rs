//! What the back end makes of a recipe, without the C.

use super::{Error, Program, RewriteError, with_deep_stack};
use crate::boundary::{Version, sorted_remarks};
use crate::codegen::{self, Remark};
use crate::print::Purpose;
use crate::recipe::{Recipe, Step};
use crate::schedule::Schedule;
use crate::settings::Settings;

/// What the back end makes of one region.
#[derive(Debug, Default)]
pub struct Inspection {
    pub remarks: Vec<Remark>,
    /// The IR of each version after the pass that was asked for.
    pub ir: Vec<String>,
}

impl Program {
    /// For each region, what the back end makes of it, if the recipe has steps for it. `after` names a pass.
    pub fn inspect(
        &self,
        recipe: &Recipe,
        settings: Settings,
        after: Option<&str>,
    ) -> Result<Vec<Option<Inspection>>, Error> {
        let settings = Settings { isa: recipe.isa.unwrap_or(settings.isa), fp: recipe.fp.unwrap_or(settings.fp) };
        let regions = self.steps_by_region(recipe)?.into_iter().enumerate();
        regions
            .map(|(region, steps)| steps.map(|steps| self.inspect_region(region, &steps, settings, after)).transpose())
            .collect()
    }

    /// As [`Self::inspect`], for the region with this number.
    pub fn inspect_region(
        &self,
        region: usize,
        steps: &[Step],
        settings: Settings,
        after: Option<&str>,
    ) -> Result<Inspection, Error> {
        let (region, mut inspection) = (&self.regions[region], Inspection::default());
        with_deep_stack(|| {
            for version in
                Version::all(region.kernel(), steps, |steps| region.schedule(Schedule::build, steps, settings))?
            {
                let generate =
                    |last| codegen::generate(region.kernel(), &version.schedule, settings, Purpose::Output, last);
                inspection.remarks.extend(generate(None)?.remarks);
                inspection
                    .ir
                    .extend(after.map(|pass| generate(Some(pass))).transpose()?.map(|it| it.function.to_string()));
            }
            Ok(Inspection { remarks: sorted_remarks(inspection.remarks), ..inspection })
        })
        .map_err(|cause: RewriteError| RewriteError::in_region(&region.location, cause).into())
    }
}
