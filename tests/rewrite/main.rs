//! Rewritten programs, built and run against their originals.

mod approximation;
mod callers;
mod cases;
mod common;
mod constants;
mod cost;
mod editions;
mod encodings;
mod filetests;
mod flags;
mod fuzz;
mod golden;
mod headers;
mod instructions;
mod intermediates;
mod limits;
mod openmp;
mod other_files;
mod rebuilds;
mod remarks;
