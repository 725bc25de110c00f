//! Hermes Agent's files: its ledger, its blobs and its curator's backups.

mod backups;
mod export;
mod paths;
mod rows;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
pub use export::export_hermes;
use ledger_core::backend::{Backup, ByteStream, OtherWriter, Rows};
use ledger_core::{Digest, Result, Timestamp};
use serde_json::Value;

use crate::sys::{Handle, Kind, if_present};
use crate::{Root, content};

const LEDGER: &str = ".curator_ledger.jsonl";
const BACKUPS: &str = ".curator_backups";

/// Reads what Hermes Agent keeps in and beside a root. It never writes there.
pub struct Hermes {
    roots: Vec<Root>,
    max_blob_bytes: u64,
}

impl Hermes {
    /// For whichever of `roots` is a Hermes skills folder.
    pub fn new(roots: Vec<Root>) -> Self {
        Self { roots, max_blob_bytes: u64::MAX }
    }

    /// A larger blob counts as missing.
    pub(crate) fn with_max_blob_bytes(self, max_blob_bytes: u64) -> Self {
        Self { max_blob_bytes, ..self }
    }

    /// Whether Hermes keeps a ledger in this skills folder.
    pub fn has_ledger(skills: &Path) -> bool {
        skills.join(LEDGER).is_file()
    }

    fn root(&self, name: &str) -> Option<&Root> {
        self.roots.iter().find(|root| root.name == name)
    }
}

fn blob_folder(home: &Path) -> PathBuf {
    home.join(BACKUPS).join("blobs")
}

/// A regular file with its size, or `None`.
fn open_file(path: &Path) -> Result<Option<(Handle, u64)>> {
    let Some(file) = if_present(Handle::read_only(path))? else { return Ok(None) };
    let stat = file.stat()?;
    Ok((stat.kind() == Kind::File).then_some((file, stat.size)))
}

#[async_trait]
impl OtherWriter for Hermes {
    async fn rows(&self, root: &str, cursor: Option<&Value>) -> Result<Rows> {
        self.root(root)
            .filter(|root| root.path.is_dir())
            .map_or(Ok(Rows::default()), |root| rows::read(&root.path, cursor))
    }

    async fn blob(&self, root: &str, digest: &Digest) -> Result<Option<ByteStream>> {
        let Some(home) = self.root(root).and_then(|root| root.home.as_deref().or(root.path.parent())) else {
            return Ok(None);
        };
        match open_file(&blob_folder(home).join(digest.to_string()))? {
            Some((file, size)) if size <= self.max_blob_bytes => Ok(Some(content::stream(file, size))),
            _ => Ok(None),
        }
    }

    async fn backup(&self, root: &str, names: &[String], time: Timestamp) -> Result<Backup> {
        self.root(root).map_or(Ok(Backup::default()), |root| backups::read(&root.path.join(BACKUPS), names, time))
    }
}
