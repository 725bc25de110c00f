//! One pass over the whole log that trusts no cache: its faults, and the blobs that it names.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use futures::TryStreamExt;

use super::Ledger;
use crate::backend::{BlobStoreExt, Line, Position};
use crate::plan::chain::{Break, Chain};
use crate::plan::retention::{LineInfo, compacted};
use crate::{Digest, Entry, Error, Item, Node, Ref, Result, State, limits, printable};

/// The kinds of [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultKind {
    /// A line that is not an entry.
    MalformedLine,
    /// Entries were edited, dropped or reordered.
    BrokenChain,
    /// The checkpoint cannot be read.
    DamagedCheckpoint,
    /// A blob that history names is not in the store.
    MissingBlob,
    /// A blob has other bytes than its name says, or cannot be read.
    CorruptBlob,
    /// A redacted blob is still in the store.
    UnfinishedRedaction,
}

/// Something wrong in a store.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What sort of fault.
    pub kind: FaultKind,
    /// Where it is.
    pub place: String,
    /// What is wrong there.
    pub problem: String,
    /// The blob that it is about, if it is about one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blob: Option<Digest>,
}

impl Fault {
    /// A fault that is about no blob.
    pub fn new(kind: FaultKind, place: &str, problem: String) -> Self {
        Self { kind, place: place.into(), problem, blob: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)
    }
}

/// A fault of the log itself.
pub(super) struct Damage {
    pub(super) fault: Fault,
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

/// The last mention of a blob.
pub(super) struct Use {
    pub(super) holds: Box<str>,
    /// The index of the line. For what no trim takes away, it is past the end.
    pub(super) line: usize,
    /// Whether an entry of this ledger, rather than history from elsewhere, names it.
    pub(super) own: bool,
    /// The last entry that names it. What a ref or an unchained row keeps never counts as synced.
    pub(super) seq: u64,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) state: State,
    pub(super) lines: Vec<LineInfo>,
    pub(super) malformed: Vec<Line>,
    /// What no repair has dealt with yet.
    pub(super) damage: Vec<Damage>,
    /// The losses among these very lines that a repair has recorded and no person has accepted.
    pub(super) unaccepted: Vec<Damage>,
    /// Trees of refs whose files cannot be known.
    pub(super) unreadable_lists: Vec<Fault>,
    pub(super) uses: BTreeMap<Digest, Use>,
    /// Secrets that stayed on another machine.
    pub(super) elsewhere: std::collections::BTreeSet<Digest>,
    /// The `seq` to note with each use.
    seq: u64,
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

    fn note(&mut self, digest: Digest, holds: &[u8], own: bool) {
        let own = own || self.uses.get(&digest).is_some_and(|earlier| earlier.own);
        let seq = self.uses.get(&digest).map_or(0, |earlier| earlier.seq).max(self.seq);
        self.uses.insert(digest, Use { holds: printable(holds).into(), line: self.lines.len(), own, seq });
    }

    fn note_items<'a>(&mut self, items: impl IntoIterator<Item = &'a Item>, own: bool) {
        for item in items {
            item.node.as_ref().and_then(Node::digest).inspect(|digest| self.note(*digest, &item.path, own));
        }
    }

    fn unreadable(&mut self, kind: FaultKind, place: String, problem: String, bytes: &Bytes) {
        let fault = Fault { kind, place, problem, blob: None };
        self.damage.push(Damage {
            fault,
            key: Digest::of(bytes),
            line: self.lines.len(),
            bytes: Some(bytes.clone()),
            implied: false,
            lost_after: (kind == FaultKind::DamagedCheckpoint).then_some(0),
        });
    }

    fn broken(&mut self, place: String, Break { key, problem, lost_after }: Break, implied: bool) {
        let fault = Fault { kind: FaultKind::BrokenChain, place, problem, blob: None };
        self.damage.push(Damage { fault, key, line: self.lines.len(), bytes: None, implied, lost_after });
    }
}

impl Ledger {
    pub(super) async fn survey(&self) -> Result<Survey> {
        loop {
            let checkpoint = self.log.checkpoint().await?;
            let survey = self.survey_from(checkpoint.as_ref()).await?;
            if self.log.checkpoint().await? == checkpoint {
                return Ok(survey);
            }
        }
    }

