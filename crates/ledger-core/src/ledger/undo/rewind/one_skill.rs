//! Takes one skill back to an earlier state, wherever it has moved since.

use std::collections::BTreeSet;

use super::{Rewinder, ThenAndNow};
use crate::identity::{Moves, Place, SkillId, Stage, Whereabouts};
use crate::ledger::undo::request::Request;
use crate::plan::reversal::Obstacle;
use crate::{Conflict, Error, Event, Omission, OmissionReason, RelPath, Result, Skill, Tree};

impl Rewinder<'_> {
    /// Where the skill called `name` was at the goal, and where it is now.
    pub(super) async fn find_skill(&self, name: &str) -> Result<ThenAndNow> {
        let Self { ledger, scanned, goal, .. } = self;
        let mut places = self.places_by_name(name)?;
        if let (Some(skill), Some(seq)) = (places.skill, goal.seq)
            && let Some(stage) = self.lineage.stage(skill, seq)
            && stage.is_present
            && !goal.then.contains_key(&stage.place.root)
        {
            let Place { root, path } = &stage.place;
            return Err(Error::Invalid(format!("{name} was {root}:{path} then, and that state leaves out its root")));
        }
        if !self.knows_every_move {
            ledger.match_then_and_now_by_content(&mut places, scanned, goal, self.lineage).await;
            let is_from_history = places.skill.is_some();
            if let (Some(then), Some(now)) = (&places.then, &places.now)
                && then != now
                && is_from_history
            {
                places.is_doubted = ledger.is_unlike_the_earlier(scanned.tree(&now.root), now, goal, then).await;
            }
        }
        if self.is_only_in_a_later_root(&places) && places.now.is_some() {
            return Err(Error::NotFound { kind: "skill", name: name.into(), candidates: Vec::new() });
        }
        Ok(places)
    }

    /// Where the skill was at the goal. If it did not exist yet, the place of a skill that had its name then, and is
    /// gone. Either may come with a warning.
    pub(super) fn place_to_read<'p>(&self, places: &'p ThenAndNow) -> Option<&'p Place> {
        let warn = |text: String| self.ledger.notify(Event::Warning(text));
        if let Some(then) = &places.then {
            if self.doubt_about_the_move(places).is_some() {
                warn(format!("it is a guess that the skill was {} then", then.name()));
            }
            return Some(then);
        }
        let now = places
            .now
            .as_ref()
            .filter(|now| self.goal.has_skill(now) && !self.was_name_of_a_live_skill(now, places))?;
        warn(format!("this is from another skill, which had the name {} then and is gone", now.path));
        Some(now)
    }

    /// Whether another skill had `place` at the goal, and lives on elsewhere.
    fn was_name_of_a_live_skill(&self, place: &Place, places: &ThenAndNow) -> bool {
        let lives_on = |other: SkillId| Some(other) != places.skill && self.lineage.now(other).is_present;
        let occupant_then = self.lineage.occupant(place, self.goal.seq.unwrap_or(0));
        places.has_namesake_elsewhere || (self.goal.has_skill(place) && occupant_then.is_some_and(lives_on))
    }

    /// Whether the skill did not exist at the goal, and is in none of the goal's roots now.
    fn is_only_in_a_later_root(&self, places: &ThenAndNow) -> bool {
        places.then.is_none() && !places.now.as_ref().is_some_and(|now| self.goal.then.contains_key(&now.root))
    }

    /// The skill that has `name` now, or else had it then, or else had it in between.
    fn places_by_name(&self, name: &str) -> Result<ThenAndNow> {
        let known = self.skills_then_or_now();
        match Skill::resolve(name, &known) {
            Ok(skill) => Ok(self.places_of(&skill)),
            Err(Error::Ambiguous { kind, name, candidates }) => {
                // One skill may answer to the name at both of its places, and one of a later root is not meant.
                let matching = known.iter().filter(|skill| candidates.contains(&skill.full_name()));
                let mut all: Vec<_> = matching.map(|skill| self.places_of(skill)).collect();
                all.retain(|places| !self.is_only_in_a_later_root(places));
                match all.split_first() {
                    Some((first, rest)) if rest.iter().all(|other| other == first) => Ok(first.clone()),
                    _ => Err(Error::Ambiguous { kind, name, candidates }),
                }
            }
            Err(not_found @ Error::NotFound { .. }) => {
                let in_between: Vec<_> =
                    self.lineage.places().map(|place| Skill::live(&place.root, place.path.clone())).collect();
                let Ok(skill) = Skill::resolve(name, &in_between) else { return Err(not_found) };
                let places = self.places_of(&skill);
                if places.then.is_some() || places.now.is_some() { Ok(places) } else { Err(not_found) }
            }
            Err(error) => Err(error),
        }
    }

    fn skills_then_or_now(&self) -> Vec<Skill> {
        let mut skills = BTreeSet::new();
        for root in self.ledger.tree.roots().iter().filter(|root| self.scanned.disk(root).is_some()) {
            let paths = self.tree_then(root).skills().into_iter().chain(self.scanned.tree(root).skills());
            skills.extend(paths.map(|path| Skill::live(root, path)));
        }
        skills.into_iter().collect()
    }

    fn tree_then(&self, root: &str) -> &Tree {
        static EMPTY: Tree = Tree::new();
        self.goal.then.get(root).unwrap_or(&EMPTY)
    }

    /// Follows the skill that is, or else was, at the place of `named`.
    fn places_of(&self, named: &Skill) -> ThenAndNow {
        let Self { scanned, goal, lineage, .. } = self;
        let place = &Place::of(named);
        let is_there_now = scanned.has_skill(place);
        let was_there_then = goal.has_skill(place);
        let skill = if is_there_now {
            lineage.occupant_now(place)
        } else if was_there_then && let Some(seq) = goal.seq {
            lineage.occupant(place, seq)
        } else {
            lineage.all_that_came(place).last()
        };
        let Some(skill) = skill else {
            let then = if was_there_then { Some(place) } else { None };
            let now = if is_there_now { Some(place) } else { None };
            return ThenAndNow::of(then, now);
        };

        let is_in_the_goal = |stage: &&Stage| stage.is_present && goal.has_skill(&stage.place);
        let then = match goal.seq {
            Some(seq) => lineage.stage(skill, seq).filter(is_in_the_goal),
            // The goal's moment is not known, so the skill's latest place that the goal has is taken.
            None => lineage.stages(skill).iter().rfind(is_in_the_goal),
        };
        let latest = lineage.now(skill);
        let now = if latest.is_present && scanned.has_skill(&latest.place) { Some(&latest.place) } else { None };
        ThenAndNow { skill: Some(skill), ..ThenAndNow::of(then.map(|stage| &stage.place), now) }
    }

    pub(super) async fn rewind_skill(&self, request: &mut Request, places: ThenAndNow) -> Result<()> {
        if let (None, Some(now)) = (&places.then, &places.now) {
            let note = if self.goal.has_skill(now) {
                format!("the present {} did not exist at that point; another skill had its name", now.path)
            } else {
                format!("history has no sign of {} at that point", now.path)
            };
            self.ledger.notify(Event::Note(note));
        }
        let conflict = self.add_reversals(request, &places)?.or(self.doubt_about_the_move(&places));
        if let Some(conflict) = conflict {
            for reversal in &mut request.reversals {
                reversal.obstacles.push(Obstacle::Refused(conflict));
            }
        }

        if self.options.paths.is_empty() {
            request.moves = self.moves_of_skill(request, places.skill);
        }
        if places.is_doubted {
            let Moves { pairs, unsure, .. } = &mut request.moves;
            unsure.extend(pairs.iter().map(|pair| pair.from.clone()));
        } else if !self.knows_every_move {
            self.ledger.drop_moves_of_unlike_skills(&mut request.moves, self.scanned, self.goal, self.lineage).await;
        }
        match &places.then {
            Some(then) if self.options.paths.is_empty() => self.rewind_linked_manifest(request, then),
            _ => Ok(()),
        }
    }

    /// If the `SKILL.md` of the skill at `then` was a link to a tracked file, that file goes back too.
    fn rewind_linked_manifest(&self, request: &mut Request, then: &Place) -> Result<()> {
        let skill = Skill::live(&then.root, then.path.clone());
        let linked = self.goal.then.get(&then.root).and_then(|tree| self.ledger.linked_manifest(&skill, tree));
        let Some((root, path)) = linked else { return Ok(()) };
        match self.goal.then.get(&root) {
            Some(earlier) if earlier.get(&path).is_some() && self.scanned.disk(&root).is_some() => {
                self.make_exactly(request, &Place { root, path }, earlier, &[])
            }
            _ => {
                request.omissions.push(Omission::new(OmissionReason::NotRecorded, &root, &path));
                Ok(())
            }
        }
    }

    fn doubt_about_the_move(&self, places: &ThenAndNow) -> Option<Conflict> {
        let has_moved = places.then.is_some() && places.now.is_some() && places.then != places.now;
        let seq = self.goal.seq.unwrap_or(0);
        let has_guesses = places.skill.is_some_and(|skill| self.lineage.guesses_after(skill, seq).next().is_some());
        if has_moved && (has_guesses || places.is_doubted) { Some(Conflict::Unsure) } else { None }
    }

    /// Adds what brings the skill back. Returns the conflict that all of that has, if another skill is in the way.
    fn add_reversals(&self, request: &mut Request, places: &ThenAndNow) -> Result<Option<Conflict>> {
        let aliases: Vec<_> = places.both().map(|place| place.path.clone()).collect();
        let now = places.now.as_ref().filter(|now| !self.is_out_of_reach(now));
        match (&places.then, now) {
            (Some(then), None) if self.is_out_of_reach(then) => {
                // A root that is tracked but unreadable has its omission already.
                if request.omissions.is_empty() {
                    request.omissions.push(Omission::new(OmissionReason::RootUntracked, &then.root, &RelPath::root()));
                }
            }
            (Some(then), Some(now)) if then != now => self.move_back(request, then, now, &aliases)?,
            (Some(place), _) => {
                self.make_exactly(request, place, self.tree_then(&place.root), &aliases)?;
                let is_a_category_now = !self.scanned.has_skill(place) && self.has_other_skills(place);
                if is_a_category_now {
                    return Ok(Some(Conflict::OtherSkill));
                }
            }
            (None, Some(place)) => {
                self.make_exactly(request, place, self.tree_then(&place.root), &aliases)?;
                // The name may have been another skill's. One that is deleted comes back; one that lives on is not
                // copied.
                if self.was_name_of_a_live_skill(place, places) {
                    return Ok(Some(Conflict::NameReused));
                }
            }
            (None, None) => {}
        }
        Ok(None)
    }

    /// Only a whole skill moves back, and never onto another. Otherwise it gets its old files where it is now.
    fn move_back(&self, request: &mut Request, then: &Place, now: &Place, aliases: &[RelPath]) -> Result<()> {
        let is_whole_skill = self.options.paths.is_empty();
        let is_old_place_free = !self.is_out_of_reach(then) && !self.has_other_skills(then);
        if is_whole_skill && is_old_place_free {
            let without_the_skill = folders_above(self.tree_then(&now.root), &now.path);
            self.make_exactly(request, now, &without_the_skill, aliases)?;
            return self.make_exactly(request, then, self.tree_then(&then.root), aliases);
        }
        let mut wanted = folders_above(self.scanned.tree(&now.root), &now.path);
        wanted.add_all(&self.tree_then(&then.root).relocated(&then.path, &now.path));
        self.make_exactly(request, now, &wanted, aliases)?;
        if is_whole_skill {
            request.omissions.push(Omission::at(now, OmissionReason::PlaceTaken));
        }
        Ok(())
    }

    /// Whether the root of `place` is untracked or unreadable.
    fn is_out_of_reach(&self, place: &Place) -> bool {
        self.scanned.disk(&place.root).is_none()
    }

    /// Whether there is a skill at `place`, or one below it that was not there then.
    fn has_other_skills(&self, place: &Place) -> bool {
        let tree = self.scanned.tree(&place.root);
        let is_new_skill = |path: &RelPath| tree.is_skill(path) && !self.goal.has_skill(&Place::new(&place.root, path));
        self.scanned.has_skill(place) || tree.below(&place.path).any(|(path, _)| is_new_skill(path))
    }

    /// How the skills change places as the reversals of one skill's rewind are carried out.
    fn moves_of_skill(&self, request: &Request, skill: Option<SkillId>) -> Moves {
        let lineage = self.lineage;
        let (Some(skill), Some(seq)) = (skill, self.goal.seq) else { return Moves::default() };
        // The last reversal is the one for the folder in which the skill ends up.
        let Some(last) = request.reversals.last() else { return Moves::default() };
        let Some(folder) = last.rewound_paths.first() else { return Moves::default() };
        let destination = Place::new(&last.root, folder);

        let start = Whereabouts::now(lineage, &|place| self.scanned.has_skill(place));
        let mut end = start.clone();
        let mut skills = vec![skill];
        if lineage.stage(skill, seq).is_some_and(|stage| stage.is_present) {
            end.set(skill, Some(destination));
        } else {
            // The skill did not exist yet, so it goes. A deleted one that had its place then comes back.
            end.set(skill, None);
            if let Some(namesake) = lineage.occupant(&destination, seq).filter(|other| start.place_of(*other).is_none())
            {
                end.set(namesake, Some(destination));
                skills.push(namesake);
            }
        }
        Moves::between(lineage, &start, &end, skills)
    }
}

/// What `tree` has above `path`, and nothing else.
fn folders_above(tree: &Tree, path: &RelPath) -> Tree {
    let mut above = tree.restrict(std::slice::from_ref(path));
    above.remove_within(path);
    above
}
