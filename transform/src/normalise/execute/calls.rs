//! Calls: of the C library's pure functions, and of helpers, which are inlined.

use super::{Abort, CallFrame, ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::{Callee, Expr, ExprKind, Function, FunctionId, VarId};
use crate::front::{library_function, narrower_versions};
use crate::model::Index;
use crate::normalise::assemble::row_length;
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::Address;
use crate::normalise::number::{ClosedForm, Number};
use crate::normalise::syntax::loop_depth;
use crate::normalise::{limits, openmp, pragmas};
use crate::types::{Scalar, Type};

impl<'a> RegionExecutor<'a> {
    pub(super) fn call(
        &mut self,
        callee: &Callee,
        arguments: &'a [Expr],
        ty: &Type,
        may_write: bool,
    ) -> ExecResult<SymbolicValue> {
        match callee {
            Callee::Library(name) => {
                self.library(name, arguments, ty.scalar().unwrap_or(Scalar::Int)).map(SymbolicValue::Number)
            }
            Callee::Defined(function) => {
                self.check_inlinable(*function, arguments.len())?;
                let values = self.arguments(arguments)?;
                self.inline(*function, values, may_write)
            }
            Callee::Unknown(name) if self.takes_over(name) => self.heap_call(name, arguments),
            Callee::Unknown(name) => Err(self.unknown(name).into()),
        }
    }

    fn unknown(&self, name: &str) -> DeclineReason {
        let remedy = "define it in this file or one of its headers";
        match self.unit.options.builtin_disabled_by(name).filter(|_| library_function(name).is_some()) {
            Some(flag) => {
                let if_library = match self.replaceable_narrower_version(name) {
                    Some(_) => "build without that flag".into(),
                    None => format!("call `__builtin_{name}`"),
                };
                DeclineReason::new(format!("the nest calls `{name}`, which under {flag} may be the project's own"))
                    .help(format!("{remedy}; or, if it is the C library's, {if_library}"))
            }
            None if library_function(name).is_some() && self.unit.functions.iter().any(|it| it.name == name) => {
                DeclineReason::new(format!(
                    "the file defines `{name}`, but the compiler may use its built-in one instead"
                ))
                .help(format!("rename it, or build with -fno-builtin-{name}"))
            }
            None => DeclineReason::new(format!("the nest calls `{name}`, whose effects are not known")).help(format!(
                "give the call a loop of its own, if the rest of the nest does not affect it; or, if it is the \
                 project's own and has only loops and arithmetic, {remedy}. A whole project's search also tries \
                 its other files"
            )),
        }
    }

    fn library(&mut self, name: &'static str, written: &'a [Expr], ty: Scalar) -> ExecResult<Number> {
        let arguments = written.iter().map(|argument| self.number(argument)).collect::<ExecResult<Vec<_>>>()?;
        if let Some((narrow, flag)) = self.replaceable_narrower_version(name) {
            return Err(DeclineReason::new(format!(
                "the compiler may turn `{name}` into `{narrow}`, which under {flag} may be the project's own"
            ))
            .help(format!("if `{narrow}` is the C library's, build without that flag"))
            .into());
        }
        let closed_form = match (name, arguments.as_slice()) {
            ("abs" | "labs" | "llabs", [only]) => self.non_wrapping(only).map(|closed_form| ClosedForm {
                index: Index::max(closed_form.index.clone(), -closed_form.index),
                ..closed_form
            }),
            _ => None,
        };
        let values = arguments.into_iter().map(|argument| argument.value).collect();
        Ok(Number::new(self.library_call(name, ty, written, values)?, closed_form))
    }

    /// A narrower version that the project may define, and the flag that lets it. gcc narrows a call of a built-in
    /// function whoever defines that one, even if the argument was widened before the nest.
    fn replaceable_narrower_version(&self, name: &str) -> Option<(&'static str, &'a str)> {
        narrower_versions(name)
            .iter()
            .find_map(|&narrow| Some((narrow, self.unit.options.builtin_disabled_by(narrow)?)))
    }

    pub(super) fn arguments(&mut self, written: &'a [Expr]) -> ExecResult<Vec<SymbolicValue>> {
        written.iter().map(|argument| self.evaluate(without_lengths(argument))).collect()
    }

    pub(super) fn inline(
        &mut self,
        id: FunctionId,
        values: Vec<SymbolicValue>,
        may_write: bool,
    ) -> ExecResult<SymbolicValue> {
        let function = &self.unit[id];
        let (roots, writes) = (self.draft.roots.len(), self.written.len());
        for (&parameter, value) in function.parameters.iter().zip(values) {
            let (address, ty) = (Address::of(self.declare(parameter)), &self.unit[parameter].ty);
            if has_unknown_length(ty) && !self.require_same_rows(parameter, &value)? {
                return Err(DeclineReason::new(format!(
                    "`{}` takes a variable-length array, whose rows may not be its argument's",
                    function.name
                ))
                .help("pass a pointer to one row")
                .into());
            }
            self.mark_undefined(address.clone(), ty)?;
            self.store(&address, ty, value)?;
        }
        let result = self.unnamed(&function.name, &function.returns);
        if function.returns != Type::Void {
            self.mark_undefined(result.clone(), &function.returns)?;
        }
        let frame = CallFrame { function: Some(id), result: Some(result.clone()), ..CallFrame::default() };
        self.callers.push(std::mem::replace(&mut self.frame, frame));
        let ran = self.declare_constants_of_other_file(function).and_then(|()| self.run(&[&function.body]));
        self.frame = self.callers.pop().expect("the caller's frame was pushed above");
        ran.map_err(|abort| match abort {
            Abort::Refuse(reason) => {
                DeclineReason { span: None, cause: format!("in `{}`: {}", function.name, reason.cause), ..reason }
                    .into()
            }
            Abort::Retry => abort,
        })?;
        self.draft.helpers.insert(id);

        // C leaves the order of a call and the operands beside it to the compiler.
        let is_visible = |address: &&Address| address.root < roots || !self.is_inner(address);
        if let (false, Some(address)) = (may_write, self.written[writes..].iter().find(is_visible)) {
            let cause =
                format!("`{}` changes `{}` in the middle of an expression", function.name, self.name_of(address));
            return Err(DeclineReason::new(cause)
                .help("call it just before that statement, to initialise a variable that is declared there")
                .into());
        }
        self.load(&result, &function.returns)
    }

    /// The site cannot name another file's constants, so they become the function's own.
    fn declare_constants_of_other_file(&mut self, function: &Function) -> ExecResult<()> {
        let unit = self.unit;
        let Some(file) = unit.other_unit_at(function.span.start) else { return Ok(()) };
        let mut tables = unit.file_constants(function);
        tables.retain(|&id, _| unit.other_unit_at(unit[id].declared.start).is_some_and(|it| it.name == file.name));
        tables.into_iter().try_for_each(|(variable, assignments)| self.constant_table(variable, assignments))
    }

    /// Has the guard test that a variable-length parameter has the rows of its argument. False if it cannot.
    fn require_same_rows(&mut self, parameter: VarId, argument: &SymbolicValue) -> ExecResult<bool> {
        let (SymbolicValue::Pointer(argument), Type::Pointer(row)) = (argument, &self.unit[parameter].ty) else {
            return Ok(false);
        };
        let levels =
            std::iter::successors(
                Some(&**row),
                |ty| if let Type::Array(inner, _) = ty { Some(&**inner) } else { None },
            );
        let lengths: Vec<_> =
            levels.filter_map(|ty| if let Type::Array(_, length) = ty { Some(*length) } else { None }).collect();
        let written = self.unit.dimensions(parameter).map_or(&[][..], |it| &it.lengths);
        let unknown = lengths.iter().filter(|length| length.is_none()).count();
        if !self.site.rules.admit_second() || self.is_inner(argument) || unknown == 0 || written.len() < unknown {
            return Ok(false);
        }
        let (mut written, mut row) = (written[written.len() - unknown..].iter(), argument.clone());
        for length in lengths {
            let wanted = match length.map(|fixed| Index::from(fixed as i64)) {
                Some(fixed) => Some(fixed),
                None => self
                    .size(written.next().expect("each unknown length has its expression"))?
                    .filter(|it| it.is_invariant() && self.draft.params.linear(it).as_affine().is_some()),
            };
            let (Some(wanted), Type::Array(..)) = (wanted, self.type_at(&row)) else { return Ok(false) };
            let given = row_length(&mut self.draft, self.site, &row);
            self.require_equal_before_region(given, wanted);
            row = row.first_element();
        }
        Ok(true)
    }

    pub(super) fn check_inlinable(&self, id: FunctionId, arguments: usize) -> Result<(), DeclineReason> {
        let (function, name) = (&self.unit[id], &self.unit[id].name);
        let frames = || self.callers.iter().chain([&self.frame]);
        if frames().any(|frame| frame.function == Some(id)) {
            Err(DeclineReason::new(format!("`{name}` is recursive")))
        } else if self.callers.len() >= limits::CALL_DEPTH {
            Err(DeclineReason::over_limit("calls inside calls", limits::CALL_DEPTH))
        } else if arguments != function.parameters.len() {
            Err(DeclineReason::new(format!("`{name}` is not called with one argument for each parameter")))
        } else if self.site.spans_calls() {
            let checked = match openmp::is_on(self.unit) {
                true => openmp::passes::require_plain(self.unit, function, std::slice::from_ref(&function.body)),
                false => pragmas::check([&function.body], false).map(drop),
            };
            checked.map_err(|reason| DeclineReason { span: None, ..reason })
        } else if loop_depth(&function.body) > frames().map(|frame| frame.loops).sum() && !self.is_straight_line {
            let reason =
                DeclineReason::new(format!("the loop calls `{name}`, whose deeper nest is searched on its own"));
            Err(DeclineReason { is_of_called_nest: true, ..reason })
        } else if pragmas::check([&function.body], false).map_err(|reason| DeclineReason { span: None, ..reason })? {
            Err(DeclineReason::new(format!("the loop calls `{name}`, which starts OpenMP threads")))
        } else {
            Ok(())
        }
    }

    pub(super) fn give_result(&mut self, value: &'a Expr) -> ExecResult<()> {
        let result = self.whole(value)?;
        self.frame.result.clone().map_or(Ok(()), |address| self.store(&address, &value.ty, result))
    }
}

/// An argument before its conversion to a variable-length parameter, whose lengths are tested apart.
fn without_lengths(argument: &Expr) -> &Expr {
    fn element(ty: &Type) -> (usize, &Type) {
        let Type::Array(inner, _) = ty else { return (0, ty) };
        let (rank, element) = element(inner);
        (rank + 1, element)
    }
    match (&argument.kind, &argument.ty) {
        (ExprKind::Convert(inner), Type::Pointer(to)) if has_unknown_length(to) => {
            if matches!(&inner.ty, Type::Pointer(from) if element(from) == element(to)) { inner } else { argument }
        }
        _ => argument,
    }
}

/// Whether a parameter's type has a variable length, which is its own expression and need not agree with the
/// argument's.
fn has_unknown_length(ty: &Type) -> bool {
    match ty {
        Type::Array(_, None) => true,
        Type::Array(inner, _) | Type::Pointer(inner) => has_unknown_length(inner),
        _ => false,
    }
}
