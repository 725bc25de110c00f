//! Decides, path by path, how to take changes back.
//!
//! The planner starts from a copy of the root as it is, and takes each change back in that copy, newest first. Where a
//! path no longer holds what its change left, it merges or notes a conflict. The steps are then the difference between
//! the root and the copy.

use std::collections::{BTreeMap, BTreeSet};

use super::disk::RootOnDisk;
use super::leftovers::{database_group, database_of, side_files_of};
use super::merge::MergeTexts;
use super::omission::{Omission, OmissionReason};
use super::reversal::{Obstacle, Options, Reversal};
use crate::{Change, Conflict, Decision, Error, Node, RelPath, Result, Step, Tree, is_clutter};

/// What is to be done in one root.
pub(crate) struct RootPlan {
    /// In path order.
    pub(crate) steps: Vec<Step>,
    /// What the steps leave undone.
    pub(crate) omissions: Vec<Omission>,
}

/// Plans `reversals`, which are of one root and newest first. If `texts` then has any to fetch, the plan is not final.
pub(crate) fn plan(
    root: &str,
    reversals: &[&Reversal],
    disk: &RootOnDisk,
    options: &Options,
    texts: &mut MergeTexts,
) -> Result<RootPlan> {
    let mut planner = Planner {
        disk,
        options,
        texts,
        result: disk.tree.clone(),
        decisions: BTreeMap::new(),
        conflicts: BTreeMap::new(),
        skipped: BTreeSet::new(),
        oldest_nodes: BTreeMap::new(),
        remove_when_empty: BTreeSet::new(),
        removed_folders: BTreeMap::new(),
        created_skills: BTreeSet::new(),
        databases: BTreeMap::new(),
    };
    for reversal in reversals {
        planner.take_back(reversal);
    }
    planner.refuse_paths_through_links()?;
    planner.keep_databases_whole();
    planner.mend_structure();
    let steps = planner.steps(root);
    let omissions = planner.unseen_paths(root, reversals, &steps);
    Ok(RootPlan { steps: steps.into_values().collect(), omissions })
}

struct PathConflict {
    why: Conflict,
    /// What force would put there.
    wanted: Option<Node>,
}

struct Planner<'a> {
    disk: &'a RootOnDisk,
    options: &'a Options,
    texts: &'a mut MergeTexts,
    /// The root as it will be.
    result: Tree,
    /// Where the plan does more than plainly restore or remove.
    decisions: BTreeMap<RelPath, Decision>,
    conflicts: BTreeMap<RelPath, PathConflict>,
    /// Files that stay as they are, because a merge lacks one of their versions.
    skipped: BTreeSet<RelPath>,
    /// Every path of the reversals, with what the oldest of them found there.
    oldest_nodes: BTreeMap<RelPath, Option<Node>>,
    /// Folders to remove as soon as they are empty.
    remove_when_empty: BTreeSet<RelPath>,
    /// The folders that were removed for being empty, in case an older change puts something back in one.
    removed_folders: BTreeMap<RelPath, Option<Node>>,
    /// Skill folders that the changes created.
    created_skills: BTreeSet<RelPath>,
    /// Each file of each database that is touched, as the oldest change to that database found it.
    databases: BTreeMap<RelPath, Option<Node>>,
}

