//! Reads integers and pointers that stay the same, such as `m->rows` and `m->data`, once before the region.

use super::{Executor, Run, Stop, Sym};
use crate::geometry::Var;
use crate::model::Entry;
use crate::normalise::draft::{Address, RootKind, Step};
use crate::types::Type;

impl Executor<'_> {
    pub(super) fn hoist(&mut self, address: &Address, ty: &Type) -> Option<Sym> {
        let is_wanted = match ty {
            Type::Scalar(scalar) => !scalar.is_float(),
            // `rows[0]` stays in its table, with the rows that other subscripts select.
            Type::Pointer(target) => address.offset().is_none() || matches!(**target, Type::Struct(_)),
            _ => false,
        };
        if !is_wanted || self.is_inner(address) || address.steps.contains(&Step::Follow) {
            return None;
        }
        let text = address.spell(&self.draft.roots, &|index| self.draft.params.spell(index))?;
        if self.lessons.unhoisted.contains(&text) {
            return None;
        }
        if !self.is_trial && !self.hoisted.iter().any(|(known, _)| known == address) {
            let entry = self.precondition(address)?;
            if !self.draft.entry.contains(&entry) && entry != Entry::Holds(Default::default()) {
                self.draft.entry.push(entry);
            }
            self.hoisted.push((address.clone(), text.clone()));
            self.watch(text.clone(), false);
        }
        Some(match ty.scalar() {
            Some(scalar) => {
                self.draft.check_build(self.site.type_check(&text, scalar));
                Sym::Number(self.input(&text, &text, scalar, None))
            }
            None => Sym::Pointer(Address::of(self.shared_root(&text, ty, RootKind::Pointee(None))).first_element()),
        })
    }

    /// What makes it safe to read the address before the region.
    fn precondition(&self, address: &Address) -> Option<Entry> {
        let (reached, is_exact) = self.path.domain.project(&Var::is_param);
        let is_testable = !reached.vars().into_iter().any(|var| self.draft.params.is_derived(var));
        if !self.path.is_conditional && is_exact && is_testable {
            return Some(Entry::Holds(reached));
        }
        // Where the original may not read a member, a pointer to a struct is trusted to be null or valid.
        let root = &self.draft.roots[address.root];
        match address.steps.as_slice() {
            [Step::Index(first), Step::Member(_), rest @ ..]
                if first.is_zero()
                    && matches!(root.kind, RootKind::Pointee(_))
                    && rest.iter().all(|step| matches!(step, Step::Member(_))) =>
            {
                Some(Entry::NotNull(root.text.clone()))
            }
            _ => None,
        }
    }

    /// Starts again if the region writes among what was hoisted. Writes through other pointers are the guard's to find.
    pub(super) fn check_hoisted(&mut self) -> Run<()> {
        let before = self.lessons.unhoisted.len();
        for (read, text) in &self.hoisted {
            if self.written.iter().any(|written| may_surround(written, read)) {
                self.lessons.unhoisted.insert(text.clone());
            }
        }
        if self.lessons.unhoisted.len() > before { Err(Stop::Retry) } else { Ok(()) }
    }
}

fn may_surround(written: &Address, read: &Address) -> bool {
    let fork = written.steps.iter().zip(&read.steps).find(|(a, b)| a != b);
    written.root == read.root && !written.steps.contains(&Step::Follow) && !matches!(fork, Some((Step::Member(_), _)))
}
