//! One change to one skill: a line of the log.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{Actor, Change, Digest, Error, Item, Node, Origin, RelPath, Result, Timestamp, limits};

/// In the evidence of an undo: it took back only some paths of its targets.
pub(crate) const ONLY_SOME_PATHS: &str = "only_some_paths";

/// The name of an entry. Ours are twelve hex digits; other writers may use any string.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct EntryId(String);

impl EntryId {
    /// The id's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for EntryId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for EntryId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A named value that outlives trimming and keeps blobs alive.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ref {
    /// Any JSON.
    pub value: Value,
    /// Blobs to keep.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blobs: Vec<Digest>,
    /// Blobs that are JSON arrays of [`Item`]s. They are kept, and so are the files they list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub trees: Vec<Digest>,
    /// Keys that this release does not know.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

impl Ref {
    /// The blobs that it names itself: those to keep, and the lists of its trees.
    pub(crate) fn named_blobs(&self) -> impl Iterator<Item = &Digest> {
        self.blobs.iter().chain(&self.trees)
    }

    /// Also keeps these blobs.
    pub fn keeping(mut self, blobs: impl IntoIterator<Item = Digest>) -> Self {
        self.blobs.extend(blobs);
        self
    }

    /// Also keeps these trees, and their files.
    pub fn keeping_trees(mut self, trees: impl IntoIterator<Item = Digest>) -> Self {
        self.trees.extend(trees);
        self
    }

    /// A ref that keeps no blob.
    pub fn new(value: impl Into<Value>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }
}

/// One change to one skill. Missing keys read as their defaults, and unknown ones are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Entry {
    /// The entry's name.
    #[serde(deserialize_with = "or_default")]
    pub id: EntryId,
    /// When it was recorded, as written. See [`Entry::time`].
    #[serde(deserialize_with = "or_default")]
    pub ts: String,
    /// Who is said to have made the change.
    #[serde(deserialize_with = "or_default")]
    pub actor: Actor,
    /// See [`action`](crate::action).
    #[serde(deserialize_with = "or_default")]
    pub action: String,
    /// The skill's path in its root. It is empty for files outside any skill.
    #[serde(deserialize_with = "or_default")]
    pub skill: String,
    /// Session, tool, message and the like.
    #[serde(deserialize_with = "or_default")]
    pub evidence: Map<String, Value>,
    /// The changed paths as they were.
    #[serde(deserialize_with = "or_default")]
    pub before: Vec<Item>,
    /// The changed paths as they became.
    #[serde(deserialize_with = "or_default")]
    pub after: Vec<Item>,
    /// Where a moved or archived skill went.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    /// Where in `.archive/` a restored skill came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// The name of the root.
    #[serde(deserialize_with = "or_default")]
    pub root: String,
    /// The machine that recorded it.
    #[serde(deserialize_with = "or_default")]
    pub host: String,
    /// Shared by the entries of one scan or command.
    #[serde(deserialize_with = "or_default")]
    pub batch: String,
    /// History from elsewhere: it can be listed and rolled back, but is not folded into the state.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    /// Refs to set, or with `None` to remove.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub refs: BTreeMap<String, Option<Ref>>,
    /// What those refs were before, if a rollback is to put that back.
    #[serde(deserialize_with = "or_default", skip_serializing_if = "BTreeMap::is_empty")]
    pub refs_before: BTreeMap<String, Option<Ref>>,
    /// Its number in the chain, from 1. A row of another writer has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seq: Option<u64>,
    /// The digest of the previous chained line.
    pub prev: Option<String>,
    /// Keys that this release does not know.
    #[serde(flatten)]
    pub extra: Map<String, Value>,
}

/// Reads `null` as the default value. Other writers use it for "none".
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

impl Entry {
    /// An entry that changes nothing yet.
    pub fn new(action: &str, origin: &Origin) -> Self {
        Self {
            action: action.into(),
            actor: origin.actor.clone(),
            evidence: origin.evidence.clone(),
            ..Self::default()
        }
    }

    /// Reads one line of a log, without its newline.
    pub fn parse(line: &[u8]) -> Result<Self> {
        check_line_limit(line, "the line")?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let text = str::from_utf8(line)
            .map_err(|bad| Error::Invalid(format!("byte {} is not UTF-8", bad.valid_up_to() + 1)))?;
        if !text.trim_start().starts_with('{') {
            return Err(Error::Invalid("it is not a JSON object".into()));
        }
        serde_json::from_str(text).map_err(|cause| Error::Invalid(cause.to_string().replace("line 1 ", "")))
    }

    /// Writes the entry as one line, without a newline.
    pub fn to_line(&self) -> Result<Vec<u8>> {
        let line = serde_json::to_vec(self).map_err(|cause| Error::Invalid(cause.to_string()))?;
        check_line_limit(&line, &format!("the entry for {:?}", self.skill))?;
        Ok(line)
    }

    /// When it was recorded, if `ts` can be read.
    pub fn time(&self) -> Option<Timestamp> {
        self.ts.parse().ok()
    }

