//! Resolves going back to an earlier state, for all roots or for one skill wherever it has moved.

mod one_skill;

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::goal::{Rewind, Undo};
use super::holds::has_any_hold;
use super::request::Request;
use super::scanned_roots::ScannedRoots;
use crate::backend::Lookup;
use crate::identity::{Lineage, Moves, Place, Settled, SkillId, Whereabouts};
use crate::plan::restore::change_since;
use crate::plan::reversal::{Options, Reversal};
use crate::{Change, Error, Event, Ledger, Omission, OmissionReason, RelPath, Result, Roots, Skill, Tree, action};

/// Where one skill was and is. It may not have existed yet, or be gone.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct ThenAndNow {
    pub(super) then: Option<Place>,
    pub(super) now: Option<Place>,
    /// `None` if the places do not come from history.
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

    fn both(&self) -> impl Iterator<Item = &Place> {
        self.then.iter().chain(&self.now)
    }
}

impl Ledger {
    pub(super) async fn rewind_request(
        &self,
        scanned: &mut ScannedRoots<'_>,
        goal: &Rewind,
        undo: &Undo,
    ) -> Result<Request> {
        let mut unreadable_roots = scanned.scan_all_roots().await?;
        let tracked = self.tree.roots();
        if !goal.then.keys().any(|root| tracked.contains(root)) {
            let why = "no root was tracked at that point; history starts with the baseline entries";
            return Err(Error::Invalid(why.into()));
        }
        let lineage = self.whole_lineage(goal.seq.unwrap_or(0), scanned.unrecorded_by_seq()).await?;
        let knows_every_move = self.knows_every_move_since(goal, scanned).await;
        let (skill, options) = self.skill_to_rewind(scanned, goal, &undo.options);
        let rewinder = Rewinder { ledger: self, scanned, goal, lineage: &lineage, options: &options, knows_every_move };

        let mut request = Request::new(action::RESTORE, &undo.origin);
        match &skill {
            Some(name) => match rewinder.find_skill(name).await {
                Ok(places) => {
                    unreadable_roots.retain(|unreadable| places.both().any(|place| place.root == unreadable.root));
                    request.omissions = unreadable_roots;
                    rewinder.rewind_skill(&mut request, places).await?;
                }
                // The skill may well be in a root that cannot be opened.
                Err(Error::NotFound { .. }) if !unreadable_roots.is_empty() => request.omissions = unreadable_roots,
                Err(error) => return Err(error),
            },
            None => {
                unreadable_roots.retain(|unreadable| goal.then.contains_key(&unreadable.root));
                request.omissions = unreadable_roots;
                rewinder.rewind_roots(&mut request).await?;
            }
        }
        refuse_unknown_paths(&request, &options.paths)?;
        // The caller checks the user's own paths, which are those of an inner skill less its folder.
        for reversal in request.reversals.iter_mut().filter(|reversal| !reversal.matched_paths.is_empty()) {
            if skill != goal.skill {
                reversal.matched_paths.extend(undo.options.paths.iter().cloned());
            }
        }
        self.warn_of_gits_work_since(goal, &request, scanned).await?;
        if has_any_hold(scanned.state) && !knows_every_move {
            self.find_held_by_content(&mut request, scanned, goal).await;
        }
        Ok(request)
    }

    /// The root and the folder that the skill called `name` had in `then`, which is the state just after the entry
    /// `seq` if there is one. It is the folder whose files a rewind of that skill would bring back.
    #[doc(hidden)]
    pub async fn folder_then(&self, name: &str, then: Roots, seq: Option<u64>) -> Result<(String, RelPath)> {
        if then.is_empty() {
            return Err(Error::Invalid("nothing was tracked yet at that point".into()));
        }
        let state = self.state().await?;
        let mut scanned = ScannedRoots::new(self, &state);
        scanned.scan_all_roots().await?;
        let goal = &Rewind { then, skill: Some(name.into()), seq };
        let lineage = &self.whole_lineage(seq.unwrap_or(0), scanned.unrecorded_by_seq()).await?;
        let knows_every_move = self.knows_every_move_since(goal, &scanned).await;
        let (outer, options) = self.skill_to_rewind(&scanned, goal, &Options::default());
        let rewinder = Rewinder { ledger: self, scanned: &scanned, goal, lineage, options: &options, knows_every_move };
        let places = rewinder.find_skill(outer.as_deref().unwrap_or(name)).await?;
        let Some(place) = rewinder.place_to_read(&places) else {
            let mut problem = format!("{name} did not exist at that point");
            if places.now.as_ref().is_some_and(|now| goal.has_skill(now)) {
                problem += "; another skill had that name then, and has been renamed since";
            }
            return Err(Error::Invalid(problem));
        };
        let inner = options.paths.first().cloned().unwrap_or_else(RelPath::root);
        Ok((place.root.clone(), place.path.append(&inner)))
    }

