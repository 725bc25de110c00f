//! Takes away what the program that made an archive added, and checks where its links lead.

use ledger_core::{Node, RelPath, Result, Tree, printable};

use super::Archive;
use crate::tree::ignore::{is_bookkeeping, is_tool_folder};

const LINKS_IN_A_ROW: usize = 40;

impl Archive {
    /// What macOS adds to describe a file. A real file may have such a name too.
    fn is_finder_data(&self, path: &RelPath) -> bool {
        let is_apple_double = || {
            let place = self.locate(self.tree.get(path).and_then(Node::digest)).ok().flatten();
            place.is_some_and(|(file, offset, size)| {
                size >= 4 && file.read_at(offset, 4).is_ok_and(|start| start == [0, 5, 0x16, 7])
            })
        };
        path.segments().any(|name| name == b"__MACOSX" || name == b".DS_Store")
            || (path.name().starts_with(b"._") && is_apple_double())
    }

    /// Without its one wrapping folder, if it has that and nothing else.
    pub fn unwrapped(mut self) -> Self {
        let top = self.tree.iter().filter(|(path, _)| path.parent().is_root() && !self.is_finder_data(path));
        if let [(folder, Node::Dir { .. })] = top.collect::<Vec<_>>()[..]
            && !self.has_top
        {
            self.tree = self.tree.subtree(folder);
        }
        self
    }

    /// Without what macOS adds, and without what a root ignores by default, such as `.git`.
    pub fn tidied(self) -> Self {
        let holds = |folder: &RelPath, name: &str| folder.join(name).is_ok_and(|path| self.tree.get(&path).is_some());
        let is_ignored = |(path, node): &(&RelPath, &Node)| {
            let for_tools = node.is_dir() && (is_tool_folder(path.name()) || holds(path, "pyvenv.cfg"));
            let is_skill = || holds(path, "SKILL.md") && !holds(&path.parent(), "SKILL.md");
            (for_tools && !is_skill()) || is_bookkeeping(path.as_bytes()) || self.is_finder_data(path)
        };
        let ignored: std::collections::BTreeSet<_> =
            self.tree.iter().filter(is_ignored).map(|(path, _)| path.clone()).collect();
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
                return Err(self.refusal(format!("{path} is a link to {}, which leads outside it", printable(target))));
            }
        }
        Ok(self)
    }
}

/// Where `target` leads from `place`, unless that is outside or round in circles.
fn follow(tree: &Tree, mut place: RelPath, target: &[u8], links: &mut usize) -> Option<RelPath> {
    *links += 1;
    if target.starts_with(b"/") || *links > LINKS_IN_A_ROW {
        return None;
    }
    for segment in target.split(|&byte| byte == b'/').filter(|segment| !matches!(*segment, b"" | b".")) {
        place = match place.join(segment) {
            Err(_) => (!place.is_root()).then(|| place.parent())?,
            Ok(next) => match tree.get(&next) {
                Some(Node::Link { target }) => follow(tree, place, target, links)?,
                _ => next,
            },
        };
    }
    Some(place)
}
