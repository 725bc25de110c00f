//! The files whose contents stay on this machine, for a front end that talks to a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures::TryStreamExt;
use ledger_core::{Digest, Entry, Exclusions, Filter, Ledger, RelPath, State};

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// Tells the files that a sync would not upload, now or when they were recorded.
pub struct LocalFiles {
    ledger: Ledger,
    state: State,
    /// What the skills' `.gitignore` files exclude or once did, by root.
    exclusions: BTreeMap<String, Exclusions>,
    /// The roots and the folders with a `.gitignore` that is not recorded yet. It may exclude any file below it.
    with_unknown_rules: Vec<(String, RelPath)>,
    /// So that a secret stays one under another name.
    contents: BTreeSet<Digest>,
}

impl fmt::Debug for LocalFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LocalFiles").finish_non_exhaustive()
    }
}

impl LocalFiles {
    /// It reads the whole log.
    pub async fn of(skledger: &Skledger) -> Result<Self> {
        skledger.run("local_files", |this| async move { Self::read(&this).await }).await
    }

    /// Whether the file at `path` of `root`, with this `content`, is one of them.
    pub fn has(&self, root: &str, path: &RelPath, content: Digest) -> bool {
        self.state.is_local_root(root)
            || self.ledger.work_tree().rules(root).is_local
            || self.has_path(root, path)
            || self.with_unknown_rules.iter().any(|(other, folder)| other == root && path.is_within(folder))
            || self.contents.contains(&content)
    }

    fn has_path(&self, root: &str, path: &RelPath) -> bool {
        self.ledger.is_local_only(path) || self.exclusions.get(root).is_some_and(|rules| rules.excludes(path))
    }

    async fn read(skledger: &Skledger) -> Result<Self> {
        let (_, ledger) = skledger.open_ledger(Offloaded::Ignore).await?;
        let state = ledger.state().await?;
        let pending = ledger.status().await?.entries;
        let mut exclusions = BTreeMap::new();
        let mut with_unknown_rules = Vec::new();
        let present = gitignores_of_present(&state, &pending);
        let mut all = gitignores_of_history(&ledger, &state).await?;
        for (root, gitignores) in &present {
            all.entry(root.clone()).or_default().extend(gitignores.iter().cloned());
        }
        for (root, gitignores) in all {
            let digests: Vec<_> = gitignores.iter().map(|(_, digest)| *digest).collect();
            let missing = BTreeSet::from_iter(ledger.blobs().missing(&digests).await?);
            let (unknown, known): (Vec<_>, Vec<_>) =
                gitignores.into_iter().partition(|(_, digest)| missing.contains(digest));
            let is_present = |one: &Gitignore| present.get(&root).is_some_and(|gitignores| gitignores.contains(one));
            with_unknown_rules.extend(unknown.into_iter().filter(is_present).map(|(folder, _)| (root.clone(), folder)));
            exclusions.insert(root, ledger.exclusions(known, &**ledger.blobs()).await);
        }
        let contents = ledger.contents_marked_local(&state).await?;
        let mut files = Self { ledger, state, exclusions, with_unknown_rules, contents };
        let secrets: Vec<_> = present_files(&files.state, &pending)
            .filter(|(root, path, _)| files.has_path(root, path))
            .map(|(_, _, content)| content)
            .collect();
        files.contents.extend(secrets);
        // An empty `.env` makes no secret of every empty file.
        files.contents.remove(&Digest::of(""));
        Ok(files)
    }
}

/// The folder of a `.gitignore`, and its content.
type Gitignore = (RelPath, Digest);
type GitignoresByRoot = BTreeMap<String, BTreeSet<Gitignore>>;

/// The root, the path and the content of each file that is recorded, or that a `pending` entry brings.
fn present_files<'a>(state: &'a State, pending: &'a [Entry]) -> impl Iterator<Item = (&'a str, RelPath, Digest)> {
    let recorded =
        state.trees().flat_map(|(root, tree)| tree.files().map(move |(path, content)| (root, path.clone(), content)));
    recorded.chain(pending.iter().flat_map(files_of))
}

/// Those that `entry` starts from, and those that it leads to.
fn files_of(entry: &Entry) -> impl Iterator<Item = (&str, RelPath, Digest)> {
    entry.items().filter_map(|item| Some((&*entry.root, RelPath::new(&item.path).ok()?, item.node.as_ref()?.digest()?)))
}

fn add_gitignores<'a>(found: &mut GitignoresByRoot, files: impl Iterator<Item = (&'a str, RelPath, Digest)>) {
    for (root, path, content) in files.filter(|(_, path, _)| path.name() == b".gitignore") {
        found.entry(root.into()).or_default().insert((path.parent(), content));
    }
}

fn gitignores_of_present(state: &State, pending: &[Entry]) -> GitignoresByRoot {
    let mut found = GitignoresByRoot::new();
    add_gitignores(&mut found, present_files(state, pending));
    found
}

/// A skill that has been moved or deleted has taken its rules with it, and its old versions are still secrets.
async fn gitignores_of_history(ledger: &Ledger, state: &State) -> Result<GitignoresByRoot> {
    let mut found = GitignoresByRoot::new();
    add_gitignores(&mut found, state.deletions().flat_map(files_of));
    let mut entries = ledger.history(Filter::default()).await?;
    while let Some(entry) = entries.try_next().await? {
        add_gitignores(&mut found, files_of(&entry));
    }
    Ok(found)
}
