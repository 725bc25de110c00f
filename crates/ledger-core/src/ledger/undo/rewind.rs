//! Resolves going back to an earlier state, for all roots or for one skill wherever it has moved.

use std::collections::BTreeSet;

use super::Undo;
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use crate::identity::{Lineage, Moves, Place, Settled, SkillId, Whereabouts};
use crate::plan::restore::rewind;
use crate::plan::reversal::{Condition, Options, Reversal};
use crate::{
    Conflict, Entry, Error, Event, Ledger, Omission, OmissionReason, RelPath, Result, Roots, Skill, Tree, action,
};

#[derive(Clone, Debug)]
pub(super) struct Rewind {
    pub(super) then: Roots,
    pub(super) skill: Option<String>,
    /// The last entry that `then` includes, if it is a state of this ledger's.
    pub(super) seq: Option<u64>,
}

impl Rewind {
    fn has_skill(&self, place: &Place) -> bool {
        self.then.get(&place.root).is_some_and(|tree| tree.could_be_skill(&place.path))
    }
}

/// Where one skill was and is. It may not have existed yet, or be gone.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct ThenAndNow {
    pub(super) then: Option<Place>,
    pub(super) now: Option<Place>,
    pub(super) skill: Option<SkillId>,
    /// Whether the contents show that the skill which had this one's place then lives on elsewhere.
    pub(super) has_namesake_elsewhere: bool,
    /// Whether history leads from `now` back to `then`, and the contents suggest that those are two skills.
    pub(super) is_doubted: bool,
}

impl ThenAndNow {
    pub(super) fn of(then: Option<&Place>, now: Option<&Place>) -> Self {
        Self { then: then.cloned(), now: now.cloned(), skill: None, has_namesake_elsewhere: false, is_doubted: false }
    }

    fn places(&self) -> impl Iterator<Item = &Place> {
        self.then.iter().chain(&self.now)
    }
}

impl Ledger {
    pub(super) async fn rewind(&self, scanned: &mut ScannedRoots<'_>, goal: &Rewind, undo: &Undo) -> Result<Request> {
        let unreadable = scanned.scan_all_roots().await?;
        let tracked = self.tree.roots();
        if !goal.then.keys().any(|root| tracked.contains(root)) {
            let why = "no root was tracked at that point; history starts with the baseline entries";
            return Err(Error::Invalid(why.into()));
        }
        let unrecorded = scanned.numbered_unrecorded().map(|(seq, entry)| (seq, entry.clone())).collect();
        let lineage = self.whole_lineage(goal.seq.unwrap_or(0), unrecorded).await?;
        let knows_every_move = self.knows_every_move_since(goal, scanned).await;
        let mut request = Request::new(action::RESTORE, &undo.origin);
        match &goal.skill {
            Some(name) => match self.then_and_now_by_name(name, scanned, goal, &lineage, knows_every_move).await {
                Ok(ends) => {
                    let is_its_root = |root: &Omission| ends.places().any(|place| place.root == root.root);
                    request.omissions.extend(unreadable.into_iter().filter(is_its_root));
                    if let (None, Some(now)) = (&ends.then, &ends.now) {
                        self.notify(Event::Note(format!("history has no sign of {} at that point", now.path)));
                    }
                    let is_doubted = ends.is_doubted;
                    rewind_skill(&mut request, ends, scanned, goal, &lineage, &undo.options)?;
                    if is_doubted {
                        let Moves { pairs, unsure, .. } = &mut request.moves;
                        unsure.extend(pairs.iter().map(|pair| pair.from.clone()));
                    } else if !knows_every_move {
                        self.drop_newcomers(&mut request.moves, scanned, goal, &lineage).await;
                    }
                }
                // The skill may well be in a root that cannot be opened.
                Err(Error::NotFound { .. }) if !unreadable.is_empty() => request.omissions = unreadable,
                Err(error) => return Err(error),
            },
            None => {
                request.omissions.extend(unreadable.into_iter().filter(|root| goal.then.contains_key(&root.root)));
                self.rewind_roots(&mut request, scanned, goal, &lineage, knows_every_move, &undo.options).await?;
            }
        }
        refuse_unknown_paths(&request, &undo.options.paths)?;
        if super::holds::has_any(scanned.state) && !knows_every_move {
            self.find_held_by_content(&mut request, scanned, goal).await;
        }
        Ok(request)
    }

