//! Brings in the rows of another writer, ahead of any scan that would take its changes for nobody's.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tracing::debug;

use super::Ledger;
use super::load::LoadedState;
use super::record::{Recorded, new_files};
use crate::backend::{Access, Lookup, OtherWriter, Rows};
use crate::plan::adopt::adopt;
use crate::plan::disk::RootOnDisk;
use crate::skill::last_segment;
use crate::{Digest, Entry, EntryId, Error, Event, Origin, Ref, Result, State, action};

/// Under this prefix, a ref for each root says how far its other writer has been read.
const CURSOR: &str = "imported/";

impl Ledger {
    /// Appends the rows that another writer has added to its own log in a root, as Hermes does. A
    /// [`plan`](Self::plan) knows whose their changes are only after that.
    #[doc(hidden)]
    pub async fn read_new_rows(&self) -> Result<()> {
        if !self.roots_with_unread_rows(&self.state().await?).await.is_empty() {
            let (mut loaded, _locks) = self.lock_and_load(Access::Capture).await?;
            self.import_every_root(&mut loaded).await?;
        }
        Ok(())
    }

    /// For a question that writes nothing.
    pub(super) async fn warn_of_unread_rows(&self, state: &State) {
        for root in self.roots_with_unread_rows(state).await {
            self.notify(Event::Warning(format!(
                "the agent's own ledger in {root} has new rows, so this may not know whose some changes are; `skledger record` reads them"
            )));
        }
    }

    async fn roots_with_unread_rows(&self, state: &State) -> Vec<String> {
        let Some(other) = &self.other_writer else { return Vec::new() };
        let mut roots = Vec::new();
        for root in self.tree.roots() {
            let cursor = state.get_ref(&cursor_ref(&root)).map(|cursor| &cursor.value);
            if other.rows(&root, cursor).await.is_ok_and(|rows| !rows.entries.is_empty()) {
                roots.push(root);
            }
        }
        roots
    }

    pub(super) async fn import_every_root(&self, loaded: &mut LoadedState) -> Result<Vec<Entry>> {
        let mut imported = Recorded::default();
        for root in self.tree.roots() {
            self.import(loaded, &root, &mut imported).await?;
        }
        Ok(imported.entries)
    }

    /// Appends the new rows of `root`. Trouble with the other writer's files only gives a warning.
    pub(super) async fn import(&self, loaded: &mut LoadedState, root: &str, found: &mut Recorded) -> Result<()> {
        let Some(other) = &self.other_writer else { return Ok(()) };
        let cursor = loaded.state.get_ref(&cursor_ref(root)).map(|cursor| &cursor.value);
        let is_first_import = cursor.is_none();
        let Rows { entries: mut rows, mut problems, warning } = match other.rows(root, cursor).await {
            Ok(rows) => rows,
            Err(error) => {
                self.notify(Event::Warning(error.to_string()));
                return Ok(());
            }
        };
        if let Some(warning) = warning {
            self.notify(Event::Warning(warning));
        }
        let Some((_, last_cursor)) = rows.last().cloned() else {
            // After a good row, a bad last one may still be being written, and is no problem yet.
            if is_first_import {
                found.import_problems.extend(problems);
            }
            return Ok(());
        };
        if is_first_import {
            // The other writer's history may be an export of ours.
            let known = self.ids_in(root).await?;
            rows.retain(|(row, _)| !known.contains(&row.id));
        }
        found.imported += rows.len();
        debug!(root, rows = rows.len(), "importing another writer's rows");

        let mut converter = RowConverter::new(self, &**other, &loaded.state, root).await;
        for (row, cursor) in rows {
            converter.convert(row, cursor).await?;
        }
        let missing_blobs = converter.missing.difference(&converter.stored).count();
        if missing_blobs > 0 {
            problems.insert("missing blobs".into(), missing_blobs);
        }

        let mut entries = converter.entries;
        if entries.is_empty() {
            // The cursor needs an entry to be set by.
            entries.push(Entry { root: root.into(), ..Entry::new(action::IMPORT, &Origin::default()) });
        }
        set_cursor(&mut entries, root, last_cursor);
        self.fill_deletions(&mut entries).await?;
        let appended = self.append_scanned(loaded, entries).await?;
        found.entries.extend(appended.into_iter().filter(|entry| entry.claims().is_none()));
        for (problem, count) in problems {
            *found.import_problems.entry(problem).or_default() += count;
        }
        Ok(())
    }

    async fn ids_in(&self, root: &str) -> Result<BTreeSet<EntryId>> {
        let mut ids = BTreeSet::new();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            if entry.root == root {
                ids.insert(entry.id);
            }
        }
        Ok(ids)
    }
}

