//! The facts about a function that a caller in another language needs, and that the tree leaves out.

use super::Unit;
use super::stream::span;
use crate::ast::{Expr, Function, Span, VarId};
use crate::types::StructId;

/// The combined specifiers and attributes of all declarations of one function.
#[derive(Default)]
pub struct Linkage {
    /// The token that first names the function.
    pub declared: usize,
    pub is_static: bool,
    pub(crate) is_inline: bool,
    pub(crate) forbids_inlining: bool,
    pub(crate) never_returns: bool,
    pub(crate) is_deprecated: bool,
    /// Some declaration is `extern` or lacks `inline`, so an `inline` definition still gets a symbol.
    pub is_always_emitted: bool,
    /// A phrase for each thing that may change the function's symbol or calling convention.
    pub abi_hazards: Vec<String>,
}

/// The array lengths in a parameter's declarator.
pub struct ParameterDimensions {
    /// The lengths that are not constant, outermost first. The first may belong to the array that became a pointer.
    pub lengths: Vec<Expr>,
    /// The `n` of `[static n]`.
    pub static_length: Option<Expr>,
}

impl Unit {
    pub fn linkage(&self, function: &Function) -> Option<&Linkage> {
        self.side_tables.linkages.get(&function.name)
    }

    /// The first pragma of the user's that gives functions attributes. Its extent is not tracked.
    pub fn attribute_pragma(&self) -> Option<&String> {
        self.side_tables.attribute_pragma.as_ref()
    }

    pub fn dimensions(&self, parameter: VarId) -> Option<&ParameterDimensions> {
        self.side_tables.dimensions.get(&parameter)
    }

    pub fn constant(&self, variable: VarId) -> Option<i128> {
        self.side_tables.constants.get(&variable).copied()
    }

    /// The initialiser of a scalar with static storage that no other file can change.
    pub(crate) fn private_initialiser(&self, variable: VarId) -> Option<&Expr> {
        self.side_tables.initialisers.get(&variable)
    }

    /// The assignments that would give a small `const` object with static storage its value.
    pub(crate) fn constant_table(&self, variable: VarId) -> Option<&[Expr]> {
        self.side_tables.constant_tables.get(&variable).map(Vec::as_slice)
    }

    pub(crate) fn never_returns(&self, function: &str) -> bool {
        matches!(function, "__builtin_abort" | "__builtin_trap" | "__builtin_unreachable")
            || self.side_tables.linkages.get(function).is_some_and(|linkage| linkage.never_returns)
    }

    /// Whether every build that compiles the code at `place` can name the function there, with no warning.
    pub(crate) fn is_always_declared_before(&self, function: &Function, place: Span) -> bool {
        let origin = self.input.origins.of(function.span.start).filter(|_| !self.is_included());
        origin.is_some_and(|origin| self.input.source.branch_at(origin.atom.tokens.start).is_none())
            && self.linkage(function).is_some_and(|linkage| linkage.declared < place.start && !linkage.is_deprecated)
            && !self.is_macro(&function.name)
    }

    /// Whether gcc and clang, when they optimise, can be relied on to inline the function.
    pub(crate) fn is_surely_inlined(&self, function: &Function) -> bool {
        const FEW_TOKENS: usize = 32;
        let stream = &self.input.stream;
        let is_called_once =
            || stream.words(span(0, stream.tokens.len())).filter(|it| *it == function.name).count() == 2;
        self.linkage(function).is_some_and(|linkage| {
            !linkage.forbids_inlining
                && (linkage.is_static || !stream.is_in_other_unit(function.span.start))
                && (linkage.is_inline
                    || linkage.is_static && (function.body.span.range().len() <= FEW_TOKENS || is_called_once()))
        })
    }

    /// A struct's tag or typedef name, if it has one and its members have the natural layout.
    pub fn plain_struct_name(&self, id: StructId) -> Option<&str> {
        let name = self.side_tables.struct_names.get(&id.0).filter(|_| self.side_tables.layouts.contains_key(&id.0))?;
        Some(name.strip_prefix("struct ").unwrap_or(name))
    }

    /// A typedef in these tokens that promises the compiler an alignment.
    pub fn aligned_typedef(&self, tokens: Span) -> Option<&str> {
        self.input.stream.words(tokens).find(|word| self.side_tables.aligned_typedefs.contains(*word))
    }

    /// Whether these tokens write an alignment into a pointer's type, as against on an array.
    pub fn aligns_pointer(&self, tokens: Span) -> bool {
        let text = |token: usize| self.input.stream.text(token);
        tokens.range().filter(|&token| matches!(text(token), "__attribute__" | "__attribute")).any(|start| {
            let mut depth = 0;
            let mut closes = |token: &usize| {
                depth += i32::from(text(*token) == "(") - i32::from(text(*token) == ")");
                depth == 0
            };
            let end = (start + 1..tokens.end).find(&mut closes).unwrap_or(start);
            let is_in_pointer =
                matches!(text(start.saturating_sub(1)), "(" | "*") || matches!(text(end + 1), "*" | ")");
            is_in_pointer && (start..end).any(|token| text(token).trim_matches('_') == "aligned")
        })
    }

    /// Whether the parameter or function named at a token is declared with `size_t` or a similar typedef.
    pub fn is_declared_as_size(&self, name: usize) -> bool {
        let before = (0..name).rev().map(|token| self.input.stream.text(token));
        let mut specifiers = before.take_while(|text| !matches!(*text, "," | "(" | ";" | "}"));
        specifiers.any(|text| matches!(text, "size_t" | "ssize_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t"))
    }

    pub fn name_token(&self, function: &Function) -> usize {
        function.span.range().find(|&token| self.input.stream.text(token) == function.name).unwrap_or_default()
    }
}
