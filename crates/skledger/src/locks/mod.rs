//! Enforces locks. The crate `ledger-review` knows what differs from an approved version, and how to put it back.
//!
//! | Job | Where |
//! |---|---|
//! | take back what a scan has recorded, and `trust enforce` | [`enforce`] |
//! | remember how far the log has been checked, and which writers insist | [`memory`] |
//! | tell the user and the model of it | [`telling`] |
//! | name whatever is not as its lock or its block wants it | [`gaps`] |
//! | find the lock that forbids a file tool's write | [`denial`] |
//! | keep an agent from turning all that off | [`guard`] |

pub(crate) mod denial;
pub(crate) mod enforce;
pub(crate) mod gaps;
mod guard;
pub(crate) mod memory;
pub(crate) mod telling;
