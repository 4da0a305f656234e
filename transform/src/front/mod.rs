//! The C front end: from the bytes of a file to typed functions, and from edits back to bytes.
//!
//! The user's compiler preprocesses the file, so its headers and flags mean what they do in their build. Whatever is
//! not understood becomes an `Unsupported` node that covers as little as it can; nothing is guessed.

mod build_checks;
mod confinement;
mod definitions;
mod driver;
mod excerpt;
mod expansion;
mod extent;
mod function_macros;
mod identity;
mod includes;
mod interface;
mod keywords;
mod lexer;
mod limits;
mod loop_macros;
mod macros;
mod options;
mod origins;
mod other_units;
mod overrides;
mod padding;
mod placement;
mod resolve;
mod skipped_code;
mod source;
mod splice;
mod stream;
mod syntax;
#[cfg(test)]
mod tests;
pub(crate) mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::ops::Index;
use std::path::Path;
use std::sync::OnceLock;

pub(crate) use self::build_checks::{AS_IN_HELPER, AS_WRITTEN, BuildCheckError, BuildChecks, TYPE_WORDS};
pub use self::definitions::Definition;
pub use self::driver::{CallSetupError, DriverError};
pub use self::expansion::check_expansion;
use self::function_macros::WrittenOutCall;
pub use self::identity::UnitIdentity;
pub use self::interface::{Linkage, ParameterDimensions};
pub(crate) use self::keywords::is_keyword;
pub use self::lexer::words;
pub(crate) use self::lexer::{quote, tokens, with_words_replaced};
pub(crate) use self::macros::Predefined;
pub(crate) use self::options::{CompilerOptions, FastMath, switch};
pub use self::options::{InheritedOptions, stricter_option};
use self::origins::SourceMap;
use self::other_units::OtherUnit;
pub use self::other_units::{JoinError, joined};
use self::overrides::Overrides;
pub(crate) use self::overrides::{Override, is_arithmetic_pragma};
use self::placement::PlacementCause;
pub(crate) use self::placement::{FirstWord, Placement, PlacementError};
use self::resolve::SideTables;
pub(crate) use self::resolve::{KNOWN, is_correctly_rounded, library_function, library_name, narrower_versions};
use self::source::SourceBuffer;
pub(crate) use self::splice::{Edits, InsertionPoint, Wrap};
pub(crate) use self::stream::FileKind;
use self::stream::{INCLUSION_MARK, TokenStream};
use crate::ast::{Function, FunctionId, Span, VarId, Variable};
use crate::types::{DataModel, Struct, StructId};

/// The user's C preprocessor.
pub trait Preprocessor: Sync {
    /// The output of `cc -E -dD` on `text` with the user's flags, or the diagnostics. Quoted includes are searched for
    /// as if `text` were the user's file. For a header, it is the output for a whole translation unit, in which `text`
    /// stands for the header wherever that is included.
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String>;

    /// The bytes of a header named in a line marker.
    fn read_header(&self, _path: &Path) -> Option<Vec<u8>> {
        None
    }

    /// The arguments of the compiler proper, which show the options that no predefined macro does.
    fn options(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the compiler fuses multiply-adds in a function that has no options of its own.
    fn fuses(&self) -> bool {
        false
    }
}

impl<F: Fn(&[u8]) -> Result<Vec<u8>, String> + Sync> Preprocessor for F {
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        self(text)
    }
}

/// A position in a file. Lines and columns count from 1, and columns count bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrontError {
    #[error("the preprocessor failed:\n{0}")]
    Preprocessor(String),
    #[error("{what} is over the limit of {limit} {unit}")]
    TooLarge { what: &'static str, limit: usize, unit: &'static str },
    #[error("{location}: the macro `{name}` takes the preprocessed file over the limit of {limit} tokens")]
    Explodes { location: Location, name: String, limit: usize },
    #[error("the preprocessor does not define {0}; nestune needs gcc or clang")]
    UnknownTarget(&'static str),
    #[error("{location}: invalid C: `{bracket}` is not matched")]
    Unbalanced { location: Location, bracket: String },
    #[error(
        "{0}: the preprocessed text cannot be traced back to the source; the usual causes are trigraphs and macros with unbalanced parentheses"
    )]
    Untraceable(Location),
    #[error("the translation unit does not include {0}")]
    NotIncluded(String),
    #[error("{file} cannot be read together with this file: {cause}")]
    CannotJoin { file: String, cause: JoinError },
}

