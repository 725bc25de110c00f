//! An entry in a few words: `SKILL.md +3 -1`.

use futures::{StreamExt, TryStreamExt};
use skledger::front_end::{count, nature_of_change, only_folders};
use skledger::{Change, Entry, FileDiff, History, Node, RelPath, Result, action};

const NAMED_PATHS: usize = 2;

/// Where the entry's skill went, in its own root or another.
pub(super) fn moved_to(entry: &Entry) -> Option<&str> {
    entry.moved_to.as_deref().or(entry.left_for())
}

pub(super) fn moved_from(entry: &Entry) -> Option<&str> {
    entry.moved_from.as_deref().or(entry.came_from())
}

pub(crate) async fn of(history: &History, entry: &Entry) -> Result<String> {
    let mut parts = Vec::new();
    if let Some(target) = entry.evidence_text("rollback_target") {
        parts.push(format!("undoes {target}"));
    }
    if entry.is_by_git() {
        parts.push(format!("git {}", entry.evidence["git"]["operation"].as_str().unwrap_or("operation")));
    }
    if let Some(to) = moved_to(entry) {
        parts.push(format!("to {to}"));
    }
    if let Some(from) = moved_from(entry) {
        parts.push(format!("from {from}"));
    }
    if let Some(summary) = entry.evidence_text("summary") {
        parts.push(summary.into());
    }
    if matches!(&*entry.action, action::QUARANTINE | action::BLOCK) && !entry.before.is_empty() {
        parts.push("moved out of its root".into());
    } else if moved_to(entry).is_none() && moved_from(entry).is_none() {
        parts.extend(of_changes(history, entry).await?);
    }
    if let Some(message) = entry.evidence_text("message") {
        parts.push(format!("\"{}\"", message.lines().next().unwrap_or_default()));
    }
    Ok(parts.join(", "))
}

fn is_folder(change: &Change) -> bool {
    only_folders(&change.before, &change.after)
}

/// The first few paths, or just a count of them.
async fn of_changes(history: &History, entry: &Entry) -> Result<Vec<String>> {
    let mut changes = entry.changes();
    // Beside files, a folder is worth a word only for its mode.
    if !changes.iter().all(is_folder) {
        changes.retain(|change| !is_folder(change) || (change.before.is_some() && change.after.is_some()));
    }
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(counted) = as_a_count(entry, &changes) {
        return Ok(vec![counted]);
    }
    let mut with_these_changes = entry.clone();
    with_these_changes.set_changes(&changes);
    let diffs: Vec<_> = history.diffs(with_these_changes).take(NAMED_PATHS).try_collect().await?;
    let skill = skill_folder(entry, &changes);
    let mut parts = Vec::new();
    let mut unnamed = changes.len();
    for diff in &diffs {
        parts.push(of_path(diff, &skill));
        // A moved file stands for two changes: one path went, and another came.
        unnamed -= if diff.moved_from.is_some() { 2 } else { 1 };
    }
    if unnamed > 0 {
        parts.push(format!("{unnamed} more"));
    }
    Ok(parts)
}

/// `3 files added`, where naming a few of them would say less.
fn as_a_count(entry: &Entry, changes: &[Change]) -> Option<String> {
    let is_a_linked_skill = changes.iter().all(|change| change.path.to_lossy() == entry.skill);
    if changes.iter().all(is_folder) || is_a_linked_skill {
        return None;
    }
    let files = count(changes.len(), "file");
    if entry.action == action::BASELINE {
        Some(files)
    } else if changes.len() <= NAMED_PATHS {
        None
    } else if changes.iter().all(|change| change.before.is_none()) {
        Some(format!("{files} added"))
    } else if changes.iter().all(|change| change.after.is_none()) {
        Some(format!("{files} removed"))
    } else {
        None
    }
}

/// The folder that paths are shown relative to.
fn skill_folder(entry: &Entry, changes: &[Change]) -> RelPath {
    // A single file outside any skill is named as the entry's subject already.
    if let ([file], true) = (changes, entry.skill.is_empty())
        && !is_folder(file)
    {
        return file.path.clone();
    }
    // Another writer names a skill by its last segment alone.
    if entry.imported {
        let mut folders = changes.iter().flat_map(|change| change.path.ancestors());
        if let Some(folder) = folders.find(|folder| folder.name() == entry.skill.as_bytes()) {
            return folder;
        }
    }
    RelPath::new(&entry.skill).unwrap_or_else(|_| RelPath::root())
}

fn of_path(diff: &FileDiff, skill: &RelPath) -> String {
    let in_skill = |path: &RelPath| path.relative_to(skill).unwrap_or(path.clone());
    let mut words = Vec::new();
    if let Some(from) = &diff.moved_from {
        words.push(format!("{} ->", in_skill(from)));
    }
    if only_folders(&diff.before, &diff.after) {
        words.push(format!("{}/", in_skill(&diff.path)));
    } else if diff.path != *skill {
        words.push(in_skill(&diff.path).to_string());
    }
    if let Some(nature) = nature_of_change(diff) {
        words.push(nature);
    }
    match (&diff.before, &diff.after) {
        (Some(Node::File { .. }), Some(Node::File { .. })) if !diff.only_line_endings() => {
            let (added, removed) = diff.line_counts();
            if added + removed > 0 {
                words.push(format!("+{added} -{removed}"));
            }
        }
        (None, Some(node)) if !node.is_link() => words.push("added".into()),
        (_, None) => words.push("removed".into()),
        _ => {}
    }
    words.join(" ")
}
