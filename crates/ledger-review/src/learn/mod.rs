//! Turns what a user wrote into drafts, which wait in the store where no agent loads them.

pub(crate) mod model;
mod prompt;
mod similarity;
pub(crate) mod transcript;

use ledger_core::backend::BlobStoreExt;
use ledger_core::{Digest, Entry, Error, Ledger, Manifest, Node, Origin, Ref, RelPath, Result, Skill, Tree};
use serde::Serialize;
use serde_json::json;
use similarity::Similarity;
use transcript::without_tokens;

use crate::trust::{DRAFTS, Record, key};
use crate::{Embedder, Level, Model, Place, Source, Standing, Transcript, Trust, scan_text};

/// `learned/<session>` marks a session as processed.
const MARK: &str = "learned/";
const MOST_CANDIDATES: usize = 5;
const MANIFEST_BYTES: usize = 1 << 20;

/// What became of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Verdict {
    /// It is a draft of a new skill.
    Added,
    /// It went into a draft together with a skill or draft that it resembles.
    Merged,
    /// It says nothing new, or is one too many.
    Discarded,
    /// The scan found something in it.
    Rejected,
    /// It is no valid skill.
    Invalid,
}

/// One document of the model's reply.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// The name that it gave itself, if it is valid.
    pub name: Option<String>,
    /// What became of it.
    pub verdict: Verdict,
    /// `drafts:<name>`, if it was added or merged.
    pub draft: Option<String>,
    /// Why.
    pub reason: String,
}

/// What [`Learner::learn`] did.
#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Learned {
    /// The transcript's session.
    pub session: String,
    /// Whether it had been processed before, so that nothing was done.
    pub already_processed: bool,
    /// How many of the user's messages were sent.
    pub messages: usize,
    /// In the order of the reply.
    pub candidates: Vec<Candidate>,
    /// What was appended: one entry with the drafts, their trust and the session's mark.
    pub entries: Vec<Entry>,
}

/// How to learn.
#[non_exhaustive]
pub struct Learner<'a> {
    model: &'a dyn Model,
    /// With one, a candidate is merged from a cosine of 0.75 and discarded from 0.90. Without, the
    /// cosine is that of the descriptions' sets of words, and the thresholds are 0.50 and 0.85.
    pub embedder: Option<&'a dyn Embedder>,
    /// The most messages to send, the latest first. The default is 200.
    pub max_turns: usize,
    /// The most bytes of messages to send. The default is 128 KiB.
    pub max_input_bytes: usize,
    /// Whether to merge, rather than discard, what resembles a skill. The default is true.
    pub merge: bool,
    /// Process a session even if that was done before.
    pub again: bool,
}

/// A skill or draft that candidates are compared with.
struct Known<'a> {
    text: String,
    manifest: Manifest,
    /// What it is made from, unless it is new in this run.
    standing: Option<&'a Standing>,
    /// The name of the draft that it is to be written as.
    draft: Option<String>,
}

impl<'a> Learner<'a> {
    /// With the defaults.
    pub fn new(model: &'a dyn Model) -> Self {
        Self { model, embedder: None, max_turns: 200, max_input_bytes: 128 << 10, merge: true, again: false }
    }

