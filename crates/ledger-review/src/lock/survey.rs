//! Finds what is other than the locks and the blocks want it, and reads in the log how it came to be so.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, future, stream};
use ledger_core::{
    Change, Digest, Entry, Filter, Ledger, Node, RelPath, Result, Skill, State, Tree, action, is_archived,
};

use super::spared::{Spared, apply, only_adds_a_folder};
use super::table::{LOCKS, LockTable, LockedVersion, VERSIONS, place_name};
use super::{files_at, has_only_folders, read_tree};
use crate::trust::labels::Level;
use crate::trust::proposal::{ProposalRecord, ProposedChange};
use crate::trust::record::{REF_PREFIX, TrustRecord};

/// Which rule a path is under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It has to hold its approved version.
    Locked,
    /// It is new in a locked root, and has no approved version.
    NewInLockedRoot,
    /// No skill may stand there.
    Blocked,
}

/// How a path stands against its rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It has a change that is to be taken back.
    Changed,
    /// It differs only by what git did.
    ChangedByGit,
    /// Only its databases, or files that the lock excepts, have changed.
    OnlyDataChanged,
    /// Nobody can tell, since the list of its approved files cannot be read. The text says why.
    Unreadable(String),
}

/// A skill or a file that is not exactly as its rule wants it.
#[derive(Clone, Debug)]
pub struct Deviation {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: RelPath,
    /// Which rule.
    pub rule: Rule,
    /// How it stands.
    pub condition: Condition,
    /// The list of its approved files, if it has any.
    pub approved: Option<Digest>,
    /// The paths that have changed, and that the lock spares.
    pub spared: Vec<RelPath>,
    /// The changes to take back, newest first. Git's are not among them.
    pub entries: Vec<Entry>,
    /// Where in its root it has gone, if it was moved or archived.
    pub(super) moved_to: Option<RelPath>,
    /// What is there now, as if it had not moved.
    pub(super) found: Tree,
    /// What is to be there: the approved version, with git's changes and with the spared files as they are.
    pub(super) wanted: Tree,
    pub(super) except: Vec<String>,
    /// A new skill that waits as a draft, and that these files add to.
    pub(super) adds_to: Option<Digest>,
}

impl Deviation {
    /// `root:path`.
    pub fn name(&self) -> String {
        place_name(&self.root, &self.path)
    }

    /// Whether no file of it is left at its path.
    pub fn is_gone(&self) -> bool {
        self.moved_to.is_some() || has_only_folders(&self.found)
    }

    /// Whether there is a skill at its path, rather than a single file or nothing.
    pub fn is_a_skill(&self) -> bool {
        self.moved_to.is_none() && self.found.could_be_skill(&self.path)
    }

    /// What its writer has done.
    pub fn change(&self) -> ProposedChange {
        if self.moved_to.is_some() {
            ProposedChange::Move
        } else if has_only_folders(&self.found) {
            ProposedChange::Delete
        } else if has_only_folders(&self.wanted) {
            ProposedChange::Create
        } else {
            ProposedChange::Edit
        }
    }

    fn new(root: &str, path: &RelPath, rule: Rule, found: Tree) -> Self {
        Self {
            root: root.into(),
            path: path.clone(),
            rule,
            condition: Condition::Changed,
            approved: None,
            spared: Vec::new(),
            entries: Vec::new(),
            moved_to: None,
            found,
            wanted: Tree::new(),
            except: Vec::new(),
            adds_to: None,
        }
    }
}

