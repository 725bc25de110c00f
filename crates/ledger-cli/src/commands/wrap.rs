use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Command;

use clap::Args;
use skledger::front_end::{count, exit_like, run_in_foreground};
use skledger::{Error, ErrorKind};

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
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Wrap {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let Some((program, arguments)) = self.command.split_first() else {
            return Err(Error::new(ErrorKind::Usage, "a command is needed").into());
        };
        let mut who = self.who.who();
        who.session = self.session;
        // Arguments may hold secrets, so only the program's name is kept.
        who.tool = Some(Path::new(program).file_name().unwrap_or(program).to_string_lossy().into());

        let call = context.skledger.begin_call(who).await?;
        context.notices.clear_progress();
        let status = run_in_foreground(Command::new(program).args(arguments));
        let entries = call.end().await?.entries;
        context.notices.clear_progress();
        if let Some(last) = entries.last() {
            let undo = context.notices.command(&format!("undo --batch {}", last.batch));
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