    async fn rewind_roots(
        &self,
        request: &mut Request,
        scanned: &ScannedRoots<'_>,
        goal: &Rewind,
        lineage: &Lineage,
        knows_every_move: bool,
        options: &Options,
    ) -> Result<()> {
        let tracked = self.tree.roots();
        for (root, then) in &goal.then {
            let whole = Place::new(root, &RelPath::root());
            if scanned.disk(root).is_some() {
                add_rewind(request, &whole, then, scanned, &[], options)?;
            } else if !tracked.contains(root) && then != scanned.tree(root) {
                request.omissions.push(Omission::at(&whole, OmissionReason::RootUntracked));
            }
        }
        if let Some(seq) = goal.seq
            && options.paths.is_empty()
        {
            request.moves = moves_back_to(seq, scanned, goal, lineage);
            if knows_every_move {
                request.moves.settled = Settled::All;
            } else {
                self.drop_newcomers(&mut request.moves, scanned, goal, lineage).await;
                request.moves.leave_the_rest_to_contents();
            }
        }
        Ok(())
    }

    /// A checkpoint that cannot be read may stand for any number of trimmed entries.
    async fn knows_every_move_since(&self, goal: &Rewind, scanned: &ScannedRoots<'_>) -> bool {
        let (Some(seq), Ok(trimmed)) = (goal.seq, self.trimmed_through().await) else { return false };
        seq >= trimmed && !self.has_lost_entries_since(scanned.state, seq)
    }

    /// The skill that has `name` now, or else had it then, or else had it in between.
    async fn then_and_now_by_name(
        &self,
        name: &str,
        scanned: &ScannedRoots<'_>,
        goal: &Rewind,
        lineage: &Lineage,
        knows_every_move: bool,
    ) -> Result<ThenAndNow> {
        let mut known = BTreeSet::new();
        for root in self.tree.roots().iter().filter(|root| scanned.disk(root).is_some()) {
            let earlier = goal.then.get(root).map(Tree::skills).unwrap_or_default();
            known.extend(earlier.into_iter().chain(scanned.tree(root).skills()).map(|path| Skill::live(root, path)));
        }
        let known = Vec::from_iter(known);
        let ends_of = |skill: &Skill| then_and_now_at(&Place::new(&skill.root, &skill.path), scanned, goal, lineage);
        let mut ends = match Skill::resolve(name, &known) {
            Err(Error::Ambiguous { kind, name, candidates }) => {
                // One skill may answer to the name at both of its places, and one of a later root is not meant.
                let mut all: Vec<_> =
                    known.iter().filter(|skill| candidates.contains(&skill.full_name())).map(ends_of).collect();
                all.retain(|ends| ends.then.is_some() || ends.now.iter().any(|now| goal.then.contains_key(&now.root)));
                match all.split_first() {
                    Some((first, rest)) if rest.iter().all(|other| other == first) => first.clone(),
                    _ => return Err(Error::Ambiguous { kind, name, candidates }),
                }
            }
            Err(unknown @ Error::NotFound { .. }) => {
                let former: Vec<_> =
                    lineage.places().map(|place| Skill::live(&place.root, place.path.clone())).collect();
                match Skill::resolve(name, &former).map(|skill| ends_of(&skill)) {
                    Ok(ends) if ends.places().next().is_some() => ends,
                    _ => return Err(unknown),
                }
            }
            skill => ends_of(&skill?),
        };
        if let (Some(skill), Some(seq)) = (ends.skill, goal.seq)
            && let Some(stage) = lineage.stage(skill, seq)
            && stage.is_present
            && !goal.then.contains_key(&stage.place.root)
        {
            let Place { root, path } = &stage.place;
            return Err(Error::Invalid(format!("{name} was {root}:{path} then, and that state leaves out its root")));
        }
        if !knows_every_move {
            self.find_other_end_by_content(&mut ends, scanned, goal).await;
            let is_from_history = ends.skill.is_some();
            if let (Some(then), Some(now)) = (&ends.then, &ends.now)
                && then != now
                && is_from_history
            {
                ends.is_doubted = self.is_unlike_the_earlier(scanned.tree(&now.root), now, goal, then).await;
            }
        }
        if let (None, Some(now)) = (&ends.then, &ends.now)
            && !goal.then.contains_key(&now.root)
        {
            return Err(Error::NotFound { kind: "skill", name: name.into(), candidates: Vec::new() });
        }
        Ok(ends)
    }
}

