use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use skledger::front_end::shown_path;
use skledger::{Agent, HookPlan};

use crate::context::{Context, this_program};
use crate::failure::{Failure, Outcome};
use crate::ui::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use crate::ui::{Out, Table, time};

/// Have agents record their own changes
#[derive(Subcommand)]
pub(crate) enum Hook {
    /// Add the hook to agents' settings
    #[command(after_help = "Examples:\n  skledger hook install\n  skledger hook install claude -y")]
    Install(Edit),
    /// Take the hook out again
    #[command(after_help = "Example:\n  skledger hook uninstall codex")]
    Uninstall(Edit),
    /// Show where the hook is installed and when it last fired
    #[command(after_help = "Example:\n  skledger hook status")]
    Status {
        /// Only this agent
        #[arg(value_parser = agent_names())]
        agent: Option<Agent>,
    },
    /// Handle one event from stdin. Agents run this; it always exits 0
    #[command(
        after_help = "Example:\n  echo '{\"hook_event_name\":\"Stop\",\"session_id\":\"s1\"}' | skledger hook run claude"
    )]
    Run {
        /// The agent that sent the event
        #[arg(value_parser = agent_names())]
        agent: Agent,
    },
}

#[derive(Args)]
pub(crate) struct Edit {
    /// [default: every agent that is present]
    #[arg(value_parser = agent_names())]
    agent: Option<Agent>,
    /// Show the edit and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn agent_names() -> impl TypedValueParser<Value = Agent> {
    let names = PossibleValuesParser::new(Agent::all_with_hooks().map(Agent::name));
    names.try_map(|name| Agent::named(&name).ok_or("no such agent"))
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Installed,
    Uninstalled,
}

impl Hook {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Install(edit) => {
                let plan = context.skledger.plan_hook_install(edit.agent, &this_program()?).await?;
                edit.ask_and_apply(context, plan, Goal::Installed).await
            }
            Self::Uninstall(edit) => {
                let plan = context.skledger.plan_hook_uninstall(edit.agent).await?;
                edit.ask_and_apply(context, plan, Goal::Uninstalled).await
            }
            Self::Status { agent } => status(context, agent).await,
            // `main` takes this before arguments are parsed.
            Self::Run { .. } => Ok(()),
        }
    }
}

impl Edit {
    async fn ask_and_apply(&self, context: &mut Context, plan: HookPlan, goal: Goal) -> Outcome {
        if !context.yes && !self.dry_run {
            context.out.start_question();
        }
        show_plan(&mut context.out, &plan, goal);
        context.out.end_question();
        for failure in &plan.failures {
            context.notices.fail(failure);
        }
        context.warn_of(&plan.warnings);
        let has_warnings = !plan.warnings.is_empty();
        let outcome = if plan.failures.is_empty() { Ok(()) } else { Err(Failure::AlreadyShown) };
        if self.dry_run || plan.edits.iter().all(|edit| !edit.changed) {
            context.out.json(&plan);
            return outcome;
        }
        context.confirm("Make these edits?")?;
        let edits = plan.carry_out().await?;
        for edit in edits.iter().filter(|edit| edit.changed) {
            let agent = edit.agent.name();
            context.out.line(match goal {
                Goal::Installed if has_warnings => format!("{agent}: the hook is in its settings."),
                Goal::Installed => format!("{agent}: installed. {}", edit.agent.step_after_install()),
                Goal::Uninstalled => format!("{agent}: uninstalled."),
            });
        }
        context.out.json(&edits);
        outcome
    }
}

fn show_plan(out: &mut Out, plan: &HookPlan, goal: Goal) {
    for (edit, before, after) in plan.texts() {
        let agent = edit.agent.name();
        let file = shown_path(&edit.file);
        if edit.changed {
            out.styled(&[(BOLD, &format!("{agent}: {file}"))]);
            show_changed_lines(out, before, after);
        } else if goal == Goal::Installed {
            out.line(format!("{agent}: already installed in {file}"));
        } else {
            out.line(format!("{agent}: not installed in {file}"));
        }
    }
}

/// Without the lines around them: settings files hold keys and tokens.
fn show_changed_lines(out: &mut Out, before: &str, after: &str) {
    let diff = similar::TextDiff::from_lines(before, after).unified_diff().context_radius(0).to_string();
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => CYAN,
        };
        out.styled(&[(style, &line.replace('\t', "    "))]);
    }
}

async fn status(context: &mut Context, agent: Option<Agent>) -> Outcome {
    let hooks = context.skledger.hook_status(agent).await?;
    let mut table = Table::with_header(&["AGENT", "HOOK", "LAST FIRED", "SETTINGS"]);
    for hook in &hooks {
        let state = match hook.installed {
            Some(true) => (GREEN, "installed".into()),
            Some(false) if hook.has_plugin && hook.problem.is_none() => (GREEN, "by the plugin".into()),
            Some(false) if hook.problem.is_some() => (RED, "cannot fire".into()),
            Some(false) => (DIM, "not installed".into()),
            None => (RED, "unreadable".into()),
        };
        let last_fired = match &hook.last_fired {
            Some(ts) => (CYAN, time::shown(ts, time::EXACT)),
            None => (YELLOW, "never".into()),
        };
        table.row([(BOLD, hook.agent.name().into()), state, last_fired, (PLAIN, shown_path(&hook.file))]);
        if let Some(problem) = &hook.problem {
            context.notices.warn(problem);
        } else if hook.installed == Some(true) && hook.last_fired.is_none() {
            context.notices.note(&format!(
                "{} has never fired. {}",
                hook.agent.name(),
                hook.agent.step_after_install()
            ));
        }
    }
    if hooks.is_empty() {
        context.out.line("No agent with hooks was found.");
    } else {
        table.print(&mut context.out);
    }
    context.out.json(&hooks);
    Ok(())
}
