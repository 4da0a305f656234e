//! A slow region that repeats a sweep is searched on its first few time steps, which touch the same memory.

use nestune_transform::geometry::{Bound, Var};
use nestune_transform::model::{Array, Kernel, Nest, Op, Source, Statement};
use nestune_transform::recipe::LoopName;
use nestune_transform::{Region, Step};

/// An original that takes less than this fraction of the search's time is run whole.
const QUICK: f64 = 0.005;
/// Fewer would hide what tiling in time can gain.
const FEWEST_STEPS: i64 = 32;

pub(super) struct Rehearsal {
    /// The number of the parameter that ends the outermost loop, and its smaller value.
    pub changed: (usize, i64),
    /// Of that loop.
    counter: String,
    steps: u32,
}

impl Rehearsal {
    /// `share` is the original's time as a fraction of the search's.
    pub(super) fn of(region: &Region, parameters: &[(usize, i64)], share: f64) -> Option<Self> {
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
                changed: (number, smaller),
                counter: kernel.counters[counter as usize].name.clone(),
                steps: u32::try_from(steps).unwrap_or(u32::MAX),
            }
        })
    }

    /// No block spans more time steps than were timed.
    pub(super) fn confine(&self, step: &mut Step) {
        let is_time = |name: &LoopName| name.counter == self.counter;
        match step {
            Step::Block { size, coordinates, .. }
                if coordinates.iter().flat_map(|it| &it.terms).all(|(_, name)| is_time(name)) =>
            {
                *size = self.steps.min(*size);
            }
            Step::Tile(sizes) => {
                sizes.iter_mut().filter(|(name, _)| is_time(name)).for_each(|(_, size)| *size = self.steps.min(*size))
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

    /// The time steps that are timed, of 1000, when the original takes a tenth of the search's time.
    fn steps(statement: &str) -> Option<i64> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.c");
        let loops = "for (int t = 0; t < steps; t++) for (int i = 1; i < n; i++)";
        std::fs::write(&file, format!("void f(int n, int steps, float *u, float *f) {{ {loops} {statement} }}"))
            .unwrap();
        let program = Analysis::of(&Input::new(file)).unwrap().program;
        let region = &program.regions()[0];
        let parameters = sizes_by_name(region, &[("n".into(), 500), ("steps".into(), 1000)]);
        Rehearsal::of(region, &parameters, 0.1).map(|rehearsal| rehearsal.changed.1)
    }

    #[test]
    fn only_a_loop_that_repeats_its_footprint_is_cut_short() {
        assert_eq!(steps("u[i] += u[i - 1] * f[t];"), Some(32));
        assert_eq!(steps("u[t] += f[i];"), None);
        assert_eq!(steps("u[i] += f[steps - t];"), None);
        assert_eq!(steps("u[i] += f[i] / steps;"), None);
    }
}
