//! Skills that are links. The ledger records the link; what it points to needs a root of its own.

use std::path::{Path, PathBuf};

use ledger_core::{Entry, Skill};
use ledger_fs::Store;
use ledger_fs::sys::path_in;

use crate::roots::locate;

/// How far below a link's target a skill is looked for: a category, and a skill in it.
const DEPTH: usize = 2;

/// A linked skill whose files are in no root.
pub(crate) struct UntrackedLink {
    /// As `root:path`.
    pub(crate) skill: String,
    pub(crate) target: PathBuf,
}

/// Those of `skills` that are such links. Outer targets come before those inside them.
pub(crate) fn untracked_links(store: &Store, skills: &[Skill]) -> Vec<UntrackedLink> {
    let mut found = Vec::new();
    for skill in skills {
        let Ok(root) = store.config().root(&skill.root) else { continue };
        let link = path_in(&root.path, &skill.path);
        if link.is_symlink()
            && let Ok(target) = link.canonicalize()
            && locate(store, &target).is_none()
            && holds_skills(&target, DEPTH)
        {
            found.push(UntrackedLink { skill: format!("{}:{}", skill.root, skill.path), target });
        }
    }
    found.sort_by(|a, b| a.target.cmp(&b.target));
    found
}

/// A link to some unrelated folder, such as a home, must not draw all of that into the ledger.
fn holds_skills(folder: &Path, depth: usize) -> bool {
    if folder.join("SKILL.md").is_file() {
        return true;
    }
    if depth == 0 {
        return false;
    }
    let Ok(listing) = std::fs::read_dir(folder) else { return false };
    listing.flatten().any(|child| holds_skills(&child.path(), depth - 1))
}

/// The skills that `entries` turned into links.
pub(crate) fn links_made_by(entries: &[Entry]) -> Vec<Skill> {
    let mut links = Vec::new();
    for entry in entries {
        for (path, node) in entry.after.iter().filter_map(|item| item.checked().ok()) {
            if node.is_link() && entry.skill_names().any(|name| name == path.to_lossy()) {
                links.push(Skill::live(&entry.root, path));
            }
        }
    }
    links
}
