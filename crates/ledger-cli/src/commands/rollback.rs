use clap::{ArgGroup, Args};
use skledger::UndoRequest;

use crate::consent;
use crate::context::Context;
use crate::failure::Outcome;
use crate::options::UndoArgs;
use crate::ui::plan::NOTHING_TO_UNDO;

/// Take changes back, keeping later edits
///
/// What it overwrites is recorded first, and the rollback is an entry that can be undone in turn.
/// One conflict refuses all of it.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger undo --last\n  skledger undo 3f9c0a1b\n  skledger undo --session 7d2e1f0a --certain --dry-run\n  skledger undo 3f9c0a1b --path scripts/run.sh -y"
)]
pub(crate) struct Rollback {
    /// The entries' ids, or enough of each
    #[arg(value_name = "ID", group = "what")]
    ids: Vec<String>,
    /// The newest agent session that still has something to take back
    #[arg(long, group = "what")]
    last: bool,
    /// With --last, only the sessions of this agent, such as claude
    #[arg(long, conflicts_with_all = ["ids", "session", "batch"])]
    agent: Option<String>,
    /// Everything that one agent session did; with -y, give at least 8 characters of its id
    #[arg(long, value_name = "ID", group = "what")]
    session: Option<String>,
    /// With --session, take no session whose id only starts like that
    #[arg(long, conflicts_with_all = ["ids", "last", "batch"])]
    whole_id: bool,
    /// Everything that one scan or command recorded
    #[arg(long, value_name = "ID", group = "what")]
    batch: Option<String>,
    /// Of those entries, only the ones that delete
    #[arg(long)]
    only_deletions: bool,
    /// Of those entries, leave out the ones that may be someone else's
    #[arg(long)]
    certain: bool,
    #[command(flatten)]
    undo: UndoArgs,
}

impl Rollback {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = match (&self.session, &self.batch) {
            (Some(session), _) if self.whole_id => UndoRequest::session(session),
            (Some(session), _) => UndoRequest::session_starting_with(session),
            (None, Some(batch)) => UndoRequest::batch(batch),
            (None, None) if self.last => UndoRequest::last_session(self.agent.as_deref()),
            (None, None) => UndoRequest::entries(&self.ids),
        };
        request.only_deletions = self.only_deletions;
        request.only_certain = self.certain;
        request.options = self.undo.options();
        consent::ask_and_apply(context, request, &self.undo.change, NOTHING_TO_UNDO).await
    }
}
