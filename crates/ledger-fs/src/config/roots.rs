//! Adds, moves and removes the roots of a config.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::{Error, RelPath, Result, State};
use toml_edit::Item;

use super::FIRST_FORMAT;
use super::home::{self, Home, Sign};
use super::lost::recorded_state;
use super::root_tables::{self, RETIRED, TRACKED};
use super::{Config, replace_keeping_comment};
use crate::root::{Root, check_apart, check_name, find_place, name_like, resolve};
use crate::sys::shown;
use crate::terms::Terms;

impl Config {
    /// The tracked folders.
    pub fn roots(&self) -> &[Root] {
        &self.roots
    }

    /// The root with this name, or at this path.
    pub fn root(&self, name: &str) -> Result<&Root> {
        if let Some(root) = self.roots.iter().find(|root| root.name == name) {
            return Ok(root);
        }
        let path = resolve(Path::new(name));
        if let Some(root) = self.roots.iter().find(|root| root.subject() == path) {
            return Ok(root);
        }
        let candidates = self.roots.iter().map(|root| root.name.clone()).collect();
        Err(Error::NotFound { kind: "root", name: name.into(), candidates })
    }

    /// The root that `real`, a path with no link in it, is or lies in, and its place there.
    #[doc(hidden)]
    pub fn find_place(&self, real: &Path) -> Option<(&Root, RelPath)> {
        find_place(&self.roots, real)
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
        self.add(Root::new(&name_like(wish), path)?)
    }

