//! Refuses the changes that the ledger itself is asked to make to something locked.

use std::collections::BTreeMap;
use std::fmt;

use async_trait::async_trait;
use ledger_core::{
    Change, Error, Gate, IntendedChange, Ledger, Node, Origin, RelPath, Result, Skill, State, Tree, action,
    is_archived, is_manifest_name,
};

use super::read_tree;
use super::spared::{Spared, only_adds_a_folder};
use super::table::{LOCKS, LockTable, LockedVersion, VERSIONS, is_of_a_root, place_name};
use crate::trust::record::{REF_PREFIX, TrustRecord, ref_name};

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
        let changes_a_lock = change.refs.keys().any(|name| name.starts_with(LOCKS) || name.starts_with(VERSIONS));
        if !before.has_any() && !changes_a_lock {
            return Ok(());
        }
        let after = LockTable::with_planned(state, change.refs.clone());
        // A pull moves a lock on only for a release that is signed.
        if changes_a_lock
            && change.action != action::PULL
            && let Some(name) = first_loosened(&before, &after)
            && (self.is_inside_a_tool_call)(change.origin)
        {
            return Err(refusal_inside_a_tool_call(&format!("{name} is locked")));
        }
        // The user would never hear of the change.
        if let Some(draft) = discarded_proposal(state, change)
            && (self.is_inside_a_tool_call)(change.origin)
        {
            return Err(refusal_inside_a_tool_call(&format!("{draft} waits for the user")));
        }
        if changes_a_lock && change.action == action::ROLLBACK {
            refuse_an_outdated_lock(ledger, &before, &after).await?;
        }
        check_files(ledger, &before, &after, change).await
    }
}

/// `fact` says what is locked.
pub fn refusal_inside_a_tool_call(fact: &str) -> Error {
    Error::Locked {
        problem: format!("{fact}, and that cannot be changed from inside an agent's tool call"),
        next_step: "the user can run this command in a terminal of their own; if it was run there, the call may just have been \
                    interrupted, and it works again within twenty seconds"
            .into(),
    }
}

/// The first lock that is lifted or altered, or else the first thing under a lock that gets another approved version or
/// other exceptions.
fn first_loosened(before: &LockTable, after: &LockTable) -> Option<String> {
    let locks_after = after.locks();
    if let Some(lock) = before.locks().into_iter().find(|lock| !locks_after.contains(lock)) {
        return Some(lock.name());
    }
    let is_kept = |old: &LockedVersion| {
        let new = after.version_named(&old.name());
        new.is_some_and(|new| new.tree == old.tree && after.patterns_for(&new) == before.patterns_for(old))
    };
    let changed = before.versions().into_iter().find(|old| !is_kept(old));
    let is_new_in_a_locked_root =
        |new: &LockedVersion| before.has_lock(&new.root) && before.version_named(&new.name()).is_none();
    changed.or(after.versions().into_iter().find(is_new_in_a_locked_root)).map(|version| version.name())
}

fn discarded_proposal<'a>(state: &State, change: &'a IntendedChange) -> Option<&'a str> {
    let is_a_proposal =
        |name: &&String| state.get_ref(name).is_some_and(|saved| TrustRecord::from_ref(saved).proposal.is_some());
    if change.action == action::DISCARD {
        change.refs.keys().find(is_a_proposal)?.strip_prefix(REF_PREFIX)
    } else {
        None
    }
}

/// The undo of an unlock must not have a version taken back that a person has approved since.
async fn refuse_an_outdated_lock(ledger: &Ledger, before: &LockTable<'_>, after: &LockTable<'_>) -> Result<()> {
    for version in after.versions().into_iter().filter(|version| before.version_named(&version.name()).is_none()) {
        let record = after.get(&ref_name(&Skill::live(&version.root, version.path.clone()))).map(TrustRecord::from_ref);
        let Some(approved) = record.and_then(|record| record.approved) else { continue };
        if approved.digest != read_tree(ledger, &version.tree).await?.skill_digest(&version.path) {
            return Err(Error::Locked {
                problem: format!(
                    "{} has another approved version than its lock had, so nothing was changed",
                    version.name()
                ),
                next_step: "`skledger lock` locks it as it is now".into(),
            });
        }
    }
    Ok(())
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
            None if after.has_lock(root) => refuse_if_new(ledger, after, (root, change), intended).await?,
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
            return Err(refusal(&format!("{} is locked", version.name()), &version.by, intended));
        }
    }
    Ok(())
}

async fn refuse_if_new(
    ledger: &Ledger,
    table: &LockTable<'_>,
    (root, change): (&str, &Change),
    intended: &IntendedChange<'_>,
) -> Result<()> {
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
    Err(refusal(&problem, &[root.into()], intended))
}

fn refusal(problem: &str, locks: &[String], intended: &IntendedChange) -> Error {
    let unlock = if locks.iter().any(|lock| is_of_a_root(lock)) { "unlock --root ROOT" } else { "unlock SKILL" };
    let other_way = match intended.action {
        action::PULL => "; a signed release may change it, unless that would merge a local edit",
        _ => "",
    };
    Error::Locked {
        problem: format!("{problem}, so nothing was changed"),
        next_step: format!("`skledger {unlock}` lifts the lock{other_way}"),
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
