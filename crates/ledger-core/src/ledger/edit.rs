//! The skill commands: changes that the ledger makes itself, and makes even when it cannot record.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::TryStreamExt;

use super::Ledger;
use super::changes::RootsOnDisk;
use super::gate::IntendedChange;
use super::journal::Intent;
use super::load::LoadedState;
use super::record::Record;
use crate::backend::{Access, BlobStore, BlobStoreExt, Scope};
use crate::memory::MemoryBlobs;
use crate::plan::disk::RootOnDisk;
use crate::plan::edit::{EditedRoot, SkillEdit, edited};
use crate::plan::interrupted::wholly_undone;
use crate::skill::{is_archived, is_manifest_name};
use crate::{
    Change, Digest, Entry, Error, Event, Manifest, Node, OmissionReason, Origin, RelPath, Result, Roots, Skill, State,
};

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

struct PlannedEdit {
    skill: Skill,
    disk: RootOnDisk,
    changes: Vec<Change>,
    /// The content of the one file that it writes, if it writes one.
    content: Option<Bytes>,
    origin: Origin,
}

impl PlannedEdit {
    fn moves_a_redacted_file(&self, state: &State) -> bool {
        let mut written = self.changes.iter().filter_map(|change| change.new_digest());
        self.content.is_none() && written.any(|digest| state.is_redacted(&digest))
    }
}

impl Ledger {
    /// Whether [`edit_skill`](Self::edit_skill) refuses a `SKILL.md` that departs from the specification.
    #[doc(hidden)]
    pub fn with_strict_manifests(self, has_strict_manifests: bool) -> Self {
        Self { has_strict_manifests, ..self }
    }

    /// Changes the skill called `name`, and records that. A new skill's name is `[root:][category/]name`.
    ///
    /// Of two edits at once, both land or one is refused. If the ledger fails, the change is still made.
    /// Where a new `SKILL.md` departs from the specification in a way that agents take, that is an [`Event::Warning`].
    pub async fn edit_skill(&self, name: &str, edit: &SkillEdit, origin: &Origin) -> Result<Edited> {
        let (mut loaded, locks) = match self.lock_and_load(Access::Capture).await {
            Ok(locked) => locked,
            Err(cause) => return self.edit_without_a_state(name, edit, origin, cause).await,
        };
        let planned = self.plan_edit(&loaded.state, name, edit, origin).await?;
        self.pass_gate_with_edit(&loaded.state, &planned, edit).await?;
        if planned.moves_a_redacted_file(&loaded.state) {
            return self.edit_and_then_record(&mut loaded, planned).await;
        }
        match self.record_edit(&mut loaded, &planned, edit).await {
            Ok(entries) => {
                self.unlock_and_sweep(locks, &entries).await;
                Ok(Edited { skill: planned.skill, entries, unrecorded: None })
            }
            Err(error @ Error::Unfinished(_)) => Err(error),
            Err(cause) if edit.must_be_recorded() => Err(cause.before_any_change()),
            Err(cause) => self.edit_unrecorded(planned, cause).await,
        }
    }

    /// For when the ledger could not be locked and loaded, because of `cause`.
    async fn edit_without_a_state(
        &self,
        name: &str,
        edit: &SkillEdit,
        origin: &Origin,
        cause: Error,
    ) -> Result<Edited> {
        // The roots are still locked if they can be, but a lock that was busy is not waited for again.
        let _lock = if matches!(cause, Error::Busy { .. }) { None } else { self.tree.lock().await.ok() };
        if edit.must_be_recorded() {
            return Err(cause.before_any_change());
        }
        let planned = self.plan_edit(&State::default(), name, edit, origin).await?;
        // A store that is only busy, or not recording, can still be read.
        if let Ok(state) = self.state().await {
            self.pass_gate_with_edit(&state, &planned, edit).await?;
        }
        self.edit_unrecorded(planned, cause).await
    }

    async fn pass_gate_with_edit(&self, state: &State, planned: &PlannedEdit, edit: &SkillEdit) -> Result<()> {
        let intended = IntendedChange {
            action: edit.action(),
            origin: &planned.origin,
            changes: planned.changes.iter().map(|change| (planned.skill.root.as_str(), change)).collect(),
            refs: &BTreeMap::new(),
        };
        self.pass_gate(state, &intended).await
    }

