//! `lock` and `unlock`. Each appends an entry for every lock, and changes no file.

use std::collections::BTreeMap;

use ledger_core::backend::BlobStoreExt;
use ledger_core::{
    Entry, Error, IntendedChange, Ledger, Node, Origin, Record, Ref, RelPath, Result, Skill, Transaction, Tree, action,
};
use ledger_fs::Patterns;

use super::approving::leads_to;
use super::finder::{Lift, LockFinder};
use super::table::{LockTable, is_of_a_root, place_name};
use super::{files_at, is_lockable};
use crate::trust::Trust;
use crate::trust::labels::{Level, Place};
use crate::trust::record::TrustRecord;
use crate::trust::standing::Standing;

/// What to lock or unlock.
#[derive(Clone, Debug)]
pub enum LockTarget {
    /// A skill, or a file that is tracked by itself, by any of its names.
    Named(String),
    /// The skill or the file at this path of this root.
    At(String, RelPath),
    /// A whole root, by its name.
    Root(String),
}

/// What [`lock`] or [`unlock`] has done.
#[derive(Debug, Default)]
pub struct LocksChanged {
    /// Any changes that were found unrecorded, and then an entry for each lock that has changed.
    pub entries: Vec<Entry>,
    /// The [names](super::table::Lock::name) of the locks that were asked for.
    pub locks: Vec<String>,
    /// The `root:path` of each skill that was not approved until now.
    pub newly_approved: Vec<String>,
    /// The `root:path` of each skill that is gone, and that its locked root no longer brings back.
    pub accepted_deletions: Vec<String>,
    /// What is not as one would expect.
    pub warnings: Vec<String>,
}

/// Approves what `targets` hold now, and locks it. Without patterns in `except`, an earlier lock keeps its own.
pub async fn lock(ledger: &Ledger, targets: &[LockTarget], except: &[String], origin: &Origin) -> Result<LocksChanged> {
    Patterns::new(except)?;
    if except.iter().any(|pattern| pattern.trim().is_empty()) {
        return Err(Error::Invalid("a pattern for --except must not be empty".into()));
    }
    let unrecorded = ledger.record(&Record::default()).await?.entries;
    let transaction = ledger.transaction().await?;
    let trust = Trust::load_quickly(ledger).await?;
    let mut locker = Locker::new(&trust);
    let mut batch = Batch::new(action::LOCK, origin);
    for target in targets {
        let name = locker.lock(target, except)?;
        batch.add_entry_for(&name, &mut locker.table);
        locker.done.locks.push(name);
    }
    let Locker { table, done, .. } = locker;
    let entries = batch.commit(ledger, transaction, table).await?;
    Ok(LocksChanged { entries: [unrecorded, entries].concat(), ..done })
}

/// Lifts the locks of `targets`. What they held stays approved, and their drafts stay. In a root that stays locked,
/// only a skill that is gone can be unlocked, which accepts its deletion.
pub async fn unlock(ledger: &Ledger, targets: &[LockTarget], origin: &Origin) -> Result<LocksChanged> {
    let mut unrecorded = Vec::new();
    // Only in a locked root does it matter what is there now.
    if LockTable::of(&ledger.state().await?).locks().iter().any(|lock| lock.skill.is_none()) {
        unrecorded = ledger.record(&Record::default()).await?.entries;
    }
    let transaction = ledger.transaction().await?;
    let state = transaction.state().clone();
    let mut table = LockTable::of(&state);
    let mut done = LocksChanged::default();
    let mut batch = Batch::new(action::UNLOCK, origin);
    for lift in LockFinder::new(ledger, &state, targets).await?.to_lift()? {
        match lift {
            Lift::Lock(name) => {
                table.remove_lock(&name);
                batch.add_entry_for(&name, &mut table);
                done.locks.push(name);
            }
            Lift::VersionThatIsGone(version) if done.accepted_deletions.contains(&version.name()) => {}
            Lift::VersionThatIsGone(version) => {
                table.remove_version(&version.root, &version.path);
                batch.add_entry_for(&version.name(), &mut table);
                done.accepted_deletions.push(version.name());
            }
        }
    }
    for root in done.locks.iter().filter(|name| is_of_a_root(name)) {
        let others = table.versions_below(root, &RelPath::root()).len();
        if others > 0 {
            done.warnings.push(format!("{others} of the skills or files in {root} stay under other locks"));
        }
    }
    done.entries = [unrecorded, batch.commit(ledger, transaction, table).await?].concat();
    Ok(done)
}

fn is_a_root(name: &str) -> Error {
    Error::Invalid(format!("{name} is a root; give it after --root to lock all of it"))
}

/// Plans the refs for some new locks.
struct Locker<'a> {
    trust: &'a Trust<'a>,
    table: LockTable<'a>,
    /// The live skills, inner ones too, by `root:path`.
    live: BTreeMap<String, &'a Standing>,
    done: LocksChanged,
}

