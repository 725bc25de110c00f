//! Plans a request against the roots as they are, and checks every content that the plan needs or destroys.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};

use super::Undo;
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use crate::backend::BlobStoreExt;
use crate::ledger::compare::stored_content;
use crate::ledger::record::CONCURRENCY;
use crate::plan::disk::RootOnDisk;
use crate::plan::leftovers::database_group;
use crate::plan::merge::MergeTexts;
use crate::plan::reversal::{Condition, Options, Reversal, is_folder};
use crate::plan::rollback;
use crate::{
    Conflict, Decision, Digest, Error, Ledger, NoMatch, Node, Omission, OmissionReason, Plan, Result, Roots, State,
    Step,
};

/// A request is resolved anew when the files turn out to have changed, which may lead to other files.
const MOST_LOOKS: usize = 4;

/// A plan, with what carrying it out needs. The request has given up its targets, refs and omissions to the plan.
pub(super) struct PreparedUndo<'a> {
    pub(super) plan: Plan,
    pub(super) request: Request,
    pub(super) scanned: ScannedRoots<'a>,
    pub(super) texts: MergeTexts,
}

impl Ledger {
    pub(super) async fn prepare<'a>(&'a self, state: &'a State, undo: &Undo) -> Result<PreparedUndo<'a>> {
        self.warn_of_unrepaired_loss(state);
        let mut scanned = ScannedRoots::new(self, state);
        let mut request = self.confirmed_request(&mut scanned, undo).await?;
        let mut texts = MergeTexts::default();
        for (digest, content) in request.backups.values().flat_map(|backup| &backup.contents) {
            if !state.is_redacted(digest) {
                texts.add_unstored(*digest, content.clone());
            }
        }
        let mut by_root = BTreeMap::<&str, Vec<&Reversal>>::new();
        for reversal in &request.reversals {
            by_root.entry(&reversal.root).or_default().push(reversal);
        }
        let mut plan = Plan::default();
        for (root, reversals) in by_root {
            let Some(disk) = scanned.disk(root) else { continue };
            let planned = self.plan_root(root, &reversals, disk, &request, &undo.options, &mut texts).await;
            let (steps, omissions) = planned.map_err(|error| explain(state, error))?;
            plan.steps.extend(steps);
            plan.omissions.extend(omissions);
        }
        for step in &mut plan.steps {
            if step.decision == Decision::Restore {
                step.decision = request.plain_write;
            }
            if let Some(Node::File { mode: mode @ None, .. }) = &mut step.change.after {
                *mode = request.backups.get(&step.root).and_then(|backup| backup.tree.get(&step.change.path)?.mode());
            }
        }
        self.check_blobs(state, &mut plan.steps, &request, &texts, &undo.options).await?;
        skip_whole_databases(&mut plan.steps);
        for step in plan.steps.iter().filter(|step| step.decision == Decision::SkipMissing) {
            plan.omissions.push(Omission::new(OmissionReason::ContentMissing, &step.root, &step.change.path));
        }
        remove_files_of_other_skills(&mut plan.steps, &request.reversals);
        guard_redacted_files(state, &mut plan.steps, &undo.options);
        plan.omissions.extend(unmet_wants(&request.wanted, &plan.steps, &scanned));
        plan.omissions.extend(self.strays(state, &request.targets, &plan.steps, &undo.options.paths).await?);
        plan.omissions.append(&mut request.omissions);
        plan.omissions.sort();
        plan.omissions.dedup();
        plan.targets = std::mem::take(&mut request.targets);
        plan.refs = std::mem::take(&mut request.refs);
        plan.no_match = request.no_match;
        if plan.is_empty() && undo.options.exact && request.reversals.iter().any(|reversal| reversal.matched_filled) {
            plan.no_match = Some(NoMatch::OnlyFilled);
        }
        Ok(PreparedUndo { plan, request, scanned, texts })
    }

