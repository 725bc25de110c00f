//! Runs a command within limits and writes down what happened. It is a bounded runner, not a sandbox.
//!
//! A *contract* is a JSON file that states the claim which the command tests. A *manifest* is the record
//! of one run, in the format of Mathbox, a toolkit for computations that serve as evidence.
//!
//! `run` takes a `request` through `preflight`, runs it, has `observed` look at what it left, and writes the `manifest`.

pub(crate) mod files;
pub(crate) mod manifest;
mod observed;
pub(crate) mod preflight;
mod provenance;
pub(crate) mod record;
pub(crate) mod request;
pub(crate) mod run;
pub(crate) mod status;
pub(crate) mod validate;
