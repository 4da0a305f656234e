//! Estimates how far a file's macros expand, without expanding them.
//!
//! A macro that doubles 25 times takes gigabytes in the preprocessor, so it must be refused before that runs. The size
//! of an expansion is linear in the sizes of the arguments, which gives it in one pass over each definition. Where the
//! text leaves a doubt, the estimate is the lower one.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::lexer::TokenKind;
use super::source::{Directive, DirectiveKind, SourceBuffer};
use super::{FrontError, Location, Preprocessor, limits};

/// The deepest nesting of macros or arguments that is followed. Below it, each call counts as one token.
const DEPTH: usize = 200;

/// The size of an expansion: `own` tokens, plus a number of copies of each parameter.
#[derive(Clone, Default)]
struct ExpansionSize {
    own: f64,
    copies: HashMap<usize, f64>,
}

impl ExpansionSize {
    fn add(&mut self, other: &Self, times: f64) {
        let product = |count: f64| (count * times).min(f64::MAX.sqrt());
        self.own += product(other.own);
        other.copies.iter().for_each(|(&at, &copies)| *self.copies.entry(at).or_default() += product(copies));
    }
}

#[derive(Clone)]
struct Macro<'a> {
    source: &'a SourceBuffer,
    /// The macro's parameters, or `None` if it is object-like.
    parameters: Option<Vec<&'a str>>,
    body: Range<usize>,
}

impl<'a> Macro<'a> {
    fn new(source: &'a SourceBuffer, define: &Directive) -> Self {
        let (after_name, end) = (define.operands().start + 1, define.tokens.end);
        if source.text(after_name) != "(" || source.is_spaced(after_name) {
            return Self { source, parameters: None, body: after_name..end };
        }
        let closer = (after_name..end).find(|&token| source.text(token) == ")").unwrap_or(end);
        let rest =
            (source.text(closer - 1) == "..." && source.kind(closer - 2) != TokenKind::Word).then_some("__VA_ARGS__");
        Self { source, parameters: Some(source.words(after_name..closer).chain(rest).collect()), body: closer + 1..end }
    }
}

struct ExpansionEstimator<'a> {
    /// The shortest definition of each macro.
    macros: HashMap<&'a str, Macro<'a>>,
    sizes: HashMap<&'a str, ExpansionSize>,
}

impl<'a> ExpansionEstimator<'a> {
    fn of_macro(&mut self, name: &'a str, depth: usize) -> ExpansionSize {
        if !self.sizes.contains_key(name) {
            // A macro is not expanded within itself.
            self.sizes.insert(name, ExpansionSize::default());
            let Macro { source, parameters, body } = self.macros[name].clone();
            let size = self.of_text(source, body, &parameters.unwrap_or_default(), depth + 1);
            self.sizes.insert(name, size);
        }
        self.sizes[name].clone()
    }

    fn of_text(
        &mut self,
        source: &'a SourceBuffer,
        tokens: Range<usize>,
        parameters: &[&str],
        depth: usize,
    ) -> ExpansionSize {
        let (mut size, mut next) = (ExpansionSize::default(), tokens.start);
        while next < tokens.end {
            let (item, end) = self.of_item(source, next..tokens.end, parameters, depth);
            size.add(&item, 1.0);
            next = end;
        }
        size
    }

    /// The size of the token or macro call at the start of `tokens`, and the token after it.
    fn of_item(
        &mut self,
        source: &'a SourceBuffer,
        tokens: Range<usize>,
        parameters: &[&str],
        depth: usize,
    ) -> (ExpansionSize, usize) {
        let (first, name) = (tokens.start, source.text(tokens.start));
        let mut size = ExpansionSize { own: 1.0, ..ExpansionSize::default() };
        let is_operand = matches!(source.text(first.wrapping_sub(1)), "#" | "##") || source.text(first + 1) == "##";
        if is_operand || depth > DEPTH {
            return (size, first + 1);
        } else if let Some(position) = parameters.iter().position(|parameter| *parameter == name) {
            return (ExpansionSize { own: 0.0, copies: [(position, 1.0)].into() }, first + 1);
        }
        let (arguments, end) = match self.macros.get(name).map(|it| it.parameters.as_ref().map(Vec::len)) {
            Some(None) => (Vec::new(), first + 1),
            Some(Some(count)) if source.text(first + 1) == "(" => arguments(source, first + 2..tokens.end, count),
            _ => return (size, first + 1),
        };
        let called = self.of_macro(name, depth);
        size.own += called.own;
        for (position, argument) in arguments.into_iter().enumerate() {
            if let Some(&copies) = called.copies.get(&position) {
                size.add(&self.of_text(source, argument, parameters, depth + 1), copies);
            }
        }
        (size, end)
    }
}

