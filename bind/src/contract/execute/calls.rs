//! Calls: of the user's functions, which are run in place, and of the few library functions whose effects are known.

use std::mem;

use nestune_transform::ast::{Callee, Expr, Function, Span, VarId};
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::layout::size_of;
use nestune_transform::types::{Scalar, Type};

use super::state::{Pointer, Value};
use super::{Executor, Run};
use crate::contract::faults::Fault;
use crate::contract::polynomial::Poly;
use crate::contract::signature::require_plain;
use crate::contract::test::Test;

const DEEPEST_CALLS: usize = 16;

impl<'a> Executor<'a> {
    pub(super) fn call(&mut self, callee: &'a Callee, arguments: &'a [Expr], call: &Expr) -> Run<Value> {
        let function = match callee {
            Callee::Defined(id) => &self.unit[*id],
            Callee::Library(name) => return self.library(name, arguments, call),
            Callee::Unknown(name) => {
                let takes = |function: &Function| {
                    function.parameters.iter().map(|&id| &self.unit[id].ty).eq(arguments.iter().map(|it| &it.ty))
                };
                match (self.unit.functions.iter().find(|it| it.name == *name), name.trim_start_matches("__builtin_")) {
                    (Some(function), _) if takes(function) && function.returns == call.ty => function,
                    (None, name @ ("memset" | "memcpy" | "memmove")) => return self.fill(name, arguments, call.span),
                    _ => return Err(unknown_call(name)),
                }
            }
        };
        let values = arguments.iter().map(|argument| self.value(argument)).collect::<Run<_>>()?;
        self.enter(function, values)
    }

    pub(super) fn enter(&mut self, function: &'a Function, arguments: Vec<Value>) -> Run<Value> {
        require_plain(self.unit, function)?;
        if self.calls.len() > DEEPEST_CALLS || self.calls.iter().any(|running| running.span == function.span) {
            return Err(
                DeclineReason::new(format!("`{}` is recursive, or called too deep", function.name)).help("use a loop")
            );
        }
        self.calls.push(function);
        let (depth, mark, outer) = (self.state.path.len(), self.symbols.mark(), mem::take(&mut self.exits));
        self.scoped(|this| {
            function.parameters.iter().zip(arguments).try_for_each(|(&id, value)| this.parameter(id, value))?;
            this.statement(&function.body)?;
            this.state.result = Value::Unset;
            let mut ends = mem::replace(&mut this.exits, outer).returns;
            ends.push(this.state.clone());
            this.join(ends, depth, mark);
            Ok(())
        })?;
        self.calls.pop();
        match mem::take(&mut self.state.result) {
            Value::Unset if function.returns != Type::Void && !self.state.is_dead => {
                Err(DeclineReason::new(format!("`{}` may end without returning a value", function.name))
                    .at(function.span))
            }
            Value::Unset => Ok(Value::Other),
            Value::Pointer(pointer) => Ok(Value::Pointer(Pointer { lengths: Vec::new(), ..pointer })),
            result => Ok(result),
        }
    }

    fn parameter(&mut self, id: VarId, value: Value) -> Run<()> {
        if let Some(dimensions) = self.unit.dimensions(id) {
            let lengths = self.dimensions(&dimensions.lengths)?;
            self.lengths.insert(id, lengths);
        }
        self.create(id, value.clone())?;
        // The compiler may read all that `[static n]` promises.
        let promised = self.unit.dimensions(id).and_then(|dimensions| dimensions.static_length.as_ref());
        if let (Some(promised), Value::Pointer(pointer)) = (promised, self.held_by(id, value)) {
            let count = self.integer(promised)? * self.stride(&pointer, &self.unit[id].ty)?;
            self.note_use(&pointer, |used| used.is_indexed = true);
            self.require_elements(&pointer, &count, Test::TRUE, self.unit[id].declared)?;
        }
        Ok(())
    }

