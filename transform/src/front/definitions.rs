//! Finds the functions of the main file from their tokens alone, so that those which could not be parsed are included.

use std::collections::{HashMap, HashSet};

use super::extent::{DeclarationExtent, after_attribute, is_name};
use super::interface::Linkage;
use super::lexer::{TokenKind, words};
use super::origins::AtomExpansion;
use super::source::DirectiveKind;
use super::stream::{FileClass, span};
use super::{FileKind, Location, PreprocessedFile, Unit};
use crate::ast::Span;
use crate::flags::{Effect, Flags};

/// Attributes that clash with a second copy for another processor.
const CLONE_BLOCKERS: [&str; 6] = ["target", "target_clones", "noipa", "noclone", "always_inline", "naked"];

#[derive(Clone, Debug)]
pub struct Definition {
    pub name: String,
    pub location: Location,
    /// Whether the function has a loop, is named in one other place and is not `inline`. Such a stage of a program is
    /// inlined to save space rather than time.
    pub is_stage: bool,
    /// Whether the function has options from an attribute or a pragma, which another attribute would replace, or is in
    /// a header and always takes its callers' options.
    has_options: bool,
    can_be_cloned: bool,
    can_stay_apart: bool,
    /// The token before which an attribute can be written. `None` if that is in the middle of a macro.
    pub(crate) head: Option<usize>,
    /// The first token of each innermost loop that can take a pragma.
    pub(crate) inner_loops: Vec<usize>,
}

impl Definition {
    pub fn takes_attributes(&self) -> bool {
        self.head.is_some()
    }

    /// `flags` without the settings that this function cannot take, or that would do nothing to it.
    pub fn fit(&self, flags: Flags) -> Flags {
        flags.with_effects(|effect| match effect {
            Effect::Optimize(_) => !self.has_options,
            Effect::Pragma(..) => !self.inner_loops.is_empty(),
            Effect::Clones => self.can_be_cloned,
            Effect::NoInline => self.can_stay_apart,
        })
    }

    /// Rules out the attributes that gcc cannot combine with `inline`.
    pub(super) fn fit_to(&mut self, linkage: &Linkage, kind: FileKind) {
        let is_included = kind == FileKind::Included;
        // The clones of an inline definition are called, but never emitted.
        self.can_be_cloned &= !linkage.is_inline || linkage.is_static || linkage.is_always_emitted && !is_included;
        // `noinline` on an inline function only draws a warning, so stored recipes for compiled files may have it.
        self.can_stay_apart &= !linkage.is_inline || !is_included;
    }
}

impl Unit {
    /// Whether the function around a region has a pragma, such as OpenMP's, in this build or another.
    pub(crate) fn may_have_pragmas_around(&self, region: Span) -> bool {
        let body = self.function_at(region.start).map(|function| self.input.stream.inside(function.body.span.start));
        body.is_none_or(|body| self.input.may_have_pragmas(body))
    }
}

impl PreprocessedFile {
    /// The functions that the main file defines. `names` pairs a token of each function with its name.
    pub(super) fn definitions(&self, extents: &[DeclarationExtent], names: &[(usize, &str)]) -> Vec<Definition> {
        let stream = &self.stream;
        let mut mentions: HashMap<&str, usize> = HashMap::new();
        for body in extents.iter().filter_map(|extent| extent.body) {
            stream.words(stream.inside(body)).for_each(|word| *mentions.entry(word).or_default() += 1);
        }
        let (attributes, pragmas) = (self.attributes(extents), self.pragmas_in_force());
        let definition = |&(token, name): &(usize, &str)| {
            let extent = extents.get(extents.partition_point(|extent| extent.span.end <= token))?;
            let body = stream.inside(extent.body.filter(|&body| stream.file_class(body) == FileClass::MainFile)?);
            let loops: Vec<_> = body.range().filter(|&token| self.is_loop(token)).collect();
            let is_inline =
                stream.words(extent.head).any(|word| matches!(word.trim_matches('_'), "inline" | "always_inline"));
            let is_preamble = |token: usize| stream.text(token) == "[" || stream.text(token) == "__extension__";
            let head = stream.outermost(extent.head).find(|&token| !is_preamble(token));
            let is_innermost = |at: usize| loops.get(at + 1).is_none_or(|&next| next >= self.loop_end(loops[at], body));
            let inner = (0..loops.len()).filter(|&at| is_innermost(at)).map(|at| loops[at]);
            let inner = inner.filter(|&token| self.starts_line(token) && self.has_plain_test(token));
            let has_computed_goto =
                body.range().any(|token| [stream.text(token), stream.text(token + 1)] == ["goto", "*"]);
            let in_force = pragmas.iter().rfind(|(at, _)| *at < token).map_or(&[][..], |(_, words)| words);
            let has =
                |words: &[&str]| words.iter().any(|word| in_force.contains(word) || attributes.contains(&(name, word)));
            Some(Definition {
                has_options: has(&["optimize"]) || self.kind == FileKind::Included && has(&["always_inline"]),
                can_be_cloned: name != "main" && !has(&CLONE_BLOCKERS) && !has_computed_goto,
                can_stay_apart: true,
                name: name.into(),
                location: self.locate(extent.span.start),
                is_stage: !loops.is_empty() && !is_inline && mentions.get(name) == Some(&1),
                head: head.filter(|&token| self.starts_atom(token)),
                inner_loops: if self.may_have_pragmas(body) { Vec::new() } else { inner.collect() },
            })
        };
        names.iter().filter_map(definition).collect()
    }

