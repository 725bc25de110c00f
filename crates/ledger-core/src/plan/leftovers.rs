//! Files that programs keep beside the real ones, and that mean nothing without their moment.

use crate::RelPath;

/// What SQLite and DuckDB add to a database's name for the files that are part of it.
const SIDE_FILE_ENDS: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];

const TEMPORARY_NAMES: [&str; 5] = [".ds_store", "thumbs.db", "desktop.ini", "4913", "lock"];
const TEMPORARY_STARTS: [&str; 8] = [".#", "._", "~$", ".~lock.", ".nfs", ".fuse_hidden", ".goutputstream-", ".tmp"];
const TEMPORARY_ENDS: [&str; 16] = [
    "~",
    ".tmp",
    ".temp",
    ".swp",
    ".swo",
    ".swx",
    ".kate-swp",
    ".bak",
    ".orig",
    ".rej",
    ".part",
    ".partial",
    ".crdownload",
    ".pid",
    ".lck",
    ".lock",
];
/// Package managers pin versions in `NAME.lock`. Those are support files, and lock nothing.
const PINNED_VERSIONS: [&str; 14] = [
    "bun", "cargo", "composer", "deno", "flake", "gemfile", "mix", "pdm", "pipfile", "pixi", "poetry", "pubspec", "uv",
    "yarn",
];

/// The database that `path` is a side file of, going by its name alone.
pub(crate) fn database_of(path: &RelPath) -> Option<RelPath> {
    let stem = SIDE_FILE_ENDS.iter().find_map(|end| path.as_bytes().strip_suffix(end.as_bytes()))?;
    RelPath::new(stem).ok()
}

pub(crate) fn side_files_of(database: &RelPath) -> impl Iterator<Item = RelPath> {
    SIDE_FILE_ENDS.iter().filter_map(|end| RelPath::new([database.as_bytes(), end.as_bytes()].concat()).ok())
}

/// `path` with the files that would be one database with it. The database itself comes first.
pub(crate) fn database_group(path: &RelPath) -> Vec<RelPath> {
    let database = database_of(path).unwrap_or_else(|| path.clone());
    [database.clone()].into_iter().chain(side_files_of(&database)).collect()
}

/// Whether the file at `path` is a side file or a temporary one. `exists` says which other files there are.
pub(crate) fn is_leftover(path: &RelPath, exists: impl Fn(&RelPath) -> bool) -> bool {
    // `trading-journal` is a support file, unless `trading` is a file too.
    if database_of(path).is_some_and(|database| database.name().contains(&b'.') || exists(&database)) {
        return true;
    }
    let name = String::from_utf8_lossy(path.name()).to_lowercase();
    if name.strip_suffix(".lock").is_some_and(|stem| PINNED_VERSIONS.contains(&stem)) {
        return false;
    }
    TEMPORARY_NAMES.contains(&name.as_str())
        || TEMPORARY_STARTS.iter().any(|start| name.starts_with(start))
        || TEMPORARY_ENDS.iter().any(|end| name.ends_with(end))
        || name.contains(".tmp.")
        || (name.starts_with('#') && name.ends_with('#'))
}
