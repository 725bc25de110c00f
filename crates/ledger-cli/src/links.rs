//! Skills that are links. The ledger records the link; what it points to needs a root of its own.

use std::path::{Path, PathBuf};

use ledger_core::{Entry, RelPath};
use ledger_fs::Store;
use ledger_fs::sys::path_in;

use crate::context::{Context, locate};
use crate::ui::{folder_word, shown_path};

/// A linked skill whose files are in no root.
pub(crate) struct Untracked {
    pub(crate) skill: String,
    pub(crate) target: PathBuf,
}

/// Outer targets come before those inside them.
pub(crate) fn untracked(store: &Store, skills: impl IntoIterator<Item = (String, RelPath)>) -> Vec<Untracked> {
    let follow = |(root, path): (String, RelPath)| {
        let link = path_in(&store.config().root(&root).ok()?.path, &path);
        let target = link.is_symlink().then(|| link.canonicalize().ok())??;
        (locate(store, &target).is_none() && holds_skills(&target, 2))
            .then(|| Untracked { skill: format!("{root}:{path}"), target })
    };
    let mut found: Vec<_> = skills.into_iter().filter_map(follow).collect();
    found.sort_by(|a, b| a.target.cmp(&b.target));
    found
}

/// A link to some unrelated folder, such as a home, must not draw all of that into the ledger.
fn holds_skills(folder: &Path, depth: usize) -> bool {
    let inner = || std::fs::read_dir(folder).into_iter().flatten().flatten();
    folder.join("SKILL.md").is_file() || (depth > 0 && inner().any(|entry| holds_skills(&entry.path(), depth - 1)))
}

/// The skills that `entries` turned into links.
pub(crate) fn made_by(entries: &[Entry]) -> Vec<(String, RelPath)> {
    let links = |entry: &Entry| -> Vec<_> {
        let items = entry.after.iter().filter_map(|item| item.checked().ok());
        let own =
            items.filter(|(path, node)| node.is_link() && entry.skill_names().any(|name| name == path.to_lossy()));
        own.map(|(path, _)| (entry.root.clone(), path)).collect()
    };
    entries.iter().flat_map(links).collect()
}

pub(crate) fn report(context: &Context, links: &[Untracked]) {
    for Untracked { skill, target } in links {
        let command = context.notices.command(&format!("root add {}", folder_word(target)));
        context.notices.warn(&format!(
            "{skill} links to {}, whose files are not tracked; to track them: {command}",
            shown_path(target)
        ));
    }
}
