//! Reads gcc's assembly, with the blocks and counts that `-dA` writes into its comments.

use std::collections::HashMap;

use super::instruction::{Architecture, Instruction};

/// A function, with the copies and parts that the compiler has made of it.
#[derive(Debug, Default)]
pub(super) struct Routine {
    /// In the order of the code, and so is each symbol's list.
    pub symbols: Vec<Vec<Block>>,
    /// Whether its counts come from a run. If not, they are all 0.
    pub is_counted: bool,
}

#[derive(Debug, Default)]
pub(super) struct Block {
    pub number: usize,
    pub count: f64,
    /// How often a call starts here.
    pub entries: f64,
    /// Each successor's number, and how often it is taken.
    pub edges: Vec<(usize, f64)>,
    pub instructions: Vec<Instruction>,
}

impl Routine {
    pub(super) fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.symbols.iter().flatten()
    }
}

pub(super) fn read(assembly: &str, architecture: Architecture) -> HashMap<&str, Routine> {
    let mark = if architecture == Architecture::X86 { "#" } else { "//" };
    let (mut routines, mut name) = (HashMap::<_, Routine>::new(), "");
    for line in assembly.lines() {
        let (code, comment) =
            line.split_once(mark).map_or((line.trim(), ""), |(code, rest)| (code.trim(), rest.trim()));
        if let Some(label) = code.strip_suffix(':') {
            if label.starts_with(|letter: char| letter != '.' && !letter.is_ascii_digit()) {
                name = label.split('.').next().unwrap_or(label);
                routines.entry(name).or_default().symbols.push(Vec::new());
            }
            continue;
        }
        let Some(Routine { symbols, is_counted }) = routines.get_mut(name) else { continue };
        let Some(blocks) = symbols.last_mut() else { continue };
        if let Some(head) = comment.strip_prefix("BLOCK ") {
            *is_counted |= head.contains("(precise)");
            blocks.push(Block {
                number: leading_number(head).unwrap_or(0.0) as usize,
                count: count(head),
                ..Block::default()
            });
        }
        let Some(block) = blocks.last_mut() else { continue };
        if let Some(edges) = comment.strip_prefix("SUCC:") {
            block.edges = successors(edges);
        } else if let Some((_, edge)) = comment.strip_prefix("PRED:").and_then(|edges| edges.split_once("ENTRY")) {
            block.entries = count(edge);
        } else if !code.is_empty() && !code.starts_with('.') {
            block.instructions.push(Instruction::read(code, architecture));
        }
    }
    routines
}

fn leading_number(text: &str) -> Option<f64> {
    text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok()
}

/// The first in the text. One that gcc has made up is only relative to the function's others.
fn count(text: &str) -> f64 {
    let Some((_, rest)) = text.split_once("count:") else { return 0.0 };
    let is_made_up = rest.split(')').next().is_some_and(|quality| quality.contains("estimated locally"));
    leading_number(rest).filter(|_| !is_made_up).unwrap_or(0.0)
}

/// Each is written as `4 [98.9%]  count:17 (precise) (FALLTHRU)`.
fn successors(text: &str) -> Vec<(usize, f64)> {
    let pieces: Vec<_> = text.split(" [").collect();
    let edge = |pair: &[&str]| Some((pair[0].rsplit(' ').next()?.parse().ok()?, count(pair[1])));
    pieces.windows(2).filter_map(edge).collect()
}