impl<'a> Locker<'a> {
    fn new(trust: &'a Trust<'a>) -> Self {
        let live = trust.nameable().filter(|standing| standing.place == Place::Live);
        let live = live.map(|standing| (standing.name(), standing)).collect();
        Self { trust, table: LockTable::of(&trust.state), live, done: LocksChanged::default() }
    }

    /// Returns the name of the lock.
    fn lock(&mut self, target: &LockTarget, except: &[String]) -> Result<String> {
        let (name, places) = match target {
            LockTarget::Root(root) => (root.clone(), self.all_in(root)?),
            LockTarget::Named(name) => self.with_its_links(self.find(name)?),
            LockTarget::At(root, path) => self.with_its_links(self.find_at(root, path)?),
        };
        let except = if except.is_empty() { self.table.patterns_of(&name) } else { except.to_vec() };
        // The versions of an earlier lock of this name may be of skills that have gone since.
        self.table.remove_lock(&name);
        self.table.set_lock(&name, except);
        for place in places {
            let files = self.hold(&place, &name)?;
            self.hold_what_it_leads_to(&place, &files, &name)?;
        }
        Ok(name)
    }

    fn all_in(&mut self, root: &str) -> Result<Vec<Skill>> {
        self.refuse_if_read_only(root)?;
        if self.is_partial(root) {
            let is_locked_with_a_folder = |path: &RelPath| self.table.holds(root, &path.parent());
            let tree = self.trust.state.tree(root).without_clutter();
            let files = tree.iter().filter(|(path, node)| !node.is_dir() && !is_locked_with_a_folder(path));
            return Ok(files.map(|(path, _)| Skill::live(root, path.clone())).collect());
        }
        let mut skills = Vec::new();
        for standing in self.live.values().filter(|standing| standing.root == root && standing.id.inside.is_none()) {
            if standing.level == Level::Blocked {
                self.done.warnings.push(format!("{} is blocked, and is not approved by this", standing.name()));
            } else {
                skills.push(standing.id.clone());
            }
        }
        Ok(skills)
    }

    /// A skill, or else a file or a folder of a partial root.
    fn find(&self, name: &str) -> Result<Skill> {
        let not_found = match self.trust.find(name) {
            Ok(standing) if standing.place == Place::Live => return Ok(standing.id.clone()),
            Ok(standing) if standing.place == Place::Held => {
                return Err(Error::Invalid(format!("{} was moved out of its root; approve it first", standing.name())));
            }
            Ok(_) => Error::NotFound { kind: "skill", name: name.into(), candidates: Vec::new() },
            Err(error @ Error::NotFound { .. }) => error,
            Err(error) => return Err(error),
        };
        let mut files = Vec::new();
        for (root, tree) in self.trust.roots.iter().filter(|(root, _)| self.is_partial(root)) {
            files.extend(tree.iter().map(|(path, _)| Skill::live(root, path.clone())));
        }
        match Skill::resolve(name, &files) {
            Err(Error::NotFound { .. }) if self.trust.roots.contains_key(name) => Err(is_a_root(name)),
            Err(Error::NotFound { .. }) => Err(not_found),
            resolved => resolved,
        }
    }

    /// The innermost skill that `path` lies in, or else the file or the folder itself.
    fn find_at(&self, root: &str, path: &RelPath) -> Result<Skill> {
        let mut places: Vec<_> = [RelPath::root()].into_iter().chain(path.ancestors_and_self()).collect();
        places.reverse();
        if let Some(standing) = places.iter().find_map(|place| self.live.get(&place_name(root, place))) {
            let (root, path) = standing.id.leads_to.clone().unwrap_or((root.into(), standing.folder.clone()));
            return Ok(Skill::live(&root, path));
        }
        if path.is_root() {
            return Err(is_a_root(root));
        }
        if is_lockable(self.trust.ledger, root, path, &files_at(self.trust.state.tree(root), path)) {
            return Ok(Skill::live(root, path.clone()));
        }
        Err(Error::Invalid(format!("{} is neither a skill nor a recorded file", place_name(root, path))))
    }

    /// An agent that reaches a skill by a link could otherwise put a folder of its own in the link's place.
    fn with_its_links(&self, skill: Skill) -> (String, Vec<Skill>) {
        let leads_to_it = |link: &&&Standing| {
            let is_writable = !self.trust.ledger.work_tree().rules(&link.root).is_read_only;
            link.leads_to() == Some(skill.full_name()) && link.level != Level::Blocked && is_writable
        };
        let links = self.live.values().filter(leads_to_it).map(|link| link.id.clone());
        (skill.full_name(), [skill.clone()].into_iter().chain(links).collect())
    }

    /// Approves `place` as it is, puts it under the lock called `lock`, and returns its files.
    fn hold(&mut self, place: &Skill, lock: &str) -> Result<Tree> {
        let Skill { root, path, .. } = place;
        let name = place.full_name();
        self.refuse_if_read_only(root)?;
        let around = self.table.version_around(root, path).filter(|outer| outer.path != *path);
        if let Some(other) = around.or(self.table.versions_below(root, path).pop()) {
            let other = other.name();
            return Err(Error::Invalid(format!("{name} overlaps {other}, which is locked; unlock that first")));
        }
        let files = files_at(self.trust.state.tree(root), path);
        if let Some(&standing) = self.live.get(&name) {
            self.approve(standing)?;
        }
        if let Some((file, _)) = files.files().find(|(_, blob)| self.trust.state.is_redacted(blob)) {
            return Err(Error::Invalid(format!(
                "{name} cannot be locked: the content of {file} was redacted, so it could not be put back; change that file first"
            )));
        }
        self.table.set_version(self.trust.ledger, root, path, &files, &[lock.into()]);
        Ok(files)
    }

