//! The rules that every target has: GNU C for the operations that have no operator.

use super::Spelling::C;
use super::{ANY_VECTOR, Rule, SCALAR, rule};

/// `fmin` or `fmax`, which gives the second of two zeros as glibc does on x86-64. Other processors order the zeros.
macro_rules! library_extreme {
    ($name:literal, $test:literal) => {
        C(concat!(
            "#ifdef __x86_64__\nreturn __builtin_",
            $test,
            "($a, $b) || $b != $b ? $a : $b;\n",
            "#else\nreturn __builtin_",
            $name,
            "${r.libm}($a, $b);\n#endif"
        ))
    };
}

macro_rules! extreme {
    ($operator:literal) => {
        C(concat!(
            "const ${r.mask} $first = (${r.mask})($a ",
            $operator,
            " $b);\n",
            "return (${r})(($first & (${r.mask})$a) | (~$first & (${r.mask})$b));"
        ))
    };
}

macro_rules! half {
    ($number:literal) => {
        C(concat!("union { ${a} $whole; ${r} $half[2]; } $r = {$a};\nreturn $r.$half[", $number, "];"))
    };
}

const SELECT: &str = "return (${r})(($a & (${a})$b) | (~$a & (${a})$c));";

/// For the targets that have a constraint for their registers.
pub(super) const BARRIER: &str = "__asm__(\"\" : \"+${constraint}\"($a));\nreturn $a;";

const FABS: &str = "return (${r})((${r.mask})$a & ${r.largest});";

/// Unlike `<`, it raises no exception for a NaN.
const QUIET_LESS: &str = "const ${r} $ordered = (${r})(($a == $a) & ($b == $b));
return (${r})((${a})($ordered & (${r})$a) < (${a})($ordered & (${r})$b));";

/// The other lanes go to a variable, so that there is no branch to mispredict.
const STORE_LANES: &str = "${b.element} $idle;
int $i;
for ($i = 0; $i < ${b.lanes}; $i++)
    *($c[$i] ? (${b.element} *)$a + $i : &$idle) = $b[$i];";

const CONCAT: &str = "union { ${a} $half[2]; ${r} $whole; } $r = {{$a, $b}};\nreturn $r.$whole;";

const BITCAST: &str = "union { ${a} $from; ${r} $to; } $r = {$a};\nreturn $r.$to;";

pub(super) const RULES: &[Rule] = &[
    rule("min", "min(a, b)", SCALAR, 1, C("return $a < $b ? $a : $b;")),
    rule("max", "max(a, b)", SCALAR, 1, C("return $a > $b ? $a : $b;")),
    rule("fmin", "fmin(a, b)", SCALAR, 2, library_extreme!("fmin", "isless")),
    rule("fmax", "fmax(a, b)", SCALAR, 2, library_extreme!("fmax", "isgreater")),
    rule("bits", "bitcast(a)", SCALAR, 1, C(BITCAST)),
    rule("select", "select(a, b, c)", ANY_VECTOR, 3, C(SELECT)),
    rule("only", "select(a, b, 0)", ANY_VECTOR, 1, C("return (${r})($a & (${a})$b);")),
    rule("least", "min(a, b)", ANY_VECTOR, 4, extreme!("<")),
    rule("greatest", "max(a, b)", ANY_VECTOR, 4, extreme!(">")),
    rule("fabs", "fabs(a)", ANY_VECTOR, 1, C(FABS)),
    rule("less", "quiet_less(a, b)", ANY_VECTOR, 6, C(QUIET_LESS)),
    rule("store_lanes", "masked_store(a, b, c)", ANY_VECTOR, 32, C(STORE_LANES)),
    rule("low", "low(a)", ANY_VECTOR, 0, half!("0")),
    rule("high", "high(a)", ANY_VECTOR, 1, half!("1")),
    rule("join", "concat(a, b)", 16..=16, 1, C("return (${r})(${r.longs}){(long)$a, (long)$b};")),
    rule("concat", "concat(a, b)", ANY_VECTOR, 4, C(CONCAT)),
];
