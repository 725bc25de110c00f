//! Tells by their contents which skill was which, for going back further than history knows every move.

use std::collections::{BTreeMap, BTreeSet};

use super::goal::Rewind;
use super::holds::is_held_at;
use super::request::Request;
use super::rewind::ThenAndNow;
use super::scanned_roots::ScannedRoots;
use crate::action::Meaning;
use crate::difference::Difference;
use crate::identity::{HeldElsewhere, Lineage, Matcher, Move, Moves, Place, PlaceChange, Return};
use crate::plan::reversal::Reversal;
use crate::{Entry, Ledger, Node, Roots, Tree};

impl Ledger {
    /// History leads a skill back only as far as the trim or the gap, and before that its place may have been
    /// another skill's. Takes out of `moves` each skill that is nothing like the one that `goal` has there.
    /// Its block still goes along: it may only have been rewritten, and that must not lift a decision.
    pub(super) async fn drop_moves_of_unlike_skills(
        &self,
        moves: &mut Moves,
        scanned: &ScannedRoots<'_>,
        goal: &Rewind,
        lineage: &Lineage,
    ) {
        let mut doubted = BTreeSet::new();
        for Move { from: now, to: then } in &moves.pairs {
            if self.is_unlike_the_earlier(scanned.tree(&now.root), now, goal, then).await {
                doubted.insert(then.clone());
            }
        }
        let departures = lineage.skills().filter_map(|skill| lineage.now(skill).departure.as_ref());
        let departures: BTreeMap<_, _> = departures.map(|entry| (&entry.id, entry)).collect();
        for Return { from: last, to: then, departure } in &moves.returns {
            let Some(departure) = departures.get(departure) else { continue };
            if self.is_unlike_the_earlier(&files_taken_by(departure), last, goal, then).await {
                doubted.insert(then.clone());
            }
        }
        moves.pairs.retain(|pair| !doubted.contains(&pair.to));
        moves.returns.retain(|back| !doubted.contains(&back.to));
    }

    /// Whether the skill at `now` in `files` has little of the `SKILL.md` that `goal` has at `then`, or is not
    /// the same link. A shared support file may be a mere licence, and a text that cannot be read shows nothing.
    pub(super) async fn is_unlike_the_earlier(&self, files: &Tree, now: &Place, goal: &Rewind, then: &Place) -> bool {
        let Some(earlier) = goal.then.get(&then.root) else { return false };
        let old_node = earlier.get(&then.path);
        let new_node = files.get(&now.path);
        if old_node.is_some_and(Node::is_link) || new_node.is_some_and(Node::is_link) {
            return old_node != new_node;
        }
        let Some(new_path) = files.manifest_in(&now.path) else { return false };
        let (Some(old), Some(new)) = (earlier.manifest_digest(&then.path), files.digest_at(new_path)) else {
            return false;
        };
        if old == new {
            return false;
        }
        let Some(old_text) = self.wording(&old, None).await else { return false };
        let Some(new_text) = self.wording(&new, Some((&now.root, new_path))).await else { return false };
        !old_text.lives_on_in(&new_text)
    }

    /// The moves from `goal` to the present of which the contents leave no doubt.
    async fn moves_since(&self, goal: &Rewind, scanned: &ScannedRoots<'_>) -> Vec<Move> {
        let tracked = goal.then.iter().filter(|(root, _)| scanned.disk(root).is_some());
        let differences: Vec<_> = tracked.map(|(root, then)| Difference::new(root, then, scanned.tree(root))).collect();
        let Moves { mut pairs, unsure, .. } = self.match_skills(Matcher::new(&differences, Moves::default())).await;
        pairs.retain(|pair| !unsure.contains(&pair.from));
        pairs
    }

