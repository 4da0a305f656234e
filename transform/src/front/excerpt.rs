//! Copies code as the user wrote it.

use super::Unit;
use crate::ast::Span;

impl Unit {
    /// The source of a statement or an expression, with its lines and directives and without its comments. The text
    /// means the same anywhere nearby, in every build.
    pub(crate) fn excerpt(&self, span: Span) -> Result<String, String> {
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
        if text.contains(char::REPLACEMENT_CHARACTER) {
            Err("it has a literal that is not UTF-8".into())
        } else {
            Ok(text)
        }
    }
}
