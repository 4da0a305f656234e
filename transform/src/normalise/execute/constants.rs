//! Constants that another build may change: taken by name as parameters, or at their value under a check.

use super::{Abort, ExecResult, RegionExecutor};
use crate::geometry::Var;
use crate::model::{Index, Op, Source, Value};
use crate::normalise::limits;
use crate::normalise::number::{ClosedForm, Number};
use crate::types::Scalar;

impl RegionExecutor<'_> {
    pub(super) fn input(&mut self, name: &str, text: &str, ty: Scalar, hint: Option<i64>) -> Number {
        let param = self.draft.params.read(name, text, ty, hint);
        let closed_form = (!ty.is_float()).then(|| ClosedForm::plain(Var::Param(param).into()));
        Number::new(Value::new(ty, Op::Input(param)), closed_form)
    }

    fn is_pinned(&self, text: &str, value: i128) -> bool {
        value.abs() <= limits::SMALL_CONSTANT.into() || self.retry_state.pinned.contains(text)
    }

    pub(super) fn named(&mut self, name: &str, value: i128, ty: Scalar) -> Number {
        let constant = Number::constant(value, ty, &self.unit.model);
        // The front end checks that a helper's text, or a macro of the nest's own, means the same in every build.
        if !self.callers.is_empty() || self.unit.is_redefined_in(name, self.site.span) {
            return constant;
        }
        if self.is_outside_region && !self.site.names_constant(name) {
            return constant;
        }
        let text = format!("({name})");
        self.draft.check_build(self.site.type_check(&text, ty));
        match i32::try_from(value) {
            // A helper has the number itself, and the two must agree in a subscript.
            Ok(hint)
                if !self.is_pinned(&text, value)
                    && !self.site.spans_calls()
                    && hint.unsigned_abs() < i32::MAX.unsigned_abs() =>
            {
                self.input(name, &text, ty, Some(hint.into()))
            }
            _ => {
                self.draft.check_build(format!("((unsigned long long){text} == {}ULL)", value as u64));
                constant
            }
        }
    }

    /// The value of a variable that is expected to hold `value`, which the guard tests if the model relies on it.
    pub(super) fn likely_constant(&mut self, name: &str, value: i32, ty: Scalar) -> Number {
        let input = self.input(name, name, ty, Some(value.into()));
        let param = input.closed_form.as_ref().and_then(|closed_form| closed_form.index.as_affine());
        let Some(param) = param.filter(|_| self.is_pinned(name, value.into())) else { return input };
        let difference = param - i64::from(value);
        self.draft.assumptions.require(&difference);
        self.draft.assumptions.require(&-difference);
        Number::constant(value.into(), ty, &self.unit.model)
    }

    /// Retries with the named constants in `index` taken at their values, if there are any.
    pub(super) fn pin_constants(&mut self, index: &Index) -> ExecResult<()> {
        let (params, before) = (&self.draft.params, self.retry_state.pinned.len());
        for param in params.list.iter().filter(|param| param.hint.is_some()) {
            if let Source::Text(text) = &param.source
                && index.any_var(&|var| params.depends_on(var, &|known| known.source == param.source))
            {
                self.retry_state.pinned.insert(text.clone());
            }
        }
        if self.retry_state.pinned.len() > before { Err(Abort::Retry) } else { Ok(()) }
    }

    /// Retries as [`Self::pin_constants`] does, but only if that would make all of `index` a number.
    pub(super) fn pin_if_constant(&mut self, index: &Index) -> ExecResult<()> {
        let params = &self.draft.params;
        let varies = |var: Var| !var.is_param() || params.depends_on(var, &|param| param.hint.is_none());
        if index.is_invariant() && !index.any_var(&varies) { self.pin_constants(index) } else { Ok(()) }
    }
}
