//! The tracked folders, as the config lists them.

use std::path::{Path, PathBuf};

use ledger_core::{Error, RelPath, Result, State};
use toml_edit::{Item, Table, value};

use super::Config;
use super::lost::recorded_state;
use super::settings::check_name;
use crate::sys::{self, shown};

pub(super) const TRACKED: &str = "roots";
/// Removed roots keep their names, or another folder could inherit their history.
pub(super) const RETIRED: &str = "retired";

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
    /// The folder that it was reached from, if that is not the one above it. Hermes keeps its blobs there.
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
        let home = path.parent().map(resolve).filter(|home| path.is_symlink() && Some(&**home) != real.parent());
        Ok(Self { name: name.into(), mode: sys::mode_of(&real), home, path: real })
    }

    /// Checks that `name` is fit for a root, and so for a folder.
    pub fn check_name(name: &str) -> Result<()> {
        check_name(name)
    }

    /// Where `path` is in this root, if it is. It need not exist, and may itself be a link.
    pub fn locate(&self, path: &Path) -> Option<RelPath> {
        let unfollowed = path.file_name().zip(path.parent()).map(|(name, parent)| resolve(parent).join(name));
        [unfollowed, Some(resolve(path))].into_iter().flatten().find_map(|path| {
            let rest = path.strip_prefix(&self.path).ok()?.as_os_str().as_encoded_bytes();
            if rest.is_empty() { Some(RelPath::root()) } else { RelPath::new(rest).ok() }
        })
    }
}

/// `path` made absolute, with the links followed in as much of it as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into());
    let real = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
    real.map_or(path.clone(), |(real, rest)| real.join(rest).components().collect())
}

/// Roots get wiped, and agents load any `SKILL.md` that they find, so nothing may contain another.
pub(crate) fn check_apart(store: &Path, roots: &[Root]) -> Result<()> {
    let store = resolve(store);
    for (index, root) in roots.iter().enumerate() {
        let (name, path) = (&root.name, shown(&root.path));
        if store.starts_with(&root.path) {
            return Err(Error::Invalid(format!(
                "the store {} is inside the root {path}; keep the store elsewhere",
                shown(&store)
            )));
        }
        if root.path.starts_with(&store) {
            return Err(Error::Invalid(format!("the root {path} is inside the store {}", shown(&store))));
        }
        if let Some(other) =
            roots[..index].iter().find(|other| other.path.starts_with(&root.path) || root.path.starts_with(&other.path))
        {
            let (other_name, other_path) = (&other.name, shown(&other.path));
            return Err(Error::Invalid(format!(
                "roots cannot be nested: {name} ({path}) and {other_name} ({other_path})"
            )));
        }
    }
    Ok(())
}

pub(super) fn read(table: Option<&Item>) -> Result<Vec<Root>> {
    let Some(table) = table else { return Ok(Vec::new()) };
    let table = table.as_table_like().ok_or_else(|| Error::Invalid("roots are tables such as [roots.NAME]".into()))?;
    let root = |(name, item): (&str, &Item)| {
        check_name(name)?;
        let text = |key: &str| item.get(key).and_then(Item::as_str);
        let path = text("path").or(item.as_str()).map(Path::new).filter(|path| path.is_absolute());
        let path = path.ok_or_else(|| Error::Invalid(format!("root {name} needs a `path` that starts with `/`")))?;
        let mode = text("mode").and_then(|octal| u32::from_str_radix(octal, 8).ok());
        Ok(Root { name: name.into(), path: path.components().collect(), mode, home: text("home").map(PathBuf::from) })
    };
    table.iter().map(root).collect()
}

impl Config {
    /// The tracked folders.
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The root with this name, or at this path.
    pub fn root(&self, name: &str) -> Result<&Root> {
        let found = self.roots.iter().find(|root| root.name == name);
        found.or_else(|| self.roots.iter().find(|root| root.path == resolve(Path::new(name)))).ok_or_else(|| {
            Error::NotFound {
                kind: "root",
                name: name.into(),
                candidates: self.roots.iter().map(|root| root.name.clone()).collect(),
            }
        })
    }

