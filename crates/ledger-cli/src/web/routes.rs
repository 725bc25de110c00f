//! Which page answers which request.

use skledger::{Error, ErrorKind, Result};

use super::visit::{Reply, Visit};
use super::{approve, blame, entry, fleet, sessions, skill, timeline, undo};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    Get,
    /// Only this starts a change. Any request may finish one that a crash interrupted.
    Post,
}

pub(super) async fn answer(visit: &Visit, method: Method, path: &str) -> Result<Reply> {
    let is_own_host = visit.host.is_none();
    match (method, path) {
        (Method::Get, "/") => timeline::show(visit).await,
        (Method::Get, "/entry") => entry::show(visit).await,
        (Method::Get, "/sessions") if is_own_host => sessions::list(visit).await,
        (Method::Get, "/blame") if is_own_host => blame::show(visit).await,
        (Method::Get, "/skills") if is_own_host => skill::list(visit).await,
        (Method::Get, "/skill") if is_own_host => skill::show(visit).await,
        (Method::Get, "/file") if is_own_host => skill::file(visit).await,
        (Method::Get, "/fleet") if is_own_host => fleet::show(visit).await,
        (Method::Get, "/undo") if is_own_host => undo::ask(visit).await,
        (Method::Post, "/undo") if is_own_host => undo::act(visit).await,
        (Method::Get, "/approve") if is_own_host => approve::ask(visit).await,
        (Method::Post, "/approve") if is_own_host => approve::act(visit).await,
        _ => Err(Error::new(ErrorKind::NotFound, "there is no such page")),
    }
}
