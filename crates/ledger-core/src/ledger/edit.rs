//! The skill commands: changes that the ledger makes itself, and makes even when it cannot record.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::TryStreamExt;

use super::Ledger;
use super::journal::Intent;
use super::load::LoadedState;
use super::record::Record;
use crate::backend::{Access, BlobStore, BlobStoreExt, Scope};
use crate::memory::MemoryBlobs;
use crate::plan::disk::RootOnDisk;
use crate::plan::edit::{SkillEdit, edited};
use crate::plan::settle::wholly_undone;
use crate::skill::is_archived;
use crate::{Change, Entry, Error, Event, Manifest, Node, Origin, RelPath, Result, Roots, Skill, State};

/// What a skill command did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edited {
    /// The skill that was changed.
    pub skill: Skill,
    /// What was appended: any changes found unrecorded, then this one.
    pub entries: Vec<Entry>,
    /// Why the change, which was made, is not recorded. The next scan will find it.
    pub unrecorded: Option<Error>,
}

struct Planned {
    skill: Skill,
    disk: RootOnDisk,
    changes: Vec<Change>,
    content: Option<Bytes>,
    origin: Origin,
}

impl Planned {
    fn moves_a_redacted_file(&self, state: &State) -> bool {
        let mut written = self.changes.iter().filter_map(|change| change.after.as_ref()?.digest());
        self.content.is_none() && written.any(|digest| state.is_redacted(&digest))
    }
}

impl Ledger {
    /// Changes the skill called `name`, and records that. A new skill's name is `[root:][category/]name`.
    ///
    /// Of two edits at once, both land or one is refused. If the ledger fails, the change is still made.
    pub async fn edit_skill(&self, name: &str, edit: &SkillEdit, origin: &Origin) -> Result<Edited> {
        let must_record = matches!(edit, SkillEdit::Purge);
        let (planned, cause, _lock) = match self.lock_and_load(Access::Capture).await {
            Ok((mut loaded, locks)) => {
                let planned = self.plan_edit(&loaded.state, name, edit, origin).await?;
                if planned.moves_a_redacted_file(&loaded.state) {
                    return self.edit_and_then_record(&mut loaded, planned).await;
                }
                match self.record_edit(&mut loaded, &planned, edit).await {
                    Ok(entries) => {
                        self.unlock_and_sweep(locks, &entries).await;
                        return Ok(Edited { skill: planned.skill, entries, unrecorded: None });
                    }
                    Err(error @ Error::Unfinished(_)) => return Err(error),
                    Err(error) => (Some(planned), error, Some(crate::backend::Guard::new(locks))),
                }
            }
            Err(error @ Error::Busy { .. }) => (None, error, None),
            Err(error) => (None, error, self.tree.lock().await.ok()),
        };
        if must_record {
            return Err(cause.before_any_change());
        }
        let planned = match planned {
            Some(planned) => planned,
            None => self.plan_edit(&State::default(), name, edit, origin).await?,
        };
        self.apply_unrecorded(&planned).await?;
        let cause = match cause {
            Error::SafetyCapture(inner) | Error::Reversed(inner) => *inner,
            other => other,
        };
        Ok(Edited { skill: planned.skill, entries: Vec::new(), unrecorded: Some(cause) })
    }

