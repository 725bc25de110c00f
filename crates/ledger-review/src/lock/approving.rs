//! Moves a lock on to a version that is approved, or that a signed release brings.

use std::collections::BTreeMap;

use ledger_core::{
    Amendment, Change, Decision, Digest, Ledger, Node, Plan, RelPath, Result, Roots, Skill, State, Tree, is_archived,
};

use super::spared::apply;
use super::table::{LockTable, place_name};
use super::{files_at, is_lockable, read_tree};
use crate::trust::labels::Level;
use crate::trust::record::{ApprovedVersion, TrustRecord, ref_name};

impl LockTable<'_> {
    /// Has the locks at, around and below `path` hold `files` there. In a locked root, something new is locked too.
    pub(crate) async fn move_on_to(&mut self, ledger: &Ledger, root: &str, path: &RelPath, files: &Tree) -> Result<()> {
        if let Some(outer) = self.version_around(root, path).filter(|version| version.path != *path) {
            let mut tree = read_tree(ledger, &outer.tree).await?;
            tree.remove_within(path);
            tree.add_all(files);
            self.set_version(ledger, root, &outer.path, &files_at(&tree.with_folders()?, &outer.path), &[]);
            return Ok(());
        }
        let mut places: Vec<_> = self.versions_below(root, path).into_iter().map(|version| version.path).collect();
        if places.is_empty() && (self.version_at(root, path).is_some() || self.has_lock(root)) {
            places.push(path.clone());
        }
        for place in places {
            let files = files_at(files, &place);
            if is_lockable(ledger, root, &place, &files) && !is_archived(&place) {
                self.set_version(ledger, root, &place, &files, &[]);
            } else {
                self.remove_version(root, &place);
            }
        }
        Ok(())
    }

    /// For a skill that is approved at another path. Its lock goes with it, unless that is in an archive.
    pub(crate) async fn move_to(
        &mut self,
        ledger: &Ledger,
        root: &str,
        from: &RelPath,
        to: &RelPath,
        files: &Tree,
    ) -> Result<()> {
        if is_archived(to) {
            return self.move_on_to(ledger, root, from, &Tree::new()).await;
        }
        self.rename_lock(&place_name(root, from), &place_name(root, to));
        if let Some(version) = self.version_at(root, from) {
            self.set_version(ledger, root, to, files, &version.by);
            self.remove_version(root, from);
            return Ok(());
        }
        self.move_on_to(ledger, root, to, files).await
    }

    /// A lock on a link is worth little unless what it leads to is locked too. `roots` have that as it is now.
    pub(crate) fn lock_what_it_leads_to(&mut self, ledger: &Ledger, skill: &Skill, files: &Tree, roots: &Roots) {
        let Some(version) = self.version_at(&skill.root, &skill.path) else { return };
        let Some((root, path)) = leads_to(ledger, skill, files) else { return };
        let target = roots.get(&root).map(|tree| files_at(tree, &path)).unwrap_or_default();
        let is_free = !self.holds(&root, &path) && self.versions_below(&root, &path).is_empty();
        if is_free && is_lockable(ledger, &root, &path, &target) && !ledger.work_tree().rules(&root).is_read_only {
            self.set_version(ledger, &root, &path, &target, &version.by);
        }
    }
}

/// The tracked place that `skill`, or its `SKILL.md`, is a link to.
pub(super) fn leads_to(ledger: &Ledger, skill: &Skill, files: &Tree) -> Option<(String, RelPath)> {
    match files.get(&skill.path) {
        Some(Node::Link { target }) => ledger.work_tree().link_target(&skill.root, &skill.path, target),
        _ => ledger.linked_manifest(skill, files),
    }
}

/// `pull`, which has this `plan` for `root`, with the approval of each locked skill that it changes. `release` are the
/// files that it brings.
pub async fn approve_pulled(
    ledger: &Ledger,
    state: &State,
    (root, release): (&str, &Tree),
    plan: &Plan,
    pull: Amendment,
) -> Result<Amendment> {
    let mut table = LockTable::of(state);
    let pulled_skills = release.skills();
    let mut steps_by_place = BTreeMap::<RelPath, Vec<_>>::new();
    for step in plan.steps.iter().filter(|step| step.change.before != step.change.after) {
        let path = &step.change.path;
        let new_skill = path.ancestors_and_self().find(|folder| pulled_skills.contains(folder));
        let place = match table.version_around(root, path) {
            Some(version) => Some(version.path),
            None if table.has_lock(root) => new_skill,
            None => None,
        };
        if let Some(place) = place {
            steps_by_place.entry(place).or_default().push(step);
        }
    }

    for (place, steps) in steps_by_place {
        let skill = Skill::live(root, place.clone());
        let earlier = TrustRecord::of(state, &skill).unwrap_or_default();
        let is_held = TrustRecord::of(state, &skill)
            .is_some_and(|record| record.held.is_some() || record.level == Level::Blocked);
        let mut files = match table.version_at(root, &place) {
            Some(version) => read_tree(ledger, &version.tree).await?,
            None => files_at(release, &place),
        };
        // Nobody has signed for a local edit. With its lock left as it is, the gate refuses the pull.
        let merges_an_unapproved_edit = steps.iter().any(|step| {
            step.decision == Decision::Merge
                && !Node::matches(files.get(&step.change.path), step.change.before.as_ref())
        });
        if is_held || merges_an_unapproved_edit {
            continue;
        }
        apply(&mut files, &steps.iter().map(|step| step.change.clone()).collect::<Vec<Change>>());
        table.move_on_to(ledger, root, &place, &files).await?;
        if files.could_be_skill(&place) {
            table.approve_in_trust(ledger, &skill, &files, earlier);
        }
    }
    Ok(table.add_to(pull))
}

impl LockTable<'_> {
    /// Plans the trust record that approves `files` as `skill`. Its source, and the level `verified`, stay as in `earlier`.
    pub(super) fn approve_in_trust(&mut self, ledger: &Ledger, skill: &Skill, files: &Tree, earlier: TrustRecord) {
        let list = ledger.list_of_files(&skill.root, files);
        let record = TrustRecord {
            level: if earlier.level == Level::Verified { Level::Verified } else { Level::Trusted },
            source: earlier.source,
            approved: Some(ApprovedVersion { digest: files.skill_digest(&skill.path), tree: Digest::of(&list) }),
            linked_manifest: earlier.linked_manifest,
            ..TrustRecord::default()
        };
        self.plan(ref_name(skill), Some(record.to_ref()));
        self.new_lists.push(list.into());
    }
}
