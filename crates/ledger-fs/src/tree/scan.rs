//! Walks a root. Anything may change under it, and nothing found there is trusted.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use ledger_core::backend::{Scan, SkipReason, Skipped};
use ledger_core::{Digest, Error, Event, Node, RelPath, Result, limits};
use rayon::prelude::*;

use super::FsTree;
use super::apply::is_staged;
use super::ignore::is_tool_folder;
use super::stat_cache::{Child, Known, Listing, Start};
use crate::sys::{Failure, Handle, Kind, Outcome, Stat, shown};
use crate::{Patience, content};

#[derive(Default)]
struct Found {
    nodes: Vec<(RelPath, Node)>,
    skipped: Vec<Skipped>,
}

impl Found {
    fn join(mut self, other: Self) -> Self {
        self.nodes.extend(other.nodes);
        self.skipped.extend(other.skipped);
        self
    }

    fn problem(&mut self, path: RelPath, problem: String) {
        self.skipped.push(Skipped { path, reason: SkipReason::Problem(problem) });
    }

    fn ignore(&mut self, path: RelPath) {
        self.skipped.push(Skipped { path, reason: SkipReason::Ignored });
    }
}

#[derive(Clone, Copy)]
struct Place<'a> {
    folder: &'a Handle,
    path: &'a RelPath,
    depth: usize,
    in_skill: bool,
    /// The paths wanted below this folder, sorted, or `None` for all.
    only: Option<&'a [RelPath]>,
}

pub(super) struct Walk<'a> {
    tree: &'a FsTree,
    start: Start,
    paths: AtomicUsize,
    hashed: AtomicUsize,
    learned: AtomicBool,
    pool: Option<&'static rayon::ThreadPool>,
    /// If this is set, files are not read, and their sizes are added up here.
    measured_bytes: Option<AtomicU64>,
}

impl FsTree {
    /// How many paths [`FsTree::scan_loose`] would find, and how many bytes it would read. No file is opened.
    pub(crate) fn measure_loose(folder: &Handle) -> Result<(u64, u64)> {
        let rules = Self::new(Path::new(""), Vec::new(), Patience::default())?;
        let walk = Walk { measured_bytes: Some(AtomicU64::new(0)), ..Walk::new(&rules) };
        let scan = walk.run(folder, None, &mut Listing::default())?;
        Ok((scan.tree.len() as u64, walk.measured_bytes.map_or(0, AtomicU64::into_inner)))
    }
}

impl<'a> Walk<'a> {
    pub(super) fn new(tree: &'a FsTree) -> Self {
        Self {
            tree,
            start: Start::now(),
            paths: 0.into(),
            hashed: 0.into(),
            learned: false.into(),
            pool: None,
            measured_bytes: None,
        }
    }

    /// Shares the skills out between threads, which only pays for a root of some size.
    pub(super) fn in_parallel(self, worth_it: bool) -> Self {
        Self { pool: worth_it.then(pool).flatten(), ..self }
    }

    /// Whether the listing now holds something that is worth saving.
    pub(super) fn learned(&self) -> bool {
        self.learned.load(Relaxed)
    }

    /// Scans `root` and brings `listing` up to date.
    pub(super) fn run(&self, root: &Handle, only: Option<&[RelPath]>, listing: &mut Listing) -> Result<Scan> {
        self.refresh(root, &root.stat()?, listing)?;
        let mut found = Found::default();
        let top = Place { folder: root, path: &RelPath::root(), depth: 0, in_skill: false, only };
        match self.pool {
            Some(pool) => pool.install(|| self.visit_all(top, listing, &mut found)),
            None => self.visit_all(top, listing, &mut found),
        }
        if self.paths.load(Relaxed) > limits::PATHS_PER_ROOT {
            let (root, limit) = (shown(root.path()), limits::PATHS_PER_ROOT);
            return Err(Error::Invalid(format!(
                "{root} is over the limit of {limit} paths in a root; ignore some of them"
            )));
        }
        Ok(Scan::new(found.nodes.into_iter().collect(), found.skipped))
    }

    fn refresh(&self, folder: &Handle, stat: &Stat, listing: &mut Listing) -> Outcome<()> {
        if listing.stat != Some(*stat) {
            let names = folder.list()?;
            listing.children = std::mem::take(listing).renamed(names);
            listing.stat = self.remember(stat).then_some(*stat);
        }
        Ok(())
    }

    fn remember(&self, stat: &Stat) -> bool {
        let trusted = self.start.can_trust(stat);
        self.learned.fetch_or(trusted, Relaxed);
        trusted
    }

