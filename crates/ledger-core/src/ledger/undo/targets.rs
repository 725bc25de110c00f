//! Finds the entries that a rollback is about. Every list of them here is newest first.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::request::NumberedEntry;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::identity::PlaceChange;
use crate::ledger::history::MAX_CANDIDATES;
use crate::plan::split::join;
use crate::{Entry, EntryId, Error, Filter, Ledger, Result, State};

impl Ledger {
    pub(super) async fn entries_named(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let mut by_position = BTreeMap::new();
        for id in ids {
            let (position, entry) = self.find(id).await?;
            let entry = if entry.is_uncertain() { self.with_late_claim(position, entry).await? } else { entry };
            by_position.insert(position, entry);
        }
        Ok(by_position.into_values().rev().collect())
    }

    pub(super) async fn entries_of_batch(&self, state: &State, id: &str) -> Result<Vec<Entry>> {
        let batch = self.whole_batch_id(state, id).await?;
        let filter = Filter { batch: Some(batch.clone()), ..Filter::default() };
        let listed = without_baselines(self.history(filter).await?.try_collect().await?);
        let trimmed = trimmed_deletions(state, &batch, &listed);
        if listed.is_empty() && trimmed.is_empty() {
            return Err(Error::NotFound { kind: "batch", name: id.into(), candidates: Vec::new() });
        }
        Ok([listed, trimmed].concat())
    }

    /// The batch that has this id, or the only one whose id starts like it.
    async fn whole_batch_id(&self, state: &State, id: &str) -> Result<String> {
        let exact = Filter { batch: Some(id.into()), ..Filter::default() };
        if id.is_empty() {
            return Err(Error::Invalid("the batch id is empty".into()));
        }
        if self.history(exact).await?.try_next().await?.is_some() {
            return Ok(id.into());
        }
        let mut batches: BTreeSet<_> = state.deletions().map(|entry| entry.batch.clone()).collect();
        batches.retain(|batch| batch.starts_with(id));
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.batch.starts_with(id) {
                batches.insert(entry.batch);
            }
        }
        if batches.contains(id) {
            return Ok(id.into());
        }
        if batches.len() > 1 {
            let candidates = batches.into_iter().take(MAX_CANDIDATES).collect();
            return Err(Error::Ambiguous { kind: "batch", name: id.into(), candidates });
        }
        Ok(batches.pop_first().unwrap_or(id.into()))
    }

    /// Some changes take several entries of one batch: a move to another root, and one too large for a line.
    /// Any of those stands for all of them.
    pub(super) async fn with_other_parts(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let mut keys_by_batch = BTreeMap::<String, BTreeSet<String>>::new();
        for entry in entries.iter().filter(|entry| entry.is_folded()) {
            for key in shared_keys(entry) {
                keys_by_batch.entry(entry.batch.clone()).or_default().insert(key);
            }
        }
        if keys_by_batch.is_empty() {
            return Ok(entries);
        }

        let mut chosen: BTreeSet<EntryId> = entries.iter().map(|entry| entry.id.clone()).collect();
        for (batch, keys) in keys_by_batch {
            let filter = Filter { batch: Some(batch), ..Filter::default() };
            let siblings: Vec<Entry> = self.history(filter).await?.try_collect().await?;
            entries.extend(choose_linked(&siblings, keys, &mut chosen));
        }
        entries.sort_by_key(|entry| std::cmp::Reverse(if entry.is_unrecorded() { Some(u64::MAX) } else { entry.seq }));
        check_moves_are_whole(&entries)?;
        Ok(entries)
    }

    /// Refuses what cannot be undone, makes one entry of a change in parts, and drops what changed nothing.
    pub(super) fn undoable_targets(&self, targets: Vec<NumberedEntry>) -> Result<Vec<NumberedEntry>> {
        let roots = self.tree.roots();
        let mut targets = with_parts_joined(targets)?;
        for NumberedEntry { entry, .. } in &mut targets {
            check_undoable(entry)?;
            // Another writer's row may name no root.
            if let [only_root] = &roots[..]
                && entry.root.is_empty()
            {
                entry.root.clone_from(only_root);
            }
        }
        targets.retain(|target| target.entry.has_items() || !target.entry.refs_before.is_empty());
        Ok(targets)
    }
}

/// Baselines cannot be undone, so they are left out. If there is nothing else they stay, so that the refusal says why.
pub(super) fn without_baselines(mut entries: Vec<Entry>) -> Vec<Entry> {
    if entries.iter().any(|entry| entry.meaning() != Meaning::Baseline) {
        entries.retain(|entry| entry.meaning() != Meaning::Baseline);
    }
    entries
}

