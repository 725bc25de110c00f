//! One pass over the whole log that trusts no cache: its faults, and the blobs that it names.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::TryStreamExt;

use super::audit::Link;
use super::gitignore::{RulesSeen, gitignores_in};
use super::unmarked::UnmarkedFiles;
use super::{Ledger, NamedBlobs};
use crate::backend::{BlobStoreExt, Line, Position};
use crate::loss::{DAMAGE, loss_name};
use crate::plan::chain::{Break, Chain};
use crate::plan::retention::LineInfo;
use crate::{Digest, Entry, Error, Fault, FaultKind, Item, Loss, Ref, Result, State, printable};

/// A fault of the log itself.
pub(super) struct Damage {
    pub(super) fault: Fault,
    /// Names this fault and no other, so that a repair can record it.
    pub(super) key: Digest,
    /// The index of the line at which it shows.
    pub(super) line: usize,
    /// What could not be read.
    pub(super) bytes: Option<Bytes>,
    /// A break that the malformed line before it explains is not reported again.
    pub(super) implied: bool,
    /// If entries are missing here, the `seq` before them.
    pub(super) lost_after: Option<u64>,
}

impl Damage {
    /// Whether entries of ours were lost or changed, rather than something else put among them.
    pub(super) fn is_loss(&self) -> bool {
        self.fault.kind != FaultKind::MalformedLine
    }
}

/// What history needs a blob for.
pub(super) struct BlobUse {
    /// What the blob holds, for messages: a path, or the data of a ref.
    pub(super) holds: Box<str>,
    /// Whether `holds` is a path.
    pub(super) is_a_file: bool,
    /// The index of the last line that names it. For what no trim takes away, it is past the end.
    pub(super) last_line: usize,
    /// Whether this ledger itself, rather than history from elsewhere, names it.
    pub(super) is_own: bool,
    /// The `seq` of the last entry that names it: 0 if only the state does, or [`NEVER_SYNCED`].
    last_seq: u64,
}

