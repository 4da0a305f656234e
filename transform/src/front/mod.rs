//! From the bytes of a C file to typed functions, and back.
