//! `doctor`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use ledger_agents::{Agent, HookSettings};
use ledger_fs::Store;
use serde::Serialize;

use super::WATCHER_LOCK;
use super::watch::service::Service;
use crate::coverage::adder::RootAdder;
use crate::coverage::examine::{Effort, Findings, Mend};
use crate::coverage::{Gap, GapCode};
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::warnings::{FORMAT_2_MEANS, format_if_made};
use crate::who::Who;
use crate::wording::shown_path;

/// How long a service that has been started may take to begin watching.
const LONGEST_START: Duration = Duration::from_secs(3);

/// What leaves skills unprotected.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DoctorReport {
    /// After a fix, those that are left. The command exits with 1 if there are any.
    pub gaps: Vec<Gap>,
    /// Whether a watcher runs on this store.
    pub watcher: bool,
    /// What is no gap, and yet worth knowing or turning on.
    pub notes: Vec<String>,
    /// A sentence for each fix that was made.
    pub fixed: Vec<String>,
    /// Whether [`Skledger::plan_fixes`] may close any of the gaps.
    #[serde(skip)]
    pub can_fix_any: bool,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// The fixes that failed. They do not hold up the others.
    #[serde(skip)]
    pub failures: Vec<Error>,
}

/// How to mend the gaps.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FixRequest {
    program: PathBuf,
    /// Who starts the tracking of new roots.
    pub who: Who,
}

impl FixRequest {
    /// `program` is the `skledger` command, which hooks and the watcher's service are to run.
    pub fn new(program: impl Into<PathBuf>) -> Self {
        Self { program: program.into(), who: Who::default() }
    }
}

/// Fixes that are not made yet.
#[derive(Debug, Serialize)]
#[must_use]
pub struct FixPlan {
    /// How things stand before them.
    #[serde(flatten)]
    pub report: DoctorReport,
    /// A sentence for each.
    pub fixes: Vec<String>,
    #[serde(skip)]
    steps: Vec<Step>,
    #[serde(skip)]
    request: FixRequest,
    #[serde(skip)]
    skledger: Skledger,
}

#[derive(Debug)]
enum Step {
    Mend(Mend),
    TurnOnAutoTrack,
    FollowHome(PathBuf),
    StartService(Service),
}

impl Step {
    fn describe(&self) -> String {
        match self {
            Self::Mend(Mend::Track(candidate)) => {
                let what = if candidate.root.terms.only.len() > 1 { "the instruction files in " } else { "" };
                format!("track {what}{} ({})", shown_path(&candidate.root.subject()), candidate.owner)
            }
            Self::Mend(Mend::MoveRoot(name, link)) => {
                format!("move the root {name} to where {} leads now", shown_path(link))
            }
            Self::Mend(Mend::ForgetLink(name)) => {
                format!("accept that the link to the root {name} leads to another root now")
            }
            Self::Mend(Mend::InstallHook(agent, file)) => {
                format!("put the hook of {} into {}", agent.title(), shown_path(file))
            }
            Self::TurnOnAutoTrack => "track new agents, projects, plugins and links by themselves (auto_track)".into(),
            Self::FollowHome(_) => {
                format!("have the roots follow the home if it moves, which makes the store format 2. {FORMAT_2_MEANS}")
            }
            Self::StartService(service) => {
                format!("set up the watcher as a service, from {}", shown_path(&service.file))
            }
        }
    }
}

/// # Gaps
impl Skledger {
    /// Looks for all that leaves a skill unprotected. It changes nothing.
    pub async fn doctor(&self) -> Result<DoctorReport> {
        let work = |this: Skledger| async move { Ok(report_of(examine(&this).await?.1)) };
        self.run_with_warnings("doctor", work, |report| &mut report.warnings).await
    }

    /// Plans to add the missing roots, to install or renew hooks, and to start the watcher where there is a service
    /// manager. A hook that works is left as it is.
    pub async fn plan_fixes(&self, request: FixRequest) -> Result<FixPlan> {
        self.run_with_warnings("plan_fixes", |this| plan_fixes(this, request), |plan| &mut plan.report.warnings).await
    }
}

impl FixPlan {
    /// Makes the fixes, and looks again.
    pub async fn carry_out(self) -> Result<DoctorReport> {
        let Self { steps, request, skledger, .. } = self;
        skledger.run_with_warnings("fix", |this| fix(this, steps, request), |report| &mut report.warnings).await
    }
}

async fn examine(this: &Skledger) -> Result<(Store, Findings)> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    // What a scan would warn of is among the gaps.
    let pending = ledger.clone().with_observer(std::sync::Arc::new(drop)).status().await?;
    let mut findings = this.examine(&store, &ledger.state().await?, &pending, Effort::Thorough)?;
    this.examine_locks(&store, &ledger, &pending.entries, &mut findings).await?;
    Ok((store, findings))
}

fn report_of(findings: Findings) -> DoctorReport {
    DoctorReport {
        can_fix_any: !findings.mends.is_empty() || findings.gaps.iter().any(|gap| gap.code == GapCode::NoWatcher),
        gaps: findings.gaps,
        watcher: findings.is_watcher_running,
        notes: findings.notes,
        fixed: Vec::new(),
        warnings: Vec::new(),
        failures: Vec::new(),
    }
}

