//! The rules of AArch64's Advanced SIMD.

use super::Spelling::{C, Neon};
use super::portable::BARRIER;
use super::{Rule, rule};

/// Two instructions fill the lower and then the upper half of the result.
macro_rules! pack {
    ($mnemonic:literal) => {
        C(concat!(
            "${r} $r;\n__asm__(\"",
            $mnemonic,
            " %0.${r.half}, %1.${a.arrangement}\\n\\t",
            $mnemonic,
            "2 %0.${r.arrangement}, %2.${b.arrangement}\" : \"=&w\"($r) : \"w\"($a), \"w\"($b));\nreturn $r;"
        ))
    };
}

/// The products of the lower and of the upper halves, in `$r` and `$high`, and then an instruction on both.
macro_rules! products {
    ($sign:literal, $wide:literal, $last:literal) => {
        C(concat!(
            "${r} $r, $high;\n__asm__(\"",
            $sign,
            "mull %0.",
            $wide,
            ", %2.${a.half}, %3.${a.half}\\n\\t",
            $sign,
            "mull2 %1.",
            $wide,
            ", %2.${a.arrangement}, %3.${a.arrangement}\\n\\t\"\n    \"",
            $last,
            " %0.${r.arrangement}, %0.${r.arrangement}, %1.${r.arrangement}\"",
            " : \"=&w\"($r), \"=&w\"($high) : \"w\"($a), \"w\"($b));\nreturn $r;"
        ))
    };
}

const ANY: &str = r#"${a} $r;
__asm__("umaxp %0.4s, %1.4s, %1.4s" : "=w"($r) : "w"($a));
return ((${a.longs})$r)[0] != 0;"#;

/// The narrowing shift leaves four bits of each byte.
const FIRST_SET: &str = r#"${a.longs} $r;
__asm__("shrn %0.8b, %1.8h, 4" : "=w"($r) : "w"($a));
return $r[0] ? __builtin_ctzl((unsigned long)$r[0]) / 4 / (int)sizeof $a[0] : ${a.lanes};"#;

/// No sanitizer sees it, since it may reach past the end of an array.
const LOAD_AHEAD: &str = r#"${r} $r;
__asm__ __volatile__("ldr %q0, %1" : "=w"($r) : "Q"(*(const ${r} *)$a));
return $r;"#;

const SAD: &str = r#"${r} $r;
__asm__("uabd %0.16b, %1.16b, %2.16b\n\tuaddlp %0.8h, %0.16b\n\tuaddlp %0.4s, %0.8h" : "=w"($r) : "w"($a), "w"($b));
return $r;"#;

const LOOKUP: &str = r#"${r} $r;
__asm__("tbl %0.16b, {%1.16b}, %2.16b" : "=w"($r) : "w"($a), "w"($b));
return $r;"#;

pub(super) const RULES: &[Rule] = &[
    rule("smin_8", "min:i8(a, b)", 16..=16, 1, Neon),
    rule("smin_16", "min:i16(a, b)", 16..=16, 1, Neon),
    rule("smin_32", "min:i32(a, b)", 16..=16, 1, Neon),
    rule("umin_8", "min:u8(a, b)", 16..=16, 1, Neon),
    rule("umin_16", "min:u16(a, b)", 16..=16, 1, Neon),
    rule("umin_32", "min:u32(a, b)", 16..=16, 1, Neon),
    rule("smax_8", "max:i8(a, b)", 16..=16, 1, Neon),
    rule("smax_16", "max:i16(a, b)", 16..=16, 1, Neon),
    rule("smax_32", "max:i32(a, b)", 16..=16, 1, Neon),
    rule("umax_8", "max:u8(a, b)", 16..=16, 1, Neon),
    rule("umax_16", "max:u16(a, b)", 16..=16, 1, Neon),
    rule("umax_32", "max:u32(a, b)", 16..=16, 1, Neon),
    // Fixed-point arithmetic.
    rule("abs_8", "abs_diff(a:i8, 0)", 16..=16, 1, Neon),
    rule("sabd_8", "abs_diff(a:i8, b)", 16..=16, 1, Neon),
    rule("uabd_8", "abs_diff(a:u8, b)", 16..=16, 1, Neon),
    rule("abs_16", "abs_diff(a:i16, 0)", 16..=16, 1, Neon),
    rule("sabd_16", "abs_diff(a:i16, b)", 16..=16, 1, Neon),
    rule("uabd_16", "abs_diff(a:u16, b)", 16..=16, 1, Neon),
    rule("abs_32", "abs_diff(a:i32, 0)", 16..=16, 1, Neon),
    rule("sabd_32", "abs_diff(a:i32, b)", 16..=16, 1, Neon),
    rule("uabd_32", "abs_diff(a:u32, b)", 16..=16, 1, Neon),
    rule("urhadd", "average:u(a, b)", 16..=16, 1, Neon),
    rule("sqadd", "add_sat:i(a, b)", 16..=16, 1, Neon),
    rule("uqadd", "add_sat:u(a, b)", 16..=16, 1, Neon),
    rule("sqsub", "sub_sat:i(a, b)", 16..=16, 1, Neon),
    rule("uqsub", "sub_sat:u(a, b)", 16..=16, 1, Neon),
    rule("smull", "widening_mul:i(a:i, b:i)", 16..=16, 1, Neon),
    rule("umull", "widening_mul:u(a:u, b:u)", 16..=16, 1, Neon),
    rule("signed_high", "mul_high:i16(a, b)", 16..=16, 3, products!("s", "4s", "uzp2")),
    rule("unsigned_high", "mul_high:u16(a, b)", 16..=16, 3, products!("u", "4s", "uzp2")),
    rule("dot_bytes", "dot:i16(a:i8, b:i8)", 16..=16, 3, products!("s", "8h", "addp")),
    rule("dot_shorts", "dot:i32(a:i16, b:i16)", 16..=16, 3, products!("s", "4s", "addp")),
    rule("sum_distances", "sad(a:u8, b:u8)", 16..=16, 3, C(SAD)),
    rule("sqxtn", "pack:i(a:i, b:i)", 16..=16, 2, pack!("sqxtn")),
    rule("sqxtun", "pack:u(a:i, b:i)", 16..=16, 2, pack!("sqxtun")),
    // The library.
    rule("fsqrt_32", "root:f32(a)", 16..=16, 7, Neon),
    rule("fsqrt_64", "root:f64(a)", 16..=16, 13, Neon),
    rule("neon_barrier", "opaque:f(a)", 16..=16, 0, C(BARRIER)),
    // Masks and shuffles.
    rule("umaxp", "any(a)", 16..=16, 2, C(ANY)),
    rule("first_set", "first_set(a)", 16..=16, 3, C(FIRST_SET)),
    rule("load_block", "load_ahead(a)", 16..=16, 1, C(LOAD_AHEAD)),
    rule("tbl", "lookup(a, b)", 16..=16, 1, C(LOOKUP)),
];
