//! Asks for the cache lines that a loop will reach some iterations later.

use std::collections::BTreeMap;

use super::scope::{Scope, at_lane};
use super::{Emitter, Expression};
use crate::ast::BinaryOp;
use crate::lower::{Item, Loop, Place};
use crate::model::Element;

const LINE_BYTES: u32 = 64;
/// In one trip. More would only fill the queue of misses.
const MOST_LINES: usize = 32;

impl Emitter<'_> {
    /// For the statements directly in the loop. `scope` has one whole trip in its group.
    pub(super) fn prefetch(&mut self, this: &Loop, scope: &Scope) {
        let Some(distance) = this.prefetch else { return };
        let works = this.body.items.iter().filter_map(Item::as_work);
        let mut lines = BTreeMap::new();
        for work in works.filter(|work| scope.context.implies_all(&work.domain)) {
            for (element, _) in work.action.certain_elements() {
                let storage = &self.lowered.store[element.array];
                let step =
                    self.step(element, this.var).filter(|step| !step.is_zero() && storage.place == Place::Argument);
                let Some(step) = step else { continue };
                for member in scope.members() {
                    let element = element.substitute(&|var| member.index(var));
                    for lane in 0..scope.lanes() {
                        let element = element.substitute(&at_lane(lane));
                        lines.entry(self.line_of(&element)).or_insert((element, step.clone()));
                    }
                }
            }
        }
        for (element, step) in lines.into_values().take(MOST_LINES) {
            // In unsigned integers, since the address may be outside the array.
            let bytes =
                i64::from(distance) * i64::from(self.kernel.model.bytes(self.lowered.store[element.array].element));
            let step = self.formula(scope, |formulas| formulas.index(&step)).cast("unsigned long");
            let ahead = step.binary(BinaryOp::Mul, &Expression::number(bytes));
            let address = self.address(&element, scope).cast("unsigned long").binary(BinaryOp::Add, &ahead);
            self.out.line(format!("__builtin_prefetch({});", address.cast("const void *")));
        }
    }

    /// The same for neighbours in a row that are likely to share a cache line.
    fn line_of(&self, element: &Element) -> Element {
        let (mut first, storage) = (element.clone(), &self.lowered.store[element.array]);
        if let Some(last) = first.subscripts.last_mut() {
            let constant = last.partition(|monomial| monomial.is_empty()).0.as_constant().unwrap_or(0);
            *last = last.clone() + -(constant % i64::from(LINE_BYTES / self.kernel.model.bytes(storage.element)));
        }
        first
    }
}
