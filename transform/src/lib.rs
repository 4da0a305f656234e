//! C text in, C text out.

pub mod ast;
mod boundary;
pub mod emit;
pub mod front;
pub mod geometry;
pub mod lower;
pub mod model;
mod normalise;
mod program;
pub mod recipe;
pub mod schedule;
pub mod target;
pub mod types;

pub use front::{DriverError, Location, Preprocessor};
pub use normalise::{Declined, Selection};
pub use program::{Error, Program, Region};
pub use recipe::{Recipe, RegionName, Step};
pub use target::{Fp, Isa, Settings};