    /// Like [`add_root`](Self::add_root), on the terms that `root` has. If it is tracked already and nobody had
    /// asked for it, it is adopted, unless nobody asks for `root` either.
    #[doc(hidden)]
    pub fn add(&mut self, mut root: Root) -> Result<Root> {
        if let Some(tracked) = self.root_that_stands_for(&root) {
            let mut adopted = tracked.clone();
            adopted.terms.is_unadopted &= root.terms.is_unadopted;
            adopted.terms.may_upload |= root.terms.may_upload;
            return if adopted == *tracked { Ok(adopted) } else { self.track(adopted) };
        }
        if let Some(former) = self.former_root(&root) {
            root.name = former.name;
            return self.track(root);
        }
        let mut taken = self.lost_roots(&recorded_state(&self.storage)?);
        taken.extend(self.roots.iter().chain(&self.retired()?).map(|other| other.name.clone()));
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

    /// The tracked root that has just the folder of `root`, or that names each of its files.
    #[doc(hidden)]
    pub fn root_that_stands_for(&self, root: &Root) -> Option<&Root> {
        let has_its_files = |other: &Terms| {
            other.is_partial() == root.terms.is_partial()
                && root.terms.only.iter().all(|name| other.only.contains(name))
        };
        self.roots.iter().find(|other| other.path.as_os_str() == root.path.as_os_str() && has_its_files(&other.terms))
    }

    /// Whether a person has removed `root`.
    #[doc(hidden)]
    pub fn was_removed(&self, root: &Root) -> bool {
        self.former_root(root).is_some_and(|former| !former.terms.has_given_way)
    }

    fn former_root(&self, root: &Root) -> Option<Root> {
        let identity = root.identity();
        let at_that_place = self.retired().ok()?.into_iter().filter(|former| former.path == identity);
        // One that a person removed comes before one that gave way.
        at_that_place.min_by_key(|former| former.terms.has_given_way)
    }

    fn retired(&self) -> Result<Vec<Root>> {
        root_tables::read_section(self.document.get(RETIRED), self.home.as_ref())
    }

    /// Points a root, which may be a [lost one](Self::lost_roots), at its new place. Its history stays with it.
    pub fn move_root(&mut self, name: &str, path: &Path) -> Result<Root> {
        let is_tracked = self.roots.iter().any(|root| root.name == name);
        if !is_tracked {
            let state = recorded_state(&self.storage)?;
            if self.lost_roots(&state).iter().any(|lost| lost == name) {
                return self.track(lost_root_at(path, name, &state)?);
            }
        }
        let old = self.root(name)?.clone();
        let mut moved =
            if old.terms.is_partial() && path.is_file() { Root::at(path, name)? } else { Root::new(&old.name, path)? };
        if !moved.terms.is_partial() {
            moved.terms.only.clone_from(&old.terms.only);
        }
        moved.name = old.name;
        moved.terms.may_upload = old.terms.may_upload;
        moved.terms.is_unadopted = old.terms.is_unadopted;
        // A project's root has moved with its project, if it still has the same place in some folder.
        if let Some(in_project) =
            old.terms.project.and_then(|project| Some(old.path.strip_prefix(project).ok()?.to_owned()))
            && moved.path.ends_with(&in_project)
        {
            moved.terms.project = moved.path.ancestors().nth(in_project.components().count()).map(Path::to_owned);
        }
        self.track(moved)
    }

    /// Tracks the root `name` of `state` at `path`, on the terms that it had, though a partial one is uploaded only
    /// with `may_upload`. Also returns the root that held no more than that in the meantime, which gives way.
    #[doc(hidden)]
    pub fn track_again(
        &mut self,
        name: &str,
        path: &Path,
        state: &State,
        may_upload: bool,
    ) -> Result<(Root, Option<Root>)> {
        let mut root = lost_root_at(path, name, state)?;
        root.terms.may_upload = may_upload && root.terms.is_partial();
        let stood_in = |other: &&Root| other.name != root.name && other.path == root.path && other.lies_within(&root);
        let former = self.roots.iter().find(stood_in).cloned();
        if let Some(former) = &former {
            self.make_give_way(&former.name)?;
        }
        Ok((self.track(root)?, former))
    }

    /// Stops tracking a root. Its history stays in the log.
    pub fn remove_root(&mut self, name: &str) -> Result<Root> {
        self.retire(name, Terms::default())
    }

    /// The roots that have history in `state`, and that were removed or gave way to another.
    #[doc(hidden)]
    pub fn removed_roots(&self, state: &State) -> BTreeSet<String> {
        let retired = self.retired().unwrap_or_default().into_iter().map(|root| root.name);
        retired.filter(|name| state.has_root(name) && self.roots.iter().all(|root| root.name != *name)).collect()
    }

    /// For history from another machine, whose user had removed the root `name`. Adding `path` takes it up again.
    #[doc(hidden)]
    pub fn keep_as_removed(&mut self, name: &str, path: &Path) -> Result<()> {
        if self.roots.iter().any(|root| root.name == name) {
            return Ok(());
        }
        check_name(name)?;
        let root = Root { name: name.into(), path: resolve(path), mode: None, home: None, terms: Terms::default() };
        self.write_to_section(&root, RETIRED)
    }

    /// Stops tracking a root because another takes its place.
    fn make_give_way(&mut self, name: &str) -> Result<Root> {
        self.retire(name, Terms { has_given_way: true, ..Terms::default() })
    }

    fn retire(&mut self, name: &str, terms: Terms) -> Result<Root> {
        let root = self.root(name)?.clone();
        self.roots.retain(|other| other.name != root.name);
        self.write_to_section(&Root { path: root.identity(), terms, ..root.clone() }, RETIRED)?;
        self.section(TRACKED)?.remove(&root.name);
        Ok(root)
    }

    /// Fails if `root` could not be tracked beside the other roots. One of its name counts as replaced by it.
    #[doc(hidden)]
    pub fn check_fits(&self, root: &Root) -> Result<()> {
        let mut terms = root.terms.clone();
        if root.path.to_str().is_none() || terms.paths_mut().iter().any(|path| path.to_str().is_none()) {
            return Err(Error::Invalid(format!("cannot track {}: its path is not UTF-8", shown(&root.path))));
        }
        let mut roots: Vec<_> = self.roots.iter().filter(|other| other.name != root.name).cloned().collect();
        roots.push(root.clone());
        check_apart(&self.storage.folder, &roots)
    }

    /// Tracks `root`, in place of any root of its name.
    #[doc(hidden)]
    pub fn track(&mut self, root: Root) -> Result<Root> {
        let mut changed = self.clone();
        changed.retire_lesser_roots_within(&root)?;
        changed.check_fits(&root)?;
        *self = changed;

        self.section(RETIRED)?.remove(&root.name);
        if !root.terms.belong_in_the_config() {
            self.section(TRACKED)?.remove(&root.name);
        } else {
            if root.terms.is_partial() {
                self.use_newest_format();
            }
            self.write_to_section(&root, TRACKED)?;
        }
        match self.roots.iter_mut().find(|other| other.name == root.name) {
            Some(moved) => *moved = root.clone(),
            None => self.roots.push(root.clone()),
        }
        Ok(root)
    }

    /// A root that nobody asked for gives way to any that holds it, and a single file to a folder that a person names.
    /// A hook retires none, since it adds only roots that [fit](Self::check_fits) beside all the others.
    fn retire_lesser_roots_within(&mut self, root: &Root) -> Result<()> {
        for other in self.roots.clone() {
            let is_a_named_folder = !root.terms.is_partial() && !root.terms.is_unadopted;
            let gives_way = other.terms.is_unadopted || (other.terms.is_partial() && is_a_named_folder);
            if gives_way && other.name != root.name && other.lies_within(root) {
                self.make_give_way(&other.name)?;
            }
        }
        Ok(())
    }

    fn write_to_section(&mut self, root: &Root, section: &str) -> Result<()> {
        let table = root_tables::to_table(root, self.home.as_ref(), self.format);
        self.section(section)?.insert(&root.name, Item::Table(table));
        Ok(())
    }

    /// Whether [`follow_home`](Self::follow_home) would change anything.
    #[doc(hidden)]
    pub fn could_follow_home(&self, home: &Path) -> bool {
        Home::around(&self.storage.folder, home)
            .is_some_and(|home| self.home.as_ref().is_none_or(|own| own.store != home.store))
    }

    /// If the store lies under `home`, keeps the paths under that relative to it from now on. That takes format 2.
    #[doc(hidden)]
    pub fn follow_home(&mut self, home: &Path) -> Result<()> {
        let Some(home) = Home::around(&self.storage.folder, home) else { return Ok(()) };
        let retired = self.retired()?;
        self.use_newest_format();
        self.document.insert(home::SECTION, Item::Table(home.to_table()));
        self.home = Some(home);
        self.write_all_roots(&retired)
    }

    fn write_all_roots(&mut self, retired: &[Root]) -> Result<()> {
        for root in self.roots.clone().iter().filter(|root| root.terms.belong_in_the_config()) {
            self.write_to_section(root, TRACKED)?;
        }
        for root in retired {
            self.write_to_section(root, RETIRED)?;
        }
        Ok(())
    }

    /// What in the config release 0.1.0 would misread, if anything. It continues "the store has".
    #[doc(hidden)]
    pub fn need_of_format_2(&self) -> Result<Option<&'static str>> {
        if self.home.is_some() {
            return Ok(Some("paths that are relative to the home"));
        }
        let mut written = self.retired()?;
        written.extend(self.roots.iter().filter(|root| root.terms.belong_in_the_config()).cloned());
        let has_partial_root = written.iter().any(|root| root.terms.is_partial());
        Ok(if has_partial_root { Some("a root of single files") } else { None })
    }

