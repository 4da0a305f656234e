//! A slow region is searched on the start of its call: its first few time steps, or the first trips of its nests.

use nestune_transform::geometry::{Bound, Var};
use nestune_transform::model::{Array, Kernel, Nest, Op, Source, Statement};
use nestune_transform::recipe::LoopName;
use nestune_transform::{Region, Step, Truncation};

use super::plan::SLOW_SECONDS;
use super::prefix::prefixes;

/// An original that takes less than this fraction of the search's time is run whole.
const QUICK: f64 = 0.005;
/// Fewer would hide what tiling in time can gain.
pub(super) const FEWEST_STEPS: i64 = 32;
/// Any other nest is cut to about this fraction of the search's time. Its part is less like the whole.
const PART: f64 = 0.02;

pub(super) struct ShortenedCall {
    pub truncation: Truncation,
    /// The counter and the remaining trips of the outermost loop, if the region has only one.
    outermost: Option<(String, u32)>,
}

impl ShortenedCall {
    /// `seconds` is the original's time, and `search` the search's.
    pub(super) fn of(region: &Region, parameters: &[(usize, i64)], seconds: f64, search: f64) -> Option<Self> {
        let share = seconds / search;
        let of_any_nest =
            || Self::of_first_trips(region.kernel(), parameters, share).filter(|_| seconds >= SLOW_SECONDS);
        Self::of_time_steps(region, parameters, share).or_else(of_any_nest)
    }

    fn of_first_trips(kernel: &Kernel, parameters: &[(usize, i64)], share: f64) -> Option<Self> {
        // A power of two, so that the next run is likely to choose the same and can use the journal.
        let prefixes = prefixes(kernel, parameters, (PART / share).log2().round().exp2());
        let outermost = match (&prefixes[..], &kernel.body[..]) {
            ([], _) => return None,
            ([only], &[Nest::Loop(Var::Loop(counter), _)]) => {
                Some((kernel.counters[counter as usize].name.clone(), only.trips))
            }
            _ => None,
        };
        Some(Self {
            truncation: Truncation::Loops(prefixes.iter().map(|it| (it.counter, it.last)).collect()),
            outermost,
        })
    }

    /// With a smaller parameter, variants have the very code that they will have in the output.
    fn of_time_steps(region: &Region, parameters: &[(usize, i64)], share: f64) -> Option<Self> {
        let kernel = region.kernel();
        let [Nest::Loop(time @ Var::Loop(counter), _)] = kernel.body[..] else { return None };
        let domain = &kernel.statements.first()?.domain;
        let &(number, value) =
            parameters.iter().find(|(number, _)| only_ends(kernel, Var::Param(*number as u32), time))?;
        let at = |value: i64| {
            move |var| match var {
                Var::Param(known) if known as usize == number => value as f64,
                _ => parameters
                    .iter()
                    .find(|(known, _)| var == Var::Param(*known as u32))
                    .map_or(f64::NAN, |(_, value)| *value as f64),
            }
        };
        let first = Bound::least(domain.lower_bounds(time).next()?, time).evaluate(&at(value));
        let all = Bound::greatest(domain.upper_bounds(time).next()?, time).evaluate(&at(value)) - first + 1.0;
        // In powers of four, so that the next run is likely to choose the same and can use the journal.
        let steps = std::iter::successors(Some(FEWEST_STEPS), |steps| steps.checked_mul(4))
            .find(|&steps| 2.0 * steps as f64 > all * QUICK / share)?;
        let smaller = value.checked_sub(all as i64 - steps)?;
        let mut assumed = kernel.context.constraints().iter().filter(|it| it.mentions(Var::Param(number as u32)));
        (2.0 * steps as f64 <= all && assumed.all(|assumption| assumption.evaluate(&at(smaller)) >= 0.0)).then(|| {
            Self {
                truncation: Truncation::Parameter(number, smaller),
                outermost: Some((
                    kernel.counters[counter as usize].name.clone(),
                    u32::try_from(steps).unwrap_or(u32::MAX),
                )),
            }
        })
    }

