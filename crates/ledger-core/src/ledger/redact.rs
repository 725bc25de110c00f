//! Erases contents that should never have been kept, and records that it did.

mod by_path;
mod by_text;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use by_path::{PathMatcher, Source};
use futures::TryStreamExt;
use serde_json::json;

use super::Ledger;
use super::changes::RootsOnDisk;
use crate::backend::{Access, BlobStoreExt, Lookup};
use crate::state::REDACTED;
use crate::{Digest, Entry, EntryId, Error, Event, Item, Origin, Ref, RelPath, Result, State, Timestamp, Tree, action};

/// What to erase.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secret {
    /// The blob whose digest starts like this.
    Blob(String),
    /// Every recorded version of the files at or below a path, also from when their skill was elsewhere.
    Path {
        /// The root's name, or `None` for any root.
        root: Option<String>,
        /// The path in the root.
        path: RelPath,
    },
    /// Every stored content that holds these bytes.
    Containing(Vec<u8>),
}

/// The text to search for is not shown.
impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Blob(start) => f.debug_tuple("Blob").field(start).finish(),
            Self::Path { root, path } => f.debug_struct("Path").field("root", root).field("path", path).finish(),
            Self::Containing(_) => f.debug_tuple("Containing").finish_non_exhaustive(),
        }
    }
}

/// The blobs that a redaction erases.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Redaction {
    /// Each blob, with every path that it was recorded at.
    pub blobs: BTreeMap<Digest, BTreeSet<String>>,
    /// The root and path of each file that holds such content now. A redaction does not touch them.
    pub still_in_roots: Vec<(String, RelPath)>,
    /// The entries that have the text in a message or a path. Those cannot be erased.
    pub still_in_entries: Vec<EntryId>,
    /// How many blobs could not be read, and so may hold the text too.
    pub unsearched: usize,
}

impl Ledger {
    /// Finds the blobs that hold `secret`. Nothing is written. If there is none, and nothing else to
    /// tell, the error is [`Error::NotFound`].
    pub async fn plan_redaction(&self, secret: &Secret) -> Result<Redaction> {
        let state = self.state().await?;
        let mut disks = self.scan_readable_roots(&state).await;
        let mut paths = BTreeMap::<Digest, BTreeSet<String>>::new();
        let note_paths = |_: Source, files: &[(RelPath, Digest)]| {
            for (path, digest) in files {
                paths.entry(*digest).or_default().insert(path.to_string());
            }
        };
        let lists = self.each_recorded_file(&state, note_paths).await?;

        let mut redaction = Redaction::default();
        let (kind, name, mut chosen) = match secret {
            Secret::Blob(start) => ("blob", start.clone(), self.blob_starting_with(start, &paths).await?),
            Secret::Path { root, path } => (
                "recorded path",
                path.to_string(),
                self.versions_of_path(root.as_deref(), path, &state, &mut disks).await?,
            ),
            Secret::Containing(text) if text.is_empty() => {
                return Err(Error::Invalid("the text to erase is empty".into()));
            }
            Secret::Containing(text) => {
                let mut stored = self.stored_contents(&state, &paths).await?;
                // A list of files holds only names and digests, and much depends on it.
                stored.retain(|digest| !lists.contains(digest));
                let holding = self.blobs_holding(text, stored.clone(), &paths, &mut redaction).await;
                self.find_unstored_files(text, &disks, &stored, &mut redaction).await;
                self.find_in_entries(text, &mut redaction).await?;
                ("stored version", "with that text".into(), holding)
            }
        };
        // The empty blob holds no secret, and many skills have an empty file.
        chosen.remove(&Digest::of(""));
        let has_unknown_bytes = self.warn_of_damaged_packs(&chosen)?;
        if has_unknown_bytes && chosen.is_empty() && matches!(secret, Secret::Containing(_)) {
            redaction.unsearched += 1;
        }
        for (root, disk) in &disks {
            let holding = disk.tree.files().filter(|(_, digest)| chosen.contains(digest));
            redaction.still_in_roots.extend(holding.map(|(path, _)| (root.clone(), path.clone())));
        }
        let has_findings =
            !redaction.still_in_roots.is_empty() || !redaction.still_in_entries.is_empty() || redaction.unsearched > 0;
        if chosen.is_empty() && !has_findings {
            return Err(Error::NotFound { kind, name, candidates: Vec::new() });
        }
        redaction.blobs =
            chosen.into_iter().map(|digest| (digest, paths.remove(&digest).unwrap_or_default())).collect();
        Ok(redaction)
    }

    /// Says what else goes if the `chosen` blobs are erased. Returns whether there are bytes that cannot be searched.
    fn warn_of_damaged_packs(&self, chosen: &BTreeSet<Digest>) -> Result<bool> {
        let Some(packing) = &self.packing else { return Ok(false) };
        let needed: Vec<_> = packing.needed_for_mending(chosen)?.intersection(chosen).map(Digest::short).collect();
        if !needed.is_empty() {
            self.notify(Event::Warning(format!(
                "other versions in a damaged pack build on the blob(s) {}, and no repair can mend them after this \
                 redaction; try `skledger verify --repair` first",
                needed.join(", ")
            )));
        }
        let has_unknown_bytes = packing.has_unknown_bytes()?;
        if has_unknown_bytes {
            let warning = "a damaged pack has left bytes that cannot be searched, which `skledger verify --repair` moves \
                to set-aside/pack-* in the store; deleting those files erases them, and so does the redaction of any blob";
            self.notify(Event::Warning(warning.into()));
        }
        Ok(has_unknown_bytes)
    }

