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
}

impl Outcome {
    pub(super) fn skipped(reason: &str) -> Self {
        Self { verdict: TrialVerdict::Skipped, reason: reason.into(), has_run: false, output: String::new() }
    }
}

pub(super) struct Trial<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) check: &'a Check,
    /// Where the copies are made.
    pub(super) scratch: PathBuf,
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
        let files = without_links_that_leave(files);
        match ledger_fs::unpack(&files, &**self.ledger.blobs(), &copy).await {
            Err(CoreError::MissingBlob { path, .. } | CoreError::CorruptBlob { path, .. }) => {
                return Ok(Outcome::skipped(&format!("the content of {path} is lost")));
            }
            other => other?,
        }
        let tried = self.check.try_in(&copy);
        open_up_folders(&copy, &files);
        let (ended, output) = tried?;
        let (verdict, reason) = judge(ended)?;
        Ok(Outcome { verdict, reason, has_run: true, output })
    }
}

/// Through such a link the command could write to a root, and what it leads to has no version here anyway.
fn without_links_that_leave(files: &Tree) -> Tree {
    let leaves = |path: &RelPath, target: &[u8]| {
        let climbs = target.split(|&byte| byte == b'/').filter(|segment| *segment == b"..").count();
        target.starts_with(b"/") || climbs > path.parent().segments().count()
    };
    let kept = files.iter().filter(|(path, node)| !matches!(node, Node::Link { target } if leaves(path, target)));
    kept.map(|(path, node)| (path.clone(), node.clone())).collect()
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
