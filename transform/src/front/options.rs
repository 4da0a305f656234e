//! What the options of gcc and clang say about the meaning of C.
//!
//! An attribute or a pragma is read as the options that do the same, which then follow those of the command.

use super::Unit;
use crate::flags::Dialect;

/// The arguments of the compiler proper, in order.
#[derive(Clone, Debug, Default)]
pub struct CompilerOptions {
    pub list: Vec<String>,
    pub is_clang: bool,
}

/// What the compiler may assume of floating-point numbers, beyond IEEE 754.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FastMath {
    pub reorders: bool,
    pub takes_reciprocals: bool,
    pub is_finite: bool,
    pub ignores_zero_sign: bool,
}

impl FastMath {
    /// Whether `self` allows something that `other` does not.
    pub fn exceeds(self, other: Self) -> bool {
        let each = |it: Self| [it.reorders, it.takes_reciprocals, it.is_finite, it.ignores_zero_sign];
        each(self).into_iter().zip(each(other)).any(|(own, others)| own && !others)
    }
}

/// The options of a function that change its meaning, and that the function generated for its region inherits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InheritedOptions([Option<bool>; Self::NAMES.len()]);

impl InheritedOptions {
    /// The names of the inherited options, each before the options that it implies.
    const NAMES: [&str; 12] = [
        "fast-math",
        "unsafe-math-optimizations",
        "associative-math",
        "reciprocal-math",
        "finite-math-only",
        "signed-zeros",
        "trapping-math",
        "math-errno",
        "rounding-math",
        "signaling-nans",
        "strict-aliasing",
        "delete-null-pointer-checks",
    ];

    pub(crate) fn of(options: &CompilerOptions) -> Self {
        let mut states = Self::NAMES.map(|name| options.state(name));
        states[0] = states[0].or((options.value("-O") == Some("fast")).then_some(true));
        Self(states)
    }

    /// The options that are set, as gcc's `optimize` attribute names them.
    pub(crate) fn names(self) -> impl Iterator<Item = String> {
        let named = Self::NAMES.into_iter().zip(self.0);
        named.filter_map(|(name, state)| Some(if state? { name.into() } else { format!("no-{name}") }))
    }
}

