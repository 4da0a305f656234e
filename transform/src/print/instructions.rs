//! The vector types, and the small functions for instructions and other operations that C has no operator for.
//!
//! A rule's C may use these placeholders, where `x` is an operand's letter or `r` for the result:
//!
//! | Placeholder | Text |
//! | --- | --- |
//! | `${x}`, `${x.element}`, `${x.lanes}` | Its type, the type of a lane, and the number of lanes |
//! | `${x.mask}` | The vector of signed integers with the same lanes |
//! | `${x.register}`, `${x.bits}` | The vector type that x86's built-in functions take for it, and the size of that |
//! | `${x.bytes}`, `${x.longs}` | The vectors of `char` and of `long` that have its size |
//! | `${x.suffix}` | x86's letter for a lane: `b`, `w`, `d` or `q`, or `s` or `d` for floating point |
//! | `${x.arrangement}`, `${x.half}` | NEON's name for its lanes, such as `8h`, and for half of them |
//! | `${x.libm}` | The suffix of the library's functions for a lane: `f`, nothing or `l` |
//! | `${x.largest}` | The greatest signed integer as large as a lane |
//! | `${constraint}` | The target's constraint for a vector register |
//! | `${is_vex}` | For an `#if`: whether x86 instructions take the encoding of AVX |

use super::{Support, list};
use crate::ir::Type;
use crate::targets::{NARROWEST_REGISTER, Rule, Spelling, Target};
use crate::types::{DataModel, Scalar};

/// Defines each type and function on first use, and gives its name.
#[derive(Clone, Copy)]
pub struct Definitions<'a> {
    pub support: &'a Support,
    pub model: &'a DataModel,
}

/// What a function takes or gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    Value(Type),
    Source,
    Destination,
}

