//! Attributes and pragmas that give one kernel other rules than the flags do.

use crate::fuzz::builds::{Build, can_fuse, is_emulated};
use crate::fuzz::dice::Dice;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Before the kernel's definition, at the start of its body, and after it.
    pub before: &'static str,
    pub inside: &'static str,
    pub after: &'static str,
    /// Whether they, with the flags, let the kernel's arithmetic be fused or reordered.
    pub may_round_otherwise: bool,
}

impl Options {
    pub fn choose(build: &Build, dice: &mut Dice) -> Self {
        let none = Self { may_round_otherwise: build.reorders() || build.fuses(), ..Self::default() };
        let (before, inside) = (|before| Self { before, ..none }, |inside| Self { inside, ..none });
        let (is_gcc, has_fma) = (!build.is_clang(), build.has("-mfma") && build.fuses());
        let unfused = match is_gcc {
            true => before("__attribute__((optimize(\"fp-contract=off\"))) "),
            false => inside("#pragma STDC FP_CONTRACT OFF\n"),
        };
        match dice.below(30) {
            0..=11 if has_fma => Self { may_round_otherwise: false, ..unfused },
            0 => unfused,
            1 => inside("#pragma STDC FP_CONTRACT OFF\n"),
            2 if can_fuse() => before("__attribute__((target(\"avx2\"))) "),
            3 if can_fuse() => Self { may_round_otherwise: true, ..before("__attribute__((target(\"avx2,fma\"))) ") },
            4 if is_gcc && !build.reorders() => before("__attribute__((optimize(\"O3\"))) "),
            5 if is_gcc => before("__attribute__((optimize(\"no-fast-math\"))) "),
            6 if is_gcc && can_fuse() => Self {
                after: "#pragma GCC pop_options\n",
                ..before("#pragma GCC push_options\n#pragma GCC target(\"avx2\")\n")
            },
            4 | 5 if !is_gcc => Self { may_round_otherwise: true, ..inside("#pragma clang fp reassociate(on)\n") },
            _ => none,
        }
    }
}

/// What comes before all the kernels of a file.
pub fn prelude(build: &Build) -> String {
    let mut text = String::new();
    // Support code that lands beside this function would need a processor that few have.
    if cfg!(target_arch = "x86_64") && !build.is_clang() && !is_emulated() {
        text += "#pragma GCC push_options\n#pragma GCC target(\"avx512f\")\n\
                 float never_called(float x) { return x + 1; }\n#pragma GCC pop_options\n";
    }
    if build.has("-fno-builtin") || build.has("-fno-builtin-sqrtf") {
        text += "float sqrtf(float x) { return x / 2 + 0.25f; }\n";
    }
    text
}
