//! What needs attention, the activity by actor, and the entries by day and session.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future};
use ledger_core::{Entry, Filter, action, printable};
use ledger_review::{Place, Trust};
use maud::{Markup, html};

use super::page::{self, actor_class};
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::count;
use crate::when;

const PAGE: usize = 50;
const FILTERS: [&str; 8] = ["grep", "skill", "actor", "action", "session", "since", "root", "batch"];
const ACTORS: [&str; 4] = ["user", "agent", "curator", "unknown"];
const CHART_DAYS: usize = 30;
/// The chart reads no more than this, so that the page stays quick.
const CHART_ENTRIES: usize = 5000;
const NAMED: usize = 5;
const DAY: &str = "%A, %-d %B %Y";

/// One more than a page, if there are that many.
async fn entries(visit: &Visit) -> Outcome<Vec<Entry>> {
    let (mut filter, text) = (Filter::default(), |key| visit.get(key).map(String::from));
    (filter.grep, filter.skill, filter.action, filter.session) =
        (text("grep"), text("skill"), text("action"), text("session"));
    (filter.root, filter.batch, filter.before, filter.actor) =
        (text("root"), text("batch"), text("before"), visit.get("actor").map(Into::into));
    filter.since = visit.get("since").map(|text| when::time(text, visit.ledger.now())).transpose()?;
    Ok(visit.ledger.history(filter).await?.take(PAGE + 1).try_collect().await?)
}

/// The entries of a session come together, even where sessions took turns.
fn groups(entries: &[Entry]) -> Vec<Vec<Entry>> {
    let mut groups = Vec::<Vec<Entry>>::new();
    for entry in entries {
        let same =
            groups.iter().rposition(|group| (&group[0].actor, group[0].session()) == (&entry.actor, entry.session()));
        match same.filter(|index| entry.session().is_some() || index + 1 == groups.len()) {
            Some(index) => groups[index].push(entry.clone()),
            None => groups.push(vec![entry.clone()]),
        }
    }
    groups
}

pub(super) async fn show(visit: &Visit) -> Outcome<Reply> {
    let mut entries = match entries(visit).await {
        Ok(entries) => entries,
        Err(failure) => {
            return Ok(Reply::Page(
                400,
                "Timeline".into(),
                html! { h1 { "Timeline" } (form(visit, true)) (page::notice(&failure)) },
            ));
        }
    };
    let (filters, has_more) = (visit.pairs(&FILTERS), entries.len() > PAGE);
    entries.truncate(PAGE);
    let is_front = filters.is_empty() && visit.host.is_none() && visit.get("before").is_none();
    let is_empty = is_front && !has_more && entries.iter().all(|entry| entry.action == action::BASELINE);
    let day = |entry: &Entry| when::shown(&entry.ts, DAY);
    let content = html! {
        h1 { "Timeline" @if let Some(host) = &visit.host { " of " (printable(host)) } }
        @if is_front { (attention(visit).await?) (chart(visit).await?) }
        @if is_empty { div.notice {
            p { strong { "No change is recorded yet." } }
            p { "Run " code { "skledger hook install" } " to have your agents record their changes, and " code { "skledger watch" }
                " to catch the rest. " code { "skledger root add DIR" } " tracks another folder." }
        } } @else { (form(visit, !filters.is_empty())) }
        @if entries.is_empty() && !is_empty { p.dim { "No entries match." } }
        @for of_day in entries.chunk_by(|a, b| day(a) == day(b)) {
            h2 { (printable(&day(&of_day[0]))) }
            @for group in groups(of_day) { (session(visit, &group).await?) }
        }
        p.actions {
            @if let Some(last) = entries.last().filter(|_| has_more) {
                a.button rel="next" href=(visit.link("/", &[&filters[..], &[("before", last.id.as_str())]].concat())) { "Older" }
            }
            @if visit.get("before").is_some() { a.button href=(visit.link("/", &filters)) { "Newest" } }
        }
    };
    super::show("Timeline", content)
}

async fn session(visit: &Visit, entries: &[Entry]) -> Outcome<Markup> {
    let first = &entries[0];
    Ok(html! { section.card {
        div.head {
            span.dot.(actor_class(first.actor.as_str())) {}
            strong { (printable(first.actor.as_str())) }
            @if let Some(agent) = first.evidence_text("agent") { span { (printable(agent)) } }
            @if entries.iter().any(|entry| entry.evidence.contains_key("uncertain")) { span.tag.warn { "uncertain" } }
            @if let Some(session) = first.session() {
                a.dim href=(visit.link("/", &[("session", session)])) { "session " (printable(session)) }
                @if visit.host.is_none() && entries.iter().any(|entry| entry.items().next().is_some()) {
                    a.end href=(visit.link("/undo", &[("session", session)])) { "Undo session…" }
                }
            }
        }
        (visit.entry_rows(entries, "%H:%M").await?)
    } })
}

fn form(visit: &Visit, is_filtered: bool) -> Markup {
    let field = |name: &str, label: &str, example: &str| page::text_field(name, label, visit.get(name), example);
    html! { form.filters role="search" action="/" {
        (page::hidden(&[&[("token", &*visit.token)], &visit.pairs(&["host"])[..]].concat()))
        (field("grep", "Changed text", "")) (field("skill", "Skill", ""))
        label { "Actor" select name="actor" {
            option value="" { "anyone" }
            @for actor in ACTORS { option selected[visit.get("actor") == Some(actor)] { (actor) } }
        } }
        (field("action", "Action", "")) (field("session", "Session", "")) (field("since", "Since", "e.g. 3d"))
        @if visit.get("root").is_some() || visit.ledger.work_tree().roots().len() > 1 { (field("root", "Root", "")) }
        @if visit.get("batch").is_some() { (field("batch", "Batch", "")) }
        div.actions { button { "Filter" } @if is_filtered { a href=(visit.link("/", &[])) { "Clear" } } }
    } }
}

