//! Turns what is asked for into a [`Plan`], against the roots as they are now.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use tracing::debug;

use super::contents::leave_as_it_is;
use super::goal::{Goal, Undo};
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use crate::identity::Move;
use crate::plan::disk::RootOnDisk;
use crate::plan::effects::effects_of;
use crate::plan::leftovers::database_group;
use crate::plan::merge::MergeTexts;
use crate::plan::reversal::{Obstacle, Options, Reversal};
use crate::plan::rollback::{self, RootPlan};
use crate::skill::is_manifest_name;
use crate::{
    Conflict, Decision, Digest, Error, IntendedChange, Ledger, NoMatch, Node, Omission, OmissionReason, Plan, RelPath,
    Result, Roots, State, Step,
};

/// A request is resolved anew when its files turn out to have changed, which may lead to other files.
const MAX_RESOLUTIONS: usize = 4;

/// A plan, with what carrying it out needs. The request's targets, refs and omissions have moved to the plan.
pub(super) struct PreparedUndo<'a> {
    pub(super) plan: Plan,
    pub(super) request: Request,
    pub(super) scanned: ScannedRoots<'a>,
    pub(super) texts: MergeTexts,
}

impl Ledger {
    /// Works out the whole plan. Nothing is written.
    pub(super) async fn prepare<'a>(&'a self, state: &'a State, undo: &Undo) -> Result<PreparedUndo<'a>> {
        self.warn_of_unrepaired_loss(state);
        let scanned = ScannedRoots::new(self, state);
        let prepared = match &undo.goal {
            Goal::LastSession(agent) => self.prepare_last_session(scanned, agent.as_deref(), undo).await?,
            _ => self.prepare_with(scanned, undo).await?,
        };
        let steps = prepared.plan.steps.iter().filter(|step| step.change.before != step.change.after);
        let intended = IntendedChange {
            action: &prepared.request.action,
            origin: &undo.origin,
            changes: steps.map(|step| (step.root.as_str(), &step.change)).collect(),
            refs: &prepared.plan.refs,
        };
        self.pass_gate(state, &intended).await?;
        Ok(prepared)
    }

