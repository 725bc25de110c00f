//! Scenarios on the real binary, each in a scratch home of its own.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod archives;
mod browser;
mod bundles;
mod checks;
mod compatibility;
mod databases;
mod exactness;
mod faults;
mod fleet;
mod frozen;
mod hermes;
mod hook_install;
mod hooks;
mod identity;
mod large_inputs;
mod learning;
mod manual;
mod minio;
mod ordinary_files;
mod outcomes;
mod output;
mod owners;
mod random_changes;
mod recording;
mod refusals;
mod restore;
mod retention;
mod rollback;
mod roots;
mod skill;
mod snapshots;
mod trust;
mod watch;
mod web;
mod world;
