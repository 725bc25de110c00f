//! What the ledger believes is on disk: the checkpoint, with every later entry folded in.

mod derived;
mod fold;

use std::collections::{BTreeMap, BTreeSet};

use crate::action::Meaning;
use crate::cached_tree::CachedTree;
use crate::copy_on_write::CopyOnWrite;
use crate::deleted::Deleted;
use crate::identity::Place;
use crate::lazy::Lazy;
use crate::skill::{is_archived, name_before_archiving};
use crate::{Digest, Entry, Error, Ref, RelPath, Result, Skill, Tree};

/// Under this prefix, a ref marks each blob that was erased on purpose.
pub(crate) const REDACTED: &str = "redacted/";

/// Each root's tree, each deleted skill's last whole version, and the refs. It is cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub(crate) trees: CopyOnWrite<BTreeMap<String, CachedTree>>,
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

    /// The digest of that entry's line.
    #[doc(hidden)]
    pub fn last_line(&self) -> Option<Digest> {
        self.hash
    }

    /// Every root that was ever recorded, with its tree.
    pub fn trees(&self) -> impl Iterator<Item = (&str, &Tree)> {
        self.trees.iter().map(|(root, tree)| (root.as_str(), &**tree))
    }

    /// Whether `root` was ever recorded.
    #[doc(hidden)]
    pub fn has_root(&self, root: &str) -> bool {
        self.trees.contains_key(root)
    }

    /// The tree of `root`, which is empty if it was never recorded.
    pub fn tree(&self, root: &str) -> &Tree {
        static EMPTY: Tree = Tree::new();
        self.trees.get(root).map_or(&EMPTY, |tree| tree)
    }

    /// The links in the tree of `root`, which is quicker to have than all of it.
    #[doc(hidden)]
    pub fn links_in(&self, root: &str) -> Tree {
        self.trees.get(root).map(|tree| tree.part(|_, is_link| is_link)).unwrap_or_default()
    }

    /// The trees of the roots that `is_of_interest` picks, and in which some path ends with a name that `is_wanted`.
    /// The other trees are not built.
    #[doc(hidden)]
    pub fn trees_with_a_name(
        &self,
        is_of_interest: impl Fn(&str) -> bool,
        is_wanted: impl Fn(&[u8]) -> bool,
    ) -> Vec<&Tree> {
        let has_such_a_name =
            |path: &[u8], _| is_wanted(&path[memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1)..]);
        let trees =
            self.trees.iter().filter(|(root, tree)| is_of_interest(root) && !tree.part(has_such_a_name).is_empty());
        trees.map(|(_, tree)| &**tree).collect()
    }

    /// The ref called `name`.
    pub fn get_ref(&self, name: &str) -> Option<&Ref> {
        self.refs.get(name).map(|value| &**value)
    }

    /// The refs whose names start with `prefix`, each with the rest of its name.
    pub fn refs<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a Ref)> {
        self.refs
            .range(prefix.to_owned()..)
            .map_while(move |(name, value)| Some((name.strip_prefix(prefix)?, &**value)))
    }

    /// Like [`refs`](Self::refs), without decoding any.
    #[doc(hidden)]
    pub fn ref_names<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.refs.range(prefix.to_owned()..).map_while(move |(name, _)| name.strip_prefix(prefix))
    }

    /// The [`Tree::skill_digest`] that `skill` had when its root was first recorded, if it was there.
    pub fn first_seen(&self, skill: &Skill) -> Option<Digest> {
        self.first_seen.get(&skill.full_name()).copied()
    }

    /// The blobs that were erased on purpose.
    pub fn redacted(&self) -> BTreeSet<Digest> {
        self.refs(REDACTED).filter_map(|(name, _)| name.parse().ok()).collect()
    }

    pub(crate) fn refuse_redacted(&self, content: &[u8], path: &RelPath) -> Result<()> {
        let digest = Digest::of(content);
        if self.is_redacted(&digest) {
            return Err(Error::Redacted { digest, path: path.to_string() });
        }
        Ok(())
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

    /// Whether the last skill that left `root` did so by git's doing.
    #[doc(hidden)]
    pub fn was_last_deletion_by_git(&self, root: &str) -> bool {
        let newest = self.deletions().filter(|entry| entry.root == root).max_by_key(|entry| entry.seq);
        newest.is_some_and(Entry::is_by_git)
    }

    /// The deletions that entries of the log have to themselves.
    pub(crate) fn logged_deletions(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.deletions().filter(|entry| entry.meaning() != Meaning::DerivedDeletion)
    }

    /// The entry that deleted each skill, also where another skill has its name now.
    #[doc(hidden)]
    pub fn deletions(&self) -> impl Iterator<Item = &Entry> + Clone {
        self.deleted.iter().map(|(_, entry)| &**entry)
    }

    /// Live and deleted skills, inner ones too, by root and path. An archived skill counts as deleted.
    pub fn skills(&self) -> Vec<Skill> {
        let mut skills: BTreeMap<Place, Skill> = BTreeMap::new();
        // An archived copy that a deletion names is listed as that deleted skill, and not by itself.
        let mut known_copies = BTreeSet::new();
        for ((root, path), deletion) in self.deleted.iter().filter(|(_, entry)| entry.left_for().is_none()) {
            let copy = deletion.moved_to.as_deref().and_then(|name| deletion.skill_path(name));
            if let Some(copy) = &copy {
                known_copies.insert(Place::new(root, copy));
            }
            let archived_at = copy.filter(|copy| self.tree(root).is_skill(copy));
            skills.insert(
                Place::new(root, path),
                Skill { deleted: true, archived_at, inside: deletion.outer_skill(), ..Skill::live(root, path.clone()) },
            );
        }
        for (root, tree) in self.trees.iter() {
            let mut archived = Vec::new();
            for skill in Skill::nameable_in(root, tree) {
                if is_archived(&skill.path) {
                    archived.push(skill.path);
                } else {
                    skills.insert(Place::of(&skill), skill);
                }
            }
            // Of the copies that were archived before the ledger saw them, the newest answers to the plain name.
            for copy in archived.into_iter().rev().filter(|copy| !known_copies.contains(&Place::new(root, copy))) {
                let path = match RelPath::new(name_before_archiving(&copy)) {
                    Ok(plain_name) if !skills.contains_key(&Place::new(root, &plain_name)) => plain_name,
                    _ => copy.clone(),
                };
                let place = Place::new(root, &path);
                skills.insert(place, Skill { deleted: true, archived_at: Some(copy), ..Skill::live(root, path) });
            }
        }
        skills.retain(|place, _| !known_copies.contains(place));
        skills.into_values().collect()
    }

    /// A digest of each live skill's contents, by path, or by `root:path` where that is needed. It
    /// leaves out every mode bit but "executable", since those differ between machines for no reason.
    /// Roots that are never uploaded are left out.
    pub fn skill_versions(&self) -> BTreeMap<String, Digest> {
        self.skill_versions_outside(&BTreeSet::new())
    }

    /// Like [`skill_versions`](Self::skill_versions), without the skills of these `roots`.
    #[doc(hidden)]
    pub fn skill_versions_outside(&self, roots: &BTreeSet<String>) -> BTreeMap<String, Digest> {
        let mut by_path = BTreeMap::<RelPath, Vec<Skill>>::new();
        for skill in self.skills() {
            let counts = !self.is_local_root(&skill.root) && !roots.contains(&skill.root);
            if counts && !skill.deleted && skill.inside.is_none() {
                by_path.entry(skill.path.clone()).or_default().push(skill);
            }
        }
        let mut versions = BTreeMap::new();
        for (path, skills) in &by_path {
            let needs_root = skills.len() > 1 || path.is_root();
            for skill in skills {
                let name = if needs_root { skill.full_name() } else { path.to_string() };
                versions.insert(name, self.portable_digest(skill));
            }
        }
        versions
    }

    fn portable_digest(&self, skill: &Skill) -> Digest {
        const EXECUTABLE: u32 = 0o100;
        let files = self.tree(&skill.root).within(&skill.path).filter(|(_, node)| !node.is_dir());
        let files: Tree = files
            .map(|(path, node)| (path.clone(), node.with_mode(node.mode().map(|mode| mode & EXECUTABLE))))
            .collect();
        files.digest_without_clutter(&skill.path)
    }
}
