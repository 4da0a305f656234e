//! The values that a recipe's `assume` clauses, and the assignments before a region, give to parameters.

use super::variables::CellBinding;
use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::model::Index;
use crate::normalise::draft::Address;
use crate::normalise::number::Number;
use crate::normalise::pointer_origins::products;
use crate::recipe::{Assumption, array_word};
use crate::types::Scalar;

impl<'a> RegionExecutor<'a> {
    /// The first assumption of which `select` makes something. It then counts as used.
    fn assumption<T>(&mut self, select: impl Fn(&'a Assumption) -> Option<T>) -> Option<T> {
        let (place, selected) =
            self.site.assumed.iter().enumerate().find_map(|(place, it)| Some((place, select(it)?)))?;
        self.used_assumptions.insert(place);
        Some(selected)
    }

    /// The value of a C expression before the region: a constant, if the recipe assumes one.
    pub(super) fn assumed_input(&mut self, name: &str, text: &str, ty: Scalar) -> Number {
        let input = self.input(name, text, ty, None);
        let Some(param) = input.formula().map(|it| it.index.clone()) else { return input };
        let tied = self.assumed_from_other(&array_word(name), &param);
        let input = tied.map_or(input, |other| Number::of_index(other, ty, false, &self.unit.model));
        let Some(range) = self.assumption(|it| match it {
            Assumption::Value(range) if range.size == array_word(name) => Some(range),
            _ => None,
        }) else {
            return input;
        };
        range.first.into_iter().for_each(|first| self.require_before_region(param.clone() - first));
        range.last.into_iter().for_each(|last| self.require_before_region(-param.clone() + last));
        range.only_value().map_or(input, |value| Number::constant(value.into(), ty, &self.unit.model))
    }

    /// An integer in terms of another that was met before it, if their difference is assumed.
    fn assumed_from_other(&mut self, word: &str, own: &Index) -> Option<Index> {
        self.assumable_integers.entry(word.into()).or_insert_with(|| own.clone());
        let (place, value) = self.site.assumed.iter().enumerate().find_map(|(place, assumption)| {
            let Assumption::Distance { base, range } = assumption else { return None };
            let difference = range.only_value()?;
            let (other, excess) = [(&range.size, base, difference), (base, &range.size, -difference)]
                .into_iter()
                .find_map(|(named, other, excess)| (named == word).then_some((other, excess)))?;
            // Only the later of the two is put in terms of the other, or they would merely change places.
            let other = self.assumable_integers.get(other).filter(|other| other.vars() < own.vars())?;
            Some((place, other.clone() + excess))
        })?;
        self.used_assumptions.insert(place);
        self.require_equal_before_region(own.clone(), value.clone());
        Some(value)
    }

    /// Takes each size that was assigned a product for that product, so that a flat loop can be matched to a nest.
    pub(super) fn assume_products(&mut self) -> ExecResult<()> {
        let function = self.unit.function_at(self.site.span.start).filter(|_| self.site.spans_calls());
        for (variable, value) in function.into_iter().flat_map(|it| products(self.unit, it, self.site.statements)) {
            let cell = Address::of(self.root_of(variable)?);
            let is_linear = |this: &mut Self, product: &Index| this.draft.params.linear(product).as_affine().is_some();
            if self.is_set(&cell)
                && let Some(product) = self.polynomial_on_entry(value)?.filter(|it| is_linear(self, it))
                && let CellBinding::Known(SymbolicValue::Number(own), _) = self.binding(&cell)
                && let Some(size) = own.formula().map(|it| it.index.clone())
            {
                self.require_equal_before_region(size, product.clone());
                let product = Number::of_index(product, own.ty(), false, &self.unit.model);
                self.bindings.insert(cell, CellBinding::known(SymbolicValue::Number(product)));
            }
        }
        Ok(())
    }

    /// The name of the function that a pointer is assumed to point to.
    pub(super) fn assumed_target(&mut self, text: &str) -> Option<&'a str> {
        self.assumption(|it| match it {
            Assumption::Target { pointer, function } if *pointer == array_word(text) => Some(function.as_str()),
            _ => None,
        })
    }

    pub(super) fn require_equal_before_region(&mut self, first: Index, second: Index) {
        self.require_before_region(first.clone() - second.clone());
        self.require_before_region(second - first);
    }

    /// Has the guard test that a polynomial of parameters is not negative.
    pub(super) fn require_before_region(&mut self, value: Index) {
        if !self.is_trial {
            let value = self.draft.params.linear(&value).as_affine().expect("products of parameters have been named");
            self.draft.assumptions.require(&value);
        }
    }

    pub(super) fn require_assumptions_used(&self) -> ExecResult<()> {
        let is_used = |&(place, assumption): &(usize, &Assumption)| {
            self.used_assumptions.contains(&place)
                || matches!(assumption, Assumption::Distance { base, range } if [base, &range.size].iter().all(|it| self.shared_arrays.has_met(it)))
        };
        match self.site.assumed.iter().enumerate().find(|it| !is_used(it)) {
            Some((_, unused)) => refuse(format!("`assume {unused}` names nothing that is fixed while the nest runs")),
            None => self.shared_arrays.obstacle().map_or(Ok(()), refuse),
        }
    }
}
