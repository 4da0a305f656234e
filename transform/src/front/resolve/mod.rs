//! Resolves names and types, turning the token stream into the typed tree.
//!
//! File scope is read first, so that a call knows whether its callee is defined further down. Bodies follow.

mod calls;
mod constants;
mod declarations;
mod declarators;
mod expressions;
mod functions;
mod initialisers;
mod library;
mod literals;
mod opaque;
mod operators;
mod scopes;
mod specifiers;
mod statements;

use std::collections::{HashMap, HashSet};

use self::functions::Callable;
pub(crate) use self::library::{KNOWN, is_correctly_rounded, library_function};
use self::scopes::{Binding, Name, Scopes, Symbol};
use super::interface::{Dimensions, Linkage};
use super::lexer::{Kind, words};
use super::origins::Origins;
use super::outline::{Outline, is_name};
use super::source::Source;
use super::stream::{Place, Stream};
use super::syntax::{Cause, Piece, defines_tag};
use super::{Input, Options, limits};
use crate::ast::{Expr, Function, Span, VarId, Variable};
use crate::types::{DataModel, Struct, Type};

/// The value of a constant or the meaning of a type name, which the tree relies on and a rebuild could change.
#[derive(Debug)]
pub struct Fact {
    pub token: usize,
    /// A constant expression or a type name.
    pub text: String,
    pub claim: Claim,
    /// The names in `text`, each with the token that declares it.
    pub names: Vec<(String, usize)>,
}

#[derive(Debug)]
pub enum Claim {
    Value(i128),
    Type(Type),
}

/// What the resolver records besides the tree, for the rest of the front end.
#[derive(Default)]
pub struct Notes {
    /// The facts that the tree relies on, in token order.
    pub facts: Vec<Fact>,
    /// The tokens that declare a parameter or a name in a block, in order.
    pub local_names: Vec<usize>,
    /// The opening bracket of the last dimension of each array whose declaration could be padded.
    pub last_dimensions: HashMap<VarId, usize>,
    /// How each struct can be spelled at the end of the file.
    pub struct_names: HashMap<usize, String>,
    pub has_main: bool,
    pub linkages: HashMap<String, Linkage>,
    pub dimensions: HashMap<VarId, Dimensions>,
    /// The value of each `const` integer with static storage.
    pub constants: HashMap<VarId, i128>,
    /// The objects that another file can name.
    pub external: HashSet<VarId>,
    /// The initialiser of each scalar with static storage that is `const` or `static`.
    pub initialisers: HashMap<VarId, Expr>,
    /// Typedefs with an alignment of their own, which changes the layout of a struct that holds one.
    pub aligned_typedefs: HashSet<String>,
    /// The layout of each struct that no attribute or pragma rearranges.
    pub layouts: HashMap<usize, Layout>,
    pub attribute_pragma: Option<String>,
}

#[derive(Default)]
pub struct Resolved {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
    pub structs: Vec<Struct>,
    /// Each function that could not be parsed: the token of its name, or else its first token, and the reason.
    pub unparsed: Vec<(usize, Cause)>,
    pub notes: Notes,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    bytes: u64,
    alignment: u64,
}

struct Resolver<'a> {
    stream: &'a Stream,
    source: &'a Source,
    origins: &'a Origins,
    model: DataModel,
    options: &'a Options,
    positional_macros: HashSet<&'a str>,
    scopes: Scopes<'a>,
    /// The objects with linkage, by name, in whichever scope they are declared.
    linked: HashMap<&'a str, VarId>,
    callables: HashMap<&'a str, Callable>,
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
    out: Resolved,
}

pub(super) fn resolve(input: &Input, outlines: &[Outline], model: DataModel, options: &Options) -> Resolved {
    let Input { stream, source, origins, .. } = input;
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
        callables: HashMap::new(),
        packing: vec![false],
        has_unknown_layouts: options.rearranges_structs()
            || outlines.iter().flat_map(|outline| outline.span.range()).any(|it| is_pragma(it, "pack"))
            || (0..stream.tokens.len()).any(|token| is_pragma(token, "scalar_storage_order")),
        attributed_structs: HashSet::new(),
        latest_function: 0,
        returns: Type::Void,
        work: 0,
        statement_depth: 0,
        expression_depth: 0,
        out: Resolved::default(),
    };
    resolver.file(outlines);
    resolver.out.notes.facts.sort_by_key(|fact| fact.token);
    resolver.out.notes.local_names.sort_unstable();
    resolver.out
}

