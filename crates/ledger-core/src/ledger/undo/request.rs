//! Resolves each kind of [`Undo`] to the one form that is planned and carried out.

use std::collections::{BTreeMap, BTreeSet};

use super::amendment::NewContents;
use super::scanned_roots::ScannedRoots;
use super::{Goal, Undo};
use crate::action::Meaning;
use crate::backend::Backup;
use crate::identity::{Lineage, Moves, Place, PlaceChange};
use crate::plan::follow::{OnObstacle, Target, follow};
use crate::plan::reversal::Reversal;
use crate::{
    Decision, Entry, Error, Ledger, NoMatch, Omission, OmissionReason, Origin, Ref, RelPath, Result, Roots, Tree,
    action,
};

/// All that an undo, a restore or an amendment asks for. Nothing after this knows which of them it was.
pub(super) struct Request {
    /// The action and origin of the entries to append.
    pub(super) action: String,
    pub(super) origin: Origin,
    /// The root and skill to name if only refs change.
    pub(super) subject: (String, String),
    /// What a plan calls a file that is simply written.
    pub(super) plain_write: Decision,
    /// The entries that a plan shows as taken back, newest first.
    pub(super) targets: Vec<Entry>,
    /// What the planner takes back, newest first.
    pub(super) reversals: Vec<Reversal>,
    pub(super) moves: Moves,
    pub(super) refs: BTreeMap<String, Option<Ref>>,
    /// A skill that must have exactly these files, and is recorded even if none of them changes.
    pub(super) required: Option<(Place, Tree)>,
    /// By root, files that are to be there afterwards, whether or not the change touches them.
    pub(super) wanted: Roots,
    pub(super) contents: NewContents,
    /// By root, the files that another writer's backups gave.
    pub(super) backups: BTreeMap<String, Backup>,
    pub(super) omissions: Vec<Omission>,
    pub(super) no_match: Option<NoMatch>,
}

impl Request {
    pub(super) fn new(action: &str, origin: &Origin) -> Self {
        Self {
            action: action.into(),
            origin: origin.clone(),
            subject: Default::default(),
            plain_write: Decision::Restore,
            targets: Vec::new(),
            reversals: Vec::new(),
            moves: Moves::default(),
            refs: BTreeMap::new(),
            required: None,
            wanted: Roots::new(),
            contents: NewContents::default(),
            backups: BTreeMap::new(),
            omissions: Vec::new(),
            no_match: None,
        }
    }

    /// By root, every path that must be known as it is now.
    pub(super) fn scopes(&self) -> BTreeMap<String, Vec<RelPath>> {
        let mut scopes = BTreeMap::<String, Vec<RelPath>>::new();
        for reversal in &self.reversals {
            scopes.entry(reversal.root.clone()).or_default().extend(reversal.scope());
        }
        if let Some((skill, _)) = &self.required {
            scopes.entry(skill.root.clone()).or_default().push(skill.path.clone());
        }
        for (root, files) in &self.wanted {
            scopes.entry(root.clone()).or_default().extend(files.iter().map(|(path, _)| path.clone()));
        }
        scopes
    }

    /// Fails if one of the user's `paths` chose nothing.
    pub(super) fn check_paths(&self, paths: &[RelPath]) -> Result<()> {
        let is_matched = |path: &&RelPath| self.reversals.iter().any(|reversal| reversal.matched_paths.contains(*path));
        let has_changes = self.targets.iter().any(|entry| entry.items().next().is_some());
        let Some(unmatched) = paths.iter().find(|path| has_changes && !is_matched(path)) else { return Ok(()) };
        let items = self.targets.iter().flat_map(Entry::items);
        let files = items.filter(|item| !item.node.as_ref().is_some_and(crate::Node::is_dir));
        let candidates: BTreeSet<_> = files.map(|item| crate::printable(&item.path).into_owned()).collect();
        Err(Error::NotFound {
            kind: "changed path",
            name: unmatched.to_string(),
            candidates: candidates.into_iter().collect(),
        })
    }
}