async fn plan_fixes(this: Skledger, request: FixRequest) -> Result<FixPlan> {
    let (store, mut findings) = examine(&this).await?;
    let config = store.config();
    let mut steps = Vec::new();
    // Another copy of the program may be release 0.1.0, whose hook has to go on working.
    if let Some(home) = this.real_machine().home()
        && config.could_follow_home(home)
        && !findings.has_hook_of_another_program
    {
        steps.push(Step::FollowHome(home.into()));
    }
    if !config.is_set("auto_track") {
        steps.push(Step::TurnOnAutoTrack);
    }
    steps.extend(std::mem::take(&mut findings.mends).into_iter().map(Step::Mend));
    if !findings.is_watcher_running && this.storage()?.is_on_disk() {
        match this.plan_service(&request.program)? {
            Some(service) => steps.push(Step::StartService(service)),
            None if findings.gaps.iter().any(|gap| gap.code == GapCode::NoWatcher) => {
                this.note("no service manager answers for this user, so the watcher cannot be set up as a service");
            }
            None => {}
        }
    }
    let fixes = steps.iter().map(Step::describe).collect();
    Ok(FixPlan { report: report_of(findings), fixes, steps, request, skledger: this })
}

async fn fix(this: Skledger, steps: Vec<Step>, request: FixRequest) -> Result<DoctorReport> {
    let origin = this.origin_of_change(&request.who)?;
    let mut fixer = Fixer { adder: RootAdder::new(&this, this.store()?), program: &request.program, notes: Vec::new() };
    let format_before = format_if_made(&fixer.adder.store);
    fixer.adder.save_what_has_changed()?;
    let mut fixed = Vec::new();
    let mut failures = Vec::new();
    // A hook or a watcher that found the new roots before their first record would claim it.
    let (of_agents, of_roots): (Vec<_>, Vec<_>) =
        steps.iter().partition(|step| matches!(step, Step::Mend(Mend::InstallHook(..)) | Step::StartService(_)));
    for step in of_roots {
        fixer.take_and_note(step, &mut fixed, &mut failures).await;
    }
    if fixer.adder.store.config().is_on("enabled") {
        let recorded = this.record_new_roots(&fixer.adder.store, &origin).await?;
        failures.extend(this.scan_failures(recorded.failures));
        let known = fixer.adder.owners.clone();
        fixer.adder.add_targets_of_links(&origin).await?;
        for (name, owner) in fixer.adder.owners.iter().filter(|(name, _)| !known.contains_key(*name)) {
            fixed.push(format!("track {} ({owner})", shown_path(&fixer.adder.store.config().root(name)?.subject())));
        }
    }
    for step in of_agents {
        fixer.take_and_note(step, &mut fixed, &mut failures).await;
    }

    let mut report = report_of(examine(&this).await?.1);
    report.warnings.extend(this.format_warning(format_before, &fixer.adder.store));
    report.notes.extend(fixer.notes);
    Ok(DoctorReport { fixed, failures, ..report })
}

struct Fixer<'a> {
    adder: RootAdder<'a>,
    program: &'a Path,
    notes: Vec<String>,
}

impl Fixer<'_> {
    async fn take_and_note(&mut self, step: &Step, fixed: &mut Vec<String>, failures: &mut Vec<Error>) {
        match self.take(step).await {
            Ok(()) => fixed.push(step.describe()),
            Err(error) => failures.push(error.prefixed_with(&format!("could not {}", step.describe()))),
        }
    }

    async fn take(&mut self, step: &Step) -> Result<()> {
        let store = &mut self.adder.store;
        match step {
            Step::FollowHome(home) => store.edit(|config| config.follow_home(home))?,
            Step::TurnOnAutoTrack => store.edit(|config| config.set("auto_track", &["true"]))?,
            Step::Mend(Mend::Track(candidate)) => {
                self.adder.add_candidates(std::slice::from_ref(candidate)).await?;
                if self.adder.store.config().root_that_stands_for(&candidate.root).is_none() {
                    return Err(Error::invalid("the warning above says why"));
                }
            }
            Step::Mend(Mend::MoveRoot(name, link)) => {
                let before = store.config().roots().to_vec();
                store.edit(|config| config.move_root(name, link))?;
                self.adder.tell_of_roots_that_gave_way(&before);
            }
            Step::Mend(Mend::ForgetLink(name)) => {
                store.edit(|config| config.track(config.root(name)?.without_link()))?;
            }
            Step::Mend(Mend::InstallHook(agent, file)) => self.install_hook(*agent, file)?,
            Step::StartService(service) => self.start_watcher(service)?,
        }
        Ok(())
    }

    fn install_hook(&self, agent: Agent, file: &Path) -> Result<()> {
        let settings = HookSettings::read(agent, file)?;
        let text = self.adder.skledger.text_with_hook(agent, file, &settings, self.program, Some(&self.adder.store))?;
        Ok(settings.save(&text)?)
    }

    fn start_watcher(&mut self, service: &Service) -> Result<()> {
        self.notes.extend(self.adder.skledger.start_service(service)?);
        self.notes.extend(self.adder.skledger.note_on_keys_for_a_service());
        let start = Instant::now();
        while !self.adder.store.is_locked(WATCHER_LOCK) {
            if start.elapsed() > LONGEST_START {
                self.notes
                    .push("The service is installed, but the watcher has not come up yet. Its log says why.".into());
                break;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}
