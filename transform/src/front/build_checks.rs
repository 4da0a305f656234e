//! Conditions that notice when a rebuild changes what a region means.
//!
//! The tree shows one build. With other `-D` options a macro may expand differently, an `#if` may go the other way, or
//! a typedef or enumerator may change. Each is turned into a constant condition on the text before the region.

mod exports;
mod local_macros;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use self::local_macros::LocalMacros;
use super::lexer::{TokenKind, quote, unquote, words};
use super::placement::PlacementError;
use super::resolve::{BuildFact, FactKind, IMAGINARY};
use super::source::{Directive, DirectiveKind, SourceBuffer};
use super::splice::WrapError;
use super::stream::{FileClass, TokenStream, span};
use super::{Placement, Preprocessor, Unit, library_function, preprocess, walk};
use crate::ast::{Callee, Expr, ExprKind, FunctionId, Span};
use crate::types::{FieldStorage, Scalar, Struct, Type};

/// The most members and pointers of one type that are checked.
const MOST_TYPE_PARTS: usize = 256;

/// The definitions of the macros that sites use, separated by blank lines.
const SITE_MACROS: &str = include_str!("site_macros.c");

/// Text which shows that a macro or a pragma may affect floating-point arithmetic.
const OVERRIDE_MARKS: [&str; 5] = ["optimize", "FP_CONTRACT", "FENV_ACCESS", "clang fp", "float_control"];

/// The type keywords that added code uses. A build may define them, as in `-Ddouble=float`.
pub const TYPE_WORDS: [&str; 8] = ["char", "short", "int", "long", "signed", "unsigned", "float", "double"];

/// C constant conditions to place just before a region.
#[derive(Clone, Debug, Default)]
pub struct BuildChecks {
    pub conditions: Vec<String>,
    /// Macros whose names are left in the preprocessed text, as with `#define rows (g->rows)`. The code at the site is
    /// made from that text, so they must not be expanded in it again.
    pub suspended: BTreeSet<String>,
    /// The conditions that need every macro in force. If any macro is suspended, [`AS_WRITTEN`] stands for them.
    pub as_written: Vec<String>,
    /// The conditions that need a helper's own macros in force. [`AS_IN_HELPER`] and a number stand for each list.
    pub as_in_helpers: BTreeMap<LocalMacros, Vec<String>>,
    /// The conditions that fail if a pragma or an attribute comes into force that may forbid fusing or reordering.
    if_inexact: Vec<String>,
}

impl BuildChecks {
    /// The checks for one version of the code. A version that is not bit-exact also gets `if_inexact`.
    pub fn for_code(&self, is_exact: bool, prefix: &str) -> Self {
        let mut all = self.clone();
        all.as_written.extend(self.if_inexact.iter().filter(|_| !is_exact).cloned());
        if all.suspended.is_empty() {
            all.conditions.append(&mut all.as_written);
        } else if !all.as_written.is_empty() {
            all.conditions.insert(0, format!("{prefix}{AS_WRITTEN}"));
        }
        all.conditions.extend((0..all.as_in_helpers.len()).map(|number| format!("{prefix}{AS_IN_HELPER}{number}")));
        all
    }
}

/// The name, without its prefix and number, of a variable that holds a result of [`BuildChecks::as_in_helpers`].
pub const AS_IN_HELPER: &str = "is_as_in_helper";

/// The name, without its prefix, of the variable that holds the result of [`BuildChecks::as_written`].
pub const AS_WRITTEN: &str = "is_as_written";

