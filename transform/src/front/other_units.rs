//! Reads other C files of a project after the main file, as one unit, so that its nests can inline their functions.
//!
//! C gives a file another meaning there if the files share a macro, a pragma or a `static` name. Such a file is refused.
//!
//! Reading the other file after the caller reuses the whole front end, and a comparison with that file read alone shows
//! whether it means the same there.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::extent::{self, DeclarationExtent};
use super::identity::UnitIdentity;
use super::lexer::{TokenKind, unquote, words};
use super::stream::{FileClass, FileKind, OTHER_UNITS_MARK, TokenStream, span};
use super::{FrontError, Preprocessor, Unit, preprocess, read_headers, walk};
use crate::ast::{Callee, ExprKind, Function, FunctionId, Span, Storage, VarId};
use crate::front::source::SourceBuffer;

/// A C file of the same program.
pub(crate) struct OtherUnit {
    /// Its path from the main file's folder.
    pub name: String,
    pub identity: UnitIdentity,
    /// Its own tokens, and those of the headers that no earlier file has included.
    tokens: Span,
}

/// Why a file would not mean the same after the main file as it does alone.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JoinError {
    #[error("the other files' macros or headers change `{0}`")]
    ChangedDeclaration(String),
    #[error("`#pragma {0}` would reach from one file into another")]
    Pragma(String),
    #[error("`{0}` is `static` in one of the files, and another uses that name")]
    SharedName(String),
    #[error("each file has its own `{0}`, which a header declares `static`")]
    VariableInHeader(String),
    #[error("a flag defines the macro `{0}` with parameters, and a change to that could not be noticed")]
    FunctionLikeFlag(String),
}

/// The text of the main file, followed by the others. `names` are their paths from its folder.
pub fn joined(source: &[u8], names: &[String]) -> Vec<u8> {
    let includes: String = names.iter().map(|name| include(name)).collect();
    [source, format!("\n\n#line 1 {OTHER_UNITS_MARK}\n{includes}").as_bytes()].concat()
}

fn include(name: &str) -> String {
    format!("#include \"{name}\"\n")
}

/// Preprocesses any text for the main file with the others after it.
struct Joining<'a> {
    cpp: &'a dyn Preprocessor,
    names: &'a [String],
}

impl Preprocessor for Joining<'_> {
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        self.cpp.preprocess(&joined(text, self.names))
    }

    fn read_header(&self, path: &Path) -> Option<Vec<u8>> {
        self.cpp.read_header(path)
    }

    fn options(&self) -> Vec<String> {
        self.cpp.options()
    }

    fn fuses(&self) -> bool {
        self.cpp.fuses()
    }
}

impl Unit {
    /// As [`Self::parse`], with the functions of other files. The [`joined`] text must be valid C.
    pub(crate) fn parse_with(
        path: &Path,
        source: Vec<u8>,
        cpp: &dyn Preprocessor,
        names: &[String],
    ) -> Result<Self, FrontError> {
        let mut unit = Self::parse(path, FileKind::Compiled, source, &Joining { cpp, names })?;
        let stream = &unit.input.stream;
        let declarations: HashSet<_> = unit.declarations.iter().map(|&it| spelled(stream, it)).collect();
        let starts = stream.other_units.iter().map(|&(token, _)| token);
        let ends = starts.clone().skip(1).chain([stream.tokens.len()]);
        let mut others = Vec::new();
        for (name, (start, end)) in names.iter().zip(starts.zip(ends)) {
            let refused = |cause| FrontError::CannotJoin { file: name.clone(), cause };
            let mut alone = preprocess(&unit.input.path, FileKind::Compiled, include(name).as_bytes(), cpp, 1)?;
            alone.pair_brackets().map_err(|_| refused(JoinError::ChangedDeclaration(name.clone())))?;
            let own = require_declarations(&alone, &declarations).map_err(refused)?;
            unit.require_no_pragma(end).map_err(refused)?;
            unit.require_own_names(span(start, end), &own).map_err(refused)?;
            let files = read_headers(&alone, cpp);
            let identity = UnitIdentity::of(files.values(), &alone.macros, &unit.options).map_err(refused)?;
            others.push(OtherUnit { name: name.clone(), identity, tokens: span(start, end) });
        }
        unit.others = others;
        Ok(unit)
    }

    /// What [`OtherUnit::identity`] is for the main file, when another file reads it.
    pub(crate) fn identity(&self) -> Result<UnitIdentity, JoinError> {
        let own = SourceBuffer::new(self.source().into());
        UnitIdentity::of(
            [&own].into_iter().chain(self.input.headers.values()),
            &self.input.stream.macros,
            &self.options,
        )
    }

    /// The other file that has a token, if one does.
    pub(crate) fn other_unit_at(&self, token: usize) -> Option<&OtherUnit> {
        self.others.iter().find(|other| other.tokens.contains(token))
    }

    /// The functions of no file that was read, which these call directly or through the unit's own.
    pub(crate) fn unknown_callees(&self, mut pending: Vec<FunctionId>) -> HashSet<&str> {
        let (mut seen, mut names) = (HashSet::new(), HashSet::new());
        while let Some(function) = pending.pop() {
            if seen.insert(function) {
                walk::expressions(&self[function].body, &mut |expr| match &expr.kind {
                    ExprKind::Call(Callee::Defined(callee), _) => pending.push(*callee),
                    ExprKind::Call(Callee::Unknown(name), _) => drop(names.insert(name.as_str())),
                    _ => {}
                });
            }
        }
        names
    }

