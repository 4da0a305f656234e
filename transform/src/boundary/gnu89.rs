//! Makes added definitions fit `-std=gnu89`, which has all that they use of C99 except declarations in a `for`.
//!
//! `for (long i = 0; ...) S` becomes `{ long i; for (i = 0; ...) S }`.

use crate::front::tokens;

const DECLARING_LOOP: &str = "for (long ";

/// Moves each counter's declaration out of its `for`. Such a loop must start a line, and end with a `}` that has a line
/// of its own.
pub fn with_counters_declared_first(code: &str) -> String {
    let (mut lines, mut depth) = (Vec::<String>::new(), 0);
    // The depth of braces at each loop that has not ended yet.
    let mut open = Vec::new();
    for line in code.lines() {
        let (margin, text) = line.split_at(line.len() - line.trim_start().len());
        if let Some(head) = text.strip_prefix(DECLARING_LOOP) {
            let counter = head.split([' ', ';']).next().unwrap_or(head);
            // OpenMP's pragma, in its `#ifdef`, must stay next to its loop.
            let has_pragma = matches!(&lines[..], [.., _, pragma, _] if pragma.starts_with("#pragma omp"));
            lines.insert(lines.len() - if has_pragma { 3 } else { 0 }, format!("{margin}{{ long {counter};"));
            let clauses = head.strip_prefix(counter).filter(|rest| rest.starts_with(';')).unwrap_or(head);
            lines.push(format!("{margin}for ({clauses}"));
            open.push(depth);
        } else {
            lines.push(line.into());
        }
        depth += tokens(text).map(|token| i32::from(token == "{") - i32::from(token == "}")).sum::<i32>();
        while text == "}" && open.pop_if(|start| *start == depth).is_some() {
            lines.push(line.into());
        }
    }
    lines.join("\n") + "\n"
}
