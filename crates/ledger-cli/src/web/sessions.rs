//! The agents' sessions, the latest first.

use maud::{Markup, html};
use skledger::front_end::count;
use skledger::{Result, Session, SessionsRequest, printable};

use super::page::{first, writer};
use super::visit::{Reply, Visit};
use crate::ui::session::{short_id, skills_of};
use crate::ui::time;

const MOST_SESSIONS: usize = 200;

pub(super) async fn list(visit: &Visit) -> Result<Reply> {
    let all = visit.skledger.sessions(SessionsRequest::default()).await?;
    let listed = first(&all, MOST_SESSIONS);
    let content = html! {
        h1 { "Sessions" }
        @if all.is_empty() {
            div.notice {
                p { "No session has changed anything yet. " code { "skledger hook install" } " has agents report theirs." }
            }
        } @else {
            section.card { ul.rows { @for session in listed { (row(visit, session, listed)) } } }
        }
        @if all.len() > listed.len() {
            p.dim { "These are the latest " (listed.len()) ". " code { "skledger sessions --limit 0" } " shows all." }
        }
    };
    Ok(Reply::page(200, "Sessions", content))
}

fn row(visit: &Visit, session: &Session, listed: &[Session]) -> Markup {
    let id = &*session.session;
    html! {
        li.row {
            time.dim { (printable(&time::shown(&session.ended, time::MINUTE))) }
            (writer(&session.actor, session.agent.as_deref(), false))
            a.name.session href=(visit.link("/", &[("session", id)])) {
                (printable(short_id(id, listed.iter().map(|other| &*other.session))))
            }
            span.dim.summary { (count(session.entries, "change")) ": " (printable(&skills_of(session))) }
            @if session.uncertain > 0 { span.tag.warn { (session.uncertain) " uncertain" } }
            a.end href=(visit.link("/undo", &[("session", id)])) { "Undo…" }
        }
    }
}
