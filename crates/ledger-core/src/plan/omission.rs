//! Where an undo falls short of what was asked, and why.

use std::fmt;

use crate::identity::Place;
use crate::{Entry, RelPath};

/// Something that an undo leaves other than it was asked for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Omission {
    /// Why.
    pub reason: OmissionReason,
    /// The name of the root.
    pub root: String,
    /// The file, the skill, or the root itself.
    pub path: RelPath,
}

/// The kinds of [`Omission`]. Each is shown as a sentence about "it".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OmissionReason {
    /// The root cannot be opened; the text says why.
    RootUnreadable(String),
    /// The root is not tracked any more, or never was on this machine.
    RootUntracked,
    /// The path cannot be read, so nobody knows whether it is as asked.
    Unreadable,
    /// The path is other than the undo wrote it.
    Differs,
    /// The path is ignored, or was never recorded.
    NotRecorded,
    /// The old content is lost or redacted, and the file was skipped.
    ContentMissing,
    /// The deleted skill is back, or another has its place.
    ExistsAgain,
    /// The skill was blocked or quarantined, which only an undo of that entry lifts.
    Held,
    /// The skill is deleted, and the change stays in its last version.
    SkillDeleted,
    /// The skill is gone, and another one has its name.
    NameReused,
    /// A skill that the undo was to change or bring back is removed by force, since an earlier one needs its place.
    Displaced,
    /// Two deleted skills were to come back to one place, and force gave it to the earlier one.
    StaysDeleted,
    /// A later skill at the place of a deleted one is blocked or quarantined.
    PlaceHeld,
    /// A file elsewhere has the content that the change added, and may be the same file.
    Stray,
    /// A later decision or pull has replaced the one that was to be taken back.
    Superseded,
    /// The skill's earlier place is taken or out of reach, so it is restored where it is.
    PlaceTaken,
    /// A file that a pull brings keeps a local edit, or stays removed.
    LocalEdit,
    /// The root has gone together with its project or package.
    RootVanished,
    /// The root is in a package store, which is never written to.
    RootReadOnly,
    /// Git made the change, and that was not asked for.
    ByGit,
    /// The change may be someone else's, and only certain ones were asked for.
    Uncertain,
}

impl Omission {
    pub(crate) fn new(reason: OmissionReason, root: &str, path: &RelPath) -> Self {
        Self { reason, root: root.into(), path: path.clone() }
    }

    pub(crate) fn at(place: &Place, reason: OmissionReason) -> Self {
        Self::new(reason, &place.root, &place.path)
    }

    /// For the whole of a root that could not be scanned.
    pub(crate) fn unreadable_root(root: &str, cause: &impl fmt::Display) -> Self {
        Self::new(OmissionReason::RootUnreadable(cause.to_string()), root, &RelPath::root())
    }

    /// For the skill of `entry`, or for its root if it has none.
    pub(crate) fn for_skill_of(entry: &Entry, reason: OmissionReason) -> Self {
        Self::new(reason, &entry.root, &entry.skill_folder().unwrap_or_else(RelPath::root))
    }

    /// For the skill of `entry`, or for its last path if it has none.
    pub(crate) fn for_subject_of(entry: &Entry, reason: OmissionReason) -> Self {
        let path = entry.skill_folder().or_else(|| Some(entry.changes().pop()?.path));
        Self::new(reason, &entry.root, &path.unwrap_or_else(RelPath::root))
    }

    /// Whether the undo failed here, rather than spared something by its rules or as it was told to.
    pub fn is_failure(&self) -> bool {
        use OmissionReason::{Differs, RootReadOnly, RootUnreadable, Stray, Unreadable};
        matches!(self.reason, RootUnreadable(_) | RootReadOnly | Unreadable | Differs | Stray)
    }
}

impl fmt::Display for OmissionReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RootUnreadable(why) => return write!(f, "the root cannot be opened: {why}"),
            Self::RootVanished => "it has gone together with its project or package; its skills can be restored by name",
            Self::RootReadOnly => "it is in a read-only package store, which is never written to; move the root to a folder of your own first",
            Self::RootUntracked => "it is not tracked",
            Self::ByGit => "git made that change, by a checkout, a pull, a merge or a reset",
            Self::Uncertain => "that change may be someone else's",
            Self::Unreadable => "it cannot be read, so it may not be as it was",
            Self::Differs => "it is not as the undo wrote it; something has changed it again",
            Self::NotRecorded => "it is ignored, or could never be recorded",
            Self::ContentMissing => "its old content, or that of its database, is lost or redacted",
            Self::ExistsAgain => "it exists again, or another skill has its place",
            Self::Held => "it was blocked or quarantined, and only an undo of that entry lifts that",
            Self::SkillDeleted => "it is deleted, and its last version still has this change",
            Self::NameReused => "the skill that had this name then is gone, and this is taken for another one",
            Self::Displaced => "the later skill is removed, since an earlier one takes the place it was to have; undoing this undo brings it back",
            Self::PlaceHeld => "a later skill of that path is blocked or quarantined; force brings the earlier one back at that level",
            Self::StaysDeleted => "an earlier skill takes this place, so the later one stays deleted; move the earlier one, then undo the later deletion",
            Self::Stray => "it has the content that the change added, and may be that file, moved or copied",
            Self::Superseded => "a later decision or pull stays in force",
            Self::LocalEdit => "it keeps a local edit, and so differs from what was to be installed",
            Self::PlaceTaken => "its earlier place is taken or out of reach, so it is restored where it is now",
        })
    }
}

/// Why an undo found nothing to take back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NoMatch {
    /// History has no deletion.
    NoDeletions,
    /// Only deletions were asked for, and none of the entries is one.
    NoneOnlyDeletes,
    /// The entries changed no file and no decision, as a snapshot or a redaction does not.
    NoChanges,
    /// The paths are filled ones, which an exact undo leaves out.
    OnlyFilled,
    /// No agent session has anything left to take back.
    NoSession,
}
