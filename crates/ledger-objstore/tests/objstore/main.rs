//! The object-store backends, with no server.
#![allow(clippy::unwrap_used, clippy::panic)]

mod backends;
mod connecting;
mod failures;
mod faulty;
mod hostile;
mod simulation;
