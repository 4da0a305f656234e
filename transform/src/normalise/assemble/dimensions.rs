//! Finds the dimensions of an array in memory, and the range of its subscripts in each.

use std::collections::{BTreeMap, BTreeSet};

use super::context::SizeConstraints;
use super::loose_bounds::IntervalEvaluator;
use super::shape::SubscriptLevel;
use super::strides::{self, StrideHeuristic};
use crate::geometry::{Affine, Bound, Polyhedron, Range, Var};
use crate::model::{ArrayId, Cases, Condition, Counter, Dim, Element, Index, Statement};
use crate::normalise::assume::Assumptions;
use crate::normalise::number::is_piecewise_affine;
use crate::normalise::params::Params;
use crate::types::DataModel;

/// One list of subscripts of an array, and the iterations that may use it.
pub struct ArrayReference {
    pub subscripts: Vec<Index>,
    iterations: Vec<(Polyhedron, Condition)>,
    /// Whether each of those iterations does use it.
    is_certain: bool,
}

impl ArrayReference {
    /// The reference with only one of its subscripts.
    pub fn with_only(&self, place: usize) -> Self {
        Self { subscripts: vec![self.subscripts[place].clone()], iterations: self.iterations.clone(), ..*self }
    }

    /// The affine forms that an index takes where the reference is used, each with its set.
    fn values_of(&self, index: &Index, model: &DataModel) -> Vec<(Polyhedron, Affine)> {
        let mut values = Vec::new();
        for (domain, condition) in &self.iterations {
            let mut cases = Cases::new(model);
            values.extend(cases.of_condition(condition, domain).iter().flat_map(|set| cases.of_index(index, set)));
        }
        values
    }
}

/// A dimension, with the subscript that each reference has in it.
pub struct SplitDimension {
    pub dim: Dim,
    pub subscripts: Vec<Index>,
}

pub fn references(statements: &[Statement]) -> BTreeMap<ArrayId, Vec<ArrayReference>> {
    let mut all: BTreeMap<ArrayId, Vec<ArrayReference>> = BTreeMap::new();
    let mut places: BTreeMap<&Element, usize> = BTreeMap::new();
    for statement in statements {
        let certain: BTreeSet<_> = statement.action.certain_elements().map(|(element, _)| element).collect();
        for (element, condition) in statement.action.uses() {
            let (references, iterations) =
                (all.entry(element.array).or_default(), (statement.domain.clone(), condition));
            let place = *places.entry(element).or_insert(references.len());
            match references.get_mut(place) {
                Some(known) if known.iterations.contains(&iterations) => {}
                Some(known) => known.iterations.push(iterations),
                None => references.push(ArrayReference {
                    subscripts: element.subscripts.clone(),
                    iterations: vec![iterations],
                    is_certain: true,
                }),
            }
            references[place].is_certain &= certain.contains(element);
        }
    }
    all
}

pub fn zero_based_range(length: Affine) -> Range {
    Range { first: Affine::default().into(), last: (length - 1).into() }
}

pub struct Delineariser<'a> {
    pub references: &'a [ArrayReference],
    pub sizes: &'a SizeConstraints,
    pub params: &'a mut Params,
    /// Whether subscripts that are not affine get bounds.
    pub bounds_loosely: bool,
    /// The tests on which such bounds rest, if any were found.
    pub loose: Option<Assumptions>,
    /// Multipliers of counters that are no strides.
    pub steps: Vec<Index>,
}

