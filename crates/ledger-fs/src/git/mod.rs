//! Tells which of a root's changes git made.
//!
//! A file's change is git's if all of this holds:
//!
//! 1. Since the last scan, the reflog has a checkout, a pull, a merge, a rebase or a reset.
//! 2. The file was as in a commit that `HEAD` has left since then, and is now as in `HEAD`.
//! 3. No commit that was made in this work tree since then changes the file. Committing a deletion is not git's doing.
//!
//! Any failure means only that a change is not put down to git.

mod contents;
mod program;
mod repository;

use std::collections::BTreeSet;
use std::path::Path;

use contents::Contents;
use ledger_core::Change;
use ledger_core::backend::GitChanges;
use program::{Git, ReflogEntry};
use repository::{Position, Repository};
use serde_json::json;

/// Each commit costs a run of `git`. With more than this since the last scan, no change is put down to it.
const MOST_REFLOG_ENTRIES: usize = 200;

/// How far the reflog has come of the repository that `folder` lies in. It runs no program.
pub(crate) fn position(folder: &Path) -> Option<Vec<u8>> {
    postcard::to_allocvec(&Repository::around(folder)?.position()).ok()
}

/// Those of the `changes` in `folder` that git has made since the [`position`] `since`.
pub(crate) fn changes_by_git(folder: &Path, since: &[u8], changes: &[Change]) -> Option<GitChanges> {
    let repository = Repository::around(folder)?;
    let git = Git::new(&repository.top, folder.strip_prefix(&repository.top).ok()?);
    let since: Position = postcard::from_bytes(since).ok()?;
    // Newest first. The entry after the new ones says where `HEAD` was at the last scan.
    let reflog = git.reflog(MOST_REFLOG_ENTRIES + 1)?;
    let count = repository.count_new_entries(&since, &reflog);
    let start = reflog.get(count)?;
    let new = &reflog[..count];
    let operation = main_operation(&reflog[..=count])?;
    let head = &new.first()?.commit;

    let made: BTreeSet<&str> = new.iter().filter(|entry| entry.makes_a_commit()).map(|entry| &*entry.commit).collect();
    let mut committed = BTreeSet::new();
    for commit in &made {
        committed.extend(git.paths_changed_by(commit)?);
    }
    let mut left: BTreeSet<&str> = new.iter().chain([start]).map(|entry| &*entry.commit).collect();
    left.retain(|commit| commit != head && !made.contains(commit));

    let mut contents = Contents::of(&git)?;
    let mut paths = BTreeSet::new();
    let mut changed_again = BTreeSet::new();
    for commit in left {
        let differences = git.differences(commit, head)?;
        for change in changes.iter().filter(|change| !committed.contains(&change.path)) {
            if let Some([old, new]) = differences.get(&change.path)
                && contents.is_checkout_of(change.before.as_ref(), old.as_ref())?
            {
                if contents.is_checkout_of(change.after.as_ref(), new.as_ref())? {
                    paths.insert(change.path.clone());
                } else if commit == start.commit && operation != "reset" {
                    // A soft or mixed reset changes no file, and the reflog does not say which kind it was.
                    changed_again.insert(change.path.clone());
                }
            }
        }
    }
    tracing::debug!(operation, paths = paths.len(), "compared a root's changes with git's");
    if paths.is_empty() && changed_again.is_empty() {
        return None;
    }
    let evidence = json!({"operation": operation, "from": start.commit, "to": head});
    Some(GitChanges { paths, changed_again, evidence })
}

/// The operation that best explains changed files. `entries` are the new ones, newest first, and the one before them.
fn main_operation(entries: &[ReflogEntry]) -> Option<&'static str> {
    let mut moves = Vec::new();
    let mut others = Vec::new();
    for (entry, earlier) in entries.iter().zip(&entries[1..]) {
        // `git stash` and `git checkout -b` are in the reflog too, and leave `HEAD` on its commit.
        if entry.commit == earlier.commit {
            others.extend(entry.operation());
        } else {
            moves.extend(entry.operation());
        }
    }
    // A reset may have changed no file, so it must not hide a checkout before it.
    moves.iter().find(|operation| **operation != "reset").or(moves.first()).or(others.first()).copied()
}