fn then_and_now_at(place: &Place, scanned: &ScannedRoots, goal: &Rewind, lineage: &Lineage) -> ThenAndNow {
    let is_there_now = scanned.has_skill(place);
    let skill = match goal.seq {
        _ if is_there_now => lineage.occupant_now(place),
        Some(seq) if goal.has_skill(place) => lineage.occupant(place, seq),
        _ => lineage.all_holders(place).last(),
    };
    let Some(skill) = skill else {
        return ThenAndNow::of(goal.has_skill(place).then_some(place), is_there_now.then_some(place));
    };
    let earlier = match goal.seq {
        Some(seq) => lineage.stage(skill, seq),
        // The moment is not known, so it is the skill's latest place that the earlier state has.
        None => lineage.stages(skill).iter().rfind(|stage| stage.is_present && goal.has_skill(&stage.place)),
    };
    let then = earlier.filter(|stage| stage.is_present && goal.has_skill(&stage.place));
    let now = Some(lineage.now(skill)).filter(|stage| stage.is_present && scanned.has_skill(&stage.place));
    ThenAndNow { skill: Some(skill), ..ThenAndNow::of(then.map(|stage| &stage.place), now.map(|stage| &stage.place)) }
}

fn rewind_skill(
    request: &mut Request,
    ends: ThenAndNow,
    scanned: &ScannedRoots,
    goal: &Rewind,
    lineage: &Lineage,
    options: &Options,
) -> Result<()> {
    static EMPTY: Tree = Tree::new();
    let earlier_tree = |place: &Place| goal.then.get(&place.root).unwrap_or(&EMPTY);
    let aliases: Vec<_> = ends.places().map(|place| place.path.clone()).collect();
    let seq = goal.seq.unwrap_or(0);
    let has_moved = ends.then.is_some() && ends.now.is_some() && ends.then != ends.now;
    let mut condition = None;
    let has_guesses = ends.skill.is_some_and(|skill| lineage.guesses_after(skill, seq).next().is_some());
    if has_moved && (has_guesses || ends.is_doubted) {
        condition = Some(Condition::Refused(Conflict::Unsure));
    }
    let now = ends.now.filter(|now| scanned.disk(&now.root).is_some());
    let is_out_of_reach = |place: &Place| scanned.disk(&place.root).is_none();
    let is_taken = |place: &Place| is_out_of_reach(place) || has_other_skills(place, scanned, goal);
    match (ends.then, now) {
        (Some(then), None) if is_out_of_reach(&then) => {
            if request.omissions.is_empty() {
                request.omissions.push(Omission::new(OmissionReason::RootUntracked, &then.root, &RelPath::root()));
            }
        }
        (Some(then), Some(now)) if then != now && (is_taken(&then) || !options.paths.is_empty()) => {
            // Only whole skills move back, and never onto another.
            let mut wanted = scanned.tree(&now.root).restrict(std::slice::from_ref(&now.path));
            wanted.remove_within(&now.path);
            wanted.add_all(&earlier_tree(&then).relocated(&then.path, &now.path));
            add_rewind(request, &now, &wanted, scanned, &aliases, options)?;
            if options.paths.is_empty() {
                request.omissions.push(Omission::at(&now, OmissionReason::PlaceTaken));
            }
        }
        (Some(then), Some(now)) if then != now => {
            let mut without_it = earlier_tree(&now).restrict(std::slice::from_ref(&now.path));
            without_it.remove_within(&now.path);
            add_rewind(request, &now, &without_it, scanned, &aliases, options)?;
            add_rewind(request, &then, earlier_tree(&then), scanned, &aliases, options)?;
        }
        (Some(place), _) => {
            // The name is that of a category now.
            if !scanned.has_skill(&place) && has_other_skills(&place, scanned, goal) {
                condition = Some(Condition::Refused(Conflict::OtherSkill));
            }
            add_rewind(request, &place, earlier_tree(&place), scanned, &aliases, options)?;
        }
        (None, Some(place)) => {
            // The name may have been another skill's. One that is deleted comes back; one that lives on is not copied.
            let lives_on = |other: SkillId| Some(other) != ends.skill && lineage.now(other).is_present;
            let was_anothers = goal.has_skill(&place) && lineage.occupant(&place, seq).is_some_and(lives_on);
            if was_anothers || ends.has_namesake_elsewhere {
                condition = Some(Condition::Refused(Conflict::NameReused));
            }
            add_rewind(request, &place, earlier_tree(&place), scanned, &aliases, options)?;
        }
        (None, None) => {}
    }
    for reversal in &mut request.reversals {
        reversal.conditions.extend(condition.clone());
    }
    if options.paths.is_empty() {
        request.moves = moves_of_skill(request, ends.skill, scanned, goal, lineage);
    }
    Ok(())
}