    /// Fails if a pragma at file scope, before the token `end`, may apply to what follows it.
    fn require_no_pragma(&self, end: usize) -> Result<(), JoinError> {
        let stream = &self.input.stream;
        let gaps = self.declarations.iter().scan(0, |start, it| Some(std::mem::replace(start, it.end)..it.start));
        let tokens = gaps.flatten().filter(|&at| at < end && stream.file_class(at) != FileClass::SystemHeader);
        let is_remark = |text: &&str| {
            let first: Vec<_> = words(text).take(2).collect();
            matches!(first[..], ["once" | "message" | "nestune", ..] | ["GCC" | "clang", "diagnostic"])
        };
        let mut pragmas = tokens.filter_map(|token| stream.pragma(token)).filter(|text| !is_remark(text));
        pragmas.next().map_or(Ok(()), |text| Err(JoinError::Pragma(text.into())))
    }

    /// Fails if a name in another file's tokens means an object or a function that is private to an earlier file.
    /// `own` has that file's declarations when it is read alone.
    fn require_own_names(&self, tokens: Span, own: &HashSet<Vec<&str>>) -> Result<(), JoinError> {
        let stream = &self.input.stream;
        let is_in_c_file = |token: usize| {
            stream.file_class(token) == FileClass::MainFile
                || stream.tokens.get(token).is_some_and(|it| stream.other_units.iter().any(|unit| unit.1 == it.file))
        };
        // A header that both files include gives each its own copy of a `static` name.
        let is_in_both = |token: usize| {
            let declaration = self.declarations.get(self.declarations.partition_point(|it| it.end <= token));
            !is_in_c_file(token) && declaration.is_some_and(|&it| own.contains(&spelled(stream, it)))
        };
        let is_earlier = |token: usize| token < tokens.start && stream.file_class(token) != FileClass::SystemHeader;
        let mut private = HashMap::new();
        for (id, variable) in (0..).map(VarId).zip(&self.variables) {
            let (at, is_static) =
                (variable.declared.start, matches!(variable.storage, Storage::FileScope | Storage::StaticLocal));
            if !is_static || !is_earlier(at) || self.side_tables.external.contains(&id) {
                continue;
            } else if !is_in_both(at) {
                private.extend((variable.storage == Storage::FileScope).then_some((&*variable.name, Some(id))));
            } else if !variable.is_const {
                return Err(JoinError::VariableInHeader(variable.name.clone()));
            }
        }
        let is_private = |function: &&Function| {
            let at = function.span.start;
            is_earlier(at) && self.linkage(function).is_some_and(|it| it.is_static) && !is_in_both(at)
        };
        private.extend(self.functions.iter().filter(is_private).map(|function| (&*function.name, None)));

        // In a function, a local variable may have the name by right.
        let declarations =
            self.declarations.iter().filter(|&&it| tokens.holds(it) && self.function_at(it.start).is_none());
        let mut used: Vec<&str> = declarations.flat_map(|&it| stream.words(it)).collect();
        for function in self.functions.iter().filter(|function| tokens.holds(function.span)) {
            let locals = self.side_tables.local_names.iter().filter(|&&at| function.span.contains(at));
            let locals: HashSet<_> = locals.map(|&at| stream.text(at)).collect();
            let is_name = |&at: &usize| !matches!(stream.text(at - 1), "." | "->") && !locals.contains(stream.text(at));
            used.extend(function.span.range().filter(is_name).map(|at| stream.text(at)));
            // A block may declare it `extern`.
            walk::expressions(&function.body, &mut |expr| match expr.kind {
                ExprKind::Var(id) if private.get(&*self[id].name) == Some(&Some(id)) => used.push(&self[id].name),
                ExprKind::Call(Callee::Defined(id), _) => used.push(&self[id].name),
                _ => {}
            });
        }
        let shared = used.into_iter().find(|name| private.contains_key(name));
        shared.map_or(Ok(()), |name| Err(JoinError::SharedName(name.into())))
    }
}

/// The user's declarations in a file that was read alone, each of which must be among `known`.
fn require_declarations<'a>(
    alone: &'a TokenStream,
    known: &HashSet<Vec<&str>>,
) -> Result<HashSet<Vec<&'a str>>, JoinError> {
    let is_users = |it: &DeclarationExtent| it.span.range().any(|at| alone.file_class(at) != FileClass::SystemHeader);
    let unchanged = |it: DeclarationExtent| {
        let tokens = Some(spelled(alone, it.span)).filter(|tokens| known.contains(tokens));
        tokens.ok_or_else(|| JoinError::ChangedDeclaration(alone.spell(it.head)))
    };
    extent::file_scope(alone).into_iter().filter(is_users).map(unchanged).collect()
}

/// A header's path is spelled in several ways, so `__FILE__` is put back.
fn spelled(stream: &TokenStream, tokens: Span) -> Vec<&str> {
    let text = |at: usize| {
        let names_file =
            || unquote(stream.text(at)).is_some_and(|it| it == stream.files[stream.tokens[at].file].as_bytes());
        match stream.kind(at) {
            TokenKind::String if names_file() => "__FILE__",
            _ => stream.pragma(at).unwrap_or(stream.text(at)),
        }
    };
    tokens.range().map(text).collect()
}
