//! Keeps one host's copy in the bucket up to date.

use std::collections::BTreeSet;
use std::sync::mpsc;

use ledger_core::backend::{EntryLog, Position};
use ledger_core::{Digest, Error, GcPlan, Ledger, Mark, Pushed, Result};
use ledger_sign::SigningKey;
use serde::Serialize;

use crate::bucket::Bucket;
use crate::head::{Head, HostStatus};
use crate::keys;
use crate::log::{Name, object_number};
use crate::own_stream::{OwnStream, Owner};
use crate::shared::Shared;
use crate::sync_state::{SyncState, Upkeep};

/// How often a sync reads its stream again because something stood where it wanted to write.
const PUSH_ATTEMPTS: usize = 8;

pub(crate) type Save<'a> = &'a (dyn Fn(&SyncState) -> Result<()> + Sync);

/// What a sync did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Synced {
    /// If it says `diverged`, another machine writes under this host id. Sync again under a new one.
    #[serde(flatten)]
    pub pushed: Pushed,
    /// Redactions of this host that reached the bucket just now.
    pub redactions: usize,
    /// Its redactions that wait for an operator, since its own credentials cannot carry them out.
    pub waiting_redactions: BTreeSet<Digest>,
    /// What is wrong with this host's stream. New entries were added to it all the same.
    pub problem: Option<String>,
    /// What else the user should hear of.
    #[serde(skip)]
    #[doc(hidden)]
    pub warnings: Vec<String>,
    /// What a repair did.
    #[serde(skip)]
    #[doc(hidden)]
    pub repaired: Vec<String>,
}

/// A sync of a host that signs its head.
#[derive(Clone, Copy, Debug)]
pub struct SignedSync<'a> {
    /// The host's own.
    pub key: &'a SigningKey,
    /// What its head says of it.
    pub status: &'a HostStatus,
    /// Whether to offer every blob again, and to write the stream anew if it is damaged.
    pub repair: bool,
}

impl Bucket {
    /// Uploads what is new in `ledger` to the stream of `host`, calling `save` as it gets further.
    /// If `host` is not the one in `state`, the new stream starts from a checkpoint that names the old.
    /// No head is written, so other hosts show this one as unsigned.
    pub async fn sync(
        &self,
        ledger: &Ledger,
        host: &str,
        state: &mut SyncState,
        save: &(dyn Fn(&SyncState) -> Result<()> + Sync),
    ) -> Result<Synced> {
        self.sync_as(ledger, host, state, save, None).await
    }

    /// Like [`sync`](Self::sync), and with `signed` it ends by writing the host's head.
    #[doc(hidden)]
    pub async fn sync_as(
        &self,
        ledger: &Ledger,
        host: &str,
        state: &mut SyncState,
        save: Save<'_>,
        signed: Option<SignedSync<'_>>,
    ) -> Result<Synced> {
        tracing::debug!(host, after_seq = state.mark.seq, "syncing");
        let mut warnings = Vec::from_iter(self.fit_state_to_bucket(host, state).await?);
        let shared = self.shared().await?;
        warnings
            .extend(shared.problem().map(|problem| format!("the stream that all hosts share is damaged: {problem}")));

        let local = ledger.state().await?;
        let has_a_day_passed = state.upkeep.is_due(ledger.now());
        let repairs = signed.is_some_and(|signed| signed.repair);
        // Only these may be erased. A redaction that was heard of in another bucket only keeps this host from uploading.
        let redacted_here = &local.redacted() | &shared.state().redacted();
        let has_redacted_anew = !state.own_redactions.is_superset(&local.redacted());
        if has_redacted_anew || !state.redacted.is_superset(&redacted_here) || repairs {
            // This is saved with the push's progress, so the blobs are erased even after a crash.
            state.upkeep = Upkeep::Requested;
        }
        state.redacted.extend(&redacted_here);
        state.own_redactions = local.redacted();
        let does_upkeep = state.upkeep.is_due(ledger.now());
        // A leak must not wait for a long upload, or for one that keeps failing.
        let to_erase = if does_upkeep { redacted_here.clone() } else { state.waiting_redactions.clone() };
        let redactions = self.carry_out_redactions(&to_erase, &local.redacted(), &shared, state).await?;

        let key = signed.map(|signed| signed.key.public().to_string());
        let mut stream = OwnStream { bucket: self, ledger, key, state, pushed: Pushed::default() };
        let mut repaired = Vec::new();
        let mut owner = if repairs {
            stream.repair(save, &mut repaired).await?
        } else {
            stream.check(local.seq(), has_a_day_passed, &mut warnings).await?
        };
        if owner == Owner::ThisHost {
            owner = stream.push(save).await?;
        }
        let mut pushed = stream.pushed;
        pushed.diverged = owner == Owner::Another;

        for fault in &mut state.faults {
            fault.is_accepted = shared.has_accepted(&fault.name);
        }
        if !pushed.diverged {
            if let Some(accepted) = state.accepted_problem().filter(|_| state.problem().is_none()) {
                warnings.push(format!(
                    "an operator has accepted damage to this host's stream, which `verify --remote --repair` can still mend: {accepted}"
                ));
            }
            let now = ledger.now();
            if let Some(signed) = signed {
                self.write_head(state, signed, &now.to_string(), &state.redacted - &redacted_here).await?;
                let key = signed.key.public().fingerprint();
                if let Some(earlier) = state.signed_with.replace(key.clone()).filter(|earlier| *earlier != key) {
                    warnings.push(format!(
                        "this host's key is no longer {earlier}; readers that knew that one report the change \
                         until the store has its host_key back, or an operator accepts the new one"
                    ));
                }
            }
            if signed.is_none() || does_upkeep || pushed.entries > 0 {
                self.client.put(&keys::host_seen(host), now.to_string().into()).await?;
            }
            if does_upkeep {
                state.upkeep = Upkeep::DoneAt(now);
            }
            state.synced_at = Some(now.to_string());
        }
        save(state)?;
        tracing::info!(host, pushed.entries, pushed.blobs, pushed.diverged, redactions, "synced");
        let problem = if pushed.diverged { None } else { state.problem().map(String::from) };
        let waiting_redactions = state.waiting_redactions.clone();
        Ok(Synced { pushed, redactions, waiting_redactions, problem, warnings, repaired })
    }

