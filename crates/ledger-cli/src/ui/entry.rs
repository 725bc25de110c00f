//! Entries as rows of a table, and one entry in full.

use anstyle::Style;
use skledger::front_end::count;
use skledger::{Actor, Entry, EntryId, History, Node, Result, action};

use super::out::Out;
use super::style::{BOLD, DIM, GREEN, MAGENTA, PLAIN, RED, YELLOW};
use super::table::Table;
use super::{patch, summary, time};

const LISTED: usize = 30;

/// The actors by which the log can be filtered.
pub(crate) const ACTORS: [&str; 5] = ["user", "agent", "curator", "unknown", "skledger"];

/// Enough of an id to type it back, where room is short. Another writer's id may have any form, and stays whole.
pub(crate) fn short_id(id: &EntryId) -> &str {
    let id = id.as_str();
    if id.bytes().all(|byte| byte.is_ascii_hexdigit()) { id.get(..8).unwrap_or(id) } else { id }
}

/// Who made a change, in one word: the agent's name if that is known, and else the actor. Doubt adds a `?`.
pub(crate) fn writer(actor: &Actor, agent: Option<&str>, is_uncertain: bool) -> String {
    let name = agent.filter(|_| *actor == Actor::Agent).unwrap_or(actor.as_str());
    if is_uncertain { format!("{name}?") } else { name.into() }
}

fn action_style(entry: &Entry) -> Style {
    match &*entry.action {
        action::DELETE | action::ARCHIVE | action::PURGE => RED,
        action::CREATE | action::RESTORE | action::ROLLBACK | action::TAKE_BACK => GREEN,
        action::BASELINE => DIM,
        _ => PLAIN,
    }
}

/// The action, the skill and the summary.
pub(super) async fn what_happened(history: &History, entry: &Entry) -> Result<[(Style, String); 3]> {
    let doubt = if entry.is_unsure() { "?" } else { "" };
    Ok([
        (action_style(entry), format!("{}{doubt}", entry.action)),
        (BOLD, history.subject_of(entry)),
        (PLAIN, summary::of(history, entry).await?),
    ])
}

/// A short indented list, for what a command found or appended.
pub(crate) async fn print_list(out: &mut Out, history: &History, entries: &[Entry]) -> Result<()> {
    print_all(out, history, &entries[..entries.len().min(LISTED)]).await?;
    if entries.len() > LISTED {
        out.line(format!("  and {} more", entries.len() - LISTED));
    }
    Ok(())
}

pub(super) async fn print_all(out: &mut Out, history: &History, entries: &[Entry]) -> Result<()> {
    if !out.shows_text() {
        return Ok(());
    }
    let mut table = Table::indented();
    for entry in entries {
        // An entry that is not in the log has no id that a command would take.
        let id = match entry.seq {
            Some(_) if out.is_narrow() => short_id(&entry.id).into(),
            Some(_) => entry.id.to_string(),
            None => String::new(),
        };
        let doubt = if entry.is_uncertain() { "uncertain" } else { "" };
        table.row([(MAGENTA, id), (YELLOW, doubt.into())].into_iter().chain(what_happened(history, entry).await?));
    }
    table.print(out);
    Ok(())
}

/// Who, when and where, as labels and texts.
pub(crate) fn facts(entry: &Entry) -> Vec<(&str, String)> {
    let mut facts = vec![("time", time::shown(&entry.ts, time::EXACT)), ("actor", entry.actor.to_string())];
    for (key, value) in &entry.evidence {
        let text = value.as_str().map_or_else(|| value.to_string(), String::from);
        match &**key {
            "uncertain" if entry.evidence.contains_key("uncertain_because") => {}
            "uncertain_because" => facts.push(("uncertain", text)),
            "git" if entry.is_by_git() => {
                let field = |name: &str| value[name].as_str().unwrap_or_default();
                facts
                    .push(("git", format!("{} from {:.12} to {:.12}", field("operation"), field("from"), field("to"))));
            }
            _ => facts.push((key.trim_end_matches("_id"), text)),
        }
    }
    if let Some(to) = summary::moved_to(entry) {
        facts.push(("moved to", to.into()));
    }
    if let Some(from) = summary::moved_from(entry) {
        facts.push(("moved from", from.into()));
    }
    if entry.is_unsure() {
        facts.push(("unsure", "it is a guess whether, and where, the skill lives on".into()));
    }
    facts.push(("root", entry.root.clone()));
    facts.push(("host", entry.host.clone()));
    facts.push(("batch", entry.batch.clone()));
    if entry.imported {
        facts.push(("imported", "history from another writer".into()));
    }
    let filled = entry.before.iter().filter(|item| item.filled && !item.node.as_ref().is_some_and(Node::is_dir));
    let filled: Vec<_> = filled.map(|item| String::from_utf8_lossy(&item.path)).collect();
    if !filled.is_empty() {
        let files = count(filled.len(), "file");
        facts.push(("filled", format!("an undo also brings back {files} that left earlier: {}", filled.join(", "))));
    }
    for item in entry.items() {
        if let Err(problem) = item.checked() {
            facts.push(("unusable", problem.to_string()));
        }
    }
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

/// The heading and the diff. `git apply` passes over the heading.
pub(crate) async fn print_full(out: &mut Out, history: &History, entry: &Entry) -> Result<()> {
    let skill = history.subject_of(entry);
    out.styled(&[
        (MAGENTA.bold(), entry.id.as_str()),
        (PLAIN, " "),
        (action_style(entry), &entry.action),
        (PLAIN, " "),
        (BOLD, &skill),
    ]);
    let mut table = Table::indented();
    for (label, text) in facts(entry) {
        table.row([(DIM, label.into()), (PLAIN, text)]);
    }
    table.print(out);
    out.line("");
    patch::print(out, history, entry, patch::Reader::of(out)).await
}