    /// A key of the evidence, if it is text.
    pub fn evidence_text(&self, key: &str) -> Option<&str> {
        self.evidence.get(key)?.as_str()
    }

    /// `evidence.session_id`.
    pub fn session(&self) -> Option<&str> {
        self.evidence_text("session_id")
    }

    /// The ids of the entries that this one takes back.
    pub(crate) fn rollback_targets(&self) -> impl Iterator<Item = &str> {
        let several = self.evidence.get("rollback_targets").and_then(Value::as_array).into_iter().flatten();
        self.evidence_text("rollback_target").into_iter().chain(several.filter_map(Value::as_str))
    }

    /// The skill's path and, for a move, its other path.
    pub fn skill_names(&self) -> impl Iterator<Item = &str> {
        [Some(&self.skill), self.moved_to.as_ref(), self.moved_from.as_ref()].into_iter().flatten().map(String::as_str)
    }

    /// What the entry is about: its skill, or else its first file or its last folder. `None` if it has neither.
    #[doc(hidden)]
    pub fn subject(&self) -> Option<String> {
        if !self.skill.is_empty() {
            return Some(self.skill.clone());
        }
        let is_a_folder = |item: &&Item| item.node.as_ref().is_some_and(Node::is_dir);
        let item = self.items().find(|item| !is_a_folder(item)).or(self.items().last())?;
        Some(String::from_utf8_lossy(&item.path).into())
    }

    /// What changed, in path order. Filled items and items that are not fit to act on are left out.
    pub fn changes(&self) -> Vec<Change> {
        let mut changes: BTreeMap<RelPath, Change> = BTreeMap::new();
        for (path, node) in changed_nodes(&self.before) {
            changes.insert(path.clone(), Change { path, before: Some(node.clone()), after: None });
        }
        for (path, node) in changed_nodes(&self.after) {
            let change = changes.entry(path.clone()).or_insert(Change { path, before: None, after: None });
            change.after = Some(node.clone());
        }
        changes.into_values().filter(|change| change.before != change.after).collect()
    }

    /// Replaces `before` and `after` with `changes`.
    pub fn set_changes<'a>(&mut self, changes: impl IntoIterator<Item = &'a Change>) {
        let mut changes: Vec<_> = changes.into_iter().collect();
        changes.sort_by_key(|change| &change.path);
        let item = |path, node: &Option<Node>| Some(Item::new(path, node.clone()?));
        self.before = changes.iter().filter_map(|change| item(&change.path, &change.before)).collect();
        self.after = changes.iter().filter_map(|change| item(&change.path, &change.after)).collect();
    }

    /// The items of `before`, then of `after`.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.before.iter().chain(&self.after)
    }

    /// The exact path that one of [`Entry::skill_names`] stands for. A name is lossy, so bytes that
    /// are not UTF-8 are taken from the items.
    #[doc(hidden)]
    pub fn skill_path(&self, name: &str) -> Option<RelPath> {
        if name == "." {
            return Some(RelPath::root());
        }
        if !name.contains(char::REPLACEMENT_CHARACTER) {
            return RelPath::new(name).ok();
        }
        for path in self.items().filter_map(|item| RelPath::new(&item.path).ok()) {
            if let Some(skill) = path.ancestors_and_self().find(|folder| folder.to_lossy() == name) {
                return Some(skill);
            }
        }
        None
    }

    /// Whether the entry is part of this ledger's own account of its roots.
    pub(crate) fn is_folded(&self) -> bool {
        self.seq.is_some() && !self.imported
    }

    /// Whether a scan has found the change, and no log has it yet.
    pub(crate) fn is_unrecorded(&self) -> bool {
        self.seq.is_none() && self.ts.is_empty() && !self.imported
    }

    /// The `seq`, if the entry [is folded](Self::is_folded).
    pub(crate) fn folded_seq(&self) -> Option<u64> {
        if self.imported { None } else { self.seq }
    }

    /// Whether the entry lists `path` or something below it. The path is relative to the root or to the skill.
    pub(crate) fn touches(&self, path: &RelPath) -> bool {
        let skills = self.skill_names().filter_map(|name| self.skill_path(name));
        let mut meant: Vec<_> = skills.map(|skill| skill.append(path)).collect();
        meant.push(path.clone());
        self.items().any(|item| !item.filled && meant.iter().any(|folder| item.is_within(folder)))
    }

    /// Whether the entry lists any path. One that does not can only set refs.
    pub(crate) fn has_items(&self) -> bool {
        !self.before.is_empty() || !self.after.is_empty()
    }
}

/// The nodes of `items`, without those that are filled or not fit to act on.
fn changed_nodes(items: &[Item]) -> impl Iterator<Item = (RelPath, &Node)> {
    items.iter().filter(|item| !item.filled).filter_map(|item| item.checked().ok())
}

fn check_line_limit(line: &[u8], what: &str) -> Result<()> {
    if line.len() <= limits::LINE_BYTES {
        return Ok(());
    }
    Err(Error::Invalid(format!("{what} is over the limit of {} MiB for one line of the log", limits::LINE_BYTES >> 20)))
}