/// Whether there is a skill at `place`, or one below it that was not there then.
fn has_other_skills(place: &Place, scanned: &ScannedRoots, goal: &Rewind) -> bool {
    let tree = scanned.tree(&place.root);
    let is_new_skill = |path: &RelPath| tree.is_skill(path) && !goal.has_skill(&Place::new(&place.root, path));
    scanned.has_skill(place) || tree.below(&place.path).any(|(path, _)| is_new_skill(path))
}

/// How the skills change places as the reversals of one skill's rewind are carried out.
fn moves_of_skill(
    request: &Request,
    skill: Option<SkillId>,
    scanned: &ScannedRoots,
    goal: &Rewind,
    lineage: &Lineage,
) -> Moves {
    let (Some(skill), Some(seq), Some(last)) = (skill, goal.seq, request.reversals.last()) else {
        return Moves::default();
    };
    let Some(path) = last.exact_paths.first() else { return Moves::default() };
    let place = Place::new(&last.root, path);
    let start = Whereabouts::now(lineage, &|place| scanned.has_skill(place));
    let mut end = start.clone();
    let mut skills = vec![skill];
    if lineage.stage(skill, seq).is_some_and(|stage| stage.is_present) {
        end.set(skill, Some(place));
    } else {
        end.set(skill, None);
        if let Some(namesake) = lineage.occupant(&place, seq).filter(|other| start.place_of(*other).is_none()) {
            end.set(namesake, Some(place));
            skills.push(namesake);
        }
    }
    Moves::between(lineage, &start, &end, skills)
}

fn moves_back_to(seq: u64, scanned: &ScannedRoots, goal: &Rewind, lineage: &Lineage) -> Moves {
    let is_rewound = |place: &Place| goal.then.contains_key(&place.root) && scanned.disk(&place.root).is_some();
    // A skill that is now in another root stays there, so what comes back is a copy of it.
    let start = Whereabouts::now(lineage, &|place| is_rewound(place) && scanned.has_skill(place));
    let end = Whereabouts::at(lineage, seq, &|place| is_rewound(place) && goal.has_skill(place));
    Moves::between(lineage, &start, &end, lineage.skills())
}

/// Asks for `part` to be exactly as `wanted` has it.
fn add_rewind(
    request: &mut Request,
    part: &Place,
    wanted: &Tree,
    scanned: &ScannedRoots,
    aliases: &[RelPath],
    options: &Options,
) -> Result<()> {
    let entry: Entry = rewind(&part.root, &part.path, wanted, scanned.tree(&part.root));
    let mut reversal = Reversal::of(&entry, wanted.within(&part.path).collect(), aliases, options)?;
    if options.paths.is_empty() {
        reversal.exact_paths.push(part.path.clone());
    }
    for path in &options.paths {
        let meanings = reversal.paths_meant_by(path, aliases);
        let exists = |meaning: &&RelPath| wanted.get(meaning).or(scanned.tree(&part.root).get(meaning)).is_some();
        reversal
            .exact_paths
            .extend(meanings.iter().filter(|meaning| meaning.is_within(&part.path)).filter(exists).cloned());
    }
    request.reversals.push(reversal);
    request.targets.push(entry);
    Ok(())
}

/// Where nothing differs, a mistyped path would pass for one that is as it was.
fn refuse_unknown_paths(request: &Request, paths: &[RelPath]) -> Result<()> {
    match paths.first() {
        Some(path)
            if !request.reversals.is_empty()
                && request.reversals.iter().all(|reversal| reversal.exact_paths.is_empty()) =>
        {
            request.check_paths(paths)?;
            Err(Error::NotFound { kind: "changed path", name: path.to_string(), candidates: Vec::new() })
        }
        _ => Ok(()),
    }
}
