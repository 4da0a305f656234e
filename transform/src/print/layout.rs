//! Breaks long lines of C.

/// Every line is shorter than this, unless it has a single longer word or string.
const COLUMNS: usize = 120;
/// A line is not broken before it has this many columns of text.
const SHORTEST: usize = 24;

/// The same code with no long line. A directive goes on after a backslash.
pub fn wrapped(code: &str) -> String {
    let (mut text, mut is_continued) = (String::with_capacity(code.len()), false);
    for line in code.split_inclusive('\n') {
        let is_directive = is_continued || line.trim_start().starts_with('#');
        is_continued = is_directive && line.ends_with("\\\n");
        if line.trim_end().len() < COLUMNS { text += line } else { wrap(line, is_directive, &mut text) }
    }
    text
}

fn wrap(line: &str, is_directive: bool, text: &mut String) {
    let own_margin = line.len() - line.trim_start().len();
    let (ending, margin) = (if is_directive { " \\\n" } else { "\n" }, " ".repeat(own_margin + 4));
    let (breaks, mut start, mut column) = (breaks(line), 0, 0);
    let mut rest = &breaks[..];
    while column + line[start..].trim_end().len() >= COLUMNS {
        let fitting = rest.partition_point(|(at, _)| column + at - start + ending.len() <= COLUMNS);
        let is_short = |at: usize| at < start.max(own_margin) + SHORTEST;
        let best = (0..fitting).rev().min_by_key(|&number| (is_short(rest[number].0), rest[number].1));
        let Some(number) = best.or((!rest.is_empty()).then_some(0)) else { break };
        *text += &[&line[start..rest[number].0], ending, &margin].concat();
        (start, column, rest) = (rest[number].0 + 1, margin.len(), &rest[number + 1..]);
    }
    *text += &line[start..];
}

/// The place of each space between tokens, and how much a break there would hide the structure.
fn breaks(line: &str) -> Vec<(usize, i32)> {
    let (mut breaks, mut depth, mut quote, mut is_escaped) = (Vec::new(), 0, None, false);
    let code = line.trim_end().trim_end_matches(" \\");
    let is_comment = code.trim_start().starts_with("/*");
    for (at, letter) in code.char_indices().skip_while(|(_, letter)| *letter == ' ') {
        match (quote, letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(opening), _) => quote = Some(opening).filter(|&opening| opening != letter),
            (None, '"' | '\'') if !is_comment => quote = Some(letter),
            (None, '(' | '{') => depth += 1,
            (None, ')' | '}') => depth -= 1,
            // A subscript reads as one word.
            (None, '[') => depth += 3,
            (None, ']') => depth -= 3,
            (None, ' ') => {
                let next = code[at + 1..].split(' ').next().unwrap_or_default();
                let penalty = match next {
                    _ if code[..at].ends_with([',', ';']) => 0,
                    "?" | ":" | "&&" | "||" | "{" => 1,
                    "+" | "-" | "|" | "&" | "^" | "<" | "<=" | ">" | ">=" | "==" | "!=" | "<<" | ">>" => 2,
                    "*" | "/" | "%" => 3,
                    _ if code[..at].ends_with(" =") => 5,
                    _ => 1000,
                };
                breaks.push((at, 4 * depth + penalty));
            }
            _ => {}
        }
    }
    breaks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lines_break_between_their_outermost_parts() {
        let term = "f(first_argument, second_argument, \"a string with spaces\")";
        let text = wrapped(&format!("    x = {term} + {term} + {term};\n"));
        assert_eq!(text, format!("    x = {term}\n        + {term}\n        + {term};\n"));
        let text = wrapped(&format!("#define A \\\n    {term}, {term} \\\n    {term}\nshort;\n"));
        assert_eq!(text, format!("#define A \\\n    {term}, \\\n        {term} \\\n    {term}\nshort;\n"));
    }
}
