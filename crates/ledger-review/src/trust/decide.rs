//! Decisions, as changes that [`Ledger::undo`](ledger_core::Ledger::undo) makes and can take back.

use ledger_core::backend::BlobStoreExt;
use ledger_core::{Amendment, Digest, Error, Ledger, Node, Plan, RelPath, Result, Skill, Tree, Undo, action};

use super::{Level, Place, Record, Source, Standing, Trust, key};

/// How to approve. The default gives the level `trusted`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Approval {
    /// Give the level `verified` instead.
    pub verified_only: bool,
    /// Say where the skill came from.
    pub source: Option<Source>,
    /// Refuse unless this very version has passed its checks.
    pub require_check: bool,
    /// The root for a new skill. It may be left out where there is only one.
    pub root: Option<String>,
    /// The path for a new skill, instead of its name.
    pub path: Option<RelPath>,
}

/// Why a skill could not be approved.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// The skill, or the path that a draft would take, is blocked. [`Trust::unblock`] lifts that.
    #[error(transparent)]
    Blocked(Error),
    /// Something stands where the draft would go. [`Approval::path`] gives it another path.
    #[error(transparent)]
    PlaceTaken(Error),
    /// [`Approval::require_check`] is set, and this version has not passed its checks.
    #[error(transparent)]
    CheckNeeded(Error),
    /// Anything else.
    #[error(transparent)]
    Other(#[from] Error),
}

impl From<ApprovalError> for Error {
    fn from(error: ApprovalError) -> Self {
        match error {
            ApprovalError::Blocked(error)
            | ApprovalError::PlaceTaken(error)
            | ApprovalError::CheckNeeded(error)
            | ApprovalError::Other(error) => error,
        }
    }
}

impl Standing {
    /// A decision on a live skill is on exactly the files that were shown, and records them if nothing has yet.
    fn pinned_in(&self, change: Amendment) -> Amendment {
        if self.place == Place::Live { change.requiring(self.folder.clone(), self.tree.clone()) } else { change }
    }
}

impl Level {
    /// The skills that `plan` brings back into their roots although they stay blocked or in quarantine.
    pub async fn kept_by(ledger: &Ledger, plan: &Plan) -> Result<Vec<(Skill, Self)>> {
        let mut arriving = Vec::new();
        for step in plan.steps.iter().filter(|step| step.change.before != step.change.after) {
            let folder = match &step.change.after {
                Some(Node::Link { .. }) => step.change.path.clone(),
                Some(_) if step.change.path.name() == b"SKILL.md" => step.change.path.parent(),
                _ => continue,
            };
            // Where a `SKILL.md` is replaced, another skill may be coming to that path.
            arriving.push(Skill::live(&step.root, folder));
        }
        if arriving.is_empty() {
            return Ok(Vec::new());
        }
        let state = ledger.state().await?;
        let mut kept = Vec::new();
        for skill in arriving {
            let name = key(&skill);
            let record = plan.refs.get(&name).map_or(state.get_ref(&name), Option::as_ref).map(Record::read);
            if let Some(level @ (Self::Blocked | Self::Quarantined)) = record.map(|record| record.level) {
                kept.push((skill, level));
            }
        }
        Ok(kept)
    }
}

