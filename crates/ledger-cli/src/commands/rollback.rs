use std::path::PathBuf;

use clap::{ArgGroup, Args};
use ledger_core::{Ledger, RelPath, Undo};
use ledger_fs::Store;

use crate::consent::Consent;
use crate::context::{Context, locate};
use crate::failure::Outcome;
use crate::ui::outcome::AS_THEY_WERE;

/// Take changes back, keeping later edits
///
/// The present state is recorded first, and the rollback is an entry that can be undone in turn.
/// One conflict refuses all of it.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger undo 3f9c0a1b\n  skledger undo --session 7d2e --dry-run\n  skledger undo 3f9c0a1b --path scripts/run.sh -y"
)]
pub(crate) struct Rollback {
    /// The entries' ids, or enough of each
    #[arg(value_name = "ID", group = "what")]
    ids: Vec<String>,
    /// Everything that one agent session did
    #[arg(long, value_name = "ID", group = "what")]
    session: Option<String>,
    /// Everything that one scan or command recorded
    #[arg(long, value_name = "ID", group = "what")]
    batch: Option<String>,
    /// Of those entries, only the ones that delete
    #[arg(long)]
    only_deletions: bool,
    #[command(flatten)]
    how: How,
}

#[derive(Args)]
pub(crate) struct How {
    /// Only this file or folder, relative to the skill or the root; may be repeated
    #[arg(long, value_name = "PATH")]
    path: Vec<PathBuf>,
    /// Take the old version in a conflict; the present one stays in the log, unless it was redacted
    #[arg(long)]
    force: bool,
    /// Leave out files that left a skill shortly before it was deleted
    #[arg(long)]
    exact: bool,
    /// Leave a file as it is where its old content is lost or redacted
    #[arg(long)]
    skip_missing: bool,
    #[command(flatten)]
    pub(super) consent: Consent,
}

impl Rollback {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = self.how.consent.open(context).await?;
        let undo = match (&self.session, &self.batch) {
            (Some(session), _) => Undo::session(session),
            (_, Some(batch)) => Undo::batch(batch),
            _ => Undo::entries(&self.ids),
        };
        self.how.carry_out(context, &store, &ledger, undo.only_deletions(self.only_deletions)).await
    }
}

impl How {
    /// Shows the plan, asks, and acts.
    pub(super) async fn carry_out(&self, context: &mut Context, store: &Store, ledger: &Ledger, undo: Undo) -> Outcome {
        let mut undo = undo.force(self.force).exact(self.exact).skip_missing(self.skip_missing);
        for path in &self.path {
            let plain: PathBuf = path.components().filter(|part| *part != std::path::Component::CurDir).collect();
            undo = undo.path(match RelPath::new(plain.as_os_str().as_encoded_bytes()) {
                Ok(relative) if path.symlink_metadata().is_err() => relative,
                relative => locate(store, path).map_or(relative, |(_, place)| Ok(place))?,
            });
        }
        self.consent.carry_out(context, ledger, undo, AS_THEY_WERE).await
    }
}
