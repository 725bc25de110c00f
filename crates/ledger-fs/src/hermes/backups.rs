//! The curator's `.curator_backups/<stamp>/skills.tar.gz`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use ledger_core::backend::Backup;
use ledger_core::{Digest, Error, Node, RelPath, Result, Timestamp};

use super::layout::open_regular_file;
use crate::archive::ArchiveLimits;
use crate::archive::members::{self, MemberKind};
use crate::patterns::is_tool_folder;
use crate::sys::{input, shown};

/// What is taken from one backup is held in memory.
const MOST_BYTES: u64 = 256 << 20;
const LIMITS: ArchiveLimits = ArchiveLimits::new(2_000_000, 16 << 30);

/// The skills called `names`, from the newest backup in the folder `backups` that was made by `time`.
pub(super) fn read(backups: &Path, names: &[String], time: Timestamp) -> Result<Backup> {
    let Some(path) = newest_archive(backups, time) else { return Ok(Backup::default()) };
    let Some((file, _)) = open_regular_file(&path)? else { return Ok(Backup::default()) };
    extract_skills(file.file(), names).map_err(|cause| Error::backend(format!("read {}", shown(&path)), cause))
}

fn newest_archive(backups: &Path, latest: Timestamp) -> Option<PathBuf> {
    let mut archives = Vec::new();
    for folder in std::fs::read_dir(backups).ok()?.flatten() {
        let archive = folder.path().join("skills.tar.gz");
        if let Some(made) = made_at(&folder.path())
            && made <= latest
            && archive.is_file()
        {
            archives.push((made, archive));
        }
    }
    archives.into_iter().max().map(|(_, archive)| archive)
}

/// The folder's name starts with a time in whole seconds. Its manifest may say when in that second.
fn made_at(folder: &Path) -> Option<Timestamp> {
    let stamp = folder.file_name()?.to_str()?.get(.."2026-01-31T23-59-59Z".len())?;
    let (date, time) = stamp.split_once('T')?;
    let second: Timestamp = format!("{date}T{}", time.replace('-', ":")).parse().ok()?;
    match time_in_manifest(folder) {
        Some(exact) if (0..1_000_000).contains(&(exact.as_micros() - second.as_micros())) => Some(exact),
        Some(_) | None => Some(second),
    }
}

fn time_in_manifest(folder: &Path) -> Option<Timestamp> {
    let bytes = input::read_file(&folder.join("manifest.json"), input::SETTINGS_BYTES).ok()?;
    let manifest: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
    manifest["created_at"].as_str()?.parse().ok()
}

/// Whether the file at `path` is below a folder with one of these `names`, and in no tool's folder there.
fn belongs_to_skill(path: &RelPath, names: &BTreeSet<&[u8]>) -> bool {
    let folder = path.parent();
    let mut from_skill_on = folder.segments().skip_while(|segment| !names.contains(segment));
    let has_skill = from_skill_on.next().is_some();
    has_skill && !from_skill_on.any(is_tool_folder)
}

/// A member that is absolute, holds `..`, or is no plain file is passed over.
fn extract_skills(file: &std::fs::File, names: &[String]) -> io::Result<Backup> {
    let names: BTreeSet<&[u8]> = names.iter().map(String::as_bytes).collect();
    let mut backup = Backup::default();
    let mut total_bytes = 0;
    members::read(file, LIMITS, &mut |member| {
        let (Ok(path), MemberKind::File) = (RelPath::new(&member.name), member.kind) else { return Ok(()) };
        let is_wanted = belongs_to_skill(&path, &names);
        // The manifests of other skills are listed as empty files. They show whether a folder that has
        // one of the names is a skill at all, or a part of another.
        if !is_wanted && !ledger_core::is_manifest_name(path.name()) {
            return Ok(());
        }
        let mut content = Vec::new();
        if is_wanted {
            total_bytes += member.size;
            if total_bytes > MOST_BYTES {
                return Err(io::Error::other(format!("these skills hold over {} MiB", MOST_BYTES >> 20)));
            }
            member.content.read_to_end(&mut content)?;
        }
        let sha256 = Digest::of(&content);
        backup.tree.set(&path, Some(Node::File { sha256, mode: member.mode.map(|mode| mode & 0o777) }));
        backup.contents.insert(sha256, content.into());
        Ok(())
    })?;
    Ok(backup)
}
