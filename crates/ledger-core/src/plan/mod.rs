//! The planners: synchronous functions from data to data. Acting on what they decide is the ledger's job.
//!
//! | To | Module |
//! |---|---|
//! | turn a scan into entries | [`disk`], [`describe`], [`fill`], [`split`] |
//! | take in another writer's row | [`adopt`] |
//! | make a skill command's change | [`edit`] |
//! | find what a restore takes back | [`deletions`], [`restore`] |
//! | point an undo at the right skill | [`follow`], which gives [`reversal`]s |
//! | decide each path of an undo | [`rollback`] with [`merge`] and [`leftovers`], which gives [`steps`] and [`omission`]s |
//! | say what those steps do to each skill | [`effects`] |
//! | finish or reverse an interrupted change | [`interrupted`] |
//! | trim the log | [`retention`], [`clock`] |
//! | check and repair the log | [`chain`], [`carry`] |

pub(crate) mod adopt;
pub(crate) mod carry;
pub(crate) mod chain;
pub(crate) mod clock;
pub(crate) mod deletions;
pub(crate) mod describe;
pub(crate) mod disk;
pub(crate) mod edit;
pub(crate) mod effects;
pub(crate) mod fill;
pub(crate) mod follow;
pub(crate) mod interrupted;
pub(crate) mod leftovers;
pub(crate) mod merge;
pub(crate) mod omission;
pub(crate) mod restore;
pub(crate) mod retention;
pub(crate) mod reversal;
pub(crate) mod rollback;
pub(crate) mod split;
pub(crate) mod steps;
