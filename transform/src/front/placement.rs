//! Where the support code of a function goes in a file that others include, and how the preprocessor can tell there
//! that it is reading the instance of that function which was analysed.
//!
//! The support code stands just before the function, in the same `#if` branch, so it is compiled only if the function is.
//! `#if` compares no text, but pasting shows which word an expansion starts with.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::extent::DeclarationExtent;
use super::keywords::{Keyword, keyword};
use super::lexer::{TokenKind, words};
use super::origins::{AtomExpansion, InclusionMap};
use super::overrides::is_option_pragma;
use super::source::{Directive, DirectiveKind, SourceBuffer};
use super::stream::{FileClass, span};
use super::{FileKind, InsertionPoint, PreprocessedFile, Unit};
use crate::ast::Span;

/// Source text that an `#if` can test, with the first word of its expansion in one instance of a function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FirstWord {
    pub written: String,
    /// The first word, or `None` if the text expands to nothing.
    pub word: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Placement {
    /// The tests that tell this instance from the others of its unit: the function's name, or the macros that form it.
    pub name: Vec<FirstWord>,
    /// The macros that give the function its linkage and parameter types, which another unit may define otherwise.
    pub declaration: Vec<FirstWord>,
    /// Whether a macro from outside the file forms part of the function's name, which then differs between units.
    pub(super) is_named_by_includer: bool,
    /// The source token that the support code goes before.
    before: usize,
    /// The function's tokens in the stream.
    function: Span,
}

/// A function that can have no support code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{function}` {cause}")]
pub struct PlacementError {
    function: String,
    cause: PlacementCause,
}

/// Why a function can have no support code. Each message follows the function's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlacementCause {
    #[error("starts or ends in another file")]
    OtherFile,
    #[error("starts in the middle of a macro or of an `#if` branch")]
    StartsMidway,
    #[error("has a `#define`, an `#include` or a pragma among the words that may start it")]
    DirectiveInHead,
    #[error("is named inside `{call}`, where `#if` cannot tell it from the other inclusions' functions")]
    AmbiguousName { call: String },
    #[error("may be `inline` but not `static` in another file, and could then not call the tuned code")]
    MayBeExternalInline,
}

impl Unit {
    /// Where a function's support code goes. `None` unless other files include the main file.
    pub(crate) fn placement(&self, function: &str) -> Result<Option<&Placement>, PlacementError> {
        self.placements
            .get(function)
            .map(Result::as_ref)
            .transpose()
            .map_err(|cause| PlacementError { function: function.into(), cause: cause.clone() })
    }

    pub(crate) fn spot(&self, placement: &Placement) -> InsertionPoint {
        self.spot_before(placement.before)
    }

    /// Whether the support code at `first` can serve a later function too.
    pub(crate) fn can_share_support(&self, first: &Placement, later: &Placement) -> bool {
        let PreprocessedFile { source, stream, origins, .. } = &self.input;
        let (start, end) = (first.function.start, later.function.start);
        let tested = stream.macros.reachable(later.declaration.iter().flat_map(|test| words(&test.written)));
        std::ptr::eq(origins.around(start), origins.around(end))
            && source.branch_at(first.before).is_none_or(|own| source.branches_around(later.before).any(|it| it == own))
            && !self.input.may_change_between(first.before..later.before, &tested)
            && !span(start, end).range().any(|token| stream.pragma(token).is_some_and(is_option_pragma))
    }
}

impl PreprocessedFile {
    /// The placement of each function of an included main file. `names` pairs a token of each function with its name.
    pub(super) fn placements(
        &self,
        extents: &[DeclarationExtent],
        names: &[(usize, &str)],
    ) -> HashMap<String, Result<Placement, PlacementCause>> {
        let placement = |&(token, name): &(usize, &str)| {
            let extent = extent_at(extents, token)?;
            let is_own = self.kind == FileKind::Included && self.stream.file_class(extent.body?) == FileClass::MainFile;
            is_own.then(|| (name.to_owned(), self.placement(extents, extent, name)))
        };
        names.iter().filter_map(placement).collect()
    }

