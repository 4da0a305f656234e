//! The OpenMP construct whose iterations a kernel runs, one chunk at a time.

use crate::ast::BinaryOp;
use crate::types::Scalar;

/// A `parallel for` or an `omp for`. Its texts are C as the user wrote it, so a rebuild gives them their new meaning.
#[derive(Clone, Debug)]
pub struct Worksharing {
    /// The clauses for `omp parallel`, if the construct starts its own team.
    pub team_clauses: Option<Vec<String>>,
    /// The clauses for an `omp for` over blocks of iterations, its schedule among them.
    pub loop_clauses: Vec<String>,
    /// The clauses for `omp simd`, if the copy of the user's loops is a `simd` construct.
    pub simd_clauses: Option<Vec<String>>,
    pub blocks: BlockSize,
    /// The loops whose iterations are shared, outermost first. There are several under `collapse`.
    pub loops: Vec<SharedLoop>,
    /// The body of the innermost shared loop.
    pub body: String,
    /// Whether a `default(none)` around the construct forbids naming its private variables just before it.
    pub is_under_default_none: bool,
}

/// How the iterations are grouped before threads take them.
#[derive(Clone, Debug)]
pub enum BlockSize {
    OnePerThread,
    /// Blocks of one size, which the C expression gives in iterations.
    Fixed(String),
    /// Blocks for `schedule(guided)`, whose least size the C expression gives in iterations.
    AtLeast(String),
}

/// A loop in OpenMP's canonical form: `for (counter = start; counter relation bound; counter += step)`.
#[derive(Clone, Debug)]
pub struct SharedLoop {
    pub counter: String,
    pub ty: Scalar,
    pub declares_counter: bool,
    pub start: String,
    /// The comparison of the counter with the bound: `<`, `<=`, `>` or `>=`.
    pub relation: BinaryOp,
    pub bound: String,
    /// The type in which the counter and the bound are compared.
    pub compared: Scalar,
    pub step: String,
    pub subtracts_step: bool,
    /// Constant C conditions that hold if the texts have the types that they had in this build.
    pub type_checks: Vec<String>,
}

impl SharedLoop {
    /// The variables that hold the first value of a chunk's counter, and its number of iterations.
    pub(crate) fn chunk_variables(prefix: &str, depth: usize) -> [String; 2] {
        [format!("{prefix}first{depth}"), format!("{prefix}count{depth}")]
    }

    pub(crate) fn rises(&self) -> bool {
        matches!(self.relation, BinaryOp::Lt | BinaryOp::Le)
    }

    pub(crate) fn includes_bound(&self) -> bool {
        matches!(self.relation, BinaryOp::Le | BinaryOp::Ge)
    }
}
