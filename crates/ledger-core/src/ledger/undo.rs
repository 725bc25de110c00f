//! Takes changes back: resolves what is asked, plans it, hands it to the journal, and checks the result.

mod amendment;
mod by_content;
mod databases;
mod deletions;
mod holds;
mod planning;
mod pulled;
mod refs;
mod request;
mod rewind;
mod scanned_roots;
mod strays;
mod targets;

use std::collections::{BTreeMap, BTreeSet};

pub use amendment::Amendment;
use planning::PreparedUndo;
use rewind::Rewind;
use scanned_roots::outermost;

use super::Ledger;
use super::changes::with_related;
use super::journal::Intent;
use super::load::LoadedState;
use super::record::files_to_store;
use crate::backend::{Access, BlobStoreExt, Scope};
use crate::plan::disk::RootOnDisk;
use crate::plan::reversal::Options;
use crate::{Change, Digest, Entry, Error, Node, Omission, OmissionReason, Origin, Plan, RelPath, Result, Roots, Tree};

#[derive(Clone, Debug)]
enum Goal {
    Entries(Vec<String>),
    Session(String),
    Batch(String),
    DeletedSkill(String),
    LatestDeletions,
    Rewind(Rewind),
    Amend(Box<Amendment>),
}

/// What to take back, and how.
#[derive(Clone, Debug)]
pub struct Undo {
    goal: Goal,
    origin: Origin,
    options: Options,
    expecting: Option<Digest>,
}

impl Undo {
    fn new(goal: Goal) -> Self {
        Self { goal, origin: Origin::default(), options: Options::default(), expecting: None }
    }

