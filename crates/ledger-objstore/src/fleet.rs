//! How each host is doing, and which skills differ between hosts.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, State, Timestamp};
use serde::Serialize;

use crate::head::HostStatus;
use crate::hosts::Host;

/// One host beside the others.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HostReport {
    /// Its id.
    pub host: String,
    /// When it last synced, by the bucket's clock.
    pub last_sync: Option<String>,
    /// How many entries it has synced.
    pub entries: u64,
    /// How many live skills it has.
    pub skills: usize,
    /// Every skill that is not the same on all hosts, in the same order for each host.
    pub differs: Vec<Difference>,
    /// Whether it has a head with a sound signature. A host on release 0.1.0 has none.
    pub signed: bool,
    /// What is wrong with its stream or its head.
    pub problem: Option<String>,
    /// The version of each bundle that it has installed.
    pub releases: BTreeMap<String, u64>,
    /// Those of its `releases` that have been withdrawn, as `NAME@VERSION`.
    pub withdrawn: BTreeSet<String>,
    /// Why its last pull of each of these bundles was refused.
    pub refused: BTreeMap<String, String>,
    /// Its live skills that nobody has approved as they are. A host that does not sign does not say.
    pub unreviewed: BTreeSet<String>,
    /// Its redactions that wait for an operator.
    pub waiting_redactions: BTreeSet<Digest>,
    /// The release of skledger that it runs, if it signs.
    pub version: Option<String>,
    /// The public key that it signs with.
    pub key: Option<String>,
    /// Whether it was retired, and has recorded nothing since.
    pub retired: bool,
}

/// A host's version of a skill that differs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Its path, or `root:path`.
    pub skill: String,
    /// A digest of its contents, or `None` if the host lacks it.
    pub version: Option<Digest>,
}

impl HostReport {
    /// Compares the states that these hosts have synced.
    pub fn compare(hosts: &[(Host, State)]) -> Vec<Self> {
        let statuses: Vec<_> = hosts.iter().map(|(_, state)| HostStatus::with_skills_of(state)).collect();
        let differing = Self::skills_that_differ(&statuses);
        let report = |((host, state), status): (&(Host, State), HostStatus)| {
            Self::new(&host.name, host.last_sync, state.seq(), status, &differing)
        };
        hosts.iter().zip(statuses).map(report).collect()
    }

    /// The skills that are not the same on all these hosts.
    #[doc(hidden)]
    pub fn skills_that_differ<'a>(hosts: impl IntoIterator<Item = &'a HostStatus>) -> BTreeSet<String> {
        let mut hosts = hosts.into_iter();
        let Some(first) = hosts.next() else { return BTreeSet::new() };
        let mut differing = BTreeSet::new();
        for other in hosts {
            let of_either = first.skills.keys().chain(other.skills.keys());
            differing.extend(of_either.filter(|skill| first.skills.get(*skill) != other.skills.get(*skill)));
        }
        differing.into_iter().cloned().collect()
    }

    /// For a host that does not sign and has no problem. `differs` gets its version of each of `skills`.
    #[doc(hidden)]
    pub fn new(
        host: &str,
        last_sync: Option<Timestamp>,
        entries: u64,
        status: HostStatus,
        skills: &BTreeSet<String>,
    ) -> Self {
        let difference =
            |skill: &String| Difference { skill: skill.clone(), version: status.skills.get(skill).copied() };
        Self {
            host: host.into(),
            last_sync: last_sync.map(|time| time.to_string()),
            entries,
            skills: status.skills.len(),
            differs: skills.iter().map(difference).collect(),
            signed: false,
            problem: None,
            releases: status.releases,
            withdrawn: BTreeSet::new(),
            refused: status.refused,
            unreviewed: status.unreviewed,
            waiting_redactions: BTreeSet::new(),
            version: None,
            key: None,
            retired: false,
        }
    }

    /// For each skill that differs, the hosts by the version that they have.
    pub fn splits(all: &[Self]) -> BTreeMap<&str, BTreeMap<Option<Digest>, Vec<&str>>> {
        let mut splits = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for report in all {
            for Difference { skill, version } in &report.differs {
                let hosts_by_version = splits.entry(skill.as_str()).or_default();
                hosts_by_version.entry(*version).or_default().push(report.host.as_str());
            }
        }
        splits
    }
}
