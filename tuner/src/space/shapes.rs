//! The small and thin calls on which a winner is tried, and the clauses that leave its losses to the original.

use nestune_transform::geometry::{Range, Var};
use nestune_transform::model::{Array, CallShape, Dim, Kernel, Source};
use nestune_transform::{Region, Step};

/// Just under a power of two, a loop has the longest remainder.
const THIN: [i64; 9] = [1, 2, 3, 4, 7, 8, 15, 16, 31];
const SMALL: [i64; 4] = [1, 2, 3, 7];
const MOST_SIZES: usize = 6;
/// A shape is shrunk to this many iterations, and repeated until it has had a fifth of them.
const MOST_ITERATIONS: f64 = 1e6;
const MOST_REPEATS: f64 = 2000.0;
/// A loss on no more iterations than this is put down to the set-up, unless one size is large and could grow further.
const FEW_ITERATIONS: f64 = 4096.0;
/// Without any times, a size is trusted from this value on.
const UNTRIED_LEAST: i64 = 8;

/// A region's calls near one that was captured.
pub(crate) struct Shapes<'a> {
    kernel: &'a Kernel,
    captured: &'a [(usize, i64)],
    /// The parameters that lengthen loops, each with its word in a recipe and its captured value.
    sizes: Vec<(usize, String, i64)>,
    /// The box around each statement's iterations.
    boxes: Vec<Vec<Range>>,
    pub all: Vec<CallShape>,
}

impl<'a> Shapes<'a> {
    pub(crate) fn new(region: &'a Region, captured: &'a [(usize, i64)]) -> Self {
        let kernel = region.kernel();
        let boxes = kernel.statements.iter().filter_map(|statement| kernel.iteration_box(statement)).collect();
        let mut shapes = Self { kernel, captured, sizes: Vec::new(), boxes, all: Vec::new() };
        let whole = shapes.iterations(&[]);
        let size = |(number, word): (usize, String)| {
            let &(_, value) = captured.iter().find(|(known, _)| *known == number)?;
            // A recipe could not tell two sizes of one name apart.
            region.named_sizes().iter().find(|(_, known)| *known == word).filter(|(first, _)| *first == number)?;
            let lengthens = [value / 2, 1].iter().any(|&less| shapes.iterations(&[(number, less)]) < whole);
            (value > 1 && lengthens && shapes.kernel.params[number].hint.is_none()).then_some((number, word, value))
        };
        shapes.sizes = region.named_sizes().into_iter().filter_map(size).take(MOST_SIZES).collect();
        let (count, mut wanted) = (shapes.sizes.len(), Vec::new());
        for at in 0..count {
            let only = |own, others| (0..count).map(|other| if other == at { own } else { others }).collect::<Vec<_>>();
            wanted.extend(THIN.map(|thin| only(thin, i64::MAX)));
            wanted.extend(SMALL.map(|small| only(i64::MAX, small)));
        }
        wanted.extend(THIN.iter().chain(&[5, 6, 12]).filter(|_| count > 0).map(|&small| vec![small; count]));
        for shape in wanted.iter().filter_map(|limits| shapes.within(limits)).collect::<Vec<_>>() {
            if !shapes.all.contains(&shape) {
                shapes.all.push(shape);
            }
        }
        shapes
    }

    /// The numbers of the parameters that lengthen loops.
    pub(crate) fn sizes(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().map(|(number, ..)| *number)
    }

    /// The largest quick call whose sizes are at most `limits`, if it does anything and keeps to the captured memory.
    fn within(&self, limits: &[i64]) -> Option<CallShape> {
        let capped = self.sizes.iter().zip(limits).map(|((number, _, value), limit)| (*number, *value.min(limit)));
        let mut sizes: Vec<_> = capped.collect();
        if sizes.iter().all(|size| self.captured.contains(size)) {
            return None;
        }
        while self.iterations(&sizes) > MOST_ITERATIONS {
            sizes.iter_mut().map(|(_, value)| value).max().filter(|value| **value > 1).map(|value| *value /= 2)?;
        }
        let iterations = self.iterations(&sizes);
        let is_inside = self.kernel.arrays.iter().all(|array| self.keeps_to_footprint(array, &sizes));
        let repeats = (MOST_ITERATIONS / 5.0 / iterations).clamp(1.0, MOST_REPEATS) as u32;
        (iterations >= 1.0 && is_inside).then_some(CallShape { sizes, repeats })
    }

    /// Clauses that rule out the shapes with these numbers, and never the captured call. `least` is a first bound on the iterations.
    pub(crate) fn excluding(&self, losses: &[usize], least: u64) -> Vec<Step> {
        let mut losses: Vec<_> = losses.iter().map(|&at| &self.all[at].sizes).collect();
        let small_sizes =
            |sizes: &[(usize, i64)]| sizes.iter().filter(|(_, value)| *value <= THIN[THIN.len() - 1]).count();
        // A shape that is thin in one size only shows which size is to blame.
        losses.sort_by_key(|sizes| (small_sizes(sizes), -self.iterations(sizes) as i64));
        let (mut floors, mut least, whole) = (vec![0; self.sizes.len()], least as f64, self.iterations(&[]));
        for sizes in losses {
            let iterations = self.iterations(sizes);
            if sizes.iter().zip(&floors).any(|((_, value), floor)| value < floor) {
                continue;
            }
            let reduced = (0..sizes.len()).filter(|&at| sizes[at].1 < self.sizes[at].2);
            match reduced.min_by_key(|&at| sizes[at].1) {
                Some(at) if iterations > FEW_ITERATIONS || small_sizes(sizes) < sizes.len() => {
                    let next = THIN.into_iter().find(|&next| next > sizes[at].1);
                    floors[at] = next.unwrap_or(sizes[at].1 + 1).min(self.sizes[at].2);
                }
                _ => least = (1.5 * iterations + 1.0).min(whole).max(least),
            }
        }
        [vec![Step::Least(least as u64)], self.clauses(floors)].concat()
    }

