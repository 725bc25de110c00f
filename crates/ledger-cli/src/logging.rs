//! `SKLEDGER_LOG`: what the libraries do, step by step, on stderr.

use std::io::Write;

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, filter, fmt};

const VARIABLE: &str = "SKLEDGER_LOG";

/// The variable holds a level, such as `debug`, or a list such as `info,ledger_fs=trace`.
pub(crate) fn start_if_asked() {
    let Some(wanted) = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty()) else { return };
    // As a level, `1` would mean errors only, and as a list `true` would be a crate's name.
    let wanted = if matches!(&*wanted, "1" | "true") { "debug" } else { &wanted };
    let Ok(targets) = wanted.parse::<Targets>() else {
        let _ = writeln!(std::io::stderr(), "warning: {VARIABLE} must be like debug, or info,ledger_fs=trace");
        return;
    };
    // Other crates trace requests and replies, which may hold credentials.
    let is_ours = filter::filter_fn(|event| ["skledger", "ledger_"].iter().any(|own| event.target().starts_with(own)));
    let lines = fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    tracing_subscriber::registry().with(lines.with_filter(targets).with_filter(is_ours)).init();
}
