//! A file as the user wrote it: its tokens, directives and lines, skipped branches included.

use std::collections::HashMap;
use std::ops::Range;

use super::lexer::{Lexeme, Lexer, TokenKind, canonical};
use super::macros::Macros;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectiveKind {
    If,
    /// `#else`, or one of the `#elif` family.
    Else,
    Endif,
    Define,
    Undef,
    Include,
    Line,
    Pragma,
    Other,
}

#[derive(Debug)]
pub struct Directive {
    pub kind: DirectiveKind,
    /// The directive's tokens, from the `#` to the end of the line.
    pub tokens: Range<usize>,
    /// The directive that opened the innermost branch in force after this one.
    pub branch_after: Option<usize>,
    /// If this directive opens a branch: the previous branch of its group, or else the branch around the group.
    pub depends_on: Option<usize>,
}

impl Directive {
    pub fn operands(&self) -> Range<usize> {
        self.tokens.start + 2..self.tokens.end
    }
}

/// One token outside directives, or one whole macro call.
#[derive(Clone, Debug)]
pub struct SourceAtom {
    pub tokens: Range<usize>,
    pub is_call: bool,
}

pub struct SourceBuffer {
    pub bytes: Vec<u8>,
    /// The bytes without byte order mark and line splices. Lexemes hold offsets in this.
    joined: Vec<u8>,
    /// Offsets in `joined` at which bytes were removed, each with the total removed so far.
    removed: Vec<(usize, usize)>,
    lexemes: Vec<Lexeme>,
    line_starts: Vec<usize>,
    pub directives: Vec<Directive>,
    /// The indices in `directives` of the `#define`s of each name.
    defines: HashMap<String, Vec<usize>>,
}

impl SourceBuffer {
    pub fn new(bytes: Vec<u8>) -> Self {
        let (joined, removed) = join_lines(&bytes);
        let lexemes = Lexer::new(&joined).collect();
        let ends_line = |at: usize| {
            matches!(bytes.get(at..), Some([b'\n' | b'\r', ..])) && !matches!(bytes.get(at..), Some([b'\r', b'\n', ..]))
        };
        let later_lines = (0..bytes.len()).filter(|&at| ends_line(at)).map(|at| at + 1);
        let line_starts = std::iter::once(text_start(&bytes)).chain(later_lines).collect();
        let mut source =
            Self { bytes, joined, removed, lexemes, line_starts, directives: Vec::new(), defines: HashMap::new() };
        source.directives = source.find_directives();
        for (number, define) in source.directives.iter().enumerate().filter(|(_, it)| it.kind == DirectiveKind::Define)
        {
            let name = source.text(define.operands().start).to_owned();
            source.defines.entry(name).or_default().push(number);
        }
        source
    }

    pub fn token_count(&self) -> usize {
        self.lexemes.len().saturating_sub(1)
    }

    pub fn kind(&self, token: usize) -> TokenKind {
        self.lexemes.get(token).map_or(TokenKind::End, |lexeme| lexeme.kind)
    }

    fn token_bytes(&self, token: usize) -> &[u8] {
        self.lexemes.get(token).and_then(|lexeme| self.joined.get(lexeme.start..lexeme.end)).unwrap_or_default()
    }

    /// A token's text. Empty if there is no such token, or it is not UTF-8.
    pub fn text(&self, token: usize) -> &str {
        canonical(std::str::from_utf8(self.token_bytes(token)).unwrap_or_default())
    }

    pub fn words(&self, tokens: Range<usize>) -> impl Iterator<Item = &str> {
        tokens.filter(|&token| self.kind(token) == TokenKind::Word).map(|token| self.text(token))
    }

    /// Whether white space or a comment precedes the token.
    pub fn is_spaced(&self, token: usize) -> bool {
        matches!(self.lexemes.get(token.wrapping_sub(1)..=token), Some([before, this]) if before.end < this.start)
    }

    /// The text of the tokens on one line, without comments.
    pub fn spell(&self, tokens: Range<usize>) -> String {
        let mut text = String::new();
        for token in tokens {
            if !text.is_empty() && self.is_spaced(token) {
                text.push(' ');
            }
            text.push_str(&String::from_utf8_lossy(self.token_bytes(token)));
        }
        text
    }

    fn unjoined(&self, offset: usize) -> usize {
        let earlier = self.removed.partition_point(|&(at, _)| at <= offset);
        offset + self.removed.get(earlier.wrapping_sub(1)).map_or(0, |&(_, total)| total)
    }

    /// Where the text begins, after any byte order mark.
    pub fn text_start(&self) -> usize {
        text_start(&self.bytes)
    }

    pub fn start(&self, token: usize) -> usize {
        self.lexemes.get(token).map_or(self.bytes.len(), |lexeme| self.unjoined(lexeme.start))
    }

