//! Pointers that are places in one array. The first that is met stands for the array, and the guard tests how far each
//! other one is from it.

use std::collections::{BTreeMap, BTreeSet};

use super::early_reads::EarlyReadFallback;
use super::{ExecResult, RegionExecutor};
use crate::ast::{BinaryOp, Expr, ExprKind};
use crate::geometry::Var;
use crate::model::{Element, Index, Op, Value, distance_text};
use crate::normalise::draft::{Address, DraftNode, RootKind};
use crate::normalise::layout::size_of;
use crate::normalise::pointer_origins::PointerOrigin;
use crate::normalise::syntax::walk_operands;
use crate::recipe::{Assumption, array_word};
use crate::types::{Scalar, Type};

/// The least and the greatest distance in elements, where there are such.
#[derive(Clone)]
struct Distance([Option<Index>; 2]);

impl Distance {
    fn exactly(elements: Index) -> Self {
        Self([Some(elements.clone()), Some(elements)])
    }

    fn plus(&self, other: &Self) -> Self {
        Self([0, 1].map(|end| Some(self.0[end].clone()? + other.0[end].clone()?)))
    }

    fn reversed(&self) -> Self {
        Self([1, 0].map(|end| self.0[end].clone().map(|elements| -elements)))
    }
}

/// Pointers are known by their words in a recipe.
#[derive(Default)]
pub(super) struct SharedArrays {
    /// For each pointer, another one and its distance from that.
    links: BTreeMap<String, (String, Distance)>,
    /// For each pointer that has no link, the root that stands for it and that root's distance from it.
    representatives: BTreeMap<String, (usize, Distance)>,
    met: BTreeSet<String>,
    /// The pointer variables whose first offset has been stored.
    started: BTreeSet<Address>,
    /// Why some pointer could not be tied to its array.
    obstacle: Option<String>,
}

impl SharedArrays {
    /// The end of a pointer's chain of links, and its distance from that.
    fn base_of(&self, word: &str) -> (String, Distance) {
        let Some((base, distance)) = self.links.get(word) else { return (word.into(), Distance::exactly(0.into())) };
        let (end, further) = self.base_of(base);
        (end, distance.plus(&further))
    }

    fn link(&mut self, pointer: &str, base: &str, distance: &Distance) {
        let ((own_end, own), (end, further)) = (self.base_of(pointer), self.base_of(base));
        if own_end != end {
            self.links.insert(own_end, (end, distance.plus(&further).plus(&own.reversed())));
        }
    }

    pub(super) fn has_met(&self, word: &str) -> bool {
        self.met.contains(word)
    }

    pub(super) fn obstacle(&self) -> Option<&str> {
        self.obstacle.as_deref()
    }
}

impl<'a> RegionExecutor<'a> {
    pub(super) fn find_shared_arrays(&mut self) -> ExecResult<()> {
        for origin in self.site.origins {
            if let Some(distance) = self.distance_from_base(origin)? {
                let [pointer, base] = [&self.unit[origin.pointer].name, &origin.base].map(|text| array_word(text));
                self.shared_arrays.link(&pointer, &base, &Distance::exactly(distance));
            }
        }
        for assumption in self.site.assumed {
            if let Assumption::Distance { base, range } = assumption {
                self.shared_arrays.link(
                    &range.size,
                    base,
                    &Distance([range.first, range.last].map(|end| end.map(Index::from))),
                );
            }
        }
        // A declared array is not reached through a pointer, so it must be the one that stands for the others.
        for array in self.site.origins.iter().filter_map(|origin| origin.array) {
            let ((base, distance), root) =
                (self.shared_arrays.base_of(&array_word(&self.unit[array].name)), self.root_of(array)?);
            self.shared_arrays.representatives.entry(base).or_insert((root, distance));
        }
        Ok(())
    }

    /// `None` unless the distance is a polynomial of variables that surely have values.
    fn distance_from_base(&mut self, origin: &PointerOrigin<'a>) -> ExecResult<Option<Index>> {
        let mut distance = Index::default();
        for &(term, subtract) in &origin.terms {
            let Some(term) = self.polynomial_on_entry(term)? else { return Ok(None) };
            distance = distance + term * if subtract { -1 } else { 1 };
        }
        Ok(self.draft.params.linear(&distance).as_affine().map(|_| distance))
    }

