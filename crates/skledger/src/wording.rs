//! Numbers, paths and names as sentences give them.

use std::path::{Path, PathBuf};

use ledger_core::{Digest, Token};
use serde::Serializer;

/// `1 skill`, `2 skills`, `2 entries`.
pub fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        return format!("1 {noun}");
    }
    match noun.strip_suffix("ry") {
        Some(stem) => format!("{number} {stem}ries"),
        None => format!("{number} {noun}s"),
    }
}

/// `512 bytes`, `1.50 MiB`.
pub fn bytes(size: u64) -> String {
    if size < 1024 { count(size as usize, "byte") } else { indicatif::HumanBytes(size).to_string() }
}

/// A path for reading, with `~` for the home folder.
pub fn shown_path(path: &Path) -> String {
    // Where the home is `/`, every path would start with `~`.
    if let Some(home) = std::env::home_dir().and_then(|home| home.canonicalize().ok())
        && home.parent().is_some()
        && let Ok(in_home) = path.strip_prefix(home)
    {
        return format!("~/{}", in_home.display());
    }
    path.display().to_string()
}

/// A skill or a path as a command would take it. Its root is named only where there are other `roots`.
pub(crate) fn short_name(roots: &[String], root: &str, skill: &str) -> String {
    if skill.is_empty() {
        return root.into();
    }
    if root.is_empty() || roots == [root] { skill.into() } else { format!("{root}:{skill}") }
}

/// What to do about a credential in the version `blob` of a file.
pub fn how_to_erase(blob: &Digest) -> String {
    format!(
        "change it, and take it out of the file; `skledger redact {}` erases this version from history, \
         and `skledger redact --containing -` every version with the text that it reads on stdin",
        blob.short()
    )
}

/// The warning for a credential that has just been recorded.
pub fn token_warning(token: &Token) -> String {
    let Token { root, path, line, kind, blob, .. } = token;
    format!("{root}:{path}:{line} seems to hold {kind}, and is now recorded; {}", how_to_erase(blob))
}

/// Writes a path into JSON even if it is not UTF-8.
pub(crate) fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

/// Like [`lossy`], for a list.
pub(crate) fn all_lossy<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(paths.iter().map(|path| path.to_string_lossy()))
}

/// The first dozen of `names`, and how many more there are.
pub fn first_few(mut names: Vec<String>) -> String {
    const NAMED: usize = 12;
    let unnamed = names.len().saturating_sub(NAMED);
    names.truncate(NAMED);
    if unnamed == 0 { names.join(", ") } else { format!("{} and {unnamed} more", names.join(", ")) }
}
