use std::path::PathBuf;

use clap::Args;
use skledger::RecordRequest;
use skledger::front_end::count;

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;

/// Record what has changed, as one entry for each skill
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger record\n  skledger record ~/.claude/skills/deploy --actor user -m 'tighten the checklist'"
)]
pub(crate) struct Record {
    /// Record only the skills at these paths, or with these names
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    who: WhoArgs,
    /// The agent session that made the change
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The tool that made the change
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
}

impl Record {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let is_everywhere = self.paths.is_empty();
        let mut request = RecordRequest::by(self.who.who());
        request.paths = self.paths;
        request.who.session = self.session;
        request.who.tool = self.tool;
        let report = context.skledger.record(request).await?;

        if !report.entries.is_empty() {
            context.out.line(format!("Recorded {}:", count(report.entries.len(), "change")));
            context.list_entries(&report.entries).await?;
        } else if !report.failures.is_empty() {
            context.out.line("Nothing was recorded.");
        } else if is_everywhere {
            context.out.line("Nothing to record.");
        } else {
            context.out.line("Nothing to record there. Leave out the paths to look at every root.");
        }
        context.out.json(&report);
        context.warn_of(&report.warnings);
        context.fail_if_any(&report.failures)
    }
}
