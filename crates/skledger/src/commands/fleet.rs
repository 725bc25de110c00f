//! `fleet` and `fleet retire`.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use ledger_bundle::Release;
use ledger_core::{Entry, Ref, State, Timestamp};
use ledger_fs::Store;
use ledger_objstore::{Bucket, HostReport, HostStatus, Reader, Sighting};
use serde::Serialize;
use serde_json::json;

use crate::bucket::{Mirror, for_operators};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::history::MIRRORS_AT_ONCE;
use crate::open::Offloaded;
use crate::who::Who;
use crate::wording::count;

/// Which hosts to show. The default shows all that are not retired.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FleetRequest {
    /// Only those that have not synced for this long. If there is one, the report has a `failure`.
    pub stale: Option<Duration>,
    /// Have `differs` give each host's version of this skill, and of no other.
    pub skill: Option<String>,
    /// Retired hosts too.
    pub with_retired: bool,
}

/// The hosts that share the bucket. Its JSON is the list of `hosts`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct FleetReport {
    /// Each host, compared with the others.
    pub hosts: Vec<HostReport>,
    /// This machine's id.
    #[serde(skip)]
    pub own_host: String,
    /// How many retired hosts are left out.
    #[serde(skip)]
    pub retired: usize,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if stale hosts were asked for, and there is one.
    #[serde(skip)]
    pub failure: Option<Error>,
}

/// A host that `fleet` no longer shows.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RetireReport {
    /// Its id.
    pub host: String,
    /// What was appended to the stream that all hosts share.
    pub entries: Vec<Entry>,
}

impl Skledger {
    /// How each host is doing, and the skills that differ between hosts.
    pub async fn fleet(&self, request: FleetRequest) -> Result<FleetReport> {
        self.run_with_warnings("fleet", |this| fleet(this, request), |report| &mut report.warnings).await
    }

    /// Hides `host` from every machine's [`fleet`](Self::fleet), until it syncs a new entry. Its history stays, and is
    /// still verified.
    pub async fn retire_host(&self, host: &str, who: Who) -> Result<RetireReport> {
        let host = host.to_owned();
        self.run("retire_host", |this| retire(this, host, who)).await
    }
}

/// The ref in the shared stream. It has the `seq` at which the host was retired.
fn retirement_ref(host: &str) -> String {
    format!("retired/{host}")
}

/// One host, by its head where that is enough, and else by its stream.
struct Found {
    sighting: Sighting,
    entries: u64,
    status: HostStatus,
    problem: Option<String>,
}

impl Found {
    async fn of(sighting: Sighting, store: &Store, bucket: &Bucket, reader: &Reader) -> Result<Self> {
        let (mut entries, mut status) = sighting.head().map(|head| (head.seq, head.status.clone())).unwrap_or_default();
        let mut problem = None;
        if sighting.needs_reading {
            let mirror = Mirror::as_last_fetched(store, bucket, &sighting.host).update(reader, Some(&sighting)).await?;
            let state = mirror.ledger.state().await?;
            if sighting.head().is_none() || state.seq() > entries {
                entries = state.seq();
                status =
                    HostStatus { releases: Release::versions_installed(&state), ..HostStatus::with_skills_of(&state) };
            }
            problem = mirror.problem;
        }
        Ok(Self { sighting, entries, status, problem })
    }

    fn is_retired(&self, shared: &State) -> bool {
        let retired_at =
            shared.get_ref(&retirement_ref(&self.sighting.host)).and_then(|saved| saved.value["seq"].as_u64());
        retired_at >= Some(self.entries)
    }

    fn is_silent_since(&self, time: Timestamp) -> bool {
        self.sighting.last_sync.is_none_or(|last_sync| last_sync < time)
    }

    fn into_report(self, skills: &BTreeSet<String>, shared: &State) -> HostReport {
        let retired = self.is_retired(shared);
        let Self { sighting, entries, status, problem } = self;
        let mut report = HostReport::new(&sighting.host, sighting.last_sync, entries, status, skills);
        report.problem = problem;
        report.retired = retired;
        if let Some(head) = sighting.head() {
            report.signed = true;
            report.version = Some(head.version.clone());
            report.key = Some(head.key.clone());
            report.waiting_redactions = head.waiting_redactions.clone();
        }
        report
    }
}

async fn find_hosts(store: &Store, bucket: &Bucket, reader: &Reader) -> Result<Vec<Found>> {
    let _lock = store.lock("hosts")?;
    let look_at = |sighting: Sighting| Found::of(sighting, store, bucket, reader);
    stream::iter(reader.census().await?).map(look_at).buffered(MIRRORS_AT_ONCE).try_collect().await
}

