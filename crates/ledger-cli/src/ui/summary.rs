//! An entry in a few words: `SKILL.md +3 -1`.

use futures::{StreamExt, TryStreamExt};
use ledger_core::{Change, Content, Entry, FileDiff, Ledger, Node, RelPath, action, printable};

use super::count;
use crate::failure::Outcome;

const NAMED: usize = 2;

pub(crate) async fn of(ledger: &Ledger, entry: &Entry) -> Outcome<String> {
    let mut parts = Vec::new();
    parts.extend(entry.evidence_text("rollback_target").map(|target| format!("undoes {target}")));
    let to = entry.moved_to.as_deref().or(entry.left_for());
    let from = entry.moved_from.as_deref().or(entry.came_from());
    parts.extend(to.map(|to| format!("to {to}")));
    parts.extend(from.map(|from| format!("from {from}")));
    parts.extend(entry.evidence_text("summary").map(String::from));
    if matches!(&*entry.action, action::QUARANTINE | action::BLOCK) && !entry.before.is_empty() {
        parts.push("moved out of its root".into());
    } else if to.is_none() && from.is_none() {
        parts.extend(changes(ledger, entry).await?);
    }
    parts.extend(
        entry.evidence_text("message").map(|message| format!("\"{}\"", message.lines().next().unwrap_or_default())),
    );
    Ok(parts.join(", "))
}

fn is_folder(change: &Change) -> bool {
    crate::ui::only_folders(&change.before, &change.after)
}

async fn changes(ledger: &Ledger, entry: &Entry) -> Outcome<Vec<String>> {
    let mut changes = entry.changes();
    if changes.iter().any(|change| !is_folder(change)) {
        changes.retain(|change| !is_folder(change) || (change.before.is_some() && change.after.is_some()));
    }
    let files = count(changes.len(), "file");
    match &changes[..] {
        [] => return Ok(Vec::new()),
        all if all.iter().all(is_folder) || all.iter().all(|change| change.path.to_lossy() == entry.skill) => {}
        _ if entry.action == action::BASELINE => return Ok(vec![files]),
        [_, _, _, ..] if changes.iter().all(|change| change.before.is_none()) => {
            return Ok(vec![format!("{files} added")]);
        }
        [_, _, _, ..] if changes.iter().all(|change| change.after.is_none()) => {
            return Ok(vec![format!("{files} removed")]);
        }
        _ => {}
    }
    let mut named = entry.clone();
    named.set_changes(&changes);
    // Another writer names a skill by its last segment.
    let named_so = changes
        .iter()
        .flat_map(|change| change.path.ancestors())
        .find(|folder| folder.name() == entry.skill.as_bytes());
    let skill = named_so.filter(|_| entry.imported).or(RelPath::new(&entry.skill).ok()).unwrap_or_else(RelPath::root);
    let diffs: Vec<_> = ledger.diffs(&named).take(NAMED).try_collect().await?;
    let more = changes.len() - diffs.iter().map(|diff| 1 + usize::from(diff.moved_from.is_some())).sum::<usize>();
    Ok(diffs.iter().map(|diff| of_path(diff, &skill)).chain((more > 0).then(|| format!("{more} more"))).collect())
}

fn of_path(diff: &FileDiff, skill: &RelPath) -> String {
    let name = |path: &RelPath| path.relative_to(skill).unwrap_or(path.clone());
    let mut words = Vec::new();
    let slash = if crate::ui::only_folders(&diff.before, &diff.after) { "/" } else { "" };
    words.extend(diff.moved_from.as_ref().map(|from| format!("{} ->", name(from))));
    words.extend((diff.path != *skill || !slash.is_empty()).then(|| format!("{}{slash}", name(&diff.path))));
    words.extend(nature(diff));
    if diff.before.is_some()
        && diff.after.is_some()
        && !diff.only_line_endings()
        && [&diff.before, &diff.after].iter().all(|node| node.as_ref().and_then(Node::digest).is_some())
    {
        words.extend(
            Some(diff.line_counts())
                .filter(|&counts| counts != (0, 0))
                .map(|(added, removed)| format!("+{added} -{removed}")),
        );
    }
    match (&diff.before, &diff.after) {
        (None, Some(node)) if !node.is_link() => words.push("added".into()),
        (_, None) => words.push("removed".into()),
        _ => {}
    }
    words.join(" ")
}

fn kind(node: &Node) -> &'static str {
    match node {
        Node::File { .. } => "file",
        Node::Dir { .. } => "folder",
        Node::Link { .. } => "link",
    }
}

/// What a line diff does not show about a change.
pub(crate) fn nature(diff: &FileDiff) -> Option<String> {
    let mut notes = Vec::new();
    let sides = [&diff.old, &diff.new];
    match (&diff.before, &diff.after) {
        (Some(old), Some(new)) if kind(old) != kind(new) => {
            notes.push(format!("{} replaced by a {}", kind(old), kind(new)))
        }
        (_, Some(Node::Link { target })) | (Some(Node::Link { target }), None) => {
            notes.push(format!("link to {}", printable(target)))
        }
        (Some(old), Some(new)) => {
            let only = if old.digest() == new.digest() { " only" } else { "" };
            let modes = old.mode().zip(new.mode()).filter(|(old, new)| old != new);
            notes.extend(modes.map(|(old, new)| format!("mode{only} {old:03o} -> {new:03o}")));
        }
        _ => {}
    }
    notes.extend(sides.iter().find_map(|side| match side {
        Content::Text(_) => None,
        Content::TooLarge => Some("binary or too large to compare".into()),
        Content::Unavailable(why) => Some(why.to_string()),
        _ => Some("binary".into()),
    }));
    notes.extend(diff.only_line_endings().then(|| "line endings only".into()));
    (!notes.is_empty()).then(|| format!("({})", notes.join("; ")))
}
