//! One entry: who, when, and the diff.

use ledger_core::{action, printable};
use maud::html;

use super::page::tone;
use super::{Reply, Visit};
use crate::failure::Outcome;
use crate::ui::entry::{facts, skill_name};

pub(super) async fn show(visit: &Visit) -> Outcome<Reply> {
    let entry = visit.ledger.entry(visit.need("id")?).await?;
    let (id, name) = (entry.id.as_str(), format!("{}:{}", entry.root, entry.moved_to.as_ref().unwrap_or(&entry.skill)));
    let has_files = entry.items().next().is_some();
    let target = |key: &str, text: &str| match key {
        "session" | "batch" => Some(visit.link("/", &[(key, text)])),
        "rollback_target" => Some(visit.link("/entry", &[("id", text)])),
        _ => None,
    };
    let (diffs, is_whole) = visit.diffs(&entry).await?;
    let content = html! {
        @if visit.get("done").is_some() { div.notice.good role="status" { p { strong { "Done." } " This entry records it, and can be undone in turn." } } }
        div.split {
            h1 { span.tag.(tone(&entry.action)) { (printable(&entry.action)) } " " @if entry.skill.is_empty() { (printable(&entry.root)) } @else { (visit.skill_link(&entry.root, &entry.skill)) } }
            @if visit.host.is_none() { div.actions {
                @if !entry.after.is_empty() && !entry.imported && !entry.skill.is_empty() { a.button href=(visit.link("/skill", &[("name", &name), ("at", id)])) { "Files at this version" } }
                @if entry.action != action::BASELINE && (has_files || !entry.refs_before.is_empty()) { a.button.primary href=(visit.link("/undo", &[("id", id)])) { "Undo…" } }
            } }
        }
        dl.card.facts {
            dt { "id" } dd { (printable(id)) }
            @for (key, text) in facts(&entry) {
                dt { (printable(&key.replace('_', " "))) }
                dd { @if let Some(url) = target(key, &text) { a href=(url) { (printable(&text)) } } @else { (printable(&text)) } }
            }
        }
        (diffs)
        @if !is_whole { p { code { "skledger show " (crate::ui::last_word(id)) } " shows all of it." } }
    };
    super::show(format!("{} {}", entry.action, skill_name(&visit.ledger, &entry.root, &entry.skill)), content)
}
