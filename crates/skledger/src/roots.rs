//! Finds the root that a caller means, and sums up what each root holds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ledger_core::{RelPath, Roots, Skill};
use ledger_fs::Store;
use serde::Serialize;

use crate::error::Result;

/// A tracked folder.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RootSummary {
    /// What entries call it.
    pub name: String,
    /// Where it is.
    pub path: PathBuf,
    /// Whether the folder is there.
    pub exists: bool,
    /// How many skills are recorded as being in it. A link to a tracked skill counts where that skill is.
    pub skills: usize,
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
        path: root.path.clone(),
        exists: root.path.exists(),
        skills: counts.get(root.name.as_str()).copied().unwrap_or(0),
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

/// The root that a path on disk is in, and its place there.
pub(crate) fn locate(store: &Store, path: &Path) -> Option<(String, RelPath)> {
    store.config().roots().iter().find_map(|root| Some((root.name.clone(), root.locate(path)?)))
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
