//! What every command needs: the store, the output, and who is asking.

use std::io::{BufRead, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use ledger_core::backend::Environment;
use ledger_core::{Actor, Digest, Ledger, Origin, RelPath, Timestamp};
use ledger_fs::Store;
use ledger_fs::sys::input;

use crate::failure::{Failure, Outcome};
use crate::ui::{Notices, Out};

pub(crate) struct Context {
    store_flag: Option<PathBuf>,
    /// Whether every question is answered already.
    pub(crate) yes: bool,
    pub(crate) out: Out,
    pub(crate) notices: Arc<Notices>,
}

/// A variable that is set and not empty.
pub(crate) fn env_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// How long a command that must not hold up a change waits for a lock.
pub(crate) const BRIEF_WAIT: std::time::Duration = std::time::Duration::from_secs(5);

pub(crate) fn store_path(flag: Option<PathBuf>) -> Outcome<PathBuf> {
    let data = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
    let platform =
        || Some(env_path("XDG_DATA_HOME").or_else(|| Some(std::env::home_dir()?.join(data)))?.join("skledger"));
    let path = flag.or_else(|| env_path("SKLEDGER_HOME")).or_else(platform);
    path.ok_or_else(|| Failure::new("there is no home folder to keep the store in").hint("pass --store DIR"))
}

pub(crate) fn with_test_time(store: Store) -> ledger_core::Result<Store> {
    match std::env::var("SKLEDGER_TEST_TIME") {
        Ok(time) => Ok(store.with_environment(Arc::new(FixedTime(time.parse()?, 0.into())))),
        Err(_) => Ok(store),
    }
}

impl Context {
    pub(crate) fn new(store_flag: Option<PathBuf>, json: bool) -> Self {
        let notices = Arc::new(Notices::new(store_flag.as_deref()));
        Self { store_flag, yes: false, out: Out::new(json, notices.clone()), notices }
    }

    /// Whether the store was named with `--store`.
    pub(crate) fn has_store_flag(&self) -> bool {
        self.store_flag.is_some()
    }

    /// This program and the store, as absolute paths for a command line that runs elsewhere.
    pub(crate) fn program_and_store(&self) -> Outcome<(String, String)> {
        let text = |path: std::io::Result<PathBuf>| {
            let path =
                path.map_err(|cause| Failure::new(format!("cannot tell where this program or the store is: {cause}")))?;
            path.to_str().map(String::from).ok_or_else(|| Failure::new(format!("{} is not UTF-8", path.display())))
        };
        Ok((text(std::env::current_exe())?, text(std::path::absolute(store_path(self.store_flag.clone())?))?))
    }

    /// The store, without a look at its history. Most commands want [`Context::open`].
    pub(crate) fn store(&self, open: fn(&Path) -> ledger_core::Result<Store>) -> Outcome<Store> {
        let notices = self.notices.clone();
        let store =
            open(&store_path(self.store_flag.clone())?)?.with_observer(Arc::new(move |event| notices.observe(event)));
        store.config().warnings().iter().for_each(|warning| self.notices.warn(warning));
        Ok(with_test_time(store)?)
    }

    /// The store and its ledger, with any interrupted change settled.
    pub(crate) async fn open(&self) -> Outcome<(Store, Ledger)> {
        let store = self.store(Store::open)?;
        let ledger = store.ledger()?;
        self.recover(&ledger).await;
        Ok((store, ledger))
    }

    /// Like [`Context::open`], for a command that reads contents: those not here come from the remote.
    pub(crate) async fn open_with_remote(&self) -> Outcome<(Store, Ledger)> {
        let (store, ledger) = self.open().await?;
        let ledger = crate::remote::with_fallback(&store, ledger, true);
        Ok((store, ledger))
    }

    /// History stays readable even if this fails. A command that writes tries again, and stops.
    pub(crate) async fn recover(&self, ledger: &Ledger) {
        if let Err(error) = ledger.recover().await {
            self.notices.warn(&format!("an interrupted change is still unsettled: {error}"));
        }
    }

    /// Asks before something is overwritten or erased.
    pub(crate) fn confirm(&mut self, question: &str) -> Outcome {
        if self.yes {
            return Ok(());
        }
        self.out.flush();
        if !std::io::stdin().is_terminal() {
            return Err(
                Failure::new("nothing was changed: there is no terminal to ask on stdin").hint("add -y to go ahead")
            );
        }
        self.notices.write(&format!("{} [y/N] ", ledger_core::printable(question)));
        let mut answer = String::new();
        let _ = std::io::stdin().lock().read_line(&mut answer);
        matches!(&*answer.trim().to_lowercase(), "y" | "yes")
            .then_some(())
            .ok_or_else(|| Failure::new("cancelled; nothing was changed"))
    }

    pub(crate) fn finish(mut self, outcome: Outcome) -> ExitCode {
        if let Err(failure) = &outcome {
            self.out.json_error(failure);
        }
        let Err(failure) = outcome.and(self.out.close()) else { return ExitCode::SUCCESS };
        self.notices.fail(&failure);
        failure.code.into()
    }
}

/// How much content a command takes from a file or from stdin: `max_file_bytes`, or its default if that is more.
pub(crate) fn content_limit(store: &Store) -> u64 {
    match store.config().size("max_file_bytes") {
        0 => u64::MAX,
        limit => limit.max(256 << 20),
    }
}

pub(crate) fn read_file(path: &Path, limit: u64) -> Outcome<Vec<u8>> {
    input::read_named_file(path, limit)
        .map_err(|cause| Failure::new(format!("cannot read {}: {cause}", path.display())))
}

pub(crate) fn read_json(path: &Path) -> Outcome<serde_json::Value> {
    let text = ledger_fs::decode_text(&read_file(path, input::SETTINGS_BYTES)?, &path.to_string_lossy())?;
    serde_json::from_str(&text).map_err(|cause| Failure::new(format!("{} is not JSON: {cause}", path.display())))
}

/// The root that was named, or the only one.
pub(crate) fn chosen_root(store: &Store, named: Option<String>) -> Outcome<String> {
    match (named, store.config().roots()) {
        (Some(name), _) => Ok(store.config().root(&name).map(|_| name)?),
        (None, [only]) => Ok(only.name.clone()),
        (None, all) => Err(Failure::which_root(all.iter().map(|root| root.name.clone()).collect())),
    }
}

/// The root that a path on the command line is in, and its place there.
pub(crate) fn locate(store: &Store, path: &Path) -> Option<(String, RelPath)> {
    store.config().roots().iter().find_map(|root| Some((root.name.clone(), root.locate(path)?)))
}

/// Makes transcripts repeatable: the time stands still, and ids follow from it.
struct FixedTime(Timestamp, std::sync::atomic::AtomicU64);

impl Environment for FixedTime {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn random(&self) -> u64 {
        let draw = self.1.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        Digest::of(format!("{} {draw}", self.0)).as_bytes()[..8].iter().fold(0, |all, &byte| all << 8 | u64::from(byte))
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ActorName {
    User,
    Agent,
    Curator,
    Unknown,
}

impl From<ActorName> for Actor {
    fn from(name: ActorName) -> Self {
        match name {
            ActorName::User => Self::User,
            ActorName::Agent => Self::Agent,
            ActorName::Curator => Self::Curator,
            ActorName::Unknown => Self::Unknown,
        }
    }
}

#[derive(Args, Clone, Default)]
pub(crate) struct Who {
    /// Who is making the change [default: $SKLEDGER_ACTOR; else unknown for a scan, user at a terminal, agent without one]
    #[arg(long)]
    actor: Option<ActorName>,
    /// A note to keep with the entry
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
}

impl Who {
    /// For a command that makes a change itself: a person at a terminal, else an agent.
    pub(crate) fn acting(&self) -> Outcome<Origin> {
        self.or(if std::io::stdin().is_terminal() { Actor::User } else { Actor::Agent })
    }

    /// Whether the caller has said nothing about who it is.
    pub(crate) fn is_silent(&self) -> bool {
        self.actor.is_none() && self.message.is_none() && env_path("SKLEDGER_ACTOR").is_none()
    }

    pub(crate) fn or(&self, default: Actor) -> Outcome<Origin> {
        let named = match (self.actor, std::env::var("SKLEDGER_ACTOR").ok().filter(|name| !name.is_empty())) {
            (None, Some(name)) => Some(ActorName::from_str(&name, true).map_err(|_| {
                Failure::usage(format!("SKLEDGER_ACTOR is {name:?}; it must be user, agent, curator or unknown"))
            })?),
            (flag, _) => flag,
        };
        Ok(with_evidence(Origin::new(named.map_or(default, Actor::from)), "message", &self.message))
    }
}

pub(crate) fn with_evidence(origin: Origin, key: &str, value: &Option<String>) -> Origin {
    value.iter().fold(origin, |origin, value| origin.with(key, value.as_str()))
}
