//! A tracked folder, and the rules for its name and its path.

use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use ledger_core::{Error, RelPath, Result};

use crate::sys::{self, shown};
use crate::terms::{Terms, is_in_a_known_package_store, is_in_a_package_store};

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
    #[doc(hidden)]
    pub terms: Terms,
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
        let terms = Terms { via: link_itself(path), ..Terms::default() };
        Ok(Self { name: name.into(), mode: sys::mode_of(&real), home, path: real, terms })
    }

    /// The folder or the file at `path`, which must exist. A file makes a partial root. The name is a wish, which
    /// [`Config::add`](crate::Config::add) makes valid and free.
    #[doc(hidden)]
    pub fn at(path: &Path, wish: &str) -> Result<Self> {
        let real = path.canonicalize().map_err(|cause| Error::backend(format!("track {}", shown(path)), cause))?;
        if !real.is_file() {
            return Self::new(&name_like(wish), path);
        }
        Self::of_one_name(path, wish)
    }

    /// A partial root for just the file or the folder at `path`, which must exist.
    #[doc(hidden)]
    pub fn of_one_name(path: &Path, wish: &str) -> Result<Self> {
        let real = path.canonicalize().map_err(|cause| Error::backend(format!("track {}", shown(path)), cause))?;
        let (Some(folder), Some(file)) = (real.parent(), real.file_name().and_then(OsStr::to_str)) else {
            return Err(Error::Invalid(format!("cannot track {}: its path is not UTF-8", shown(path))));
        };
        let terms = Terms { only: vec![file.into()], via: link_itself(path), ..Terms::default() };
        Ok(Self { terms, ..Self::new(&name_like(wish), folder)? })
    }

    /// Like [`at`](Self::at), for a folder that need not exist yet.
    #[doc(hidden)]
    pub fn expected_at(path: &Path, wish: &str) -> Result<Self> {
        if path.symlink_metadata().is_ok() {
            return Self::new(&name_like(wish), path);
        }
        Ok(Self {
            name: name_like(wish),
            path: resolve(path),
            mode: None,
            home: None,
            terms: Terms { is_awaited: true, ..Terms::default() },
        })
    }

    /// This root, at the folder and with the files of `other`.
    #[doc(hidden)]
    pub fn relocated_like(&self, other: &Self) -> Self {
        let terms = Terms { only: other.terms.only.clone(), ..self.terms.clone() };
        Self { path: other.path.clone(), terms, ..self.clone() }
    }

    /// Release 0.1.0 made plain roots of the packages that links led to, so the path counts as well as the terms.
    /// Outside the known stores, a folder that has become writable or is gone may be written again.
    #[doc(hidden)]
    pub fn is_read_only(&self) -> bool {
        is_in_a_known_package_store(&self.path) || (self.terms.is_package && self.is_packaged())
    }

    /// Whether the root's folder, or the one folder that it names, is in a package store now.
    #[doc(hidden)]
    pub fn is_packaged(&self) -> bool {
        let subject = self.subject();
        is_in_a_package_store(if subject.is_dir() { &subject } else { &self.path })
    }

    /// Whether the root has gone together with its project, its plugin or its generation of a package store.
    #[doc(hidden)]
    pub fn has_vanished(&self) -> bool {
        if let Some(project) = &self.terms.project {
            return resolve(project) != *project || !project.exists();
        }
        // A link that still leads to a missing folder is of no old generation: its skill is lost.
        let is_left_behind = self.terms.is_package && !self.terms.via.as_deref().is_some_and(is_a_dead_link);
        (is_left_behind || self.is_read_only() || self.terms.is_uninstalled) && !self.subject().exists()
    }

    /// Whether the folder did not exist when it was added, and does not now.
    #[doc(hidden)]
    pub fn is_still_awaited(&self) -> bool {
        self.terms.is_awaited && !self.path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
    }

    /// The same root, as if no link had led to it.
    #[doc(hidden)]
    pub fn without_link(&self) -> Self {
        Self { home: None, terms: Terms { via: None, ..self.terms.clone() }, ..self.clone() }
    }

    /// The folder that held the link by which the root was named.
    #[doc(hidden)]
    pub fn folder_of_link(&self) -> Option<&Path> {
        self.home.as_deref()
    }

    /// The folder, or the file of a root that is just one.
    #[doc(hidden)]
    pub fn subject(&self) -> PathBuf {
        match &self.terms.only[..] {
            [file] => self.path.join(file),
            _ => self.path.clone(),
        }
    }

    /// The outermost paths that the root tracks.
    #[doc(hidden)]
    pub fn tops(&self) -> Vec<PathBuf> {
        if !self.terms.is_partial() {
            return vec![self.path.clone()];
        }
        self.terms.only.iter().map(|name| self.path.join(name)).collect()
    }

    /// Whether `outer` tracks all that this root does.
    pub(crate) fn lies_within(&self, outer: &Self) -> bool {
        let outer_tops = outer.tops();
        self.tops().iter().all(|inner| outer_tops.iter().any(|top| inner.starts_with(top)))
    }

    /// A path that stands for this root and no other, and stays the same when the root moves by itself.
    pub(crate) fn identity(&self) -> PathBuf {
        let Terms { versions, via, is_package, only, .. } = &self.terms;
        match (versions, via) {
            (Some(versions), _) => versions.folder.clone(),
            (None, Some(link)) if *is_package => link.clone(),
            _ if only.len() > 1 => self.path.join("*"),
            _ => self.subject(),
        }
    }

    /// Whether `path`, which is relative to the folder, is tracked.
    pub(crate) fn covers(&self, path: &RelPath) -> bool {
        let is_named = |first: &[u8]| self.terms.only.iter().any(|name| name.as_bytes() == first);
        !self.terms.is_partial() || (!path.is_root() && path.segments().next().is_some_and(is_named))
    }

    /// Checks that `name` is fit for a root, and so for a folder.
    pub fn check_name(name: &str) -> Result<()> {
        check_name(name)
    }

    /// Where `path` is in this root, if it is. It need not exist, and may itself be a link.
    pub fn locate(&self, path: &Path) -> Option<RelPath> {
        // A link in the root stands for itself, wherever it leads.
        self.locate_without_following(path).or_else(|| self.place_of(&resolve(path)))
    }

    /// Like [`locate`](Self::locate), but a link outside the root does not stand for what it leads to.
    #[doc(hidden)]
    pub fn locate_without_following(&self, path: &Path) -> Option<RelPath> {
        self.place_of(&resolve(path.parent()?).join(path.file_name()?))
    }

    /// Like [`locate`](Self::locate), for a path that is absolute and has no link in it.
    fn place_of(&self, absolute: &Path) -> Option<RelPath> {
        let rest = absolute.strip_prefix(&self.path).ok()?.as_os_str().as_encoded_bytes();
        let place = if rest.is_empty() { RelPath::root() } else { RelPath::new(rest).ok()? };
        if self.covers(&place) { Some(place) } else { None }
    }
}

