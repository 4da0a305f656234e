//! The model in the user's words, for `explain` and refusals.
