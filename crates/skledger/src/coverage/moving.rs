//! Roots that move by themselves: a plugin's with each version, and a package's with each generation.
//!
//! Every call follows them as it opens the store, or a scan of the old place would record a false deletion.

use ledger_agents::{InstalledVersions, holds_skills};
use ledger_fs::{Root, Store, Versions};

/// Changes `store` in memory alone.
pub(crate) fn follow_moving_roots(store: &mut Store) {
    let is_moving = |root: &&Root| root.terms.versions.is_some() || root.terms.is_package;
    let moving: Vec<Root> = store.config().roots().iter().filter(is_moving).cloned().collect();
    let mut installed = InstalledVersions::default();
    for root in &moving {
        match &root.terms.versions {
            Some(versions) => follow_plugin(store, root, versions, &mut installed),
            None => follow_package(store, root),
        }
    }
}

fn follow_plugin(store: &mut Store, root: &Root, versions: &Versions, installed: &mut InstalledVersions) {
    let installed = installed.of(versions);
    if installed.iter().any(|version| root.path.starts_with(version)) {
        return;
    }
    let Ok(below_versions) = root.path.strip_prefix(&versions.folder) else { return };
    for version in installed.iter().filter(|version| version.is_dir()) {
        let mut moved = root.clone();
        moved.path = version.components().chain(below_versions.components().skip(1)).collect();
        // The new version may keep its skills elsewhere, and is then tracked whole, as a new plugin would be.
        if !moved.path.is_dir() && holds_skills(version, 3) {
            moved.path.clone_from(version);
        }
        if store.assume_root(moved) {
            return;
        }
    }
    let mut uninstalled = root.clone();
    uninstalled.terms.is_uninstalled = true;
    store.assume_root(uninstalled);
}

fn follow_package(store: &mut Store, root: &Root) {
    let Some(Ok(target)) = root.terms.via.as_ref().map(|link| link.canonicalize()) else { return };
    let is_one_name = root.terms.only.len() == 1;
    let present = if is_one_name { Root::of_one_name(&target, &root.name) } else { Root::at(&target, &root.name) };
    let Ok(mut present) = present else { return };
    // Several instruction files are reached through a link to their folder.
    if root.terms.only.len() > 1 {
        present.terms.only.clone_from(&root.terms.only);
    }
    let is_same_kind = present.terms.is_partial() == root.terms.is_partial();
    if present.tops() != root.tops() && is_same_kind && present.is_packaged() {
        store.assume_root(root.relocated_like(&present));
    }
}
