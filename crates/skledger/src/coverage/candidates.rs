//! Roots that could be added.

use std::path::{Path, PathBuf};

use ledger_agents::{SkillFolder, holds_skills};
use ledger_fs::{Config, Root, Terms, is_in_a_package_store};

/// Something that agents load, and that is in no root.
#[derive(Clone, Debug)]
pub(crate) struct Candidate {
    /// Its name is a wish.
    pub(crate) root: Root,
    /// Whose it is, in words.
    pub(crate) owner: String,
    /// The path by which agents reach it.
    pub(crate) reached_by: PathBuf,
    pub(crate) consent: Consent,
    /// Whether it is where the table of agents says, and not where a setting or a link does.
    pub(crate) is_standard: bool,
}

/// What it takes for a candidate to be tracked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Consent {
    /// Nothing but `auto_track`.
    NotNeeded,
    /// `init` or `doctor --fix`.
    General,
    /// `root add`, since it could be anything.
    ByName,
}

impl Candidate {
    /// `None` if the folder has gone meanwhile, or cannot be a root.
    pub(crate) fn of_folder(folder: &SkillFolder) -> Option<Self> {
        let mut root = Root::expected_at(&folder.reached_by, &folder.name).ok()?;
        let is_linked = folder.exists && folder.path != folder.reached_by;
        // A project's links change with each checkout, so they are not held to where they led at first.
        let via = if is_linked && folder.terms.project.is_none() { Some(folder.reached_by.clone()) } else { None };
        root.terms = Terms {
            is_package: via.is_some() && is_in_a_package_store(&root.path),
            is_awaited: root.terms.is_awaited,
            via,
            ..folder.terms.clone()
        };
        let consent = match (folder.needs_a_person, is_linked) {
            (false, true) if !folder.terms.is_partial() && !looks_like_a_skills_folder(&folder.path) => {
                Consent::General
            }
            (false, _) => Consent::NotNeeded,
            (true, false) => Consent::General,
            (true, true) => Consent::ByName,
        };
        let reached_by = folder.reached_by.clone();
        Some(Self {
            root,
            owner: folder.owner.clone(),
            reached_by,
            consent,
            is_standard: folder.is_standard && !is_linked,
        })
    }

    pub(crate) fn unadopted(mut self) -> Self {
        self.root.terms.is_unadopted = true;
        self
    }
}

/// An agent's folder may be a link to anything, such as a person's documents.
pub(crate) fn looks_like_a_skills_folder(folder: &Path) -> bool {
    holds_skills(folder, 2) || std::fs::read_dir(folder).is_ok_and(|mut names| names.next().is_none())
}

/// Those of `folders` that no root holds, and that no person has removed.
pub(crate) fn untracked(config: &Config, folders: &[SkillFolder]) -> Vec<Candidate> {
    let is_tracked = |path: &Path| config.find_place(path).is_some();
    let mut candidates = Vec::new();
    for folder in folders {
        let mut folder = folder.clone();
        if folder.terms.is_partial() {
            folder.terms.only.retain(|name| !is_tracked(&folder.path.join(name)));
            if folder.terms.only.is_empty() {
                continue;
            }
        } else if is_tracked(&folder.path) {
            continue;
        }
        // Where a root's link has been removed, the link is what is missing, and not a new folder.
        let is_link_of_a_root =
            || config.roots().iter().any(|root| root.terms.via.as_ref() == Some(&folder.reached_by));
        if folder.exists || !is_link_of_a_root() {
            candidates.extend(Candidate::of_folder(&folder));
        }
    }
    // A folder that is yet to be made may lie behind a link, and so in a root after all.
    candidates.retain(|candidate| !(candidate.root.terms.is_awaited && is_tracked(&candidate.root.path)));
    wanted_and_outermost(config, candidates)
}

/// Without those that a person has removed, and those that lie in another of them.
pub(crate) fn wanted_and_outermost(config: &Config, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.retain(|candidate| !config.was_removed(&candidate.root));
    let mut kept = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let root = &candidate.root;
        let is_covered_by = |(other_index, other): (usize, &Candidate)| {
            let is_same = other.root.path == root.path && other.root.terms.only == root.terms.only;
            let holds_it = !other.root.terms.is_partial() && root.path.starts_with(&other.root.path);
            let comes_first = (other.consent, other_index) < (candidate.consent, index);
            if is_same { comes_first } else { holds_it && other.consent <= candidate.consent }
        };
        if !candidates.iter().enumerate().any(is_covered_by) {
            kept.push(candidate.clone());
        }
    }
    kept
}

/// The root for a folder or a file that a person has named. If it is among the `known` folders of agents, it
/// gets the agent's name.
pub(crate) fn named_by_a_person(path: &Path, known: &[SkillFolder]) -> ledger_core::Result<Root> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let of_an_agent = known.iter().find(|folder| folder.path == real && !folder.terms.is_partial());
    let own_name = real.file_name().unwrap_or_default().to_string_lossy();
    let mut root = Root::at(path, of_an_agent.map_or(&own_name, |folder| &folder.name))?;
    if let Some(folder) = of_an_agent {
        root.terms.is_plugin = folder.terms.is_plugin;
        root.terms.versions.clone_from(&folder.terms.versions);
    }
    root.terms.is_package = root.terms.via.is_some() && is_in_a_package_store(&root.path);
    Ok(root)
}