    /// Clauses for a winner that could not be tried.
    pub(crate) fn cautious(&self) -> Vec<Step> {
        self.clauses(self.sizes.iter().map(|(_, _, value)| UNTRIED_LEAST.min(*value)).collect())
    }

    fn clauses(&self, floors: Vec<i64>) -> Vec<Step> {
        let sizes = self.sizes.iter().zip(floors).filter(|&(_, floor)| floor > 1);
        sizes.map(|((_, word, _), floor)| Step::LeastSize(word.clone(), floor)).collect()
    }

    fn value(&self, var: Var, sizes: &[(usize, i64)]) -> f64 {
        let Var::Param(number) = var else { return f64::NAN };
        let value = |var| self.value(var, sizes);
        match &self.kernel.params[number as usize].source {
            Source::Product(product) => product.evaluate(&value),
            Source::Operation(op, left, right) => op
                .on_integers(left.evaluate(&value) as i64, right.evaluate(&value) as i64)
                .map_or(f64::NAN, |it| it as f64),
            Source::Text(_) | Source::Least(_) | Source::Greatest(_) => {
                let given = sizes.iter().chain(self.captured).find(|(known, _)| *known == number as usize);
                given.map_or(f64::NAN, |&(_, value)| value as f64)
            }
        }
    }

    /// As a `least` clause counts them: the largest box around a statement's iterations.
    fn iterations(&self, sizes: &[(usize, i64)]) -> f64 {
        let value = |var| self.value(var, sizes);
        let length = |range: &Range| (range.last.evaluate(&value) - range.first.evaluate(&value) + 1.0).max(0.0);
        self.boxes.iter().map(|ranges| ranges.iter().map(length).product()).fold(0.0, f64::max)
    }

    fn keeps_to_footprint(&self, array: &Array, sizes: &[(usize, i64)]) -> bool {
        let offsets = |sizes: &[(usize, i64)]| {
            let value = |var| self.value(var, sizes);
            let level = |dims: &[Dim]| {
                dims.iter().filter_map(|dim| Some((dim.range.as_ref()?, dim.stride.evaluate(&value)))).fold(
                    (0.0, 0.0),
                    |(low, high), (range, stride)| {
                        let [first, last] = [&range.first, &range.last].map(|end| stride * end.evaluate(&value));
                        (low + first.min(last), high + first.max(last))
                    },
                )
            };
            array.dims.split_inclusive(|dim| dim.is_table).map(level).collect::<Vec<(f64, f64)>>()
        };
        array.memory().is_none()
            || offsets(sizes).iter().zip(offsets(&[])).all(|(new, old)| new.0 >= old.0 && new.1 <= old.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Input;
    use crate::analysis::Analysis;
    use crate::space::sizes_by_name;

    /// The clauses for a winner that loses wherever `loses` says, given the shape's sizes in the region's order.
    fn clauses(body: &str, captured: &[(&str, i64)], loses: impl Fn(&[i64]) -> bool) -> String {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.c");
        std::fs::write(&file, format!("void f(int m, int n, int k, float *c, float *a) {{ {body} }}")).unwrap();
        let program = Analysis::of(&Input::new(file)).unwrap().program;
        let region = &program.regions()[0];
        let captured =
            sizes_by_name(region, &captured.iter().map(|&(name, size)| (name.into(), size)).collect::<Vec<_>>());
        let shapes = Shapes::new(region, &captured);
        let values = |at: usize| shapes.all[at].sizes.iter().map(|&(_, value)| value).collect::<Vec<_>>();
        let losses: Vec<_> = (0..shapes.all.len()).filter(|&at| loses(&values(at))).collect();
        shapes.excluding(&losses, 1).iter().map(Step::to_string).collect::<Vec<_>>().join("; ")
    }

    const PRODUCT: &str =
        "for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int l = 0; l < k; l++) c[i * n + j] += a[l];";
    const LARGE: [(&str, i64); 3] = [("m", 256), ("n", 256), ("k", 256)];

    #[test]
    fn a_loss_is_put_down_to_the_thin_size_or_to_the_set_up() {
        assert_eq!(clauses(PRODUCT, &LARGE, |_| false), "least 1");
        assert_eq!(clauses(PRODUCT, &LARGE, |sizes| sizes[1] < 8), "least 1; least n=8");
        assert_eq!(clauses(PRODUCT, &LARGE, |sizes| sizes.iter().product::<i64>() < 100), "least 97");
        assert_eq!(clauses(PRODUCT, &LARGE, |sizes| sizes == [1, 1, 256]), "least 1; least m=2");
    }

    #[test]
    fn the_captured_call_is_never_ruled_out() {
        assert_eq!(clauses(PRODUCT, &[("m", 6), ("n", 6), ("k", 6)], |_| true), "least 216");
    }

    #[test]
    fn no_shape_reaches_past_the_captured_memory() {
        let filter = "for (int i = 0; i < n - k; i++) for (int l = 0; l < k; l++) c[i] += a[i + l];";
        assert_eq!(clauses(filter, &[("n", 1000), ("k", 40)], |sizes| sizes[0] - sizes[1] > 960), "least 1");
    }
}
