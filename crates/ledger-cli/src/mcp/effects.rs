//! Puts into words what a plan does to each skill as a whole.

use std::collections::BTreeSet;

use skledger::ChangePlan;
use skledger::front_end::{Fate, count};

use crate::ui::plan::name_of_place;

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

pub(super) struct ShownEffect {
    pub(super) kind: Kind,
    /// The name of a skill, or a path that lies in none. For a move it is `FROM to TO`.
    pub(super) subject: String,
    /// How many files go from a skill that stays.
    pub(super) removed_files: usize,
    pub(super) is_skill: bool,
}

impl ShownEffect {
    pub(super) fn line(&self) -> String {
        format!("{} {}{}", self.kind.verb(), self.subject, clause_on_removals(self.removed_files))
    }
}

/// `, removing 3 files`, or nothing.
pub(super) fn clause_on_removals(files: usize) -> String {
    if files == 0 { String::new() } else { format!(", removing {}", count(files, "file")) }
}

/// The weightiest comes first, since a list may be cut short.
pub(super) fn shown_effects(planned: &ChangePlan) -> Vec<ShownEffect> {
    let effects = planned.report.plan.effects();
    let places_of = |fate: Fate| -> BTreeSet<_> {
        effects.iter().filter(|effect| effect.fate == fate).map(|effect| (&effect.root, &effect.path)).collect()
    };
    let going = places_of(Fate::Goes);
    let coming = places_of(Fate::Comes);

    let mut shown = Vec::new();
    for effect in effects {
        let name = name_of_place(&planned.history, &effect.root, &effect.path);
        let place = (&effect.root, &effect.path);
        let (kind, subject, removed_files) = match &effect.fate {
            Fate::Goes if coming.contains(&place) => (Kind::Remove, format!("the present {name}"), 0),
            Fate::Goes => (Kind::Remove, name, 0),
            Fate::Comes if going.contains(&place) => (Kind::BringBack, format!("the earlier {name}"), 0),
            Fate::Comes => (Kind::BringBack, name, 0),
            Fate::Changes { removed_files } => (Kind::Change, name, *removed_files),
            Fate::Moves { root, path } => {
                (Kind::Move, format!("{name} to {}", name_of_place(&planned.history, root, path)), 0)
            }
        };
        shown.push(ShownEffect { kind, subject, removed_files, is_skill: effect.is_skill });
    }
    shown.sort_by_cached_key(|effect| {
        let is_a_loose_path = !effect.is_skill;
        let keeps_its_files = effect.removed_files == 0;
        (effect.kind, is_a_loose_path, keeps_its_files, effect.subject.clone())
    });
    shown
}
