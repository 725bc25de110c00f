//! The roots as they were at a point in history, or as a snapshot has them.

use ledger_bundle::SnapshotInfo;
use ledger_core::{Ledger, Roots, Undo};
use ledger_fs::Store;

use crate::error::Result;
use crate::roots;
use crate::when::Reference;

pub(crate) struct EarlierState {
    pub(crate) roots: Roots,
    /// The last entry that they include, if they are a state of this store's.
    pub(crate) seq: Option<u64>,
}

impl EarlierState {
    pub(crate) async fn at(reference: &str, ledger: &Ledger) -> Result<Self> {
        Self::of(Reference::find(reference, ledger).await?, reference, ledger).await
    }

    /// `found` is what `reference` stands for.
    pub(crate) async fn of(found: Reference, reference: &str, ledger: &Ledger) -> Result<Self> {
        match found {
            Reference::Point(point) => {
                Ok(Self { roots: ledger.roots_at(&point).await?, seq: Some(ledger.seq_at(&point).await?) })
            }
            Reference::Snapshot(snapshot) => {
                Ok(Self { roots: snapshot.roots, seq: SnapshotInfo::of(&ledger.state().await?, reference)?.seq })
            }
        }
    }

    /// The tracked roots that it does not have.
    pub(crate) fn lacking(&self, store: &Store) -> Vec<String> {
        let mut names = roots::all_names(store);
        names.retain(|name| !self.roots.contains_key(name));
        names
    }

    /// Just the tree for `root`: the one of that name, or else the only one.
    pub(crate) fn only_for(mut self, root: &str) -> Option<Self> {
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

    pub(crate) fn rewind(self, skill: Option<&str>) -> Undo {
        match self.seq {
            Some(seq) => Undo::rewind_to_seq(self.roots, seq, skill),
            None => Undo::rewind(self.roots, skill),
        }
    }
}
