//! The frame of the generated function: its attributes and arguments.

use std::collections::HashSet;

use super::Emitter;
use super::scope::Scope;
use super::writer::Writer;
use crate::geometry::Var;
use crate::lower::Purpose;
use crate::model::Role;
use crate::target::{Fp, Isa};

/// They concern code that this size never reaches, or repeat what the compiler says of the original.
const SILENCED: [&str; 12] = [
    "array-bounds",
    "cast-align",
    "declaration-after-statement",
    "float-equal",
    "overflow",
    "pedantic",
    "tautological-compare",
    "type-limits",
    "uninitialized",
    "unused-but-set-variable",
    "unused-parameter",
    "unused-variable",
];
const SILENCED_IN_CLANG: [&str; 2] = ["unknown-warning-option", "self-assign"];
const SILENCED_IN_GCC: [&str; 4] =
    ["aggressive-loop-optimizations", "maybe-uninitialized", "psabi", "stringop-overflow"];

impl Emitter<'_> {
    pub(super) fn function(mut self, name: &str, arguments_type: &str, purpose: Purpose) -> Result<String, String> {
        let (arguments, lap) = (self.names.kept("(arguments)"), self.names.kept("(lap)"));
        let mut scope = Scope { context: self.kernel.context.clone(), ..Scope::default() };
        for (param, number) in self.kernel.params.iter().zip(0..) {
            scope.names.insert(Var::Param(number), self.names.fresh(&param.name));
        }
        for (var, _) in &self.lowered.store.derived {
            scope.names.insert(*var, self.names.fresh("extent"));
        }
        self.arrays = self.lowered.store.arrays.iter().map(|storage| self.names.fresh(&storage.name)).collect();

        for (var, value) in &self.lowered.store.derived {
            let value = self.formula(&scope, |formulas| formulas.bound(value));
            self.out.line(format!("const long {} = {value};", scope.names[var]));
        }
        self.decline_small_calls(&scope);
        let scratch = self.allocate(&scope);
        self.block(&self.lowered.body, &scope)?;
        scratch.iter().for_each(|scratch| self.out.line(format!("__builtin_free({scratch});")));
        self.out.line("return 1;");

        let unpacking = self.unpacking(&arguments, &scope);
        let lap = if purpose == Purpose::Trial { format!(", void (*{lap})(int)") } else { String::new() };
        let signature = format!("static int {name}(const struct {arguments_type} *{arguments}{lap})");
        Ok(self.framed(&signature, &(unpacking + &self.out.text)))
    }

    /// Declarations of the arguments that the body uses.
    fn unpacking(&self, arguments: &str, scope: &Scope) -> String {
        let used: HashSet<&str> = self.out.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let (prefix, mut out) = (&self.support.prefix, Writer::inside_function());
        for (param, number) in self.kernel.params.iter().zip(0..) {
            let name = &scope.names[&Var::Param(number)];
            if used.contains(name.as_str()) {
                let (ty, cast) = if param.role == Role::Index { ("long", "(long)") } else { (param.ty.spelling(), "") };
                out.line(format!("const {ty} {name} = {cast}{arguments}->{prefix}p{number};"));
            }
        }
        for (number, (array, name)) in self.kernel.arrays.iter().zip(&self.arrays).enumerate() {
            if array.memory().is_some() && used.contains(name.as_str()) {
                let ty = match (array.has_table(), array.written) {
                    (true, _) => "void *const".into(),
                    (false, true) => array.element.spelling().into(),
                    (false, false) => format!("const {}", array.element.spelling()),
                };
                out.line(format!("{ty} *const {name} = {arguments}->{prefix}a{number};"));
            }
        }
        out.text
    }

    fn framed(&self, signature: &str, body: &str) -> String {
        let settings = self.support.settings;
        let (fused, contract) = if self.fp() == Fp::Exact { ("", "off") } else { ("_FUSED", "fast") };
        let (vectorized, vectorizer) = match self.lowered.options.is_autovectorized {
            true => ("_VECTORIZED", ", \"tree-loop-vectorize\", \"vect-cost-model=dynamic\""),
            false => ("", ""),
        };
        let target = self.support.target_attribute().map_or(String::new(), |target| format!(", {target}"));
        let width = if settings.isa == Isa::Avx512 { ", __min_vector_width__(512)" } else { "" };
        let ignore = |warnings: &[&str]| -> String {
            warnings
                .iter()
                .map(|warning| format!("_Pragma(\"GCC diagnostic ignored \\\"-W{warning}\\\"\") \\\n"))
                .collect()
        };
        let quiet = self.support.define("QUIET", |name| {
            format!(
                "#ifdef __clang__\n#define {name} \\\n{}{name}_ALL\n\
                 #else\n#define {name} {name}_ALL\n#endif\n#define {name}_ALL \\\n{}",
                ignore(&SILENCED_IN_CLANG),
                ignore(&[&SILENCED[..], &SILENCED_IN_GCC].concat()).trim_end_matches(['\\', '\n', ' '])
            )
        });
        let attributes = self.support.define(&format!("FAST{fused}{vectorized}"), |name| {
            // `noipa` makes it compile as it did when it was timed. Without that, gcc 12 can also take a function whose
            // addresses it has strength-reduced for one that writes nothing.
            // Temporary expression replacement would sink unrolled sums past their loads, and spill those.
            let optimize = format!("__optimize__(\"fp-contract={contract}\", \"no-tree-ter\"{vectorizer})");
            format!(
                "#ifdef __clang__\n#define {name} __attribute__((__noinline__{target}{width}))\n\
                 #define {name}_ARITHMETIC _Pragma(\"clang fp contract({contract})\")\n\
                 #else\n#define {name} __attribute__((__noipa__{target}, {optimize}))\n#define {name}_ARITHMETIC\n#endif"
            )
        });
        format!(
            "#pragma GCC diagnostic push\n{quiet}\n{attributes} {signature}\n{{\n    {attributes}_ARITHMETIC\n{body}}}\n\
             #pragma GCC diagnostic pop\n"
        )
    }
}
