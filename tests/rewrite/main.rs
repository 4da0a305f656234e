//! Rewritten programs, built and run against their originals.

mod cases;
mod common;
mod encodings;
mod filetests;
mod fuzz;
mod limits;
mod rebuilds;
