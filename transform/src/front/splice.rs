//! Adds text to the user's file, keeping every byte that is there.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Unit;
use super::function_macros::{QUIET, SOFT_BREAK, WrittenOutCall};
use super::lexer::{TokenKind, words};
use super::origins::{AtomExpansion, InclusionMap};
use super::source::{Directive, DirectiveKind};
use super::stream::span;
use crate::ast::{Span, VarId};

#[derive(Clone, Debug, Default)]
pub struct Edits {
    /// Lines for file scope.
    pub support: Vec<(InsertionPoint, String)>,
    pub wraps: Vec<Wrap>,
    /// Lines to put before tokens that do not lie in the middle of a macro.
    pub prefaces: Vec<(usize, String)>,
    /// Elements to add to the last dimension of arrays for which [`Unit::can_pad`] holds.
    pub pads: Vec<(VarId, u32)>,
    /// Text for the end of the file.
    pub epilogue: String,
}

/// A place at file scope in the source.
#[derive(Clone, Copy, Debug)]
pub struct InsertionPoint {
    offset: usize,
    /// A source token in the same `#if` branch as the spot.
    neighbour: usize,
}

/// Lines to put around a run of statements for which [`Unit::can_wrap`] holds.
#[derive(Clone, Debug, Default)]
pub struct Wrap {
    pub span: Span,
    pub before: String,
    pub after: String,
}

/// Why a run of statements cannot be wrapped in every build.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WrapError {
    #[error("it starts or ends in another file")]
    OtherFile,
    #[error("it starts or ends inside a macro call")]
    InsideMacroCall,
    #[error("it holds `{0}`")]
    HoldsDirective(String),
    #[error("it starts and ends in different `#if` branches")]
    DifferentBranches,
    #[error("it follows `{0}`, which another build may turn into a pragma")]
    FollowsEmptyMacro(String),
    #[error("it follows `{0}` in another build")]
    FollowsSkippedPragma(String),
}

enum Insertion<'a> {
    Inline(String),
    Lines {
        text: &'a str,
        indent: &'a [u8],
    },
    /// A macro call, in place of its expansion.
    Call(&'a WrittenOutCall),
    /// A line break, in place of a [`SOFT_BREAK`].
    LineBreak,
}

impl Unit {
    /// Checks that a run of statements can be put inside `if (..) { }`, in this build and any other.
    pub(crate) fn can_wrap(&self, span: Span) -> Result<(), WrapError> {
        self.wrappable(span).map(drop)
    }

    /// Whether a run of statements holds a `#define` or an `#undef`.
    pub(crate) fn changes_macros(&self, span: Span) -> bool {
        let written = self.input.origins.around(span.start).written(span).unwrap_or_default();
        self.input
            .source
            .directives_in(written)
            .iter()
            .any(|it| matches!(it.kind, DirectiveKind::Define | DirectiveKind::Undef))
    }

    /// Whether a constant's text means another thing, or nothing, where a run of statements starts.
    pub(crate) fn is_redefined_in(&self, text: &str, span: Span) -> bool {
        let macros = &self.input.stream.macros;
        self.changes_macros(span)
            && macros
                .reachable(words(text))
                .into_iter()
                .any(|name| macros.changes_between(name, span.start, span.end - 1))
    }

    /// Whether a run of statements follows a macro that is empty here, and may be a pragma in another build.
    pub(crate) fn has_loop_prefix(&self, span: Span) -> bool {
        let (source, origins) = (&self.input.source, self.input.origins.around(span.start));
        let before =
            self.wrappable(span).ok().zip(origins.written(span)).map(|(wrapped, own)| wrapped.start..own.start);
        origins
            .within(before.unwrap_or_default())
            .iter()
            .any(|it| !self.input.is_loop_hint(source, it.atom.tokens.clone()))
    }

