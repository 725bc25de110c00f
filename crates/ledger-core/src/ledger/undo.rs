//! Takes changes back. This file has the order of the steps, and the others do the work:
//!
//! | Step | Where |
//! |---|---|
//! | The caller says what to take back. | [`goal`] |
//! | That becomes a list of reversals, each pointed at where its skill is now. | [`resolve`], `plan::follow` |
//! | The paths that they touch are read afresh. If one has changed, the step before is repeated. | [`scanned_roots`] |
//! | Each path gets a step: restore, remove, merge or conflict. | [`planning`], `plan::rollback` |
//! | Every content that the steps write is read, to be sure that it is there. | [`contents`] |
//! | Changes that nobody has recorded are recorded, so that the undo itself can be undone. | here |
//! | The files are changed and the entries appended, wholly or not at all. | `ledger::journal` |
//! | The files are read back and compared with the plan. | here |

mod amendment;
mod by_content;
mod contents;
mod databases;
mod deletions;
mod goal;
mod holds;
mod last_session;
mod planning;
mod pulled;
mod refs;
mod request;
mod resolve;
mod rewind;
mod scanned_roots;
mod session;
mod strays;
mod targets;
mod undone;

use std::collections::{BTreeMap, BTreeSet};

pub use amendment::Amendment;
pub use goal::Undo;
use planning::PreparedUndo;
use scanned_roots::outermost;
use tracing::debug;

use super::Ledger;
use super::changes::with_related;
use super::journal::Intent;
use super::load::LoadedState;
use super::record::files_to_store;
use crate::backend::{Access, BlobStoreExt, Scope};
use crate::plan::disk::RootOnDisk;
use crate::{Change, Digest, Entry, Error, Node, Omission, OmissionReason, Plan, Result, Tree};

/// What an undo did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    /// The plan that was carried out. All is as asked only if it has no [`omissions`](Plan::omissions).
    pub plan: Plan,
    /// What was appended: any changes found unrecorded, then the undo itself.
    pub entries: Vec<Entry>,
}

impl Ledger {
    /// What [`undo`](Self::undo) would do now, conflicts included. Nothing is written.
    pub async fn plan(&self, undo: &Undo) -> Result<Plan> {
        let state = self.state().await?;
        self.warn_of_unread_rows(&state).await;
        Ok(self.prepare(&state, undo).await?.plan)
    }

    /// Takes changes back. If a path that it touches has an unrecorded change, it first records that whole root.
    /// It does all of the plan or none, and then compares the files with the plan.
    pub async fn undo(&self, undo: &Undo) -> Result<Undone> {
        let (mut loaded, locks) = self.lock_and_load(Access::Capture).await.map_err(Error::before_any_change)?;
        let undone = self.undo_locked(&mut loaded, undo).await?;
        self.unlock_and_sweep(locks, &undone.entries).await;
        Ok(undone)
    }

    async fn undo_locked(&self, loaded: &mut LoadedState, undo: &Undo) -> Result<Undone> {
        let mut entries = self.import_every_root(loaded).await.map_err(Error::before_any_change)?;

        let prepared = self.prepare(&loaded.state, undo).await?;
        if undo.expecting.is_some_and(|agreed| agreed != prepared.plan.fingerprint()) {
            debug!("undo refused: the plan is no longer the one that was shown");
            return Err(Error::StalePlan);
        }
        if prepared.plan.conflicts().next().is_some() {
            return Err(Error::Conflict(Box::new(prepared.plan)));
        }
        if prepared.plan.is_empty() {
            return Ok(Undone { plan: prepared.plan, entries });
        }
        // GC may have removed these blobs while the user was reading the plan.
        if !self.blobs.missing(&prepared.request.contents.put_earlier).await?.is_empty() {
            return Err(Error::StalePlan);
        }

        self.store_new_contents(&prepared).await.map_err(Error::before_any_change)?;
        let unrecorded = self.store_unrecorded_changes(&prepared).await.map_err(Error::before_any_change)?;
        let git_positions = prepared.scanned.git_positions_after(&unrecorded);
        let (mut plan, intent) = into_plan_and_intent(prepared, !undo.options.paths.is_empty());
        debug!(entries = unrecorded.len(), "recording what had changed before the undo");
        entries.extend(self.append_scanned(loaded, unrecorded).await.map_err(Error::before_any_change)?);
        self.save_git_positions(git_positions);

        entries.extend(self.apply_journaled(loaded, intent).await?);

        let differences = self.compare_with_files(&plan).await;
        debug!(differences = differences.len(), "compared the files with the undo's plan");
        plan.omissions.extend(differences);
        Ok(Undone { plan, entries })
    }

