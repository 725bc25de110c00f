//! A change that is too large for one line.

use super::*;
use crate::plan::split::{join, split};
use crate::{Ref, limits};

#[test]
fn each_part_fits_a_line_and_together_they_are_the_whole() {
    let names: Vec<_> = (0..12).map(|number| format!("a/{number}{}", "x".repeat(limits::LINE_BYTES / 10))).collect();
    let files: Vec<_> = names.iter().map(|name| (name.as_str(), "text")).chain([("a/SKILL.md", "text")]).collect();
    let mut whole = Entry { id: "first".into(), ..only_entry(&tree(&files), &Tree::new()) };
    whole.refs.insert("mark".into(), Some(Ref::new(1)));
    assert!(whole.is_too_large());

    let parts = split(whole.clone());
    assert!(parts.iter().all(|part| part.to_line().is_ok()));
    assert_eq!(parts.iter().map(Entry::continues).collect::<Vec<_>>(), [None, Some("first"), Some("first")]);
    assert_eq!(parts.iter().map(|part| part.refs.len()).collect::<Vec<_>>(), [0, 0, 1]);
    // The first part makes the skill go, and the last its folder.
    assert!(paths_of(&parts[0].before).contains(&"a/SKILL.md") && paths_of(&parts[2].before).contains(&"a"));

    let mut joined = parts[0].clone();
    for part in &parts[1..] {
        join(&mut joined, part);
    }
    assert!(joined.before == whole.before && joined.refs == whole.refs);
}
