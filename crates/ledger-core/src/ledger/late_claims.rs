//! Another writer's row may come after a scan has recorded the change that it describes.
//!
//! The log only grows, so it keeps both. The row says which entry it *claims*, and history shows that entry alone, with
//! the row's actor and evidence.

use std::collections::{BTreeMap, BTreeSet};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Ledger;
use crate::action::Meaning;
use crate::backend::{Lookup, Position};
use crate::{Digest, Entry, Error, RelPath, Result, action};

/// On a row: the id of the entry that has its change.
const CLAIMS: &str = "claims";
/// A row claims one of this many of its skill's newest entries, or none.
const MOST_LOOKED_AT: usize = 8;

type Positioned = (Position, Entry);

impl Entry {
    pub(crate) fn claims(&self) -> Option<&str> {
        if self.imported { self.extra.get(CLAIMS)?.as_str() } else { None }
    }

    pub(super) fn set_claims(&mut self, entry: Option<&Entry>) {
        match entry {
            Some(entry) => self.extra.insert(CLAIMS.into(), entry.id.as_str().into()),
            None => self.extra.shift_remove(CLAIMS),
        };
    }

    /// The entry with the name that `row` gives it.
    fn claimed_by(mut self, row: &Entry) -> Self {
        if self.may_be_anyones() {
            self.evidence.clear();
        }
        self.actor = row.actor.clone();
        self.evidence.extend(row.evidence.clone());
        self.clear_found_during();
        if let Some(agent) = row.agent() {
            self.set_writer(agent);
        }
        self
    }
}

impl Ledger {
    /// The entry in which a scan has recorded what `row` describes, if there is one.
    pub(super) async fn entry_claimed_by(&self, row: &Entry) -> Result<Option<Entry>> {
        let of_the_row = file_changes(row);
        let mut entries = self.entries(Lookup::Keys(Lookup::skill_keys_of(row).collect()));
        let mut looked_at = 0;
        while looked_at < MOST_LOOKED_AT
            && let Some((_, entry)) = entries.try_next().await?
        {
            if entry.root != row.root || !entry.is_folded() {
                continue;
            }
            let of_the_entry = file_changes(&entry);
            let shared: Vec<_> = of_the_row.keys().filter(|path| of_the_entry.contains_key(*path)).collect();
            // Each writer leaves out of a deletion the files that it ignores, and adds those that it has from backups.
            let are_deletions = row.meaning() == Meaning::Deletion && entry.meaning() == Meaning::Deletion;
            let is_the_same_change = !shared.is_empty()
                && shared.iter().all(|path| of_the_row[*path] == of_the_entry[*path])
                && (are_deletions || of_the_row == of_the_entry);
            if is_the_same_change {
                return Ok(if may_be_claimed(&entry, row) { Some(entry) } else { None });
            }
            if Lookup::skill_keys_of(&entry).any(|key| key == Lookup::skill_key(&row.skill)) {
                looked_at += 1;
            }
        }
        Ok(None)
    }

    /// `entry`, which is at `position`, with the name that a later row gives it.
    pub(super) async fn with_late_claim(&self, position: Position, entry: Entry) -> Result<Entry> {
        let mut later = self.entries(Lookup::Keys(vec![Lookup::claim_key(entry.id.as_str())]));
        while let Some((_, row)) = later.try_next().await?.filter(|(own, _)| *own > position) {
            if row.claims() == Some(entry.id.as_str()) {
                return Ok(entry.claimed_by(&row));
            }
        }
        Ok(entry)
    }

    /// Like [`entries`](Self::entries), but a row that claims an entry gives way to that, at the entry's position.
    pub(super) fn entries_as_claimed(&self, lookup: Lookup) -> BoxStream<'_, Result<Positioned>> {
        let merge = Merge {
            ledger: self,
            entries: self.entries(lookup),
            ready: BTreeMap::new(),
            read_down_to: None,
            claimed: BTreeSet::new(),
            has_ended: false,
        };
        stream::try_unfold(merge, |mut merge| async move { Ok(merge.next().await?.map(|next| (next, merge))) }).boxed()
    }
}

/// Puts the entries that rows claim into their places among those that a lookup gives.
struct Merge<'a> {
    ledger: &'a Ledger,
    entries: BoxStream<'a, Result<Positioned>>,
    has_ended: bool,
    /// The position of the entry that was read last.
    read_down_to: Option<Position>,
    /// Entries that are given once all newer ones have been.
    ready: BTreeMap<Position, Entry>,
    claimed: BTreeSet<String>,
}

impl Merge<'_> {
    async fn next(&mut self) -> Result<Option<Positioned>> {
        loop {
            let newest_ready = self.ready.last_key_value().map(|(position, _)| *position);
            if self.has_ended || (newest_ready.is_some() && newest_ready >= self.read_down_to) {
                return Ok(self.ready.pop_last());
            }
            match self.entries.try_next().await? {
                Some((position, entry)) => self.take(position, entry).await?,
                None => self.has_ended = true,
            }
        }
    }

    async fn take(&mut self, position: Position, entry: Entry) -> Result<()> {
        self.read_down_to = Some(position);
        let Some(id) = entry.claims() else {
            self.ready.entry(position).or_insert(entry);
            return Ok(());
        };
        if !self.claimed.insert(id.into()) {
            return Ok(());
        }
        match self.ledger.find(id).await {
            Ok((its_position, claimed)) if its_position < position => {
                self.ready.insert(its_position, claimed.claimed_by(&entry));
            }
            // The entry has been trimmed, so the row is all that is left of the change.
            Ok(_) | Err(Error::NotFound { .. } | Error::Ambiguous { .. }) => {
                self.ready.insert(position, entry);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// An entry that someone else has claimed with certainty keeps its name.
fn may_be_claimed(entry: &Entry, row: &Entry) -> bool {
    // When Hermes' curator deletes a skill it really archives it, and writes a row for each.
    let is_its_first_row = entry.action == action::ARCHIVE && row.action == action::DELETE && entry.actor == row.actor;
    let is_of_its_session = entry.session().is_some() && entry.session() == row.session();
    let is_a_scans =
        !matches!(entry.meaning(), Meaning::Baseline | Meaning::Repair | Meaning::Undo) && !entry.is_by_git();
    is_a_scans && (entry.may_be_anyones() || is_of_its_session || is_its_first_row)
}

/// The old and the new content of each file whose content `entry` changes.
fn file_changes(entry: &Entry) -> BTreeMap<RelPath, [Option<Digest>; 2]> {
    let changes = entry.changes().into_iter().filter(|change| change.old_digest() != change.new_digest());
    changes.map(|change| (change.path.clone(), [change.old_digest(), change.new_digest()])).collect()
}
