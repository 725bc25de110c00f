//! Adds, moves and removes the roots of a config.

use std::path::Path;

use ledger_core::{Error, Result, State};
use toml_edit::Item;

use super::Config;
use super::lost::recorded_state;
use super::root_tables::{self, RETIRED, TRACKED};
use crate::root::{Root, check_apart, check_name, resolve};

/// A valid name for a root that is as like `wish` as can be, with room for a number.
fn name_like(wish: &str) -> String {
    let plain = wish.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
    let plain: String = plain.trim_matches(|c: char| !c.is_ascii_alphanumeric()).chars().take(48).collect();
    if plain.is_empty() { "root".into() } else { plain }
}

impl Config {
    /// The tracked folders.
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The root with this name, or at this path.
    pub fn root(&self, name: &str) -> Result<&Root> {
        if let Some(root) = self.roots.iter().find(|root| root.name == name) {
            return Ok(root);
        }
        let path = resolve(Path::new(name));
        if let Some(root) = self.roots.iter().find(|root| root.path == path) {
            return Ok(root);
        }
        let candidates = self.roots.iter().map(|root| root.name.clone()).collect();
        Err(Error::NotFound { kind: "root", name: name.into(), candidates })
    }

    /// The roots that have history in `state` and that this config does not list, because it was lost
    /// or edited. [`move_root`](Self::move_root) gives one its folder again.
    pub fn lost_roots(&self, state: &State) -> Vec<String> {
        let mut lost = Vec::new();
        for (name, _) in state.trees() {
            let is_tracked = self.roots.iter().any(|root| root.name == name);
            let is_retired = self.document.get(RETIRED).is_some_and(|retired| retired.get(name).is_some());
            if !is_tracked && !is_retired && check_name(name).is_ok() {
                lost.push(name.into());
            }
        }
        lost
    }

    /// Tracks the folder at `path` under a free name like `wish`, and returns its root. A folder that
    /// is or was tracked, by whatever path, keeps its name and its history. The name of a
    /// [lost root](Self::lost_roots) is not free.
    pub fn add_root(&mut self, path: &Path, wish: &str) -> Result<Root> {
        let mut root = Root::new(&name_like(wish), path)?;
        if let Some(tracked) = self.roots.iter().find(|tracked| tracked.path == root.path) {
            return Ok(tracked.clone());
        }
        let retired = root_tables::read_section(self.document.get(RETIRED))?;
        if let Some(former) = retired.iter().find(|former| former.path == root.path) {
            root.name.clone_from(&former.name);
            return self.track(root);
        }
        let mut taken = self.lost_roots(&recorded_state(&self.storage)?);
        taken.extend(self.roots.iter().chain(&retired).map(|other| other.name.clone()));
        // `drafts:NAME` names a draft.
        taken.push("drafts".into());
        let wished = root.name.clone();
        let mut number = 2;
        while taken.contains(&root.name) {
            root.name = format!("{wished}-{number}");
            number += 1;
        }
        self.track(root)
    }

    /// Points a root, which may be a [lost one](Self::lost_roots), at its new place. Its history stays with it.
    pub fn move_root(&mut self, name: &str, path: &Path) -> Result<Root> {
        let is_tracked = self.roots.iter().any(|root| root.name == name);
        if !is_tracked && self.lost_roots(&recorded_state(&self.storage)?).iter().any(|lost| lost == name) {
            return self.track(Root::new(name, path)?);
        }
        self.track(Root::new(&self.root(name)?.name, path)?)
    }

    /// Stops tracking a root. Its history stays in the log.
    pub fn remove_root(&mut self, name: &str) -> Result<Root> {
        let root = self.root(name)?.clone();
        self.roots.retain(|other| other.name != root.name);
        self.move_to_section(&root, RETIRED, TRACKED)?;
        Ok(root)
    }

    fn track(&mut self, root: Root) -> Result<Root> {
        let mut roots = self.roots.clone();
        match roots.iter_mut().find(|other| other.name == root.name) {
            Some(moved) => *moved = root.clone(),
            None => roots.push(root.clone()),
        }
        check_apart(&self.storage.folder, &roots)?;
        self.move_to_section(&root, TRACKED, RETIRED)?;
        self.roots = roots;
        Ok(root)
    }

    /// Writes `root` into `section`, and takes it out of `old_section`.
    fn move_to_section(&mut self, root: &Root, section: &str, old_section: &str) -> Result<()> {
        let table = root_tables::to_table(root)?;
        self.section(section)?.insert(&root.name, Item::Table(table));
        self.section(old_section)?.remove(&root.name);
        Ok(())
    }
}
