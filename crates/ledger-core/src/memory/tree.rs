//! A [`WorkTree`] in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use async_trait::async_trait;
use bytes::Bytes;

use super::lock::Lock;
use super::lock_mutex;
use crate::backend::{BlobStore, BlobStoreExt, ByteStream, Guard, Scan, Scope, WorkTree, byte_stream};
use crate::{Change, Digest, Error, Node, RelPath, Result, Tree};

/// Roots in a map, with methods to change them as an agent would.
#[derive(Default)]
pub struct MemoryTree {
    roots: Mutex<BTreeMap<String, Tree>>,
    contents: Mutex<BTreeMap<Digest, Bytes>>,
    journal: Mutex<Option<Bytes>>,
    lock: Lock,
}

impl fmt::Debug for MemoryTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryTree").field("roots", &self.roots()).finish_non_exhaustive()
    }
}

impl MemoryTree {
    /// Empty roots with these names.
    pub fn new(roots: &[&str]) -> Self {
        Self { roots: Mutex::new(roots.iter().map(|&root| (root.into(), Tree::new())).collect()), ..Self::default() }
    }

    /// Writes a file with mode 0644, and the folders above it.
    pub fn write(&self, root: &str, path: &str, content: impl Into<Bytes>) -> Result<()> {
        let path = RelPath::new(path)?;
        let content = content.into();
        let sha256 = Digest::of(&content);
        lock_mutex(&self.contents).insert(sha256, content);
        self.with_root(root, |tree| {
            for folder in path.ancestors() {
                if !tree.get(&folder).is_some_and(Node::is_dir) {
                    tree.set(&folder, Some(Node::Dir { mode: Some(0o755) }));
                }
            }
            tree.remove_within(&path);
            tree.set(&path, Some(Node::File { sha256, mode: Some(0o644) }));
        })
    }

    /// Removes a path and all that is below it.
    pub fn remove(&self, root: &str, path: &str) -> Result<()> {
        let path = RelPath::new(path)?;
        self.with_root(root, |tree| tree.remove_within(&path))
    }

    /// The content of a file, if there is one.
    pub fn content(&self, root: &str, path: &str) -> Option<Bytes> {
        self.file(root, path.as_bytes())
    }

    fn file(&self, root: &str, path: &[u8]) -> Option<Bytes> {
        let digest = lock_mutex(&self.roots).get(root)?.digest_at(&RelPath::new(path).ok()?)?;
        lock_mutex(&self.contents).get(&digest).cloned()
    }

    fn with_root<T>(&self, root: &str, work: impl FnOnce(&mut Tree) -> T) -> Result<T> {
        let unknown = || Error::NotFound { kind: "root", name: root.into(), candidates: Vec::new() };
        Ok(work(lock_mutex(&self.roots).get_mut(root).ok_or_else(unknown)?))
    }
}

#[async_trait]
impl WorkTree for MemoryTree {
    fn roots(&self) -> Vec<String> {
        lock_mutex(&self.roots).keys().cloned().collect()
    }

    async fn lock(&self) -> Result<Guard> {
        Ok(self.lock.exclusive().await)
    }

    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan> {
        let tree = self.with_root(root, |tree| match scope {
            Scope::Quick => tree.clone(),
            Scope::Fresh(paths) => tree.restrict(paths),
        })?;
        Ok(Scan::new(tree, Vec::new()))
    }

    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream> {
        self.file(root, path.as_bytes()).map(byte_stream).ok_or_else(|| Error::Changed(path.to_string()))
    }

    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
        for change in changes {
            if let Some(digest) = change.new_digest() {
                let content = blobs.get_bytes(&digest, &change.path.to_string()).await?;
                lock_mutex(&self.contents).insert(digest, content);
            }
        }
        self.with_root(root, |tree| {
            let is_stale = |change: &&Change| !Node::matches(tree.get(&change.path), change.before.as_ref());
            if let Some(stale) = changes.iter().find(is_stale) {
                return Err(Error::Changed(stale.path.to_string()));
            }
            tree.apply(changes);
            Ok(())
        })?
    }

    async fn journal(&self) -> Result<Option<Bytes>> {
        Ok(lock_mutex(&self.journal).clone())
    }

    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()> {
        *lock_mutex(&self.journal) = journal;
        Ok(())
    }
}
