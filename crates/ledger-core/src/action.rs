//! Values of [`Entry::action`](crate::Entry::action). Readers keep the ones they do not know.

use crate::Entry;
use crate::skill::is_in_the_trash;

/// First sight of a root. It cannot be rolled back.
pub const BASELINE: &str = "baseline";
/// A skill appeared.
pub const CREATE: &str = "create";
/// A skill's files changed.
pub const EDIT: &str = "edit";
/// A skill disappeared.
pub const DELETE: &str = "delete";
/// A skill changed its path within a root.
pub const MOVE: &str = "move";
/// A skill went into `.archive/`, or into a trash folder.
pub const ARCHIVE: &str = "archive";
/// A skill came back, from `.archive/` or from history.
pub const RESTORE: &str = "restore";
/// Earlier entries were taken back.
pub const ROLLBACK: &str = "rollback";
/// Text in one file was replaced.
pub const PATCH: &str = "patch";
/// One file was added or replaced.
pub const WRITE_FILE: &str = "write_file";
/// Another writer's history was read, and held nothing new.
pub const IMPORT: &str = "import";
/// One file was removed on purpose.
pub const REMOVE_FILE: &str = "remove_file";
/// An archived skill was removed.
pub const PURGE: &str = "purge";
/// Contents were erased from the store.
pub const REDACT: &str = "redact";
/// Faults of the log were set aside.
pub const REPAIR: &str = "repair";

/// A version of a skill was approved.
pub const APPROVE: &str = "approve";
/// A skill was moved out of its root until it is approved.
pub const QUARANTINE: &str = "quarantine";
/// A skill was moved out of its root, and its path is refused from then on.
pub const BLOCK: &str = "block";
/// A block became a quarantine.
pub const UNBLOCK: &str = "unblock";
/// A draft was dropped.
pub const DISCARD: &str = "discard";
/// A skill, a file or a root was locked, and what it held was approved.
pub const LOCK: &str = "lock";
/// A lock was lifted.
pub const UNLOCK: &str = "unlock";
/// A change to something locked was taken back, and kept as a draft.
pub const TAKE_BACK: &str = "take_back";
/// A release was installed.
pub const PULL: &str = "pull";

/// In the state alone, for a deletion whose path another skill has taken. Under its own action, release
/// 0.1.0 would raise an alarm for it.
pub(crate) const REPLACED: &str = "replaced";
/// In the state alone, for a deletion that is worked out from the paths of an entry. See `derived.rs`.
pub(crate) const DERIVED_DELETE: &str = "derived_delete";

/// What an entry stands for. Its `before` and `after` do not tell: a deletion, a block and the undo
/// of a creation all list a skill's files in `before` and nothing in `after`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    /// How a root was when tracking began.
    Baseline,
    /// Files were written, or went missing.
    Edit,
    /// A file was removed by name.
    FileRemoval,
    /// A skill changed its place and is still in use.
    Move,
    /// A skill was deleted or archived.
    Deletion,
    /// A skill was deleted, and another has had its path since.
    Replaced,
    /// Something was deleted that is not the skill of its entry.
    DerivedDeletion,
    /// Earlier changes were taken back.
    Undo,
    /// A person took a skill out of use. Only an undo of that very entry lifts this.
    Hold,
    /// Any other decision of a person's. Files that it removes were not lost.
    Decision,
    /// What was still known after damage to the log, written down again.
    Repair,
}

impl Meaning {
    /// The one table of what each action means. An unknown action is an edit.
    pub(crate) fn of(action: &str) -> Self {
        match action {
            BASELINE => Self::Baseline,
            REMOVE_FILE => Self::FileRemoval,
            MOVE => Self::Move,
            DELETE | ARCHIVE | PURGE => Self::Deletion,
            REPLACED => Self::Replaced,
            DERIVED_DELETE => Self::DerivedDeletion,
            ROLLBACK | RESTORE | TAKE_BACK => Self::Undo,
            QUARANTINE | BLOCK => Self::Hold,
            APPROVE | UNBLOCK | DISCARD | PULL | LOCK | UNLOCK => Self::Decision,
            REPAIR => Self::Repair,
            _ => Self::Edit,
        }
    }
}

impl Entry {
    pub(crate) fn meaning(&self) -> Meaning {
        Meaning::of(&self.action)
    }

    /// Whether the entry only removes a skill from a trash folder. That skill counted as deleted already.
    pub(crate) fn empties_the_trash(&self) -> bool {
        self.meaning() == Meaning::Deletion && self.skill_path(&self.skill).is_some_and(|skill| is_in_the_trash(&skill))
    }

    /// Whether the entry is a loss and nothing else: a deleted skill, or an edit that only removed files.
    pub(crate) fn only_deletes(&self) -> bool {
        match self.meaning() {
            Meaning::Deletion => true,
            Meaning::Edit | Meaning::FileRemoval => self.after.is_empty() && !self.before.is_empty(),
            _ => false,
        }
    }
}
