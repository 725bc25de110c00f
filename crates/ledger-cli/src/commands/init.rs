use std::io::IsTerminal;
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use skledger::front_end::{count, shown_path};
use skledger::{ErrorKind, InitRequest};

use super::{doctor, sync};
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::options::{AccessArgs, WhoArgs};
use crate::ui::roots;

const NEXT_STEP: &str =
    "Next: `skledger doctor --fix` has your agents record their changes, and runs the watcher for the rest.";

/// Start tracking skill folders
///
/// Without arguments, finds the folders and plugins of every agent that it knows, and those of this project, and
/// from then on tracks new ones by itself. At a terminal it then offers the fixes of `doctor --fix`. Running it
/// again is harmless.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger init\n  skledger init --instructions\n  skledger init ~/team/skills\n  \
                  skledger init /skills --host build-7 --remote s3://team/ledger --key host_key")]
#[command(group(ArgGroup::new("access").args(["endpoint", "profile", "allow_http", "instance_role"]).multiple(true).requires("remote")))]
pub(crate) struct Init {
    /// Track these folders instead of looking for them
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Also track what else steers the agents: CLAUDE.md, AGENTS.md, commands, subagents, rules and memories
    #[arg(long)]
    instructions: bool,
    /// This machine's id in entries and in a bucket [default: its host name and four digits]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Also set this remote, and sync. With the --host and --key of an earlier machine, go on with its history
    #[arg(long, value_name = "URL")]
    remote: Option<String>,
    /// The SSH private key that signs this host's head [default: a new one, kept in the store as host_key]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    access: AccessArgs,
    #[command(flatten)]
    who: WhoArgs,
}

impl Init {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = InitRequest::default();
        let offers_fixes = self.folders.is_empty() && !context.out.json && std::io::stdin().is_terminal();
        request.folders = self.folders;
        request.instructions = self.instructions;
        request.host = self.host;
        request.remote = self.remote.map(|url| self.access.into_address(&url));
        request.key = self.key;
        request.project = std::env::current_dir().ok();
        request.who = self.who.who();
        let report = context.skledger.init(request).await?;

        let out = &mut context.out;
        let is_unchanged = report.entries.is_empty() && report.failures.is_empty() && report.continued == 0;
        let verb = if is_unchanged { "Already tracking" } else { "Tracking" };
        out.line(format!("{verb} {}:", roots::totals(&report.roots)));
        roots::print_briefly(out, &report.roots);
        if report.imported > 0 {
            out.line(format!("Imported {} from Hermes' own ledger.", count(report.imported, "row")));
        }
        out.line(format!("History is kept in {}.", shown_path(&report.store)));
        if report.continued > 0 {
            out.line(format!(
                "Went on from {} that the bucket has of this host.",
                count(report.continued as usize, "entry")
            ));
        }
        if let Some(synced) = &report.synced {
            sync::print(out, synced, &report.host);
        }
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
