//! The attributes and pragmas that give part of a file other options than the command's.

use std::collections::HashMap;

use super::extent::{DeclarationExtent, after_attribute, is_name};
use super::lexer::{TokenKind, tokens, unquote, words};
use super::options::CompilerOptions;
use super::source::DirectiveKind;
use super::stream::{FileClass, TokenStream, span};
use super::{PreprocessedFile, Unit};
use crate::ast::{Function, Span};
use crate::flags::Dialect;

/// The attributes that [`attribute`] reads, and that change only a function's options.
pub const OPTION_ATTRIBUTES: [&str; 3] = ["optimize", "target", "target_clones"];

/// One option that an attribute or a pragma sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    /// The equivalent command-line option.
    pub option: String,
    /// The attribute or pragma, for messages.
    pub written: String,
    /// The only compiler that obeys the override, or `None` if both do.
    pub only: Option<Dialect>,
}

/// The overrides that pragmas push, save and restore. A state is the index of its newest entry.
#[derive(Default)]
struct OverrideStack {
    entries: Vec<PushedOverride>,
    saved: Vec<Option<usize>>,
    /// Each token at which the state changes, with the new state.
    changes: Vec<(usize, Option<usize>)>,
}

struct PushedOverride {
    setting: Override,
    /// The token of the pragma.
    token: usize,
    previous_state: Option<usize>,
}

impl OverrideStack {
    fn state(&self) -> Option<usize> {
        self.changes.last().and_then(|&(_, state)| state)
    }

    fn add(&mut self, token: usize, overrides: Vec<Override>) {
        for each in overrides {
            self.entries.push(PushedOverride { setting: each, token, previous_state: self.state() });
            self.changes.push((token, Some(self.entries.len() - 1)));
        }
    }

    fn save(&mut self) {
        self.saved.push(self.state());
    }

    fn restore(&mut self, token: usize) {
        let state = self.saved.pop().flatten();
        if state != self.state() {
            self.changes.push((token, state));
        }
    }

    /// The entries in force at a token, newest first.
    fn entries_at(&self, token: usize) -> impl Iterator<Item = &PushedOverride> {
        let last = self.changes[..self.changes.partition_point(|&(at, _)| at <= token)].last();
        let entry = |state: Option<usize>| self.entries.get(state?);
        std::iter::successors(last.and_then(|&(_, state)| entry(state)), move |later| entry(later.previous_state))
    }

    /// The overrides in force at a token, oldest first.
    fn at(&self, token: usize) -> Vec<&Override> {
        let mut all: Vec<_> = self.entries_at(token).map(|entry| &entry.setting).collect();
        all.reverse();
        all
    }
}

#[derive(Default)]
pub struct Overrides {
    by_function: HashMap<String, Vec<Override>>,
    /// The overrides from `#pragma GCC optimize` and `#pragma GCC target`.
    gcc_options: OverrideStack,
    /// The overrides from `#pragma clang attribute`.
    clang_attributes: OverrideStack,
    /// The overrides from `#pragma clang optimize off`.
    clang_level: OverrideStack,
    /// The overrides from floating-point pragmas, which end with their block.
    arithmetic: OverrideStack,
}

impl Overrides {
    /// Collects the overrides of a unit. `options` are those of the command line.
    pub fn read(stream: &TokenStream, extents: &[DeclarationExtent], options: &CompilerOptions) -> Self {
        let mut this = Self::default();
        for token in 0..stream.tokens.len() {
            match (stream.pragma(token), stream.text(token)) {
                (Some(text), _) => this.follow(token, text, options),
                (_, "{") => this.arithmetic.save(),
                (_, "}") => this.arithmetic.restore(token),
                _ => {}
            }
        }
        for head in extents.iter().map(|extent| extent.head) {
            let lists = stream.outermost(head).filter_map(|token| Some(span(token, after_attribute(stream, token)?)));
            let overrides: Vec<_> = lists.flat_map(|list| attributes(&stream.spell(list))).collect();
            let names = stream.outermost(head).filter(|&token| is_name(stream, token) && !overrides.is_empty());
            for name in names.filter(|&name| stream.text(name + 1) == "(") {
                this.by_function.entry(stream.text(name).into()).or_default().extend(overrides.iter().cloned());
            }
        }
        this
    }

