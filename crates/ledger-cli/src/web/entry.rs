//! One entry: who, when, and the diff.

use maud::{Markup, html};
use skledger::front_end::last_word;
use skledger::{Entry, FoundEntry, Result, action, printable};

use super::diff;
use super::page::{skill_link, tone};
use super::visit::{Reply, Visit};
use crate::ui::entry::facts;

pub(super) async fn show(visit: &Visit) -> Result<Reply> {
    let FoundEntry { entry, history, .. } = visit.skledger.show(visit.need("id")?, visit.host.as_deref()).await?;
    let diff = diff::of(&history, &entry).await?;
    let content = html! {
        @if visit.has("done") {
            div.notice.good role="status" {
                p { strong { "Done." } " This entry records it, and can be undone in turn." }
            }
        }
        div.split {
            h1 {
                span.tag.(tone(&entry.action)) { (printable(&entry.action)) } " "
                @if entry.skill.is_empty() {
                    (printable(&history.subject_of(&entry)))
                } @else {
                    (skill_link(visit, &entry.root, &entry.skill))
                }
            }
            @if visit.host.is_none() { (buttons(visit, &entry)) }
        }
        (list_of_facts(visit, &entry))
        (diff.markup)
        @if !diff.is_whole { p { code { "skledger show " (last_word(entry.id.as_str())) } " shows all of it." } }
    };
    Ok(Reply::page(200, format!("{} {}", entry.action, history.subject_of(&entry)), content))
}

fn buttons(visit: &Visit, entry: &Entry) -> Markup {
    let id = entry.id.as_str();
    let skill_afterwards = format!("{}:{}", entry.root, entry.moved_to.as_ref().unwrap_or(&entry.skill));
    let leaves_a_version = !entry.after.is_empty() && !entry.imported && !entry.skill.is_empty();
    let changes_something = entry.items().next().is_some() || !entry.refs_before.is_empty();
    html! {
        div.actions {
            @if leaves_a_version {
                a.button href=(visit.link("/skill", &[("name", &skill_afterwards), ("at", id)])) {
                    "Files at this version"
                }
            }
            @if changes_something && entry.action != action::BASELINE {
                a.button.primary href=(visit.link("/undo", &[("id", id)])) { "Undo…" }
            }
        }
    }
}

fn list_of_facts(visit: &Visit, entry: &Entry) -> Markup {
    let link_for = |label: &str, text: &str| match label {
        "session" | "batch" => Some(visit.link("/", &[(label, text)])),
        "parent_session" => Some(visit.link("/", &[("session", text)])),
        "rollback_target" => Some(visit.link("/entry", &[("id", text)])),
        _ => None,
    };
    html! {
        dl.card.facts {
            dt { "id" }
            dd { (printable(entry.id.as_str())) }
            @for (label, text) in facts(entry) {
                dt { (printable(&label.replace('_', " "))) }
                dd {
                    @if let Some(url) = link_for(label, &text) {
                        a href=(url) { (printable(&text)) }
                    } @else {
                        (printable(&text))
                    }
                }
            }
        }
    }
}
