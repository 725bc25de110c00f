//! Decides, path by path, how to take entries back.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::disk::Disk;
pub(crate) use super::merge::Texts;
use crate::skill::{MANIFEST, manifest_of};
use crate::{Change, Digest, Entry, Error, Node, Ref, RelPath, Result, Tree};

/// Why a path cannot simply be put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflict {
    /// It changed again, and the two changes cannot be merged.
    ChangedSince,
    /// It was deleted or moved.
    DeletedSince,
    /// It came later, and would be left without its skill or its folder.
    AddedSince,
    /// Its skill is no longer at that path.
    SkillGone,
    /// A file stands where a folder is needed.
    InTheWay,
    /// Something there was never recorded. Not even force overwrites that.
    Unrecorded,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChangedSince => "changed since, and the changes cannot be merged",
            Self::DeletedSince => "deleted or moved since",
            Self::AddedSince => "added since, and would be left without its skill or folder",
            Self::SkillGone => "its skill was deleted or moved since; restore that first",
            Self::InTheWay => "a file stands where a folder is needed",
            Self::Unrecorded => "something ignored or unreadable is there; move it away first",
        })
    }
}

/// What a plan does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Put back what was there.
    Restore,
    /// Write what an [`Amendment`](crate::Amendment) brings.
    Write,
    /// Take away what was not there.
    Remove,
    /// Take the change out and keep later edits.
    Merge,
    /// Bring back a file that left its skill just before the skill was deleted.
    Fill,
    /// Take the old version in spite of a conflict.
    Force,
    /// Leave a folder, because it holds something that is not recorded.
    KeepFolder,
    /// Leave a file as it is, because its old content is lost or redacted.
    SkipMissing,
    /// Refuse the whole plan.
    Conflict(Conflict),
}

/// One path of a [`Plan`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The name of the root.
    pub root: String,
    /// From what is there now to what is wanted.
    pub change: Change,
    /// How that was decided.
    pub decision: Decision,
}

/// Everything that an undo would do. Paths that are already as they should be are not listed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The entries taken back, newest first. Those without a `seq` may stand for changes that are
    /// not recorded yet.
    pub targets: Vec<Entry>,
    /// The paths, by root and path.
    pub steps: Vec<Step>,
    /// The refs that are set, or with `None` removed, along with them.
    pub refs: BTreeMap<String, Option<Ref>>,
}

impl Plan {
    /// The steps that refuse the plan.
    pub fn conflicts(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| matches!(step.decision, Decision::Conflict(_)))
    }

    /// Whether everything is already as it should be.
    pub fn is_empty(&self) -> bool {
        self.refs.is_empty()
            && self.steps.iter().all(|step| matches!(step.decision, Decision::KeepFolder | Decision::SkipMissing))
    }

    /// Equal for two plans that do the same. See [`Undo::expecting`](crate::Undo::expecting).
    pub fn fingerprint(&self) -> Digest {
        let sides = |step: &Step| {
            let Change { path, before, after } = &step.change;
            [before, after].map(|node| node.clone().map(|node| crate::Item::new(path, node)))
        };
        let steps: Vec<_> = self.steps.iter().map(|step| (&step.root, sides(step))).collect();
        Digest::of(serde_json::to_vec(&(steps, &self.refs)).unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) force: bool,
    pub(crate) exact: bool,
    /// Empty for all. Each is relative to the root or to the entry's skill.
    pub(crate) paths: Vec<RelPath>,
}

impl Options {
    pub(crate) fn selects(&self, entry: &Entry, path: &RelPath) -> bool {
        let skills = || entry.skill_names().filter_map(|name| entry.skill_path(name));
        let within =
            |wanted: &RelPath| path.is_within(wanted) || skills().any(|skill| path.is_within(&skill.append(wanted)));
        self.paths.is_empty() || self.paths.iter().any(within)
    }
}

/// The steps that undo `entries`, which are of one root and newest first.
pub(crate) fn plan(
    root: &str,
    entries: &[&Entry],
    disk: &Disk,
    options: &Options,
    texts: &mut Texts,
) -> Result<Vec<Step>> {
    let mut planner = Planner {
        disk,
        options,
        texts,
        work: disk.tree.clone(),
        decisions: BTreeMap::new(),
        refused: BTreeMap::new(),
        mentioned: BTreeMap::new(),
        emptying: BTreeSet::new(),
        unmade: BTreeSet::new(),
    };
    for entry in entries {
        planner.undo(entry)?;
    }
    planner.finish(root)
}

struct Planner<'a> {
    disk: &'a Disk,
    options: &'a Options,
    texts: &'a mut Texts,
    /// The root as it will be.
    work: Tree,
    /// Where the plan does more than plainly restore or remove.
    decisions: BTreeMap<RelPath, Decision>,
    refused: BTreeMap<RelPath, (Conflict, Option<Node>)>,
    /// Every path of the entries, with what the oldest of them found there.
    mentioned: BTreeMap<RelPath, Option<Node>>,
    /// Folders to remove as soon as they are empty.
    emptying: BTreeSet<RelPath>,
    /// Skill folders that the entries created.
    unmade: BTreeSet<RelPath>,
}

