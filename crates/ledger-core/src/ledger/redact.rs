//! Erases contents that should never have been kept, and records that it did.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use serde_json::json;

use super::Ledger;
use crate::backend::{Access, BlobStoreExt, Lookup};
use crate::state::REDACTED;
use crate::{Digest, Entry, Error, Item, Origin, Ref, RelPath, Result, State, action, printable};

/// What to erase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secret {
    /// The blob whose digest starts like this.
    Blob(String),
    /// Every recorded version of the files at or below a path.
    Path {
        /// The root's name, or `None` for any root.
        root: Option<String>,
        /// The path in the root.
        path: RelPath,
    },
}

/// The blobs that a redaction erases.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Redaction {
    /// Each blob, with every path that it was recorded at.
    pub blobs: BTreeMap<Digest, BTreeSet<String>>,
    /// The root and path of each file that holds such content now. A redaction does not touch them.
    pub still_in_roots: Vec<(String, RelPath)>,
}

impl Ledger {
    /// Finds the blobs that hold `secret`. Nothing is written.
    pub async fn plan_redaction(&self, secret: &Secret) -> Result<Redaction> {
        let state = self.state().await?;
        let (mut paths, mut chosen) = (BTreeMap::<Digest, BTreeSet<String>>::new(), BTreeSet::new());
        self.each_recorded_file(&state, |own_root, item| {
            let Some(digest) = item.node.as_ref().and_then(crate::Node::digest) else { return };
            paths.entry(digest).or_default().insert(printable(&item.path).into());
            if let Secret::Path { root, path } = secret
                && root.as_deref().is_none_or(|root| own_root.is_empty() || root == own_root)
                && RelPath::new(&item.path).is_ok_and(|own| own.is_within(path))
            {
                chosen.insert(digest);
            }
        })
        .await?;
        let (kind, name) = match secret {
            Secret::Path { path, .. } => ("recorded path", path.to_string()),
            Secret::Blob(start) => {
                let stored: Vec<_> = self.blobs.list().map_ok(|blob| blob.digest).try_collect().await?;
                let known = paths.keys().chain(&stored);
                chosen.extend(
                    known.filter(|digest| !start.is_empty() && digest.to_string().starts_with(&start.to_lowercase())),
                );
                if chosen.len() > 1 {
                    let candidates = chosen.iter().map(Digest::to_string).collect();
                    return Err(Error::Ambiguous { kind: "blob", name: start.clone(), candidates });
                }
                ("blob", start.clone())
            }
        };
        // It holds no secret, and many skills have an empty file.
        chosen.remove(&Digest::of(""));
        if chosen.is_empty() {
            return Err(Error::NotFound { kind, name, candidates: Vec::new() });
        }
        let mut redaction = Redaction::default();
        for (root, disk) in self.look_everywhere(&state).await {
            let holding =
                disk.tree.iter().filter(|(_, node)| node.digest().is_some_and(|digest| chosen.contains(&digest)));
            redaction.still_in_roots.extend(holding.map(|(path, _)| (root.clone(), path.clone())));
        }
        redaction.blobs =
            chosen.into_iter().map(|digest| (digest, paths.remove(&digest).unwrap_or_default())).collect();
        Ok(redaction)
    }

    /// Gives `see` every item of the log, the state and the refs' trees, with its root where known.
    async fn each_recorded_file(&self, state: &State, mut see: impl FnMut(&str, &Item) + Send) -> Result<()> {
        let mut entries = self.entries(Lookup::All);
        while let Some((_, entry)) = entries.try_next().await? {
            entry.items().for_each(|item| see(&entry.root, item));
        }
        for (root, tree) in state.trees() {
            tree.to_items().iter().for_each(|item| see(root, item));
        }
        for entry in state.deletions() {
            entry.items().for_each(|item| see(&entry.root, item));
        }
        for list in state.refs.values().flat_map(|kept| &kept.trees) {
            let items = self
                .blobs
                .get_bytes(list, "")
                .await
                .ok()
                .and_then(|list| serde_json::from_slice::<Vec<Item>>(&list).ok());
            items.iter().flatten().for_each(|item| see("", item));
        }
        Ok(())
    }

    /// Erases the planned blobs for good: such content is never stored again. Returns the entry
    /// that says so. If the erasing is interrupted, `verify` reports it and `gc` finishes it.
    pub async fn redact(&self, redaction: &Redaction, origin: &Origin) -> Result<Vec<Entry>> {
        let (mut loaded, _locks) = self.begin(Access::Collect).await?;
        let new = redaction.blobs.clone().into_iter().filter(|(digest, _)| !loaded.state.is_redacted(digest));
        let entry = Entry::redacting(new, origin, self.now());
        let entries = Vec::from_iter((!entry.refs.is_empty()).then_some(entry));
        let entries = self.commit(&mut loaded, entries, &self.new_id()).await?;
        self.blobs.delete(&redaction.blobs.keys().copied().collect::<Vec<_>>()).await?;
        Ok(entries)
    }
}

impl Entry {
    /// The entry that marks these blobs, each with the paths that it held, as erased.
    pub fn redacting(
        blobs: impl Iterator<Item = (Digest, BTreeSet<String>)>,
        origin: &Origin,
        now: crate::Timestamp,
    ) -> Self {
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