    /// Asks the model for skills, and keeps those that pass as drafts. Nothing is kept, and the
    /// session is not marked, unless every call to a model succeeds. No lock is held meanwhile.
    pub async fn learn(&self, ledger: &Ledger, transcript: &Transcript, origin: &Origin) -> Result<Learned> {
        let mark = format!("{MARK}{}", transcript.session);
        let mut learned = Learned { session: transcript.session.clone(), ..Learned::default() };
        if !self.again && ledger.state().await?.get_ref(&mark).is_some() {
            return Ok(Learned { already_processed: true, ..learned });
        }
        let (input, messages) = prompt::messages(&transcript.messages, self.max_turns, self.max_input_bytes);
        if messages == 0 {
            return Err(Error::Invalid("the limits on turns and bytes leave room for no message".into()));
        }
        let trust = Trust::record_and_load(ledger).await?;
        let (mut known, mut similarity) = (known_in(&trust).await?, Similarity::new(self.embedder));
        let documents = prompt::documents(&self.model.complete(prompt::EXTRACT, &(input + prompt::REMINDER))?);
        if let Some(first) = documents.first().filter(|_| documents.iter().all(|text| !text.starts_with("---"))) {
            let start: String = without_tokens(first).trim().chars().take(80).collect();
            return Err(Error::backend(
                "use the model's reply",
                format!("it holds neither a skill nor NONE, and starts {start:?}"),
            ));
        }
        for (index, text) in documents.iter().enumerate() {
            let text = without_tokens(text);
            let manifest = prompt::candidate(&text);
            let name = manifest.as_ref().ok().map(|manifest| manifest.name.clone());
            let (verdict, draft, reason) = match (manifest, scan_text("", &text).first()) {
                _ if index >= MOST_CANDIDATES => {
                    (Verdict::Discarded, None, format!("only {MOST_CANDIDATES} candidates are taken"))
                }
                (Err(cause), _) => (Verdict::Invalid, None, cause.to_string()),
                (_, Some(finding)) => (Verdict::Rejected, None, format!("{} on line {}", finding.rule, finding.line)),
                (Ok(manifest), None) => self.place(
                    &trust,
                    Known { text, manifest, standing: None, draft: None },
                    &mut known,
                    &mut similarity,
                )?,
            };
            learned.candidates.push(Candidate {
                name,
                verdict,
                draft: draft.map(|name| format!("{DRAFTS}:{name}")),
                reason,
            });
        }

        let transaction = ledger.transaction().await?;
        if !self.again && transaction.state().get_ref(&mark).is_some() {
            return Ok(Learned { session: learned.session, already_processed: true, ..Learned::default() });
        }
        let drafts: Vec<_> = known.iter().filter_map(|known| Some((known.draft.as_deref()?, known))).collect();
        let names = drafts.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let summary = if drafts.is_empty() { "no drafts".into() } else { format!("drafted {names}") };
        let mut entry = Entry::new("learn", &origin.clone().session(&transcript.session).with("summary", summary));
        (entry.root, entry.skill) = (DRAFTS.into(), if drafts.len() == 1 { names } else { String::new() });
        for (name, known) in drafts {
            let key = key(&Skill::live(DRAFTS, RelPath::new(name)?));
            if transaction.state().get_ref(&key) != trust.state.get_ref(&key) {
                return Err(Error::Changed(format!("{DRAFTS}:{name}")));
            }
            let digest = Digest::of(&known.text);
            if transaction.state().is_redacted(&digest) {
                return Err(Error::Redacted { digest, path: name.into() });
            }
            entry.refs.insert(key, Some(known.store(&trust, &transcript.session).await?.to_ref()));
        }
        entry.refs.insert(
            mark,
            Some(Ref::new(json!({"ts": ledger.now().to_string(), "candidates": learned.candidates.len()}))),
        );
        Ok(Learned { messages, entries: vec![transaction.commit(entry).await?], ..learned })
    }

