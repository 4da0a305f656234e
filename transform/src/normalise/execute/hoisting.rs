//! Reads integers and pointers that stay the same, such as `m->rows` and `m->data`, once before the region.

use super::early_reads::EarlyReadFallback;
use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::model::Index;
use crate::normalise::Edition;
use crate::normalise::draft::{Address, AddressStep, RootKind};
use crate::normalise::followed_pointers::is_followed_before;
use crate::types::Type;

impl RegionExecutor<'_> {
    pub(super) fn hoist(&mut self, address: &Address, ty: &Type) -> Option<SymbolicValue> {
        let is_wanted = match ty {
            // In straight-line code every subscript is constant, and the elements are the data.
            Type::Scalar(_)
                if self.is_straight_line && (address.offset().is_some() || !address.indices().all(Index::is_zero)) =>
            {
                false
            }
            Type::Scalar(scalar) => !scalar.is_float(),
            // `rows[0]` stays in its table, with the rows that other subscripts select.
            Type::Pointer(target) => address.offset().is_none() || matches!(**target, Type::Struct(_)),
            _ => false,
        };
        if is_wanted { self.read_early(address, ty) } else { None }
    }

    pub(super) fn read_early(&mut self, address: &Address, ty: &Type) -> Option<SymbolicValue> {
        if self.is_inner(address) || address.steps.contains(&AddressStep::Follow) {
            return None;
        }
        let text = address.spell(&self.draft.roots, &|index| self.draft.params.spell(index))?;
        if self.retry_state.unhoisted.contains(&text) {
            return None;
        }
        if !self.is_trial && !self.hoisted.iter().any(|(known, _)| known == address) {
            self.hoisted.push((address.clone(), text.clone()));
            self.watch(text.clone(), false);
        }
        self.note_early_read(address, &text);
        Some(match ty.scalar() {
            Some(scalar) => {
                self.draft.check_build(self.site.type_check(&text, scalar));
                SymbolicValue::Number(self.assumed_input(&text, &text, scalar))
            }
            None => SymbolicValue::Pointer(self.pointee(&text, ty, RootKind::Pointee(None), true)),
        })
    }

    /// Makes `text`, which reads what is at the address, a candidate for an early read.
    pub(super) fn note_early_read(&mut self, address: &Address, text: &str) {
        let subscripts = address.indices().flat_map(Index::vars).flat_map(|var| self.draft.params.texts_in(var));
        let inputs = subscripts.chain([self.draft.origin(address.root).text.clone()]).collect();
        let is_fixed = address.steps.iter().skip(1).all(|step| matches!(step, AddressStep::Member(_)));
        if let RootKind::Pointee(Some(pointer)) = self.draft.roots[address.root].kind
            && self.site.rules.edition() > Edition::First
            && is_fixed
            && let [_, AddressStep::Member(member)] = &address.steps[..]
            && address.indices().all(Index::is_zero)
            && !self.is_safe_on_entry(text)
            && is_followed_before(pointer, member, self.site)
        {
            self.note_safe_on_entry(text);
        }
        self.add_candidate(text, inputs, self.pointed_struct(address).filter(|_| is_fixed), EarlyReadFallback::Load);
    }

    /// Retries if the region writes to what was hoisted. The guard finds writes through other pointers.
    pub(super) fn check_hoisted(&mut self) -> ExecResult<()> {
        let before = self.retry_state.unhoisted.len();
        for (read, text) in &self.hoisted {
            if self.written.iter().any(|written| may_surround(written, read)) {
                self.retry_state.unhoisted.insert(text.clone());
            }
        }
        if self.retry_state.unhoisted.len() > before { Err(Abort::Retry) } else { Ok(()) }
    }
}

fn may_surround(written: &Address, read: &Address) -> bool {
    let fork = written.steps.iter().zip(&read.steps).find(|(a, b)| a != b);
    written.root == read.root
        && !written.steps.contains(&AddressStep::Follow)
        && !matches!(fork, Some((AddressStep::Member(_), _)))
}
