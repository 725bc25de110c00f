//! `verify`.

use ledger_core::{Digest, Entry, FaultKind, Ledger, Loss, Report, Verdicts};
use ledger_fs::Store;
use serde::Serialize;

use super::sync::Repair;
use crate::bucket::{for_operators, sync_state};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::count;

/// What to check. The default checks the store, and changes nothing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct VerifyRequest {
    /// Set bad lines aside and refill lost blobs from the roots, or mend this host's stream and upload its blobs again. Nothing is lost.
    pub repair: bool,
    /// Check every host's stream in the bucket instead, and the blobs that they name.
    pub remote: bool,
}

/// What a check found. Faults are findings, and no error.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct VerifyReport {
    /// What was read, what is wrong, and what was mended.
    pub found: Report,
    /// What the user should hear of, such as the losses that nobody has accepted.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if there are faults. Its hint is the next step.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// A loss of entries to accept.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LossRequest {
    name: String,
    /// Whether it is a loss in the bucket, and not in the store.
    pub remote: bool,
}

impl LossRequest {
    /// The loss that `verify` or `gc` called `name`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), remote: false }
    }
}

/// A loss of entries that a person can accept, so that `gc` frees blobs again.
#[derive(Debug)]
#[must_use]
pub struct LossPlan {
    /// What was lost.
    pub loss: Loss,
    is_in_bucket: bool,
    skledger: Skledger,
}

/// The record of a loss that was accepted.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LossReport {
    /// What was appended.
    pub entries: Vec<Entry>,
    /// The store's losses that are still not accepted.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl LossPlan {
    /// Accepts the loss. Whatever only the lost entries named will be deleted for good.
    pub async fn carry_out(self) -> Result<LossReport> {
        let Self { loss, is_in_bucket, skledger } = self;
        skledger
            .run_with_warnings("accept_loss", |this| accept(this, loss, is_in_bucket), |report| &mut report.warnings)
            .await
    }
}

/// # Upkeep
impl Skledger {
    /// Checks the log's chain and every stored file.
    pub async fn verify(&self, request: VerifyRequest) -> Result<VerifyReport> {
        self.run_with_warnings("verify", |this| verify(this, request), |report| &mut report.warnings).await
    }

    /// Finds a loss, so that a person can see it before it is accepted.
    pub async fn plan_accepting_loss(&self, request: LossRequest) -> Result<LossPlan> {
        let LossRequest { name, remote: is_in_bucket } = request;
        self.run("plan_accepting_loss", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
            let losses = if is_in_bucket {
                this.bucket(&store)?.unaccepted_losses().await?
            } else {
                ledger.state().await?.unaccepted_losses()
            };
            match losses.iter().find(|loss| loss.name == name) {
                Some(loss) => Ok(LossPlan { loss: loss.clone(), is_in_bucket, skledger: this }),
                None => Err(Error::not_found("loss", &name, losses.into_iter().map(|loss| loss.name).collect())),
            }
        })
        .await
    }
}

async fn verify(this: Skledger, request: VerifyRequest) -> Result<VerifyReport> {
    let (mut store, ledger) = this.open_ledger(Offloaded::Read).await?;
    // Opening only warns of a root that is half undone. Here that is a failure.
    ledger.recover().await?;
    if request.remote {
        let found = verify_bucket(&this, &mut store, request.repair).await?;
        let failure = failure_for_faults(&this, &request, &found);
        return Ok(VerifyReport { found, warnings: Vec::new(), failure });
    }
    let mut found = if request.repair { repair_store(&this, &store, &ledger).await? } else { ledger.verify().await? };
    if let Some(packer) = store.packer() {
        packer.check(&mut found)?;
    }
    fail_if_bucket_is_to_blame(&this, &store, &found).await?;
    name_redactions_in_the_bucket(&this, &store, &mut found);
    let warnings = this.loss_warnings(&ledger.state().await?.unaccepted_losses());
    let failure = failure_for_faults(&this, &request, &found);
    Ok(VerifyReport { found, warnings, failure })
}

async fn repair_store(this: &Skledger, store: &Store, ledger: &Ledger) -> Result<Report> {
    let mut found = ledger.repair(&this.origin_of_change(&Who::default())?).await?;
    // The damaged frames come first, since each may bring back many other versions.
    let mut corrupt = store.packer().map(|packer| packer.damaged_blobs()).transpose()?.unwrap_or_default();
    let mut also_repaired = ledger.refill_from_roots(&corrupt).await?;
    corrupt.extend(
        found.faults.iter().filter(|fault| fault.kind == FaultKind::CorruptBlob).filter_map(|fault| fault.blob),
    );
    also_repaired.extend(refill_from_bucket(this, store, &corrupt).await?);
    if let Some(packer) = store.packer() {
        also_repaired.extend(packer.repair().await?);
    }
    if !also_repaired.is_empty() {
        let repaired = [found.repaired, also_repaired].concat();
        found = ledger.verify().await?;
        found.repaired = repaired;
    }
    Ok(found)
}

