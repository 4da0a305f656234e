//! Bounds that keep the analysis of one region short on any input.

pub const LOOP_DEPTH: usize = 12;
pub const STATEMENTS: usize = 200;
/// Distinct array references, summed over the statements.
pub const ACCESSES: usize = 1_000;
/// A write and another reference to the same array.
pub const ACCESS_PAIRS: usize = 4_000;
pub const NESTS_IN_REGION: usize = 16;
pub const CALL_DEPTH: usize = 8;
/// Operators and statements executed symbolically, over all attempts.
pub const STEPS: usize = 100_000;
pub const ISL_QUESTIONS: usize = 20_000;
/// Elements of an array that is declared inside the region.
pub const LOCAL_ARRAY: usize = 4_096;
/// Scalars in a struct that is copied whole.
pub const STRUCT_COPY: usize = 64;

/// Past these sizes an expression is kept in a temporary, instead of being repeated wherever it is used.
pub const INDEX_SIZE: usize = 400;
pub const VALUE_SIZE: usize = 150;

/// Constants up to this are taken at their value, and larger ones by name, so that a rebuild may change them.
pub const SMALL_CONSTANT: i64 = 16;
