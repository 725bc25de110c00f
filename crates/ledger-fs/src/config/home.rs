//! Keeps the paths under the home relative to it, so that they follow a home that moves.
//!
//! The home is worked out from where the store is, and never from `$HOME`, which differs under `sudo` or a service.

use std::path::{Path, PathBuf};

use ledger_core::{Error, Result};
use serde::{Deserialize, Serialize};
use toml_edit::{Item, Table, value};

use crate::root::{Root, resolve};
use crate::sys::shown;

pub(super) const SECTION: &str = "home";
const MARK: &str = "~";

/// The home that a store lies in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Home {
    /// Where it is. In a file, where it was when that was written.
    pub(super) path: PathBuf,
    /// The store's folder, relative to it.
    pub(super) store: PathBuf,
}

/// What shows that a folder is the home of some roots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sign {
    /// One of them is there.
    Root,
    /// Only the folder that would hold one is there, such as `.claude`.
    FolderOfARoot,
    Nothing,
}

impl Home {
    /// `None` unless `store` lies under `home`, and both can be written as text.
    pub(super) fn around(store: &Path, home: &Path) -> Option<Self> {
        let in_home = store.strip_prefix(home).ok()?;
        let is_usable = store.to_str().is_some() && home.parent().is_some() && in_home.file_name().is_some();
        if is_usable { Some(Self { path: home.into(), store: in_home.into() }) } else { None }
    }

    /// The home as it is for a store at `store`.
    ///
    /// A store that was moved or copied without its home keeps the old one. If its path still ends as it did, that
    /// shows by what is left of the roots in each place.
    pub(super) fn seen_from(self, store: &Path, sign_in: impl Fn(&Self) -> Sign) -> Self {
        let Some(new) = self.implied_by(store) else { return self };
        let old_store = self.path.join(&self.store).canonicalize().ok();
        let is_linked_from_the_old_home = old_store.as_deref() == Some(store) && resolve(&self.path) == self.path;
        // A folder of dotfiles has a `.claude` too. But away from the old home, which still has a store, it is likely
        // part of a copy of that home.
        let may_be_a_copied_home = old_store.is_some() && !new.path.starts_with(&self.path);
        let has_followed = match (sign_in(&self), sign_in(&new)) {
            (Sign::Nothing, Sign::Root) if is_linked_from_the_old_home => self.holds_only_the_way_to_the_store(),
            _ if is_linked_from_the_old_home => false,
            (Sign::Root, Sign::FolderOfARoot) => may_be_a_copied_home,
            (Sign::Root | Sign::FolderOfARoot, Sign::Nothing) => false,
            _ => true,
        };
        if has_followed { new } else { self }
    }

    fn holds_only_the_way_to_the_store(&self) -> bool {
        let mut folder = self.path.clone();
        for name in &self.store {
            if !std::fs::read_dir(&folder).is_ok_and(|children| children.count() == 1) {
                return false;
            }
            folder.push(name);
            // What lies behind the link is not in this home.
            if folder.is_symlink() {
                break;
            }
        }
        true
    }

    /// The other home in which `store` would have the same place as the store has in this one.
    fn implied_by(&self, store: &Path) -> Option<Self> {
        let above = store.ancestors().nth(self.store.components().count())?;
        if above == self.path || !store.ends_with(&self.store) {
            return None;
        }
        Some(Self { path: above.into(), store: self.store.clone() })
    }

    /// For a copy of this home's store: nothing tells whether the rest of the home was copied too, and then emptied.
    pub(super) fn doubt_about(&self, store: &Path) -> Option<String> {
        let other = self.implied_by(store)?;
        let original = self.path.join(&self.store).canonicalize().ok().filter(|original| original != store)?;
        Some(format!(
            "this store is a copy of {}, and has its roots in {}; to look for them in {new} instead, set `path = \"{new}\"` under [home]",
            shown(&original),
            shown(&self.path),
            new = shown(&other.path)
        ))
    }

    /// The best sign that `roots`, whose paths are as in this home, are really in it.
    pub(super) fn sign_of(&self, roots: &[Root]) -> Sign {
        let store = self.path.join(&self.store);
        let mut best = Sign::Nothing;
        for subject in roots.iter().map(Root::subject).filter(|subject| subject.starts_with(&self.path)) {
            if subject.exists() {
                return Sign::Root;
            }
            // The folders above the store are there wherever it is put.
            if subject.parent().is_some_and(|folder| !store.starts_with(folder) && folder.exists()) {
                best = Sign::FolderOfARoot;
            }
        }
        best
    }

    pub(super) fn read(section: &Item) -> Result<Self> {
        let path = |key: &str| section.get(key).and_then(Item::as_str).map(PathBuf::from);
        match (path("path"), path("store")) {
            (Some(path), Some(store)) if path.is_absolute() && store.is_relative() => Ok(Self { path, store }),
            _ => {
                Err(Error::Invalid("[home] needs a `path` that starts with `/`, and the `store` relative to it".into()))
            }
        }
    }

    pub(super) fn to_table(&self) -> Table {
        let mut table = Table::new();
        table
            .decor_mut()
            .set_prefix("\n# A `~` below is the folder that holds this store at `store`, or else `path`.\n");
        table["path"] = value(&*self.path.to_string_lossy());
        table["store"] = value(&*self.store.to_string_lossy());
        table
    }
}

/// `path` as it is written down.
pub(super) fn contracted(path: &Path, home: Option<&Home>) -> PathBuf {
    match home.and_then(|home| path.strip_prefix(&home.path).ok()) {
        Some(in_home) => Path::new(MARK).join(in_home),
        None => path.into(),
    }
}

/// The whole path that `written` stands for.
pub(super) fn expanded(written: &Path, home: Option<&Home>) -> Result<PathBuf> {
    let whole = match (written.strip_prefix(MARK), home) {
        (Ok(in_home), Some(home)) if in_home.as_os_str().is_empty() => home.path.clone(),
        (Ok(in_home), Some(home)) => home.path.join(in_home),
        _ => written.into(),
    };
    if whole.is_absolute() {
        Ok(whole)
    } else {
        Err(Error::Invalid(format!("{} does not start with `/`", shown(written))))
    }
}