impl Delineariser<'_> {
    pub fn columns(&mut self, levels: &[SubscriptLevel], split: StrideHeuristic) -> Vec<SplitDimension> {
        let (mut columns, mut written_at, mut is_in_first_row) = (Vec::new(), 0, false);
        for level in levels {
            let each =
                self.references.iter().map(|reference| level.fixed.as_ref().or(reference.subscripts.get(written_at)));
            let subscripts: Vec<&Index> = each.flatten().collect();
            written_at += usize::from(level.fixed.is_none());
            // `&a[0][0]` is the usual start of a walk over all the rows.
            let length = level.length.as_ref().filter(|_| !(level.is_row && is_in_first_row));
            is_in_first_row = subscripts.iter().all(|subscript| subscript.is_zero());
            let mut parts = self.parts(level, &subscripts, split);
            if let Some(length) = length.and_then(Index::as_affine)
                && parts.iter().any(|part| part.dim.range.is_none() || !part.subscripts.iter().all(is_piecewise_affine))
            {
                parts = self.parts(level, &subscripts, StrideHeuristic::AsWritten);
                parts.iter_mut().for_each(|whole| whole.dim.range = Some(zero_based_range(length.clone())));
            }
            columns.extend(parts);
        }
        columns
    }

    fn parts(&mut self, level: &SubscriptLevel, subscripts: &[&Index], split: StrideHeuristic) -> Vec<SplitDimension> {
        let mut strides = strides::find(subscripts, split);
        strides.retain(|stride| !self.steps.contains(stride));
        let rows = subscripts
            .iter()
            .zip(self.references)
            .map(|(subscript, reference)| self.split(subscript, &strides, reference));
        let rows: Vec<Vec<Index>> = rows.collect();
        let mut columns = Vec::new();
        for (at, stride) in strides.iter().enumerate() {
            let subscripts: Vec<Index> = rows.iter().map(|row| self.params.linear(&row[at])).collect();
            let is_table = level.is_table && at + 1 == strides.len();
            if is_table || !subscripts.iter().all(Index::is_zero) {
                let dim = Dim {
                    stride: stride.clone() * level.stride.clone(),
                    is_table,
                    range: self.range(&subscripts).or_else(|| self.loose_range(&subscripts, level)),
                };
                columns.push(SplitDimension { dim, subscripts });
            }
        }
        columns
    }

    /// Splits a subscript by `strides`. Division reads `a[i * n + n - 1 - j]` as `a[i + 1][-1 - j]`, so a negative part
    /// is carried back into its row.
    fn split(&self, subscript: &Index, strides: &[Index], reference: &ArrayReference) -> Vec<Index> {
        let mut parts = strides::split(subscript, strides);
        let is_negative = |part: &Index| {
            let values = reference.values_of(part, &self.params.model);
            values.into_iter().all(|(set, value)| set.and(&self.sizes.typical).with(value).is_empty())
        };
        for at in (1..parts.len()).rev() {
            let Some(length) = strides::exact_ratio(&strides[at - 1], &strides[at]) else { continue };
            if is_negative(&parts[at]) {
                parts[at] = parts[at].clone() + length;
                parts[at - 1] = parts[at - 1].clone() - 1;
            }
        }
        parts
    }

    /// A range for subscripts that are not affine. It must be near the truth, so no reference may be under a condition.
    fn loose_range(&mut self, subscripts: &[Index], level: &SubscriptLevel) -> Option<Range> {
        let is_wanted = self.bounds_loosely && !level.is_table && level.length.is_none();
        let (mut assumed, mut values) = (self.loose.clone().unwrap_or_default(), Vec::new());
        for (subscript, reference) in subscripts.iter().zip(self.references) {
            for (domain, _) in Some(&reference.iterations).filter(|_| is_wanted && reference.is_certain)? {
                let mut evaluator =
                    IntervalEvaluator { domain, context: &self.sizes.runs, params: self.params, assumed: &mut assumed };
                values.extend(evaluator.ends(subscript)?);
            }
        }
        self.loose = Some(assumed);
        let ends = || values.iter().cloned().map(Bound::from).collect();
        Some(Range { first: Bound::min(ends(), &self.sizes.runs)?, last: Bound::max(ends(), &self.sizes.runs)? })
    }

    /// The multipliers that step a loop along a row which another reference walks by ones, as in `a[j]` and `a[j * every]`.
    pub fn steps_along_rows(&self, counters: &[Counter]) -> Vec<Index> {
        let slopes = (0..).map(Var::Loop).zip(counters).filter_map(|(var, counter)| counter.shown.slope(var));
        let is_along_row = |step: &Index| {
            let strides = [step.clone(), 1.into()];
            let subscripts = self.references.iter().filter_map(|reference| reference.subscripts.last());
            // The columns of a flat subscript are its terms that no size multiplies.
            let moves = |subscript: &Index| {
                let parts = strides::split(subscript, &strides);
                [!parts[0].is_invariant(), !parts[1].partition(|term| term.len() == 1).0.is_invariant()]
            };
            let all: Vec<_> = subscripts.map(moves).collect();
            all.contains(&[true, false]) && all.contains(&[false, true]) && !all.contains(&[true, true])
        };
        slopes.filter(|step| step.as_constant().is_none() && is_along_row(step)).collect()
    }

    fn range(&self, subscripts: &[Index]) -> Option<Range> {
        let each = subscripts.iter().zip(self.references);
        let mut values: Vec<_> =
            each.flat_map(|(subscript, reference)| reference.values_of(subscript, &self.params.model)).collect();
        values.dedup();
        Range::of(values.iter().map(|(set, value)| (value, set)), &self.sizes.runs)
    }
}