    /// Makes the change that could not be recorded because of `cause`.
    async fn edit_unrecorded(&self, planned: PlannedEdit, cause: Error) -> Result<Edited> {
        self.apply_unrecorded(&planned).await?;
        // These two say that nothing was changed, which is no longer so.
        let cause = match cause {
            Error::SafetyCapture(inner) | Error::Reversed(inner) => *inner,
            other => other,
        };
        Ok(Edited { skill: planned.skill, entries: Vec::new(), unrecorded: Some(cause) })
    }

    async fn plan_edit(&self, state: &State, name: &str, edit: &SkillEdit, origin: &Origin) -> Result<PlannedEdit> {
        let mut disks = self.scan_readable_roots(state).await;
        let roots: Roots = disks.iter().map(|(root, disk)| (root.clone(), disk.tree.clone())).collect();
        let (archived, live): (Vec<_>, Vec<_>) =
            self.skills_in(&roots).into_iter().partition(|skill| is_archived(&skill.path));
        let skill = match edit {
            SkillEdit::Create(_) => new_skill(name, &disks, &self.usual_roots(), &live)?,
            SkillEdit::Purge => archived_skill(name, state, &archived)?,
            // A link has no files of its own. Deleting or archiving it leaves the skill to its other names.
            _ if edit.file().is_some() => Skill::resolve(name, &live)?.followed(&live).clone(),
            _ => Skill::resolve(name, &live)?,
        };
        if self.tree.rules(&skill.root).is_read_only {
            return Err(Error::Invalid(format!(
                "{} cannot be changed: {}",
                skill.full_name(),
                OmissionReason::RootReadOnly
            )));
        }
        check_absorbing_skill(edit, &skill, &live)?;
        let origin = with_evidence_of(edit, origin.clone());

        let mut disk = disks.remove(&skill.root).unwrap_or_default();
        let present = self.read_edited_file(&skill, edit, &mut disk).await?;
        let EditedRoot { tree: mut after, content, departures } =
            edited(&disk, &skill.path, edit, present.as_ref(), self.now())?;
        if self.has_strict_manifests && !departures.is_empty() {
            return Err(Error::Invalid(departures.join("; ")));
        }
        let mount_points = self.mount_points_removed(&skill.root, disk.tree.diff(&after).iter()).await?;
        if !mount_points.is_empty() {
            disk.mount_points.extend(mount_points);
            after = edited(&disk, &skill.path, edit, present.as_ref(), self.now())?.tree;
        }
        let changes = disk.tree.diff(&after);
        self.guard_redacted(state, edit, &changes)?;
        for departure in departures {
            self.notify(Event::Warning(departure));
        }
        if edit.file().is_none() && after.get(&skill.path).is_some() {
            let why = "it holds ignored or unreadable files, which were never recorded, or a mount point";
            self.notify(Event::Warning(format!("the folder {} stays: {why}", skill.path)));
        }
        Ok(PlannedEdit { changes, skill, disk, content, origin })
    }

    /// The present content of the file that `edit` is about, if planning needs it: a `SKILL.md`, or a file to patch.
    async fn read_edited_file(&self, skill: &Skill, edit: &SkillEdit, disk: &mut RootOnDisk) -> Result<Option<Bytes>> {
        let Some(path) = edit.path_in(&disk.tree, &skill.path) else { return Ok(None) };
        let is_needed = is_manifest_name(path.name()) || matches!(edit, SkillEdit::Patch { .. });
        if !is_needed || disk.is_unseen(&path) {
            return Ok(None);
        }
        let Some(&Node::File { mode, .. }) = disk.tree.get(&path) else { return Ok(None) };

        let pieces: Vec<Bytes> = self.tree.read(&skill.root, &path).await?.try_collect().await?;
        let content = Bytes::from(pieces.concat());
        // The write expects exactly what was read, so an edit in between is refused, not lost.
        disk.tree.set(&path, Some(Node::File { sha256: Digest::of(&content), mode }));
        Ok(Some(content))
    }

