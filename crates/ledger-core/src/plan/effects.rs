//! What a plan does to each skill as a whole.
//!
//! The steps alone do not tell: by its paths, a move looks like a deletion, and a skill that gives way to another of its
//! name looks like an edit.

use std::collections::{BTreeMap, BTreeSet};

use crate::identity::{Move, Moves, Place};
use crate::skill::is_manifest_name;
use crate::{Change, Node, RelPath, Step, Tree};

/// What a plan does to one skill, or to one path that lies in none. A skill inside another has its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    /// The name of the root.
    pub root: String,
    /// Where it is now, or where it will be if it only comes.
    pub path: RelPath,
    /// False for a path that lies in no skill.
    pub is_skill: bool,
    /// What happens to it.
    pub fate: Fate,
}

/// What becomes of a skill or a path. A skill that moves and also changes has two fates, each in its own [`Effect`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is no more afterwards. A skill goes with its `SKILL.md`, even if its folder stays.
    Goes,
    /// It is the same skill afterwards, with other content or modes.
    Changes {
        /// How many of its files and links go.
        removed_files: usize,
    },
    /// It is the same skill afterwards, at another place.
    Moves {
        /// The root that it goes to.
        root: String,
        /// Its path there.
        path: RelPath,
    },
    /// It is not there now.
    Comes,
}

impl Effect {
    fn on_skill(place: &Place, fate: Fate) -> Self {
        Self { root: place.root.clone(), path: place.path.clone(), is_skill: true, fate }
    }
}

/// The part of one root that a plan concerns, on both sides of it.
struct RootSides {
    before: Tree,
    after: Tree,
    /// The skills of either side, with those inside others.
    skills: BTreeSet<RelPath>,
}

impl RootSides {
    fn innermost_skill(&self, path: &RelPath) -> Option<RelPath> {
        let outermost_first = [RelPath::root()].into_iter().chain(path.ancestors_and_self());
        outermost_first.filter(|folder| self.skills.contains(folder)).last()
    }

    /// Whether `change` is only a folder that comes or goes with what it holds.
    fn is_implied(&self, change: &Change) -> bool {
        let comes_or_goes = change.before.is_none() || change.after.is_none();
        let holds_anything = self.before.has_children(&change.path) || self.after.has_children(&change.path);
        change.is_of_a_folder() && comes_or_goes && holds_anything
    }
}

/// The roots that a plan changes, and the places that a skill leaves or arrives at.
struct Comparison<'a> {
    roots: BTreeMap<&'a str, RootSides>,
    departures: BTreeSet<Place>,
    arrivals: BTreeSet<Place>,
}

/// `tree_now` gives a root as the steps find it.
pub(crate) fn effects_of<'a>(steps: &'a [Step], moves: &Moves, tree_now: impl Fn(&str) -> &'a Tree) -> Vec<Effect> {
    let steps: Vec<_> = steps.iter().filter(|step| step.change.before != step.change.after).collect();
    let comparison = Comparison::of(&steps, moves, tree_now);
    let mut effects = comparison.effects_of_departures_and_arrivals(moves);
    effects.extend(comparison.effects_of_other_steps(&steps));
    effects
}

