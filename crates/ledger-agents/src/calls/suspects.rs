//! Decides, for each change that a scan finds, which call it belongs to and how sure that is.
//!
//! Only a call that is ending can be certain. One that is still open may have been denied or interrupted, which
//! Claude Code does not report.

use ledger_core::{Attribution, Change, Entry, Node, Origin, Timestamp, action};

use super::Call;
use super::sessions::Sessions;
use crate::event::tool::Writes;

pub(super) const HAD_NOT_ENDED: &str = "its tool call had not ended";
const OVERLAPPED: &str = "a tool call of another session overlapped it";
const NOT_NAMED: &str = "its tool call could write anywhere, and did not name it";

/// A call that ends with the event that the scan is for.
#[derive(Clone, Debug)]
pub(super) struct Ending {
    pub(super) call: Call,
    /// Why even a change that the call names may be someone else's.
    pub(super) doubt: Option<String>,
}

/// The calls that may have made what one scan finds.
#[derive(Clone, Debug)]
pub struct Suspects {
    pub(super) ending: Option<Ending>,
    /// The calls that have begun and have reported no end, oldest first.
    pub(super) open: Vec<Call>,
    pub(super) sessions: Sessions,
    /// The ids of the sessions that were under way before this scan's event.
    pub(super) under_way: Vec<String>,
    /// Whose a change is that no call can have made.
    pub(super) otherwise: Origin,
    pub(super) now: Timestamp,
}

impl Suspects {
    /// Puts the changes that no call can have made down to `origin`, rather than to nobody.
    pub fn otherwise(self, origin: Origin) -> Self {
        Self { otherwise: origin, ..self }
    }

    /// Whether any call is open.
    pub fn has_open_calls(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether a call that is still open can have made the change.
    pub fn has_open_call_for(&self, entry: &Entry) -> bool {
        self.open.iter().any(|call| call.may_have_made(entry))
    }

    fn writer_of(&self, entry: &Entry) -> Option<Origin> {
        // What a root holds at first is nobody's work, whatever tool is running.
        let is_suspect = |call: &&Call| entry.action != action::BASELINE || call.is_wrapped();
        let open = || self.open.iter().rev().filter(is_suspect);
        let ending = self.ending.as_ref().filter(|ending| is_suspect(&&ending.call));

        if let Some(Ending { call, doubt }) = ending
            && call.names(entry)
        {
            let is_contested = open().any(|other| self.contests(other, call, entry));
            return Some(call.origin_with(doubt.as_deref().or(is_contested.then_some(OVERLAPPED))));
        }
        if let Some(call) = open().find(|call| call.names(entry)) {
            return Some(call.origin_with(Some(HAD_NOT_ENDED)));
        }
        match ending {
            Some(Ending { call, doubt }) if call.is_wrapped() => {
                Some(call.origin_with(doubt.as_deref().or(call.overlapped.then_some(OVERLAPPED))))
            }
            Some(Ending { call, .. }) if call.may_have_made(entry) => Some(call.origin_with(Some(NOT_NAMED))),
            _ => open().find(|call| call.may_have_made(entry)).map(|call| call.origin_with(Some(HAD_NOT_ENDED))),
        }
    }

    /// Whether `other`, which is open, is as likely as `call` to have made the change.
    fn contests(&self, other: &Call, call: &Call, entry: &Entry) -> bool {
        !other.is_stale(self.now) && other.family() != call.family() && other.names(entry)
    }

    /// A file tool can only have written its own files. If an edit has others too, it becomes two entries.
    fn split(&self, entry: Entry) -> Vec<Entry> {
        let Some(Ending { call, .. }) = &self.ending else { return vec![entry] };
        let is_a_file_tools_edit = entry.action == action::EDIT
            && call.writes == Writes::OnlyWhatItNames
            && call.named.has_a_file_of(&entry)
            && !entry.is_unsure();
        if !is_a_file_tools_edit {
            return vec![entry];
        }
        let is_the_agents = |change: &Change| {
            call.named.covers(&entry.root, &change.path) || call.named.leads_through(&entry.root, &change.path)
        };
        let (own, others): (Vec<_>, Vec<_>) = entry.changes().into_iter().partition(is_the_agents);
        // The agent's entry comes first, so it must not remove a folder that still holds the others' files.
        let removes_their_folder = |change: &Change| {
            !change.after.as_ref().is_some_and(Node::is_dir)
                && others.iter().any(|other| other.path.is_within(&change.path))
        };
        if others.is_empty() || own.iter().any(removes_their_folder) {
            return vec![entry];
        }
        let with_changes = |changes: &[Change]| {
            let mut part = entry.clone();
            part.set_changes(changes);
            part
        };
        vec![with_changes(&own), with_changes(&others)]
    }
}

impl Attribution for Suspects {
    fn attribute(&self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut entries: Vec<Entry> = entries.into_iter().flat_map(|entry| self.split(entry)).collect();
        for entry in &mut entries {
            entry.put_down_to(self.writer_of(entry).as_ref().unwrap_or(&self.otherwise));
            if entry.action != action::BASELINE {
                entry.set_found_during(&self.under_way);
            }
        }
        entries
    }

    /// When one of several parallel calls ends, what another names is left for that call's own end. The scan
    /// before a call leaves nothing, because that call may destroy it.
    fn can_wait(&self, entry: &Entry) -> bool {
        let Some(Ending { call, .. }) = &self.ending else { return false };
        let is_a_siblings = || self.open.iter().any(|other| other.names(entry) && !other.is_stale(self.now));
        entry.action != action::BASELINE && !call.is_wrapped() && !call.names(entry) && is_a_siblings()
    }

    fn parent_of(&self, session: &str) -> Option<String> {
        self.sessions.parent_of(session).map(String::from)
    }
}
