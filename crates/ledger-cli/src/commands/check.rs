use std::path::PathBuf;
use std::sync::atomic::Ordering;

use clap::{Args, Subcommand};
use ledger_core::Error;
use ledger_core::backend::BlobStoreExt;
use ledger_review::{Status, Trust, manifest_template, validate_manifest};
use serde_json::{Value, json};

use crate::context::{Context, Who};
use crate::failure::{Failure, Outcome};
use crate::ui::{BOLD, review};

/// Where in the store skills are copied to be checked.
pub(super) const COPIES: &str = "cache/checks";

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
    /// End the command and its descendants after this long [default: 60]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
    /// For stdout and stderr together [default: 4194304]
    #[arg(long, value_name = "N")]
    max_output_bytes: Option<u64>,
    /// For each result [default: 1073741824]
    #[arg(long, value_name = "N")]
    max_result_bytes: Option<u64>,
    /// Address space of each process
    #[arg(long, value_name = "N")]
    max_memory_bytes: Option<u64>,
    /// CPU time of each process
    #[arg(long, value_name = "N")]
    max_cpu_seconds: Option<u64>,
    /// Run on this many cores
    #[arg(long, value_name = "N")]
    max_cores: Option<u64>,
    /// Sets OMP_NUM_THREADS and its like
    #[arg(long, value_name = "N")]
    max_threads: Option<u64>,
    /// Print a blank manifest instead
    #[arg(long)]
    print_template: bool,
    #[command(flatten)]
    who: Who,
    /// The program and its arguments
    #[arg(value_name = "CMD", trailing_var_arg = true, required_unless_present = "print_template")]
    command: Vec<String>,
}

const DEFAULTED: [&str; 2] = ["skill", "print_template"];

pub(super) fn with_hint(error: Error) -> Failure {
    match &error {
        Error::Invalid(why) if why.contains(" check of ") => {
            Failure::from(error).hint("`skledger check run --skill SKILL -- CMD` runs one")
        }
        _ => error.into(),
    }
}

impl Check {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Run(run) if run.print_template => {
                context.out.json = false;
                context.out.raw(format!("{:#}\n", manifest_template()).as_bytes());
            }
            Self::Run(run) => {
                let status = run.run(context).await.map_err(|failure| Failure { code: 2, ..failure })?;
                return if status == Status::Completed { Ok(()) } else { Err(Failure::found()) };
            }
            Self::Validate { manifest, root, template } => {
                let found = validate_manifest(&manifest, root.as_deref(), template)?;
                context.out.line(match (template, &found.limits[..], root) {
                    (true, ..) => "A valid template, which is no evidence.".into(),
                    (_, [], Some(_)) => "A valid version 2 manifest, and its files are unchanged.".into(),
                    (_, [], None) => "A valid version 2 manifest. Without --root, no file was hashed.".into(),
                    (_, limits, _) => {
                        format!("A valid legacy manifest, of version 1. Its limits: {}.", limits.join("; "))
                    }
                });
                context.out.json(
                    &json!({"valid": true, "template": template, "version": found.version, "limits": found.limits}),
                );
            }
            Self::List { skill } => {
                let (_, ledger) = context.open_with_remote().await?;
                let trust = Trust::load(&ledger).await?;
                let mut checks = skill
                    .map_or_else(|| Ok(trust.all_checks()), |name| trust.find(&name).map(|own| trust.checks(own)))?;
                match &checks[..] {
                    [] => context.out.line(
                        context.notices.complete("No checks. `skledger check run --skill SKILL -- CMD` runs one."),
                    ),
                    checks => review::print_checks(&mut context.out, &ledger, checks),
                }
                checks.reverse();
                context.out.json(&checks);
            }
            Self::Show { check } => show(context, &check).await?,
        }
        Ok(())
    }
}

async fn show(context: &mut Context, id: &str) -> Outcome {
    let (_, ledger) = context.open_with_remote().await?;
    let mut checks = Trust::load(&ledger).await?.all_checks();
    checks.retain(|check| check.manifest.to_string().starts_with(id));
    let (name, candidates) = (id.into(), checks.iter().map(|check| check.manifest.short()).collect());
    let check = match &checks[..] {
        [one] => one,
        [] => return Err(Error::NotFound { kind: "check", name, candidates }.into()),
        _ => return Err(Error::Ambiguous { kind: "check", name, candidates }.into()),
    };
    let mut all = json!({});
    for (name, digest) in [("manifest", check.manifest), ("stdout", check.stdout), ("stderr", check.stderr)] {
        let text = String::from_utf8_lossy(&ledger.blobs().get_bytes(&digest, name).await?).into_owned();
        context.out.styled(&[(BOLD, &format!("{name}:"))]);
        text.lines().for_each(|line| context.out.line(line));
        all[name] = serde_json::from_str::<Value>(&text).ok().filter(|_| name == "manifest").unwrap_or(text.into());
    }
    check.results.iter().for_each(|(name, digest)| context.out.line(format!("result {name}: blob {digest}")));
    all["results"] = json!(check.results);
    context.out.json(&all);
    Ok(())
}

impl Run {
    async fn run(self, context: &mut Context) -> Outcome<Status> {
        let mut check = ledger_review::Check::new(self.command);
        (check.root, check.contract, check.output, check.inputs, check.results) =
            (self.root, self.contract, self.output, self.input, self.result);
        check.timeout_seconds = self.timeout.unwrap_or(check.timeout_seconds);
        check.max_output_bytes = self.max_output_bytes.unwrap_or(check.max_output_bytes);
        check.max_result_bytes = self.max_result_bytes.unwrap_or(check.max_result_bytes);
        (check.max_memory_bytes, check.max_cpu_seconds) = (self.max_memory_bytes, self.max_cpu_seconds);
        (check.max_cores, check.max_threads) = (self.max_cores, self.max_threads);
        let stop = check.stop.clone();
        ledger_fs::sys::process::on_termination(move || stop.store(true, Ordering::Relaxed))
            .map_err(|cause| Failure::new(format!("cannot listen for signals: {cause}")))?;

        let (run, entry) = match &self.skill {
            Some(name) => {
                let (store, ledger) = context.open_with_remote().await?;
                let trust = Trust::record_and_load(&ledger).await?;
                let (run, entry) =
                    check.run_on(&trust, trust.find(name)?, &store.path().join(COPIES), &self.who.acting()?).await?;
                (run, Some(entry))
            }
            None => (check.run()?, None),
        };
        let mut result = json!({"manifest": run.path.to_string_lossy(), "status": run.status});
        if let Some(entry) = entry {
            result["entry"] = json!(entry.id);
        }
        // Scripts written for Mathbox's runner read this line.
        context.out.json = true;
        context.out.json(&result);
        if run.status != Status::Completed {
            let logs = run.path.with_file_name("std{out,err}.txt");
            context.notices.note(&format!(
                "{}, with exit status {}; see {}",
                run.status,
                run.manifest["run"]["exit_status"],
                logs.display()
            ));
        }
        Ok(run.status)
    }
}
