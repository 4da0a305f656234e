//! Compiler settings under which C lays out or passes values otherwise than Rust expects.

use nestune_harness::Compiler;

use crate::{Error, Input};

/// The starts of such flags.
const UNUSUAL: [&str; 10] = [
    "-fpack-struct",
    "-fsso-struct",
    "-malign-double",
    "-fpcc-struct-return",
    "-freg-struct-return",
    "-mabi=ms",
    "-mregparm",
    "-msseregparm",
    "-mrtd",
    "-fcall-",
];
/// Enums are short by default on some targets, so the compiler is asked.
const ENUMS_ARE_INTS: &[u8] = b"enum nt_e { nt_a };\ntypedef char nt_t[sizeof(enum nt_e) == sizeof(int) ? 1 : -1];\n";

pub(super) fn require_usual(input: &Input, compiler: &Compiler, source: &[u8]) -> Result<(), Error> {
    let command = shlex::split(&format!("{} {}", compiler.name(), input.toolchain.cflags)).unwrap_or_default();
    if let Some(flag) = command.iter().find(|flag| UNUSUAL.iter().any(|start| flag.starts_with(start))) {
        return Err(Error::Usage(format!("with {flag}, C's types or calls differ from Rust's; build without it")));
    }
    if compiler.check(ENUMS_ARE_INTS).is_err() {
        let text = compiler.with_headers(source, &[])?;
        if text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|word| word == b"enum") {
            return Err(Error::Usage("its enums may be narrower than `int`; build with -fno-short-enums".into()));
        }
    }
    Ok(())
}