/// A blob that is missing is read from the bucket anyway. A corrupt one hides the bucket's copy. Says what it did.
async fn refill_from_bucket(this: &Skledger, store: &Store, corrupt: &[Digest]) -> Result<Vec<String>> {
    let mut done = Vec::new();
    let Some(bucket) = this.bucket_if_set(store) else { return Ok(done) };
    let ledger = this.ledger(store, Offloaded::Ignore)?;
    for digest in corrupt {
        match ledger.replace_if_corrupt(digest, &bucket.blobs()).await {
            Ok(true) => done.push(format!("refilled blob {} from the bucket", digest.short())),
            Ok(false) => {}
            Err(cause) => {
                this.warn(format!("corrupt blobs are not refilled from the bucket: {cause}"));
                break;
            }
        }
    }
    Ok(done)
}

fn failure_for_faults(this: &Skledger, request: &VerifyRequest, found: &Report) -> Option<Error> {
    if found.faults.is_empty() {
        return None;
    }
    let next_step = if request.remote {
        next_steps_in_bucket(request, found).join("; ")
    } else if found.faults.iter().all(|fault| fault.kind == FaultKind::UnfinishedRedaction) {
        "`skledger gc` finishes the redaction".into()
    } else if request.repair {
        "put a copy of each lost file in a root and repair again, or accept the loss with `skledger redact SHA256`"
            .into()
    } else {
        "`skledger verify --repair` mends what can be mended, and deletes nothing".into()
    };
    Some(this.partial_failure(ErrorKind::Damaged, format!("found {}", count(found.faults.len(), "fault")), &next_step))
}

/// A step for each kind of fault that was found.
fn next_steps_in_bucket(request: &VerifyRequest, found: &Report) -> Vec<&'static str> {
    let mut steps = Vec::new();
    if found.faults.iter().any(|fault| fault.blob.is_none()) {
        steps.push(if request.repair {
            "a stream is mended only by its own host, with the key that it had"
        } else {
            "`skledger verify --remote --repair`, on the host named, mends its stream"
        });
        steps.push("an operator accepts what cannot be mended with `skledger verify --remote --accept LOSS`");
    }
    if found.faults.iter().any(|fault| matches!(fault.kind, FaultKind::MissingBlob | FaultKind::CorruptBlob)) {
        steps.push(
            "on a host that has the file, `skledger verify --repair` and then `skledger verify --remote --repair` \
             upload a blob again, and `skledger redact SHA256` gives up one that nobody has",
        );
    }
    if steps.is_empty() {
        steps.push("each fault says what to do");
    }
    steps
}

/// An offloaded blob is gone once any host has redacted it.
fn name_redactions_in_the_bucket(this: &Skledger, store: &Store, found: &mut Report) {
    let redacted = this.sync_state_with_all_redactions(store).redacted;
    for fault in found.faults.iter_mut().filter(|fault| fault.kind == FaultKind::MissingBlob) {
        if let Some(blob) = fault.blob.filter(|blob| redacted.contains(blob)) {
            fault.problem = format!("its blob {} is not here, and another machine has redacted it", blob.short());
        }
    }
}

/// Offloaded blobs are not faulty just because the bucket cannot be reached.
async fn fail_if_bucket_is_to_blame(this: &Skledger, store: &Store, found: &Report) -> Result<()> {
    let Some(bucket) = this.bucket_if_set(store) else { return Ok(()) };
    let blobs: Vec<_> = found.faults.iter().filter_map(|fault| fault.blob).collect();
    if blobs.is_empty() || blobs.len() < found.faults.len() {
        return Ok(());
    }
    let not_here = this.ledger(store, Offloaded::Ignore)?.blobs().missing(&blobs).await?;
    if not_here.len() < blobs.len() {
        return Ok(());
    }
    bucket.reach().await.map_err(|cause| Error::from(cause).prefixed_with("offloaded blobs cannot be checked"))
}

/// A repair mends this host's own stream and head, and offers the bucket every blob that is here.
async fn verify_bucket(this: &Skledger, store: &mut Store, repair: bool) -> Result<Report> {
    let bucket = this.bucket(store)?;
    let ledger = this.ledger(store, Offloaded::Ignore)?;
    let mut verdicts = Verdicts::default();
    let found = bucket.verify_with(&ledger, &this.sync_state_with_all_redactions(store), &mut verdicts).await?;
    // A host may have what the bucket has lost even where that was accepted, and so is no fault.
    if !repair || (found.faults.is_empty() && sync_state(store).mark.seq == 0) {
        return Ok(found);
    }
    let replaced = bucket.replace_corrupt(&found, &ledger).await?;
    let synced = this.sync_store(store, Repair::Yes).await?;
    if found.faults.is_empty() && synced.repaired.is_empty() && synced.pushed.blobs == 0 {
        return Ok(found);
    }
    verdicts.forget_faults();
    let mut found = bucket.verify_with(&ledger, &this.sync_state_with_all_redactions(store), &mut verdicts).await?;
    found.repaired = synced.repaired;
    found
        .repaired
        .push(format!("offered all history again, and uploaded {}", count(replaced + synced.pushed.blobs, "blob")));
    Ok(found)
}

async fn accept(this: Skledger, loss: Loss, is_in_bucket: bool) -> Result<LossReport> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let origin = this.origin_of_change(&Who::default())?;
    if is_in_bucket {
        let entries =
            this.bucket(&store)?.accept_loss(&loss, &store.config().host(), &origin).await.map_err(for_operators)?;
        return Ok(LossReport { entries, warnings: Vec::new() });
    }
    let entry = ledger.accept_loss(&loss.name, &origin).await?;
    Ok(LossReport { entries: vec![entry], warnings: this.loss_warnings(&ledger.state().await?.unaccepted_losses()) })
}
