//! Other machines.