    pub(super) async fn prepare_with<'a>(
        &'a self,
        mut scanned: ScannedRoots<'a>,
        undo: &Undo,
    ) -> Result<PreparedUndo<'a>> {
        let options = &undo.options;
        let state = scanned.state;
        let mut request = self.confirmed_request(&mut scanned, undo).await?;
        let mut texts = texts_from_backups(&request, state);

        let mut plan = self.plan_each_root(&request, &scanned, options, &mut texts).await?;
        name_plain_writes(&mut plan.steps, &request);
        take_modes_from_backups(&mut plan.steps, &request);
        self.read_blobs_and_guess_modes(state, &mut plan.steps, &request, &texts, options).await?;
        skip_whole_databases(&mut plan.steps);
        for step in plan.steps.iter().filter(|step| step.decision == Decision::SkipMissing) {
            plan.omissions.push(Omission::new(OmissionReason::ContentMissing, &step.root, &step.change.path));
        }
        remove_files_of_other_skills(&mut plan.steps, &request.reversals);
        guard_redacted_files(state, &mut plan.steps, options);

        plan.omissions.extend(wanted_files_left_otherwise(&request.wanted, &plan.steps, &scanned));
        plan.omissions
            .extend(self.added_files_found_elsewhere(state, &request.targets, &plan.steps, &options.paths).await?);
        plan.omissions.append(&mut request.omissions);
        plan.omissions.sort();
        plan.omissions.dedup();

        plan.skills = skills_of_steps(&plan.steps, &scanned);
        plan.effects = effects_of(&plan.steps, &request.moves, |root| scanned.tree(root));
        plan.unstored.0.clone_from(&request.contents.given);
        plan.unstored.0.extend(texts.unstored_contents().map(|content| (Digest::of(content), content.clone())));
        plan.targets = std::mem::take(&mut request.targets);
        plan.refs = std::mem::take(&mut request.refs);
        plan.no_match = request.no_match;
        plan.session = request.session.take();
        plan.may_be_trimmed = request.may_be_trimmed;
        plan.unclaimed = std::mem::take(&mut request.unclaimed);
        drop_unclaimed_that_are_overwritten(&mut plan);
        // A filled file left its skill shortly before the skill was deleted, and normally comes back with it.
        // `exact` leaves those out, so the plan says why a path that the user chose gave no step.
        if plan.is_empty() && options.exact && request.reversals.iter().any(|reversal| reversal.matched_filled) {
            plan.no_match = Some(NoMatch::OnlyFilled);
        }
        debug!(
            steps = plan.steps.len(),
            conflicts = plan.conflicts().count(),
            omissions = plan.omissions.len(),
            "planned an undo"
        );
        Ok(PreparedUndo { plan, request, scanned, texts })
    }

    /// Resolves the request until all that it touches has been hashed afresh and is as `scanned` believed.
    async fn confirmed_request(&self, scanned: &mut ScannedRoots<'_>, undo: &Undo) -> Result<Request> {
        for _ in 0..MAX_RESOLUTIONS {
            let request = self.request_for(scanned, undo).await?;
            debug!(action = request.action, reversals = request.reversals.len(), "resolved what to take back");
            if scanned.confirm(request.scopes()).await.map_err(Error::before_any_change)? {
                request.check_required_files(scanned)?;
                return Ok(request);
            }
        }
        Err(Error::Changed("the skill".into()))
    }

    async fn plan_each_root(
        &self,
        request: &Request,
        scanned: &ScannedRoots<'_>,
        options: &Options,
        texts: &mut MergeTexts,
    ) -> Result<Plan> {
        let mut by_root = BTreeMap::<&str, Vec<&Reversal>>::new();
        for reversal in &request.reversals {
            by_root.entry(&reversal.root).or_default().push(reversal);
        }
        let mut plan = Plan::default();
        for (root, reversals) in by_root {
            let Some(disk) = scanned.disk(root) else { continue };
            let planned = self.plan_root(root, &reversals, disk, request, options, texts).await;
            let RootPlan { steps, omissions } = planned.map_err(|error| as_redacted_if_it_was(scanned.state, error))?;
            if self.tree.rules(root).is_read_only && steps.iter().any(|step| step.change.before != step.change.after) {
                plan.omissions.push(refuse_or_omit_read_only_root(root, request)?);
                continue;
            }
            plan.steps.extend(steps);
            plan.omissions.extend(omissions);
        }
        Ok(plan)
    }

    /// The planner cannot read. So this plans, fetches what the planner turned out to need, and plans again.
    async fn plan_root(
        &self,
        root: &str,
        reversals: &[&Reversal],
        disk: &RootOnDisk,
        request: &Request,
        options: &Options,
        texts: &mut MergeTexts,
    ) -> Result<RootPlan> {
        let mut disk = Cow::Borrowed(disk);
        loop {
            let plan = rollback::plan(root, reversals, &disk, options, texts)?;
            if !texts.to_fetch.is_empty() {
                self.fetch_texts(root, &disk, request, options, texts).await?;
                continue;
            }
            let changes = plan.steps.iter().map(|step| &step.change);
            let mut new_mount_points = self.mount_points_removed(root, changes).await?;
            new_mount_points.retain(|folder| !disk.mount_points.contains(folder));
            if new_mount_points.is_empty() {
                return Ok(plan);
            }
            disk.to_mut().mount_points.extend(new_mount_points);
        }
    }
}

/// What force overwrites is not left. Its step says so.
pub(super) fn drop_unclaimed_that_are_overwritten(plan: &mut Plan) {
    let forced = plan.steps.iter().filter(|step| matches!(step.decision, Decision::Force | Decision::Destroy));
    let forced: BTreeSet<_> = forced.map(|step| (step.root.clone(), step.change.path.clone())).collect();
    plan.unclaimed
        .retain(|entry| !entry.changes().into_iter().all(|change| forced.contains(&(entry.root.clone(), change.path))));
}

/// An undo goes on with its other roots. A decision or a move cannot be made by half.
fn refuse_or_omit_read_only_root(root: &str, request: &Request) -> Result<Omission> {
    let moves_in_or_out = |pair: &Move| (pair.from.root == root) != (pair.to.root == root);
    if request.refs.is_empty() && !request.moves.pairs.iter().any(moves_in_or_out) {
        return Ok(Omission::new(OmissionReason::RootReadOnly, root, &RelPath::root()));
    }
    Err(Error::Invalid(format!("{root} cannot be changed: {}", OmissionReason::RootReadOnly)))
}

/// The contents that another writer's backups gave, which the store does not hold yet.
fn texts_from_backups(request: &Request, state: &State) -> MergeTexts {
    let mut texts = MergeTexts::default();
    for (digest, content) in request.backups.values().flat_map(|backup| &backup.contents) {
        if !state.is_redacted(digest) {
            texts.add_unstored(*digest, content.clone());
        }
    }
    texts
}

