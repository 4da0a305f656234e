//! What the back end makes of a recipe, without the C.

use super::{BuildSchedule, Error, Program, Region, RewriteError, with_deep_stack};
use crate::boundary::{Version, sorted_remarks};
use crate::codegen::{self, Remark};
use crate::cost::{Call, Work, empty_cold_loops};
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
        let inspect = |(region, sections): (&Region, _)| {
            let mut all: Option<Inspection> = None;
            for (specialised, steps) in with_deep_stack(|| self.models_for(region, sections))? {
                let Inspection { remarks, ir } =
                    specialised.as_ref().unwrap_or(region).inspect(&steps, settings, after)?;
                let all = all.get_or_insert_default();
                all.remarks.extend(remarks);
                all.ir.extend(ir);
            }
            Ok(all)
        };
        self.regions.iter().zip(self.steps_by_region(recipe, settings)?).map(inspect).collect()
    }
}

impl Region {
    /// What a call does in the loops around some statements, after steps that are known to be legal. `None` if the
    /// back end refuses them.
    pub fn work(&self, steps: &[Step], settings: Settings, statements: &[usize], call: Call) -> Option<Work> {
        // Only the check of legality finds where a split loop must part.
        let build: BuildSchedule = match steps.iter().any(|step| matches!(step, Step::Split(_))) {
            true => Schedule::build,
            false => |kernel, _, steps, settings| Schedule::build_unchecked(kernel, steps, settings),
        };
        with_deep_stack(|| {
            let schedule = self.schedule(build, steps, settings).ok()?;
            let mut share = 1.0;
            let thin = |function: &mut _| share = empty_cold_loops(function, call.parameters);
            let function = codegen::generate_excerpt(self.kernel(), &schedule, settings, statements, thin).ok()?;
            Some(Work::of(&function, call, self.freedom(settings.fp).fuses, share))
        })
    }

    /// What the back end makes of some steps. `after` names a pass.
    pub fn inspect(&self, steps: &[Step], settings: Settings, after: Option<&str>) -> Result<Inspection, Error> {
        let mut inspection = Inspection::default();
        with_deep_stack(|| {
            for version in Version::all(self.kernel(), steps, |steps| self.schedule(Schedule::build, steps, settings))?
            {
                let generate =
                    |last| codegen::generate(self.kernel(), &version.schedule, settings, Purpose::Output, last);
                inspection.remarks.extend(generate(None)?.remarks);
                inspection
                    .ir
                    .extend(after.map(|pass| generate(Some(pass))).transpose()?.map(|it| it.function.to_string()));
            }
            Ok(Inspection { remarks: sorted_remarks(inspection.remarks), ..inspection })
        })
        .map_err(|cause: RewriteError| RewriteError::in_region(&self.location, cause).into())
    }
}
