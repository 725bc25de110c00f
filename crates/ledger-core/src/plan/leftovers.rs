//! Files that programs keep beside the real ones, and that are of use only at the moment when they were written.
//!
//! They are the temporary files of editors, and the *side files* of databases, such as `kb.db-wal` beside `kb.db`.

use crate::RelPath;

/// What SQLite and DuckDB add to a database's name for the files that are part of it.
const SIDE_FILE_ENDS: [&str; 4] = ["-wal", "-shm", "-journal", ".wal"];

const DATABASE_ENDS: [&str; 6] = [".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb"];

/// All in lower case. Vim creates `4913` to see whether it can write in a folder.
const TEMPORARY_NAMES: [&str; 6] = [".ds_store", "thumbs.db", "desktop.ini", "4913", "lock", "nohup.out"];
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
const PINNED_VERSIONS: [&str; 17] = [
    "bun", "cargo", "composer", "conan", "deno", "flake", "gemfile", "mix", "pdm", "pipfile", "pixi", "podfile",
    "poetry", "pubspec", "rebar", "uv", "yarn",
];

/// The database that `path` is a side file of, going by its name alone.
pub fn database_of(path: &RelPath) -> Option<RelPath> {
    for end in SIDE_FILE_ENDS {
        if let Some(stem) = path.as_bytes().strip_suffix(end.as_bytes()) {
            return RelPath::new(stem).ok().filter(|database| can_have_side_file(database, end));
        }
    }
    None
}

/// Whether `path` ends as the files of SQLite and DuckDB usually do.
#[doc(hidden)]
pub fn is_named_like_a_database(path: &RelPath) -> bool {
    let name = String::from_utf8_lossy(path.name()).to_lowercase();
    DATABASE_ENDS.iter().any(|end| name.ends_with(end))
}

pub(crate) fn side_files_of(database: &RelPath) -> impl Iterator<Item = RelPath> {
    let ends = SIDE_FILE_ENDS.into_iter().filter(|end| can_have_side_file(database, end));
    ends.filter_map(|end| RelPath::new([database.as_bytes(), end.as_bytes()].concat()).ok())
}

/// "Journal" is an everyday word: `trading-journal` is no part of `trading`, as `kb.db-journal` is of `kb.db`.
fn can_have_side_file(database: &RelPath, end: &str) -> bool {
    end != "-journal" || database.name().contains(&b'.')
}

/// `path` with the files that would be one database with it. The database itself comes first.
pub(crate) fn database_group(path: &RelPath) -> Vec<RelPath> {
    let database = database_of(path).unwrap_or_else(|| path.clone());
    [database.clone()].into_iter().chain(side_files_of(&database)).collect()
}

/// Whether the file at `path` is a side file or a temporary one. `exists` says which other files there are.
pub(crate) fn is_leftover(path: &RelPath, exists: impl Fn(&RelPath) -> bool) -> bool {
    // `berlin-wal` may be a support file, unless `berlin` is a file too.
    if database_of(path).is_some_and(|database| database.name().contains(&b'.') || exists(&database)) {
        return true;
    }
    let name = String::from_utf8_lossy(path.name()).to_lowercase();
    // SQLite's journal for a transaction across several databases.
    if name.rsplit_once("-mj").is_some_and(|(_, id)| id.len() >= 8 && id.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return true;
    }
    if name.strip_suffix(".lock").is_some_and(|stem| PINNED_VERSIONS.contains(&stem)) {
        return false;
    }
    TEMPORARY_NAMES.contains(&name.as_str())
        || TEMPORARY_STARTS.iter().any(|start| name.starts_with(start))
        || TEMPORARY_ENDS.iter().any(|end| name.ends_with(end))
        || name.contains(".tmp.")
        || (name.starts_with('#') && name.ends_with('#'))
}
