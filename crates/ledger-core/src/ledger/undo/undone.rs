//! Which entries have been taken back already.

use std::collections::BTreeMap;

use crate::Entry;
use crate::action::Meaning;
use crate::entry::ONLY_SOME_PATHS;

/// The entries that have been wholly taken back, by an undo that has not been taken back itself.
#[derive(Default)]
pub(super) struct UndoneEntries {
    /// By the id of each, the session of its undo.
    sessions_of_undos: BTreeMap<String, Option<String>>,
}

impl UndoneEntries {
    /// Takes the next older entry.
    pub(super) fn read(&mut self, entry: &Entry) {
        if entry.meaning() != Meaning::Undo
            || entry.evidence.contains_key(ONLY_SOME_PATHS)
            || self.sessions_of_undos.contains_key(entry.id.as_str())
        {
            return;
        }
        for target in entry.rollback_targets() {
            self.sessions_of_undos.entry(target.into()).or_insert(entry.top_session().map(String::from));
        }
    }

    /// What a session has taken back by itself does not count, since that undo is among its entries too.
    pub(super) fn has(&self, entry: &Entry) -> bool {
        let id = entry.continues().unwrap_or(entry.id.as_str());
        let is_anothers = |session: &Option<String>| session.is_none() || session.as_deref() != entry.top_session();
        self.sessions_of_undos.get(id).is_some_and(is_anothers)
    }
}
