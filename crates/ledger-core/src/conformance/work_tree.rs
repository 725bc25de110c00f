//! The rules of [`WorkTree`].

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::tasks::{require_exclusion, take_free_lock};
use super::{NOT_TEXT, Spawn, Verdict, Violation, checking, large_value, require, require_bytes};
use crate::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard, Scope, WorkTree, byte_stream};
use crate::{Change, Digest, Error, Node, RelPath, Result, Tree};

/// More than one page of a listing that gives 1,000 at a time.
const MANY_FILES: usize = 1100;

type Open<'a> = &'a (dyn Fn() -> Arc<dyn WorkTree> + Sync);

/// Checks a [`WorkTree`]. Each call of `open` gives a handle on the same roots, which start empty.
///
/// There must be a root. With two, it also checks that they are kept apart. The trait's only way to write is
/// [`apply`](WorkTree::apply), so whether a scan notices what other programs write is for the backend's own tests.
pub async fn check_work_tree(open: Open<'_>, spawn: Spawn<'_>) -> Result<(), Violation> {
    let root = &mut checking("a new work tree", CheckedRoot::new(open)).await?;
    checking("creating", what_is_applied_is_found(root)).await?;
    checking("fresh scans", fresh_scans_cover_their_paths(root)).await?;
    checking("changing", every_kind_of_change_is_made(root)).await?;
    checking("stale changes", stale_changes_are_refused(root)).await?;
    checking("bad blobs", only_the_right_content_is_written(root)).await?;
    checking("the journal", the_journal_is_kept(root)).await?;
    checking("the lock", the_lock_excludes(root, spawn)).await?;
    checking("large roots", nothing_is_cut_short(root)).await?;
    checking("bystanders", nothing_else_is_touched(root)).await
}

/// The root under test, beside a record of what it should hold.
struct CheckedRoot {
    name: String,
    writer: Arc<dyn WorkTree>,
    /// Another handle, which must see what `writer` did.
    reader: Arc<dyn WorkTree>,
    expected: Tree,
    contents: Contents,
}

impl CheckedRoot {
    async fn new(open: Open<'_>) -> Verdict<Self> {
        let writer = open();
        let name = writer.roots().into_iter().next();
        let name = name.ok_or_else(|| Violation::new("the check needs a root", "`roots` gives none"))?;
        let root = Self { name, writer, reader: open(), expected: Tree::new(), contents: Contents::default() };
        root.require_as_expected("a new root is empty").await?;
        Ok(root)
    }

    /// The node of a file with this content, which `apply` can then get.
    fn file(&mut self, content: impl Into<Bytes>, mode: u32) -> Option<Node> {
        let content = content.into();
        let sha256 = Digest::of(&content);
        self.contents.0.insert(sha256, content);
        Some(Node::File { sha256, mode: Some(mode) })
    }

    async fn apply(&self, changes: &[Change]) -> Result<()> {
        self.writer.apply(&self.name, changes, &self.contents).await
    }

    /// Puts each node at its path, or with `None` removes what is there, and checks the outcome.
    async fn set(&mut self, nodes: &[(&str, Option<Node>)], rule: &str) -> Verdict {
        let mut wanted = self.expected.clone();
        for (path, node) in nodes {
            wanted.set(&RelPath::new(path)?, node.clone());
        }
        let changes = self.expected.diff(&wanted);
        self.apply(&changes).await?;
        self.expected = wanted;
        self.require_as_expected(rule).await?;

        for change in &changes {
            if let Some(digest) = change.new_digest() {
                let content = self.read(&change.path).await?;
                require_bytes(Some(&content), &self.contents.0[&digest], "a file reads back exactly")?;
            }
        }
        Ok(())
    }

    async fn read(&self, path: &RelPath) -> Result<Vec<u8>> {
        let pieces: Vec<Bytes> = self.reader.read(&self.name, path).await?.try_collect().await?;
        Ok(pieces.concat())
    }

