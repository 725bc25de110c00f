//! Plans an undo against the roots as they are, and hands it to the journal.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};

use super::Ledger;
use super::journal::Intent;
use super::load::Loaded;
use super::record::{CONCURRENCY, draft, new_files};
use crate::backend::{Access, BlobStoreExt, Scope};
use crate::plan::disk::Disk;
use crate::plan::restore::revivals_needed;
use crate::plan::rollback::{self, Options, Texts};
use crate::{Decision, Digest, Entry, Error, Node, Origin, Plan, RelPath, Result, Roots, State, Step, action};

mod amendment;
mod targets;

pub use amendment::Amendment;

#[derive(Clone, Debug)]
enum Goal {
    Entries(Vec<String>),
    Session(String),
    Batch(String),
    DeletedSkill(String),
    LatestDeletions,
    Rewind(Roots, Option<String>),
    Amend(Box<Amendment>),
}

/// What to take back, and how.
#[derive(Clone, Debug)]
pub struct Undo {
    goal: Goal,
    origin: Origin,
    options: Options,
    only_deletions: bool,
    skip_missing: bool,
    expecting: Option<Digest>,
}

impl Undo {
    fn new(goal: Goal) -> Self {
        Self {
            goal,
            origin: Origin::default(),
            options: Options::default(),
            only_deletions: false,
            skip_missing: false,
            expecting: None,
        }
    }

    /// The entries with these ids, which may be shortened.
    pub fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(Goal::Entries(ids.into_iter().map(|id| id.to_string()).collect()))
    }

    /// Every entry of an agent's session.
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
        Self::new(Goal::Rewind(to, skill.map(String::from)))
    }

    /// Not an undo, but a change that is made as carefully as one.
    pub fn amend(amendment: Amendment) -> Self {
        Self::new(Goal::Amend(amendment.into()))
    }

    /// Who is undoing.
    pub fn by(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Takes the old version where there is a conflict. What it overwrites stays in the log.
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
    pub fn only_deletions(self, only_deletions: bool) -> Self {
        Self { only_deletions, ..self }
    }

    /// Leaves a file as it is where its old content is lost or redacted, rather than refuse.
    pub fn skip_missing(self, skip_missing: bool) -> Self {
        Self { skip_missing, ..self }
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

    /// A restore may be about a deletion that nobody has recorded yet, so it looks at everything first.
    fn is_restore(&self) -> bool {
        matches!(self.goal, Goal::DeletedSkill(_) | Goal::LatestDeletions | Goal::Rewind(..))
    }
}

/// What an undo did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undone {
    /// The plan that was carried out.
    pub plan: Plan,
    /// What was appended: any changes found unrecorded, then the undo itself.
    pub entries: Vec<Entry>,
}

/// A root as it is, with the entries that would record it so.
struct Sight {
    disk: Disk,
    drift: Vec<Entry>,
}

struct Prepared {
    plan: Plan,
    sights: BTreeMap<String, Sight>,
    texts: Texts,
}

impl Ledger {
    /// What [`undo`](Self::undo) would do now, conflicts included. Nothing is written.
    pub async fn plan(&self, undo: &Undo) -> Result<Plan> {
        Ok(self.prepare(&self.state().await?, undo).await?.plan)
    }

    /// Takes changes back. It records the current state first, and does all of the plan or none.
    pub async fn undo(&self, undo: &Undo) -> Result<Undone> {
        let (mut loaded, locks) = self.begin(Access::Capture).await.map_err(Error::safety)?;
        let undone = self.undo_locked(&mut loaded, undo).await?;
        self.end(locks, &undone.entries).await;
        Ok(undone)
    }

