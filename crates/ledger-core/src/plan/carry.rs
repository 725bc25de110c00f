//! Writes down again what is still known after the log has lost entries.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::describe::describe;
use crate::{Digest, Entry, Origin, State, action, limits};

/// The key of a repair entry that holds a [`Carried`].
const CARRIED: &str = "carried";
/// Refs and digests are carried this many to an entry, so that each fits in a line.
const AT_ONCE: usize = 1000;

/// The parts of the state that neither paths nor refs can express.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Carried {
    /// Roots that were tracked, so that their next scan is not taken for their first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) roots: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) deleted: Vec<Entry>,
    /// The root and path of each deleted skill that a lost entry brought back.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) not_deleted: Vec<(String, String)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) first_seen: BTreeMap<String, Digest>,
}

impl Entry {
    pub(crate) fn carried(&self) -> Option<Carried> {
        if self.action != action::REPAIR {
            return None;
        }
        Carried::deserialize(self.extra.get(CARRIED)?).ok()
    }

    pub(crate) fn clear_carried(&mut self) {
        self.extra.shift_remove(CARRIED);
    }
}

/// The entries that bring `logged`, which is all that the log still gives, up to `known`.
pub(crate) fn carry(logged: &State, known: &State, origin: &Origin) -> Vec<Entry> {
    let repair = |summary: &str| Entry::new(action::REPAIR, &origin.clone().with("summary", summary));
    let with = |mut entry: Entry, carried: Carried| {
        entry.extra.insert(CARRIED.into(), serde_json::to_value(carried).unwrap_or_default());
        entry
    };
    let mut entries = Vec::new();
    for (root, tree) in known.trees() {
        for entry in describe(root, logged.tree(root), tree, &origin.clone().with("summary", "as last known")) {
            entries.push(Entry { action: action::REPAIR.into(), ..entry });
        }
    }
    // The entries above may make skills come and go, so the deletions are compared with their result.
    let mut reached = logged.clone();
    for entry in &entries {
        reached.apply(entry);
    }
    for ((root, skill), deletion) in known.deleted.iter() {
        let fits = serde_json::to_vec(&**deletion).is_ok_and(|json| json.len() < limits::LINE_BYTES / 8 * 7);
        if fits && reached.deleted.get(root, skill) != Some(&**deletion) {
            let carried = Carried { deleted: vec![Entry::clone(deletion)], ..Carried::default() };
            let entry = Entry { root: deletion.root.clone(), skill: deletion.skill.clone(), ..repair("still deleted") };
            entries.push(with(entry, carried));
        }
    }
    let mut returned = Vec::new();
    for ((root, skill), deletion) in reached.deleted.iter() {
        if known.deleted.get(root, skill).is_none() {
            returned.push((root.clone(), deletion.skill.clone()));
        }
    }
    for some in returned.chunks(AT_ONCE) {
        entries.push(with(repair("skills that came back"), Carried { not_deleted: some.into(), ..Carried::default() }));
    }

    let names: BTreeSet<_> = logged.refs.keys().chain(known.refs.keys()).collect();
    let refs: Vec<_> = names.into_iter().filter(|name| logged.get_ref(name) != known.get_ref(name)).collect();
    for names in refs.chunks(AT_ONCE) {
        let refs = names.iter().map(|&name| (name.clone(), known.get_ref(name).cloned())).collect();
        entries.push(Entry { refs, ..repair("snapshots, decisions and the like, as last known") });
    }
    let seen: Vec<_> =
        known.first_seen.iter().filter(|(name, digest)| logged.first_seen.get(*name) != Some(digest)).collect();
    for some in seen.chunks(AT_ONCE) {
        let first_seen = some.iter().map(|&(name, digest)| (name.clone(), *digest)).collect();
        entries.push(with(
            repair("skills as they were when tracking began"),
            Carried { first_seen, ..Carried::default() },
        ));
    }
    let roots: Vec<_> = known.trees.keys().filter(|root| !reached.trees.contains_key(*root)).cloned().collect();
    if !roots.is_empty() {
        entries.push(with(repair("roots that were tracked"), Carried { roots, ..Carried::default() }));
    }
    entries
}
