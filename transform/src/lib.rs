//! C text in, C text out.

pub mod ast;
pub mod front;
pub mod geometry;
pub mod model;
pub mod types;
