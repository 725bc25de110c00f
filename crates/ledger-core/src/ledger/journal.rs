//! Changes the roots so that a failure or a crash leaves the old state or the new.
//!
//! The order is: every content on both sides durable, the intent durable, the roots changed and
//! durable, the entries durable, the intent removed.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::Ledger;
use super::load::LoadedState;
use super::record::{describe_unrecorded, new_files};
use crate::backend::{Access, Lookup};
use crate::identity::{Matcher, Moves};
use crate::plan::describe::{Difference, describe_all};
use crate::plan::settle::{End, settle};
use crate::{
    Change, Entry, EntryId, Error, Event, Item, Node, Origin, Ref, RelPath, Result, Roots, State, Tree, action,
};

/// The action of an intent to write roots as the log has them. It appends no entry.
const RECOVER: &str = "recover";

/// How things stand once an interrupted change has been dealt with.
pub(super) enum Journal {
    Settled,
    /// Only part of a recovered log is here, and no file. A scan would take every skill for deleted.
    HalfRecovered,
}

/// A change under way, with all that its entries will need.
#[derive(Serialize, Deserialize)]
pub(super) struct Intent {
    /// The last entry before it.
    seq: u64,
    batch: String,
    action: String,
    origin: Origin,
    targets: Vec<TakenBack>,
    /// Before and after, path by path.
    roots: BTreeMap<String, Vec<[Option<Item>; 2]>>,
    pub(super) refs: BTreeMap<String, Option<Ref>>,
    /// The root and skill to name if only refs change.
    pub(super) subject: (String, String),
    /// Which skill is which on the two sides.
    #[serde(default)]
    pub(super) moves: Moves,
}

#[derive(Serialize, Deserialize)]
struct TakenBack {
    id: EntryId,
    root: String,
    skills: Vec<String>,
}

impl Intent {
    pub(super) fn new(action: &str, origin: &Origin) -> Self {
        Self {
            seq: 0,
            batch: String::new(),
            action: action.into(),
            origin: origin.clone(),
            targets: Vec::new(),
            roots: BTreeMap::new(),
            refs: BTreeMap::new(),
            subject: Default::default(),
            moves: Moves::default(),
        }
    }

    /// Notes that the change takes back the entry `id`, in these folders. The newest entry is noted first.
    pub(super) fn takes_back(&mut self, id: &EntryId, root: &str, skills: &[RelPath]) {
        if id.as_str().is_empty() {
            return;
        }
        let mut skills: Vec<String> = skills.iter().map(|skill| skill.to_lossy().into()).collect();
        if skills.is_empty() {
            // An entry for files outside any skill has this name.
            skills.push(String::new());
        }
        match self.targets.last_mut().filter(|last| last.id == *id && last.root == root) {
            Some(other_half) => other_half.skills.extend(skills),
            None => self.targets.push(TakenBack { id: id.clone(), root: root.into(), skills }),
        }
    }

    pub(super) fn add(&mut self, root: &str, now: &Tree, changes: impl IntoIterator<Item = Change>) {
        let changes = changes.into_iter().filter(|change| change.before != change.after);
        let mut paths: BTreeMap<_, _> = changes.map(|change| (change.path, [change.before, change.after])).collect();
        // A read-only folder is opened up for the change. Listing it lets a recovery close it again.
        for folder in paths.keys().flat_map(RelPath::ancestors).collect::<BTreeSet<_>>() {
            if let Some(node) = now.get(&folder).filter(|node| node.mode().is_some_and(|mode| mode & 0o700 != 0o700)) {
                paths.entry(folder).or_insert([Some(node.clone()), Some(node.clone())]);
            }
        }
        let items = paths.into_iter().map(|(path, sides)| sides.map(|node| Some(Item::new(&path, node?))));
        self.roots.insert(root.into(), items.collect());
    }

