//! The front door, and how it is set up.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use ledger_agents::Machine;
use ledger_core::backend::{BlobStore, EntryLog};
use ledger_core::{Event, Observer, StateMemo};
use ledger_fs::Storage;
use tracing::Instrument;

use crate::bucket::BucketOfTask;
use crate::error::{Error, ErrorKind, Result};
use crate::shell::CommandPrefix;
use crate::unheard::UnheardWarnings;
use crate::worker::{Items, Worker};

/// A store, with its bucket, the agents and the clock. It has one method for each command.
///
/// It holds no lock and no open file between calls, and each call reads the config afresh. So it can be
/// kept for as long as a program runs, cloned, and used from many tasks while other processes use the store.
#[derive(Clone)]
pub struct Skledger {
    /// `None` if the user has no home, and no store was named.
    storage: Option<Storage>,
    pub(crate) machine: Arc<Machine>,
    /// Where a hook leaves a warning if it cannot write to the store.
    pub(crate) spare_folder: Option<PathBuf>,
    pub(crate) command_prefix: CommandPrefix,
    /// The one that the caller gave.
    observer: Option<Observer>,
    /// Stands in for it during one call whose report has warnings.
    unheard: Option<UnheardWarnings>,
    pub(crate) reports_mass_deletions: bool,
    pub(crate) memo: StateMemo,
    /// Set for one call and the plan that it gives, so that these fetch no blob twice.
    pub(crate) bucket_of_task: Option<BucketOfTask>,
    pub(crate) worker: Worker,
    pub(crate) process: Process,
    pub(crate) audience: Audience,
}

/// Who is at the other end of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Audience {
    /// Whoever has made it.
    Caller,
    /// A person's browser, whatever tool calls are open.
    Page,
    /// For the watcher, even if it was started in a terminal.
    Nobody,
}

/// What kind of program this is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Process {
    /// A program that embeds the ledger. It may be doing other things, for several callers at once.
    #[default]
    Embedding,
    /// The `skledger` command. Calls block the calling thread. Where a request names no actor, stdin tells who it is.
    Command,
}

/// Sets up a [`Skledger`]. With no choice made, it is the user's own, as the command has it.
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    storage: Option<Storage>,
    machine: Option<Machine>,
    process: Process,
}

impl Builder {
    /// The folder stays as it was typed, so that messages repeat it.
    pub(crate) fn for_command(store_flag: Option<&Path>) -> Self {
        Self { storage: store_flag.map(Storage::on_disk), machine: None, process: Process::Command }
    }

    /// Keeps history in this folder, as `--store` does.
    pub fn store(self, folder: impl AsRef<Path>) -> Self {
        Self { storage: Some(Storage::on_disk(&absolute(folder.as_ref()))), ..self }
    }

    /// Keeps history in backends of your own. `folder` takes the config, the locks, the journal and the
    /// caches. It must be new or empty at first, and belongs to these backends from then on.
    ///
    /// Their methods are called on a thread of skledger's, within your tokio runtime if you have one.
    /// Requests to a bucket then use that runtime too, so it must have its I/O and timers enabled.
    pub fn backends(self, folder: impl AsRef<Path>, blobs: Arc<dyn BlobStore>, log: Arc<dyn EntryLog>) -> Self {
        Self { storage: Some(Storage::with_backends(&absolute(folder.as_ref()), blobs, log)), ..self }
    }

    /// Reads these in place of the process's variables: `HOME` and the agents' own, `AWS_*` and `SKLEDGER_*`.
    /// The store then has to be named, here or among them, so that the user's own is not used by mistake.
    pub fn variables(self, variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>) -> Self {
        Self { machine: Some(Machine::with_variables(variables)), ..self }
    }

    /// Touches nothing. Until [`Skledger::init`] has made the store, most calls fail with [`ErrorKind::NoStore`].
    pub fn build(self) -> Skledger {
        let is_this_process = self.machine.is_none();
        let machine = self.machine.unwrap_or_else(Machine::current);
        // A command that is pasted into the user's shell finds only this store by itself.
        let is_users_own_store = is_this_process && self.storage.is_none();
        let mut storage = self.storage;
        if storage.is_none()
            && let Some(folder) = users_store(&machine, is_this_process)
        {
            let folder = if self.process == Process::Command { folder } else { absolute(&folder) };
            storage = Some(Storage::on_disk(&folder));
        }
        let store_to_name = if is_users_own_store { None } else { storage.as_ref().map(Storage::folder) };
        let command_prefix = CommandPrefix::new(store_to_name);
        let worker = if self.process == Process::Command {
            Worker::CallingThread
        } else if storage.as_ref().is_none_or(Storage::is_on_disk) {
            Worker::OwnThread
        } else {
            Worker::OwnThreadInCallersRuntime
        };
        Skledger {
            storage,
            machine: Arc::new(machine),
            spare_folder: if is_this_process { dirs::cache_dir() } else { None },
            command_prefix,
            observer: None,
            unheard: None,
            reports_mass_deletions: true,
            memo: StateMemo::default(),
            bucket_of_task: None,
            worker,
            process: self.process,
            audience: Audience::Caller,
        }
    }
}

/// A program may change its working folder later. A path that cannot be made absolute fails when it is opened.
fn absolute(folder: &Path) -> PathBuf {
    std::path::absolute(folder).unwrap_or_else(|_| folder.into())
}

