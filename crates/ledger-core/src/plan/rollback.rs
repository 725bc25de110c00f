//! Decides, path by path, how to take changes back.

use std::collections::{BTreeMap, BTreeSet};

use super::disk::RootOnDisk;
use super::leftovers::{database_group, database_of, side_files_of};
use super::merge::MergeTexts;
use super::omission::{Omission, OmissionReason};
use super::reversal::{Condition, Options, Reversal, is_folder};
use crate::{Change, Conflict, Decision, Error, Node, RelPath, Result, Step, Tree};

/// The steps that carry out `reversals`, which are of one root and newest first, and what those leave undone.
pub(crate) fn plan(
    root: &str,
    reversals: &[&Reversal],
    disk: &RootOnDisk,
    options: &Options,
    texts: &mut MergeTexts,
) -> Result<(Vec<Step>, Vec<Omission>)> {
    let mut planner = Planner {
        disk,
        options,
        texts,
        work: disk.tree.clone(),
        decisions: BTreeMap::new(),
        refused: BTreeMap::new(),
        skipped: BTreeSet::new(),
        mentioned: BTreeMap::new(),
        emptying: BTreeSet::new(),
        emptied: BTreeMap::new(),
        unmade: BTreeSet::new(),
        databases: BTreeMap::new(),
    };
    for reversal in reversals {
        planner.undo(reversal);
    }
    planner.refuse_paths_through_links()?;
    planner.keep_databases_whole();
    planner.mend_structure();
    let steps = planner.steps(root);
    let omissions = planner.unseen_paths(root, reversals, &steps);
    Ok((steps.into_values().collect(), omissions))
}

struct Planner<'a> {
    disk: &'a RootOnDisk,
    options: &'a Options,
    texts: &'a mut MergeTexts,
    /// The root as it will be.
    work: Tree,
    /// Where the plan does more than plainly restore or remove.
    decisions: BTreeMap<RelPath, Decision>,
    refused: BTreeMap<RelPath, (Conflict, Option<Node>)>,
    /// Files that stay as they are, because a merge lacks one of their versions.
    skipped: BTreeSet<RelPath>,
    /// Every path of the reversals, with what the oldest of them found there.
    mentioned: BTreeMap<RelPath, Option<Node>>,
    /// Folders to remove as soon as they are empty.
    emptying: BTreeSet<RelPath>,
    /// The folders that were removed so, in case an older change puts something back in one.
    emptied: BTreeMap<RelPath, Option<Node>>,
    /// Skill folders that the changes created.
    unmade: BTreeSet<RelPath>,
    /// Each part of each database that is touched, as the oldest change to that database found it.
    databases: BTreeMap<RelPath, Option<Node>>,
}