    /// Where history does not tell every move, compares the skills that come back with those that were held.
    pub(super) async fn find_held_by_content(&self, request: &mut Request, scanned: &ScannedRoots<'_>, goal: &Rewind) {
        let mut with_held = Roots::new();
        for root in self.tree.roots() {
            with_held.insert(root.clone(), scanned.tree(&root).clone());
        }
        // Another skill may have come to such a path since. The decision was not about that one.
        for (place, files) in self.held_files(scanned.state).await {
            if let Some(tree) = with_held.get_mut(&place.root) {
                tree.remove_within(&place.path);
                tree.add_all(&files);
            }
        }
        let no_files = Tree::new();
        let mut differences = Vec::new();
        for (root, now) in &with_held {
            differences.push(Difference::new(root, now, goal.then.get(root).unwrap_or(&no_files)));
        }
        let moves = self.match_skills(Matcher::new(&differences, Moves::default())).await;
        for Move { from, to } in moves.pairs {
            let comes_back = |reversal: &Reversal| reversal.root == to.root && reversal.reaches_manifest_of(&to.path);
            if !is_held_at(scanned.state, &from) || to.is_archived() {
                continue;
            }
            // A skill that was deleted at its place did not move from there. The held one is then a copy of it.
            if !was_deleted_at(&to, scanned) && request.reversals.iter().any(comes_back) {
                request.moves.held.push(HeldElsewhere {
                    from,
                    to,
                    hold: None,
                    is_still_out: false,
                    succeeded_at: None,
                });
            }
        }
    }

    /// For a move that history does not tell of, because it was trimmed or the snapshot is from elsewhere.
    pub(super) async fn match_then_and_now_by_content(
        &self,
        places: &mut ThenAndNow,
        scanned: &ScannedRoots<'_>,
        goal: &Rewind,
        lineage: &Lineage,
    ) {
        let pairs = self.moves_since(goal, scanned).await;
        if let Some(pair) = pairs.iter().find(|pair| Some(&pair.to) == places.now.as_ref()) {
            *places = ThenAndNow::of(Some(&pair.from), Some(&pair.to));
            return;
        }
        // If the skill did not exist yet, what matters is the one that had its place, unless history tells of its end.
        let place_then = match (&places.then, &places.now) {
            (Some(then), _) => Some(then),
            (None, Some(now)) if !self.has_known_end(now, goal, lineage).await => Some(now),
            (None, _) => None,
        };
        let Some(pair) = pairs.iter().find(|pair| Some(&pair.from) == place_then) else { return };
        match &places.now {
            // The skill was deleted or held at its place, so the one that looks like it is a copy.
            None if was_deleted_at(&pair.from, scanned) || is_held_at(scanned.state, &pair.from) => {}
            None => *places = ThenAndNow::of(Some(&pair.from), Some(&pair.to)),
            // The skill that had the place then has moved on, so the one that has it now is a later one.
            Some(now) if *now == pair.from => {
                *places = ThenAndNow { has_namesake_elsewhere: true, ..ThenAndNow::of(None, Some(now)) }
            }
            Some(_) => {}
        }
    }

    /// Whether history tells how the skill went that `goal` has at `place`. Past a trim, the one that went may be a later one.
    async fn has_known_end(&self, place: &Place, goal: &Rewind, lineage: &Lineage) -> bool {
        let Some(earlier) = goal.seq.and_then(|seq| lineage.occupant(place, seq)) else { return false };
        let last = lineage.now(earlier);
        let Some(departure) = &last.departure else { return false };
        !self.is_unlike_the_earlier(&files_taken_by(departure), &last.place, goal, place).await
    }
}

fn files_taken_by(departure: &Entry) -> Tree {
    let items = departure.before.iter().filter_map(|item| item.checked().ok());
    items.map(|(path, node)| (path, node.clone())).collect()
}

/// Whether the last skill at `place` was deleted there, and did not move away.
fn was_deleted_at(place: &Place, scanned: &ScannedRoots) -> bool {
    let recorded = scanned.state.deleted.get(&place.root, &place.path);
    let deletes_it =
        |entry: &Entry| entry.only_deletes() && PlaceChange::of(entry) == PlaceChange::Leaves(place.clone());
    recorded.is_some_and(|entry| entry.only_deletes() || entry.meaning() == Meaning::Replaced)
        || scanned.unrecorded.iter().any(deletes_it)
}
