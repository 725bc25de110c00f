//! `undo` and `restore`. Each makes a plan, and carries out just that plan once the user has agreed to it.

use rmcp::RoleServer;
use rmcp::model::{CallToolRequestParams, CallToolResponse};
use rmcp::service::RequestContext;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skledger::front_end::{last_word, shell_word};
use skledger::{
    ChangePlan, ChangeRequest, Digest, ErrorKind, NoMatch, RestoreRequest, Result, UndoOptions, UndoRequest, Who,
};

use super::asking::{Answer, answer_in_retry, ask};
use super::bounds::{MOST_ITEMS, clipped, first_texts};
use super::effects::{ShownEffect, shown_effects};
use super::question::{lines_of_paths, question};
use super::{Server, WithWarnings, arguments_of, success, usage, with_home_expanded};
use crate::ui::plan::{NOTHING_TO_UNDO, nothing_to_do, summary};

/// The arguments of a tool that changes files.
pub(super) trait Change: DeserializeOwned + JsonSchema + 'static {
    fn request(&self, options: UndoOptions) -> Result<ChangeRequest>;

    /// The same on the command line, after `skledger`.
    fn command(&self) -> String;
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct UndoArguments {
    /// The ids of the changes to take back, at most 50. Give either this or `session`.
    #[serde(default)]
    ids: Vec<String>,
    /// The id of an agent session, to take back all that it did.
    session: Option<String>,
}

impl Change for UndoArguments {
    fn request(&self, options: UndoOptions) -> Result<ChangeRequest> {
        let mut request = match (&self.session, self.ids.len()) {
            (Some(session), 0) => UndoRequest::session_starting_with(session),
            (None, 1..=MOST_ITEMS) => UndoRequest::entries(&self.ids),
            _ => return Err(usage("give either `session` or up to 50 `ids`")),
        };
        request.options = options;
        Ok(request.into())
    }

