//! Calls through a pointer that stays the same, as a choice among the functions that it may point to.
//!
//! ```text
//! y = f(x);  =>  y = f == ramp ? ramp(x) : softsign(x);      the guard tests that f is one of them
//! ```

use super::early_reads::EarlyReadFallback;
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{Expr, ExprKind, FunctionId};
use crate::model::{Index, target_name};
use crate::normalise::draft::{Address, RootKind};
use crate::normalise::number::Number;
use crate::types::{Scalar, Type};

const MOST_TARGETS: usize = 6;

impl<'a> RegionExecutor<'a> {
    pub(super) fn indirect_call(&mut self, call: &'a Expr, may_write: bool) -> ExecResult<SymbolicValue> {
        let ExprKind::IndirectCall { pointer, targets, arguments } = &call.kind else {
            unreachable!("only calls through pointers are passed here");
        };
        self.require_second_edition()?;
        let address = self.pointer(pointer)?;
        let root = &self.draft.roots[address.root];
        if !matches!(root.kind, RootKind::Pointee(_)) || address != Address::of(address.root).first_element() {
            return refuse("the nest has a call through a pointer that may change as it runs");
        }
        let text = root.text.clone();
        let mut targets: Vec<_> = targets.iter().copied().filter(|&target| self.can_name(target)).collect();
        if let Some(assumed) = self.assumed_target(&text) {
            targets.retain(|&target| self.unit[target].name == assumed);
        }
        if !(1..=MOST_TARGETS).contains(&targets.len()) {
            return refuse(format!(
                "the nest calls through `{text}`, which needs 1 to {MOST_TARGETS} possible targets that can be inlined, \
                 each declared before the nest and outside any `#if`"
            ));
        }
        let tests: Vec<_> = targets.into_iter().map(|target| (target, self.is_target(&text, target))).collect();
        let matches = tests
            .iter()
            .filter_map(|(_, test)| test.formula())
            .fold(Index::default(), |sum, it| sum + it.index.clone());
        self.require_before_region(matches - 1);
        let values = self.arguments(arguments)?;
        self.call_one_of(&tests, &values, &call.ty, may_write)
    }

    fn can_name(&self, target: FunctionId) -> bool {
        let function = &self.unit[target];
        !self.retry_state.unusable_targets.contains(&target)
            && !function.is_inline_definition
            && self.unit.is_always_declared_before(function, self.site.span)
            && !self.site.summary.declares(&function.name)
    }

    /// A parameter that is 1 if the pointer points to the function.
    fn is_target(&mut self, pointer: &str, target: FunctionId) -> Number {
        let function = &self.unit[target].name;
        // Comparing as one type keeps a rebuild with other types free of warnings.
        let text = format!("((void (*)(void)){pointer} == (void (*)(void)){function})");
        if self.is_candidate(pointer) {
            self.add_candidate(&text, vec![pointer.into()], Some(pointer.into()), EarlyReadFallback::Refuse);
        }
        self.input(&target_name(pointer, function), &text, Scalar::Bool, None)
    }

    fn call_one_of(
        &mut self,
        tests: &[(FunctionId, Number)],
        values: &[SymbolicValue],
        ty: &Type,
        may_write: bool,
    ) -> ExecResult<SymbolicValue> {
        let [(target, is_target), others @ ..] = tests else { unreachable!("a call has a target") };
        let call = |this: &mut Self| {
            let inlinable = this.check_inlinable(*target, values.len()).map_err(Abort::from);
            match inlinable.and_then(|()| this.inline(*target, values.into(), may_write)) {
                // A trial refuses some things that the real run does not.
                Err(Abort::Refuse(_)) if !this.is_trial && this.retry_state.unusable_targets.insert(*target) => {
                    Err(Abort::Retry)
                }
                result => result,
            }
        };
        if others.is_empty() {
            return call(self);
        }
        let is_target = self.nonzero(is_target.clone());
        self.choose(&is_target, ty, call, |this| this.call_one_of(others, values, ty, may_write))
    }
}
