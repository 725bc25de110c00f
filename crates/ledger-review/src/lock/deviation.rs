//! One skill or file that is other than its lock or its block wants it.

use ledger_core::{Digest, Entry, RelPath, Tree};

use super::has_only_folders;
use super::table::place_name;
use crate::trust::proposal::ProposedChange;

/// Which rule a path is under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// It has to hold its approved version.
    Locked,
    /// It is new in a locked root, and has no approved version.
    NewInLockedRoot,
    /// No skill may stand there.
    Blocked,
}

/// How a path stands against its rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// It has a change that is to be taken back.
    Changed,
    /// It differs only by what git did.
    ChangedByGit,
    /// Only its databases, or files that the lock excepts, have changed.
    OnlyDataChanged,
    /// Nobody can tell, since the list of its approved files cannot be read. The text says why.
    Unreadable(String),
    /// All that is left to take back is this file, and that is the only copy of a redacted content.
    OnlyRedactedLeft(RelPath),
}

/// A skill or a file that is not exactly as its rule wants it.
#[derive(Clone, Debug)]
pub struct Deviation {
    /// The name of its root.
    pub root: String,
    /// Its path there.
    pub path: RelPath,
    /// Which rule.
    pub rule: Rule,
    /// How it stands.
    pub condition: Condition,
    /// The list of its approved files, if it has any.
    pub approved: Option<Digest>,
    /// The paths that have changed, and that the lock spares.
    pub spared: Vec<RelPath>,
    /// The changes to take back, newest first. Git's are not among them.
    pub entries: Vec<Entry>,
    /// Where in its root it has gone, if it was moved or archived.
    pub moved_to: Option<RelPath>,
    /// What is there now, as if it had not moved.
    pub(super) found: Tree,
    /// What is to be there: the approved version, with git's changes and with the spared files as they are.
    pub(super) wanted: Tree,
    /// What stays of `found`, for the sake of a redacted content.
    pub(super) staying: Tree,
    /// Whether a lock could hold `found`.
    pub(super) is_lockable: bool,
    pub(super) except: Vec<String>,
    /// Whether these files belong to a new skill that waits as a draft.
    pub(super) adds_to_a_draft: bool,
}

impl Deviation {
    /// `root:path`.
    pub fn name(&self) -> String {
        place_name(&self.root, &self.path)
    }

    /// Whether nothing that a lock could hold is left at its path. Some of its data may be.
    pub fn is_gone(&self) -> bool {
        self.moved_to.is_some() || !self.is_lockable
    }

    /// Whether there is a skill at its path, rather than a single file or nothing.
    pub fn is_a_skill(&self) -> bool {
        self.moved_to.is_none() && self.found.could_be_skill(&self.path)
    }

    /// What its writer has done.
    pub fn change(&self) -> ProposedChange {
        if self.moved_to.is_some() {
            ProposedChange::Move
        } else if has_only_folders(&self.found) {
            ProposedChange::Delete
        } else if has_only_folders(&self.wanted) {
            ProposedChange::Create
        } else {
            ProposedChange::Edit
        }
    }

    /// The files that a take-back leaves where they are, since a redacted content has no other copy.
    pub fn staying_files(&self) -> Vec<RelPath> {
        self.as_on_disk(&self.staying).files().map(|(path, _)| path.clone()).collect()
    }

    /// `files`, which are at its own path, at the one that it has moved to, if any.
    pub(super) fn as_on_disk(&self, files: &Tree) -> Tree {
        files.relocated(&self.path, self.moved_to.as_ref().unwrap_or(&self.path))
    }

    pub(super) fn new(root: &str, path: &RelPath, rule: Rule, found: Tree) -> Self {
        Self {
            root: root.into(),
            path: path.clone(),
            rule,
            condition: Condition::Changed,
            approved: None,
            spared: Vec::new(),
            entries: Vec::new(),
            moved_to: None,
            found,
            wanted: Tree::new(),
            staying: Tree::new(),
            is_lockable: true,
            except: Vec::new(),
            adds_to_a_draft: false,
        }
    }
}
