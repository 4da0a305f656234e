//! The set-up: decides whether the call is large enough, and carves the heap buffers out of one allocation.

use std::collections::BTreeSet;

use super::Emitter;
use super::scope::Scope;
use crate::ast::BinaryOp;
use crate::geometry::{Range, Var};
use crate::lower::Place;
use crate::model::{ArrayId, Statement};

/// Buffers start on a cache line, which is also the widest vector.
const ALIGNMENT: u32 = 64;

/// A buffer of which each worker has its own copy, as C names.
pub struct Shares {
    pub start: String,
    /// From one copy to the next.
    pub bytes: String,
}

impl Emitter<'_> {
    /// The function returns 0 if the box around each statement's iterations is too small.
    pub(super) fn decline_small_calls(&mut self, scope: &Scope) {
        let least = self.lowered.options.least_iterations;
        let is_small = |statement: &Statement| {
            let length = |&var: &Var| {
                let Range { first, last } = Range::of([(&var.into(), &statement.domain)], &self.kernel.context)?;
                let [first, end] =
                    [first, last.plus(&1.into())].map(|end| self.formula(scope, |formulas| formulas.bound(&end)));
                Some(format!("{} * ", end.binary(BinaryOp::Sub, &first).cast("double")))
            };
            Some(format!("{}1.0 < {least}.0", statement.loops.iter().map(length).collect::<Option<String>>()?))
        };
        let statements = self.kernel.statements.iter().filter(|_| least > 0);
        let tests = statements.map(is_small).collect::<Option<BTreeSet<_>>>().unwrap_or_default();
        if !tests.is_empty() {
            self.out.line(format!("if ({}) return 0;", Vec::from_iter(tests).join(" && ")));
        }
    }

    /// Gives the allocation's name. If it fails, or would pass the limit, the function returns 0.
    pub(super) fn allocate(&mut self, scope: &Scope) -> Option<String> {
        let (mut buffers, mut total) = (Vec::new(), Vec::new());
        for (number, storage) in self.lowered.store.arrays.iter().enumerate() {
            let Place::Heap(extents) = &storage.place else { continue };
            // In floating point, so that the product cannot overflow.
            let factors =
                extents.iter().map(|extent| self.formula(scope, |formulas| formulas.index(extent)).cast("double"));
            let product: String = factors.map(|factor| format!(" * {factor}")).collect();
            let size = self.names.fresh(&format!("{} bytes", self.arrays[number]));
            let element = self.kernel.model.bytes(storage.element);
            self.out.line(format!("const double {size} = {element}.0{product} + {ALIGNMENT}.0;"));
            let copies = self.copies(ArrayId(number));
            total.push(if copies > 1 { format!("{copies} * {size}") } else { size.clone() });
            buffers.push((ArrayId(number), size, copies));
        }
        if buffers.is_empty() {
            return None;
        }
        let (scratch, free, total) = (self.names.fresh("scratch"), self.names.fresh("free"), total.join(" + "));
        let request = format!("__builtin_malloc((unsigned long)({total} + {ALIGNMENT}.0))");
        let most = self.lowered.options.most_scratch.saturating_sub(ALIGNMENT.into());
        self.out.line(format!("char *const {scratch} = {total} <= {most}.0 ? {request} : 0;"));
        self.out.line(format!("if (!{scratch}) return 0;"));
        self.out.line(format!("char *{free} = {scratch} + -(unsigned long){scratch} % {ALIGNMENT};"));
        for (array, size, copies) in buffers {
            let (name, ty) = (&self.arrays[array.0], self.lowered.store[array].element.spelling());
            let bytes = format!("((long){size} & -{ALIGNMENT})");
            if copies > 1 {
                let start = self.names.fresh(&format!("{name} all"));
                self.out.line(format!("char *const {start} = {free};"));
                self.out.line(format!("{free} += {copies} * {bytes};"));
                self.shares.insert(array, Shares { start, bytes });
            } else {
                self.out.line(format!("{ty} *const {name} = (void *){free};"));
                self.out.line(format!("{free} += {bytes};"));
            }
        }
        Some(scratch)
    }

    /// One for each worker, if it lasts for only one iteration of a parallel loop.
    fn copies(&self, array: ArrayId) -> u32 {
        let loops = self.lowered.body.loops().into_iter();
        loops
            .filter(|each| each.body.all_locals().any(|local| local == array))
            .map(|each| each.threads)
            .max()
            .unwrap_or(1)
    }
}
