//! Locks. What is locked holds only its approved version, and any other change to it becomes a draft.
//!
//! | Job | Where |
//! |---|---|
//! | keep the locks, and the versions that they hold, in refs | [`table`] |
//! | `lock` and `unlock` | [`locking`], [`finder`] |
//! | tell which paths of a locked skill may change: its databases, and what `--except` names | [`spared`] |
//! | find what differs from its approved version | [`survey`], [`deviation`] |
//! | read in the log who made it so, and where it has moved | [`history`] |
//! | put that back, and keep it as a draft | [`take_back`] |
//! | leave the files that are the only copy of a redacted content | [`redacted`] |
//! | have an approval or a pull move a lock on to the new version | [`approving`] |
//! | refuse every other change that the ledger is asked to make | [`gate`] |

pub(crate) mod approving;
pub(crate) mod deviation;
mod finder;
pub(crate) mod gate;
mod history;
pub(crate) mod locking;
pub(crate) mod redacted;
pub(crate) mod spared;
pub(crate) mod survey;
pub(crate) mod table;
pub(crate) mod take_back;

use ledger_core::{Ledger, Node, RelPath, Result, Tree, backend::BlobStoreExt};
use serde::{Deserialize, Serialize};

/// A path in a ref: as text, or as a list of bytes if it is not UTF-8. The empty one is a root's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum StoredPath {
    Text(String),
    Bytes(Vec<u8>),
}

impl StoredPath {
    pub(crate) fn of(path: &RelPath) -> Self {
        match str::from_utf8(path.as_bytes()) {
            Ok(text) => Self::Text(text.into()),
            Err(_) => Self::Bytes(path.as_bytes().into()),
        }
    }

    pub(crate) fn checked(&self) -> Result<RelPath> {
        let bytes = match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        };
        if bytes.is_empty() { Ok(RelPath::root()) } else { RelPath::new(bytes) }
    }
}

/// `path` and all that `tree` has below it, without the clutter that release 0.1.0 recorded.
pub(crate) fn files_at(tree: &Tree, path: &RelPath) -> Tree {
    tree.within(path).collect::<Tree>().without_clutter()
}

pub(crate) fn has_only_folders(tree: &Tree) -> bool {
    tree.iter().all(|(_, node)| node.is_dir())
}

/// `files`, with each node of `additions` in place of whatever they have at its path.
fn with_additions(mut files: Tree, additions: &Tree) -> Tree {
    for (path, node) in additions.iter() {
        if !node.is_dir() || !files.get(path).is_some_and(Node::is_dir) {
            files.remove_within(path);
        }
        files.set(path, Some(node.clone()));
    }
    files
}

/// Whether `files` make something at `path` that a lock can hold: a skill, a link or a single file. In a partial root
/// a folder is that too.
pub(crate) fn is_lockable(ledger: &Ledger, root: &str, path: &RelPath, files: &Tree) -> bool {
    files.could_be_skill(path)
        || files.get(path).and_then(Node::digest).is_some()
        || (ledger.work_tree().rules(root).is_partial && !files.is_empty())
}

pub(crate) async fn read_tree(ledger: &Ledger, list: &ledger_core::Digest) -> Result<Tree> {
    Tree::from_blob(&ledger.blobs().get_bytes(list, "a skill's list of files").await?)
}