    /// Puts into the blob store what the plan brings anew: merged texts, files from backups, and an amendment's files.
    async fn store_new_contents(&self, prepared: &PreparedUndo<'_>) -> Result<()> {
        let contents = &prepared.request.contents;
        for content in prepared.texts.unstored_contents().chain(contents.given.values()) {
            if !prepared.scanned.state.is_redacted(&Digest::of(content)) {
                self.blobs.put_bytes(content.clone()).await?;
            }
        }
        let Some(source) = &contents.source else { return Ok(()) };
        for digest in &contents.in_source {
            let Some(content) = source.get(digest).await? else {
                return Err(Error::MissingBlob { digest: *digest, path: "a new file".into() });
            };
            self.blobs.put(digest, content).await?;
        }
        Ok(())
    }

    /// Stores the files of the unrecorded changes in the roots that the undo touches, and returns their entries.
    async fn store_unrecorded_changes(&self, prepared: &PreparedUndo<'_>) -> Result<Vec<Entry>> {
        let PreparedUndo { plan, request, scanned, .. } = prepared;
        let mut touched_roots: BTreeSet<&str> = plan.steps.iter().map(|step| step.root.as_str()).collect();
        if let Some(required) = &request.required {
            touched_roots.insert(&required.skill.root);
        }
        // An entry for a skill's return names the deletion that it ends, which may be in another root.
        for skill_return in &request.moves.returns {
            touched_roots.insert(&skill_return.from.root);
        }

        let entries = with_related(scanned.unrecorded.clone(), |entry| touched_roots.contains(entry.root.as_str()));
        for root in self.tree.roots() {
            if let Some(disk) = scanned.disk(&root) {
                self.store_or_fail_if_changed(scanned.state, &root, files_to_store(&entries, &root, disk)).await?;
            }
        }
        Ok(entries)
    }

    /// Reads afresh what `plan` has written or removed, and names whatever is not as the plan has it.
    async fn compare_with_files(&self, plan: &Plan) -> Vec<Omission> {
        let mut differences = Vec::new();
        for (root, changes) in changes_by_root(plan) {
            let scope = outermost(changes.iter().map(|change| change.path.clone()).collect());
            let disk = match self.tree.scan(root, &Scope::Fresh(scope)).await {
                Ok(scan) => RootOnDisk::new(&Tree::new(), scan),
                Err(error) => {
                    differences.push(Omission::unreadable_root(root, &error));
                    continue;
                }
            };
            for Change { path, after, .. } in changes {
                // A file that is ignored or too large by now was checked against its digest as it was written.
                let is_written_unseen = after.is_some() && disk.is_unseen(path);
                let is_as_planned = Node::matches(disk.tree.get(path), after.as_ref()) && !disk.has_unread(path);
                if !is_as_planned && !is_written_unseen {
                    differences.push(Omission::new(OmissionReason::Differs, root, path));
                }
            }
        }
        differences
    }
}

/// The steps of `plan` that change something.
fn changes_by_root(plan: &Plan) -> BTreeMap<&str, Vec<&Change>> {
    let mut by_root = BTreeMap::<&str, Vec<&Change>>::new();
    for step in plan.steps.iter().filter(|step| step.change.before != step.change.after) {
        by_root.entry(&step.root).or_default().push(&step.change);
    }
    by_root
}

/// The plan to show afterwards, and the intent that tells the journal what to do.
fn into_plan_and_intent(prepared: PreparedUndo, is_of_some_paths: bool) -> (Plan, Intent) {
    let PreparedUndo { plan, request, scanned, .. } = prepared;
    let mut intent = Intent::new(&request.action, &request.origin);
    for reversal in &request.reversals {
        intent.add_target(&reversal.id, &reversal.root, &reversal.skills);
    }
    // A target that only set refs has no paths, but the new entry must still name it.
    for target in plan.targets.iter().filter(|target| !target.has_items()) {
        intent.add_target(&target.id, &target.root, target.skill_folder().as_slice());
    }
    for (root, changes) in changes_by_root(&plan) {
        intent.add_changes(root, scanned.tree(root), changes.into_iter().cloned());
    }
    if is_of_some_paths {
        intent.mark_as_partial();
    }
    intent.refs.clone_from(&plan.refs);
    intent.root_and_skill = request.root_and_skill;
    intent.moves = request.moves;
    (plan, intent)
}
