//! The rules of x86-64's baseline. AVX2 and AVX-512 fall back on them.

use super::Spelling::{C, Sse};
use super::portable::BARRIER;
use super::{ANY_VECTOR, Rule, rule};

macro_rules! any {
    ($bits:literal) => {
        concat!("return __builtin_ia32_pmovmskb", $bits, "((${a.bytes})$a) != 0;")
    };
}

macro_rules! first_set {
    ($bits:literal) => {
        concat!(
            "const unsigned $set = (unsigned)__builtin_ia32_pmovmskb",
            $bits,
            "((${a.bytes})$a);\nreturn __builtin_ctzl($set | 1UL << sizeof $a) / (int)sizeof $a[0];"
        )
    };
}

/// Loads `$r` from `$a` where no sanitizer sees it, since it may reach past the end of an array.
macro_rules! unchecked_load {
    () => {
        concat!(
            "#if ${is_vex}\n",
            "__asm__ __volatile__(\"vmovups {%1, %0|%0, %1}\" : \"=${constraint}\"($r) : \"m\"(*(const ${r} *)$a));\n",
            "#else\n",
            "__asm__ __volatile__(\"movups {%1, %0|%0, %1}\" : \"=x\"($r) : \"m\"(*(const ${r} *)$a));\n",
            "#endif\n"
        )
    };
}

macro_rules! load_in_page {
    ($bits:literal) => {
        concat!(
            "${r} $r = {0};\nint $i;\n",
            "if (!__builtin_ia32_pmovmskb",
            $bits,
            "((${b.bytes})$b))\n    return $r;\n",
            "if (__builtin_expect((unsigned long)$a % 4096 > 4096 - sizeof $r, 0)) {\n",
            "    for ($i = 0; $i < ${r.lanes}; $i++)\n",
            "        if ($b[$i])\n            $r[$i] = ((const ${r.element} *)$a)[$i];\n",
            "    return $r;\n}\n",
            "/* The other lanes are in the page of one that is set, though perhaps not in its array. */\n",
            "__asm__(\"\" : \"+r\"($a));\n",
            unchecked_load!(),
            "return (${r})((${b})$r & $b);"
        )
    };
}

macro_rules! store_set_lanes {
    ($bits:literal) => {
        concat!(
            "const union { ${b} $whole; ${b.element} $lane[${b.lanes}]; } $r = {$b};\n",
            "unsigned $set = (unsigned)__builtin_ia32_pmovmskb",
            $bits,
            "((${c.bytes})$c) & ~0U / ((1U << sizeof $c[0]) - 1);\n",
            "for (; $set; $set &= $set - 1) {\n",
            "    const unsigned long $i = (unsigned)__builtin_ctz($set) / sizeof $c[0];\n",
            "    ((${b.element} *)$a)[$i] = $r.$lane[$i];\n}"
        )
    };
}

pub(super) use any;
pub(super) use first_set;
pub(super) use load_in_page;
pub(super) use store_set_lanes;
pub(super) use unchecked_load;

/// `fmin` or `fmax` as glibc has them on x86-64: no exception for a NaN, and the second of two zeros.
macro_rules! library_extreme {
    ($operator:literal) => {
        C(concat!(
            "const ${r.mask} $ordered = (${r.mask})(($a == $a) & ($b == $b));\n",
            "const ${r} $left = (${r})($ordered & (${r.mask})$a), $right = (${r})($ordered & (${r.mask})$b);\n",
            "const ${r.mask} $first = (${r.mask})(($left ",
            $operator,
            " $right) | ($b != $b));\n",
            "return (${r})(($first & (${r.mask})$a) | (~$first & (${r.mask})$b));"
        ))
    };
}

const LOAD_AHEAD: &str = concat!("${r} $r;\n", unchecked_load!(), "return $r;");

pub(super) const RULES: &[Rule] = &[
    // Extremes give the second operand unless the first is strictly beyond it, as the IR's do.
    rule("minps", "min:f32(a, b)", 16..=64, 1, Sse),
    rule("maxps", "max:f32(a, b)", 16..=64, 1, Sse),
    rule("minpd", "min:f64(a, b)", 16..=64, 1, Sse),
    rule("maxpd", "max:f64(a, b)", 16..=64, 1, Sse),
    rule("pminub", "min:u8(a, b)", 16..=64, 1, Sse),
    rule("pmaxub", "max:u8(a, b)", 16..=64, 1, Sse),
    rule("pminsw", "min:i16(a, b)", 16..=64, 1, Sse),
    rule("pmaxsw", "max:i16(a, b)", 16..=64, 1, Sse),
    // Fixed-point arithmetic.
    rule("pavgb", "average:u8(a, b)", 16..=64, 1, Sse),
    rule("pavgw", "average:u16(a, b)", 16..=64, 1, Sse),
    rule("paddusb", "add_sat:u8(a, b)", 16..=64, 1, Sse),
    rule("paddsb", "add_sat:i8(a, b)", 16..=64, 1, Sse),
    rule("paddusw", "add_sat:u16(a, b)", 16..=64, 1, Sse),
    rule("paddsw", "add_sat:i16(a, b)", 16..=64, 1, Sse),
    rule("psubusb", "sub_sat:u8(a, b)", 16..=64, 1, Sse),
    rule("psubsb", "sub_sat:i8(a, b)", 16..=64, 1, Sse),
    rule("psubusw", "sub_sat:u16(a, b)", 16..=64, 1, Sse),
    rule("psubsw", "sub_sat:i16(a, b)", 16..=64, 1, Sse),
    rule("pmullw", "mul:x16(a, b)", 16..=64, 1, Sse), // gcc would spell a constant factor as several shifts and sums.
    rule("pmulhw", "mul_high:i16(a, b)", 16..=64, 1, Sse),
    rule("pmulhuw", "mul_high:u16(a, b)", 16..=64, 1, Sse),
    rule("pmaddwd", "dot:i32(a:i16, b:i16)", 16..=64, 1, Sse),
    rule("psadbw", "sad(a:u8, b:u8)", 16..=64, 1, Sse),
    rule("packsswb", "pack:i8(a:i16, b:i16)", 16..=64, 1, Sse),
    rule("packuswb", "pack:u8(a:i16, b:i16)", 16..=64, 1, Sse),
    rule("packssdw", "pack:i16(a:i32, b:i32)", 16..=64, 1, Sse),
    // The library.
    rule("sqrtps", "root:f32(a)", 16..=64, 5, Sse),
    rule("sqrtpd", "root:f64(a)", 16..=64, 8, Sse),
    rule("fmin_x86", "fmin(a, b)", ANY_VECTOR, 11, library_extreme!("<")),
    rule("fmax_x86", "fmax(a, b)", ANY_VECTOR, 11, library_extreme!(">")),
    rule("barrier", "opaque:f(a)", 16..=64, 0, C(BARRIER)),
    // Masks.
    rule("pmovmskb", "any(a)", 16..=16, 2, C(any!("128"))),
    rule("first_set128", "first_set(a)", 16..=16, 2, C(first_set!("128"))),
    rule("load_in_page128", "masked_load(a, b)", 16..=16, 5, C(load_in_page!("128"))),
    rule("store_set_lanes128", "masked_store(a, b, c)", 16..=16, 20, C(store_set_lanes!("128"))),
    rule("load_ahead", "load_ahead(a)", 16..=64, 1, C(LOAD_AHEAD)),
];
