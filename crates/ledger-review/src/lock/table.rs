//! The refs of the locks.
//!
//! A *lock* is what a person has asked for: `lock/<root>` for a root, and `lock/<root>:<path>` for a skill or a file.
//! A *version*, `locked/<root>:<path>`, is what one skill or file has to hold, and names the locks that it is under. The two
//! are apart so that approvals change only versions, and the undo of a lock lifts it whatever has been approved since.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use ledger_core::{Amendment, Digest, Ledger, Ref, RelPath, Skill, State, Tree};
use serde::{Deserialize, Serialize};

use super::spared::Spared;
use super::{StoredPath, read_tree};

pub(super) const LOCKS: &str = "lock/";
pub(super) const VERSIONS: &str = "locked/";

/// What a person has locked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Lock {
    /// The name of its root.
    pub root: String,
    /// The path of the skill or the file, or `None` for the whole root.
    pub skill: Option<String>,
    /// The patterns of the paths that may change all the same.
    pub except: Vec<String>,
    /// The names that it had before its skill's approved moves.
    #[doc(hidden)]
    #[serde(skip)]
    pub earlier_names: Vec<String>,
}

impl Lock {
    /// `root:path`, or the root's name.
    pub fn name(&self) -> String {
        match &self.skill {
            Some(path) => format!("{}:{path}", self.root),
            None => self.root.clone(),
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredLock {
    except: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    was: Vec<String>,
}

impl StoredLock {
    fn from_ref(saved: &Ref) -> Self {
        Self::deserialize(&saved.value).unwrap_or_default()
    }

    fn to_ref(&self) -> Ref {
        Ref::new(serde_json::json!(self))
    }
}

/// Whether the lock of this [name](Lock::name) is on a whole root. A root's name has no colon.
pub(super) fn is_of_a_root(lock: &str) -> bool {
    !lock.contains(':')
}

#[derive(Serialize, Deserialize)]
struct StoredVersion {
    path: StoredPath,
    tree: Digest,
    by: Vec<String>,
}

/// The approved version of one locked skill or file.
#[derive(Clone, Debug)]
pub(crate) struct LockedVersion {
    pub(crate) root: String,
    pub(crate) path: RelPath,
    /// The blob that lists its files.
    pub(crate) tree: Digest,
    /// The [names](Lock::name) of the locks that it is under. One that has been lifted counts for nothing.
    pub(crate) by: Vec<String>,
}

impl LockedVersion {
    pub(crate) fn name(&self) -> String {
        place_name(&self.root, &self.path)
    }

    /// `name` is the rest of the ref's name. A ref that cannot be read locks nothing.
    fn from_ref(name: &str, saved: &Ref) -> Option<Self> {
        let StoredVersion { path, tree, by } = StoredVersion::deserialize(&saved.value).ok()?;
        Some(Self { root: name.split_once(':')?.0.into(), path: path.checked().ok()?, tree, by })
    }

    fn to_ref(&self) -> Ref {
        let stored = StoredVersion { path: StoredPath::of(&self.path), tree: self.tree, by: self.by.clone() };
        Ref::new(serde_json::json!(stored)).keeping_trees([self.tree])
    }
}

pub(crate) fn place_name(root: &str, path: &RelPath) -> String {
    Skill::live(root, path.clone()).full_name()
}

/// The locks of a state, as they will be once some planned changes of refs are made.
#[derive(Debug)]
pub struct LockTable<'a> {
    pub(super) state: &'a State,
    planned: BTreeMap<String, Option<Ref>>,
    /// The names of the refs that have been planned since [`take_news`](Self::take_news).
    news: BTreeSet<String>,
    /// The lists of files that the planned refs name.
    pub(super) new_lists: Vec<Vec<u8>>,
    /// By the name of a lock, the places whose versions may be under it. It is worked out when it is first needed.
    places_by_lock: OnceLock<BTreeMap<String, BTreeSet<String>>>,
}

impl<'a> LockTable<'a> {
    /// With nothing planned.
    pub fn of(state: &'a State) -> Self {
        Self::with_planned(state, BTreeMap::new())
    }

    pub(super) fn with_planned(state: &'a State, planned: BTreeMap<String, Option<Ref>>) -> Self {
        Self { state, planned, news: BTreeSet::new(), new_lists: Vec::new(), places_by_lock: OnceLock::new() }
    }

    /// Sets any ref, or with `None` removes it.
    pub(super) fn plan(&mut self, name: String, value: Option<Ref>) {
        self.news.insert(name.clone());
        self.planned.insert(name, value);
    }

    /// The refs that have been planned since this was last called.
    pub(super) fn take_news(&mut self) -> Vec<(String, Option<Ref>)> {
        let names = std::mem::take(&mut self.news);
        names.into_iter().map(|name| (name.clone(), self.get(&name).cloned())).collect()
    }

    /// Whether the state has any lock.
    pub fn has_any(&self) -> bool {
        self.state.ref_names(LOCKS).next().is_some()
    }

    /// Every lock, by name.
    pub fn locks(&self) -> Vec<Lock> {
        let lock = |(name, saved): (&str, &Ref)| {
            let (root, skill) = name.split_once(':').map_or((name, None), |(root, path)| (root, Some(path.into())));
            let StoredLock { except, was } = StoredLock::from_ref(saved);
            Lock { root: root.into(), skill, except, earlier_names: was }
        };
        self.refs(LOCKS).into_iter().map(lock).collect()
    }

    /// The roots that have any lock. It reads no ref's value, and so is quick.
    pub fn roots(&self) -> BTreeSet<&'a str> {
        self.state.ref_names(LOCKS).filter_map(|name| name.split(':').next()).collect()
    }

    /// The root and the path of each locked file whose approved content is one of `blobs`, and which its lock does not spare.
    pub async fn files_with_content(&self, ledger: &Ledger, blobs: &BTreeSet<Digest>) -> Vec<(String, RelPath)> {
        let mut files = Vec::new();
        if blobs.is_empty() {
            return files;
        }
        for version in self.versions() {
            let approved = read_tree(ledger, &version.tree).await.unwrap_or_default();
            let except = self.patterns_for(&version);
            let mut spared = Spared::new(ledger, &version.root, &version.path, &approved, &except);
            for (path, node) in approved.iter() {
                if node.digest().is_some_and(|blob| blobs.contains(&blob)) && !spared.has(path, Some(node)).await {
                    files.push((version.root.clone(), path.clone()));
                }
            }
        }
        files
    }

    /// Whether a lock holds `path` of `root`, by itself or with a skill that it lies in.
    pub fn holds(&self, root: &str, path: &RelPath) -> bool {
        self.version_around(root, path).is_some()
    }

    /// Whether the skill at `path` is under a lock, by itself or with its root. A new one in a locked root is too.
    pub fn covers(&self, root: &str, path: &RelPath) -> bool {
        self.has_lock(root) || self.holds(root, path)
    }

    /// Whether there is a lock of this [name](Lock::name).
    pub fn has_lock(&self, name: &str) -> bool {
        self.get(&format!("{LOCKS}{name}")).is_some()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Ref> {
        match self.planned.get(name) {
            Some(planned) => planned.as_ref(),
            None => self.state.get_ref(name),
        }
    }

    /// Each with the rest of its name.
    fn refs<'s>(&'s self, prefix: &'s str) -> BTreeMap<&'s str, &'s Ref> {
        let mut refs: BTreeMap<_, _> = self.state.refs(prefix).collect();
        let planned = self.planned.range(prefix.to_owned()..);
        for (name, value) in planned.map_while(|(name, value)| Some((name.strip_prefix(prefix)?, value))) {
            match value {
                Some(value) => refs.insert(name, value),
                None => refs.remove(name),
            };
        }
        refs
    }

    /// The patterns of the lock called `name`.
    pub(crate) fn patterns_of(&self, name: &str) -> Vec<String> {
        self.get(&format!("{LOCKS}{name}")).map(|saved| StoredLock::from_ref(saved).except).unwrap_or_default()
    }

    /// The patterns of all the locks that `version` is under.
    pub(crate) fn patterns_for(&self, version: &LockedVersion) -> Vec<String> {
        version.by.iter().flat_map(|lock| self.patterns_of(lock)).collect()
    }

    fn if_in_force(&self, mut version: LockedVersion) -> Option<LockedVersion> {
        version.by.retain(|lock| self.has_lock(lock));
        if version.by.is_empty() { None } else { Some(version) }
    }

    /// Also those whose locks have all been lifted by an undo. `start` is how their `root:path` starts.
    fn stored_versions(&self, start: &str) -> Vec<LockedVersion> {
        let prefix = format!("{VERSIONS}{start}");
        let version = |(rest, saved): (&str, &Ref)| LockedVersion::from_ref(&format!("{start}{rest}"), saved);
        self.refs(&prefix).into_iter().filter_map(version).collect()
    }

    pub(crate) fn versions(&self) -> Vec<LockedVersion> {
        self.stored_versions("").into_iter().filter_map(|version| self.if_in_force(version)).collect()
    }

    pub(crate) fn version_at(&self, root: &str, path: &RelPath) -> Option<LockedVersion> {
        self.version_named(&place_name(root, path))
    }

    /// `name` is `root:path`.
    pub(super) fn version_named(&self, name: &str) -> Option<LockedVersion> {
        self.if_in_force(self.stored_version(name)?)
    }

    fn stored_version(&self, name: &str) -> Option<LockedVersion> {
        LockedVersion::from_ref(name, self.get(&format!("{VERSIONS}{name}"))?)
    }

    /// The stored versions that name `lock`, whether or not that exists.
    pub(super) fn versions_under(&self, lock: &str) -> Vec<LockedVersion> {
        let places_by_lock = self.places_by_lock.get_or_init(|| {
            let mut places = BTreeMap::<String, BTreeSet<String>>::new();
            for version in self.stored_versions("") {
                for lock in &version.by {
                    places.entry(lock.clone()).or_default().insert(version.name());
                }
            }
            places
        });
        let versions = places_by_lock.get(lock).into_iter().flatten().filter_map(|name| self.stored_version(name));
        versions.filter(|version| version.by.iter().any(|by| by == lock)).collect()
    }

    fn plan_version(&mut self, version: &LockedVersion) {
        if let Some(places_by_lock) = self.places_by_lock.get_mut() {
            for lock in &version.by {
                places_by_lock.entry(lock.clone()).or_default().insert(version.name());
            }
        }
        self.plan(format!("{VERSIONS}{}", version.name()), Some(version.to_ref()));
    }

    /// The version at `path`, or at a folder above it.
    pub(crate) fn version_around(&self, root: &str, path: &RelPath) -> Option<LockedVersion> {
        path.ancestors_and_self().chain([RelPath::root()]).find_map(|place| self.version_at(root, &place))
    }

    pub(crate) fn versions_below(&self, root: &str, folder: &RelPath) -> Vec<LockedVersion> {
        let start = if folder.is_root() { format!("{root}:") } else { format!("{root}:{folder}/") };
        let below = self.stored_versions(&start).into_iter().filter(|version| version.path != *folder);
        below.filter_map(|version| self.if_in_force(version)).collect()
    }

    pub(super) fn set_lock(&mut self, name: &str, except: Vec<String>) {
        self.plan(format!("{LOCKS}{name}"), Some(StoredLock { except, was: Vec::new() }.to_ref()));
    }

    /// Removes the lock called `name`, and the versions that no other lock holds.
    pub(super) fn remove_lock(&mut self, name: &str) {
        self.plan(format!("{LOCKS}{name}"), None);
        for version in self.versions_under(name) {
            let ref_name = format!("{VERSIONS}{}", version.name());
            self.plan(ref_name, self.if_in_force(version).as_ref().map(LockedVersion::to_ref));
        }
    }

    /// For a locked skill that has been approved at another path.
    pub(super) fn rename_lock(&mut self, old: &str, new: &str) {
        let Some(mut lock) = self.get(&format!("{LOCKS}{old}")).map(StoredLock::from_ref) else { return };
        lock.was.push(old.into());
        self.plan(format!("{LOCKS}{new}"), Some(lock.to_ref()));
        for mut version in self.versions_under(old) {
            version.by.push(new.into());
            self.plan_version(&version);
        }
        self.remove_lock(old);
    }

    /// Has `path` hold `files`: under the locks `by`, under those that it is under already, and under that of its root.
    pub(super) fn set_version(&mut self, ledger: &Ledger, root: &str, path: &RelPath, files: &Tree, by: &[String]) {
        let mut by = by.to_vec();
        by.extend(self.version_at(root, path).into_iter().flat_map(|earlier| earlier.by));
        if self.has_lock(root) {
            by.push(root.into());
        }
        by.sort();
        by.dedup();
        let list = ledger.list_of_files(root, files);
        let version = LockedVersion { root: root.into(), path: path.clone(), tree: Digest::of(&list), by };
        self.plan_version(&version);
        self.new_lists.push(list.into());
    }

    /// For something locked whose deletion is approved. Its own lock goes with it.
    pub(super) fn remove_version(&mut self, root: &str, path: &RelPath) {
        let name = place_name(root, path);
        self.remove_lock(&name);
        self.plan(format!("{VERSIONS}{name}"), None);
    }

    /// `change`, with all that is planned here.
    pub(crate) fn add_to(self, mut change: Amendment) -> Amendment {
        for (name, value) in self.planned {
            change = change.set_ref(self.state, &name, value);
        }
        self.new_lists.into_iter().fold(change, |change, list| change.with_blob(list.into()))
    }
}