/// Why no conditions can ensure that a region means the same in another build.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildCheckError {
    #[error(transparent)]
    NotWrappable(#[from] WrapError),
    #[error(transparent)]
    NoPlacement(#[from] PlacementError),
    #[error("in `{helper}`, {cause}")]
    InHelper { helper: String, cause: Box<BuildCheckError> },
    #[error("its header could not be read")]
    UnreadableHeader,
    #[error("its header has a `#line` directive")]
    HeaderHasLineDirective,
    #[error("its text is in more than one file")]
    SeveralFiles,
    #[error("there is an `#include`")]
    HasInclude,
    #[error("it uses `{0}`, which other files that include this one may not declare")]
    MayBeUndeclared(String),
    #[error("`{0}` depends on where it stands")]
    PositionalMacro(String),
    #[error("a change to the macro `{0}` could not be noticed")]
    UncheckableMacro(String),
    #[error("the macro `{0}` is not the same as at the loop")]
    RedefinedMacro(String),
    #[error("an `#if` tests `{0}`, and a change to that could not be noticed")]
    UncheckableCondition(String),
    #[error("`{0}` cannot be checked just before the loop")]
    OutOfScope(String),
    #[error("it uses a struct with too many members to check")]
    TooManyMembers,
    #[error("`{0}` does not expand the same just before the loop")]
    ExpandsDifferently(String),
    #[error("`{0}` is both a constant's macro and the name of a member or a variable")]
    MacroNameClash(String),
}

/// The checks of one region, before the preprocessor has said how its macro calls expand.
struct CheckPlan<'a> {
    unit: &'a Unit,
    macro_index: &'a MacroIndex<'a>,
    placement: Option<&'a Placement>,
    region: Span,
    written: Range<usize>,
    conditions: Vec<String>,
    /// The conditions that quote the source. `conditions` quote the preprocessed text.
    as_written: Vec<String>,
    /// The words of the preprocessed code.
    words: BTreeSet<&'a str>,
    /// The macros that the region's `Named`s expand, and that do not survive in them.
    named_macros: HashSet<&'a str>,
    probes: Vec<Probe>,
    /// The index of the first probe that is for [`BuildChecks::if_inexact`].
    first_inexact: usize,
}

/// Text to expand before the region.
#[derive(Default)]
struct Probe {
    call: String,
    /// The tokens that the text must give, where those are known.
    expansion: Option<Span>,
    local_macros: LocalMacros,
}

impl Probe {
    fn of(call: &str) -> Self {
        Self { call: call.into(), ..Self::default() }
    }
}

/// The tables of macros and headers that the checks of all regions share.
struct MacroIndex<'a> {
    positional: HashSet<&'a str>,
    /// Every `#define` in the user's files, in skipped branches too.
    definitions: HashMap<&'a str, Vec<(&'a SourceBuffer, &'a Directive)>>,
    override_tests: Vec<(&'a SourceBuffer, &'a Directive)>,
    /// The file numbers of the headers that come with the main file in every unit.
    own_headers: BTreeSet<usize>,
}

impl Unit {
    /// The definitions of the macros that sites use, in dependency order.
    pub(crate) fn site_macros(&self) -> Vec<String> {
        let upper = self.prefix().to_ascii_uppercase();
        SITE_MACROS.trim_end().split("\n\n").map(|text| text.replace("NT_", &upper) + "\n").collect()
    }

    /// For each region, with the helpers inlined in it: conditions that all hold only if the region and the helpers mean
    /// what they did when parsed. An error says why that cannot be ensured. An empty region stands at the end of the file.
    ///
    /// The types of variables declared outside, and the values of the region's own `Named`s, are not covered.
    pub(crate) fn build_checks(
        &self,
        requests: &[(Span, Vec<FunctionId>)],
        cpp: &dyn Preprocessor,
    ) -> Vec<Result<BuildChecks, BuildCheckError>> {
        let mut macro_index = MacroIndex {
            positional: self.input.stream.macros.positional(),
            definitions: HashMap::new(),
            override_tests: self.override_tests(),
            own_headers: self.input.own_headers(),
        };
        for source in self.input.sources() {
            source
                .definitions()
                .for_each(|(name, define)| macro_index.definitions.entry(name).or_default().push((source, define)));
        }
        let plans: Vec<_> =
            requests.iter().map(|(region, helpers)| CheckPlan::new(self, &macro_index, *region, helpers)).collect();
        let spellings = self.run_probes(&plans, cpp);
        plans.into_iter().enumerate().map(|(number, plan)| plan?.finish(number, &spellings)).collect()
    }

    /// The `#if`s around the pragmas and macros that may set the rules of floating-point arithmetic.
    fn override_tests(&self) -> Vec<(&SourceBuffer, &Directive)> {
        let mut all = Vec::new();
        for source in self.input.sources() {
            let is_marked = |text: String| OVERRIDE_MARKS.iter().any(|mark| text.contains(mark));
            let is_override = |it: &&Directive| {
                matches!(it.kind, DirectiveKind::Pragma | DirectiveKind::Define)
                    && is_marked(source.spell(it.operands()))
            };
            let overrides = source.directives.iter().filter(is_override);
            let tests: BTreeSet<_> = overrides.flat_map(|it| source.conditions_around(it.tokens.start)).collect();
            all.extend(tests.into_iter().map(|test| (source, &source.directives[test])));
        }
        // Probing a macro that reaches `_Pragma` would issue the pragma.
        all.retain(|(source, test)| {
            !self.input.stream.macros.reachable(source.words(test.operands())).contains("_Pragma")
        });
        all
    }

