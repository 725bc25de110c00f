//! Finds the locks that an `unlock` means.

use std::collections::BTreeMap;

use ledger_core::{Error, Ledger, Result, Skill, State};

use super::locking::LockTarget;
use super::table::{LockTable, LockedVersion, is_of_a_root, place_name};
use super::{files_at, is_lockable};

const LOCKED_SKILL: &str = "locked skill";

/// One step of an `unlock`.
pub(super) enum Lift {
    /// The lock of this name goes.
    Lock(String),
    /// A root that stays locked no longer has to hold this.
    VersionThatIsGone(LockedVersion),
}

pub(super) struct LockFinder<'a> {
    ledger: &'a Ledger,
    table: LockTable<'a>,
    targets: &'a [LockTarget],
    /// A locked skill may be gone from its root, and that root from the config.
    locked: Vec<Skill>,
}

impl<'a> LockFinder<'a> {
    pub(super) async fn new(ledger: &'a Ledger, state: &'a State, targets: &'a [LockTarget]) -> Result<Self> {
        let table = LockTable::of(state);
        let mut links: BTreeMap<_, _> =
            ledger.skills().await?.into_iter().map(|skill| (skill.full_name(), skill.leads_to)).collect();
        let as_a_skill = |version: LockedVersion| {
            let mut skill = Skill::live(&version.root, version.path.clone());
            skill.leads_to = links.remove(&version.name()).flatten();
            skill
        };
        Ok(Self { locked: table.versions().into_iter().map(as_a_skill).collect(), ledger, table, targets })
    }

    /// What to lift so that every target is free.
    pub(super) fn to_lift(&self) -> Result<Vec<Lift>> {
        let mut lifts = Vec::new();
        for target in self.targets {
            match target {
                LockTarget::Root(root) if self.table.has_lock(root) => lifts.push(Lift::Lock(root.clone())),
                LockTarget::Root(root) => return Err(self.not_found("locked root", root)),
                LockTarget::At(root, path) => {
                    lifts.extend(self.lifts_for(self.table.version_around(root, path), &place_name(root, path))?);
                }
                LockTarget::Named(name) => lifts.extend(self.lifts_for(self.version_called(name)?, name)?),
            }
        }
        Ok(lifts)
    }

    fn version_called(&self, name: &str) -> Result<Option<LockedVersion>> {
        match Skill::resolve(name, &self.locked) {
            Ok(skill) => Ok(self.table.version_at(&skill.root, &skill.path)),
            Err(Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A root's lock is lifted only if that root is among the targets. `name` is for the error.
    fn lifts_for(&self, version: Option<LockedVersion>, name: &str) -> Result<Vec<Lift>> {
        let version = version.ok_or_else(|| self.not_found(LOCKED_SKILL, name))?;
        let is_a_target =
            |root: &str| self.targets.iter().any(|other| matches!(other, LockTarget::Root(own) if own == root));
        let (of_roots, own): (Vec<_>, Vec<_>) = version.by.iter().cloned().partition(|lock| is_of_a_root(lock));
        let mut lifts: Vec<_> = own.into_iter().map(Lift::Lock).collect();
        let Some(root) = of_roots.iter().find(|root| !is_a_target(root)) else { return Ok(lifts) };
        let files = files_at(self.table.state.tree(&version.root), &version.path);
        if is_lockable(self.ledger, &version.root, &version.path, &files) {
            return Err(Error::Locked {
                problem: format!("{} is locked with the whole root {root}", version.name()),
                next_step: format!("`skledger unlock --root {root}` lifts that lock"),
            });
        }
        lifts.push(Lift::VersionThatIsGone(version));
        Ok(lifts)
    }

    fn not_found(&self, kind: &'static str, name: &str) -> Error {
        let candidates = self.table.locks().iter().map(|lock| lock.name()).collect();
        Error::NotFound { kind, name: name.into(), candidates }
    }
}
