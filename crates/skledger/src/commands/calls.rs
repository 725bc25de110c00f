//! `wrap`: the scans at the start and the end of a call that this process makes.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use ledger_agents::{CallLock, HookEvent};
use ledger_core::{Entry, Filter, Origin, action};

use super::record::RecordReport;
use crate::coverage::events::{Caller, EventScan};
use crate::error::Result;
use crate::handle::Skledger;
use crate::open::{BRIEF_WAIT, Offloaded};
use crate::who::Who;

/// Work whose changes are to be put down to someone. While it is open, every scan takes it for the likely
/// writer of what it finds. Dropping it ends it too, but in the background, and what is found then is marked as
/// uncertain. Before you undo the work of a cancelled task, [`end`](Self::end) its call.
#[derive(Debug)]
#[must_use]
pub struct OpenCall {
    /// What the user should hear of the scan at its start.
    pub warnings: Vec<String>,
    /// `None` once it has been handed on.
    end: Option<CallEnd>,
    skledger: Skledger,
}

#[derive(Debug)]
struct CallEnd {
    event: HookEvent,
    /// `None` if the store could not be written when the call began.
    lock: Option<CallLock>,
    origin: Origin,
    /// The `seq` of the log's last entry when the call began, if that could be read.
    began_after: Option<u64>,
}

impl CallEnd {
    /// The call is over afterwards, whether or not its changes could be recorded.
    async fn record(self, skledger: &Skledger) -> RecordReport {
        let mut report = record_or_warn(skledger, self.event).await;
        drop(self.lock);
        if let Some(seq) = self.began_after {
            match entries_named_after(skledger, seq, &self.origin).await {
                Ok(mut earlier) => {
                    let listed: BTreeSet<_> = report.entries.iter().map(|entry| &entry.id).collect();
                    earlier.retain(|entry| !listed.contains(&entry.id));
                    report.entries.splice(..0, earlier);
                }
                Err(error) => {
                    skledger.warn(format!("what other scans recorded during the call is not listed: {error}"))
                }
            }
        }
        report
    }
}

async fn last_seq(this: &Skledger) -> Result<u64> {
    Ok(this.ledger(&this.store()?, Offloaded::Ignore)?.state().await?.seq())
}

/// What the watcher, or any other scan, has put down to `origin` since the entry `seq`. The oldest comes first.
async fn entries_named_after(this: &Skledger, seq: u64, origin: &Origin) -> Result<Vec<Entry>> {
    let ledger = this.ledger(&this.store()?, Offloaded::Ignore)?;
    let mut newest_first = ledger.history(Filter::default()).await?;
    let mut found = Vec::new();
    while let Some(entry) = newest_first.try_next().await? {
        if entry.seq.is_some_and(|own| own <= seq) {
            break;
        }
        if could_be_from_a_scan(&entry) && origin.is_named_by(&entry) {
            found.push(entry);
        }
    }
    found.reverse();
    Ok(found)
}

/// A scan never writes a decision or an undo. A command's entry that looks like a scan's cannot be told from one.
fn could_be_from_a_scan(entry: &Entry) -> bool {
    match entry.action.as_str() {
        action::CREATE | action::EDIT | action::DELETE | action::MOVE | action::ARCHIVE => true,
        // A scan finds only a return from the archive.
        action::RESTORE => entry.moved_from.is_some() && entry.evidence_text("rollback_target").is_none(),
        _ => false,
    }
}

impl OpenCall {
    /// Records what has changed since the call began, as its work, and takes back what it did to anything locked. A failure to record is no error, but
    /// a warning and one of the `failures`. Wait for it before you change a skill again, or that change
    /// may count as its work too.
    ///
    /// The `entries` also have what another scan, such as the watcher's, has recorded under the call's name while it was open.
    /// So calls that overlap with the same actor, session and tool can list each other's entries, and those of a command
    /// that is given the same name, if a scan could have written them.
    pub async fn end(mut self) -> Result<RecordReport> {
        let end = self.end.take();
        let work = |this: Skledger| async move {
            match end {
                Some(end) => Ok(end.record(&this).await),
                None => Ok(RecordReport { entries: Vec::new(), warnings: Vec::new(), failures: Vec::new() }),
            }
        };
        self.skledger.run_with_warnings("end_call", work, |report| &mut report.warnings).await
    }
}

/// A task that is cancelled still answers for what it changed until then.
impl Drop for OpenCall {
    fn drop(&mut self) {
        let Some(mut end) = self.end.take() else { return };
        end.event = end.event.ended_late();
        let skledger = self.skledger.clone();
        let started = self.skledger.worker.with_own_thread().spawn(move || {
            pollster::block_on(end.record(&skledger));
        });
        if let Err(error) = started {
            self.skledger.warn(format!("the end of a call that was dropped is not recorded: {error}"));
        }
    }
}

/// # Tool calls
///
/// Recording never blocks a change, so these do not fail just because they cannot record. The scans of all
/// calls take turns, and one that has waited five seconds gives up. Its changes are then found by a later one.
impl Skledger {
    /// Records what has changed so far, so that `who` is not blamed for it, and opens a call.
    pub async fn begin_call(&self, who: Who) -> Result<OpenCall> {
        let work = |this: Skledger| async move {
            let origin = this.origin_of_change(&who)?;
            // Whatever keeps the lock from being taken also fails the scan below, which warns of it.
            let lock = match this.store() {
                Ok(store) => CallLock::take(&store).ok(),
                Err(_) => None,
            };
            let caller = who.session.as_ref().map(|session| format!("{:?} in {session}", who.actor));
            let (start, end) = HookEvent::around_command(origin.clone(), caller.as_deref(), lock.as_ref());
            record_or_warn(&this, start).await;
            let end = CallEnd { event: end, lock, origin, began_after: last_seq(&this).await.ok() };
            Ok(OpenCall { warnings: Vec::new(), end: Some(end), skledger: this })
        };
        self.run_with_warnings("begin_call", work, |call| &mut call.warnings).await
    }
}

async fn record_or_warn(this: &Skledger, event: HookEvent) -> RecordReport {
    let attempt = async {
        let store = this.store()?.with_lock_timeout(BRIEF_WAIT);
        this.record_event(store, event, Caller::Anyone, &|store| this.ledger(store, Offloaded::Ignore)).await
    };
    match attempt.await {
        Ok(EventScan { recorded, store, ledger, tracking_failure }) => {
            match this.enforce_if_due(&store, &ledger, None).await {
                Ok(enforced) => this.warn_of_enforcement(&enforced),
                Err(error) => this.warn(format!("the locks were not enforced: {error}")),
            }
            if let Some(error) = tracking_failure {
                this.warn(format!("new folders could not be tracked: {error}"));
            }
            for (_, cause) in &recorded.failures {
                this.warn(format!("not recorded: {cause}"));
            }
            let failures = this.scan_failures(recorded.failures);
            RecordReport { entries: recorded.entries, warnings: Vec::new(), failures }
        }
        Err(error) => {
            this.warn(format!("not recorded: {error}"));
            let failures = vec![error.naming_store(&this.command_prefix)];
            RecordReport { entries: Vec::new(), warnings: Vec::new(), failures }
        }
    }
}
