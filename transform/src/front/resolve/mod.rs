//! Resolves names and types, turning the token stream into the typed tree.
//!
//! File scope is read first, so that a call knows whether its callee is defined further down. Bodies follow.

mod assertions;
mod calls;
mod complex;
mod constants;
mod declarations;
mod declarators;
mod expressions;
mod functions;
mod initialisers;
mod library;
mod literals;
mod members;
mod opaque;
mod operators;
mod scopes;
mod specifiers;
mod statements;
mod switches;

use std::collections::{HashMap, HashSet};

pub(super) use self::complex::IMAGINARY;
use self::functions::FunctionInfo;
pub(crate) use self::library::{KNOWN, is_correctly_rounded, library_function, library_name, narrower_versions};
use self::scopes::{Entity, NameBinding, ScopedName, Scopes};
use super::extent::{DeclarationExtent, is_name};
use super::interface::{Linkage, ParameterDimensions};
use super::lexer::{TokenKind, words};
use super::origins::SourceMap;
use super::source::SourceBuffer;
use super::stream::{FileClass, TokenStream};
use super::syntax::{Fragment, UnsupportedReason, defines_tag};
use super::{CompilerOptions, PreprocessedFile, limits};
use crate::ast::{Expr, Function, Span, VarId, Variable};
use crate::types::{DataModel, Struct, Type};

/// The value of a constant or the meaning of a type name, which the tree relies on and a rebuild could change.
#[derive(Debug)]
pub struct BuildFact {
    pub token: usize,
    /// A constant expression or a type name.
    pub text: String,
    pub kind: FactKind,
    /// The names in `text`, each with the token that declares it.
    pub names: Vec<(String, usize)>,
}

#[derive(Debug)]
pub enum FactKind {
    Value(i128),
    Type(Type),
}

/// What the resolver records besides the tree, for the rest of the front end.
#[derive(Default)]
pub struct SideTables {
    /// The facts that the tree relies on, in token order.
    pub facts: Vec<BuildFact>,
    /// The tokens that declare a parameter or a name in a block, in order.
    pub local_names: Vec<usize>,
    /// The opening bracket of the last dimension of each array whose declaration could be padded.
    pub last_dimensions: HashMap<VarId, usize>,
    /// How each struct can be spelled at the end of the file.
    pub struct_names: HashMap<usize, String>,
    pub has_main: bool,
    pub linkages: HashMap<String, Linkage>,
    pub dimensions: HashMap<VarId, ParameterDimensions>,
    /// The value of each `const` integer with static storage.
    pub constants: HashMap<VarId, i128>,
    /// The objects that another file can name.
    pub external: HashSet<VarId>,
    /// The initialiser of each scalar with static storage that is `const` or `static`.
    pub initialisers: HashMap<VarId, Expr>,
    /// The initialiser, as assignments, of each small `static const` object of a block.
    pub constant_tables: HashMap<VarId, Vec<Expr>>,
    /// Typedefs with an alignment of their own, which changes the layout of a struct that holds one.
    pub aligned_typedefs: HashSet<String>,
    /// Those of them whose alignment may be above that of the type that they name.
    pub overaligned_typedefs: HashSet<String>,
    /// The layout of each struct that no attribute or pragma rearranges.
    pub layouts: HashMap<usize, TypeLayout>,
    pub attribute_pragma: Option<String>,
}

#[derive(Default)]
pub struct ResolvedUnit {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub structs: Vec<Struct>,
    /// Each function that could not be parsed: the token of its name, or else its first token, and the reason.
    pub unparsed: Vec<(usize, UnsupportedReason)>,
    pub side_tables: SideTables,
}

#[derive(Clone, Copy, Debug)]
pub struct TypeLayout {
    bytes: u64,
    alignment: u64,
}

struct Resolver<'a> {
    stream: &'a TokenStream,
    source: &'a SourceBuffer,
    origins: &'a SourceMap,
    model: DataModel,
    options: &'a CompilerOptions,
    positional_macros: HashSet<&'a str>,
    scopes: Scopes<'a>,
    /// The objects with linkage, by name, in whichever scope they are declared.
    linked: HashMap<&'a str, VarId>,
    function_info: HashMap<&'a str, FunctionInfo>,
    /// The functions whose name stands somewhere other than before a parenthesis.
    functions_used_as_values: HashSet<&'a str>,
    /// The `switch` statements and loops around the current statement, innermost last. A loop is `None`.
    breakable: Vec<Option<switches::OpenSwitch>>,
    /// The stack of `#pragma pack` states. The last says whether packing is in force.
    packing: Vec<bool>,
    /// Whether a flag rearranges all structs, or a pragma whose extent is not tracked does: `pack` in a function body,
    /// or `scalar_storage_order`.
    has_unknown_layouts: bool,
    /// The structs whose forward declaration has an attribute, which clang applies to the definition.
    attributed_structs: HashSet<usize>,
    /// The first token of the latest function definition read at file scope.
    latest_function: usize,
    /// The result type of the function whose body is being read.
    returns: Type,
    work: usize,
    statement_depth: usize,
    expression_depth: usize,
    out: ResolvedUnit,
}

