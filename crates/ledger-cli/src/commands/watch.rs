use std::time::Duration;

use clap::Args;
use futures::StreamExt;
use futures::channel::mpsc;
use skledger::front_end::on_termination;
use skledger::{Error, WatchRequest, parse_duration};

use crate::context::{Context, this_program};
use crate::failure::{Failure, Outcome};
use crate::options::WhoArgs;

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
    who: WhoArgs,
}

impl Watch {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if self.print_unit {
            return print_unit(context);
        }
        let mut request = WatchRequest::default();
        request.debounce = self.debounce;
        request.interval = self.interval;
        request.who = self.who.who();

        // The watcher has a thread of its own, and hands each batch to this one to print.
        let (batch_sender, mut batches) = mpsc::unbounded();
        let on_recorded = move |entries| {
            let _ = batch_sender.unbounded_send(entries);
        };
        let skledger = context.skledger.clone();
        let watching = skledger.watch(request, on_recorded, termination()?);
        let printing = async {
            while let Some(entries) = batches.next().await {
                // Being unable to describe a change is no reason to stop recording.
                if let Err(Failure::Error { error, .. }) = context.list_entries(&entries).await {
                    context.notices.warn(&error.to_string());
                }
                context.out.flush();
            }
        };
        let (report, ()) = futures::future::join(watching, printing).await;
        context.out.json(&report?);
        Ok(())
    }
}

/// Is ready once this process has been asked to end.
fn termination() -> Result<impl Future<Output = ()>, Error> {
    let (sender, mut signals) = mpsc::unbounded();
    on_termination(move || {
        let _ = sender.unbounded_send(());
    })
    .map_err(|cause| Error::io("handle signals", cause))?;
    Ok(async move {
        signals.next().await;
    })
}

fn print_unit(context: &mut Context) -> Outcome {
    let unit = context.skledger.watch_unit(&this_program()?)?;
    for line in unit.unit.lines() {
        context.out.line(line);
    }
    context.out.json(&unit);
    Ok(())
}
