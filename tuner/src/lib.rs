//! Searches for the fastest recipe.
