//! Writes C: the IR's functions, and the model's formulas for the code around them and for messages. It decides nothing
//! but names and layout.

mod attributes;
mod describe;
mod expression;
mod formulas;
mod function;
mod instructions;
mod layout;
mod support;

pub(crate) use attributes::BUILD_FUSES;
pub use attributes::Vectorizers;
pub use expression::{Expression, list};
pub use formulas::{Formulas, Places};
pub use function::{Frame, MOST_SCRATCH, Naming, Purpose, function};
pub use layout::wrapped;
pub use support::Support;
