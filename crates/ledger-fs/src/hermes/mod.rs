//! Hermes Agent's files: its ledger, its blobs and its curator's backups.

mod backups;
mod export;
mod layout;
mod paths;
mod rows;

use std::path::Path;

use async_trait::async_trait;
use ledger_core::backend::{Backup, ByteStream, OtherWriter, Rows};
use ledger_core::{Digest, Result, Timestamp};
use serde_json::Value;

pub use self::export::export_hermes;
use self::layout::{BACKUPS, blob_folder, open_regular_file};
use crate::root::Root;
use crate::sys::content;

/// Reads what Hermes Agent keeps in and beside a root. It never writes there.
#[derive(Debug)]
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
        layout::has_ledger(skills)
    }

    fn root(&self, name: &str) -> Option<&Root> {
        self.roots.iter().find(|root| root.name == name)
    }
}

#[async_trait]
impl OtherWriter for Hermes {
    async fn rows(&self, root: &str, cursor: Option<&Value>) -> Result<Rows> {
        match self.root(root) {
            Some(root) if root.path.is_dir() => rows::read(&root.path, cursor),
            Some(_) | None => Ok(Rows::default()),
        }
    }

    async fn blob(&self, root: &str, digest: &Digest) -> Result<Option<ByteStream>> {
        let Some(root) = self.root(root) else { return Ok(None) };
        let Some(home) = root.home.as_deref().or(root.path.parent()) else { return Ok(None) };
        match open_regular_file(&blob_folder(home).join(digest.to_string()))? {
            Some((file, size)) if size <= self.max_blob_bytes => Ok(Some(content::stream(file, size))),
            Some(_) | None => Ok(None),
        }
    }

    async fn backup(&self, root: &str, names: &[String], time: Timestamp) -> Result<Backup> {
        let Some(root) = self.root(root) else { return Ok(Backup::default()) };
        backups::read(&root.path.join(BACKUPS), names, time)
    }
}
