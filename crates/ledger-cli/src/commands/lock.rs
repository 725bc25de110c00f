use clap::Args;
use skledger::front_end::first_few;
use skledger::{LockReport, LockRequest, action};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;
use crate::ui::locks::described;

/// Keep agents from changing a skill, an instruction file or a root
///
/// It approves what is there now. A hook denies a file tool's write to it. Any other change is taken back by the hook,
/// `watch`, `wrap` or `trust enforce`, and waits as a draft. This guards against mistakes, and is no sandbox.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger lock deploy\n  skledger lock notes --except 'cache/'\n  skledger lock --root claude"
)]
pub(crate) struct Lock {
    #[command(flatten)]
    targets: Targets,
    /// Let these paths of a skill change, in .gitignore syntax; may be repeated
    #[arg(long, value_name = "PATTERN")]
    except: Vec<String>,
}

/// Lift a lock
///
/// It refuses from inside an agent's tool call.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger unlock deploy\n  skledger unlock --root claude")]
pub(crate) struct Unlock {
    #[command(flatten)]
    targets: Targets,
}

#[derive(Args)]
struct Targets {
    /// A skill, or a file that is tracked by itself, by its name or its path
    #[arg(value_name = "SKILL", required_unless_present = "root")]
    skills: Vec<String>,
    /// A whole root, with the skills that it may get; may be repeated
    #[arg(long)]
    root: Vec<String>,
    #[command(flatten)]
    who: WhoArgs,
}

impl Targets {
    fn request(self) -> LockRequest {
        let mut request = LockRequest::default();
        request.skills = self.skills;
        request.roots = self.root;
        request.who = self.who.who();
        request
    }
}

impl Lock {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = self.targets.request();
        request.except = self.except;
        let report = context.skledger.lock(request).await?;
        let is_news = report.entries.iter().any(|entry| entry.action == action::LOCK);
        print(context, if is_news { "Locked" } else { "Locked already" }, &report).await
    }
}

impl Unlock {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let report = context.skledger.unlock(self.targets.request()).await?;
        print(context, "Unlocked", &report).await
    }
}

async fn print(context: &mut Context, heading: &str, report: &LockReport) -> Outcome {
    let history = context.skledger.offline_history().await?;
    if !report.locks.is_empty() {
        context.out.line(format!("{heading}: {}.", described(&history, &report.locks)));
    }
    if !report.accepted_deletions.is_empty() {
        let names = first_few(report.accepted_deletions.clone());
        context.out.line(format!("Gone, and no longer brought back: {names}. The root stays locked."));
    }
    if !report.approved.is_empty() {
        context.out.line(format!("New or changed, and approved by this: {}.", first_few(report.approved.clone())));
    }
    context.out.json(report);
    context.warn_of(&report.warnings);
    Ok(())
}