    async fn scan(&self, scope: Scope) -> Verdict<Tree> {
        let scan = self.reader.scan(&self.name, &scope).await?;
        match scan.skipped.first() {
            Some(skipped) => Err(Violation::new("a scan skips no ordinary path", skipped)),
            None => Ok(scan.tree),
        }
    }

    async fn require_as_expected(&self, rule: &str) -> Verdict {
        for scope in [Scope::Quick, Scope::Fresh(vec![RelPath::root()])] {
            require_tree(&self.scan(scope).await?, &self.expected, rule)?;
        }
        Ok(())
    }
}

fn require_tree(found: &Tree, expected: &Tree, rule: &str) -> Verdict {
    // `Tree::diff` would let a node without a mode pass for any.
    let mut paths = expected.iter().chain(found.iter()).map(|(path, _)| path);
    let Some(path) = paths.find(|path| found.get(path) != expected.get(path)) else { return Ok(()) };
    let instead =
        format!("a scan finds {} at {path} instead of {}", describe(found.get(path)), describe(expected.get(path)));
    Err(Violation::new(rule, instead))
}

fn describe(node: Option<&Node>) -> String {
    let mode = node.and_then(Node::mode).map_or("no mode".into(), |mode| format!("mode {mode:03o}"));
    match node {
        Some(Node::File { sha256, .. }) => format!("the file {} with {mode}", sha256.short()),
        Some(Node::Dir { .. }) => format!("a folder with {mode}"),
        Some(Node::Link { target }) => format!("a link to {}", target.escape_ascii()),
        None => "nothing".into(),
    }
}

fn folder(mode: u32) -> Option<Node> {
    Some(Node::Dir { mode: Some(mode) })
}

fn link(target: &str) -> Option<Node> {
    Some(Node::Link { target: target.into() })
}

async fn what_is_applied_is_found(root: &mut CheckedRoot) -> Verdict {
    let nodes = [
        ("skill", folder(0o755)),
        ("skill/SKILL.md", root.file("first", 0o644)),
        ("skill/.hidden", root.file(NOT_TEXT, 0o600)),
        ("skill/empty", root.file("", 0o644)),
        ("skill/hollow", folder(0o700)),
        ("skill/scripts", folder(0o750)),
        ("skill/scripts/run", root.file("#!/bin/sh\n", 0o755)),
        ("skill/to-file", link("SKILL.md")),
        ("skill/to-folder", link("scripts")),
        ("skill/to-nothing", link("no/such/path")),
        ("skill-2", folder(0o755)),
        ("skill-2/100%_ '\u{3042}'.md", root.file("first", 0o444)),
    ];
    root.set(&nodes, "a scan finds each file, folder and link as it was applied, and follows no link").await?;

    for other_root in root.reader.roots().iter().filter(|name| **name != root.name) {
        let scan = root.reader.scan(other_root, &Scope::Quick).await?;
        require(scan.tree.is_empty(), "a change to one root leaves the others alone")?;
    }
    for path in ["skill/absent", "skill/hollow"] {
        require(root.read(&RelPath::new(path)?).await.is_err(), "reading a path that is no file fails")?;
    }
    for path in ["skill/to-file", "skill/to-folder/run"] {
        require(root.read(&RelPath::new(path)?).await.is_err(), "`read` follows no link")?;
    }
    let mount_points = root.reader.mount_points(&root.name, &[RelPath::new("skill/hollow")?]).await?;
    require(mount_points.is_empty(), "an ordinary folder is no mount point")
}

async fn fresh_scans_cover_their_paths(root: &CheckedRoot) -> Verdict {
    let scopes: [&[&str]; 4] =
        [&["skill/scripts/run"], &["skill"], &["skill/scripts", "skill-2", "skill/empty"], &["skill/absent/deeper"]];
    for paths in scopes {
        let paths = paths.iter().map(RelPath::new).collect::<Result<Vec<_>>>()?;
        let found = root.scan(Scope::Fresh(paths.clone())).await?;
        let rule = "a fresh scan finds its paths, all below them and the folders above them";
        require_tree(&found.restrict(&paths), &root.expected.restrict(&paths), rule)?;
    }
    Ok(())
}