    fn placement(
        &self,
        extents: &[DeclarationExtent],
        extent: &DeclarationExtent,
        name: &str,
    ) -> Result<Placement, PlacementCause> {
        let (source, function) = (&self.source, extent.span);
        let origins = self.origins.around(function.start);
        let name_token = extent.head.range().find(|&token| self.stream.text(token) == name).unwrap_or(function.start);
        let [Some(first), Some(named), Some(last)] =
            [function.start, name_token, function.end - 1].map(|token| origins.of(token))
        else {
            return Err(PlacementCause::OtherFile);
        };
        let before = self.start_with_prefixes(origins, first.atom.tokens.start, last.atom.tokens.start);
        let next = origins.within(before..source.token_count()).first().unwrap_or(first).expansion.start;
        if extent_at(extents, next).is_some_and(|extent| extent.span.start < next)
            || span(first.expansion.start, function.start)
                .range()
                .any(|token| self.stream.kind(token) != TokenKind::Pragma)
        {
            return Err(PlacementCause::StartsMidway);
        }
        let head_end = extent.body.and_then(|body| origins.of(body)).unwrap_or(named).atom.tokens.end;
        let mut declaration = self.linkage_tests(origins, before..named.atom.tokens.end, name_token)?;
        declaration.extend(self.type_tests(named.atom.tokens.start..head_end, function.start, name));
        let name = self.name_tests(named, name_token)?;
        let tested = name.iter().chain(&declaration).flat_map(|test| words(&test.written));
        let tested = self.stream.macros.reachable(tested);
        if self.may_change_between(before..named.atom.tokens.start, &tested) {
            return Err(PlacementCause::DirectiveInHead);
        }
        let is_named_by_includer = self.is_named_by_includer(named, name_token);
        Ok(Placement { name, is_named_by_includer, declaration, before, function })
    }

    /// The first source token of a function, or of what another build may make a part of it or apply to it.
    fn start_with_prefixes(&self, origins: &InclusionMap, first: usize, last: usize) -> usize {
        let (source, stream) = (&self.source, &self.stream);
        let partial = source.branches_around(first).take_while(|&it| source.branches_around(last).all(|own| own != it));
        let mut start = partial.last().map_or(first, |branch| source.group_of(branch).tokens.start);
        loop {
            let is_prefix = |origin: &&AtomExpansion| {
                origin.atom.tokens.end == start
                    && origin.expansion.range().all(|token| stream.pragma(token).is_some_and(binds_function))
            };
            start = match source.directive_before(start) {
                Some(end @ &Directive { kind: DirectiveKind::Endif, depends_on: Some(branch), .. })
                    if leaves_prefix(source, end) =>
                {
                    source.group_of(branch).tokens.start
                }
                _ => match origins.within(0..start).last().filter(is_prefix) {
                    Some(prefix) => prefix.atom.tokens.start,
                    None => return start,
                },
            };
        }
    }

    /// Whether, in some build, these source tokens may change one of the macros or the options of what follows.
    fn may_change_between(&self, tokens: Range<usize>, macros: &HashSet<&str>) -> bool {
        let source = &self.source;
        source.directives_in(tokens).iter().any(|directive| match directive.kind {
            DirectiveKind::Define | DirectiveKind::Undef => macros.contains(source.text(directive.operands().start)),
            DirectiveKind::Pragma => is_option_pragma(&source.spell(directive.operands())),
            kind => kind == DirectiveKind::Include,
        })
    }

    /// The macros, with their values, that form parts of a function's name in the atom `named`.
    fn name_parts(&self, named: &AtomExpansion, name: usize) -> Vec<(&str, &str)> {
        let used = self.stream.macros.reachable(self.source.words(named.atom.tokens.clone()));
        let values = used.into_iter().filter_map(|used| Some((used, self.stream.macros.first_word_at(used, name)?)));
        let mut parts: Vec<_> = values.filter(|(_, word)| self.stream.text(name).contains(word)).collect();
        parts.sort_unstable();
        parts
    }

    fn is_named_by_includer(&self, named: &AtomExpansion, name: usize) -> bool {
        let outermost = (named.expansion.start == name).then(|| self.source.text(named.atom.tokens.start));
        let mut naming = self.name_parts(named, name).into_iter().map(|(part, _)| part).chain(outermost);
        naming.any(|word| self.stream.macros.contains(word) && self.source.macro_bodies(word).next().is_none())
    }

    fn name_tests(&self, named: &AtomExpansion, name_token: usize) -> Result<Vec<FirstWord>, PlacementCause> {
        if let Some(test) = self.first_word(named).filter(|_| named.expansion.start == name_token) {
            return Ok(vec![test]);
        }
        let (macros, parts) = (&self.stream.macros, self.name_parts(named, name_token));
        let instances = self.origins.inclusions().iter().flat_map(|origins| origins.within(named.atom.tokens.clone()));
        let is_alike = |other: &&AtomExpansion| {
            parts.iter().all(|&(part, word)| macros.first_word_at(part, other.expansion.start) == Some(word))
        };
        if instances.filter(is_alike).count() > 1 {
            let call = self.source.text(named.atom.tokens.start);
            return Err(PlacementCause::AmbiguousName { call: call.into() });
        }
        Ok(parts.into_iter().map(|(part, word)| FirstWord { written: part.into(), word: Some(word.into()) }).collect())
    }

