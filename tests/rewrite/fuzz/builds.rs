//! The compiler, flags and floating-point mode that a batch of programs shares.

use nestune_transform::settings::{Fp, Isa};

use super::dice::Dice;
use crate::common::{self, Words};

/// Places in `common::builds`. The sanitizers get one turn in seven, since they take longest to compile.
const COMPILER_TURNS: [usize; 7] = [0, 2, 0, 1, 0, 2, 0];

/// Flags that change what C means, with the mode that is asked for. Their number shares no factor with the other cycles.
const FLAGS: [(&[&str], Option<Fp>); 23] = [
    (&[], None),
    (&[], Some(Fp::Fast)),
    (&["-fwrapv"], None),
    (&["-ffp-contract=fast"], None),
    (&["-fsingle-precision-constant"], None),
    (&["-Ofast"], None),
    (&["-fshort-enums", "-funsigned-char"], None),
    (&["-mfma"], None),
    (&["-fno-builtin"], None),
    (&[], Some(Fp::Exact)),
    (&["-frounding-math"], None),
    (&["-fopenmp-simd"], None),
    (&[], Some(Fp::Fast)),
    (&["-fwrapv", "-fno-strict-aliasing"], None),
    (&["-mfma", "-ffp-contract=off"], None),
    (&["-ffast-math", "-fno-finite-math-only"], None),
    (&[], None),
    (&["-fno-builtin-sqrtf"], None),
    (&[], Some(Fp::Fma)),
    (&["-fno-math-errno", "-fno-trapping-math"], None),
    (&["-O3"], None),
    (&["-ffast-math"], None),
    (&[], None),
];

#[derive(Clone)]
pub struct Build {
    pub command: Words,
    pub isa: Isa,
    /// `None` leaves the mode to the flags and the source.
    pub fp: Option<Fp>,
}

impl Build {
    pub fn plain() -> Self {
        Self { command: common::PLAIN.to_vec(), isa: common::native().isa, fp: Some(Fp::Exact) }
    }

    /// For programs of integers, which the flags of [`Self::varied`] say little about.
    pub fn usual(turn: usize) -> Self {
        let (builds, isas) = (common::builds(), common::runnable_isas());
        let mut command = builds[COMPILER_TURNS[turn % COMPILER_TURNS.len()] % builds.len()].clone();
        command.extend(
            (turn.is_multiple_of(4) && command[0] == "gcc" && command != common::SANITIZED).then_some("-fopenmp"),
        );
        match chosen_isa() {
            Some(Isa::Neon) if is_emulated() => {
                let command = common::neon_compiler().expect("NEON needs aarch64-linux-gnu-gcc and qemu-aarch64");
                Self { command: [command, vec!["-ffp-contract=off"]].concat(), isa: Isa::Neon, fp: None }
            }
            chosen => {
                let isa = chosen.unwrap_or(isas[isas.len() - 1 - (turn + turn / 12) % isas.len()]);
                Self { command, isa, fp: None }
            }
        }
    }

    /// With OpenMP, under clang too if it has the library.
    pub fn threaded(turn: usize) -> Self {
        let mut build = Self::usual(turn);
        build.command.retain(|flag| *flag != "-fopenmp");
        if build.is_clang() {
            build.command[0] = common::clang_with_openmp().unwrap_or("gcc");
        }
        build.command.push("-fopenmp");
        build
    }

    pub fn varied(turn: usize) -> Self {
        let (mut build, (flags, fp)) = (Self::usual(turn), FLAGS[turn % FLAGS.len()]);
        let is_clang = build.is_clang();
        let is_possible = |flag: &&&str| match **flag {
            "-mfma" => can_fuse(),
            // AArch64 would then fuse, which the oracle expects only with `-mfma`.
            "-ffp-contract=fast" => !is_emulated(),
            "-fsingle-precision-constant" => !is_clang,
            _ => true,
        };
        build.command.extend(flags.iter().filter(is_possible));
        // Its `optimize` attribute resets other options.
        if build.command[..2] == ["gcc", "-O2"] && Dice::new(turn as u64).percent(25) && common::is_installed("gcc-11")
        {
            build.command[0] = "gcc-11";
        }
        Self { fp, ..build }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.command.contains(&flag)
    }

    pub fn is_clang(&self) -> bool {
        self.command[0].starts_with("clang")
    }

    fn has_fast_math(&self) -> bool {
        self.has("-Ofast") || self.has("-ffast-math")
    }

    pub fn reorders(&self) -> bool {
        self.has_fast_math() || self.fp == Some(Fp::Fast)
    }

    pub fn fuses(&self) -> bool {
        self.has("-mfma") && !self.has("-ffp-contract=off") || self.fp == Some(Fp::Fma)
    }

    pub fn keeps_errno(&self) -> bool {
        !self.has_fast_math() && !self.has("-fno-math-errno")
    }

    /// clang ignores them unless it is told otherwise.
    pub fn keeps_exceptions(&self) -> bool {
        !self.is_clang() && !self.has_fast_math() && !self.has("-fno-trapping-math")
    }

    /// The original needs no sanitizer: the generator's programs are defined, and the output holds their loops too.
    pub fn for_original(&self) -> Words {
        self.command.iter().copied().filter(|flag| !flag.contains("sanitize")).collect()
    }
}

/// Whether this processor runs what `-mfma` or `target("fma")` gives.
pub fn can_fuse() -> bool {
    common::runnable_isas().contains(&Isa::Avx2) && !is_emulated()
}

/// `NESTUNE_FUZZ_TARGET` gives every batch one target. Otherwise they take turns among those that this processor runs.
fn chosen_isa() -> Option<Isa> {
    std::env::var("NESTUNE_FUZZ_TARGET").ok().map(|name| name.parse().unwrap())
}

pub fn is_emulated() -> bool {
    chosen_isa() == Some(Isa::Neon) && !common::runnable_isas().contains(&Isa::Neon)
}
