use std::path::PathBuf;

use clap::{ArgGroup, Args};
use skledger::front_end::count;
use skledger::{ErrorKind, REDACTION_LIMITS, RedactPlan, RedactRequest};

use crate::context::Context;
use crate::failure::{Outcome, fail_with};
use crate::options::{WhoArgs, file_or_stdin};
use crate::ui::style::{MAGENTA, PLAIN};
use crate::ui::{Out, Table};

/// Erase content from history for good, such as a leaked token
///
/// Entries stay, and say that their content was redacted. Files in the roots are not touched.
#[derive(Args)]
#[command(group(ArgGroup::new("what").required(true)))]
#[command(
    after_help = "Examples:\n  skledger redact --path deploy/.env\n  skledger redact --containing token.txt\n  skledger redact 9f86d081884c"
)]
pub(crate) struct Redact {
    /// One blob's SHA-256, or enough of it; `show --json` gives it. It may be any blob in the bucket
    #[arg(value_name = "SHA256", group = "what")]
    digest: Option<String>,
    /// Every recorded version of this file or folder, wherever its skill was: a path in a root, root:path, or a path on disk
    #[arg(long, group = "what")]
    path: Option<PathBuf>,
    /// Every stored version that holds the text in this file, less its final newline; - reads stdin
    #[arg(long, value_name = "FILE", group = "what")]
    containing: Option<PathBuf>,
    /// Show what would be erased, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    who: WhoArgs,
}

impl Redact {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let request = match (self.path, self.containing) {
            (Some(path), _) => RedactRequest::Path(path),
            (None, Some(file)) => RedactRequest::Containing(file_or_stdin(file)),
            (None, None) => RedactRequest::Blob(self.digest.unwrap_or_default()),
        };
        let plan = context.skledger.plan_redact(request).await?;
        if !context.yes && !self.dry_run {
            context.out.start_question();
        }
        show(&mut context.out, &plan);
        context.out.end_question();
        context.warn_of(&plan.report.warnings);
        if self.dry_run {
            context.out.line("This was a dry run; nothing was changed.");
        }
        if self.dry_run || plan.report.blobs.is_empty() {
            context.out.json(&plan);
            return fail_with(plan.report.failure);
        }

        context.confirm("This cannot be undone. Go ahead?")?;
        let report = plan.carry_out(self.who.who()).await?;
        context.warn_of(&report.warnings);
        let is_denied = report.failure.as_ref().is_some_and(|failure| failure.kind() == ErrorKind::Denied);
        if !is_denied {
            let erased = if report.is_erased_from_remote { "Erased from the bucket." } else { "Erased." };
            context.out.line(format!("{erased} If it was a secret, change it as well."));
        }
        if report.has_remote && !is_denied {
            if !report.is_erased_from_remote {
                context.out.suggest("The next `skledger sync` erases it from the bucket, or asks an operator to.");
            }
            context.out.line(REDACTION_LIMITS);
        }
        context.out.json(&report);
        fail_with(report.failure)
    }
}

fn show(out: &mut Out, plan: &RedactPlan) {
    if plan.report.blobs.is_empty() {
        return out.line("No stored version was found to erase.");
    }
    out.line(format!("To be erased for good, {}:", count(plan.report.blobs.len(), "blob")));
    let mut table = Table::indented();
    for (digest, paths) in plan.contents() {
        table.row([(MAGENTA, digest.short()), (PLAIN, paths.join(", "))]);
    }
    table.print(out);
}
