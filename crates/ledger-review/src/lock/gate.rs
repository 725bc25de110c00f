//! Refuses the changes that the ledger itself is asked to make to something locked.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use ledger_core::{
    Change, Error, Gate, IntendedChange, Ledger, Node, Origin, RelPath, Result, State, Tree, action, is_archived,
    is_manifest_name,
};

use super::read_tree;
use super::spared::{Spared, only_adds_a_folder};
use super::table::{LOCKS, LockTable, LockedVersion, VERSIONS, place_name};

/// Admits a change only if it leaves whatever it touches under a lock as approved. That is judged by the locks as the
/// change leaves them, so an approval passes, and so does its undo.
pub struct LockGate<F> {
    /// Tells whether a change that this origin asks for comes from inside an agent's tool call.
    pub is_inside_a_tool_call: F,
}

impl<F> fmt::Debug for LockGate<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("LockGate")
    }
}

#[async_trait]
impl<F: Fn(&Origin) -> bool + Send + Sync> Gate for LockGate<F> {
    async fn admit(&self, ledger: &Ledger, state: &State, change: &IntendedChange<'_>) -> Result<()> {
        let before = LockTable::of(state);
        if !before.has_any() {
            return Ok(());
        }
        let after = LockTable { planned: change.refs.clone(), ..LockTable::of(state) };
        // A pull moves a lock on only for a release that is signed.
        if change.action != action::PULL
            && let Some(name) = first_loosened(&before, &after)
            && (self.is_inside_a_tool_call)(change.origin)
        {
            return Err(Error::Locked {
                problem: format!("{name} is locked, and that cannot be changed from inside an agent's tool call"),
                next_step: "the user can run this command in a terminal of their own".into(),
            });
        }
        check_files(ledger, &before, &after, change).await
    }
}

/// The first lock that is lifted or altered, or else the first thing under a lock that gets another approved version.
fn first_loosened<'a>(before: &LockTable, after: &'a LockTable) -> Option<&'a str> {
    let changed = || after.planned.iter().filter(|(name, value)| before.get(name) != value.as_ref());
    let mut locks = changed().filter_map(|(name, _)| name.strip_prefix(LOCKS));
    let is_given_another_version = |name: &&str| {
        let saved = |table: &LockTable| table.get(&format!("{VERSIONS}{name}")).map(|saved| saved.value.clone());
        let old = saved(before).unwrap_or_default();
        let new = saved(after).unwrap_or_default();
        let mut old_locks = old["by"].as_array().into_iter().flatten().filter_map(|lock| lock.as_str());
        let root = name.split(':').next().unwrap_or_default();
        (before.has_lock(root) || old_locks.any(|lock| before.has_lock(lock))) && old["tree"] != new["tree"]
    };
    let mut versions = changed().filter_map(|(name, _)| name.strip_prefix(VERSIONS));
    locks.find(|name| before.has_lock(name)).or_else(|| versions.find(is_given_another_version))
}

async fn check_files(
    ledger: &Ledger,
    before: &LockTable<'_>,
    after: &LockTable<'_>,
    intended: &IntendedChange<'_>,
) -> Result<()> {
    let mut by_version = BTreeMap::<String, (LockedVersion, Vec<Change>)>::new();
    for &(root, change) in &intended.changes {
        match after.version_around(root, &change.path) {
            Some(version) => by_version.entry(version.name()).or_insert((version, Vec::new())).1.push(change.clone()),
            None if after.has_lock(root) => refuse_if_new(ledger, after, root, change).await?,
            None => {}
        }
    }
    for (version, changes) in by_version.into_values() {
        // A new version comes with an approval, or with the undo of one, and its list may not be stored yet.
        if before.version_at(&version.root, &version.path).is_none_or(|earlier| earlier.tree != version.tree) {
            continue;
        }
        let approved = read_tree(ledger, &version.tree).await.unwrap_or_default();
        let except = after.patterns_for(&version);
        let covered = Spared::new(ledger, &version.root, &version.path, &approved, &except).covered(changes).await;
        let is_as_approved = |change: &Change| Node::matches(change.after.as_ref(), approved.get(&change.path));
        if !covered.iter().all(|change| is_as_approved(change) || only_adds_a_folder(change)) {
            return Err(refusal(&format!("{} is locked", version.name()), &version.by, intended.action));
        }
    }
    Ok(())
}

async fn refuse_if_new(ledger: &Ledger, table: &LockTable<'_>, root: &str, change: &Change) -> Result<()> {
    let Some(node) = change.after.as_ref().filter(|node| !node.is_dir()) else { return Ok(()) };
    let path = &change.path;
    let new = if ledger.work_tree().rules(root).is_partial {
        let except = table.patterns_of(root);
        if Spared::new(ledger, root, &RelPath::root(), &Tree::new(), &except).has(path, Some(node)).await {
            return Ok(());
        }
        path.clone()
    } else if is_manifest_name(path.name()) {
        path.parent()
    } else if node.is_link() {
        path.clone()
    } else {
        return Ok(());
    };
    if is_archived(&new) {
        return Ok(());
    }
    let problem = format!("the root {root} is locked, and {} is not approved there", place_name(root, &new));
    Err(refusal(&problem, &[root.into()], ""))
}

fn refusal(problem: &str, locks: &[String], action: &str) -> Error {
    let unlock = if locks.iter().all(|lock| lock.contains(':')) { "unlock SKILL" } else { "unlock --root ROOT" };
    let other_way = match action {
        action::PULL => "a signed release may change it, unless that would merge a local edit",
        _ => "`skledger trust approve drafts:NAME` applies a change that was taken back",
    };
    Error::Locked {
        problem: format!("{problem}, so nothing was changed"),
        next_step: format!("`skledger {unlock}` lifts the lock; {other_way}"),
    }
}

/// The `root:path` of the locked skill or file that a write to the file at `path` would change, if any.
pub async fn lock_against_writing(ledger: &Ledger, state: &State, root: &str, path: &RelPath) -> Option<String> {
    let table = LockTable::of(state);
    let version = table.version_around(root, path)?;
    let approved = read_tree(ledger, &version.tree).await.unwrap_or_default();
    let except = table.patterns_for(&version);
    let is_spared = Spared::new(ledger, root, &version.path, &approved, &except).has(path, approved.get(path)).await;
    if is_spared { None } else { Some(version.name()) }
}
