//! A program that keeps its own history of a root, as Hermes Agent does.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bytes::Bytes;
use serde_json::Value;

use super::ByteStream;
use crate::{Digest, Entry, Result, Timestamp, Tree};

/// Rows of another writer that a ledger has not seen.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Rows {
    /// Oldest first, with paths relative to the root. Each comes with the cursor just after it.
    pub entries: Vec<(Entry, Value)>,
    /// How many rows or paths were unusable, by what was wrong with them.
    pub problems: BTreeMap<String, usize>,
    /// What the user has to hear, such as that rows were dropped before they could be read.
    pub warning: Option<String>,
}

/// Some skills as a backup has them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Backup {
    /// Their files and folders, at their paths in the root.
    pub tree: Tree,
    /// The content of each file.
    pub contents: BTreeMap<Digest, Bytes>,
}

/// Read-only access to another writer's history. For a root that it does not write, all is empty.
#[async_trait]
pub trait OtherWriter: Send + Sync {
    /// The rows after `cursor`, or all. It is asked at every record, so "nothing new" must be quick.
    async fn rows(&self, root: &str, cursor: Option<&Value>) -> Result<Rows>;

    /// A content that its rows name.
    async fn blob(&self, root: &str, digest: &Digest) -> Result<Option<ByteStream>>;

    /// From the newest backup not newer than `time`: whatever lies in a folder with one of these names.
    async fn backup(&self, root: &str, names: &[String], time: Timestamp) -> Result<Backup>;
}