    fn visit_all(&self, place: Place, listing: &mut Listing, found: &mut Found) {
        if self.paths.fetch_add(listing.children.len(), Relaxed) + listing.children.len() > limits::PATHS_PER_ROOT {
            return;
        }
        if self.pool.is_none() || place.in_skill {
            return listing.children.iter_mut().for_each(|child| self.visit(place, child, found));
        }
        let visit = |mut found: Found, child: &mut Child| {
            self.visit(place, child, &mut found);
            found
        };
        let more = listing.children.par_iter_mut().fold(Found::default, visit).reduce(Found::default, Found::join);
        *found = std::mem::take(found).join(more);
    }

    fn visit(&self, place: Place, child: &mut Child, found: &mut Found) {
        let Ok(path) = place.path.join(&child.name) else { return };
        let only = match place.only {
            Some(only) if only.binary_search(&path).is_err() => {
                // In byte order, the paths below a folder stand together.
                let prefix = [path.as_bytes(), b"/"].concat();
                let onwards = &only[only.partition_point(|wanted| wanted.as_bytes() < &prefix[..])..];
                let below = &onwards[..onwards.partition_point(|wanted| wanted.as_bytes().starts_with(&prefix))];
                if below.is_empty() {
                    return;
                }
                Some(below)
            }
            _ => None,
        };
        match self.examine(Place { only, ..place }, &path, child, found) {
            Err(failure) if failure.is(ErrorKind::NotFound) => {}
            Err(failure) => found.problem(path, unreadable(&failure)),
            Ok(()) => {}
        }
    }

    fn examine(&self, place: Place, path: &RelPath, child: &mut Child, found: &mut Found) -> Outcome<()> {
        let stat = place.folder.stat_child(&child.name)?;
        let verdict = self.tree.patterns.verdict(path, stat.kind() == Kind::Dir);
        match stat.kind() {
            _ if verdict == Some(true) => found.ignore(path.clone()),
            _ if is_staged(&child.name) => {
                found.problem(path.clone(), "is left over from an interrupted undo, and can be removed".into())
            }
            Kind::Special(what) => found.problem(path.clone(), format!("is {what}")),
            Kind::Link => found.nodes.push((path.clone(), Node::Link { target: place.folder.read_link(&child.name)? })),
            Kind::File if self.measured_bytes.is_some() => self.measure(path, &stat, found),
            Kind::File if stat.size > self.tree.max_file_bytes => {
                let limit = self.tree.max_file_bytes;
                found.problem(path.clone(), format!("has {} bytes, over max_file_bytes ({limit})", stat.size));
            }
            Kind::File => match self.file(place.folder, child, &stat)? {
                Some(node) => found.nodes.push((path.clone(), node)),
                None => found.problem(path.clone(), "keeps changing while it is read; the next scan takes it".into()),
            },
            Kind::Dir if place.depth >= limits::FOLDER_DEPTH => {
                found.problem(path.clone(), format!("is over the limit of {} folders deep", limits::FOLDER_DEPTH));
            }
            Kind::Dir if self.is_unchanged_skill(Place { path, ..place }, child, &stat, found) => {}
            Kind::Dir => self.folder(Place { path, ..place }, child, &stat, verdict.is_none(), found)?,
        }
        Ok(())
    }

    fn measure(&self, path: &RelPath, stat: &Stat, found: &mut Found) {
        if let Some(total) = &self.measured_bytes {
            total.store(total.load(Relaxed).saturating_add(stat.size), Relaxed);
        }
        // The node is only counted, so its digest does not matter.
        found.nodes.push((path.clone(), Node::File { sha256: Digest::from_bytes([0; 32]), mode: None }));
    }

    fn file(&self, folder: &Handle, child: &mut Child, stat: &Stat) -> Outcome<Option<Node>> {
        if let Known::File(known, digest) = &child.known
            && known == stat
        {
            return Ok(Some(Node::File { sha256: Digest::from_bytes(*digest), mode: Some(stat.permissions()) }));
        }
        self.tree.patience.tell(Event::Progress {
            task: "reading",
            done: self.hashed.fetch_add(1, Relaxed) + 1,
            total: 0,
        });
        for _ in 0..3 {
            let file = folder.child_file(&child.name)?;
            let stat = file.stat()?;
            if stat.kind() != Kind::File || stat.size > self.tree.max_file_bytes {
                break;
            }
            let sha256 = content::hash(&file, stat.size)?;
            if file.stat()? == stat {
                child.known = if self.remember(&stat) { Known::File(stat, *sha256.as_bytes()) } else { Known::Nothing };
                return Ok(Some(Node::File { sha256, mode: Some(stat.permissions()) }));
            }
        }
        Ok(None)
    }

