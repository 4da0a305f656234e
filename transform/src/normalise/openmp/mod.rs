//! A `parallel for` or an `omp for` as a region: the model is of one chunk of its iterations, as one thread runs them.
//!
//! ```text
//!     #pragma omp for
//!     for (i = a; i < b; i += s) S
//!  => for (i = i_first; i < i_first + i_count * s; i += s) S
//! ```
//!
//! The site stands inside the user's construct, so the clauses keep their meaning and need no model.
//!
//! OpenMP stays outside the model. Each chunk is an ordinary serial call with its own guard, so no two threads must
//! agree on a guard, the compiler still makes the private copies and reductions, and the harness can fork at a chunk
//! and time it.

mod canonical;
mod clauses;
mod directive;
mod enclosing;
pub mod passes;

pub use self::canonical::{CanonicalLoop, unbraced};
pub use self::directive::OmpDirective;
use self::directive::PRIVATISING;
pub use self::enclosing::EnclosingConstructs;
use super::decline::DeclineReason;
use super::pragmas;
use super::syntax::{Effects, Variables, encloses, is_of_switch, labels, mentioned, walk};
use crate::ast::{Span, Stmt, VarId};
use crate::front::{Unit, tokens, words};
use crate::model::Worksharing;
use crate::types::Type;

pub struct Chunk<'a> {
    /// The loop's directive, with the counters added to its private variables.
    directive: OmpDirective,
    /// The loops that the directive shares out, outermost first.
    pub loops: Vec<CanonicalLoop<'a>>,
    nest: &'a Stmt,
    body: &'a Stmt,
    unit: &'a Unit,
}

/// Whether the build obeys OpenMP's pragmas.
pub fn is_on(unit: &Unit) -> bool {
    unit.is_macro("_OPENMP")
}

/// The pragma with its macros unexpanded.
fn as_written(pragma: Span, unit: &Unit) -> Result<OmpDirective, DeclineReason> {
    let text = unit.text(pragma);
    let operands = match tokens(&text).collect::<Vec<_>>()[..] {
        ["#", "pragma", ..] => text.split_once("pragma").map(|(_, rest)| rest),
        ["_Pragma", "(", literal, ")"] if !literal.contains('\\') => literal.split('"').nth(1),
        _ => None,
    };
    let cause =
        || DeclineReason::new(format!("the directive `{text}` comes from a macro, which another build may change"));
    operands.map(OmpDirective::parse).ok_or_else(|| cause().help("write it as `#pragma omp`, under `#ifdef _OPENMP`"))
}

impl<'a> Chunk<'a> {
    /// Parses `statements`, a directive and its loop. `read_after` has the variables that are live after them.
    pub fn of(statements: &'a [Stmt], read_after: &Variables, unit: &'a Unit) -> Result<Self, DeclineReason> {
        let [pragma, nest] = statements else {
            return Err(DeclineReason::new("another pragma stands between the OpenMP directive and its loop"));
        };
        let mut directive = as_written(pragma.span, unit)?;
        clauses::distribute(&directive, unit).map_err(|reason| reason.at(pragma.span))?;
        let (mut loops, mut body) = (Vec::new(), nest);
        for _ in 0..directive.depth().unwrap_or(1) {
            let shared = CanonicalLoop::of(unbraced(body), unit).ok_or_else(|| {
                DeclineReason::new("OpenMP shares a loop that is not a lone `for` with an integer counter")
                    .at(body.span)
            })?;
            body = shared.body;
            loops.push(shared);
        }
        pragmas::require_serial([body])?;
        for shared in loops.iter().filter(|shared| !shared.declares_counter) {
            let name = &unit[shared.counter].name;
            if directive.lists(&PRIVATISING, name) {
                continue;
            } else if directive.has("simd") && read_after.contains(&shared.counter) {
                return Err(DeclineReason::new(format!("the counter `{name}` of a `simd` loop is used after it"))
                    .help("declare the counter in the loop, or name it in a `lastprivate` clause"));
            }
            directive.clauses.push(directive::OmpClause { name: "private".into(), arguments: Some(name.clone()) });
        }
        Ok(Self { directive, loops, nest, body, unit })
    }

