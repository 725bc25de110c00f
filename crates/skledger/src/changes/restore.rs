//! `restore` and `snapshot restore`.

use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::{Ledger, Roots, Undo};
use ledger_fs::Store;

use super::options::UndoOptions;
use super::resolved::Resolved;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::roots;
use crate::when::Reference;

/// A deleted skill, the latest deletions, or the state of an earlier time, to bring back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RestoreRequest {
    skill: Option<String>,
    /// Restore exactly the state just after this entry, at this time, or of this snapshot.
    pub at: Option<String>,
    /// How.
    pub options: UndoOptions,
}

impl RestoreRequest {
    /// One skill, as [`Skledger::list`] names it.
    pub fn skill(name: &str) -> Self {
        Self { skill: Some(name.into()), ..Self::all() }
    }

    /// The latest run of deletions, or with [`at`](Self::at) every root.
    pub fn all() -> Self {
        Self { skill: None, at: None, options: UndoOptions::default() }
    }

    pub(super) fn is_for_latest_deletions(&self) -> bool {
        self.skill.is_none() && self.at.is_none()
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let undo = match (&self.at, self.skill.as_deref()) {
            (None, Some(skill)) => Undo::deleted_skill(skill),
            (None, None) => Undo::latest_deletions(),
            (Some(at), skill) => {
                let earlier = EarlierState::at(at, ledger).await?;
                if skill.is_none() && !earlier.roots.is_empty() {
                    for root in earlier.lacking(store) {
                        skledger.note(format!("{root} was not tracked yet at that point, and is left as it is"));
                    }
                }
                earlier.rewind(skill)
            }
        };
        Ok(self.options.apply_to(undo, skledger, store)?.into())
    }
}

/// A snapshot to make the roots exactly like.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SnapshotRestoreRequest {
    name: String,
    /// Only the root with this name or path. It takes a snapshot's only root, whatever that is called.
    pub root: Option<String>,
    /// How.
    pub options: UndoOptions,
}

impl SnapshotRestoreRequest {
    /// All of the snapshot `name`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), root: None, options: UndoOptions::default() }
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let name = &self.name;
        let seq = SnapshotInfo::of(&ledger.state().await?, name)?.seq;
        let mut snapshot = EarlierState { roots: Snapshot::load(ledger, name).await?.roots, seq };
        let its_roots = Vec::from_iter(snapshot.roots.keys().map(String::as_str)).join(", ");
        if let Some(root) = roots::name_if_given(store, self.root.as_deref())? {
            snapshot = snapshot.only_for(&root).ok_or_else(|| {
                Error::new(
                    ErrorKind::NotFound,
                    format!("the snapshot {name} has no root named {root}, only {its_roots}"),
                )
            })?;
        } else {
            let lacking = snapshot.lacking(store);
            if lacking.len() == store.config().roots().len() {
                let problem = format!("no root of the snapshot {name} ({its_roots}) is tracked here");
                return Err(Error::new(ErrorKind::NotFound, problem)
                    .with_hint("--into DIR unpacks it, and --root NAME restores its only root into that one"));
            }
            for root in lacking {
                skledger.note(format!("{root} is not in the snapshot, and is left as it is"));
            }
        }
        Ok(self.options.apply_to(snapshot.rewind(None), skledger, store)?.into())
    }
}

/// Roots to go back to.
struct EarlierState {
    roots: Roots,
    /// The last entry that they include, if they are a state of this store's.
    seq: Option<u64>,
}

impl EarlierState {
    async fn at(reference: &str, ledger: &Ledger) -> Result<Self> {
        match Reference::find(reference, ledger).await? {
            Reference::Point(point) => {
                Ok(Self { roots: ledger.roots_at(&point).await?, seq: Some(ledger.seq_at(&point).await?) })
            }
            Reference::Snapshot(snapshot) => {
                Ok(Self { roots: snapshot.roots, seq: SnapshotInfo::of(&ledger.state().await?, reference)?.seq })
            }
        }
    }

    /// The tracked roots that it does not have.
    fn lacking(&self, store: &Store) -> Vec<String> {
        let mut names = roots::all_names(store);
        names.retain(|name| !self.roots.contains_key(name));
        names
    }

    /// Just the tree for `root`: the one of that name, or else the only one.
    fn only_for(mut self, root: &str) -> Option<Self> {
        if let Some(tree) = self.roots.remove(root) {
            return Some(Self { roots: [(root.to_owned(), tree)].into(), seq: self.seq });
        }
        if self.roots.len() != 1 {
            return None;
        }
        // Another root's tree is no earlier state of this one, so history cannot say which skill is which.
        let (_, tree) = self.roots.pop_first()?;
        Some(Self { roots: [(root.to_owned(), tree)].into(), seq: None })
    }

    fn rewind(self, skill: Option<&str>) -> Undo {
        match self.seq {
            Some(seq) => Undo::rewind_to_seq(self.roots, seq, skill),
            None => Undo::rewind(self.roots, skill),
        }
    }
}
