//! The one reader of archives. Nothing in one is trusted, and nothing is written under its names.

mod limits;
pub(crate) mod members;
mod spool;
mod tidy;

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard, SkipReason, Skipped};
use ledger_core::{Digest, Error, Node, RelPath, Result, Tree};

use self::limits::refusal;
pub use self::limits::{ArchiveError, ArchiveLimits};
use self::members::{Member, MemberKind};
use self::spool::{Extent, Spool};
use crate::patterns::Patterns;
use crate::sys::{Handle, content, input, shown};
use crate::tree::scan::{measure_loose_folder, scan_loose_folder};

/// Where the contents of an [`Archive`] are.
enum Contents {
    /// One after another in a temporary file.
    Spooled { file: Handle, extents: BTreeMap<Digest, Extent> },
    /// In the files of the folder that was read.
    InFolder { folder: Handle, paths: BTreeMap<Digest, RelPath> },
}

impl Contents {
    /// A file that holds the content with this digest, and where in the file it is.
    fn open(&self, digest: &Digest) -> Result<Option<(Handle, Extent)>> {
        match self {
            Self::Spooled { file, extents } => {
                let Some(extent) = extents.get(digest) else { return Ok(None) };
                Ok(Some((file.duplicate()?, *extent)))
            }
            Self::InFolder { folder, paths } => {
                let Some(path) = paths.get(digest) else { return Ok(None) };
                let file = folder.descend(&path.parent())?.child_file(path.name())?;
                let size = file.stat()?.size;
                Ok(Some((file, Extent { offset: 0, size })))
            }
        }
    }
}

/// The checked contents of a tar (plain, gzip, bzip2 or xz), a zip, or a folder.
///
/// It is a read-only [`BlobStore`]. An archive's contents wait in a temporary file that has no name.
#[derive(Clone)]
pub struct Archive {
    name: String,
    tree: Tree,
    contents: Arc<Contents>,
    /// Whether the top of the archive is known to be the top of its contents, as a `./` member says.
    has_explicit_top: bool,
    skipped: Vec<Skipped>,
    left_out: Vec<RelPath>,
}

fn open_file(path: &Path) -> Result<File> {
    input::open_named_file(path).map_err(|cause| Error::backend(format!("open {}", shown(path)), cause))
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive").field("name", &self.name).field("members", &self.tree.len()).finish_non_exhaustive()
    }
}

impl Archive {
    /// Reads the archive or the folder at `path`. It refuses absolute paths, `..`, hard links, devices,
    /// paths through links, truncation and whatever is over `limits`. Only a folder keeps set-id bits.
    pub fn open(path: &Path, limits: ArchiveLimits) -> Result<Self> {
        Ok(Self::try_open(path, limits)?)
    }

    /// Like [`open`](Self::open), with an error that tells whether `limits` were the reason.
    #[doc(hidden)]
    pub fn try_open(path: &Path, limits: ArchiveLimits) -> Result<Self, ArchiveError> {
        if path.is_dir() {
            return Self::of_folder(path, limits, &Patterns::default());
        }
        Self::of_file(&open_file(path)?, &shown(path), limits)
    }