impl<'a> Comparison<'a> {
    fn of(steps: &[&'a Step], moves: &Moves, tree_now: impl Fn(&str) -> &'a Tree) -> Self {
        let mut changes_by_root = BTreeMap::<&str, Vec<&Change>>::new();
        for step in steps {
            changes_by_root.entry(&step.root).or_default().push(&step.change);
        }
        let mut comparison = Self { roots: BTreeMap::new(), departures: BTreeSet::new(), arrivals: BTreeSet::new() };
        for (root, changes) in changes_by_root {
            let before = part_concerned(tree_now(root), &changes);
            let mut after = before.clone();
            for change in changes {
                after.set(&change.path, change.after.clone());
            }
            let mut skills = skills_at_any_depth(&before);
            skills.extend(skills_at_any_depth(&after));
            for path in &skills {
                let place = Place::new(root, path);
                // Nothing is lost where a skill gives way to its exact copy.
                let has_the_same_files = before.within(path).eq(after.within(path));
                let is_replaced = moves.replaced.contains(&place) && !has_the_same_files;
                let is_there_before = before.could_be_skill(path);
                let is_there_after = after.could_be_skill(path);
                if is_there_before && (is_replaced || !is_there_after) {
                    comparison.departures.insert(place.clone());
                }
                if is_there_after && (is_replaced || !is_there_before) {
                    comparison.arrivals.insert(place);
                }
            }
            comparison.roots.insert(root, RootSides { before, after, skills });
        }
        comparison
    }

    /// A departure and an arrival are one move only if history is sure of that.
    fn effects_of_departures_and_arrivals(&self, moves: &Moves) -> Vec<Effect> {
        let mut effects = Vec::new();
        let mut going = self.departures.clone();
        let mut coming = self.arrivals.clone();
        for Move { from, to } in &moves.pairs {
            if moves.unsure.contains(from) || !going.contains(from) || !coming.contains(to) {
                continue;
            }
            let files_before = self.roots[from.root.as_str()].before.subtree(&from.path);
            let files_after = self.roots[to.root.as_str()].after.subtree(&to.path);
            going.remove(from);
            coming.remove(to);
            effects.push(Effect::on_skill(from, Fate::Moves { root: to.root.clone(), path: to.path.clone() }));
            // The skills inside it go along.
            for (inside, _) in files_before.iter().filter(|(inside, _)| files_after.could_be_skill(inside)) {
                going.remove(&Place::new(&from.root, &from.path.append(inside)));
                coming.remove(&Place::new(&to.root, &to.path.append(inside)));
            }
            let changes = files_before.diff(&files_after);
            if !changes.is_empty() {
                let removed_files = changes.iter().filter(|change| removes_a_file(change)).count();
                effects.push(Effect::on_skill(from, Fate::Changes { removed_files }));
            }
        }
        effects.extend(going.iter().map(|place| Effect::on_skill(place, Fate::Goes)));
        effects.extend(coming.iter().map(|place| Effect::on_skill(place, Fate::Comes)));
        effects
    }

    /// For the steps that are not part of a skill's departure or arrival.
    fn effects_of_other_steps(&self, steps: &[&Step]) -> Vec<Effect> {
        let mut effects = Vec::new();
        let mut removed_files_by_skill = BTreeMap::<Place, usize>::new();
        for Step { root, change, .. } in steps {
            let sides = &self.roots[root.as_str()];
            if sides.is_implied(change) {
                continue;
            }
            let Some(skill) = sides.innermost_skill(&change.path) else {
                let fate = match (&change.before, &change.after) {
                    (_, None) => Fate::Goes,
                    (None, _) => Fate::Comes,
                    _ if removes_a_file(change) => Fate::Goes,
                    _ => Fate::Changes { removed_files: 0 },
                };
                effects.push(Effect { root: root.clone(), path: change.path.clone(), is_skill: false, fate });
                continue;
            };
            let skill = Place::new(root, &skill);
            let old_is_explained = change.before.is_none() || self.departures.contains(&skill);
            let new_is_explained = change.after.is_none() || self.arrivals.contains(&skill);
            if !(old_is_explained && new_is_explained) {
                *removed_files_by_skill.entry(skill).or_default() += usize::from(removes_a_file(change));
            }
        }
        for (skill, removed_files) in removed_files_by_skill {
            effects.push(Effect::on_skill(&skill, Fate::Changes { removed_files }));
        }
        effects
    }
}

/// The changed paths with the skills that they lie in, so that the rest of a large root costs nothing.
fn part_concerned(tree: &Tree, changes: &[&Change]) -> Tree {
    // Whether a root with a `SKILL.md` of its own is one skill depends on all that it holds.
    if tree.holds_manifest(&RelPath::root()) {
        return tree.clone();
    }
    let mut paths = BTreeSet::new();
    for Change { path, .. } in changes {
        // A new `SKILL.md` makes a skill of all that its folder holds already.
        let own = if is_manifest_name(path.name()) { path.parent() } else { path.clone() };
        paths.insert(tree.outermost_skill(path).unwrap_or(own));
    }
    tree.restrict(&Vec::from_iter(paths))
}

fn skills_at_any_depth(tree: &Tree) -> BTreeSet<RelPath> {
    let mut skills = tree.skills();
    skills.extend(tree.inner_skills().into_keys());
    skills
}

/// Whether a file or a link goes, or gives way to a folder.
fn removes_a_file(change: &Change) -> bool {
    change.after.as_ref().is_none_or(Node::is_dir) && !change.is_of_a_folder()
}