impl Planner<'_> {
    fn undo(&mut self, reversal: &Reversal) {
        let refusal = self.check_conditions(reversal);
        for change in &reversal.changes {
            self.mentioned.insert(change.path.clone(), change.before.clone());
            self.note_database(&change.path, reversal);
        }
        // A folder's mode alone is not worth a conflict of its own, unless there is nothing else.
        let has_files = !reversal.changes.iter().all(is_folder);
        for change in &reversal.changes {
            let old = change.before.as_ref().map(|node| self.with_known_mode(node, &change.path, reversal));
            match &refusal {
                Some(Refusal::Everything(why)) if !(has_files && is_folder(change)) => {
                    self.conflict(&change.path, *why, old)
                }
                Some(Refusal::Returns(skill, why)) if change.path.is_within(skill) && old.is_some() => {
                    self.conflict(&change.path, *why, old);
                }
                _ => self.undo_path(change, old),
            }
        }
        if refusal.is_none() || self.options.force {
            self.fill(reversal);
            self.unmade.extend(reversal.made.iter().cloned());
        }
        let implied = reversal.implied_folders.iter().filter(|folder| self.work.get(folder).is_some_and(Node::is_dir));
        self.emptying.extend(implied.cloned());
        let touched = reversal.changes.iter().flat_map(|change| change.path.ancestors().chain([change.path.clone()]));
        self.remove_if_empty(touched.filter(|folder| self.emptying.contains(folder)).collect());
    }

    /// Force overrides each condition, and clears another skill out of the way.
    fn check_conditions(&mut self, reversal: &Reversal) -> Option<Refusal> {
        for condition in &reversal.conditions {
            match condition {
                Condition::Occupied(folder) if self.options.force => {
                    self.clear(folder, Conflict::OtherSkill);
                    if self.work.get(folder).is_some_and(Node::is_link) {
                        self.conflict(folder, Conflict::OtherSkill, None);
                    }
                }
                Condition::Occupied(_) => return Some(Refusal::Everything(Conflict::OtherSkill)),
                Condition::Vacated(folder) => self.clear(folder, Conflict::AddedSince),
                Condition::Refused(why) if !self.options.force => return Some(Refusal::Everything(*why)),
                Condition::NeedsProof if !self.options.force && !self.has_proof(reversal) => {
                    return Some(Refusal::Everything(Conflict::Unsure));
                }
                Condition::NeedsSkill(skill, why) if !skill.is_root() && self.work.get(skill).is_none() => {
                    return Some(Refusal::Returns(skill.clone(), *why));
                }
                _ => {}
            }
        }
        None
    }

    /// Whether a file of the change is there with one of its two contents.
    fn has_proof(&self, reversal: &Reversal) -> bool {
        reversal.changes.iter().any(|change| {
            let now = self.work.get(&change.path).and_then(Node::digest);
            now.is_some() && [&change.before, &change.after].into_iter().flatten().any(|side| side.digest() == now)
        })
    }

    fn fill(&mut self, reversal: &Reversal) {
        for (path, node) in &reversal.filled {
            let is_blocked = path.ancestors().any(|folder| self.work.get(&folder).is_some_and(|node| !node.is_dir()));
            // A side file that is there now belongs to a later database than the one that left.
            let has_side_file = side_files_of(path).any(|side| self.is_file(&self.work, &side));
            // And a database that has stayed may have moved on from this side file.
            let has_other_database = database_of(path).is_some_and(|database| self.is_file(&self.disk.tree, &database));
            let is_free = self.work.get(path).is_none() && !is_blocked && !self.disk.is_unseen(path);
            if is_free && !has_side_file && !has_other_database {
                self.decide(path, Decision::Fill, Some(node.clone()));
            }
        }
    }

    /// A file that could not be read counts too.
    fn is_file(&self, tree: &Tree, path: &RelPath) -> bool {
        tree.get(path).and_then(Node::digest).is_some() || self.disk.has_unread(path)
    }

    /// For a record without modes: the file's present mode, here or where the change moved it.
    fn with_known_mode(&self, node: &Node, path: &RelPath, reversal: &Reversal) -> Node {
        if node.mode().is_some() || node.digest().is_none() {
            return node.clone();
        }
        let places = [path].into_iter().chain(reversal.mode_sources.get(path));
        let mut present = places.filter_map(|place| self.work.get(place)).filter(|node| node.digest().is_some());
        node.with_mode(present.next().and_then(Node::mode))
    }

    /// Remembers how the database was, if `path` is part of one.
    fn note_database(&mut self, path: &RelPath, reversal: &Reversal) {
        let parts = database_group(path);
        let found = |part: &RelPath| reversal.found.get(part).filter(|node| node.digest().is_some());
        let is_or_was_there = |part: &RelPath| self.is_file(&self.work, part) || found(part).is_some();
        let is_noted = self.databases.contains_key(&parts[0]);
        if is_noted || (parts[1..].iter().any(is_or_was_there) && is_or_was_there(&parts[0])) {
            for part in parts {
                let node = found(&part).cloned();
                self.databases.insert(part, node);
            }
        }
    }

    /// A database with a side file from another moment is corrupt, or loses rows.
    fn keep_databases_whole(&mut self) {
        for (part, wanted) in std::mem::take(&mut self.databases) {
            let is_untouched = |part: &RelPath| self.work.get(part) == self.disk.tree.get(part);
            let planned = self.work.get(&part).filter(|node| node.digest().is_some());
            if database_group(&part).iter().all(is_untouched) {
                continue;
            }
            if self.disk.has_unread(&part) {
                self.refused.insert(part, (Conflict::Database, wanted));
            } else if planned.map(|node| node.with_mode(None)) != wanted.as_ref().map(|node| node.with_mode(None)) {
                self.conflict(&part, Conflict::Database, wanted);
            }
        }
    }

    fn undo_path(&mut self, change: &Change, old: Option<Node>) {
        let Change { path, before, after } = change;
        if self.skipped.contains(path) {
            return;
        }
        let now = self.work.get(path).cloned();
        if before.is_some() {
            self.emptying.remove(path);
        }
        match (before, after, &now) {
            (None, Some(Node::Dir { .. }), Some(Node::Dir { .. })) => _ = self.emptying.insert(path.clone()),
            _ if Node::matches(now.as_ref(), before.as_ref()) => {}
            _ if Node::matches(now.as_ref(), after.as_ref()) => self.work.set(path, old),
            // The folder is back already, and its mode is someone's later choice.
            (Some(Node::Dir { .. }), None, Some(Node::Dir { .. })) => {}
            (Some(before), Some(after), Some(now)) => match self.merge(path, before, after, now) {
                Some(merged) => self.decide(path, Decision::Merge, Some(merged)),
                None if !self.options.force && self.texts.lacks_any([before, after, now]) => {
                    self.work.set(path, self.disk.tree.get(path).cloned());
                    self.skipped.insert(path.clone());
                }
                None => self.conflict(path, Conflict::ChangedSince, old),
            },
            (_, _, None) => self.conflict(path, Conflict::DeletedSince, old),
            _ => self.conflict(path, Conflict::ChangedSince, old),
        }
    }

    /// Merges content and mode apart, so that a later chmod does not stand in the way of an undo.
    fn merge(&mut self, path: &RelPath, before: &Node, after: &Node, now: &Node) -> Option<Node> {
        fn pick<T: PartialEq>(before: T, after: T, now: T) -> Option<T> {
            if now == after { Some(before) } else { (before == after || before == now).then_some(now) }
        }
        let mode = pick(before.mode().or(now.mode()), after.mode().or(now.mode()), now.mode())?;
        let (before, after, now) = (before.digest()?, after.digest()?, now.digest()?);
        let sha256 = pick(before, after, now).or_else(|| self.texts.revert(path, before, after, now))?;
        Some(Node::File { sha256, mode })
    }

    fn decide(&mut self, path: &RelPath, decision: Decision, node: Option<Node>) {
        self.decisions.insert(path.clone(), decision);
        self.work.set(path, node);
    }

    fn conflict(&mut self, path: &RelPath, why: Conflict, old: Option<Node>) {
        if self.options.force {
            self.decide(path, Decision::Force, old);
        } else {
            self.refused.entry(path.clone()).or_insert((why, old));
        }
    }

    /// Removes those of `folders` that are empty, the deepest first.
    fn remove_if_empty(&mut self, folders: BTreeSet<RelPath>) {
        for folder in folders.into_iter().rev() {
            if !self.work.has_children(&folder) && !self.disk.must_keep(&folder) {
                self.emptying.remove(&folder);
                self.emptied.insert(folder.clone(), self.work.get(&folder).cloned());
                self.work.set(&folder, None);
            }
        }
    }

    /// What is in `folder` cannot stay, because the folder or its skill is going.
    fn clear(&mut self, folder: &RelPath, why: Conflict) {
        let rest: Vec<_> = self.work.below(folder).map(|(path, node)| (path.clone(), node.is_dir())).collect();
        let mut folders = BTreeSet::new();
        for (path, is_dir) in rest {
            if is_dir {
                folders.insert(path);
            } else {
                self.conflict(&path, why, None);
            }
        }
        self.emptying.extend(folders.iter().cloned());
        self.remove_if_empty(folders);
    }

    /// Refuses to act on a path that only exists through a link, unless the link is what is restored.
    fn refuse_paths_through_links(&self) -> Result<()> {
        for (path, oldest) in &self.mentioned {
            let link = path.ancestors().find(|folder| self.work.get(folder).is_some_and(Node::is_link));
            let Some(link) = link else { continue };
            let restored = self.mentioned.get(&link).is_some_and(|node| node.as_ref().is_some_and(Node::is_link));
            if !restored || oldest.is_some() {
                return Err(Error::Outside { path: path.to_string(), why: format!("{link} is a symbolic link") });
            }
        }
        Ok(())
    }

    /// Makes the result a real tree again: nothing below a file, and a folder above everything.
    fn mend_structure(&mut self) {
        for (folder, node) in std::mem::take(&mut self.emptied) {
            if self.work.get(&folder).is_none() && self.work.below(&folder).next().is_some() {
                self.work.set(&folder, node);
            }
        }
        for skill in std::mem::take(&mut self.unmade) {
            if !self.work.holds_manifest(&skill) {
                self.clear(&skill, Conflict::AddedSince);
            }
        }
        for Change { path, before, after } in self.disk.tree.diff(&self.work) {
            if before.as_ref().is_some_and(Node::is_dir) && !after.as_ref().is_some_and(Node::is_dir) {
                self.clear(&path, Conflict::AddedSince);
            }
            for folder in path.ancestors() {
                let wanted = Some(Node::Dir { mode: Some(0o755) });
                match self.work.get(&folder) {
                    _ if self.work.get(&path).is_none() => {}
                    None => self
                        .work
                        .set(&folder, self.disk.tree.get(&folder).filter(|node| node.is_dir()).cloned().or(wanted)),
                    Some(Node::Dir { .. }) => {}
                    Some(_) => self.conflict(&folder, Conflict::InTheWay, wanted),
                }
            }
        }
        self.remove_if_empty(self.emptying.clone());
    }

    fn steps(&self, root: &str) -> BTreeMap<RelPath, Step> {
        let mut steps = BTreeMap::new();
        let mut add = |path: RelPath, after: Option<Node>, decision: Decision| {
            let change = Change { before: self.disk.tree.get(&path).cloned(), path: path.clone(), after };
            steps.insert(path, Step { root: root.into(), change, decision });
        };
        for folder in self.emptying.iter().filter(|folder| !self.work.has_children(folder)) {
            add(folder.clone(), self.work.get(folder).cloned(), Decision::KeepFolder);
        }
        for path in &self.skipped {
            add(path.clone(), self.disk.tree.get(path).cloned(), Decision::SkipMissing);
        }
        for (path, (why, old)) in &self.refused {
            add(path.clone(), old.clone(), Decision::Conflict(*why));
        }
        for Change { path, after, .. } in self.disk.tree.diff(&self.work) {
            let replaces_folder = !after.as_ref().is_some_and(Node::is_dir) && self.disk.must_keep(&path);
            let decision = match self.decisions.get(&path) {
                _ if self.disk.is_unseen(&path) || replaces_folder => Decision::Conflict(Conflict::Unrecorded),
                _ if self.refused.contains_key(&path) => continue,
                Some(Decision::Force) => Decision::Force,
                _ if after.is_none() => Decision::Remove,
                Some(decision) => *decision,
                None => Decision::Restore,
            };
            add(path, after, decision);
        }
        steps
    }

    /// A path that could not be read has no step if it was last recorded as it should be. It may be otherwise now.
    fn unseen_paths(&self, root: &str, reversals: &[&Reversal], steps: &BTreeMap<RelPath, Step>) -> Vec<Omission> {
        let mut asked: BTreeSet<_> = self.mentioned.keys().filter(|path| self.disk.is_unseen(path)).collect();
        let mut omissions = Vec::new();
        for part in reversals.iter().flat_map(|reversal| &reversal.exact_paths) {
            for path in self.disk.unseen_within(part) {
                if self.disk.tree.get(path).is_some() {
                    asked.insert(path);
                } else if !self.disk.is_ignored(path) {
                    omissions.push(Omission::new(OmissionReason::NotRecorded, root, path));
                }
            }
        }
        for path in asked.into_iter().filter(|path| !steps.contains_key(*path)) {
            let reason =
                if self.disk.is_ignored(path) { OmissionReason::NotRecorded } else { OmissionReason::Unreadable };
            omissions.push(Omission::new(reason, root, path));
        }
        omissions
    }
}

/// Which paths of a reversal are in conflict, whatever they hold.
enum Refusal {
    Everything(Conflict),
    /// Those that would come back into this skill's folder.
    Returns(RelPath, Conflict),
}