    /// The name of the skill to rewind, and how. A link stands for the skill that it leads to. An inner skill
    /// is rewound as a path of its outer skill, which history can follow.
    fn skill_to_rewind(&self, scanned: &ScannedRoots, goal: &Rewind, options: &Options) -> (Option<String>, Options) {
        let unchanged = (goal.skill.clone(), options.clone());
        let Some(name) = &goal.skill else { return unchanged };
        let roots = self.tree.roots();
        let now = self.skills_in(roots.iter().map(|root| (root, scanned.tree(root))));
        let then = self.skills_in(&goal.then);
        let (named, among) = match Skill::resolve(name, &now) {
            Ok(named) => (named, &now),
            Err(Error::NotFound { .. }) => match Skill::resolve(name, &then) {
                Ok(named) => (named, &then),
                Err(_) => return unchanged,
            },
            Err(_) => return unchanged,
        };
        // Only `root:path` means a link itself.
        let skill = if named.full_name() == *name { &named } else { named.followed(among) };
        let Skill { root, path, inside: Some(outer), .. } = skill.clone() else {
            let has_links =
                among.iter().any(|other| other.leads_to.as_ref().is_some_and(|(root, path)| skill.is_at(root, path)));
            return if has_links { (Some(skill.full_name()), options.clone()) } else { unchanged };
        };
        let Some(inner) = path.relative_to(&outer) else { return unchanged };

        let mut paths = Vec::new();
        for given in &options.paths {
            paths.push(inner.append(&given.relative_to(&path).unwrap_or(given.clone())));
        }
        if paths.is_empty() {
            paths.push(inner);
        }
        (Some(Skill::live(&root, outer).full_name()), Options { paths, ..options.clone() })
    }

    /// A rewind gives exactly the earlier files, even if those are another branch's by now.
    async fn warn_of_gits_work_since(
        &self,
        goal: &Rewind,
        request: &Request,
        scanned: &ScannedRoots<'_>,
    ) -> Result<()> {
        let mut rewound = BTreeSet::new();
        for reversal in request.reversals.iter().filter(|reversal| self.tree.git_position(&reversal.root).is_some()) {
            rewound.extend(reversal.changes.iter().map(|change| (reversal.root.clone(), change.path.clone())));
        }
        let Some(seq) = goal.seq.filter(|_| !rewound.is_empty()) else { return Ok(()) };
        let unrecorded = stream::iter(scanned.unrecorded.iter().cloned().map(Ok));
        let mut entries = unrecorded.chain(self.entries(Lookup::All).map_ok(|(_, entry)| entry));
        while let Some(entry) = entries.try_next().await?.filter(|entry| entry.seq.is_none_or(|own| own > seq)) {
            let is_rewound = |change: Change| rewound.contains(&(entry.root.clone(), change.path));
            if entry.is_by_git() && entry.changes().into_iter().any(is_rewound) {
                self.notify(Event::Warning(format!(
                    "git has changed {} since then, so this also brings back files of another commit",
                    entry.root
                )));
                break;
            }
        }
        Ok(())
    }

    /// A checkpoint that cannot be read may stand for any number of trimmed entries.
    async fn knows_every_move_since(&self, goal: &Rewind, scanned: &ScannedRoots<'_>) -> bool {
        let (Some(seq), Ok(trimmed)) = (goal.seq, self.trimmed_through().await) else { return false };
        seq >= trimmed && !self.has_lost_entries_since(scanned.state, seq)
    }
}