    fn changes(&self) -> Result<Vec<(String, Vec<Change>)>> {
        let change = |[before, after]: &[Option<Item>; 2]| {
            let (before, after) =
                (before.as_ref().map(Item::checked).transpose()?, after.as_ref().map(Item::checked).transpose()?);
            let path =
                before.as_ref().or(after.as_ref()).map_or_else(|| RelPath::new(""), |(path, _)| Ok(path.clone()))?;
            Ok(Change {
                path,
                before: before.map(|(_, node)| node.clone()),
                after: after.map(|(_, node)| node.clone()),
            })
        };
        self.roots
            .iter()
            .map(|(root, paths)| Ok((root.clone(), paths.iter().map(change).collect::<Result<_>>()?)))
            .collect()
    }

    /// The entries for `differences`, each naming what it takes back.
    fn entries(&self, differences: Vec<Difference>) -> Vec<Entry> {
        let mut targets_of_skill = BTreeMap::<(&str, &str), BTreeSet<usize>>::new();
        let mut newest_in_root = BTreeMap::<&str, usize>::new();
        for (index, target) in self.targets.iter().enumerate() {
            newest_in_root.entry(&target.root).or_insert(index);
            for skill in &target.skills {
                targets_of_skill.entry((&target.root, skill)).or_default().insert(index);
            }
        }
        let mut entries = describe_all(differences, &self.moves, &self.origin);
        for entry in &mut entries {
            entry.action.clone_from(&self.action);
            let own = entry.skill_names().filter_map(|name| targets_of_skill.get(&(&*entry.root, name)));
            let mut own: BTreeSet<usize> = own.flatten().copied().collect();
            if own.is_empty() {
                own.extend(newest_in_root.get(&*entry.root));
            }
            name_targets(entry, own.into_iter().map(|index| self.targets[index].id.as_str()).collect());
        }
        entries
    }
}

/// `ids` are newest first.
fn name_targets(entry: &mut Entry, ids: Vec<&str>) {
    if let Some(&newest) = ids.first() {
        entry.evidence.insert("rollback_target".into(), newest.into());
    }
    if ids.len() > 1 {
        entry.evidence.insert("rollback_targets".into(), ids.into());
    }
}

impl Ledger {
    /// Finishes or reverses a change that a crash interrupted, and tells the observer. Every
    /// operation that writes does this by itself. It happens even while recording is off.
    pub async fn recover(&self) -> Result<()> {
        if self.tree.journal().await?.is_some() {
            self.clone().with_recording(true).lock_and_settle_journal(Access::Capture).await?;
        }
        Ok(())
    }

    /// Notes that the roots are about to be written as the log will have them at `seq`. Without that, the
    /// next scan after a crash would record whatever is not written yet as deleted.
    pub(super) async fn write_recovery_journal(&self, seq: u64) -> Result<()> {
        self.write_journal(&Intent { seq, batch: self.new_id(), ..Intent::new(RECOVER, &Origin::default()) }).await
    }

    async fn write_journal(&self, intent: &Intent) -> Result<()> {
        let journal = serde_json::to_vec(intent).map_err(|cause| Error::Invalid(cause.to_string()))?;
        self.tree.set_journal(Some(journal.into())).await
    }

    /// Changes roots that are as `loaded` has them, wholly or not at all.
    pub(super) async fn carry_out(&self, loaded: &mut LoadedState, mut intent: Intent) -> Result<Vec<Entry>> {
        intent.seq = loaded.state.seq;
        intent.batch = self.new_id();
        let changes = intent.changes()?;
        let mut results = Roots::new();
        for (root, changes) in &changes {
            let mut after = loaded.state.tree(root).clone();
            changes.iter().for_each(|change| after.set(&change.path, change.after.clone()));
            results.insert(root.clone(), after);
        }
        let differences: Vec<_> =
            results.iter().map(|(root, after)| Difference::new(root, loaded.state.tree(root), after)).collect();
        let known = std::mem::take(&mut intent.moves);
        intent.moves = self.match_skills(Matcher::new(&differences, known)).await;
        let mut entries = intent.entries(differences);
        self.fill_deletions(&mut entries).await?;
        self.complete_from_backups(&loaded.state, &mut entries).await?;
        if let Err(error) = self.make_durable(loaded, &intent, &changes).await {
            // The journal may have been written without being confirmed.
            if !matches!(self.tree.journal().await, Ok(None)) {
                let _ = self.cancel_journal().await;
            }
            return Err(error.before_any_change());
        }
        let attempt = async {
            for (root, changes) in &changes {
                self.tree.apply(root, changes, &*self.blobs).await?;
            }
            self.commit_intent(loaded, &intent, entries).await
        };
        match attempt.await {
            Ok(entries) => {
                // A journal that stays is harmless: the next command finds its batch in the log.
                let _ = self.tree.set_journal(None).await;
                self.report_tokens(&entries).await;
                Ok(entries)
            }
            Err(cause)
                if matches!(self.is_committed(&intent).await, Ok(false))
                    && self.reverse(&loaded.state, &intent).await.is_ok() =>
            {
                Err(Error::Reversed(Box::new(cause)))
            }
            Err(cause) => Err(Error::Unfinished(Box::new(cause))),
        }
    }

