//! What a plan does to each skill as a whole. By its paths alone, a move looks like a deletion.

use std::collections::{BTreeMap, BTreeSet};

use skledger::front_end::is_manifest_name;
use skledger::{Change, ChangePlan, Digest, Node, RelPath};

use crate::ui::plan::{listed_steps, name_of_place};

/// In the order in which the user should hear of them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Remove,
    Change,
    Move,
    BringBack,
}

impl Kind {
    pub(super) fn verb(self) -> &'static str {
        match self {
            Self::Remove => "remove",
            Self::Change => "change",
            Self::Move => "move",
            Self::BringBack => "bring back",
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Effect {
    pub(super) kind: Kind,
    /// A skill, or a path that lies in none. For a move it is `FROM to TO`.
    pub(super) subject: String,
}

impl Effect {
    pub(super) fn line(&self) -> String {
        format!("{} {}", self.kind.verb(), self.subject)
    }
}

/// What a plan changes in one skill, or at one path that lies in none.
struct ChangedSkill<'a> {
    root: &'a str,
    path: RelPath,
    changes: Vec<&'a Change>,
}

/// The paths in a skill that comes or goes, each with a digest of its content or its link's target.
type Contents = Vec<(Vec<u8>, Option<Digest>)>;

impl ChangedSkill<'_> {
    /// Whether it is not there now, and nothing that is there is touched.
    fn only_comes(&self) -> bool {
        let makes_it_a_skill =
            |path: &RelPath| *path == self.path || (is_manifest_name(path.name()) && path.parent() == self.path);
        self.changes.iter().all(|change| change.before.is_none())
            && self.changes.iter().any(|change| makes_it_a_skill(&change.path))
    }

    fn contents(&self) -> Contents {
        let inside = |change: &Change| change.path.as_bytes()[self.path.as_bytes().len()..].to_vec();
        let content = |change: &Change| match change.before.as_ref().or(change.after.as_ref())? {
            Node::Link { target } => Some(Digest::of(target)),
            other => other.digest(),
        };
        self.changes.iter().map(|change| (inside(change), content(change))).collect()
    }
}

/// The weightiest comes first. A skill counts as moved only if the very same files go in one place and come in another.
pub(super) fn effects_of(planned: &ChangePlan) -> Vec<Effect> {
    let removals = planned.report.plan.steps.iter().filter(|step| step.change.after.is_none());
    let removed: BTreeSet<_> = removals.map(|step| (step.root.as_str(), &step.change.path)).collect();
    let mut effects = Vec::new();
    let mut going = Vec::new();
    let mut coming = BTreeMap::<Contents, Vec<String>>::new();
    for skill in changed_skills(planned) {
        let name = name_of_place(&planned.history, skill.root, &skill.path);
        if removed.contains(&(skill.root, &skill.path)) {
            going.push((name, skill.contents()));
        } else if skill.only_comes() {
            coming.entry(skill.contents()).or_default().push(name);
        } else {
            effects.push(Effect { kind: Kind::Change, subject: name });
            // A skill goes with its SKILL.md, also if it lies inside another or its folder stays.
            for change in skill.changes {
                if change.after.is_none() && is_manifest_name(change.path.name()) {
                    let subject = name_of_place(&planned.history, skill.root, &change.path);
                    effects.push(Effect { kind: Kind::Remove, subject });
                }
            }
        }
    }
    for (name, contents) in going {
        effects.push(match coming.get_mut(&contents).and_then(Vec::pop) {
            Some(new_name) => Effect { kind: Kind::Move, subject: format!("{name} to {new_name}") },
            None => Effect { kind: Kind::Remove, subject: name },
        });
    }
    effects.extend(coming.into_values().flatten().map(|subject| Effect { kind: Kind::BringBack, subject }));
    effects.sort();
    effects
}

fn changed_skills(planned: &ChangePlan) -> Vec<ChangedSkill<'_>> {
    let plan = &planned.report.plan;
    let mut by_skill = BTreeMap::<(&str, RelPath), Vec<&Change>>::new();
    for (step, _) in listed_steps(&planned.history, plan) {
        let skill = plan.skill_of(step).unwrap_or(step.change.path.clone());
        by_skill.entry((&step.root, skill)).or_default().push(&step.change);
    }
    by_skill.into_iter().map(|((root, path), changes)| ChangedSkill { root, path, changes }).collect()
}