    /// For a store that has no pack.
    pub(crate) fn use_first_format_if_possible(&mut self) -> Result<()> {
        if self.format == FIRST_FORMAT || self.need_of_format_2()?.is_some() {
            return Ok(());
        }
        self.set_format(FIRST_FORMAT);
        self.write_all_roots(&self.retired()?)
    }

    /// Whether the home is not where the file says, and its new place is sure enough to be saved.
    pub(crate) fn has_moved_home(&self) -> bool {
        let written = self.document.get(home::SECTION).and_then(|section| Home::read(section).ok());
        let (Some(written), Some(home)) = (written, &self.home) else { return false };
        if written == *home || home.path.to_str().is_none() {
            return false;
        }
        // A config that is a link may be shared by several homes.
        !self.storage.config_file().is_symlink() && home.sign_of(&self.roots) != Sign::Nothing
    }

    /// Writes down where a home that [has moved](Self::has_moved_home) is now.
    pub(crate) fn settle_home(&mut self) {
        if self.has_moved_home()
            && let Some(home) = &self.home
            && let Some(written) = self.document[home::SECTION]["path"].as_value_mut()
        {
            replace_keeping_comment(written, (&*home.path.to_string_lossy()).into());
        }
    }

    /// Folders of projects in which a hook found skills that it could not track.
    #[doc(hidden)]
    pub fn passed_over(&self) -> &[PathBuf] {
        &self.passed_over
    }

    #[doc(hidden)]
    pub fn pass_over(&mut self, folder: &Path) {
        if folder.to_str().is_some() && !self.passed_over.iter().any(|known| known == folder) {
            self.passed_over.push(folder.into());
        }
    }

    /// Replaces the root of the same name in memory alone. It stays as it is if the new one does not fit.
    pub(crate) fn assume(&mut self, root: Root) -> bool {
        let Some(index) = self.roots.iter().position(|other| other.name == root.name) else { return false };
        let fits = self.roots[index].tops() == root.tops() || self.check_fits(&root).is_ok();
        if fits {
            self.roots[index] = root;
        }
        fits
    }
}

/// A lost root that was partial stays so, even if a person names its whole folder.
fn lost_root_at(path: &Path, name: &str, state: &State) -> Result<Root> {
    let mut root = Root { name: name.into(), ..Root::at(path, name)? };
    if state.is_partial_root(name) && !root.terms.is_partial() {
        root.terms.only = state.names_of_partial_root(name);
        root_tables::check_only(name, &root.terms.only)?;
        if root.terms.only.is_empty() {
            return Err(Error::Invalid(format!("the root {name} held single files; name a file, and not a folder")));
        }
    }
    Ok(root)
}