/// An entry to take back, with its `seq` or the one that it would get.
pub(super) struct NumberedEntry {
    pub(super) seq: Option<u64>,
    pub(super) entry: Entry,
}

impl From<Entry> for NumberedEntry {
    fn from(entry: Entry) -> Self {
        Self { seq: entry.seq, entry }
    }
}

impl Ledger {
    pub(super) async fn request(&self, scanned: &mut ScannedRoots<'_>, undo: &Undo) -> Result<Request> {
        let mut request = match &undo.goal {
            Goal::Entries(ids) => self.rollback(scanned, self.entries_named(ids).await?, undo).await?,
            Goal::Batch(id) => self.rollback(scanned, self.entries_of_batch(scanned.state, id).await?, undo).await?,
            Goal::Session(id) => {
                let is_a_hold = |entry: &Entry| entry.meaning() == Meaning::Hold;
                let (holds, entries): (Vec<_>, _) = self.entries_of_session(id).await?.into_iter().partition(is_a_hold);
                let mut request = self.rollback(scanned, entries, undo).await?;
                for hold in holds.iter().filter(|hold| is_in_force(hold, scanned)) {
                    let skill = hold.skill_folder().unwrap_or_else(RelPath::root);
                    request.omissions.push(Omission::new(OmissionReason::Held, &hold.root, &skill));
                    request.no_match = None;
                }
                request
            }
            Goal::DeletedSkill(name) => {
                let deletion = self.deletion_named(scanned, name).await?;
                self.restore(scanned, vec![deletion], undo, OnObstacle::Conflict).await?
            }
            Goal::LatestDeletions => {
                let unreadable = scanned.scan_all_roots().await?;
                let mut deletions = self.latest_deletions(scanned).await?;
                let no_match = deletions.is_empty().then_some(NoMatch::NoDeletions);
                deletions.retain(|deletion| scanned.disk(&deletion.entry.root).is_some());
                let mut request = self.restore(scanned, deletions, undo, OnObstacle::LeaveOut).await?;
                request.omissions.extend(unreadable);
                Request { no_match, ..request }
            }
            Goal::Rewind(rewind) => self.rewind(scanned, rewind, undo).await?,
            Goal::Amend(amendment) => {
                let mut request = amendment.request(scanned.state, undo)?;
                if request.action == action::PULL {
                    self.check_pulled_skills(scanned, &mut request, &amendment.from).await?;
                }
                request
            }
        };
        request.check_paths(&undo.options.paths)?;
        self.carry_holds_along(&mut request, scanned.state).await?;
        Ok(request)
    }

    /// Takes back `entries`, which are newest first, with the refs that they set.
    async fn rollback(&self, scanned: &ScannedRoots<'_>, mut entries: Vec<Entry>, undo: &Undo) -> Result<Request> {
        let mut request = Request::new(action::ROLLBACK, &undo.origin);
        if undo.options.only_deletions {
            entries.retain(Entry::only_deletes);
            request.no_match = entries.is_empty().then_some(NoMatch::NoneOnlyDeletes);
        }
        let entries = self.with_other_parts(entries).await?;
        let entries = self.fit_to_undo(entries.into_iter().map(NumberedEntry::from).collect())?;
        if entries.is_empty() {
            request.no_match.get_or_insert(NoMatch::NoChanges);
        }
        let on_obstacle = if undo.options.only_deletions { OnObstacle::LeaveOut } else { OnObstacle::Conflict };
        let lineage = self.lineage_of(scanned, &entries).await?;
        self.add_reversals(&mut request, scanned, entries, &lineage, undo, on_obstacle).await?;
        if undo.options.paths.is_empty() {
            self.take_back_refs(&mut request, scanned.state).await?;
        }
        Ok(request)
    }