    /// The source tokens that wrapping a run of statements would enclose.
    pub(super) fn wrappable(&self, span: Span) -> Result<Range<usize>, WrapError> {
        let (source, origins) = (&self.input.source, self.input.origins.around(span.start));
        if origins.of(span.start).is_none() || origins.of(span.end.wrapping_sub(1)).is_none() {
            return Err(WrapError::OtherFile);
        }
        let mut written = origins.written(span).ok_or(WrapError::InsideMacroCall)?;
        let gap_start =
            origins.of(span.start.wrapping_sub(1)).map_or(written.start, |previous| previous.atom.tokens.end);
        for AtomExpansion { atom, .. } in origins.within(gap_start..written.start).iter().rev() {
            let is_part = self.input.is_loop_hint(source, atom.tokens.clone())
                || self.input.is_loop_prefix(source, atom.tokens.clone());
            if atom.tokens.end == written.start && is_part {
                written.start = atom.tokens.start;
            }
        }
        written.start = self.conditional_pragmas(gap_start..written.start).unwrap_or(written.start);
        let pragma_name = |directive: &Directive| source.text(directive.operands().start);
        for directive in source.directives_in(written.clone()) {
            let changes_macros =
                directive.kind == DirectiveKind::Pragma && matches!(pragma_name(directive), "push_macro" | "pop_macro");
            if changes_macros || matches!(directive.kind, DirectiveKind::Include | DirectiveKind::Line) {
                return Err(WrapError::HoldsDirective(source.spell(directive.tokens.clone())));
            }
        }
        if source.branch_at(written.start) != source.branch_at(written.end - 1) {
            return Err(WrapError::DifferentBranches);
        }

        // In another build, what vanished just before the statements could be a pragma that needs its loop next.
        let gap = gap_start..written.start;
        let may_be_pragma = |empty: &&AtomExpansion| !self.input.is_statement_macro(source, empty.atom.tokens.clone());
        if let Some(empty) = origins.within(gap.clone()).iter().rfind(may_be_pragma) {
            return Err(WrapError::FollowsEmptyMacro(source.spell(empty.atom.tokens.clone())));
        }
        let is_skipped_pragma = |directive: &&Directive| {
            directive.kind == DirectiveKind::Pragma && !matches!(pragma_name(directive), "scop" | "endscop" | "nestune")
        };
        match source.directives_in(gap).iter().find(is_skipped_pragma) {
            Some(pragma) => Err(WrapError::FollowsSkippedPragma(source.spell(pragma.tokens.clone()))),
            None => Ok(written),
        }
    }

    /// The start of an `#if` that holds only a loop's pragmas, as `#ifdef _OPENMP` may, if one ends `gap`.
    fn conditional_pragmas(&self, gap: Range<usize>) -> Option<usize> {
        let directives = self.input.source.directives_in(gap.clone());
        let opener = directives.iter().rposition(|directive| directive.kind == DirectiveKind::If)?;
        let (mut next, mut has_pragma) = (directives[opener].tokens.start, self.is_pragma_at(gap.end));
        for directive in &directives[opener..] {
            let is_allowed = matches!(
                directive.kind,
                DirectiveKind::If | DirectiveKind::Else | DirectiveKind::Endif | DirectiveKind::Pragma
            );
            next = (is_allowed && directive.tokens.start == next).then_some(directive.tokens.end)?;
            has_pragma |= directive.kind == DirectiveKind::Pragma;
        }
        let start = directives[opener].tokens.start;
        let is_closed =
            self.is_pragma_at(gap.end) || self.input.source.branch_at(start) == self.input.source.branch_at(gap.end);
        (next == gap.end && has_pragma && is_closed).then_some(start)
    }

    fn is_pragma_at(&self, token: usize) -> bool {
        self.input
            .source
            .directives_in(token..token + 1)
            .iter()
            .any(|directive| directive.kind == DirectiveKind::Pragma)
    }

    /// The `#if` conditions of the branches inside the statements that hold compiled code. Text that names their
    /// variables must repeat these conditions, since another build may not declare the variables.
    pub(crate) fn compiled_conditions(&self, span: Span) -> Vec<String> {
        let source = &self.input.source;
        let Some(written) = self.input.origins.written(span) else { return Vec::new() };
        let test = |directive: &Directive| {
            let operands = source.spell(directive.operands());
            match source.text(directive.tokens.start + 1) {
                "ifdef" | "elifdef" => Some(format!("defined {operands}")),
                "ifndef" | "elifndef" => Some(format!("!defined {operands}")),
                "else" => None,
                _ => Some(operands),
            }
        };
        let (origins, mut conditions) = (self.input.origins.around(span.start), Vec::new());
        for directive in source.directives_in(written) {
            if matches!(directive.kind, DirectiveKind::If | DirectiveKind::Else) && self.is_compiled(origins, directive)
            {
                let earlier = std::iter::successors(Some(directive), |branch| {
                    source.directives.get(branch.depends_on.filter(|_| branch.kind == DirectiveKind::Else)?)
                });
                conditions.extend(earlier.skip(1).filter_map(test).map(|test| format!("!({test})")));
                conditions.extend(test(directive).map(|test| format!("({test})")));
            }
        }
        conditions
    }

