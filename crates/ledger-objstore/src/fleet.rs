//! Which skills differ between hosts.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, State};
use serde::Serialize;

use crate::Host;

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
        let versions: Vec<_> = hosts.iter().map(|(_, state)| state.skill_versions()).collect();
        let mut differing: BTreeSet<_> = versions.iter().flat_map(BTreeMap::keys).collect();
        differing.retain(|skill| versions.windows(2).any(|pair| pair[0].get(*skill) != pair[1].get(*skill)));
        let report = |((host, state), own): (&(Host, State), &BTreeMap<String, Digest>)| Self {
            host: host.name.clone(),
            last_sync: host.last_sync.map(|time| time.to_string()),
            entries: state.seq(),
            skills: own.len(),
            differs: differing
                .iter()
                .map(|&skill| Difference { skill: skill.clone(), version: own.get(skill).copied() })
                .collect(),
        };
        hosts.iter().zip(&versions).map(report).collect()
    }

    /// For each skill that differs, the hosts by the version that they have.
    pub fn splits(all: &[Self]) -> BTreeMap<&str, BTreeMap<Option<Digest>, Vec<&str>>> {
        let mut splits = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for (report, Difference { skill, version }) in
            all.iter().flat_map(|report| report.differs.iter().map(move |own| (report, own)))
        {
            splits.entry(skill.as_str()).or_default().entry(*version).or_default().push(report.host.as_str());
        }
        splits
    }
}