impl Trust<'_> {
    /// One of its files whose content was redacted, and so is in no store.
    pub fn first_redacted<'s>(&self, standing: &'s Standing) -> Option<&'s RelPath> {
        let is_redacted = |node: &Node| node.digest().is_some_and(|digest| self.state.is_redacted(&digest));
        standing.tree.iter().find(|(_, node)| is_redacted(node)).map(|(path, _)| path)
    }

    /// Fails unless the store has this very version.
    pub(crate) fn is_recorded(&self, standing: &Standing) -> Result<()> {
        let recorded = self.state.tree(&standing.root);
        let is_there = || standing.tree.iter().all(|(path, node)| recorded.get(path) == Some(node));
        if standing.place != Place::Live || is_there() { Ok(()) } else { Err(Error::Changed(standing.name())) }
    }

    /// Stores the list of a skill's files.
    pub(crate) async fn keep(&self, standing: &Standing, tree: &Tree) -> Result<Digest> {
        self.is_recorded(standing)?;
        self.ledger.blobs().put_bytes(tree.to_blob()).await
    }

    /// Approves exactly the version in `standing`. A draft or a held skill goes into its root. Like every
    /// decision, this writes nothing until it is carried out.
    pub async fn approve(&self, standing: &Standing, approval: &Approval) -> Result<Undo> {
        Ok(self.try_approve(standing, approval).await?)
    }

    /// Like [`approve`](Self::approve), with an error that tells what stands in the way.
    pub async fn try_approve(&self, standing: &Standing, approval: &Approval) -> Result<Undo, ApprovalError> {
        if !standing.is_whole {
            return Err(Error::Invalid(format!("{} cannot be approved: {}", standing.name(), standing.reason)).into());
        }
        let (id, from, to) = match (standing.place, &standing.record.replaces) {
            (Place::Draft, Some((root, _, list))) => {
                (Skill::live(root, standing.folder.clone()), self.tree(list).await?, standing.tree.clone())
            }
            (Place::Draft, None) => {
                let id = self.free_place(standing, approval)?;
                let placed = standing.tree.subtree(&standing.folder).placed_in(&id.path).within(&id.path).collect();
                (id, Tree::new(), placed)
            }
            (Place::Held, _) => (standing.id.clone(), Tree::new(), standing.tree.clone()),
            (Place::Live, _) => (standing.id.clone(), standing.tree.clone(), standing.tree.clone()),
        };
        if let Some(blocked) = [&standing.id, &id]
            .into_iter()
            .find(|id| Record::of(&self.state, id).is_some_and(|record| record.level == Level::Blocked))
        {
            return Err(ApprovalError::Blocked(Error::Invalid(format!(
                "{} is blocked; unblock it first",
                blocked.full_name()
            ))));
        }
        let is_as_drafted = |live: &Standing| live.id == id && live.digest == from.skill_digest(&id.path);
        if standing.record.replaces.is_some() && !self.all.iter().any(is_as_drafted) {
            let (draft, skill) = (standing.name(), id.full_name());
            return Err(Error::Invalid(format!(
                "{skill} has changed since {draft} was made from it; discard the draft and learn again"
            ))
            .into());
        }
        if approval.require_check {
            crate::require_check(&self.state, &standing.name(), &standing.digest)
                .map_err(ApprovalError::CheckNeeded)?;
        }
        let list = to.to_blob();
        let record = Record {
            level: if approval.verified_only { Level::Verified } else { Level::Trusted },
            source: approval.source.unwrap_or(standing.source),
            approved: Some((standing.digest, Digest::of(&list))),
            ..Record::default()
        };
        let summary = format!("{} at {}", record.level, standing.digest.short());
        let change =
            Amendment::new(action::APPROVE, &id.root).about(&id.path.to_lossy()).summary(summary).files(from, to);
        let change = standing.pinned_in(change).with_blob(list).set_ref(&self.state, &key(&standing.id), None);
        Ok(Undo::amend(change.set_ref(&self.state, &key(&id), Some(record.to_ref()))))
    }

    /// A new skill never takes the place, or the record, of another.
    fn free_place(&self, draft: &Standing, approval: &Approval) -> Result<Skill, ApprovalError> {
        let (roots, path) = (self.ledger.work_tree().roots(), approval.path.clone().unwrap_or(draft.folder.clone()));
        let root = match (&approval.root, &roots[..]) {
            (Some(root), _) if roots.contains(root) => root,
            (Some(root), _) => {
                return Err(Error::NotFound { kind: "root", name: root.clone(), candidates: roots }.into());
            }
            (None, [only]) => only,
            (None, _) => return Err(Error::Ambiguous { kind: "root", name: draft.name(), candidates: roots }.into()),
        };
        let in_the_way =
            |other: &&Standing| other.root == *root && (other.folder.is_within(&path) || path.is_within(&other.folder));
        match self.all.iter().find(in_the_way) {
            Some(other) => Err(ApprovalError::PlaceTaken(Error::Invalid(format!(
                "{} is in the way of {}; give the draft another path",
                other.name(),
                draft.name()
            )))),
            None if self.roots.get(root).is_some_and(|tree| tree.below(&path).next().is_some()) => {
                Err(ApprovalError::PlaceTaken(Error::Invalid(format!(
                    "{root}:{path} is not empty; give the draft another path"
                ))))
            }
            None => Ok(Skill::live(root, path)),
        }
    }

    /// Moves a live skill out of its root until it is approved. A blocked one stays blocked.
    pub async fn quarantine(&self, standing: &Standing) -> Result<Undo> {
        self.hold(
            standing,
            action::QUARANTINE,
            if standing.level == Level::Blocked { Level::Blocked } else { Level::Quarantined },
        )
        .await
    }

    /// Moves a live skill out of its root, and refuses whatever stands at its path from now on.
    pub async fn block(&self, standing: &Standing) -> Result<Undo> {
        self.hold(standing, action::BLOCK, Level::Blocked).await
    }

    async fn hold(&self, standing: &Standing, action: &str, level: Level) -> Result<Undo> {
        let list = standing.tree.to_blob();
        let record = Record { level, held: Some(Digest::of(&list)), ..standing.record.clone() };
        let from = if standing.place == Place::Live { standing.tree.clone() } else { Tree::new() };
        let change = self.decision(standing, action, Some(record)).files(from, Tree::new());
        Ok(Undo::amend(standing.pinned_in(change).with_blob(list)))
    }

    /// Turns a block into a quarantine. No file moves.
    pub fn unblock(&self, standing: &Standing) -> Result<Undo> {
        if standing.level != Level::Blocked {
            return Err(Error::Invalid(format!("{} is not blocked", standing.name())));
        }
        Ok(Undo::amend(self.decision(
            standing,
            action::UNBLOCK,
            Some(Record { level: Level::Quarantined, ..standing.record.clone() }),
        )))
    }

    /// Drops a draft.
    pub fn discard(&self, draft: &Standing) -> Result<Undo> {
        if draft.place != Place::Draft {
            return Err(Error::Invalid(format!("{} is not a draft", draft.name())));
        }
        Ok(Undo::amend(self.decision(draft, action::DISCARD, None)))
    }

    fn decision(&self, standing: &Standing, action: &str, record: Option<Record>) -> Amendment {
        let change = Amendment::new(action, &standing.root).about(&standing.id.path.to_lossy());
        change.set_ref(&self.state, &key(&standing.id), record.as_ref().map(Record::to_ref))
    }
}
