//! The fold of checkpoint and entries: what the ledger believes is on disk.

use std::collections::{BTreeMap, BTreeSet};

use crate::action::Meaning;
use crate::copy_on_write::CopyOnWrite;
use crate::deleted::Deleted;
use crate::identity::{Place, Resemblance};
use crate::lazy::Lazy;
use crate::plan::split::join;
use crate::skill::{is_archived, manifest_of, name_before_archiving};
use crate::{Change, Digest, Entry, Node, Ref, RelPath, Skill, Tree, action};

/// Under this prefix, a ref marks each blob that was erased on purpose.
pub(crate) const REDACTED: &str = "redacted/";

/// Each root's tree, each deleted skill's last whole version, and the refs. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(crate) trees: CopyOnWrite<BTreeMap<String, Tree>>,
    /// The entry that deleted each skill, with what it left behind added to `before` as filled. It
    /// stays while another skill has the name, until that one is deleted too.
    pub(crate) deleted: CopyOnWrite<Deleted>,
    pub(crate) refs: CopyOnWrite<BTreeMap<String, Lazy<Ref>>>,
    /// By `root:path`, the digest that each skill had in its root's baseline.
    pub(crate) first_seen: CopyOnWrite<BTreeMap<String, Digest>>,
    pub(crate) seq: u64,
    /// The digest of the line that `seq` belongs to.
    pub(crate) hash: Option<Digest>,
    pub(crate) ts: String,
}

impl State {
    /// The `seq` of the last entry folded in, or 0.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    /// Every root that was ever recorded, with its tree.
    pub fn trees(&self) -> impl Iterator<Item = (&str, &Tree)> {
        self.trees.iter().map(|(root, tree)| (root.as_str(), tree))
    }

    /// The tree of `root`, which is empty if it was never recorded.
    pub fn tree(&self, root: &str) -> &Tree {
        static EMPTY: Tree = Tree::new();
        self.trees.get(root).unwrap_or(&EMPTY)
    }

    /// The ref called `name`.
    pub fn get_ref(&self, name: &str) -> Option<&Ref> {
        self.refs.get(name).map(|kept| &**kept)
    }

