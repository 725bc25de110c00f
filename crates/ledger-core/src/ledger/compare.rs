//! Loads the contents that diffs and searches need.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future};

use super::Ledger;
use crate::backend::{BlobStore, BlobStoreExt, ByteStream, byte_stream, checked};
use crate::plan::describe::describe;
use crate::{
    Change, Content, DiffLine, Digest, Entry, Error, Event, FileDiff, Node, Origin, Plan, RelPath, Result, Roots, Step,
    limits,
};

impl Entry {
    /// What differs between two moments, as one unrecorded entry for each skill. A root that only
    /// one of them has is left out, and so are files such as `.DS_Store`.
    pub fn between(before: &Roots, after: &Roots) -> Vec<Self> {
        let both = before.iter().filter_map(|(root, tree)| Some((root, tree, after.get(root)?)));
        let mut entries = Vec::new();
        for (root, before, after) in both {
            entries.extend(describe(root, &before.without_clutter(), &after.without_clutter(), &Origin::default()));
        }
        entries
    }
}

impl Ledger {
    /// The changes of `entry` with their contents, one path at a time. For an entry that is not
    /// recorded, new contents come from its root.
    pub fn diffs<'a>(&'a self, entry: &'a Entry) -> BoxStream<'a, Result<FileDiff>> {
        futures::stream::iter(pair_renames(entry.changes())).then(|change| self.load_diff(entry, change)).boxed()
    }

    async fn load_diff(&self, entry: &Entry, shown: ShownChange) -> Result<FileDiff> {
        let ShownChange { change, moved_from } = shown;
        let is_same_content = change.old_digest().is_some() && change.old_digest() == change.new_digest();
        let Change { path, before, after } = change;
        let mut diff = FileDiff { path, moved_from, before, after, old: Content::EMPTY, new: Content::EMPTY };
        if !is_same_content {
            let on_disk = if entry.seq.is_none() { Some((entry.root.as_str(), &diff.path)) } else { None };
            diff.old = self.content_of(diff.before.as_ref(), None).await?;
            diff.new = self.content_of(diff.after.as_ref(), on_disk).await?;
        }
        Ok(diff)
    }

    /// What one step of `plan` would do to its path.
    #[doc(hidden)]
    pub async fn diff_of_step(&self, plan: &Plan, step: &Step) -> Result<FileDiff> {
        let Change { path, before, after } = step.change.clone();
        let mut diff = FileDiff { path, moved_from: None, before, after, old: Content::EMPTY, new: Content::EMPTY };
        let new_digest = step.change.new_digest();
        if new_digest.is_none() || new_digest != step.change.old_digest() {
            diff.old = self.content_of(diff.before.as_ref(), Some((&step.root, &diff.path))).await?;
            diff.new = match new_digest.and_then(|digest| plan.unstored.0.get(&digest)) {
                Some(content) => Content::of(content.clone()),
                None => self.content_of(diff.after.as_ref(), None).await?,
            };
        }
        Ok(diff)
    }

    /// The content with this digest, as far as it can be shown.
    pub async fn file_content(&self, sha256: Digest) -> Result<Content> {
        self.content_of(Some(&Node::File { sha256, mode: None }), None).await
    }

    /// All of the content `digest`, from the file at `path` of `root` if that has it, and else from the store.
    #[doc(hidden)]
    pub async fn file_bytes(&self, digest: &Digest, root: &str, path: &RelPath) -> Result<Bytes> {
        if let Ok(file) = self.tree.read(root, path).await
            && let Ok(pieces) = file.try_collect::<Vec<_>>().await
            && let bytes = pieces.concat()
            && Digest::of(&bytes) == *digest
        {
            return Ok(bytes.into());
        }
        if self.state().await?.is_redacted(digest) {
            return Err(Error::Redacted { digest: *digest, path: path.to_string() });
        }
        self.blobs.get_bytes(digest, &path.to_string()).await
    }

    /// Like [`file_bytes`](Self::file_bytes), in pieces. It is read twice, so that a corrupt one gives no piece at all.
    #[doc(hidden)]
    pub async fn file_pieces(&self, digest: &Digest, root: &str, path: &RelPath) -> Result<ByteStream> {
        let name = path.to_string();
        let mut size_in_root = None;
        if let Ok(file) = self.tree.read(root, path).await {
            size_in_root =
                checked(file, *digest, &name).try_fold(0, |size, piece| future::ok(size + piece.len())).await.ok();
        }
        if size_in_root.is_some_and(|size| size <= limits::TEXT_BYTES) {
            return Ok(byte_stream(self.file_bytes(digest, root, path).await?));
        }
        if size_in_root.is_none() {
            return self.stored_pieces(digest, &name).await;
        }
        // The file in the root may change while a slow reader takes its pieces, so its blob comes first. A file that
        // is not recorded has none, and asking for it would wait for the bucket.
        let is_recorded = self.state().await.is_ok_and(|state| state.tree(root).digest_at(path) == Some(*digest));
        if is_recorded && let Ok(pieces) = self.stored_pieces(digest, &name).await {
            return Ok(pieces);
        }
        let pieces = checked(self.tree.read(root, path).await?, *digest, &name);
        Ok(pieces.map_err(move |_| Error::Changed(name.clone())).boxed())
    }