    /// No block spans more of the outermost loop than were timed.
    pub(super) fn confine(&self, step: &mut Step) {
        let Some((counter, trips)) = &self.outermost else { return };
        let is_time = |name: &LoopName| name.counter == *counter;
        match step {
            Step::Block { size, coordinates, .. }
                if coordinates.iter().flat_map(|it| &it.terms).all(|(_, name)| is_time(name)) =>
            {
                *size = (*trips).min(*size);
            }
            Step::Tile(sizes) => {
                sizes.iter_mut().filter(|(name, _)| is_time(name)).for_each(|(_, size)| *size = (*trips).min(*size))
            }
            _ => {}
        }
    }
}

/// Whether a smaller value of `param` would stop the loop over `time` sooner, and change nothing else.
fn only_ends(kernel: &Kernel, param: Var, time: Var) -> bool {
    let Var::Param(number) = param else { return false };
    let is_ended = |statement: &Statement| {
        let bounds = || statement.domain.constraints().iter().filter(|bound| bound.mentions(param));
        bounds().next().is_some()
            && bounds()
                .all(|bound| (bound.coefficient(param), bound.coefficient(time), bound.terms().len()) == (1, -1, 2))
            && statement.action.indices().all(|index| !index.mentions(param))
            && statement.action.values().iter().all(|value| value.op != Op::Input(number))
    };
    let keeps_its_shape = |array: &Array| {
        let ends = array
            .dims
            .iter()
            .filter(|_| array.written)
            .flat_map(|dim| &dim.range)
            .flat_map(|range| [&range.first, &range.last]);
        ends.map(Into::into).chain(array.dims.iter().map(|dim| dim.stride.clone())).all(|index| !index.mentions(param))
    };
    let is_underived = |source: &Source| match source {
        Source::Product(product) => !product.mentions(param),
        Source::Operation(_, left, right) => !left.mentions(param) && !right.mentions(param),
        Source::Text(_) | Source::Least(_) | Source::Greatest(_) => true,
    };
    kernel.statements.iter().all(is_ended)
        && kernel.arrays.iter().all(keeps_its_shape)
        && kernel.params.iter().all(|it| is_underived(&it.source))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Input;
    use crate::analysis::Analysis;
    use crate::space::sizes_by_name;

    /// How a call is cut short that takes a third of the search's time.
    fn truncation(body: &str) -> Option<Truncation> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.c");
        let parameters = "int n, int steps, float *u, float *f, float a[n][n]";
        std::fs::write(&file, format!("void f({parameters}) {{ {body} }}")).unwrap();
        let Analysis { program, settings, .. } = Analysis::of(&Input::new(file)).unwrap();
        let region = &program.regions()[0];
        let parameters = sizes_by_name(region, &[("n".into(), 2048), ("steps".into(), 1024)]);
        let truncation = ShortenedCall::of(region, &parameters, 16.0, 48.0)?.truncation;
        program.trial_with(0, &[Step::Exact], settings, Some(&truncation)).unwrap();
        Some(truncation)
    }

    fn ends(body: &str) -> Vec<i64> {
        let Some(Truncation::Loops(ends)) = truncation(body) else { return Vec::new() };
        ends.into_iter().map(|(_, last)| last).collect()
    }

    #[test]
    fn only_a_loop_that_repeats_its_footprint_gets_a_smaller_parameter() {
        let sweeps = |statement| format!("for (int t = 0; t < steps; t++) for (int i = 1; i < n; i++) {statement}");
        assert!(matches!(truncation(&sweeps("u[i] += u[i - 1] * f[t];")), Some(Truncation::Parameter(_, 32))));
        assert_eq!(ends(&sweeps("u[t] += f[i];")), [255]);
        assert_eq!(ends(&sweeps("u[i] += f[steps - t];")), [63]);
    }

    #[test]
    fn a_part_has_its_share_of_the_work_and_light_nests_stay_whole() {
        let triangle = "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) for (int k = 0; k < j; k++) \
                        a[i][j] -= a[i][k] * a[j][k];";
        // A sixteenth of the work is in the first two fifths of the rows.
        assert_eq!(ends(triangle), [833]);
        assert_eq!(ends(&format!("for (int i = 0; i < n; i++) a[i][i] += 1; {triangle}")), [833]);
    }
}