/// Whether `entries` can have made any difference to a [`survey`]. It is much quicker than one.
pub fn may_matter(state: &State, entries: &[Entry]) -> bool {
    let table = LockTable::of(state);
    let sets_a_rule = |name: &String| [LOCKS, VERSIONS, REF_PREFIX].iter().any(|prefix| name.starts_with(prefix));
    let is_under_a_rule = |root: &str, path: &RelPath| {
        let mut places = path.ancestors_and_self().chain([RelPath::root()]);
        table.holds(root, path) || places.any(|place| is_blocked(state, root, &place))
    };
    entries.iter().any(|entry| {
        entry.refs.keys().any(sets_a_rule)
            || table.has_lock(&entry.root)
            || entry.changes().iter().any(|change| is_under_a_rule(&entry.root, &change.path))
    })
}

fn is_blocked(state: &State, root: &str, path: &RelPath) -> bool {
    TrustRecord::of(state, &Skill::live(root, path.clone())).is_some_and(|record| record.level == Level::Blocked)
}

/// Compares the recorded roots with their locks and blocks. `pending` are changes that are not recorded yet, oldest first.
pub async fn survey(ledger: &Ledger, state: &State, pending: &[Entry]) -> Result<Vec<Deviation>> {
    let table = LockTable::of(state);
    let mut versions = BTreeMap::<String, Vec<LockedVersion>>::new();
    for version in table.versions() {
        versions.entry(version.root.clone()).or_default().push(version);
    }
    let is_a_block = |saved| TrustRecord::from_ref(saved).level == Level::Blocked;
    let blocks = state.refs(REF_PREFIX).filter(|(_, saved)| is_a_block(saved));
    let roots_with_blocks: BTreeSet<&str> = blocks.filter_map(|(name, _)| Some(name.split_once(':')?.0)).collect();

    let mut deviations = Vec::new();
    for root in ledger.work_tree().roots() {
        let versions = versions.remove(&root).unwrap_or_default();
        let has_rules = !versions.is_empty() || table.has_lock(&root) || roots_with_blocks.contains(root.as_str());
        if !has_rules || ledger.work_tree().has_vanished(&root).await {
            continue;
        }
        let mut tree = state.tree(&root).clone();
        for entry in pending.iter().filter(|entry| entry.root == root) {
            apply(&mut tree, &entry.changes());
        }
        let surveyor = Surveyor { ledger, table: &table, root: &root, tree: &tree, pending };
        deviations.extend(surveyor.survey(&versions).await?);
    }
    Ok(deviations)
}

/// Looks at one root.
struct Surveyor<'a> {
    ledger: &'a Ledger,
    table: &'a LockTable<'a>,
    root: &'a str,
    tree: &'a Tree,
    pending: &'a [Entry],
}

/// A deviation whose history is still to be read.
struct Suspect {
    deviation: Deviation,
    approved: Tree,
}

