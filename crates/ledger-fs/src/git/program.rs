//! Asks the `git` program about a repository's history.
//!
//! The repository may be someone else's. So only commands are used that read objects and refs, and that run no
//! program which its config names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ledger_core::RelPath;

const LINK_MODE: &str = "120000";
const FILE_MODES: &str = "100";

/// One move of `HEAD`.
pub(super) struct ReflogEntry {
    /// Where it led.
    pub(super) commit: String,
    /// When, since 1970.
    pub(super) seconds: u64,
    /// What made the move, such as `pull --rebase (start)`.
    action: String,
    /// What that says of it, such as `Fast-forward`.
    detail: String,
}

impl ReflogEntry {
    /// The command, if it is one that brings another commit's files.
    pub(super) fn operation(&self) -> Option<&'static str> {
        match self.action.split(' ').next()? {
            "checkout" => Some("checkout"),
            "pull" => Some("pull"),
            "merge" => Some("merge"),
            "reset" => Some("reset"),
            "rebase" if self.action.ends_with("(start)") => Some("rebase"),
            "commit" if self.action == "commit (merge)" => Some("merge"),
            _ => None,
        }
    }

    /// Whether its commit is a new one. An action that is not known counts as making one.
    pub(super) fn makes_a_commit(&self) -> bool {
        let only_moves = match self.action.split(' ').next() {
            Some("checkout" | "reset") => true,
            Some("pull" | "merge" | "rebase") => {
                self.detail.starts_with("Fast-forward")
                    || ["(start)", "(finish)", "(abort)"].iter().any(|step| self.action.ends_with(step))
            }
            _ => false,
        };
        !only_moves
    }
}

/// A file or a link in a commit.
pub(super) struct Blob {
    pub(super) id: String,
    pub(super) is_link: bool,
}

/// `git`, for one folder of a repository.
pub(super) struct Git {
    top: PathBuf,
    /// The folder, relative to `top`. All paths that are returned are relative to the folder.
    folder: PathBuf,
}

impl Git {
    pub(super) fn new(top: &Path, folder: &Path) -> Self {
        Self { top: top.into(), folder: folder.into() }
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("git");
        // Inside one of git's own hooks, variables such as `GIT_DIR` would lead to another repository.
        command.env_clear();
        for name in ["PATH", "HOME", "XDG_CONFIG_HOME"] {
            if let Some(value) = std::env::var_os(name) {
                command.env(name, value);
            }
        }
        // A partial clone would fetch the objects that it lacks.
        command.env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
        command.arg("-C").arg(&self.top).args(["--literal-pathspecs", "-c", "core.fsmonitor=false"]).args(arguments);
        command.stdin(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// The newest entries of `HEAD`'s reflog, newest first.
    pub(super) fn reflog(&self, most: usize) -> Option<Vec<ReflogEntry>> {
        let options =
            ["log", "--walk-reflogs", "--no-show-signature", "--no-patch", "--date=unix", "--format=%H %gd %gs"];
        let output = output_of(self.command(&options).args(["-n", &most.to_string(), "HEAD", "--"]))?;
        let mut entries = Vec::new();
        for line in String::from_utf8_lossy(&output).lines() {
            let (commit, rest) = line.split_once(" HEAD@{")?;
            let (seconds, message) = rest.split_once('}')?;
            let (action, detail) = message.trim_start().split_once(": ").unwrap_or_default();
            let seconds = seconds.parse().ok()?;
            entries.push(ReflogEntry { commit: commit.into(), seconds, action: action.into(), detail: detail.into() });
        }
        Some(entries)
    }

    /// For a merge, the paths that are as in none of its parents.
    pub(super) fn paths_changed_by(&self, commit: &str) -> Option<Vec<RelPath>> {
        let output = self.diff_tree(&["-c", "--root", "--no-commit-id", "--name-only", commit])?;
        Some(output.split(|&byte| byte == 0).filter_map(|path| self.in_folder(path)).collect())
    }

    /// Each path that differs between two commits, with what it is in the one and in the other.
    pub(super) fn differences(&self, old: &str, new: &str) -> Option<BTreeMap<RelPath, [Option<Blob>; 2]>> {
        let output = self.diff_tree(&["--raw", "--no-abbrev", old, new])?;
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let mut differences = BTreeMap::new();
        for [description, path] in fields.as_chunks().0 {
            let words: Vec<&str> = str::from_utf8(description).ok()?.trim_start_matches(':').split(' ').collect();
            let [old_mode, new_mode, old_id, new_id, _status] = words[..] else { return None };
            if let Some(path) = self.in_folder(path) {
                differences.insert(path, [blob(old_mode, old_id), blob(new_mode, new_id)]);
            }
        }
        Some(differences)
    }

    fn diff_tree(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        let mut command = self.command(&["diff-tree", "-r", "-z", "--no-renames", "--no-ext-diff", "--no-textconv"]);
        output_of(command.args(arguments).arg("--").arg(Path::new(".").join(&self.folder)))
    }

    fn in_folder(&self, path_in_repository: &[u8]) -> Option<RelPath> {
        let path = crate::sys::path_from_bytes(path_in_repository).strip_prefix(&self.folder).ok()?;
        RelPath::new(path.as_os_str().as_encoded_bytes()).ok()
    }
}

/// `None` for a path that is absent, and for a submodule.
fn blob(mode: &str, id: &str) -> Option<Blob> {
    let is_link = mode == LINK_MODE;
    if is_link || mode.starts_with(FILE_MODES) { Some(Blob { id: id.into(), is_link }) } else { None }
}

fn output_of(command: &mut Command) -> Option<Vec<u8>> {
    let output = command.output().ok()?;
    if output.status.success() { Some(output.stdout) } else { None }
}
