//! [`Ledger`], which carries out what the planners decide, through the backends. Each file adds the methods for one
//! job.

mod append;
mod audit;
mod backups;
mod baseline;
mod blame;
mod changes;
mod compare;
mod edit;
mod fetch_through;
mod fill;
mod gate;
mod gc;
mod git;
mod gitignore;
mod history;
mod import;
mod journal;
mod late_claims;
mod lineage;
mod load;
mod locking;
mod memo;
mod offload;
mod packing;
mod point;
mod pull;
mod push;
mod record;
mod redact;
mod repair;
mod replay;
mod salvage;
mod sessions;
mod skill_filter;
mod skills;
mod survey;
mod tokens;
mod transaction;
mod unchanged;
mod undo;
mod unmarked;
mod verify;
mod versions;

use std::fmt;
use std::sync::Arc;

#[doc(hidden)]
pub use audit::{Audit, Link, Verdicts};
#[doc(hidden)]
pub use blame::{Blame, LineSource};
pub use edit::Edited;
#[doc(hidden)]
pub use gate::{Gate, IntendedChange};
pub use gc::GcPlan;
#[doc(hidden)]
pub use gitignore::{Exclusions, Gitignore, IgnoreRules, gitignores_in};
pub use history::Filter;
pub use memo::StateMemo;
#[doc(hidden)]
pub use packing::{FileVersion, FileVersions, Packing};
pub use point::{Point, Roots};
pub use pull::NamedBlobs;
pub use push::{Mark, Pushed};
pub use record::{Record, Recorded};
pub use redact::{Redaction, Secret};
pub use sessions::Session;
pub use transaction::Transaction;
pub use undo::{Amendment, Undo, Undone};
pub use verify::Report;
#[doc(hidden)]
pub use versions::{VersionStep, Versions};

use crate::attribution::{Attribution, OneWriter};
use crate::backend::{BlobStore, Cache, EntryLog, Environment, OtherWriter, WorkTree};
use crate::{Digest, Entry, Event, Observer, Origin, RelPath, Retention, Timestamp};

type IsSecret = Arc<dyn Fn(&RelPath) -> bool + Send + Sync>;

/// The history of some roots, and the means to take any of it back.
///
/// Clones, and other processes, may use the same backends at once. It remembers only the state that it decoded last.
#[derive(Clone)]
pub struct Ledger {
    blobs: Arc<dyn BlobStore>,
    log: Arc<dyn EntryLog>,
    tree: Arc<dyn WorkTree>,
    env: Arc<dyn Environment>,
    cache: Option<Arc<dyn Cache>>,
    memo: StateMemo,
    other_writer: Option<Arc<dyn OtherWriter>>,
    packing: Option<Arc<dyn Packing>>,
    packs_automatically: bool,
    observer: Option<Observer>,
    attribution: Option<Arc<dyn Attribution>>,
    gate: Option<Arc<dyn Gate>>,
    host: String,
    local_only: Option<IsSecret>,
    gitignore: Option<Gitignore>,
    retention: Retention,
    /// No entry after this `seq` is trimmed.
    trim_limit: u64,
    enabled: bool,
    has_strict_manifests: bool,
}

impl fmt::Debug for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ledger")
            .field("host", &self.host)
            .field("retention", &self.retention)
            .field("recording", &self.enabled)
            .finish_non_exhaustive()
    }
}

impl Ledger {
    /// A ledger on these backends.
    pub fn new(
        blobs: Arc<dyn BlobStore>,
        log: Arc<dyn EntryLog>,
        tree: Arc<dyn WorkTree>,
        env: Arc<dyn Environment>,
    ) -> Self {
        Self {
            blobs,
            log,
            tree,
            env,
            cache: None,
            memo: StateMemo::default(),
            other_writer: None,
            packing: None,
            packs_automatically: true,
            observer: None,
            attribution: None,
            gate: None,
            local_only: None,
            gitignore: None,
            host: "local".into(),
            retention: Retention::default(),
            trim_limit: u64::MAX,
            enabled: true,
            has_strict_manifests: false,
        }
    }

