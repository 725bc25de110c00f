//! Brings in the rows of another writer, ahead of any scan that would take its changes for nobody's.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::Ledger;
use super::load::LoadedState;
use super::record::{Recorded, new_files};
use crate::backend::{Lookup, OtherWriter, Rows};
use crate::plan::adopt::adopt;
use crate::{Digest, Entry, Error, Node, Origin, Ref, Result, State, action};

/// Under this prefix, a ref for each root says how far its other writer has been read.
const CURSOR: &str = "imported/";

impl Ledger {
    /// Appends the new rows of `root`. Trouble with the other writer's files only gives a warning.
    pub(super) async fn import(&self, loaded: &mut LoadedState, root: &str, found: &mut Recorded) -> Result<()> {
        let Some(other) = &self.other_writer else { return Ok(()) };
        let cursor = loaded.state.get_ref(&format!("{CURSOR}{root}")).map(|kept| &kept.value);
        let Rows { entries: mut rows, mut problems } = other.rows(root, cursor).await.unwrap_or_else(|error| {
            self.notify(crate::Event::Warning(error.to_string()));
            Rows::default()
        });
        let Some((_, end)) = rows.last().cloned() else {
            // After a good row, a bad last one may still be being written.
            found.import_problems.extend(problems.into_iter().filter(|_| cursor.is_none()));
            return Ok(());
        };
        if cursor.is_none() {
            // The other writer's history may be an export of ours.
            let known = self.ids_in(root).await?;
            rows.retain(|(row, _)| !known.contains(&row.id));
        }

        found.imported += rows.len();
        let mut entries = self.convert(&**other, &loaded.state, root, rows, &mut problems).await?;
        if entries.is_empty() {
            entries.push(Entry { root: root.into(), ..Entry::new(action::IMPORT, &Origin::default()) });
        }
        entries.last_mut().map(|last| last.refs.insert(format!("{CURSOR}{root}"), Some(Ref::new(end))));
        self.fill_deletions(&mut entries).await?;
        found.entries.extend(self.append_scanned(loaded, entries).await?);
        problems.into_iter().for_each(|(problem, count)| *found.import_problems.entry(problem).or_default() += count);
        Ok(())
    }

    async fn ids_in(&self, root: &str) -> Result<BTreeSet<crate::EntryId>> {
        let ids = self
            .entries(Lookup::All)
            .try_filter_map(|(_, entry)| futures::future::ok((entry.root == root).then_some(entry.id)));
        ids.try_collect().await
    }

    async fn convert(
        &self,
        other: &dyn OtherWriter,
        state: &State,
        root: &str,
        rows: Vec<(Entry, serde_json::Value)>,
        problems: &mut BTreeMap<String, usize>,
    ) -> Result<Vec<Entry>> {
        // Rows from before the baseline are history only.
        let mut now = state.trees.contains_key(root).then(|| state.clone());
        let disk = match &now {
            Some(state) => self.scan_root(state, root).await.ok(),
            None => None,
        };
        let (mut entries, mut stored, mut missing) = (Vec::<Entry>::new(), state.redacted(), BTreeSet::new());
        for (mut row, cursor) in rows {
            row.compact();
            (row.root, row.imported, row.refs, row.batch) = (root.into(), true, BTreeMap::new(), String::new());
            row.refs_before.clear();
            row.clear_identity_keys();
            row.clear_part_keys();
            row.clear_carried();
            row.clear_fill_checked();
            let usable = row.items().filter_map(|item| item.checked().ok()).filter_map(|(_, node)| Node::digest(node));
            for digest in usable.collect::<BTreeSet<_>>() {
                if !stored.contains(&digest) && !missing.contains(&digest) {
                    if self.copy_blob(other, root, &digest).await? { &mut stored } else { &mut missing }.insert(digest);
                }
            }
            let lacking: Vec<_> =
                new_files([&row]).into_iter().filter(|(_, digest)| !stored.contains(digest)).collect();
            let complete = self.store_files(root, lacking, &mut stored).await?.is_empty();
            let adopted = now
                .as_ref()
                .zip(disk.as_ref())
                .filter(|_| complete)
                .and_then(|(now, disk)| adopt(&row, now.tree(root), &disk.tree));
            now.iter_mut().for_each(|now| adopted.iter().flatten().for_each(|entry| now.apply(entry)));
            match entries.last_mut().filter(|last| adopted.is_none() && is_echo(last, &row)) {
                Some(archive) => archive.evidence.extend(row.evidence),
                None => entries.extend(adopted.unwrap_or_else(|| vec![row])),
            }
            // Each row carries its own cursor, so that half a batch is neither lost nor read twice.
            entries.last_mut().map(|last| last.refs.insert(format!("{CURSOR}{root}"), Some(Ref::new(cursor))));
        }
        problems.extend(
            Some(missing.difference(&stored).count())
                .filter(|&count| count > 0)
                .map(|count| ("missing blobs".into(), count)),
        );
        Ok(entries)
    }

    /// Whether the store now holds `digest`.
    async fn copy_blob(&self, other: &dyn OtherWriter, root: &str, digest: &Digest) -> Result<bool> {
        let content = other.blob(root, digest).await.ok().flatten();
        // A store that has the blob already does not need the content.
        let absent = || futures::StreamExt::boxed(futures::stream::iter([Err(Error::WrongDigest(*digest))]));
        match self.blobs.put(digest, content.unwrap_or_else(absent)).await {
            Err(Error::WrongDigest(_)) => Ok(false),
            other => other.map(|()| true),
        }
    }
}

/// A curator's delete really archives, and then writes a second row about the same change.
fn is_echo(archive: &Entry, row: &Entry) -> bool {
    let same_skill = crate::skill::last_segment(&archive.skill) == row.skill;
    !archive.imported && archive.action == action::ARCHIVE && row.action == action::DELETE && same_skill
}
