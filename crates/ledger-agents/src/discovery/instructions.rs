//! What else steers an agent: files such as `CLAUDE.md`, and its commands, subagents, rules and memories.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Project, Search, SkillFolder};
use crate::agent::AgentHome;
use crate::table::{ROWS, Row};

/// Names by the folder that holds them. Each folder makes one partial root.
fn by_folder<'a>(base: &Path, paths: impl IntoIterator<Item = &'a &'a str>) -> BTreeMap<PathBuf, Vec<String>> {
    let mut names = BTreeMap::<PathBuf, Vec<String>>::new();
    for path in paths {
        let (folder, name) = match path.rsplit_once('/') {
            Some((folder, name)) => (base.join(folder), name),
            None => (base.into(), *path),
        };
        names.entry(folder).or_default().push(name.into());
    }
    names.values_mut().for_each(|names| names.sort());
    names
}

impl Search<'_> {
    /// An installed agent's files are tracked even before they exist.
    pub(super) fn add_users_instructions(&mut self, row: &Row, home: &AgentHome) {
        for (path, names) in by_folder(&home.path, row.instructions) {
            let mut folder = SkillFolder::new(&format!("{}-instructions", home.name), row.title, path);
            folder.terms.only = names;
            if folder.exists {
                self.add(folder);
            }
        }
    }

    /// Only a folder that has one of the files gets a root, or every folder that an agent passes through would.
    pub(super) fn add_instructions_in(&mut self, place: &Path, project: &Project) {
        for (path, names) in by_folder(place, ROWS.iter().flat_map(|row| row.instructions_in_project)) {
            if names.iter().all(|name| path.join(name).symlink_metadata().is_err()) {
                continue;
            }
            let agent = if path == place { None } else { path.file_name() };
            let agent = agent.map(|name| name.to_string_lossy().replace('.', "-")).unwrap_or_default();
            let name = format!("{}{agent}-instructions", place.file_name().unwrap_or_default().display());
            let mut folder = SkillFolder::new(&name, "instructions, this project", path);
            folder.terms.only = names;
            self.add_of_project(folder, place, project);
        }
    }
}
