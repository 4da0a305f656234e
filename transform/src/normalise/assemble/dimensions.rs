//! Finds the dimensions of an array in memory, and the range of its subscripts in each.

use std::collections::BTreeMap;

use super::context::SizeConstraints;
use super::shape::SubscriptLevel;
use super::strides::{self, StrideHeuristic};
use crate::geometry::{Affine, Polyhedron, Range};
use crate::model::{ArrayId, Cases, Condition, Dim, Element, Index, Statement};
use crate::normalise::number::is_piecewise_affine;
use crate::normalise::params::Params;
use crate::types::DataModel;

/// One list of subscripts of an array, and the iterations that may use it.
pub struct ArrayReference {
    pub subscripts: Vec<Index>,
    iterations: Vec<(Polyhedron, Condition)>,
}

impl ArrayReference {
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
        for (element, condition) in statement.action.uses() {
            let (references, iterations) =
                (all.entry(element.array).or_default(), (statement.domain.clone(), condition));
            let place = *places.entry(element).or_insert(references.len());
            match references.get_mut(place) {
                Some(known) if known.iterations.contains(&iterations) => {}
                Some(known) => known.iterations.push(iterations),
                None => references
                    .push(ArrayReference { subscripts: element.subscripts.clone(), iterations: vec![iterations] }),
            }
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
        let strides = strides::find(subscripts, split);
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
                let dim =
                    Dim { stride: stride.clone() * level.stride.clone(), is_table, range: self.range(&subscripts) };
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

    fn range(&self, subscripts: &[Index]) -> Option<Range> {
        let each = subscripts.iter().zip(self.references);
        let mut values: Vec<_> =
            each.flat_map(|(subscript, reference)| reference.values_of(subscript, &self.params.model)).collect();
        values.dedup();
        Range::of(values.iter().map(|(set, value)| (value, set)), &self.sizes.runs)
    }
}