    fn library(&mut self, name: &str, arguments: &'a [Expr], call: &Expr) -> Run<Value> {
        let values = arguments.iter().map(|argument| self.value(argument)).collect::<Run<Vec<_>>>()?;
        let ([Value::Integer(value)], Some(interval)) = (&values[..], self.interval(&call.ty)) else {
            return Ok(self.unknown(&call.ty, call.span));
        };
        if name.ends_with("abs") {
            let is_natural = Test::at_least(value, 0);
            let size = self.symbols.choice(vec![(is_natural.negated(), -value), (is_natural, value.clone())]);
            let (least, greatest) = self.symbols.interval(value);
            let is_small = self.symbols.data(value).is_some() && least > interval.0;
            return Ok(Value::Integer(match is_small {
                true => self.symbols.free((0, greatest.max(-least).min(interval.1)), Some(call.span)).into(),
                false => self.checked(size, interval, call.span),
            }));
        }
        if name.starts_with("clz") || name.starts_with("ctz") {
            self.forbid(Test::equal(value, 0), (Fault::ZeroOperand, call.span));
        }
        let interval = if name.starts_with("bswap") { interval } else { (0, 64) };
        Ok(Value::Integer(self.symbols.free(interval, Some(call.span)).into()))
    }

    fn fill(&mut self, name: &str, arguments: &'a [Expr], span: Span) -> Run<Value> {
        let [target, source, bytes] = arguments else { return Err(unknown_call(name)) };
        let (target, source, bytes) = (self.pointer(target)?, self.value(source)?, self.integer(bytes)?);
        let bytes = self.unwrapped(&bytes, span);
        let count = self.bytes_of(&target, &bytes, span)?;
        self.note_write(&target)?;
        let element = |pointer: &Pointer| pointer.objects.first().map(|&object| self.objects[object].element.clone());
        let takes_any_bits = element(&target).and_then(|ty| ty.scalar()).is_some_and(|ty| ty != Scalar::Bool);
        let keeps_type = match &source {
            Value::Pointer(source) => element(source) == element(&target),
            _ => source == Value::Integer(0.into()),
        };
        if !takes_any_bits && !keeps_type {
            return Err(DeclineReason::new(format!("`{name}` may leave bytes here that are no value of their type")));
        }
        if let Value::Pointer(source) = source {
            self.bytes_of(&source, &bytes, span)?;
            if name == "memcpy" {
                self.require_apart(&target, &source, &count, span)?;
            }
        }
        Ok(Value::Pointer(target))
    }

    /// Requires some bytes to exist, and gives the number of elements that they touch.
    fn bytes_of(&mut self, pointer: &Pointer, bytes: &Poly, span: Span) -> Run<Poly> {
        let element =
            pointer.objects.first().map_or(Type::Scalar(Scalar::Char), |&it| self.objects[it].element.clone());
        self.stride(pointer, &Type::Pointer(element.clone().into()))?;
        let size = i128::from(size_of(&element, self.unit).unwrap_or(1));
        let count = self.symbols.floor(&(bytes + size - 1), &size.into());
        self.note_use(pointer, |used| used.is_indexed = true);
        self.require_elements(pointer, &count, Test::at_least(&count, 1), span)?;
        Ok(count)
    }

    fn require_apart(&mut self, target: &Pointer, source: &Pointer, count: &Poly, span: Span) -> Run<()> {
        let wholes = |pointer: &Pointer| {
            pointer.objects.iter().flat_map(|&it| self.objects[it].wholes.clone()).collect::<Vec<_>>()
        };
        if target.objects.len() == 1 && target.objects == source.objects {
            self.forbid(
                Test::between(-count + 1, &(&target.offset - &source.offset), count - 1),
                (Fault::Overlap, span),
            );
        } else if wholes(target).iter().any(|whole| wholes(source).contains(whole)) {
            return Err(DeclineReason::new("the source and the target of `memcpy` may overlap").help("use `memmove`"));
        }
        Ok(())
    }
}

fn unknown_call(name: &str) -> DeclineReason {
    DeclineReason::new(format!("it calls `{name}`, whose effects are not known")).help(match name {
        "malloc" | "calloc" | "realloc" | "aligned_alloc" | "free" | "alloca" | "__builtin_alloca" => {
            "take the memory as a parameter, and let Rust own it"
        }
        "__assert_fail" => "bind and build with `-DNDEBUG`",
        _ => "define it in this file, or call it from Rust instead",
    })
}