    /// The string literal that each probe expands to, keyed by plan number and probe number.
    fn run_probes(
        &self,
        plans: &[Result<CheckPlan, BuildCheckError>],
        cpp: &dyn Preprocessor,
    ) -> HashMap<(usize, usize), String> {
        let source = &self.input.source;
        let (marker, nt) = (format!("{}probe_", self.prefix()), self.prefix().to_ascii_uppercase());
        let mut insertions = Vec::new();
        for (number, plan) in plans.iter().enumerate().filter_map(|(number, plan)| Some((number, plan.as_ref().ok()?)))
        {
            for (probe, Probe { call, local_macros, .. }) in plan.probes.iter().enumerate() {
                let text = local_macros.around(&format!("{marker}{number}_{probe} {nt}PROBE({call})"));
                insertions.push((source.start(plan.written.start), format!("\n{text}")));
            }
        }
        if insertions.is_empty() {
            return HashMap::new();
        }
        insertions.sort_by_key(|(offset, _)| *offset);
        let mut text =
            format!("#define {nt}SPELL(...) #__VA_ARGS__\n#define {nt}PROBE(call) {nt}SPELL(call)\n").into_bytes();
        let mut copied = source.text_start();
        for (offset, insertion) in insertions.into_iter().chain([(source.bytes.len(), String::new())]) {
            text.extend_from_slice(source.bytes.get(copied..offset).unwrap_or_default());
            text.extend_from_slice(insertion.as_bytes());
            copied = offset;
        }
        let stream = preprocess(&self.input.path, self.input.kind, &text, cpp, 2).unwrap_or_default();
        let spelling = |token: usize| {
            let (plan, probe) = stream.text(token).strip_prefix(&marker)?.split_once('_')?;
            let key: (usize, usize) = (plan.parse().ok()?, probe.parse().ok()?);
            let region = plans.get(key.0)?.as_ref().ok()?.region;
            let is_own =
                region.is_empty() || stream.tokens[token].inclusion == self.input.stream.tokens[region.start].inclusion;
            (is_own && stream.kind(token + 1) == TokenKind::String).then(|| (key, stream.text(token + 1).to_owned()))
        };
        (0..stream.tokens.len()).filter_map(spelling).collect()
    }
}

impl<'a> CheckPlan<'a> {
    fn new(
        unit: &'a Unit,
        macro_index: &'a MacroIndex<'a>,
        region: Span,
        helpers: &[FunctionId],
    ) -> Result<Self, BuildCheckError> {
        let (end, is_at_end) = (unit.input.source.token_count(), region.is_empty());
        let written = if is_at_end { end..end } else { unit.wrappable(region)? };
        let mut plan = Self {
            unit,
            macro_index,
            placement: unit.function_at(region.start).map_or(Ok(None), |function| unit.placement(&function.name))?,
            region,
            written: written.clone(),
            conditions: Vec::new(),
            as_written: Vec::new(),
            words: BTreeSet::new(),
            named_macros: HashSet::new(),
            probes: Vec::new(),
            first_inexact: 0,
        };
        if !is_at_end {
            let named = plan.cover_tree(region, true);
            plan.cover_text(region, &unit.input.source, written, &named)?;
        }
        for &helper in helpers {
            plan.cover_helper(helper).map_err(|cause| BuildCheckError::InHelper {
                helper: unit[helper].name.clone(),
                cause: Box::new(cause),
            })?;
        }
        plan.first_inexact = plan.probes.len();
        for &(source, test) in &macro_index.override_tests {
            // A test that cannot be probed, such as one of `__has_attribute`, is left out.
            let _unprobed = plan.cover_condition(region, source, test);
        }
        Ok(plan)
    }