pub(super) fn resolve(
    input: &PreprocessedFile,
    extents: &[DeclarationExtent],
    model: DataModel,
    options: &CompilerOptions,
) -> ResolvedUnit {
    let PreprocessedFile { stream, source, origins, .. } = input;
    let is_pragma = |token, name| stream.pragma(token).is_some_and(|text| words(text).next() == Some(name));
    let mut resolver = Resolver {
        stream,
        source,
        origins,
        model,
        options,
        positional_macros: stream.macros.positional(),
        scopes: Scopes::default(),
        linked: HashMap::new(),
        function_info: HashMap::new(),
        functions_used_as_values: HashSet::new(),
        breakable: Vec::new(),
        packing: vec![false],
        has_unknown_layouts: options.rearranges_structs()
            || extents.iter().flat_map(|extent| extent.span.range()).any(|it| is_pragma(it, "pack"))
            || (0..stream.tokens.len()).any(|token| is_pragma(token, "scalar_storage_order")),
        attributed_structs: HashSet::new(),
        latest_function: 0,
        returns: Type::Void,
        work: 0,
        statement_depth: 0,
        expression_depth: 0,
        out: ResolvedUnit::default(),
    };
    resolver.declare_complex_types();
    resolver.file(extents);
    resolver.out.side_tables.facts.sort_by_key(|fact| fact.token);
    resolver.out.side_tables.local_names.sort_unstable();
    resolver.out
}

impl<'a> Resolver<'a> {
    fn file(&mut self, extents: &[DeclarationExtent]) {
        let stream = self.stream;
        let users_tokens =
            (0..stream.tokens.len()).filter(|&token| stream.file_class(token) != FileClass::SystemHeader);
        let users_words: HashSet<&str> = users_tokens
            .filter(|&token| stream.kind(token) == TokenKind::Word)
            .map(|token| stream.text(token))
            .collect();
        // `bool` has a meaning even if no header defines it. The user may declare the name again.
        self.bind_builtin_bool();

        let mut heads = Vec::new();
        let mut previous_end = 0;
        for extent in extents {
            (previous_end..extent.span.start).for_each(|token| self.follow_packing(token));
            previous_end = extent.span.end;
            let is_system = extent.span.range().all(|token| stream.file_class(token) == FileClass::SystemHeader);
            if is_system && !self.is_needed(extent.head, &users_words) {
                continue;
            }
            if extent.body.is_some() && !is_system {
                heads.extend(self.function_head(extent));
            } else if !extent.head.is_empty() && !self.is_assertion_or_asm(extent.head.start) {
                self.declaration(extent.head);
            }
        }
        (0..stream.tokens.len()).for_each(|token| self.follow_linkage_pragma(token));
        let uncalled = (0..stream.tokens.len()).filter(|&token| stream.text(token + 1) != "(");
        self.functions_used_as_values =
            uncalled.map(|token| stream.text(token)).filter(|word| self.function_info.contains_key(word)).collect();
        heads.into_iter().for_each(|head| self.function_body(head));
    }

    /// Whether a declaration in a system header must be read: it declares a type, or something that the user names.
    fn is_needed(&self, head: Span, users_words: &HashSet<&str>) -> bool {
        let stream = self.stream;
        let declares = |token: usize| matches!(stream.text(token + 1), "(" | "[" | "," | ";" | "=");
        stream.outermost(head).any(|token| match stream.text(token) {
            "typedef" => true,
            "{" => defines_tag(stream, head),
            word => declares(token) && users_words.contains(word) && is_name(stream, token),
        })
    }

    fn follow_packing(&mut self, token: usize) {
        let Some(arguments) = self.stream.pragma(token).and_then(|text| text.strip_prefix("pack")) else { return };
        let was_packed = self.is_packed();
        match arguments.replace(' ', "").as_str() {
            "(push)" => self.packing.push(was_packed),
            "(pop)" if self.packing.len() > 1 => drop(self.packing.pop()),
            other if other.starts_with("(push") => self.packing.push(true),
            other => self.packing.last_mut().into_iter().for_each(|is_packed| *is_packed = other != "()"),
        }
    }

    fn is_packed(&self) -> bool {
        self.has_unknown_layouts || self.packing.last() == Some(&true)
    }

