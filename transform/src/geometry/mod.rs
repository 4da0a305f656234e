//! Integer sets bounded by affine constraints.

mod affine;
mod bound;
#[allow(unsafe_code)]
mod isl;
mod polyhedron;

pub use affine::{Affine, Var};
pub use bound::{Bound, Range};
pub use isl::{has_allowance, with_allowance};
pub use polyhedron::Polyhedron;
