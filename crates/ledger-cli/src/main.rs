//! The `skledger` command: arguments, output and nothing that a library user would miss.

mod background_sync;
mod commands;
mod consent;
mod context;
mod discover;
mod failure;
mod hooks;
mod links;
mod lost_roots;
mod output_file;
mod remote;
mod ui;
mod watcher;
mod web;
mod when;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::Command;
use crate::context::Context;

/// An audit ledger with exact undo for AI agents' skills
#[derive(Parser)]
#[command(name = "skledger", version, after_help = EXAMPLES)]
struct Cli {
    /// Where history is kept [default: $SKLEDGER_HOME, else the platform's data folder]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    store: Option<PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Do not ask before overwriting or erasing
    #[arg(short, long, global = true, help_heading = "Global options")]
    yes: bool,
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  skledger init              find your agents' skill folders and start tracking
  skledger hook install      have your agents record their own changes
  skledger record            record what changed since
  skledger log -p            see who changed what
  skledger undo 3f9c0a1b     take one change back
  skledger restore --all     bring back what was last deleted

Exit codes: 0 done, 1 failed or a check found something, 2 wrong usage, 3 refused for a conflict.";

/// With every subcommand built, as help and completions need it.
fn whole_command() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    command
}

/// A usage error quotes arguments as they are, so it is worked out again from printable ones.
fn with_printable_arguments(usage: clap::Error) -> clap::Error {
    let arguments = std::env::args_os().map(|word| ledger_core::printable(word.as_encoded_bytes()).into_owned());
    match whole_command().try_get_matches_from(arguments) {
        Err(again) if again.kind() == usage.kind() => again,
        _ => usage,
    }
}

fn main() -> ExitCode {
    if let Some(hook) = hooks::run::Invocation::recognise(&std::env::args_os().skip(1).collect::<Vec<_>>()) {
        hook.run();
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse().or_else(|_| Cli::from_arg_matches(&whole_command().try_get_matches()?)) {
        Ok(cli) => cli,
        Err(usage) => {
            if usage.use_stderr() && std::env::args_os().any(|word| word == "--json") {
                let mut context = Context::new(None, true);
                context.out.json_error(&failure::Failure::usage(
                    usage
                        .render()
                        .to_string()
                        .split("\n\n")
                        .next()
                        .unwrap_or_default()
                        .trim_start_matches("error: ")
                        .split_whitespace()
                        .collect::<Vec<_>>()
                        .join(" "),
                ));
                context.out.flush();
            }
            with_printable_arguments(usage).exit()
        }
    };
    let mut context = Context::new(cli.store, cli.json);
    context.yes = cli.yes;
    let outcome = futures::executor::block_on(cli.command.run(&mut context));
    context.finish(outcome)
}
