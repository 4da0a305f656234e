//! Why no code could be generated for a schedule.

use super::{MOST_BYTES, pass_names};
use crate::ir::{Malformed, ParseError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the loop bounds are too complex to write")]
    TooComplex,
    #[error("the generated code would be over the limit of {MOST_BYTES} bytes")]
    TooLarge,
    #[error("loop `{0}` has no bound")]
    Unbounded(String),
    #[error("`{0}` would need storage of unknown size")]
    UnknownSize(String),
    #[error("`{array}` would pass the limit of {most} bytes of scratch memory")]
    ScratchLimit { array: String, most: u64 },
    #[error("cannot pack {element}: {cause}")]
    CannotPack { element: String, cause: CopyRefusal },
    #[error("cannot pad a copy of `{array}`: {cause}")]
    CannotPad { array: String, cause: CopyRefusal },
    #[error("cannot deinterleave `{array}`: {cause}")]
    CannotDeinterleave { array: String, cause: CopyRefusal },
    #[error("there is no pass `{0}`; the passes are {all}", all = pass_names().join(", "))]
    UnknownPass(String),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

/// Why a region cannot work on a copy of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CopyRefusal {
    #[error("which elements are read depends on the data")]
    DataDependent,
    /// The statement is counted from zero.
    #[error("S{} changes it inside that loop", .0 + 1)]
    Written(usize),
    #[error("the elements that are read have gaps between them")]
    Gaps,
    #[error("the buffer's size is unknown")]
    UnknownSize,
    #[error("another array may overlap it")]
    Overlap,
    #[error("the elements that are used are not known exactly")]
    Inexact,
}