/// Turns the rows of one root into entries, oldest first, and stores their contents.
///
/// A row that continues from the recorded state is *adopted*: it becomes an entry of our own. Any other is kept as
/// `imported`, which can be listed and undone but does not change the state.
struct RowConverter<'a> {
    ledger: &'a Ledger,
    other: &'a dyn OtherWriter,
    root: &'a str,
    /// `None` if no row can be adopted, because the root has no baseline yet or cannot be read.
    present: Option<Present>,
    /// Contents that are in the store, or are redacted and must stay out of it.
    stored: BTreeSet<Digest>,
    /// Contents that the other writer could not give.
    missing: BTreeSet<Digest>,
    entries: Vec<Entry>,
}

struct Present {
    /// The recorded state, with the rows that have been adopted so far.
    state: State,
    disk: RootOnDisk,
}

impl<'a> RowConverter<'a> {
    async fn new(ledger: &'a Ledger, other: &'a dyn OtherWriter, state: &State, root: &'a str) -> Self {
        let mut present = None;
        if state.trees.contains_key(root)
            && let Ok(disk) = ledger.scan_root(state, root).await
        {
            present = Some(Present { state: state.clone(), disk });
        }
        Self { ledger, other, root, present, stored: state.redacted(), missing: BTreeSet::new(), entries: Vec::new() }
    }

    async fn convert(&mut self, row: Entry, cursor: Value) -> Result<()> {
        let mut row = as_imported(row, self.root);
        if let Some(attribution) = &self.ledger.attribution
            && let Some(parent) = row.session().and_then(|session| attribution.parent_of(session))
        {
            row.put_down_to(&Origin::new(row.actor.clone()).child_of(&parent));
        }
        let has_its_new_files = self.store_contents(&row).await?;
        if has_its_new_files && let Some(adopted) = self.adopt(&row) {
            self.entries.extend(adopted);
        } else if let Some(archiving) = self.entries.last_mut().filter(|last| repeats_archiving(&row, last)) {
            archiving.evidence.extend(row.evidence);
        } else {
            if self.present.is_some() {
                let claimed = self.ledger.entry_claimed_by(&row).await?;
                row.set_claims(claimed.as_ref());
            }
            self.entries.push(row);
        }
        // Each row carries its own cursor, so that half a batch is neither lost nor read twice.
        set_cursor(&mut self.entries, self.root, cursor);
        Ok(())
    }

    fn adopt(&mut self, row: &Entry) -> Option<Vec<Entry>> {
        let Present { state, disk } = self.present.as_mut()?;
        let entries = adopt(row, state.tree(self.root), &disk.tree)?;
        for entry in &entries {
            state.apply(entry);
        }
        Some(entries)
    }

    /// Takes the contents of `row` from the other writer, or else from the root. Returns whether the store now has
    /// all that the row brings in.
    async fn store_contents(&mut self, row: &Entry) -> Result<bool> {
        let usable_items = row.items().filter_map(|item| item.checked().ok());
        let digests: BTreeSet<_> = usable_items.filter_map(|(_, node)| node.digest()).collect();
        for digest in digests {
            if self.stored.contains(&digest) || self.missing.contains(&digest) {
                continue;
            }
            if self.copy_blob(&digest).await? {
                self.stored.insert(digest);
            } else {
                self.missing.insert(digest);
            }
        }
        let not_found = self.ledger.store_files(self.root, new_files([row]), &mut self.stored).await?;
        Ok(not_found.is_empty())
    }

    /// Returns whether the store now holds `digest`.
    async fn copy_blob(&self, digest: &Digest) -> Result<bool> {
        let content = match self.other.blob(self.root, digest).await {
            Ok(Some(content)) => content,
            // The put is tried all the same: a store that has the blob already does not read the content.
            Ok(None) | Err(_) => futures::stream::iter([Err(Error::WrongDigest(*digest))]).boxed(),
        };
        match self.ledger.blobs.put(digest, content).await {
            Ok(()) => Ok(true),
            Err(Error::WrongDigest(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

/// `row` without whatever would mean something to this ledger that its writer cannot have meant.
fn as_imported(mut row: Entry, root: &str) -> Entry {
    row.compact();
    row.clear_identity_keys();
    row.clear_part_keys();
    row.clear_carried();
    row.clear_fill_checked();
    row.clear_attribution_keys();
    row.set_claims(None);
    Entry {
        root: root.into(),
        imported: true,
        batch: String::new(),
        refs: BTreeMap::new(),
        refs_before: BTreeMap::new(),
        ..row
    }
}

fn cursor_ref(root: &str) -> String {
    format!("{CURSOR}{root}")
}

/// Has the last of `entries` note that the other writer has been read up to `cursor`.
fn set_cursor(entries: &mut [Entry], root: &str, cursor: Value) {
    if let Some(last) = entries.last_mut() {
        last.refs.insert(cursor_ref(root), Some(Ref::new(cursor)));
    }
}

/// When Hermes Agent's curator deletes a skill it really archives it, and writes a second row about the same change.
fn repeats_archiving(row: &Entry, earlier: &Entry) -> bool {
    let is_same_skill = last_segment(&earlier.skill) == row.skill;
    !earlier.imported && earlier.action == action::ARCHIVE && row.action == action::DELETE && is_same_skill
}
