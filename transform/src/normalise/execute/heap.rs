//! Blocks that a region across calls allocates and frees. They become temporaries, so the tuned code calls neither function.

use std::sync::Arc;

use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{Expr, ExprKind, Storage};
use crate::model::Index;
use crate::normalise::draft::{Address, RootKind};
use crate::types::Type;

pub fn is_heap_function(name: &str) -> bool {
    matches!(name, "malloc" | "calloc" | "aligned_alloc" | "free")
}

impl<'a> RegionExecutor<'a> {
    pub(super) fn takes_over(&self, name: &str) -> bool {
        self.site.spans_calls() && is_heap_function(name) && self.unit.options.builtin_disabled_by(name).is_none()
    }

    pub(super) fn heap_call(&mut self, name: &str, arguments: &'a [Expr]) -> ExecResult<SymbolicValue> {
        if let ("free", [argument]) = (name, arguments) {
            let pointer = self.pointer(if let ExprKind::Convert(inner) = &argument.kind { inner } else { argument })?;
            return if self.is_allocated(&pointer) {
                Ok(SymbolicValue::Void)
            } else {
                refuse("the nest frees memory that it did not allocate")
            };
        }
        let root = self.add_root("memory", &Type::Pointer(Arc::new(Type::Void)), RootKind::Allocated);
        if name == "calloc" {
            let sizes = arguments.iter().map(|size| self.size(size)).collect::<ExecResult<Option<Vec<_>>>>()?;
            let Some(bytes) =
                sizes.and_then(|sizes| sizes.into_iter().reduce(|a, b| a * b)).filter(Index::is_invariant)
            else {
                return refuse("the nest calls `calloc` with a length that changes");
            };
            self.uncleared.insert(root, (bytes, self.path.clone()));
        } else {
            arguments.iter().try_for_each(|size| self.effect(size))?;
        }
        Ok(SymbolicValue::Pointer(Address::of(root).first_element()))
    }

    pub(super) fn is_allocated(&self, pointer: &Address) -> bool {
        self.draft.roots[pointer.root].kind == RootKind::Allocated
    }

    /// A new block takes the type to which it is first converted, and can have no other.
    pub(super) fn give_type(&mut self, pointer: Address, to: &Type) -> ExecResult<Address> {
        if self.type_at(&pointer) != Type::Void || !pointer.offset().is_some_and(Index::is_zero) {
            return refuse(format!("the nest uses `{}` as two types", self.name_of(&pointer)));
        }
        self.draft.roots[pointer.root].ty = Type::Pointer(Arc::new(to.clone()));
        Ok(pointer)
    }

    /// A block has the name of the first typed variable that points to it, and from then on zeros or no value in its elements.
    pub(super) fn note_pointer_to_block(&mut self, cell: &Address, pointer: &Address) -> ExecResult<()> {
        let element = self.type_at(&Address::of(pointer.root).first_element());
        let (RootKind::Inner(variable) | RootKind::Outer(variable)) = self.draft.roots[cell.root].kind else {
            return Ok(());
        };
        if !self.is_allocated(pointer) || element == Type::Void {
            return Ok(());
        }
        // Arrays that are carved from one block would be modelled as one, which no window could hold.
        let is_carved = pointer.offset().is_some_and(|offset| offset.is_invariant() && offset.degree() > 1);
        if is_carved && self.unit[variable].storage == Storage::Automatic {
            return refuse(format!("the nest keeps several arrays in `{}`", self.name_of(pointer)));
        }
        if self.buffer_of.keys().all(|known| known.root != pointer.root) {
            self.draft.roots[pointer.root].text = self.name_of(cell);
            let start = Address::of(pointer.root).first_element();
            let zeros = self.uncleared.remove(&pointer.root);
            self.mark_undefined(start.clone(), &element)?;
            match zeros {
                Some((bytes, path)) if path == self.path && !path.depends_on_data => {
                    self.clear(start, &element, &bytes)?
                }
                Some(_) => return refuse("the nest gives memory from `calloc` its type under a condition"),
                None => {}
            }
        }
        if self.callers.is_empty() && self.named_blocks.insert(pointer.root) {
            self.rename_block(pointer.root, self.name_of(cell));
        }
        Ok(())
    }

    /// A helper that makes several blocks has one name for them all, so the region's own variable gives a better one.
    fn rename_block(&mut self, root: usize, name: String) {
        self.draft.roots[root].text = name;
        for (address, &buffer) in self.buffer_of.iter().filter(|(address, _)| address.root == root) {
            self.draft.buffers[buffer.0].name = self.name_of(address);
        }
    }
}
