//! Takes away what the program that made an archive added, and checks where its links lead.

use std::collections::BTreeSet;

use ledger_core::{Node, RelPath, Result, Tree, printable};

use super::Archive;
use super::limits::refusal;
use crate::patterns::{PYTHON_ENVIRONMENT_FILE, is_hermes_bookkeeping, is_tool_folder};

/// As many as Linux follows for one path.
const MOST_LINKS_FOLLOWED: usize = 40;
const APPLE_DOUBLE_MAGIC: [u8; 4] = [0, 5, 0x16, 7];

impl Archive {
    fn is_added_by_macos(&self, path: &RelPath) -> bool {
        if path.segments().any(|name| name == b"__MACOSX" || name == b".DS_Store") {
            return true;
        }
        // `._NAME` describes the file `NAME`. A real file may have such a name too, so its content decides.
        if !path.name().starts_with(b"._") {
            return false;
        }
        let Ok(Some((file, extent))) = self.open_content_at(path) else { return false };
        let length = APPLE_DOUBLE_MAGIC.len();
        extent.size >= length as u64
            && file.read_at(extent.offset, length).is_ok_and(|start| start == APPLE_DOUBLE_MAGIC)
    }

    /// Whether a scan of a root would leave out the folder at `path` as some tool's.
    fn is_folder_of_a_tool(&self, path: &RelPath) -> bool {
        let contains =
            |folder: &RelPath, name: &str| folder.join(name).is_ok_and(|path| self.tree.get(&path).is_some());
        if !is_tool_folder(path.name()) && !contains(path, PYTHON_ENVIRONMENT_FILE) {
            return false;
        }
        let is_skill = self.tree.manifest_in(path).is_some() && self.tree.manifest_in(&path.parent()).is_none();
        !is_skill
    }

    /// Without its one wrapping folder, if it has that and nothing else.
    pub fn unwrapped(mut self) -> Self {
        if self.has_explicit_top {
            return self;
        }
        let at_top: Vec<_> =
            self.tree.iter().filter(|(path, _)| path.parent().is_root() && !self.is_added_by_macos(path)).collect();
        if let [(folder, Node::Dir { .. })] = at_top[..] {
            self.tree = self.tree.subtree(folder);
        }
        self
    }

    /// Without what macOS adds, and without what a root ignores by default, such as `.git`.
    pub fn tidied(self) -> Self {
        let mut ignored = BTreeSet::new();
        for (path, node) in self.tree.iter() {
            if (node.is_dir() && self.is_folder_of_a_tool(path))
                || is_hermes_bookkeeping(path.as_bytes())
                || self.is_added_by_macos(path)
            {
                ignored.insert(path.clone());
            }
        }
        self.without(|path, _| ignored.contains(path) || path.ancestors().any(|folder| ignored.contains(&folder)))
    }

    /// Without the members for which `unwanted` holds.
    pub fn without(mut self, mut unwanted: impl FnMut(&RelPath, &Node) -> bool) -> Self {
        self.tree = self.tree.iter().filter(|(path, node)| !unwanted(path, node)).collect();
        self
    }

    /// Refuses a link that leads out of the tree, by itself or by way of others.
    pub fn confined(self) -> Result<Self> {
        for (path, node) in self.tree.iter() {
            if let Node::Link { target } = node
                && follow(&self.tree, path.parent(), target, &mut 0).is_none()
            {
                let problem = format!("{path} is a link to {}, which leads outside it", printable(target));
                return Err(refusal(&self.name, problem));
            }
        }
        Ok(self)
    }
}

/// Where a link to `target` in `folder` leads, unless that is outside the tree or round in circles.
fn follow(tree: &Tree, folder: RelPath, target: &[u8], links_followed: &mut usize) -> Option<RelPath> {
    *links_followed += 1;
    if target.starts_with(b"/") || *links_followed > MOST_LINKS_FOLLOWED {
        return None;
    }
    let mut current = folder;
    for segment in target.split(|&byte| byte == b'/') {
        current = match segment {
            b"" | b"." => continue,
            b".." if current.is_root() => return None,
            b".." => current.parent(),
            name => {
                let next = current.join(name).ok()?;
                match tree.get(&next) {
                    Some(Node::Link { target }) => follow(tree, current, target, links_followed)?,
                    _ => next,
                }
            }
        };
    }
    Some(current)
}
