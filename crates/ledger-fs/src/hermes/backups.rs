//! The curator's `.curator_backups/<stamp>/skills.tar.gz`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use ledger_core::backend::Backup;
use ledger_core::{Digest, Error, Node, RelPath, Result, Timestamp};

use super::open_file;
use crate::ArchiveLimits;
use crate::archive::members::{self, Kind};
use crate::sys::{input, shown};
use crate::tree::ignore::is_tool_folder;

/// What is taken from one backup is held in memory.
const MOST_BYTES: u64 = 256 << 20;
const LIMITS: ArchiveLimits = ArchiveLimits::new(2_000_000, 16 << 30);

pub(super) fn read(backups: &Path, names: &[String], time: Timestamp) -> Result<Backup> {
    let Some(path) = newest(backups, time) else { return Ok(Backup::default()) };
    let Some((file, _)) = open_file(&path)? else { return Ok(Backup::default()) };
    unpack(file.file(), names).map_err(|cause| Error::backend(format!("read {}", shown(&path)), cause))
}

fn newest(backups: &Path, time: Timestamp) -> Option<PathBuf> {
    let folders = std::fs::read_dir(backups).ok()?.flatten().map(|entry| entry.path());
    let dated = folders
        .filter_map(|folder| Some((made_at(&folder).filter(|made| *made <= time)?, folder.join("skills.tar.gz"))));
    dated.filter(|(_, archive)| archive.is_file()).max().map(|(_, archive)| archive)
}

/// The stamp has whole seconds. The manifest may say when in that second.
fn made_at(folder: &Path) -> Option<Timestamp> {
    let (date, time) = folder.file_name()?.to_str()?.get(..20)?.split_once('T')?;
    let stamp: Timestamp = format!("{date}T{}", time.replace('-', ":")).parse().ok()?;
    let exact = || {
        let bytes = input::read_file(&folder.join("manifest.json"), input::SETTINGS_BYTES).ok()?;
        let manifest: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
        manifest["created_at"].as_str()?.parse::<Timestamp>().ok()
    };
    Some(exact().filter(|exact| (0..1_000_000).contains(&(exact.as_micros() - stamp.as_micros()))).unwrap_or(stamp))
}

/// A member that is absolute, holds `..`, or is no plain file is passed over.
fn unpack(file: &std::fs::File, names: &[String]) -> io::Result<Backup> {
    let (mut backup, mut total) = (Backup::default(), 0);
    let names: BTreeSet<&[u8]> = names.iter().map(String::as_bytes).collect();
    members::read(file, LIMITS, &mut |member| {
        let Ok(path) = RelPath::new(&member.name) else { return Ok(()) };
        let folder = path.parent();
        let mut inside = folder.segments().skip_while(|segment| !names.contains(segment));
        let wanted = inside.next().is_some() && !inside.any(is_tool_folder);
        // The manifests of other skills show whether a folder of that name is a skill at all.
        if !matches!(member.kind, Kind::File) || !(wanted || path.name() == b"SKILL.md") {
            return Ok(());
        }
        let mut content = Vec::new();
        if wanted {
            total += member.size;
            if total > MOST_BYTES {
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
