//! The attributes and pragmas that give a function its own compiler settings. Any other compiler skips them.

use super::BoundaryError;
use crate::front::{Definition, Unit};
use crate::print::{BUILD_FUSES, WIDER_TARGET_MISROUNDS};
use crate::recipe::{Dialect, Effect, Flags};
use crate::settings::Fp;

const GCC: &str = "defined __GNUC__ && __GNUC__ >= 12 && !defined __clang__ && defined __OPTIMIZE__";
const CLANG: &str = "defined __clang__ && defined __OPTIMIZE__";
/// The builds in which `target_clones` works: glibc's loader picks the copy, and does so before a sanitizer is ready.
const CAN_CLONE: &str = "defined __x86_64__ && defined __GLIBC__ && !defined __AVX2__ \\\n    \
                         && !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__";

/// The lines that give a function its settings, each with the token that it goes before. The attributes go before
/// `head`.
pub fn prefaces(
    unit: &Unit,
    function: &Definition,
    head: usize,
    flags: Flags,
    fp: Fp,
) -> Result<Vec<(usize, String)>, BoundaryError> {
    let unfit = |effect| !matches!(effect, Effect::Pragma(..)) && !function.fit(flags).effects().any(|it| it == effect);
    if !flags.with_effects(unfit).is_empty() {
        return Err(BoundaryError::UnfitFlags {
            location: function.location.clone(),
            function: function.name.clone(),
            flags: flags.with_effects(unfit),
        });
    }
    let attribute = |test: &str, text: &str| format!("#if {test}\n__attribute__(({text}))\n#endif\n");
    let (mut attributes, mut pragmas) = (format!("/* nestune: {flags} */\n"), String::new());
    let options = flags.options();
    if !options.is_empty() {
        let must_keep_bits = fp == Fp::Exact && flags.vectorizes();
        let test = if must_keep_bits {
            format!("{GCC} \\\n    && !defined __FAST_MATH__ && !({BUILD_FUSES})")
        } else {
            GCC.into()
        };
        attributes += &attribute(&test, &format!("__optimize__({})", options.join(", ")));
    }
    for effect in flags.effects() {
        match effect {
            Effect::Optimize(_) => {}
            Effect::NoInline => attributes += &attribute("defined __GNUC__", "__noinline__"),
            // No macro shows this option, so `WIDER_TARGET_MISROUNDS` misses it.
            Effect::Clones if unit.has_own_option(&function.name, "-fno-trapping-math") => {}
            Effect::Clones => {
                let test = format!("{GCC} \\\n    && {CAN_CLONE} \\\n    && !({WIDER_TARGET_MISROUNDS})");
                attributes += &attribute(&test, r#"__target_clones__("avx2", "default")"#);
            }
            Effect::Pragma(dialect, text) => {
                pragmas +=
                    &format!("#if {}\n#pragma {text}\n#endif\n", if dialect == Dialect::Gcc { GCC } else { CLANG });
            }
        }
    }
    let loops = function.inner_loops.iter().filter(|_| !pragmas.is_empty()).map(|&token| (token, pragmas.clone()));
    Ok([(head, attributes)].into_iter().chain(loops).collect())
}