    fn follow(&mut self, token: usize, text: &str, options: &CompilerOptions) {
        let written = |each: Override| Override { written: format!("`#pragma {text}`"), ..each };
        match words(text).collect::<Vec<_>>()[..] {
            ["GCC", "optimize" | "target", ..] => {
                let for_gcc = |each| Override { only: Some(Dialect::Gcc), ..written(each) };
                self.gcc_options.add(token, attributes(text).into_iter().map(for_gcc).collect());
            }
            ["GCC", "push_options"] => self.gcc_options.save(),
            ["GCC", "pop_options"] => self.gcc_options.restore(token),
            ["GCC", "reset_options"] => self.gcc_options.changes.push((token, None)),
            ["clang", "attribute", "pop"] | ["clang", "attribute", _, "pop"] => self.clang_attributes.restore(token),
            ["clang", "attribute", ref rest @ ..] => {
                if rest.iter().take(2).any(|word| *word == "push") {
                    self.clang_attributes.save();
                }
                let for_clang = |each| Override { only: Some(Dialect::Clang), ..written(each) };
                self.clang_attributes.add(token, attributes(text).into_iter().map(for_clang).collect());
            }
            ["clang", "optimize", "off"] => self.clang_level.add(token, vec![for_clang("-O0", text)]),
            ["clang", "optimize", "on"] => self.clang_level.changes.push((token, None)),
            ["STDC", "FP_CONTRACT", "DEFAULT"] => {
                let usual = format!("-ffp-contract={}", options.value("-ffp-contract=").unwrap_or("on"));
                self.arithmetic.add(token, vec![for_clang(&usual, text)]);
            }
            ["float_control", "pop"] => self.arithmetic.restore(token),
            ref all => {
                if matches!(all, ["float_control", .., "push"]) {
                    self.arithmetic.save();
                }
                self.arithmetic.add(token, arithmetic(all).into_iter().map(|it| for_clang(&it, text)).collect());
            }
        }
    }
}

fn for_clang(option: &str, pragma: &str) -> Override {
    Override { option: option.into(), written: format!("`#pragma {pragma}`"), only: Some(Dialect::Clang) }
}

/// Whether a pragma is one of those that [`Overrides`] follows to the end of its block.
pub fn is_arithmetic_pragma(text: &str) -> bool {
    matches!(words(text).take(2).collect::<Vec<_>>()[..], ["STDC" | "float_control", _] | ["clang", "fp"])
}

/// Whether a pragma may change the options of the functions that follow it.
pub fn is_option_pragma(text: &str) -> bool {
    let start: Vec<_> = words(text).take(2).collect();
    is_arithmetic_pragma(text)
        || matches!(start[..], ["GCC" | "clang", "optimize" | "target" | "attribute" | "pop_options" | "reset_options"])
}

/// The options that are equivalent to a floating-point pragma with these words.
fn arithmetic(words: &[&str]) -> Vec<String> {
    let switch = |name: &str, state: &str| format!("-f{}{name}", if state == "on" { "" } else { "no-" });
    let exceptions = |is_strict| format!("-ffp-exception-behavior={}", if is_strict { "strict" } else { "ignore" });
    let clause = |clause: &[&str]| match *clause {
        ["contract", mode] => Some(format!("-ffp-contract={mode}")),
        ["reassociate", state] => Some(switch("associative-math", state)),
        ["reciprocal", state] => Some(switch("reciprocal-math", state)),
        ["exceptions", mode] => Some(exceptions(mode == "strict")),
        ["eval_method", method] => Some(format!("-ffp-eval-method={method}")),
        _ => None,
    };
    match *words {
        ["STDC", "FP_CONTRACT", "OFF"] => vec!["-ffp-contract=off".into()],
        ["STDC", "FP_CONTRACT", _] => vec!["-ffp-contract=on".into()],
        ["STDC", "FENV_ACCESS", state] => vec![exceptions(state == "ON")],
        ["STDC", "FENV_ROUND", mode] => vec![exceptions(mode != "FE_DYNAMIC")],
        ["clang", "fp", ref clauses @ ..] => clauses.chunks(2).filter_map(clause).collect(),
        ["float_control", "precise", "off", ..] => vec!["-ffast-math".into(), "-ffp-contract=fast".into()],
        ["float_control", "precise", ..] => vec!["-fno-fast-math".into(), "-ffp-contract=on".into()],
        ["float_control", "except", ref rest @ ..] => vec![exceptions(rest.first() != Some(&"off"))],
        _ => Vec::new(),
    }
}

