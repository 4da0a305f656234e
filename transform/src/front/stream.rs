//! The preprocessor's output as tokens, each with the file and line that it came from.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use super::lexer::{Lexer, TokenKind, canonical, unquote};
use super::macros::Macros;
use crate::ast::Span;

/// The file name in a `#line` directive that starts each inclusion of the main file.
pub const INCLUSION_MARK: &str = "\"<nestune>\"";

/// The file name in a `#line` directive after which each `#include` is of another C file of the program.
pub const OTHER_UNITS_MARK: &str = "\"<other units>\"";

/// How the main file, which is the one that can be edited, gets into the translation unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// The compiler is given the main file.
    Compiled,
    /// Other files include the main file, perhaps more than once.
    Included,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileClass {
    MainFile,
    /// A file of the user's other than the main file, even if the compiler is given it.
    UserHeader,
    SystemHeader,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub file_class: FileClass,
    /// For a token of the main file, the number of the inclusion that gave it, from 0.
    pub inclusion: usize,
    pub line: usize,
    pub file: usize,
    start: usize,
    end: usize,
}

#[derive(Default)]
pub struct TokenStream {
    output: String,
    pub tokens: Vec<Token>,
    pub files: Vec<String>,
    /// The numbers in `files` of the headers that are not the system's.
    pub user_headers: BTreeSet<usize>,
    /// How many times the main file was read.
    pub inclusions: usize,
    /// Those of the main file's own unit, as are `user_headers`.
    pub macros: Macros,
    /// The first token and the file number of each C file that follows the main one.
    pub other_units: Vec<(usize, usize)>,
    /// For each bracket, the index of the other one of its pair.
    partners: Vec<usize>,
}

impl Span {
    pub(super) fn range(self) -> Range<usize> {
        self.start..self.end
    }

    pub(super) fn contains(self, token: usize) -> bool {
        self.range().contains(&token)
    }

    pub(super) fn is_empty(self) -> bool {
        self.start >= self.end
    }
}

pub fn span(start: usize, end: usize) -> Span {
    Span { start, end }
}

impl TokenStream {
    /// Tokenises the preprocessor's output. `None` if it has more than `most_tokens`.
    pub fn read(output: &[u8], kind: FileKind, most_tokens: usize) -> Option<Self> {
        let output = String::from_utf8_lossy(output).into_owned();
        let mut stream = Self { inclusions: usize::from(kind == FileKind::Compiled), ..Self::default() };
        let mut file_numbers = HashMap::new();
        // A line marker also flags system macros in the user's code, so a file is judged only as it is entered.
        let mut current = (if kind == FileKind::Compiled { FileClass::MainFile } else { FileClass::UserHeader }, 0);
        let (mut includers, mut is_past_own_unit) = (Vec::new(), false);
        let (mut file, mut line, mut offset) = (0, 0, 0);
        for text in output.split_inclusive('\n') {
            let (file_class, inclusion) = current;
            let token = |kind, start, end| Token {
                kind,
                file_class,
                inclusion,
                line,
                file,
                start: offset + start,
                end: offset + end,
            };
            let trimmed = text.trim_end();
            let directive = trimmed.trim_start().strip_prefix('#').map(str::trim_start);
            let mut next_line = line + 1;
            let is_predefined = stream.files.get(file).is_none_or(|name| name.starts_with('<'));
            match directive.map(|directive| directive.split_once(' ').unwrap_or((directive, ""))) {
                None => {
                    let lexemes = Lexer::new(text.as_bytes()).filter(|lexeme| lexeme.kind != TokenKind::End);
                    let room = (most_tokens + 1).saturating_sub(stream.tokens.len());
                    stream.tokens.extend(lexemes.take(room).map(|lexeme| token(lexeme.kind, lexeme.start, lexeme.end)));
                }
                Some(("define" | "undef", _)) if is_past_own_unit => {}
                Some(("define", rest)) => stream.macros.define(
                    rest,
                    stream.tokens.len(),
                    file_class == FileClass::SystemHeader,
                    is_predefined,
                ),
                Some(("undef", name)) => stream.macros.undefine(name, stream.tokens.len(), is_predefined),
                Some(("pragma", rest)) => {
                    stream.tokens.push(token(
                        TokenKind::Pragma,
                        trimmed.len() - rest.trim_start().len(),
                        trimmed.len(),
                    ));
                }
                Some((number, rest)) => {
                    if let (Ok(number), Some(quote)) = (number.parse::<u32>(), rest.rfind('"')) {
                        let (name, flags) = rest.split_at(quote + 1);
                        if flags.contains('1') {
                            includers.push(current);
                            current.0 =
                                if flags.contains('3') { FileClass::SystemHeader } else { FileClass::UserHeader };
                        } else if flags.contains('2') {
                            current = includers.pop().unwrap_or(current);
                        } else if name == INCLUSION_MARK && kind == FileKind::Included {
                            current = (FileClass::MainFile, stream.inclusions);
                            stream.inclusions += 1;
                            stream.user_headers.remove(&file);
                        }
                        file = *file_numbers.entry(name).or_insert_with(|| {
                            stream.files.push(String::from_utf8_lossy(&unquote(name).unwrap_or_default()).into_owned());
                            stream.files.len() - 1
                        });
                        let is_outermost = includers.is_empty() && current.0 == FileClass::UserHeader;
                        is_past_own_unit |= name == OTHER_UNITS_MARK;
                        if is_past_own_unit {
                            let is_entered = flags.contains('1') && includers.len() == 1;
                            stream.other_units.extend(is_entered.then_some((stream.tokens.len(), file)));
                        // clang also enters `<built-in>` and `<command line>`.
                        } else if (flags.trim() == "1" || is_outermost) && !name.starts_with("\"<") {
                            stream.user_headers.insert(file);
                        }
                        next_line = number as usize;
                    }
                }
            }
            if stream.tokens.len() > most_tokens {
                return None;
            }
            (line, offset) = (next_line, offset + text.len());
        }
        Some(Self { output, ..stream })
    }