enum Holds<'a> {
    /// The file at this path.
    File(&'a [u8]),
    /// What a ref keeps, as a message would call it.
    Data(&'a str),
}

/// In place of a `seq`, for a ref or an unchained row. It is greater than that of any synced entry.
const NEVER_SYNCED: u64 = u64::MAX;

/// One mention of some blobs.
#[derive(Clone, Copy)]
struct Mention {
    is_own: bool,
    seq: u64,
}

/// All that one pass over the log finds.
#[derive(Default)]
pub(super) struct Survey {
    pub(super) state: State,
    /// The `seq` and the hash of the checkpoint.
    pub(super) start: (u64, Option<Digest>),
    pub(super) lines: Vec<LineInfo>,
    pub(super) links: Vec<Link>,
    pub(super) malformed: Vec<Line>,
    /// What no repair has dealt with yet.
    pub(super) damage: Vec<Damage>,
    /// The losses among these very lines that a repair has recorded and no person has accepted.
    pub(super) unaccepted: Vec<Damage>,
    /// Trees of refs whose files cannot be known.
    pub(super) unreadable_lists: Vec<Fault>,
    pub(super) uses: BTreeMap<Digest, BlobUse>,
    /// The lists that were read whole, and so need not be hashed again.
    pub(super) lists_read: BTreeSet<Digest>,
    /// Secrets that stayed on another machine.
    pub(super) elsewhere: BTreeSet<Digest>,
    /// Whether some of it was recorded by another machine, or may have been.
    pub(super) has_history_from_elsewhere: bool,
    pub(super) rules: RulesSeen,
    pub(super) files_without_a_mark: UnmarkedFiles,
    /// The setting `local_only` of the host that recorded this history, if its head tells that.
    pub(super) hosts_patterns: Vec<String>,
}

impl Survey {
    pub(super) fn log_faults(&self) -> impl Iterator<Item = &Fault> {
        self.damage.iter().filter(|damage| !damage.implied).map(|damage| &damage.fault)
    }

    /// The faults that hide which blobs are needed, until a repair.
    pub(super) fn blockers(&self) -> impl Iterator<Item = &Fault> {
        let is_all_implied = self.damage.iter().all(|damage| damage.implied);
        let damage = self.damage.iter().filter(move |damage| is_all_implied || !damage.implied);
        damage.map(|damage| &damage.fault).chain(&self.unreadable_lists)
    }

    pub(super) fn named_blobs(&self) -> NamedBlobs {
        let is_a_gap = |fault: &Fault| fault.kind == FaultKind::BrokenChain;
        let unrepaired_gaps = self.damage.iter().filter(|damage| is_a_gap(&damage.fault));
        let mut losses = Vec::new();
        for damage in unrepaired_gaps.chain(&self.unaccepted) {
            let Fault { place, problem, .. } = damage.fault.clone();
            losses.push(Loss { name: loss_name(&damage.key.to_string()), place, problem });
        }
        let unreadable = self.blockers().filter(|fault| !is_a_gap(fault)).cloned().collect();
        NamedBlobs { blobs: self.uses.keys().copied().collect(), unreadable, losses }
    }

    /// Whether history names the blob, and no entry after `seq` and no ref does.
    pub(super) fn is_needed_only_through(&self, digest: &Digest, seq: u64) -> bool {
        self.uses.get(digest).is_some_and(|used| used.last_seq <= seq)
    }

    fn note_blob(&mut self, digest: Digest, holds: Holds, mention: Mention) {
        let Mention { mut is_own, mut seq } = mention;
        if let Some(earlier) = self.uses.get(&digest) {
            is_own |= earlier.is_own;
            seq = seq.max(earlier.last_seq);
        }
        let is_a_file = matches!(holds, Holds::File(_));
        let holds = match holds {
            Holds::File(path) => printable(path).into(),
            Holds::Data(description) => description.into(),
        };
        self.uses.insert(digest, BlobUse { holds, is_a_file, last_line: self.lines.len(), is_own, last_seq: seq });
    }

    fn note_items<'a>(&mut self, items: impl IntoIterator<Item = &'a Item>, mention: Mention) {
        for item in items {
            if let Some(digest) = item.digest() {
                self.note_blob(digest, Holds::File(&item.path), mention);
            }
        }
    }

    /// Sorts out the damage that a repair has dealt with.
    fn leave_out_repaired_damage(&mut self, state: &State) {
        for damage in std::mem::take(&mut self.damage) {
            match state.damage_record(&damage.key) {
                None => self.damage.push(damage),
                Some(record) if record.awaits_acceptance() => self.unaccepted.push(damage),
                Some(_) => {}
            }
        }
    }

    fn note_unreadable(&mut self, kind: FaultKind, place: String, problem: String, bytes: &Bytes) {
        let fault = Fault { kind, place, problem, blob: None };
        self.damage.push(Damage {
            fault,
            key: Digest::of(bytes),
            line: self.lines.len(),
            bytes: Some(bytes.clone()),
            implied: false,
            // A checkpoint stands for every entry from the start.
            lost_after: if kind == FaultKind::DamagedCheckpoint { Some(0) } else { None },
        });
    }

    fn note_break(&mut self, place: String, Break { key, problem, lost_after }: Break, implied: bool) {
        let fault = Fault { kind: FaultKind::BrokenChain, place, problem, blob: None };
        self.damage.push(Damage { fault, key, line: self.lines.len(), bytes: None, implied, lost_after });
    }
}

impl Ledger {
    pub(super) async fn survey(&self) -> Result<Survey> {
        loop {
            let checkpoint = self.log.checkpoint().await?;
            let survey = self.survey_from(checkpoint.as_ref()).await?;
            // A trim in between would have taken away lines that this checkpoint does not cover.
            if self.log.checkpoint().await? == checkpoint {
                return Ok(survey);
            }
        }
    }

