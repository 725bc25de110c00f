use std::ffi::OsString;
use std::io::ErrorKind;
use std::process::Command;

use clap::Args;
use ledger_fs::Store;

use crate::context::{Context, Who, with_evidence};
use crate::failure::{Failure, Outcome};
use crate::hooks::calls::{Call, Calls, Moment};
use crate::ui::count;
use ledger_fs::sys::process;

/// Run a command, and record the changes that it makes as its own
///
/// Earlier changes are recorded first, as unknown. The command runs even if recording fails, and its
/// streams, signals and exit status pass through.
#[derive(Args)]
#[command(after_help = "Example:\n  skledger wrap --actor curator -- npx skills update")]
pub(crate) struct Wrap {
    #[command(flatten)]
    who: Who,
    /// The session to file the changes under
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The command and its arguments
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Wrap {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (program, arguments) = self.command.split_first().ok_or_else(|| Failure::usage("a command is needed"))?;
        // Arguments may hold secrets, so only the program's name is kept.
        let tool = std::path::Path::new(program).file_name().unwrap_or(program).to_string_lossy();
        let call =
            Call::of_this_process(with_evidence(self.who.acting()?, "session_id", &self.session).with("tool", &*tool));

        record(context, Moment::BeforeTool, &call).await;
        let status = process::run_in_foreground(Command::new(program).args(arguments));
        record(context, Moment::AfterTool, &call).await;
        match status {
            Ok(status) => process::exit_like(status),
            Err(cause) => {
                let code = if cause.kind() == ErrorKind::NotFound { 127 } else { 126 };
                Err(Failure { code, ..Failure::new(format!("cannot run {}: {cause}", program.display())) })
            }
        }
    }
}

async fn record(context: &Context, moment: Moment, call: &Call) {
    let attempt = async {
        let store = context.store(Store::open)?.with_lock_timeout(crate::context::BRIEF_WAIT);
        let ledger = store.ledger()?;
        let recorded = Calls::lock(&store, ledger.now())?.record(&ledger, moment, call.clone()).await?;
        if let Some(last) = recorded.entries.last().filter(|_| moment == Moment::AfterTool) {
            let undo = context.notices.command(&format!("undo --batch {}", last.batch));
            context
                .notices
                .status(&format!("recorded {}; to take that back: {undo}", count(recorded.entries.len(), "change")));
        }
        recorded.failures.into_iter().next().map_or(Ok(()), |(_, error)| Err(Failure::from(error)))
    };
    if let Err(failure) = attempt.await {
        context.notices.warn(&format!("not recorded: {}", failure.message));
    }
    context.notices.clear_progress();
}
