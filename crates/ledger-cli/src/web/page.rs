//! The frame of every page, and the pieces that several share.

use ledger_core::{Entry, printable};
use ledger_review::{Level, Standing};
use maud::{DOCTYPE, Markup, html};

use super::{Reply, Visit, link};
use crate::failure::{Failure, Outcome};
use crate::ui::entry::skill_name;
use crate::ui::{Program, summary};
use crate::when;

pub(super) fn frame(token: &str, path: &str, has_remote: bool, title: &str, content: Markup) -> Markup {
    let tabs = [("/", "Timeline"), ("/skills", "Skills"), ("/fleet", "Fleet")];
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
                    @for (own, name) in tabs.into_iter().filter(|(own, _)| has_remote || *own != "/fleet") {
                        a href=(link(token, own, &[])) aria-current=[(own == path).then_some("page")] { (name) }
                    }
                } }
                main #main { (content) }
            }
        }
    }
}

/// The text of a page, with no control character but tabs and newlines, and with the store in each
/// `<code>` that starts with `skledger`. Untrusted text cannot spell that tag, since `<` is escaped in it.
pub(super) fn finish(page: Markup, program: &Program) -> String {
    let start = html! { (program.command("")) }.into_string();
    let page = page.into_string().replace("<code>skledger ", &format!("<code>{start}"));
    let lines: Vec<_> = page.split('\n').map(|line| super::diff::readable(line.as_bytes())).collect();
    lines.join("\n")
}

/// A message in which what stands in backticks is code.
fn with_code(message: &str) -> Markup {
    html! {
        @for (index, part) in message.split('`').enumerate() {
            @if index % 2 == 1 { code { (printable(part)) } } @else { (printable(part)) }
        }
    }
}

pub(super) fn failure(failure: Failure) -> Reply {
    let (status, title) = match failure.code {
        _ if failure.is_absence => (404, "Not found"),
        2 => (400, "That cannot be right"),
        3 => (409, "Refused"),
        _ => (422, "That did not work"),
    };
    Reply::Page(status, title.into(), html! { h1 { (title) } (notice(&failure)) })
}

pub(super) fn notice(failure: &Failure) -> Markup {
    html! {
        div.notice.bad role="alert" {
            p { (with_code(&failure.message)) }
            @if !failure.candidates.is_empty() { p { "Perhaps: " (printable(&failure.candidates[..failure.candidates.len().min(20)].join(", "))) } }
            @if let Some(hint) = &failure.hint { p.dim { (with_code(hint)) } }
        }
    }
}

/// A class of the style sheet. Nothing from the log becomes one.
pub(super) fn actor_class(actor: &str) -> &'static str {
    ["user", "agent", "curator"].into_iter().find(|known| *known == actor).unwrap_or("unknown")
}

pub(super) fn tone(word: &str) -> &'static str {
    match word {
        "delete" | "archive" | "purge" | "block" | "remove" | "conflict" | "force" | "redact" => "bad",
        "create" | "restore" | "rollback" | "approve" | "fill" | "passed" => "good",
        "quarantine" | "merge" | "keep" | "skip" => "warn",
        _ => "",
    }
}

pub(super) fn level(standing: &Standing) -> Markup {
    let tone = if standing.level == Level::Blocked {
        "bad"
    } else if standing.is_approved() {
        "good"
    } else {
        "warn"
    };
    html! { span.tag.(tone) { (standing.level) } }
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

impl Visit {
    pub(super) fn skill_link(&self, root: &str, skill: &str) -> Markup {
        let (path, key) = if self.host.is_some() { ("/", "skill") } else { ("/skill", "name") };
        let url = self.link(path, &[(key, &format!("{root}:{skill}"))]);
        html! { a.name href=(url) { (printable(&skill_name(&self.ledger, root, skill))) } }
    }

    /// Rows that each lead to their entry. `format` is for the time.
    pub(super) async fn entry_rows(&self, entries: &[Entry], format: &str) -> Outcome<Markup> {
        let mut rows = Vec::new();
        for entry in entries {
            let name = if entry.skill.is_empty() {
                entry.root.clone()
            } else {
                skill_name(&self.ledger, &entry.root, &entry.skill)
            };
            rows.push((entry, name, summary::of(&self.ledger, entry).await?));
        }
        Ok(html! { ul.rows { @for (entry, name, summary) in rows { li {
            a.row href=[entry.seq.or(entry.imported.then_some(0)).map(|_| self.link("/entry", &[("id", entry.id.as_str())]))] {
                time.dim { (printable(&when::shown(&entry.ts, format))) }
                span.tag.(tone(&entry.action)) { (printable(&entry.action)) }
                span.name { (printable(&name)) }
                span.dim.summary { (printable(&summary)) }
            }
        } } } })
    }
}
