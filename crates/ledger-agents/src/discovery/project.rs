//! A project's folders.
//!
//! The working folder may come from a hook's event, and the project may be somebody else's. So only the standard
//! folders are taken, and never one that a link leads out of the project to.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Search, SkillFolder, holds_skills};
use crate::Machine;
use crate::table::ROWS;

/// A project with no more folders and names than these is searched whole at no cost worth saving.
const FOLDERS_OF_A_SMALL_PROJECT: usize = 64;
const NAMES_OF_A_SMALL_PROJECT: usize = 2000;
/// Where agents put a repository's worktrees. Each is a project of its own.
const FOLDERS_OF_WORKTREES: [&str; 2] = [".claude/worktrees", ".worktrees"];
const MOST_FOLDERS: usize = 50_000;
/// Besides hidden folders, these hold nothing of the project's own.
const FOLDERS_OF_TOOLS: [&str; 5] = ["node_modules", "target", "venv", "__pycache__", "site-packages"];

/// The project that an agent works in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Project {
    /// The top of its repository or worktree, or else the working folder. Neither has a link in it.
    pub top: PathBuf,
    /// Where the agent works.
    pub working_folder: PathBuf,
    /// Whether `top` is the user's home or above it, so that what lies below is no part of it.
    holds_the_home: bool,
}

/// How far a project is searched. Agents also load the standard folders of any folder below the top.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// From the working folder up to the top.
    Upwards,
    /// That, and the folders below the top for as long as the project may be a small one.
    WholeIfSmall,
    /// That, and every folder below the top.
    Whole,
}

impl Project {
    /// `None` unless `working_folder` is an absolute path to a folder. `machine` must have its real home.
    pub fn around(working_folder: &Path, machine: &Machine) -> Option<Self> {
        if !working_folder.is_absolute() {
            return None;
        }
        let working_folder = working_folder.canonicalize().ok().filter(|folder| folder.is_dir())?;
        let holds_the_home =
            |folder: &Path| folder.parent().is_none() || machine.home().is_some_and(|home| home.starts_with(folder));
        // A repository of dotfiles makes no project of everything in the home.
        let mut below_the_home = working_folder.ancestors().take_while(|folder| !holds_the_home(folder));
        let top = below_the_home.find(|folder| is_a_repository(folder)).unwrap_or(&working_folder).to_owned();
        Some(Self { holds_the_home: holds_the_home(&top), top, working_folder })
    }

    /// Whether an agent that works here may load, or is likely to change, the roots of the project at `other_top`.
    pub fn reaches(&self, other_top: &Path) -> bool {
        self.working_folder.starts_with(other_top) || self.holds(other_top)
    }

    /// Whether `path` lies in it.
    pub fn holds(&self, path: &Path) -> bool {
        !self.holds_the_home && path.starts_with(&self.top)
    }

    /// The working folder, and each above it up to the top.
    pub(crate) fn folders_upwards(&self) -> impl Iterator<Item = &Path> {
        self.working_folder.ancestors().take_while(|folder| folder.starts_with(&self.top))
    }
}

fn is_a_repository(folder: &Path) -> bool {
    folder.join(".git").symlink_metadata().is_ok()
}

/// The names in a folder, as far as a search needs them.
#[derive(Default)]
struct Listing {
    hidden: Vec<OsString>,
    /// Real folders that are not hidden. No link is followed on the way down.
    subfolders: Vec<OsString>,
    has_markdown: bool,
    /// How many names were read.
    names: usize,
}

impl Listing {
    /// Beyond `most_names`, it takes the folder to hold whatever the table of agents names.
    fn of(folder: &Path, most_names: usize) -> Self {
        let mut listing = Self::default();
        for child in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            listing.names += 1;
            if listing.names > most_names {
                let standard = ROWS.iter().flat_map(|row| row.in_project).filter_map(|path| path.split('/').next());
                listing.hidden.extend(standard.map(OsString::from));
                break;
            }
            let name = child.file_name();
            if name.as_encoded_bytes().starts_with(b".") {
                listing.hidden.push(name);
            } else if child.file_type().is_ok_and(|kind| kind.is_dir()) {
                listing.subfolders.push(name);
            } else {
                listing.has_markdown |= name.as_encoded_bytes().ends_with(b".md");
            }
        }
        listing.hidden.sort();
        listing.hidden.dedup();
        listing.subfolders.sort();
        listing
    }
}

