//! The functions of the C library whose result depends on their arithmetic arguments alone.

use crate::types::Scalar;

/// A pseudo-function that returns its argument, a constant which the compiler knows only when it optimises.
pub const KNOWN: &str = "known";

/// The name prefixes of the functions that are correctly rounded, and so have only one right result.
const CORRECTLY_ROUNDED: &str = "abs bswap ceil clz copysign ctz fabs fdim floor fma fmin fmod ilogb labs ldexp llabs \
    llr logb lr nearbyint next parity popcount remainder rint round scalb sqrt trunc";

pub fn is_correctly_rounded(name: &str) -> bool {
    CORRECTLY_ROUNDED.split_whitespace().any(|stem| name.starts_with(stem))
}

/// A function's versions for narrower floating types. gcc turns `(float)sqrt(x)` into `sqrtf(x)` if `x` is a `float`.
pub fn narrower_versions(name: &str) -> &'static [&'static str] {
    match MATH.into_iter().flat_map(|(_, families)| families).find(|it| it.contains(&name)) {
        Some([double, float, _]) if *double == name => std::slice::from_ref(float),
        Some([narrower @ .., long_double]) if *long_double == name => narrower,
        _ => &[],
    }
}

pub struct LibraryFunction {
    pub name: &'static str,
    pub returns: Scalar,
    pub parameters: Vec<Scalar>,
}

impl LibraryFunction {
    /// Arguments for which gcc folds a call, whatever its level and rounding mode. `None` if it may not fold any.
    pub fn foldable_arguments(&self) -> Option<String> {
        let is_among = |stems: &str| {
            stems.split(' ').any(|stem| self.name.strip_prefix(stem).is_some_and(|rest| matches!(rest, "" | "f" | "l")))
        };
        let first = u8::from(is_among("acos acosh log log10 log2 logb ilogb tgamma nextafter nexttoward"));
        let values = std::iter::once(first).chain(std::iter::repeat(1));
        let arguments = self.parameters.iter().zip(values).map(|(ty, value)| format!("({}){value}", ty.spelling()));
        (!is_among("nearbyint rint lrint llrint fmod")).then(|| arguments.collect::<Vec<_>>().join(", "))
    }
}

/// A result type and parameter types. `None` stands for the floating type that the name's suffix selects.
type Prototype = (Option<Scalar>, &'static [Option<Scalar>]);

macro_rules! families {
    ($($name:ident)*) => { &[$([stringify!($name), concat!(stringify!($name), "f"), concat!(stringify!($name), "l")]),*] };
}

// `lgamma` is missing because it writes `signgam`.
const MATH: [(Prototype, &[[&str; 3]]); 9] = [
    (
        (None, &[None]),
        families!(acos asin atan cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 expm1 log log10 log1p log2 logb
            cbrt fabs sqrt erf erfc tgamma ceil floor nearbyint rint round trunc),
    ),
    ((None, &[None, None]), families!(atan2 hypot pow fmod remainder copysign nextafter fdim fmax fmin)),
    ((None, &[None, None, None]), families!(fma)),
    ((None, &[None, Some(Scalar::Int)]), families!(ldexp scalbn)),
    ((None, &[None, Some(Scalar::Long)]), families!(scalbln)),
    ((None, &[None, Some(Scalar::LongDouble)]), families!(nexttoward)),
    ((Some(Scalar::Int), &[None]), families!(ilogb)),
    ((Some(Scalar::Long), &[None]), families!(lrint lround)),
    ((Some(Scalar::LongLong), &[None]), families!(llrint llround)),
];

/// Looks up a bit-counting or byte-swapping function, which exists only with the prefix `__builtin_`.
pub fn bit_function(name: &str) -> Option<LibraryFunction> {
    let counts: &[[&str; 3]] = &[
        ["popcount", "popcountl", "popcountll"],
        ["parity", "parityl", "parityll"],
        ["clz", "clzl", "clzll"],
        ["ctz", "ctzl", "ctzll"],
    ];
    let counts =
        counts.iter().flat_map(|&family| family.into_iter().zip([Scalar::UInt, Scalar::ULong, Scalar::ULongLong]));
    let swaps = [("bswap16", Scalar::UShort), ("bswap32", Scalar::UInt), ("bswap64", Scalar::ULong)];
    let mut all = counts.map(|(name, ty)| (name, ty, Scalar::Int)).chain(swaps.map(|(name, ty)| (name, ty, ty)));
    let (name, parameter, returns) = all.find(|(known, ..)| *known == name)?;
    Some(LibraryFunction { name, returns, parameters: vec![parameter] })
}

/// The name of a function that a region may call, as the model spells it.
pub fn library_name(name: &str) -> Option<&'static str> {
    library_function(name).or_else(|| bit_function(name)).map(|function| function.name)
}

pub fn library_function(name: &str) -> Option<LibraryFunction> {
    let absolutes = [("abs", Scalar::Int), ("labs", Scalar::Long), ("llabs", Scalar::LongLong)];
    if let Some((name, ty)) = absolutes.into_iter().find(|(known, _)| *known == name) {
        return Some(LibraryFunction { name, returns: ty, parameters: vec![ty] });
    }
    MATH.into_iter().find_map(|((returns, parameters), families)| {
        let mut forms = families
            .iter()
            .flat_map(|&family| family.into_iter().zip([Scalar::Double, Scalar::Float, Scalar::LongDouble]));
        let (name, ty) = forms.find(|(known, _)| *known == name)?;
        let parameters = parameters.iter().map(|parameter| parameter.unwrap_or(ty)).collect();
        Some(LibraryFunction { name, returns: returns.unwrap_or(ty), parameters })
    })
}
