//! The rules of AArch64's Advanced SIMD.

use super::Spelling::{Assembly, C};
use super::{Rule, rule};

const ANY: &str = r#"${a} $r;
__asm__("umaxp %0.4s, %1.4s, %1.4s" : "=w"($r) : "w"($a));
return ((${a.longs})$r)[0] != 0;"#;

pub(super) const RULES: &[Rule] = &[
    rule("fsqrt_4s", "root:f32(a)", 16..=16, 7, Assembly("fsqrt %0.4s, %1.4s")),
    rule("fsqrt_2d", "root:f64(a)", 16..=16, 13, Assembly("fsqrt %0.2d, %1.2d")),
    rule("umaxp", "any(a)", 16..=16, 2, C(ANY)),
];
