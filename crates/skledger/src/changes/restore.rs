//! `restore` and `snapshot restore`.

use std::path::{Path, PathBuf};

use ledger_bundle::{Snapshot, SnapshotInfo};
use ledger_core::{Ledger, RelPath, Undo};
use ledger_fs::Store;

use super::options::UndoOptions;
use super::resolved::Resolved;
use crate::earlier_state::EarlierState;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::roots::{self, PathMeant};
use crate::snapshot_roots::{Guessing, match_roots};
use crate::when::Reference;

/// A deleted skill, the latest deletions, or the state of an earlier time, to bring back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RestoreRequest {
    what: What,
    /// Restore exactly the state just after this entry, at this time, or of this snapshot.
    pub at: Option<String>,
    /// How.
    pub options: UndoOptions,
}

#[derive(Clone, Debug)]
enum What {
    Skill(String),
    /// The paths of the options.
    Paths,
    All,
}

impl RestoreRequest {
    /// Files or folders, such as an agent's instructions: their last versions if they are deleted, or with
    /// [`at`](Self::at) those of that time.
    pub fn paths(paths: Vec<PathBuf>) -> Self {
        Self { what: What::Paths, at: None, options: UndoOptions { paths, ..UndoOptions::default() } }
    }

    /// One skill, as [`Skledger::list`] names it.
    pub fn skill(name: &str) -> Self {
        Self { what: What::Skill(name.into()), ..Self::all() }
    }

    /// The latest run of deletions, or with [`at`](Self::at) every root.
    pub fn all() -> Self {
        Self { what: What::All, at: None, options: UndoOptions::default() }
    }

    pub(super) fn is_for_latest_deletions(&self) -> bool {
        matches!(self.what, What::All) && self.at.is_none()
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let Some(at) = &self.at else { return self.resolve_with(None, skledger, store) };
        let found = Reference::find(at, ledger).await?;
        let heading = format!("Going back to {}.", found.describe(at, ledger).await?);
        let earlier = EarlierState::of(found, at, ledger).await?;
        Ok(Resolved { heading: Some(heading), ..self.resolve_with(Some(earlier), skledger, store)? })
    }

    fn resolve_with(mut self, earlier: Option<EarlierState>, skledger: &Skledger, store: &Store) -> Result<Resolved> {
        let skill = match self.what.clone() {
            // Such a file is shown by its path, so that is what people will type.
            What::Skill(name) if self.options.paths.is_empty() && roots::single_file(store, &name).is_some() => {
                self.options.paths.push(name.into());
                return self.resolve_paths(earlier, skledger, store);
            }
            What::Skill(name) => Some(name),
            What::Paths => return self.resolve_paths(earlier, skledger, store),
            What::All => None,
        };
        let undo = match (earlier, skill.as_deref()) {
            (None, Some(skill)) => Undo::deleted_skill(skill),
            (None, None) => Undo::latest_deletions(),
            (Some(earlier), skill) => {
                if skill.is_none() && !earlier.roots.is_empty() {
                    for root in earlier.lacking(store).iter().filter(|root| !is_local(store, root)) {
                        skledger.note(format!("{root} was not tracked yet at that point, and is left as it is"));
                    }
                }
                earlier.rewind(skill)
            }
        };
        Ok(self.options.apply_to(undo, skledger, store)?.into())
    }

    fn resolve_paths(mut self, earlier: Option<EarlierState>, skledger: &Skledger, store: &Store) -> Result<Resolved> {
        let was_tracked = |root: &String| earlier.as_ref().is_none_or(|earlier| earlier.roots.contains_key(root));
        let mut places = Vec::new();
        let mut links_and_targets = Vec::new();
        for given in std::mem::take(&mut self.options.paths) {
            let Some(target) = roots::locate_linked_file(store, &given).filter(|(root, _)| was_tracked(root)) else {
                places.push(place_of_path(store, &given)?);
                continue;
            };
            // The link itself is not deleted, but it may have led elsewhere at an earlier time.
            if let Some(link) = roots::locate(store, &given).filter(|_| self.at.is_some()) {
                links_and_targets.push((link.1.clone(), target.1.clone()));
                places.push(link);
            }
            places.push(target);
        }
        if places.is_empty() {
            return Err(Error::usage("no path was given"));
        }
        let Some(mut earlier) = earlier else {
            return Ok(self.options.apply_to(Undo::deleted_paths(places), skledger, store)?.into());
        };
        earlier.roots.retain(|root, _| places.iter().any(|(wanted, _)| wanted == root));
        let mut undo = earlier.rewind(None);
        for (root, path) in places {
            undo = undo.path_in(&root, path);
        }
        for (link, target) in links_and_targets {
            undo = undo.pair_paths(link, target);
        }
        Ok(self.options.apply_to(undo, skledger, store)?.into())
    }
}

fn is_local(store: &Store, root: &str) -> bool {
    store.config().root(root).is_ok_and(|root| root.terms.is_local())
}

/// With no skill to go by, a path that is not one on disk has to fit just one root.
fn place_of_path(store: &Store, given: &Path) -> Result<(String, RelPath)> {
    if let Some(place) = roots::locate(store, given) {
        return Ok(place);
    }
    let PathMeant { path, .. } = roots::path_meant(store, given)?;
    let all = store.config().roots();
    let mut fitting: Vec<_> =
        all.iter().filter(|root| root.terms.is_partial() && root.locate(&root.path.join(given)).is_some()).collect();
    if fitting.is_empty() {
        fitting = all.iter().filter(|root| !root.terms.is_partial()).collect();
    }
    if let [only] = fitting[..] {
        return Ok((only.name.clone(), path));
    }
    let candidates = fitting.iter().map(|root| root.path.join(given).display().to_string()).collect();
    Err(Error::new(ErrorKind::Ambiguous, format!("{path} may be in any of several roots"))
        .with_candidates(candidates)
        .with_hint("give its whole path"))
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
        if seq.is_none() && self.root.is_none() {
            match_roots(skledger, store, &mut snapshot.roots, Guessing::ProjectsOnly);
        }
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
            for root in lacking.iter().filter(|root| !is_local(store, root)) {
                skledger.note(format!("{root} is not in the snapshot, and is left as it is"));
            }
        }
        Ok(self.options.apply_to(snapshot.rewind(None), skledger, store)?.into())
    }
}
