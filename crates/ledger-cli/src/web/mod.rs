//! The web page. It shows what the library says, and holds no logic of the ledger's.
//!
//! Everything from a skill is untrusted. It reaches a page only through `maud`, which escapes it, and
//! the content security policy allows no script at all.

mod approve;
mod diff;
mod entry;
mod fleet;
mod page;
mod server;
mod skill;
mod timeline;
mod undo;

use std::collections::BTreeMap;

use ledger_core::{Actor, Ledger, Origin};
use ledger_fs::Store;
use maud::Markup;
pub(crate) use server::Server;

use crate::failure::{Failure, Outcome};

/// A request that has passed every check.
struct Visit {
    store: Store,
    ledger: Ledger,
    token: String,
    /// The other host whose history `ledger` is. That can only be read.
    host: Option<String>,
    /// The query and the form, without empty values.
    fields: BTreeMap<String, String>,
}

enum Reply {
    /// A status, a title and the content.
    Page(u16, String, Markup),
    /// After a change, so that reloading does not make it again.
    SeeOther(String),
}

fn show(title: impl Into<String>, content: Markup) -> Outcome<Reply> {
    Ok(Reply::Page(200, title.into(), content))
}

fn link(token: &str, path: &str, fields: &[(&str, &str)]) -> String {
    let query =
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).append_pair("token", token).finish();
    format!("{path}?{query}")
}

impl Visit {
    fn get(&self, key: &str) -> Option<&str> {
        self.fields.get(key).map(String::as_str)
    }

    fn need(&self, key: &str) -> Outcome<&str> {
        self.get(key).ok_or_else(|| Failure::usage(format!("the request has no {key}")))
    }

    /// Those of `keys` that the request has, to pass on.
    fn pairs<'a>(&'a self, keys: &[&'a str]) -> Vec<(&'a str, &'a str)> {
        keys.iter().filter_map(|key| Some((*key, self.get(key)?))).collect()
    }

    fn link(&self, path: &str, fields: &[(&str, &str)]) -> String {
        let host = self.host.iter().map(|host| ("host", host.as_str()));
        link(&self.token, path, &fields.iter().copied().chain(host).collect::<Vec<_>>())
    }

    fn origin() -> Origin {
        Origin::new(Actor::User).with("tool", "serve")
    }

    /// Where to go once `entries` have been appended.
    fn done(&self, entries: &[ledger_core::Entry]) -> Reply {
        Reply::SeeOther(entries.last().map_or_else(
            || self.link("/", &[]),
            |last| self.link("/entry", &[("id", last.id.as_str()), ("done", "1")]),
        ))
    }

    /// `None` if there is no such page. Only a POST changes anything.
    async fn route(&self, is_post: bool, path: &str) -> Option<Outcome<Reply>> {
        Some(match (is_post, path) {
            (false, "/") => timeline::show(self).await,
            (false, "/entry") => entry::show(self).await,
            _ if self.host.is_some() => return None,
            (false, "/skills") => skill::list(self).await,
            (false, "/skill") => skill::show(self).await,
            (false, "/file") => skill::file(self).await,
            (false, "/fleet") => fleet::show(self).await,
            (false, "/undo") => undo::ask(self).await,
            (true, "/undo") => undo::act(self).await,
            (false, "/approve") => approve::ask(self).await,
            (true, "/approve") => approve::act(self).await,
            _ => return None,
        })
    }
}
