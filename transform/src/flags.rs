//! Settings of the C compiler that can be written into the source, for one function.

use std::fmt;
use std::str::FromStr;

/// A family of compilers that take the same settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// gcc from version 12. An earlier one drops some of the command line's flags from a function with an attribute.
    Gcc,
    Clang,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Options for gcc's `optimize` attribute.
    Optimize(&'static [&'static str]),
    /// A pragma that goes before each innermost loop.
    Pragma(Dialect, &'static str),
    /// A second copy of the function, which the loader picks on a processor that has AVX2. A copy for a level of x86-64
    /// would have multiply-adds too, which gcc 12.2's vectorizer uses even when told not to.
    Clones,
    NoInline,
}

/// One value of a compiler parameter. No flag changes the arithmetic, which rules out clang's pragmas that force
/// vectors.
struct Flag {
    word: &'static str,
    parameter: &'static str,
    effect: Effect,
}

const fn gcc(word: &'static str, parameter: &'static str, options: &'static [&'static str]) -> Flag {
    Flag { word, parameter, effect: Effect::Optimize(options) }
}

const fn pragma(word: &'static str, parameter: &'static str, dialect: Dialect, text: &'static str) -> Flag {
    Flag { word, parameter, effect: Effect::Pragma(dialect, text) }
}

const FLAGS: [Flag; 29] = [
    // gcc 12 is known to reorder nests wrongly, and recipes do that better.
    gcc("O3", "level", &["O3", "no-loop-interchange", "no-loop-unroll-and-jam"]),
    Flag { word: "avx2", parameter: "processor", effect: Effect::Clones },
    gcc("vectorize", "loop vectors", &["tree-loop-vectorize", "vect-cost-model=dynamic"]),
    gcc("no-vectorize", "loop vectors", &["no-tree-loop-vectorize"]),
    gcc("slp", "block vectors", &["tree-slp-vectorize"]),
    gcc("no-slp", "block vectors", &["no-tree-slp-vectorize"]),
    gcc("peel", "peeling", &["peel-loops"]),
    gcc("unroll", "unrolling", &["unroll-loops"]),
    pragma("unroll=2", "unrolling", Dialect::Gcc, "GCC unroll 2"),
    pragma("unroll=4", "unrolling", Dialect::Gcc, "GCC unroll 4"),
    pragma("unroll=8", "unrolling", Dialect::Gcc, "GCC unroll 8"),
    gcc("prefetch", "prefetching", &["prefetch-loop-arrays"]),
    gcc("no-if-conversion", "late if-conversion", &["no-if-conversion", "no-if-conversion2"]),
    gcc("no-phiopt", "early if-conversion", &["no-ssa-phiopt"]),
    gcc("split-paths", "path splitting", &["split-paths"]),
    gcc("tracer", "tail duplication", &["tracer"]),
    gcc("schedule", "early scheduling", &["schedule-insns", "sched-pressure"]),
    gcc("pipeline", "pipelining", &["selective-scheduling2", "sel-sched-pipelining"]),
    gcc("no-jump-tables", "jump tables", &["no-jump-tables"]),
    gcc("no-ivopts", "induction variables", &["no-ivopts"]),
    gcc("align", "loop alignment", &["align-loops=64"]),
    pragma("clang-no-vectorize", "loop vectors", Dialect::Clang, "clang loop vectorize(disable)"),
    pragma("clang-interleave=1", "interleaving", Dialect::Clang, "clang loop interleave_count(1)"),
    pragma("clang-interleave=4", "interleaving", Dialect::Clang, "clang loop interleave_count(4)"),
    pragma("clang-unroll=1", "unrolling", Dialect::Clang, "clang loop unroll(disable)"),
    pragma("clang-unroll=2", "unrolling", Dialect::Clang, "clang loop unroll_count(2)"),
    pragma("clang-unroll=4", "unrolling", Dialect::Clang, "clang loop unroll_count(4)"),
    pragma("clang-unroll=8", "unrolling", Dialect::Clang, "clang loop unroll_count(8)"),
    Flag { word: "noinline", parameter: "inlining", effect: Effect::NoInline },
];