    async fn survey_from(&self, checkpoint: Option<&Bytes>) -> Result<Survey> {
        let mut survey = Survey::default();
        let mut state = self.survey_checkpoint(&mut survey, checkpoint)?;
        let trimmed_through = state.seq;
        survey.start = (state.seq, state.hash);
        survey.has_history_from_elsewhere = trimmed_through > 0;
        let last_appended = self.last_appended();
        let mut chain = Chain::after(&state);
        // Whether something unreadable has come since the last chained entry. It would explain a break.
        let mut follows_damage = !survey.damage.is_empty();

        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            let info = match Entry::parse(&line.bytes) {
                Ok(entry) => {
                    // An interrupted trim leaves lines that the checkpoint already covers.
                    let is_covered =
                        entry.seq.is_some_and(|seq| seq <= trimmed_through && state.seq <= trimmed_through);
                    self.survey_blobs_of(&mut survey, &entry, is_covered).await;
                    if entry.seq.is_some() && !is_covered {
                        state.fold(&entry, &line.bytes);
                        survey.rules.read_entry(&entry, state.tree(&entry.root), entry.host == self.host);
                        if entry.is_folded() {
                            survey.files_without_a_mark.read_entry(&entry);
                        }
                        if let (Some(seq), Some(hash)) = (entry.seq, state.hash) {
                            let prev = entry.prev.as_ref().and_then(|prev| prev.parse().ok());
                            survey.links.push(Link { seq, hash, prev, position: line.position });
                        }
                        if let Some(broken) = chain.follow(&entry, state.hash) {
                            survey.note_break(self.log.locate(line.position), broken, follows_damage);
                        }
                        follows_damage = false;
                    }
                    LineInfo { is_covered, ..LineInfo::of_entry(&entry, &line.bytes) }
                }
                Err(_) if line.bytes.trim_ascii().is_empty() => LineInfo::of_other_line(&line.bytes),
                Err(cause) => {
                    let place = self.log.locate(line.position);
                    survey.note_unreadable(
                        FaultKind::MalformedLine,
                        place,
                        format!("malformed line: {cause}"),
                        &line.bytes,
                    );
                    survey.malformed.push(line.clone());
                    follows_damage = true;
                    LineInfo::of_other_line(&line.bytes)
                }
            };
            survey.lines.push(info);
        }

