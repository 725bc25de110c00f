//! A program written against release 0.1.0 of the five libraries. It is never edited: if a change
//! stops it from compiling or passing, that change would break other people's programs too.
//!
//! | Module | Holds |
//! |---|---|
//! | `names` | each public item with its types and bounds; compiling it is the check |
//! | `backends` | an implementation of each public trait, with only the required methods |
//! | `flows` | the main jobs, run in a temporary folder |

// A later compiler may add lints, and a later release may deprecate an item. Neither is a break.
#![allow(warnings, deprecated, missing_docs, unreachable_pub, unused)]
#![allow(clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]

mod backends;
mod flows;
mod names;

fn main() {
    let runtime = tokio::runtime::Runtime::new().unwrap();

    // The libraries promise to need no particular runtime, so only the bucket's client gets tokio.
    futures::executor::block_on(flows::values::run());
    futures::executor::block_on(flows::own_backends::run());
    futures::executor::block_on(flows::local_store::run());
    futures::executor::block_on(flows::bundles::run());
    futures::executor::block_on(flows::review::run());
    runtime.block_on(flows::bucket::run());

    println!("The API of 0.1.0 holds.");
}