    async fn plan_edit(&self, state: &State, name: &str, edit: &SkillEdit, origin: &Origin) -> Result<Planned> {
        let mut disks = self.scan_all_roots(state).await;
        let roots: Roots = disks.iter().map(|(root, disk)| (root.clone(), disk.tree.clone())).collect();
        let (archived, live): (Vec<_>, Vec<_>) = Skill::all_in(&roots).partition(|skill| is_archived(&skill.path));
        let skill = match edit {
            SkillEdit::Create(_) => new_skill(name, &disks, &live)?,
            SkillEdit::Purge => archived_skill(name, state, &archived)?,
            _ => Skill::resolve(name, &live)?,
        };
        let mut origin = origin.clone();
        match edit {
            SkillEdit::Delete { absorbed_into, archive } => {
                if absorbed_into
                    .as_deref()
                    .filter(|name| !name.is_empty())
                    .map(|name| Skill::resolve(name, &live))
                    .transpose()?
                    == Some(skill.clone())
                {
                    return Err(Error::Invalid(format!("{} cannot be absorbed into itself", skill.path)));
                }
                origin = origin.with("absorbed_into", absorbed_into.clone()).with("archived", *archive);
            }
            SkillEdit::Patch { file, .. } | SkillEdit::WriteFile(file, _) | SkillEdit::RemoveFile(file) => {
                origin = origin.with("file_path", file.to_lossy());
            }
            _ => {}
        }

        let mut disk = disks.remove(&skill.root).unwrap_or_default();
        let mut present = None;
        if let Some(path) = edit.file().map(|file| skill.path.append(&file))
            && !disk.is_unseen(&path)
            && let Some(node @ Node::File { .. }) = disk.tree.get(&path).cloned()
            && (path.name() == crate::skill::MANIFEST.as_bytes() || matches!(edit, SkillEdit::Patch { .. }))
        {
            let content =
                Bytes::from(self.tree.read(&skill.root, &path).await?.try_collect::<Vec<_>>().await?.concat());
            // The write expects exactly what was read, so an edit in between is refused, not lost.
            disk.tree.set(&path, Some(Node::File { sha256: crate::Digest::of(&content), mode: node.mode() }));
            present = Some(content);
        }
        let (mut after, content) = edited(&disk, &skill.path, edit, present.as_ref(), self.now())?;
        let mount_points = self.mount_points_removed(&skill.root, disk.tree.diff(&after).iter()).await?;
        if !mount_points.is_empty() {
            disk.mount_points.extend(mount_points);
            after = edited(&disk, &skill.path, edit, present.as_ref(), self.now())?.0;
        }
        let changes = disk.tree.diff(&after);
        self.guard_redacted(state, edit, &changes)?;
        if edit.file().is_none() && after.get(&skill.path).is_some() {
            let why = "it holds ignored or unreadable files, which were never recorded, or a mount point";
            self.notify(Event::Warning(format!("the folder {} stays: {why}", skill.path)));
        }
        Ok(Planned { changes, skill, disk, content, origin })
    }

    /// The store cannot bring redacted content back. Whoever names the file means to be rid of it, but
    /// whoever deletes its skill counts on being able to undo that.
    fn guard_redacted(&self, state: &State, edit: &SkillEdit, changes: &[Change]) -> Result<()> {
        let written: BTreeSet<_> = changes.iter().filter_map(|change| change.after.as_ref()?.digest()).collect();
        for Change { path, before, .. } in changes {
            let digest = before.as_ref().and_then(Node::digest);
            if !digest.is_some_and(|digest| state.is_redacted(&digest) && !written.contains(&digest)) {
                continue;
            }
            if edit.file().is_none() {
                return Err(Error::Invalid(format!(
                    "{path} was redacted, so this is its only copy; move it away or remove it by name first"
                )));
            }
            self.notify(Event::Warning(format!("{path} was redacted, so this change cannot be undone")));
        }
        Ok(())
    }

    async fn record_edit(&self, loaded: &mut LoadedState, planned: &Planned, edit: &SkillEdit) -> Result<Vec<Entry>> {
        let root = &planned.skill.root;
        let mut drift = self.record_locked(loaded, &Record::default().path(root, RelPath::root())).await?;
        if let Some((_, error)) = drift.failures.pop() {
            return Err(error);
        }
        let recorded = loaded.state.tree(root);
        if let Some(stale) =
            planned.changes.iter().find(|change| !Node::matches(recorded.get(&change.path), change.before.as_ref()))
        {
            return Err(Error::Changed(stale.path.to_string()));
        }
        if !planned.changes.is_empty() {
            if let Some(content) = &planned.content {
                loaded.state.refuse_redacted(content, &planned.skill.path)?;
                self.blobs.put_bytes(content.clone()).await?;
            }
            let mut intent = Intent::new(edit.action(), &planned.origin);
            intent.add_changes(root, &planned.disk.tree, planned.changes.clone());
            drift.entries.extend(self.carry_out(loaded, intent).await?);
        }
        Ok(drift.entries)
    }

