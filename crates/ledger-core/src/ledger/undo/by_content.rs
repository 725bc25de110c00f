//! Tells by their contents which skill was which, for going back further than history knows every move.

use super::request::Request;
use super::rewind::{Ends, Rewind};
use super::view::View;
use crate::action::Meaning;
use crate::identity::{HeldElsewhere, Matcher, Move, Moves, Passage, Place};
use crate::plan::describe::Difference;
use crate::plan::reversal::Reversal;
use crate::{Entry, Ledger, Roots, Tree};

impl Ledger {
    /// Where history does not tell every move, compares the skills that come back with those that were held.
    pub(super) async fn find_held_by_content(&self, request: &mut Request, view: &View<'_>, goal: &Rewind) {
        let mut with_held = Roots::new();
        for root in self.tree.roots() {
            with_held.insert(root.clone(), view.tree(&root).clone());
        }
        // Another skill may have come to such a path since. The decision was not about that one.
        for (place, files) in self.held_files(view.state).await {
            if let Some(tree) = with_held.get_mut(&place.root) {
                tree.remove_within(&place.path);
                tree.add_all(&files);
            }
        }
        let no_files = Tree::new();
        let difference =
            |(root, now)| Difference::new(String::as_str(root), now, goal.then.get(root).unwrap_or(&no_files));
        let differences: Vec<_> = with_held.iter().map(difference).collect();
        for Move { from, to } in self.match_skills(Matcher::new(&differences, Moves::default())).await.pairs {
            let comes_back = |reversal: &Reversal| reversal.root == to.root && reversal.reaches_manifest_of(&to.path);
            if !super::holds::is_at(view.state, &from) || to.is_archived() {
                continue;
            }
            // A skill that was deleted at its place did not move from there. The held one is then a copy of it.
            if !was_deleted_at(&to, view) && request.reversals.iter().any(comes_back) {
                request.moves.held.push(HeldElsewhere { from, to, refs_set: None, still_out_by: None });
            }
        }
    }

    /// For a move that history does not tell of, because it was trimmed or the snapshot is from elsewhere.
    pub(super) async fn find_other_end_by_content(&self, ends: &mut Ends, view: &View<'_>, goal: &Rewind) {
        let tracked = goal.then.iter().filter(|(root, _)| view.disk(root).is_some());
        let differences: Vec<_> = tracked.map(|(root, then)| Difference::new(root, then, view.tree(root))).collect();
        let moves = self.match_skills(Matcher::new(&differences, Moves::default())).await;
        let mut pairs = moves.pairs.iter().filter(|pair| !moves.unsure.contains(&pair.from));
        if let Some(pair) = pairs.clone().find(|pair| Some(&pair.to) == ends.now.as_ref()) {
            *ends = Ends::of(Some(&pair.from), Some(&pair.to));
        } else if let Some(pair) = pairs.find(|pair| Some(&pair.from) == ends.then.as_ref()) {
            *ends = match &ends.now {
                // The skill went on record, so the one that looks like it is a copy.
                None if was_deleted_at(&pair.from, view) || super::holds::is_at(view.state, &pair.from) => return,
                None => Ends::of(Some(&pair.from), Some(&pair.to)),
                Some(now) if *now == pair.from => Ends { has_namesake_elsewhere: true, ..Ends::of(None, Some(now)) },
                Some(_) => return,
            };
        }
    }
}

/// Whether the last skill at `place` was deleted there, and did not move away.
fn was_deleted_at(place: &Place, view: &View) -> bool {
    let recorded = view.state.deleted.get(&place.root, &place.path);
    let deletes_it = |entry: &Entry| entry.only_deletes() && Passage::of(entry) == Passage::Leaves(place.clone());
    recorded.is_some_and(|entry| entry.only_deletes() || entry.meaning() == Meaning::Replaced)
        || view.drift.iter().any(deletes_it)
}