    /// The refs whose names start with `prefix`, each with the rest of its name.
    pub fn refs<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Ref)> {
        self.refs
            .range(prefix.to_owned()..)
            .map_while(move |(name, value)| Some((name.strip_prefix(prefix)?, &**value)))
    }

    /// The [`Tree::skill_digest`] that `skill` had when its root was first recorded, if it was there.
    pub fn first_seen(&self, skill: &Skill) -> Option<Digest> {
        self.first_seen.get(&skill.full_name()).copied()
    }

    /// The blobs that were erased on purpose.
    pub fn redacted(&self) -> BTreeSet<Digest> {
        self.refs(REDACTED).filter_map(|(name, _)| name.parse().ok()).collect()
    }

    pub(crate) fn refuse_redacted(&self, content: &[u8], path: &RelPath) -> crate::Result<()> {
        let digest = Digest::of(content);
        (!self.is_redacted(&digest))
            .then_some(())
            .ok_or_else(|| crate::Error::Redacted { digest, path: path.to_string() })
    }

    /// Whether this blob was erased on purpose.
    pub fn is_redacted(&self, digest: &Digest) -> bool {
        self.refs.contains_key(&format!("{REDACTED}{digest}"))
    }

    /// The entry that deleted `skill`, with the skill's last whole version in `before`.
    pub fn deletion(&self, skill: &Skill) -> Option<&Entry> {
        let entry = self.deleted.get(&skill.root, &skill.path)?;
        // An archived copy may answer to a name that another skill has had since, and has moved on from.
        let is_of_another = skill.archived_at.is_some() && entry.left_for().is_some();
        if is_of_another || self.tree(&skill.root).is_skill(&skill.path) { None } else { Some(entry) }
    }

    /// Also those of skills whose name another skill has now.
    pub(crate) fn deletions(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.deleted.iter().map(|(_, entry)| &**entry)
    }

    /// Live and deleted skills, by root and path. An archived skill counts as deleted.
    pub fn skills(&self) -> Vec<Skill> {
        let mut skills = BTreeMap::new();
        let mut claimed = BTreeSet::new();
        for ((root, path), entry) in self.deleted.iter().filter(|(_, entry)| entry.left_for().is_none()) {
            let copy = entry.moved_to.as_deref().and_then(|name| entry.skill_path(name));
            claimed.extend(copy.clone().map(|copy| (root.clone(), copy)));
            let archived_at = copy.filter(|copy| self.tree(root).is_skill(copy));
            skills.insert(
                (root.clone(), path.clone()),
                Skill { deleted: true, archived_at, ..Skill::live(root, path.clone()) },
            );
        }
        for (root, tree) in self.trees.iter() {
            let (archived, live): (Vec<_>, Vec<_>) = tree.skills().into_iter().partition(is_archived);
            skills.extend(live.into_iter().map(|path| ((root.clone(), path.clone()), Skill::live(root, path))));
            // Archived before the ledger saw it: the newest copy answers to the plain name.
            for copy in archived.into_iter().rev().filter(|copy| !claimed.contains(&(root.clone(), copy.clone()))) {
                let plain = RelPath::new(name_before_archiving(&copy)).ok();
                let free = plain.filter(|path| !skills.contains_key(&(root.clone(), path.clone())));
                let skill = Skill::live(root, free.unwrap_or(copy.clone()));
                skills.insert(
                    (root.clone(), skill.path.clone()),
                    Skill { deleted: true, archived_at: Some(copy), ..skill },
                );
            }
        }
        skills.into_iter().filter(|(key, _)| !claimed.contains(key)).map(|(_, skill)| skill).collect()
    }

    /// A digest of each live skill's contents, by path, or by `root:path` where that is needed. It
    /// leaves out every mode bit but "executable", since those differ between machines for no reason.
    pub fn skill_versions(&self) -> BTreeMap<String, Digest> {
        let mut by_path = BTreeMap::<RelPath, Vec<Skill>>::new();
        for skill in self.skills().into_iter().filter(|skill| !skill.deleted) {
            by_path.entry(skill.path.clone()).or_default().push(skill);
        }
        let version = |skill: &Skill, is_alone: bool| {
            let files = self.tree(&skill.root).within(&skill.path).filter(|(_, node)| !node.is_dir());
            let files: Tree = files
                .map(|(path, node)| (path.clone(), node.with_mode(node.mode().map(|mode| mode & 0o100))))
                .collect();
            let name = if is_alone && !skill.path.is_root() { skill.path.to_string() } else { skill.full_name() };
            (name, files.skill_digest(&skill.path))
        };
        by_path.values().flat_map(|same| same.iter().map(|skill| version(skill, same.len() == 1))).collect()
    }

    /// Takes in the next line of the log.
    pub(crate) fn fold(&mut self, entry: &Entry, line: &[u8]) {
        let Some(seq) = entry.seq else { return };
        self.seq = self.seq.max(seq);
        self.hash = Some(Digest::of(line));
        if entry.imported { self.apply_refs(entry) } else { self.apply(entry) }
    }

    fn apply_refs(&mut self, entry: &Entry) {
        for (name, value) in &entry.refs {
            match value {
                Some(value) => self.refs.insert(name.clone(), value.clone().into()),
                None => self.refs.remove(name),
            };
        }
    }

    /// Takes in what `entry` says, without moving along the chain.
    pub(crate) fn apply(&mut self, entry: &Entry) {
        self.ts.clone_from(&entry.ts);
        self.apply_refs(entry);
        self.complete_deletion(entry);
        self.take_carried(entry);
        let changes = entry.changes();
        if entry.root.is_empty() || (changes.is_empty() && entry.action != action::BASELINE) {
            return;
        }
        let tree = self.trees.entry(entry.root.clone()).or_default();
        let names: Vec<_> = entry.skill_names().filter_map(|name| entry.skill_path(name)).collect();
        // After damage to the log, a deletion may be all that is left of its skill.
        let is_only_known_here = |path: &RelPath| {
            let loses_manifest =
                |change: &Change| change.path.as_bytes() == manifest_of(path) && change.after.is_none();
            entry.meaning() == Meaning::Deletion && !tree.holds_manifest(path) && changes.iter().any(loses_manifest)
        };
        let was_skill = entry.skill_path(&entry.skill).filter(|path| tree.is_skill(path) || is_only_known_here(path));
        let were_not_skills: Vec<_> = names.iter().filter(|path| !tree.is_skill(path)).cloned().collect();
        for change in changes.iter().rev() {
            // A category folder is listed by each skill that left it, and goes with the last.
            if change.after.is_some() || !tree.has_children(&change.path) {
                tree.set(&change.path, change.after.clone());
            }
        }
        let live: Vec<_> = names.into_iter().filter(|path| tree.is_skill(path)).collect();
        // A repair only makes up for lost entries, which may have moved the skill. It carries each true deletion.
        if let Some(gone) = was_skill.filter(|path| !live.contains(path) && live.iter().all(is_archived))
            && entry.meaning() != Meaning::Repair
        {
            // A skill that only passes through a name does not end the claim of a deleted one.
            let earlier = self.deleted.get(&entry.root, &gone);
            if entry.left_for().is_none() || earlier.is_none_or(|earlier| earlier.left_for().is_some()) {
                let whole = made_whole(entry, &gone, tree);
                self.deleted.insert(gone, whole);
            }
        }
        for path in live {
            if entry.action == action::BASELINE {
                let digest = self.tree(&entry.root).skill_digest(&path);
                self.first_seen.insert(Skill::live(&entry.root, path.clone()).full_name(), digest);
            }
            if were_not_skills.contains(&path) {
                self.note_arrival(entry, &path);
            }
        }
    }

    /// A deleted skill that has come back, under whatever name, is deleted no more.
    fn note_arrival(&mut self, arrival: &Entry, skill: &RelPath) {
        let root = &arrival.root;
        if let Some(deletion) = self.deleted.get(root, skill) {
            let is_back_from_the_archive = deletion.moved_to.is_some() && deletion.moved_to == arrival.moved_from;
            if is_still_needed(deletion, arrival, skill) {
                let replaced = Entry { action: action::REPLACED.into(), ..deletion.clone() };
                self.deleted.insert(skill.clone(), replaced);
            } else {
                self.deleted.remove(root, skill);
            }
            if is_back_from_the_archive {
                return;
            }
        }
        if let Some(copy) = &arrival.moved_from {
            self.forget_archiving_to(root, copy);
        }
        if let Some((root, name)) = arrival.came_from().and_then(|name| name.split_once(':'))
            && let Ok(path) = RelPath::new(name)
        {
            self.forget_archiving_to(root, name);
            if self.deleted.get(root, &path).is_some_and(|deletion| arrival.returns() == Some(deletion.id.as_str())) {
                self.deleted.remove(root, &path);
            }
        }
    }

    fn take_carried(&mut self, repair: &Entry) {
        let Some(carried) = repair.carried() else { return };
        for root in carried.roots {
            self.trees.entry(root).or_default();
        }
        for deletion in carried.deleted {
            if let Some(skill) = deletion.skill_path(&deletion.skill) {
                self.deleted.insert(skill, deletion);
            }
        }
        for (root, skill) in carried.not_deleted {
            self.deleted.remove(&root, &RelPath::new(skill).unwrap_or_else(|_| RelPath::root()));
        }
        self.first_seen.extend(carried.first_seen);
    }

    /// The first entry of a deletion in parts took the skill's other files for left behind.
    fn complete_deletion(&mut self, part: &Entry) {
        if let Some(first) = part.continues()
            && let Some(skill) = part.skill_path(&part.skill)
            && let Some(deletion) = self.deleted.get(&part.root, &skill)
            && deletion.id.as_str() == first
        {
            let mut whole = deletion.clone();
            join(&mut whole, &Entry { refs: BTreeMap::new(), refs_before: BTreeMap::new(), ..part.clone() });
            self.deleted.insert(skill, whole);
        }
    }

    fn forget_archiving_to(&mut self, root: &str, copy: &str) {
        if RelPath::new(copy).is_ok_and(|path| is_archived(&path)) {
            self.deleted.remove_archived_as(root, copy);
        }
    }
}

