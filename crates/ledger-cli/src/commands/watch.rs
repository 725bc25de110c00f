mod unit;

use std::time::{Duration, Instant};

use clap::Args;
use ledger_core::{Error, Ledger, Record};
use ledger_fs::{Store, parse_duration};
use serde_json::json;

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::hooks::calls::Calls;
use crate::ui::{count, entry};
use crate::watcher::Watcher;

/// An updater may remove a folder and put it back, so a deletion has to last this long to count.
const DELETION_PATIENCE: Duration = Duration::from_secs(2);
/// While a tool call is open its hook will record. After this long we record on its behalf.
const CALL_PATIENCE: Duration = Duration::from_secs(60);

/// Keep recording changes as they happen, whoever makes them
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger watch\n  skledger watch --print-unit > ~/.config/systemd/user/skledger.service"
)]
pub(crate) struct Watch {
    /// Print a systemd unit, or on macOS a launchd job, that runs the watcher
    #[arg(long)]
    print_unit: bool,
    /// How long the roots must be quiet before a change is recorded
    #[arg(long, value_name = "SPAN", default_value = "500ms", value_parser = parse_duration)]
    debounce: Duration,
    /// How often to scan even though nothing was noticed
    #[arg(long, value_name = "SPAN", default_value = "5m", value_parser = parse_duration)]
    interval: Duration,
    #[command(flatten)]
    who: Who,
}

impl Watch {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if self.print_unit {
            return print_unit(context);
        }
        let (mut store, _) = context.open().await?;
        let (mut watcher, mut deferred, mut recorded) = (Watcher::new()?, None, 0);
        watcher.arm(&store, &context.notices);
        context.notices.note(&format!("watching {}", count(store.config().roots().len(), "root")));
        let sync = crate::background_sync::start(store.path().into(), context.notices.clone());
        loop {
            match self.pass(context, &mut store, &mut watcher, &mut deferred).await {
                Ok(entries) => recorded += entries,
                Err(failure) => context.notices.warn(&failure.message),
            }
            if deferred.is_none() && crate::remote::connection(store.config()).is_some() {
                let _ = sync.send(());
            }
            if watcher.stopped {
                context.out.json(&json!({"recorded": recorded}));
                return Ok(());
            }
            if watcher.wait(if deferred.is_some() { Duration::from_secs(1) } else { self.interval.max(self.debounce) })
            {
                watcher.settle(self.debounce, &store, &context.notices);
            } else if deferred.is_none() {
                watcher.disarm();
            }
        }
    }

    /// One look at the roots. `deferred` is since when changes have been left to an open call.
    async fn pass(
        &self,
        context: &mut Context,
        store: &mut Store,
        watcher: &mut Watcher,
        deferred: &mut Option<Instant>,
    ) -> Outcome<usize> {
        let fresh = context.store(Store::open)?;
        if fresh.config().roots() != store.config().roots() {
            watcher.disarm();
        }
        *store = fresh;
        watcher.arm(store, &context.notices);
        let (ledger, since) = (store.ledger()?, deferred.take());
        if only_removals_pending(&ledger).await? {
            watcher.settle(DELETION_PATIENCE, store, &context.notices);
        }
        let calls = Calls::lock(store, ledger.now())?;
        if calls.any_open() && since.is_none_or(|since| since.elapsed() < CALL_PATIENCE) {
            *deferred = (!ledger.status().await?.entries.is_empty()).then(|| since.unwrap_or_else(Instant::now));
            return Ok(0);
        }
        let origin = if calls.any_open() { calls.bystander() } else { self.who.or(ledger_core::Actor::Unknown)? };
        let recorded = match ledger.record(&Record::new(origin)).await {
            Err(Error::Disabled) => return Err(Failure::new("recording is turned off (enabled = false)")),
            other => other?,
        };
        drop(calls);
        entry::print_list(&mut context.out, &ledger, &recorded.entries).await?;
        context.out.flush();
        recorded
            .failures
            .iter()
            .for_each(|(root, error)| context.notices.warn(&format!("root {root} is not fully recorded: {error}")));
        Ok(recorded.entries.len())
    }
}

async fn only_removals_pending(ledger: &Ledger) -> Outcome<bool> {
    let pending = ledger.status().await?.entries;
    Ok(!pending.is_empty() && pending.iter().all(|entry| entry.after.is_empty()))
}

fn print_unit(context: &mut Context) -> Outcome {
    let (program, store) = context.program_and_store()?;
    let words = [&*program, "watch", "--store", &store];
    let unit = if cfg!(target_os = "macos") { unit::launchd(&words) } else { unit::systemd(&words) };
    unit.lines().for_each(|line| context.out.line(line));
    context.out.json(&json!({"unit": unit}));
    Ok(())
}
