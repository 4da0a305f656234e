//! The rules that AVX-512 (F, VL, BW and DQ) adds to those of AVX2.

use super::Spelling::{C, Vex, VexWidening};
use super::{ANY_VECTOR, Rule, rule};

/// The unions serve vectors that are narrower than any register.
macro_rules! masked_load {
    ($mode:literal) => {
        C(concat!(
            "union { ${r.register} $whole; ${r} $lanes; } $r = {__builtin_ia32_loaddqu",
            $mode,
            "${r.bits}_mask(",
            "$a, (${r.register}){0}, ",
            "__builtin_ia32_cvt${b.suffix}2mask${b.bits}((${b.register})$b))};\nreturn $r.$lanes;"
        ))
    };
}

macro_rules! masked_store {
    ($mode:literal) => {
        C(concat!(
            "union { ${b.register} $whole; ${b} $lanes; } $r = {{0}};\n$r.$lanes = $b;\n",
            "__builtin_ia32_storedqu",
            $mode,
            "${b.bits}_mask($a, $r.$whole, ",
            "__builtin_ia32_cvt${c.suffix}2mask${c.bits}((${c.register})$c));"
        ))
    };
}

const ANY: &str = "return __builtin_ia32_cvtb2mask512((${a.bytes})$a) != 0;";

const FIRST_SET: &str = "const unsigned long $set = __builtin_ia32_cvtb2mask512((${a.bytes})$a);
return $set ? __builtin_ctzl($set) / (int)sizeof $a[0] : ${a.lanes};";

const CONCAT: &str = r#"#ifdef __clang__
union { ${a} $half[2]; ${r} $whole; } $r = {{$a, $b}};
return $r.$whole;
#else
${r} $r;
__asm__("vinserti64x4 {$1, %2, %g1, %0|%0, %g1, %2, 1}" : "=v"($r) : "v"($a), "v"($b));
return $r;
#endif"#;

pub(super) const RULES: &[Rule] = &[
    rule("vpminsq", "min:i64(a, b)", 16..=64, 1, Vex),
    rule("vpmaxsq", "max:i64(a, b)", 16..=64, 1, Vex),
    rule("vpminuq", "min:u64(a, b)", 16..=64, 1, Vex),
    rule("vpmaxuq", "max:u64(a, b)", 16..=64, 1, Vex),
    rule("vpmovsxbq", "sext:x64(a:x8)", 64..=64, 1, VexWidening),
    rule("vpmovzxbq", "zext:x64(a:x8)", 64..=64, 1, VexWidening),
    rule("vpabsq", "abs_diff(a:i64, 0)", 16..=64, 1, Vex),
    rule("first_set512", "first_set(a)", 64..=64, 2, C(FIRST_SET)),
    rule("any512", "any(a)", 64..=64, 1, C(ANY)),
    rule("load_bytes", "masked_load:b8(a, b)", ANY_VECTOR, 1, masked_load!("qi")),
    rule("load_words", "masked_load:b16(a, b)", ANY_VECTOR, 1, masked_load!("hi")),
    rule("load_dwords", "masked_load:b32(a, b)", ANY_VECTOR, 1, masked_load!("si")),
    rule("load_qwords", "masked_load:b64(a, b)", ANY_VECTOR, 1, masked_load!("di")),
    rule("store_bytes", "masked_store(a, b:b8, c)", ANY_VECTOR, 1, masked_store!("qi")),
    rule("store_words", "masked_store(a, b:b16, c)", ANY_VECTOR, 1, masked_store!("hi")),
    rule("store_dwords", "masked_store(a, b:b32, c)", ANY_VECTOR, 1, masked_store!("si")),
    rule("store_qwords", "masked_store(a, b:b64, c)", ANY_VECTOR, 1, masked_store!("di")),
    rule("concat512", "concat(a, b)", 64..=64, 1, C(CONCAT)),
];
