//! Integer sets bounded by affine constraints.

mod affine;
mod bound;
#[allow(unsafe_code)]
mod isl;
#[allow(unsafe_code)]
mod isl_scheduler;
mod polyhedron;
mod unskewed_band;

pub use affine::{Affine, Var};
pub use bound::{Bound, Range};
pub(crate) use isl::{has_query_budget, with_query_budget};
pub(crate) use isl_scheduler::{Edge, Vertex, outer_band};
pub use polyhedron::Polyhedron;
pub(crate) use unskewed_band::unskewed_band;