impl CompilerOptions {
    pub fn followed_by<'a>(&self, more: impl Iterator<Item = &'a str>) -> Self {
        Self { list: self.list.iter().cloned().chain(more.map(String::from)).collect(), ..*self }
    }

    /// What follows `prefix` in the last option that starts with it.
    pub fn value(&self, prefix: &str) -> Option<&str> {
        self.list.iter().rev().find_map(|option| option.strip_prefix(prefix))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.state(name) == Some(true)
    }

    /// Whether `-fNAME` is on, by the last of `-fNAME` and `-fno-NAME`. `None` if neither is given.
    pub fn state(&self, name: &str) -> Option<bool> {
        let mut switches = self.list.iter().rev().filter_map(|option| switch(option));
        switches.find(|(given, _)| *given == name).map(|(_, is_on)| is_on)
    }

    pub fn fast_math(&self) -> FastMath {
        // gcc applies `-Ofast` before all other options, and clang's driver has expanded it already.
        let level = (!self.is_clang && self.value("-O") == Some("fast")).then_some("-ffast-math");
        let (mut math, mut ignores_traps) = (FastMath::default(), false);
        for option in level.into_iter().chain(self.list.iter().map(String::as_str)) {
            match switch(option) {
                Some((name @ ("fast-math" | "unsafe-math-optimizations"), is_on)) => {
                    let is_finite = if name == "fast-math" { is_on } else { math.is_finite };
                    math = FastMath { reorders: is_on, takes_reciprocals: is_on, is_finite, ignores_zero_sign: is_on };
                    ignores_traps = is_on;
                }
                Some(("associative-math", is_on)) => math.reorders = is_on,
                Some(("reciprocal-math", is_on)) => math.takes_reciprocals = is_on,
                Some(("finite-math-only", is_on)) => math.is_finite = is_on,
                Some(("signed-zeros", is_on)) => math.ignores_zero_sign = !is_on,
                Some(("trapping-math", is_on)) => ignores_traps = !is_on,
                _ if option == "-mreassociate" => math.reorders = true,
                _ if option.starts_with("-menable-no-") => math.is_finite = true,
                _ => {}
            }
        }
        math.reorders &= self.is_clang || math.ignores_zero_sign && ignores_traps;
        math
    }

    /// Whether a product of complex numbers is the plain formula, with no second look where that gives NaN.
    pub fn has_plain_complex_products(&self) -> bool {
        let by_flags = if self.is_clang {
            self.value("-complex-range=").is_some_and(|range| range != "full")
        } else {
            let is_fast = self.state("fast-math").unwrap_or(self.value("-O") == Some("fast"));
            self.is_on("cx-fortran-rules") || self.state("cx-limited-range").unwrap_or(is_fast)
        };
        by_flags || self.fast_math().is_finite
    }

    /// Whether a quotient of complex numbers is the plain formula, whose bits are open.
    pub fn has_plain_complex_quotients(&self) -> bool {
        let FastMath { reorders, is_finite, .. } = self.fast_math();
        let is_scaled = self.is_on("cx-fortran-rules")
            || self.state("cx-limited-range") == Some(false)
            || self.value("-complex-range=").is_some_and(|range| !matches!(range, "basic" | "limited"));
        let is_fast = self.state("fast-math").unwrap_or(self.value("-O") == Some("fast"));
        is_fast && reorders && is_finite && !is_scaled
    }

    pub fn has_strict_aliasing(&self) -> bool {
        self.state("strict-aliasing") != Some(false) && self.value("-relaxed-aliasing").is_none()
    }

    /// Whether multiply-adds stay apart even on a target that has the instruction.
    fn forbids_fusing(&self) -> bool {
        match self.value("-ffp-contract=") {
            Some(mode) => mode == "off" || mode == "on" && !self.is_clang,
            None => {
                let is_iso =
                    self.value("-std=").is_some_and(|it| !it.starts_with("gnu")) || self.value("-ansi").is_some();
                is_iso && !self.is_clang && !self.fast_math().reorders
            }
        }
    }

    /// The options that restrict the compiler, and that no predefined macro need show.
    fn hidden_restrictions(&self) -> impl Iterator<Item = &'static str> {
        let is_given = |option| self.value(option).is_some();
        let rules = [
            ("-fno-strict-aliasing", !self.has_strict_aliasing()),
            ("-fno-openmp-simd", !self.is_on("openmp-simd") && !self.is_on("openmp")),
            ("-frounding-math", self.is_on("rounding-math")),
            ("-fsignaling-nans", self.is_on("signaling-nans")),
            ("-ftrapv", self.is_on("trapv")),
            ("-ffp-exception-behavior=strict", self.value("-ffp-exception-behavior=") == Some("strict")),
            ("-fno-strict-float-cast-overflow", is_given("-fno-strict-float-cast-overflow")),
            ("-fexec-charset=", is_given("-fexec-charset=")),
            ("-fveclib=", is_given("-fveclib=")),
            ("-fsso-struct=", is_given("-fsso-struct=")),
        ];
        rules.into_iter().filter_map(|(name, holds)| holds.then_some(name))
    }

    /// The option, if any, that makes a function of the C library an ordinary one, which the project may define.
    pub fn builtin_disabled_by(&self, function: &str) -> Option<&str> {
        let general =
            |option: &&String| matches!(&***option, "-fbuiltin" | "-fno-builtin" | "-fhosted" | "-ffreestanding");
        let general = self.list.iter().rfind(general).filter(|option| !matches!(&***option, "-fbuiltin" | "-fhosted"));
        let own = || self.list.iter().find(|option| option.strip_prefix("-fno-builtin-") == Some(function));
        general.or_else(own).map(String::as_str)
    }

    /// Whether an extension of the instruction set is ruled out, as by `-mno-avx`.
    pub fn forbids(&self, extension: &str) -> bool {
        let state = |option: &String| {
            let signs = [("-mno-", false), ("-m", true), ("-", false), ("+", true)];
            signs.into_iter().find(|(sign, _)| option.strip_prefix(sign) == Some(extension)).map(|(_, is_on)| is_on)
        };
        self.list.iter().rev().find_map(state) == Some(false)
    }

    /// Whether structs are laid out, or their members stored, otherwise than the ABI says.
    pub fn rearranges_structs(&self) -> bool {
        self.is_on("pack-struct")
            || self.value("-fpack-struct=").is_some()
            || self.value("-fsso-struct=").is_some_and(|order| order != "native")
    }
}

impl Unit {
    pub(crate) fn dialect(&self) -> Dialect {
        if self.options.is_clang { Dialect::Clang } else { Dialect::Gcc }
    }

    pub(crate) fn is_c89(&self) -> bool {
        self.macro_text("__STDC_VERSION__").is_none_or(|version| version < "199901L")
    }