impl Definitions<'_> {
    /// A vector is only as aligned as its elements. A truth value is an `int`, as C's comparisons are.
    pub fn ty(self, ty: Type) -> String {
        if !ty.is_vector() {
            return if ty.scalar == Scalar::Bool { Scalar::Int } else { ty.scalar }.spelling().into();
        }
        self.support.define(&ty.to_string(), |name| {
            let (element, bytes, alignment) = (ty.scalar.spelling(), ty.bytes(self.model), self.model.bytes(ty.scalar));
            format!("typedef {element} {name} __attribute__((__vector_size__({bytes}), __aligned__({alignment})));")
        })
    }

    pub fn splat(self, ty: Type) -> String {
        let body = || format!("return (${{r}}){{{}}};", list((0..ty.lanes).map(|_| "$a")));
        self.function("splat", "", Some(ty), &[Parameter::Value(ty.scalar.into())], body)
    }

    /// The function takes a vector, the number of a lane, and its new value.
    pub fn insert(self, ty: Type) -> String {
        let parameters = [ty, Scalar::Int.into(), ty.scalar.into()].map(Parameter::Value);
        self.function("with_lane", "", Some(ty), &parameters, || "$a[$b] = $c;\nreturn $a;".into())
    }

    pub fn shuffle(self, ty: Type, lanes: &[u32]) -> String {
        let unit = lanes.iter().position(|&lane| lane >= ty.lanes).filter(|&unit| lanes[unit] == ty.lanes + lanes[0]);
        let is_zip = unit.is_some_and(|unit| lanes.get(2 * unit).is_none_or(|&next| next == lanes[0] + unit as u32));
        let verb = if !is_zip {
            "shuffle"
        } else if lanes[0] == 0 {
            "zip_low"
        } else {
            "zip_high"
        };
        let lanes = list(lanes);
        self.function(verb, &lanes, Some(ty), &[Parameter::Value(ty); 2], || {
            format!(
                "#ifdef __clang__\nreturn __builtin_shufflevector($a, $b, {lanes});\n\
                 #else\nreturn __builtin_shuffle($a, $b, (${{r.mask}}){{{lanes}}});\n#endif"
            )
        })
    }

    pub fn rule(self, rule: &Rule, result: Option<Type>, parameters: &[Parameter]) -> String {
        let asm = |text: &str, last: &str| {
            let constraints = std::iter::repeat_n("${constraint}", parameters.len() - 1).chain([last]);
            let inputs = list(constraints.zip('a'..).map(|(input, letter)| format!("\"{input}\"(${letter})")));
            format!("__asm__(\"{text}\" : \"=${{constraint}}\"($r) : {inputs});")
        };
        let assembly = |text: &str, last: &str| format!("${{r}} $r;\n{}\nreturn $r;", asm(text, last));
        // The last operand may be in memory, but clang would then always put it there.
        let from_memory = |text: &str| {
            let [clang, gcc] = ["${constraint}", "${constraint}m"].map(|last| asm(text, last));
            format!("${{r}} $r;\n#ifdef __clang__\n{clang}\n#else\n{gcc}\n#endif\nreturn $r;")
        };
        // AT&T's syntax has the operands in the opposite order to Intel's.
        let vex = || {
            let operands = || (0..=parameters.len()).map(|number| format!("%{number}"));
            format!("{} {{{}|{}}}", rule.name, list(operands().rev()), list(operands()))
        };
        self.function(rule.name, "", result, parameters, || match rule.spelling {
            Spelling::Vex => from_memory(&vex()),
            Spelling::Sse if self.is_vex() => from_memory(&format!("v{}", vex())),
            // The build's flags decide the encoding, since mixing the two is slow.
            Spelling::Sse => {
                let (last, inputs) =
                    if parameters.len() == 1 { (1, "\"x\"($a)") } else { (2, "\"0\"((${r})$a), \"x\"($b)") };
                let asm = |text: &str| format!("__asm__(\"{text}\" : \"=x\"($r) : {inputs});");
                let (new, old) =
                    (asm(&format!("v{}", vex())), asm(&format!("{} {{%{last}, %0|%0, %{last}}}", rule.name)));
                format!("${{r}} $r;\n#ifdef __AVX__\n{new}\n#else\n{old}\n#endif\nreturn $r;")
            }
            Spelling::VexWidening => format!(
                "#ifdef __clang__\nreturn __builtin_convertvector($a, ${{r}});\n#else\n{}\n#endif",
                assembly(&vex(), "${constraint}m")
            ),
            Spelling::Neon => {
                let letters = std::iter::once('r').chain('a'..).take(1 + parameters.len());
                let operands = letters.enumerate().map(|(at, letter)| format!("%{at}.${{{letter}.arrangement}}"));
                let mnemonic = rule.name.split_once('_').map_or(rule.name, |(mnemonic, _)| mnemonic);
                assembly(&format!("{mnemonic} {}", list(operands)), "${constraint}")
            }
            Spelling::C(body) => body.into(),
        })
    }

    /// Whether an x86 target has the three-operand encoding, whatever the build's flags.
    fn is_vex(self) -> bool {
        Target::of(self.support.settings.isa).register_bytes > NARROWEST_REGISTER
    }

    /// `variant` tells apart the functions that have the same verb and types.
    fn function(
        self,
        verb: &str,
        variant: &str,
        result: Option<Type>,
        parameters: &[Parameter],
        body: impl FnOnce() -> String,
    ) -> String {
        let values = parameters.iter().filter_map(|it| if let Parameter::Value(ty) = it { Some(*ty) } else { None });
        let types: Vec<_> = result.into_iter().chain(values).collect();
        let subject = types.iter().find(|ty| ty.is_vector()).unwrap_or(&types[0]);
        self.support.define_variant(&format!("{verb}_{subject}"), &format!("{variant}{parameters:?}"), |name| {
            let declaration = |(parameter, letter): (&Parameter, char)| match parameter {
                Parameter::Value(ty) => format!("{} ${letter}", self.ty(*ty)),
                Parameter::Source => format!("const void *${letter}"),
                Parameter::Destination => format!("void *${letter}"),
            };
            let target = self.support.target_attribute().filter(|_| subject.is_vector());
            let start = Support::inline(&target.map_or(String::new(), |target| format!(", {target}")));
            let head = format!(
                "{} {name}({})",
                result.map_or("void".into(), |ty| self.ty(ty)),
                list(parameters.iter().zip('a'..).map(declaration))
            );
            let body = body();
            let indented =
                |line: &str| if line.starts_with('#') { format!("{line}\n") } else { format!("    {line}\n") };
            let text = match body.contains('\n') {
                true => format!("{start}\n{head}\n{{\n{}}}", body.lines().map(indented).collect::<String>()),
                false => format!("{start}\n{head} {{ {body} }}"),
            };
            self.filled(&text, result, parameters)
        })
    }

    fn filled(self, template: &str, result: Option<Type>, parameters: &[Parameter]) -> String {
        let mut pieces = template.split('$');
        let start = pieces.next().map(String::from);
        let filled = pieces.map(|piece| match piece.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some((placeholder, rest)) => self.placeholder(placeholder, result, parameters) + rest,
            // An immediate operand in assembly.
            None if piece.starts_with(|first: char| first.is_ascii_digit()) => format!("${piece}"),
            None => format!("{}{piece}", self.support.prefix),
        });
        start.into_iter().chain(filled).collect()
    }

    fn placeholder(self, placeholder: &str, result: Option<Type>, parameters: &[Parameter]) -> String {
        let (subject, property) = placeholder.split_once('.').unwrap_or((placeholder, ""));
        let ty = match (subject.as_bytes(), result) {
            (b"constraint", _) => return Target::of(self.support.settings.isa).constraint.into(),
            (b"is_vex", _) => return if self.is_vex() { "1" } else { "defined __AVX__" }.into(),
            (b"r", Some(ty)) => ty,
            (&[letter], _) => match parameters.get(usize::from(letter.wrapping_sub(b'a'))) {
                Some(Parameter::Value(ty)) => *ty,
                _ => panic!("a rule asks for the type of `{subject}`, which is none of its values"),
            },
            _ => panic!("a rule has the unknown placeholder `{placeholder}`"),
        };
        let (each, bytes) = (self.model.bytes(ty.scalar), ty.bytes(self.model));
        let (size, register) = (each.ilog2() as usize, bytes.max(NARROWEST_REGISTER));
        let filling = |scalar: Scalar, bytes: u32| self.ty(Type { scalar, lanes: bytes / self.model.bytes(scalar) });
        match property {
            "" => self.ty(ty),
            "element" => ty.scalar.spelling().into(),
            "lanes" => ty.lanes.to_string(),
            "mask" => self.ty(ty.bits(self.model)),
            "register" => filling([Scalar::Char, Scalar::Short, Scalar::Int, Scalar::LongLong][size], register),
            "bits" => (8 * register).to_string(),
            "bytes" => filling(Scalar::Char, bytes),
            "longs" => filling(Scalar::Long, bytes),
            "suffix" if ty.is_float() => String::from(if ty.scalar == Scalar::Float { "s" } else { "d" }),
            "suffix" => ["b", "w", "d", "q"][size].into(),
            "arrangement" | "half" => {
                format!("{}{}", ty.lanes >> u8::from(property == "half"), ["b", "h", "s", "d"][size])
            }
            "libm" => match ty.scalar {
                Scalar::Float => "f".into(),
                Scalar::LongDouble => "l".into(),
                _ => String::new(),
            },
            "largest" => format!("{:#x}", self.model.range(Scalar::signed_of(each)).1),
            _ => panic!("a rule has the unknown placeholder `{placeholder}`"),
        }
    }
}
