//! One pass over the whole log that trusts no cache: its faults, and the blobs that it names.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use futures::TryStreamExt;

use super::Ledger;
use crate::backend::{BlobStoreExt, Line, Position};
use crate::plan::chain::Chain;
use crate::{Digest, Entry, Error, Item, Node, Result, State, printable};

/// Under this prefix, a ref records each fault of the log that a repair has accepted.
pub(super) const ACCEPTED: &str = "damage/";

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
    /// A break that the malformed line before it explains is not reported again.
    pub(super) implied: bool,
}

/// The last mention of a blob.
pub(super) struct Use {
    pub(super) holds: Box<str>,
    /// Whether an entry of this ledger, rather than history from elsewhere, names it.
    pub(super) own: bool,
}

pub(super) struct Survey {
    pub(super) state: State,
    pub(super) entries: usize,
    /// What no repair has accepted yet.
    pub(super) damage: Vec<Damage>,
    pub(super) uses: BTreeMap<Digest, Use>,
}

impl Survey {
    fn note<'a>(&mut self, items: impl Iterator<Item = (&'a [u8], Option<&'a Node>)>, own: bool) {
        for (path, digest) in items.filter_map(|(path, node)| Some((path, node?.digest()?))) {
            let own = own || self.uses.get(&digest).is_some_and(|earlier| earlier.own);
            self.uses.insert(digest, Use { holds: printable(path).into(), own });
        }
    }

    fn note_items<'a>(&mut self, items: impl IntoIterator<Item = &'a Item>, own: bool) {
        self.note(items.into_iter().map(|item| (&*item.path, item.node.as_ref())), own);
    }

    fn damaged(&mut self, kind: FaultKind, place: String, problem: String, key: Digest, implied: bool) {
        self.damage.push(Damage { fault: Fault { kind, place, problem }, key, implied });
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
        let mut survey = Survey { state: State::default(), entries: 0, damage: Vec::new(), uses: BTreeMap::new() };
        if let Some(bytes) = checkpoint {
            match State::from_checkpoint(bytes) {
                Err(Error::Damaged(problem)) => {
                    survey.damaged(
                        FaultKind::DamagedCheckpoint,
                        "checkpoint".into(),
                        problem,
                        Digest::of(bytes),
                        false,
                    );
                }
                other => survey.state = other?,
            }
        }
        let (trimmed, witness) = (survey.state.seq, self.last_appended());
        let mut chain = Chain::after(&survey.state);
        let mut after_damage = !survey.damage.is_empty();
        let mut lines = self.log.oldest_first(Position::default());
        while let Some(line) = lines.try_next().await? {
            let Some(entry) = self.survey_line(&mut survey, &line) else {
                after_damage |= !line.bytes.trim_ascii().is_empty();
                continue;
            };
            // An interrupted trim leaves lines that the checkpoint already covers.
            if entry.seq.is_none_or(|seq| seq <= trimmed && survey.state.seq == trimmed) {
                continue;
            }
            if let Some(broken) = chain.follow(&entry, &line.bytes) {
                survey.damaged(
                    FaultKind::BrokenChain,
                    self.log.locate(line.position),
                    broken.problem,
                    broken.key,
                    after_damage,
                );
            }
            after_damage = false;
            survey.state.fold(&entry, &line.bytes);
        }
        if let Some((seq, hash)) =
            witness.filter(|(seq, hash)| *seq >= survey.state.seq && Some(*hash) != survey.state.hash)
            && !after_damage
            && self.log.torn_tail().await?.is_none()
        {
            let problem = format!("seq {seq} was the last entry written, and it was edited or dropped");
            survey.damaged(FaultKind::BrokenChain, "end of the log".into(), problem, hash, false);
        }
        let state = std::mem::take(&mut survey.state);
        survey.damage.retain(|damage| state.get_ref(&format!("{ACCEPTED}{}", damage.key)).is_none());
        self.survey_state(&mut survey, &state).await?;
        Ok(Survey { state, ..survey })
    }

    fn survey_line(&self, survey: &mut Survey, line: &Line) -> Option<Entry> {
        match Entry::parse(&line.bytes) {
            Ok(entry) => {
                survey.entries += 1;
                survey.note_items(entry.items(), entry.is_folded());
                return Some(entry);
            }
            Err(_) if line.bytes.trim_ascii().is_empty() => {}
            Err(cause) => {
                let (place, problem) = (self.log.locate(line.position), format!("malformed line: {cause}"));
                survey.damaged(FaultKind::MalformedLine, place, problem, Digest::of(&line.bytes), false);
            }
        }
        None
    }

    /// Notes what outlives every trim: the trees, the deleted skills and the refs.
    async fn survey_state(&self, survey: &mut Survey, state: &State) -> Result<()> {
        for (_, tree) in state.trees() {
            survey.note(tree.iter().map(|(path, node)| (path.as_bytes(), Some(node))), true);
        }
        survey.note_items(state.deleted.values().flat_map(Entry::items), true);
        for (name, kept) in &state.refs {
            let holds = format!("data of {}", printable(name));
            for digest in kept.blobs.iter().chain(&kept.trees) {
                survey.uses.insert(*digest, Use { holds: holds.as_str().into(), own: true });
            }
            for digest in &kept.trees {
                match self.blobs.get_bytes(digest, &holds).await.map(|list| serde_json::from_slice::<Vec<Item>>(&list))
                {
                    Ok(Ok(items)) => survey.note_items(&items, true),
                    Ok(Err(_)) | Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}
