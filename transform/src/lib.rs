//! C text in, C text out.

pub mod ast;
pub mod emit;
pub mod front;
pub mod geometry;
pub mod model;
pub mod recipe;
pub mod target;
pub mod lower;
pub mod schedule;
pub mod types;
