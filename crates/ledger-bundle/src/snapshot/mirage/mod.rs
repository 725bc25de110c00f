//! Mirage is a virtual file system for agents. Its *state* is JSON that lists its *mounts*, each with its
//! files, beside its sessions, its cache and more. Its tar holds that state and the bytes that it refers to.

mod convert;
pub(super) mod file;
mod state;
