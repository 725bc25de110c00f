//! The frame of every page, and the pieces that several share.

use maud::{DOCTYPE, Markup, html};
use skledger::front_end::CommandPrefix;
use skledger::{Actor, Entry, Error, ErrorKind, History, Level, Result, Standing, printable};

use super::text::readable;
use super::visit::{Reply, Visit, link};
use crate::ui::{entry, summary, time};

pub(super) const ACTORS: [&str; 4] = ["user", "agent", "curator", "unknown"];
const LISTED_CANDIDATES: usize = 20;

pub(super) fn frame(token: &str, path: &str, has_remote: bool, title: &str, content: Markup) -> Markup {
    let mut tabs = vec![("/", "Timeline"), ("/sessions", "Sessions"), ("/skills", "Skills")];
    if has_remote {
        tabs.push(("/fleet", "Fleet"));
    }
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (printable(title)) " · skledger" }
                link rel="stylesheet" href=(link(token, "/style.css", &[]));
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header { nav {
                    strong { "skledger" }
                    @for (tab_path, name) in tabs {
                        @let current = if tab_path == path { Some("page") } else { None };
                        a href=(link(token, tab_path, &[])) aria-current=[current] { (name) }
                    }
                } }
                main #main { (content) }
            }
        }
    }
}

/// The text of a page, with no control character but tabs and newlines, and with the store in each
/// `<code>` that starts with `skledger`. Untrusted text cannot spell that tag, since `<` is escaped in it.
pub(super) fn finish(page: Markup, command_prefix: &CommandPrefix) -> String {
    let with_store = format!("<code>{}", html! { (command_prefix.command("")) }.into_string());
    // The commands in the library's hints name the store already.
    let page = page.into_string();
    let between_those: Vec<_> =
        page.split(&with_store).map(|part| part.replace("<code>skledger ", &with_store)).collect();
    let page = between_those.join(&with_store);
    let lines: Vec<_> = page.split('\n').map(|line| readable(line.as_bytes())).collect();
    lines.join("\n")
}

/// A message in which what stands in backticks is code.
pub(super) fn with_code(message: &str) -> Markup {
    html! {
        @for (index, part) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (printable(part)) } } @else { (printable(part)) }
        }
    }
}

pub(super) fn failure(error: &Error) -> Reply {
    let (status, title) = match error.kind() {
        ErrorKind::NotFound => (404, "Not found"),
        ErrorKind::Usage => (400, "That cannot be right"),
        ErrorKind::Conflict | ErrorKind::StalePlan => (409, "Refused"),
        _ => (422, "That did not work"),
    };
    Reply::page(status, title, html! { h1 { (title) } (notice(error)) })
}

pub(super) fn notice(error: &Error) -> Markup {
    let candidates = first(error.candidates(), LISTED_CANDIDATES).join(", ");
    html! {
        div.notice.bad role="alert" {
            p { (with_code(&error.to_string())) }
            @if !candidates.is_empty() { p { "Perhaps: " (printable(&candidates)) } }
            @if let Some(hint) = error.hint() { p.dim { (with_code(hint)) } }
        }
    }
}

/// At most `most` of `items`.
pub(super) fn first<T>(items: &[T], most: usize) -> &[T] {
    &items[..items.len().min(most)]
}

/// A class of the style sheet. Nothing from the log becomes one.
pub(super) fn actor_class(actor: &str) -> &'static str {
    ACTORS.into_iter().find(|known| *known == actor).unwrap_or("unknown")
}

/// The class that colours an action or a step.
pub(super) fn tone(word: &str) -> &'static str {
    match word {
        "delete" | "archive" | "purge" | "block" | "remove" | "conflict" | "force" | "redact" => "bad",
        "create" | "restore" | "rollback" | "approve" | "fill" | "passed" => "good",
        "quarantine" | "merge" | "keep" | "skip" => "warn",
        _ => "",
    }
}

pub(super) fn level_tag(standing: &Standing) -> Markup {
    let tone = if standing.level == Level::Blocked {
        "bad"
    } else if standing.is_approved() {
        "good"
    } else {
        "warn"
    };
    html! {
        span.tag.(tone) { (standing.level_in_words()) }
        @if standing.locked { " " span.tag { "locked" } }
    }
}

/// The name of a field that holds another field as a query would. Browsers alter control characters in a form.
pub(super) const ENCODED_FIELD: &str = "encoded";

pub(super) fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! {
        @for &(name, value) in fields {
            @if printable(value) == value {
                input type="hidden" name=(name) value=(value);
            } @else {
                @let pair = url::form_urlencoded::Serializer::new(String::new()).append_pair(name, value).finish();
                input type="hidden" name=(ENCODED_FIELD) value=(pair);
            }
        }
    }
}

/// A field to type in. A value that cannot be typed is shown, and passed on as it is.
pub(super) fn text_field(name: &str, label: &str, value: Option<&str>, example: &str) -> Markup {
    match value {
        Some(value) if printable(value) != value => html! {
            label { (label) input disabled value=(printable(value)); }
            (hidden(&[(name, value)]))
        },
        _ => html! { label { (label) input name=(name) value=[value] placeholder=(example); } },
    }
}

/// Another host's skill has no page, so its link leads to its entries.
pub(super) fn skill_link(visit: &Visit, root: &str, skill: &str) -> Markup {
    let full_name = format!("{root}:{skill}");
    if visit.host.is_some() {
        return html! { a.name href=(visit.link("/", &[("skill", &full_name)])) { (printable(&full_name)) } };
    }
    let name = visit.history.short_name(root, skill);
    html! { a.name href=(visit.link("/skill", &[("name", &full_name)])) { (printable(&name)) } }
}

/// Who made a change, with the dot that the chart gives that actor.
pub(super) fn writer(actor: &Actor, agent: Option<&str>, is_uncertain: bool) -> Markup {
    let title = if is_uncertain { Some("It may be someone else's.") } else { None };
    html! {
        span.writer title=[title] {
            span.dot.(actor_class(actor.as_str())) {} " " (printable(&entry::writer(actor, agent, is_uncertain)))
        }
    }
}

/// What a list of entries has to say itself, since its heading does not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    /// Their day and their writer are in the heading.
    OfOneWriter,
    Mixed,
}

/// Rows that each lead to their entry in `history`.
pub(super) async fn entry_rows(visit: &Visit, history: &History, entries: &[Entry], kind: Rows) -> Result<Markup> {
    let time_format = if kind == Rows::OfOneWriter { "%H:%M" } else { time::MINUTE };
    let mut rows = Vec::new();
    for entry in entries {
        let name = history.subject_of(entry);
        let is_in_the_log = entry.seq.is_some() || entry.imported;
        let url = if is_in_the_log { Some(visit.link("/entry", &[("id", entry.id.as_str())])) } else { None };
        let summary = summary::of(history, entry).await?;
        rows.push(html! {
            a.row href=[url] {
                time.dim { (printable(&time::shown(&entry.ts, time_format))) }
                @if kind == Rows::Mixed { (writer(&entry.actor, entry.agent(), entry.is_uncertain())) }
                span.tag.(tone(&entry.action)) { (printable(&entry.action)) }
                span.name { (printable(&name)) }
                span.dim.summary { (printable(&summary)) }
                @if entry.is_uncertain() { span.tag.warn { "uncertain" } }
            }
        });
    }
    Ok(html! { ul.rows { @for row in rows { li { (row) } } } })
}
