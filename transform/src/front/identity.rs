//! What decides the meaning of a translation unit: its files, its flags, and the macros that it starts with.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sha2::{Digest, Sha256};

use super::macros::{Macros, Predefined};
use super::other_units::JoinError;
use super::source::{DirectiveKind, SourceBuffer};
use super::{CompilerOptions, TYPE_WORDS, library_function};

/// The macros that show how a build computes, whether or not the files test them.
const ARITHMETIC: [&str; 6] =
    ["__ARM_FEATURE_FMA", "__ASSOCIATIVE_MATH__", "__FAST_MATH__", "__FINITE_MATH_ONLY__", "__FMA__", "_OPENMP"];

/// Two readings of a file mean the same if they have equal identities.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnitIdentity {
    pub(crate) digest: String,
    /// The names that another build could define or change, each with what it is before the first line.
    pub(crate) macros: BTreeMap<String, Option<Predefined>>,
}

impl UnitIdentity {
    /// `files` are the C file and the user's headers, in any order.
    pub(super) fn of<'a>(
        files: impl Iterator<Item = &'a SourceBuffer>,
        macros: &Macros,
        options: &CompilerOptions,
    ) -> Result<Self, JoinError> {
        let mut files: Vec<_> = files.collect();
        files.sort_by_key(|file| &file.bytes);
        files.dedup_by_key(|file| &file.bytes);
        let state = |name: &str| match macros.predefined(name) {
            Some(Predefined::FunctionLike) if !name.starts_with("__") => Err(JoinError::FunctionLikeFlag(name.into())),
            state => Ok((name.to_owned(), state.cloned())),
        };
        let macros = watched(&files, macros).into_iter().map(state).collect::<Result<BTreeMap<_, _>, _>>()?;

        // An option with a path in it says where things go, and not what they mean.
        let is_meaningful = |it: &&String| (it.starts_with("-f") || it.starts_with("-std")) && !it.contains('/');
        let options = options.list.iter().filter(is_meaningful).cloned();
        let states = macros.iter().map(|(name, state)| match state {
            None => name.clone(),
            Some(Predefined::FunctionLike) => format!("{name}()"),
            Some(Predefined::Text(text)) => format!("{name}={text}"),
        });
        let texts = options.chain(states).map(String::into_bytes).chain(files.iter().map(|file| file.bytes.clone()));
        let digest = texts.fold(Sha256::new(), |hash, text| hash.chain_update(text).chain_update([0])).finalize();
        Ok(Self { digest: digest[..6].iter().map(|byte| format!("{byte:02x}")).collect(), macros })
    }
}

/// The names that an `#if` tests, that a flag or the compiler defines, or that stand for the library or a type.
fn watched<'a>(files: &[&'a SourceBuffer], macros: &Macros) -> BTreeSet<&'a str> {
    let (mut pending, mut bodies) = (Vec::from(ARITHMETIC), HashMap::<_, Vec<_>>::new());
    for file in files {
        let may_change = |word: &&str| {
            macros.predefined(word).is_some() || TYPE_WORDS.contains(word) || library_function(word).is_some()
        };
        pending.extend(file.words(0..file.token_count()).filter(may_change));
        pending.extend(file.words(0..file.token_count()).find(|word| *word == "assert").map(|_| "NDEBUG"));
        for directive in &file.directives {
            let is_computed = directive.kind == DirectiveKind::Include
                && file.spell(directive.operands()).starts_with(char::is_alphabetic);
            if is_computed || matches!(directive.kind, DirectiveKind::If | DirectiveKind::Else) {
                pending.extend(file.words(directive.operands()));
            }
        }
        file.definitions()
            .for_each(|(name, define)| bodies.entry(name).or_default().extend(file.words(define.operands())));
    }
    let mut found = BTreeSet::new();
    while let Some(name) = pending.pop() {
        // The compiler's own tests depend only on which compiler it is.
        if name.starts_with("__has_") {
            pending.extend(["__GNUC__", "__clang__"]);
        } else if !matches!(name, "defined" | "__VA_ARGS__" | "__VA_OPT__") && found.insert(name) {
            pending.extend(bodies.remove(name).unwrap_or_default());
        }
    }
    found
}
