//! Values of [`Entry::action`](crate::Entry::action). Readers keep the ones they do not know.

/// First sight of a root. It cannot be rolled back.
pub const BASELINE: &str = "baseline";
/// A skill appeared.
pub const CREATE: &str = "create";
/// A skill's files changed.
pub const EDIT: &str = "edit";
/// A skill disappeared.
pub const DELETE: &str = "delete";
/// A skill changed its path within a root.
pub const MOVE: &str = "move";
/// A skill went into `.archive/`.
pub const ARCHIVE: &str = "archive";
/// A skill came back, from `.archive/` or from history.
pub const RESTORE: &str = "restore";
/// Earlier entries were taken back.
pub const ROLLBACK: &str = "rollback";
/// Text in one file was replaced.
pub const PATCH: &str = "patch";
/// One file was added or replaced.
pub const WRITE_FILE: &str = "write_file";
/// Another writer's history was read, and held nothing new.
pub const IMPORT: &str = "import";
/// One file was removed on purpose.
pub const REMOVE_FILE: &str = "remove_file";
/// An archived skill was removed.
pub const PURGE: &str = "purge";
/// Contents were erased from the store.
pub const REDACT: &str = "redact";
/// Faults of the log were set aside.
pub const REPAIR: &str = "repair";

pub(crate) fn deletes_a_skill(action: &str) -> bool {
    matches!(action, DELETE | ARCHIVE | PURGE)
}