/// Makes one entry of each change that was too large for a line.
fn with_parts_joined(targets: Vec<NumberedEntry>) -> Result<Vec<NumberedEntry>> {
    let (later_parts, mut targets): (Vec<_>, Vec<_>) =
        targets.into_iter().partition(|target| target.entry.is_continuation());
    for NumberedEntry { entry: part, .. } in later_parts {
        let first_part = targets.iter_mut().find(|target| part.continues() == Some(target.entry.id.as_str()));
        let Some(first_part) = first_part else { return Err(incomplete(&part.id)) };
        join(&mut first_part.entry, &part);
    }
    Ok(targets)
}

fn check_undoable(entry: &Entry) -> Result<()> {
    let id = &entry.id;
    if entry.meaning() == Meaning::Baseline {
        return Err(Error::Invalid(format!("{id} is a baseline: nothing is known from before it")));
    }
    if entry.meaning() == Meaning::Repair && entry.has_items() {
        return Err(Error::Invalid(format!("{id} is a repair of the log, and changed no file")));
    }
    for item in entry.items() {
        item.checked()?;
    }
    Ok(())
}

/// The `siblings` that are not `chosen` yet and that `keys` lead to. They are chosen from then on.
///
/// A part leads to the first part, that to the other half of its move, and that to its own parts.
fn choose_linked(siblings: &[Entry], mut keys: BTreeSet<String>, chosen: &mut BTreeSet<EntryId>) -> Vec<Entry> {
    let mut linked = Vec::new();
    loop {
        let count_before = linked.len();
        for sibling in siblings {
            let own_keys = shared_keys(sibling);
            if !chosen.contains(&sibling.id) && own_keys.iter().any(|key| keys.contains(key)) {
                chosen.insert(sibling.id.clone());
                keys.extend(own_keys);
                linked.push(sibling.clone());
            }
        }
        if linked.len() == count_before {
            return linked;
        }
    }
}

/// Fails if `entries` have only one half of a move that took two.
fn check_moves_are_whole(entries: &[Entry]) -> Result<()> {
    let mut halves_by_move = BTreeMap::<(&str, String), Vec<&Entry>>::new();
    for entry in entries.iter().filter(|entry| entry.is_folded()) {
        if let Some(key) = move_key(entry) {
            halves_by_move.entry((&entry.batch, key)).or_default().push(entry);
        }
    }
    for halves in halves_by_move.values() {
        if let [lone_half] = halves[..] {
            return Err(incomplete(&lone_half.id));
        }
    }
    Ok(())
}

/// What the entries of one change have in common, if there are several: the id of the first part, and where
/// their move starts.
fn shared_keys(entry: &Entry) -> Vec<String> {
    let mut keys = Vec::new();
    if let Some(first_part) = entry.continues() {
        keys.push(first_part.into());
    } else if entry.parts().is_some() {
        keys.push(entry.id.to_string());
    }
    if let Some(key) = move_key(entry) {
        keys.push(key);
    }
    keys
}

/// The `root:path` that a move in two entries starts from.
fn move_key(entry: &Entry) -> Option<String> {
    match PlaceChange::of(entry) {
        PlaceChange::Leaves(place) if entry.left_for().is_some() => Some(place.name()),
        PlaceChange::Arrives(_) if entry.returns().is_none() => entry.came_from().map(String::from),
        _ => None,
    }
}

fn incomplete(id: &EntryId) -> Error {
    Error::Invalid(format!("{id} is one entry of a change that took several, and the log no longer has them all"))
}

pub(super) fn untracked(id: &EntryId, root: &str) -> Error {
    Error::Invalid(format!("entry {id} is outside every tracked root; add its root, {root:?}, again first"))
}

/// The deletions of `batch` that the log no longer lists. The state keeps them through any trim.
pub(super) fn trimmed_deletions(state: &State, batch: &str, listed: &[Entry]) -> Vec<Entry> {
    let listed: BTreeSet<_> = listed.iter().map(|entry| &entry.id).collect();
    let is_trimmed = |entry: &&Entry| entry.batch == batch && !listed.contains(&entry.id);
    let mut trimmed: Vec<_> = state.logged_deletions().filter(is_trimmed).cloned().collect();
    trimmed.sort_by_key(|entry| std::cmp::Reverse(entry.seq));
    // An inner skill comes back with its outer one, if that went by the same entry.
    let whole: BTreeSet<_> = trimmed.iter().map(|entry| entry.id.clone()).collect();
    let derived = state.deletions().filter(is_trimmed).filter(|entry| !whole.contains(&entry.id));
    trimmed.extend(derived.map(Entry::as_plain_deletion));
    trimmed
}
