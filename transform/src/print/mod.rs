//! Writes C: the IR's functions, and the model's formulas for the code around them and for messages. It decides nothing
//! but names and layout.
//!
//! The user's names are kept unless they are macros, and any other name has nestune's prefix. Generated functions are
//! clean under `-Wall -Wextra` with nothing silenced. Only warnings about style, such as `-Wfloat-equal`, are turned
//! off around the added code, since a build may make them errors and no C could meet them all.

mod attributes;
mod describe;
mod expression;
mod formulas;
mod function;
mod instructions;
mod layout;
mod support;

pub use attributes::Vectorizers;
pub(crate) use attributes::{BUILD_FUSES, WIDER_TARGET_MISROUNDS};
pub use expression::{Expression, list};
pub use formulas::{Formulas, Places};
pub use function::{Frame, MOST_SCRATCH, Naming, Purpose, function};
pub use layout::wrapped;
pub use support::Support;