impl Planner<'_> {
    fn undo(&mut self, entry: &Entry) -> Result<()> {
        let mut filled = Vec::new();
        for item in entry.items() {
            let (path, node) = item.checked()?;
            if item.filled && !self.options.exact {
                filled.push((path, node));
            }
        }
        let mut changes = entry.changes();
        if !self.options.paths.is_empty() {
            let all = changes.iter().map(|change| &change.path).chain(filled.iter().map(|(path, _)| path));
            let chosen: BTreeSet<_> = all.filter(|path| self.options.selects(entry, path)).cloned().collect();
            let above: BTreeSet<_> = chosen.iter().flat_map(RelPath::ancestors).collect();
            changes.retain(|change| chosen.contains(&change.path) || above.contains(&change.path));
            filled.retain(|(path, _)| chosen.contains(path) || above.contains(path));
        }
        let orphaned = entry.skill_path(&entry.skill).filter(|skill| {
            let manifest = manifest_of(skill);
            let brings_it_back = |item: &crate::Item| item.path == manifest || item.path == skill.as_bytes();
            !entry.imported
                && !skill.is_root()
                && self.work.get(skill).is_none()
                && (entry.after.iter().any(brings_it_back) || !entry.before.iter().any(brings_it_back))
        });
        for change in &changes {
            self.mentioned.insert(change.path.clone(), change.before.clone());
            let old = change.before.as_ref().map(|node| self.with_known_mode(node, change, &changes));
            match &orphaned {
                Some(skill) if change.path.is_within(skill) && old.is_some() => {
                    self.conflict(&change.path, Conflict::SkillGone, old);
                }
                _ => self.undo_path(change, old),
            }
            if change.before.is_none() && change.after.as_ref().is_some_and(|node| !node.is_dir()) {
                self.note_folders_made_for(entry, change, &changes);
            }
        }
        for (path, node) in filled {
            let blocked = path.ancestors().any(|folder| self.work.get(&folder).is_some_and(|node| !node.is_dir()));
            if self.work.get(&path).is_none() && !blocked && !self.disk.is_unseen(&path) {
                self.decide(&path, Decision::Fill, Some(node.clone()));
            }
        }
        self.remove_empty_folders();
        Ok(())
    }

    /// For a record without modes: the file's present mode, here or where the entry moved it.
    fn with_known_mode(&self, node: &Node, change: &Change, all: &[Change]) -> Node {
        if node.mode().is_some() || node.digest().is_none() {
            return node.clone();
        }
        let copies = all.iter().filter(|other| other.after.as_ref().and_then(Node::digest) == node.digest());
        let places = [change].into_iter().chain(copies.filter(|other| other.path.name() == change.path.name()));
        let mut present = places.filter_map(|place| self.work.get(&place.path)).filter(|node| node.digest().is_some());
        node.with_mode(present.next().and_then(Node::mode))
    }

    fn note_folders_made_for(&mut self, entry: &Entry, added: &Change, all: &[Change]) {
        // A writer that keeps no modes lists no folders either.
        let lists_folders = added.after.as_ref().is_some_and(|node| node.is_link() || node.mode().is_some());
        if !lists_folders {
            self.emptying
                .extend(added.path.ancestors().filter(|folder| self.work.get(folder).is_some_and(Node::is_dir)));
        }
        let folder = added.path.parent();
        let name = folder.to_lossy();
        if added.path.name() == MANIFEST.as_bytes()
            && entry
                .skill_names()
                .any(|skill| skill == name || (entry.imported && skill == crate::skill::last_segment(&name)))
            && (!lists_folders || all.iter().any(|other| other.path == folder && other.before.is_none()))
            && self.options.paths.is_empty()
        {
            self.unmade.insert(folder);
        }
    }

    fn undo_path(&mut self, change: &Change, old: Option<Node>) {
        let Change { path, before, after } = change;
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

    fn remove_empty_folders(&mut self) {
        for folder in std::mem::take(&mut self.emptying).into_iter().rev() {
            if self.work.has_children(&folder) || self.disk.hides_below(&folder) {
                self.emptying.insert(folder);
            } else {
                self.work.set(&folder, None);
            }
        }
    }

    /// What came later in `folder` cannot stay, because the folder or its skill is going.
    fn clear(&mut self, folder: &RelPath) {
        let rest: Vec<_> = self.work.below(folder).map(|(path, node)| (path.clone(), node.is_dir())).collect();
        for (path, is_dir) in rest {
            if is_dir {
                self.emptying.insert(path);
            } else {
                self.conflict(&path, Conflict::AddedSince, None);
            }
        }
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
        for skill in std::mem::take(&mut self.unmade) {
            if !self.work.holds_manifest(&skill) {
                self.clear(&skill);
            }
        }
        for Change { path, before, after } in self.disk.tree.diff(&self.work) {
            if before.as_ref().is_some_and(Node::is_dir) && !after.as_ref().is_some_and(Node::is_dir) {
                self.clear(&path);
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
        self.remove_empty_folders();
    }

    fn finish(mut self, root: &str) -> Result<Vec<Step>> {
        self.refuse_paths_through_links()?;
        self.mend_structure();
        let mut steps = BTreeMap::new();
        let mut add = |path: RelPath, after: Option<Node>, decision: Decision| {
            let change = Change { before: self.disk.tree.get(&path).cloned(), path: path.clone(), after };
            steps.insert(path, Step { root: root.into(), change, decision });
        };
        for folder in self.emptying.iter().filter(|folder| !self.work.has_children(folder)) {
            add(folder.clone(), self.work.get(folder).cloned(), Decision::KeepFolder);
        }
        for (path, (why, old)) in &self.refused {
            add(path.clone(), old.clone(), Decision::Conflict(*why));
        }
        for Change { path, after, .. } in self.disk.tree.diff(&self.work) {
            let replaces_folder = !after.as_ref().is_some_and(Node::is_dir) && self.disk.hides_below(&path);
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
        Ok(steps.into_values().collect())
    }
}