    async fn undo_locked(&self, loaded: &mut Loaded, undo: &Undo) -> Result<Undone> {
        let mut imported = crate::Recorded::default();
        for root in self.tree.roots() {
            self.import(loaded, &root, &mut imported).await.map_err(Error::safety)?;
        }
        let Prepared { plan, mut sights, texts } = self.prepare(&loaded.state, undo).await?;
        if undo.expecting.is_some_and(|shown| shown != plan.fingerprint()) {
            return Err(Error::StalePlan);
        }
        if plan.conflicts().next().is_some() {
            return Err(Error::Conflict(Box::new(plan)));
        }
        if plan.is_empty() {
            return Ok(Undone { plan, entries: imported.entries });
        }
        // They were stored before the question was asked, with no guard against the collector since.
        let kept = plan.refs.values().flatten().flat_map(|kept| kept.blobs.iter().chain(&kept.trees));
        let kept: Vec<_> = kept.copied().filter(|digest| !loaded.state.is_redacted(digest)).collect();
        if matches!(undo.goal, Goal::Amend(_)) && !self.blobs.missing(&kept).await?.is_empty() {
            return Err(Error::StalePlan);
        }
        sights.retain(|root, _| plan.steps.iter().any(|step| step.root == *root));
        let mut entries = imported.entries;
        entries.extend(self.capture_before_undo(loaded, &sights, &texts).await.map_err(Error::safety)?);

        let mut intent = match &undo.goal {
            Goal::Amend(amendment) => amendment.intent(&undo.origin),
            _ if undo.is_restore() => Intent::new(action::RESTORE, &undo.origin, &plan.targets),
            _ => Intent::new(action::ROLLBACK, &undo.origin, &plan.targets),
        };
        intent.refs.clone_from(&plan.refs);
        if let Some(target) = plan.targets.first() {
            intent.subject = (target.root.clone(), target.skill.clone());
        }
        for (root, sight) in &sights {
            let steps = plan.steps.iter().filter(|step| step.root == *root);
            intent.add(root, &sight.disk.tree, steps.map(|step| step.change.clone()));
        }
        entries.extend(self.carry_out(loaded, intent).await?);
        Ok(Undone { plan, entries })
    }

    async fn capture_before_undo(
        &self,
        loaded: &mut Loaded,
        sights: &BTreeMap<String, Sight>,
        texts: &Texts,
    ) -> Result<Vec<Entry>> {
        for text in texts.merged.iter().filter_map(|digest| texts.known.get(digest)?.clone()) {
            self.blobs.put_bytes(text).await?;
        }
        for (root, sight) in sights {
            self.store_exactly(&loaded.state, root, new_files(&sight.drift)).await?;
        }
        self.commit_found(loaded, sights.values().flat_map(|sight| sight.drift.clone()).collect()).await
    }

    async fn prepare(&self, state: &State, undo: &Undo) -> Result<Prepared> {
        let mut sights = BTreeMap::new();
        if undo.is_restore() {
            for (root, disk) in self.look_everywhere(state).await {
                sights.insert(root.clone(), self.sight(state, &root, disk).await?);
            }
        }
        let mut targets = self.targets(state, &sights, undo).await?;
        self.check_targets(&mut targets, undo)?;
        if undo.only_deletions && !undo.options.force {
            self.spare_recreated(&mut targets, |root| Some(state.tree(root)));
        }
        if !undo.is_restore() {
            self.follow_moves(state, &mut targets).await?;
        }
        let backups = self.fill_from_backups(targets.iter_mut().collect()).await?;
        let mut by_root: BTreeMap<&str, Vec<&Entry>> = BTreeMap::new();
        targets
            .iter()
            .filter(|entry| entry.items().next().is_some())
            .for_each(|entry| by_root.entry(&entry.root).or_default().push(entry));

        let (mut steps, mut texts) = (Vec::new(), Texts::default());
        for (digest, content) in
            backups.values().flat_map(|backup| &backup.contents).filter(|(digest, _)| !state.is_redacted(digest))
        {
            texts.known.insert(*digest, Some(content.clone()));
            texts.merged.insert(*digest);
        }
        for (root, entries) in by_root {
            let sight = self.look_closely(state, root, sights.remove(root), &entries).await.map_err(Error::safety)?;
            let mut revivals = Vec::new();
            if undo.options.force && undo.options.paths.is_empty() && !undo.is_restore() {
                let mut now = state.clone();
                sight.drift.iter().for_each(|entry| now.apply(entry));
                revivals = revivals_needed(&now, &entries);
            }
            let entries: Vec<_> = revivals.iter().chain(entries).collect();
            let planned = self.plan_root(root, &entries, &sight.disk, undo, &mut texts).await;
            steps.extend(planned.map_err(|error| explain(state, error))?);
            sights.insert(root.into(), sight);
        }
        for step in &mut steps {
            if step.decision == Decision::Restore && matches!(undo.goal, Goal::Amend(_)) {
                step.decision = Decision::Write;
            }
            if let Some(Node::File { mode: mode @ None, .. }) = &mut step.change.after {
                *mode = backups.get(&step.root).and_then(|backup| backup.tree.get(&step.change.path)?.mode());
            }
        }
        self.check_blobs(state, &mut steps, &texts, undo.skip_missing).await?;
        let refs = match &undo.goal {
            Goal::Amend(amendment) => amendment.refs(state)?,
            _ if undo.options.paths.is_empty() => amendment::refs_taken_back(state, &targets),
            _ => BTreeMap::new(),
        };
        Ok(Prepared { plan: Plan { targets, steps, refs }, sights, texts })
    }

