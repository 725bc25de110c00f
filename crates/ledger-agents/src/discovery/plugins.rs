//! Plugins and extensions. Some agents unpack each version into a folder of its own, and the root has to follow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ledger_fs::Versions;
use serde_json::Value;

use super::{Search, SkillFolder, holds_skills};
use crate::agent::AgentHome;
use crate::pattern::children;
use crate::structured;
use crate::table::{Plugins, Row};

/// Claude Code leaves this file in a version that it no longer uses.
const MARK_OF_AN_OLD_VERSION: &str = ".orphaned_at";
/// How far below a plugin's folder skills are looked for, if it has no folder `skills`.
const DEPTH: usize = 3;

/// Says which versions of a plugin are installed. It reads each agent's list once.
#[derive(Debug, Default)]
pub struct InstalledVersions {
    /// By its file, the folders in each list. `None` where there is no list that can be read.
    lists: BTreeMap<PathBuf, Option<Vec<PathBuf>>>,
}

impl InstalledVersions {
    /// The folders of the installed versions: those in the agent's list, or without a list the newest.
    pub fn of(&mut self, versions: &Versions) -> Vec<PathBuf> {
        let Some(listed) = versions.list.as_ref().and_then(|file| self.listed_in(file)) else {
            return Vec::from_iter(newest_version(&versions.folder));
        };
        let mut installed = Vec::new();
        for folder in listed {
            // The list has whole paths, which are out of date once the home has moved.
            let market_and_plugin: PathBuf = last_names(folder.parent().unwrap_or(folder), 2);
            if versions.folder.ends_with(market_and_plugin) {
                installed.push(versions.folder.join(last_names(folder, 1)));
            }
        }
        installed
    }

    fn listed_in(&mut self, file: &Path) -> Option<&Vec<PathBuf>> {
        let read = || folders_in_list(&structured::read(file).ok()?);
        self.lists.entry(file.into()).or_insert_with(read).as_ref()
    }
}

/// The list has, for each plugin, one installation or a list of them.
fn folders_in_list(list: &Value) -> Option<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for plugin in list.get("plugins")?.as_object()?.values() {
        let installations = plugin.as_array().map_or(std::slice::from_ref(plugin), Vec::as_slice);
        let paths = installations.iter().filter_map(|installation| installation["installPath"].as_str());
        folders.extend(paths.map(PathBuf::from).filter(|path| path.is_absolute() && path.file_name().is_some()));
    }
    Some(folders)
}

fn last_names(path: &Path, count: usize) -> PathBuf {
    path.components().skip(path.components().count().saturating_sub(count)).collect()
}

/// A version may be a commit's hash, so only the time tells which is newest.
fn newest_version(versions: &Path) -> Option<PathBuf> {
    let mut by_age = Vec::new();
    for (name, path) in children(versions) {
        if let Ok(metadata) = path.symlink_metadata()
            && metadata.is_dir()
            && !name.starts_with('.')
            && !path.join(MARK_OF_AN_OLD_VERSION).exists()
        {
            by_age.push((metadata.created().or(metadata.modified()).ok(), path));
        }
    }
    by_age.into_iter().max().map(|(_, path)| path)
}

impl Search<'_> {
    pub(super) fn add_plugins(&mut self, plugins: &Plugins, row: &Row, home: &AgentHome) {
        match plugins {
            Plugins::InPlace(pattern) => {
                for plugin in self.matcher.paths(pattern, Some(&home.path)) {
                    // That folder holds the plugins which are kept by version.
                    if plugin.stars != ["cache"] {
                        self.add_plugin(&plugin.path, &last_names(&plugin.path, 1), None, row, home);
                    }
                }
            }
            Plugins::ByVersion { homes, list } => {
                if let Some(folder) = self.matcher.first_that_applies(homes, Some(&home.path)) {
                    self.add_versioned_plugins(&folder, list.map(|name| folder.join(name)), row, home);
                }
            }
        }
    }

    fn add_versioned_plugins(&mut self, folder: &Path, list: Option<PathBuf>, row: &Row, home: &AgentHome) {
        let mut installed = InstalledVersions::default();
        let mut elsewhere = Vec::new();
        if let Some(file) = &list {
            let listed = folders_in_list(&self.read_settings(file));
            elsewhere = listed.clone().unwrap_or_default();
            installed.lists.insert(file.clone(), listed);
        }
        for plugin in self.matcher.paths("cache/*/*", Some(folder)) {
            self.matcher.listed.push(plugin.path.clone());
            let Ok(real) = plugin.path.canonicalize() else { continue };
            let versions = Versions { folder: real, list: list.clone() };
            for version in installed.of(&versions) {
                elsewhere.retain(|listed| last_names(listed, 3) != last_names(&version, 3));
                self.add_plugin(&version, &last_names(&plugin.path, 1), Some(versions.clone()), row, home);
            }
        }
        // A plugin may be installed from a folder of the user's, or into a cache that a variable has moved.
        for plugin in elsewhere {
            let versions = plugin.parent().filter(|folder| folder.ancestors().any(|above| above.ends_with("cache")));
            let versions =
                versions.and_then(|folder| Some(Versions { folder: folder.canonicalize().ok()?, list: list.clone() }));
            let name = last_names(versions.as_ref().map_or(&plugin, |versions| &versions.folder), 1);
            self.add_plugin(&plugin, &name, versions, row, home);
        }
    }

    /// Its root is its folder `skills`. One that keeps them elsewhere is tracked whole.
    fn add_plugin(&mut self, plugin: &Path, name: &Path, versions: Option<Versions>, row: &Row, home: &AgentHome) {
        let mut skills = plugin.join("skills");
        self.matcher.looked_at.push(skills.clone());
        if !skills.is_dir() {
            if !holds_skills(plugin, DEPTH) {
                return;
            }
            skills = plugin.into();
        }
        let name = format!("{}-{}", home.name, name.display());
        let mut folder = SkillFolder::new(&name, &format!("{}, plugin", row.title), skills);
        folder.is_standard = false;
        folder.terms.is_plugin = true;
        // Skills behind a link are not in the version's folder, and do not move with it.
        folder.terms.versions = versions.filter(|versions| folder.path.starts_with(&versions.folder));
        self.add(folder);
    }
}