    /// Tests of the macros that give a function its linkage. If it is `inline` but not `static` in another unit, it may
    /// not call the support code there.
    fn linkage_tests(
        &self,
        origins: &InclusionMap,
        head: Range<usize>,
        name: usize,
    ) -> Result<Vec<FirstWord>, PlacementCause> {
        let (source, stream) = (&self.source, &self.stream);
        let leading = || {
            origins
                .within(head.clone())
                .iter()
                .filter(|origin| origin.expansion.start != name || origin.expansion.is_empty())
        };
        let is_always_static = |origin: &AtomExpansion| {
            let token = origin.atom.tokens.start;
            !origin.atom.is_call
                && source.text(token) == "static"
                && source.branch_at(token) == source.branch_at(head.start)
        };
        let is_inline = |word: &str| keyword(word) == Some(Keyword::Specifier("inline"));
        if leading().any(is_always_static) {
            return Ok(Vec::new());
        } else if !source.directives_in(head.clone()).is_empty() && source.words(head.clone()).any(is_inline) {
            return Err(PlacementCause::MayBeExternalInline);
        }
        let is_linkage = |word: &str| {
            matches!(keyword(word), Some(Keyword::Specifier("static" | "extern" | "inline") | Keyword::Attribute))
        };
        let may_give_linkage = |origin: &&AtomExpansion| {
            origin.atom.is_call && (origin.expansion.is_empty() || stream.words(origin.expansion).any(is_linkage))
        };
        Ok(leading().filter(may_give_linkage).filter_map(|origin| self.first_word(origin)).collect())
    }

    /// Tests of the macros that give parameters their types: a site does not compile with a struct in place of a
    /// number.
    fn type_tests(&self, parameters: Range<usize>, token: usize, name: &str) -> Vec<FirstWord> {
        let (source, macros) = (&self.source, &self.stream.macros);
        let starts_type = |&at: &usize| matches!(source.text(at.wrapping_sub(1)), "(" | "," | "const");
        let test = |written: &str| {
            let word = macros.first_word_at(written, token).filter(|_| !macros.is_system(written))?;
            let is_qualifier =
                matches!(keyword(word), Some(Keyword::Specifier("const" | "restrict") | Keyword::Attribute));
            let is_type = !is_qualifier && word != name && words(word).next().is_some();
            is_type.then(|| FirstWord { written: written.into(), word: Some(word.into()) })
        };
        let mut seen = HashSet::new();
        parameters
            .filter(starts_type)
            .map(|at| source.text(at))
            .filter(|it| seen.insert(*it))
            .filter_map(test)
            .collect()
    }

    /// The test of an atom's first word. `None` if the atom cannot stand in an `#if`.
    fn first_word(&self, origin: &AtomExpansion) -> Option<FirstWord> {
        let (stream, AtomExpansion { atom, expansion }) = (&self.stream, origin);
        let mut used = stream.macros.reachable(self.source.words(atom.tokens.clone())).into_iter();
        let is_testable = self.source.directives_in(atom.tokens.clone()).is_empty()
            && (expansion.is_empty() || stream.kind(expansion.start) == TokenKind::Word)
            && stream.find_outermost(*expansion, ",").is_none()
            && !stream.has(*expansion, "{")
            && !used.any(|word| matches!(word, "_Pragma" | "__LINE__" | "__COUNTER__"));
        is_testable.then(|| FirstWord {
            written: self.source.spell(atom.tokens.clone()),
            word: (!expansion.is_empty()).then(|| stream.text(expansion.start).to_owned()),
        })
    }
}

fn extent_at(extents: &[DeclarationExtent], token: usize) -> Option<&DeclarationExtent> {
    extents.get(extents.partition_point(|extent| extent.span.end <= token))
}

/// Whether a pragma must stay next to the function that follows it.
fn binds_function(text: &str) -> bool {
    matches!(
        words(text).take(3).collect::<Vec<_>>()[..],
        ["omp", "declare", "simd" | "variant"] | ["acc", "routine", ..]
    )
}

/// Whether a branch of the group that `end` closes stops in the middle of a declaration.
fn leaves_prefix(source: &SourceBuffer, end: &Directive) -> bool {
    let closers = std::iter::successors(Some(end), |closer| {
        source.directives.get(closer.depends_on?).filter(|opener| opener.kind == DirectiveKind::Else)
    });
    closers.into_iter().any(|closer| match source.directive_before(closer.tokens.start) {
        Some(last) if last.kind == DirectiveKind::Endif => leaves_prefix(source, last),
        Some(last) => last.kind == DirectiveKind::Pragma && binds_function(&source.spell(last.operands())),
        None => !matches!(source.text(closer.tokens.start.wrapping_sub(1)), ";" | "{" | "}"),
    })
}