    /// Like [`open`](Self::open) and then [`unwrapped`](Self::unwrapped), without what is `excluded`. In a folder,
    /// that is not read and does not count towards `limits`.
    #[doc(hidden)]
    pub fn open_excluding(path: &Path, limits: ArchiveLimits, excluded: &Patterns) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::of_folder(path, limits, excluded)?);
        }
        let mut left_out = Vec::new();
        let archive = Self::open(path, limits)?.unwrapped().without(|path, node| {
            // As in a folder, no pattern brings back what lies in an excluded one.
            let is_excluded = excluded.covers(&path.to_lossy(), node.is_dir())
                || path.ancestors().any(|folder| !folder.is_root() && excluded.covers(&folder.to_lossy(), true));
            left_out.extend(is_excluded.then(|| path.clone()));
            is_excluded
        });
        Ok(Self { has_explicit_top: true, left_out, ..archive })
    }

    /// As if there were a folder with only the file at `path` in it.
    #[doc(hidden)]
    pub fn of_plain_file(path: &Path, limits: ArchiveLimits) -> Result<Self> {
        let mut file = open_file(path)?;
        let mut spool = Spool::new()?;
        let mut add_it = || {
            let size = file.metadata()?.len();
            limits.check(1, size)?;
            let name = path.file_name().unwrap_or_default().as_encoded_bytes().into();
            spool.add(Member { name, kind: MemberKind::File, mode: None, size, content: &mut (&mut file).take(size) })
        };
        add_it().map_err(|cause| ArchiveError::refusing(&shown(path), cause))?;
        Self::of_spool(spool, &shown(path))
    }

    /// Like [`open`](Self::open), from where `file` stands. `name` is for errors.
    pub fn read(file: &File, name: &str, limits: ArchiveLimits) -> Result<Self> {
        Ok(Self::of_file(file, name, limits)?)
    }

    fn of_file(file: &File, name: &str, limits: ArchiveLimits) -> Result<Self, ArchiveError> {
        let mut spool = Spool::new()?;
        members::read(file, limits, &mut |member| spool.add(member))
            .map_err(|cause| ArchiveError::refusing(name, cause))?;
        Ok(Self::of_spool(spool, name)?)
    }

    fn of_spool(spool: Spool, name: &str) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            tree: spool.tree.with_folders().map_err(|cause| refusal(name, cause))?,
            contents: Arc::new(Contents::Spooled { file: spool.file, extents: spool.extents }),
            has_explicit_top: spool.has_explicit_top,
            skipped: Vec::new(),
            left_out: Vec::new(),
        })
    }

    fn of_folder(path: &Path, limits: ArchiveLimits, excluded: &Patterns) -> Result<Self, ArchiveError> {
        let name = shown(path);
        let folder = Handle::folder(path).map_err(Error::from)?;
        let size = measure_loose_folder(&folder, excluded)?;
        limits.check(size.paths, size.bytes).map_err(|cause| ArchiveError::refusing(&name, cause))?;
        let scan = scan_loose_folder(&folder, excluded)?;
        let (ignored, skipped): (Vec<_>, Vec<_>) =
            scan.skipped.into_iter().partition(|skipped| skipped.reason == SkipReason::Ignored);
        let left_out = ignored.into_iter().map(|ignored| ignored.path).collect();
        let paths = scan.tree.iter().filter_map(|(path, node)| Some((node.digest()?, path.clone()))).collect();
        let contents = Arc::new(Contents::InFolder { folder, paths });
        Ok(Self { name, tree: scan.tree, contents, has_explicit_top: true, skipped, left_out })
    }

    /// Every member, and the folders that they imply.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// What could not be read in a folder.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// What was ignored or excluded when it was opened. A folder may stand for all that it holds.
    #[doc(hidden)]
    pub fn left_out(&self) -> &[RelPath] {
        &self.left_out
    }

    /// The content of the file at `path`, if there is one. A file of over `most` bytes is an error.
    pub fn file(&self, path: &RelPath, most: u64) -> Result<Option<Bytes>> {
        let Some((file, Extent { offset, size })) = self.open_content_at(path)? else { return Ok(None) };
        if size > most {
            return Err(Error::Invalid(format!("{path} is over the limit of {most} bytes")));
        }
        Ok(Some(file.read_at(offset, size as usize)?.into()))
    }

    fn open_content_at(&self, path: &RelPath) -> Result<Option<(Handle, Extent)>> {
        match self.tree.get(path).and_then(Node::digest) {
            Some(digest) => self.contents.open(&digest),
            None => Ok(None),
        }
    }

    fn refuse_as_read_only<T>(&self) -> Result<T> {
        Err(Error::Invalid(format!("{} can only be read by digest", self.name)))
    }
}

#[async_trait]
impl BlobStore for Archive {
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        let Some((file, extent)) = self.contents.open(digest)? else { return Ok(None) };
        Ok(Some(content::stream_part(file, extent.offset, extent.size)))
    }

    async fn put(&self, _: &Digest, _: ByteStream) -> Result<()> {
        self.refuse_as_read_only()
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        futures::stream::iter([self.refuse_as_read_only()]).boxed()
    }

    async fn delete(&self, _: &[Digest]) -> Result<()> {
        self.refuse_as_read_only()
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}