/// The root that `real`, a path with no link in it, is or lies in, and its place there.
pub(crate) fn find_place<'a>(roots: &'a [Root], real: &Path) -> Option<(&'a Root, RelPath)> {
    // Comparing bytes first is much quicker than comparing the paths part by part.
    let may_hold =
        |root: &&Root| real.as_os_str().as_encoded_bytes().starts_with(root.path.as_os_str().as_encoded_bytes());
    if let Some(found) = roots.iter().filter(may_hold).find_map(|root| Some((root, root.place_of(real)?))) {
        return Some(found);
    }
    // A folder above a root may have become a link since the root was added.
    let mut of_the_user = roots.iter().filter(|root| root.terms.project.is_none() && !root.path.is_symlink());
    of_the_user.find_map(|root| {
        let rest = real.strip_prefix(resolve(&root.path)).ok()?;
        Some((root, root.place_of(&root.path.join(rest))?))
    })
}

/// The roots and the places in them that `path` stands for: itself, and what it leads to if it is a link.
#[doc(hidden)]
pub fn places_of(roots: &[Root], path: &Path) -> Vec<(String, RelPath)> {
    let mut real_paths = vec![resolve(path)];
    real_paths.extend(link_itself(path));
    let places = real_paths.iter().filter_map(|real| find_place(roots, real));
    places.map(|(root, place)| (root.name.clone(), place)).collect()
}

fn is_a_dead_link(path: &Path) -> bool {
    path.is_symlink() && !path.exists()
}

/// `path` with the links above it followed, if it is a link.
fn link_itself(path: &Path) -> Option<PathBuf> {
    let path: PathBuf = path.components().collect();
    if path.is_symlink() { Some(resolve(path.parent()?).join(path.file_name()?)) } else { None }
}

/// A valid name for a root that is as like `wish` as can be, with room for a number.
pub(crate) fn name_like(wish: &str) -> String {
    let plain = wish.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
    let plain: String = plain.trim_matches(|c: char| !c.is_ascii_alphanumeric()).chars().take(48).collect();
    if plain.is_empty() { "root".into() } else { plain }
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
    // With a slash at their ends, the paths inside a folder sort straight after it. `None` stands for the store.
    let sort_key =
        |path: &Path| [path.as_os_str().as_encoded_bytes(), if path.parent().is_some() { b"/" } else { b"" }].concat();
    let mut tops = vec![(sort_key(&store), None)];
    for (index, root) in roots.iter().enumerate() {
        tops.extend(root.tops().iter().map(|top| (sort_key(top), Some(index))));
    }
    tops.sort_unstable();
    let Some([(_, outer), (_, inner)]) = tops.windows(2).find(|pair| pair[1].0.starts_with(&pair[0].0)) else {
        return Ok(());
    };

    let store = shown(&store);
    let path_of = |index: &usize| shown(&roots[*index].subject());
    Err(Error::Invalid(match (outer, inner) {
        (Some(outer), Some(inner)) => {
            let earlier = outer.min(inner);
            let later = outer.max(inner);
            let names = [&roots[*later].name, &roots[*earlier].name];
            format!("roots cannot be nested: {} ({}) and {} ({})", names[0], path_of(later), names[1], path_of(earlier))
        }
        (Some(root), None) => {
            format!("the store {store} is inside the root {}; keep the store elsewhere", path_of(root))
        }
        (None, root) => {
            format!("the root {} is inside the store {store}", root.as_ref().map(path_of).unwrap_or_default())
        }
    }))
}
