//! The definitions that generated functions share, collected as they are needed.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::settings::Settings;
use crate::types::Scalar;

pub struct Support {
    pub prefix: String,
    pub settings: Settings,
    /// The text of each definition, after those that it uses.
    definitions: RefCell<Vec<String>>,
    /// For each stem, the variants that have been defined.
    variants: RefCell<FxHashMap<String, Vec<String>>>,
}

impl Support {
    pub fn new(prefix: &str, settings: Settings) -> Self {
        Self { prefix: prefix.into(), settings, definitions: RefCell::default(), variants: RefCell::default() }
    }

    pub fn text(&self) -> String {
        self.definitions.borrow().iter().map(|text| format!("{text}\n")).collect()
    }

    /// The full name of a definition, which `write` makes from that name on first use. Its prefix is in capitals, so
    /// that no local variable can hide it.
    pub fn define(&self, stem: &str, write: impl FnOnce(&str) -> String) -> String {
        self.define_variant(stem, "", write)
    }

    /// As [`Self::define`], where one stem has several definitions. Each after the first gets a number.
    pub fn define_variant(&self, stem: &str, variant: &str, write: impl FnOnce(&str) -> String) -> String {
        let mut all = self.variants.borrow_mut();
        let variants = all.entry(stem.into()).or_default();
        let known = variants.iter().position(|known| known == variant);
        let name = match known.unwrap_or(variants.len()) {
            0 => format!("{}{stem}", self.prefix.to_uppercase()),
            number => format!("{}{stem}_{}", self.prefix.to_uppercase(), number + 1),
        };
        if known.is_none() {
            variants.push(variant.into());
            drop(all);
            let text = write(&name);
            self.definitions.borrow_mut().push(text);
        }
        name
    }

    pub fn target_attribute(&self) -> Option<String> {
        let features = self.settings.isa.features(self.settings.fp);
        (!features.is_empty()).then(|| format!("__target__(\"{}\")", features.join(",")))
    }

    /// How the definition of a small function starts. `more` is further attributes, each after a comma.
    pub fn inline(more: &str) -> String {
        format!("static __inline__ __attribute__((__always_inline__, __unused__{more}))")
    }

    /// A function of two `long`s, which `result` calls `$a` and `$b`.
    fn arithmetic(&self, stem: &str, result: &str) -> String {
        self.define(stem, |name| {
            let head = format!("{} long {name}", Self::inline(""));
            format!("{head}(long $a, long $b)\n{{ return {result}; }}").replace('$', &self.prefix)
        })
    }

    /// A function that returns its argument, which the compiler then knows nothing of.
    pub fn hidden(&self, ty: Scalar) -> String {
        let (spelling, place) = (ty.spelling(), if ty == Scalar::LongDouble { 'm' } else { 'r' });
        self.define(&format!("hidden_{}", spelling.replace(' ', "_")), |name| {
            let head = format!("{} {spelling} {name}", Self::inline(""));
            format!("{head}({spelling} $a)\n{{ __asm__(\"\" : \"+{place}\"($a)); return $a; }}")
                .replace('$', &self.prefix)
        })
    }

    /// A function that gives its argument's bits as a number of another type.
    pub fn bitcast(&self, from: Scalar, to: Scalar) -> String {
        let (from, to) = (from.spelling(), to.spelling());
        self.define(&format!("{from}_bits_as_{to}").replace(' ', "_"), |name| {
            let head = format!("{} {to} {name}", Self::inline(""));
            format!("{head}({from} $a)\n{{ {to} $b; __builtin_memcpy(&$b, &$a, sizeof $b); return $b; }}")
                .replace('$', &self.prefix)
        })
    }

    /// A macro that passes a constant through a variable, which a compiler sees through only when it optimises.
    pub fn known(&self) -> String {
        self.define("known", |name| {
            format!("#define {name}($a) __extension__({{ __typeof__($a) $known = ($a); $known; }})")
                .replace('$', &self.prefix)
        })
    }

    /// A macro that is 1 under the compilers that are set, and otherwise 0. `gcc` is gcc 12 and later.
    pub fn is_compiler(&self, clang: bool, gcc: bool) -> String {
        let (stem, test) = match (clang, gcc) {
            (true, true) => ("IS_CLANG_OR_GCC_12", "defined __clang__ || __GNUC__ >= 12"),
            (true, false) => ("IS_CLANG", "defined __clang__"),
            (false, _) => ("IS_GCC_12", "!defined __clang__ && __GNUC__ >= 12"),
        };
        self.define(stem, |name| format!("#if {test}\n#define {name} 1\n#else\n#define {name} 0\n#endif"))
    }

    pub fn min(&self) -> String {
        self.arithmetic("min", "$a < $b ? $a : $b")
    }

    pub fn max(&self) -> String {
        self.arithmetic("max", "$a > $b ? $a : $b")
    }

    /// Division by a positive number, rounded down.
    pub fn floor(&self) -> String {
        self.arithmetic("floor", "$a / $b - ($a % $b < 0)")
    }
}
