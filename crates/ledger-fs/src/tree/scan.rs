//! Walks a root. Anything may change under it, and nothing found there is trusted.

use std::io::ErrorKind;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use ledger_core::backend::Scan;
use ledger_core::{Digest, Error, Event, Node, RelPath, Result, is_clutter, limits};
use rayon::prelude::*;

use super::found::Found;
use super::selection::Selection;
use super::stat_cache::{Child, Known, Listing, ScanStart};
use super::temporary_names::is_staged_name;
use super::unchanged_skills;
use crate::lock::Patience;
use crate::patterns::{PYTHON_ENVIRONMENT_FILE, PatternMatch, Patterns, is_hermes_bookkeeping, is_tool_folder};
use crate::sys::{FileKind, Handle, Stat, SysResult, content, shown};

/// How often a file is read before it counts as one that keeps changing.
const READ_ATTEMPTS: usize = 3;
/// With fewer paths, starting a thread costs more than it saves.
const PATHS_FOR_THREADS: usize = 400;

/// What a scan leaves out, besides the defaults.
#[derive(Debug)]
pub(super) struct ScanRules {
    pub(super) patterns: Patterns,
    pub(super) max_file_bytes: u64,
}

impl ScanRules {
    fn for_loose_folder(excluded: &Patterns) -> Self {
        Self { patterns: excluded.clone(), max_file_bytes: u64::MAX }
    }
}

/// Reads a folder that is no root, by the default rules and without what is `excluded`.
pub(crate) fn scan_loose_folder(folder: &Handle, excluded: &Patterns) -> Result<Scan> {
    let rules = ScanRules::for_loose_folder(excluded);
    Scanner::new(&rules, &Patience::default()).scan_without_cache(folder, Selection::Everything)
}

/// How much [`scan_loose_folder`] would find and read.
pub(crate) struct FolderSize {
    pub(crate) paths: u64,
    pub(crate) bytes: u64,
}

/// No file is opened.
pub(crate) fn measure_loose_folder(folder: &Handle, excluded: &Patterns) -> Result<FolderSize> {
    let rules = ScanRules::for_loose_folder(excluded);
    let patience = Patience::default();
    let total_bytes = AtomicU64::new(0);
    let scanner = Scanner { purpose: Purpose::AddUpSizes(&total_bytes), ..Scanner::new(&rules, &patience) };
    let scan = scanner.scan_without_cache(folder, Selection::Everything)?;
    Ok(FolderSize { paths: scan.tree.len() as u64, bytes: total_bytes.into_inner() })
}

/// The open folder whose children are being visited.
struct Parent<'a> {
    handle: &'a Handle,
    path: &'a RelPath,
    depth: usize,
    /// Whether it is a skill, or inside one.
    in_skill: bool,
    selection: Selection<'a>,
}

/// A child of a [`Parent`] that has turned out to be a folder.
struct Subfolder<'a> {
    path: &'a RelPath,
    stat: Stat,
    /// What is wanted below it.
    selection: Selection<'a>,
    /// Whether a pattern asks for it, so that it is scanned even if it is some tool's folder.
    is_included_by_pattern: bool,
}

enum Purpose<'a> {
    HashFiles,
    /// Files are not read, and their sizes are added to this.
    AddUpSizes(&'a AtomicU64),
}

