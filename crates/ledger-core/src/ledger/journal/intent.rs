//! The content of the journal: a change that is under way. Its field names are part of the store's format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::difference::Difference;
use crate::entry::ONLY_SOME_PATHS;
use crate::identity::Moves;
use crate::plan::describe::describe_all;
use crate::tree::OWNER_BITS;
use crate::{Change, Entry, EntryId, Error, Item, Origin, Ref, RelPath, Result, Tree};

/// The action of an intent to write roots as the log has them. It appends no entry.
const REBUILD: &str = "recover";

/// Changes by the name of their root, each list in path order.
pub(super) type RootChanges = BTreeMap<String, Vec<Change>>;

/// A change under way, with all that its entries will need.
#[derive(Serialize, Deserialize)]
pub(in crate::ledger) struct Intent {
    /// The last entry before it.
    pub(super) seq: u64,
    /// The batch that its entries get. Finding that in the log proves the change complete.
    pub(super) batch: String,
    pub(super) action: String,
    origin: Origin,
    /// Newest first.
    targets: Vec<TakenBack>,
    /// Before and after, path by path.
    roots: BTreeMap<String, Vec<[Option<Item>; 2]>>,
    pub(in crate::ledger) refs: BTreeMap<String, Option<Ref>>,
    /// The root and skill to name if only refs change.
    #[serde(rename = "subject")]
    pub(in crate::ledger) root_and_skill: (String, String),
    /// Which skill is which on the two sides.
    #[serde(default)]
    pub(in crate::ledger) moves: Moves,
}

/// An entry that the change takes back, and the folders in which it does so.
#[derive(Serialize, Deserialize)]
struct TakenBack {
    id: EntryId,
    root: String,
    skills: Vec<String>,
}

impl Intent {
    pub(in crate::ledger) fn new(action: &str, origin: &Origin) -> Self {
        Self {
            seq: 0,
            batch: String::new(),
            action: action.into(),
            origin: origin.clone(),
            targets: Vec::new(),
            roots: BTreeMap::new(),
            refs: BTreeMap::new(),
            root_and_skill: Default::default(),
            moves: Moves::default(),
        }
    }

    /// The intent to write the roots as a copied log will have them at `seq`.
    pub(super) fn to_rebuild(seq: u64, batch: String) -> Self {
        Self { seq, batch, ..Self::new(REBUILD, &Origin::default()) }
    }

    pub(super) fn is_a_rebuild(&self) -> bool {
        self.action == REBUILD && self.roots.is_empty()
    }

    /// Reads a journal. `None` if it is damaged.
    pub(super) fn parse(journal: &[u8]) -> Option<Self> {
        serde_json::from_slice::<Self>(journal).ok().filter(|intent| intent.changes().is_ok())
    }

    /// The newest entry that the change takes back.
    pub(super) fn newest_target(&self) -> Option<&EntryId> {
        self.targets.first().map(|target| &target.id)
    }

    /// Notes that the change takes back the entry `id`, in these folders. The newest entry is noted first.
    pub(in crate::ledger) fn add_target(&mut self, id: &EntryId, root: &str, skills: &[RelPath]) {
        // A rewind or an amendment takes back no entry of the log.
        if id.as_str().is_empty() {
            return;
        }
        let mut skills: Vec<String> = skills.iter().map(|skill| skill.to_lossy().into()).collect();
        if skills.is_empty() {
            // An entry for files outside any skill has this name.
            skills.push(String::new());
        }
        // A move is taken back in two halves, one after the other.
        match self.targets.last_mut().filter(|last| last.id == *id && last.root == root) {
            Some(other_half) => other_half.skills.extend(skills),
            None => self.targets.push(TakenBack { id: id.clone(), root: root.into(), skills }),
        }
    }

    /// Has its entries say that they take back only some paths of their targets.
    pub(in crate::ledger) fn mark_as_partial(&mut self) {
        if !self.targets.is_empty() {
            self.origin.evidence.insert(ONLY_SOME_PATHS.into(), true.into());
        }
    }

    /// Sets what changes in `root`, which holds `now`.
    pub(in crate::ledger) fn add_changes(&mut self, root: &str, now: &Tree, changes: impl IntoIterator<Item = Change>) {
        let mut sides_by_path = BTreeMap::new();
        for change in changes.into_iter().filter(|change| change.before != change.after) {
            sides_by_path.insert(change.path, [change.before, change.after]);
        }
        // A read-only folder is opened up for the change. Listing it lets a recovery close it again.
        let folders_above: BTreeSet<_> = sides_by_path.keys().flat_map(RelPath::ancestors).collect();
        for folder in folders_above {
            let Some(node) = now.get(&folder) else { continue };
            if node.mode().is_some_and(|mode| mode & OWNER_BITS != OWNER_BITS) {
                sides_by_path.entry(folder).or_insert([Some(node.clone()), Some(node.clone())]);
            }
        }
        let mut items = Vec::new();
        for (path, sides) in sides_by_path {
            items.push(sides.map(|side| side.map(|node| Item::new(&path, node))));
        }
        self.roots.insert(root.into(), items);
    }

    /// The changes, checked: a journal on disk is no more trusted than an entry.
    pub(super) fn changes(&self) -> Result<RootChanges> {
        let mut by_root = RootChanges::new();
        for (root, paths) in &self.roots {
            let changes = paths.iter().map(|[before, after]| checked_change(before.as_ref(), after.as_ref()));
            by_root.insert(root.clone(), changes.collect::<Result<_>>()?);
        }
        Ok(by_root)
    }

    /// The entries for `differences`, each naming what it takes back.
    pub(super) fn entries(&self, differences: Vec<Difference>) -> Vec<Entry> {
        // Both give indices into `self.targets`.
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
            let of_its_skill = entry.skill_names().filter_map(|name| targets_of_skill.get(&(&*entry.root, name)));
            let mut indices: BTreeSet<usize> = of_its_skill.flatten().copied().collect();
            if indices.is_empty()
                && let Some(newest) = newest_in_root.get(&*entry.root)
            {
                indices.insert(*newest);
            }
            name_targets(entry, indices.into_iter().map(|index| self.targets[index].id.as_str()).collect());
        }
        entries
    }

    /// The one entry for a change that sets refs and changes no file. It does not have the refs yet.
    pub(super) fn entry_without_files(&self) -> Entry {
        let (root, skill) = self.root_and_skill.clone();
        let mut entry = Entry { root, skill, ..Entry::new(&self.action, &self.origin) };
        name_targets(&mut entry, self.targets.iter().map(|target| target.id.as_str()).collect());
        entry
    }
}

fn checked_change(before: Option<&Item>, after: Option<&Item>) -> Result<Change> {
    let before = before.map(Item::checked).transpose()?;
    let after = after.map(Item::checked).transpose()?;
    let Some((path, _)) = before.as_ref().or(after.as_ref()) else {
        return Err(Error::Invalid("the journal has a change without a path".into()));
    };
    Ok(Change {
        path: path.clone(),
        before: before.map(|(_, node)| node.clone()),
        after: after.map(|(_, node)| node.clone()),
    })
}

/// Writes into the evidence of `entry` which entries it takes back. `ids` are newest first.
fn name_targets(entry: &mut Entry, ids: Vec<&str>) {
    if let Some(&newest) = ids.first() {
        entry.evidence.insert("rollback_target".into(), newest.into());
    }
    if ids.len() > 1 {
        entry.evidence.insert("rollback_targets".into(), ids.into());
    }
}
