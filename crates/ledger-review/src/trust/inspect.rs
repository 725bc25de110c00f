//! What a reviewer looks at before deciding: the changes, the scan's findings and the checks.

use futures::TryStreamExt;
use ledger_core::{Digest, Entry, Error, Filter, Node, RelPath, Result, Roots, Skill, Tree, action, printable};

use super::Trust;
use super::labels::Place;
use super::record::{DRAFTS, TrustRecord};
use super::standing::Standing;
use crate::check::record::CheckRecord;
use crate::lock::table::LockTable;
use crate::scan::{Finding, scan_file};

pub(crate) const MOST_SCANNED_BYTES: usize = 16 << 20;

impl Trust<'_> {
    /// What differs from the version that was last approved, as entries for [`Ledger::diffs`](ledger_core::Ledger::diffs).
    /// Where that version is no longer in history, everything does.
    pub async fn changes(&self, standing: &Standing) -> Result<Vec<Entry>> {
        let (root, approved) = self.approved_files(standing).await?;
        let before = Roots::from([(root.clone(), approved)]);
        Ok(Entry::between(&before, &Roots::from([(root, standing.tree.clone())])))
    }

    /// The root that `standing` is in or would go to, and its files as they were last approved there.
    pub(super) async fn approved_files(&self, standing: &Standing) -> Result<(String, Tree)> {
        if let Some(proposal) = &standing.record.proposal {
            return Ok((proposal.about.root.clone(), self.approved_before(standing, proposal).await?));
        }
        // A draft is compared with the skill that it would replace.
        let id = match &standing.record.replaces {
            Some(replaced) => Skill::live(&replaced.root, standing.folder.clone()),
            None => standing.id.clone(),
        };
        let approved = if let Some(version) = TrustRecord::of(&self.state, &id).and_then(|record| record.approved) {
            self.read_tree(&version.tree).await?
        } else if let Some(version) = LockTable::of(&self.state).version_at(&id.root, &id.path) {
            self.read_tree(&version.tree).await?
        } else if self.state.first_seen(&id).is_some() {
            self.tree_at_baseline(&id).await?
        } else {
            Tree::new()
        };
        Ok((id.root, approved))
    }

    /// What was at the skill's path when its root was first recorded. That trust holds for the path,
    /// whichever skill is there now, so moves are not followed.
    async fn tree_at_baseline(&self, id: &Skill) -> Result<Tree> {
        let mut filter = Filter::default();
        filter.root = Some(id.root.clone());
        filter.action = Some(action::BASELINE.into());
        let mut baselines = self.ledger.history(filter).await?;
        let mut items = Vec::new();
        // A root that was adopted has a second baseline, and only that one approves.
        let mut newest_batch = None;
        while let Some(baseline) = baselines.try_next().await? {
            if *newest_batch.get_or_insert(baseline.batch.clone()) == baseline.batch {
                items.extend(baseline.after);
            }
        }
        Ok(Tree::from_items(&items)?.within(&id.path).collect())
    }

    /// One of its files whose content was redacted, and so is in no store.
    #[doc(hidden)]
    pub fn first_redacted<'s>(&self, standing: &'s Standing) -> Option<&'s RelPath> {
        let is_redacted = |node: &Node| node.digest().is_some_and(|digest| self.state.is_redacted(&digest));
        standing.tree.iter().find(|(_, node)| is_redacted(node)).map(|(path, _)| path)
    }

    /// The content of one of its files, exactly as `standing` has it, or `None` if that has over `most` bytes.
    pub(crate) async fn read_file(&self, standing: &Standing, path: &RelPath, most: usize) -> Result<Option<Vec<u8>>> {
        let changed = || Error::Changed(path.to_string());
        let digest = standing.tree.get(path).and_then(Node::digest).ok_or_else(changed)?;
        let mut pieces = match standing.place {
            Place::Live => self.ledger.work_tree().read(&standing.root, path).await?,
            Place::Held | Place::Draft => {
                self.ledger.blobs().get(&digest).await?.ok_or(Error::MissingBlob { digest, path: path.to_string() })?
            }
        };
        let mut content = Vec::new();
        while let Some(piece) = pieces.try_next().await? {
            content.extend_from_slice(&piece);
            if content.len() > most {
                return Ok(None);
            }
        }
        if Digest::of(&content) == digest { Ok(Some(content)) } else { Err(changed()) }
    }

    /// What in its files looks like injection, exfiltration, hidden text or a credential.
    pub async fn scan(&self, standing: &Standing) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (path, node) in standing.tree.iter() {
            let file = path.to_string();
            match node {
                Node::File { sha256, .. } => {
                    let is_erased = standing.place != Place::Live && self.state.is_redacted(sha256);
                    if is_erased {
                        continue;
                    }
                    match self.read_file(standing, path, MOST_SCANNED_BYTES).await {
                        Ok(Some(content)) => findings.extend(scan_file(&file, &content)),
                        Ok(None) => findings.push(Finding::about_file(&file, "unscanned", "it has over 16 MiB")),
                        // A proposal lists all of its skill, and a recovered machine lacks the secrets among that.
                        Err(Error::MissingBlob { .. }) if standing.proposal.is_some() => {
                            findings.push(Finding::about_file(&file, "unscanned", "its content is not in the store"));
                        }
                        Err(error) => return Err(error),
                    }
                }
                Node::Link { target } if may_leave_skill(path, target, &standing.folder) => {
                    findings.push(Finding::about_file(&file, "link-leaves-skill", &printable(target)));
                }
                Node::Link { .. } | Node::Dir { .. } => {}
            }
        }
        // Content that is redacted already is in no store to erase it from.
        for finding in &mut findings {
            finding.blob = finding.blob.filter(|blob| !self.state.is_redacted(blob));
        }
        Ok(findings)
    }

    /// The checks that were run on it or on these very files, oldest first.
    pub fn checks(&self, standing: &Standing) -> Vec<CheckRecord> {
        let mut checks = CheckRecord::all(&self.state);
        checks.retain(|check| check.digest == standing.digest || was_run_on(check, standing));
        for check in &mut checks {
            check.stale = check.digest != standing.digest;
        }
        checks
    }

    /// Every check, oldest first. One is stale once its skill is no longer as it was checked.
    pub fn all_checks(&self) -> Vec<CheckRecord> {
        let mut checks = CheckRecord::all(&self.state);
        for check in &mut checks {
            // A draft's check goes with it into a root, under whatever name.
            let is_current = self.all.iter().any(|standing| {
                standing.digest == check.digest && (check.root == DRAFTS || was_run_on(check, standing))
            });
            check.stale = !is_current;
        }
        checks
    }
}

/// Whether the check was run on some version of this skill.
fn was_run_on(check: &CheckRecord, standing: &Standing) -> bool {
    check.root == standing.root && check.skill == standing.skill
}

/// Whether a link inside a skill is absolute, or has enough `..` to climb out. A skill that is itself a link is not judged.
pub(crate) fn may_leave_skill(link: &RelPath, target: &[u8], skill_folder: &RelPath) -> bool {
    if link == skill_folder {
        return false;
    }
    let depth = link.segments().count() - skill_folder.segments().count();
    let steps_up = target.split(|&byte| byte == b'/').filter(|segment| *segment == b"..").count();
    target.starts_with(b"/") || steps_up >= depth
}