    /// The source with the edits made. Added lines take the file's line ending and the region's indentation.
    pub(crate) fn splice(&self, edits: &Edits) -> Vec<u8> {
        let source = &self.input.source;
        let keeps_lines = self.uses_line_numbers();
        let mut wraps: Vec<_> =
            edits.wraps.iter().filter_map(|wrap| Some((self.wrappable(wrap.span).ok()?, wrap))).collect();
        wraps.sort_by_key(|(written, _)| (written.start, std::cmp::Reverse(written.end)));

        // The middle number orders insertions at one offset: closings, innermost first, and then openings.
        let mut insertions: Vec<(usize, isize, Insertion)> = Vec::new();
        for (spot, text) in &edits.support {
            insertions.push((spot.offset, 0, Insertion::Lines { text, indent: &[] }));
        }
        for (order, (written, wrap)) in (1..).zip(&wraps) {
            let code = wrap.span.range().find(|&token| self.input.stream.kind(token) != TokenKind::Pragma);
            let indent = self.indentation(
                code.and_then(|code| self.input.origins.of(code))
                    .map_or(written.start, |origin| origin.atom.tokens.start),
            );
            insertions.push((
                self.offset_before(written.start),
                order,
                Insertion::Lines { text: &wrap.before, indent },
            ));
            insertions.push((
                self.offset_after(written.end - 1),
                -order,
                Insertion::Lines { text: &wrap.after, indent },
            ));
        }
        let prefaces = edits.prefaces.iter();
        let prefaces: Vec<_> = prefaces
            .filter_map(|(token, text)| Some((self.input.origins.of(*token)?.atom.tokens.start, text)))
            .collect();
        for &(written, text) in &prefaces {
            let lines = Insertion::Lines { text, indent: source.indentation(written) };
            insertions.push((self.offset_before(written), isize::MAX, lines));
        }
        if keeps_lines {
            // A build that skips a wrapped branch skips its `#line` too, and must be put right where the branch ends.
            let starts = wraps.iter().map(|(written, _)| written.start).chain(prefaces.iter().map(|(start, _)| *start));
            let starts = starts.chain(edits.support.iter().map(|(spot, _)| spot.neighbour));
            let mut moved: BTreeSet<usize> = starts.flat_map(|start| source.conditions_around(start)).collect();
            for (index, directive) in source.directives.iter().enumerate() {
                if matches!(directive.kind, DirectiveKind::Else | DirectiveKind::Endif)
                    && directive.depends_on.is_some_and(|branch| moved.contains(&branch))
                {
                    moved.insert(index);
                    insertions.push((
                        self.offset_after(directive.tokens.end - 1),
                        isize::MIN,
                        Insertion::Lines { text: "", indent: &[] },
                    ));
                }
            }
        }
        for &(array, pad) in &edits.pads {
            if let Some((opener, closer)) = self.last_dimension(array) {
                insertions.push((source.end(opener), 0, Insertion::Inline("(".into())));
                insertions.push((source.start(closer), 0, Insertion::Inline(format!(") + {pad}"))));
            }
        }
        if !edits.epilogue.is_empty() {
            insertions.push((source.bytes.len(), isize::MAX, Insertion::Lines { text: &edits.epilogue, indent: &[] }));
        }
        let is_edited = |call: &&WrittenOutCall| {
            insertions.iter().any(|&(offset, ..)| call.range.start < offset && offset < call.range.end)
        };
        let (edited, untouched): (Vec<_>, Vec<_>) = self.input.written_out.iter().partition(is_edited);
        let unless_needed = |call: &&WrittenOutCall| {
            let line =
                if keeps_lines { format!("#line {}\n", self.line_number(call.range.start)) } else { String::new() };
            let test =
                format!("#if {}\n{line}{}\n#else /* The same call, written out. */", self.needs_call(call), call.call);
            test + &self.uses_of_inner_macros(call)
        };
        let disabled: Vec<_> = edited.iter().map(unless_needed).collect();
        for (call, text) in edited.iter().zip(&disabled) {
            // Around the call a pragma could stand within a declaration, if only in another build.
            for body in self.bodies_in(call) {
                insertions.push((body.start, isize::MIN, Insertion::Lines { text: QUIET, indent: &[] }));
                let text = "#pragma GCC diagnostic pop";
                insertions.push((body.end, isize::MAX, Insertion::Lines { text, indent: &[] }));
            }
            insertions.push((call.range.start, isize::MAX, Insertion::Lines { text, indent: &[] }));
            insertions.push((call.range.end, isize::MIN, Insertion::Lines { text: "#endif", indent: &[] }));
            let breaks = call.range.clone().filter(|&offset| source.bytes[offset] == SOFT_BREAK);
            insertions.extend(breaks.map(|offset| (offset, isize::MAX, Insertion::LineBreak)));
        }
        insertions.extend(untouched.into_iter().map(|call| (call.range.start, isize::MAX, Insertion::Call(call))));
        insertions.sort_by_key(|&(offset, order, _)| (offset, order));
        self.with_insertions(&insertions, keeps_lines)
    }