    /// For a change that cannot go through the store. A scan before it keeps other changes off its account.
    async fn edit_and_then_record(&self, loaded: &mut LoadedState, planned: Planned) -> Result<Edited> {
        let scan_for = |origin: Origin| Record::new(origin).path(&planned.skill.root, RelPath::root());
        let earlier = self.record_locked(loaded, &scan_for(Origin::default())).await;
        self.apply_unrecorded(&planned).await?;
        let own = self.record_locked(loaded, &scan_for(planned.origin.clone())).await;
        let mut entries = earlier.map(|found| found.entries).unwrap_or_default();
        let unrecorded = match own {
            Ok(found) => {
                entries.extend(found.entries);
                None
            }
            Err(cause) => Some(cause),
        };
        Ok(Edited { skill: planned.skill, entries, unrecorded })
    }

    /// Makes the change with no store and no journal, and takes it back if it fails halfway.
    async fn apply_unrecorded(&self, planned: &Planned) -> Result<()> {
        let root = &planned.skill.root;
        let blobs = MemoryBlobs::new(self.env.clone());
        if let Some(content) = &planned.content {
            blobs.put_bytes(content.clone()).await?;
        }
        for change in &planned.changes {
            if let Some(digest) = change.before.as_ref().and_then(Node::digest) {
                match blobs.put(&digest, self.tree.read(root, &change.path).await?).await {
                    Err(Error::WrongDigest(_)) => return Err(Error::Changed(change.path.to_string())),
                    stored => stored?,
                }
            }
        }
        // With no journal and no stored copy, what moves must arrive before it leaves.
        let (leaving, rest): (Vec<_>, Vec<_>) =
            planned.changes.iter().cloned().partition(|change| change.after.is_none());
        let attempt = async {
            self.tree.apply(root, &rest, &blobs).await?;
            self.tree.apply(root, &leaving, &blobs).await
        };
        let Err(cause) = attempt.await else { return Ok(()) };
        let disk = RootOnDisk::new(&planned.disk.tree, self.tree.scan(root, &Scope::Quick).await?);
        let back = disk.tree.diff(&wholly_undone(&disk, &planned.changes));
        match self.tree.apply(root, &back, &blobs).await {
            Ok(()) => Err(Error::Reversed(Box::new(cause))),
            Err(_) => Err(Error::backend(format!("finish or reverse the change to {}", planned.skill.path), cause)),
        }
    }
}

fn new_skill(name: &str, disks: &BTreeMap<String, RootOnDisk>, live: &[Skill]) -> Result<Skill> {
    let named = name.split_once(':').and_then(|(root, path)| Some((disks.get_key_value(root)?, path)));
    // A root that is itself one skill has no room for another.
    let mut roomy = disks.iter().filter(|(_, disk)| !disk.tree.root_is_the_skill());
    let only = roomy.next().filter(|_| roomy.next().is_none()).map(|root| (root, name));
    let candidates = disks.keys().map(|root| format!("{root}:{name}")).collect();
    let ((root, disk), path) =
        named.or(only).ok_or(Error::Ambiguous { kind: "root", name: name.into(), candidates })?;
    let path = RelPath::new(path)?;
    path.to_lossy().split('/').try_for_each(Manifest::check_name)?;
    let in_the_way = |skill: &&Skill| {
        skill.root == *root
            && (skill.path.name() == path.name() || path.is_within(&skill.path) || skill.path.is_within(&path))
    };
    match live.iter().find(in_the_way) {
        Some(skill) => Err(Error::Invalid(format!("cannot create {path}: the skill {} already exists", skill.path))),
        None if disk.tree.get(&path).is_some_and(|node| !node.is_dir()) => {
            Err(Error::Invalid(format!("{path} already exists")))
        }
        None => Ok(Skill::live(root, path)),
    }
}

/// By its name in the archive, or by the one that it had before.
fn archived_skill(name: &str, state: &State, archived: &[Skill]) -> Result<Skill> {
    let by_old_name = || {
        let known: Vec<_> = state.skills().into_iter().filter(|skill| skill.archived_at.is_some()).collect();
        let skill = Skill::resolve(name, &known).ok()?;
        Some(Skill::live(&skill.root, skill.archived_at?)).filter(|copy| archived.contains(copy))
    };
    match Skill::resolve(name, archived) {
        Err(Error::NotFound { name, candidates, .. }) => {
            by_old_name().ok_or(Error::NotFound { kind: "archived skill", name, candidates })
        }
        found => found,
    }
}
