//! The web page. It shows what the library says, and holds no logic of the ledger's.
//!
//! Everything from a skill is untrusted. It reaches a page only through `maud`, which escapes it, and
//! the content security policy allows no script at all.

mod approve;
mod attention;
mod blame;
mod chart;
mod diff;
mod entry;
mod fleet;
mod page;
mod routes;
mod server;
mod sessions;
mod skill;
mod text;
mod timeline;
mod undo;
mod visit;
mod words;

pub(crate) use server::Server;