pub(crate) fn users_store(machine: &Machine, is_this_process: bool) -> Option<PathBuf> {
    if let Some(folder) = machine.path("SKLEDGER_HOME") {
        return Some(folder);
    }
    // skledger honours this variable on macOS too, where the platform does not.
    let data = match machine.path("XDG_DATA_HOME") {
        Some(folder) => folder,
        None if is_this_process => dirs::data_dir()?,
        None => return None,
    };
    Some(data.join("skledger"))
}

impl Skledger {
    /// Starts to set one up.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Tells `observer` of progress, notes, warnings and alarms as they happen. The result shares all else
    /// with `self`, so a server can give each request an observer of its own.
    ///
    /// Without an observer, the warnings and alarms of a call are added to its result, if that has `warnings`.
    #[must_use]
    pub fn with_observer(&self, observer: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self.clone() }
    }

    /// A handle whose calls share what they fetch from the bucket. It is not to be kept.
    #[doc(hidden)]
    #[must_use]
    pub fn for_one_task(&self) -> Self {
        Self { bucket_of_task: Some(self.bucket_of_task.clone().unwrap_or_default()), ..self.clone() }
    }

    /// For a call that goes on and on, and must see the bucket afresh each time.
    pub(crate) fn outside_any_task(&self) -> Self {
        Self { bucket_of_task: None, ..self.clone() }
    }

    /// For a watcher, whose every scan finds the same paths unreadable.
    pub(crate) fn telling_of_each_skipped_path_once(&self) -> Self {
        let Some(observer) = self.observer.clone() else { return self.clone() };
        let told = Mutex::new(BTreeSet::new());
        self.with_observer(move |event| {
            if let Event::Skipped(root, skipped) = &event
                && let Ok(mut told) = told.lock()
                && !told.insert(format!("{root}:{skipped}"))
            {
                return;
            }
            observer(event);
        })
    }

    /// The store's folder.
    pub fn store_path(&self) -> Result<&Path> {
        Ok(self.storage()?.folder())
    }

    pub(crate) fn storage(&self) -> Result<&Storage> {
        self.storage.as_ref().ok_or_else(|| {
            let (problem, hint) = match self.process {
                Process::Command => ("there is no home folder to keep the store in", "pass --store DIR"),
                Process::Embedding => ("no store was named, and the user's own cannot be used", "call Builder::store"),
            };
            Error::new(ErrorKind::NoStore, problem).with_hint(hint)
        })
    }

    /// Does the work of the public method `name`, on the thread that the [`Worker`] chooses.
    pub(crate) async fn run<T, F>(&self, name: &'static str, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let span = tracing::info_span!("call", method = name);
        // A plan keeps the handle of the call that made it. That call is over, so this one must not add to its warnings.
        let for_this_call = Self { unheard: None, ..self.for_one_task() };
        let outcome = self.worker.run(work(for_this_call)).instrument(span).await;
        tracing::info!(method = name, failure = outcome.as_ref().err().map(|error| error.kind().code()), "call ended");
        outcome.map_err(|error| error.naming_store(&self.command_prefix))
    }

    /// Like [`run`](Self::run), for a method whose report has warnings. What no observer hears is added to them.
    pub(crate) async fn run_with_warnings<T, F>(
        &self,
        name: &'static str,
        work: impl FnOnce(Self) -> F,
        warnings_of: fn(&mut T) -> &mut Vec<String>,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let unheard = UnheardWarnings::default();
        let mut outcome = self.run(name, |this| work(Self { unheard: Some(unheard.clone()), ..this })).await;
        let warnings = match &mut outcome {
            Ok(report) => Some(warnings_of(report)),
            Err(error) => error.warnings_of_report(),
        };
        if let Some(warnings) = warnings {
            unheard.add_to(warnings, &self.command_prefix);
        }
        outcome
    }

    /// Like [`run`](Self::run), for a method whose result is a stream.
    pub(crate) fn stream<T, F>(
        &self,
        name: &'static str,
        produce: impl FnOnce(Self, Items<T>) -> F,
    ) -> BoxStream<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let span = tracing::info_span!("call", method = name);
        let command_prefix = self.command_prefix.clone();
        let items = self.worker.stream(|items| produce(self.for_one_task(), items).instrument(span));
        items.map_err(move |error| error.naming_store(&command_prefix)).boxed()
    }

    pub(crate) fn warn(&self, text: impl AsRef<str>) {
        self.tell(Event::Warning(self.command_prefix.add_store_flag(text.as_ref())));
    }

    pub(crate) fn note(&self, text: impl AsRef<str>) {
        self.tell(Event::Note(self.command_prefix.add_store_flag(text.as_ref())));
    }

    pub(crate) fn tell(&self, event: Event) {
        if let Some(observer) = self.observer() {
            observer(event);
        }
    }

    pub(crate) fn observer(&self) -> Option<Observer> {
        let observer: Observer = match (&self.observer, self.unheard.clone()) {
            (Some(observer), _) => observer.clone(),
            (None, Some(unheard)) => Arc::new(move |event| unheard.keep(event)),
            (None, None) => return None,
        };
        if self.reports_mass_deletions {
            return Some(observer);
        }
        Some(Arc::new(move |event| {
            if !matches!(event, Event::MassDeletion(_)) {
                observer(event);
            }
        }))
    }
}

impl fmt::Debug for Skledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Skledger").field("storage", &self.storage).finish_non_exhaustive()
    }
}
