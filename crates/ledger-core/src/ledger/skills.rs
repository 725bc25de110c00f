//! The skills of the tracked roots, under the names that people may use.

use super::Ledger;
use crate::{Result, Skill, State, Tree};

impl Ledger {
    /// The live and deleted skills of the roots that are tracked now.
    pub async fn skills(&self) -> Result<Vec<Skill>> {
        Ok(self.tracked_skills(&self.state().await?))
    }

    /// A skill that went to a root which is no longer tracked counts as deleted.
    pub(super) fn tracked_skills(&self, state: &State) -> Vec<Skill> {
        let roots = self.tree.roots();
        let mut skills = state.skills();
        for ((root, path), entry) in state.deleted.iter() {
            let destination = entry.left_for().and_then(|name| name.split_once(':'));
            if destination.is_some_and(|(other, _)| !roots.iter().any(|own| own == other)) {
                skills.push(Skill { deleted: true, ..Skill::live(root, path.clone()) });
            }
        }
        // A partial root holds no skills, though a file that was deleted from it comes back by name as they do.
        skills
            .retain(|skill| roots.contains(&skill.root) && (skill.deleted || !self.tree.rules(&skill.root).is_partial));
        skills.sort();
        skills
    }

    /// Every skill that can be named in these trees, each given with its root. Archived ones count as live.
    pub fn skills_in<'a>(&self, trees: impl IntoIterator<Item = (&'a String, &'a Tree)>) -> Vec<Skill> {
        let mut skills = Vec::new();
        for (root, tree) in trees {
            if !self.tree.rules(root).is_partial {
                skills.extend(Skill::nameable_in(root, tree));
            }
        }
        skills
    }
}
