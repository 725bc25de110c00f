//! What is particular to Hermes Agent, beyond its hook and its ledger.

pub(crate) mod bookkeeping;
pub(crate) mod plugin;