    pub fn end(&self, token: usize) -> usize {
        self.lexemes.get(token).map_or(self.bytes.len(), |lexeme| self.unjoined(lexeme.end.saturating_sub(1)) + 1)
    }

    /// The start of the next line, if only comments follow the token on its line.
    pub fn line_after(&self, token: usize) -> Option<usize> {
        let after_break = self.lexemes.get(token + 1)?.after_break?;
        Some(self.unjoined(after_break.checked_sub(1)?) + 1)
    }

    /// The number of the line that holds a byte offset, from 1.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset).max(1)
    }

    pub fn line_start(&self, offset: usize) -> usize {
        self.line_starts.get(self.line_of(offset) - 1).map_or(0, |&start| start.min(offset))
    }

    /// Whether only indentation precedes the token on a line that continues no other.
    pub fn begins_line(&self, token: usize) -> bool {
        let Some(lexeme) = self.lexemes.get(token) else { return false };
        let line_start = self.line_start(self.start(token));
        let indent = self.indentation(token).len();
        let before = self.joined.get(..lexeme.start.saturating_sub(indent));
        line_start + indent == self.start(token) && matches!(before, Some([] | [.., b'\n' | b'\r']))
    }

    pub fn indentation(&self, token: usize) -> &[u8] {
        let line = self.bytes.get(self.line_start(self.start(token))..).unwrap_or_default();
        line.split(|byte| !matches!(byte, b' ' | b'\t')).next().unwrap_or_default()
    }

    pub fn line_ending(&self) -> &'static str {
        match self.line_starts.get(1).and_then(|&second| self.bytes.get(..second)) {
            Some([.., b'\r', b'\n']) => "\r\n",
            Some([.., b'\r']) => "\r",
            _ => "\n",
        }
    }

    /// The tokens that start on the lines from `first` to `last`.
    pub fn tokens_on_lines(&self, first: usize, last: usize) -> Range<usize> {
        let from_line = |line| self.lexemes.partition_point(|lexeme| self.line_of(self.unjoined(lexeme.start)) < line);
        from_line(first)..from_line(last + 1).min(self.token_count())
    }

    /// The number of directives that start before the token.
    pub fn directives_before(&self, token: usize) -> usize {
        self.directives.partition_point(|directive| directive.tokens.start < token)
    }

    pub fn directives_in(&self, tokens: Range<usize>) -> &[Directive] {
        self.directives
            .get(self.directives_before(tokens.start)..self.directives_before(tokens.end))
            .unwrap_or_default()
    }

    /// The directive that opened the innermost conditional branch around the token.
    pub fn branch_at(&self, token: usize) -> Option<usize> {
        self.directives.get(self.directives_before(token).checked_sub(1)?)?.branch_after
    }

    /// Every directive whose condition decides whether the token is compiled.
    pub fn conditions_around(&self, token: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.branch_at(token), |&branch| self.directives.get(branch)?.depends_on)
    }

    /// The `#if` of the group that a branch belongs to.
    pub fn group_of(&self, branch: usize) -> &Directive {
        let directive = &self.directives[branch];
        match directive.depends_on {
            Some(previous) if directive.kind == DirectiveKind::Else => self.group_of(previous),
            _ => directive,
        }
    }

    /// The branches that hold the token, innermost first.
    pub fn branches_around(&self, token: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.branch_at(token), |&branch| self.group_of(branch).depends_on)
    }

    /// The tokens of the other branches of each `#if` around the token.
    pub fn alternatives_to(&self, token: usize) -> impl Iterator<Item = Range<usize>> {
        self.branches_around(token).flat_map(|branch| {
            let next = |&open: &usize| {
                let follows = |it: &Directive| {
                    matches!(it.kind, DirectiveKind::Else | DirectiveKind::Endif) && it.depends_on == Some(open)
                };
                self.directives[open..].iter().position(follows).map(|distance| open + distance)
            };
            let later: Vec<_> =
                std::iter::successors(next(&branch), next).map(|at| self.directives[at].tokens.start).collect();
            let earlier = self.group_of(branch).tokens.start..self.directives[branch].tokens.start;
            [earlier].into_iter().chain(later.first().zip(later.last()).map(|(&start, &end)| start..end))
        })
    }

    /// The directive that ends just before the token.
    pub fn directive_before(&self, token: usize) -> Option<&Directive> {
        self.directives[..self.directives_before(token)].last().filter(|directive| directive.tokens.end == token)
    }

    /// Every `#define`, with the name that it defines.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, &Directive)> {
        let defines = self.directives.iter().filter(|directive| directive.kind == DirectiveKind::Define);
        defines.map(|define| (self.text(define.operands().start), define))
    }

    /// Every `#define` and `#undef` of a name, in skipped branches too.
    pub fn changes_of<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Directive> {
        self.directives.iter().filter(move |directive| {
            matches!(directive.kind, DirectiveKind::Define | DirectiveKind::Undef)
                && self.text(directive.operands().start) == name
        })
    }

    /// The tokens after the name and the parameters, in each `#define` of a name.
    pub fn macro_bodies(&self, name: &str) -> impl Iterator<Item = Range<usize>> {
        self.defines.get(name).into_iter().flatten().map(|&number| {
            let (after_name, end) = (self.directives[number].operands().start + 1, self.directives[number].tokens.end);
            let has_parameters = self.text(after_name) == "(" && !self.is_spaced(after_name);
            let closer = (after_name..end).find(|&token| has_parameters && self.text(token) == ")");
            closer.map_or(after_name, |closer| closer + 1)..end
        })
    }

    fn find_directives(&self) -> Vec<Directive> {
        let starts_line = |token: usize| self.lexemes.get(token).is_none_or(|lexeme| lexeme.after_break.is_some());
        let mut directives = Vec::new();
        let mut open = Vec::new();
        for start in (0..self.token_count()).filter(|&token| starts_line(token) && self.text(token) == "#") {
            let end = (start + 1..self.token_count()).find(|&token| starts_line(token)).unwrap_or(self.token_count());
            let kind = match self.text(start + 1) {
                _ if end == start + 1 => DirectiveKind::Other,
                "if" | "ifdef" | "ifndef" => DirectiveKind::If,
                "else" | "elif" | "elifdef" | "elifndef" => DirectiveKind::Else,
                "endif" => DirectiveKind::Endif,
                "define" => DirectiveKind::Define,
                "undef" => DirectiveKind::Undef,
                "include" | "include_next" | "import" | "embed" => DirectiveKind::Include,
                "pragma" => DirectiveKind::Pragma,
                "line" => DirectiveKind::Line,
                _ if self.kind(start + 1) == TokenKind::Number => DirectiveKind::Line,
                _ => DirectiveKind::Other,
            };
            let depends_on = open.last().copied();
            if matches!(kind, DirectiveKind::Else | DirectiveKind::Endif) {
                open.pop();
            }
            if matches!(kind, DirectiveKind::If | DirectiveKind::Else) {
                open.push(directives.len());
            }
            directives.push(Directive { kind, tokens: start..end, branch_after: open.last().copied(), depends_on });
        }
        directives
    }

    /// Groups the tokens outside directives into atoms. Where the end of a macro call is unclear, the atom is the
    /// longer.
    pub fn atoms(&self, tokens: Range<usize>, macros: &Macros) -> Vec<SourceAtom> {
        let mut is_code = vec![true; tokens.len()];
        for directive in self.directives_in(tokens.clone()) {
            is_code
                .iter_mut()
                .skip(directive.tokens.start - tokens.start)
                .take(directive.tokens.len())
                .for_each(|flag| *flag = false);
        }
        let code: Vec<usize> = tokens.zip(is_code).filter_map(|(token, is_code)| is_code.then_some(token)).collect();
        let mut closer = vec![None; code.len()];
        let mut open = Vec::new();
        for (position, &token) in code.iter().enumerate() {
            match self.text(token) {
                "(" => open.push(position),
                ")" => open.pop().into_iter().for_each(|opener| closer[opener] = Some(position)),
                _ => {}
            }
        }
        let mut atoms = Vec::new();
        let mut position = 0;
        while let Some(&first) = code.get(position) {
            let name = if self.kind(first) == TokenKind::Word { self.text(first) } else { "" };
            let mut is_call = macros.is_object_like(name);
            if macros.may_take_arguments(name) {
                while let Some(&Some(close)) = closer.get(position + 1) {
                    (position, is_call) = (close, true);
                }
            }
            atoms.push(SourceAtom { tokens: first..code[position] + 1, is_call });
            position += 1;
        }
        atoms
    }
}

fn text_start(bytes: &[u8]) -> usize {
    if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
}

fn join_lines(bytes: &[u8]) -> (Vec<u8>, Vec<(usize, usize)>) {
    let mut at = text_start(bytes);
    let mut joined = Vec::with_capacity(bytes.len());
    let mut removed = vec![(0, at)];
    while let Some([byte, rest @ ..]) = bytes.get(at..) {
        at += 1;
        if *byte == b'\\' {
            // gcc and clang both allow blanks between the backslash and the line break.
            let blanks = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | 0x0b | 0x0c)).count();
            if let Some(line_break @ [b'\r' | b'\n', ..]) = rest.get(blanks..) {
                at += blanks + if line_break.starts_with(b"\r\n") { 2 } else { 1 };
                removed.push((joined.len(), at - joined.len()));
                continue;
            }
        }
        joined.push(*byte);
    }
    (joined, removed)
}