/// Up to `count` arguments, of which the last takes the rest, and the token after their closing parenthesis.
fn arguments(source: &SourceBuffer, tokens: Range<usize>, count: usize) -> (Vec<Range<usize>>, usize) {
    let (mut all, mut start, mut depth) = (Vec::new(), tokens.start, 0);
    for token in tokens.clone() {
        match source.text(token) {
            "(" => depth += 1,
            ")" if depth > 0 => depth -= 1,
            "," if depth == 0 && all.len() + 1 < count => all.push(std::mem::replace(&mut start, token + 1)..token),
            ")" => return (all.into_iter().chain(std::iter::once(start..token)).collect(), token + 1),
            _ => {}
        }
    }
    (Vec::new(), tokens.end)
}

/// The file, and the headers that it includes from its own folder or from those of `-I` and `-iquote`.
fn with_headers(path: &Path, bytes: &[u8], cpp: &dyn Preprocessor) -> Vec<(PathBuf, SourceBuffer)> {
    let options = cpp.options();
    let folders =
        options.windows(2).filter(|pair| matches!(&*pair[0], "-I" | "-iquote")).map(|pair| Path::new(&pair[1]));
    let folders: Vec<_> = folders.collect();
    let (mut files, mut seen) = (vec![(path.to_owned(), SourceBuffer::new(bytes.into()))], HashSet::new());
    let (mut next, mut room) = (0, limits::SOURCE_BYTES);
    while let Some((path, source)) = files.get(next) {
        let includes = source.directives.iter().filter(|directive| directive.kind == DirectiveKind::Include);
        let names = includes.map(|include| source.spell(include.operands()).trim_matches(['"', '<', '>']).to_owned());
        let mut read = |name: String| {
            let mut places = path.parent().into_iter().chain(folders.iter().copied()).map(|folder| folder.join(&name));
            let (place, bytes) = places.find_map(|place| cpp.read_header(&place).map(|bytes| (place, bytes)))?;
            room = room.checked_sub(bytes.len())?;
            Some((place, SourceBuffer::new(bytes)))
        };
        let found: Vec<_> = names.filter(|name| seen.insert(name.clone())).filter_map(&mut read).collect();
        files.extend(found);
        next += 1;
    }
    files
}

/// The token ranges of a file in which macros are expanded, except those under `#if 0`.
fn expanded_text(source: &SourceBuffer) -> Vec<Range<usize>> {
    let mut is_off = Vec::new();
    let (mut stretches, mut start, mut is_skipped) = (Vec::new(), 0, false);
    for directive in &source.directives {
        stretches.extend((!is_skipped).then_some(start..directive.tokens.start));
        let is_test = matches!(source.text(directive.tokens.start + 1), "if" | "elif");
        let operands = directive.operands();
        let asks_if_defined = source.words(operands.clone()).any(|word| word == "defined");
        stretches.extend((is_test && !is_skipped && !asks_if_defined).then_some(operands.clone()));
        let is_inside_off = directive.kind == DirectiveKind::If && is_skipped;
        is_off.push(is_inside_off || is_test && operands.len() == 1 && source.text(operands.start) == "0");
        (start, is_skipped) = (directive.tokens.end, directive.branch_after.is_some_and(|branch| is_off[branch]));
    }
    stretches.into_iter().chain((!is_skipped).then_some(start..source.token_count())).collect()
}

/// Fails, naming the macro, if the preprocessor would make far more of the file than the front end takes.
pub fn check_expansion(path: &Path, bytes: &[u8], cpp: &dyn Preprocessor) -> Result<(), FrontError> {
    if bytes.len() > limits::SOURCE_BYTES {
        return Err(FrontError::TooLarge { what: "the file", limit: limits::SOURCE_BYTES, unit: "bytes" });
    }
    let files = with_headers(path, bytes, cpp);
    let mut estimator = ExpansionEstimator { macros: HashMap::new(), sizes: HashMap::new() };
    for (_, source) in &files {
        for (name, define) in source.definitions() {
            let new = Macro::new(source, define);
            if estimator.macros.get(name).is_none_or(|known| known.body.len() > new.body.len()) {
                estimator.macros.insert(name, new);
            }
        }
    }
    let (mut total, mut largest) = (0.0, (0.0, &files[0], 0));
    for file @ (_, source) in &files {
        for mut tokens in expanded_text(source) {
            while !tokens.is_empty() {
                let (ExpansionSize { own, .. }, end) = estimator.of_item(source, tokens.clone(), &[], 0);
                total += own - 1.0;
                if own > largest.0 {
                    largest = (own, file, tokens.start);
                }
                tokens.start = end;
            }
        }
    }
    // The estimate also counts the names of the macros, which leave no token behind.
    if total <= 2.0 * limits::PREPROCESSED_TOKENS as f64 {
        return Ok(());
    }
    let (_, (path, source), token) = largest;
    let offset = source.start(token);
    let (line, column) = (source.line_of(offset), offset - source.line_start(offset) + 1);
    Err(FrontError::Explodes {
        location: Location { file: path.display().to_string(), line, column },
        name: source.text(token).into(),
        limit: limits::PREPROCESSED_TOKENS,
    })
}
