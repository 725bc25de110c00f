//! The entries by day and session, with a form to filter them.

use futures::TryStreamExt;
use maud::{Markup, html};
use skledger::{Entry, FoundEntry, History, LogRequest, Result, action, printable};

use super::page::{self, ACTORS, Rows, entry_rows};
use super::visit::{Reply, Visit};
use super::{attention, chart};
use crate::ui::session::short_id;
use crate::ui::time;

const PAGE: usize = 50;
const FILTERS: [&str; 10] = ["grep", "skill", "actor", "agent", "until", "action", "session", "since", "root", "batch"];
const DAY: &str = "%A, %-d %B %Y";

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let filters = visit.pairs(&FILTERS);
    let found: Vec<FoundEntry> = match visit.skledger.log(request(visit)).try_collect().await {
        Ok(found) => found,
        // Where a filter is to blame, the form is still there to mend it.
        Err(error) if !filters.is_empty() || visit.has("before") => {
            let content = html! { h1 { "Timeline" } (form(visit, true)) (page::notice(&error)) };
            return Ok(Reply::page(400, "Timeline", content));
        }
        Err(error) => return Err(error),
    };
    let history = found.first().map_or(&visit.history, |first| &first.history).clone();
    let has_more = found.len() > PAGE;
    let entries: Vec<Entry> = found.into_iter().take(PAGE).map(|found| found.entry).collect();

    let is_front_page = filters.is_empty() && visit.host.is_none() && !visit.has("before");
    let is_new_store = is_front_page && !has_more && entries.iter().all(|entry| entry.action == action::BASELINE);
    let day = |entry: &Entry| time::shown(&entry.ts, DAY);
    let timeline = html! {
        @if is_new_store {
            (first_steps())
        } @else {
            (form(visit, !filters.is_empty()))
            @if entries.is_empty() { p.dim { "No entries match." } }
        }
        @for of_one_day in entries.chunk_by(|a, b| day(a) == day(b)) {
            h2 { (printable(&day(&of_one_day[0]))) }
            @for group in by_session(of_one_day) { (session_card(visit, &history, &group).await?) }
        }
        p.actions {
            @if has_more {
                @let before = ("before", entries[PAGE - 1].id.as_str());
                a.button rel="next" href=(visit.link("/", &[&filters[..], &[before]].concat())) { "Older" }
            }
            @if visit.has("before") { a.button href=(visit.link("/", &filters)) { "Newest" } }
        }
    };
    let content = html! {
        h1 { "Timeline" @if let Some(host) = &visit.host { " of " (printable(host)) } }
        @if is_front_page {
            @let attention = attention::notices(visit).await?;
            (attention.urgent)
            div.columns { aside { (attention.others) (chart::draw(visit).await?) } div { (timeline) } }
        } @else {
            (timeline)
        }
    };
    Ok(Reply::page(200, "Timeline", content))
}

/// It asks for one more than a page, to learn whether there is another.
fn request(visit: &Visit) -> LogRequest {
    let field = |key: &str| visit.get(key).map(String::from);
    let mut request = LogRequest::default();
    request.grep = field("grep");
    request.skill = field("skill");
    request.actor = visit.get("actor").map(Into::into);
    request.agent = field("agent");
    request.until = field("until");
    request.action = field("action");
    request.session = field("session");
    request.since = field("since");
    request.root = field("root");
    request.batch = field("batch");
    request.before = field("before");
    request.host.clone_from(&visit.host);
    request.limit = Some(PAGE + 1);
    request
}

fn first_steps() -> Markup {
    html! {
        div.notice {
            p { strong { "No change is recorded yet." } }
            p {
                "Run " code { "skledger hook install" } " to have your agents record their changes, and "
                code { "skledger watch" } " to catch the rest. "
                code { "skledger root add DIR" } " tracks another folder."
            }
        }
    }
}

/// The entries of a session come together, even where sessions took turns. Others join only their neighbours.
fn by_session(entries: &[Entry]) -> Vec<Vec<Entry>> {
    let mut groups = Vec::<Vec<Entry>>::new();
    for entry in entries {
        let has_same_writer =
            |group: &&mut Vec<Entry>| group[0].actor == entry.actor && group[0].top_session() == entry.top_session();
        let own_group = if entry.session().is_some() {
            groups.iter_mut().find(has_same_writer)
        } else {
            groups.last_mut().filter(has_same_writer)
        };
        match own_group {
            Some(group) => group.push(entry.clone()),
            None => groups.push(vec![entry.clone()]),
        }
    }
    groups
}

async fn session_card(visit: &Visit, history: &History, entries: &[Entry]) -> Result<Markup> {
    let newest = &entries[0];
    let can_be_undone = visit.host.is_none() && entries.iter().any(|entry| entry.items().next().is_some());
    Ok(html! {
        section.card {
            div.head {
                strong { (page::writer(&newest.actor, newest.agent(), false)) }
                @if let Some(session) = newest.top_session() {
                    a.dim href=(visit.link("/", &[("session", session)])) { "session " (printable(short_id(session, []))) }
                    @if can_be_undone { a.end href=(visit.link("/undo", &[("session", session)])) { "Undo session…" } }
                }
            }
            (entry_rows(visit, history, entries, Rows::OfOneWriter).await?)
        }
    })
}

fn form(visit: &Visit, is_filtered: bool) -> Markup {
    let field = |name: &str, label: &str, example: &str| page::text_field(name, label, visit.get(name), example);
    let has_several_roots = visit.host.is_none() && visit.history.roots().len() > 1;
    html! {
        form.filters role="search" action="/" {
            (page::hidden(&[("token", &visit.token)]))
            (page::hidden(&visit.pairs(&["host"])))
            (field("grep", "Changed text", ""))
            (field("skill", "Skill", ""))
            label {
                "Actor"
                select name="actor" {
                    option value="" { "anyone" }
                    @for actor in ACTORS { option selected[visit.get("actor") == Some(actor)] { (actor) } }
                }
            }
            (field("since", "Since", "e.g. 3d"))
            (field("until", "Until", ""))
            (field("agent", "Agent", ""))
            (field("session", "Session", ""))
            (field("action", "Action", ""))
            @if visit.has("root") || has_several_roots { (field("root", "Root", "")) }
            @if visit.has("batch") { (field("batch", "Batch", "")) }
            div.actions {
                button { "Filter" }
                @if is_filtered { a href=(visit.link("/", &[])) { "Clear" } }
            }
        }
    }
}
