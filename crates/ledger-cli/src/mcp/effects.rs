//! What a plan does to each skill as a whole. By its paths alone, a move looks like a deletion.

use std::collections::BTreeMap;

use skledger::{Change, ChangePlan, Digest, Node};

use crate::ui::plan::listed_steps;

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

/// The changes in one skill, each with its path from the skill's folder. That of the folder itself is empty.
type ChangesInSkill<'a> = Vec<(String, &'a Change)>;
/// The paths of a skill that comes or goes, each with a digest of its content or its link's target.
type Contents = Vec<(String, Option<Digest>)>;

/// The weightiest comes first. A skill counts as moved only if the very same files go in one place and come in another.
pub(super) fn effects_of(planned: &ChangePlan) -> Vec<Effect> {
    let mut effects = Vec::new();
    let mut going = Vec::new();
    let mut coming = BTreeMap::<Contents, Vec<String>>::new();
    for (name, changes) in changes_by_skill(planned) {
        let manifest = changes.iter().find(|(path, change)| makes_it_a_skill(path, change));
        match manifest.map(|(_, change)| (&change.before, &change.after)) {
            Some((Some(_), None)) => going.push((name, contents_of(&changes))),
            Some((None, Some(_))) => coming.entry(contents_of(&changes)).or_default().push(name),
            _ => effects.push(Effect { kind: Kind::Change, subject: name }),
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

/// A path that lies in no skill stands for itself.
fn changes_by_skill(planned: &ChangePlan) -> BTreeMap<String, ChangesInSkill<'_>> {
    let plan = &planned.report.plan;
    let mut by_skill = BTreeMap::<String, ChangesInSkill>::new();
    for (step, _) in listed_steps(&planned.history, plan) {
        let path = step.change.path.to_string();
        let skill = plan.skill_of(step).map_or(path.clone(), |skill| skill.to_string());
        let inside = path.strip_prefix(&skill).unwrap_or(&path).trim_start_matches('/');
        by_skill.entry(planned.history.short_name(&step.root, &skill)).or_default().push((inside.into(), &step.change));
    }
    by_skill
}

/// That is its `SKILL.md`, or the link or lone file that is all there is of it.
fn makes_it_a_skill(path_inside: &str, change: &Change) -> bool {
    let is_a_folder = [&change.before, &change.after].into_iter().flatten().any(Node::is_dir);
    path_inside.eq_ignore_ascii_case("SKILL.md") || (path_inside.is_empty() && !is_a_folder)
}

fn contents_of(changes: &ChangesInSkill) -> Contents {
    let content = |change: &Change| match change.before.as_ref().or(change.after.as_ref())? {
        Node::Link { target } => Some(Digest::of(target)),
        other => other.digest(),
    };
    changes.iter().map(|(path, change)| (path.clone(), content(change))).collect()
}
