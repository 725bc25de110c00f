//! Tests that reach into the file layer, to fail it or to hold its locks.

mod backends;
mod crashes;
pub(crate) mod faults;
mod locks;
mod packing;
mod power_loss;
mod reading;
