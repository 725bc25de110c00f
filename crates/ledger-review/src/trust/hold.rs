//! Decisions that keep a skill from being used. Each is a change that [`Ledger::undo`] makes and can take back.

use std::collections::BTreeSet;

use ledger_core::{Amendment, Digest, Error, Ledger, Plan, Result, Skill, Tree, Undo, action, is_manifest_name};

use super::Trust;
use super::labels::{Level, Place};
use super::record::{TrustRecord, ref_name};
use super::standing::Standing;

impl Trust<'_> {
    /// Moves a live skill out of its root until it is approved. A blocked one stays blocked.
    pub async fn quarantine(&self, standing: &Standing) -> Result<Undo> {
        let level = if standing.level == Level::Blocked { Level::Blocked } else { Level::Quarantined };
        Ok(self.hold(standing, action::QUARANTINE, level))
    }

    /// Moves a live skill out of its root, and refuses whatever stands at its path from now on.
    pub async fn block(&self, standing: &Standing) -> Result<Undo> {
        Ok(self.hold(standing, action::BLOCK, Level::Blocked))
    }

    /// Turns a block into a quarantine. No file moves.
    pub fn unblock(&self, standing: &Standing) -> Result<Undo> {
        if standing.level != Level::Blocked {
            return Err(Error::Invalid(format!("{} is not blocked", standing.name())));
        }
        let record = TrustRecord { level: Level::Quarantined, ..standing.record.clone() };
        Ok(Undo::amend(self.set_record(standing, action::UNBLOCK, Some(record))))
    }

    /// Drops a draft.
    pub fn discard(&self, draft: &Standing) -> Result<Undo> {
        if draft.place != Place::Draft {
            return Err(Error::Invalid(format!("{} is not a draft", draft.name())));
        }
        Ok(Undo::amend(self.set_record(draft, action::DISCARD, None)))
    }

    /// Keeps the skill's files in the store, and removes them from its root if they are there.
    fn hold(&self, standing: &Standing, action: &str, level: Level) -> Undo {
        let tree_as_blob = self.ledger.list_of_files(&standing.root, &standing.tree);
        let record = TrustRecord { level, held: Some(Digest::of(&tree_as_blob)), ..standing.record.clone() };
        let in_root = if standing.place == Place::Live { standing.tree.clone() } else { Tree::new() };
        let change = self.set_record(standing, action, Some(record)).files(in_root, Tree::new());
        Undo::amend(standing.require_unchanged_in(change).with_blob(tree_as_blob))
    }

    fn set_record(&self, standing: &Standing, action: &str, record: Option<TrustRecord>) -> Amendment {
        let change = Amendment::new(action, &standing.root).about(&standing.id.path.to_lossy());
        change.set_ref(&self.state, &ref_name(&standing.id), record.as_ref().map(TrustRecord::to_ref))
    }
}

impl Level {
    /// The skills that `plan` brings back into their roots although they stay blocked or in quarantine.
    #[doc(hidden)]
    pub async fn kept_by(ledger: &Ledger, plan: &Plan) -> Result<Vec<(Skill, Self)>> {
        let arriving = skills_arriving_with(plan);
        if arriving.is_empty() {
            return Ok(Vec::new());
        }
        let state = ledger.state().await?;
        let mut kept = Vec::new();
        for skill in arriving {
            let name = ref_name(&skill);
            let ref_after_plan = match plan.refs.get(&name) {
                Some(planned) => planned.as_ref(),
                None => state.get_ref(&name),
            };
            let Some(record) = ref_after_plan.map(TrustRecord::from_ref) else { continue };
            if matches!(record.level, Self::Blocked | Self::Quarantined) {
                kept.push((skill, record.level));
            }
        }
        Ok(kept)
    }
}

/// Every new link or `SKILL.md` counts. Where a `SKILL.md` is replaced, another skill may be coming to that path.
fn skills_arriving_with(plan: &Plan) -> BTreeSet<Skill> {
    let mut arriving = BTreeSet::new();
    for step in plan.steps.iter().filter(|step| step.change.before != step.change.after) {
        let path = &step.change.path;
        let Some(node) = &step.change.after else { continue };
        if is_manifest_name(path.name()) {
            arriving.insert(Skill::live(&step.root, path.parent()));
        }
        if node.is_link() {
            arriving.insert(Skill::live(&step.root, path.clone()));
        }
    }
    arriving
}
