use clap::Args;
use skledger::{DoctorReport, FixPlan, FixRequest};

use crate::context::{Context, this_program};
use crate::failure::{Failure, Outcome};
use crate::options::WhoArgs;
use crate::ui::{Out, gaps};

/// Find what leaves skills unprotected, and mend it
///
/// Exits with 1 if there are gaps.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger doctor\n  skledger doctor --fix")]
pub(crate) struct Doctor {
    /// Add the missing roots, install or renew hooks, and run the watcher as a service; asks first
    #[arg(long)]
    fix: bool,
    /// With --fix, show the fixes and change nothing
    #[arg(long, requires = "fix")]
    dry_run: bool,
    #[command(flatten)]
    who: WhoArgs,
}

impl Doctor {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if !self.fix {
            let report = context.skledger.doctor().await?;
            show_report(context, &report);
            if !report.gaps.is_empty() && report.can_fix_any {
                context.out.suggest("`skledger doctor --fix` mends those that it can.");
            }
            context.out.json(&report);
            return fail_if_gaps(&report);
        }
        let plan = plan_fixes(context, &self.who).await?;
        if self.dry_run {
            show_report(context, &plan.report);
            show_fixes(&mut context.out, &plan);
            context.out.json(&plan);
            return fail_if_gaps(&plan.report);
        }
        let report = ask_and_fix(context, plan).await?;
        context.out.json(&report);
        context.fail_if_any(&report.failures)?;
        fail_if_gaps(&report)
    }
}

pub(super) async fn plan_fixes(context: &Context, who: &WhoArgs) -> Outcome<FixPlan> {
    let mut request = FixRequest::new(this_program()?);
    request.who = who.who();
    Ok(context.skledger.plan_fixes(request).await?)
}

/// Shows how things stand afterwards, and returns that.
pub(super) async fn ask_and_fix(context: &mut Context, plan: FixPlan) -> Outcome<DoctorReport> {
    if plan.fixes.is_empty() {
        show_report(context, &plan.report);
        return Ok(plan.report);
    }
    if !context.yes {
        context.out.start_question();
        show_fixes(&mut context.out, &plan);
        context.out.end_question();
        context.confirm("Go ahead?")?;
    }
    let report = plan.carry_out().await?;
    for fix in &report.fixed {
        context.out.line(format!("Done: {fix}."));
    }
    show_report(context, &report);
    Ok(report)
}

fn show_fixes(out: &mut Out, plan: &FixPlan) {
    if !plan.fixes.is_empty() {
        out.line("To protect your skills, skledger can:");
    }
    for fix in &plan.fixes {
        out.line(format!("  {fix}"));
    }
}

fn show_report(context: &mut Context, report: &DoctorReport) {
    context.warn_of(&report.warnings);
    gaps::print(&mut context.out, &report.gaps, report.watcher, &report.notes, usize::MAX);
}

fn fail_if_gaps(report: &DoctorReport) -> Outcome {
    if report.gaps.is_empty() { Ok(()) } else { Err(Failure::AlreadyShown) }
}