    /// The request, once all that it touches has been hashed afresh and is as `scanned` has it.
    async fn confirmed_request(&self, scanned: &mut ScannedRoots<'_>, undo: &Undo) -> Result<Request> {
        for _ in 0..MOST_LOOKS {
            let request = self.request(scanned, undo).await?;
            if !scanned.confirm(request.scopes()).await.map_err(Error::before_any_change)? {
                continue;
            }
            if let Some((skill, files)) = &request.required
                && let Some(disk) = scanned.disk(&skill.root)
                && !disk.tree.within(&skill.path).filter(|(path, _)| !disk.is_unseen(path)).eq(files.iter())
            {
                return Err(Error::StalePlan);
            }
            return Ok(request);
        }
        Err(Error::Changed("the skill".into()))
    }

    /// Plans, fetches what the planner could not know, and plans again.
    async fn plan_root(
        &self,
        root: &str,
        reversals: &[&Reversal],
        disk: &RootOnDisk,
        request: &Request,
        options: &Options,
        texts: &mut MergeTexts,
    ) -> Result<(Vec<Step>, Vec<Omission>)> {
        let mut disk = Cow::Borrowed(disk);
        loop {
            let (steps, omissions) = rollback::plan(root, reversals, &disk, options, texts)?;
            if !texts.lacking.is_empty() {
                self.fetch_texts(root, &disk, request, options, texts).await?;
                continue;
            }
            let mut mount_points = self.mount_points_removed(root, steps.iter().map(|step| &step.change)).await?;
            mount_points.retain(|folder| !disk.mount_points.contains(folder));
            if mount_points.is_empty() {
                return Ok((steps, omissions));
            }
            disk.to_mut().mount_points.extend(mount_points);
        }
    }

