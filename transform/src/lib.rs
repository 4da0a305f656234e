#![doc = include_str!("../README.md")]

pub mod ast;
mod boundary;
pub mod codegen;
pub mod cost;
mod flags;
pub mod front;
pub mod geometry;
mod ir;
pub mod model;
mod names_used;
pub mod normalise;
mod print;
mod program;
pub mod recipe;
pub mod schedule;
pub mod settings;
mod targets;
pub mod types;

pub use boundary::imports::Import;
pub use front::{Definition, DriverError, Location, Preprocessor};
pub use normalise::{Declined, Selection};
pub use print::Purpose;
pub use program::{Error, Inspection, ObservedCall, Program, Region, RewriteError, Truncation};
pub use recipe::{Dialect, Flags, Recipe, RegionName, Step};
pub use settings::{Fp, Isa, Settings};