    fn approve(&mut self, standing: &Standing) -> Result<()> {
        let name = standing.name();
        if standing.level == Level::Blocked {
            return Err(Error::Invalid(format!("{name} is blocked; unblock it first")));
        }
        self.trust.require_recorded(standing)?;
        if !standing.is_whole {
            self.done.warnings.push(format!("{name} is locked only in part, and is not approved: {}", standing.reason));
        } else if !standing.is_approved() && !self.done.newly_approved.contains(&name) {
            let earlier = TrustRecord { linked_manifest: standing.linked_manifest, ..standing.record.clone() };
            self.table.approve_in_trust(self.trust.ledger, &standing.id, &standing.tree, earlier);
            self.done.newly_approved.push(name);
        }
        Ok(())
    }

    fn hold_what_it_leads_to(&mut self, place: &Skill, files: &Tree, lock: &str) -> Result<()> {
        let manifest = files.manifest_in(&place.path).unwrap_or(&place.path);
        let Some(Node::Link { target: text }) = files.get(manifest) else { return Ok(()) };
        let name = place.full_name();
        let Some((root, path)) = leads_to(self.trust.ledger, place, files) else {
            let is_within_the_skill = self.trust.ledger.work_tree().link_target(&place.root, manifest, text).is_some();
            if !is_within_the_skill {
                self.done.warnings.push(format!("only the link of {name} is locked: what it leads to is not tracked"));
            }
            return Ok(());
        };
        if self.trust.ledger.work_tree().rules(&root).is_read_only {
            return Ok(());
        }
        // It may lie inside a skill that is locked, or is to be, as a whole.
        let target = match self.table.version_around(&root, &path) {
            Some(version) => Ok(Skill::live(&root, version.path)),
            None => self.find_outermost_at(&root, &path),
        };
        if let Err(error) = target.and_then(|target| self.hold(&target, lock)) {
            self.done.warnings.push(format!("only the link of {name} is locked: {error}"));
        }
        Ok(())
    }

    fn find_outermost_at(&self, root: &str, path: &RelPath) -> Result<Skill> {
        let found = self.find_at(root, path)?;
        let outer = self.live.get(&found.full_name()).and_then(|standing| standing.id.inside.clone());
        Ok(outer.map_or(found, |outer| Skill::live(root, outer)))
    }

    fn is_partial(&self, root: &str) -> bool {
        self.trust.ledger.work_tree().rules(root).is_partial
    }

    fn refuse_if_read_only(&self, root: &str) -> Result<()> {
        if self.trust.ledger.work_tree().rules(root).is_read_only {
            return Err(Error::Invalid(format!(
                "{root} is in a read-only package store, where nothing can be taken back"
            )));
        }
        Ok(())
    }
}

/// The entries of one command. Each has the refs that have changed since the one before it.
struct Batch<'a> {
    action: &'static str,
    origin: &'a Origin,
    entries: Vec<Entry>,
    refs_so_far: BTreeMap<String, Option<Ref>>,
}

impl<'a> Batch<'a> {
    fn new(action: &'static str, origin: &'a Origin) -> Self {
        Self { action, origin, entries: Vec::new(), refs_so_far: BTreeMap::new() }
    }

    /// It adds none if nothing has changed.
    fn add_entry_for(&mut self, lock: &str, table: &mut LockTable) {
        let (root, skill) = lock.split_once(':').unwrap_or((lock, ""));
        let mut entry = Entry::new(self.action, self.origin);
        entry.root = root.into();
        entry.skill = skill.into();
        if skill.is_empty() {
            entry.evidence.insert("summary".into(), "the whole root".into());
        }
        for (name, value) in table.take_news() {
            let earlier = self.refs_so_far.get(&name).map_or(table.state.get_ref(&name), Option::as_ref);
            if earlier != value.as_ref() {
                entry.refs_before.insert(name.clone(), earlier.cloned());
                entry.refs.insert(name, value);
            }
        }
        if !entry.refs.is_empty() {
            self.refs_so_far.extend(entry.refs.clone());
            self.entries.push(entry);
        }
    }

    async fn commit(self, ledger: &Ledger, transaction: Transaction<'_>, table: LockTable<'_>) -> Result<Vec<Entry>> {
        let intended =
            IntendedChange { action: self.action, origin: self.origin, changes: Vec::new(), refs: &self.refs_so_far };
        ledger.pass_gate(transaction.state(), &intended).await?;
        for list in table.new_lists {
            ledger.blobs().put_bytes(list.into()).await?;
        }
        transaction.commit_all(self.entries).await
    }
}