    /// Names this machine in new entries. The default is `local`.
    pub fn with_host(self, host: &str) -> Self {
        Self { host: host.into(), ..self }
    }

    /// Saves reading the whole log for each operation.
    pub fn with_cache(self, cache: Arc<dyn Cache>) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// A ledger with a cache decodes the state once for each head of the log, and its clones share that.
    /// Ledgers that are built anew on the same log share it too if they are given the same `memo`.
    #[doc(hidden)]
    pub fn with_memo(self, memo: StateMemo) -> Self {
        Self { memo, ..self }
    }

    /// Tells `observer` of progress and warnings.
    pub fn with_observer(self, observer: Observer) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Reads this writer's rows before each scan, and completes deleted skills from its backups.
    pub fn with_other_writer(self, other: Arc<dyn OtherWriter>) -> Self {
        Self { other_writer: Some(other), ..self }
    }

    /// Asks `who` about changes that nobody claims, such as those that an undo or a snapshot finds
    /// unrecorded. It can name an agent whose tool call is under way. Without this, their actor is unknown.
    #[doc(hidden)]
    pub fn with_likely_writer(self, who: impl Fn() -> Origin + Send + Sync + 'static) -> Self {
        self.with_attribution(OneWriter(who))
    }

    /// Like [`with_likely_writer`](Self::with_likely_writer), with an answer for each entry.
    #[doc(hidden)]
    pub fn with_attribution(self, attribution: impl Attribution + 'static) -> Self {
        Self { attribution: Some(Arc::new(attribution)), ..self }
    }

    /// Marks files for which `is_secret` holds as `local` in new entries. A push leaves their contents here.
    pub fn with_local_only(self, is_secret: impl Fn(&RelPath) -> bool + Send + Sync + 'static) -> Self {
        Self { local_only: Some(Arc::new(is_secret)), ..self }
    }

    /// Bounds the history.
    pub fn with_retention(self, retention: Retention) -> Self {
        Self { retention, ..self }
    }

    /// Never trims an entry after this `seq`, such as one that has no copy elsewhere yet.
    pub fn with_trim_limit(self, seq: u64) -> Self {
        Self { trim_limit: seq, ..self }
    }

    /// With `false`, history can be read, and whatever would write fails with
    /// [`Error::Disabled`](crate::Error::Disabled).
    pub fn with_recording(self, enabled: bool) -> Self {
        Self { enabled, ..self }
    }

    /// Takes over the rule of `other` for which files are secrets.
    pub fn with_secrets_of(self, other: &Self) -> Self {
        Self { local_only: other.local_only.clone(), gitignore: other.gitignore, ..self }
    }

    /// Whether a file at `path` is named like a secret, so that its content must not leave this machine.
    pub fn is_local_only(&self, path: &RelPath) -> bool {
        self.local_only.as_ref().is_some_and(|is_secret| is_secret(path))
    }

    /// How much history is kept.
    pub fn retention(&self) -> &Retention {
        &self.retention
    }

    /// Where contents are kept.
    pub fn blobs(&self) -> &Arc<dyn BlobStore> {
        &self.blobs
    }

    /// Where entries are kept.
    pub fn log(&self) -> &Arc<dyn EntryLog> {
        &self.log
    }

    /// The roots.
    pub fn work_tree(&self) -> &Arc<dyn WorkTree> {
        &self.tree
    }

    /// The time by this ledger's clock.
    pub fn now(&self) -> Timestamp {
        self.env.now()
    }

    fn notify(&self, event: Event) {
        if let Some(observer) = &self.observer {
            observer(event);
        }
    }

    /// Puts changes that a scan has found, and that nobody claims, down to their likely writers.
    fn attributed(&self, entries: Vec<Entry>) -> Vec<Entry> {
        match &self.attribution {
            Some(attribution) if !entries.is_empty() => attribution.attribute(entries),
            _ => entries,
        }
    }

    /// Twelve hex digits, for an entry or a batch.
    fn new_id(&self) -> String {
        Digest::of(self.env.random().to_le_bytes()).short()
    }
}