    /// Which of gcc's pragmas `optimize` and `target` are in force after each token that changes them.
    fn pragmas_in_force(&self) -> Vec<(usize, Vec<&str>)> {
        let (mut changes, mut in_force, mut saved) = (Vec::new(), Vec::new(), Vec::new());
        for token in 0..self.stream.tokens.len() {
            match self.stream.pragma(token).and_then(|text| words(text.strip_prefix("GCC")?).next()) {
                Some(word @ ("optimize" | "target")) => in_force.push(word),
                Some("push_options") => saved.push(in_force.clone()),
                Some("pop_options") => in_force = saved.pop().unwrap_or_default(),
                Some("reset_options") => in_force.clear(),
                _ => continue,
            }
            in_force.sort_unstable();
            in_force.dedup();
            changes.push((token, in_force.clone()));
        }
        changes
    }

    /// Every pair of a declared name and an attribute on its declaration.
    fn attributes(&self, extents: &[DeclarationExtent]) -> HashSet<(&str, &str)> {
        let (stream, mut attributes) = (&self.stream, HashSet::new());
        for head in extents.iter().map(|extent| extent.head) {
            let lists = stream.outermost(head).filter_map(|token| Some(span(token, after_attribute(stream, token)?)));
            for word in lists.flat_map(|list| stream.words(list)) {
                let names = stream.outermost(head).filter(|&token| is_name(stream, token));
                attributes.extend(names.map(|token| (stream.text(token), word.trim_matches('_'))));
            }
        }
        attributes
    }

    /// Whether the token begins its line. A pragma would move any other loop to a new line, where its indentation
    /// misleads.
    fn starts_line(&self, token: usize) -> bool {
        self.starts_atom(token)
            && self.origins.of(token).is_some_and(|it| self.source.begins_line(it.atom.tokens.start))
    }

    fn starts_atom(&self, token: usize) -> bool {
        self.origins.of(token).is_some_and(|origin| origin.expansion.start == token)
    }

    /// Whether the token is a loop's keyword. A `do` loop counts at its `while`, unless that is a macro's `while (0)`.
    fn is_loop(&self, token: usize) -> bool {
        let text = |offset| self.stream.text(token + offset);
        text(0) == "for" || text(0) == "while" && [text(2), text(3)] != ["0", ")"]
    }

    fn loop_end(&self, keyword: usize, body: Span) -> usize {
        let stream = &self.stream;
        let mut rest = stream.outermost(span(stream.after(keyword + 1), body.end));
        rest.find(|&token| matches!(stream.text(token), ";" | "{")).map_or(body.end, |token| stream.after(token))
    }

    /// Whether a loop's condition suits a pragma. gcc refuses one if the condition is absent, and warns if it branches
    /// or is constant.
    fn has_plain_test(&self, keyword: usize) -> bool {
        let stream = &self.stream;
        let clauses = stream.split(stream.inside(keyword + 1), ";");
        let may_end_do = stream.text(keyword) == "while" && stream.text(stream.after(keyword + 1)) == ";";
        clauses.get(clauses.len() / 2).is_some_and(|&test| {
            stream.words(test).next().is_some()
                && !may_end_do
                && !["&&", "||", "?"].iter().any(|it| stream.has(test, it))
        })
    }

    /// Whether `body` has a pragma in any build. Such a pragma may need its loop next to it, or its nest to stay
    /// perfect.
    fn may_have_pragmas(&self, body: Span) -> bool {
        let (source, origins) = (&self.source, self.origins.around(body.start - 1));
        let Some((first, last)) = origins.of(body.start - 1).zip(origins.of(body.end)) else { return true };
        let written = first.atom.tokens.start..last.atom.tokens.end;
        let is_mark = |word: &str| ["scop", "endscop", "nestune"].contains(&word);
        let mut directives = source.directives_in(written.clone()).iter();
        let vanishes_before_loop =
            |origin: &AtomExpansion| origin.expansion.is_empty() && self.is_loop(origin.expansion.end);
        directives.any(|it| it.kind == DirectiveKind::Pragma && !is_mark(source.text(it.operands().start)))
            || origins.within(written).iter().any(vanishes_before_loop)
            || body.range().any(|token| {
                self.stream.kind(token) == TokenKind::Pragma && !self.stream.pragma(token).is_some_and(is_mark)
            })
    }
}