    /// Applies a pragma that does what the `weak`, `alias` or thread-local annotation does.
    fn follow_linkage_pragma(&mut self, token: usize) {
        let Some(text) = self.stream.pragma(token) else { return };
        let is_attribute =
            matches!(words(text).take(2).collect::<Vec<_>>()[..], ["GCC", "target"] | ["clang", "attribute"]);
        if is_attribute && self.stream.file_class(token) != FileClass::SystemHeader {
            self.out.side_tables.attribute_pragma.get_or_insert_with(|| format!("`#pragma {text}`"));
        }
        if !words(text).take(2).any(|word| matches!(word, "weak" | "redefine_extname" | "threadprivate")) {
            return;
        }
        for name in words(text) {
            if let Some(&NameBinding { entity: Entity::Variable(variable), .. }) =
                self.scopes.find(ScopedName::Ordinary(name), usize::MAX)
            {
                self.variable_mut(variable).ty = unsupported("named by a pragma that changes its storage");
            }
            self.function_info.entry(name).and_modify(FunctionInfo::make_opaque);
            if let Some(linkage) = self.out.side_tables.linkages.get_mut(name) {
                linkage.abi_hazards.push(format!("`#pragma {text}`"));
            }
        }
    }

    /// The binding of the ordinary name at a token.
    fn binding(&self, token: usize) -> Option<&NameBinding> {
        self.scopes.find(ScopedName::Ordinary(self.stream.text(token)), token)
    }

    fn entity(&self, token: usize) -> Option<&Entity> {
        self.binding(token).map(|binding| &binding.entity)
    }

    fn is_typedef(&self, token: usize) -> bool {
        matches!(self.entity(token), Some(Entity::Typedef(_)))
    }

    /// Declares the ordinary name at a token.
    fn bind(&mut self, token: usize, entity: Entity) {
        self.bind_as(ScopedName::Ordinary(self.stream.text(token)), token, entity);
    }

    fn bind_as(&mut self, name: ScopedName<'a>, token: usize, entity: Entity) {
        if self.scopes.depth() > 0 {
            self.out.side_tables.local_names.push(token);
        }
        self.scopes.bind(name, entity, token);
    }

    fn variable(&self, id: VarId) -> &Variable {
        &self.out.variables[id.0]
    }

    fn variable_mut(&mut self, id: VarId) -> &mut Variable {
        &mut self.out.variables[id.0]
    }

    fn fragment(&mut self, parts: &[Span]) -> Result<Fragment, UnsupportedReason> {
        self.spend(0)?;
        let mut fragment = Fragment::new(self.stream, parts, |token| self.is_typedef(token))?;
        let mut names = parts.iter().flat_map(|&part| self.stream.words(part));
        fragment.is_aligned |= names.any(|name| self.out.side_tables.aligned_typedefs.contains(name));
        self.spend(fragment.work + 4 * limits::TOKEN_WORK)?;
        Ok(fragment)
    }

    fn spend(&mut self, work: usize) -> Result<(), UnsupportedReason> {
        self.work += work;
        if self.work > limits::FILE_WORK {
            Err("code past the limit on how much of one file is parsed".into())
        } else {
            Ok(())
        }
    }

    /// The subscripts in `sizeof a[i][j]`, which do not change the size and may name a loop's counters.
    fn measured_subscripts(&self, tokens: Span) -> Vec<Span> {
        let stream = self.stream;
        let first = tokens.range().skip(1).find(|&token| !matches!(stream.text(token), "(" | "*"));
        let is_variable = |&token: &usize| matches!(self.entity(token), Some(Entity::Variable(_)));
        let Some(first) = first.filter(is_variable).filter(|_| stream.text(tokens.start) == "sizeof") else {
            return Vec::new();
        };
        let openers = std::iter::successors(Some(first + 1), |&opener| Some(stream.after(opener)));
        openers
            .take_while(|&opener| opener < tokens.end && stream.text(opener) == "[")
            .map(|opener| stream.inside(opener))
            .collect()
    }

    /// Records that the tokens, as a constant or a type name, are taken to mean `kind`.
    fn note_fact(&mut self, tokens: Span, kind: FactKind) {
        let stream = self.stream;
        let binding = |token: usize| match stream.text(token.wrapping_sub(1)) {
            "." | "->" => None,
            "struct" | "union" | "enum" => self.scopes.find(ScopedName::Tag(stream.text(token)), token),
            _ => self.binding(token),
        };
        let subscripts = self.measured_subscripts(tokens);
        let kept = || tokens.range().filter(|&token| !subscripts.iter().any(|subscript| subscript.contains(token)));
        let names = kept().filter_map(|token| Some((stream.text(token).to_owned(), binding(token)?.declared)));
        let zeroed = || kept().map(|token| stream.text(token)).collect::<Vec<_>>().join(" ").replace(" [ ]", "[0]");
        let text = if subscripts.is_empty() { stream.spell(tokens) } else { zeroed() };
        let fact = BuildFact { token: tokens.start, text, kind, names: names.collect() };
        self.out.side_tables.facts.push(fact);
    }
}

fn unsupported(what: &str) -> Type {
    Type::Unsupported(what.into())
}
