//! `trust`, where it only reads.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ledger_review::{Finding, Place, Standing, Trust};
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::review::{Review, outside_scanner};
use crate::wording::count;

const HOW_TO_APPROVE: &str = "`skledger trust approve SKILL` shows what changed, and asks; \
                              a blocked skill needs `skledger trust unblock SKILL` first";

/// Skills that were hashed afresh. Its JSON is the list of `skills`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct TrustReport {
    /// Each with the level of its very version.
    pub skills: Vec<Standing>,
    /// Set by [`verify_trust`](Skledger::verify_trust) if any is not approved. Its hint is the next step.
    #[serde(skip)]
    pub failure: Option<Error>,
}

impl TrustReport {
    /// Those that are not approved as they are.
    pub fn unapproved(&self) -> impl Iterator<Item = &Standing> {
        self.skills.iter().filter(|standing| !standing.is_approved())
    }
}

/// What a scan found. Its JSON is the list of `findings`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct ScanReport {
    /// Those of one skill stand together.
    pub findings: Vec<SkillFinding>,
    /// What was scanned.
    #[serde(skip)]
    pub skills: Vec<Standing>,
    /// Why `scan.command` has not scanned them, if that is set and has failed.
    #[serde(skip)]
    pub failure: Option<Error>,
    /// The folder of each root.
    #[serde(skip)]
    pub(crate) folders: BTreeMap<String, PathBuf>,
}

/// Something suspect in a skill.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SkillFinding {
    /// What, and in which file.
    #[serde(flatten)]
    pub finding: Finding,
    /// The skill's root, or `drafts`.
    pub root: String,
    /// The skill's path there.
    pub skill: String,
    /// For a credential, the command that erases this version of the file from history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erase: Option<String>,
}

/// # Trust
///
/// A new or changed skill counts as quarantined until it is [approved](Self::approve). A draft is named `drafts:NAME`.
impl Skledger {
    /// Each skill's and draft's level.
    pub async fn list_trust(&self) -> Result<TrustReport> {
        self.run("list_trust", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            Ok(TrustReport { skills: Trust::load(&ledger).await?.all().to_vec(), failure: None })
        })
        .await
    }

    /// The level of one skill or draft, or of every skill in the roots that a person has asked for.
    pub async fn verify_trust(&self, skill: Option<&str>) -> Result<TrustReport> {
        let skill = skill.map(String::from);
        self.run("verify_trust", |this| async move {
            let (_, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let trust = Trust::load(&ledger).await?;
            let skills = match skill {
                Some(name) => vec![trust.find(&name)?.clone()],
                None => {
                    let live = trust.all().iter().filter(|standing| standing.place == Place::Live).cloned();
                    let is_unadopted = |root: &str| ledger.work_tree().rules(root).is_unadopted;
                    // What a link in an adopted root leads to is the user's own skill.
                    let adopted = trust.all().iter().filter(|standing| !is_unadopted(&standing.root));
                    let linked: Vec<_> = adopted.filter_map(Standing::leads_to).collect();
                    let (left_out, skills): (Vec<_>, _) =
                        live.partition(|standing| is_unadopted(&standing.root) && !linked.contains(&standing.name()));
                    if !left_out.is_empty() {
                        this.note(format!(
                            "left out {} in roots that were found by themselves; `skledger root add NAME` adopts one",
                            count(left_out.len(), "skill")
                        ));
                    }
                    skills
                }
            };
            let mut report = TrustReport { skills, failure: None };
            let unapproved = report.unapproved().count();
            if unapproved > 0 {
                let problem = format!("{} not approved", count(unapproved, "skill"));
                report.failure = Some(this.partial_failure(ErrorKind::Unapproved, problem, HOW_TO_APPROVE));
            }
            Ok(report)
        })
        .await
    }

    /// Looks for injection, exfiltration, hidden characters and tokens in one skill or draft, or in all. It also
    /// runs `scan.command`, if that is set.
    pub async fn scan_for_threats(&self, skill: Option<&str>) -> Result<ScanReport> {
        let skill = skill.map(String::from);
        self.run("scan_for_threats", |this| scan(this, skill)).await
    }

    /// The diff, the scan and the checks of a skill or a draft, as it is now.
    pub async fn review(&self, skill: &str) -> Result<Review> {
        let skill = skill.to_owned();
        self.run("review", |this| async move {
            let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
            let trust = Trust::load(&ledger).await?;
            Ok(Review::of(&store, &trust, trust.find(&skill)?).await?)
        })
        .await
    }
}

async fn scan(this: Skledger, skill: Option<String>) -> Result<ScanReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let trust = Trust::load(&ledger).await?;
    let skills = match skill {
        Some(name) => vec![trust.find(&name)?.clone()],
        None => trust.all().to_vec(),
    };
    let mut findings = Vec::new();
    let (of_each, failure) = match outside_scanner(&store) {
        Some(scanner) => match scanner.scan(&trust, &skills).await {
            Ok(of_each) => (of_each, None),
            Err(cause) => (Vec::new(), Some(Error::from(cause).with_kind(ErrorKind::Incomplete))),
        },
        None => (Vec::new(), None),
    };
    let mut from_outside = of_each.into_iter();
    for standing in &skills {
        for finding in [trust.scan(standing).await?, from_outside.next().unwrap_or_default()].concat() {
            let erase = finding.blob.map(|blob| this.command_prefix.command(&format!("redact {}", blob.short())));
            findings.push(SkillFinding { finding, root: standing.root.clone(), skill: standing.skill.clone(), erase });
        }
    }
    let folders = store.config().roots().iter().map(|root| (root.name.clone(), root.path.clone())).collect();
    Ok(ScanReport { findings, skills, failure, folders })
}
