use std::ffi::OsString;
use std::io::{self, BufRead, Write};
use std::path::Path;
use std::process::Command;

use clap::Args;
use skledger::front_end::{count, exit_like, run_in_foreground};
use skledger::{Error, Who};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::options::WhoArgs;

/// Run a command, and record the changes that it makes as its own
///
/// Earlier changes are recorded first, as unknown. The command runs even if recording fails, and its
/// streams, signals and exit status pass through.
#[derive(Args)]
#[command(after_help = "Example:\n  skledger wrap --actor curator -- npx skills update")]
pub(crate) struct Wrap {
    #[command(flatten)]
    who: WhoArgs,
    /// The session to file the changes under
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The tool to name in the entries [default: the command's program]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The agent to name in the entries. It is for the Hermes plugin.
    #[arg(long, value_name = "NAME", hide = true)]
    agent: Option<String>,
    /// For a program that makes the changes itself: print an empty line, and end at the next line on stdin
    #[arg(long, conflicts_with = "command")]
    wait: bool,
    /// The command and its arguments
    #[arg(value_name = "CMD", required_unless_present = "wait", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Wrap {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut who = self.who.who();
        who.session = self.session;
        who.tool = self.tool;
        who.agent_name = self.agent;
        let Some((program, arguments)) = self.command.split_first() else {
            return wait_for_the_caller(context, who).await;
        };
        // Arguments may hold secrets, so only the program's name is kept.
        who.tool.get_or_insert(Path::new(program).file_name().unwrap_or(program).to_string_lossy().into());

        let call = context.skledger.begin_call(who).await?;
        context.notices.clear_progress();
        let status = run_in_foreground(Command::new(program).args(arguments));
        let entries = call.end().await?.entries;
        context.notices.clear_progress();
        if let Some(last) = entries.last() {
            let is_one_batch = entries.iter().all(|entry| entry.batch == last.batch);
            let ids: Vec<_> = entries.iter().map(|entry| entry.id.to_string()).collect();
            let targets = if is_one_batch { format!("--batch {}", last.batch) } else { ids.join(" ") };
            let undo = context.notices.command(&format!("undo {targets}"));
            context
                .notices
                .tell_if_terminal(&format!("recorded {}; to take that back: {undo}", count(entries.len(), "change")));
        }
        match status {
            Ok(status) => exit_like(status),
            Err(cause) => {
                // These are the codes that a shell gives.
                let exit_code = if cause.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                Err(Failure::Error { error: Error::io(format!("run {}", program.display()), cause), exit_code })
            }
        }
    }
}

/// A caller that dies closes stdin, so what it has changed until then is recorded too.
async fn wait_for_the_caller(context: &mut Context, who: Who) -> Outcome {
    let call = context.skledger.begin_call(who).await?;
    let mut stdout = io::stdout();
    // An empty line leaves the output valid as JSON.
    let _ = stdout.write_all(b"\n").and_then(|()| stdout.flush());
    let _ = io::stdin().lock().skip_until(b'\n');
    let mut report = call.end().await?;
    // With nothing recorded, the answer is the first error and its code. Each has been given as a warning too.
    if report.entries.is_empty() && !report.failures.is_empty() {
        return Err(report.failures.remove(0).into());
    }
    context.list_entries(&report.entries).await?;
    context.out.json(&report);
    context.fail_if_any(&report.failures)
}