    fn stream(&self) -> &'a TokenStream {
        &self.unit.input.stream
    }

    fn macro_name(&self, name: &str) -> String {
        self.unit.prefix().to_ascii_uppercase() + name
    }

    /// Adds checks for the constants and library calls in `code`. Returns the spans of the `Named` constants, which the
    /// caller checks.
    fn cover_tree(&mut self, code: Span, is_region: bool) -> Vec<Span> {
        let mut named = Vec::new();
        let Some(function) = self.unit.function_at(code.start) else { return named };
        walk::expressions(&function.body, &mut |expr: &'a Expr| match &expr.kind {
            _ if !code.contains(expr.span.start) => {}
            ExprKind::Named { text, .. } if is_region && !self.unit.is_redefined_in(text, code) => {
                named.push(expr.span);
                let (stream, expanded) = (self.stream(), self.stream().macros.reachable(words(text)));
                self.named_macros.extend(expanded.into_iter().filter(|name| !stream.has(expr.span, name)));
                if words(text)
                    .next()
                    .is_some_and(|first| self.unit.is_macro(first) && !self.stream().macros.is_system(first))
                {
                    // `i * N` is not `i * (N)` once `N` is `10 + 2`.
                    let call = expr
                        .span
                        .range()
                        .filter_map(|token| self.unit.input.origins.of(token))
                        .find(|origin| origin.atom.is_call);
                    let is_sum = call.is_none_or(|call| self.stream().outermost(call.expansion).count() > 1);
                    if is_sum {
                        self.probes.push(Probe::of(text))
                    } else {
                        self.as_written.push(format!("{}({text})", self.macro_name("WHOLE")))
                    }
                }
            }
            ExprKind::Call(Callee::Library(name), _) => self.cover_library_call(name, expr.span),
            // A literal with no suffix has another type under `-fsingle-precision-constant`.
            ExprKind::Float(text) if !text.contains('_') && !self.has_suffix(expr.span) => {
                let ty = expr.ty.scalar().map_or("", Scalar::spelling);
                self.conditions.push(format!("{}(1.0, {ty})", self.macro_name("IS")));
            }
            _ => {}
        });
        named.sort_unstable();
        named
    }

    fn has_suffix(&self, literal: Span) -> bool {
        literal
            .range()
            .any(|token| self.stream().text(token).trim_end_matches(IMAGINARY).ends_with(['f', 'F', 'l', 'L']))
    }

    /// Checks that a call still goes to the C library: under `-fno-builtin` the name may be the project's own function.
    fn cover_library_call(&mut self, name: &'a str, call: Span) {
        self.probes.push(Probe::of(name));
        let stream = self.stream();
        let declared = self.unit.side_tables.linkages.get(name).map(|linkage| linkage.declared);
        let is_nameable = declared.is_some_and(|declared| self.is_visible(call, name, declared));
        if let Some(arguments) = library_function(name).and_then(|function| function.foldable_arguments())
            && stream.words(call).next() == Some(name)
            && is_nameable
            && !stream.macros.contains(name)
        {
            self.conditions.push(format!("{}({name}, ({arguments}))", self.macro_name("IS_BUILTIN")));
        }
    }

    fn cover_helper(&mut self, helper: FunctionId) -> Result<(), BuildCheckError> {
        let input = &self.unit.input;
        let code = self.unit[helper].span;
        if input.stream.is_in_other_unit(code.start) {
            // Its own file shows whether it is built as it was. Here a macro could still send its calls elsewhere.
            let is_symbol = self.unit.linkage(&self.unit[helper]).is_some_and(|linkage| !linkage.is_static);
            self.probes.extend(is_symbol.then(|| Probe::of(&self.unit[helper].name)));
            self.words.extend(input.stream.words(code));
            self.cover_tree(code, false);
            return Ok(());
        }
        let ends = input.stream.tokens.get(code.start).zip(input.stream.tokens.get(code.end - 1));
        let inclusion = input.origins.around(code.start);
        let origins = inclusion.of(code.start).zip(inclusion.of(code.end - 1));
        let (source, mut written) = match (origins, ends) {
            (Some((first, last)), _) => (&input.source, first.atom.tokens.start..last.atom.tokens.end),
            (None, Some((first, last))) if first.file_class == FileClass::UserHeader && first.file == last.file => {
                let header = input.headers.get(&first.file).ok_or(BuildCheckError::UnreadableHeader)?;
                if header.directives.iter().any(|directive| directive.kind == DirectiveKind::Line) {
                    return Err(BuildCheckError::HeaderHasLineDirective);
                }
                let written = header.tokens_on_lines(first.line, last.line);
                if self.macro_index.own_headers.contains(&first.file) {
                    self.cover_includes(code)?;
                } else if !header.is_under_include_guard(written.start) {
                    // Another unit may have another function of this name.
                    let name = quote(format!("/{}", input.unit_name()).as_bytes());
                    self.conditions.push(format!("{}({name})", self.macro_name("IS_UNIT")));
                }
                (header, written)
            }
            _ => return Err(BuildCheckError::SeveralFiles),
        };
        // A macro call on the last line may run on, and the line numbers do not show it.
        let mut depth = written.clone().map(|token| parenthesis_step(source.text(token))).sum::<isize>();
        while depth > 0 && written.end < source.token_count() {
            depth += parenthesis_step(source.text(written.end));
            written.end += 1;
        }
        if source.directives_in(written.clone()).iter().any(|directive| directive.kind == DirectiveKind::Include) {
            return Err(BuildCheckError::HasInclude);
        }
        self.cover_tree(code, false);
        match self.cover_conditions_around(code, source, written.start) {
            Err(BuildCheckError::UncheckableCondition(_))
                if self.is_private_to_branch(helper, source, written.start) => {}
            covered => covered?,
        }
        self.cover_text(code, source, written, &[])
    }

    /// Whether only the `#if` branch that defines a helper names it. A build without that branch then gives the macro
    /// that calls the helper another expansion, which is checked.
    fn is_private_to_branch(&self, helper: FunctionId, source: &SourceBuffer, start: usize) -> bool {
        let (name, Some(branch)) = (&self.unit[helper].name, source.branch_at(start)) else { return false };
        let mentions: Vec<_> = self
            .unit
            .input
            .sources()
            .flat_map(|other| {
                (0..other.token_count())
                    .filter(move |&token| other.text(token) == name)
                    .map(move |token| (other, token))
            })
            .collect();
        !mentions.is_empty()
            && mentions.into_iter().all(|(other, token)| {
                std::ptr::eq(other, source) && other.branches_around(token).any(|it| it == branch)
            })
    }

    /// Checks what selects each `#include`, since another build could take a helper from another header.
    fn cover_includes(&mut self, code: Span) -> Result<(), BuildCheckError> {
        let input = &self.unit.input;
        let headers = self.macro_index.own_headers.iter().filter_map(|file| input.headers.get(file));
        for source in std::iter::once(&input.source).chain(headers) {
            for include in source.directives.iter().filter(|directive| directive.kind == DirectiveKind::Include) {
                let operand = include.operands().start;
                if source.kind(operand) == TokenKind::Word {
                    self.cover_tested(code, source.text(operand))?;
                }
                if !input.headers_named_by(source, include).is_empty() {
                    self.cover_choices_around(code, source, include.tokens.start)?;
                }
            }
        }
        Ok(())
    }

    fn cover_text(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        written: Range<usize>,
        named: &[Span],
    ) -> Result<(), BuildCheckError> {
        let input = &self.unit.input;
        self.words.extend(input.stream.words(code));
        let named_at = |token: usize| {
            named.get(named.partition_point(|named| named.end <= token)).filter(|named| named.contains(token))
        };
        if std::ptr::eq(source, &input.source) {
            for origin in input.origins.around(code.start).within(written.clone()).iter().filter(|it| it.atom.is_call) {
                let expansion = origin.expansion;
                if !named_at(expansion.start).is_some_and(|named| !expansion.is_empty() && expansion.end <= named.end) {
                    self.cover_call(code, source, origin.atom.tokens.clone(), Some(expansion))?;
                }
            }
        } else {
            for atom in source.atoms(written.clone(), &input.stream.macros).into_iter().filter(|atom| atom.is_call) {
                self.cover_call(code, source, atom.tokens, None)?;
            }
        }
        for directive in source.directives_in(written.clone()) {
            self.cover_condition(code, source, directive)?;
        }
        // A name that is no macro now becomes one if a skipped `#define` of it is compiled.
        for word in input.stream.words(code).collect::<BTreeSet<_>>() {
            for &(source, define) in self.macro_index.definitions.get(word).into_iter().flatten() {
                self.cover_conditions_around(code, source, define.tokens.start)?;
            }
        }
        let facts = &self.unit.side_tables.facts;
        let inside = facts
            .iter()
            .skip(facts.partition_point(|fact| fact.token < code.start))
            .take_while(|fact| fact.token < code.end);
        let facts: Vec<_> = inside.filter(|fact| named_at(fact.token).is_none()).collect();
        self.require_declared_everywhere(code, source, written, &facts)?;
        facts.into_iter().try_for_each(|fact| self.cover_fact(code, fact))
    }

    /// Fails if `code` uses a name that an including file may lack: the site must compile in every unit that has this
    /// function.
    fn require_declared_everywhere(
        &self,
        code: Span,
        source: &SourceBuffer,
        written: Range<usize>,
        facts: &[&BuildFact],
    ) -> Result<(), BuildCheckError> {
        let Some(placement) = self.placement.filter(|it| !it.is_named_by_includer) else { return Ok(()) };
        let (unit, own_headers) = (self.unit, &self.macro_index.own_headers);
        let mut names: Vec<_> = facts.iter().flat_map(|fact| &fact.names).map(|(name, at)| (name, *at)).collect();
        if let Some(function) = unit.function_at(code.start) {
            walk::expressions(&function.body, &mut |expr| match expr.kind {
                ExprKind::Var(id) if code.contains(expr.span.start) => {
                    names.push((&unit[id].name, unit[id].declared.start))
                }
                _ => {}
            });
        }
        let is_includers = |token: usize| unit.input.is_in_including_source(token, own_headers);
        let is_certain = |name: &String| {
            !is_includers(code.start) && source.words(written.clone()).any(|word| word == name)
                || placement.declaration.iter().any(|test| test.word.as_ref() == Some(name))
        };
        match names.into_iter().find(|&(name, at)| !code.contains(at) && is_includers(at) && !is_certain(name)) {
            Some((name, _)) => Err(BuildCheckError::MayBeUndeclared(name.clone())),
            None => Ok(()),
        }
    }

    fn cover_call(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        call: Range<usize>,
        expansion: Option<Span>,
    ) -> Result<(), BuildCheckError> {
        let text = source.spell(call.clone());
        let is_fixed = |word: &str| word == "__LINE__" || self.stream().macros.is_system(word);
        // A macro that is defined further down may be named like a member or a variable here.
        let is_undefined = |word: &str| !self.stream().macros.is_defined_before(word, code.end);
        if (call.len() == 1
            && (is_fixed(&text) || is_undefined(&text) && (code != self.region || self.unit.changes_macros(code))))
            || source.text(call.start) == "_Pragma"
            || self.unit.input.is_loop_hint(source, call.clone())
        {
            return Ok(());
        }
        if expansion.is_some_and(|tokens| tokens.is_empty()) && self.unit.input.is_loop_prefix(source, call.clone()) {
            return self.cover_definitions(code, source.words(call));
        } else if source.words(call.clone()).any(|word| self.macro_index.positional.contains(word)) {
            return self.cover_positional_call(code, source, call);
        }
        let is_spellable = expansion.is_none_or(|tokens| {
            let step = |depth: usize, token| depth.checked_add_signed(parenthesis_step(self.stream().text(token)));
            !self.stream().has(tokens, "#pragma") && tokens.range().try_fold(0, step) == Some(0)
        });
        if !is_spellable || !source.directives_in(call.clone()).is_empty() {
            return Err(BuildCheckError::UncheckableMacro(source.text(call.start).into()));
        }
        let local_macros = if code == self.region && !self.unit.changes_macros(code) {
            LocalMacros::default()
        } else {
            self.local_macros(code, source, call, expansion)?
        };
        self.probes.push(Probe { call: text, expansion, local_macros });
        Ok(())
    }

    /// Checks a call such as `assert(x)`, which names its own line when it ends the program. Its expansion cannot be
    /// compared elsewhere, so each macro that it reaches is checked instead.
    fn cover_positional_call(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        call: Range<usize>,
    ) -> Result<(), BuildCheckError> {
        let macros = &self.stream().macros;
        let reached = BTreeSet::from_iter(macros.reachable(source.words(call.clone())));
        if reached.contains("__COUNTER__") || !reached.iter().any(|word| self.unit.never_returns(word)) {
            return Err(BuildCheckError::PositionalMacro(source.spell(call)));
        }
        self.require_unchanged(code, source.words(call))?;
        if reached.contains("assert") {
            self.cover_tested(code, "NDEBUG")?;
        }
        self.cover_definitions(code, reached.iter().copied())?;
        for name in reached.into_iter().filter(|name| macros.contains(name) && !macros.is_system(name)) {
            if !macros.is_function_like(name) && !self.macro_index.positional.contains(name) {
                self.probes.push(Probe::of(name));
            }
        }
        Ok(())
    }

    /// Checks the `#if`s that choose the definitions of some macros, and of all that those use in any build.
    fn cover_definitions(&mut self, code: Span, names: impl Iterator<Item = &'a str>) -> Result<(), BuildCheckError> {
        let (mut pending, mut seen) = (Vec::from_iter(names), HashSet::new());
        while let Some(name) = pending.pop() {
            for &(source, define) in
                self.macro_index.definitions.get(name).filter(|_| seen.insert(name)).into_iter().flatten()
            {
                self.cover_choices_around(code, source, define.tokens.start)?;
                pending.extend(source.words(define.operands()));
            }
        }
        Ok(())
    }

    /// Fails unless the macros that `code` uses have the same definitions at the region.
    fn require_unchanged(&self, code: Span, names: impl Iterator<Item = &'a str>) -> Result<(), BuildCheckError> {
        if code == self.region && !self.unit.changes_macros(code) {
            return Ok(());
        }
        let macros = &self.stream().macros;
        let (first, last) = (code.start.min(self.region.start), (code.end - 1).max(self.region.start));
        match macros.reachable(names).into_iter().filter(|name| macros.changes_between(name, first, last)).min() {
            Some(name) => Err(BuildCheckError::RedefinedMacro(name.into())),
            None => Ok(()),
        }
    }

    fn cover_conditions_around(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        token: usize,
    ) -> Result<(), BuildCheckError> {
        self.open_conditions(code, source, token)
            .into_iter()
            .try_for_each(|test| self.cover_condition(code, source, test))
    }

    /// As [`Self::cover_conditions_around`], but for include guards, which only keep a header from being read twice.
    fn cover_choices_around(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        token: usize,
    ) -> Result<(), BuildCheckError> {
        let mut tests =
            self.open_conditions(code, source, token).into_iter().filter(|it| source.guard_macro(it).is_none());
        tests.try_for_each(|test| self.cover_condition(code, source, test))
    }

    /// The conditions around a token, apart from those around the region, which hold whenever that is compiled.
    fn open_conditions(&self, code: Span, source: &'a SourceBuffer, token: usize) -> Vec<&'a Directive> {
        let origins = &self.unit.input.origins;
        let is_beside = std::ptr::eq(source, &self.unit.input.source)
            && std::ptr::eq(origins.around(code.start), origins.around(self.region.start));
        let settled: Vec<_> = source.conditions_around(self.written.start).filter(|_| is_beside).collect();
        let open = source.conditions_around(token).take_while(|index| !settled.contains(index));
        open.filter_map(|index| source.directives.get(index)).collect()
    }

    fn cover_condition(
        &mut self,
        code: Span,
        source: &'a SourceBuffer,
        directive: &Directive,
    ) -> Result<(), BuildCheckError> {
        if !matches!(directive.kind, DirectiveKind::If | DirectiveKind::Else) {
            return Ok(());
        }
        source
            .words(directive.operands())
            .filter(|word| *word != "defined")
            .try_for_each(|name| self.cover_tested(code, name))
    }

    fn cover_tested(&mut self, code: Span, name: &'a str) -> Result<(), BuildCheckError> {
        // The bare name of a function-like macro expands to itself whether it is defined or not.
        let takes_arguments = |(source, define): &(&SourceBuffer, &Directive)| {
            let after_name = define.operands().start + 1;
            source.text(after_name) == "(" && !source.is_spaced(after_name)
        };
        if name.starts_with("__has_")
            || self.macro_index.positional.contains(name)
            || self.stream().macros.is_function_like(name)
            || self.macro_index.definitions.get(name).is_some_and(|definitions| definitions.iter().any(takes_arguments))
        {
            return Err(BuildCheckError::UncheckableCondition(name.into()));
        }
        self.require_unchanged(code, [name].into_iter())?;
        self.probes.push(Probe::of(name));
        Ok(())
    }

    fn cover_fact(&mut self, code: Span, fact: &'a BuildFact) -> Result<(), BuildCheckError> {
        let own = fact.names.iter().filter(|(_, declared)| code.contains(*declared)).count();
        if own > 0 && own == fact.names.len() {
            // The fact follows from declarations in the code, which have checks of their own.
            return Ok(());
        }
        if own > 0 || !fact.names.iter().all(|(name, declared)| self.is_visible(code, name, *declared)) {
            return Err(BuildCheckError::OutOfScope(fact.text.clone()));
        }
        match &fact.kind {
            FactKind::Value(value) => self.conditions.push(format!("(({}) == {value})", fact.text)),
            FactKind::Type(_) if fact.text == "bool" => {}
            FactKind::Type(ty) => self.cover_type(format!("(*({} *)0)", fact.text), ty)?,
        }
        Ok(())
    }

    fn is_visible(&self, code: Span, name: &str, declared: usize) -> bool {
        let locals = &self.unit.side_tables.local_names;
        let function_start = self.unit.function_at(self.region.start).map_or(self.region.start, |it| it.span.start);
        let earlier = span(function_start, self.region.start);
        let mut in_function = locals
            .iter()
            .skip(locals.partition_point(|&local| local < earlier.start))
            .take_while(|&&local| local < earlier.end);
        code == self.region
            || (declared < self.region.start && in_function.all(|&local| self.stream().text(local) != name))
    }

    fn cover_type(&mut self, place: String, ty: &'a Type) -> Result<(), BuildCheckError> {
        let is = self.macro_name("IS");
        let mut structs = HashSet::new();
        let mut pending = vec![(place, ty)];
        for _ in 0..MOST_TYPE_PARTS {
            let Some((place, ty)) = pending.pop() else { return Ok(()) };
            match ty {
                Type::Scalar(scalar) => self.conditions.push(format!("{is}({place}, {})", scalar.spelling())),
                Type::Pointer(target) if !matches!(**target, Type::Void | Type::Function(_) | Type::Unsupported(_)) => {
                    self.conditions.push(format!("{is}({place}, __typeof__(&*{place}))"));
                    pending.push((format!("(*{place})"), target));
                }
                Type::Array(element, length) => {
                    self.conditions
                        .extend(length.map(|length| format!("(sizeof {place} == {length} * sizeof {place}[0])")));
                    pending.push((format!("{place}[0]"), element));
                }
                Type::Struct(_) if ty.is_complex() => {
                    let part = ty.real().map_or("", Scalar::spelling);
                    self.conditions.push(format!("{is}({place}, {part} _Complex)"))
                }
                Type::Struct(id) if structs.insert(*id) => {
                    let Struct { fields, irregular, .. } = &self.unit[*id];
                    // The other irregular members are checked where they are used, which a local union's are not.
                    let overlaid =
                        irregular.iter().filter(|it| it.field.ty.scalar().is_some() && !it.unions.is_empty());
                    let overlaid = overlaid.filter(|it| it.storage != FieldStorage::BitField).map(|it| &it.field);
                    let members = fields.iter().chain(overlaid).rev();
                    pending.extend(members.map(|field| (format!("{place}.{}", field.name), &field.ty)));
                }
                _ => {}
            }
        }
        Err(BuildCheckError::TooManyMembers)
    }

    fn finish(
        mut self,
        number: usize,
        spellings: &HashMap<(usize, usize), String>,
    ) -> Result<BuildChecks, BuildCheckError> {
        let without_spaces = |text: &[u8]| text.iter().copied().filter(|byte| *byte != b' ').collect::<Vec<u8>>();
        let (mut if_inexact, mut as_in_helpers) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for (probe, Probe { call, expansion, local_macros }) in self.probes.iter().enumerate() {
            let is_faithful = |literal: &&String| {
                let expected = expansion.map(|tokens| without_spaces(self.stream().spell(tokens).as_bytes()));
                !literal.contains(char::REPLACEMENT_CHARACTER)
                    && (expected.is_none() || expected == unquote(literal).map(|text| without_spaces(&text)))
            };
            let literal = spellings.get(&(number, probe)).filter(is_faithful);
            let literal = literal.ok_or_else(|| BuildCheckError::ExpandsDifferently(call.clone()))?;
            let condition = format!("{}({call}, {literal})", self.macro_name("SAME"));
            match probe < self.first_inexact {
                _ if !local_macros.is_empty() => as_in_helpers.entry(local_macros.clone()).or_default().push(condition),
                true => self.as_written.push(condition),
                false => if_inexact.push(condition),
            }
        }
        let suspended = self.suspended()?;
        let (Self { mut conditions, mut as_written, .. }, mut seen) = (self, HashSet::new());
        for list in [&mut conditions, &mut as_written, &mut if_inexact] {
            list.retain(|condition| seen.insert(condition.clone()));
        }
        Ok(BuildChecks { conditions, suspended, as_written, as_in_helpers, if_inexact })
    }

    fn suspended(&self) -> Result<BTreeSet<String>, BuildCheckError> {
        let macros = &self.stream().macros;
        let quoted = self.conditions.iter().flat_map(|condition| words(condition));
        let needed: BTreeSet<_> = self.words.iter().copied().chain(quoted).filter(|it| macros.replaces(it)).collect();
        if let Some(name) = needed.iter().find(|name| self.named_macros.contains(*name)) {
            return Err(BuildCheckError::MacroNameClash(name.to_string()));
        }
        // A struct that is copied whole has members that the code does not name.
        let members = self.unit.structs.iter().flat_map(|it| &it.fields).map(|field| field.name.as_str());
        let members = members.filter(|name| macros.replaces(name) && !macros.is_system(name));
        let types =
            TYPE_WORDS.into_iter().filter(|it| macros.contains(it) || self.macro_index.definitions.contains_key(it));
        let others = members.chain(types).filter(|name| !self.named_macros.contains(name));
        Ok(needed.into_iter().chain(others).map(String::from).collect())
    }
}

fn parenthesis_step(token: &str) -> isize {
    isize::from(token == "(") - isize::from(token == ")")
}
