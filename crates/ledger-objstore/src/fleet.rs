//! Which skills differ between hosts.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, State};
use serde::Serialize;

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
        let versions_by_host: Vec<_> = hosts.iter().map(|(_, state)| state.skill_versions()).collect();
        let all_skills: BTreeSet<_> = versions_by_host.iter().flat_map(BTreeMap::keys).collect();
        let differs =
            |skill: &&String| versions_by_host.windows(2).any(|pair| pair[0].get(*skill) != pair[1].get(*skill));
        let differing_skills: Vec<_> = all_skills.into_iter().filter(differs).collect();

        let mut reports = Vec::new();
        for ((host, state), versions) in hosts.iter().zip(&versions_by_host) {
            let difference =
                |&skill: &&String| Difference { skill: skill.clone(), version: versions.get(skill).copied() };
            reports.push(Self {
                host: host.name.clone(),
                last_sync: host.last_sync.map(|time| time.to_string()),
                entries: state.seq(),
                skills: versions.len(),
                differs: differing_skills.iter().map(difference).collect(),
            });
        }
        reports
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