    /// Adds, merges or discards a valid candidate.
    fn place<'k>(
        &self,
        trust: &Trust,
        mut new: Known<'k>,
        known: &mut Vec<Known<'k>>,
        similarity: &mut Similarity,
    ) -> Result<(Verdict, Option<String>, String)> {
        let descriptions: Vec<_> = known.iter().map(|known| &*known.manifest.description).collect();
        let (scores, (merge_from, discard_from)) =
            (similarity.scores(&new.manifest.description, &descriptions)?, similarity.thresholds());
        let nearest = scores.into_iter().enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
        let reason = nearest
            .filter(|(_, score)| *score >= merge_from / 2.0)
            .map_or("there is nothing like it".into(), |(index, score)| {
                format!("similarity {score:.2} to {}", known[index].name())
            });
        let Some((index, score)) = nearest.filter(|(_, score)| *score >= merge_from) else {
            new.draft = Some(free_name(trust, known, &new.manifest.name));
            let draft = new.draft.clone();
            known.push(new);
            return Ok((Verdict::Added, draft, reason));
        };
        // What resembles a skill goes into the draft that already waits to replace it.
        let waits = |other: &Known| {
            other.standing.zip(known[index].standing).is_some_and(|(draft, skill)| {
                draft.level != Level::Blocked
                    && draft
                        .record
                        .replaces
                        .as_ref()
                        .is_some_and(|(root, path, _)| (root, path) == (&skill.root, &skill.skill))
            })
        };
        let index = known.iter().position(waits).unwrap_or(index);
        let old = &known[index];
        if score >= discard_from
            || !self.merge
            || old.standing.is_some_and(|standing| standing.level == Level::Blocked || standing.place == Place::Held)
        {
            return Ok((Verdict::Discarded, None, reason));
        }
        let input = prompt::tagged("existing_skill", &without_tokens(&old.text))
            + &prompt::tagged("candidate_skill", &new.text);
        let text = match prompt::merged(&without_tokens(&self.model.complete(prompt::MERGE, &input)?), &old.manifest) {
            Ok(text) => text,
            Err(cause) => return Ok((Verdict::Invalid, None, format!("merged with {}: {cause}", old.name()))),
        };
        let before = scan_text("", &old.text);
        if let Some(finding) =
            scan_text("", &text).iter().find(|finding| before.iter().all(|own| own.excerpt != finding.excerpt))
        {
            return Ok((
                Verdict::Rejected,
                None,
                format!("merged with {}: {} on line {}", old.name(), finding.rule, finding.line),
            ));
        }
        let own_name = old.standing.filter(|standing| standing.place == Place::Draft).map(|draft| draft.skill.clone());
        let draft = old.draft.clone().or(own_name).unwrap_or_else(|| free_name(trust, known, &old.manifest.name));
        known[index] = Known {
            manifest: Manifest::parse(text.as_bytes())?,
            text,
            standing: old.standing,
            draft: Some(draft.clone()),
        };
        Ok((Verdict::Merged, Some(draft), reason))
    }
}

/// No draft overwrites another.
fn free_name(trust: &Trust, known: &[Known], wish: &str) -> String {
    let is_free = |name: &String| {
        known.iter().all(|known| known.draft.as_ref() != Some(name))
            && trust.all().iter().all(|other| other.place != Place::Draft || other.skill != *name)
    };
    [wish.into()].into_iter().chain((2..).map(|number| format!("{wish}-{number}"))).find(is_free).unwrap_or_default()
}

/// Every skill and draft with valid front matter.
async fn known_in<'a>(trust: &'a Trust<'_>) -> Result<Vec<Known<'a>>> {
    let mut known = Vec::new();
    for standing in trust.all() {
        let text = trust.read(standing, &standing.folder.join("SKILL.md")?, MANIFEST_BYTES).await.ok().flatten();
        let text = text.and_then(|bytes| ledger_fs::decode_text(&bytes, "").ok()).unwrap_or_default();
        known.extend(Manifest::parse(text.as_bytes()).map(|manifest| Known {
            text,
            manifest,
            standing: Some(standing),
            draft: None,
        }));
    }
    Ok(known)
}

impl Known<'_> {
    fn name(&self) -> String {
        self.standing.map_or_else(|| format!("{DRAFTS}:{}", self.draft.as_deref().unwrap_or_default()), Standing::name)
    }

    /// Stores the draft's files, and returns its trust record. A merge keeps the skill's other files.
    async fn store(&self, trust: &Trust<'_>, session: &str) -> Result<Record> {
        let (folder, mut tree, replaces) = match self.standing {
            Some(live) if live.place == Place::Live => {
                let replaces = (live.root.clone(), live.skill.clone(), trust.keep(live, &live.tree).await?);
                (live.folder.clone(), live.tree.clone(), Some(replaces))
            }
            Some(draft) => (draft.folder.clone(), draft.tree.clone(), draft.record.replaces.clone()),
            None => RelPath::new(&self.manifest.name)
                .map(|folder| (folder.clone(), Tree::new().placed_in(&folder), None))?,
        };
        let (path, blobs) = (folder.join("SKILL.md")?, trust.ledger.blobs());
        let mode = tree.get(&path).and_then(Node::mode).or(Some(0o644));
        tree.set(&path, Some(Node::File { sha256: blobs.put_bytes(self.text.clone().into()).await?, mode }));
        let mut record = Record::default();
        (record.source, record.replaces, record.session) = (Source::Hub, replaces, Some(session.into()));
        record.held = Some(blobs.put_bytes(tree.to_blob()).await?);
        Ok(record)
    }
}