async fn every_kind_of_change_is_made(root: &mut CheckedRoot) -> Verdict {
    let same_length = [("skill/SKILL.md", root.file("other", 0o644))];
    root.set(&same_length, "a scan sees an edit at once, also one that keeps the length").await?;

    let shorter = [("skill/SKILL.md", root.file("cut", 0o644)), ("skill/to-nothing", link("elsewhere"))];
    root.set(&shorter, "a file's content and a link's target can be replaced").await?;

    let modes = [("skill/empty", root.file("", 0o755)), ("skill/hollow", folder(0o755))];
    root.set(&modes, "a change of mode alone is made").await?;

    let kinds = [
        ("skill/empty", folder(0o755)),
        ("skill/empty/inner", root.file("inner", 0o644)),
        ("skill/hollow", link("empty")),
        ("skill/to-file", root.file("no longer a link", 0o644)),
        ("skill-2", root.file("no longer a folder", 0o644)),
        ("skill-2/100%_ '\u{3042}'.md", None),
    ];
    root.set(&kinds, "a path can change its kind, and a link is replaced rather than written through").await?;

    let removals = [("skill/hollow", None), ("skill-2", None)];
    root.set(&removals, "a removal takes away its path, and not what a link points to").await?;
    let emptied = [("skill/empty/inner", None)];
    root.set(&emptied, "a folder stays when its last file is removed").await?;

    let path = RelPath::new("skill/SKILL.md")?;
    let node = root.expected.get(&path).cloned();
    root.apply(&[Change { path: path.clone(), before: node.clone(), after: node.clone() }]).await?;
    root.require_as_expected("a change with equal sides changes nothing").await?;
    root.writer.discard_staged(&root.name, &[Change { path, before: None, after: node }]).await?;
    root.require_as_expected("`discard_staged` leaves a change that was finished").await
}

async fn stale_changes_are_refused(root: &mut CheckedRoot) -> Verdict {
    let earlier = root.file("was", 0o644);
    let new = root.file("new", 0o644);
    let stale_changes = [
        ("overwriting a file that was edited", "skill/SKILL.md", earlier.clone(), new.clone()),
        ("removing a file that was edited", "skill/SKILL.md", earlier.clone(), None),
        ("overwriting a file that was removed", "skill/absent", earlier, new.clone()),
        ("removing a link that was pointed elsewhere", "skill/to-nothing", link("no/such/path"), None),
    ];
    for (what, path, before, after) in stale_changes {
        let outcome = root.apply(&[Change { path: RelPath::new(path)?, before, after }]).await;
        root.require_as_expected("a path that no longer holds `before` is left alone").await?;
        require(matches!(outcome, Err(Error::Changed(_))), &format!("{what} fails with `Changed`"))?;
    }

    // The file system's own refusal to create over a file will do as the error here.
    let outcome = root.apply(&[Change { path: RelPath::new("skill/SKILL.md")?, before: None, after: new }]).await;
    root.require_as_expected("a file that has appeared is not overwritten").await?;
    require(outcome.is_err(), "creating a file where one has appeared fails")
}

async fn only_the_right_content_is_written(root: &mut CheckedRoot) -> Verdict {
    let missing = Digest::of("missing");
    let corrupt = Digest::of("corrupt");
    root.contents.0.insert(corrupt, "other bytes".into());

    let path = RelPath::new("skill/SKILL.md")?;
    for (sha256, what) in [(missing, "is missing"), (corrupt, "has another digest")] {
        let before = root.expected.get(&path).cloned();
        let change = Change { path: path.clone(), before, after: Some(Node::File { sha256, mode: Some(0o644) }) };
        let changes = [change];
        require(root.apply(&changes).await.is_err(), &format!("a change whose blob {what} fails"))?;
        root.writer.discard_staged(&root.name, &changes).await?;
        root.require_as_expected(&format!("a change whose blob {what} leaves the file as it was")).await?;
    }
    Ok(())
}