        for lost in self.lost_ends(last_appended, &state).await? {
            let problem =
                format!("seq {} is the last entry known to have been written, and it was edited or dropped", lost.seq);
            let broken = Break { key: lost.hash, problem, lost_after: Some(lost.log_ended_at) };
            survey.note_break("the end of the log".into(), broken, follows_damage || lost.is_cut_short);
        }
        survey.leave_out_repaired_damage(&state);
        self.survey_state(&mut survey, &state).await;
        for digest in state.redacted() {
            survey.uses.remove(&digest);
        }
        Ok(Survey { state, ..survey })
    }

    /// The state that the log's lines start from. A damaged checkpoint gives an empty one.
    fn survey_checkpoint(&self, survey: &mut Survey, checkpoint: Option<&Bytes>) -> Result<State> {
        let Some(bytes) = checkpoint else { return Ok(State::default()) };
        let state = match State::from_checkpoint(bytes) {
            Ok(state) => state,
            Err(Error::Damaged(problem)) => {
                survey.note_unreadable(FaultKind::DamagedCheckpoint, "the checkpoint".into(), problem, bytes);
                return Ok(State::default());
            }
            Err(error) => return Err(error),
        };
        survey.rules.files.extend(state.trees().flat_map(|(_, tree)| gitignores_in(tree)));
        survey.files_without_a_mark.read_checkpoint(&state);
        for deletion in state.deletions() {
            survey.rules.read_items(&deletion.before);
        }
        // A checkpoint's trees do not mark secrets, and in a copy or a fork their contents were never there.
        let live_items = state.trees().flat_map(|(_, tree)| tree.to_items());
        let items = live_items.chain(state.deletions().flat_map(Entry::items).cloned());
        survey.elsewhere.extend(items.filter(|item| self.stays_local(item)).filter_map(|item| item.digest()));
        Ok(state)
    }

    async fn survey_blobs_of(&self, survey: &mut Survey, entry: &Entry, is_covered: bool) {
        let seq = entry.seq.unwrap_or(NEVER_SYNCED);
        survey.note_items(entry.items(), Mention { is_own: entry.is_folded() && !is_covered, seq });
        for (name, earlier) in &entry.refs_before {
            if let Some(earlier) = earlier {
                // This ref has been replaced, so a list of it that cannot be read does not hold up the collector.
                let _unreadable = self.survey_ref(survey, name, earlier, Mention { is_own: true, seq }, |_| true).await;
            }
        }
        survey.has_history_from_elsewhere |= entry.host != self.host;
        let foreign_secrets = entry.items().filter(|item| item.local && entry.host != self.host);
        survey.elsewhere.extend(foreign_secrets.filter_map(Item::digest));
    }

    /// Notes what outlives every trim: the trees, the deleted skills and the refs.
    async fn survey_state(&self, survey: &mut Survey, state: &State) {
        let by_the_state = Mention { is_own: true, seq: 0 };
        for (path, digest) in state.trees().flat_map(|(_, tree)| tree.files()) {
            survey.note_blob(digest, Holds::File(path.as_bytes()), by_the_state);
        }
        survey.note_items(state.deletions().flat_map(Entry::items), by_the_state);
        self.survey_local_roots_of_another_machine(survey, state).await;

        if survey.has_history_from_elsewhere {
            // What only a damaged line names may have been a secret.
            for (line, damage) in state.refs(DAMAGE) {
                let only_named_there = |blob: &&Digest| blob.to_string() != line && !survey.uses.contains_key(blob);
                survey.elsewhere.extend(Vec::from_iter(damage.blobs.iter().filter(only_named_there)));
            }
        }

        let by_a_ref = Mention { is_own: true, seq: NEVER_SYNCED };
        for (name, value) in state.refs.iter() {
            let unreadable = self.survey_ref(survey, name, value, by_a_ref, |list| !state.is_redacted(list)).await;
            survey.unreadable_lists.extend(unreadable);
        }
    }

    /// A trim drops the entries that mark these files as local, and the state still names them.
    async fn survey_local_roots_of_another_machine(&self, survey: &mut Survey, state: &State) {
        let tracked = self.tree.roots();
        let is_anothers = |root: &str| state.is_local_root(root) && !tracked.iter().any(|own| own == root);
        for (_, tree) in state.trees().filter(|(root, _)| is_anothers(root)) {
            survey.elsewhere.extend(tree.files().map(|(_, digest)| digest));
        }
        for deletion in state.deletions().filter(|deletion| is_anothers(&deletion.root)) {
            survey.elsewhere.extend(deletion.items().filter_map(Item::digest));
        }
        for (name, value) in state.refs.iter() {
            for list in &value.trees {
                if state.local_root_of_list(name, value, list).is_some_and(is_anothers) {
                    let items = self.read_list(list, name).await.unwrap_or_default();
                    survey.elsewhere.extend(items.iter().filter_map(Item::digest));
                }
            }
        }
    }

    /// Notes the blobs of a ref, and the files in those of its lists that `should_read` picks. Returns a fault for
    /// each list that cannot be read.
    async fn survey_ref(
        &self,
        survey: &mut Survey,
        name: &str,
        value: &Ref,
        mention: Mention,
        should_read: impl Fn(&Digest) -> bool,
    ) -> Vec<Fault> {
        let holds = format!("data of {}", printable(name));
        for digest in value.named_blobs() {
            survey.note_blob(*digest, Holds::Data(&holds), mention);
        }
        let mut unreadable = Vec::new();
        for list in &value.trees {
            if !should_read(list) {
                continue;
            }
            match self.read_list(list, &holds).await {
                Ok(items) => {
                    survey.lists_read.insert(*list);
                    survey.rules.read_items(&items);
                    survey.note_items(&items, mention);
                }
                Err(problem) => unreadable.push(Fault {
                    kind: FaultKind::CorruptBlob,
                    place: holds.clone(),
                    problem,
                    blob: Some(*list),
                }),
            }
        }
        unreadable
    }

    /// The items of a list of files, or what is wrong with it.
    async fn read_list(&self, list: &Digest, holds: &str) -> Result<Vec<Item>, String> {
        let json = self.blobs.get_bytes(list, holds).await.map_err(|error| error.to_string())?;
        serde_json::from_slice(&json).map_err(|cause| cause.to_string())
    }
}
