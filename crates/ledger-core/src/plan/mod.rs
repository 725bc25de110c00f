//! Decisions as synchronous functions from data to data. Acting on them is the ledger's job.

pub(crate) mod adopt;
pub(crate) mod carry;
pub(crate) mod chain;
pub(crate) mod clock;
pub(crate) mod deletions;
pub(crate) mod describe;
pub(crate) mod disk;
pub(crate) mod edit;
pub(crate) mod fill;
pub(crate) mod follow;
pub(crate) mod leftovers;
pub(crate) mod merge;
pub(crate) mod omission;
pub(crate) mod restore;
pub(crate) mod retention;
pub(crate) mod reversal;
pub(crate) mod rollback;
pub(crate) mod settle;
pub(crate) mod split;
pub(crate) mod steps;