    /// The directive as it applies to the added code, which drops `default(none)`.
    pub fn directive_at_site(&self) -> OmpDirective {
        OmpDirective { clauses: self.directive.clauses.iter().filter(|it| it.name != "default").cloned().collect() }
    }

    fn lists(&self, clauses: &[&str], variable: VarId) -> bool {
        self.directive.lists(clauses, &self.unit[variable].name)
    }

    /// Whether each thread's copy of the variable starts with no value.
    pub fn leaves_unset(&self, variable: VarId) -> bool {
        self.lists(&["private", "lastprivate"], variable) && !self.lists(&["firstprivate"], variable)
    }

    /// The variables that OpenMP, the thread's next chunk or the code after the construct may read.
    pub fn read_after(&self, after_construct: &Variables) -> Variables {
        let Effects { reads, mut writes, .. } = Effects::of(self.body);
        let counters: Variables = self.loops.iter().map(|shared| shared.counter).collect();
        writes.extend(&counters);
        let originals = after_construct.iter().copied().filter(|&it| !self.lists(&PRIVATISING, it));
        let results = writes.into_iter().filter(|&it| self.lists(&["lastprivate", "reduction"], it));
        originals.chain(results).chain(&reads - &counters).collect()
    }

    /// Describes the construct for the back end. `around` has the constructs outside this one.
    pub fn worksharing(&self, around: &EnclosingConstructs) -> Result<Worksharing, DeclineReason> {
        let (unit, directive) = (self.unit, &self.directive);
        require_invariant_heads(&self.loops, self.nest, unit)?;
        let clauses = clauses::distribute(directive, unit)?;
        Ok(Worksharing {
            team_clauses: directive.has("parallel").then_some(clauses.team),
            loop_clauses: clauses.blocks,
            simd_clauses: (directive.has("simd") && !self.has_private_memory()).then_some(clauses.simd),
            blocks: clauses.grouping,
            loops: self.loops.iter().map(|shared| shared.spelled(unit)).collect::<Result<_, _>>()?,
            body: self.copy_of_body()?,
            is_under_default_none: around.has_default_none(),
        })
    }

    /// Whether the lanes of a `simd` loop would each need an array or a struct. clang 19 gives them one between them.
    fn has_private_memory(&self) -> bool {
        mentioned(self.body).into_iter().any(|id| {
            let is_private = self.lists(&PRIVATISING, id) || encloses(self.body.span, self.unit[id].declared);
            let ty = &self.unit[id].ty;
            is_private && matches!(ty, Type::Array(..) | Type::Struct(_)) && !ty.is_complex()
        })
    }

    /// The text of the loop's body. A thread whose guard fails runs this copy on its chunk, while the others go on with
    /// theirs.
    fn copy_of_body(&self) -> Result<String, DeclineReason> {
        let refuse = |cause: &str| DeclineReason::new(format!("the body of the OpenMP loop cannot be copied: {cause}"));
        let (text, mut has_label) =
            (self.unit.excerpt(self.body.span).map_err(|cause| refuse(&cause.to_string()))?, false);
        walk(self.body, &mut |statement| has_label |= labels(statement).any(|label| !is_of_switch(label)));
        let unique = words(&text).find(|word| matches!(*word, "goto" | "__LINE__")).map(|word| format!("`{word}`"));
        match unique.or(has_label.then(|| "a label".into())) {
            Some(what) => Err(refuse(&format!("it has {what}"))),
            None => Ok(text),
        }
    }
}

/// Declines loops whose range the nest changes, since the site evaluates their heads once, outside the construct.
fn require_invariant_heads(loops: &[CanonicalLoop], nest: &Stmt, unit: &Unit) -> Result<(), DeclineReason> {
    let changed = Effects::of(nest).writes;
    for expr in loops.iter().flat_map(|shared| [shared.start, shared.bound, shared.step]) {
        let Effects { reads, writes, .. } = Effects::of_expr(expr);
        if let Some(&variable) = (&reads | &writes).intersection(&changed).next() {
            let cause = format!("the range of a loop that OpenMP shares depends on `{}`", unit[variable].name);
            return Err(DeclineReason::new(cause + ", which the nest changes").at(expr.span));
        }
    }
    Ok(())
}