    async fn sight(&self, state: &State, root: &str, disk: Disk) -> Result<Sight> {
        let mut drift = draft(state, root, &disk.tree, &Origin::default());
        self.fill(&mut drift).await?;
        drift.iter_mut().for_each(|entry| entry.id = self.new_id().as_str().into());
        Ok(Sight { disk, drift })
    }

    /// Hashes afresh what `entries` touch. The rest of the root is scanned only if that has drifted.
    async fn look_closely(
        &self,
        state: &State,
        root: &str,
        earlier: Option<Sight>,
        entries: &[&Entry],
    ) -> Result<Sight> {
        let scope = scope_of(entries);
        let believed = earlier.as_ref().map_or(state.tree(root), |sight| &sight.disk.tree);
        let mut close = Disk::new(believed, self.tree.scan(root, &Scope::Fresh(scope.clone())).await?);
        if state.trees.contains_key(root) && believed.restrict(&scope).diff(&close.tree).is_empty() {
            return Ok(earlier.unwrap_or_else(|| {
                close.tree = state.tree(root).clone();
                Sight { disk: close, drift: Vec::new() }
            }));
        }
        let mut disk = self.look(state, root).await?;
        for (path, node) in close.tree.iter().filter(|(_, node)| node.digest().is_some()) {
            if disk.tree.get(path).is_some_and(|quick| quick.digest().is_some()) {
                disk.tree.set(path, Some(node.clone()));
            }
        }
        self.sight(state, root, disk).await
    }

    /// Plans, fetches the texts that merges lacked, and plans again.
    async fn plan_root(
        &self,
        root: &str,
        entries: &[&Entry],
        disk: &Disk,
        undo: &Undo,
        texts: &mut Texts,
    ) -> Result<Vec<Step>> {
        loop {
            let steps = rollback::plan(root, entries, disk, &undo.options, texts)?;
            if texts.lacking.is_empty() {
                return Ok(steps);
            }
            for (digest, path) in std::mem::take(&mut texts.lacking) {
                let on_disk = disk.tree.get(&path).and_then(Node::digest) == Some(digest);
                let text = match self.content(&digest, &path.to_string(), on_disk.then_some((root, &path))).await {
                    Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) if undo.options.force => None,
                    content => content?.text().cloned(),
                };
                texts.known.insert(digest, text);
            }
        }
    }

    /// Reads every blob that the plan would write, and settles the modes that history lacks.
    async fn check_blobs(&self, state: &State, steps: &mut [Step], texts: &Texts, skip_missing: bool) -> Result<()> {
        // What is about to be overwritten gets stored first, so it need not be there yet.
        let on_disk = steps.iter().filter_map(|step| step.change.before.as_ref()?.digest());
        let at_hand =
            &on_disk.filter(|digest| !state.is_redacted(digest)).chain(texts.merged.iter().copied()).collect();
        let check = |step| async move {
            self.check_blob(step, at_hand, skip_missing).await.map_err(|error| explain(state, error))
        };
        let checks: Vec<_> = steps.iter_mut().map(check).collect();
        futures::stream::iter(checks).buffered(CONCURRENCY).try_collect().await
    }

    async fn check_blob(&self, step: &mut Step, at_hand: &BTreeSet<Digest>, skip_missing: bool) -> Result<()> {
        let (digest, mode) = match &mut step.change.after {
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
        let read = match at_hand.contains(&digest) {
            true => Ok(()),
            false => self.blobs.read_into(&digest, &step.change.path.to_string(), &mut note_script).await,
        };
        mode.get_or_insert(0o644);
        if skip_missing && matches!(read, Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. })) {
            (step.decision, step.change.after) = (Decision::SkipMissing, step.change.before.clone());
            return Ok(());
        }
        read
    }
}

fn explain(state: &State, error: Error) -> Error {
    match error {
        Error::MissingBlob { digest, path } if state.is_redacted(&digest) => Error::Redacted { digest, path },
        other => other,
    }
}

/// The fewest paths that cover the entries' skills and items.
fn scope_of(entries: &[&Entry]) -> Vec<RelPath> {
    let mut paths = BTreeSet::new();
    for entry in entries {
        // Another writer's entry lists no folders, so any folder above its files may end up empty.
        paths.extend(entry.imported.then(RelPath::root));
        paths.extend(entry.skill_names().filter_map(|name| entry.skill_path(name)));
        paths.extend(entry.items().filter_map(|item| RelPath::new(&item.path).ok()));
    }
    if paths.contains(&RelPath::root()) {
        return vec![RelPath::root()];
    }
    paths.iter().filter(|path| !path.ancestors().any(|folder| paths.contains(&folder))).cloned().collect()
}
