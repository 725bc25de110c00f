//! Where Hermes Agent keeps things. Its *home* holds its skills folder, which is our root. Its *curator*
//! is the job that tidies the skills, and backs them up first.

use std::path::{Path, PathBuf};

use ledger_core::Result;

use crate::sys::{FileKind, Handle, if_present};

/// In the skills folder. It has a row of JSON on each line.
pub(super) const LEDGER: &str = ".curator_ledger.jsonl";
/// In the skills folder this holds the curator's backups, and in the home the blobs.
pub(super) const BACKUPS: &str = ".curator_backups";

pub(super) fn has_ledger(skills: &Path) -> bool {
    skills.join(LEDGER).is_file()
}

pub(super) fn blob_folder(home: &Path) -> PathBuf {
    home.join(BACKUPS).join("blobs")
}

/// Hermes names a skill without its category: `ops/deploy` is `deploy`.
pub(super) fn bare_name(skill: &str) -> &str {
    skill.rsplit_once('/').map_or(skill, |(_, name)| name)
}

/// The file at `path` and its size, if it is a regular file.
pub(super) fn open_regular_file(path: &Path) -> Result<Option<(Handle, u64)>> {
    let Some(file) = if_present(Handle::read_only(path))? else { return Ok(None) };
    let stat = file.stat()?;
    Ok(if stat.kind() == FileKind::File { Some((file, stat.size)) } else { None })
}
