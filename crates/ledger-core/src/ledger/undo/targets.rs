//! Finds the entries that a rollback is about.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::request::NumberedEntry;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::identity::{Place, PlaceChange};
use crate::plan::split::join;
use crate::{Entry, EntryId, Error, Filter, Ledger, Result, State};

impl Ledger {
    /// Newest first, as all of these are.
    pub(super) async fn entries_named(&self, ids: &[String]) -> Result<Vec<Entry>> {
        let mut found = BTreeMap::new();
        for id in ids {
            found.extend([self.find(id).await?]);
        }
        Ok(found.into_values().rev().collect())
    }

    pub(super) async fn entries_of_session(&self, id: &str) -> Result<Vec<Entry>> {
        self.all_of("session", id, Filter { session: Some(id.into()), ..Filter::default() }).await
    }

    pub(super) async fn entries_of_batch(&self, state: &State, id: &str) -> Result<Vec<Entry>> {
        let batch = self.whole_batch_id(state, id).await?;
        let listed = self.all_of("batch", id, Filter { batch: Some(batch.clone()), ..Filter::default() }).await;
        let trimmed = trimmed_deletions(state, &batch, listed.iter().flatten());
        match listed {
            Err(Error::NotFound { .. }) if !trimmed.is_empty() => Ok(trimmed),
            listed => Ok([listed?, trimmed].concat()),
        }
    }

    async fn all_of(&self, kind: &'static str, name: &str, filter: Filter) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = self.history(filter).await?.try_collect().await?;
        if entries.is_empty() {
            return Err(Error::NotFound { kind, name: name.into(), candidates: Vec::new() });
        }
        if entries.iter().any(|entry| entry.meaning() != Meaning::Baseline) {
            entries.retain(|entry| entry.meaning() != Meaning::Baseline);
        }
        Ok(entries)
    }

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
            let candidates = batches.into_iter().take(20).collect();
            return Err(Error::Ambiguous { kind: "batch", name: id.into(), candidates });
        }
        Ok(batches.pop_first().unwrap_or(id.into()))
    }

    /// Some changes take several entries of one batch: a move to another root, and one too large for a line.
    /// Any of those stands for all of them.
    pub(super) async fn with_other_parts(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let mut wanted = BTreeMap::<String, BTreeSet<String>>::new();
        for entry in entries.iter().filter(|entry| entry.is_folded()) {
            for key in shared_keys(entry) {
                wanted.entry(entry.batch.clone()).or_default().insert(key);
            }
        }
        if wanted.is_empty() {
            return Ok(entries);
        }
        let mut chosen: BTreeSet<EntryId> = entries.iter().map(|entry| entry.id.clone()).collect();
        for (batch, mut keys) in wanted {
            let filter = Filter { batch: Some(batch), ..Filter::default() };
            let siblings: Vec<Entry> = self.history(filter).await?.try_collect().await?;
            // A part leads to the first part, that to the other half of its move, and that to its own parts.
            let mut known = 0;
            while known < chosen.len() {
                known = chosen.len();
                for sibling in &siblings {
                    let own = shared_keys(sibling);
                    if own.iter().any(|key| keys.contains(key)) && chosen.insert(sibling.id.clone()) {
                        keys.extend(own);
                        entries.push(sibling.clone());
                    }
                }
            }
        }
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.seq));
        let mut halves = BTreeMap::<(&str, String), Vec<&Entry>>::new();
        for entry in entries.iter().filter(|entry| entry.is_folded()) {
            if let Some(key) = move_key(entry) {
                halves.entry((&entry.batch, key)).or_default().push(entry);
            }
        }
        match halves.values().find(|halves| halves.len() < 2) {
            Some(lone) => Err(incomplete(&lone[0].id)),
            None => Ok(entries),
        }
    }

    /// Refuses what cannot be undone, makes one entry of a change in parts, and drops what changed nothing.
    pub(super) fn fit_to_undo(&self, targets: Vec<NumberedEntry>) -> Result<Vec<NumberedEntry>> {
        let roots = self.tree.roots();
        let (parts, mut targets): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|target| target.entry.is_continuation());
        for NumberedEntry { entry: part, .. } in parts {
            let first = targets.iter_mut().find(|target| part.continues() == Some(target.entry.id.as_str()));
            join(&mut first.ok_or_else(|| incomplete(&part.id))?.entry, &part);
        }
        for NumberedEntry { entry, .. } in &mut targets {
            let id = &entry.id;
            match entry.meaning() {
                Meaning::Baseline => {
                    return Err(Error::Invalid(format!("{id} is a baseline: nothing is known from before it")));
                }
                Meaning::Repair if entry.items().next().is_some() => {
                    return Err(Error::Invalid(format!("{id} is a repair of the log, and changed no file")));
                }
                _ => {}
            }
            entry.items().try_for_each(|item| item.checked().map(|_| ()))?;
            if let ([only], "") = (&roots[..], &*entry.root) {
                entry.root.clone_from(only);
            }
        }
        targets.retain(|NumberedEntry { entry, .. }| entry.items().next().is_some() || !entry.refs_before.is_empty());
        Ok(targets)
    }
}

/// What the entries of one change have in common, if there are several.
fn shared_keys(entry: &Entry) -> Vec<String> {
    let first_part = entry.continues().or(entry.parts().map(|_| entry.id.as_str()));
    first_part.map(String::from).into_iter().chain(move_key(entry)).collect()
}

/// The `root:path` that a move in two entries starts from.
fn move_key(entry: &Entry) -> Option<String> {
    match PlaceChange::of(entry) {
        PlaceChange::Leaves(place) => entry.left_for().map(|_| Place::name(&place)),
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
pub(super) fn trimmed_deletions<'a>(state: &State, batch: &str, listed: impl Iterator<Item = &'a Entry>) -> Vec<Entry> {
    let listed: BTreeSet<_> = listed.map(|entry| &entry.id).collect();
    let mut rest: Vec<_> =
        state.deletions().filter(|entry| entry.batch == batch && !listed.contains(&entry.id)).cloned().collect();
    rest.sort_by_key(|entry| std::cmp::Reverse(entry.seq));
    rest
}
