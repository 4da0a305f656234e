//! Splits bytes without line splices into preprocessing tokens. Any input is accepted.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    Character,
    String,
    Punctuator,
    /// A whole `#pragma` line of the preprocessor's output. The lexer itself never gives one.
    Pragma,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Lexeme {
    pub kind: TokenKind,
    pub start: usize,
    pub end: usize,
    /// The offset after the first line break since the previous token, comments apart. 0 for the first token.
    pub after_break: Option<usize>,
}

const LONG_PUNCTUATORS: [&str; 28] = [
    "...", "<<=", ">>=", "->", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "*=", "/=", "%=", "+=",
    "-=", "&=", "^=", "|=", "##", "<:", ":>", "<%", "%>", "%:",
];

/// Replaces a digraph by the token that it stands for.
pub fn canonical(text: &str) -> &str {
    match text.as_bytes() {
        [b'<', b':'] => "[",
        [b':', b'>'] => "]",
        [b'<', b'%'] => "{",
        [b'%', b'>'] => "}",
        [b'%', b':'] => "#",
        _ => text,
    }
}

/// The identifiers and keywords of `text`, outside literals and comments.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    Lexer::new(text.as_bytes())
        .filter(|lexeme| lexeme.kind == TokenKind::Word)
        .filter_map(|word| text.get(word.start..word.end))
}

pub fn tokens(text: &str) -> impl Iterator<Item = &str> {
    Lexer::new(text.as_bytes())
        .filter(|it| it.kind != TokenKind::End)
        .filter_map(|token| text.get(token.start..token.end))
}

/// `text` with each word replaced by its `replacement`, where it has one.
pub fn with_words_replaced(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for Lexeme { start, end, .. } in Lexer::new(text.as_bytes()).filter(|lexeme| lexeme.kind == TokenKind::Word) {
        if let Some(new) = text.get(start..end).and_then(&replacement) {
            result.extend([&text[copied..start], &new]);
            copied = end;
        }
    }
    result + &text[copied..]
}

/// Writes `bytes` as a C string literal.
pub fn quote(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|&byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// The bytes between the quotes of an unprefixed literal. `None` if it has an escape that is not one byte.
pub fn unquote(literal: &str) -> Option<Vec<u8>> {
    let mut rest = literal.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?.as_bytes();
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let number = |skip: usize, radix: u32, most: usize| {
            let digits =
                rest.iter().skip(skip).take(most).take_while(|&&byte| char::from(byte).is_digit(radix)).count();
            let text = std::str::from_utf8(rest.get(skip..skip + digits)?).ok()?;
            Some((u8::from_str_radix(text, radix).ok()?, skip + digits))
        };
        let (byte, length) = match *rest {
            [b'\\', b'0'..=b'7', ..] => number(1, 8, 3)?,
            [b'\\', b'x', ..] => number(2, 16, usize::MAX)?,
            [b'\\', letter, ..] => {
                let index = b"abfnrtv\\'\"?".iter().position(|&known| known == letter)?;
                (*b"\x07\x08\x0c\n\r\t\x0b\\'\"?".get(index)?, 2)
            }
            _ => (*rest.first()?, 1),
        };
        bytes.push(byte);
        rest = rest.get(length..)?;
    }
    Some(bytes)
}

/// An iterator over every token of a text, and then one of kind [`TokenKind::End`].
pub struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
    finished: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0, finished: false }
    }

    fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.at..).unwrap_or_default()
    }

    fn skip_gap(&mut self) -> Option<usize> {
        let mut after_break = (self.at == 0).then_some(0);
        loop {
            let rest = self.rest();
            self.at += match rest {
                [b' ' | b'\t' | 0x0b | 0x0c | 0, ..] | [b'\r', b'\n', ..] => 1,
                [b'\n' | b'\r', ..] => {
                    after_break.get_or_insert(self.at + 1);
                    1
                }
                [b'/', b'/', ..] => rest.iter().take_while(|byte| !matches!(byte, b'\n' | b'\r')).count(),
                [b'/', b'*', body @ ..] => body.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |n| n + 4),
                _ => return after_break,
            };
        }
    }

    /// Scans a literal. As in the compilers, an unclosed one ends with its line: skipped text may hold apostrophes.
    fn literal(&mut self, delimiter: u8) -> TokenKind {
        self.at += 1;
        loop {
            match *self.rest() {
                [] | [b'\n' | b'\r', ..] => break,
                [b'\\', next, ..] if !matches!(next, b'\n' | b'\r') => self.at += 2,
                [byte, ..] => {
                    self.at += 1;
                    if byte == delimiter {
                        break;
                    }
                }
            }
        }
        if delimiter == b'"' { TokenKind::String } else { TokenKind::Character }
    }

    fn number(&mut self) -> TokenKind {
        loop {
            self.at += match *self.rest() {
                [b'e' | b'E' | b'p' | b'P', b'+' | b'-', ..] | [b'\'', b'0'..=b'9', ..] => 2,
                [byte, ..] if is_word_byte(byte) || byte == b'.' => 1,
                _ => return TokenKind::Number,
            };
        }
    }

    fn word(&mut self) -> TokenKind {
        let start = self.at;
        loop {
            self.at += match *self.rest() {
                [byte, ..] if is_word_byte(byte) => 1,
                [b'\\', b'u' | b'U', ..] => 2,
                [delimiter @ (b'"' | b'\''), ..]
                    if matches!(self.bytes.get(start..self.at), Some(b"L" | b"u" | b"U" | b"u8")) =>
                {
                    return self.literal(delimiter);
                }
                _ => return TokenKind::Word,
            };
        }
    }

    fn punctuator(&mut self) -> TokenKind {
        let rest = self.rest();
        let may_be_long =
            matches!(rest, [_, b'.' | b'<' | b'>' | b'+' | b'-' | b'=' | b'&' | b'|' | b'#' | b':' | b'%', ..]);
        let long = may_be_long.then(|| LONG_PUNCTUATORS.iter().find(|long| rest.starts_with(long.as_bytes())));
        self.at += long.flatten().map_or(1, |long| long.len());
        TokenKind::Punctuator
    }
}

fn is_word_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..)
}

impl Iterator for Lexer<'_> {
    type Item = Lexeme;

    fn next(&mut self) -> Option<Lexeme> {
        if self.finished {
            return None;
        }
        let after_break = self.skip_gap();
        let start = self.at;
        let kind = match *self.rest() {
            [] => TokenKind::End,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(),
            [delimiter @ (b'"' | b'\''), ..] => self.literal(delimiter),
            [b'\\', b'u' | b'U', ..] => self.word(),
            [byte, ..] if is_word_byte(byte) => self.word(),
            _ => self.punctuator(),
        };
        self.finished = kind == TokenKind::End;
        Some(Lexeme { kind, start, end: self.at, after_break })
    }
}
