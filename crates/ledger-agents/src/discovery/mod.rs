//! Finds what agents load: the user's skill folders, those of plugins, and those of a project.

mod instructions;
mod plugins;
mod project;
mod user;

use std::path::{Path, PathBuf};

use ledger_core::is_manifest_name;
use ledger_fs::Terms;
pub use plugins::InstalledVersions;
pub use project::{Depth, Project};

use crate::Machine;
use crate::pattern::Matcher;

/// A folder of skills, or of instruction files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkillFolder {
    /// A name for its root, such as `claude`.
    pub name: String,
    /// Whose it is, in words: `Claude Code, this project`.
    pub owner: String,
    /// Where it is, with every link followed.
    pub path: PathBuf,
    /// The path by which its agent reaches it.
    pub reached_by: PathBuf,
    /// False for the folder into which an installed agent will put its first skill.
    pub exists: bool,
    /// Its project or plugin, and for instruction files their names.
    #[doc(hidden)]
    pub terms: Terms,
    /// For a project's folder that only a person may have tracked: a link leads out of the project to it, or it is
    /// of no known agent.
    #[doc(hidden)]
    pub needs_a_person: bool,
    /// Whether it is where the table says, and not where some setting does. Only then was it made when it appeared.
    #[doc(hidden)]
    pub is_standard: bool,
}

impl SkillFolder {
    fn new(name: &str, owner: &str, reached_by: PathBuf) -> Self {
        let real = reached_by.canonicalize().ok();
        Self {
            name: name.into(),
            owner: owner.into(),
            exists: real.as_deref().is_some_and(Path::is_dir),
            path: real.unwrap_or(reached_by.clone()),
            reached_by,
            terms: Terms::default(),
            needs_a_person: false,
            is_standard: true,
        }
    }
}

/// What [`find_skill_folders`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Discovery {
    /// Each folder once, however many agents reach it.
    pub folders: Vec<SkillFolder>,
    /// Each place that may hold or name more folders and could not be read, with a sentence that says so.
    pub problems: Vec<(PathBuf, String)>,
    /// Paths at which something may appear that changes the result.
    #[doc(hidden)]
    pub looked_at: Vec<PathBuf>,
    /// Folders in which any new name may change it.
    #[doc(hidden)]
    pub listed: Vec<PathBuf>,
}

/// The skill folders of the user of `machine`, and those of the project that `working_folder` is in.
pub fn find_skill_folders(machine: &Machine, working_folder: Option<&Path>) -> Discovery {
    let machine = machine.with_real_home();
    let mut search = Search::new(&machine);
    search.add_users_folders();
    if let Some(project) = working_folder.and_then(|folder| Project::around(folder, &machine)) {
        search.add_project(&project, Depth::Whole);
    }
    search.finish()
}

/// A search that its caller puts together.
#[derive(Debug)]
pub struct Search<'a> {
    matcher: Matcher<'a>,
    found: Discovery,
    wants_instructions: bool,
}

impl<'a> Search<'a> {
    /// `machine` must have its real home.
    pub fn new(machine: &'a Machine) -> Self {
        Self { matcher: Matcher::new(machine), found: Discovery::default(), wants_instructions: false }
    }

    /// Has what is added from now on bring its instruction files.
    pub fn with_instructions(self, wants_instructions: bool) -> Self {
        Self { wants_instructions, ..self }
    }

    /// All that was found.
    pub fn finish(self) -> Discovery {
        Discovery { looked_at: self.matcher.looked_at, listed: self.matcher.listed, ..self.found }
    }

    /// Passes over a folder that has been found already.
    fn add(&mut self, folder: SkillFolder) {
        let is_the_same = |known: &SkillFolder| known.path == folder.path && known.terms.only == folder.terms.only;
        if !self.found.folders.iter().any(is_the_same) {
            tracing::debug!(folder.name, path = ?folder.path, "found a skills folder");
            self.found.folders.push(folder);
        }
    }

    fn add_if_it_exists(&mut self, name: &str, owner: &str, reached_by: PathBuf) {
        if reached_by.is_dir() {
            self.add(SkillFolder::new(name, owner, reached_by));
        }
    }
}

/// Whether there is a `SKILL.md` in `folder`, or at most `depth` folders below it.
pub fn holds_skills(folder: &Path, depth: usize) -> bool {
    /// A link may lead to a folder of any size, such as a home.
    const MOST_NAMES: usize = 5000;
    let mut names_left = MOST_NAMES;
    let mut level = vec![folder.to_owned()];
    for _ in 0..=depth {
        let mut below = Vec::new();
        for child in level.iter().filter_map(|folder| std::fs::read_dir(folder).ok()).flatten().flatten() {
            if is_manifest_name(child.file_name().as_encoded_bytes()) && child.path().is_file() {
                return true;
            }
            let Some(fewer) = names_left.checked_sub(1) else { return false };
            names_left = fewer;
            if child.file_type().is_ok_and(|kind| !kind.is_file()) && child.file_name() != "node_modules" {
                below.push(child.path());
            }
        }
        level = below;
    }
    false
}