    /// Adds the folder at `path` to `nodes` if everything in it is just as `listing` has it. That takes
    /// one stat a path and opens nothing. `name` leads to it from `above`.
    fn confirm(
        &self,
        above: &Handle,
        name: &mut Vec<u8>,
        path: &RelPath,
        listing: &Listing,
        nodes: &mut Vec<(RelPath, Node)>,
    ) -> Option<()> {
        nodes.push((path.clone(), Node::Dir { mode: Some(listing.stat?.permissions()) }));
        let length = name.len();
        for child in &listing.children {
            name.truncate(length);
            name.push(b'/');
            name.extend_from_slice(&child.name);
            let (stat, path) = (above.stat_child(name).ok()?, path.join(&child.name).ok()?);
            match &child.known {
                _ if *child.name == *b"pyvenv.cfg" || is_tool_folder(&child.name) => return None,
                Known::File(known, digest) if *known == stat && stat.size <= self.tree.max_file_bytes => {
                    nodes.push((
                        path,
                        Node::File { sha256: Digest::from_bytes(*digest), mode: Some(stat.permissions()) },
                    ));
                }
                Known::Dir(inner) if inner.stat == Some(stat) => self.confirm(above, name, &path, inner, nodes)?,
                _ => return None,
            }
        }
        Some(())
    }

    fn is_unchanged_skill(&self, place: Place, child: &Child, stat: &Stat, found: &mut Found) -> bool {
        let Known::Dir(listing) = &child.known else { return false };
        let start = found.nodes.len();
        let unchanged = !place.in_skill
            && listing.stat == Some(*stat)
            && listing.holds(b"SKILL.md")
            && self.tree.patterns.is_empty()
            && !is_tool_folder(&child.name)
            && self.confirm(place.folder, &mut child.name.to_vec(), place.path, listing, &mut found.nodes).is_some();
        if unchanged {
            self.paths.fetch_add(found.nodes.len() - start - 1, Relaxed);
        } else {
            found.nodes.truncate(start);
        }
        unchanged
    }

    /// `place` has the path of the folder itself, and the handle of the one above.
    fn folder(&self, place: Place, child: &mut Child, stat: &Stat, by_default: bool, found: &mut Found) -> Outcome<()> {
        let path = place.path;
        let opened = place.folder.child_folder(&child.name);
        let is_skill = || {
            let manifest = opened.as_ref().ok().and_then(|folder| folder.stat_child(b"SKILL.md").ok());
            !place.in_skill && manifest.is_some_and(|stat| stat.kind() != Kind::Dir)
        };
        if by_default && is_tool_folder(&child.name) && !is_skill() {
            found.ignore(path.clone());
            return Ok(());
        }
        let mut listing =
            if let Known::Dir(listing) = std::mem::take(&mut child.known) { listing } else { Listing::default() };
        let node = (path.clone(), Node::Dir { mode: Some(stat.permissions()) });
        let (is_skill, opened) = {
            let listed = opened.as_ref().map(|folder| self.refresh(folder, stat, &mut listing));
            let has_manifest = listing.holds(b"SKILL.md");
            (has_manifest && !place.in_skill, if let Ok(Err(failure)) = listed { Err(failure) } else { opened })
        };
        match opened {
            Err(failure) if failure.is(ErrorKind::NotFound) || failure.is_not_a_folder() => return Err(failure),
            Err(failure) => {
                found.nodes.push(node);
                found.problem(path.clone(), unreadable(&failure));
            }
            Ok(_) if by_default && !is_skill && listing.holds(b"pyvenv.cfg") => found.ignore(path.clone()),
            Ok(folder) => {
                found.nodes.push(node);
                let inner =
                    Place { folder: &folder, depth: place.depth + 1, in_skill: place.in_skill || is_skill, ..place };
                self.visit_all(inner, &mut listing, found);
            }
        }
        child.known = Known::Dir(listing);
        Ok(())
    }
}

fn unreadable(failure: &Failure) -> String {
    format!("cannot be read: {}", failure.cause)
}

/// A few threads of our own: a pool with one for each core takes longer to start than a scan does.
fn pool() -> Option<&'static rayon::ThreadPool> {
    static POOL: OnceLock<Option<rayon::ThreadPool>> = OnceLock::new();
    let start = || {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(4);
        (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok()).flatten()
    };
    POOL.get_or_init(start).as_ref()
}