    fn with_insertions(&self, insertions: &[(usize, isize, Insertion)], keeps_lines: bool) -> Vec<u8> {
        let source = &self.input.source;
        let ending = source.line_ending().as_bytes();
        let mut output = Vec::new();
        let mut copied = 0;
        for &(offset, _, ref insertion) in insertions {
            output.extend_from_slice(source.bytes.get(copied..offset).unwrap_or_default());
            copied = offset;
            let (text, indent) = match insertion {
                Insertion::Lines { text, indent } => (*text, *indent),
                Insertion::LineBreak => {
                    copied += 1;
                    ("", &[][..])
                }
                Insertion::Call(WrittenOutCall { range, call }) => {
                    output.extend_from_slice(call.as_bytes());
                    copied = range.end;
                    continue;
                }
                Insertion::Inline(text) => {
                    output.extend_from_slice(text.as_bytes());
                    continue;
                }
            };
            if output.len() > source.text_start() && !matches!(output.last(), Some(b'\n' | b'\r')) {
                output.extend_from_slice(ending);
            }
            // The file may end in a backslash, which would join the first added line to its last.
            if offset == source.bytes.len() && output.trim_ascii_end().ends_with(b"\\") {
                output.extend_from_slice(ending);
            }
            for line in text.lines() {
                let indent = if line.is_empty() || line.starts_with('#') { &[] } else { indent };
                output.extend_from_slice(&[indent, line.as_bytes(), ending].concat());
            }
            if keeps_lines && offset < source.bytes.len() {
                output.extend_from_slice(&[format!("#line {}", self.line_number(offset)).as_bytes(), ending].concat());
            }
        }
        output.extend_from_slice(source.bytes.get(copied..).unwrap_or_default());
        output
    }

    /// The offset before a source token, or before its indentation if it is the first on its line.
    fn offset_before(&self, token: usize) -> usize {
        let (source, start) = (&self.input.source, self.input.source.start(token));
        if source.begins_line(token) {
            source.line_start(start)
        } else {
            self.soft_break_before(token).unwrap_or(start)
        }
    }

    /// The offset of the break before a token that begins a line of a written-out call.
    fn soft_break_before(&self, token: usize) -> Option<usize> {
        let (source, start) = (&self.input.source, self.input.source.start(token));
        let offset = source.bytes.get(..start)?.iter().rposition(|byte| !matches!(byte, b' ' | b'\t'))?;
        (source.bytes[offset] == SOFT_BREAK && self.input.written_out_at(offset).is_some()).then_some(offset)
    }

    fn indentation(&self, token: usize) -> &[u8] {
        let source = &self.input.source;
        self.soft_break_before(token).map_or(source.indentation(token), |at| &source.bytes[at + 1..source.start(token)])
    }

    /// The offset after a source token, or after its line if only comments follow it.
    fn offset_after(&self, token: usize) -> usize {
        self.input.source.line_after(token).unwrap_or_else(|| self.input.source.end(token))
    }

    /// The spot before a source token and the comments above it.
    pub(crate) fn spot_before(&self, token: usize) -> InsertionPoint {
        let offset =
            token.checked_sub(1).map_or(self.input.source.text_start(), |previous| self.offset_after(previous));
        InsertionPoint { offset, neighbour: token }
    }

