//! The options of every command that reads C.

use std::path::PathBuf;

use clap::Args;
use nestune_harness::{Caches, Toolchain};
use nestune_transform::Fp;
use nestune_tuner::{Input, Interrupt, Resources, Sizes, SpaceName, Target};

use crate::failure::{Failure, Status};
use crate::values::{self, SizeLists};

/// How a file is read and built, and what code is made for it.
#[derive(Args)]
#[command(next_help_heading = "Source and target")]
pub struct Source {
    /// Take only the nests of this function and of those that it calls; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// The value of an integer parameter, for a file with no `main`; repeat it, or separate with commas.
    /// With several values, as in n=64,512, the tuned file picks its version by size
    #[arg(long = "size", value_name = "NAME=N", value_parser = values::size_lists)]
    sizes: Vec<SizeLists>,
    /// Search this folder for headers
    #[arg(short = 'I', id = "include", value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', id = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Link with this library
    #[arg(short = 'l', id = "library", value_name = "LIBRARY")]
    libraries: Vec<String>,
    /// The C compiler [default: $CC, else cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The flags that the file is built with [default: -O2]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Option<String>,
    /// Take the compiler and its flags from this compile_commands.json, or from the one in this folder
    #[arg(short = 'p', long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Run the programs with this command, such as qemu-aarch64; or on another machine, with ssh://HOST or 'ssh OPTIONS HOST'
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
    /// exact: the same bits; fma: multiply-adds may fuse; fast: sums may be reordered too
    /// [default: exact, or as much as the compiler flags already allow]
    #[arg(long, value_name = "MODE")]
    fp: Option<Fp>,
    /// The vector unit to write for: native, portable, sse2, avx2, avx512 or neon
    #[arg(long, value_name = "ISA", default_value = "native", value_parser = values::target)]
    target: Target,
    /// Share loops among this many threads; the output must then be built with -fopenmp to gain from them
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1024))]
    threads: u32,
    /// The most memory that a tuned region may allocate in a call; 0 for none
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_scratch: Option<u64>,
    /// auto: every transformation; paper: only unrolling, one tile size and padding, in scalar code
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = values::space)]
    space: SpaceName,
    /// The data caches, first level first, like 32K:8:64,512K:8:64 [default: the target's]
    #[arg(long, value_name = "BYTES:WAYS:LINE,...", value_parser = values::caches)]
    cache: Option<Caches>,
}

impl Source {
    pub fn input(&self, file: PathBuf, others: Vec<PathBuf>) -> Result<Input, Failure> {
        match self.input_at_several_sizes(file, others)? {
            (input, further) if further.is_empty() => Ok(input.with_recorded_flags(&Interrupt::default())?),
            _ => Err(Failure::new(Status::WrongUsage, "only `tune` and `batch` take several values for one size")),
        }
    }

    /// For a whole program, which sets its own sizes. Each of its files will take its own flags from a database.
    pub fn program(&self, file: PathBuf, others: Vec<PathBuf>) -> Result<Input, Failure> {
        if !self.sizes.is_empty() {
            let message = "--size is for a kernel with no `main`; set a program's sizes with -D or its arguments";
            return Err(Failure::new(Status::WrongUsage, message));
        }
        Ok(self.input_at_several_sizes(file, others)?.0)
    }

    /// With the sizes after the first.
    pub(super) fn input_at_several_sizes(
        &self,
        file: PathBuf,
        others: Vec<PathBuf>,
    ) -> Result<(Input, Vec<Sizes>), Failure> {
        let mut sizes =
            values::size_sets(&self.sizes).map_err(|cause| Failure::new(Status::WrongUsage, cause))?.into_iter();
        let usual_flags = if self.compile_commands.is_some() { "" } else { "-O2" };
        let input = Input {
            others,
            compile_commands: self.compile_commands.clone(),
            functions: self.functions.clone(),
            sizes: sizes.next().unwrap_or_default(),
            toolchain: Toolchain {
                cc: self.cc.clone(),
                cflags: self.cflags.as_deref().unwrap_or(usual_flags).into(),
                includes: self.includes.clone(),
                defines: self.defines.clone(),
                libraries: self.libraries.clone(),
                runner: self.runner.clone(),
            },
            fp: self.fp,
            target: self.target,
            resources: Resources { threads: self.threads, most_scratch: self.max_scratch, ..Resources::default() },
            space: self.space,
            caches: self.cache,
            ..Input::new(file)
        };
        Ok((input, sizes.collect()))
    }
}
