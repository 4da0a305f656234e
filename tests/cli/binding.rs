//! `bind`.