impl Planner<'_> {
    fn take_back(&mut self, reversal: &Reversal) {
        let refusal = self.check_obstacles(reversal);
        let changes: Vec<_> = reversal.changes.iter().filter(|change| !self.is_about_clutter(change)).collect();
        for change in &changes {
            self.oldest_nodes.insert(change.path.clone(), change.before.clone());
            self.note_database(&change.path, reversal);
        }

        let has_files = !reversal.changes.iter().all(Change::is_of_a_folder);
        for change in changes {
            let wanted = change.before.as_ref().map(|node| self.with_known_mode(node, &change.path, reversal));
            // A folder is not worth a conflict of its own, unless there is nothing else.
            let is_worth_a_conflict = !(has_files && change.is_of_a_folder());
            match &refusal {
                Some(Refusal::Everything(why)) if is_worth_a_conflict => {
                    self.conflict_or_force(&change.path, *why, wanted)
                }
                Some(Refusal::PathsIn(skill, why)) if change.path.is_within(skill) && wanted.is_some() => {
                    self.conflict_or_force(&change.path, *why, wanted)
                }
                _ => self.take_back_path(change, wanted),
            }
        }
        if refusal.is_none() || self.options.force {
            self.restore_filled_files(reversal);
            self.created_skills.extend(reversal.created_skills.iter().cloned());
        }
        self.remove_folders_emptied_by(reversal);
    }

    /// Clutter that was recorded comes back with its deleted skill. Any other change to it is passed over.
    fn is_about_clutter(&self, change: &Change) -> bool {
        let is_gone_since = change.after.is_some() && self.result.get(&change.path).is_none();
        self.disk.has_clutter(&change.path)
            || (is_gone_since && !change.is_of_a_folder() && is_clutter(change.path.name()))
    }

    fn remove_folders_emptied_by(&mut self, reversal: &Reversal) {
        for folder in &reversal.implied_folders {
            if self.result.has_folder(folder) {
                self.remove_when_empty.insert(folder.clone());
            }
        }
        let touched = reversal.changes.iter().flat_map(|change| change.path.ancestors_and_self());
        let candidates = touched.filter(|folder| self.remove_when_empty.contains(folder)).collect();
        self.remove_if_empty(candidates);
    }

    /// Returns the refusal for the first obstacle that is really in the way, and clears the folders that another skill
    /// has to leave. With force only `NeedsSkill` still gives a refusal, and its paths are then shown as forced.
    fn check_obstacles(&mut self, reversal: &Reversal) -> Option<Refusal> {
        let force = self.options.force;
        for obstacle in &reversal.obstacles {
            match obstacle {
                Obstacle::Occupied(folder) => {
                    if !force {
                        return Some(Refusal::Everything(Conflict::OtherSkill));
                    }
                    self.clear_folder(folder, Conflict::OtherSkill);
                    if self.result.get(folder).is_some_and(Node::is_link) {
                        self.conflict_or_force(folder, Conflict::OtherSkill, None);
                    }
                }
                Obstacle::Vacated(folder) => self.clear_folder(folder, Conflict::AddedSince),
                Obstacle::Refused(why) => {
                    if !force {
                        return Some(Refusal::Everything(*why));
                    }
                }
                Obstacle::NeedsAFileOfTheChange => {
                    if !force && !self.has_a_file_of(reversal) {
                        return Some(Refusal::Everything(Conflict::Unsure));
                    }
                }
                Obstacle::NeedsSkill(skill, why) => {
                    // Clutter may have kept the folder from going with its skill.
                    let is_gone = self.result.within(skill).all(|(_, node)| node.is_dir());
                    if !skill.is_root() && is_gone {
                        return Some(Refusal::PathsIn(skill.clone(), *why));
                    }
                }
            }
        }
        None
    }

    /// Whether a file of the change is there with one of its two contents.
    fn has_a_file_of(&self, reversal: &Reversal) -> bool {
        reversal.changes.iter().any(|change| {
            let now = self.result.digest_at(&change.path);
            now.is_some() && (now == change.old_digest() || now == change.new_digest())
        })
    }

    /// Brings back the files that left a skill shortly before its deletion, where nothing is in their way.
    fn restore_filled_files(&mut self, reversal: &Reversal) {
        for (path, node) in &reversal.filled {
            let is_blocked = path.ancestors().any(|folder| self.result.get(&folder).is_some_and(|node| !node.is_dir()));
            // A side file that is there now belongs to a later database than the one that left.
            let has_side_file = side_files_of(path).any(|side| self.is_file(&self.result, &side));
            // A database that has stayed may have changed since this side file left it.
            let has_other_database = database_of(path).is_some_and(|database| self.is_file(&self.disk.tree, &database));
            let is_free = self.result.get(path).is_none() && !is_blocked && !self.disk.is_unseen(path);
            if is_free && !has_side_file && !has_other_database {
                self.decide(path, Decision::Fill, Some(node.clone()));
            }
        }
    }

    /// Whether `tree` has a file at `path`. One that could not be read counts too.
    fn is_file(&self, tree: &Tree, path: &RelPath) -> bool {
        tree.digest_at(path).is_some() || self.disk.has_unread(path)
    }

    /// For a record without modes: the file's present mode, here or where the change moved it.
    fn with_known_mode(&self, node: &Node, path: &RelPath, reversal: &Reversal) -> Node {
        if node.mode().is_some() || node.digest().is_none() {
            return node.clone();
        }
        let file_at = |path: &RelPath| self.result.get(path).filter(|node| node.digest().is_some());
        let present = file_at(path).or_else(|| file_at(reversal.mode_sources.get(path)?));
        node.with_mode(present.and_then(Node::mode))
    }

    /// Remembers how the database was, if `path` is part of one.
    fn note_database(&mut self, path: &RelPath, reversal: &Reversal) {
        let group = database_group(path);
        let Some((database, side_files)) = group.split_first() else { return };
        let file_before = |path: &RelPath| reversal.files_before.get(path).filter(|node| node.digest().is_some());
        let is_or_was_there = |path: &RelPath| self.is_file(&self.result, path) || file_before(path).is_some();
        // Any file could be a database by its name. It counts as one only if it has or had a side file.
        let is_a_database = self.databases.contains_key(database)
            || (side_files.iter().any(is_or_was_there) && is_or_was_there(database));
        if is_a_database {
            for path in &group {
                self.databases.insert(path.clone(), file_before(path).cloned());
            }
        }
    }

    /// A database with a side file from another moment is corrupt, or loses rows.
    fn keep_databases_whole(&mut self) {
        for (path, wanted) in std::mem::take(&mut self.databases) {
            let is_untouched = |path: &RelPath| self.result.get(path) == self.disk.tree.get(path);
            if database_group(&path).iter().all(is_untouched) {
                continue;
            }
            if self.disk.has_unread(&path) {
                // Not even force replaces a file that could not be read.
                self.conflicts.insert(path, PathConflict { why: Conflict::Database, wanted });
            } else if self.result.digest_at(&path) != wanted.as_ref().and_then(Node::digest) {
                self.conflict_or_force(&path, Conflict::Database, wanted);
            }
        }
    }

    /// `wanted` is what stood there before `change`, with a mode if one can be found.
    fn take_back_path(&mut self, change: &Change, wanted: Option<Node>) {
        let Change { path, before, after } = change;
        if self.skipped.contains(path) {
            return;
        }
        if before.is_some() {
            self.remove_when_empty.remove(path);
        }
        let now = self.result.get(path).cloned();

        let is_dir = |node: &Option<Node>| node.as_ref().is_some_and(Node::is_dir);
        if before.is_none() && is_dir(after) && is_dir(&now) {
            // The change created this folder. Others may have put files in it since.
            self.remove_when_empty.insert(path.clone());
            return;
        }
        let is_already_undone = Node::matches(now.as_ref(), before.as_ref());
        if is_already_undone {
            return;
        }
        let is_as_the_change_left_it = Node::matches(now.as_ref(), after.as_ref());
        if is_as_the_change_left_it {
            self.result.set(path, wanted);
            return;
        }
        match (before, after, &now) {
            // The folder is back already, and its mode is someone's later choice.
            (Some(Node::Dir { .. }), None, Some(Node::Dir { .. })) => {}
            (Some(before), Some(after), Some(now)) => {
                self.take_back_under_later_edits(path, before, after, now, wanted)
            }
            (_, _, Some(_)) => self.conflict_or_force(path, Conflict::ChangedSince, wanted),
            (_, _, None) => self.conflict_or_force(path, Conflict::DeletedSince, wanted),
        }
    }

    fn take_back_under_later_edits(
        &mut self,
        path: &RelPath,
        before: &Node,
        after: &Node,
        now: &Node,
        wanted: Option<Node>,
    ) {
        if let Some(merged) = self.merge(path, before, after, now) {
            self.decide(path, Decision::Merge, Some(merged));
        } else if !self.options.force && self.texts.is_any_lost([before, after, now]) {
            self.result.set(path, self.disk.tree.get(path).cloned());
            self.skipped.insert(path.clone());
        } else {
            self.conflict_or_force(path, Conflict::ChangedSince, wanted);
        }
    }

    /// Merges content and mode apart, so that a later chmod does not stand in the way of an undo.
    fn merge(&mut self, path: &RelPath, before: &Node, after: &Node, now: &Node) -> Option<Node> {
        let mode = revert_value(before.mode().or(now.mode()), after.mode().or(now.mode()), now.mode())?;
        let before = before.digest()?;
        let after = after.digest()?;
        let now = now.digest()?;
        let sha256 = match revert_value(before, after, now) {
            Some(digest) => digest,
            None => self.texts.revert(path, before, after, now)?,
        };
        Some(Node::File { sha256, mode })
    }

    fn decide(&mut self, path: &RelPath, decision: Decision, node: Option<Node>) {
        self.decisions.insert(path.clone(), decision);
        self.result.set(path, node);
    }

    /// Notes a conflict at `path`, or with force puts `wanted` there.
    fn conflict_or_force(&mut self, path: &RelPath, why: Conflict, wanted: Option<Node>) {
        if self.options.force {
            self.decide(path, Decision::Force, wanted);
        } else {
            self.conflicts.entry(path.clone()).or_insert(PathConflict { why, wanted });
        }
    }

    /// Removes those of `folders` that are empty, the deepest first.
    fn remove_if_empty(&mut self, folders: BTreeSet<RelPath>) {
        for folder in folders.into_iter().rev() {
            if !self.result.has_children(&folder) && !self.disk.must_keep(&folder) {
                self.remove_when_empty.remove(&folder);
                self.removed_folders.insert(folder.clone(), self.result.get(&folder).cloned());
                self.result.set(&folder, None);
            }
        }
    }

    /// What is in `folder` cannot stay, because the folder or its skill is going.
    fn clear_folder(&mut self, folder: &RelPath, why: Conflict) {
        let contents: Tree = self.result.below(folder).collect();
        let mut folders = BTreeSet::new();
        for (path, node) in contents.iter() {
            if node.is_dir() {
                folders.insert(path.clone());
            } else if !self.disk.has_clutter(path) {
                self.conflict_or_force(path, why, None);
            }
        }
        self.remove_when_empty.extend(folders.iter().cloned());
        self.remove_if_empty(folders);
    }

    /// Refuses to act on a path that only exists through a link, unless the link is what is restored.
    fn refuse_paths_through_links(&self) -> Result<()> {
        for (path, oldest) in &self.oldest_nodes {
            let link = path.ancestors().find(|folder| self.result.get(folder).is_some_and(Node::is_link));
            let Some(link) = link else { continue };
            let is_link_restored = matches!(self.oldest_nodes.get(&link), Some(Some(Node::Link { .. })));
            let must_exist_below_it = oldest.is_some();
            if !is_link_restored || must_exist_below_it {
                return Err(Error::Outside { path: path.to_string(), why: format!("{link} is a symbolic link") });
            }
        }
        Ok(())
    }

    /// Makes the result a real tree again: nothing below a file, and a folder above everything.
    fn mend_structure(&mut self) {
        // An older change may have put something back into a folder that a newer one had emptied.
        for (folder, node) in std::mem::take(&mut self.removed_folders) {
            if self.result.get(&folder).is_none() && self.result.has_children(&folder) {
                self.result.set(&folder, node);
            }
        }
        // Files that were added to a skill later cannot stay once its creation is undone.
        for skill in std::mem::take(&mut self.created_skills) {
            if !self.result.holds_manifest(&skill) {
                self.clear_folder(&skill, Conflict::AddedSince);
            }
        }
        for change in self.disk.tree.diff(&self.result) {
            if change.removes_a_folder() {
                self.clear_folder(&change.path, Conflict::AddedSince);
            }
            if self.result.get(&change.path).is_some() {
                self.ensure_folders_above(&change.path);
            }
        }
        self.remove_if_empty(self.remove_when_empty.clone());
    }

    fn ensure_folders_above(&mut self, path: &RelPath) {
        for folder in path.ancestors() {
            match self.result.get(&folder) {
                Some(Node::Dir { .. }) => {}
                Some(_) => self.conflict_or_force(&folder, Conflict::InTheWay, Some(Node::NEW_FOLDER)),
                None => {
                    let on_disk = self.disk.tree.get(&folder).filter(|node| node.is_dir());
                    self.result.set(&folder, Some(on_disk.cloned().unwrap_or(Node::NEW_FOLDER)));
                }
            }
        }
    }

    /// A path gets one step. A later loop here overrules an earlier one.
    fn steps(&self, root: &str) -> BTreeMap<RelPath, Step> {
        let mut steps = BTreeMap::new();
        let mut add = |path: RelPath, after: Option<Node>, decision: Decision| {
            let change = Change { before: self.disk.tree.get(&path).cloned(), path: path.clone(), after };
            steps.insert(path, Step { root: root.into(), change, decision });
        };
        for folder in self.remove_when_empty.iter().filter(|folder| !self.result.has_children(folder)) {
            add(folder.clone(), self.result.get(folder).cloned(), Decision::KeepFolder);
        }
        for path in &self.skipped {
            add(path.clone(), self.disk.tree.get(path).cloned(), Decision::SkipMissing);
        }
        for (path, PathConflict { why, wanted }) in &self.conflicts {
            add(path.clone(), wanted.clone(), Decision::Conflict(*why));
        }
        for Change { path, after, .. } in self.disk.tree.diff(&self.result) {
            let removes_kept_folder = !after.as_ref().is_some_and(Node::is_dir) && self.disk.must_keep(&path);
            if self.disk.is_unseen(&path) || removes_kept_folder {
                add(path, after, Decision::Conflict(Conflict::Unrecorded));
            } else if !self.conflicts.contains_key(&path) {
                let decision = match (self.decisions.get(&path), &after) {
                    (Some(Decision::Force), _) => Decision::Force,
                    (_, None) => Decision::Remove,
                    (Some(decision), Some(_)) => *decision,
                    (None, Some(_)) => Decision::Restore,
                };
                add(path, after, decision);
            }
        }
        steps
    }

    /// A path that could not be read has no step if it was last recorded as it should be. It may be otherwise now.
    fn unseen_paths(&self, root: &str, reversals: &[&Reversal], steps: &BTreeMap<RelPath, Step>) -> Vec<Omission> {
        let mut asked: BTreeSet<_> = self.oldest_nodes.keys().filter(|path| self.disk.is_unseen(path)).collect();
        let mut omissions = Vec::new();
        for folder in reversals.iter().flat_map(|reversal| &reversal.rewound_paths) {
            for path in self.disk.unseen_within(folder).filter(|path| !self.disk.has_clutter(path)) {
                if self.disk.tree.get(path).is_some() {
                    asked.insert(path);
                } else if !self.disk.is_ignored(path) {
                    omissions.push(Omission::new(OmissionReason::NotRecorded, root, path));
                }
            }
        }
        for path in asked.into_iter().filter(|path| !steps.contains_key(*path)) {
            omissions.push(Omission::new(self.disk.why_unseen(path), root, path));
        }
        omissions
    }
}

/// `now` without the change from `before` to `after`, for a value that cannot be merged in parts. `None` if that
/// change and a later one both changed it, to different values.
fn revert_value<T: PartialEq>(before: T, after: T, now: T) -> Option<T> {
    if now == after {
        Some(before)
    } else if before == after || before == now {
        Some(now)
    } else {
        None
    }
}

/// Which paths of a reversal are in conflict, whatever they hold.
enum Refusal {
    Everything(Conflict),
    /// Those that would come back into this skill's folder.
    PathsIn(RelPath, Conflict),
}
