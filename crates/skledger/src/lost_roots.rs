//! Roots that the log knows and the config does not. Each history goes back on a folder only if a
//! person names the two together, or if the folder's files leave no doubt.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::backend::{Scope, WorkTree};
use ledger_core::{Digest, RelPath, State, Tree, is_manifest_name};
use ledger_fs::{FsTree, Patience, Root, Store};

use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::shell::folder_word;
use crate::wording::shown_path;

const LISTED_SKILLS: usize = 3;

/// The lost roots, without those that nobody had adopted. Giving one of those its folder again would adopt
/// it, so that is done only by name, and they are found again by themselves.
pub(crate) fn of_the_user(store: &Store, state: &State) -> Vec<String> {
    let mut lost = store.config().lost_roots(state);
    let has_nothing_to_lose = |name: &str| state.is_partial_root(name) && state.has_nothing_of(name);
    lost.retain(|name| !state.is_unadopted_root(name) && !has_nothing_to_lose(name));
    lost
}

/// The skills and files of a folder, or of a root as it was last recorded.
struct Contents {
    skills: BTreeSet<RelPath>,
    files: BTreeSet<(RelPath, Digest)>,
}

impl Contents {
    fn of(tree: &Tree) -> Self {
        let mut contents = Self { skills: BTreeSet::new(), files: BTreeSet::new() };
        for (path, node) in tree.iter() {
            if is_manifest_name(path.name()) {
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

struct LostRoot {
    name: String,
    recorded: Contents,
}

struct UntrackedFolder {
    path: PathBuf,
    contents: Contents,
}

impl UntrackedFolder {
    /// The lost root that has just this folder's skills, where neither shares a file with anything else.
    fn certain_history<'a>(&self, lost: &'a [LostRoot], all_folders: &[Self]) -> Option<&'a LostRoot> {
        let related: Vec<_> = lost.iter().filter(|root| self.contents.shares_a_file_with(&root.recorded)).collect();
        let [root] = related[..] else { return None };
        let claimants = all_folders.iter().filter(|folder| folder.contents.shares_a_file_with(&root.recorded)).count();
        if claimants == 1 && self.contents.is_unchanged_since(&root.recorded) { Some(root) } else { None }
    }
}

/// A folder that may be that of a lost root, and so is not to be tracked as a new one unasked.
pub(crate) struct DoubtfulFolder {
    pub(crate) path: PathBuf,
    similar_roots: Vec<String>,
}

impl DoubtfulFolder {
    pub(crate) fn error(&self) -> Error {
        let problem = format!(
            "{} may be the folder of {}, whose history is kept but which config.toml does not list",
            shown_path(&self.path),
            self.similar_roots.join(" or ")
        );
        let name = if let [only] = &self.similar_roots[..] { only } else { "NAME" };
        let command = format!("skledger root add {} --name {name}", folder_word(&self.path));
        Error::new(ErrorKind::Ambiguous, problem)
            .with_hint(format!("`{command}` goes on with that history; a new name starts a new one"))
    }
}

impl Skledger {
    pub(crate) async fn recorded_state(&self, store: &Store) -> Result<State> {
        Ok(self.ledger(store, Offloaded::Ignore)?.state().await?)
    }

    /// Gives each of `folders` the lost history that is unmistakably its own, and says so. Returns those
    /// that only resemble one.
    pub(crate) async fn reattach(&self, store: &mut Store, folders: &[PathBuf]) -> Result<Vec<DoubtfulFolder>> {
        let state = self.recorded_state(store).await?;
        let mut lost = Vec::new();
        for name in of_the_user(store, &state).into_iter().filter(|name| !state.is_partial_root(name)) {
            lost.push(LostRoot { recorded: Contents::of(state.tree(&name)), name });
        }
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let untracked = scan_untracked(store, folders).await;

        let mut attached = BTreeSet::new();
        let mut unattached = Vec::new();
        for folder in &untracked {
            let Some(LostRoot { name, .. }) = folder.certain_history(&lost, &untracked) else {
                unattached.push(folder);
                continue;
            };
            store.edit(|config| config.move_root(name, &folder.path))?;
            let path = shown_path(&folder.path);
            self.note(format!("{path} has just the skills last recorded in {name}, and goes on with that history"));
            attached.insert(name);
        }

        let mut doubtful = Vec::new();
        for folder in unattached {
            let still_lost = lost.iter().filter(|root| !attached.contains(&root.name));
            let similar = still_lost.filter(|root| folder.contents.resembles(&root.recorded));
            let similar_roots: Vec<_> = similar.map(|root| root.name.clone()).collect();
            if !similar_roots.is_empty() {
                doubtful.push(DoubtfulFolder { path: folder.path.clone(), similar_roots });
            }
        }
        Ok(doubtful)
    }

    /// Like [`reattach`](Self::reattach), for folders that a person named: a doubt about one stops the call.
    pub(crate) async fn reattach_or_fail(&self, store: &mut Store, folders: &[PathBuf]) -> Result<()> {
        let doubtful = self.reattach(store, folders).await?;
        let Some(first) = doubtful.first() else { return Ok(()) };
        for warning in self.lost_root_warnings(store, &self.recorded_state(store).await?) {
            self.warn(warning);
        }
        Err(first.error())
    }

    /// Puts the lost root `name` on `folder`, because a person said so. `upload` counts only for a partial root.
    pub(crate) fn attach(
        &self,
        store: &mut Store,
        name: &str,
        folder: &Path,
        state: &State,
        upload: bool,
    ) -> Result<Root> {
        let (root, former) = store.edit(|config| config.track_again(name, folder, state, upload)).map_err(|cause| {
            let error = Error::from(cause);
            match root_in_the_way(store, folder, &state.names_of_partial_root(name)) {
                Some(other) => error.with_hint(format!(
                    "`skledger root remove {}` makes room, but leaves {} untracked until you add each again",
                    other.name,
                    other.terms.only.join(", ")
                )),
                None => error,
            }
        })?;
        if let Some(former) = former {
            self.note(format!("what was recorded meanwhile stays in the log under {}", former.name));
        }
        self.note(format!("{name} goes on with its history; `skledger status` shows what has changed since"));
        Ok(root)
    }

    /// Names each lost root with some of its skills, so that its folder can be recognised.
    pub(crate) fn lost_root_warnings(&self, store: &Store, state: &State) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in of_the_user(store, state) {
            let skills = Contents::of(state.tree(&name)).skills;
            let mut examples: Vec<_> = skills.iter().take(LISTED_SKILLS).map(RelPath::to_string).collect();
            if skills.len() > LISTED_SKILLS {
                examples.push(format!("{} more", skills.len() - LISTED_SKILLS));
            }
            let examples = if examples.is_empty() { "no skills".into() } else { examples.join(", ") };
            let command = self.command_prefix.command(&format!("root add DIR --name {name}"));
            warnings.push(format!(
                "the root {name} ({examples}) has history, but config.toml does not say where its folder is; \
                 `{command}` tracks it again"
            ));
        }
        warnings
    }
}

/// The partial root that has one of the `names` in the folder at `given`, or in the folder of that file.
fn root_in_the_way<'a>(store: &'a Store, given: &Path, names: &[String]) -> Option<&'a Root> {
    let folder = Root::at(given, "folder").ok()?.path;
    let mut in_that_folder = store.config().roots().iter().filter(|root| root.path == folder);
    in_that_folder.find(|root| names.iter().any(|name| root.terms.only.contains(name)))
}

/// A folder that cannot be a root is passed over here. It is refused, with the reason, when it is added.
async fn scan_untracked(store: &Store, folders: &[PathBuf]) -> Vec<UntrackedFolder> {
    let mut seen: BTreeSet<_> = store.config().roots().iter().map(|root| root.path.clone()).collect();
    let mut untracked = Vec::new();
    for folder in folders {
        let Ok(root) = Root::new("folder", folder) else { continue };
        let is_new = seen.insert(root.path.clone());
        if is_new && let Ok(contents) = scan(store, root).await {
            untracked.push(UntrackedFolder { path: folder.clone(), contents });
        }
    }
    untracked
}

async fn scan(store: &Store, root: Root) -> Result<Contents> {
    let name = root.name.clone();
    let tree = FsTree::new(store.path(), vec![root], Patience::default())?;
    Ok(Contents::of(&tree.scan(&name, &Scope::Quick).await?.tree))
}
