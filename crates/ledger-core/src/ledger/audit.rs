//! One reading of a log, for comparing it with what it should be.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::survey::Survey;
use super::{Ledger, NamedBlobs, Report};
use crate::backend::Position;
use crate::{Digest, Fault, Result, State};

/// One line of the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Link {
    /// Its entry's number.
    pub seq: u64,
    /// The digest of the line.
    pub hash: Digest,
    /// What it names as the digest of the line before.
    pub prev: Option<Digest>,
    /// Where it stands.
    pub position: Position,
}

/// What a reading of the whole log has found. The default is that of an empty log.
#[derive(Default)]
pub struct Audit(Survey);

impl fmt::Debug for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Audit").field("seq", &self.0.state.seq).finish_non_exhaustive()
    }
}

impl Audit {
    /// For the history of a host that uploads nothing which a `.gitignore` excludes, marked or not.
    #[doc(hidden)]
    pub fn expect_no_gitignored_files(&mut self) {
        self.0.rules.unmarked.clear();
    }

    /// For the history of a host that uploads nothing which these patterns of `local_only` match, marked or not.
    #[doc(hidden)]
    pub fn expect_no_files_matching(&mut self, patterns: &[String]) {
        self.0.hosts_patterns = patterns.to_vec();
    }

    /// With every line folded in.
    pub fn state(&self) -> &State {
        &self.0.state
    }

    /// The `seq` and the hash of the last entry that the checkpoint stands for.
    pub fn start(&self) -> (u64, Option<Digest>) {
        self.0.start
    }

    /// The chained lines after the checkpoint, in the order of the log.
    pub fn links(&self) -> &[Link] {
        &self.0.links
    }

    /// How many entries the log has besides its [`links`](Self::links).
    pub fn count_other_entries(&self) -> usize {
        self.0.lines.iter().filter(|line| line.is_entry).count() - self.0.links.len()
    }

    /// The faults of the log that no repair has dealt with, each by the name under which it can be accepted.
    pub fn faults(&self) -> Vec<(String, Fault)> {
        let name = |key: &Digest| crate::loss::loss_name(&key.to_string());
        self.0.damage.iter().map(|damage| (name(&damage.key), damage.fault.clone())).collect()
    }

    /// What the log needs, and what may hide more of that.
    pub fn named_blobs(&self) -> NamedBlobs {
        self.0.named_blobs()
    }
}

/// What is known of blobs that have been read, so that none is read again.
#[derive(Clone, Debug, Default)]
pub struct Verdicts {
    pub(super) whole: BTreeSet<Digest>,
    pub(super) faulty: BTreeMap<Digest, Fault>,
}

impl Verdicts {
    /// After a repair, the faulty ones have to be read again.
    pub fn forget_faults(&mut self) {
        self.faulty.clear();
    }
}

impl Ledger {
    /// Reads the whole log, and of the blobs only the lists that refs keep.
    #[doc(hidden)]
    pub async fn audit(&self) -> Result<Audit> {
        Ok(Audit(self.survey().await?))
    }

    /// The blobs that were never meant to leave the machine that recorded them.
    #[doc(hidden)]
    pub async fn blobs_kept_local(&self, audit: &Audit) -> BTreeSet<Digest> {
        self.blobs_left_elsewhere(&audit.0).await
    }

    /// What [`verify`](Self::verify) would report after this `audit`, without the faults of the log itself.
    #[doc(hidden)]
    pub async fn verify_blobs_of(&self, audit: &Audit, verdicts: &mut Verdicts) -> Result<Report> {
        let mut report = self.report_with(&audit.0, verdicts).await?;
        report.faults.retain(|fault| fault.blob.is_some());
        Ok(report)
    }
}
