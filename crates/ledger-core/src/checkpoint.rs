//! A [`State`] as the JSON that stands in for trimmed entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::skill::MANIFEST;
use crate::{Digest, Entry, Error, Hasher, Item, Ref, Result, Skill, State, Tree};

const FORMAT: u64 = 1;
/// The last key of a checkpoint. Its value is the digest of the checkpoint without it.
const SUM_KEY: &str = r#","sum":""#;

#[derive(Deserialize)]
struct Version {
    format: u64,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    format: u64,
    seq: u64,
    hash: Option<Digest>,
    ts: String,
    /// The stream that has the entries up to here, where a clone had to start its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    forked_from: Option<String>,
    roots: BTreeMap<String, Vec<Item>>,
    deleted: Vec<Entry>,
    refs: BTreeMap<String, Ref>,
    #[serde(default)]
    first_seen: BTreeMap<String, Digest>,
    /// Release 0.1.0 wrote none.
    #[serde(default, skip_serializing)]
    sum: Option<String>,
}

impl State {
    /// What stands in for the entries that led to this state.
    #[doc(hidden)]
    pub fn to_checkpoint(&self, forked_from: Option<&str>) -> Result<Vec<u8>> {
        let checkpoint = Checkpoint {
            format: FORMAT,
            seq: self.seq,
            hash: self.hash,
            ts: self.ts.clone(),
            forked_from: forked_from.map(String::from),
            roots: self.trees.iter().map(|(root, tree)| (root.clone(), tree.to_items())).collect(),
            deleted: self.deletions().cloned().collect(),
            refs: self.refs("").map(|(name, value)| (name.into(), value.clone())).collect(),
            first_seen: self.first_seen.clone().into_inner(),
            sum: None,
        };
        let line = serde_json::to_string(&checkpoint).map_err(|cause| Error::Invalid(cause.to_string()))?;
        let unclosed = line.strip_suffix('}').unwrap_or(&line);
        // The checkpoint ends in a newline, so that `cat` can put it in front of the log's lines.
        Ok(format!("{unclosed}{SUM_KEY}{}\"}}\n", Digest::of(&line)).into())
    }

    /// It fails if the checkpoint is damaged, or of a later release.
    #[doc(hidden)]
    pub fn from_checkpoint(bytes: &[u8]) -> Result<Self> {
        let checkpoint: Checkpoint = match serde_json::from_slice(bytes) {
            Ok(checkpoint) => checkpoint,
            Err(cause) => {
                // A later release's checkpoint may have another shape, and is not damaged for that.
                if let Ok(Version { format }) = serde_json::from_slice(bytes) {
                    check_format(format)?;
                }
                return Err(damaged(cause));
            }
        };
        check_format(checkpoint.format)?;
        if let Some(stated_sum) = &checkpoint.sum
            && sum_of(bytes).is_none_or(|sum| sum.to_string() != *stated_sum)
        {
            return Err(damaged("it does not match its checksum"));
        }
        let is_from_first_release = checkpoint.sum.is_none();
        let mut state = Self::from_parts(checkpoint)?;
        if is_from_first_release {
            state.note_skills_that_went_unseen();
        }
        Ok(state)
    }

    /// Release 0.1.0 took no `skill.md` for a skill, and so kept no digest of one. Its baseline is trimmed, which
    /// leaves this state as the first sight of it.
    fn note_skills_that_went_unseen(&mut self) {
        for (root, tree) in self.trees.iter() {
            for skill in tree.skills() {
                if tree.manifest_in(&skill).is_some_and(|manifest| manifest.name() != MANIFEST.as_bytes()) {
                    let digest = tree.digest_without_clutter(&skill);
                    self.first_seen.entry(Skill::live(root, skill).full_name()).or_insert(digest);
                }
            }
        }
    }

    /// Most of what a checkpoint that only fails its checksum holds is right. Its `seq` and hash may not be.
    pub(crate) fn from_damaged_checkpoint(bytes: &[u8]) -> Option<Self> {
        // Only the first JSON value is read, so that rubbish after it does no harm.
        let checkpoint = serde_json::Deserializer::from_slice(bytes).into_iter().next()?.ok()?;
        Some(Self { seq: 0, hash: None, ..Self::from_parts(checkpoint).ok()? })
    }

    fn from_parts(checkpoint: Checkpoint) -> Result<Self> {
        let trees = checkpoint.roots.into_iter().map(|(root, items)| Ok((root, Tree::from_items(&items)?.into())));
        let keyed = |entry: Entry| Some(((entry.root.clone(), entry.skill_path(&entry.skill)?), entry.into()));
        Ok(Self {
            trees: trees.collect::<Result<_>>().map_err(damaged)?,
            deleted: checkpoint.deleted.into_iter().filter_map(keyed).collect(),
            refs: checkpoint.refs.into_iter().map(|(name, value)| (name, value.into())).collect(),
            first_seen: checkpoint.first_seen.into(),
            seq: checkpoint.seq,
            hash: checkpoint.hash,
            ts: checkpoint.ts,
        })
    }
}

fn check_format(format: u64) -> Result<()> {
    if format > FORMAT {
        return Err(Error::NewerFormat { what: "the checkpoint".into(), found: format, known: FORMAT });
    }
    Ok(())
}

/// The digest of `checkpoint` as it was before its sum was added.
fn sum_of(checkpoint: &[u8]) -> Option<Digest> {
    let mut hasher = Hasher::default();
    hasher.update(&checkpoint[..memchr::memmem::rfind(checkpoint, SUM_KEY.as_bytes())?]);
    hasher.update(b"}");
    Some(hasher.finish())
}

fn damaged(cause: impl ToString) -> Error {
    Error::Damaged(format!("the log's checkpoint cannot be read: {}", cause.to_string()))
}