    /// The entries with these ids, which may be shortened.
    pub fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(Goal::Entries(ids.into_iter().map(|id| id.to_string()).collect()))
    }

    /// Every entry of an agent's session, but for blocks and quarantines.
    pub fn session(id: &str) -> Self {
        Self::new(Goal::Session(id.into()))
    }

    /// Every entry of one scan or command. The id may be shortened.
    pub fn batch(id: &str) -> Self {
        Self::new(Goal::Batch(id.into()))
    }

    /// The deletion of a skill, so that its last whole version comes back.
    pub fn deleted_skill(name: &str) -> Self {
        Self::new(Goal::DeletedSkill(name.into()))
    }

    /// The latest unbroken run of batches that only delete.
    pub fn latest_deletions() -> Self {
        Self::new(Goal::LatestDeletions)
    }

    /// Whatever keeps these roots, or just one skill in them, from being exactly so.
    pub fn rewind(to: Roots, skill: Option<&str>) -> Self {
        Self::new(Goal::Rewind(Rewind { then: to, skill: skill.map(String::from), seq: None }))
    }

    /// Like [`rewind`](Self::rewind), where `to` is this ledger's state just after the entry `seq`. History
    /// then tells which skill is which, also where names have been reused since.
    pub fn rewind_to_seq(to: Roots, seq: u64, skill: Option<&str>) -> Self {
        Self::new(Goal::Rewind(Rewind { then: to, skill: skill.map(String::from), seq: Some(seq) }))
    }

    /// Not an undo, but a change that is made as carefully as one.
    pub fn amend(amendment: Amendment) -> Self {
        Self::new(Goal::Amend(amendment.into()))
    }

    /// Who is undoing.
    pub fn by(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Takes the old version where there is a conflict. What it overwrites stays in the log, unless that was redacted.
    pub fn force(mut self, force: bool) -> Self {
        self.options.force = force;
        self
    }

    /// Leaves out the files that a deletion lists as filled.
    pub fn exact(mut self, exact: bool) -> Self {
        self.options.exact = exact;
        self
    }

    /// Leaves out the entries that do more than delete and, unless forced, the skills that exist again.
    pub fn only_deletions(mut self, only_deletions: bool) -> Self {
        self.options.only_deletions = only_deletions;
        self
    }

    /// Leaves a file as it is where its old content is lost or redacted, rather than refuse.
    pub fn skip_missing(mut self, skip_missing: bool) -> Self {
        self.options.skip_missing = skip_missing;
        self
    }

    /// Only this path, relative to the root or the skill. It may be called again for more.
    pub fn path(mut self, path: RelPath) -> Self {
        self.options.paths.push(path);
        self
    }

    /// Refuses with [`Error::StalePlan`] unless the plan still has this [`Plan::fingerprint`].
    pub fn expecting(self, fingerprint: Digest) -> Self {
        Self { expecting: Some(fingerprint), ..self }
    }
}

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
        Ok(self.prepare(&state, undo).await?.plan)
    }

    /// Takes changes back. It records the current state first, does all of the plan or none, and then
    /// compares the files with the plan.
    pub async fn undo(&self, undo: &Undo) -> Result<Undone> {
        let (mut loaded, locks) = self.lock_and_load(Access::Capture).await.map_err(Error::before_any_change)?;
        let undone = self.undo_locked(&mut loaded, undo).await?;
        self.unlock_and_sweep(locks, &undone.entries).await;
        Ok(undone)
    }

    async fn undo_locked(&self, loaded: &mut LoadedState, undo: &Undo) -> Result<Undone> {
        let mut imported = crate::Recorded::default();
        for root in self.tree.roots() {
            self.import(loaded, &root, &mut imported).await.map_err(Error::before_any_change)?;
        }
        let mut entries = imported.entries;
        let prepared = self.prepare(&loaded.state, undo).await?;
        if undo.expecting.is_some_and(|shown| shown != prepared.plan.fingerprint()) {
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
        let drift = self.store_for_undo(&prepared).await.map_err(Error::before_any_change)?;
        let (mut plan, intent) = intent_of(prepared);
        entries.extend(self.append_scanned(loaded, drift).await.map_err(Error::before_any_change)?);
        entries.extend(self.carry_out(loaded, intent).await?);
        let differences = self.compare_with_files(&plan).await;
        plan.omissions.extend(differences);
        Ok(Undone { plan, entries })
    }

    /// Stores what the plan brings and what is not recorded yet, and returns the entries that record the latter.
    async fn store_for_undo(&self, prepared: &PreparedUndo<'_>) -> Result<Vec<Entry>> {
        let PreparedUndo { plan, request, scanned, texts } = prepared;
        let merged = texts.unstored.iter().filter_map(|digest| texts.known.get(digest)?.as_ref());
        for content in merged.chain(request.contents.given.values()) {
            if !scanned.state.is_redacted(&Digest::of(content)) {
                self.blobs.put_bytes(content.clone()).await?;
            }
        }
        if let Some(source) = &request.contents.source {
            for digest in &request.contents.in_source {
                let missing = || Error::MissingBlob { digest: *digest, path: "a new file".into() };
                self.blobs.put(digest, source.get(digest).await?.ok_or_else(missing)?).await?;
            }
        }
        let mut touched: BTreeSet<&str> = plan.steps.iter().map(|step| step.root.as_str()).collect();
        touched.extend(request.required.iter().map(|(skill, _)| skill.root.as_str()));
        // An entry for a skill's return names the deletion that it ends, which may be in another root.
        touched.extend(request.moves.returns.iter().map(|back| back.from.root.as_str()));
        let drift = with_related(scanned.unrecorded.clone(), |entry| touched.contains(entry.root.as_str()));
        for root in self.tree.roots() {
            if let Some(disk) = scanned.disk(&root) {
                self.store_or_fail_if_changed(scanned.state, &root, files_to_store(&drift, &root, disk)).await?;
            }
        }
        Ok(drift)
    }

    /// Reads afresh what `plan` has written or removed, and names whatever is not as the plan has it.
    async fn compare_with_files(&self, plan: &Plan) -> Vec<Omission> {
        let mut differences = Vec::new();
        for (root, changes) in changes_by_root(plan) {
            let scope = outermost(changes.iter().map(|change| change.path.clone()).collect());
            let found = match self.tree.scan(root, &Scope::Fresh(scope)).await {
                Ok(scan) => RootOnDisk::new(&Tree::new(), scan),
                Err(error) => {
                    let reason = OmissionReason::RootUnreadable(error.to_string());
                    differences.push(Omission::new(reason, root, &RelPath::root()));
                    continue;
                }
            };
            for Change { path, after, .. } in changes {
                // A file that is ignored or too large by now was checked against its digest as it was written.
                let is_written_unseen = after.is_some() && found.is_unseen(path);
                let is_as_planned = Node::matches(found.tree.get(path), after.as_ref()) && !found.has_unread(path);
                if !is_as_planned && !is_written_unseen {
                    differences.push(Omission::new(OmissionReason::Differs, root, path));
                }
            }
        }
        differences
    }
}

fn changes_by_root(plan: &Plan) -> BTreeMap<&str, Vec<&Change>> {
    let mut by_root = BTreeMap::<&str, Vec<&Change>>::new();
    for step in plan.steps.iter().filter(|step| step.change.before != step.change.after) {
        by_root.entry(&step.root).or_default().push(&step.change);
    }
    by_root
}

fn intent_of(prepared: PreparedUndo) -> (Plan, Intent) {
    let PreparedUndo { plan, request, scanned, .. } = prepared;
    let mut intent = Intent::new(&request.action, &request.origin);
    for reversal in &request.reversals {
        intent.takes_back(&reversal.id, &reversal.root, &reversal.skills);
    }
    for target in plan.targets.iter().filter(|target| target.items().next().is_none()) {
        intent.takes_back(&target.id, &target.root, &Vec::from_iter(target.skill_folder()));
    }
    for (root, changes) in changes_by_root(&plan) {
        intent.add(root, scanned.tree(root), changes.into_iter().cloned());
    }
    intent.refs.clone_from(&plan.refs);
    intent.subject = request.subject;
    intent.moves = request.moves;
    (plan, intent)
}
