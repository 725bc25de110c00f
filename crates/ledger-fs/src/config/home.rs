//! Keeps the paths under the home relative to it, so that they follow a home that moves.
//!
//! The home is worked out from where the store is, and never from `$HOME`, which differs under `sudo` or a service.

use std::path::{Path, PathBuf};

use ledger_core::{Error, Result};
use serde::{Deserialize, Serialize};
use toml_edit::{Item, Table, value};

use crate::root::Root;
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
    /// shows by the roots being in the old home and not in the new place.
    pub(super) fn seen_from(self, store: &Path, has_roots: impl Fn(&Self) -> bool) -> Self {
        let Some(above) = store.ancestors().nth(self.store.components().count()) else { return self };
        if above == self.path || !store.ends_with(&self.store) {
            return self;
        }
        let new = Self { path: above.into(), store: self.store.clone() };
        if has_roots(&self) && !has_roots(&new) { self } else { new }
    }

    /// Whether `root` is in this home, or the folder that held it still is, such as `.claude`.
    pub(super) fn shows_a_sign_of(&self, root: &Root) -> bool {
        let subject = root.subject();
        // The folders above the store are there wherever it is put.
        let holder = subject.parent().filter(|folder| !self.path.join(&self.store).starts_with(folder));
        subject.starts_with(&self.path) && (subject.exists() || holder.is_some_and(Path::exists))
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
