//! Bounds that keep the analysis of one region short on any input.

pub const LOOP_DEPTH: usize = 12;
pub const STATEMENTS: usize = 200;
/// The most statements before those of a long body are merged.
pub const MERGED_STATEMENTS: usize = 5_000;
/// The most distinct array references, summed over the statements.
pub const ACCESSES: usize = 1_000;
/// The most pairs of a write and another reference to the same array.
pub const ACCESS_PAIRS: usize = 4_000;
pub const NESTS_IN_REGION: usize = 16;
pub const CALL_DEPTH: usize = 8;
/// The most wrappers around `malloc` that are seen through.
pub const ALLOCATOR_DEPTH: usize = 2;
/// The most operators and statements to execute symbolically, over all retries.
pub const STEPS: usize = 400_000;
pub const ISL_QUESTIONS: usize = 20_000;
/// The most elements of an array that is declared inside the region.
pub const LOCAL_ARRAY: usize = 4_096;
/// The most scalars in a struct that is copied whole.
pub const STRUCT_COPY: usize = 64;

/// The largest index, and then value, that is repeated wherever it is used. A larger one is kept in a temporary.
pub const INDEX_SIZE: usize = 400;
pub const VALUE_SIZE: usize = 150;

/// The largest constant that is taken at its value. A larger one is taken by name, so that a rebuild may change it.
pub const SMALL_CONSTANT: i64 = 16;
