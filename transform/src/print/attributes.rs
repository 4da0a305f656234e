//! What the compiler is told about a generated function: its target and its arithmetic.

use super::{Frame, Support};
use crate::settings::Isa;

/// The build's own flags give gcc's vectorizers an instruction that fuses.
pub(crate) const BUILD_FUSES: &str =
    "defined __FMA__ || defined __FMA4__ || defined __AVX512F__ || defined __ARM_FEATURE_COMPLEX";
/// With a wider target, gcc 12 would turn `(double)(int)x` into `trunc(x)`, which gives -0 where C gives 0.
pub(crate) const WIDER_TARGET_MISROUNDS: &str =
    "defined __NO_TRAPPING_MATH__ && !defined __NO_SIGNED_ZEROS__ && defined __x86_64__ && !defined __SSE4_1__";
/// gcc may not reorder a reduction, even if the recipe may.
const BUILD_KEEPS_ORDER: &str = "!defined __ASSOCIATIVE_MATH__";

/// What gcc's vectorizers may do. They fuse complex products in spite of `fp-contract=off`, wherever the target can.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vectorizers {
    Usual,
    On,
    /// They run on a target that cannot fuse, unless the build's flags make it one that can.
    Unfused,
    Off,
}

impl Vectorizers {
    fn options(self) -> &'static str {
        match self {
            Self::Usual => "",
            Self::On | Self::Unfused => r#", "tree-loop-vectorize", "vect-cost-model=dynamic""#,
            Self::Off => r#", "no-tree-loop-vectorize", "no-tree-slp-vectorize""#,
        }
    }
}

/// A function's definition, with its attributes. One that `can_decline` may return 0 to select the original loops.
pub fn definition(frame: &Frame, support: &Support, signature: &str, body: &str, can_decline: bool) -> String {
    let attributes = attributes(frame, support, can_decline);
    format!("{attributes} {signature}\n{{\n    {attributes}_ARITHMETIC\n{body}}}\n")
}

/// The name of a macro that has a function align its own stack. A thread's is aligned only as the ABI asks, whatever
/// the build's flags promise.
pub fn realigning(support: &Support) -> String {
    support.define("REALIGN", |name| {
        format!(
            "#ifdef __x86_64__\n#define {name} __attribute__((__force_align_arg_pointer__))\n\
             #else\n#define {name}\n#endif"
        )
    })
}

/// The name of a macro for the attributes. With `_ARITHMETIC` after it, it starts the body.
fn attributes(frame: &Frame, support: &Support, can_decline: bool) -> String {
    let (isa, contract) = (support.settings.isa, if frame.fuses { "fast" } else { "off" });
    let could_fuse = isa.features(support.settings.fp).contains(&"fma");
    let is_tested = can_decline && could_fuse && !frame.fuses && frame.has_floating_point;
    let test = if is_tested { format!(" {}", fusing_test(support)) } else { String::new() };
    let target = support.target_attribute().map_or(String::new(), |target| format!(", {target}"));
    let width = if isa == Isa::Avx512 { ", __min_vector_width__(512)" } else { "" };
    // The recipe's options come first, so that what keeps the arithmetic overrules them.
    let options: String = frame.flags.options().into_iter().map(|option| option + ", ").collect();
    // No macro shows what an attribute has set, so `trapping_option` could not take it back.
    let ignores_zero_signs = frame.inherited.names().any(|option| option == "no-signed-zeros");
    let inherited = frame.inherited.names().filter(|option| ignores_zero_signs || option != "no-trapping-math");
    let inherited: String = inherited.map(|option| format!(", \"{option}\"")).collect();
    let restated = restated_options(support);
    let trapping =
        if frame.has_floating_point && !ignores_zero_signs { trapping_option(support) } else { String::new() };
    // `noipa` makes it compile as it did when it was timed. Without that, gcc 12 can also take a function whose
    // addresses it has strength-reduced for one that writes nothing.
    // Temporary expression replacement would sink unrolled sums past their loads, and spill those.
    let for_gcc = |target: &str, vectorizers: Vectorizers| {
        let own = format!("\"fp-contract={contract}\", \"no-tree-ter\"{}", vectorizers.options());
        format!(
            "#define $NAME __attribute__((__noipa__{target}, __optimize__({options}{own} {restated}{inherited}{trapping})))"
        )
    };
    let is_unfused = frame.vectorizers == Vectorizers::Unfused;
    let unfused_target = if isa.has_avx() { ", __target__(\"avx2\")" } else { "" };
    let usual = for_gcc(if is_unfused { unfused_target } else { &target }, frame.vectorizers);
    let off_in = [is_unfused.then_some(BUILD_FUSES), frame.vectorizers_must_reorder.then_some(BUILD_KEEPS_ORDER)];
    let for_gcc = match Vec::from_iter(off_in.into_iter().flatten()).join(" || ") {
        builds if builds.is_empty() => usual,
        builds => format!("#if {builds}\n{}\n#else\n{usual}\n#endif", for_gcc(&target, Vectorizers::Off)),
    };
    let text = format!(
        "#ifdef __clang__\n#define $NAME __attribute__((__noinline__{target}{width}))\n\
         #define $NAME_ARITHMETIC _Pragma(\"clang fp contract({contract})\"){test}\n\
         #else\n{for_gcc}\n#define $NAME_ARITHMETIC\n#endif"
    );
    support.define_variant("FAST", &text, |name| text.replace("$NAME", name))
}

/// The name of a macro for options that follow the others in an `optimize` attribute. Before version 12, gcc gives a
/// function that has one the defaults of its level, in place of the command's flags.
fn restated_options(support: &Support) -> String {
    support.define("RESTATED", |name| {
        let always = r#", "no-strict-aliasing", "no-unsafe-math-optimizations""#;
        format!(
            "#if __GNUC__ >= 12\n#define {name}\n#elif __FINITE_MATH_ONLY__\n#define {name} {always}\n\
             #else\n#define {name} {always}, \"no-finite-math-only\"\n#endif\n#ifdef {name} /* clang has no use for it. */\n#endif"
        )
    })
}

/// A space and the name of a macro for the last option of an `optimize` attribute. See [`WIDER_TARGET_MISROUNDS`].
fn trapping_option(support: &Support) -> String {
    let text = |name: &str| {
        format!(
            "#if {WIDER_TARGET_MISROUNDS}\n#define {name} , \"trapping-math\"\n#else\n#define {name}\n#endif\n\
             #ifdef {name} /* clang has no use for it. */\n#endif"
        )
    };
    format!(" {}", support.define("TRAPPING", text))
}

/// The name of a macro that gives up if clang fuses in spite of its pragma, as it does under `-ffp-contract=fast`. No
/// macro shows that option. The product is inexact, so only a fused subtraction leaves anything.
fn fusing_test(support: &Support) -> String {
    support.define("UNLESS_FUSED", |name| {
        format!(
            "#define {name} {{ double $a = 1.1, $b = 1.1, $c; __asm__(\"\" : \"+x\"($a), \"+x\"($b)); \\\n    \
             $c = $b * $b; __asm__(\"\" : \"+x\"($c)); if ($a * $a - $c != 0) return 0; }}"
        )
        .replace('$', &support.prefix)
    })
}
