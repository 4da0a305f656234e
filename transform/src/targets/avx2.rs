//! The rules of AVX2. Those that go up to 64 bytes serve AVX-512 too.

use super::Spelling::{C, Vex, VexWidening};
use super::sse2::{any, first_set, load_in_page, store_set_lanes, unchecked_load};
use super::{Rule, rule};

macro_rules! masked_load {
    ($builtin:literal) => {
        C(concat!("return (${r})__builtin_ia32_", $builtin, "($a, (${r.register})$b);"))
    };
}

macro_rules! masked_store {
    ($builtin:literal) => {
        C(concat!("__builtin_ia32_", $builtin, "($a, (${b.register})$c, (${b.register})$b);"))
    };
}

/// `fmin` or `fmax` as glibc has them on x86-64: no exception for a NaN, and the second of two zeros.
macro_rules! library_extreme {
    ($comparison:literal) => {
        C(concat!(
            "${r.mask} $first;\n__asm__(\"vcmp",
            $comparison,
            "_oqp${r.suffix} {%2, %1, %0|%0, %1, %2}\"",
            " : \"=x\"($first) : \"x\"($a), \"x\"($b));\n$first |= (${r.mask})($b != $b);\n",
            "return (${r})(($first & (${r.mask})$a) | (~$first & (${r.mask})$b));"
        ))
    };
}

const QUIET_LESS: &str = r#"${r} $r;
__asm__("vcmplt_oqp${a.suffix} {%2, %1, %0|%0, %1, %2}" : "=x"($r) : "x"($a), "x"($b));
return $r;"#;

/// gcc joins a union's halves on the stack, and clang takes 128-bit integers apart.
const CONCAT: &str = "#ifdef __clang__
union { ${a} $half[2]; ${r} $whole; } $r = {{$a, $b}};
return $r.$whole;
#else
typedef __int128_t $halves __attribute__((__vector_size__(32)));
return (${r})($halves){(__int128_t)$a, (__int128_t)$b};
#endif";

pub(super) const RULES: &[Rule] = &[
    rule("vpminsb", "min:i8(a, b)", 16..=64, 1, Vex),
    rule("vpmaxsb", "max:i8(a, b)", 16..=64, 1, Vex),
    rule("vpminuw", "min:u16(a, b)", 16..=64, 1, Vex),
    rule("vpmaxuw", "max:u16(a, b)", 16..=64, 1, Vex),
    rule("vpminsd", "min:i32(a, b)", 16..=64, 1, Vex),
    rule("vpmaxsd", "max:i32(a, b)", 16..=64, 1, Vex),
    rule("vpminud", "min:u32(a, b)", 16..=64, 1, Vex),
    rule("vpmaxud", "max:u32(a, b)", 16..=64, 1, Vex),
    // Conversions, from at least 8 bytes: gcc keeps no smaller vector in a vector register.
    rule("vpmovsxbw", "sext:x16(a:x8)", 16..=64, 1, VexWidening),
    rule("vpmovzxbw", "zext:x16(a:x8)", 16..=64, 1, VexWidening),
    rule("vpmovsxbd", "sext:x32(a:x8)", 32..=64, 1, VexWidening),
    rule("vpmovzxbd", "zext:x32(a:x8)", 32..=64, 1, VexWidening),
    rule("vpmovsxwd", "sext:x32(a:x16)", 16..=64, 1, VexWidening),
    rule("vpmovzxwd", "zext:x32(a:x16)", 16..=64, 1, VexWidening),
    rule("vpmovsxwq", "sext:x64(a:x16)", 32..=64, 1, VexWidening),
    rule("vpmovzxwq", "zext:x64(a:x16)", 32..=64, 1, VexWidening),
    rule("vpmovsxdq", "sext:x64(a:x32)", 16..=64, 1, VexWidening),
    rule("vpmovzxdq", "zext:x64(a:x32)", 16..=64, 1, VexWidening),
    rule("vcvtps2pd", "convert:f64(a:f32)", 16..=64, 1, VexWidening),
    rule("vcvtdq2pd", "convert:f64(a:i32)", 16..=64, 1, VexWidening),
    // Fixed-point arithmetic.
    rule("vpabsb", "abs_diff(a:i8, 0)", 16..=64, 1, Vex),
    rule("vpabsw", "abs_diff(a:i16, 0)", 16..=64, 1, Vex),
    rule("vpabsd", "abs_diff(a:i32, 0)", 16..=64, 1, Vex),
    rule("vpmulhrsw", "mul_q15:i16(a, b)", 16..=64, 1, Vex),
    rule("vpmaddubsw", "dot:i16(a:u8, b:i8)", 16..=64, 1, Vex),
    rule("vpackusdw", "pack:u16(a:i32, b:i32)", 16..=64, 1, Vex),
    // The library.
    rule("fmin_avx", "fmin(a, b)", 16..=32, 6, library_extreme!("lt")),
    rule("fmax_avx", "fmax(a, b)", 16..=32, 6, library_extreme!("gt")),
    rule("less_avx", "quiet_less(a, b)", 16..=32, 1, C(QUIET_LESS)),
    // Masks. There is no masked access to bytes or shorts, and AMD's masked stores are slow.
    rule("any", "any(a)", 32..=32, 1, C(any!("256"))),
    rule("first_set256", "first_set(a)", 32..=32, 2, C(first_set!("256"))),
    rule("load_in_page256", "masked_load(a, b)", 32..=32, 5, C(load_in_page!("256"))),
    rule("store_set_lanes256", "masked_store(a, b, c)", 32..=32, 20, C(store_set_lanes!("256"))),
    rule("maskloadd", "masked_load:b32(a, b)", 16..=16, 2, masked_load!("maskloadd")),
    rule("maskloadq", "masked_load:b64(a, b)", 16..=16, 2, masked_load!("maskloadq")),
    rule("maskloadd256", "masked_load:b32(a, b)", 32..=32, 2, masked_load!("maskloadd256")),
    rule("maskloadq256", "masked_load:b64(a, b)", 32..=32, 2, masked_load!("maskloadq256")),
    rule("maskstored", "masked_store(a, b:b32, c)", 16..=16, 6, masked_store!("maskstored")),
    rule("maskstoreq", "masked_store(a, b:b64, c)", 16..=16, 4, masked_store!("maskstoreq")),
    rule("maskstored256", "masked_store(a, b:b32, c)", 32..=32, 12, masked_store!("maskstored256")),
    rule("maskstoreq256", "masked_store(a, b:b64, c)", 32..=32, 6, masked_store!("maskstoreq256")),
    // Shuffles.
    rule("vpshufb", "lookup(a, b)", 16..=64, 1, Vex),
    rule("concat256", "concat(a, b)", 32..=32, 1, C(CONCAT)),
];