    /// Makes `state` start over if the bucket is another one, and fork if `host` is new. Returns a warning for the first.
    async fn fit_state_to_bucket(&self, host: &str, state: &mut SyncState) -> Result<Option<String>> {
        let bucket_id = self.set_up_if_allowed().await?;
        let mut warning = None;
        if state.host.is_empty() || (state.bucket_id != bucket_id && !state.bucket_id.is_empty()) {
            if state.mark.seq > 0 {
                warning = Some(
                    "this bucket is not the one that was synced to, or it was emptied, so all history is offered again"
                        .into(),
                );
            }
            state.start_over(Mark::default());
            state.shared_position = 0;
            state.upkeep = Upkeep::NeverDone;
        } else if state.host != host {
            state.start_over(Mark::fork(&state.host));
        }
        state.bucket_id = bucket_id;
        state.host = host.into();
        Ok(warning)
    }

    /// Returns how many of this host's `own` redactions have reached the bucket just now.
    async fn carry_out_redactions(
        &self,
        to_erase: &BTreeSet<Digest>,
        own: &BTreeSet<Digest>,
        shared: &Shared,
        state: &mut SyncState,
    ) -> Result<usize> {
        if to_erase.is_empty() {
            return Ok(0);
        }
        let erasure = self.erase(to_erase, shared, &state.host).await?;
        let was_outstanding =
            |digest: &&Digest| erasure.announced.contains(digest) || state.waiting_redactions.contains(digest);
        let erased_now = own.iter().filter(was_outstanding).filter(|digest| !erasure.denied.contains(digest)).count();
        state.waiting_redactions = self.blobs().still_stored(&erasure.denied & own).await?;
        Ok(erased_now)
    }

    async fn write_head(
        &self,
        state: &SyncState,
        signed: SignedSync<'_>,
        now: &str,
        withheld: BTreeSet<Digest>,
    ) -> Result<()> {
        let head = Head {
            host: state.host.clone(),
            bucket: state.bucket_id.clone(),
            seq: state.mark.seq,
            hash: state.mark.line(),
            checkpoint: state.checkpoint,
            objects: object_number(state.mark.head()),
            listing: state.listing.clone().unwrap_or_default(),
            ts: now.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            key: signed.key.public().to_string(),
            status: signed.status.clone(),
            waiting_redactions: state.waiting_redactions.clone(),
            withheld,
            lost_through: state.lost_through,
            problem: state.problem().map(String::from),
        };
        self.client.put(&keys::head(&state.host), head.to_signed_file(signed.key)?.into()).await
    }

