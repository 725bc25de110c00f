//! The readers, the scan and trust. What needs processes is among the scenarios.
#![allow(clippy::unwrap_used, clippy::panic)]

mod manifests;
mod scan;
mod transcripts;
mod trust;
