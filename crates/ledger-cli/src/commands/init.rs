use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;
use skledger::front_end::{count, shown_path};
use skledger::{ErrorKind, InitRequest};

use super::doctor;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::options::WhoArgs;
use crate::ui::roots;

const NEXT_STEP: &str =
    "Next: `skledger doctor --fix` has your agents record their changes, and runs the watcher for the rest.";

/// Start tracking skill folders
///
/// Without arguments, finds the folders and plugins of every agent that it knows, and those of this project, and
/// from then on tracks new ones by itself. At a terminal it then offers the fixes of `doctor --fix`. Running it
/// again is harmless.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger init\n  skledger init --instructions\n  skledger init ~/team/skills")]
pub(crate) struct Init {
    /// Track these folders instead of looking for them
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Also track what else steers the agents: CLAUDE.md, AGENTS.md, commands, subagents, rules and memories
    #[arg(long)]
    instructions: bool,
    #[command(flatten)]
    who: WhoArgs,
}

impl Init {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = InitRequest::default();
        let offers_fixes = self.folders.is_empty() && !context.out.json && std::io::stdin().is_terminal();
        request.folders = self.folders;
        request.instructions = self.instructions;
        request.project = std::env::current_dir().ok();
        request.who = self.who.who();
        let report = context.skledger.init(request).await?;

        let out = &mut context.out;
        let is_unchanged = report.entries.is_empty() && report.failures.is_empty();
        let verb = if is_unchanged { "Already tracking" } else { "Tracking" };
        out.line(format!("{verb} {}:", roots::totals(&report.roots)));
        roots::print_briefly(out, &report.roots);
        if report.imported > 0 {
            out.line(format!("Imported {} from Hermes' own ledger.", count(report.imported, "row")));
        }
        out.line(format!("History is kept in {}.", shown_path(&report.store)));
        out.json(&report);
        context.warn_of(&report.warnings);
        if offers_fixes {
            offer_fixes(context, &self.who).await?;
        } else {
            context.out.suggest(NEXT_STEP);
        }
        context.fail_if_any(&report.failures)
    }
}

/// The roots are tracked whatever the answer, so neither a no nor a gap that is left fails `init`.
async fn offer_fixes(context: &mut Context, who: &WhoArgs) -> Outcome {
    let plan = doctor::plan_fixes(context, who).await?;
    match doctor::ask_and_fix(context, plan).await {
        Ok(report) => context.fail_if_any(&report.failures),
        Err(Failure::Error { error, .. }) if error.kind() == ErrorKind::Cancelled => {
            context.out.suggest("Those are left as they are. `skledger doctor` shows what that leaves unprotected.");
            Ok(())
        }
        Err(failure) => Err(failure),
    }
}
