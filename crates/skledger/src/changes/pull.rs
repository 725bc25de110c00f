//! `bundle pull`.

use ledger_bundle::{Release, Signer, Subscription, Wanted};
use ledger_core::{Error as CoreError, Ledger, State, Undo};
use ledger_fs::Store;
use ledger_review::locks::{LockTable, approve_pulled};
use ledger_review::{Finding, Level, new_findings};
use serde::Serialize;

use super::resolved::Resolved;
use crate::bucket::{Catalogue, PullNotes, Remember, bundle_name};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::roots;
use crate::who::Who;
use crate::wording::first_few;

/// A release to install, keeping local edits or refusing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PullRequest {
    release: String,
    /// The name or path of the root that it goes into. Without it, where it went before, or the only root.
    pub root: Option<String>,
    /// The channel to take it from, now and in later pulls. Without one, the channel that it came from before.
    pub channel: Option<String>,
    /// Take the release's version where a local edit is in conflict with it. The edit stays in the log.
    pub force: bool,
    /// Whether the fleet hears that this is refused even if only a plan is asked for.
    #[doc(hidden)]
    pub is_meant_to_be_carried_out: bool,
    /// Who is pulling.
    pub who: Who,
    pub(super) remember: Remember,
    /// Nobody is there to read a warning, as in the watcher.
    pub(crate) is_unattended: bool,
}

/// What a pull brings, and on whose word.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PulledRelease {
    /// The release.
    pub release: Release,
    /// Who has signed for it.
    pub signer: Option<Signer>,
    /// What the scan finds in it, and did not find in the files that it replaces.
    pub findings: Vec<Finding>,
    #[serde(skip)]
    wanted: Wanted,
}

impl PulledRelease {
    /// The release may have been withdrawn while a person was reading the plan.
    pub(super) async fn vet_again(&self, this: &Skledger, store: &Store, ledger: &Ledger) -> Result<()> {
        // The plan has told of any damage.
        let catalogue = Catalogue::open(&this.with_observer(drop), store.clone(), ledger.clone()).await?;
        let now = catalogue.releases(None)?.get(&self.release.to_string()).await?;
        if now.sha256 != self.release.sha256 {
            return Err(CoreError::StalePlan.into());
        }
        catalogue.vet(&now, &self.wanted, Remember::Yes).await.map(drop)
    }
}

impl PullRequest {
    /// `release` is `NAME` for the current one, or `NAME@VERSION`.
    pub fn new(release: &str) -> Self {
        Self {
            release: release.into(),
            root: None,
            channel: None,
            force: false,
            is_meant_to_be_carried_out: false,
            who: Who::default(),
            remember: Remember::No,
            is_unattended: false,
        }
    }

    pub(super) fn bundle(&self) -> &str {
        bundle_name(&self.release)
    }

    pub(super) async fn resolve(self, skledger: &Skledger, store: &Store, ledger: &Ledger) -> Result<Resolved> {
        let catalogue = Catalogue::open(skledger, store.clone(), ledger.clone()).await?;
        let releases = catalogue.releases_for_this_host(&self.release, self.channel.as_deref()).await?;
        let (release, wanted) = releases.find(&self.release).await?;
        let signer = catalogue.vet(&release, &wanted, self.remember).await?;

        let state = ledger.state().await?;
        let mut subscription = Subscription::of(&state, &release.name);
        subscription.choose_channel(self.channel);
        let root = match &self.root {
            Some(given) => roots::name_of(store, given)?,
            None => usual_root(store, ledger, &state, &release.name, &subscription)?,
        };
        let incoming =
            releases.incoming(&release, ledger, &root).await.map_err(|cause| Error::from(cause).without_hint())?;
        let findings =
            new_findings((&incoming.files, &*incoming.contents), (&incoming.present, &**ledger.blobs())).await?;
        let mut change = incoming.change.set_ref(&state, &Subscription::ref_name(&release.name), subscription.to_ref());

        let mut origin = skledger.origin_of_change(&self.who)?;
        if let Some(signer) = &signer {
            origin = origin.with("signed_by", signer.name.as_deref().unwrap_or(&signer.key));
        }
        // Anyone can make a key, so without `remote.publishers` a signature counts only before a person's eyes.
        let needs_a_known_signer = self.is_unattended || skledger.is_inside_a_tool_call(&origin);
        let may_pass_locks = signer.as_ref().is_some_and(|signer| signer.name.is_some() || !needs_a_known_signer);
        if may_pass_locks && LockTable::of(&state).has_any() {
            let plan = ledger.clone().with_gate(None).plan(&Undo::amend(change.clone()).force(self.force)).await?;
            change = approve_pulled(ledger, &state, (&root, &incoming.files), &plan, change).await?;
        }
        let from = subscription
            .channel
            .map(|channel| format!(" from the channel {channel}"))
            .filter(|_| !self.release.contains('@'));
        let undo = Undo::amend(change).force(self.force).by(origin);
        if self.is_unattended {
            refuse_to_bring_back_held_skills(ledger, &undo, &release).await?;
        }
        Ok(Resolved {
            undo,
            heading: Some(format!("Pulling {release}{} into {root}.", from.unwrap_or_default())),
            conflict_hint: if self.force {
                None
            } else {
                Some("local edits are in the way: --force overwrites them, and keeps them in the log")
            },
            review: None,
            pulled: Some(PulledRelease { release, signer, findings, wanted }),
        })
    }
}

async fn refuse_to_bring_back_held_skills(ledger: &Ledger, undo: &Undo, release: &Release) -> Result<()> {
    let held = Level::kept_by(ledger, &ledger.plan(undo).await?).await?;
    if held.is_empty() {
        return Ok(());
    }
    let names = first_few(held.iter().map(|(skill, _)| skill.path.to_string()).collect());
    let problem = format!("refused: {release} would bring back what is blocked or in quarantine here: {names}");
    Err(Error::new(ErrorKind::Untrusted, problem))
}

/// Notes for the fleet that a pull of `bundle` was refused, or that one has worked.
pub(super) fn note_outcome(this: &Skledger, store: &Store, bundle: &str, failure: Option<&Error>) {
    let is_a_refusal = |error: &Error| {
        matches!(
            error.kind(),
            ErrorKind::Untrusted | ErrorKind::Conflict | ErrorKind::Redacted | ErrorKind::Damaged | ErrorKind::Invalid
        )
    };
    PullNotes::edit(this, store, |notes| match failure {
        Some(error) if is_a_refusal(error) || error.is_of_a_locked_skill() => {
            notes.refused.insert(bundle.into(), error.to_string().trim_start_matches("refused: ").into());
        }
        Some(_) => {}
        None => {
            notes.refused.remove(bundle);
        }
    });
}

/// The root that was chosen for `bundle`, or the one root that has it, or else the only root.
pub(crate) fn usual_root(
    store: &Store,
    ledger: &Ledger,
    state: &State,
    bundle: &str,
    chosen: &Subscription,
) -> Result<String> {
    let installed_in = Release::roots_with_bundle(state, bundle);
    let usual = ledger.usual_roots();
    match (&chosen.root, &installed_in[..], &usual[..]) {
        (Some(root), _, _) | (None, [root], _) => roots::name_of(store, root),
        (None, _, [only]) => Ok(only.clone()),
        _ => Err(Error::which_root(usual)),
    }
}