/// One scan of one folder. Several threads may share it.
pub(super) struct Scanner<'a> {
    rules: &'a ScanRules,
    /// Its observer is told of progress.
    patience: &'a Patience,
    purpose: Purpose<'a>,
    /// The only names to look at in the root itself, sorted. Empty for all.
    only: &'a [String],
    start: ScanStart,
    threads: Option<&'static rayon::ThreadPool>,
    paths_seen: AtomicUsize,
    files_read: AtomicUsize,
    has_updated_cache: AtomicBool,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(rules: &'a ScanRules, patience: &'a Patience) -> Self {
        Self {
            rules,
            patience,
            purpose: Purpose::HashFiles,
            only: &[],
            start: ScanStart::now(),
            threads: None,
            paths_seen: AtomicUsize::new(0),
            files_read: AtomicUsize::new(0),
            has_updated_cache: AtomicBool::new(false),
        }
    }

    /// For a partial root, whose folder is not even listed.
    pub(super) fn of_only(self, only: &'a [String]) -> Self {
        Self { only, ..self }
    }

    /// Finds the paths, and reads no file. The digests in the result mean nothing.
    pub(super) fn list(self, root: &Handle, selection: Selection) -> Result<Scan> {
        let total_bytes = AtomicU64::new(0);
        Scanner { purpose: Purpose::AddUpSizes(&total_bytes), ..self }.scan_without_cache(root, selection)
    }

    /// Finds the skills in `listing` that have not changed, and takes on threads if much is left to do.
    pub(super) fn prepare(&mut self, root: &Handle, listing: &mut Listing) {
        let known_paths = listing.count_paths_to_walk();
        if self.rules.patterns.is_empty() {
            let threads = if known_paths > PATHS_FOR_THREADS { count_threads() } else { 1 };
            unchanged_skills::mark(root, listing, self.rules.max_file_bytes, threads);
        }
        // With nothing known, every file has to be read.
        let may_be_large = known_paths == 0 && self.only.is_empty();
        if may_be_large || listing.count_paths_to_walk() > PATHS_FOR_THREADS {
            self.threads = thread_pool();
        }
    }

    /// Whether the listing now holds something new that is worth saving.
    pub(super) fn has_updated_cache(&self) -> bool {
        self.has_updated_cache.load(Relaxed)
    }

    pub(super) fn scan_without_cache(&self, root: &Handle, selection: Selection) -> Result<Scan> {
        let mut listing = Listing::default();
        Ok(self.walk(root, selection, &mut listing)?.into_scan(&listing))
    }

    /// Walks `root`, reading only what differs from `listing`, and brings `listing` up to date.
    pub(super) fn walk(&self, root: &Handle, selection: Selection, listing: &mut Listing) -> Result<Found> {
        if self.only.is_empty() {
            self.update_names(root, &root.stat()?, listing)?;
        } else {
            listing.set_names(self.only.iter().map(|name| name.as_bytes().to_vec()).collect());
        }
        let mut found = Found::default();
        let top = Parent { handle: root, path: &RelPath::root(), depth: 0, in_skill: false, selection };
        match self.threads {
            Some(threads) => threads.install(|| self.visit_children(&top, listing, &mut found)),
            None => self.visit_children(&top, listing, &mut found),
        }
        if self.paths_seen.load(Relaxed) > limits::PATHS_PER_ROOT {
            return Err(Error::Invalid(format!(
                "{} is over the limit of {} paths in a root; ignore some of them",
                shown(root.path()),
                limits::PATHS_PER_ROOT
            )));
        }
        tracing::debug!(
            folder = ?root.path(),
            paths = found.nodes.len(),
            unchanged_skills = found.unchanged_skills.len(),
            skipped = found.skipped.len(),
            files_read = self.files_read.load(Relaxed),
            "scanned a folder"
        );
        Ok(found)
    }

    /// Lists `folder` again, unless its `stat` shows that the names in `listing` still hold.
    fn update_names(&self, folder: &Handle, stat: &Stat, listing: &mut Listing) -> SysResult<()> {
        if listing.stat == Some(*stat) {
            return Ok(());
        }
        listing.set_names(folder.list()?);
        listing.stat = None;
        if self.start.can_trust(stat) {
            listing.stat = Some(*stat);
            self.has_updated_cache.store(true, Relaxed);
        }
        Ok(())
    }

    fn visit_children(&self, parent: &Parent, listing: &mut Listing, found: &mut Found) {
        let seen_before = self.paths_seen.fetch_add(listing.children.len(), Relaxed);
        if seen_before + listing.children.len() > limits::PATHS_PER_ROOT {
            // The whole scan is going to fail.
            return;
        }
        // One skill is too little work to share.
        if self.threads.is_none() || parent.in_skill {
            for child in &mut listing.children {
                self.visit(parent, child, found);
            }
            return;
        }
        let found_by_each_thread = listing.children.par_iter_mut().fold(Found::default, |mut found, child| {
            self.visit(parent, child, &mut found);
            found
        });
        let found_below = found_by_each_thread.reduce(Found::default, Found::merged_with);
        *found = std::mem::take(found).merged_with(found_below);
    }

    fn visit(&self, parent: &Parent, child: &mut Child, found: &mut Found) {
        let Ok(path) = parent.path.join(&child.name) else { return };
        if let Known::Dir(Listing { unchanged_paths: Some(count), .. }) = child.known {
            self.paths_seen.fetch_add(count, Relaxed);
            found.unchanged_skills.push(path);
            return;
        }
        let Some(selection) = parent.selection.narrowed_to(&path) else { return };
        match self.examine(parent, child, &path, selection, found) {
            Ok(()) => {}
            // The child has been removed since its folder was listed.
            Err(error) if error.is(ErrorKind::NotFound) => {}
            Err(error) => found.skip_as_unreadable(&path, &error),
        }
    }

    /// Adds the child, which is at `path`, or the reason why it is left out.
    fn examine(
        &self,
        parent: &Parent,
        child: &mut Child,
        path: &RelPath,
        selection: Selection,
        found: &mut Found,
    ) -> SysResult<()> {
        let stat = parent.handle.stat_child(&child.name)?;
        let is_named = parent.depth == 0 && !self.only.is_empty();
        let pattern = if is_named {
            PatternMatch::Include
        } else {
            self.rules.patterns.match_path(path, stat.kind() == FileKind::Dir)
        };
        let is_ignored = match pattern {
            PatternMatch::Ignore => true,
            PatternMatch::Include => false,
            PatternMatch::NoMatch => {
                is_hermes_bookkeeping(path.as_bytes()) || (stat.kind() != FileKind::Dir && is_clutter(&child.name))
            }
        };
        if is_ignored {
            found.skip_as_ignored(path);
            return Ok(());
        }
        if is_staged_name(&child.name) {
            found.skip_for_problem(path, "is left over from an interrupted undo, and can be removed".into());
            return Ok(());
        }
        match stat.kind() {
            FileKind::Special(what) => found.skip_for_problem(path, format!("is {what}")),
            FileKind::Link => found.add(path, Node::Link { target: parent.handle.read_link(&child.name)? }),
            FileKind::File => self.add_file(parent, child, path, &stat, found)?,
            FileKind::Dir if parent.depth >= limits::FOLDER_DEPTH => {
                found.skip_for_problem(path, format!("is over the limit of {} folders deep", limits::FOLDER_DEPTH));
            }
            FileKind::Dir => {
                let is_included_by_pattern = pattern == PatternMatch::Include;
                let subfolder = Subfolder { path, stat, selection, is_included_by_pattern };
                self.add_folder(parent, child, &subfolder, found)?;
            }
        }
        Ok(())
    }

    fn add_file(
        &self,
        parent: &Parent,
        child: &mut Child,
        path: &RelPath,
        stat: &Stat,
        found: &mut Found,
    ) -> SysResult<()> {
        let limit = self.rules.max_file_bytes;
        if let Purpose::AddUpSizes(total) = self.purpose {
            total.store(total.load(Relaxed).saturating_add(stat.size), Relaxed);
            // The node is only counted, so its digest does not matter.
            found.add(path, Node::File { sha256: Digest::from_bytes([0; 32]), mode: None });
        } else if stat.size > limit {
            found.skip_for_problem(path, format!("has {} bytes, over max_file_bytes ({limit})", stat.size));
        } else if let Some(node) = cached_file(child, stat) {
            found.add(path, node);
        } else if let Some(node) = self.read_file(parent.handle, child)? {
            found.add(path, node);
        } else {
            found.skip_for_problem(path, "keeps changing while it is read; the next scan takes it".into());
        }
        Ok(())
    }

    /// Hashes a file, and remembers the digest. `None` if the file does not hold still for that.
    fn read_file(&self, folder: &Handle, child: &mut Child) -> SysResult<Option<Node>> {
        let done = self.files_read.fetch_add(1, Relaxed) + 1;
        self.patience.tell(Event::Progress { task: "reading", done, total: 0 });
        for _ in 0..READ_ATTEMPTS {
            let file = folder.child_file(&child.name)?;
            let stat = file.stat()?;
            if stat.kind() != FileKind::File || stat.size > self.rules.max_file_bytes {
                break;
            }
            let sha256 = content::hash(&file, stat.size)?;
            if file.stat()? != stat {
                continue;
            }
            child.known = Known::Nothing;
            // SQLite writes this side file through a memory map, which may leave its stat as it was.
            if self.start.can_trust(&stat) && !child.name.ends_with(b"-shm") {
                child.known = Known::File(stat, *sha256.as_bytes());
                self.has_updated_cache.store(true, Relaxed);
            }
            return Ok(Some(Node::File { sha256, mode: Some(stat.permissions()) }));
        }
        Ok(None)
    }

    fn add_folder(&self, parent: &Parent, child: &mut Child, folder: &Subfolder, found: &mut Found) -> SysResult<()> {
        let opened = parent.handle.child_folder(&child.name);
        if !folder.is_included_by_pattern && is_tool_folder(&child.name) {
            // A skill may be called `venv`.
            let is_skill = !parent.in_skill && opened.as_ref().is_ok_and(has_manifest);
            if !is_skill {
                found.skip_as_ignored(folder.path);
                return Ok(());
            }
        }

        let mut listing = match std::mem::take(&mut child.known) {
            Known::Dir(listing) => listing,
            Known::File(..) | Known::Nothing => Listing::default(),
        };
        let listed = opened.and_then(|handle| {
            self.update_names(&handle, &folder.stat, &mut listing)?;
            Ok(handle)
        });
        let is_skill = !parent.in_skill && listing.has_manifest();
        let is_python_environment = !is_skill && listing.contains(PYTHON_ENVIRONMENT_FILE);
        let node = Node::Dir { mode: Some(folder.stat.permissions()) };
        match listed {
            // The folder has been removed or replaced since its stat was taken.
            Err(error) if error.is(ErrorKind::NotFound) || error.is_not_a_folder() => return Err(error),
            Err(error) => {
                found.add(folder.path, node);
                found.skip_as_unreadable(folder.path, &error);
            }
            Ok(_) if is_python_environment && !folder.is_included_by_pattern => found.skip_as_ignored(folder.path),
            Ok(handle) => {
                found.add(folder.path, node);
                let inner = Parent {
                    handle: &handle,
                    path: folder.path,
                    depth: parent.depth + 1,
                    in_skill: parent.in_skill || is_skill,
                    selection: folder.selection,
                };
                self.visit_children(&inner, &mut listing, found);
            }
        }
        child.known = Known::Dir(listing);
        Ok(())
    }
}

