//! Writes down again what is still known after the log has lost entries.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::describe::describe;
use crate::{Digest, Entry, Origin, State, action, limits};

/// The key of a repair entry that holds a [`Carried`].
const CARRIED: &str = "carried";
/// Refs and digests are carried this many to an entry, so that each fits in a line.
const ITEMS_PER_ENTRY: usize = 1000;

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
    let mut entries = carry_files(logged, known, origin);
    // Those entries may make skills and roots come and go, so the rest is compared with their result.
    let mut reached = logged.clone();
    for entry in &entries {
        reached.apply(entry);
    }
    entries.extend(carry_deletions(&reached, known, origin));
    entries.extend(carry_refs(logged, known, origin));
    entries.extend(carry_baselines(logged, known, origin));

    let roots: Vec<_> = known.trees.keys().filter(|root| !reached.trees.contains_key(*root)).cloned().collect();
    if !roots.is_empty() {
        entries.push(carrying(Carried { roots, ..Carried::default() }, "roots that were tracked", origin));
    }
    entries
}

fn carry_files(logged: &State, known: &State, origin: &Origin) -> Vec<Entry> {
    let origin = origin.clone().with("summary", "as last known");
    let mut entries = Vec::new();
    for (root, tree) in known.trees() {
        for entry in describe(root, logged.tree(root), tree, &origin) {
            entries.push(Entry { action: action::REPAIR.into(), ..entry });
        }
    }
    entries
}

fn carry_deletions(logged: &State, known: &State, origin: &Origin) -> Vec<Entry> {
    // An eighth of the line is left for the entry around the deletion.
    const MAX_DELETION_BYTES: usize = limits::LINE_BYTES / 8 * 7;
    let mut entries = Vec::new();
    for ((root, skill), deletion) in known.deleted.iter() {
        let deletion: &Entry = deletion;
        let fits = serde_json::to_vec(deletion).is_ok_and(|json| json.len() < MAX_DELETION_BYTES);
        if fits && logged.deleted.get(root, skill) != Some(deletion) {
            let entry =
                carrying(Carried { deleted: vec![deletion.clone()], ..Carried::default() }, "still deleted", origin);
            entries.push(Entry { root: deletion.root.clone(), skill: deletion.skill.clone(), ..entry });
        }
    }

    let mut returned = Vec::new();
    for ((root, skill), deletion) in logged.deleted.iter() {
        if known.deleted.get(root, skill).is_none() {
            returned.push((root.clone(), deletion.skill.clone()));
        }
    }
    for skills in returned.chunks(ITEMS_PER_ENTRY) {
        entries.push(carrying(
            Carried { not_deleted: skills.into(), ..Carried::default() },
            "skills that came back",
            origin,
        ));
    }
    entries
}

fn carry_refs(logged: &State, known: &State, origin: &Origin) -> Vec<Entry> {
    let all_names: BTreeSet<_> = logged.refs.keys().chain(known.refs.keys()).collect();
    let differing: Vec<_> = all_names.into_iter().filter(|name| logged.get_ref(name) != known.get_ref(name)).collect();
    let mut entries = Vec::new();
    for names in differing.chunks(ITEMS_PER_ENTRY) {
        let refs = names.iter().map(|&name| (name.clone(), known.get_ref(name).cloned())).collect();
        entries.push(Entry { refs, ..repair_entry("snapshots, decisions and the like, as last known", origin) });
    }
    entries
}

fn carry_baselines(logged: &State, known: &State, origin: &Origin) -> Vec<Entry> {
    let differing: Vec<_> =
        known.first_seen.iter().filter(|(name, digest)| logged.first_seen.get(*name) != Some(digest)).collect();
    let mut entries = Vec::new();
    for skills in differing.chunks(ITEMS_PER_ENTRY) {
        let first_seen = skills.iter().map(|&(name, digest)| (name.clone(), *digest)).collect();
        entries.push(carrying(
            Carried { first_seen, ..Carried::default() },
            "skills as they were when tracking began",
            origin,
        ));
    }
    entries
}

fn repair_entry(summary: &str, origin: &Origin) -> Entry {
    Entry::new(action::REPAIR, &origin.clone().with("summary", summary))
}

fn carrying(carried: Carried, summary: &str, origin: &Origin) -> Entry {
    let mut entry = repair_entry(summary, origin);
    entry.extra.insert(CARRIED.into(), serde_json::to_value(carried).unwrap_or_default());
    entry
}