    async fn versions_of_path(
        &self,
        root: Option<&str>,
        path: &RelPath,
        state: &State,
        disks: &mut RootsOnDisk,
    ) -> Result<BTreeSet<Digest>> {
        // The path may be that of a skill whose move is not recorded yet.
        let unrecorded = self.find_changes(state, disks, &Origin::default()).await;
        let seqs_to_come = state.seq().saturating_add(1)..u64::MAX;
        let lineage = self.whole_lineage(0, seqs_to_come.zip(unrecorded).collect()).await?;
        let mut matcher = PathMatcher::new(root, path, &lineage, state.seq());
        self.each_recorded_file(state, |source, files| matcher.read(source, files)).await?;
        Ok(matcher.finish())
    }

    async fn blob_starting_with(
        &self,
        start: &str,
        named: &BTreeMap<Digest, BTreeSet<String>>,
    ) -> Result<BTreeSet<Digest>> {
        let wanted = start.to_lowercase();
        let mut known: BTreeSet<_> = self.blobs.list().map_ok(|blob| blob.digest).try_collect().await?;
        known.extend(named.keys());
        known.retain(|digest| !wanted.is_empty() && digest.to_string().starts_with(&wanted));
        if known.len() > 1 {
            let candidates = known.iter().map(Digest::to_string).collect();
            return Err(Error::Ambiguous { kind: "blob", name: start.into(), candidates });
        }
        Ok(known)
    }

    /// All that is in the store, and all that history names, which may have been offloaded. Of a shared
    /// store it is only what this history names.
    async fn stored_contents(
        &self,
        state: &State,
        named: &BTreeMap<Digest, BTreeSet<String>>,
    ) -> Result<BTreeSet<Digest>> {
        let mut all: BTreeSet<Digest> = named.keys().copied().collect();
        all.extend(state.refs("").flat_map(|(_, value)| &value.blobs));
        all.retain(|digest| !state.is_redacted(digest));
        if !self.blobs.is_shared() {
            all.extend(self.blobs.list().map_ok(|blob| blob.digest).try_collect::<Vec<_>>().await?);
        }
        Ok(all)
    }

    /// Gives `visit` the files of every entry, of the state and of the refs' lists. Returns the digests of those lists.
    async fn each_recorded_file(
        &self,
        state: &State,
        mut visit: impl FnMut(Source, &[(RelPath, Digest)]) + Send,
    ) -> Result<BTreeSet<Digest>> {
        let mut lists: BTreeSet<Digest> = state.refs("").flat_map(|(_, value)| &value.trees).copied().collect();
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            visit(Source::Entry(&entry), &files_in(entry.items()));
            lists.extend(entry.refs_before.values().flatten().flat_map(|value| &value.trees));
        }
        for (root, tree) in state.trees() {
            visit(Source::Tree(root), &files_of(tree));
        }
        for entry in state.deletions() {
            visit(Source::Entry(entry), &files_in(entry.items()));
        }
        for list in &lists {
            if let Ok(bytes) = self.blobs.get_bytes(list, "").await
                && let Ok(items) = serde_json::from_slice::<Vec<Item>>(&bytes)
            {
                visit(Source::List, &files_in(items.iter()));
            }
        }
        Ok(lists)
    }

    /// Erases the planned blobs for good: such content is never stored again. Returns the entry
    /// that says so. If the erasing is interrupted, `verify` reports it and `gc` finishes it.
    pub async fn redact(&self, redaction: &Redaction, origin: &Origin) -> Result<Vec<Entry>> {
        let (mut loaded, _locks) = self.lock_and_load(Access::Collect).await?;
        let new = redaction.blobs.clone().into_iter().filter(|(digest, _)| !loaded.state.is_redacted(digest));
        let entry = Entry::redacting(new, origin, self.now());
        let entries = if entry.refs.is_empty() { Vec::new() } else { vec![entry] };
        // These go first, since after a crash nothing would tell that they are still to go. A failure must not hold up the rest.
        let unknown_bytes_erased = match &self.packing {
            Some(packing) if !redaction.blobs.is_empty() => packing.erase_unknown_bytes().await,
            _ => Ok(()),
        };
        let entries = self.append_chained(&mut loaded, entries, &self.new_id()).await?;
        self.blobs.delete(&redaction.blobs.keys().copied().collect::<Vec<_>>()).await?;
        unknown_bytes_erased?;
        Ok(entries)
    }
}

/// A path that is not fit to act on, as another writer may give, is shown without its leading `/`.
fn files_in<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<(RelPath, Digest)> {
    let file = |item: &Item| {
        let path = RelPath::new(item.path.strip_prefix(b"/").unwrap_or(&item.path)).unwrap_or_else(|_| RelPath::root());
        Some((path, item.digest()?))
    };
    items.filter_map(file).collect()
}

fn files_of(tree: &Tree) -> Vec<(RelPath, Digest)> {
    tree.files().map(|(path, digest)| (path.clone(), digest)).collect()
}

impl Entry {
    /// The entry that marks these blobs, each with the paths that it held, as erased.
    pub fn redacting(blobs: impl Iterator<Item = (Digest, BTreeSet<String>)>, origin: &Origin, now: Timestamp) -> Self {
        let mark = |(digest, paths)| {
            (format!("{REDACTED}{digest}"), Some(Ref::new(json!({"ts": now.to_string(), "paths": paths}))))
        };
        let mut entry = Self { refs: blobs.map(mark).collect(), ..Self::new(action::REDACT, origin) };
        entry.evidence.insert("summary".into(), format!("erased {} blob(s)", entry.refs.len()).into());
        entry
    }

    /// The blobs that this entry marks as erased.
    pub fn redacted(&self) -> impl Iterator<Item = Digest> {
        self.refs
            .iter()
            .filter(|(_, mark)| mark.is_some())
            .filter_map(|(name, _)| name.strip_prefix(REDACTED)?.parse().ok())
    }
}