/// A function of the main file that could not be parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnparsedFunction {
    pub name: String,
    pub location: Location,
    pub cause: String,
}

/// One translation unit, with the functions that the user's files define. One of those, the main file, can be edited.
pub struct Unit {
    pub model: DataModel,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub structs: Vec<Struct>,
    /// Stands for each local variable that a call site adds.
    pub(crate) site_variable: VarId,
    unparsed: Vec<UnparsedFunction>,
    pub(crate) definitions: Vec<Definition>,
    pub(crate) options: CompilerOptions,
    /// See [`Preprocessor::fuses`].
    pub(crate) fuses: bool,
    overrides: Overrides,
    /// For each variable, a cache of whether it keeps its initial value.
    pub(crate) unchanging: Vec<OnceLock<bool>>,
    side_tables: SideTables,
    /// Every declaration and definition at file scope, in order.
    declarations: Vec<Span>,
    /// Where each function's support code goes, by name. Empty unless other files include the main file.
    placements: HashMap<String, Result<Placement, PlacementCause>>,
    /// The C files that were read after the main one.
    pub(crate) others: Vec<OtherUnit>,
    input: PreprocessedFile,
}

/// The file as written and as preprocessed.
struct PreprocessedFile {
    path: String,
    kind: FileKind,
    /// The main file, with the calls of `written_out` expanded.
    source: SourceBuffer,
    written_out: Vec<WrittenOutCall>,
    /// The main file as the user has it, if `source` differs.
    users_bytes: Option<Vec<u8>>,
    /// The user's headers that could be read, by their number in the stream.
    headers: BTreeMap<usize, SourceBuffer>,
    stream: TokenStream,
    origins: SourceMap,
    prefix: String,
}

impl PreprocessedFile {
    fn read(path: &Path, kind: FileKind, source: Vec<u8>, cpp: &dyn Preprocessor) -> Result<Self, FrontError> {
        check_expansion(path, &source, cpp)?;
        let path = path.to_string_lossy().into_owned();
        let source = SourceBuffer::new(source);
        let stream = preprocess(&path, kind, source.bytes.get(source.text_start()..).unwrap_or_default(), cpp, 1)?;
        if stream.inclusions == 0 {
            return Err(FrontError::NotIncluded(path));
        }
        let headers = read_headers(&stream, cpp);
        let (written_out, origins, prefix) = Default::default();
        let mut input = Self { path, kind, source, written_out, users_bytes: None, headers, stream, origins, prefix };
        input.prefix = input.unused_prefix();

        let marker = format!("{}m", input.prefix);
        let atoms = input.source.atoms(0..input.source.token_count(), &input.stream.macros);
        let marked = preprocess(&input.path, kind, &origins::marked_copy(&input.source, &atoms, &marker), cpp, 3)
            .map_err(|_| FrontError::Untraceable(Location { file: input.path.clone(), line: 1, column: 1 }))?;
        input.origins = SourceMap::align(&input.source, &atoms, &marker, &input.stream, &marked)
            .map_err(|token| FrontError::Untraceable(input.locate(token)))?;
        input.stream.pair_brackets().map_err(|token| FrontError::Unbalanced {
            location: input.locate(token),
            bracket: input.stream.text(token).to_owned(),
        })?;
        Ok(input)
    }

    /// The main file and the user's headers.
    fn sources(&self) -> impl Iterator<Item = &SourceBuffer> {
        std::iter::once(&self.source).chain(self.headers.values())
    }

    fn unused_prefix(&self) -> String {
        let written = self.sources().flat_map(|source| source.words(0..source.token_count()));
        let words = self
            .stream
            .words(stream::span(0, self.stream.tokens.len()))
            .chain(self.stream.macros.names())
            .chain(written);
        let taken: HashSet<String> = words
            .filter(|word| word.starts_with(['n', 'N']))
            .filter_map(|word| Some(word.split_once('_')?.0.to_ascii_lowercase()))
            .collect();
        let mut stems = std::iter::once("nt".to_owned()).chain((1..).map(|number| format!("nt{number}")));
        stems.find(|stem| !taken.contains(stem)).expect("there are endless stems") + "_"
    }