    pub(crate) fn gcc_version(&self) -> Option<u32> {
        self.macro_text("__GNUC__").filter(|_| !self.options.is_clang)?.parse().ok()
    }

    /// The fast-math options of the command, which apply to a function that has no options of its own.
    pub(crate) fn fast_math(&self) -> FastMath {
        self.options.fast_math()
    }

    /// Whether an `optimize` attribute drops the command's `-ffast-math` and its parts.
    pub(crate) fn attribute_resets_options(&self) -> bool {
        self.gcc_version().is_some_and(|version| version < 12)
    }

    /// Whether multiply-adds fuse wherever the instruction exists, whatever `#pragma clang fp` says.
    pub(crate) fn ignores_contraction_pragmas(&self) -> bool {
        self.options.is_clang && self.options.value("-ffp-contract=") == Some("fast")
    }
}

/// An option of `other` that code generated for `analysed` may violate, and cannot test for. Both lists are arguments
/// of a compiler proper. `fuses` says whether the analysed build fuses multiply-adds.
pub fn stricter_option(other: &[String], analysed: &[String], fuses: bool) -> Option<&'static str> {
    let [other, analysed] = [other, analysed]
        .map(|list| CompilerOptions { list: list.into(), is_clang: list.iter().any(|it| it == "-cc1") });
    let kept: Vec<_> = analysed.hidden_restrictions().collect();
    // Under -fopenmp, the added code tests `_OPENMP`.
    let is_tested = |rule: &str| rule == "-fno-openmp-simd" && analysed.is_on("openmp");
    let rule = other.hidden_restrictions().find(|rule| !kept.contains(rule) && !is_tested(rule));
    rule.or((fuses && other.forbids_fusing()).then_some("-ffp-contract=off"))
        .or(analysed.fast_math().exceeds(other.fast_math()).then_some("-fno-fast-math"))
}

/// Splits an `-f` option into its name and state: `-fno-wrapv` gives `("wrapv", false)`.
pub fn switch(option: &str) -> Option<(&str, bool)> {
    let name = option.strip_prefix("-f")?;
    Some(name.strip_prefix("no-").map_or((name, true), |name| (name, false)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gcc(flags: &str) -> CompilerOptions {
        CompilerOptions { list: flags.split(' ').map(String::from).collect(), is_clang: false }
    }

    #[test]
    fn gcc_reorders_only_if_it_may_ignore_traps_and_the_sign_of_zero() {
        for (flags, reorders) in [
            ("-Ofast", true),
            ("-Ofast -O3", false),
            ("-fno-fast-math -Ofast", false),
            ("-fno-fast-math -ffast-math", true),
            ("-ffast-math -fno-associative-math", false),
            ("-ffast-math -fsigned-zeros", false),
            ("-funsafe-math-optimizations", true),
            ("-fassociative-math", false),
            ("-fassociative-math -fno-signed-zeros -fno-trapping-math", true),
        ] {
            assert_eq!(gcc(flags).fast_math().reorders, reorders, "{flags}");
        }
    }

    #[test]
    fn only_an_option_that_binds_more_is_stricter() {
        for (other, analysed, fuses, expected) in [
            ("-O2 -ffp-contract=off", "-O2", true, Some("-ffp-contract=off")),
            ("-O2 -std=c11", "-O2", true, Some("-ffp-contract=off")),
            ("-O2 -std=c11", "-O2", false, None),
            ("-cc1 -relaxed-aliasing", "-cc1", false, Some("-fno-strict-aliasing")),
            ("-O2", "-O2 -fopenmp-simd", false, Some("-fno-openmp-simd")),
            ("-O2", "-Ofast", false, Some("-fno-fast-math")),
            ("-Ofast -fPIC", "-O2 -ftrapv -frounding-math -fopenmp", false, None),
        ] {
            assert_eq!(stricter_option(&gcc(other).list, &gcc(analysed).list, fuses), expected, "{other}");
        }
    }

    #[test]
    fn the_last_of_two_options_wins() {
        assert!(!gcc("-ftrapv -fno-trapv").is_on("trapv"));
        assert_eq!(gcc("-ffreestanding -fbuiltin").builtin_disabled_by("sqrtf"), None);
        assert_eq!(gcc("-fno-builtin-sqrt").builtin_disabled_by("sqrtf"), None);
        assert_eq!(gcc("-fno-builtin-sqrtf").builtin_disabled_by("sqrtf"), Some("-fno-builtin-sqrtf"));
        assert!(gcc("-mavx -mno-avx").forbids("avx") && !gcc("-mno-avx -mavx").forbids("avx"));
    }
}