impl<'a> Resolver<'a> {
    fn file(&mut self, outlines: &[Outline]) {
        let stream = self.stream;
        let users_tokens = (0..stream.tokens.len()).filter(|&token| stream.place(token) != Place::SystemHeader);
        let users_words: HashSet<&str> =
            users_tokens.filter(|&token| stream.kind(token) == Kind::Word).map(|token| stream.text(token)).collect();
        // `bool` has a meaning even if no header defines it. The user may declare the name again.
        self.bind_builtin_bool();

        let mut heads = Vec::new();
        let mut previous_end = 0;
        for outline in outlines {
            (previous_end..outline.span.start).for_each(|token| self.follow_packing(token));
            previous_end = outline.span.end;
            let is_system = outline.span.range().all(|token| stream.place(token) == Place::SystemHeader);
            if is_system && !self.is_needed(outline.head, &users_words) {
                continue;
            }
            if outline.body.is_some() && !is_system {
                heads.extend(self.function_head(outline));
            } else if !outline.head.is_empty() && !self.is_assertion_or_asm(outline.head.start) {
                self.declaration(outline.head);
            }
        }
        (0..stream.tokens.len()).for_each(|token| self.follow_linkage_pragma(token));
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
        if is_attribute && self.stream.place(token) != Place::SystemHeader {
            self.out.notes.attribute_pragma.get_or_insert_with(|| format!("`#pragma {text}`"));
        }
        if !words(text).take(2).any(|word| matches!(word, "weak" | "redefine_extname" | "threadprivate")) {
            return;
        }
        for name in words(text) {
            if let Some(&Binding { symbol: Symbol::Variable(variable), .. }) =
                self.scopes.find(Name::Ordinary(name), usize::MAX)
            {
                self.variable_mut(variable).ty = unsupported("named by a pragma that changes its storage");
            }
            self.callables.entry(name).and_modify(Callable::make_opaque);
            if let Some(linkage) = self.out.notes.linkages.get_mut(name) {
                linkage.oddities.push(format!("`#pragma {text}`"));
            }
        }
    }

    /// The binding of the ordinary name at a token.
    fn binding(&self, token: usize) -> Option<&Binding> {
        self.scopes.find(Name::Ordinary(self.stream.text(token)), token)
    }

    fn symbol(&self, token: usize) -> Option<&Symbol> {
        self.binding(token).map(|binding| &binding.symbol)
    }

    fn is_typedef(&self, token: usize) -> bool {
        matches!(self.symbol(token), Some(Symbol::Typedef(_)))
    }

    /// Declares the ordinary name at a token.
    fn bind(&mut self, token: usize, symbol: Symbol) {
        self.bind_as(Name::Ordinary(self.stream.text(token)), token, symbol);
    }

    fn bind_as(&mut self, name: Name<'a>, token: usize, symbol: Symbol) {
        if self.scopes.depth() > 0 {
            self.out.notes.local_names.push(token);
        }
        self.scopes.bind(name, symbol, token);
    }

    fn variable(&self, id: VarId) -> &Variable {
        &self.out.variables[id.0]
    }

    fn variable_mut(&mut self, id: VarId) -> &mut Variable {
        &mut self.out.variables[id.0]
    }

    fn piece(&mut self, parts: &[Span]) -> Result<Piece, Cause> {
        self.spend(0)?;
        let mut piece = Piece::new(self.stream, parts, |token| self.is_typedef(token))?;
        let mut names = parts.iter().flat_map(|&part| self.stream.words(part));
        piece.is_aligned |= names.any(|name| self.out.notes.aligned_typedefs.contains(name));
        self.spend(piece.work + 4 * limits::TOKEN_WORK)?;
        Ok(piece)
    }

    fn spend(&mut self, work: usize) -> Result<(), Cause> {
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
        let is_variable = |&token: &usize| matches!(self.symbol(token), Some(Symbol::Variable(_)));
        let Some(first) = first.filter(is_variable).filter(|_| stream.text(tokens.start) == "sizeof") else {
            return Vec::new();
        };
        let openers = std::iter::successors(Some(first + 1), |&opener| Some(stream.after(opener)));
        openers
            .take_while(|&opener| opener < tokens.end && stream.text(opener) == "[")
            .map(|opener| stream.inside(opener))
            .collect()
    }

    /// Records that the tokens, as a constant or a type name, are taken to mean `claim`.
    fn note_fact(&mut self, tokens: Span, claim: Claim) {
        let stream = self.stream;
        let binding = |token: usize| match stream.text(token.wrapping_sub(1)) {
            "." | "->" => None,
            "struct" | "union" | "enum" => self.scopes.find(Name::Tag(stream.text(token)), token),
            _ => self.binding(token),
        };
        let subscripts = self.measured_subscripts(tokens);
        let kept = || tokens.range().filter(|&token| !subscripts.iter().any(|subscript| subscript.contains(token)));
        let names = kept().filter_map(|token| Some((stream.text(token).to_owned(), binding(token)?.declared)));
        let zeroed = || kept().map(|token| stream.text(token)).collect::<Vec<_>>().join(" ").replace(" [ ]", "[0]");
        let text = if subscripts.is_empty() { stream.spell(tokens) } else { zeroed() };
        let fact = Fact { token: tokens.start, text, claim, names: names.collect() };
        self.out.notes.facts.push(fact);
    }
}

fn unsupported(what: &str) -> Type {
    Type::Unsupported(what.into())
}