    fn locate(&self, token: usize) -> Location {
        if let Some(origin) = self.origins.of(token) {
            let offset = self.source.start(origin.atom.tokens.start);
            let offset = self.written_out_at(offset).map_or(offset, |call| call.range.start);
            let column = offset - self.source.line_start(offset) + 1;
            return Location { file: self.path.clone(), line: self.source.line_of(offset), column };
        }
        let token = self.stream.tokens.get(token).or(self.stream.tokens.last());
        let file = token.and_then(|token| self.stream.files.get(token.file)).unwrap_or(&self.path);
        Location { file: file.clone(), line: token.map_or(1, |token| token.line), column: 1 }
    }

    fn data_model(&self) -> Result<DataModel, FrontError> {
        let macros = &self.stream.macros;
        let size = |name| {
            let bytes = macros.first_body(name).and_then(|body| body.parse().ok());
            bytes.filter(|bytes| (2..=16).contains(bytes)).ok_or(FrontError::UnknownTarget(name))
        };
        Ok(DataModel {
            char_is_signed: !macros.contains("__CHAR_UNSIGNED__"),
            int: size("__SIZEOF_INT__")?,
            long: size("__SIZEOF_LONG__")?,
            long_double: size("__SIZEOF_LONG_DOUBLE__")?,
            pointer: size("__SIZEOF_POINTER__")?,
        })
    }
}

/// Preprocesses `text` in place of the main file. `growth` scales the limits, for a copy with text added.
fn preprocess(
    path: &str,
    kind: FileKind,
    text: &[u8],
    cpp: &dyn Preprocessor,
    growth: usize,
) -> Result<TokenStream, FrontError> {
    let mark = if kind == FileKind::Included { format!("#line 1 {INCLUSION_MARK}\n") } else { String::new() };
    let opening = format!("{mark}#line 1 {}\n", lexer::quote(path.as_bytes()));
    let output = cpp.preprocess(&[opening.as_bytes(), text].concat()).map_err(FrontError::Preprocessor)?;
    let too_large = |limit, unit| FrontError::TooLarge { what: "the preprocessed file", limit, unit };
    if output.len() > growth * limits::PREPROCESSED_BYTES {
        return Err(too_large(limits::PREPROCESSED_BYTES, "bytes"));
    }
    TokenStream::read(&output, kind, growth * limits::PREPROCESSED_TOKENS)
        .ok_or(too_large(limits::PREPROCESSED_TOKENS, "tokens"))
}

fn read_headers(stream: &TokenStream, cpp: &dyn Preprocessor) -> BTreeMap<usize, SourceBuffer> {
    let mut room = limits::SOURCE_BYTES;
    let mut read = |file: usize| {
        let bytes = cpp.read_header(Path::new(stream.files.get(file)?))?;
        room = room.checked_sub(bytes.len())?;
        Some((file, SourceBuffer::new(bytes)))
    };
    stream.user_headers.iter().filter_map(|&file| read(file)).collect()
}