/// The overrides in a list of attributes, or in a pragma that is written like one.
fn attributes(text: &str) -> Vec<Override> {
    let all: Vec<_> = tokens(text).collect();
    let mut overrides = Vec::new();
    for (at, name) in all.iter().map(|word| word.trim_matches('_')).enumerate() {
        let rest = all[at + 1..].iter().take_while(|token| **token != ")");
        let argument = |token: &&str| match unquote(token) {
            Some(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            None => token.replace('(', ""),
        };
        let arguments = || rest.clone().map(argument).collect::<String>();
        overrides.extend(attribute(name, arguments));
    }
    overrides
}

fn attribute(name: &str, arguments: impl Fn() -> String) -> Vec<Override> {
    let plain = |option: &str, only| vec![Override { option: option.into(), written: format!("`{name}`"), only }];
    let each = |option: fn(&str) -> String, only| {
        let one = |item: &str| Override { option: option(item), written: format!("`{name}(\"{item}\")`"), only };
        arguments().split(',').map(str::trim).filter(|item| !item.is_empty()).map(one).collect()
    };
    match name {
        "optimize" => each(optimize_option, Some(Dialect::Gcc)),
        "target" | "target_clones" => each(|item| format!("-m{item}"), None),
        "optnone" => plain("-O0", Some(Dialect::Clang)),
        "no_builtin" => plain("-fno-builtin", Some(Dialect::Clang)),
        "interrupt" | "no_caller_saved_registers" => plain("-mgeneral-regs-only", None),
        _ => Vec::new(),
    }
}

fn optimize_option(item: &str) -> String {
    match item.as_bytes() {
        [b'-', ..] => item.into(),
        [b'O', ..] => format!("-{item}"),
        [b'0'..=b'9', ..] | [b's'] => format!("-O{item}"),
        _ => format!("-f{item}"),
    }
}

impl Unit {
    /// The overrides in force at a token of a function. Of two that disagree, the later wins.
    pub(crate) fn overrides_at(&self, function: &Function, token: usize) -> Vec<&Override> {
        let Overrides { by_function, gcc_options, clang_attributes, clang_level, arithmetic } = &self.overrides;
        let whole = [gcc_options, clang_attributes, clang_level].into_iter().flat_map(|it| it.at(function.span.start));
        whole.chain(by_function.get(&function.name).into_iter().flatten()).chain(arithmetic.at(token)).collect()
    }

    /// Whether an attribute gives a function this option.
    pub(crate) fn has_own_option(&self, function: &str, option: &str) -> bool {
        self.overrides.by_function.get(function).into_iter().flatten().any(|it| it.option == option)
    }

    /// A pragma from outside the main file that is in force at a token. Another unit may include the file without it.
    pub(crate) fn includers_pragma(&self, token: usize) -> Option<&str> {
        let Overrides { gcc_options, clang_attributes, arithmetic, .. } = &self.overrides;
        let mut entries = [gcc_options, clang_attributes, arithmetic].into_iter().flat_map(|it| it.entries_at(token));
        let foreign = entries
            .find(|entry| self.is_included() && self.input.stream.file_class(entry.token) != FileClass::MainFile);
        foreign.map(|entry| entry.setting.written.as_str())
    }

    /// The first token of some code, and each later one at which the overrides change.
    pub(crate) fn override_changes(&self, code: Span) -> impl Iterator<Item = usize> {
        let changes = self.overrides.arithmetic.changes.iter().map(|&(token, _)| token);
        std::iter::once(code.start).chain(changes.filter(move |&token| code.contains(token) && token + 1 < code.end))
    }
}

impl PreprocessedFile {
    /// Whether, in this build or another, a pragma of the user's may apply to functions that follow it.
    pub(super) fn has_option_pragmas(&self) -> bool {
        let stream = &self.stream;
        let mut compiled = (0..stream.tokens.len()).filter(|&token| {
            stream.kind(token) == TokenKind::Pragma && stream.file_class(token) != FileClass::SystemHeader
        });
        compiled.any(|token| stream.pragma(token).is_some_and(is_option_pragma))
            || self.sources().any(|source| {
                let mut pragmas = source.directives.iter().filter(|it| it.kind == DirectiveKind::Pragma);
                pragmas.any(|pragma| is_option_pragma(&source.spell(pragma.operands())))
            })
    }
}
