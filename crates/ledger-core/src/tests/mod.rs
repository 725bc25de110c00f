//! The core on its in-memory backends, and the planners by themselves. One test binary holds them all.

mod auto_traits;
mod bench;
mod conformance;
mod entries;
mod large;
mod manifests;
mod memo;
mod planners;
mod races;
mod retention;
