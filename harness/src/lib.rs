//! Compiles, runs, verifies and times C code.
