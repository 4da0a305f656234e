//! Writes C.

mod expression;
mod formulas;
mod support;

pub use expression::Expression;
pub use formulas::Formulas;
pub use support::Support;
