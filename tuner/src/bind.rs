//! The `bind` command, which writes safe Rust wrappers for a file's kernels.

use std::fmt;
use std::path::{Path, PathBuf};

use nestune_bind::{Contract, Origin, WrapperSummary, abi, contracts, wrappers};
use nestune_harness::{Cancel, Compiler};
use serde::Serialize;

use crate::analysis::Analysis;
use crate::defines::Defines;
use crate::output::{Sources, signed};
use crate::report::{Place, as_text};
use crate::{Error, Input, Refusal, deep_stack};

#[derive(Debug, Serialize)]
pub struct Bound {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub functions: Vec<Wrapped>,
    pub declined: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Wrapped {
    #[serde(flatten)]
    pub place: Place,
    /// Its name in Rust.
    pub wrapper: String,
    /// What the wrapper checks, a sentence each.
    pub checks: Vec<String>,
}

impl Wrapped {
    fn new((contract, WrapperSummary { name, checks }): (&Contract, WrapperSummary)) -> Self {
        Self { place: Place::at(&contract.function, &contract.location), wrapper: name, checks }
    }
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for function in &self.functions {
            writeln!(f, "{}: `{}`", function.place, function.wrapper)?;
            function.checks.iter().try_for_each(|check| writeln!(f, "  {check}"))?;
        }
        write!(f, "wrote {}", self.output.display())
    }
}

/// Wraps every function that can be. If the input names its functions, that must be all of them. The output
/// is `NAME.rs` unless it is named.
pub fn bind(input: &Input, output: Option<&Path>) -> Result<Bound, Error> {
    deep_stack::run(|| {
        let analysis @ Analysis { program, compiler, .. } = &Analysis::with_any_regions(input, Cancel::default())?;
        let sources = Sources::of(input, analysis, &[])?;
        let name = output.map_or_else(|| input.file.with_extension("rs"), PathBuf::from);
        let destination = if output.is_some() { sources.named(&name)? } else { sources.chosen(&name, None)? };
        require_usual_abi(input, compiler, program.source())?;
        let (contracts, declined) = contracts(program.unit(), &input.functions);
        let declined: Vec<_> = declined.iter().map(Refusal::from).collect();
        if contracts.is_empty() || !input.functions.is_empty() && !declined.is_empty() {
            return Err(Error::NothingToBind { file: input.file.clone(), reasons: declined });
        }
        let wrapped: Vec<_> = contracts.iter().map(|contract| &*contract.function).collect();
        let defines = Defines { used: program.names_used_by_functions(&wrapped), sources: &sources };
        let origin = Origin {
            file: &input.file.file_name().unwrap_or_default().to_string_lossy(),
            flags: &shown_flags(input, &defines),
            model: program.unit().model,
            sets_char_sign: input.toolchain.cflags.contains("signed-char"),
        };
        let (text, summaries) = wrappers(&origin, &contracts);
        sources.require_unchanged()?;
        destination.write(&signed(text.as_bytes(), "//"))?;
        Ok(Bound { output: name, functions: contracts.iter().zip(summaries).map(Wrapped::new).collect(), declined })
    })
}

fn shown_flags(input: &Input, defines: &Defines) -> String {
    let given =
        input.toolchain.defines.iter().filter_map(|define| Some(format!(" -D{}", shlex::try_quote(define).ok()?)));
    defines.text(&[input.toolchain.cflags.clone()].into_iter().chain(given).collect::<String>())
}

fn require_usual_abi(input: &Input, compiler: &Compiler, source: &[u8]) -> Result<(), Error> {
    let command = shlex::split(&format!("{} {}", compiler.name(), input.toolchain.cflags)).unwrap_or_default();
    if let Some(flag) = command.iter().find(|flag| abi::is_unusual(flag)) {
        return Err(Error::Usage(format!("with {flag}, C's types or calls differ from Rust's; build without it")));
    }
    if compiler.check(abi::ENUMS_ARE_INTS).is_err() {
        let text = compiler.preprocess_reproducibly(source, &[])?;
        if text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').any(|word| word == b"enum") {
            return Err(Error::Usage("its enums may be narrower than `int`; build with -fno-short-enums".into()));
        }
    }
    Ok(())
}