    /// A spot outside any `#if`, before the function that holds a token and before its comments and pragmas.
    pub(crate) fn unconditional_spot(&self, token: usize) -> InsertionPoint {
        InsertionPoint { offset: self.support_offset(token), neighbour: 0 }
    }

    /// The offset after the last declaration, `#include` or `#define` that precedes the function and is always
    /// compiled.
    fn support_offset(&self, limit: usize) -> usize {
        // Further down, a pragma could give the support code another function's target or arithmetic.
        if self.input.has_option_pragmas() {
            return self.offset_before(0);
        }
        let (source, origins) = (&self.input.source, &self.input.origins);
        let count = self.declarations.partition_point(|declaration| declaration.end <= limit);
        let start_of = |declaration: &Span| origins.of(declaration.start).map(|origin| origin.atom.tokens.start);
        let mut next_start = self.declarations.get(count).map_or(Some(source.token_count()), start_of);
        let mut earlier =
            self.declarations.iter().take(count).rev().filter(|declaration| origins.of(declaration.end - 1).is_some());
        loop {
            let previous = earlier.next();
            let previous_end =
                previous.and_then(|previous| origins.of(previous.end - 1)).map_or(0, |origin| origin.atom.tokens.end);
            let directives = source.directives_in(previous_end..next_start.unwrap_or(0));
            let settled = directives.iter().rfind(|directive| {
                matches!(directive.kind, DirectiveKind::Include | DirectiveKind::Define)
                    && directive.branch_after.is_none()
            });
            if let Some(directive) = settled {
                return self.offset_after(directive.tokens.end - 1);
            }
            let Some(previous) = previous else { return source.text_start() };
            let ends_atom = origins.of(previous.end - 1).is_some_and(|origin| origin.expansion.end == previous.end);
            if ends_atom && source.branch_at(previous_end - 1).is_none() {
                return self.offset_after(previous_end - 1);
            }
            next_start = start_of(previous);
        }
    }

    fn uses_line_numbers(&self) -> bool {
        let input = &self.input;
        let positional = input.stream.macros.positional();
        // `assert` counts even under `NDEBUG`, and a header's macro even in a skipped branch: the next build may differ.
        let reads_line = |word| matches!(word, "assert" | "__builtin_LINE") || positional.contains(word);
        let in_header_macro = input
            .headers
            .values()
            .any(|header| header.definitions().any(|(_, define)| header.words(define.operands()).any(reads_line)));
        in_header_macro
            || input.source.words(0..input.source.token_count()).any(reads_line)
            || input.stream.has(span(0, input.stream.tokens.len()), "__builtin_LINE")
    }

    /// The value of `__LINE__` at an offset, after the file's own `#line` directives.
    fn line_number(&self, offset: usize) -> usize {
        let source = &self.input.source;
        let line = source.line_of(offset);
        let earlier =
            source.directives.iter().rev().filter(|directive| {
                directive.kind == DirectiveKind::Line && source.start(directive.tokens.start) < offset
            });
        let inclusions = self.input.origins.inclusions();
        let is_compiled =
            |directive: &&Directive| inclusions.iter().any(|origins| self.is_compiled(origins, directive));
        let mut renumberings = earlier.filter(is_compiled).filter_map(|directive| {
            let operand =
                directive.tokens.clone().skip(1).map(|token| source.text(token)).find(|text| *text != "line")?;
            let number: u32 = self.macro_text(operand).unwrap_or(operand).parse().ok()?;
            Some((number as usize + line).saturating_sub(source.line_of(source.start(directive.tokens.end - 1)) + 1))
        });
        renumberings.next().unwrap_or(line)
    }

    /// Whether a directive is outside every `#if`, or in a branch that holds compiled code.
    fn is_compiled(&self, origins: &InclusionMap, directive: &Directive) -> bool {
        let source = &self.input.source;
        let Some(branch) = directive.branch_after else { return true };
        let from = source.directives.get(branch).map_or(0, |opener| opener.tokens.end);
        let closes = |later: &&Directive| {
            matches!(later.kind, DirectiveKind::Else | DirectiveKind::Endif) && later.depends_on == Some(branch)
        };
        let to = source
            .directives
            .iter()
            .skip(branch)
            .find(closes)
            .map_or(source.token_count(), |closer| closer.tokens.start);
        !origins.within(from..to).is_empty()
    }
}