    fn command(&self) -> String {
        match &self.session {
            Some(session) => format!("undo --session={}", shell_word(session)),
            None => format!("undo {}", self.ids.iter().map(shell_word).collect::<Vec<_>>().join(" ")),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RestoreArguments {
    /// The skill to bring back. Give either this or `all`.
    skill: Option<String>,
    /// Bring back the latest run of deletions, or with `at` every root.
    #[serde(default)]
    all: bool,
    /// Restore exactly the state just after this change, at this time, or of this snapshot.
    at: Option<String>,
}

impl Change for RestoreArguments {
    fn request(&self, options: UndoOptions) -> Result<ChangeRequest> {
        let mut request = match (&self.skill, self.all) {
            (Some(skill), false) => RestoreRequest::skill(&with_home_expanded(skill)),
            (None, true) => RestoreRequest::all(),
            _ => return Err(usage("give either `skill` or `all`")),
        };
        request.at.clone_from(&self.at);
        request.options = options;
        Ok(request.into())
    }

    fn command(&self) -> String {
        let at = self.at.as_ref().map(|at| format!(" --at={}", shell_word(at))).unwrap_or_default();
        match &self.skill {
            Some(skill) => format!("restore{at} {}", last_word(&with_home_expanded(skill))),
            None => format!("restore{at} --all"),
        }
    }
}

/// What was planned, and whether it was done.
#[derive(Serialize, JsonSchema)]
pub(super) struct Report {
    /// Whether any file was changed.
    done: bool,
    /// What has happened, and what to do next.
    outcome: String,
    summary: String,
    /// For the undo of a session: its whole id.
    session: Option<String>,
    /// What happens to each of the first skills as a whole.
    skills: Vec<String>,
    /// What happens to each of the first paths. Conflicts, merges and removals lead.
    plan: Vec<String>,
    /// How many more paths the plan has. The `command` with `--dry-run --diff` lists them.
    more_paths: usize,
    /// What the user can type in a terminal of their own: to do it, or once it is done, to take it back in turn.
    command: String,
}

impl Server {
    pub(super) async fn change<A: Change>(
        &self,
        call: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        let arguments: A = arguments_of(call)?;
        let earlier_answer = answer_in_retry(call, context)?;
        let request = arguments.request(options(earlier_answer.as_ref().map(|(plan, _)| *plan)))?;
        let WithWarnings { output: plan, warnings } = self
            .work(async |skledger| {
                skledger.read_new_rows().await?;
                skledger.plan(request).await
            })
            .await?;
        // Those of the plan weigh more than what was noticed on the way to it.
        let all_warnings = [plan.report.warnings.clone(), warnings].concat();
        let warnings = first_texts(&all_warnings);
        let effects = shown_effects(&plan);
        let paths = lines_of_paths(&plan);
        let mut report = report_of(&plan, &effects, &paths, self.command_prefix.command(&arguments.command()));
        if let Some(why) = reason_not_to_ask(&plan) {
            report.outcome = why;
            return Ok(success(WithWarnings { output: report, warnings }));
        }

        let answer = match earlier_answer {
            Some((_, answer)) => answer,
            None => ask(context, question(&plan, &effects, paths, &all_warnings), plan.report.plan.fingerprint()).await,
        };
        report.outcome = match answer {
            Answer::Yes => return self.carry_out(plan, report).await,
            Answer::ComesWithARetry(question) => return Ok(question.into()),
            Answer::No => "Nothing was changed, since the user did not agree.".into(),
            Answer::Unanswered => {
                "Nothing was changed, since the user gave no answer here. Show them the plan, and the command to type."
                    .into()
            }
        };
        Ok(success(WithWarnings { output: report, warnings }))
    }

    async fn carry_out(&self, plan: ChangePlan, mut report: Report) -> Result<CallToolResponse> {
        let WithWarnings { output: done, warnings } = self.work(async |_| plan.carry_out().await).await?;
        report.done = true;
        report.outcome =
            if done.is_complete() { "Done." } else { "Done in part; `plan` and `warnings` name what is left." }.into();
        if let Some(last) = done.entries.last() {
            report.command = self.command_prefix.command(&format!("undo --batch {}", last.batch));
        }
        Ok(success(WithWarnings { output: report, warnings: first_texts(done.warnings.iter().chain(&warnings)) }))
    }
}

/// `agreed_plan` is the fingerprint of the plan that the user has been shown, if any.
fn options(agreed_plan: Option<Digest>) -> UndoOptions {
    let mut options = UndoOptions::default();
    options.expected_plan = agreed_plan;
    options.who = Who::user();
    options.who.tool = Some("skledger mcp".into());
    options
}

fn report_of(plan: &ChangePlan, effects: &[ShownEffect], paths: &[String], command: String) -> Report {
    Report {
        done: false,
        outcome: String::new(),
        summary: if plan.report.plan.is_empty() {
            "Nothing to do.".into()
        } else {
            summary(&plan.history, &plan.report.plan)
        },
        session: plan.report.plan.session.as_deref().map(clipped),
        skills: first_texts(effects.iter().map(ShownEffect::line)),
        plan: paths.iter().take(MOST_ITEMS).cloned().collect(),
        more_paths: paths.len().saturating_sub(MOST_ITEMS),
        command,
    }
}

fn reason_not_to_ask(planned: &ChangePlan) -> Option<String> {
    let plan = &planned.report.plan;
    if planned.failure().is_some_and(|failure| failure.kind() == ErrorKind::Conflict) {
        Some("Nothing was changed, since the plan has conflicts. The command shows the user what they can do.".into())
    } else if !plan.refs.is_empty() {
        // The undo of a lock, or of a block, would lift that.
        Some("Nothing was changed, since this would change a lock, an approval or another decision. Only the user can do that, with the command.".into())
    } else if plan.is_empty() && plan.omissions.is_empty() && plan.no_match == Some(NoMatch::NoDeletions) {
        Some("Nothing to do: no deletion is on record. To go back to an earlier state, give `at`.".into())
    } else if plan.is_empty() {
        Some(nothing_to_do(plan, NOTHING_TO_UNDO).into())
    } else {
        None
    }
}