impl Surveyor<'_> {
    async fn survey(&self, versions: &[LockedVersion]) -> Result<Vec<Deviation>> {
        let mut deviations = Vec::new();
        let mut suspects = Vec::new();
        for version in versions {
            let found = files_at(self.tree, &version.path);
            if Digest::of(self.ledger.list_of_files(self.root, &found)) == version.tree {
                continue;
            }
            let mut deviation = Deviation::new(self.root, &version.path, Rule::Locked, found);
            deviation.approved = Some(version.tree);
            deviation.except = self.table.patterns_for(version);
            match read_tree(self.ledger, &version.tree).await {
                Ok(approved) => suspects.push(Suspect { deviation, approved: files_at(&approved, &version.path) }),
                Err(error) => {
                    deviations.push(Deviation { condition: Condition::Unreadable(error.to_string()), ..deviation })
                }
            }
        }
        for deviation in self.unwanted().await {
            suspects.push(Suspect { deviation, approved: Tree::new() });
        }

        let histories = self.histories(&suspects).await?;
        for (mut suspect, history) in suspects.into_iter().zip(histories) {
            self.follow_move(&mut suspect.deviation, &history).await?;
            deviations.extend(self.judge(suspect, history).await);
        }
        // A locked skill that has moved within a locked root is no new skill there.
        let destinations: BTreeSet<_> = deviations.iter().filter_map(|deviation| deviation.moved_to.clone()).collect();
        deviations.retain(|deviation| !destinations.contains(&deviation.path));
        Ok(deviations)
    }

    /// The blocked skills that are there, and in a locked root whatever has no approved version.
    async fn unwanted(&self) -> Vec<Deviation> {
        let is_root_locked = self.table.has_lock(self.root);
        if self.ledger.work_tree().rules(self.root).is_partial {
            return if is_root_locked { self.new_single_files().await } else { Vec::new() };
        }
        let mut unwanted = Vec::new();
        for skill in self.ledger.skills_in([(&self.root.to_owned(), self.tree)]) {
            let path = &skill.path;
            if is_archived(path) || self.table.holds(self.root, path) {
                continue;
            }
            let rule =
                if is_blocked(self.table.state, self.root, path) { Rule::Blocked } else { Rule::NewInLockedRoot };
            if rule == Rule::NewInLockedRoot && !is_root_locked {
                continue;
            }
            // A `SKILL.md` in a folder of locked skills goes alone.
            let holds_locked_skills = !self.table.versions_below(self.root, path).is_empty();
            let path = if holds_locked_skills { self.tree.manifest_in(path).unwrap_or(path) } else { path };
            if !self.table.holds(self.root, path) && (rule != Rule::Blocked || !holds_locked_skills) {
                unwanted.push(Deviation::new(self.root, path, rule, files_at(self.tree, path)));
            }
        }
        // A skill inside another goes with that one.
        let paths: BTreeSet<_> = unwanted.iter().map(|deviation| deviation.path.clone()).collect();
        unwanted.retain(|deviation| !deviation.path.ancestors().any(|folder| paths.contains(&folder)));
        if is_root_locked {
            unwanted.extend(self.additions_to_new_skills(&paths));
        }
        unwanted
    }

    async fn new_single_files(&self) -> Vec<Deviation> {
        let except = self.table.patterns_of(self.root);
        let top = RelPath::root();
        let nothing = Tree::new();
        let mut spared = Spared::new(self.ledger, self.root, &top, &nothing, &except);
        let mut new = Vec::new();
        for (path, node) in self.tree.without_clutter().iter().filter(|(_, node)| !node.is_dir()) {
            if !self.table.holds(self.root, path) && !spared.has(path, Some(node)).await {
                new.push(Deviation::new(self.root, path, Rule::NewInLockedRoot, files_at(self.tree, path)));
            }
        }
        new
    }

    /// An agent writes a new skill file by file, and its `SKILL.md` has gone into a draft by the time of the next one.
    fn additions_to_new_skills(&self, new_skills: &BTreeSet<RelPath>) -> Vec<Deviation> {
        let mut additions = Vec::new();
        for record in ProposalRecord::all(self.table.state) {
            let Some(proposal) = record.proposal.filter(|proposal| proposal.about.root == self.root) else { continue };
            let Ok(path) = proposal.path.checked() else { continue };
            let found = files_at(self.tree, &path);
            let is_part_of_a_skill = self.table.holds(self.root, &path)
                || !self.table.versions_below(self.root, &path).is_empty()
                || new_skills.iter().any(|skill| skill.is_within(&path) || path.is_within(skill));
            if proposal.about.change == ProposedChange::Create && !has_only_folders(&found) && !is_part_of_a_skill {
                additions.push(Deviation {
                    adds_to: record.held,
                    ..Deviation::new(self.root, &path, Rule::NewInLockedRoot, found)
                });
            }
        }
        additions
    }

    /// For each suspect, the entries that have changed it since it last was as approved, newest first.
    async fn histories(&self, suspects: &[Suspect]) -> Result<Vec<Vec<Entry>>> {
        let mut replays = Vec::new();
        for suspect in suspects {
            let mut replay =
                Replay { spared: self.spared_of(suspect), differing: BTreeSet::new(), entries: Vec::new() };
            replay.step_back(suspect, suspect.deviation.found.diff(&suspect.approved)).await;
            replays.push(replay);
        }
        let by_path: BTreeMap<_, _> = suspects.iter().map(|suspect| &suspect.deviation.path).zip(0..).collect();
        let mut unfinished = replays.iter().filter(|replay| !replay.differing.is_empty()).count();

        let pending = stream::iter(self.pending.iter().rev().cloned().map(Ok));
        let mut entries = pending.chain(self.ledger.history(Filter::default()).await?);
        while unfinished > 0
            && let Some(entry) = entries.try_next().await?
        {
            if entry.root != self.root || entry.imported {
                continue;
            }
            let mut changes_by_suspect = BTreeMap::<usize, Vec<Change>>::new();
            for change in entry.changes() {
                let owner = change.path.ancestors_and_self().chain([RelPath::root()]).find_map(|at| by_path.get(&at));
                if let Some(&index) = owner {
                    changes_by_suspect.entry(index).or_default().push(change);
                }
            }
            for (index, changes) in changes_by_suspect {
                let replay = &mut replays[index];
                if !replay.differing.is_empty() && replay.step_back(&suspects[index], changes).await {
                    replay.entries.push(entry.clone());
                    unfinished -= usize::from(replay.differing.is_empty());
                }
            }
        }
        Ok(replays.into_iter().map(|replay| replay.entries).collect())
    }

    fn spared_of<'s>(&'s self, suspect: &'s Suspect) -> Option<Spared<'s>> {
        let Deviation { path, rule, except, .. } = &suspect.deviation;
        // A skill that is not wanted at all goes whole.
        if *rule == Rule::Locked {
            Some(Spared::new(self.ledger, self.root, path, &suspect.approved, except))
        } else {
            None
        }
    }

    /// `None` if all is as it should be. `history` is newest first.
    async fn judge(&self, suspect: Suspect, history: Vec<Entry>) -> Option<Deviation> {
        let Suspect { mut deviation, approved } = suspect;
        let path = deviation.path.clone();
        let mut allowed = approved.clone();
        for entry in history.iter().rev().filter(|entry| entry.is_by_git()) {
            let changes: Vec<_> = entry.changes().into_iter().filter(|change| change.path.is_within(&path)).collect();
            apply(&mut allowed, &changes);
        }
        deviation.entries = history;
        deviation.entries.retain(|entry| !entry.is_by_git() && entry.action != action::TAKE_BACK);

        if deviation.rule != Rule::Locked {
            let is_all_gits = allowed.diff(&deviation.found).iter().all(only_adds_a_folder);
            deviation.condition = if is_all_gits { Condition::ChangedByGit } else { Condition::Changed };
            deviation.wanted = allowed;
            return Some(deviation);
        }

        let except = deviation.except.clone();
        let mut spared = Spared::new(self.ledger, self.root, &path, &approved, &except);
        for change in approved.diff(&deviation.found) {
            let node = change.after.as_ref().or(change.before.as_ref());
            if !node.is_some_and(Node::is_dir) && spared.has(&change.path, node).await {
                deviation.spared.push(change.path);
            }
        }
        deviation.wanted = spared.with_version(&deviation.found, &allowed).await;
        deviation.condition = if deviation.moved_to.is_some() || spared.differ(&allowed, &deviation.found).await {
            Condition::Changed
        } else if spared.differ(&approved, &deviation.found).await {
            Condition::ChangedByGit
        } else if !deviation.spared.is_empty() {
            Condition::OnlyDataChanged
        } else {
            return None;
        };
        if deviation.condition == Condition::Changed && has_only_folders(&deviation.found) {
            self.bring_back_data(&mut deviation, &mut spared).await;
        }
        Some(deviation)
    }

    /// A skill that has moved within its root is looked at where it is now. `history` is newest first.
    async fn follow_move(&self, deviation: &mut Deviation, history: &[Entry]) -> Result<()> {
        if deviation.rule != Rule::Locked || !has_only_folders(&deviation.found) {
            return Ok(());
        }
        let departure = history.iter().find(|entry| is_about(entry, &deviation.path));
        let Some(departure) = departure.filter(|entry| !entry.is_by_git()) else { return Ok(()) };
        let Some(to) = self.end_of_moves(departure).await? else { return Ok(()) };
        let is_free = !self.table.holds(self.root, &to) && self.table.versions_below(self.root, &to).is_empty();
        let is_apart = !to.is_within(&deviation.path) && !deviation.path.is_within(&to);
        if self.tree.could_be_skill(&to) && is_free && is_apart {
            deviation.found = files_at(self.tree, &to).relocated(&to, &deviation.path);
            deviation.moved_to = Some(to);
        }
        Ok(())
    }

    /// Where the skill that `departure` moved is now, unless it has left the root. Another may have its new place by now.
    async fn end_of_moves(&self, departure: &Entry) -> Result<Option<RelPath>> {
        let destination_of = |entry: &Entry| entry.skill_path(entry.moved_to.as_deref()?);
        let Some(mut place) = destination_of(departure) else { return Ok(None) };
        // One that is not recorded yet has nothing after it.
        if departure.seq.is_none() {
            return Ok(Some(place));
        }
        let history = self.ledger.history(Filter::default()).await?;
        let is_later = |entry: &Entry| future::ready(Ok(entry.seq.is_none() || entry.seq > departure.seq));
        let later: Vec<Entry> = history.try_take_while(is_later).try_collect().await?;
        for entry in later.iter().rev().chain(self.pending).filter(|entry| entry.root == self.root && !entry.imported) {
            let has_left = entry.changes().iter().any(|change| change.path == place && change.after.is_none());
            match destination_of(entry) {
                Some(next) if is_about(entry, &place) => place = next,
                _ if has_left || (is_about(entry, &place) && entry.action == action::DELETE) => return Ok(None),
                _ => {}
            }
        }
        Ok(Some(place))
    }

    /// A skill that was deleted whole comes back with its data as that was last recorded.
    async fn bring_back_data(&self, deviation: &mut Deviation, spared: &mut Spared<'_>) {
        let Some(deletion) = deviation.entries.first() else { return };
        for Change { path, before, .. } in deletion.changes() {
            let is_redacted =
                before.as_ref().and_then(Node::digest).is_some_and(|blob| self.table.state.is_redacted(&blob));
            if path.is_within(&deviation.path) && !is_redacted && spared.has(&path, before.as_ref()).await {
                deviation.wanted.set(&path, before);
            }
        }
        deviation.spared.clear();
    }
}

fn is_about(entry: &Entry, skill: &RelPath) -> bool {
    entry.skill_path(&entry.skill).as_ref() == Some(skill)
}

/// Takes back the entries of one suspect, newest first, until it is as approved.
struct Replay<'a> {
    spared: Option<Spared<'a>>,
    /// The covered paths that were not as approved before the entries so far.
    differing: BTreeSet<RelPath>,
    entries: Vec<Entry>,
}

impl Replay<'_> {
    /// Goes back to before `changes`. Returns whether the lock covers any of them.
    async fn step_back(&mut self, suspect: &Suspect, changes: Vec<Change>) -> bool {
        let covered = match &mut self.spared {
            Some(spared) => spared.covered(changes).await,
            None => changes,
        };
        let has_any = !covered.is_empty();
        for Change { path, before, .. } in covered {
            let approved = suspect.approved.get(&path);
            let is_an_added_folder = approved.is_none() && before.as_ref().is_some_and(Node::is_dir);
            if is_an_added_folder || Node::matches(before.as_ref(), approved) {
                self.differing.remove(&path);
            } else {
                self.differing.insert(path);
            }
        }
        has_any
    }
}
