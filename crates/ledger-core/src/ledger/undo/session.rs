//! The undo of an agent's session: which entries are its own, and what it leaves.

use std::time::Duration;

use futures::TryStreamExt;

use super::goal::Undo;
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use super::targets::without_baselines;
use super::undone::UndoneEntries;
use crate::action::Meaning;
use crate::backend::Lookup;
use crate::{Entry, Error, Filter, Ledger, Omission, OmissionReason, Result, State, Timestamp};

/// A session is taken to make no pause longer than this between two of its changes.
const LONGEST_PAUSE: Duration = Duration::from_secs(24 * 60 * 60);

/// What to do with a session's entries that an earlier undo has taken back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TakenBack {
    Again,
    LeaveOut,
}

impl Ledger {
    /// Takes back the entries of a session, but for its blocks and quarantines. Only an undo that names one lifts it.
    pub(super) async fn session_request(
        &self,
        scanned: &mut ScannedRoots<'_>,
        given_id: &str,
        taken_back: TakenBack,
        undo: &Undo,
    ) -> Result<Request> {
        // The session may have a call open, or have left a command running.
        scanned.scan_all_roots().await?;
        let id = if !undo.is_session_id_whole {
            self.session_id_among(given_id, &scanned.unrecorded).await?
        } else if self.has_session(given_id, &scanned.unrecorded).await? {
            given_id.to_owned()
        } else {
            return Err(Error::NotFound { kind: "session", name: given_id.into(), candidates: Vec::new() });
        };
        if id != given_id && given_id.chars().count() < undo.shortest_session_id {
            let least = undo.shortest_session_id;
            return Err(Error::Invalid(format!(
                "{given_id} is short for the session {id}; to undo that unseen, give at least {least} characters"
            )));
        }
        let filter = Filter { session: Some(id.clone()), ..Filter::default() };
        let mut entries: Vec<Entry> =
            scanned.unrecorded.iter().rev().filter(|entry| entry.is_of_session(&id)).cloned().collect();
        entries.extend(self.history(filter).await?.try_collect::<Vec<_>>().await?);
        let mut unclaimed = self.unclaimed_during(&id, scanned).await?;
        let may_be_trimmed = self.is_trimmed_to_shortly_before(entries.last()).await?;

        let mut is_untouched_session = false;
        if taken_back == TakenBack::LeaveOut || !unclaimed.is_empty() {
            let undone = self.undone_since(entries.iter().chain(&unclaimed)).await?;
            unclaimed.retain(|entry| !undone.has(entry));
            if taken_back == TakenBack::LeaveOut {
                is_untouched_session = !entries.iter().any(|entry| undone.has(entry));
                entries.retain(|entry| !undone.has(entry));
            }
        }
        let is_a_hold = |entry: &Entry| entry.meaning() == Meaning::Hold;
        let (holds, entries): (Vec<_>, _) = without_baselines(entries).into_iter().partition(is_a_hold);
        let mut request = self.bulk_rollback_request(scanned, entries, undo).await?;
        for hold in holds.iter().filter(|hold| is_in_force(hold, scanned)) {
            request.omissions.push(Omission::for_skill_of(hold, OmissionReason::Held));
            request.no_match = None;
        }
        Ok(Request { session: Some(id), unclaimed, may_be_trimmed, is_untouched_session, ..request })
    }

    /// Whether the newest entry that has been trimmed is so little older than `oldest` that it may be of its session.
    async fn is_trimmed_to_shortly_before(&self, oldest: Option<&Entry>) -> Result<bool> {
        let Some(time) = oldest.and_then(Entry::time) else { return Ok(false) };
        let Some(checkpoint) = self.log.checkpoint().await? else { return Ok(false) };
        let last_trimmed = State::from_checkpoint(&checkpoint)?.ts.parse::<Timestamp>().ok();
        Ok(last_trimmed > Some(time.minus(LONGEST_PAUSE)))
    }

    /// The changes that were found while the session `id` was under way and that nobody claims with
    /// certainty, newest first.
    async fn unclaimed_during(&self, id: &str, scanned: &ScannedRoots<'_>) -> Result<Vec<Entry>> {
        let counts = |entry: &Entry| {
            entry.found_during().any(|session| session == id) && !entry.is_by_git() && !entry.is_continuation()
        };
        let mut unclaimed: Vec<Entry> =
            scanned.unrecorded.iter().rev().filter(|entry| counts(entry)).cloned().collect();
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::session_key(id)]));
        while let Some((position, entry)) = entries.try_next().await? {
            if counts(&entry) && self.with_late_claim(position, entry.clone()).await?.may_be_anyones() {
                unclaimed.push(entry);
            }
        }
        Ok(unclaimed)
    }

    /// Reads the undos that are newer than the oldest of `entries`.
    async fn undone_since(&self, entries: impl Iterator<Item = &Entry>) -> Result<UndoneEntries> {
        let mut undone = UndoneEntries::default();
        let Some(oldest) = entries.filter_map(|entry| entry.seq).min() else { return Ok(undone) };
        let mut newer = self.entries(Lookup::All);
        while let Some((_, entry)) = newer.try_next().await? {
            if entry.seq.is_some_and(|seq| seq <= oldest) {
                break;
            }
            undone.read(&entry);
        }
        Ok(undone)
    }
}

fn is_in_force(hold: &Entry, scanned: &ScannedRoots) -> bool {
    hold.refs.iter().all(|(name, value)| scanned.state.get_ref(name) == value.as_ref())
}
