use clap::{Subcommand, ValueEnum};
use ledger_core::{Error, RelPath};
use ledger_review::{Approval, Level, Place, Source, Standing};
use serde_json::json;

use crate::consent::Consent;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{count, patch, review, shell_word};

/// Review skills: a new or changed one counts as quarantined until it is approved
#[derive(Subcommand)]
pub(crate) enum Trust {
    /// List each skill's and draft's level
    #[command(after_help = "Example:\n  skledger trust list")]
    List,
    /// Show the diff, the scan and the checks, and approve exactly this version
    ///
    /// A draft, or a skill that was moved out, goes into its root.
    #[command(
        after_help = "Examples:\n  skledger trust approve deploy\n  skledger trust approve drafts:rotate-logs --require-check"
    )]
    Approve {
        /// The skill, or drafts:NAME
        skill: String,
        /// The level to give
        #[arg(long, default_value = "trusted")]
        level: Approved,
        /// Where the skill came from
        #[arg(long, value_name = "KIND", value_parser = ["local", "bundled", "hub", "file"])]
        source: Option<String>,
        /// Refuse unless this very version has passed `check run --skill`
        #[arg(long)]
        require_check: bool,
        /// The root for a draft [default: the only one]
        #[arg(long)]
        root: Option<String>,
        /// The path for a draft [default: its name]
        #[arg(long = "as", value_name = "PATH")]
        path: Option<String>,
        #[command(flatten)]
        consent: Consent,
    },
    /// Move a skill out of its root until it is approved
    #[command(after_help = "Example:\n  skledger trust quarantine deploy")]
    Quarantine(Subject),
    /// Move a skill out of its root, and refuse whatever stands at its path from now on
    #[command(after_help = "Example:\n  skledger trust block deploy")]
    Block(Subject),
    /// Turn a block into a quarantine
    #[command(after_help = "Example:\n  skledger trust unblock deploy")]
    Unblock(Subject),
    /// Drop a draft
    #[command(after_help = "Example:\n  skledger trust discard drafts:rotate-logs")]
    Discard(Subject),
    /// Hash afresh, and exit with 1 if any live skill is not approved as it is
    #[command(after_help = "Examples:\n  skledger trust verify\n  skledger trust verify deploy")]
    Verify {
        /// Only this skill or draft
        skill: Option<String>,
    },
    /// Look for injection, exfiltration, hidden characters and tokens; exit with 1 if there are any
    #[command(after_help = "Examples:\n  skledger trust scan\n  skledger trust scan deploy")]
    Scan {
        /// Only this skill or draft
        skill: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Subject {
    /// The skill, or drafts:NAME
    skill: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Approved {
    Trusted,
    Verified,
}

impl Trust {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (_, ledger) = match &self {
            Self::List | Self::Verify { .. } | Self::Scan { .. } => context.open_with_remote().await?,
            Self::Approve { consent, .. } => consent.open(context).await?,
            Self::Quarantine(subject) | Self::Block(subject) | Self::Unblock(subject) | Self::Discard(subject) => {
                subject.consent.open(context).await?
            }
        };
        let trust = ledger_review::Trust::load(&ledger).await?;
        let chosen = |name: &Option<String>| match name {
            Some(name) => trust.find(name).map(|one| vec![one]),
            None => Ok(trust.all().iter().collect()),
        };
        let (subject, change, news) = match &self {
            Self::List => {
                review::print_standings(&mut context.out, &ledger, &chosen(&None)?);
                context.out.json(&trust.all());
                return Ok(());
            }
            Self::Verify { skill } => {
                let all =
                    chosen(skill)?.into_iter().filter(|standing| skill.is_some() || standing.place == Place::Live);
                return verify(context, &ledger, all.collect());
            }
            Self::Scan { skill } => return scan(context, &trust, chosen(skill)?).await,
            Self::Approve { skill, level, source, require_check, root, path, consent } => {
                let (standing, mut approval) = (trust.find(skill)?, Approval::default());
                (approval.verified_only, approval.require_check) = (*level == Approved::Verified, *require_check);
                (approval.root, approval.path) = (root.clone(), path.as_ref().map(RelPath::new).transpose()?);
                approval.source = serde_json::from_value::<Option<Source>>(json!(source)).unwrap_or_default();
                let change =
                    trust.approve(standing, &approval).await.map_err(|error| explain(context, standing, error))?;
                context.out.aside = !context.yes && !consent.dry_run;
                show(context, &ledger, &trust, standing).await?;
                if standing.place != Place::Live
                    && let Some(path) = trust.first_redacted(standing)
                {
                    let failure = Failure::new(format!("{path} cannot be brought back: its content was redacted"));
                    return Err(failure
                        .hint("`skledger restore SKILL --skip-missing` returns the rest of a skill, for approval"));
                }
                let outcome =
                    consent.carry_out(context, &ledger, change, "Nothing to do: it is approved already.").await;
                return outcome.map_err(without_force);
            }
            Self::Quarantine(subject) => (subject, trust.quarantine(trust.find(&subject.skill)?).await?, "Quarantine"),
            Self::Block(subject) => (subject, trust.block(trust.find(&subject.skill)?).await?, "Block"),
            Self::Unblock(subject) => (subject, trust.unblock(trust.find(&subject.skill)?)?, "Unblock"),
            Self::Discard(subject) => (subject, trust.discard(trust.find(&subject.skill)?)?, "Discard"),
        };
        context.out.line(format!("{news} {}.", trust.find(&subject.skill)?.name()));
        subject
            .consent
            .carry_out(context, &ledger, change, "Nothing to do: it is so already.")
            .await
            .map_err(without_force)
    }
}

/// A decision has no `--force`, which the usual hint for a conflict offers.
fn without_force(failure: Failure) -> Failure {
    match failure.code {
        3 => failure.hint("move away what is in conflict, if anything is named, and run the command again"),
        _ => failure,
    }
}

fn explain(context: &Context, standing: &Standing, error: Error) -> Failure {
    match &error {
        _ if standing.level == Level::Blocked => Failure::from(error)
            .hint(format!("`{}`", context.notices.command(&format!("trust unblock {}", shell_word(standing.name()))))),
        Error::Ambiguous { kind: "root", candidates, .. } => Failure::which_root(candidates.clone()),
        Error::Invalid(why) if why.ends_with("another path") => Failure::from(error).hint("add --as CATEGORY/NAME"),
        _ => super::check::with_hint(error),
    }
}

async fn show(
    context: &mut Context,
    ledger: &ledger_core::Ledger,
    trust: &ledger_review::Trust<'_>,
    standing: &Standing,
) -> Outcome {
    let (out, changes, findings) = (&mut context.out, trust.changes(standing).await?, trust.scan(standing).await?);
    out.line(format!(
        "Approve {} at {}? It is {}: {}.",
        standing.name(),
        standing.digest.short(),
        standing.level,
        standing.reason
    ));
    out.line(if changes.is_empty() { "No file differs from the version last approved." } else { "" });
    // This is for reading, never for `git apply`, so even in a pipe nothing may hide in it.
    let terminal = std::mem::replace(&mut out.terminal, true);
    for change in &changes {
        patch::print(out, ledger, change).await?;
    }
    out.terminal = terminal;
    out.line("");
    out.line(format!("The scan has {}.", count(findings.len(), "finding")));
    review::print_findings(out, &findings);
    if standing.is_link() {
        out.line(review::LINK);
    }
    match &trust.checks(standing)[..] {
        [] => out.line("No check has been run."),
        checks => review::print_checks(out, ledger, checks),
    }
    Ok(())
}

fn verify(context: &mut Context, ledger: &ledger_core::Ledger, all: Vec<&Standing>) -> Outcome {
    let unapproved: Vec<_> = all.iter().copied().filter(|standing| !standing.is_approved()).collect();
    context.out.json(&all);
    if unapproved.is_empty() {
        context.out.line(format!("Hashed {}: all as approved.", count(all.len(), "skill")));
        return Ok(());
    }
    review::print_standings(&mut context.out, ledger, &unapproved);
    context.out.line(format!("Hashed {}: {} not approved.", count(all.len(), "skill"), unapproved.len()));
    Err(Failure::found().hint(format!(
        "`{}` shows what changed, and asks; a blocked skill needs `skledger trust unblock SKILL` first",
        context.notices.command("trust approve SKILL")
    )))
}

async fn scan(context: &mut Context, trust: &ledger_review::Trust<'_>, all: Vec<&Standing>) -> Outcome {
    let mut flagged = 0;
    for standing in &all {
        let findings = trust.scan(standing).await?;
        if standing.is_link() {
            context.notices.note(&format!("{}: {}", standing.name(), review::LINK));
        }
        if !findings.is_empty() {
            flagged += 1;
            context.out.line(standing.name());
            review::print_findings(&mut context.out, &findings);
        }
        for finding in &findings {
            let mut row = json!(finding);
            (row["root"], row["skill"]) = (json!(standing.root), json!(standing.skill));
            if let Some(blob) = finding.blob {
                row["erase"] = json!(context.notices.command(&format!("redact {}", blob.short())));
            }
            context.out.json_item(&row);
        }
    }
    context.out.end_array();
    context.out.line(format!("Scanned {}: {flagged} flagged.", count(all.len(), "skill")));
    if flagged == 0 { Ok(()) } else { Err(Failure::found()) }
}
