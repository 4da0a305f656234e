//! What calls of the mathematics library leave in `errno`.

use super::{Kernel, Op, Value};

/// The name of a pseudo-call that wraps a library call to note its `errno`. The further arguments give that call's
/// place in the source's order.
pub const NOTE_ERRNO: &str = "note errno";

/// The values that may be stored in `errno`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ErrnoSet {
    pub domain: bool,
    pub range: bool,
}

impl ErrnoSet {
    pub fn of(value: &Value) -> Self {
        if let Op::Call(name, _) = value.op { Self::of_function(name) } else { Self::default() }
    }

    /// What a function of the library may set, as the C standard and glibc have it.
    pub(crate) fn of_function(name: &str) -> Self {
        const DOMAIN: [&str; 10] = ["sqrt", "fmod", "remainder", "acos", "asin", "acosh", "cos", "sin", "tan", "ilogb"];
        const RANGE: [&str; 14] = [
            "exp",
            "exp2",
            "expm1",
            "cosh",
            "sinh",
            "hypot",
            "erfc",
            "ldexp",
            "scalbn",
            "scalbln",
            "nextafter",
            "nexttoward",
            "fdim",
            "atan2",
        ];
        const BOTH: [&str; 7] = ["log", "log10", "log2", "log1p", "pow", "atanh", "tgamma"];
        let is_in = |stems: &[&str]| stems.iter().any(|stem| matches!(name.strip_prefix(stem), Some("" | "f" | "l")));
        Self { domain: is_in(&DOMAIN) || is_in(&BOTH), range: is_in(&RANGE) || is_in(&BOTH) }
    }

    pub fn or(self, other: Self) -> Self {
        Self { domain: self.domain || other.domain, range: self.range || other.range }
    }

    pub fn any(self) -> bool {
        self.domain || self.range
    }

    /// Whether the order of the calls decides which value is left.
    pub(crate) fn compete(self) -> bool {
        self.domain && self.range
    }
}

impl Value {
    pub(crate) fn may_set_errno(&self) -> bool {
        self.any(&|part| ErrnoSet::of(part).any())
    }
}

impl Kernel {
    pub(crate) fn errors(&self) -> ErrnoSet {
        self.values().map(ErrnoSet::of).fold(ErrnoSet::default(), ErrnoSet::or)
    }
}