    /// The store cannot bring redacted content back. Whoever names the file means to be rid of it, but
    /// whoever deletes its skill counts on being able to undo that.
    fn guard_redacted(&self, state: &State, edit: &SkillEdit, changes: &[Change]) -> Result<()> {
        let written: BTreeSet<_> = changes.iter().filter_map(|change| change.new_digest()).collect();
        for change in changes {
            let path = &change.path;
            let loses_redacted_content =
                change.old_digest().is_some_and(|old| state.is_redacted(&old) && !written.contains(&old));
            if !loses_redacted_content {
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

    /// Records what has changed in the skill's root, and then makes the edit through the journal.
    async fn record_edit(
        &self,
        loaded: &mut LoadedState,
        planned: &PlannedEdit,
        edit: &SkillEdit,
    ) -> Result<Vec<Entry>> {
        let root = &planned.skill.root;
        let mut recorded_first =
            self.record_locked(loaded, &Record::default().path(root, RelPath::root()).exact()).await?;
        if let Some((_, error)) = recorded_first.failures.pop() {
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
            recorded_first.entries.extend(self.apply_journaled(loaded, intent).await?);
        }
        Ok(recorded_first.entries)
    }

    /// For a change that cannot go through the store. A scan before it keeps other changes off its account.
    async fn edit_and_then_record(&self, loaded: &mut LoadedState, planned: PlannedEdit) -> Result<Edited> {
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
    async fn apply_unrecorded(&self, planned: &PlannedEdit) -> Result<()> {
        let root = &planned.skill.root;
        let blobs = MemoryBlobs::new(self.env.clone());
        if let Some(content) = &planned.content {
            blobs.put_bytes(content.clone()).await?;
        }
        for change in &planned.changes {
            if let Some(digest) = change.old_digest() {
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

fn check_absorbing_skill(edit: &SkillEdit, skill: &Skill, live: &[Skill]) -> Result<()> {
    if let SkillEdit::Delete { absorbed_into: Some(name), .. } = edit
        && !name.is_empty()
        && Skill::resolve(name, live)? == *skill
    {
        return Err(Error::Invalid(format!("{} cannot be absorbed into itself", skill.path)));
    }
    Ok(())
}

fn with_evidence_of(edit: &SkillEdit, origin: Origin) -> Origin {
    match edit {
        SkillEdit::Delete { absorbed_into, archive } => {
            origin.with("absorbed_into", absorbed_into.clone()).with("archived", *archive)
        }
        SkillEdit::Patch { file, .. } | SkillEdit::WriteFile(file, _) | SkillEdit::RemoveFile(file) => {
            origin.with("file_path", file.to_lossy())
        }
        _ => origin,
    }
}

/// The root in which to create the skill called `name`, and its path there.
fn root_for_new_skill<'a>(name: &'a str, disks: &'a RootsOnDisk, usual: &[String]) -> Result<(&'a str, &'a str)> {
    if let Some((root, path)) = name.split_once(':')
        && disks.contains_key(root)
    {
        return Ok((root, path));
    }
    // A root that is itself one skill has no room for another.
    let with_room: Vec<_> =
        disks.iter().filter(|(root, disk)| usual.contains(root) && !disk.tree.root_is_the_skill()).collect();
    if let [(root, _)] = with_room[..] {
        return Ok((root, name));
    }
    let candidates = usual.iter().map(|root| format!("{root}:{name}")).collect();
    Err(Error::Ambiguous { kind: "root", name: name.into(), candidates })
}

/// Takes a name of the specification, also with dots or underscores in it, as Hermes Agent does.
fn check_new_folder_name(name: &str) -> Result<()> {
    Manifest::check_name(&name.replace(['.', '_'], "-")).or_else(|_| Manifest::check_name(name))
}

fn new_skill(name: &str, disks: &RootsOnDisk, usual_roots: &[String], live: &[Skill]) -> Result<Skill> {
    let (root, path) = root_for_new_skill(name, disks, usual_roots)?;
    let path = RelPath::new(path)?;
    for segment in path.to_lossy().split('/') {
        check_new_folder_name(segment)?;
    }
    let in_the_way = |skill: &&Skill| {
        skill.root == root
            && ((skill.inside.is_none() && skill.path.name() == path.name())
                || path.is_within(&skill.path)
                || skill.path.is_within(&path))
    };
    match live.iter().find(in_the_way) {
        Some(skill) => Err(Error::Invalid(format!("cannot create {path}: the skill {} already exists", skill.path))),
        None if disks[root].tree.get(&path).is_some_and(|node| !node.is_dir()) => {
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