/// The file as the cache has it, if it still has the same `stat`.
fn cached_file(child: &Child, stat: &Stat) -> Option<Node> {
    match &child.known {
        Known::File(known_stat, digest) if known_stat == stat => {
            Some(Node::File { sha256: Digest::from_bytes(*digest), mode: Some(stat.permissions()) })
        }
        Known::File(..) | Known::Dir(_) | Known::Nothing => None,
    }
}

fn has_manifest(folder: &Handle) -> bool {
    let is_no_folder = |name: &[u8]| folder.stat_child(name).is_ok_and(|stat| stat.kind() != FileKind::Dir);
    // Listing a tool's folder on every scan would cost too much, so only the common spellings are tried.
    ["SKILL.md", "skill.md", "Skill.md", "SKILL.MD"].iter().any(|name| is_no_folder(name.as_bytes()))
}

/// A few: one for each core would take longer to start than a scan does.
fn count_threads() -> usize {
    const MOST_THREADS: usize = 4;
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS))
}

fn thread_pool() -> Option<&'static rayon::ThreadPool> {
    static POOL: OnceLock<Option<rayon::ThreadPool>> = OnceLock::new();
    let start = || match count_threads() {
        1 => None,
        threads => rayon::ThreadPoolBuilder::new().num_threads(threads).build().ok(),
    };
    POOL.get_or_init(start).as_ref()
}
