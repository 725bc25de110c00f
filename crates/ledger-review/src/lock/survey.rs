//! Finds what is other than the locks and the blocks want it, and works out what is to be there instead.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, Entry, Ledger, Node, RelPath, Result, Skill, State, Tree, database_of, is_archived};

use super::deviation::{Condition, Deviation, Rule};
use super::history::{RootHistory, SinceApproval, Trace, is_to_be_taken_back, place_left_by};
use super::redacted::{is_redacted, leave_redacted_files};
use super::spared::{Spared, apply, only_adds_a_folder};
use super::table::{LOCKS, LockTable, LockedVersion, VERSIONS};
use super::{files_at, has_only_folders, is_lockable, read_tree};
use crate::trust::labels::Level;
use crate::trust::proposal::{ProposedChange, drafts_that_are_proposals};
use crate::trust::record::{REF_PREFIX, TrustRecord};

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
            deviation.is_lockable = is_lockable(self.ledger, self.root, &version.path, &deviation.found);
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

        let histories = self.histories_of(&suspects).await?;
        let ends_of_moves = self.ends_of_moves(&suspects, &histories).await?;
        for (mut suspect, history) in suspects.into_iter().zip(histories) {
            if let Some(to) = ends_of_moves.get(&suspect.deviation.path) {
                self.follow_move(&mut suspect.deviation, to);
            }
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
        for record in drafts_that_are_proposals(self.table.state) {
            let Some(proposal) = record.proposal.filter(|proposal| proposal.about.root == self.root) else { continue };
            let Ok(path) = proposal.path.checked() else { continue };
            let found = files_at(self.tree, &path);
            let is_part_of_a_skill = self.table.holds(self.root, &path)
                || !self.table.versions_below(self.root, &path).is_empty()
                || new_skills.iter().any(|skill| skill.is_within(&path) || path.is_within(skill));
            if proposal.about.change == ProposedChange::Create && !has_only_folders(&found) && !is_part_of_a_skill {
                additions.push(Deviation {
                    adds_to_a_draft: true,
                    ..Deviation::new(self.root, &path, Rule::NewInLockedRoot, found)
                });
            }
        }
        additions
    }

    fn history(&self) -> RootHistory<'_> {
        RootHistory { ledger: self.ledger, root: self.root, pending: self.pending }
    }

    async fn histories_of(&self, suspects: &[Suspect]) -> Result<Vec<SinceApproval>> {
        let mut traces = Vec::new();
        for Suspect { deviation, approved } in suspects {
            // A skill that is not wanted at all goes whole.
            let spared = match deviation.rule {
                Rule::Locked => Some(Spared::new(self.ledger, self.root, &deviation.path, approved, &deviation.except)),
                Rule::NewInLockedRoot | Rule::Blocked => None,
            };
            traces.push(Trace::new(&deviation.path, &deviation.found, approved, spared).await);
        }
        self.history().follow(traces).await
    }

    /// By its own path, where each locked skill is that has been moved within the root, and not by git.
    async fn ends_of_moves(
        &self,
        suspects: &[Suspect],
        histories: &[SinceApproval],
    ) -> Result<BTreeMap<RelPath, RelPath>> {
        let mut moves = Vec::new();
        for (Suspect { deviation, .. }, history) in suspects.iter().zip(histories) {
            if deviation.rule == Rule::Locked && has_only_folders(&deviation.found) {
                // A later one may be that of another skill, which had taken the place.
                let departure =
                    history.entries.iter().rfind(|entry| place_left_by(entry).as_ref() == Some(&deviation.path));
                moves.extend(departure.filter(|entry| entry.moved_to.is_some() && !entry.is_by_git()));
            }
        }
        self.history().ends_of(&moves).await
    }

    /// `None` if all is as it should be.
    async fn judge(&self, suspect: Suspect, history: SinceApproval) -> Option<Deviation> {
        let Suspect { mut deviation, approved } = suspect;
        let path = deviation.path.clone();
        let mut allowed = approved.clone();
        for entry in history.entries.iter().rev().filter(|entry| entry.is_by_git()) {
            let changes: Vec<_> = entry.changes().into_iter().filter(|change| change.path.is_within(&path)).collect();
            apply(&mut allowed, &changes);
        }
        deviation.entries = history.entries;
        deviation.entries.retain(is_to_be_taken_back);

        if deviation.rule != Rule::Locked {
            let is_all_gits = allowed.diff(&deviation.found).iter().all(only_adds_a_folder);
            deviation.condition = if is_all_gits { Condition::ChangedByGit } else { Condition::Changed };
            deviation.wanted = allowed;
            leave_redacted_files(self.table.state, &mut deviation);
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
        if deviation.condition == Condition::Changed {
            self.bring_back_data(&mut deviation, &history.deleted_data);
        }
        leave_redacted_files(self.table.state, &mut deviation);
        leave_data_behind(&mut deviation, &mut spared).await;
        Some(deviation)
    }

    /// A skill that has moved is looked at where it is now.
    fn follow_move(&self, deviation: &mut Deviation, to: &RelPath) {
        let is_free = !self.table.holds(self.root, to) && self.table.versions_below(self.root, to).is_empty();
        let is_apart = !to.is_within(&deviation.path) && !deviation.path.is_within(to);
        if self.tree.could_be_skill(to) && is_free && is_apart {
            deviation.found = files_at(self.tree, to).relocated(to, &deviation.path);
            deviation.moved_to = Some(to.clone());
        }
    }

    /// Data that went with the very change that is taken back returns as it was last recorded. A side file never returns
    /// to a database that is there, which has gone on without it.
    fn bring_back_data(&self, deviation: &mut Deviation, deleted_data: &Tree) {
        let mut has_returned = BTreeSet::new();
        for (path, node) in deleted_data.iter() {
            let is_gone = |path: &RelPath| deviation.found.get(path).is_none();
            let can_return = is_gone(path)
                && database_of(path).is_none_or(|database| is_gone(&database))
                && !is_redacted(self.table.state, node)
                && path.ancestors().all(|folder| deviation.wanted.get(&folder).is_none_or(Node::is_dir));
            if can_return {
                deviation.wanted.set(path, Some(node.clone()));
                has_returned.insert(path);
            }
        }
        deviation.spared.retain(|path| !has_returned.contains(path));
    }
}

/// Data that stays where its skill has moved is not wanted at the old path too.
async fn leave_data_behind(deviation: &mut Deviation, spared: &mut Spared<'_>) {
    for (path, node) in deviation.staying.iter().filter(|(_, node)| !node.is_dir()) {
        if spared.has(path, Some(node)).await {
            deviation.wanted.set(path, None);
        }
    }
}
