//! The `skledger` command. It parses arguments, calls the `skledger` library, and shows the results.

mod commands;
mod consent;
mod context;
mod failure;
mod help;
mod hook_run;
mod logging;
mod mcp;
mod options;
mod signing;
mod ui;
mod web;

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use skledger::{Error, ErrorKind, printable};

use crate::commands::{Command, QuickCommand};
use crate::context::Context;
use crate::hook_run::HookRun;

/// An audit ledger with exact undo for AI agents' skills
#[derive(Parser)]
#[command(name = "skledger", version, after_help = EXAMPLES)]
struct Cli<C: Subcommand> {
    #[command(flatten)]
    options: GlobalOptions,
    #[command(subcommand)]
    command: C,
}

#[derive(Args)]
struct GlobalOptions {
    /// Use the history in this folder, as $SKLEDGER_HOME does
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    store: Option<PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    /// Do not ask before overwriting or erasing
    #[arg(short, long, global = true, help_heading = "Global options")]
    yes: bool,
    /// Do not send long output to a pager
    #[arg(short = 'P', long, global = true, help_heading = "Global options")]
    no_pager: bool,
}

const EXAMPLES: &str = "Examples:
  skledger init              find your agents' skills, and start to protect them
  skledger log               see who changed what
  skledger undo --last       take back what the latest agent session did
  skledger undo 3f9c0a1b     take one change back
  skledger restore --all     bring back what was last deleted

Exit codes: 0 done, 1 failed or a check found something, 2 wrong usage,
3 refused for a conflict.";

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    logging::start_if_asked();
    if let Some(hook) = HookRun::recognise(&arguments, Command::has_subcommand) {
        hook.run();
        return ExitCode::SUCCESS;
    }
    let Cli { options, command } = match parse() {
        Ok(cli) => cli,
        Err(usage) => exit_for_usage(usage, &arguments),
    };
    let mut context = Context::new(options.store, options.json);
    context.yes = options.yes;
    context.out.may_page = !options.no_pager;
    let outcome = pollster::block_on(command.run(&mut context, whole_command));
    context.finish(outcome)
}

/// `Cli::try_parse` builds only the subcommand that is named. Help and suggestions need them all, so after a
/// failure the arguments are parsed again.
fn parse() -> Result<Cli<Command>, clap::Error> {
    match Cli::<QuickCommand>::try_parse() {
        Ok(Cli { options, command }) => return Ok(Cli { options, command: command.into() }),
        Err(version) if version.kind() == clap::error::ErrorKind::DisplayVersion => return Err(version),
        Err(_) => {}
    }
    Cli::try_parse().or_else(|_| Cli::from_arg_matches(&whole_command().try_get_matches()?))
}

/// With every subcommand built.
fn whole_command() -> clap::Command {
    let mut command = Cli::<Command>::command();
    if !std::io::stdout().is_terminal() {
        // No line is wrapped.
        command = command.term_width(0);
    }
    command.build();
    help::with_commands_by_task(help::with_descriptions_under_help(command))
}

/// Clap gives `--help` and `--version` as errors too, and prints those to stdout.
fn exit_for_usage(usage: clap::Error, arguments: &[OsString]) -> ! {
    if usage.use_stderr() && arguments.iter().any(|argument| argument == "--json") {
        let mut context = Context::new(None, true);
        context.out.json_error(&Error::new(ErrorKind::Usage, in_one_line(&usage)));
        context.out.flush();
    }
    let wants_no_pager = arguments.iter().any(|argument| argument == "--no-pager" || argument == "-P");
    if usage.kind() == clap::error::ErrorKind::DisplayHelp && std::io::stdout().is_terminal() && !wants_no_pager {
        help::page(&usage.render());
        std::process::exit(0);
    }
    with_printable_arguments(usage).exit()
}

/// The first paragraph of clap's account, which goes on with tips and the usage.
fn in_one_line(usage: &clap::Error) -> String {
    let account = usage.render().to_string();
    let paragraph = account.split("\n\n").next().unwrap_or_default();
    let words: Vec<&str> = paragraph.trim_start_matches("error: ").split_whitespace().collect();
    words.join(" ")
}

/// A usage error quotes arguments as they are, so it is worked out again from printable ones.
fn with_printable_arguments(usage: clap::Error) -> clap::Error {
    let arguments = std::env::args_os().map(|word| printable(word.as_encoded_bytes()).into_owned());
    match whole_command().try_get_matches_from(arguments) {
        Err(again) if again.kind() == usage.kind() => again,
        _ => usage,
    }
}
