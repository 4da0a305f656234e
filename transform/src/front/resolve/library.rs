//! The functions of the C library whose result depends on their arithmetic arguments alone.

use crate::types::Scalar;

pub struct LibraryFunction {
    pub name: &'static str,
    pub returns: Scalar,
    pub parameters: Vec<Scalar>,
}

/// `None` stands for the floating type that the name's suffix selects.
type Shape = (Option<Scalar>, &'static [Option<Scalar>]);

macro_rules! families {
    ($($name:ident)*) => { &[$([stringify!($name), concat!(stringify!($name), "f"), concat!(stringify!($name), "l")]),*] };
}

// `lgamma` is missing because it writes `signgam`.
const MATH: [(Shape, &[[&str; 3]]); 9] = [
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

/// The functions that exist only with `__builtin_` before their names.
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