fn skills_of_steps(steps: &[Step], scanned: &ScannedRoots) -> BTreeMap<String, BTreeSet<RelPath>> {
    let mut skills = BTreeMap::<String, BTreeSet<RelPath>>::new();
    for Step { root, change, .. } in steps {
        let of_the_root = skills.entry(root.clone()).or_default();
        of_the_root.extend(scanned.tree(root).outermost_skill(&change.path));
        if is_manifest_name(change.path.name()) {
            of_the_root.insert(change.path.parent());
        } else if change.after.as_ref().is_some_and(Node::is_link) {
            of_the_root.insert(change.path.clone());
        }
    }
    skills
}

/// The planner calls every plain write a restore, which for an amendment it is not.
fn name_plain_writes(steps: &mut [Step], request: &Request) {
    for step in steps {
        if step.decision == Decision::Restore {
            step.decision = request.decision_for_plain_writes;
        }
    }
}

/// Another writer's rows have no modes, but its backups do.
fn take_modes_from_backups(steps: &mut [Step], request: &Request) {
    for step in steps {
        if let Some(Node::File { mode, .. }) = &mut step.change.after
            && mode.is_none()
            && let Some(backup) = request.backups.get(&step.root)
        {
            *mode = backup.tree.get(&step.change.path).and_then(Node::mode);
        }
    }
}

/// The wanted files that will be otherwise once `steps` are carried out, or that cannot be read.
fn wanted_files_left_otherwise(wanted: &Roots, steps: &[Step], scanned: &ScannedRoots) -> Vec<Omission> {
    let mut omissions = Vec::new();
    for (root, files) in wanted {
        let Some(disk) = scanned.disk(root) else { continue };
        let in_root = steps.iter().filter(|step| step.root == *root);
        let planned: BTreeMap<_, _> = in_root.map(|step| (&step.change.path, step.change.after.as_ref())).collect();
        for (path, wanted_node) in files.iter().filter(|(path, _)| !disk.has_clutter(path)) {
            let node_afterwards = match planned.get(path) {
                Some(node) => *node,
                None if disk.is_ignored(path) || disk.is_unseen(path) => {
                    omissions.push(Omission::new(disk.why_unseen(path), root, path));
                    continue;
                }
                None => disk.tree.get(path),
            };
            if !Node::matches(node_afterwards, Some(wanted_node)) {
                omissions.push(Omission::new(OmissionReason::LocalEdit, root, path));
            }
        }
    }
    omissions
}

/// Where one file of a database is skipped, so are the others.
fn skip_whole_databases(steps: &mut [Step]) {
    let mut database_files = BTreeSet::new();
    for step in steps.iter().filter(|step| step.decision == Decision::SkipMissing) {
        for path in database_group(&step.change.path) {
            database_files.insert((step.root.clone(), path));
        }
    }
    if database_files.is_empty() {
        return;
    }
    for step in steps.iter_mut().filter(|step| !step.change.is_of_a_folder()) {
        if database_files.contains(&(step.root.clone(), step.change.path.clone())) {
            leave_as_it_is(step);
        }
    }
}

/// A file is skipped when its old content is lost. If its folder goes back to another skill, the file is removed
/// instead, so that it does not end up in that skill.
fn remove_files_of_other_skills(steps: &mut [Step], reversals: &[Reversal]) {
    let mut handed_over = BTreeSet::new();
    for reversal in reversals {
        for obstacle in &reversal.obstacles {
            if let Obstacle::Occupied(folder) | Obstacle::Vacated(folder) = obstacle {
                handed_over.insert((&reversal.root, folder.clone()));
            }
        }
    }
    for step in steps.iter_mut().filter(|step| step.decision == Decision::SkipMissing) {
        let is_file = step.change.before.as_ref().is_some_and(|node| !node.is_dir());
        if is_file && step.change.path.ancestors().any(|folder| handed_over.contains(&(&step.root, folder))) {
            step.decision = Decision::Remove;
            step.change.after = None;
        }
    }
}

/// The store will never hold redacted content again, so overwriting or removing it is for good.
fn guard_redacted_files(state: &State, steps: &mut [Step], options: &Options) {
    for step in steps {
        let is_redacted = step.change.old_digest().is_some_and(|old| state.is_redacted(&old));
        let goes_ahead = !matches!(step.decision, Decision::SkipMissing | Decision::Conflict(Conflict::Unrecorded));
        if is_redacted && goes_ahead {
            step.decision = if options.force { Decision::Destroy } else { Decision::Conflict(Conflict::Redacted) };
        }
    }
}

/// Says so if a blob is missing because it was redacted.
fn as_redacted_if_it_was(state: &State, error: Error) -> Error {
    match error {
        Error::MissingBlob { digest, path } if state.is_redacted(&digest) => Error::Redacted { digest, path },
        other => other,
    }
}
