//! Another writer's rows, which have no modes and list no folders.

use super::*;
use crate::action;
use crate::plan::adopt::adopt;

fn row(action: &str, before: &[(&str, &str)], after: &[(&str, &str)]) -> Entry {
    let items = |files: &[(&str, &str)]| {
        files.iter().map(|(name, text)| Item::new(&path(name), file(text).with_mode(None))).collect()
    };
    Entry {
        id: "theirs".into(),
        root: ROOT.into(),
        action: action.into(),
        before: items(before),
        after: items(after),
        ..Entry::default()
    }
}

#[test]
fn an_adopted_row_keeps_its_id_and_gets_the_recorded_mode() {
    let recorded = with_node(tree(&[("a/SKILL.md", "old")]), "a/SKILL.md", file_with_mode("old", 0o600));
    let patch = row(action::PATCH, &[("a/SKILL.md", "old")], &[("a/SKILL.md", "new")]);
    let [entry] = adopt(&patch, &recorded, &Tree::new()).unwrap().try_into().unwrap();
    assert_eq!((entry.id.as_str(), &*entry.action, &*entry.skill), ("theirs", "patch", "a"));
    assert_eq!(entry.after[0].node, Some(file_with_mode("new", 0o600)));
}

#[test]
fn a_row_that_starts_from_another_state_is_not_adopted() {
    let patch = row(action::PATCH, &[("a/SKILL.md", "never seen")], &[("a/SKILL.md", "new")]);
    assert_eq!(adopt(&patch, &tree(&[("a/SKILL.md", "old")]), &Tree::new()), None);
}

#[test]
fn a_link_that_no_row_lists_moves_with_its_skill() {
    let link = Node::Link { target: "SKILL.md".into() };
    let recorded = with_node(tree(&[("a/SKILL.md", "text")]), "a/link", link.clone());
    let disk = with_node(tree(&[(".archive/a/SKILL.md", "text")]), ".archive/a/link", link);
    let archiving = row(action::ARCHIVE, &[("a/SKILL.md", "text")], &[(".archive/a/SKILL.md", "text")]);
    let [entry] = adopt(&archiving, &recorded, &disk).unwrap().try_into().unwrap();
    assert_eq!(paths_of(&entry.before), ["a", "a/SKILL.md", "a/link"]);
    assert_eq!(entry.after, disk.to_items());
}