    /// Whether the host's stream still reaches as far as `state` says. A lifecycle rule may have taken it.
    pub async fn holds_synced(&self, state: &SyncState) -> Result<bool> {
        let synced_head = state.mark.head();
        if synced_head == Position::default() {
            return Ok(true);
        }
        match self.host_log(&state.host).head().await {
            Err(Error::Damaged(_)) => Ok(false),
            head => Ok(head? >= synced_head),
        }
    }

    /// Trims the stream of `host` to what its own `ledger` still has. It goes no further, since an
    /// offloaded blob lives only as long as the stream names it.
    pub async fn trim(&self, ledger: &Ledger, host: &str) -> Result<GcPlan> {
        // With the smallest cap on size, only the trim limit decides.
        let mut retention = ledger.retention().clone();
        retention.max_log_bytes = 1;
        let copy = self.ledger(self.host_log(host)).with_retention(retention);
        copy.with_trim_limit(ledger.trimmed_through().await?).trim().await
    }
}

impl OwnStream<'_> {
    /// Reads the stream if a listing gives cause. Once a day it also reads a damaged one, and starts one anew that is wholly gone.
    async fn check(&mut self, local_seq: u64, has_a_day_passed: bool, warnings: &mut Vec<String>) -> Result<Owner> {
        let is_idle = local_seq <= self.state.mark.seq;
        let is_due_again = has_a_day_passed && !self.state.faults.is_empty();
        if !is_due_again && self.looks_untouched(is_idle).await? {
            return Ok(Owner::ThisHost);
        }
        let (owner, reading) = self.read().await?;
        let is_gone = reading.is_readable() && reading.view.listing.is_empty() && !self.state.faults.is_empty();
        // What the store has trimmed would be lost unnoticed, so that is left to a repair.
        if owner == Owner::ThisHost && is_gone && has_a_day_passed && self.ledger.trimmed_through().await? == 0 {
            warnings.push("the bucket has lost this host's whole stream, so all history is uploaded again".into());
            self.state.forget_what_the_stream_holds();
        }
        Ok(owner)
    }

    /// Offers every blob again, and writes the stream anew if it is damaged. `done` gets sentences on that.
    async fn repair(&mut self, save: Save<'_>, done: &mut Vec<String>) -> Result<Owner> {
        if self.read().await?.0 == Owner::Another {
            return Ok(Owner::Another);
        }
        if self.state.faults.is_empty() {
            self.push_into_memory(Mark::default()).await?;
            return Ok(Owner::ThisHost);
        }
        *done = self.rewrite(save).await?;
        Ok(self.read().await?.0)
    }

    /// Uploads entries and their blobs. Something that stands in the way is passed over, unless it is a clone's.
    async fn push(&mut self, save: Save<'_>) -> Result<Owner> {
        let mut stuck_at = None;
        for _ in 0..PUSH_ATTEMPTS {
            match self.push_once(save).await {
                Ok(Owner::ThisHost) => return Ok(Owner::ThisHost),
                // The stream is in order there, so it is this host's log that has lost what it had synced.
                Ok(Owner::Another) if stuck_at == Some(self.state.mark.head()) => return Ok(Owner::Another),
                Ok(Owner::Another) => stuck_at = Some(self.state.mark.head()),
                Err(Error::Damaged(problem)) if stuck_at == Some(self.state.mark.head()) => {
                    return Err(Error::Damaged(problem));
                }
                Err(Error::Damaged(_)) => stuck_at = Some(self.state.mark.head()),
                Err(error) => return Err(error),
            }
            if self.read().await?.0 == Owner::Another {
                return Ok(Owner::Another);
            }
        }
        Err(Error::Changed("this host's stream".into()))
    }

    /// After a failure too, the state says how far it got.
    async fn push_once(&mut self, save: Save<'_>) -> Result<Owner> {
        let state = &mut *self.state;
        let (on_written, written) = mpsc::channel();
        let copy = self.bucket.ledger(self.bucket.host_log(&state.host).telling(on_written));
        let state_before = state.clone();
        let mut save_progress = |mark: &Mark| save(&SyncState { mark: mark.clone(), ..state_before.clone() });
        let mut mark = state.mark.clone();
        let pushed = self.ledger.push(&copy, &mut mark, &state.redacted, &mut save_progress).await;
        state.mark = mark;
        let pushed = pushed?;

        if state.mark.has_begun() {
            let listing = state.listing.get_or_insert_default();
            for object in written.try_iter() {
                listing.add(object.name, &object.stamp);
                if let Name::Checkpoint(_) = object.name {
                    state.checkpoint = Some(object.digest);
                }
            }
        }
        self.pushed.add(pushed);
        Ok(if self.pushed.diverged { Owner::Another } else { Owner::ThisHost })
    }
}