impl Search<'_> {
    /// Returns whether the project turned out to be a large one.
    pub fn add_project(&mut self, project: &Project, depth: Depth) -> bool {
        for folder in project.folders_upwards() {
            self.add_standard_folders(folder, &Listing::of(folder, NAMES_OF_A_SMALL_PROJECT), project);
        }
        if depth == Depth::Upwards || project.holds_the_home {
            return false;
        }
        self.add_worktrees_of(project);

        let is_in_a_repository = is_a_repository(&project.top);
        let mut to_visit = VecDeque::from([project.top.clone()]);
        let mut visited = 0;
        let mut names = 0;
        let mut is_large = false;
        while let Some(folder) = to_visit.pop_front() {
            visited += 1;
            if visited > MOST_FOLDERS {
                let problem = format!(
                    "{} has over {MOST_FOLDERS} folders, and the deeper ones were not searched for skills",
                    project.top.display()
                );
                self.found.problems.push((project.top.clone(), problem));
                break;
            }
            let listing =
                Listing::of(&folder, if depth == Depth::Whole { usize::MAX } else { NAMES_OF_A_SMALL_PROJECT });
            names += listing.names;
            is_large = visited > FOLDERS_OF_A_SMALL_PROJECT || names > NAMES_OF_A_SMALL_PROJECT;
            if is_large && depth == Depth::WholeIfSmall {
                break;
            }
            // In a repository, another one is a submodule. Elsewhere it is a project of its own.
            if !is_in_a_repository && listing.hidden.iter().any(|name| name == ".git") {
                continue;
            }
            if !project.working_folder.starts_with(&folder) {
                self.add_standard_folders(&folder, &listing, project);
            }
            let own = listing.subfolders.iter().filter(|name| FOLDERS_OF_TOOLS.iter().all(|tools| name != tools));
            to_visit.extend(own.map(|name| folder.join(name)));
        }
        is_large
    }

    fn add_worktrees_of(&mut self, project: &Project) {
        for folder in FOLDERS_OF_WORKTREES.map(|path| project.top.join(path)) {
            for name in Listing::of(&folder, NAMES_OF_A_SMALL_PROJECT).subfolders {
                let top = folder.join(name);
                // One that lies behind a link has another top.
                if let Some(worktree) = Project::around(&top, self.matcher.machine).filter(|found| found.top == top) {
                    self.add_project(&worktree, Depth::Upwards);
                }
            }
        }
    }

    fn add_standard_folders(&mut self, place: &Path, listing: &Listing, project: &Project) {
        let place_name = place.file_name().unwrap_or_default().to_string_lossy();
        let mut unknown: Vec<_> = listing.hidden.iter().filter(|name| *name != ".git").collect();
        for row in ROWS {
            for path in row.in_project {
                let first = path.split('/').next().unwrap_or_default();
                let Some(index) = unknown.iter().position(|name| *name == first) else { continue };
                unknown.remove(index);
                let owner = format!("{}, this project", row.title);
                let folder = SkillFolder::new(&format!("{place_name}-{}", row.name), &owner, place.join(path));
                self.add_of_project(folder, place, project);
            }
        }
        for name in unknown {
            let skills = place.join(name).join("skills");
            if !project.holds_the_home && holds_skills(&skills, 2) {
                let agent = name.to_string_lossy().replace('.', "");
                let owner = format!("looks like the skills of {agent}, this project");
                let folder = SkillFolder::new(&format!("{place_name}-{agent}"), &owner, skills);
                self.add_of_project(SkillFolder { needs_a_person: true, ..folder }, place, project);
            }
        }
        if self.wants_instructions && !project.holds_the_home && (listing.has_markdown || !listing.hidden.is_empty()) {
            self.add_instructions_in(place, project);
        }
    }

    /// `place` is the folder of the project in which `folder` was looked for.
    pub(super) fn add_of_project(&mut self, mut folder: SkillFolder, place: &Path, project: &Project) {
        if !folder.exists {
            return;
        }
        if folder.path.starts_with(&project.top) {
            folder.terms.project = Some(project.top.clone());
        }
        // A link may lead to another folder of the project, but not to all of it, to its repository's own files, or,
        // where the project is the home, to anything at all.
        let is_linked = folder.path != folder.reached_by;
        let is_too_much =
            place.starts_with(&folder.path) || folder.path.components().any(|part| part.as_os_str() == ".git");
        if is_linked && (folder.terms.project.is_none() || is_too_much || project.holds_the_home) {
            folder.needs_a_person = true;
        }
        self.add(folder);
    }
}
