//! A tracked folder, and the rules for its name and its path.

use std::path::{Component, Path, PathBuf};

use ledger_core::{Error, RelPath, Result};

use crate::sys::{self, shown};

/// A tracked folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Root {
    /// What entries call it.
    pub name: String,
    /// Where it is: absolute, and with no link in it when it was added.
    pub path: PathBuf,
    /// The mode that the folder gets if it has to be made again.
    pub(crate) mode: Option<u32>,
    /// For a root that was named by a link: the folder that holds the link, if that is not the one above
    /// the root. Hermes keeps its blobs there.
    pub(crate) home: Option<PathBuf>,
}

impl Root {
    /// The folder at `path`, which must exist, under this name.
    pub fn new(name: &str, path: &Path) -> Result<Self> {
        check_name(name)?;
        let real = path.canonicalize().map_err(|cause| Error::backend(format!("track {}", shown(path)), cause))?;
        if !real.is_dir() {
            return Err(Error::Invalid(format!("cannot track {}: it is not a folder", shown(path))));
        }
        let folder_of_link = if path.is_symlink() { path.parent().map(resolve) } else { None };
        let home = folder_of_link.filter(|folder| Some(folder.as_path()) != real.parent());
        Ok(Self { name: name.into(), mode: sys::mode_of(&real), home, path: real })
    }

    /// Checks that `name` is fit for a root, and so for a folder.
    pub fn check_name(name: &str) -> Result<()> {
        check_name(name)
    }

    /// Where `path` is in this root, if it is. It need not exist, and may itself be a link.
    pub fn locate(&self, path: &Path) -> Option<RelPath> {
        // A link in the root stands for itself, wherever it leads.
        if let Some(name) = path.file_name()
            && let Some(parent) = path.parent()
            && let Some(found) = self.place_of(&resolve(parent).join(name))
        {
            return Some(found);
        }
        self.place_of(&resolve(path))
    }

    /// Like [`locate`](Self::locate), for a path that is absolute and has no link in it.
    pub fn place_of(&self, absolute: &Path) -> Option<RelPath> {
        let rest = absolute.strip_prefix(&self.path).ok()?.as_os_str().as_encoded_bytes();
        if rest.is_empty() { Some(RelPath::root()) } else { RelPath::new(rest).ok() }
    }
}

/// Checks that `name` is fit for a root, a host or a lock: it appears in `root:path`, object keys and file names.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Error::Invalid(format!("{name:?} is not a name of up to 64 letters, digits, `.`, `_` and `-`")))
}

/// `path` made absolute, with the links followed in as much of it as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    // The `.` makes an empty path stand for the working folder.
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into());
    for start in path.ancestors() {
        if let Ok(mut real) = start.canonicalize()
            && let Ok(rest) = path.strip_prefix(start)
        {
            // A link that was in a deleted folder climbs out of that folder.
            for part in rest.components() {
                if part == Component::ParentDir {
                    real.pop();
                } else {
                    real.push(part);
                }
            }
            return real;
        }
    }
    path
}

/// Checks that none of the store and the roots is inside another. Roots get wiped, and agents load any
/// `SKILL.md` that they find.
pub(crate) fn check_apart(store: &Path, roots: &[Root]) -> Result<()> {
    let store = resolve(store);
    for (index, root) in roots.iter().enumerate() {
        let path = shown(&root.path);
        if store.starts_with(&root.path) {
            let store = shown(&store);
            return Err(Error::Invalid(format!(
                "the store {store} is inside the root {path}; keep the store elsewhere"
            )));
        }
        if root.path.starts_with(&store) {
            return Err(Error::Invalid(format!("the root {path} is inside the store {}", shown(&store))));
        }
        for other in &roots[..index] {
            if other.path.starts_with(&root.path) || root.path.starts_with(&other.path) {
                return Err(Error::Invalid(format!(
                    "roots cannot be nested: {} ({path}) and {} ({})",
                    root.name,
                    other.name,
                    shown(&other.path)
                )));
            }
        }
    }
    Ok(())
}