/// All that working out one rewind needs.
struct Rewinder<'a> {
    ledger: &'a Ledger,
    scanned: &'a ScannedRoots<'a>,
    goal: &'a Rewind,
    lineage: &'a Lineage,
    options: &'a Options,
    /// Whether history has every move since the goal. If not, the skills' contents have to tell which is which.
    knows_every_move: bool,
}

impl Rewinder<'_> {
    async fn rewind_roots(&self, request: &mut Request) -> Result<()> {
        let tracked = self.ledger.tree.roots();
        for (root, then) in &self.goal.then {
            let whole_root = Place::new(root, &RelPath::root());
            if tracked.contains(root) && self.ledger.tree.has_vanished(root).await {
                if !then.is_empty() && self.options.paths.is_empty() {
                    request.omissions.push(Omission::at(&whole_root, OmissionReason::RootVanished));
                }
            } else if self.scanned.disk(root).is_some() {
                self.make_exactly(request, &whole_root, then, &[])?;
            } else if !tracked.contains(root) && then != self.scanned.tree(root) {
                request.omissions.push(Omission::at(&whole_root, OmissionReason::RootUntracked));
            }
        }
        if let Some(seq) = self.goal.seq
            && self.options.paths.is_empty()
        {
            request.moves = self.moves_back_to(seq);
            if self.knows_every_move {
                request.moves.settled = Settled::All;
            } else {
                self.ledger
                    .drop_moves_of_unlike_skills(&mut request.moves, self.scanned, self.goal, self.lineage)
                    .await;
                request.moves.leave_the_rest_to_contents();
            }
        }
        Ok(())
    }

    fn moves_back_to(&self, seq: u64) -> Moves {
        let Self { scanned, goal, lineage, .. } = self;
        let is_rewound = |place: &Place| goal.then.contains_key(&place.root) && scanned.disk(&place.root).is_some();
        // A skill that is now in another root stays there, so what comes back is a copy of it.
        let start = Whereabouts::now(lineage, &|place| is_rewound(place) && scanned.has_skill(place));
        let end = Whereabouts::at(lineage, seq, &|place| is_rewound(place) && goal.has_skill(place));
        Moves::between(lineage, &start, &end, lineage.skills())
    }

    /// Adds the reversal that makes `folder` exactly as `wanted` has it. `aliases` are the other folders of its
    /// skill, by which the user may name paths.
    fn make_exactly(&self, request: &mut Request, folder: &Place, wanted: &Tree, aliases: &[RelPath]) -> Result<()> {
        let now = self.scanned.tree(&folder.root);
        let entry = change_since(&folder.root, &folder.path, wanted, now);
        let mut reversal = Reversal::of(&entry, wanted.within(&folder.path).collect(), aliases, self.options)?;
        if self.options.paths.is_empty() {
            reversal.rewound_paths.push(folder.path.clone());
        }
        for given in self.options.paths_in(&folder.root) {
            for path in reversal.paths_meant_by(given, aliases) {
                let is_or_was_there = wanted.get(&path).is_some() || now.get(&path).is_some();
                if path.is_within(&folder.path) && is_or_was_there {
                    reversal.rewound_paths.push(path);
                    // A file that is named with its root and has not changed is no mistyped path, so it counts as matched.
                    if self.options.roots_of_paths.contains_key(given) {
                        reversal.matched_paths.insert(given.clone());
                    }
                }
            }
        }
        request.reversals.push(reversal);
        request.targets.push(entry);
        Ok(())
    }
}

/// Where nothing differs, a mistyped path would pass for one that is as it was.
fn refuse_unknown_paths(request: &Request, paths: &[RelPath]) -> Result<()> {
    let Some(first_path) = paths.first() else { return Ok(()) };
    let is_any_known = request.reversals.iter().any(|reversal| !reversal.rewound_paths.is_empty());
    if is_any_known || request.reversals.is_empty() {
        return Ok(());
    }
    // This error has suggestions, if there are any.
    request.check_paths(paths)?;
    Err(Error::NotFound { kind: "changed path", name: first_path.to_string(), candidates: Vec::new() })
}
