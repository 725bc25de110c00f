//! What a caller asks an undo to do.

use super::amendment::Amendment;
use crate::identity::Place;
use crate::plan::reversal::Options;
use crate::{Digest, Origin, RelPath, Roots};

#[derive(Clone, Debug)]
pub(super) enum Goal {
    Entries(Vec<String>),
    Session(String),
    /// The newest session, of any agent or of this one, that has something left to take back.
    LastSession(Option<String>),
    /// What has not been taken back yet of the session with this whole id.
    RestOfSession(String),
    Batch(String),
    DeletedSkill(String),
    DeletedPaths(Vec<Place>),
    LatestDeletions,
    Rewind(Rewind),
    Amend(Box<Amendment>),
}

#[derive(Clone, Debug)]
pub(super) struct Rewind {
    /// The roots as they are to be again.
    pub(super) then: Roots,
    /// The name of the one skill to take back, or `None` for everything.
    pub(super) skill: Option<String>,
    /// The last entry that `then` includes, if it is a state of this ledger's.
    pub(super) seq: Option<u64>,
}

impl Rewind {
    pub(super) fn has_skill(&self, place: &Place) -> bool {
        self.then.get(&place.root).is_some_and(|tree| tree.could_be_skill(&place.path))
    }
}

/// What to take back, and how.
#[derive(Clone, Debug)]
pub struct Undo {
    pub(super) goal: Goal,
    pub(super) origin: Origin,
    pub(super) options: Options,
    /// The fingerprint of the plan that the user agreed to.
    pub(super) expecting: Option<Digest>,
    pub(super) shortest_session_id: usize,
    pub(super) is_session_id_whole: bool,
}

impl Undo {
    fn new(goal: Goal) -> Self {
        Self {
            goal,
            origin: Origin::default(),
            options: Options::default(),
            expecting: None,
            shortest_session_id: 1,
            is_session_id_whole: false,
        }
    }

    /// The entries with these ids, which may be shortened.
    pub fn entries(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        Self::new(Goal::Entries(ids.into_iter().map(|id| id.to_string()).collect()))
    }

    /// Every entry of an agent's session and of its child sessions, but for blocks and quarantines. The id may be shortened.
    pub fn session(id: &str) -> Self {
        Self::new(Goal::Session(id.into()))
    }

    /// What has not been taken back yet of the newest agent session that has any such change. With an `agent`, such as
    /// `claude`, only its sessions count.
    pub fn last_session(agent: Option<&str>) -> Self {
        Self::new(Goal::LastSession(agent.map(String::from)))
    }

    /// Every entry of one scan or command. The id may be shortened.
    pub fn batch(id: &str) -> Self {
        Self::new(Goal::Batch(id.into()))
    }

    /// The deletion of a skill, so that its last whole version comes back.
    pub fn deleted_skill(name: &str) -> Self {
        Self::new(Goal::DeletedSkill(name.into()))
    }

    /// The deletions of these files, or of what lay in these folders, so that their last versions come back.
    /// Each is given with its root.
    #[doc(hidden)]
    pub fn deleted_paths(paths: Vec<(String, RelPath)>) -> Self {
        Self::new(Goal::DeletedPaths(paths.into_iter().map(|(root, path)| Place { root, path }).collect()))
    }

    /// The latest unbroken run of batches that only delete.
    pub fn latest_deletions() -> Self {
        Self::new(Goal::LatestDeletions)
    }

    /// Whatever keeps these roots, or just one skill in them, from being exactly so.
    pub fn rewind(to: Roots, skill: Option<&str>) -> Self {
        Self::new(Goal::Rewind(Rewind { then: to, skill: skill.map(String::from), seq: None }))
    }

    /// Like [`rewind`](Self::rewind), where `to` is this ledger's state just after the entry `seq`. History
    /// then tells which skill is which, also where names have been reused since.
    #[doc(hidden)]
    pub fn rewind_to_seq(to: Roots, seq: u64, skill: Option<&str>) -> Self {
        Self::new(Goal::Rewind(Rewind { then: to, skill: skill.map(String::from), seq: Some(seq) }))
    }

    /// Not an undo, but a change that is made as carefully as one.
    pub fn amend(amendment: Amendment) -> Self {
        Self::new(Goal::Amend(amendment.into()))
    }

    /// Who is undoing.
    pub fn by(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Takes the old version where there is a conflict. What it overwrites stays in the log, unless that was redacted.
    pub fn force(mut self, force: bool) -> Self {
        self.options.force = force;
        self
    }

    /// Leaves out the files that a deletion lists as filled.
    pub fn exact(mut self, exact: bool) -> Self {
        self.options.exact = exact;
        self
    }

    /// Leaves out the entries that do more than delete and, unless forced, the skills that exist again.
    pub fn only_deletions(mut self, only_deletions: bool) -> Self {
        self.options.only_deletions = only_deletions;
        self
    }

    /// Leaves out the entries that are [uncertain](crate::Entry::is_uncertain).
    pub fn only_certain(mut self, only_certain: bool) -> Self {
        self.options.only_certain = only_certain;
        self
    }

    /// Also takes back what [git did](crate::Entry::is_by_git) in a session, in a batch or among the latest deletions.
    pub fn with_git(mut self, with_git: bool) -> Self {
        self.options.with_git = with_git;
        self
    }

    /// Refuses a session id that is shortened to fewer characters than this. It is for an undo whose plan nobody sees.
    #[doc(hidden)]
    pub fn shortest_session_id(self, characters: usize) -> Self {
        Self { shortest_session_id: characters, ..self }
    }

    /// Takes no session whose id only starts like the given one.
    #[doc(hidden)]
    pub fn whole_session_id(self) -> Self {
        Self { is_session_id_whole: true, ..self }
    }

    /// Leaves a file as it is where its old content is lost or redacted, rather than refuse.
    pub fn skip_missing(mut self, skip_missing: bool) -> Self {
        self.options.skip_missing = skip_missing;
        self
    }

    /// Only this path, relative to the root or the skill. It may be called again for more.
    pub fn path(mut self, path: RelPath) -> Self {
        self.options.paths.push(path);
        self
    }

    /// Like [`path`](Self::path), for this root alone.
    #[doc(hidden)]
    pub fn path_in(mut self, root: &str, path: RelPath) -> Self {
        self.options.roots_of_paths.entry(path.clone()).or_default().push(root.into());
        self.path(path)
    }

    /// Says that two of the paths are a link and its target, of which only one need have changed.
    #[doc(hidden)]
    pub fn pair_paths(mut self, link: RelPath, target: RelPath) -> Self {
        self.options.links_and_targets.push([link, target]);
        self
    }

    /// Refuses with [`StalePlan`](crate::Error::StalePlan) unless the plan still has this
    /// [`fingerprint`](crate::Plan::fingerprint).
    pub fn expecting(self, fingerprint: Digest) -> Self {
        Self { expecting: Some(fingerprint), ..self }
    }
}
