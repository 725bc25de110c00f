use std::path::PathBuf;

use clap::{Args, Subcommand};
use skledger::{CheckReport, CheckRequest, Error, Status, ValidateRequest, manifest_template};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::options::{LimitArgs, WhoArgs};
use crate::ui::review;
use crate::ui::style::BOLD;

/// Run a command within limits, and keep the evidence
#[derive(Subcommand)]
pub(crate) enum Check {
    Run(Box<Run>),
    /// Check a manifest of version 1 or 2
    #[command(after_help = "Example:\n  skledger check validate runs/one/manifest.json --root .")]
    Validate {
        /// The JSON file
        manifest: PathBuf,
        /// Also hash the logs, results and inputs in this folder
        #[arg(long, value_name = "DIR")]
        root: Option<PathBuf>,
        /// Check only its shape
        #[arg(long)]
        template: bool,
    },
    /// List the checks of skills; one is stale once its skill has changed
    #[command(after_help = "Example:\n  skledger check list --skill deploy")]
    List {
        /// Only this skill or draft
        #[arg(long)]
        skill: Option<String>,
    },
    /// Show a check's manifest and logs
    #[command(after_help = "Example:\n  skledger check show 5be1c0de")]
    Show {
        /// As `check list` names it, or enough of that
        check: String,
    },
}

/// Run a command, with no shell, and write a manifest of what happened
///
/// It is a bounded runner, not a sandbox. It exits with 0 if the run completed, 1 for any other
/// status, and 2 if nothing could be run or recorded.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger check run --skill deploy -- sh scripts/test.sh\n  skledger check run --root . --contract claim.json --input run.py --output runs/1 -- python3 run.py"
)]
pub(crate) struct Run {
    /// Run in a copy of this skill or draft, and tie the result to its digest
    #[arg(long)]
    skill: Option<String>,
    /// Where the command runs; the other paths are relative to it
    #[arg(long, value_name = "DIR", required_unless_present_any = DEFAULTED)]
    root: Option<PathBuf>,
    /// The claim, as JSON; relative to the current folder
    #[arg(long, value_name = "FILE", required_unless_present_any = DEFAULTED)]
    contract: Option<PathBuf>,
    /// A new folder for the manifest, logs and results [with --skill: .check]
    #[arg(long, value_name = "REL", required_unless_present_any = DEFAULTED)]
    output: Option<String>,
    /// A file to hash before and after; may be repeated [with --skill: its files]
    #[arg(long, value_name = "REL", required_unless_present_any = DEFAULTED)]
    input: Vec<String>,
    /// A file that the command must leave below the output; may be repeated
    #[arg(long, value_name = "REL")]
    result: Vec<String>,
    /// For each result [default: 1073741824]
    #[arg(long, value_name = "N")]
    max_result_bytes: Option<u64>,
    #[command(flatten)]
    limits: LimitArgs,
    /// Print a blank manifest instead
    #[arg(long)]
    print_template: bool,
    #[command(flatten)]
    who: WhoArgs,
    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required_unless_present = "print_template")]
    command: Vec<String>,
}

/// With either of these flags, the contract's paths need not be given.
const DEFAULTED: [&str; 2] = ["skill", "print_template"];

impl Check {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Run(run) => run.run(context).await,
            Self::Validate { manifest, root, template } => {
                let mut request = ValidateRequest::new(manifest);
                request.root = root.clone();
                request.template = template;
                let report = context.skledger.validate_check(request).await?;
                let verdict = if template {
                    "A valid template, which is no evidence.".into()
                } else if !report.limits.is_empty() {
                    format!("A valid legacy manifest, of version 1. Its limits: {}.", report.limits.join("; "))
                } else if root.is_some() {
                    "A valid version 2 manifest, and its files are unchanged since the run ended.".into()
                } else {
                    "A valid version 2 manifest. Without --root, no file was hashed.".into()
                };
                context.out.line(verdict);
                context.out.json(&report);
                Ok(())
            }
            Self::List { skill } => {
                let checks = context.skledger.checks(skill.as_deref()).await?;
                if checks.is_empty() {
                    context.out.suggest("No checks. `skledger check run --skill SKILL -- CMD` runs one.");
                } else {
                    review::print_checks(&mut context.out, &context.skledger.offline_history().await?, &checks);
                }
                context.out.json(&checks);
                Ok(())
            }
            Self::Show { check } => show(context, &check).await,
        }
    }
}

async fn show(context: &mut Context, id: &str) -> Outcome {
    let details = context.skledger.check_details(id).await?;
    let out = &mut context.out;
    for (title, text) in [("manifest:", &details.manifest), ("stdout:", &details.stdout), ("stderr:", &details.stderr)]
    {
        out.styled(&[(BOLD, title)]);
        for line in text.lines() {
            out.line(line);
        }
    }
    for (name, digest) in &details.results {
        out.line(format!("result {name}: blob {digest}"));
    }
    out.json(&details);
    Ok(())
}

impl Run {
    async fn run(self, context: &mut Context) -> Outcome {
        if self.print_template {
            context.out.json = false;
            context.out.raw(format!("{:#}\n", manifest_template()).as_bytes());
            return Ok(());
        }
        let report = self.run_check(context).await.map_err(|error| Failure::Error { error, exit_code: 2 })?;
        // Scripts that were written for the runner of Mathbox, whose manifests these are, read this line.
        context.out.json = true;
        context.out.json(&report);
        if report.status == Status::Completed {
            return Ok(());
        }
        let logs = report.manifest.with_file_name("std{out,err}.txt");
        context.notices.note(&format!(
            "{}, with exit status {}; see {}",
            report.status,
            report.exit_status,
            logs.display()
        ));
        Err(Failure::AlreadyShown)
    }

    async fn run_check(self, context: &Context) -> Result<CheckReport, Error> {
        let mut check = self.limits.check_of(self.command)?;
        check.root = self.root;
        check.contract = self.contract;
        check.output = self.output;
        check.inputs = self.input;
        check.results = self.result;
        check.max_result_bytes = self.max_result_bytes.unwrap_or(check.max_result_bytes);

        let mut request = CheckRequest::new(check);
        request.skill = self.skill;
        request.who = self.who.who();
        context.skledger.run_check(request).await
    }
}
