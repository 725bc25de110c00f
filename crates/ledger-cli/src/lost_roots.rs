//! Roots that the log knows and the config does not. Each history goes back on a folder only if a
//! person names the two together, or if the folder's files leave no doubt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::backend::{Scope, WorkTree};
use ledger_core::{Digest, RelPath, State, Tree};
use ledger_fs::{FsTree, Patience, Root, Store};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{folder_word, shown_path};

const LISTED_SKILLS: usize = 3;

/// The skills and files of a folder, or of a root as it was last recorded.
struct Contents {
    skills: BTreeSet<RelPath>,
    files: BTreeSet<(RelPath, Digest)>,
}

impl Contents {
    fn of(tree: &Tree) -> Self {
        let mut contents = Self { skills: BTreeSet::new(), files: BTreeSet::new() };
        for (path, node) in tree.iter() {
            if path.name() == b"SKILL.md" {
                contents.skills.insert(path.parent());
            }
            if let Some(digest) = node.digest() {
                contents.files.insert((path.clone(), digest));
            }
        }
        contents
    }

    /// Files that the lost `ignore` setting left out may lie beside the recorded ones.
    fn is_unchanged_since(&self, recorded: &Self) -> bool {
        !self.skills.is_empty() && self.skills == recorded.skills && self.files.is_superset(&recorded.files)
    }

    fn shares_a_file_with(&self, other: &Self) -> bool {
        !self.files.is_disjoint(&other.files)
    }

    fn resembles(&self, other: &Self) -> bool {
        !self.skills.is_disjoint(&other.skills) || self.shares_a_file_with(other)
    }
}

/// A folder that may be that of a lost root, and so is not to be tracked as a new one unasked.
pub(crate) struct Doubtful {
    pub(crate) folder: PathBuf,
    names: Vec<String>,
}

impl Doubtful {
    pub(crate) fn failure(&self) -> Failure {
        let problem = format!(
            "{} may be the folder of {}, whose history is kept but which config.toml does not list",
            shown_path(&self.folder),
            self.names.join(" or ")
        );
        let name = if let [only] = &self.names[..] { only } else { "NAME" };
        let command = format!("skledger root add {} --name {name}", folder_word(&self.folder));
        Failure::new(problem).hint(format!("`{command}` goes on with that history; a new name starts a new one"))
    }
}

/// The names of the lost roots, with the state that has them.
pub(crate) async fn names(store: &Store) -> Outcome<(Vec<String>, State)> {
    let state = store.ledger()?.state().await?;
    Ok((store.config().lost_roots(&state), state))
}

/// Gives each of `folders` the lost history that is unmistakably its own, and says so. Returns those
/// that only resemble one.
pub(crate) async fn reattach(context: &Context, store: &mut Store, folders: &[PathBuf]) -> Outcome<Vec<Doubtful>> {
    let (lost, state) = names(store).await?;
    if lost.is_empty() {
        return Ok(Vec::new());
    }
    let histories: Vec<_> = lost.iter().map(|name| (name, Contents::of(state.tree(name)))).collect();
    let mut untracked = Vec::new();
    let mut seen: BTreeSet<_> = store.config().roots().iter().map(|root| root.path.clone()).collect();
    for folder in folders {
        // A folder that cannot be a root is refused, with the reason, when it is added.
        let Ok(root) = Root::new("folder", folder) else { continue };
        if seen.insert(root.path.clone())
            && let Ok(contents) = scan(store, root).await
        {
            untracked.push((folder, contents));
        }
    }

    let mut attached = BTreeSet::new();
    let mut others = Vec::new();
    for (folder, contents) in &untracked {
        let related: Vec<_> = histories.iter().filter(|(_, recorded)| contents.shares_a_file_with(recorded)).collect();
        if let [(name, recorded)] = related[..]
            && contents.is_unchanged_since(recorded)
            && untracked.iter().filter(|(_, rival)| rival.shares_a_file_with(recorded)).count() == 1
        {
            store.edit(|config| config.move_root(name, folder))?;
            let news = format!(
                "{} has just the skills last recorded in {name}, and goes on with that history",
                shown_path(folder)
            );
            context.notices.note(&news);
            attached.insert(*name);
        } else {
            others.push((folder, contents));
        }
    }

    let mut doubtful = Vec::new();
    for (folder, contents) in others {
        let similar =
            histories.iter().filter(|(name, recorded)| !attached.contains(name) && contents.resembles(recorded));
        let names: Vec<_> = similar.map(|(name, _)| name.to_string()).collect();
        if !names.is_empty() {
            doubtful.push(Doubtful { folder: folder.to_path_buf(), names });
        }
    }
    Ok(doubtful)
}

/// Like [`reattach`], for folders that a person named: a doubt about one stops the command.
pub(crate) async fn reattach_or_fail(context: &Context, store: &mut Store, folders: &[PathBuf]) -> Outcome {
    let doubtful = reattach(context, store, folders).await?;
    let Some(first) = doubtful.first() else { return Ok(()) };
    report(context, store, &names(store).await?.1);
    Err(first.failure())
}

/// Puts the lost root `name` on `folder`, because a person said so. Any other name of the folder is retired.
pub(crate) fn attach(context: &Context, store: &mut Store, name: &str, folder: &Path) -> Outcome<Root> {
    let path = Root::new(name, folder)?.path;
    let former = store.config().roots().iter().find(|root| root.path == path).cloned();
    let root = store.edit(|config| {
        if let Some(former) = &former {
            config.remove_root(&former.name)?;
        }
        config.move_root(name, folder)
    })?;
    if let Some(former) = former {
        context.notices.note(&format!("what was recorded meanwhile stays in the log under {}", former.name));
    }
    context.notices.note(&format!("{name} goes on with its history; `skledger status` shows what has changed since"));
    Ok(root)
}

/// Warns of each lost root, with some of its skills so that its folder can be recognised.
pub(crate) fn report(context: &Context, store: &Store, state: &State) {
    for name in store.config().lost_roots(state) {
        let skills = Contents::of(state.tree(&name)).skills;
        let mut examples: Vec<_> = skills.iter().take(LISTED_SKILLS).map(RelPath::to_string).collect();
        if skills.len() > LISTED_SKILLS {
            examples.push(format!("{} more", skills.len() - LISTED_SKILLS));
        }
        let examples = if examples.is_empty() { "no skills".into() } else { examples.join(", ") };
        context.notices.warn(&format!(
            "the root {name} ({examples}) has history, but config.toml does not say where its folder is; \
             `skledger root add DIR --name {name}` tracks it again"
        ));
    }
}

async fn scan(store: &Store, root: Root) -> ledger_core::Result<Contents> {
    let name = root.name.clone();
    let tree = FsTree::new(store.path(), vec![root], Patience::default())?;
    Ok(Contents::of(&tree.scan(&name, &Scope::Quick).await?.tree))
}