async fn attention(visit: &Visit) -> Outcome<Markup> {
    let (ledger, pending) = (&visit.ledger, visit.ledger.status().await?);
    // History must stay readable when a root is not.
    let trust = Trust::load(ledger).await;
    let waiting =
        trust.iter().flat_map(Trust::all).filter(|standing| !standing.is_approved() && standing.place != Place::Held);
    let waiting: Vec<_> = waiting.collect();
    let more = |total: usize| html! { @if total > NAMED { " and " (total - NAMED) " more" } };
    Ok(html! {
        @for deletion in ledger.state().await?.mass_deletions(ledger.now()) { div.notice.bad.split {
            p {
                strong { (count(deletion.skills.len(), "skill")) " deleted at once" } " on " (when::shown(&deletion.ts, when::MINUTE)) ": "
                @for (index, (root, skill)) in deletion.skills.iter().take(NAMED).enumerate() { @if index > 0 { ", " } (visit.skill_link(root, skill)) }
                (more(deletion.skills.len()))
            }
            a.button href=(visit.link("/undo", &[("batch", &deletion.batch), ("only_deletions", "1")])) { "Bring them back…" }
        } }
        @if !waiting.is_empty() { div.notice.warn {
            p { strong { (count(waiting.len(), "skill")) " not approved" } }
            ul.plain { @for standing in waiting.iter().take(NAMED) { li.split {
                span { (visit.skill_link(&standing.root, &standing.skill)) " " span.dim { (printable(&standing.reason)) } }
                a href=(visit.link("/approve", &[("name", &standing.name())])) { "Review…" }
            } } }
            @if waiting.len() > NAMED { a href=(visit.link("/skills", &[])) { "All " (waiting.len()) } }
        } }
        @if !pending.entries.is_empty() { div.notice {
            p { strong { (count(pending.entries.len(), "change")) " not recorded yet." } " " code { "skledger record" } " or " code { "skledger watch" } " records them." }
            (visit.entry_rows(&pending.entries[..pending.entries.len().min(NAMED)], "").await?)
            @if pending.entries.iter().any(|entry| entry.action == action::DELETE) {
                a.button href=(visit.link("/undo", &[("latest_deletions", "1")])) { "Bring back what was deleted…" }
            }
        } }
        @if let Err(error) = &trust { div.notice.bad { p { (printable(&error.to_string())) } } }
    })
}

async fn chart(visit: &Visit) -> Outcome<Markup> {
    const HEIGHT: usize = 100;
    let now = visit.ledger.now();
    let start = now.minus(Duration::from_secs(86_400 * CHART_DAYS as u64));
    let recent = visit.ledger.history(Filter::default()).await?.take(CHART_ENTRIES);
    let mut recent = recent.try_take_while(|entry| future::ok(entry.imported || entry.time() >= Some(start)));
    let (days, mut counts, mut read) = (when::days_up_to(now, CHART_DAYS), BTreeMap::<_, usize>::new(), 0);
    while let Some(entry) = recent.try_next().await? {
        read += 1;
        let day = entry.time().map(when::day).filter(|day| entry.action != action::BASELINE && days.contains(day));
        day.into_iter().for_each(|day| *counts.entry((day, actor_class(entry.actor.as_str()))).or_default() += 1);
    }
    let sum =
        |day, actors: &[&'static str]| actors.iter().filter_map(|actor| counts.get(&(day, *actor))).sum::<usize>();
    let most = days.iter().map(|day| sum(*day, &ACTORS)).max().unwrap_or(0);
    let scaled = |number: usize| (number * HEIGHT) as f64 / most as f64;
    Ok(html! { @if most > 0 { figure.card.chart {
        figcaption.head {
            strong { @if read < CHART_ENTRIES { "Last " (CHART_DAYS) " days" } @else { "Newest " (CHART_ENTRIES) " entries" } }
            @for actor in ACTORS { a.dim href=(visit.link("/", &[("actor", actor)])) {
                span.dot.(actor) {} " " (actor) " " (days.iter().map(|day| sum(*day, &[actor])).sum::<usize>())
            } }
        }
        svg viewBox=(format!("0 0 {} {HEIGHT}", CHART_DAYS * 10)) preserveAspectRatio="none" role="img" aria-label=(format!("Entries a day, by actor; at most {most}")) {
            @for (column, day) in days.iter().enumerate() { @for (index, actor) in ACTORS.into_iter().enumerate().filter(|(_, actor)| sum(*day, &[actor]) > 0) {
                rect.(actor) x=(column * 10 + 1) width="8" y=(HEIGHT as f64 - scaled(sum(*day, &ACTORS[..=index]))) height=(scaled(sum(*day, &[actor]))) {
                    title { (day) ": " (sum(*day, &[actor])) " by " (actor) }
                }
            } }
        }
        div.split.dim.axis { span { (days[0].strftime("%-d %b")) } span { "at most " (most) " a day" } span { "today" } }
    } } })
}
