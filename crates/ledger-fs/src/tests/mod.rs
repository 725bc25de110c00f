//! Tests that reach into the file layer, to fail it.

mod backends;
mod crashes;
pub(crate) mod faults;
mod power_loss;
