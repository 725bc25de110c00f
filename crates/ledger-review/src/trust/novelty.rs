//! Tells the findings that are new in a skill from those that were approved with its earlier version.

use std::collections::BTreeMap;

use ledger_core::{Digest, Node, Result};

use super::Trust;
use super::inspect::MOST_SCANNED_BYTES;
use super::labels::Place;
use super::standing::Standing;
use crate::scan::Finding;

/// What makes two findings the same. A finding stays the same when its line moves, and not when anything in it changes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    file: String,
    rule: String,
    excerpt: String,
    /// Of its whole line, or else of all that is at its path.
    text: Digest,
}

impl Trust<'_> {
    /// The version of `standing` that was last approved, to be scanned. Its contents are read from the store.
    #[doc(hidden)]
    pub async fn approved_version(&self, standing: &Standing) -> Result<Option<Standing>> {
        let (_, tree) = self.approved_files(standing).await?;
        let mut approved = standing.clone();
        approved.place = Place::Held;
        approved.digest = tree.skill_digest(&standing.folder);
        approved.tree = tree.within(&standing.folder).collect();
        Ok(Some(approved).filter(|approved| !approved.tree.is_empty()))
    }

    /// Splits the findings of a version into those that are new, and those that the `approved` version has too.
    #[doc(hidden)]
    pub async fn split_findings(
        &self,
        (standing, findings): (&Standing, Vec<Finding>),
        (approved, approved_findings): (&Standing, &[Finding]),
    ) -> (Vec<Finding>, Vec<Finding>) {
        let mut unmatched: BTreeMap<Identity, usize> = BTreeMap::new();
        for identity in self.identities(approved, approved_findings).await {
            *unmatched.entry(identity).or_default() += 1;
        }
        let (mut new, mut known) = (Vec::new(), Vec::new());
        for (identity, finding) in self.identities(standing, &findings).await.into_iter().zip(findings) {
            match unmatched.get_mut(&identity) {
                Some(count @ 1..) => {
                    *count -= 1;
                    known.push(finding);
                }
                _ => new.push(finding),
            }
        }
        (new, known)
    }

    async fn identities(&self, standing: &Standing, findings: &[Finding]) -> Vec<Identity> {
        let nodes: BTreeMap<_, _> = standing.tree.iter().map(|(path, node)| (path.to_string(), (path, node))).collect();
        let mut identities = Vec::new();
        for of_one_file in findings.chunk_by(|one, other| one.file == other.file) {
            let (content, whole) = match nodes.get(&of_one_file[0].file) {
                Some((path, Node::File { sha256, .. })) => {
                    (self.read_file(standing, path, MOST_SCANNED_BYTES).await.ok().flatten(), *sha256)
                }
                Some((_, Node::Link { target })) => (None, Digest::of(target)),
                Some((_, Node::Dir { .. })) | None => (None, standing.digest),
            };
            let lines: Vec<&[u8]> = content.iter().flat_map(|content| content.split(|&byte| byte == b'\n')).collect();
            for finding in of_one_file {
                // Outside scanners put what they find in a file as a whole on its first line.
                let is_of_the_whole = finding.line == 0 || (finding.line == 1 && finding.outside_rule.is_some());
                let line = if is_of_the_whole { None } else { lines.get(finding.line - 1) };
                identities.push(Identity {
                    file: finding.file.clone(),
                    rule: finding.rule_name().into(),
                    excerpt: finding.excerpt.clone(),
                    text: line.map_or(whole, |line| Digest::of(line.trim_ascii_end())),
                });
            }
        }
        identities
    }
}
