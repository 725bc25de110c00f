//! The work trees on disk and in memory, and work trees with one flaw each.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::executor::block_on;
use ledger_core::backend::{BlobStore, ByteStream, Guard, Scan, Scope, WorkTree};
use ledger_core::conformance::{Violation, check_work_tree, on_a_thread};
use ledger_core::memory::MemoryTree;
use ledger_core::{Change, Node, RelPath, Result, Tree};
use ledger_fs::{FsCache, FsTree, Patience, Root};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Flaw {
    LocksNothing,
    ForgetsModes,
    HidesDotFiles,
    ScanStopsAt(usize),
    FreshScanOmitsTheFoldersAbove,
    ReadFollowsLinks,
    OverwritesWhateverIsThere,
    SwallowsFailures,
    NeverRemovesTheJournal,
}

struct FlawedTree {
    flaw: Flaw,
    sound: MemoryTree,
}

impl FlawedTree {
    async fn node(&self, root: &str, path: &RelPath) -> Result<Option<Node>> {
        Ok(self.sound.scan(root, &Scope::Quick).await?.tree.get(path).cloned())
    }
}

fn without_mode(node: &Node) -> Node {
    match node {
        Node::File { sha256, .. } => Node::File { sha256: *sha256, mode: None },
        other => other.clone(),
    }
}

#[async_trait]
impl WorkTree for FlawedTree {
    fn roots(&self) -> Vec<String> {
        self.sound.roots()
    }

    async fn lock(&self) -> Result<Guard> {
        if self.flaw == Flaw::LocksNothing { Ok(Guard::new(())) } else { self.sound.lock().await }
    }

    async fn scan(&self, root: &str, scope: &Scope) -> Result<Scan> {
        let whole = self.sound.scan(root, scope).await?.tree;
        let tree: Tree = match (self.flaw, scope) {
            (Flaw::ForgetsModes, _) => whole.iter().map(|(path, node)| (path.clone(), without_mode(node))).collect(),
            (Flaw::HidesDotFiles, _) => whole.iter().filter(|(path, _)| !path.name().starts_with(b".")).collect(),
            (Flaw::ScanStopsAt(most), _) => whole.iter().take(most).collect(),
            (Flaw::FreshScanOmitsTheFoldersAbove, Scope::Fresh(paths)) => {
                paths.iter().flat_map(|path| whole.within(path)).collect()
            }
            _ => whole,
        };
        Ok(Scan::new(tree, Vec::new()))
    }

    async fn read(&self, root: &str, path: &RelPath) -> Result<ByteStream> {
        if self.flaw == Flaw::ReadFollowsLinks
            && let Some(Node::Link { target }) = self.node(root, path).await?
        {
            return self.sound.read(root, &path.parent().join(target)?).await;
        }
        self.sound.read(root, path).await
    }

    async fn apply(&self, root: &str, changes: &[Change], blobs: &dyn BlobStore) -> Result<()> {
        let mut changes = changes.to_vec();
        if self.flaw == Flaw::OverwritesWhateverIsThere {
            for change in &mut changes {
                change.before = self.node(root, &change.path).await?;
            }
        }
        let outcome = self.sound.apply(root, &changes, blobs).await;
        if self.flaw == Flaw::SwallowsFailures { Ok(()) } else { outcome }
    }

    async fn journal(&self) -> Result<Option<Bytes>> {
        self.sound.journal().await
    }

    async fn set_journal(&self, journal: Option<Bytes>) -> Result<()> {
        if self.flaw == Flaw::NeverRemovesTheJournal && journal.is_none() {
            return Ok(());
        }
        self.sound.set_journal(journal).await
    }
}

fn check(flaw: Flaw) -> Result<(), Violation> {
    let tree = Arc::new(FlawedTree { flaw, sound: MemoryTree::new(&["main"]) });
    block_on(check_work_tree(&|| tree.clone(), &on_a_thread))
}

#[test]
fn the_work_tree_in_memory_conforms() {
    let tree = Arc::new(MemoryTree::new(&["main", "other"]));
    block_on(check_work_tree(&|| tree.clone(), &on_a_thread)).unwrap();
}

#[test]
fn the_work_tree_on_disk_conforms() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path().canonicalize().unwrap();
    let store = folder.join("store");
    for name in ["store", "main", "other"] {
        std::fs::create_dir(folder.join(name)).unwrap();
    }
    let open = || -> Arc<dyn WorkTree> {
        let roots = ["main", "other"].map(|name| Root::new(name, &folder.join(name)).unwrap());
        Arc::new(FsTree::new(&store, roots.into(), Patience::default()).unwrap().with_cache(FsCache::new(&store)))
    };
    block_on(check_work_tree(&open, &on_a_thread)).unwrap();
}

caught! {
    a_lock_that_excludes_nothing_is_caught: Flaw::LocksNothing => "the lock excludes another handle",
    a_scan_without_modes_is_caught: Flaw::ForgetsModes => "with no mode",
    a_scan_that_hides_dot_files_is_caught: Flaw::HidesDotFiles => "finds nothing at skill/.hidden",
    a_scan_that_stops_at_1000_is_caught: Flaw::ScanStopsAt(1000) => "however many",
    a_fresh_scan_without_the_folders_above_is_caught: Flaw::FreshScanOmitsTheFoldersAbove => "the folders above",
    a_read_that_follows_a_link_is_caught: Flaw::ReadFollowsLinks => "`read` follows no link",
    overwriting_a_file_that_changed_is_caught: Flaw::OverwritesWhateverIsThere => "no longer holds `before` is left alone",
    an_apply_that_hides_its_failure_is_caught: Flaw::SwallowsFailures => "fails with `Changed`",
    a_journal_that_stays_is_caught: Flaw::NeverRemovesTheJournal => "a removed journal is gone",
}
