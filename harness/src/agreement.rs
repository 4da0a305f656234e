//! How closely a variant's results must match the original's.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// Every bit, apart from the payloads of NaNs.
    Exact,
    /// Multiply-adds may have been fused: about half of the digits.
    Fused,
    /// Sums may also have been reordered: about a third of the digits.
    Reordered,
}

impl Agreement {
    /// The tolerances for `float` and for `double`, relative to the larger of an element's magnitude and its array's
    /// mean magnitude.
    pub(crate) fn tolerances(self) -> (f64, f64) {
        match self {
            Self::Exact => (0.0, 0.0),
            Self::Fused => (3e-4, 1e-8),
            Self::Reordered => (5e-3, 6e-6),
        }
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self, self.tolerances()) {
            (Self::Exact, _) => f.write_str("bit for bit"),
            (_, (float, double)) => write!(f, "to a relative {double:e} for double and {float:e} for float"),
        }
    }
}
