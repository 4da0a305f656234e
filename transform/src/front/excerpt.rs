//! Copies code as the user wrote it.

use super::Unit;
use super::splice::WrapError;
use crate::ast::Span;

/// Why code has no text that can be copied.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExcerptError {
    #[error(transparent)]
    NotWrappable(#[from] WrapError),
    #[error("it has a literal that is not UTF-8")]
    NotUtf8,
}

impl Unit {
    /// The source of a statement or an expression, with its lines and directives and without its comments. The text
    /// means the same anywhere nearby, in every build.
    pub(crate) fn excerpt(&self, span: Span) -> Result<String, ExcerptError> {
        let (source, written) = (&self.input.source, self.wrappable(span)?);
        let tokens: Vec<usize> = written.collect();
        let lines: Vec<_> = tokens.chunk_by(|&token, _| source.line_after(token).is_none()).collect();
        let is_code = |line: &&&[usize]| source.text(line[0]) != "#";
        let margin = lines.iter().filter(is_code).map(|line| source.indentation(line[0]).len()).min().unwrap_or(0);
        let spell = |line: &&[usize]| {
            let indent = source.indentation(line[0]).get(margin..).filter(|_| is_code(&line)).unwrap_or_default();
            format!("{}{}", String::from_utf8_lossy(indent), source.spell(line[0]..line[0] + line.len()))
        };
        let text = lines.iter().map(spell).collect::<Vec<_>>().join("\n");
        if text.contains(char::REPLACEMENT_CHARACTER) { Err(ExcerptError::NotUtf8) } else { Ok(text) }
    }
}
