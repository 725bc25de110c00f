//! Compiles and runs the Rust in the manual.

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
#[doc = include_str!("../docs/snapshots.md")]
struct Manual;
