//! Searches for the fastest recipe.

pub mod lattice;
pub mod models;
pub mod strategy;
