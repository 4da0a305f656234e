//! What the cost model counts for each point of a landscape, beside the time that was measured.

use nestune_transform::cost::{Cache, Call, Work};
use nestune_transform::{Recipe, Settings};

use super::Landscape;
use crate::analysis::Analysis;
use crate::lattice::Point;
use crate::{Error, Input, deep_stack};

pub struct Priced {
    pub work: Work,
    pub seconds: f64,
}

/// `input` must be what was swept. Leaves out the points that have no time or no recipe.
pub fn prices(input: &Input, landscape: &Landscape) -> Result<Vec<Priced>, Error> {
    let about = &landscape.about;
    deep_stack::run(|| {
        let analysis = Analysis::of(input)?;
        let region = analysis.program.regions().iter().find(|region| region.name().to_string() == about.region);
        let (region, timed) = region.zip(about.call.as_ref()).ok_or_else(|| {
            Error::Usage(format!("the landscape is no sample of a region of {}", input.file.display()))
        })?;
        let caches: Vec<_> = timed.caches.iter().map(|&[bytes, line]| Cache { bytes, line }).collect();
        let call = Call { parameters: &timed.parameters, caches: &caches };
        let priced = |(point, recipe): (&Point, &String)| {
            let Recipe { isa, fp, sections, .. } = recipe.parse().ok()?;
            let work = region.work(&sections.first()?.1, Settings { isa: isa?, fp: fp? }, &timed.statements, call)?;
            Some(Priced { work, seconds: landscape.times[point]? * about.reference_seconds })
        };
        Ok(landscape.recipes.iter().filter_map(priced).collect())
    })
}