/// A set of flags, with at most one for each parameter. Other parameters keep what the command line gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Flags(u32);

impl Flags {
    /// Each single flag that may make a function faster.
    pub fn singles(dialect: Dialect) -> impl Iterator<Item = Self> {
        let all = Self(u32::MAX).for_dialect(dialect).filtered(|flag| flag.effect != Effect::NoInline);
        all.members().map(|(bit, _)| Self(bit))
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// The flags of both sets. `None` if they give one parameter two values.
    pub fn union(self, other: Self) -> Option<Self> {
        let clashes =
            |(bit, flag): (u32, &Flag)| other.members().any(|it| it.0 != bit && it.1.parameter == flag.parameter);
        (!self.members().any(clashes)).then_some(Self(self.0 | other.0))
    }

    pub fn with_noinline(self) -> Self {
        Self(self.0 | Self(u32::MAX).filtered(|flag| flag.effect == Effect::NoInline).0)
    }

    pub fn for_dialect(self, dialect: Dialect) -> Self {
        self.filtered(|flag| dialect == if let Effect::Pragma(own, _) = flag.effect { own } else { Dialect::Gcc })
    }

    /// The flags that a region's `optimize` step takes.
    pub fn for_region(self) -> Self {
        self.filtered(|flag| matches!(flag.effect, Effect::Optimize(_)))
    }

    /// The flags that act before gcc counts a function's branches, so that counts from a build without them do not fit.
    pub fn reshaping(self) -> Self {
        let is_early = |flag: &Flag| ["no-phiopt", "no-jump-tables"].contains(&flag.word);
        self.filtered(|flag| is_early(flag) || matches!(flag.effect, Effect::Clones | Effect::NoInline))
    }

    pub(crate) fn with_effects(self, keep: impl Fn(Effect) -> bool) -> Self {
        self.filtered(|flag| keep(flag.effect))
    }

    /// Whether gcc vectorizes more with these flags.
    pub fn vectorizes(self) -> bool {
        self.members().any(|(_, flag)| ["O3", "vectorize", "slp"].contains(&flag.word))
    }

    pub(crate) fn effects(self) -> impl Iterator<Item = Effect> {
        self.members().map(|(_, flag)| flag.effect)
    }

    /// The arguments of the `optimize` attribute, in quotes.
    pub(crate) fn options(self) -> Vec<String> {
        let lists =
            self.effects().flat_map(|effect| if let Effect::Optimize(options) = effect { options } else { &[] });
        lists.map(|option| format!("\"{option}\"")).collect()
    }

    fn members(self) -> impl Iterator<Item = (u32, &'static Flag)> {
        FLAGS.iter().enumerate().map(|(at, flag)| (1 << at, flag)).filter(move |(bit, _)| self.0 & bit != 0)
    }

    fn filtered(self, keep: impl Fn(&Flag) -> bool) -> Self {
        Self(self.members().filter(|(_, flag)| keep(flag)).map(|(bit, _)| bit).sum())
    }
}

impl fmt::Display for Flags {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.members().map(|(_, flag)| flag.word).collect::<Vec<_>>().join(" "))
    }
}

/// Why a list of flags cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FlagsError {
    #[error("`{0}` is not one of {known}", known = FLAGS.map(|flag| flag.word).join(", "))]
    Unknown(String),
    #[error("`{0}` sets a parameter that is already set")]
    AlreadySet(String),
}

impl FromStr for Flags {
    type Err = FlagsError;

    fn from_str(text: &str) -> Result<Self, FlagsError> {
        text.split_whitespace().try_fold(Self::default(), |flags, word| {
            let own = Self(u32::MAX).filtered(|flag| flag.word == word);
            if own.is_empty() {
                return Err(FlagsError::Unknown(word.into()));
            }
            flags.union(own).ok_or_else(|| FlagsError::AlreadySet(word.into()))
        })
    }
}