    /// Whether a token comes from one of the C files that follow the main one.
    pub fn is_in_other_unit(&self, token: usize) -> bool {
        self.other_units.first().is_some_and(|&(start, _)| start <= token)
    }

    /// Pairs each bracket with its partner. Fails with a bracket that has none.
    pub fn pair_brackets(&mut self) -> Result<(), usize> {
        let mut partners: Vec<usize> = (0..self.tokens.len()).collect();
        let mut open = Vec::new();
        for token in 0..self.tokens.len() {
            match self.text(token).as_bytes() {
                [b'(' | b'[' | b'{'] => open.push(token),
                [closer @ (b')' | b']' | b'}')] => {
                    let opener = open.pop().ok_or(token)?;
                    if !matches!((self.text(opener), closer), ("(", b')') | ("[", b']') | ("{", b'}')) {
                        return Err(token);
                    }
                    partners.swap(opener, token);
                }
                _ => {}
            }
        }
        self.partners = partners;
        open.pop().map_or(Ok(()), Err)
    }

    /// The other bracket of a pair; for any other token, itself.
    pub fn partner(&self, token: usize) -> usize {
        self.partners.get(token).copied().unwrap_or(token)
    }

    /// The token after this one, or after the group that it opens.
    pub fn after(&self, token: usize) -> usize {
        self.partner(token).max(token) + 1
    }

    /// The tokens between an opening bracket and its partner.
    pub fn inside(&self, opener: usize) -> Span {
        span(opener + 1, self.partner(opener))
    }

    /// The tokens that are in no group within the span. A group is represented by its opening bracket.
    pub fn outermost(&self, within: Span) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(within.start), |&token| Some(self.after(token)))
            .take_while(move |&token| token < within.end)
    }

    pub fn find_outermost(&self, within: Span, text: &str) -> Option<usize> {
        self.outermost(within).find(|&token| self.text(token) == text)
    }

    pub fn split(&self, within: Span, separator: &str) -> Vec<Span> {
        let ends = self.outermost(within).filter(|&token| self.text(token) == separator).chain([within.end]);
        ends.scan(within.start, |start, end| Some(span(std::mem::replace(start, end + 1), end))).collect()
    }

    pub fn kind(&self, token: usize) -> TokenKind {
        self.tokens.get(token).map_or(TokenKind::End, |token| token.kind)
    }

    pub fn file_class(&self, token: usize) -> FileClass {
        self.tokens.get(token).map_or(FileClass::SystemHeader, |token| token.file_class)
    }

    fn written(&self, token: usize) -> &str {
        self.tokens.get(token).and_then(|token| self.output.get(token.start..token.end)).unwrap_or_default()
    }

    /// A token's text, or empty if there is none. A pragma reads as `#pragma`, so that it never passes for a word.
    pub fn text(&self, token: usize) -> &str {
        match self.kind(token) {
            TokenKind::Pragma => "#pragma",
            TokenKind::Punctuator => canonical(self.written(token)),
            _ => self.written(token),
        }
    }

    pub fn pragma(&self, token: usize) -> Option<&str> {
        (self.kind(token) == TokenKind::Pragma).then(|| self.written(token))
    }

    pub fn words(&self, within: Span) -> impl Iterator<Item = &str> {
        within.range().filter(|&token| self.kind(token) == TokenKind::Word).map(|token| self.text(token))
    }

    pub fn has(&self, within: Span, text: &str) -> bool {
        within.range().any(|token| self.text(token) == text)
    }

    /// The text of the tokens on one line, spaced as the preprocessor spaced them.
    pub fn spell(&self, within: Span) -> String {
        let mut text = String::new();
        for token in within.range() {
            let touches = matches!(self.tokens.get(token.wrapping_sub(1)..=token), Some([before, this]) if before.end == this.start);
            if !text.is_empty() && !touches {
                text.push(' ');
            }
            text.push_str(self.written(token));
        }
        text
    }
}
