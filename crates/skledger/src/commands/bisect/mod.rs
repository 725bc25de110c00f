//! `bisect`: which change broke a skill.
//!
//! [`versions`] lists what there is to try, [`trial`] runs the command in a copy of one, and this file chooses the next.

mod trial;
mod versions;

use std::collections::BTreeMap;

use ledger_core::{Entry, EntryId, Error as CoreError, Ledger, Record};
use ledger_fs::sys::path_in;
use ledger_review::Check;
use serde::Serialize;
pub use trial::TrialVerdict;
use trial::{Outcome, Trial};
use versions::Candidates;

use super::cat::{FileRequest, Subject};
use crate::copies;
use crate::earlier_state::EarlierState;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;

/// A skill that a command fails on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BisectRequest {
    skill: String,
    check: Check,
    /// An entry, a time or a snapshot at which the command passed. The default is the skill's oldest version.
    pub good: Option<String>,
}

impl BisectRequest {
    /// Of `check`, only the command and the limits count. As for `git bisect run`, it exits with 0 for a good version,
    /// with 125 for one that it cannot judge, and with any other status below 128 for a bad one.
    pub fn new(skill: &str, check: Check) -> Self {
        Self { skill: skill.into(), check, good: None }
    }
}

/// What a bisection found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BisectReport {
    /// The entry that broke the skill, if the runs show that.
    pub first_bad: Option<EntryId>,
    /// How often the command ran.
    pub runs: usize,
    /// The entries of which one broke the skill, oldest first. Skipped versions make them more than one.
    pub suspects: Vec<Entry>,
    /// The versions that the command was run on, in that order.
    pub tried: Vec<TriedVersion>,
    /// The versions that could not be tried, or that the command could not judge, oldest first.
    pub skipped: Vec<TriedVersion>,
    /// The end of what the command wrote on the oldest version that it is known to fail on.
    pub output: String,
    /// Why there is no `first_bad`.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// One version of the skill, and what became of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TriedVersion {
    /// The entry that made it. `None` if that has been trimmed.
    pub id: Option<EntryId>,
    /// Whether it is good.
    pub verdict: TrialVerdict,
    /// Why: `exit status 1`.
    pub reason: String,
}

impl Skledger {
    /// Finds the change that made a command fail on a skill, by running it in copies of the skill's versions. It first
    /// records what has changed, and writes to no root. Each run is told to the observer as a note.
    pub async fn bisect(&self, request: BisectRequest) -> Result<BisectReport> {
        self.run("bisect", |this| bisect(this, request)).await
    }
}

async fn bisect(this: Skledger, request: BisectRequest) -> Result<BisectReport> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    match ledger.record(&Record::default()).await {
        Ok(_) | Err(CoreError::Disabled) => {}
        Err(error) => return Err(error.into()),
    }
    // With a file given, a bare word is always a skill's name.
    let mut manifest = FileRequest::new(&request.skill);
    manifest.file = Some("SKILL.md".into());
    let Subject::InSkill(skill, _) = manifest.subject(&store, &ledger).await? else {
        return Err(Error::invalid(format!("{} is in no skill", request.skill)));
    };
    let versions = ledger.versions_of_skill(&skill).await?;
    let good_seq = match &request.good {
        Some(reference) => Some(seq_of(reference, &ledger).await?),
        None => None,
    };
    let live_folder = store.config().root(&versions.root).map(|root| path_in(&root.path, &versions.folder));
    let candidates = Candidates::of(versions, good_seq, &ledger.state().await?)?;
    let trial = Trial {
        ledger: &ledger,
        check: &request.check,
        scratch: copies::checked_skills(&store),
        live_folder: live_folder.unwrap_or_default(),
    };
    let mut search =
        Search { skledger: &this, trial, candidates: &candidates, outcomes: BTreeMap::new(), order: Vec::new() };
    for index in candidates.redacted() {
        search.outcomes.insert(index, Outcome::skipped("a file of it was redacted"));
    }
    let found = search.run(good_seq.is_some()).await?;
    Ok(search.report(found, &request.skill))
}

async fn seq_of(reference: &str, ledger: &Ledger) -> Result<u64> {
    let problem = || Error::invalid(format!("the snapshot {reference} was imported, and is no point in this history"));
    EarlierState::at(reference, ledger).await?.seq.ok_or_else(problem)
}

/// Each number is the index of a version. The oldest has 0.
enum Found {
    Between { good: usize, bad: usize },
    NewestIsGood,
    NoneIsGood,
    NoneCanBeJudged,
}

struct Search<'a> {
    skledger: &'a Skledger,
    trial: Trial<'a>,
    candidates: &'a Candidates,
    outcomes: BTreeMap<usize, Outcome>,
    /// The versions that the command has run on.
    order: Vec<usize>,
}

