//! Files as people save them.

use std::path::Path;

use nestune_transform::{Program, Selection};

use crate::common::{self, Cpp};

const SOURCE: &str = "#include <stdio.h>
static float a[20][20]; /* caf@ */
static void kernel(int n) {
\tfor (int j = 0; j < n; j++) // d@j@
\t\tfor (int i = 0; \\
i < n; i++)
\t\t\ta[i][j] += i * 0.3f + j; }
int main(void) {
\tkernel(20);
\tprintf(\"%a %d %d\\n\", a[19][7], (int)sizeof \"@\", __LINE__);
}
";

fn with_accents(text: &str, accent: &[u8]) -> Vec<u8> {
    text.as_bytes().split(|&byte| byte == b'@').collect::<Vec<_>>().join(accent)
}

fn rewritten(source: &[u8]) -> Vec<u8> {
    let (path, selection) = (Path::new("un dossier/caf\u{e9} \"1\".c"), Selection::Functions(vec!["kernel".into()]));
    let program = Program::analyse(path, source.to_vec(), &Cpp(&["gcc"]), &selection).unwrap();
    assert_eq!(program.regions()[0].location().to_string(), "un dossier/caf\u{e9} \"1\".c:4:2");
    let output = common::rewrite(&program, "interchange j i");
    assert_eq!(common::compare(source, &output, &["gcc", "-Wall", "-Wextra"]), Ok(1));
    let mut rest = output.iter();
    assert!(source.iter().all(|byte| rest.any(|kept| kept == byte)), "a byte of the source was lost");
    output
}

#[test]
fn added_lines_end_as_the_others_do() {
    let output = rewritten(SOURCE.replace('\n', "\r\n").as_bytes());
    assert!(output.windows(2).all(|pair| (pair[0] == b'\r') == (pair[1] == b'\n')));
}

#[test]
fn a_byte_order_mark_stays_first() {
    let source = with_accents(&format!("\u{feff}{SOURCE}"), "\u{e9}".as_bytes());
    assert!(rewritten(&source).starts_with("\u{feff}#include".as_bytes()));
}

#[test]
fn latin_1_is_not_converted() {
    let output = rewritten(&with_accents(SOURCE, b"\xe9"));
    assert_eq!(output.iter().filter(|byte| !byte.is_ascii()).collect::<Vec<_>>(), [&0xe9; 4]);
}

#[test]
fn added_functions_are_not_regions_of_the_output() {
    let output = rewritten(SOURCE.as_bytes());
    let program = common::analyse(output, &Selection::Automatic).unwrap();
    assert_eq!(program.regions().iter().map(|region| region.name().to_string()).collect::<Vec<_>>(), ["kernel"]);
}

#[test]
fn no_final_newline_is_added() {
    assert!(rewritten(SOURCE.trim_end().as_bytes()).ends_with(b"}"));
}
