//! `lock` and `unlock`.

use std::path::Path;

use ledger_core::{Entry, Ledger};
use ledger_fs::Store;
use ledger_review::Lock;
use ledger_review::locks::{self, LockTable, LockTarget};
use serde::Serialize;

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::locks::memory::EnforcementMemory;
use crate::open::Offloaded;
use crate::roots;
use crate::saved::Saved;
use crate::who::Who;

/// What to lock or unlock.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LockRequest {
    /// Skills, and files that are tracked by themselves, by their names or their paths on disk.
    pub skills: Vec<String>,
    /// Whole roots, by their names or paths. A locked root takes no new skill without approval.
    pub roots: Vec<String>,
    /// For a lock: the paths in a skill that may change all the same, in `.gitignore` syntax. Without any, what is locked
    /// already keeps the patterns that it has.
    pub except: Vec<String>,
    /// Who is asking.
    pub who: Who,
}

impl LockRequest {
    /// One skill or file.
    pub fn skill(name: &str) -> Self {
        Self { skills: vec![name.into()], ..Self::default() }
    }

    /// One whole root.
    pub fn root(name: &str) -> Self {
        Self { roots: vec![name.into()], ..Self::default() }
    }

    fn targets(&self, store: &Store, locked: &[Lock]) -> Result<Vec<LockTarget>> {
        let mut targets = Vec::new();
        for given in &self.roots {
            // The lock of a root that has been removed can still be lifted.
            let is_a_lock = locked.iter().any(|lock| lock.skill.is_none() && lock.root == *given);
            targets.push(LockTarget::Root(if is_a_lock { given.clone() } else { roots::name_of(store, given)? }));
        }
        for given in &self.skills {
            let path = Path::new(given);
            let is_spelled_as_a_path = path.is_absolute() || given.starts_with("./") || given.starts_with("../");
            let is_on_disk = is_spelled_as_a_path || path.symlink_metadata().is_ok();
            targets.push(match roots::locate(store, path) {
                Some((root, place)) if is_on_disk => LockTarget::At(root, place),
                None if is_spelled_as_a_path => {
                    return Err(Error::invalid(format!("{given} is not tracked"))
                        .with_hint("`skledger root add PATH` tracks a file or a folder of skills"));
                }
                _ => LockTarget::Named(given.clone()),
            });
        }
        if targets.is_empty() {
            return Err(Error::usage("name a skill, a file or a root"));
        }
        Ok(targets)
    }
}

/// What a lock or an unlock has done.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LockReport {
    /// Any changes that were found unrecorded, and then an entry for each lock that has changed.
    pub entries: Vec<Entry>,
    /// The locks that are set now, or those that were lifted.
    pub locks: Vec<Lock>,
    /// The `root:path` of each skill that was new or changed, and that the lock has approved.
    pub approved: Vec<String>,
    /// The `root:path` of each unlocked skill that is gone from a root which stays locked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accepted_deletions: Vec<String>,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// # Locks
///
/// What is locked holds only its approved version. Any other change to it is refused with
/// [`ErrorKind::Locked`](crate::ErrorKind::Locked), or taken back and kept as a draft. A request that would lift a lock, or
/// approve another version under one, is refused if its actor is an agent or a curator. One that names no actor is
/// refused while a tool call is open.
impl Skledger {
    /// Approves what the skills, files or roots hold now, and locks them.
    pub async fn lock(&self, request: LockRequest) -> Result<LockReport> {
        self.run_with_warnings("lock", |this| lock(this, request), |report| &mut report.warnings).await
    }

    /// Every lock, by name.
    pub async fn locks(&self) -> Result<Vec<Lock>> {
        self.run("locks", |this| async move { all_locks(&this.open_ledger(Offloaded::Ignore).await?.1).await }).await
    }

    /// Lifts locks. What they held stays approved, and its drafts stay.
    pub async fn unlock(&self, request: LockRequest) -> Result<LockReport> {
        self.run_with_warnings("unlock", |this| unlock(this, request), |report| &mut report.warnings).await
    }
}

async fn lock(this: Skledger, request: LockRequest) -> Result<LockReport> {
    let origin = this.origin_of_change(&request.who)?;
    let (mut store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let mut done = locks::lock(&ledger, &request.targets(&store, &[])?, &request.except, &origin).await?;
    // The next hook checks anyway, since the log has moved.
    let _ = EnforcementMemory::edit(&store, |memory| memory.ask_for_a_check(ledger.now()));
    if store.config().has_never_chosen_notices() {
        match store.edit(|config| config.set("notify.level", &["alarms"])) {
            Ok(()) => {
                this.note("hooks now tell of alarms too; `skledger config set notify.level off` silences those");
                this.take_present_gaps_as_known().await;
            }
            Err(cause) => done.warnings.push(format!("nobody will be told of what is taken back: {cause}")),
        }
    }
    let mut locks = all_locks(&ledger).await?;
    locks.retain(|lock| done.locks.contains(&lock.name()));
    Ok(LockReport {
        entries: done.entries,
        locks,
        approved: done.newly_approved,
        accepted_deletions: Vec::new(),
        warnings: done.warnings,
    })
}

async fn unlock(this: Skledger, request: LockRequest) -> Result<LockReport> {
    let origin = this.origin_of_change(&request.who)?;
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let mut locks = all_locks(&ledger).await?;
    let done = locks::unlock(&ledger, &request.targets(&store, &locks)?, &origin).await?;
    locks.retain(|lock| done.locks.contains(&lock.name()));
    Ok(LockReport {
        entries: done.entries,
        locks,
        approved: Vec::new(),
        accepted_deletions: done.accepted_deletions,
        warnings: done.warnings,
    })
}

async fn all_locks(ledger: &Ledger) -> Result<Vec<Lock>> {
    Ok(LockTable::of(&ledger.state().await?).locks())
}
