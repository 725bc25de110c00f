use std::path::PathBuf;

use clap::Args;
use skledger::InitRequest;
use skledger::front_end::{count, shown_path};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;
use crate::ui::roots;

/// Start tracking skill folders
///
/// Without arguments, finds the folders of Hermes, Claude Code, Codex, OpenClaw, Gemini CLI, Cursor
/// and Zeph. Running it again is harmless.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger init\n  skledger init ~/team/skills")]
pub(crate) struct Init {
    /// Track these folders instead of looking for them
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    who: WhoArgs,
}

impl Init {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = InitRequest::default();
        request.folders = self.folders;
        request.project = std::env::current_dir().ok();
        request.who = self.who.who();
        let report = context.skledger.init(request).await?;

        let out = &mut context.out;
        let is_unchanged = report.entries.is_empty() && report.failures.is_empty();
        let verb = if is_unchanged { "Already tracking" } else { "Tracking" };
        out.line(format!("{verb} {}:", roots::totals(&report.roots)));
        roots::print(out, &report.roots);
        if report.imported > 0 {
            out.line(format!("Imported {} from Hermes' own ledger.", count(report.imported, "row")));
        }
        out.line(format!("History is kept in {}.", shown_path(&report.store)));
        out.suggest("Next: `skledger hook install` has your agents record their changes, and `skledger watch` catches the rest.");
        out.json(&report);
        context.warn_of(&report.warnings);
        context.fail_if_any(&report.failures)
    }
}
