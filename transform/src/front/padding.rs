//! Whether anything can observe the layout of an array.

use std::collections::HashSet;

use super::source::SourceBuffer;
use super::{Unit, limits};
use crate::ast::{Function, Span, Storage, VarId};
use crate::types::Type;

impl Unit {
    /// Whether the last dimension of an array can be lengthened in its declaration.
    ///
    /// The array must be static or automatic, with two or more dimensions and no initialiser, and be declared in plain
    /// text in a main file that no other includes. Every mention of its name, in skipped branches and macro bodies too,
    /// must be a full subscript whose address is not taken.
    pub(crate) fn can_pad(&self, array: VarId) -> bool {
        !self.is_included() && self.last_dimension(array).is_some() && self.is_only_named(array)
    }

    /// Whether no pointer can reach a variable, in this build or another.
    pub(crate) fn is_unaliased(&self, variable: VarId) -> bool {
        // Code that was not understood counts as taking a struct's address, in case a member is an array.
        let may_be_taken = self[variable].address_taken && !self.is_flat_struct(&self[variable].ty);
        let is_named_unseen = self.side_tables.external.contains(&variable)
            || self.is_included() && self[variable].storage == Storage::FileScope;
        !is_named_unseen && !may_be_taken && self.is_only_named(variable)
    }

    /// Whether an array is a local one that no pointer can reach, in this build or another. `region` is in its scope.
    pub(crate) fn is_hidden_array(&self, array: VarId, region: Span) -> bool {
        let (variable, dimensions) = (&self[array], self.rank(array));
        let is_only_subscripted = |function: &Function| {
            let text = |token: usize| self.input.stream.text(function.span.start + token);
            only_subscripted(&variable.name, dimensions, function.span.range().len(), text)
        };
        let mut element = &variable.ty;
        while let Type::Array(inner, _) = element {
            element = inner;
        }
        variable.storage == Storage::Automatic
            && (element.scalar().is_some() || self.is_flat_struct(element))
            && !variable.address_taken
            && dimensions > 0
            && self.function_at(region.start).is_some_and(is_only_subscripted)
            && !self.is_mentioned_in_skipped_code(array, region)
            && !self.input.sources().any(|source| self.is_passed_to_address_taking_macro(&variable.name, source))
    }

    fn is_flat_struct(&self, ty: &Type) -> bool {
        matches!(*ty, Type::Struct(id) if self[id].fields.iter().all(|it| it.ty.scalar().is_some()))
    }

    fn rank(&self, array: VarId) -> usize {
        let layers = std::iter::successors(Some(&self[array].ty), |ty| match ty {
            Type::Array(element, _) => Some(element),
            _ => None,
        });
        layers.count() - 1
    }

    fn is_only_named(&self, array: VarId) -> bool {
        let (input, name, dimensions) = (&self.input, self[array].name.as_str(), self.rank(array));
        let is_hidden_in = |source: &SourceBuffer| {
            only_subscripted(name, dimensions, source.token_count(), |token| source.text(token))
                && !self.is_passed_to_address_taking_macro(name, source)
        };
        only_subscripted(name, dimensions, input.stream.tokens.len(), |token| input.stream.text(token))
            && input.sources().all(is_hidden_in)
    }

    /// The source tokens of the brackets around the array's last dimension.
    pub(super) fn last_dimension(&self, array: VarId) -> Option<(usize, usize)> {
        let input = &self.input;
        let opener = *self.side_tables.last_dimensions.get(&array)?;
        let plain = |token| {
            input.origins.of(token).filter(|origin| !origin.atom.is_call).map(|origin| origin.atom.tokens.start)
        };
        let (name, brackets) =
            (plain(self[array].declared.start)?, (plain(opener)?, plain(input.stream.partner(opener))?));
        let is_plain = input.source.directives_in(name..brackets.1).is_empty();
        is_plain.then_some(brackets)
    }

    /// Whether a macro whose expansion was not seen, in this build or another, could take an element's address.
    fn is_passed_to_address_taking_macro(&self, name: &str, source: &SourceBuffer) -> bool {
        let input = &self.input;
        let definitions = || {
            input.sources().flat_map(|source| source.definitions().map(move |(name, define)| (source, name, define)))
        };
        let mut risky: HashSet<&str> = definitions()
            .filter(|(source, _, define)| define.operands().any(|token| source.text(token) == "&"))
            .map(|(_, name, _)| name)
            .collect();
        let direct = risky.clone();
        risky.extend(
            definitions()
                .filter(|(source, _, define)| source.words(define.operands()).any(|word| direct.contains(word)))
                .map(|(_, name, _)| name),
        );
        let mut open = Vec::new();
        let mut risky_calls = 0_usize;
        (0..source.token_count()).any(|token| {
            match source.text(token) {
                "(" => {
                    let is_risky = risky.contains(source.text(token.wrapping_sub(1)));
                    risky_calls += usize::from(is_risky);
                    open.push(is_risky);
                }
                ")" => risky_calls -= usize::from(open.pop() == Some(true)),
                _ => {}
            }
            risky_calls > 0 && source.text(token) == name
        })
    }
}

/// Whether every mention of `name` has all its subscripts and no `&`. A declaration passes, since it looks the same.
fn only_subscripted<'a>(name: &str, dimensions: usize, count: usize, text: impl Fn(usize) -> &'a str) -> bool {
    let after_group = |opener: usize| {
        let mut depth = 0_isize;
        let closer = (opener..count).take(limits::FRAGMENT_TOKENS).find(|&token| {
            depth += isize::from(text(token) == "[") - isize::from(text(token) == "]");
            depth == 0
        });
        closer.filter(|_| text(opener) == "[").map(|closer| closer + 1)
    };
    (0..count).filter(|&token| text(token) == name).all(|token| {
        let before = (0..token).rev().map(&text).find(|before| !matches!(*before, "(" | "__extension__"));
        before != Some("&") && (0..dimensions).try_fold(token + 1, |at, _| after_group(at)).is_some()
    })
}
