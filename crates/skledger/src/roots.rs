//! Finds the root that a caller means, and sums up what each root holds.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use ledger_core::{RelPath, Roots, Skill};
use ledger_fs::Store;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::wording::shown_path;

/// A tracked folder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RootSummary {
    /// What entries call it.
    pub name: String,
    /// Where it is. For a root of one file, that file.
    pub path: PathBuf,
    /// Whether the folder is there.
    pub exists: bool,
    /// How many skills are recorded as being in it. A link to a tracked skill counts where that skill is.
    pub skills: usize,
    /// Whether a person has asked for it. One that was found by itself is neither uploaded nor approved.
    pub adopted: bool,
    /// Whether its contents stay on this machine.
    pub local: bool,
    /// For a partial root, the only names in its folder that are tracked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The project that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<PathBuf>,
    /// Whether it is in a package store, and is never written to.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Whether its agent has not made the folder yet.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub awaited: bool,
    /// Whether it has gone together with its project, plugin or package.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub vanished: bool,
    /// Whose it is, if [`init`](crate::Skledger::init) has just found it.
    #[serde(skip)]
    pub owner: Option<String>,
}

pub(crate) fn summarize(store: &Store, skills: &[Skill]) -> Vec<RootSummary> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for skill in skills.iter().filter(|skill| !skill.deleted && skill.leads_to.is_none()) {
        *counts.entry(&skill.root).or_default() += 1;
    }
    let summary = |root: &ledger_fs::Root| RootSummary {
        name: root.name.clone(),
        path: root.subject(),
        exists: root.subject().exists(),
        skills: counts.get(root.name.as_str()).copied().unwrap_or(0),
        adopted: !root.terms.is_unadopted,
        local: root.terms.is_local(),
        files: root.terms.only.clone(),
        project: root.terms.project.clone(),
        read_only: root.is_read_only(),
        awaited: root.is_still_awaited(),
        vanished: root.has_vanished(),
        owner: None,
    };
    store.config().roots().iter().map(summary).collect()
}

/// The name of the root that has this name or path. Every `root` of a request goes through here.
pub(crate) fn name_of(store: &Store, name_or_path: &str) -> Result<String> {
    Ok(store.config().root(name_or_path)?.name.clone())
}

/// Like [`name_of`], for a root that need not be given.
pub(crate) fn name_if_given(store: &Store, name_or_path: Option<&str>) -> Result<Option<String>> {
    name_or_path.map(|given| name_of(store, given)).transpose()
}

pub(crate) fn all_names(store: &Store) -> Vec<String> {
    store.config().roots().iter().map(|root| root.name.clone()).collect()
}

/// The root that a path on disk is in, and its place there. A link is followed only if it is in no root itself.
pub(crate) fn locate(store: &Store, path: &Path) -> Option<(String, RelPath)> {
    let all = store.config().roots();
    let itself = all.iter().find_map(|root| Some((root.name.clone(), root.locate_without_following(path)?)));
    itself.or_else(|| all.iter().find_map(|root| Some((root.name.clone(), root.locate(path)?))))
}

/// The file or folder that `path` is a link to, if that is tracked by itself, and is not what [`locate`] gives anyway.
/// It need not exist.
pub(crate) fn locate_linked_file(store: &Store, path: &Path) -> Option<(String, RelPath)> {
    let target = path.parent()?.join(path.read_link().ok()?);
    let place = locate(store, &path.canonicalize().unwrap_or(target)).filter(|(root, _)| is_partial(store, root));
    if place == locate(store, path) { None } else { place }
}

/// What a `--path` means.
pub(crate) struct PathMeant {
    /// The root that it lies in, if it is a path on disk.
    pub(crate) root: Option<String>,
    /// Relative to that root, or else to any root or skill.
    pub(crate) path: RelPath,
}

/// A path that leads into a root from the working folder means that place. Any other is taken as it is.
pub(crate) fn path_meant(store: &Store, given: &Path) -> Result<PathMeant> {
    let without_dots: PathBuf = given.components().filter(|part| *part != Component::CurDir).collect();
    let as_given = RelPath::new(without_dots.as_os_str().as_encoded_bytes());
    if let Some((root, path)) = locate(store, given) {
        // A file that is tracked by itself has no skill to be relative to, so it is meant even while it is deleted.
        let may_be_on_disk = as_given.is_err() || given.symlink_metadata().is_ok() || is_partial(store, &root);
        if may_be_on_disk {
            return Ok(PathMeant { root: Some(root), path });
        }
    }
    match as_given {
        Ok(path) => Ok(PathMeant { root: None, path }),
        Err(_) if given.is_absolute() => {
            let problem = format!("{} is outside every root", shown_path(given));
            Err(Error::invalid(problem).with_hint("`skledger root list` shows the roots"))
        }
        Err(error) => Err(error.into()),
    }
}

/// The place of a file that is tracked by itself, if `name` is its path rather than a skill's name.
pub(crate) fn single_file(store: &Store, name: &str) -> Option<(String, RelPath)> {
    if !name.contains('/') {
        return None;
    }
    locate(store, Path::new(name)).filter(|(root, _)| is_partial(store, root))
}

pub(crate) fn is_partial(store: &Store, root: &str) -> bool {
    store.config().root(root).is_ok_and(|root| root.terms.is_partial())
}

/// Gives each side, empty, the roots that only the other has, so that they show as a difference. Returns their names.
pub(crate) fn add_missing_roots_as_empty(before: &mut Roots, after: &mut Roots) -> Vec<String> {
    let only_after = after.keys().filter(|root| !before.contains_key(*root));
    let only_before = before.keys().filter(|root| !after.contains_key(*root));
    let one_sided: Vec<String> = only_after.chain(only_before).cloned().collect();
    for root in &one_sided {
        before.entry(root.clone()).or_default();
        after.entry(root.clone()).or_default();
    }
    one_sided
}
