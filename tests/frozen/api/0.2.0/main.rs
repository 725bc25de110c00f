//! A program written against what release 0.2.0 added: the crates `skledger` and `ledger-agents`, and the new items of
//! the other five. It is never edited: if a change stops it from compiling or passing, that change would break other
//! people's programs too.
//!
//! | Module | Holds |
//! |---|---|
//! | `names` | each new public item with its types and bounds; compiling it is the check |
//! | `labels` | the codes of errors and gaps |
//! | `flows` | the main jobs, run in a temporary folder |

// A later compiler may add lints, and a later release may deprecate an item. Neither is a break.
#![allow(warnings, deprecated, missing_docs, unreachable_pub, unused)]
#![allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]

mod flows;
mod labels;
mod names;

fn main() {
    labels::run();
    // The front door promises to need no particular runtime.
    futures::executor::block_on(flows::run()).unwrap();
    println!("The API of 0.2.0 holds.");
}
