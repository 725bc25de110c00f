//! The core on its in-memory backends.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bench;
mod conformance;
mod entries;
mod large;
mod memo;
mod races;
mod retention;
