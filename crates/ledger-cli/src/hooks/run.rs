//! `hook run`. It bypasses the usual argument parser and output: whatever happens it exits 0, says
//! nothing, and is quick, because anything else would block or confuse the agent.

use std::ffi::OsString;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use clap::ValueEnum;
use ledger_core::{Error, Timestamp};
use ledger_fs::Store;

use super::agent::Agent;
use super::calls::{Call, Calls, Moment};
use super::event::Event;
use super::trouble;
use crate::context::{self, with_test_time};
use crate::failure::Failure;

const BUDGET: Duration = Duration::from_millis(700);
/// Carries the moment and the call to the process that goes on detached.
const HANDOVER: &str = "SKLEDGER_HOOK_HANDOVER";

pub(crate) struct Invocation {
    agent: String,
    store: Option<PathBuf>,
}

impl Invocation {
    /// `Some` if these arguments are a `hook run`, whatever else is among them.
    pub(crate) fn recognise(arguments: &[OsString]) -> Option<Self> {
        let (mut words, mut store, mut rest) = (Vec::new(), None, arguments.iter());
        while let Some(argument) = rest.next() {
            match argument.to_str().unwrap_or_default() {
                "--store" => store = rest.next().map(PathBuf::from),
                "-h" | "--help" | "--" => return None,
                flag if flag.starts_with('-') => store = flag.strip_prefix("--store=").map(PathBuf::from).or(store),
                word => words.push(word),
            }
        }
        let start = words.windows(2).position(|pair| pair == ["hook", "run"])?;
        // An unknown flag before the command may have left its value there.
        if start > 0 && <crate::commands::Command as clap::Subcommand>::has_subcommand(words[0]) {
            return None;
        }
        let named = &words[start + 2..];
        let agent = named.iter().find(|word| Agent::from_str(word, false).is_ok()).or(named.first());
        Some(Self { agent: agent.unwrap_or(&"unknown").to_string(), store })
    }

    pub(crate) fn run(self) {
        std::panic::set_hook(Box::new(|_| {}));
        let reply = Agent::from_str(&self.agent, false).is_ok_and(Agent::needs_json_reply);
        let _ = catch_unwind(AssertUnwindSafe(|| self.within_budget()));
        if reply {
            let _ = std::io::stdout().write_all(b"{}\n");
        }
    }

    fn within_budget(self) {
        let store = context::store_path(self.store).unwrap_or_default();
        if let Some((moment, call)) = std::env::var(HANDOVER).ok().and_then(|text| serde_json::from_str(&text).ok()) {
            return record(&store, moment, call);
        }
        let (heard, (finished, done)) = (Arc::new(OnceLock::new()), mpsc::channel());
        let (own_heard, own_store, agent) = (heard.clone(), store.clone(), self.agent.clone());
        std::thread::spawn(move || {
            let event = Event::read(std::io::stdin().lock());
            let (moment, call) = own_heard.get_or_init(|| event.interpret(&agent)).clone();
            if event.is_too_large {
                let limit = super::event::MOST_BYTES >> 20;
                let warning =
                    format!("an event of {agent} was over the limit of {limit} MiB, so its session is unknown");
                trouble::leave(&own_store, &warning);
            }
            record(&own_store, moment, call);
            let _ = finished.send(());
        });
        // Exiting stops the thread as a kill would, which the store is built to survive.
        if done.recv_timeout(BUDGET) == Err(mpsc::RecvTimeoutError::Timeout) {
            let (moment, call) = heard.get().cloned().unwrap_or_else(|| Event::default().interpret(&self.agent));
            let moment = if matches!(moment, Moment::AfterTool | Moment::TurnEnd) { moment } else { Moment::LateStart };
            let handover = serde_json::to_string(&(moment, call)).unwrap_or_default();
            let arguments = ["hook".as_ref(), "run".as_ref(), "--store".as_ref(), store.as_os_str()];
            if let Err(cause) = ledger_fs::sys::process::start_detached(&arguments, (HANDOVER, &handover)) {
                trouble::leave(&store, &format!("a hook ran out of time and could not go on: {cause}"));
            }
        }
    }
}

fn record(store: &Path, moment: Moment, call: Call) {
    let agent = call.agent.clone().unwrap_or_default();
    let attempt = async {
        let store = with_test_time(Store::open(store)?)?;
        if !store.config().is_on("enabled") {
            return Ok(());
        }
        let ledger = store.ledger()?;
        let mut retention = ledger.retention().clone();
        retention.automatic = false;
        let path = store.path().to_owned();
        let ledger = ledger.with_retention(retention).with_observer(Arc::new(move |event| {
            if let ledger_core::Event::Token(token) = event {
                trouble::leave_token_warning(&path, &crate::ui::review::token_warning(&token));
            }
        }));
        let mut recorded = Calls::lock(&store, ledger.now())?.record(&ledger, moment, call).await?;
        recorded.failures.pop().map_or(Ok(()), |(_, error)| Err(error))
    };
    let problem = match catch_unwind(AssertUnwindSafe(|| futures::executor::block_on(attempt))) {
        Ok(Ok(()) | Err(Error::NotFound { kind: "store", .. } | Error::NewerFormat { .. })) => return,
        Ok(Err(error)) => Failure::from(error).message,
        Err(_) => "it panicked, which is a bug in skledger".into(),
    };
    let now = Timestamp::from(std::time::SystemTime::now());
    trouble::leave(
        &store.canonicalize().unwrap_or(store.into()),
        &format!("the {agent} hook could not record at {now}: {problem}"),
    );
}
