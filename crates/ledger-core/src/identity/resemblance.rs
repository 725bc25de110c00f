//! Whether a skill that comes to a place is the one that was deleted there.

use std::collections::BTreeMap;

use super::Place;
use crate::action::Meaning;
use crate::skill::is_manifest_of;
use crate::{Digest, Entry, Item, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resemblance {
    /// The arrival takes the deletion back, or brings the very same files.
    Same,
    /// Only `SKILL.md` was away, and the folder stood all the while.
    SameFolder,
    /// The two share a file, or an undo brought the skill and did not say whom.
    Likely,
    Unrelated,
}

impl Resemblance {
    /// Both entries are about `place`.
    pub(crate) fn of(departure: &Entry, arrival: &Entry, place: &Place) -> Self {
        let old = files_and_links(&departure.before);
        let new = files_and_links(&arrival.after);
        if old == new || arrival.rollback_targets().any(|id| id == departure.id.as_str()) {
            return Self::Same;
        }
        if departure.before.iter().all(|item| item.filled || is_manifest_of(&item.path, &place.path)) {
            return Self::SameFolder;
        }
        let empty = Some(Digest::of(""));
        let shares_a_file = old.iter().any(|(path, node)| node.digest() != empty && new.get(path) == Some(node));
        if shares_a_file || arrival.meaning() == Meaning::Undo { Self::Likely } else { Self::Unrelated }
    }
}

/// The files and links among `items`, without their modes.
fn files_and_links(items: &[Item]) -> BTreeMap<&[u8], Node> {
    let mut files_and_links = BTreeMap::new();
    for item in items.iter().filter(|item| !item.filled) {
        if let Some(node) = item.node.as_ref().filter(|node| !node.is_dir()) {
            files_and_links.insert(&item.path[..], node.with_mode(None));
        }
    }
    files_and_links
}
