//! The variables that the region assigns and that are read after it.

use super::variables::CellBinding;
use super::{ExecResult, RegionExecutor, SymbolicValue};
use crate::boundary::Jump;
use crate::model::{ExitValue, Index, LiveOut, Op, Rounding, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, RootKind};
use crate::normalise::number::has_data;
use crate::types::Scalar;

fn long(index: Index) -> Value {
    Value::new(Scalar::Long, Op::Index(index))
}

impl RegionExecutor<'_> {
    pub(super) fn record_results(&mut self) -> ExecResult<()> {
        let has_goto = self.draft.exits.jumps.iter().any(|jump| matches!(jump, Jump::Goto(_)));
        let after_goto = if has_goto { self.site.summary.live_at_labels() } else { Default::default() };
        let mut bindings = std::mem::take(&mut self.bindings);
        if self.outer_exits.leave_region() {
            // What is seen after a jump has the value that it had there, which only its temporary knows.
            let is_seen = |id| self.site.summary.escapes(id) || after_goto.contains(&id);
            let seen = |cell: &&Address| {
                self.is_cell(cell) && matches!(self.draft.roots[cell.root].kind, RootKind::Outer(id) if is_seen(id))
            };
            bindings.extend(self.written.iter().filter(seen).map(|cell| (cell.clone(), CellBinding::Unknown)));
        }
        for (cell, binding) in bindings {
            let RootKind::Outer(variable) = self.draft.roots[cell.root].kind else { continue };
            if !(self.site.is_live_after(variable) || after_goto.contains(&variable)) || !self.written.contains(&cell) {
                continue;
            }
            let variable = self.name_of(&cell);
            if let Some(value) = self.final_value(binding.clone()) {
                self.draft.live_outs.push(LiveOut { variable, value });
            } else if self.type_at(&cell).scalar().is_some() {
                let buffer = self.buffer_for(&cell);
                self.draft.live_out.insert(buffer);
            } else if !self.record_moved_pointer(&cell, binding) {
                return Err(DeclineReason::new(format!(
                    "`{variable}` is used after the nest, and where it ends is not known"
                ))
                .help("use subscripts in the nest, and give the pointer its final value after it")
                .into());
            }
        }
        Ok(())
    }

    fn final_value(&mut self, binding: CellBinding) -> Option<ExitValue> {
        match binding {
            CellBinding::Known(SymbolicValue::Number(number), preconditions) => {
                self.assume(&preconditions).then_some(ExitValue::Integer(number.value))
            }
            CellBinding::Known(SymbolicValue::Pointer(address), preconditions) => {
                let (start, offset) = (self.spell_pointer(&address.base())?, address.offset()?.clone());
                (!has_data(&offset) && self.assume(&preconditions)).then(|| ExitValue::Pointer(start, long(offset)))
            }
            CellBinding::Alternating(even, odd, count) => {
                let parity = count.clone() - count.quotient(2, Rounding::Down) * 2;
                Some(ExitValue::Either(self.spell_pointer(&odd)?, self.spell_pointer(&even)?, long(parity)))
            }
            _ => None,
        }
    }

    /// A pointer to the first element of a root, as C.
    pub(super) fn spell_pointer(&self, address: &Address) -> Option<String> {
        let is_first = *address == Address::of(address.root).first_element() && !self.is_inner(address);
        is_first.then(|| self.draft.roots[address.root].text.clone())
    }
}
