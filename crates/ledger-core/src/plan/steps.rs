//! What an undo would do, as a value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bytes::Bytes;

use super::effects::Effect;
use super::omission::{NoMatch, Omission};
use crate::{Change, Digest, Entry, Ref, RelPath};

/// Why a path cannot simply be put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Conflict {
    /// It changed again, and the two changes cannot be merged.
    ChangedSince,
    /// It was deleted or moved.
    DeletedSince,
    /// It came later, and would be left without its skill or its folder.
    AddedSince,
    /// Its skill is no longer at that path.
    SkillGone,
    /// A file stands where a folder is needed.
    InTheWay,
    /// Something there was never recorded. Not even force overwrites that.
    Unrecorded,
    /// What is there was redacted, so the store could not bring it back. Force destroys it.
    Redacted,
    /// Its skill may have moved, and it is a guess where to.
    Unsure,
    /// Another skill has taken the place of its skill.
    OtherSkill,
    /// The name was another skill's then, and that one lives on elsewhere.
    NameReused,
    /// Its skill was blocked or quarantined since.
    Held,
    /// It is part of a database whose other files would be left from another moment.
    Database,
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChangedSince => "changed since, and the changes cannot be merged",
            Self::DeletedSince => "deleted or moved since",
            Self::AddedSince => "added since, and would be left without its skill or folder",
            Self::SkillGone => "its skill was deleted or moved since; restore that first",
            Self::InTheWay => "a file stands where a folder is needed",
            Self::Unrecorded => "something ignored or unreadable is there; move it away first",
            Self::Redacted => "its content was redacted, so this is the only copy; move it away first",
            Self::Unsure => "its skill may have moved or been replaced, and it is not certain where it is",
            Self::OtherSkill => "another skill has this place now",
            Self::NameReused => "this name was another skill's then; restore that by its present name",
            Self::Held => "its skill was blocked or quarantined since; undo that first",
            Self::Database => "a database and its side files must change together; close the program that has it open",
        })
    }
}

/// What a plan does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Put back what was there.
    Restore,
    /// Write what an [`Amendment`](crate::Amendment) brings.
    Write,
    /// Take away what was not there.
    Remove,
    /// Take the change out and keep later edits.
    Merge,
    /// Bring back a file that left its skill just before the skill was deleted.
    Fill,
    /// Take the old version in spite of a conflict.
    Force,
    /// Leave a folder, because it holds something that is not recorded.
    KeepFolder,
    /// Leave a file as it is, because its old content is lost or redacted.
    SkipMissing,
    /// Refuse the whole plan.
    Conflict(Conflict),
    /// Overwrite or remove redacted content for good, because that was forced.
    Destroy,
}

/// One path of a [`Plan`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// The name of the root.
    pub root: String,
    /// From what is there now to what is wanted.
    pub change: Change,
    /// How that was decided.
    pub decision: Decision,
}

/// Everything that an undo would do. Paths that are already as they should be are not listed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The entries taken back, newest first. Those without a `seq` may stand for changes that are
    /// not recorded yet.
    pub targets: Vec<Entry>,
    /// The paths, by root and path.
    pub steps: Vec<Step>,
    /// The refs that are set, or with `None` removed, along with them.
    pub refs: BTreeMap<String, Option<Ref>>,
    /// What is not as it was asked for afterwards. Once the plan is carried out, this also has
    /// whatever reading the files again found to differ from it.
    pub omissions: Vec<Omission>,
    /// Why there is nothing to take back, if what was asked for matched nothing.
    pub no_match: Option<NoMatch>,
    /// For the undo of a session: its whole id.
    pub session: Option<String>,
    /// For the undo of a session: the changes from its time that nobody claims with certainty, newest first. They are
    /// left as they are. A command that the session left running may have made them.
    pub unclaimed: Vec<Entry>,
    /// Whether the log may have been trimmed of the session's first entries.
    #[doc(hidden)]
    pub may_be_trimmed: bool,
    /// By root, the skills that the steps lie in, before or afterwards.
    pub(crate) skills: BTreeMap<String, BTreeSet<RelPath>>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) unstored: Unstored,
}

/// Contents that a plan writes and that no store holds yet, such as the results of merges.
#[derive(Clone, Default)]
pub(crate) struct Unstored(pub(crate) BTreeMap<Digest, Bytes>);

impl fmt::Debug for Unstored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl Plan {
    /// Whether its [`targets`](Self::targets) are entries of the log. Those of a rewind or an amendment are only
    /// differences between two states, and have no action.
    pub fn takes_back_entries(&self) -> bool {
        !self.targets.is_empty() && self.targets.iter().all(|target| !target.action.is_empty())
    }

    /// The folder of the outermost skill that `step` lies in, if it lies in one.
    pub fn skill_of(&self, step: &Step) -> Option<RelPath> {
        let skills = self.skills.get(&step.root)?;
        step.change.path.ancestors_and_self().chain([RelPath::root()]).find(|folder| skills.contains(folder))
    }

    /// What the steps do to each skill as a whole, in no particular order.
    #[doc(hidden)]
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The steps that refuse the plan.
    pub fn conflicts(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| matches!(step.decision, Decision::Conflict(_)))
    }

    /// Whether the plan changes nothing. See [`Plan::omissions`] for whether all is as it should be.
    pub fn is_empty(&self) -> bool {
        self.refs.is_empty()
            && self.steps.iter().all(|step| matches!(step.decision, Decision::KeepFolder | Decision::SkipMissing))
    }

    /// Equal for two plans that do the same. See [`Undo::expecting`](crate::Undo::expecting).
    pub fn fingerprint(&self) -> Digest {
        let sides = |step: &Step| {
            let Change { path, before, after } = &step.change;
            [before, after].map(|node| node.clone().map(|node| crate::Item::new(path, node)))
        };
        let destroys = |step: &Step| step.decision == Decision::Destroy;
        let steps: Vec<_> = self.steps.iter().map(|step| (&step.root, sides(step), destroys(step))).collect();
        Digest::of(serde_json::to_vec(&(steps, &self.refs)).unwrap_or_default())
    }
}