impl Search<'_> {
    async fn run(&mut self, is_good_given: bool) -> Result<Found> {
        let count = self.candidates.len();
        let Some((mut bad, verdict)) = self.first_judged((0..count).rev()).await? else {
            return Ok(Found::NoneCanBeJudged);
        };
        if verdict == TrialVerdict::Good {
            return Ok(Found::NewestIsGood);
        }
        let mut good = match self.first_judged(0..bad).await? {
            Some((oldest, TrialVerdict::Good)) => oldest,
            // The command may test something that the skill did not have at first.
            Some(_) if !is_good_given => match self.find_a_good_one(&mut bad).await? {
                Some(good) => good,
                None => return Ok(Found::NoneIsGood),
            },
            _ => return Ok(Found::NoneIsGood),
        };
        loop {
            let middle = good.midpoint(bad);
            let mut between: Vec<usize> = (good + 1..bad).collect();
            between.sort_by_key(|index| index.abs_diff(middle));
            match self.first_judged(between).await? {
                Some((index, TrialVerdict::Good)) => good = index,
                Some((index, _)) => bad = index,
                None => return Ok(Found::Between { good, bad }),
            }
        }
    }

    /// Goes back from `bad` in steps that double, and moves `bad` along.
    async fn find_a_good_one(&mut self, bad: &mut usize) -> Result<Option<usize>> {
        let mut step = 1;
        while let Some(index) = bad.checked_sub(step.min(bad.div_ceil(2)).max(1)) {
            match self.first_judged((0..=index).rev()).await? {
                Some((good, TrialVerdict::Good)) => return Ok(Some(good)),
                Some((index, _)) => *bad = index,
                None => break,
            }
            step *= 2;
        }
        Ok(None)
    }

    /// Tries these versions in turn, until one is not skipped. None is run twice.
    async fn first_judged(
        &mut self,
        indices: impl IntoIterator<Item = usize> + Send,
    ) -> Result<Option<(usize, TrialVerdict)>> {
        for index in Vec::from_iter(indices) {
            if !self.outcomes.contains_key(&index) {
                let name = self.candidates.name_of(index);
                let outcome = self.trial.run(&self.candidates.files_of(index), self.candidates.skill_name()).await;
                let outcome =
                    outcome.map_err(|error| error.prefixed_with(&format!("the bisection ended at {name}")))?;
                for warning in &outcome.warnings {
                    self.skledger.warn(warning.clone());
                }
                if outcome.has_run {
                    self.order.push(index);
                    self.skledger.note(format!("{name}: {} ({})", outcome.verdict, outcome.reason));
                }
                self.outcomes.insert(index, outcome);
            }
            let verdict = self.outcomes[&index].verdict;
            if verdict != TrialVerdict::Skipped {
                return Ok(Some((index, verdict)));
            }
        }
        Ok(None)
    }

    fn tried(&self, index: usize) -> TriedVersion {
        let Outcome { verdict, reason, .. } = &self.outcomes[&index];
        let id = self.candidates.entry_of(index).map(|entry| entry.id.clone());
        TriedVersion { id, verdict: *verdict, reason: reason.clone() }
    }

    fn report(&self, found: Found, skill: &str) -> BisectReport {
        let mut skipped: Vec<_> = self.outcomes.keys().map(|&index| self.tried(index)).collect();
        skipped.retain(|version| version.verdict == TrialVerdict::Skipped);
        if self.candidates.has_trimmed_ones() {
            let reason = "all versions before the oldest that is left were trimmed".into();
            skipped.insert(0, TriedVersion { id: None, verdict: TrialVerdict::Skipped, reason });
        }
        let mut report = BisectReport {
            first_bad: None,
            runs: self.order.len(),
            suspects: Vec::new(),
            tried: self.order.iter().map(|&index| self.tried(index)).collect(),
            skipped,
            output: String::new(),
            failure: None,
        };
        let last_judged = self.outcomes.iter().rfind(|(_, outcome)| outcome.verdict != TrialVerdict::Skipped);
        let problem = match found {
            Found::Between { good, bad } => {
                report.suspects =
                    (good + 1..=bad).filter_map(|index| self.candidates.entry_of(index)).cloned().collect();
                report.output.clone_from(&self.outcomes[&bad].output);
                if let [only] = &report.suspects[..] {
                    report.first_bad = Some(only.id.clone());
                    return report;
                }
                format!("versions were skipped, so any of {} changes may have broken {skill}", report.suspects.len())
            }
            Found::NewestIsGood if last_judged.is_some_and(|(index, _)| index + 1 == self.candidates.len()) => {
                format!("the command passes on the latest version of {skill}, so there is nothing to find")
            }
            Found::NewestIsGood => format!("the command passes on the latest version of {skill} that could be judged"),
            Found::NoneIsGood => {
                report.output = last_judged.map(|(_, outcome)| outcome.output.clone()).unwrap_or_default();
                format!("the command passes on no version of {skill} that was tried")
            }
            Found::NoneCanBeJudged => format!("no version of {skill} could be judged"),
        };
        let mut failure = Error::new(ErrorKind::Incomplete, problem);
        if matches!(found, Found::NoneIsGood) {
            failure = failure.with_hint(
                "it runs in a copy of the skill's folder, with no shell; --good names a version that it passed on",
            );
        }
        BisectReport { failure: Some(failure.naming_store(&self.skledger.command_prefix)), ..report }
    }
}
