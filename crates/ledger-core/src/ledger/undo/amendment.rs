//! A change of files and refs together, expressed as the undo of its opposite.

use std::collections::BTreeMap;

use super::super::journal::Intent;
use crate::plan::describe::describe;
use crate::{Entry, Error, Origin, Ref, Result, State, Tree};

/// A change for [`Undo::amend`](crate::Undo::amend) to make: wholly or not at all, merged with
/// whatever else has changed, and undoable with its refs. New contents must be in the blob store.
#[derive(Clone, Debug, Default)]
pub struct Amendment {
    action: String,
    root: String,
    skill: String,
    from: Tree,
    to: Tree,
    summary: Option<String>,
    /// What each ref must still be, and what it becomes.
    refs: BTreeMap<String, [Option<Ref>; 2]>,
}

impl Amendment {
    /// A change in `root` that is recorded as `action`.
    pub fn new(action: &str, root: &str) -> Self {
        Self { action: action.into(), root: root.into(), ..Self::default() }
    }

    /// Makes the difference between these two parts of the root.
    pub fn files(self, from: Tree, to: Tree) -> Self {
        Self { from, to, ..self }
    }

    /// The skill that the entry names if no file changes.
    pub fn about(self, skill: &str) -> Self {
        Self { skill: skill.into(), ..self }
    }

    /// A few words for `evidence.summary`.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..self }
    }

    /// Sets or removes a ref. The plan is stale once that ref is no longer as in `state`.
    pub fn set_ref(mut self, state: &State, name: &str, value: Option<Ref>) -> Self {
        self.refs.insert(name.into(), [state.get_ref(name).cloned(), value]);
        self
    }

    /// Newest first.
    pub(super) fn inverse(&self) -> Vec<Entry> {
        let entries = describe(&self.root, &self.to, &self.from, &Origin::default());
        entries.into_iter().rev().map(|entry| Entry { action: String::new(), ..entry }).collect()
    }

    pub(super) fn intent(&self, origin: &Origin) -> Intent {
        let origin = self.summary.iter().fold(origin.clone(), |origin, text| origin.with("summary", &**text));
        let mut intent = Intent::new(&self.action, &origin, &[]);
        intent.subject = (self.root.clone(), self.skill.clone());
        intent
    }

    pub(super) fn refs(&self, state: &State) -> Result<BTreeMap<String, Option<Ref>>> {
        if self.refs.iter().any(|(name, [old, _])| state.get_ref(name) != old.as_ref()) {
            return Err(Error::StalePlan);
        }
        let changed = self.refs.iter().filter(|(_, [old, new])| old != new);
        Ok(changed.map(|(name, [_, new])| (name.clone(), new.clone())).collect())
    }
}

/// The refs as they were before `targets`, which are newest first. One that was set again since stays.
pub(super) fn refs_taken_back(state: &State, targets: &[Entry]) -> BTreeMap<String, Option<Ref>> {
    let mut refs = BTreeMap::<String, Option<Ref>>::new();
    for entry in targets.iter().filter(|entry| entry.is_folded()) {
        for (name, old) in &entry.refs_before {
            let now = refs.get(name).map_or(state.get_ref(name), Option::as_ref);
            if entry.refs.get(name).is_some_and(|set| set.as_ref() == now) {
                refs.insert(name.clone(), old.clone());
            }
        }
    }
    refs.retain(|name, value| state.get_ref(name) != value.as_ref());
    refs
}
