use clap::{ArgGroup, Args};
use ledger_bundle::SnapshotInfo;
use ledger_core::{Roots, Undo};

use super::rollback::How;
use crate::context::Context;
use crate::failure::Outcome;
use crate::when::Reference;

/// Bring back a deleted skill, the latest deletions, or the state of an earlier time
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger restore deploy\n  skledger restore --all\n  skledger restore deploy --at yesterday"
)]
pub(crate) struct Restore {
    /// The skill, as `list --deleted` names it
    #[arg(group = "what")]
    skill: Option<String>,
    /// Take back the latest run of deletions; with --at, restore every root
    #[arg(long, group = "what")]
    all: bool,
    /// Restore exactly the state just after this entry, at this time, or of this snapshot
    #[arg(long, value_name = "REF")]
    at: Option<String>,
    #[command(flatten)]
    how: How,
}

impl Restore {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = self.how.consent.open(context).await?;
        let undo = match (&self.at, self.skill.as_deref()) {
            (Some(at), skill) => {
                let (then, seq) = match Reference::find(at, &ledger).await? {
                    Reference::Point(point) => (ledger.roots_at(&point).await?, Some(ledger.seq_at(&point).await?)),
                    Reference::Snapshot(snapshot) => {
                        (snapshot.roots, SnapshotInfo::of(&ledger.state().await?, at)?.seq)
                    }
                };
                for root in store
                    .config()
                    .roots()
                    .iter()
                    .filter(|root| self.all && !then.is_empty() && !then.contains_key(&root.name))
                {
                    context
                        .notices
                        .note(&format!("{} was not tracked yet at that point, and is left as it is", root.name));
                }
                rewind(then, seq, skill)
            }
            (None, Some(skill)) => Undo::deleted_skill(skill),
            (None, None) => {
                context.notices.is_restoring.store(true, std::sync::atomic::Ordering::Relaxed);
                Undo::latest_deletions()
            }
        };
        self.how.carry_out(context, &store, &ledger, undo).await
    }
}

/// `seq` is the last entry that `then` includes, if it is a state of this store's.
pub(super) fn rewind(then: Roots, seq: Option<u64>, skill: Option<&str>) -> Undo {
    match seq {
        Some(seq) => Undo::rewind_to_seq(then, seq, skill),
        None => Undo::rewind(then, skill),
    }
}
