//! Approval, as a change that [`Ledger::undo`](ledger_core::Ledger::undo) makes and can take back.

use ledger_core::{Amendment, Digest, Error, RelPath, Result, Skill, Tree, Undo, action};

use super::Trust;
use super::labels::{Level, Place, Source};
use super::record::{ApprovedVersion, TrustRecord, ref_name};
use super::standing::Standing;
use crate::check::record::require_check;
use crate::lock::table::LockTable;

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
#[doc(hidden)]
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

/// Where an approved skill will be live, and the files that are there before and after.
struct Destination {
    skill: Skill,
    before: Tree,
    after: Tree,
}

impl Trust<'_> {
    /// Approves exactly the version in `standing`. A draft or a held skill goes into its root. Like every
    /// decision, this writes nothing until it is carried out.
    pub async fn approve(&self, standing: &Standing, approval: &Approval) -> Result<Undo> {
        Ok(self.try_approve(standing, approval).await?)
    }

    /// Like [`approve`](Self::approve), with an error that tells what stands in the way.
    #[doc(hidden)]
    pub async fn try_approve(&self, standing: &Standing, approval: &Approval) -> Result<Undo, ApprovalError> {
        if !standing.is_whole {
            return Err(Error::Invalid(format!("{} cannot be approved: {}", standing.name(), standing.reason)).into());
        }
        self.refuse_if_blocked(&standing.id)?;
        if let Some(proposal) = &standing.record.proposal {
            self.refuse_if_blocked(&Skill::live(&proposal.about.root, standing.folder.clone()))?;
            self.refuse_if_unchecked(standing, approval)?;
            return Ok(self.approve_proposal(standing, proposal, approval).await?);
        }
        let destination = self.destination(standing, approval).await?;
        self.refuse_if_blocked(&destination.skill)?;
        if standing.record.replaces.is_some() {
            self.refuse_if_changed_since_drafted(standing, &destination)?;
        }
        self.refuse_if_unchecked(standing, approval)?;

        let Destination { skill, before, after } = destination;
        let mut locks = LockTable::of(&self.state);
        locks.move_on_to(self.ledger, &skill.root, &skill.path, &after).await?;
        locks.lock_what_it_leads_to(self.ledger, &skill, &after, &self.roots);
        let tree_as_blob = self.ledger.list_of_files(&skill.root, &after);
        let record = TrustRecord {
            level: if approval.verified_only { Level::Verified } else { Level::Trusted },
            source: approval.source.unwrap_or(standing.source),
            approved: Some(ApprovedVersion { digest: standing.digest, tree: Digest::of(&tree_as_blob) }),
            linked_manifest: standing.linked_manifest,
            ..TrustRecord::default()
        };
        let change = Amendment::new(action::APPROVE, &skill.root)
            .about(&skill.path.to_lossy())
            .summary(format!("{} at {}", record.level, standing.digest.short()))
            .files(before, after);
        // A draft's own ref goes. For any other skill the two names are the same, and the second call wins.
        let change = standing
            .require_unchanged_in(change)
            .with_blob(tree_as_blob)
            .set_ref(&self.state, &ref_name(&standing.id), None)
            .set_ref(&self.state, &ref_name(&skill), Some(record.to_ref()));
        Ok(Undo::amend(self.with_links_approved(locks.add_to(change), &skill, &record)))
    }

    fn refuse_if_unchecked(&self, standing: &Standing, approval: &Approval) -> Result<(), ApprovalError> {
        if approval.require_check {
            require_check(&self.state, &standing.name(), &standing.digest).map_err(ApprovalError::CheckNeeded)?;
        }
        Ok(())
    }

    /// A link is just another name for `skill`, so one that is new or changed is approved with it. A hold stays.
    fn with_links_approved(&self, mut change: Amendment, skill: &Skill, record: &TrustRecord) -> Amendment {
        for link in &self.all {
            let leads_to_it = link.id.leads_to.as_ref().is_some_and(|(root, path)| skill.is_at(root, path));
            if leads_to_it && !link.is_approved() && !link.is_held() {
                let tree_as_blob = link.tree.to_blob();
                let approved = Some(ApprovedVersion { digest: link.digest, tree: Digest::of(&tree_as_blob) });
                let own = TrustRecord { approved, linked_manifest: None, ..record.clone() };
                change = change.with_blob(tree_as_blob).set_ref(&self.state, &ref_name(&link.id), Some(own.to_ref()));
            }
        }
        change
    }

    async fn destination(&self, standing: &Standing, approval: &Approval) -> Result<Destination, ApprovalError> {
        let files = standing.tree.clone();
        Ok(match (standing.place, &standing.record.replaces) {
            (Place::Live, _) => Destination { skill: standing.id.clone(), before: files.clone(), after: files },
            (Place::Held, _) => Destination { skill: standing.id.clone(), before: Tree::new(), after: files },
            (Place::Draft, Some(replaced)) => {
                let skill = Skill::live(&replaced.root, standing.folder.clone());
                Destination { skill, before: self.read_tree(&replaced.tree).await?, after: files }
            }
            (Place::Draft, None) => {
                let root = self.root_for_new_skill(standing, approval)?;
                let skill = Skill::live(&root, approval.path.clone().unwrap_or(standing.folder.clone()));
                self.refuse_if_taken(&skill, standing)?;
                let after = files.subtree(&standing.folder).placed_in(&skill.path).within(&skill.path).collect();
                Destination { skill, before: Tree::new(), after }
            }
        })
    }

    fn root_for_new_skill(&self, draft: &Standing, approval: &Approval) -> Result<String> {
        let roots = self.ledger.work_tree().roots();
        let usual = self.ledger.usual_roots();
        match (&approval.root, &usual[..]) {
            (Some(root), _) if roots.contains(root) => Ok(root.clone()),
            (Some(root), _) => Err(Error::NotFound { kind: "root", name: root.clone(), candidates: roots }),
            (None, [only]) => Ok(only.clone()),
            (None, _) => Err(Error::Ambiguous { kind: "root", name: draft.name(), candidates: usual }),
        }
    }

    /// A new skill never takes the place, or the record, of another.
    fn refuse_if_taken(&self, wished: &Skill, draft: &Standing) -> Result<(), ApprovalError> {
        let Skill { root, path, .. } = wished;
        let overlaps =
            |other: &&Standing| other.root == *root && (other.folder.is_within(path) || path.is_within(&other.folder));
        let problem = if let Some(other) = self.all.iter().find(overlaps) {
            format!("{} is in the way of {}", other.name(), draft.name())
        } else if self.roots.get(root).is_some_and(|tree| tree.below(path).next().is_some()) {
            format!("{root}:{path} is not empty")
        } else {
            return Ok(());
        };
        Err(ApprovalError::PlaceTaken(Error::Invalid(format!("{problem}; give the draft another path"))))
    }

    fn refuse_if_blocked(&self, skill: &Skill) -> Result<(), ApprovalError> {
        if TrustRecord::of(&self.state, skill).is_some_and(|record| record.level == Level::Blocked) {
            let error = Error::Invalid(format!("{} is blocked; unblock it first", skill.full_name()));
            return Err(ApprovalError::Blocked(error));
        }
        Ok(())
    }

    /// The draft would undo whatever has happened to the skill since.
    fn refuse_if_changed_since_drafted(&self, draft: &Standing, destination: &Destination) -> Result<()> {
        let skill = &destination.skill;
        let digest_then = destination.before.skill_digest(&skill.path);
        if self.all.iter().any(|standing| standing.id.is_at(&skill.root, &skill.path) && standing.digest == digest_then)
        {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "{} has changed since {} was made from it; discard the draft and learn again",
            skill.full_name(),
            draft.name()
        )))
    }
}
