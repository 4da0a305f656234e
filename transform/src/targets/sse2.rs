//! The rules of x86-64's baseline. AVX2 and AVX-512 fall back on them.

use super::Spelling::C;
use super::{ANY_VECTOR, Rule, rule};

/// The build's flags decide the encoding, since mixing the two is slow.
macro_rules! either_encoding {
    ($mnemonic:literal) => {
        C(concat!(
            "${r} $r;\n#ifdef __AVX__\n__asm__(\"v",
            $mnemonic,
            " {%1, %0|%0, %1}\" : \"=x\"($r) : \"x\"($a));\n",
            "#else\n__asm__(\"",
            $mnemonic,
            " {%1, %0|%0, %1}\" : \"=x\"($r) : \"x\"($a));\n#endif\nreturn $r;"
        ))
    };
}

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

const ANY: &str = "return __builtin_ia32_pmovmskb128((${a.bytes})$a) != 0;";

pub(super) const RULES: &[Rule] = &[
    rule("sqrtps", "root:f32(a)", 16..=16, 6, either_encoding!("sqrtps")),
    rule("sqrtpd", "root:f64(a)", 16..=16, 9, either_encoding!("sqrtpd")),
    rule("fmin_x86", "fmin(a, b)", ANY_VECTOR, 11, library_extreme!("<")),
    rule("fmax_x86", "fmax(a, b)", ANY_VECTOR, 11, library_extreme!(">")),
    rule("pmovmskb", "any(a)", 16..=16, 2, C(ANY)),
];