    async fn survey_from(&self, checkpoint: Option<&Bytes>) -> Result<Survey> {
        let (mut survey, mut state) = (Survey::default(), State::default());
        if let Some(bytes) = checkpoint {
            match State::from_checkpoint(bytes) {
                Err(Error::Damaged(problem)) => {
                    survey.unreadable(FaultKind::DamagedCheckpoint, "the checkpoint".into(), problem, bytes)
                }
                other => state = other?,
            }
        }
        // A checkpoint's trees carry no marks, and in a copy or a fork its secrets were never there.
        let items = state
            .trees()
            .flat_map(|(_, tree)| tree.to_items())
            .chain(state.deletions().flat_map(Entry::items).cloned());
        survey.elsewhere.extend(items.filter(|item| self.stays_local(item)).filter_map(|item| item.node?.digest()));
        let (trimmed, last_appended, mut chain) = (state.seq, self.last_appended(), Chain::after(&state));
        let mut after_damage = !survey.damage.is_empty();
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            // A line over the limit is no entry, and must not push real ones out of the log.
            let bytes = if line.bytes.len() > limits::LINE_BYTES { 0 } else { line.bytes.len() as u64 + 1 };
            let mut info = LineInfo { bytes, ..LineInfo::default() };
            match Entry::parse(&line.bytes) {
                Ok(entry) => {
                    let reclaimable_bytes =
                        compacted(&entry, &line.bytes).map_or(0, |slim| line.bytes.len() - slim.len()) as u64;
                    info = LineInfo { reclaimable_bytes, is_entry: true, seq: entry.seq, time: entry.time(), ..info };
                    survey.seq = entry.seq.unwrap_or(u64::MAX);
                    // An interrupted trim leaves lines that the checkpoint already covers.
                    info.is_covered = entry.seq.is_some_and(|seq| seq <= trimmed && state.seq <= trimmed);
                    survey.note_items(entry.items(), entry.is_folded() && !info.is_covered);
                    for (name, kept) in &entry.refs_before {
                        self.note_ref(&mut survey, name, kept.as_ref().unwrap_or(&Ref::default()), None).await;
                    }
                    let foreign_secrets = entry.items().filter(|item| item.local && entry.host != self.host);
                    survey.elsewhere.extend(foreign_secrets.filter_map(|item| item.node.as_ref()?.digest()));
                    if entry.seq.is_some() && !info.is_covered {
                        state.fold(&entry, &line.bytes);
                        if let Some(broken) = chain.follow(&entry, state.hash) {
                            survey.broken(self.log.locate(line.position), broken, after_damage);
                        }
                        after_damage = false;
                    }
                }
                Err(_) if line.bytes.trim_ascii().is_empty() => {}
                Err(cause) => {
                    let place = self.log.locate(line.position);
                    survey.unreadable(FaultKind::MalformedLine, place, format!("malformed line: {cause}"), &line.bytes);
                    survey.malformed.push(line);
                    after_damage = true;
                }
            }
            survey.lines.push(info);
        }
        for lost in self.detect_lost_end(last_appended, &state).await?.into_iter().chain(self.noted_lost_end()) {
            let problem =
                format!("seq {} is the last entry known to have been written, and it was edited or dropped", lost.seq);
            let broken = Break { key: lost.hash, problem, lost_after: Some(lost.log_ended_at) };
            survey.broken("the end of the log".into(), broken, after_damage || lost.is_cut_short);
        }
        for damage in std::mem::take(&mut survey.damage) {
            match state.damage_record(&damage.key) {
                None => survey.damage.push(damage),
                Some(record) if record.awaits_acceptance() => survey.unaccepted.push(damage),
                Some(_) => {}
            }
        }
        self.survey_state(&mut survey, &state).await;
        for digest in state.redacted() {
            survey.uses.remove(&digest);
        }
        Ok(Survey { state, ..survey })
    }

    /// Notes what outlives every trim: the trees, the deleted skills and the refs.
    async fn survey_state(&self, survey: &mut Survey, state: &State) {
        survey.seq = 0;
        for (path, node) in state.trees().flat_map(|(_, tree)| tree.iter()) {
            node.digest().inspect(|digest| survey.note(*digest, path.as_bytes(), true));
        }
        survey.note_items(state.deletions().flat_map(Entry::items), true);
        survey.seq = u64::MAX;
        for (name, kept) in state.refs.iter() {
            self.note_ref(survey, name, kept, Some(state)).await;
        }
    }

    /// With `state`, a tree that cannot be read is a fault. Without, the ref is one that has been replaced.
    async fn note_ref(&self, survey: &mut Survey, name: &str, kept: &Ref, state: Option<&State>) {
        let holds = format!("data of {}", printable(name));
        kept.blobs.iter().chain(&kept.trees).for_each(|digest| survey.note(*digest, holds.as_bytes(), true));
        for digest in kept.trees.iter().filter(|digest| state.is_none_or(|state| !state.is_redacted(digest))) {
            let list = self.blobs.get_bytes(digest, &holds).await.map_err(|error| error.to_string());
            match list.and_then(|list| serde_json::from_slice::<Vec<Item>>(&list).map_err(|cause| cause.to_string())) {
                Ok(items) => survey.note_items(&items, true),
                Err(problem) => survey.unreadable_lists.extend(state.map(|_| Fault {
                    kind: FaultKind::CorruptBlob,
                    place: holds.clone(),
                    problem,
                    blob: Some(*digest),
                })),
            }
        }
    }
}
