//! Bounds that keep time, memory and stack use modest on any input.

/// The largest size of the user's file, or of one of their headers.
pub const SOURCE_BYTES: usize = 4 << 20;
pub const PREPROCESSED_BYTES: usize = 32 << 20;
pub const PREPROCESSED_TOKENS: usize = 2_000_000;

pub const STATEMENT_DEPTH: usize = 190;
/// The deepest expression. Each level may gain a conversion or two, so trees stay under about 1,000 deep.
pub const EXPRESSION_DEPTH: usize = 330;
/// The most pointers and array dimensions in one type.
pub const TYPE_DEPTH: usize = 32;
/// The most scalars and aggregates in one braced initialiser.
pub const INITIALISER_PARTS: usize = 512;

/// The most tokens in one full expression, or in one declaration without its initialisers.
pub const FRAGMENT_TOKENS: usize = 6_000;
pub const FRAGMENT_BRACKET_DEPTH: usize = 100;
/// The deepest nesting of types. lang-c backtracks over them, in time exponential in their depth.
pub const FRAGMENT_TYPE_DEPTH: usize = 6;
/// The parsing effort for a whole file. A plain token costs [`TOKEN_WORK`]; nesting costs more.
pub const FILE_WORK: usize = 8_000_000;
pub const TOKEN_WORK: usize = 8;

/// The longest initialiser of a `static const` object that a nest may declare. The tuned code fills a copy on each call.
pub const CONSTANT_TABLE_TOKENS: usize = 600;
