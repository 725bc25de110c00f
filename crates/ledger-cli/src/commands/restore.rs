use clap::{ArgGroup, Args};
use skledger::RestoreRequest;

use crate::consent;
use crate::context::Context;
use crate::failure::Outcome;
use crate::options::UndoArgs;
use crate::ui::plan::NOTHING_TO_UNDO;

/// Bring back what was deleted, or the state of an earlier time
#[derive(Args)]
#[command(group(ArgGroup::new("what")))]
#[command(
    after_help = "Examples:\n  skledger restore deploy\n  skledger restore --all\n  skledger restore deploy --at yesterday\n  skledger restore --path ~/.claude/CLAUDE.md"
)]
pub(crate) struct Restore {
    /// The skill, as `list --deleted` names it
    #[arg(group = "what", required_unless_present_any = ["all", "path"])]
    skill: Option<String>,
    /// Take back the latest run of deletions; with --at, restore every root
    #[arg(long, group = "what")]
    all: bool,
    /// Restore exactly the state just after this entry, at this time, or of this snapshot
    #[arg(long, value_name = "REF")]
    at: Option<String>,
    #[command(flatten)]
    undo: UndoArgs,
}

impl Restore {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = match &self.skill {
            Some(skill) => RestoreRequest::skill(skill),
            None if self.all => RestoreRequest::all(),
            // The paths are among the options.
            None => RestoreRequest::paths(Vec::new()),
        };
        request.at = self.at;
        request.options = self.undo.options();
        consent::ask_and_apply(context, request, &self.undo.change, NOTHING_TO_UNDO).await
    }
}
