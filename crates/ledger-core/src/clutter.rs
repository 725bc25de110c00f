//! What operating systems and editors drop into any folder. It is no part of a skill, and a scan ignores it.
//!
//! Release 0.1.0 recorded these files, so history and the state may still list some.

use crate::{Digest, Entry, Item, RelPath, Tree};

/// Case is ignored in these. Vim creates `4913` to see whether it can write in a folder.
const NAMES: [&str; 7] = [".DS_Store", ".localized", "Icon\r", "Thumbs.db", "desktop.ini", ".directory", "4913"];
const STARTS: [&str; 7] = ["._", ".#", "~$", ".~lock.", ".nfs0", ".fuse_hidden", ".goutputstream-"];
const ENDS: [&str; 8] = ["~", ".swp", ".swo", ".swx", ".kate-swp", "___jb_tmp___", "___jb_old___", ":Zone.Identifier"];

/// Whether a file or a link of this name is clutter. A folder never is.
pub fn is_clutter(name: &[u8]) -> bool {
    let is_emacs_autosave = name.len() > 2 && name.starts_with(b"#") && name.ends_with(b"#");
    // While `.NAME.swp` exists, Vim counts down through `.swo` and `.swn`.
    let is_later_vim_swap = matches!(name, [b'.', .., b'.', b's', b'w', b'a'..=b'p']);
    NAMES.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
        || STARTS.iter().any(|start| name.starts_with(start.as_bytes()))
        || ENDS.iter().any(|end| name.ends_with(end.as_bytes()))
        || is_emacs_autosave
        || is_later_vim_swap
}

impl Tree {
    /// The tree without the files that operating systems and editors drop.
    #[doc(hidden)]
    pub fn without_clutter(&self) -> Self {
        self.iter().filter(|(path, node)| node.is_dir() || !is_clutter(path.name())).collect()
    }

    /// The digest that `skill` has for a scan, which sees no clutter.
    pub(crate) fn digest_without_clutter(&self, skill: &RelPath) -> Digest {
        self.within(skill).collect::<Self>().without_clutter().skill_digest(skill)
    }
}

impl Entry {
    /// Whether all that the entry tells is that clutter has gone.
    pub(crate) fn only_removes_clutter(&self) -> bool {
        let is_cluttering =
            |item: &Item| item.checked().is_ok_and(|(path, node)| !node.is_dir() && is_clutter(path.name()));
        self.after.is_empty() && !self.before.is_empty() && self.before.iter().all(is_cluttering)
    }
}
