//! What a diff of lines does not show about a change.

use ledger_core::{Change, Content, FileDiff, Node, printable};

/// Whether a change has nothing but a folder on either side.
pub fn only_folders(before: &Option<Node>, after: &Option<Node>) -> bool {
    match (before, after) {
        (Some(old), Some(new)) => old.is_dir() && new.is_dir(),
        (Some(node), None) | (None, Some(node)) => node.is_dir(),
        (None, None) => false,
    }
}

/// A folder that comes or goes with its files needs no word of its own. `changes` are in path order.
pub fn is_implied_folder(diff: &FileDiff, changes: &[Change]) -> bool {
    let comes_or_goes = diff.before.is_none() || diff.after.is_none();
    if !comes_or_goes || !only_folders(&diff.before, &diff.after) {
        return false;
    }
    let inside = [diff.path.as_bytes(), b"/"].concat();
    let first_inside = changes.partition_point(|change| change.path.as_bytes() < inside.as_slice());
    changes.get(first_inside).is_some_and(|change| change.path.as_bytes().starts_with(&inside))
}

/// In brackets, such as `(mode only 644 -> 755)`. `None` if the lines say all.
pub fn nature_of_change(diff: &FileDiff) -> Option<String> {
    let mut notes = Vec::new();
    match (&diff.before, &diff.after) {
        (Some(old), Some(new)) if kind_of(old) != kind_of(new) => {
            notes.push(format!("{} replaced by a {}", kind_of(old), kind_of(new)));
        }
        (_, Some(Node::Link { target })) | (Some(Node::Link { target }), None) => {
            notes.push(format!("link to {}", printable(target)));
        }
        (Some(old), Some(new)) => {
            if let (Some(old_mode), Some(new_mode)) = (old.mode(), new.mode())
                && old_mode != new_mode
            {
                let only = if old.digest() == new.digest() { " only" } else { "" };
                notes.push(format!("mode{only} {old_mode:03o} -> {new_mode:03o}"));
            }
        }
        _ => {}
    }
    if let Some(why) = why_not_text(&diff.old).or_else(|| why_not_text(&diff.new)) {
        notes.push(why);
    }
    if diff.only_line_endings() {
        notes.push("line endings only".into());
    }
    if notes.is_empty() { None } else { Some(format!("({})", notes.join("; "))) }
}

fn kind_of(node: &Node) -> &'static str {
    match node {
        Node::File { .. } => "file",
        Node::Dir { .. } => "folder",
        Node::Link { .. } => "link",
    }
}

fn why_not_text(content: &Content) -> Option<String> {
    match content {
        Content::Text(_) => None,
        Content::TooLarge => Some("binary or too large to compare".into()),
        Content::Unavailable(why) => Some(why.to_string()),
        _ => Some("binary".into()),
    }
}
