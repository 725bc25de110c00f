//! Runs the command in a copy of one version.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use ledger_core::{Error as CoreError, Ledger, Node, RelPath, Tree};
use ledger_fs::sys::bounded::Ended;
use ledger_fs::sys::{self, path_from_bytes, path_in};
use ledger_review::Check;
use serde::Serialize;

use crate::error::{Error, ErrorKind, Result};

/// The exit status by which a command says that it cannot judge a version.
const CANNOT_JUDGE: i32 = 125;
/// From here on, an exit status ends the bisection.
const GIVE_UP: i32 = 128;
const LARGEST_LINKED_FILE: u64 = 64 << 20;

/// What a bisection makes of one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TrialVerdict {
    /// The command passes.
    Good,
    /// It fails, cannot start, or goes over a limit.
    Bad,
    /// The version cannot be had, or the command cannot judge it.
    Skipped,
}

impl fmt::Display for TrialVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Skipped => "skipped",
        })
    }
}

pub(super) struct Outcome {
    pub(super) verdict: TrialVerdict,
    pub(super) reason: String,
    pub(super) has_run: bool,
    pub(super) output: String,
    /// How the copy differed from the version.
    pub(super) warnings: Vec<String>,
}

impl Outcome {
    pub(super) fn skipped(reason: &str) -> Self {
        Self {
            verdict: TrialVerdict::Skipped,
            reason: reason.into(),
            has_run: false,
            output: String::new(),
            warnings: Vec::new(),
        }
    }
}

pub(super) struct Trial<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) check: &'a Check,
    /// Where the copies are made.
    pub(super) scratch: PathBuf,
    /// Where the skill is, which is where its links start from.
    pub(super) live_folder: PathBuf,
}

impl Trial<'_> {
    /// The copy's folder has the skill's `name`, since a validator compares that with its `SKILL.md`.
    pub(super) async fn run(&self, files: &Tree, name: &[u8]) -> Result<Outcome> {
        sys::create_folders(&self.scratch)?;
        let holder = tempfile::Builder::new().prefix("bisect-").tempdir_in(&self.scratch);
        let holder =
            holder.map_err(|cause| Error::io(format!("create a folder in {}", self.scratch.display()), cause))?;
        sys::set_owner_of_new_folder(holder.path())?;
        let copy = holder.path().join(path_from_bytes(name));
        let (files, links_that_leave) = split_off_links_that_leave(files);
        match ledger_fs::unpack(&files, &**self.ledger.blobs(), &copy).await {
            Err(CoreError::MissingBlob { path, .. } | CoreError::CorruptBlob { path, .. }) => {
                return Ok(Outcome::skipped(&format!("the content of {path} is lost")));
            }
            other => other?,
        }
        let warnings =
            links_that_leave.iter().filter_map(|(link, target)| self.stand_in_for(link, target, &copy)).collect();
        let tried = self.check.try_in(&copy);
        open_up_folders(&copy, &files);
        let (ended, output) = tried?;
        let (verdict, reason) = judge(ended)?;
        Ok(Outcome { verdict, reason, has_run: true, output, warnings })
    }

    /// Puts a copy of the file that `link` leads to in its place, and says so. A link that only seems to leave the
    /// skill is pointed into the copy.
    fn stand_in_for(&self, link: &RelPath, target: &[u8], copy: &Path) -> Option<String> {
        // The folder that held the link may be gone, so its `..` cannot be left to the file system.
        let mut folder = path_in(&self.live_folder, &link.parent());
        let mut rest = path_from_bytes(target);
        while let Ok(below) = rest.strip_prefix("..") {
            folder.pop();
            rest = below;
        }
        let source = folder.join(rest);
        if let Some(inside) = self.path_in_live_skill(&source)
            && std::os::unix::fs::symlink(copy.join(inside), path_in(copy, link)).is_ok()
        {
            return None;
        }
        let is_small_file = source.metadata().is_ok_and(|found| found.is_file() && found.len() <= LARGEST_LINKED_FILE);
        let consequence = if is_small_file && std::fs::copy(&source, path_in(copy, link)).is_ok() {
            "the copies have the file that it leads to as that is now"
        } else {
            "the copies lack it, and the command may fail for that alone"
        };
        Some(format!("{link} is a link out of the skill, so {consequence}"))
    }

    /// Links are resolved only on the way to the skill's folder. Those inside it may have led elsewhere in the past.
    fn path_in_live_skill<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let real_folder = self.live_folder.canonicalize().unwrap_or_else(|_| self.live_folder.clone());
        let is_the_skill =
            |above: &&Path| *above == self.live_folder || above.canonicalize().is_ok_and(|real| real == real_folder);
        let inside = path.strip_prefix(path.ancestors().filter(is_the_skill).last()?).ok()?;
        if inside.iter().any(|segment| segment == "..") { None } else { Some(inside) }
    }
}

/// Through such a link the command could write to a root, and what it leads to has no version here anyway.
fn split_off_links_that_leave(files: &Tree) -> (Tree, Vec<(RelPath, Vec<u8>)>) {
    let leaves = |path: &RelPath, target: &[u8]| {
        let climbs = target.split(|&byte| byte == b'/').filter(|segment| *segment == b"..").count();
        target.starts_with(b"/") || climbs > path.parent().segments().count()
    };
    let mut kept = Tree::new();
    let mut links = Vec::new();
    for (path, node) in files.iter() {
        match node {
            Node::Link { target } if leaves(path, target) => links.push((path.clone(), target.to_vec())),
            _ => kept.set(path, Some(node.clone())),
        }
    }
    (kept, links)
}

/// A folder that is read-only would keep the copy from being removed.
fn open_up_folders(copy: &Path, files: &Tree) {
    for (path, _) in files.iter().filter(|(_, node)| node.is_dir()) {
        sys::make_writable(&path_in(copy, path));
    }
}

fn judge(ended: io::Result<Ended>) -> Result<(TrialVerdict, String)> {
    let ended = match ended {
        Ok(ended) => ended,
        Err(cause) => return Ok((TrialVerdict::Bad, format!("it cannot start: {cause}"))),
    };
    if ended.stopped {
        return Err(Error::new(ErrorKind::Cancelled, "it was stopped"));
    }
    if ended.timed_out {
        return Ok((TrialVerdict::Bad, "it ran out of time".into()));
    }
    if ended.too_much_output {
        return Ok((TrialVerdict::Bad, "it wrote too much".into()));
    }
    let status = format!("exit status {}", ended.code);
    match ended.code {
        0 => Ok((TrialVerdict::Good, status)),
        CANNOT_JUDGE => Ok((TrialVerdict::Skipped, status)),
        1..GIVE_UP => Ok((TrialVerdict::Bad, status)),
        ..0 => Err(Error::invalid(format!("the command died of signal {}", -ended.code))),
        _ => Err(Error::invalid(format!("the command gave {status}, and 128 or more means to give up"))),
    }
}
