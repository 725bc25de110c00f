//! One sequence: a store, its roots, and the checks that hold for every command.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use futures::TryStreamExt;
use futures::executor::block_on;
use ledger_core::memory::ManualClock;
use ledger_core::{Actor, Digest, Entry, Error, Filter, Ledger, Origin, Record, State, Undo, Undone};
use ledger_fs::Store;
use ledger_review::{Level, Standing, Trust};
use serde_json::Value;

use super::locks::{self, Locked};
use super::picture::{self, Picture, Place, Skill, SkillId};
use super::since_release;
use super::syncing::Remote;

pub(super) const ROOTS: [&str; 2] = ["one", "two"];
pub(super) const SESSIONS: [&str; 3] = ["s1", "s2", "s3"];

pub(super) struct Run {
    scratch: tempfile::TempDir,
    pub(super) rng: Rng,
    pub(super) store: Store,
    clock: Arc<ManualClock>,
    /// Every other sequence is the work of one process.
    long_lived: Option<since_release::LongLived>,
    /// What was done, for a failure's report, and how each command ended, for the totals.
    pub(super) trace: Vec<String>,
    pub(super) outcomes: Vec<String>,
    /// Numbers the skills, the versions and the snapshots.
    counter: usize,
    /// Every content that was ever in a root.
    pub(super) texts: BTreeMap<Digest, String>,
    pub(super) redacted: BTreeSet<Digest>,
    pub(super) ever_held: BTreeSet<SkillId>,
    /// The roots as they were just after some entries, and in each snapshot.
    pub(super) moments: Vec<(Entry, Picture)>,
    pub(super) snapshots: Vec<(String, Picture)>,
    /// Whether the log has lost entries, to a trim or to damage, so that it no longer tells every move.
    pub(super) is_trimmed: bool,
    pub(super) is_damaged: bool,
    /// Locks refuse much, so only some sequences have any.
    pub(super) takes_locks: bool,
    /// From the first sync on.
    pub(super) remote: Option<Remote>,
}

/// All that a command may or may not change.
#[derive(Debug, PartialEq)]
pub(super) struct Facts {
    pub(super) picture: Picture,
    pub(super) blobs: BTreeSet<Digest>,
    log: Digest,
    /// The trust decisions by `root:path`, and each skill's level.
    pub(super) decisions: BTreeMap<String, Value>,
    levels: BTreeMap<String, Level>,
    /// The skills that last left their roots by a decision which is still in force, each with its `root:path`.
    pub(super) held: BTreeMap<SkillId, String>,
    pub(super) locked: Locked,
}

/// What a command is allowed besides what every command is.
#[derive(Default)]
pub(super) struct Leave {
    /// The `root:path` of each decision that it is asked to change.
    pub(super) decisions: BTreeSet<String>,
    pub(super) is_forced: bool,
    pub(super) may_change_locks: bool,
    /// It passes no gate, since it may put back what git did.
    pub(super) is_a_take_back: bool,
}

impl Run {
    pub(super) fn new(seed: u64) -> Self {
        // Durability is not what is tested here, so a disk in memory is as good and far quicker.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        // By this clock every blob is old enough to be collected.
        let clock = Arc::new(ManualClock::new("2200-01-01T00:00:00Z".parse().unwrap()));
        let mut store = Store::open_or_new(&scratch.path().join("store")).unwrap().with_environment(clock.clone());
        for root in ROOTS {
            fs::create_dir(scratch.path().join(root)).unwrap();
            store.edit(|config| config.add_root(&scratch.path().join(root), root)).unwrap();
        }
        since_release::set_adopted(&mut store, ROOTS[1], !seed.is_multiple_of(3));
        Self {
            scratch,
            rng: Rng::with_seed(seed),
            store,
            clock,
            long_lived: if seed % 2 == 1 { Some(Default::default()) } else { None },
            trace: Vec::new(),
            outcomes: Vec::new(),
            counter: 0,
            texts: BTreeMap::new(),
            redacted: BTreeSet::new(),
            ever_held: BTreeSet::new(),
            moments: Vec::new(),
            snapshots: Vec::new(),
            is_trimmed: false,
            is_damaged: false,
            takes_locks: seed % 5 < 2,
            remote: None,
        }
    }

    pub(super) fn keep_files(&mut self) -> PathBuf {
        self.scratch.disable_cleanup(true);
        self.scratch.path().into()
    }

