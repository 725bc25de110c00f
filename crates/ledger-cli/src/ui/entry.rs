//! Entries as rows of a table, and one entry in full.

use anstyle::Style;
use ledger_core::{Actor, Entry, Ledger, action};

use super::{BOLD, CYAN, DIM, GREEN, MAGENTA, Out, PLAIN, RED, Table, YELLOW, count, patch, summary};
use crate::failure::Outcome;
use crate::when;

/// The skill as a command would take it. The root is named only where there are several.
pub(crate) fn skill_name(ledger: &Ledger, root: &str, skill: &str) -> String {
    let skill = if skill.is_empty() { "-" } else { skill };
    if root.is_empty() || ledger.work_tree().roots() == [root] { skill.into() } else { format!("{root}:{skill}") }
}

fn action_style(entry: &Entry) -> Style {
    match &*entry.action {
        action::DELETE | action::ARCHIVE | action::PURGE => RED,
        action::CREATE | action::RESTORE | action::ROLLBACK => GREEN,
        action::BASELINE => DIM,
        _ => PLAIN,
    }
}

/// The action, the skill and the summary.
async fn what(ledger: &Ledger, entry: &Entry) -> Outcome<[(Style, String); 3]> {
    let skill = skill_name(ledger, &entry.root, &entry.skill);
    let doubt = if entry.is_unsure() { "?" } else { "" };
    Ok([
        (action_style(entry), format!("{}{doubt}", entry.action)),
        (BOLD, skill),
        (PLAIN, summary::of(ledger, entry).await?),
    ])
}

pub(crate) const LOG_HEADER: [&str; 6] = ["ID", "WHEN", "ACTOR", "ACTION", "SKILL", "CHANGE"];

pub(crate) async fn log_row(ledger: &Ledger, entry: &Entry) -> Outcome<Vec<(Style, String)>> {
    let style = if entry.actor == Actor::Unknown { YELLOW } else { PLAIN };
    let doubt = if entry.evidence.contains_key("uncertain") { "?" } else { "" };
    let start = [
        (MAGENTA, entry.id.to_string()),
        (CYAN, when::shown(&entry.ts, when::MINUTE)),
        (style, format!("{}{doubt}", entry.actor)),
    ];
    Ok(start.into_iter().chain(what(ledger, entry).await?).collect())
}

/// A short indented list, for what a command found or appended.
pub(crate) async fn print_list(out: &mut Out, ledger: &Ledger, entries: &[Entry]) -> Outcome {
    const LISTED: usize = 30;
    if out.json && !out.aside {
        return Ok(());
    }
    let mut table = Table::indented();
    for entry in entries.iter().take(LISTED) {
        let id = entry.seq.map(|_| entry.id.to_string()).unwrap_or_default();
        table.row([(MAGENTA, id)].into_iter().chain(what(ledger, entry).await?));
    }
    table.print(out);
    if entries.len() > LISTED {
        out.line(format!("  and {} more", entries.len() - LISTED));
    }
    Ok(())
}

/// Who, when and where, as labels and texts.
pub(crate) fn facts(entry: &Entry) -> Vec<(&str, String)> {
    let mut facts = vec![("time", when::shown(&entry.ts, when::EXACT)), ("actor", entry.actor.to_string())];
    for (key, value) in &entry.evidence {
        facts.push((key.trim_end_matches("_id"), value.as_str().map_or_else(|| value.to_string(), String::from)));
    }
    facts.extend(entry.moved_to.as_deref().or(entry.left_for()).map(|to| ("moved to", to.into())));
    facts.extend(entry.moved_from.as_deref().or(entry.came_from()).map(|from| ("moved from", from.into())));
    if entry.is_unsure() {
        facts.push(("unsure", "it is a guess whether, and where, the skill lives on".into()));
    }
    facts.extend([("root", entry.root.clone()), ("host", entry.host.clone()), ("batch", entry.batch.clone())]);
    facts.extend(entry.imported.then(|| ("imported", "history from another writer".into())));
    let filled =
        entry.before.iter().filter(|item| item.filled && !item.node.as_ref().is_some_and(ledger_core::Node::is_dir));
    let filled: Vec<_> = filled.map(|item| String::from_utf8_lossy(&item.path)).collect();
    if !filled.is_empty() {
        facts.push((
            "filled",
            format!(
                "an undo also brings back {} that left earlier: {}",
                count(filled.len(), "file"),
                filled.join(", ")
            ),
        ));
    }
    facts.extend(entry.items().filter_map(|item| Some(("unusable", item.checked().err()?.to_string()))));
    facts.retain(|(_, text)| !text.is_empty());
    facts
}

/// The heading and the diff. `git apply` passes over the heading.
pub(crate) async fn print_full(out: &mut Out, ledger: &Ledger, entry: &Entry) -> Outcome {
    let skill = skill_name(ledger, &entry.root, &entry.skill);
    out.styled(&[
        (MAGENTA.bold(), entry.id.as_str()),
        (PLAIN, " "),
        (action_style(entry), &entry.action),
        (PLAIN, " "),
        (BOLD, &skill),
    ]);
    let mut table = Table::indented();
    facts(entry).into_iter().for_each(|(key, text)| table.row([(DIM, key.into()), (PLAIN, text)]));
    table.print(out);
    out.line("");
    patch::print(out, ledger, entry).await
}