    /// An integer expression of variables that surely have values. It may have wrapped, so the guard must test it.
    pub(super) fn polynomial_on_entry(&mut self, term: &'a Expr) -> ExecResult<Option<Index>> {
        let mut variables = Vec::new();
        walk_operands(term, &mut |part| {
            variables.extend(if let ExprKind::Var(id) = part.kind { Some(id) } else { None })
        });
        for variable in variables {
            let cell = Address::of(self.root_of(variable)?);
            if !self.is_set(&cell) {
                return Ok(None);
            }
        }
        self.is_outside_region = true;
        let number = self.number(term);
        self.is_outside_region = false;
        Ok(number?.formula().map(|it| it.index.clone()))
    }

    /// What a pointer from outside points to. `is_readable` says whether the guard may evaluate it wherever the original does.
    pub(super) fn pointee(&mut self, text: &str, ty: &Type, kind: RootKind, is_readable: bool) -> Address {
        let (root, word) = (self.shared_root(text, ty, kind), array_word(text));
        let own = Address::of(root).first_element();
        let (base, distance) = self.shared_arrays.base_of(&word);
        if !is_readable || base == word && self.shared_arrays.links.values().all(|(other, _)| *other != word) {
            return own;
        }
        self.shared_arrays.met.insert(word);
        let (first, of_first) =
            self.shared_arrays.representatives.entry(base).or_insert((root, distance.clone())).clone();
        if first == root {
            return own;
        }
        let (start, other) = (Address::of(first).first_element(), self.draft.roots[first].text.clone());
        let (element, is_known) = (self.type_at(&own), self.is_trial || self.is_surely_evaluated(&other));
        let distance = distance.plus(&of_first.reversed());
        if let Some(size) = self.viewed_size(&element, &start).filter(|_| is_known) {
            let elements = self.tested_distance(text, &other, size, distance);
            self.draft
                .check_build(self.site.type_check(&format!("*{text}"), element.scalar().expect("a byte is a number")));
            self.byte_views.insert(root, start.with_offset(elements));
            return own;
        }
        match size_of(&element, self.unit).filter(|&size| size > 0 && element == self.type_at(&start) && is_known) {
            Some(size) => {
                self.draft
                    .check_build(format!("__builtin_types_compatible_p(__typeof__(*{text}), __typeof__(*{other}))"));
                start.with_offset(self.tested_distance(text, &other, size, distance))
            }
            None => {
                let cause = format!("`{text}` and `{other}` differ in type, or the nest may use one without the other");
                self.shared_arrays.obstacle = Some(cause);
                own
            }
        }
    }

    /// How many elements `pointer` is after `base`, once the guard has seen that to be within `distance`.
    fn tested_distance(&mut self, pointer: &str, base: &str, size: i64, Distance([least, most]): Distance) -> Index {
        self.draft.check_build(format!("(sizeof *{base} == {size})"));
        self.draft.shared_roots.insert(base.into());
        let text = distance_text(pointer, base);
        if self.is_candidate(pointer) || self.is_candidate(base) {
            if [pointer, base].iter().all(|it| !self.is_candidate(it) || self.is_safe_on_entry(it)) {
                self.note_safe_on_entry(&text);
            }
            self.add_candidate(&text, vec![pointer.into(), base.into()], None, EarlyReadFallback::Refuse);
        }
        let bytes = Index::from(Var::Param(self.draft.params.read(
            &format!("bytes({pointer} - {base})"),
            &text,
            Scalar::Long,
            None,
        )));
        let elements = match least.clone().filter(|_| least == most) {
            Some(exact) => exact,
            None => self.draft.params.derive(BinaryOp::Div, &bytes, &size.into()).expect("a parameter has a quotient"),
        };
        let excess = bytes - elements.clone() * size;
        let ends = [least.map(|least| elements.clone() - least), most.map(|most| most - elements.clone())];
        let tests = [excess.clone(), -excess].into_iter().chain(ends.into_iter().flatten());
        tests.filter(|test| !test.is_zero()).for_each(|test| self.require_before_region(test));
        elements
    }

    /// Stores the offset at which a pointer variable starts, if it is in another's array.
    pub(super) fn set_first_offset(&mut self, cell: &Address, start: &Address) {
        if let Some(offset) = start.offset().filter(|offset| !offset.is_zero())
            && self.shared_arrays.started.insert(cell.clone())
        {
            let (target, value) =
                (Element::scalar(self.buffer_for(cell)), Value::new(Scalar::Long, Op::Index(offset.clone())));
            self.prologue.push(DraftNode::Assign { target, value, line: self.line });
        }
    }
}
