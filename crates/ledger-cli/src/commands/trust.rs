use clap::{Subcommand, ValueEnum};
use skledger::front_end::count;
use skledger::{ApproveRequest, DecideRequest, ScanReport, Source, Standing, TrustAction};

use crate::consent;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::options::ChangeArgs;
use crate::ui::{Out, locks, review};

/// Approve, quarantine or block skills
///
/// A new or changed skill is unreviewed until it is approved.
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
        #[arg(long, value_name = "KIND")]
        source: Option<SourceName>,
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
        change: ChangeArgs,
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
    /// Take back changes to what is locked, and move out blocked skills that have returned
    ///
    /// Each change is kept as a draft. Hooks, `watch` and `wrap` do this by themselves once anything is locked.
    #[command(after_help = "Example:\n  skledger trust enforce")]
    Enforce,
    /// Hash afresh, and exit with 1 if any live skill is not approved as it is
    #[command(after_help = "Examples:\n  skledger trust verify\n  skledger trust verify deploy")]
    Verify {
        /// Only this skill or draft
        skill: Option<String>,
    },
    /// Look for injection, exfiltration, hidden characters and tokens; exit with 1 if there are any
    ///
    /// It also runs the setting `scan.command`, which names another scanner that writes SARIF.
    #[command(after_help = "Examples:\n  skledger trust scan\n  skledger trust scan deploy --format sarif")]
    Scan {
        /// Only this skill or draft
        skill: Option<String>,
        /// How to print the findings
        #[arg(long, default_value = "text")]
        format: ScanFormat,
    },
}

#[derive(clap::Args)]
pub(crate) struct Subject {
    /// The skill, or drafts:NAME
    skill: String,
    #[command(flatten)]
    change: ChangeArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Approved {
    Trusted,
    Verified,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ScanFormat {
    Text,
    Sarif,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum SourceName {
    Local,
    Bundled,
    Hub,
    File,
}

impl From<SourceName> for Source {
    fn from(name: SourceName) -> Self {
        match name {
            SourceName::Local => Self::Local,
            SourceName::Bundled => Self::Bundled,
            SourceName::Hub => Self::Hub,
            SourceName::File => Self::File,
        }
    }
}

impl Trust {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::List => {
                let report = context.skledger.list_trust().await?;
                let history = context.skledger.offline_history().await?;
                review::print_standings(&mut context.out, &history, &report.skills);
                let listed = report.skills.iter().map(Standing::name).collect();
                locks::print_others(&mut context.out, &history, context.skledger.locks().await?, listed);
                context.out.json(&report);
                Ok(())
            }
            Self::Approve { skill, level, source, require_check, root, path, change } => {
                let mut request = ApproveRequest::new(&skill);
                request.verified_only = level == Approved::Verified;
                request.source = source.map(Source::from);
                request.require_check = require_check;
                request.root = root;
                request.path = path;
                request.who = change.who.who();
                consent::ask_and_apply(context, request, &change, "Nothing to do: it is approved already.").await
            }
            Self::Quarantine(subject) => subject.decide(context, TrustAction::Quarantine).await,
            Self::Block(subject) => subject.decide(context, TrustAction::Block).await,
            Self::Unblock(subject) => subject.decide(context, TrustAction::Unblock).await,
            Self::Discard(subject) => subject.decide(context, TrustAction::Discard).await,
            Self::Enforce => enforce(context).await,
            Self::Verify { skill } => verify(context, skill.as_deref()).await,
            Self::Scan { skill, format } => scan(context, skill.as_deref(), format).await,
        }
    }
}

impl Subject {
    async fn decide(self, context: &mut Context, action: TrustAction) -> Outcome {
        let mut request = DecideRequest::new(action, &self.skill);
        request.who = self.change.who.who();
        consent::ask_and_apply(context, request, &self.change, "Nothing to do: it is so already.").await
    }
}

async fn enforce(context: &mut Context) -> Outcome {
    let report = context.skledger.enforce().await?;
    let history = context.skledger.offline_history().await?;
    locks::print_enforcement(&mut context.out, &history, &report);
    context.out.json(&report);
    context.warn_of(&report.warnings);
    context.fail_if_any(&report.failures)
}

async fn verify(context: &mut Context, skill: Option<&str>) -> Outcome {
    let report = context.skledger.verify_trust(skill).await?;
    context.out.json(&report);
    let hashed = count(report.skills.len(), "skill");
    let unapproved = report.unapproved().count();
    if unapproved == 0 {
        context.out.line(format!("Hashed {hashed}: all as approved."));
        return Ok(());
    }
    review::print_standings(&mut context.out, &context.skledger.offline_history().await?, report.unapproved());
    context.out.line(format!("Hashed {hashed}: {unapproved} not approved."));
    context.end_check(report.failure)
}

async fn scan(context: &mut Context, skill: Option<&str>, format: ScanFormat) -> Outcome {
    let report = context.skledger.scan_for_threats(skill).await?;
    for link in report.skills.iter().filter(|standing| standing.is_link()) {
        context.notices.note(&format!("{}: {}", link.name(), review::LINK));
    }
    match format {
        ScanFormat::Text => print_scan(&mut context.out, &report),
        ScanFormat::Sarif => {
            let log = report.to_sarif();
            context.out.raw(format!("{log:#}\n").as_bytes());
            context.out.json(&log);
        }
    }
    context.fail_if_any(report.failure.as_slice())?;
    if report.findings.is_empty() { Ok(()) } else { Err(Failure::AlreadyShown) }
}

fn print_scan(out: &mut Out, report: &ScanReport) {
    let mut flagged = 0;
    for of_one_skill in report.findings.chunk_by(|a, b| a.root == b.root && a.skill == b.skill) {
        flagged += 1;
        out.line(format!("{}:{}", of_one_skill[0].root, of_one_skill[0].skill));
        review::print_findings(out, of_one_skill.iter().map(|found| &found.finding));
    }
    out.line(format!("Scanned {}: {flagged} flagged.", count(report.skills.len(), "skill")));
    out.json_array(&report.findings);
}
