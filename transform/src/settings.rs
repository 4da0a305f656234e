//! The vector unit that code is written for, and what may happen to its floating-point operations.

use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    /// 16-byte vectors that the compiler maps to whatever the build's target has.
    Portable,
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fp {
    Exact,
    Fma,
    Fast,
}

/// How far a region's results may differ from those of its floating-point operations done one by one, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FpFreedom {
    pub fuses: bool,
    pub reorders: Reordering,
}

/// The reductions whose terms may be taken in another order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reordering {
    All,
    /// Only the reductions into the arrays whose numbers are the set bits.
    Only(u128),
}

impl Reordering {
    pub const NONE: Self = Self::Only(0);

    /// Allows reordering for the arrays with these numbers. An array whose number has no bit keeps its order.
    pub(crate) fn of_arrays(numbers: impl Iterator<Item = usize>) -> Self {
        Self::Only(numbers.fold(0, |bits, number| bits | Self::bit(number)))
    }

    pub(crate) fn includes(self, array: usize) -> bool {
        !matches!(self, Self::Only(bits) if bits & Self::bit(array) == 0)
    }

    fn bit(array: usize) -> u128 {
        u32::try_from(array).ok().and_then(|shift| 1_u128.checked_shl(shift)).unwrap_or(0)
    }
}

impl FpFreedom {
    pub(crate) const FULL: Self = Self { fuses: true, reorders: Reordering::All };

    /// The least mode that allows this freedom.
    pub fn mode(self) -> Fp {
        match (self.reorders, self.fuses) {
            (Reordering::NONE, false) => Fp::Exact,
            (Reordering::NONE, true) => Fp::Fma,
            _ => Fp::Fast,
        }
    }

    /// The part of this freedom that a mode allows.
    pub(crate) fn under(self, fp: Fp) -> Self {
        let reorders = if fp == Fp::Fast { self.reorders } else { Reordering::NONE };
        Self { fuses: self.fuses && fp != Fp::Exact, reorders }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub isa: Isa,
    pub fp: Fp,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{given}` is not one of {known}")]
pub struct UnknownName {
    given: String,
    known: String,
}

fn named<T: Copy + fmt::Display>(given: &str, all: &[T]) -> Result<T, UnknownName> {
    all.iter().copied().find(|known| known.to_string() == given).ok_or_else(|| UnknownName {
        given: given.into(),
        known: all.iter().map(T::to_string).collect::<Vec<_>>().join(", "),
    })
}

impl Isa {
    pub const ALL: [Self; 5] = [Self::Portable, Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    pub fn vector_bytes(self) -> usize {
        match self {
            Self::Portable | Self::Sse2 | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    pub fn registers(self) -> usize {
        match self {
            Self::Portable | Self::Sse2 | Self::Avx2 => 16,
            Self::Avx512 | Self::Neon => 32,
        }
    }

    pub(crate) fn has_avx(self) -> bool {
        matches!(self, Self::Avx2 | Self::Avx512)
    }

    /// The `#if` condition under which code for this unit compiles. Indices are computed in `long`, which must have 64
    /// bits.
    pub(crate) fn build_test(self) -> Option<&'static str> {
        Some(match self {
            Self::Portable => "defined __LP64__",
            Self::Sse2 | Self::Avx2 | Self::Avx512 => "defined __LP64__ && defined __x86_64__",
            Self::Neon => "defined __LP64__ && defined __aarch64__ && defined __ARM_NEON && !defined __AARCH64EB__",
        })
    }

    /// The features that the unit needs beyond the architecture's baseline, as `target` attributes and CPU tests name
    /// them.
    pub(crate) fn features(self, fp: Fp) -> &'static [&'static str] {
        match self {
            Self::Portable | Self::Sse2 | Self::Neon => &[],
            Self::Avx2 if fp == Fp::Exact => &["avx2"],
            Self::Avx2 => &["avx2", "fma"],
            Self::Avx512 => &["avx512f", "avx512vl", "avx512bw", "avx512dq", "fma"],
        }
    }

    pub(crate) fn cpu_test(self, fp: Fp) -> Option<String> {
        let tests: Vec<_> =
            self.features(fp).iter().map(|name| format!("__builtin_cpu_supports(\"{name}\")")).collect();
        (!tests.is_empty()).then(|| tests.join(" && "))
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Portable => "portable",
            Self::Sse2 => "sse2",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
            Self::Neon => "neon",
        })
    }
}

impl FromStr for Isa {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        named(text, &Self::ALL)
    }
}

impl fmt::Display for Fp {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Exact => "exact",
            Self::Fma => "fma",
            Self::Fast => "fast",
        })
    }
}

impl FromStr for Fp {
    type Err = UnknownName;

    fn from_str(text: &str) -> Result<Self, UnknownName> {
        named(text, &[Self::Exact, Self::Fma, Self::Fast])
    }
}