    async fn fetch_texts(
        &self,
        root: &str,
        disk: &RootOnDisk,
        request: &Request,
        options: &Options,
        texts: &mut MergeTexts,
    ) -> Result<()> {
        for (digest, path) in std::mem::take(&mut texts.lacking) {
            let name = path.to_string();
            let is_on_disk = disk.tree.get(&path).and_then(Node::digest) == Some(digest);
            let content = match request.contents.source_of(&digest) {
                Some(source) => stored_content(source, &digest, &name).await,
                None => self.content(&digest, &name, is_on_disk.then_some((root, &path))).await,
            };
            match content {
                Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) if options.force || options.skip_missing => {
                    texts.add_missing(digest);
                }
                content => _ = texts.known.insert(digest, content?.text().cloned()),
            }
        }
        Ok(())
    }

    /// Reads every blob that the plan would write, and settles the modes that history lacks.
    async fn check_blobs(
        &self,
        state: &State,
        steps: &mut [Step],
        request: &Request,
        texts: &MergeTexts,
        options: &Options,
    ) -> Result<()> {
        // What is about to be overwritten gets stored first, so it need not be there yet.
        let on_disk = steps.iter().filter_map(|step| step.change.before.as_ref()?.digest());
        let mut at_hand: BTreeSet<_> = on_disk.filter(|digest| !state.is_redacted(digest)).collect();
        at_hand.extend(&texts.unstored);
        at_hand.extend(&request.contents.in_source);
        let at_hand = &at_hand;
        let check = |step| async move { self.check_blob(state, step, at_hand, options).await };
        let checks: Vec<_> = steps.iter_mut().map(check).collect();
        futures::stream::iter(checks).buffered(CONCURRENCY).try_collect().await
    }

    async fn check_blob(
        &self,
        state: &State,
        step: &mut Step,
        at_hand: &BTreeSet<Digest>,
        options: &Options,
    ) -> Result<()> {
        let (digest, mode) = match &mut step.change.after {
            _ if step.decision == Decision::SkipMissing => return Ok(()),
            Some(Node::File { sha256, mode }) => (*sha256, mode),
            Some(Node::Dir { mode }) => {
                mode.get_or_insert(0o755);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let mut note_script = |start: &[u8]| {
            mode.get_or_insert(if start.starts_with(b"#!") { 0o755 } else { 0o644 });
            Ok(())
        };
        let name = step.change.path.to_string();
        let read = if state.is_redacted(&digest) {
            Err(Error::Redacted { digest, path: name })
        } else if at_hand.contains(&digest) {
            Ok(())
        } else {
            self.blobs.read_into(&digest, &name, &mut note_script).await
        };
        mode.get_or_insert(0o644);
        let may_skip = match &read {
            // Nobody asked for a filled file, and somebody asked for this one to be gone.
            Err(Error::Redacted { .. }) => options.skip_missing || step.decision == Decision::Fill,
            Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => options.skip_missing,
            _ => false,
        };
        if may_skip {
            skip(step);
            return Ok(());
        }
        read
    }
}

/// The wanted files that are otherwise once `steps` are carried out, or that cannot be read.
fn unmet_wants(wanted: &Roots, steps: &[Step], scanned: &ScannedRoots) -> Vec<Omission> {
    let mut omissions = Vec::new();
    for (root, files) in wanted {
        let Some(disk) = scanned.disk(root) else { continue };
        let in_root = steps.iter().filter(|step| step.root == *root);
        let planned: BTreeMap<_, _> = in_root.map(|step| (&step.change.path, step.change.after.as_ref())).collect();
        for (path, node) in files.iter() {
            let reason = match planned.get(path) {
                None if disk.is_ignored(path) => OmissionReason::NotRecorded,
                None if disk.is_unseen(path) => OmissionReason::Unreadable,
                after if Node::matches(after.copied().unwrap_or(disk.tree.get(path)), Some(node)) => continue,
                _ => OmissionReason::LocalEdit,
            };
            omissions.push(Omission::new(reason, root, path));
        }
    }
    omissions
}

fn skip(step: &mut Step) {
    step.decision = Decision::SkipMissing;
    step.change.after = step.change.before.clone();
}

/// Where one part of a database is skipped, so are the others.
fn skip_whole_databases(steps: &mut [Step]) {
    let mut parts = BTreeSet::new();
    for step in steps.iter().filter(|step| step.decision == Decision::SkipMissing) {
        parts.extend(database_group(&step.change.path).into_iter().map(|path| (step.root.clone(), path)));
    }
    if parts.is_empty() {
        return;
    }
    for step in steps.iter_mut().filter(|step| !is_folder(&step.change)) {
        if parts.contains(&(step.root.clone(), step.change.path.clone())) {
            skip(step);
        }
    }
}

/// A skipped file stays as it is, but not where its folder goes from one skill to another.
fn remove_files_of_other_skills(steps: &mut [Step], reversals: &[Reversal]) {
    let mut folders = BTreeSet::new();
    for reversal in reversals {
        for condition in &reversal.conditions {
            if let Condition::Occupied(folder) | Condition::Vacated(folder) = condition {
                folders.insert((&reversal.root, folder.clone()));
            }
        }
    }
    for step in steps.iter_mut().filter(|step| step.decision == Decision::SkipMissing) {
        let is_file = step.change.before.as_ref().is_some_and(|node| !node.is_dir());
        if is_file && step.change.path.ancestors().any(|folder| folders.contains(&(&step.root, folder))) {
            step.decision = Decision::Remove;
            step.change.after = None;
        }
    }
}

/// The store will never hold redacted content again, so overwriting or removing it is for good.
fn guard_redacted_files(state: &State, steps: &mut [Step], options: &Options) {
    for step in steps {
        let is_redacted = step.change.before.as_ref().and_then(Node::digest).is_some_and(|old| state.is_redacted(&old));
        let goes_ahead = !matches!(step.decision, Decision::SkipMissing | Decision::Conflict(Conflict::Unrecorded));
        if is_redacted && goes_ahead {
            step.decision = if options.force { Decision::Destroy } else { Decision::Conflict(Conflict::Redacted) };
        }
    }
}

fn explain(state: &State, error: Error) -> Error {
    match error {
        Error::MissingBlob { digest, path } if state.is_redacted(&digest) => Error::Redacted { digest, path },
        other => other,
    }
}