    /// Makes sure that the store holds what is about to be overwritten, and the intent.
    async fn make_durable(
        &self,
        loaded: &LoadedState,
        intent: &Intent,
        changes: &[(String, Vec<Change>)],
    ) -> Result<()> {
        for (root, changes) in changes {
            let doomed =
                changes.iter().filter_map(|change| Some((change.path.clone(), change.before.as_ref()?.digest()?)));
            self.store_or_fail_if_changed(&loaded.state, root, doomed.collect()).await?;
        }
        self.blobs.flush().await?;
        self.probe_log(loaded).await?;
        self.write_journal(intent).await
    }

    async fn commit_intent(
        &self,
        loaded: &mut LoadedState,
        intent: &Intent,
        mut entries: Vec<Entry>,
    ) -> Result<Vec<Entry>> {
        if entries.is_empty() && !intent.refs.is_empty() {
            let (root, skill) = intent.subject.clone();
            let mut entry = Entry { root, skill, ..Entry::new(&intent.action, &intent.origin) };
            name_targets(&mut entry, intent.targets.iter().map(|target| target.id.as_str()).collect());
            entries.push(entry);
        }
        let mut entries = self.fit_in_lines(entries);
        if let Some(last) = entries.last_mut() {
            last.refs.clone_from(&intent.refs);
            last.refs_before =
                intent.refs.keys().map(|name| (name.clone(), loaded.state.get_ref(name).cloned())).collect();
        }
        self.append_chained(loaded, entries, &intent.batch).await
    }

