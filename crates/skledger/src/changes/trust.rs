//! `trust approve`, and the other decisions on a skill.

use ledger_core::{Digest, Error as CoreError, Ledger, RelPath};
use ledger_fs::Store;
use ledger_review::{Approval, ApprovalError, Level, Place, Source, Standing, Trust};

use super::resolved::Resolved;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::review::{HOW_TO_CHECK, Review};
use crate::roots;
use crate::shell::shell_word;
use crate::who::Who;

const CONFLICT_HINT: &str = "move away what is in conflict, if anything is named, and run the command again";

/// A skill or a draft to approve, exactly as it is. A draft, or a skill that was moved out, goes into its root.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ApproveRequest {
    skill: String,
    /// Give the level `verified` rather than `trusted`.
    pub verified_only: bool,
    /// Where the skill came from.
    pub source: Option<Source>,
    /// Refuse unless this very version has passed a check.
    pub require_check: bool,
    /// The name or path of the root for a draft. It may be left out where there is only one.
    pub root: Option<String>,
    /// The path for a draft, instead of its name.
    pub path: Option<String>,
    /// Refuse unless the skill still has this digest, as a [`Review`] showed it.
    pub expected_digest: Option<Digest>,
    /// Who is approving.
    pub who: Who,
}

impl ApproveRequest {
    /// `skill` is a skill's name, or `drafts:NAME`.
    pub fn new(skill: &str) -> Self {
        Self {
            skill: skill.into(),
            verified_only: false,
            source: None,
            require_check: false,
            root: None,
            path: None,
            expected_digest: None,
            who: Who::default(),
        }
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let trust = Trust::load(ledger).await?;
        let standing = trust.find(&self.skill)?;
        if self.expected_digest.is_some_and(|shown| shown != standing.digest) {
            return Err(CoreError::StalePlan.into());
        }
        let is_for_it = |draft: &&Standing| draft.proposal.as_ref().is_some_and(|one| one.name() == standing.name());
        if standing.is_approved()
            && let Some(draft) = trust.all().iter().find(is_for_it)
        {
            let command = skledger.command_prefix.command(&format!("trust approve {}", shell_word(draft.name())));
            skledger.warn(format!(
                "a change to {} was taken back, and is a draft; perhaps you meant: {command}",
                standing.name()
            ));
        }
        let mut approval = Approval::default();
        approval.verified_only = self.verified_only;
        approval.source = self.source;
        approval.require_check = self.require_check;
        approval.root = roots::name_if_given(store, self.root.as_deref())?;
        approval.path = self.path.as_ref().map(RelPath::new).transpose()?;
        let undo = trust.try_approve(standing, &approval).await.map_err(|refusal| explain(refusal, standing))?;
        // A proposal writes only what it changes, and its plan tells if that is redacted.
        if standing.place != Place::Live
            && standing.proposal.is_none()
            && let Some(path) = trust.first_redacted(standing)
        {
            let problem = format!("{path} cannot be brought back: its content was redacted");
            return Err(Error::new(ErrorKind::Redacted, problem)
                .with_hint("`skledger restore SKILL --skip-missing` returns the rest of a skill, for approval"));
        }
        Ok(Resolved {
            pulled: None,
            undo: undo.by(skledger.origin_of_change(&self.who)?),
            heading: None,
            review: Some(Review::of(store, &trust, standing).await?),
            conflict_hint: Some(CONFLICT_HINT),
        })
    }
}

fn explain(refusal: ApprovalError, standing: &Standing) -> Error {
    match refusal {
        ApprovalError::Blocked(cause) => {
            let error = Error::from(cause).with_kind(ErrorKind::Blocked);
            // Otherwise it is a draft, and the block is on the path that the draft would take.
            if standing.level != Level::Blocked {
                return error;
            }
            error.with_hint(format!("`skledger trust unblock {}`", shell_word(standing.name())))
        }
        ApprovalError::PlaceTaken(cause) => {
            // A folder of another name would make it invalid.
            let path = format!("CATEGORY/{}", standing.skill.rsplit('/').next().unwrap_or_default());
            Error::from(cause).with_hint(format!("add --as {}", shell_word(path)))
        }
        ApprovalError::CheckNeeded(cause) => {
            Error::from(cause).with_kind(ErrorKind::CheckNeeded).with_hint(HOW_TO_CHECK)
        }
        ApprovalError::Other(CoreError::Ambiguous { kind: "root", candidates, .. }) => Error::which_root(candidates),
        other => CoreError::from(other).into(),
    }
}

/// What to do with a skill that is not to be approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TrustAction {
    /// Move it out of its root until it is approved.
    Quarantine,
    /// Move it out of its root, and refuse whatever stands at its path from now on.
    Block,
    /// Turn a block into a quarantine.
    Unblock,
    /// Drop a draft.
    Discard,
}

/// A decision on a skill or a draft, other than its approval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DecideRequest {
    action: TrustAction,
    skill: String,
    /// Who is deciding.
    pub who: Who,
}

impl DecideRequest {
    /// `skill` is a skill's name, or `drafts:NAME`.
    pub fn new(action: TrustAction, skill: &str) -> Self {
        Self { action, skill: skill.into(), who: Who::default() }
    }

    pub(super) async fn resolve(self, skledger: &Skledger, ledger: &Ledger) -> Result<Resolved> {
        let trust = Trust::load(ledger).await?;
        let standing = trust.find(&self.skill)?;
        let (verb, undo) = match self.action {
            TrustAction::Quarantine => ("Quarantine", trust.quarantine(standing).await?),
            TrustAction::Block => ("Block", trust.block(standing).await?),
            TrustAction::Unblock => ("Unblock", trust.unblock(standing)?),
            TrustAction::Discard => ("Discard", trust.discard(standing)?),
        };
        Ok(Resolved {
            pulled: None,
            undo: undo.by(skledger.origin_of_change(&self.who)?),
            heading: Some(format!("{verb} {}.", standing.name())),
            review: None,
            conflict_hint: Some(CONFLICT_HINT),
        })
    }
}