    /// The roots that have history in `state` and that this config does not list, because it was lost
    /// or edited. [`move_root`](Self::move_root) gives one its folder again.
    pub fn lost_roots(&self, state: &State) -> Vec<String> {
        let mut lost = Vec::new();
        for (name, _) in state.trees() {
            let is_tracked = self.roots.iter().any(|root| root.name == name);
            let is_retired = self.document.get(RETIRED).is_some_and(|retired| retired.get(name).is_some());
            if !is_tracked && !is_retired && check_name(name).is_ok() {
                lost.push(name.into());
            }
        }
        lost
    }

    /// Tracks the folder at `path` under a free name like `wish`, and returns its root. A folder that
    /// is or was tracked, by whatever path, keeps its name and its history. The name of a
    /// [lost root](Self::lost_roots) is not free.
    pub fn add_root(&mut self, path: &Path, wish: &str) -> Result<Root> {
        let plain = wish.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
        let plain: String = plain.trim_matches(|c: char| !c.is_ascii_alphanumeric()).chars().take(48).collect();
        let mut root = Root::new(if plain.is_empty() { "root" } else { &plain }, path)?;
        if let Some(tracked) = self.roots.iter().find(|tracked| tracked.path == root.path) {
            return Ok(tracked.clone());
        }
        let retired = read(self.document.get(RETIRED))?;
        if let Some(former) = retired.iter().find(|former| former.path == root.path) {
            root.name.clone_from(&former.name);
            return self.track(root);
        }
        let mut taken = self.lost_roots(&recorded_state(&self.storage)?);
        taken.extend(self.roots.iter().chain(&retired).map(|other| other.name.clone()));
        // `drafts:NAME` names a draft.
        taken.push("drafts".into());
        let wished = root.name.clone();
        let mut number = 2;
        while taken.contains(&root.name) {
            root.name = format!("{wished}-{number}");
            number += 1;
        }
        self.track(root)
    }

    /// Points a root, which may be a [lost one](Self::lost_roots), at its new place. Its history stays with it.
    pub fn move_root(&mut self, name: &str, path: &Path) -> Result<Root> {
        let is_tracked = self.roots.iter().any(|root| root.name == name);
        if !is_tracked && self.lost_roots(&recorded_state(&self.storage)?).iter().any(|lost| lost == name) {
            return self.track(Root::new(name, path)?);
        }
        self.track(Root::new(&self.root(name)?.name, path)?)
    }

    /// Stops tracking a root. Its history stays in the log.
    pub fn remove_root(&mut self, name: &str) -> Result<Root> {
        let root = self.root(name)?.clone();
        self.roots.retain(|other| other.name != root.name);
        self.file_under(RETIRED, TRACKED, &root)?;
        Ok(root)
    }

    fn track(&mut self, root: Root) -> Result<Root> {
        let mut roots = self.roots.clone();
        match roots.iter_mut().find(|other| other.name == root.name) {
            Some(moved) => *moved = root.clone(),
            None => roots.push(root.clone()),
        }
        check_apart(&self.storage.folder, &roots)?;
        self.file_under(TRACKED, RETIRED, &root)?;
        self.roots = roots;
        Ok(root)
    }

    fn file_under(&mut self, section: &str, instead_of: &str, root: &Root) -> Result<()> {
        let not_text = || Error::Invalid(format!("cannot track {}: its path is not UTF-8", shown(&root.path)));
        let mut table = Table::new();
        table["path"] = value(root.path.to_str().ok_or_else(not_text)?);
        table.extend(root.mode.map(|mode| ("mode", value(format!("{mode:03o}")))));
        table.extend(root.home.as_deref().and_then(Path::to_str).map(|home| ("home", value(home))));
        self.section(section)?.insert(&root.name, Item::Table(table));
        self.section(instead_of)?.remove(&root.name);
        Ok(())
    }
}
