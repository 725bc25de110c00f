//! The user's own folders.

use std::path::{Path, PathBuf};

use ledger_core::{RelPath, is_archived};
use serde_json::Value;

use super::{Search, SkillFolder, holds_skills};
use crate::agent::AgentHome;
use crate::pattern::{Matcher, name_from};
use crate::table::{ROWS, Row, Settings};
use crate::{Agent, structured};

/// Agents that the table lacks mostly follow one of these.
const USUAL_PLACES: [&str; 2] = ["~/*", "~/.config/*"];

impl Search<'_> {
    /// Every agent's folders and plugins, and then those of agents that the table lacks.
    pub fn add_users_folders(&mut self) {
        for row in ROWS {
            for home in Agent(row).homes(&mut self.matcher) {
                self.add_folders_of(row, &home);
            }
        }
        self.add_folders_of_unknown_agents();
    }

    fn add_folders_of(&mut self, row: &Row, home: &AgentHome) {
        let is_installed = home.path.is_dir();
        let main_folders = if is_installed { row.main_folders } else { &[] };
        for (name, pattern) in main_folders {
            for found in self.matcher.paths(pattern, Some(&home.path)) {
                let folder = SkillFolder::new(&name_from(name, &home.name, &found), row.title, found.path);
                // A file or a link that leads nowhere is in the way of a folder.
                if folder.exists || folder.reached_by.symlink_metadata().is_err() {
                    self.add(folder);
                }
            }
        }
        for (name, pattern) in row.more_folders {
            for found in self.matcher.paths(pattern, Some(&home.path)) {
                self.add_if_it_exists(&name_from(name, &home.name, &found), row.title, found.path);
            }
        }
        if let Some(settings) = &row.settings
            && is_installed
        {
            self.add_folders_named_in(settings, row, home);
        }
        for plugins in row.plugins {
            self.add_plugins(plugins, row, home);
        }
        if is_installed && self.wants_instructions {
            self.add_users_instructions(row, home);
        }
    }

    fn add_folders_named_in(&mut self, settings: &Settings, row: &Row, home: &AgentHome) {
        let values = self.read_settings(&home.path.join(settings.file));
        for (name, pointer, within) in settings.keys {
            let texts = match values.pointer(pointer) {
                Some(Value::Array(texts)) => texts.as_slice(),
                Some(text) => std::slice::from_ref(text),
                None => &[],
            };
            for folder in texts.iter().filter_map(|text| self.matcher.machine.expand(text.as_str()?)) {
                let folder: PathBuf = home.path.join(folder).join(within).components().collect();
                self.matcher.looked_at.push(folder.clone());
                let folder = SkillFolder::new(&name.replace('@', &home.name), row.title, folder);
                if folder.exists {
                    self.add(SkillFolder { is_standard: false, ..folder });
                }
            }
        }
    }

    /// Null if there is no such file. One that cannot be read is null too, and is noted as a problem.
    pub(super) fn read_settings(&mut self, file: &Path) -> Value {
        self.matcher.looked_at.push(file.into());
        structured::read(file).unwrap_or_else(|cause| {
            let problem = format!("cannot look for more skill folders in {}: {cause}", file.display());
            self.found.problems.push((file.into(), problem));
            Value::Null
        })
    }

    fn add_folders_of_unknown_agents(&mut self) {
        for pattern in USUAL_PLACES {
            // Watching every name in the home for these would wake a watcher all day.
            let mut unwatched = Matcher::new(self.matcher.machine);
            for found in unwatched.paths(pattern, None) {
                let name = found.stars.concat();
                let is_an_apps = name.starts_with('.') || pattern.contains(".config");
                let skills = found.path.join("skills");
                if is_an_apps && !is_archived_name(&name) && self.is_new(&skills) && holds_skills(&skills, 2) {
                    let name = name.trim_start_matches('.');
                    self.add_if_it_exists(name, &format!("looks like the skills of {name}"), skills);
                }
            }
        }
    }

    fn is_new(&self, reached_by: &Path) -> bool {
        self.found.folders.iter().all(|known| known.reached_by != reached_by)
    }
}

/// `~/.Trash/skills` is a folder that was deleted.
fn is_archived_name(name: &str) -> bool {
    RelPath::new(format!("{name}/skills")).is_ok_and(|path| is_archived(&path))
}