    /// Entries are appended only once the roots are wholly changed, so one of them is proof.
    async fn is_committed(&self, intent: &Intent) -> Result<bool> {
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await?
            && entry.seq.is_none_or(|seq| seq > intent.seq)
        {
            if entry.batch == intent.batch {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) async fn settle_journal(&self, loaded: &mut LoadedState) -> Result<Journal> {
        let Some(journal) = self.tree.journal().await? else { return Ok(Journal::Settled) };
        match serde_json::from_slice::<Intent>(&journal).ok().filter(|intent| intent.changes().is_ok()) {
            Some(intent) if intent.action == RECOVER && intent.roots.is_empty() => {
                // No file is written before all of the log is here.
                if loaded.state.seq >= intent.seq {
                    self.write_missing_files(&loaded.state).await?;
                    self.notify(Event::Recovered("finished an interrupted recovery".into()));
                } else if loaded.state.seq > 0 {
                    return Ok(Journal::HalfRecovered);
                }
                self.cancel_journal().await?;
            }
            Some(intent) => self.finish_or_reverse(loaded, intent).await?,
            None => {
                if !journal.is_empty() {
                    let message =
                        "the record of an interrupted change is damaged; the roots will be recorded as they are";
                    self.notify(Event::Warning(message.into()));
                }
                self.tree.set_journal(None).await?;
            }
        }
        Ok(Journal::Settled)
    }

    async fn finish_or_reverse(&self, loaded: &mut LoadedState, intent: Intent) -> Result<()> {
        if self.is_committed(&intent).await? {
            return self.tree.set_journal(None).await;
        }
        let what = match (&*intent.action, intent.targets.first()) {
            (action::ROLLBACK, Some(target)) => format!("rollback of {}", target.id),
            (action, _) => action.into(),
        };
        let message = match self.finish(loaded, &intent).await {
            Ok(kept) if kept.is_empty() => format!("finished an interrupted {what}"),
            Ok(kept) => {
                format!("finished an interrupted {what}; recorded and kept what was edited since: {}", kept.join(", "))
            }
            Err(cause) => {
                let stuck = |_| {
                    Error::Unfinished(Box::new(Error::backend(
                        format!("finish an interrupted {what}"),
                        cause.to_string(),
                    )))
                };
                if self.is_committed(&intent).await.map_err(stuck)? {
                    return self.tree.set_journal(None).await;
                }
                self.reverse(&loaded.state, &intent).await.map_err(stuck)?;
                format!("reversed an interrupted {what}, because it could not be finished: {cause}")
            }
        };
        self.notify(Event::Recovered(message));
        Ok(())
    }

    fn tracked_changes(&self, intent: &Intent) -> Result<Vec<(String, Vec<Change>)>> {
        let roots = self.tree.roots();
        Ok(intent.changes()?.into_iter().filter(|(root, _)| roots.contains(root)).collect())
    }

    /// Returns the paths of the change that someone else edited meanwhile.
    async fn finish(&self, loaded: &mut LoadedState, intent: &Intent) -> Result<Vec<String>> {
        let mut ends = Vec::new();
        let mut kept = Vec::new();
        for (root, changes) in &self.tracked_changes(intent)? {
            self.tree.discard_staged(root, changes).await?;
            let disk = self.scan_root(&loaded.state, root).await?;
            let (old, new) = (settle(&disk, changes, End::Old), settle(&disk, changes, End::New));
            let mut edits = describe_unrecorded(&loaded.state, root, &old, &self.unclaimed_origin());
            self.store_or_fail_if_changed(&loaded.state, root, new_files(&edits)).await?;
            self.fill_deletions(&mut edits).await?;
            self.append_scanned(loaded, edits).await?;
            // What was done before the crash may not be durable yet, so it is listed again.
            let mut rest: BTreeMap<_, _> =
                disk.tree.diff(&new).into_iter().map(|change| (change.path.clone(), change)).collect();
            for change in changes {
                let now = new.get(&change.path).cloned();
                if Node::matches(now.as_ref(), change.after.as_ref()) {
                    rest.entry(change.path.clone()).or_insert(Change {
                        path: change.path.clone(),
                        before: now.clone(),
                        after: now,
                    });
                } else {
                    kept.push(change.path.to_string());
                }
            }
            // A root that has vanished meanwhile may only have moved, so it is not made again for nothing.
            if !new.is_empty() || !disk.tree.is_empty() {
                self.tree.apply(root, &Vec::from_iter(rest.into_values()), &*self.blobs).await?;
            }
            ends.push((root.clone(), old, new));
        }
        let entries = intent.entries(ends.iter().map(|(root, old, new)| Difference::new(root, old, new)).collect());
        self.commit_intent(loaded, intent, entries).await?;
        let _ = self.tree.set_journal(None).await;
        Ok(kept)
    }

    async fn reverse(&self, state: &State, intent: &Intent) -> Result<()> {
        for (root, changes) in &self.tracked_changes(intent)? {
            self.tree.discard_staged(root, changes).await?;
            let disk = self.scan_root(state, root).await?;
            let back = disk.tree.diff(&settle(&disk, changes, End::Old));
            if !back.is_empty() {
                self.tree.apply(root, &back, &*self.blobs).await?;
            }
        }
        self.cancel_journal().await
    }

    /// Removes the journal so that it stays removed, or the next command would do what was just
    /// reported as not done. An empty journal is durable; a full disk may still allow a removal.
    pub(super) async fn cancel_journal(&self) -> Result<()> {
        let emptied = self.tree.set_journal(Some(bytes::Bytes::new())).await;
        self.tree.set_journal(None).await.or(emptied)
    }
}