/// Whether the state has to keep `deletion` when `arrival` brings a skill to the same path: it holds the
/// only version of its skill, and the arriving one may be another.
fn is_still_needed(deletion: &Entry, arrival: &Entry, skill: &RelPath) -> bool {
    let lives_elsewhere = deletion.moved_to.is_some() || deletion.left_for().is_some();
    if lives_elsewhere || arrival.meaning() == Meaning::Repair {
        return false;
    }
    if let Some(departure) = arrival.returns() {
        return departure != deletion.id.as_str();
    }
    let moves_in = arrival.moved_to.is_some() || arrival.moved_from.is_some() || arrival.came_from().is_some();
    let resemblance = Resemblance::of(deletion, arrival, &Place::new(&arrival.root, skill));
    moves_in || matches!(resemblance, Resemblance::Likely | Resemblance::Unrelated)
}

/// Losing `SKILL.md` alone deletes a skill. Its other files may go later, and belong to it too.
fn made_whole(deletion: &Entry, skill: &RelPath, left: &Tree) -> Entry {
    let listed: BTreeSet<&[u8]> = deletion.items().map(|item| &*item.path).collect();
    let above: Vec<(RelPath, &Node)> =
        skill.ancestors().filter_map(|path| Some((path.clone(), left.get(&path)?))).collect();
    let rest = above.iter().map(|(path, node)| (path, *node)).chain(left.within(skill));
    let mut whole = deletion.clone();
    whole.refs.clear();
    whole.refs_before.clear();
    let left_behind = rest.filter(|(path, _)| !listed.contains(path.as_bytes()));
    whole.fill_with(left_behind.map(|(path, node)| (path.clone(), node.clone())).collect());
    whole
}
