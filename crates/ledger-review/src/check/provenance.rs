//! What a manifest says of the repository and the program that a run used.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use ledger_core::RelPath;
use ledger_fs::sys;
use ledger_fs::sys::bounded::Bounds;
use serde_json::{Value, json};

/// A folder of which git can say nothing counts as dirty.
pub(super) fn repository(root: &Path) -> Value {
    let commit = git(root, &["rev-parse", "HEAD"]).unwrap_or("unavailable".into());
    let is_clean = git(root, &["status", "--porcelain"]).is_some_and(|changes| changes.is_empty());
    json!({"commit": commit, "dirty": !is_clean})
}

/// What git prints, if it succeeds. The options keep it from writing to the repository, and from running
/// a monitor that the repository's config names.
fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "-c", "core.fsmonitor=false"]).args(arguments);
    command.current_dir(folder).stdin(Stdio::null());
    let bounds = Bounds { timeout: Duration::from_secs(5), output_bytes: 64 << 10, ..Bounds::default() };
    let mut stdout = Vec::new();
    let ended = bounds.run(&mut command, [&mut stdout, &mut std::io::sink()]).ok()?;
    if ended.code != 0 {
        return None;
    }
    Some(String::from_utf8_lossy(&stdout).trim().to_owned())
}

/// The file that `program` names when it is run in `root`, and its hash. Null if there is none.
pub(super) fn executable(root: &Path, program: &str) -> Value {
    if program.contains('/') {
        return describe_file(&root.join(program)).unwrap_or_default();
    }
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&search_path).map(|folder| root.join(folder).join(program));
    candidates.find_map(|path| describe_file(&path)).unwrap_or_default()
}

fn describe_file(path: &Path) -> Option<Value> {
    let real = path.canonicalize().ok()?;
    let name = RelPath::new(real.file_name()?.as_encoded_bytes()).ok()?;
    let (digest, _) = sys::examine(real.parent()?, &name, u64::MAX).ok()?;
    Some(json!({"path": real.to_string_lossy(), "sha256": digest}))
}