    /// Takes back `deletions`, which are newest first. It changes no ref, and so no decision.
    async fn restore(
        &self,
        scanned: &ScannedRoots<'_>,
        deletions: Vec<NumberedEntry>,
        undo: &Undo,
        on_obstacle: OnObstacle,
    ) -> Result<Request> {
        let mut request = Request::new(action::RESTORE, &undo.origin);
        let mut deletions = self.fit_to_undo(deletions)?;
        let lineage = self.lineage_of(scanned, &deletions).await?;
        for deletion in &mut deletions {
            super::deletions::take_archived_copy(deletion, &lineage, scanned);
        }
        self.add_reversals(&mut request, scanned, deletions, &lineage, undo, on_obstacle).await?;
        Ok(request)
    }

    /// How the skills of `entries` have fared since the oldest of them, unrecorded changes included.
    async fn lineage_of(&self, scanned: &ScannedRoots<'_>, entries: &[NumberedEntry]) -> Result<Lineage> {
        let mut known: BTreeMap<u64, Entry> =
            scanned.numbered_unrecorded().map(|(seq, entry)| (seq, entry.clone())).collect();
        let mut places = Vec::new();
        let mut oldest = scanned.state.seq();
        for target in entries {
            let Some(seq) = followed_seq(target) else { continue };
            places.extend(PlaceChange::of(&target.entry).places().into_iter().cloned());
            known.insert(seq, target.entry.clone());
            oldest = oldest.min(seq);
        }
        Ok(self.lineage(&places, oldest, known).await?.with_gap(self.last_gap_after(scanned.state), scanned.state))
    }

    async fn add_reversals(
        &self,
        request: &mut Request,
        scanned: &ScannedRoots<'_>,
        mut entries: Vec<NumberedEntry>,
        lineage: &Lineage,
        undo: &Undo,
        on_obstacle: OnObstacle,
    ) -> Result<()> {
        request.backups = self.fill_from_backups(entries.iter_mut().map(|target| &mut target.entry).collect()).await?;
        let mut beside = self.database_parts_beside(scanned, &entries).await?;
        let mut targets = Vec::new();
        for target in entries {
            let beside = target.seq.and_then(|seq| beside.remove(&seq)).unwrap_or_default();
            targets.push(Target { seq: followed_seq(&target), entry: target.entry, beside });
        }
        let roots = self.tree.roots();
        // The state still has the skills of a root that is no longer tracked.
        let is_skill = |place: &Place| roots.contains(&place.root) && scanned.has_skill(place);
        let followed = follow(&targets, lineage, &is_skill, &undo.options, on_obstacle)?;
        if let Some(reversal) = followed.reversals.iter().find(|reversal| !roots.contains(&reversal.root)) {
            return Err(super::targets::untracked(&reversal.id, &reversal.root));
        }
        targets.retain(|target| target.seq.is_none_or(|seq| !followed.spared.contains(&seq)));
        request.targets = targets.into_iter().map(|target| target.entry).collect();
        if let Some(newest) = request.targets.first() {
            request.subject = (newest.root.clone(), newest.skill.clone());
        }
        request.reversals = followed.reversals;
        request.moves = followed.moves;
        request.omissions.extend(followed.omissions);
        Ok(())
    }
}

/// Another writer's rows are no part of the state, so one that adds or removes a skill says nothing of where it is.
/// And whoever asks for a replaced skill wants it at its place, whatever history guesses about its successor.
fn followed_seq(target: &NumberedEntry) -> Option<u64> {
    let is_followed = match PlaceChange::of(&target.entry) {
        PlaceChange::Stays(_) => target.entry.items().next().is_some(),
        _ => !target.entry.imported && target.entry.meaning() != Meaning::Replaced,
    };
    if is_followed { target.seq } else { None }
}

fn is_in_force(hold: &Entry, scanned: &ScannedRoots) -> bool {
    hold.refs.iter().all(|(name, value)| scanned.state.get_ref(name) == value.as_ref())
}