    async fn stored_pieces(&self, digest: &Digest, name: &str) -> Result<ByteStream> {
        if self.state().await?.is_redacted(digest) {
            return Err(Error::Redacted { digest: *digest, path: name.into() });
        }
        self.blobs.read_into(digest, name, &mut |_| Ok(())).await?;
        match self.blobs.get(digest).await? {
            Some(content) => Ok(checked(content, *digest, name)),
            None => Err(Error::MissingBlob { digest: *digest, path: name.into() }),
        }
    }

    async fn content_of(&self, node: Option<&Node>, on_disk: Option<(&str, &RelPath)>) -> Result<Content> {
        match node {
            Some(Node::Link { target }) => Ok(Content::Text(target.clone().into())),
            Some(Node::File { sha256, .. }) => match self.content(sha256, "", on_disk).await {
                Err(Error::MissingBlob { .. }) => Ok(Content::Unavailable("content not in this store")),
                Err(Error::CorruptBlob { .. }) => Ok(Content::Unavailable("its blob is corrupt")),
                Err(unreadable @ (Error::Backend { .. } | Error::Invalid(_))) => {
                    self.notify(Event::Warning(unreadable.to_string()));
                    Ok(Content::Unavailable("its content cannot be read now"))
                }
                other => other,
            },
            _ => Ok(Content::EMPTY),
        }
    }

    /// The content with this digest, from the file at `on_disk` if that has it, else from the store.
    pub(super) async fn content(
        &self,
        digest: &Digest,
        name: &str,
        on_disk: Option<(&str, &RelPath)>,
    ) -> Result<Content> {
        if let Some((root, path)) = on_disk
            && let Ok(file) = self.tree.read(root, path).await
            && let Ok(Some(content)) = read_bounded(file, digest).await
        {
            return Ok(content);
        }
        stored_content(&*self.blobs, digest, name).await
    }

    /// Whether `entry` has `text` in its message, in a path, or in a line that it adds or removes.
    pub(super) async fn mentions(&self, entry: &Entry, text: &str) -> Result<bool> {
        let any_case = !text.contains(char::is_uppercase);
        let holds = |bytes: &[u8]| {
            let own = String::from_utf8_lossy(bytes);
            own.contains(text) || (any_case && own.to_lowercase().contains(text))
        };
        if entry.evidence_text("message").is_some_and(|message| holds(message.as_bytes()))
            || entry.items().any(|item| !item.filled && holds(&item.path))
        {
            return Ok(true);
        }
        let mut diffs = self.diffs(entry);
        while let Some(diff) = diffs.try_next().await? {
            let changed =
                |line: &DiffLine| matches!(line, DiffLine::Added(line) | DiffLine::Removed(line) if holds(line));
            // Searching the two sides costs much less than comparing them.
            let is_on_either_side =
                [&diff.old, &diff.new].iter().any(|side| side.text().is_some_and(|text| holds(text)));
            if is_on_either_side && diff.hunks(0).iter().any(|hunk| hunk.lines.iter().any(changed)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// `name` says in errors what the blob holds.
pub(super) async fn stored_content(blobs: &dyn BlobStore, digest: &Digest, name: &str) -> Result<Content> {
    let missing = || Error::MissingBlob { digest: *digest, path: name.into() };
    let blob = blobs.get(digest).await?.ok_or_else(missing)?;
    match read_bounded(blob, digest).await {
        Ok(Some(content)) => Ok(content),
        Ok(None) | Err(Error::CorruptBlob { .. }) => Err(Error::CorruptBlob { digest: *digest, path: name.into() }),
        Err(error) => Err(error),
    }
}

/// `None` if the content has another digest.
async fn read_bounded(mut pieces: ByteStream, digest: &Digest) -> Result<Option<Content>> {
    let mut bytes = Vec::new();
    while let Some(piece) = pieces.try_next().await? {
        bytes.extend_from_slice(&piece);
        if bytes.len() > limits::TEXT_BYTES {
            return Ok(Some(Content::TooLarge));
        }
    }
    if Digest::of(&bytes) != *digest {
        return Ok(None);
    }
    Ok(Some(Content::of(Bytes::from(bytes))))
}

/// A change as a diff shows it.
struct ShownChange {
    change: Change,
    moved_from: Option<RelPath>,
}

/// Joins a file that left with an equal one that arrived. Among equal files, one of the same name is preferred.
fn pair_renames(changes: Vec<Change>) -> Vec<ShownChange> {
    // By content, the name and the index of each file that left.
    let mut departures = BTreeMap::<Digest, BTreeSet<(&[u8], usize)>>::new();
    for (index, change) in changes.iter().enumerate().filter(|(_, change)| change.after.is_none()) {
        if let Some(digest) = change.old_digest() {
            departures.entry(digest).or_default().insert((change.path.name(), index));
        }
    }
    let mut shown: Vec<_> =
        changes.iter().map(|change| Some(ShownChange { change: change.clone(), moved_from: None })).collect();
    for (index, arrival) in changes.iter().enumerate().filter(|(_, change)| change.before.is_none()) {
        let Some(equals) = arrival.new_digest().and_then(|digest| departures.get_mut(&digest)) else { continue };
        let name = arrival.path.name();
        let namesake = equals.range((name, 0)..).next().filter(|(own, _)| *own == name);
        let Some(&(source_name, source)) = namesake.or(equals.first()) else { continue };
        equals.remove(&(source_name, source));

        let change = Change { before: changes[source].before.clone(), ..arrival.clone() };
        shown[index] = Some(ShownChange { change, moved_from: Some(changes[source].path.clone()) });
        shown[source] = None;
    }
    shown.into_iter().flatten().collect()
}
