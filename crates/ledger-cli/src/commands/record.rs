use std::path::PathBuf;

use clap::Args;
use ledger_core::{Actor, Error, Skill};
use serde_json::json;

use super::root::note_missing;
use crate::context::{Context, Who, locate, with_evidence};
use crate::failure::{Failure, Outcome};
use crate::links;
use crate::ui::{count, entry};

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
    who: Who,
    /// The agent session that made the change
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The tool that made the change
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
}

impl Record {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let origin = with_evidence(self.who.or(Actor::Unknown)?, "session_id", &self.session);
        let (store, ledger) = context.open().await?;
        let anonymous = self.who.is_silent() && self.session.is_none();
        let origin = crate::hooks::calls::enclosing(&store, ledger.now()).filter(|_| anonymous).unwrap_or(origin);
        let mut request = ledger_core::Record::new(with_evidence(origin, "tool", &self.tool));
        for path in &self.paths {
            let (root, place) = match locate(&store, path) {
                Some(found) => found,
                None => match Skill::resolve(&path.to_string_lossy(), &ledger.skills().await?) {
                    Err(Error::NotFound { .. }) => {
                        let failure = Failure::new(format!(
                            "{} is outside every root, and is not a skill's name",
                            path.display()
                        ));
                        return Err(failure.hint("`skledger root list` shows the roots"));
                    }
                    skill => skill.map(|skill| (skill.root, skill.path))?,
                },
            };
            request = request.path(&root, place);
        }
        let recorded = match ledger.record(&request).await {
            Err(Error::Disabled) => {
                context.notices.warn("recording is turned off (enabled = false)");
                ledger_core::Recorded::default()
            }
            other => other?,
        };
        if recorded.entries.is_empty() {
            context.out.line(match (recorded.failures.is_empty(), self.paths.is_empty()) {
                (false, _) => "Nothing was recorded.",
                (true, true) => "Nothing to record.",
                (true, false) => "Nothing to record there. Leave out the paths to look at every root.",
            });
        } else {
            context.out.line(format!("Recorded {}:", count(recorded.entries.len(), "change")));
            entry::print_list(&mut context.out, &ledger, &recorded.entries).await?;
            context.out.flush();
            note_missing(context, &store);
            links::report(context, &links::untracked(&store, links::made_by(&recorded.entries)));
        }
        super::import::warn_of_problems(context, &recorded);
        context.out.json(&json!({"entries": recorded.entries}));
        report_failures(context, recorded.failures)
    }
}

pub(super) fn report_failures(context: &mut Context, failures: Vec<(String, Error)>) -> Outcome {
    context.out.flush();
    let outcome = if failures.is_empty() { Ok(()) } else { Err(Failure::found()) };
    for (root, error) in failures {
        context.notices.fail(&Failure::new(format!("root {root} is not fully recorded: {error}")));
    }
    outcome
}
