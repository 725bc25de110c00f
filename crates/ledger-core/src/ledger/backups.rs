//! Completes deleted skills from another writer's backups, with the files that we never saw.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;

use super::Ledger;
use crate::action::Meaning;
use crate::backend::{Backup, BlobStoreExt, Lookup};
use crate::skill::last_segment;
use crate::{Entry, Event, Item, RelPath, Result, State};

impl Ledger {
    /// Completes the deletions that are about to be recorded, and stores their files. History from elsewhere is
    /// completed only when it is undone.
    pub(super) async fn complete_from_backups(&self, state: &State, entries: &mut [Entry]) -> Result<()> {
        let backups = self.fill_from_backups(entries.iter_mut().filter(|entry| !entry.imported).collect()).await?;
        for (digest, content) in backups.into_values().flat_map(|backup| backup.contents) {
            if !state.is_redacted(&digest) {
                self.blobs.put_bytes(content).await?;
            }
        }
        Ok(())
    }

    /// Adds filled items to the deletions among `entries`. Returns each root's backed-up files,
    /// whose contents are not stored yet.
    pub(super) async fn fill_from_backups(&self, entries: Vec<&mut Entry>) -> Result<BTreeMap<String, Backup>> {
        let mut all = BTreeMap::<String, Backup>::new();
        let Some(other) = &self.other_writer else { return Ok(all) };
        // The deletions of one root and one time are completed from the same backup.
        let mut groups = BTreeMap::<_, Vec<&mut Entry>>::new();
        let now = self.now();
        for entry in entries.into_iter().filter(|entry| entry.meaning() == Meaning::Deletion) {
            let time = if entry.ts.is_empty() { Some(now) } else { entry.time() };
            if let Some(time) = time {
                groups.entry((entry.root.clone(), time)).or_default().push(entry);
            }
        }
        for ((root, time), deletions) in groups {
            let names: Vec<_> = deletions.iter().map(|entry| last_segment(&entry.skill).to_owned()).collect();
            let mut backup = match other.backup(&root, &names, time).await {
                Ok(backup) => backup,
                Err(error) => {
                    self.notify(Event::Warning(format!(
                        "a deleted skill cannot be completed from its backup: {error}"
                    )));
                    Backup::default()
                }
            };
            let used = all.entry(root).or_default();
            for entry in deletions {
                let Some(folder) = folder_in(&backup, entry) else { continue };
                let seen = self.paths_seen_before(entry).await?;
                let files = backup
                    .tree
                    .within(&folder)
                    .filter(|(path, node)| !node.is_dir() && !seen.contains(path.as_bytes()));
                for (path, node) in files {
                    entry.before.push(Item::filled(path, node.clone()));
                    if let Some(digest) = node.digest()
                        && let Some(content) = backup.contents.remove(&digest)
                    {
                        used.contents.insert(digest, content);
                    }
                }
                entry.before.sort_by(|a, b| a.path.cmp(&b.path));
                for (path, node) in backup.tree.within(&folder) {
                    used.tree.set(path, Some(node.clone()));
                }
            }
        }
        Ok(all)
    }

    /// The paths that are not to be taken from a backup: those that we recorded, and those that were removed on
    /// purpose.
    async fn paths_seen_before(&self, deletion: &Entry) -> Result<BTreeSet<Vec<u8>>> {
        let mut seen: BTreeSet<_> = deletion.items().map(|item| item.path.clone()).collect();
        let mut entries = self.entries(Lookup::Keys(vec![Lookup::skill_key(&deletion.skill)]));
        while let Some((_, entry)) = entries.try_next().await? {
            let is_earlier = entry.root == deletion.root && deletion.seq.is_none_or(|seq| entry.seq < Some(seq));
            if !is_earlier {
                continue;
            }
            let removes_on_purpose = matches!(entry.meaning(), Meaning::FileRemoval | Meaning::Undo);
            for change in entry.changes() {
                if entry.is_folded() || (removes_on_purpose && change.after.is_none()) {
                    seen.insert(change.path.as_bytes().into());
                }
            }
        }
        Ok(seen)
    }
}

/// The deleted skill's folder, if the backup has a skill exactly there. Another writer names a
/// skill by its last segment alone, so then its paths decide, or the backup if there are none.
fn folder_in(backup: &Backup, deletion: &Entry) -> Option<RelPath> {
    let is_skill = |folder: &RelPath| backup.tree.holds_manifest(folder) && backup.tree.is_skill(folder);
    let lists_its_folder =
        !deletion.imported && deletion.before.iter().any(|item| item.path == deletion.skill.as_bytes());
    let names_its_whole_path = deletion.skill.contains('/') || lists_its_folder;
    if names_its_whole_path {
        return deletion.skill_path(&deletion.skill).filter(is_skill);
    }
    let holds_its_paths = |folder: &RelPath| deletion.before.iter().all(|item| item.is_within(folder));
    let mut namesakes = backup.tree.skills();
    namesakes.retain(|folder| folder.name() == deletion.skill.as_bytes() && holds_its_paths(folder));
    if namesakes.len() > 1 {
        return None;
    }
    namesakes.pop_first().filter(is_skill)
}