    pub(super) fn next_number(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    pub(super) fn one_in(&mut self, times: usize) -> bool {
        self.rng.usize(..times) == 0
    }

    /// A new one each time, as each command opens its own.
    pub(super) fn ledger(&self) -> Ledger {
        self.clock.advance(Duration::from_secs(20));
        let ledger =
            self.store.ledger().unwrap().with_trim_limit(self.remote.as_ref().map_or(u64::MAX, Remote::synced_through));
        match &self.long_lived {
            Some(process) => process.adopt(ledger),
            None => ledger,
        }
    }

    pub(super) fn assert_state_is_current(&self) {
        let as_a_new_process_reads_it = block_on(self.store.ledger().unwrap().state()).unwrap();
        assert!(self.state() == as_a_new_process_reads_it, "a state was remembered for too long");
    }

    pub(super) fn state(&self) -> State {
        block_on(self.ledger().state()).unwrap()
    }

    /// Newest first.
    pub(super) fn history(&self) -> Vec<Entry> {
        block_on(async { self.ledger().history(Filter::default()).await?.try_collect().await }).unwrap()
    }

    /// The folder that has the roots and the store.
    pub(super) fn top(&self) -> &Path {
        self.scratch.path()
    }

    pub(super) fn folder(&self, place: &Place) -> PathBuf {
        self.scratch.path().join(&place.root).join(&place.folder)
    }

    pub(super) fn picture(&mut self) -> Picture {
        let picture = picture::take(self.scratch.path(), &ROOTS);
        for text in picture.values().flat_map(|skill| skill.files.values()) {
            self.texts.insert(Digest::of(text), text.clone());
        }
        picture
    }

    /// The roots as the ledger last recorded them.
    pub(super) fn recorded_picture(&self) -> Picture {
        let state = self.state();
        let mut files = Vec::new();
        for (root, tree) in state.trees() {
            for (path, digest) in tree.iter().filter_map(|(path, node)| Some((path, node.digest()?))) {
                let place = Place { root: root.into(), folder: path.parent().to_string() };
                files.push((place, String::from_utf8_lossy(path.name()).into(), self.texts[&digest].clone()));
            }
        }
        picture::of_files(files)
    }

    pub(super) fn facts(&mut self) -> Facts {
        let ledger = self.ledger();
        let blobs = block_on(ledger.blobs().list().map_ok(|blob| blob.digest).try_collect()).unwrap();
        let lines: Vec<_> =
            block_on(ledger.log().oldest_first(Default::default()).map_ok(|line| line.bytes).try_collect()).unwrap();
        let decisions = self.state().refs("trust/").map(|(name, kept)| (name.into(), kept.value.clone())).collect();
        let trust = block_on(Trust::load(&ledger)).unwrap();
        let levels = trust.all().iter().map(|standing| (standing.name(), standing.level)).collect();
        let picture = self.picture();
        let mut held = BTreeMap::new();
        for standing in trust.all().iter().filter(|standing| standing.place == ledger_review::Place::Held) {
            let id = self.skill_of(standing);
            if !picture.contains_key(&id) && self.last_left_by_a_hold(standing) {
                held.insert(id, standing.name());
            }
        }
        Facts { picture, blobs, log: Digest::of(lines.concat()), decisions, levels, held, locked: Locked::read(self) }
    }

    pub(super) fn skill_of(&self, standing: &Standing) -> SkillId {
        picture::owner(&self.texts[&standing.files().iter().find_map(|(_, node)| node.digest()).unwrap()])
    }

    fn last_left_by_a_hold(&self, standing: &Standing) -> bool {
        let state = self.state();
        let skill = state.skills().into_iter().find(|skill| skill.full_name() == standing.name());
        let deletion = skill.and_then(|skill| state.deletion(&skill));
        deletion.is_some_and(|entry| matches!(&*entry.action, "block" | "quarantine"))
    }

    pub(super) fn record(&mut self) {
        let session = self.rng.choice(SESSIONS).unwrap();
        self.trace.push(format!("record {session}"));
        let before = self.facts();
        let origin = match self.rng.usize(..6) {
            0 => Origin::new(Actor::Agent).session(session).with("uncertain", true),
            1 => Origin::new(Actor::Agent).session("child").with("parent_session_id", session),
            _ => Origin::new(Actor::Agent).session(session),
        };
        let recorded = block_on(self.ledger().record(&Record::new(origin))).unwrap();
        self.note_entries(&recorded.entries);
        assert!(recorded.failures.is_empty());
        assert_eq!(self.recorded_picture(), before.picture, "the record is not what is in the roots");
        let after = self.facts();
        // A root's first record is what makes its skills trusted.
        if !self.moments.is_empty() {
            self.check_decisions(&before, &after, &Leave::default());
        }
        self.moments.extend(recorded.entries.last().map(|last| (last.clone(), after.picture)));
    }

    fn note_entries(&mut self, entries: &[Entry]) {
        for entry in entries {
            let to = entry.moved_to.as_deref().unwrap_or_default();
            let more = Value::from(entry.extra.clone());
            self.trace.push(format!("    {} {} {}:{} {to} {more}", entry.id, entry.action, entry.root, entry.skill));
        }
    }

    /// Plans and carries out whatever `prepare` asks for, with the checks that hold for every command.
    /// Returns the roots before and after and the result, or the refusal.
    pub(super) fn command(
        &mut self,
        (kind, details): (&str, String),
        leave: &Leave,
        prepare: impl FnOnce(&Ledger) -> Result<Undo, Error>,
    ) -> Result<Done, Error> {
        self.trace.push(format!("{kind} {details}"));
        let before = self.facts();
        let ledger = self.ledger().with_gate(if leave.is_a_take_back { None } else { Some(locks::gate()) });
        let planned = prepare(&ledger).and_then(|undo| Ok((block_on(ledger.plan(&undo))?, undo)));
        assert_eq!(self.facts(), before, "a dry run changed something");
        let outcome = planned.and_then(|(plan, undo)| block_on(ledger.undo(&undo.expecting(plan.fingerprint()))));
        let after = self.facts();
        let undone = match outcome {
            Ok(undone) => undone,
            Err(error) => {
                self.trace.push(format!("    refused: {error}"));
                self.outcomes.push(format!("{kind}: refused"));
                assert_eq!(after, before, "a refusal changed something");
                assert!(is_a_refusal(&error), "it failed: {error}");
                return Err(error);
            }
        };
        self.note_entries(&undone.entries);
        self.outcomes.push(format!("{kind}: {}", if undone.plan.is_empty() { "nothing to do" } else { "done" }));
        self.check_decisions(&before, &after, leave);
        assert!(leave.may_change_locks || after.locked == before.locked, "a lock changed unasked");
        if !leave.is_a_take_back {
            after.locked.assert_kept(&before.locked, &before.picture, &after.picture);
        }
        assert!(after.blobs.is_superset(&before.blobs), "content lost: a blob is gone");
        let in_roots: BTreeSet<_> = after.picture.values().flat_map(|skill| skill.files.values()).collect();
        for skill in before.picture.values() {
            for (name, text) in &skill.files {
                let is_kept = in_roots.contains(text) || after.blobs.contains(&Digest::of(text));
                let was_named = leave.is_forced && since_release::names_the_loss(&undone.plan, &skill.place, name);
                assert!(
                    is_kept || was_named,
                    "content lost: {:?}/{name} is in no root and not in the store",
                    skill.place
                );
            }
        }
        assert!(after.blobs.is_disjoint(&self.redacted), "redacted content is stored again");
        // Where history has holes, the plan may not know which skill is which.
        if !self.is_trimmed && !self.is_damaged {
            since_release::assert_effects_are_true(&undone.plan, &before.picture, &after.picture);
        }
        Ok(Done { before: before.picture, after: after.picture, undone })
    }

    pub(super) fn check_decisions(&self, before: &Facts, after: &Facts, leave: &Leave) {
        for name in before.decisions.keys().chain(after.decisions.keys()) {
            // A block or a quarantine goes with its skill to another path.
            let has_arrived = |(id, skill): (&SkillId, &Skill)| {
                let has_moved = before.picture.get(id).is_none_or(|earlier| earlier.place != skill.place);
                skill.place.name() == *name && self.ever_held.contains(id) && has_moved
            };
            let is_carried = after.picture.iter().any(has_arrived) && after.levels.get(name) != Some(&Level::Trusted);
            if !leave.decisions.contains(name) && !is_carried {
                assert_eq!(after.decisions.get(name), before.decisions.get(name), "decision changed unasked: {name}");
            }
        }
        for (id, name) in before.held.iter().filter(|(_, name)| !leave.decisions.contains(*name)) {
            if let Some(level) = after.picture.get(id).and_then(|skill| after.levels.get(&skill.place.name())) {
                let is_kept = [Level::Blocked, before.levels[name]].contains(level);
                assert!(is_kept, "decision changed unasked: skill {id} was held at {name}, and is now {level}");
            }
        }
        for (id, skill) in &before.picture {
            let name = skill.place.name();
            if after.picture.get(id) == Some(skill) && !leave.decisions.contains(&name) {
                assert_eq!(
                    after.levels.get(&name),
                    before.levels.get(&name),
                    "decision changed unasked: level of {name}"
                );
            }
        }
    }
}

/// A command that was carried out.
pub(super) struct Done {
    pub(super) before: Picture,
    pub(super) after: Picture,
    pub(super) undone: Undone,
}

impl Done {
    /// Whether the result names something in one of `places` as not done.
    pub(super) fn names_as_left<'a>(&self, places: impl IntoIterator<Item = &'a Place>) -> bool {
        places.into_iter().any(|place| since_release::names_as_left(&self.undone.plan, place))
    }

    pub(super) fn names_anything_as_left(&self) -> bool {
        since_release::names_anything_as_left(&self.undone.plan)
    }

    #[track_caller]
    pub(super) fn assert_untouched_but(&self, is_meant: impl Fn(SkillId) -> bool) {
        for id in self.before.keys().chain(self.after.keys()).filter(|id| !is_meant(**id)) {
            assert_eq!(self.after.get(id), self.before.get(id), "wrong skill: {id} was not meant");
        }
    }
}

/// Nothing here breaks a disk or races, so any other error is a fault.
fn is_a_refusal(error: &Error) -> bool {
    matches!(
        error,
        Error::Conflict(_)
            | Error::Locked { .. }
            | Error::Redacted { .. }
            | Error::NotFound { .. }
            | Error::Ambiguous { .. }
            | Error::Invalid(_)
            | Error::Damaged(_)
    )
}