async fn fleet(this: Skledger, request: FleetRequest) -> Result<FleetReport> {
    let (store, ledger) = this.open_ledger(Offloaded::Ignore).await?;
    let bucket = this.bucket(&store)?;
    let reader = bucket.reader().await?;
    let shared = reader.shared.state();
    let (retired, mut found): (Vec<_>, Vec<_>) = find_hosts(&store, &bucket, &reader)
        .await?
        .into_iter()
        .partition(|host| !request.with_retired && host.is_retired(shared));
    let skills = match &request.skill {
        Some(name) => skills_called(name, &found)?,
        None => HostReport::skills_that_differ(found.iter().map(|host| &host.status)),
    };
    let mut failure = None;
    if let Some(span) = request.stale {
        found.retain(|host| host.is_silent_since(ledger.now().minus(span)));
        if !found.is_empty() {
            let problem = format!("found {}", count(found.len(), "silent host"));
            failure = Some(this.partial_failure(
                ErrorKind::Incomplete,
                problem,
                "`skledger fleet retire HOST` hides one that is gone for good",
            ));
        }
    }

    let mut hosts: Vec<_> = found.into_iter().map(|host| host.into_report(&skills, shared)).collect();
    let mut retired: Vec<_> = retired.into_iter().map(|host| host.into_report(&BTreeSet::new(), shared)).collect();
    note_withdrawn_releases(&mut hosts, shared);
    drop_finished_redactions(&mut hosts, &bucket, shared).await?;
    drop_finished_redactions(&mut retired, &bucket, shared).await?;
    let mut warnings = Vec::from_iter(
        reader.shared.problem().map(|problem| format!("the stream that all hosts share is damaged: {problem}")),
    );
    for HostReport { host, problem, waiting_redactions, .. } in &retired {
        if let Some(problem) = problem {
            warnings.push(format!("the stream of the retired host {host} is damaged: {problem}"));
        }
        for digest in waiting_redactions {
            warnings.push(format!("the retired host {host} waits for an operator to run: redact {}", digest.short()));
        }
    }
    Ok(FleetReport { hosts, own_host: store.config().host(), retired: retired.len(), warnings, failure })
}

fn note_withdrawn_releases(hosts: &mut [HostReport], shared: &State) {
    for release in Release::all_withdrawn(shared) {
        for host in hosts.iter_mut().filter(|host| host.releases.get(&release.name) == Some(&release.version)) {
            host.withdrawn.insert(release.to_string());
        }
    }
}

/// A host hears that an operator has acted only at its next sync.
async fn drop_finished_redactions(hosts: &mut [HostReport], bucket: &Bucket, shared: &State) -> Result<()> {
    let announced = hosts.iter().flat_map(|host| &host.waiting_redactions).filter(|digest| shared.is_redacted(digest));
    let still_stored = bucket.blobs().still_stored(announced.copied().collect()).await?;
    for host in hosts {
        host.waiting_redactions.retain(|digest| !shared.is_redacted(digest) || still_stored.contains(digest));
    }
    Ok(())
}

/// A skill goes by its path, its last segment, or `root:path`.
fn skills_called(name: &str, hosts: &[Found]) -> Result<BTreeSet<String>> {
    let all: BTreeSet<&String> = hosts.iter().flat_map(|host| host.status.skills.keys()).collect();
    let is_meant =
        |skill: &str| skill == name || skill.strip_suffix(name).is_some_and(|start| start.ends_with(['/', ':']));
    let meant: BTreeSet<String> = all.iter().filter(|skill| is_meant(skill)).map(|skill| skill.to_string()).collect();
    if meant.is_empty() {
        return Err(Error::not_found("skill on any host", name, all.into_iter().cloned().collect()));
    }
    Ok(meant)
}

async fn retire(this: Skledger, host: String, who: Who) -> Result<RetireReport> {
    let (store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let bucket = this.bucket(&store)?;
    let reader = bucket.reader().await?;
    let all = find_hosts(&store, &bucket, &reader).await?;
    let Some(found) = all.iter().find(|found| found.sighting.host == host) else {
        return Err(Error::not_found("host", &host, all.into_iter().map(|found| found.sighting.host).collect()));
    };
    if found.is_retired(reader.shared.state()) {
        return Ok(RetireReport { host, entries: Vec::new() });
    }
    let mut entry = Entry::new("retire", &this.origin_of_change(&who)?.with("summary", format!("the host {host}")));
    entry.refs.insert(retirement_ref(&host), Some(Ref::new(json!({"seq": found.entries}))));
    let shared = reader.shared.ledger().with_host(&store.config().host());
    Ok(RetireReport { host, entries: shared.append(vec![entry], Vec::new()).await.map_err(for_operators)? })
}
