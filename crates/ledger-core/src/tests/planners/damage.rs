//! Finding that the log has lost entries, and writing down again what they did.

use super::*;
use crate::difference::Difference;
use crate::plan::carry::carry;
use crate::plan::chain::{Break, Chain};
use crate::plan::describe::baseline;
use crate::{Ref, State};

/// What the chain makes of an entry after line 4, if that entry names the line `prev`.
fn after_line_4(seq: u64, prev: &str) -> Option<Break> {
    let mut chain = Chain::after(&State { seq: 4, hash: Some(Digest::of("line 4")), ..State::default() });
    let entry = Entry { seq: Some(seq), prev: Some(Digest::of(prev).to_string()), ..Entry::default() };
    chain.follow(&entry, Some(Digest::of("next line")))
}

fn with_entries(mut state: State, entries: &[Entry]) -> State {
    for entry in entries {
        state.apply(entry);
    }
    state
}

#[test]
fn only_a_jump_in_the_chain_counts_as_lost_entries() {
    assert!(after_line_4(5, "line 4").is_none());
    assert_eq!(after_line_4(7, "line 6").unwrap().lost_after, Some(4));
    assert_eq!(after_line_4(5, "line 4, before it was edited").unwrap().lost_after, None);
    assert_eq!(after_line_4(3, "line 2").unwrap().problem, "seq 3 comes after 4: entries were reordered or repeated");
}

#[test]
fn the_entries_of_a_repair_bring_back_files_deletions_refs_and_baselines() {
    let first = tree(&[("a/SKILL.md", "a"), ("b/SKILL.md", "b")]);
    let mut lost = baseline(Difference::new(ROOT, &Tree::new(), &first), &Origin::default());
    lost.extend(entries(&first, &tree(&[("a/SKILL.md", "edited")])));
    lost[0].refs.insert("snapshot/s".into(), Some(Ref::new(1)));
    let known = with_entries(State::default(), &lost);
    assert_eq!((known.deletions().count(), known.first_seen.len()), (1, 2));

    let repair = carry(&State::default(), &known, &Origin::default());
    assert_eq!(with_entries(State::default(), &repair), known);
    assert_eq!(carry(&known, &known, &Origin::default()), []);
}
