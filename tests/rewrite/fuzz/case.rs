//! A generated program, in a form from which parts can be removed.

use std::fmt::Write;

#[derive(Clone, Debug)]
pub enum Code {
    Line(String),
    /// The opening line, the body and the closing line.
    Block(String, Vec<Code>, String),
}

/// Every name at file scope ends in `number`, so that many cases can share a file.
#[derive(Clone, Debug, Default)]
pub struct Case {
    pub number: u64,
    /// Declarations, and the kernel up to its first loop.
    pub head: String,
    pub body: Vec<Code>,
    /// The rest of the kernel, and the function that calls it.
    pub tail: String,
    pub largest_size: u32,
    /// Whether its arithmetic may be fused or reordered.
    pub may_round_otherwise: bool,
    /// Such as `pow`, whose results depend on what the compiler knows of their arguments.
    pub calls_inexact_functions: bool,
    /// Functions that are compiled apart from the kernel.
    pub other_file: String,
}

impl Case {
    pub fn kernel(&self) -> String {
        format!("kernel{}", self.number)
    }

    /// Each case that lacks one line or block of this one, the larger removals first.
    pub fn smaller(&self) -> Vec<Case> {
        without_one(&self.body).into_iter().map(|body| Case { body, ..self.clone() }).collect()
    }
}

fn without_one(body: &[Code]) -> Vec<Vec<Code>> {
    let replaced = |at: usize, with: &[Code]| [&body[..at], with, &body[at + 1..]].concat();
    let mut bodies: Vec<_> = (0..body.len()).rev().map(|at| replaced(at, &[])).collect();
    for (at, code) in body.iter().enumerate() {
        if let Code::Block(open, inner, close) = code {
            let smaller = without_one(inner).into_iter().map(|inner| Code::Block(open.clone(), inner, close.clone()));
            bodies.extend(smaller.map(|block| replaced(at, &[block])));
        }
    }
    bodies
}

fn write_body(text: &mut String, body: &[Code], depth: usize) {
    let indent = "    ".repeat(depth);
    for code in body {
        match code {
            Code::Line(line) => writeln!(text, "{indent}{line}").unwrap(),
            Code::Block(open, inner, close) => {
                writeln!(text, "{indent}{open}").unwrap();
                write_body(text, inner, depth + 1);
                writeln!(text, "{indent}{close}").unwrap();
            }
        }
    }
}

const INCLUDES: &str = "#include <math.h>\n#include <stdlib.h>\n#include <string.h>\n#include \"drive.h\"\n";

/// The second file of a program, if it has one.
pub fn other_file<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Option<String> {
    let text: String = cases.into_iter().map(|case| &*case.other_file).collect();
    (!text.is_empty()).then(|| format!("{INCLUDES}{text}"))
}

/// A whole program that drives each case in turn.
pub fn program<'a>(prelude: &str, cases: impl IntoIterator<Item = &'a Case>) -> String {
    let mut text = String::from(INCLUDES);
    text += prelude;
    let mut calls = String::new();
    for case in cases {
        write!(text, "\n{}", case.head).unwrap();
        write_body(&mut text, &case.body, 1);
        text += &case.tail;
        writeln!(calls, "    drive(\"{}\", call{}, {});", case.kernel(), case.number, case.largest_size).unwrap();
    }
    format!("{text}\nint main(void)\n{{\n{calls}    return 0;\n}}\n")
}
