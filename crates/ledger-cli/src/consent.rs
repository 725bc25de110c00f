//! How a command with a plan of file changes goes about it: show the plan, ask, act, and say how to go back.

use skledger::front_end::count;
use skledger::{ChangePlan, ChangeReport, ChangeRequest, Error, ErrorKind, History};

use crate::context::{Context, require_yes};
use crate::failure::{Outcome, fail_with};
use crate::options::ChangeArgs;
use crate::ui::plan::{Length, nothing_to_do};
use crate::ui::style::BOLD;
use crate::ui::{plan, review};

/// `nothing_to_do_text` is said if the files are already as `request` wants them.
pub(crate) async fn ask_and_apply(
    context: &mut Context,
    request: impl Into<ChangeRequest>,
    args: &ChangeArgs,
    nothing_to_do_text: &str,
) -> Outcome {
    let request = request.into();
    // The plan and the change need the same blobs.
    context.skledger = context.skledger.for_one_task();
    if !args.dry_run && (args.diff || !context.yes) {
        context.skledger.read_new_rows().await?;
    }
    if context.yes && !args.dry_run {
        let mut plan_shown = PlanShown::NotYet;
        if args.diff {
            let plan = context.skledger.plan(request.clone()).await?;
            show_in_full(context, &plan).await?;
            plan_shown = PlanShown::Already;
        }
        let result = context.skledger.change(request).await;
        return show_result(context, result, plan_shown, nothing_to_do_text).await;
    }
    let plan = context.skledger.plan(request).await?;
    let has_conflicts = plan.failure().is_some_and(|error| error.kind() == ErrorKind::Conflict);
    if args.dry_run || has_conflicts || plan.report.plan.is_empty() {
        return show_plan_only(context, &plan, args, nothing_to_do_text).await;
    }
    context.out.start_question();
    show_plan(context, &plan.history, &plan.report, Length::Short).await?;
    if args.diff {
        plan::print_diff(&mut context.out, &plan).await?;
    }
    context.out.end_question();
    context.warn_of(&plan.report.warnings);
    ask(context, &plan).await?;
    let result = plan.carry_out().await;
    show_result(context, result, PlanShown::Already, nothing_to_do_text).await
}

async fn ask(context: &mut Context, plan: &ChangePlan) -> Outcome {
    if plan.report.plan.steps.is_empty() {
        return Ok(context.confirm("Go ahead?")?);
    }
    loop {
        let answer = context.ask("Go ahead? (d shows the diff)")?;
        if !matches!(&*answer, "d" | "diff") {
            return Ok(require_yes(&answer)?);
        }
        context.out.start_question();
        context.out.page_when_written();
        let shown = plan::print_diff(&mut context.out, plan).await;
        context.out.end_paging();
        context.out.end_question();
        shown?;
    }
}

async fn show_in_full(context: &mut Context, plan: &ChangePlan) -> Outcome {
    show_plan(context, &plan.history, &plan.report, Length::EveryPath).await?;
    Ok(plan::print_diff(&mut context.out, plan).await?)
}

#[derive(PartialEq)]
enum PlanShown {
    Already,
    NotYet,
}

/// For a plan that is not carried out: it is a dry run, is refused, or has nothing to do.
async fn show_plan_only(
    context: &mut Context,
    plan: &ChangePlan,
    args: &ChangeArgs,
    nothing_to_do_text: &str,
) -> Outcome {
    let report = &plan.report;
    if args.dry_run {
        context.out.page_when_written();
    }
    if args.diff {
        show_in_full(context, plan).await?;
    } else {
        show_plan(context, &plan.history, report, if args.dry_run { Length::EverySkill } else { Length::Short })
            .await?;
    }
    if let Some(error) = plan.failure().filter(|error| error.kind() == ErrorKind::Conflict) {
        if args.dry_run {
            context.out.json(plan);
        }
        return Err(error.clone().into());
    }
    context.warn_of(&report.warnings);
    if report.plan.is_empty() {
        context.out.line(nothing_to_do(&report.plan, nothing_to_do_text));
    } else {
        context.out.line("This was a dry run; nothing was changed.");
    }
    context.out.json(plan);
    fail_with(plan.failure().cloned())
}

async fn show_result(
    context: &mut Context,
    result: Result<ChangeReport, Error>,
    plan_shown: PlanShown,
    nothing_to_do_text: &str,
) -> Outcome {
    // A conflict and an incomplete change are errors that have a report too.
    let (report, is_refused) = match &result {
        Ok(report) => (report, false),
        Err(error) => match error.report() {
            Some(report) => (report, error.kind() == ErrorKind::Conflict),
            None => return Err(error.clone().into()),
        },
    };
    if context.out.shows_text() && (plan_shown == PlanShown::NotYet || is_refused) {
        let history = context.skledger.history().await?;
        show_plan(context, &history, report, Length::Short).await?;
    }
    if !is_refused {
        context.warn_of(&report.warnings);
        if report.plan.is_empty() {
            context.out.line(nothing_to_do(&report.plan, nothing_to_do_text));
        } else {
            say_what_was_recorded(context, report).await?;
        }
    }
    // A failure is printed by the caller, in JSON too.
    let report = result?;
    context.out.json(&report);
    Ok(())
}

async fn show_plan(context: &mut Context, history: &History, report: &ChangeReport, length: Length) -> Outcome {
    let out = &mut context.out;
    if !out.shows_text() {
        return Ok(());
    }
    if let Some(heading) = &report.heading {
        out.line(heading);
    }
    if let Some(review) = &report.review {
        review::print_review(out, history, review).await?;
    }
    if let Some(pulled) = &report.pulled {
        review::print_pulled(out, pulled);
    }
    let plan = &report.plan;
    if plan.steps.is_empty() && plan.refs.is_empty() {
        return Ok(());
    }
    if plan.takes_back_entries() || !plan.steps.is_empty() {
        out.styled(&[(BOLD, &plan::summary(history, plan))]);
    }
    Ok(plan::print(out, history, plan, length).await?)
}

async fn say_what_was_recorded(context: &mut Context, report: &ChangeReport) -> Outcome {
    let Some(last) = report.entries.last() else { return Ok(()) };
    // The change is the last batch. Before it stands whatever was found unrecorded.
    let start_of_change = report.entries.partition_point(|entry| entry.batch != last.batch);
    let (recorded_first, of_the_change) = report.entries.split_at(start_of_change);
    if !recorded_first.is_empty() {
        context.out.line(format!("Recorded {} first:", count(recorded_first.len(), "unrecorded change")));
        context.list_entries(recorded_first).await?;
    }
    let undo =
        if of_the_change.len() == 1 { format!("undo {}", last.id) } else { format!("undo --batch {}", last.batch) };
    let verdict = if report.is_complete() { "Done." } else { "Done in part; what is left is named." };
    let in_turn = if report.pulled.is_some() { "" } else { " in turn" };
    context.out.line(format!("{verdict} To take this back{in_turn}: {}", context.notices.command(&undo)));
    Ok(())
}