impl Unit {
    /// Preprocesses and parses a file. The caller needs a large stack: expressions nest up to about 1,000 deep.
    pub(crate) fn parse(
        path: &Path,
        kind: FileKind,
        source: Vec<u8>,
        cpp: &dyn Preprocessor,
    ) -> Result<Unit, FrontError> {
        let input = PreprocessedFile::read(path, kind, source, cpp)?.with_functions_written_out(cpp);
        let model = input.data_model()?;
        let extents = extent::file_scope(&input.stream);
        let options = CompilerOptions { list: cpp.options(), is_clang: input.stream.macros.contains("__clang__") };
        let mut resolved = resolve::resolve(&input, &extents, model, &options);
        let parsed = resolved.functions.iter().map(|function| (function.span.start, function.name.as_str()));
        let names = parsed.chain(resolved.unparsed.iter().map(|&(name, _)| (name, input.stream.text(name))));
        let names: Vec<_> = names.collect();
        let (mut definitions, placements) = (input.definitions(&extents, &names), input.placements(&extents, &names));
        for definition in &mut definitions {
            definition.head.take_if(|_| placements.get(&definition.name).is_some_and(Result::is_err));
            if let Some(linkage) = resolved.side_tables.linkages.get(&definition.name) {
                definition.fit_to(linkage, kind);
            }
        }
        let unparsed = resolved.unparsed.into_iter().map(|(name, cause)| UnparsedFunction {
            name: input.stream.text(name).to_owned(),
            location: input.locate(name),
            cause,
        });
        let site_variable = VarId(resolved.variables.len());
        resolved.variables.push(Variable::unnamed());
        Ok(Unit {
            model,
            site_variable,
            unchanging: vec![OnceLock::new(); resolved.variables.len()],
            variables: resolved.variables,
            functions: resolved.functions,
            structs: resolved.structs,
            unparsed: unparsed.collect(),
            definitions,
            overrides: Overrides::read(&input.stream, &extents, &options),
            options,
            fuses: cpp.fuses(),
            side_tables: resolved.side_tables,
            declarations: extents.iter().map(|extent| extent.span).collect(),
            placements,
            others: Vec::new(),
            input,
        })
    }

    pub fn unparsed(&self) -> &[UnparsedFunction] {
        &self.unparsed
    }

    /// Whether other files include the main file. Each may do so with its own macros, declarations and flags.
    pub(crate) fn is_included(&self) -> bool {
        self.input.kind == FileKind::Included
    }

    pub(crate) fn has_main(&self) -> bool {
        self.side_tables.has_main
    }

    /// The bytes that were parsed.
    pub fn source(&self) -> &[u8] {
        self.input.users_bytes.as_ref().unwrap_or(&self.input.source.bytes)
    }

    pub fn locate(&self, span: Span) -> Location {
        self.input.locate(span.start)
    }

    /// Whether preprocessed code has a word. The tree lacks those in `sizeof`, `typeof` and the initialisers of statics.
    pub(crate) fn has_word(&self, code: Span, word: &str) -> bool {
        self.input.stream.has(code, word)
    }

    /// A span's text on one line, for messages: as written, or as expanded if it is only part of a macro call.
    pub fn text(&self, span: Span) -> String {
        let PreprocessedFile { source, stream, origins, .. } = &self.input;
        let Some(written) = origins.written(span) else { return stream.spell(span) };
        let bytes = source.start(written.start)..source.end(written.end - 1);
        match self.input.written_out_at(bytes.start) {
            Some(WrittenOutCall { range, call }) if *range == bytes => {
                let call = SourceBuffer::new(call.clone().into());
                call.spell(0..call.token_count())
            }
            Some(_) => stream.spell(span),
            None => source.spell(written),
        }
    }

    /// Whether the name is a macro at any point, predefined ones included.
    pub fn is_macro(&self, name: &str) -> bool {
        self.input.stream.macros.contains(name)
    }

    /// Whether the unit has a pragma with this word in it.
    pub(crate) fn has_pragma_word(&self, word: &str) -> bool {
        let stream = &self.input.stream;
        (0..stream.tokens.len()).filter_map(|token| stream.pragma(token)).any(|text| words(text).any(|it| it == word))
    }

    /// The body of a macro's first definition.
    pub(crate) fn macro_text(&self, name: &str) -> Option<&str> {
        self.input.stream.macros.first_body(name)
    }

    /// The prefix of added names: `nt_`, `nt1_` and so on. No identifier or macro starts with it, in either case.
    pub(crate) fn prefix(&self) -> &str {
        &self.input.prefix
    }

    /// The function whose definition holds a token.
    pub(crate) fn function_at(&self, token: usize) -> Option<&Function> {
        let function = self.functions.get(self.functions.partition_point(|function| function.span.end <= token))?;
        function.span.contains(token).then_some(function)
    }
}

impl Index<VarId> for Unit {
    type Output = Variable;

    fn index(&self, id: VarId) -> &Variable {
        &self.variables[id.0]
    }
}

impl Index<FunctionId> for Unit {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0]
    }
}

impl Index<StructId> for Unit {
    type Output = Struct;

    fn index(&self, id: StructId) -> &Struct {
        &self.structs[id.0]
    }
}