async fn the_journal_is_kept(root: &CheckedRoot) -> Verdict {
    require(root.reader.journal().await?.is_none(), "a new work tree has no journal")?;
    for journal in [large_value(), Bytes::from_static(NOT_TEXT)] {
        root.writer.set_journal(Some(journal.clone())).await?;
        require_bytes(
            root.reader.journal().await?.as_deref(),
            &journal,
            "every handle reads the last journal exactly",
        )?;
    }
    root.require_as_expected("the journal is no part of a root").await?;
    // The second time there is none to remove.
    for _ in 0..2 {
        root.writer.set_journal(None).await?;
        require(root.reader.journal().await?.is_none(), "a removed journal is gone")?;
    }
    Ok(())
}

async fn the_lock_excludes(root: &CheckedRoot, spawn: Spawn<'_>) -> Verdict {
    let lock = |tree: &Arc<dyn WorkTree>| {
        let tree = tree.clone();
        async move { tree.lock().await }
    };
    let rivals =
        [(&root.reader, "the lock excludes another handle"), (&root.writer, "the lock excludes its own handle")];
    for (rival, rule) in rivals {
        let held = take_free_lock(spawn, lock(&root.writer), "dropping a guard releases its lock").await?;
        require_exclusion(spawn, held, lock(rival), rule).await?;
    }
    Ok(())
}

async fn nothing_is_cut_short(root: &mut CheckedRoot) -> Verdict {
    let paths: Vec<String> = (0..MANY_FILES).map(|number| format!("many/{number}.md")).collect();
    let mut nodes = vec![("many", folder(0o755)), ("many/large", root.file(large_value(), 0o644))];
    for path in &paths {
        nodes.push((path, root.file(path.clone(), 0o644)));
    }
    root.set(&nodes, "every file is written and found, however many and however large").await?;

    let removals: Vec<_> = nodes.iter().map(|(path, _)| (*path, None)).collect();
    root.set(&removals, "a folder can be removed together with all that it holds").await
}

/// A work tree may refuse these changes or not, so they come last: what the root holds afterwards is not known.
async fn nothing_else_is_touched(root: &mut CheckedRoot) -> Verdict {
    let planted = root.file("planted", 0o644);
    let create = |path: RelPath| [Change { path, before: None, after: planted.clone() }];

    let outcome = root.writer.apply("no such root", &create(RelPath::new("planted")?), &root.contents).await;
    require(outcome.is_err(), "a change to a root that `roots` does not give fails")?;

    // Some file systems take only UTF-8 names.
    let not_utf8 = RelPath::new(b"skill/caf\xe9")?;
    if root.apply(&create(not_utf8.clone())).await.is_ok() {
        root.expected.set(&not_utf8, planted.clone());
    }
    root.require_as_expected("a name that is not UTF-8 is kept exactly or refused").await?;

    let _ = root.apply(&create(RelPath::new("skill/to-folder/planted")?)).await;
    require(root.read(&RelPath::new("skill/scripts/planted")?).await.is_err(), "`apply` follows no link")?;

    let _ = root.apply(&[Change { path: RelPath::new("skill/scripts")?, before: folder(0o750), after: None }]).await;
    let rule = "removing a folder keeps a file in it that the changes do not name";
    require(root.read(&RelPath::new("skill/scripts/run")?).await.is_ok(), rule)
}

/// A read-only [`BlobStore`] which, unlike a sound one, can hold wrong bytes under a digest.
#[derive(Default)]
struct Contents(BTreeMap<Digest, Bytes>);

fn read_only<T>() -> Result<T> {
    Err(Error::Invalid("a work tree only gets contents from the blob store".into()))
}

#[async_trait]
impl BlobStore for Contents {
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        Ok(self.0.get(digest).cloned().map(byte_stream))
    }

    async fn put(&self, _: &Digest, _: ByteStream) -> Result<()> {
        read_only()
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        futures::stream::iter([read_only()]).boxed()
    }

    async fn delete(&self, _: &[Digest]) -> Result<()> {
        read_only()
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}
