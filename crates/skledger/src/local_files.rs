//! The files whose contents stay on this machine, for a front end that talks to a model.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use ledger_core::{Digest, Exclusions, Ledger, RelPath, State, Tree, gitignores_in};

use crate::error::Result;
use crate::handle::Skledger;
use crate::open::Offloaded;

/// Tells the files that a sync would not upload, now or when they were recorded.
pub struct LocalFiles {
    ledger: Ledger,
    state: State,
    /// What the skills' `.gitignore` files exclude, by root.
    exclusions: BTreeMap<String, Exclusions>,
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
            || self.contents.contains(&content)
    }

    fn has_path(&self, root: &str, path: &RelPath) -> bool {
        self.ledger.is_local_only(path) || self.exclusions.get(root).is_some_and(|rules| rules.excludes(path))
    }

    async fn read(skledger: &Skledger) -> Result<Self> {
        let (_, ledger) = skledger.open_ledger(Offloaded::Ignore).await?;
        let state = ledger.state().await?;
        let pending = ledger.status().await?.entries;
        let mut present: BTreeMap<String, Tree> =
            state.trees().map(|(root, tree)| (root.into(), tree.clone())).collect();
        for entry in &pending {
            for change in entry.changes().into_iter().filter(|change| change.after.is_some()) {
                present.entry(entry.root.clone()).or_default().set(&change.path, change.after);
            }
        }
        let contents = ledger.contents_marked_local(&state).await?;
        let mut files = Self { ledger, state, exclusions: BTreeMap::new(), contents };
        for (root, tree) in present {
            // A `.gitignore` that is not recorded yet cannot be read from the store, and so excludes its whole skill.
            let rules = files.ledger.exclusions(gitignores_in(&tree), &**files.ledger.blobs()).await;
            files.exclusions.insert(root.clone(), rules);
            let secrets: Vec<_> = tree.files().filter(|(path, _)| files.has_path(&root, path)).collect();
            files.contents.extend(secrets.into_iter().map(|(_, content)| content));
        }
        Ok(files)
    }
}
