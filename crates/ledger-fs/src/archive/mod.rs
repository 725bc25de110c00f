//! The one reader of archives. Nothing in one is trusted, and nothing is written under its names.

pub(crate) mod members;
mod tidy;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use ledger_core::backend::{Access, BlobInfo, BlobStore, ByteStream, Guard, SkipReason, Skipped};
use ledger_core::{Digest, Error, Hasher, Node, RelPath, Result, Tree, limits, printable};
use members::{Kind, Member};

use crate::sys::{Handle, input, shown};
use crate::tree::apply::{Writer, descend};
use crate::{FsTree, content};

/// How much an [`Archive`] may hold.
#[derive(Clone, Copy, Debug)]
pub struct ArchiveLimits {
    members: u64,
    bytes: u64,
}

impl ArchiveLimits {
    /// At most this many members, folders included, with this many bytes once unpacked.
    pub const fn new(members: u64, bytes: u64) -> Self {
        Self { members, bytes }
    }

    fn check(self, members: u64, bytes: u64) -> io::Result<()> {
        let limit = if members > self.members {
            format!("{} members", self.members)
        } else if bytes <= self.bytes {
            return Ok(());
        } else if self.bytes >= 1 << 20 {
            format!("{} MiB", self.bytes >> 20)
        } else {
            format!("{} bytes", self.bytes)
        };
        Err(io::Error::other(LimitPassed { limit }))
    }
}

/// Travels inside an [`io::Error`] through the readers of tar and zip.
#[derive(Debug, thiserror::Error)]
#[error("it is over the limit of {limit}")]
struct LimitPassed {
    limit: String,
}

/// Why an archive could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ArchiveError {
    /// It holds more than the given [`ArchiveLimits`] allow, so higher limits may help.
    #[error(transparent)]
    OverLimit(Error),
    /// Anything else.
    #[error(transparent)]
    Other(#[from] Error),
}

impl ArchiveError {
    fn refusing(name: &str, cause: io::Error) -> Self {
        let is_over_limit = cause.get_ref().is_some_and(|inner| inner.is::<LimitPassed>());
        let error = refusal(name, cause);
        if is_over_limit { Self::OverLimit(error) } else { Self::Other(error) }
    }
}

impl From<ArchiveError> for Error {
    fn from(error: ArchiveError) -> Self {
        match error {
            ArchiveError::OverLimit(error) | ArchiveError::Other(error) => error,
        }
    }
}

fn refusal(name: &str, cause: impl ToString) -> Error {
    Error::Invalid(format!("{name} is refused: {}", printable(&cause.to_string())))
}

#[derive(Clone)]
enum Place {
    /// An offset and a length in the spool.
    Spooled(u64, u64),
    InFolder(RelPath),
}

/// The checked contents of a tar (plain, gzip, bzip2 or xz), a zip, or a folder.
///
/// It is a read-only [`BlobStore`]. An archive's contents wait in a temporary file that has no name.
#[derive(Clone)]
pub struct Archive {
    name: String,
    tree: Tree,
    /// The spool, or the folder.
    source: Arc<Handle>,
    places: BTreeMap<Digest, Place>,
    /// Whether a `./` member says that the top of the archive is the top of its contents.
    has_top: bool,
    skipped: Vec<Skipped>,
}

impl Archive {
    /// Reads the archive or the folder at `path`. It refuses absolute paths, `..`, hard links, devices,
    /// paths through links, truncation and whatever is over `limits`. Only a folder keeps set-id bits.
    pub fn open(path: &Path, limits: ArchiveLimits) -> Result<Self> {
        Ok(Self::try_open(path, limits)?)
    }

    /// Like [`open`](Self::open), with an error that tells whether `limits` were the reason.
    pub fn try_open(path: &Path, limits: ArchiveLimits) -> Result<Self, ArchiveError> {
        if path.is_dir() {
            return Self::of_folder(path, limits);
        }
        let file =
            input::open_named_file(path).map_err(|cause| Error::backend(format!("open {}", shown(path)), cause))?;
        Self::of_file(&file, &shown(path), limits)
    }

    /// Like [`open`](Self::open), from where `file` stands. `name` is for errors.
    pub fn read(file: &std::fs::File, name: &str, limits: ArchiveLimits) -> Result<Self> {
        Ok(Self::of_file(file, name, limits)?)
    }

    fn of_file(file: &std::fs::File, name: &str, limits: ArchiveLimits) -> Result<Self, ArchiveError> {
        let (source, name) = (Arc::new(Handle::temporary().map_err(Error::from)?), name.into());
        let mut archive =
            Self { name, tree: Tree::new(), source, places: BTreeMap::new(), has_top: false, skipped: Vec::new() };
        let mut end = 0;
        members::read(file, limits, &mut |member| archive.add(member, &mut end))
            .map_err(|cause| ArchiveError::refusing(&archive.name, cause))?;
        archive.tree = std::mem::take(&mut archive.tree).with_folders().map_err(|cause| archive.refusal(cause))?;
        Ok(archive)
    }

    fn of_folder(path: &Path, limits: ArchiveLimits) -> Result<Self, ArchiveError> {
        let source = Arc::new(Handle::folder(path).map_err(Error::from)?);
        let (members, bytes) = FsTree::measure_loose(&source)?;
        limits.check(members, bytes).map_err(|cause| ArchiveError::refusing(&shown(path), cause))?;
        let mut scan = FsTree::scan_loose(&source)?;
        scan.skipped.retain(|skipped| skipped.reason != SkipReason::Ignored);
        let files = scan.tree.iter().filter_map(|(path, node)| Some((node.digest()?, path)));
        let places = files.map(|(digest, path)| (digest, Place::InFolder(path.clone()))).collect();
        Ok(Self { name: shown(path), tree: scan.tree, source, places, has_top: true, skipped: scan.skipped })
    }

    fn refusal(&self, cause: impl ToString) -> Error {
        refusal(&self.name, cause)
    }

    fn add(&mut self, member: Member, end: &mut u64) -> io::Result<()> {
        if member.name.is_empty() && matches!(member.kind, Kind::Dir) {
            self.has_top = true;
            return Ok(());
        }
        let bad =
            |why: &str| io::Error::other(format!("{} is {why}", printable(&member.name[..member.name.len().min(200)])));
        let path = RelPath::new(&member.name).map_err(io::Error::other)?;
        if member.name.len() > 4096 || path.segments().count() > limits::FOLDER_DEPTH {
            return Err(bad("too long or too deep a path"));
        }
        let mode = member.mode.map(|mode| mode & 0o777).filter(|&mode| mode != 0);
        let node = match member.kind {
            Kind::Other(what) => return Err(bad(what)),
            Kind::Dir => Node::Dir { mode: mode.or(Some(0o755)) },
            Kind::Link(target) if target.is_empty() || target.len() > 4096 || target.contains(&0) => {
                return Err(bad("a link with no valid target"));
            }
            Kind::Link(target) => Node::Link { target },
            Kind::File => {
                let (start, mut hasher, mut piece) =
                    (*end, Hasher::default(), vec![0; member.size.clamp(1, 1 << 18) as usize]);
                while let length @ 1.. = member.content.read(&mut piece)? {
                    hasher.update(&piece[..length]);
                    self.source.write(&piece[..length]).map_err(|failure| io::Error::other(Error::from(failure)))?;
                    *end += length as u64;
                }
                if *end - start != member.size {
                    return Err(bad("truncated"));
                }
                let sha256 = hasher.finish();
                self.places.insert(sha256, Place::Spooled(start, member.size));
                Node::File { sha256, mode: mode.or(Some(0o644)) }
            }
        };
        self.tree.set(&path, Some(node));
        Ok(())
    }

    /// Every member, and the folders that they imply.
    pub fn tree(&self) -> &Tree {
        &self.tree
    }

    /// What could not be read in a folder.
    pub fn skipped(&self) -> &[Skipped] {
        &self.skipped
    }

    /// The content of the file at `path`, if there is one. A file of over `most` bytes is an error.
    pub fn file(&self, path: &RelPath, most: u64) -> Result<Option<Bytes>> {
        let Some((file, offset, size)) = self.locate(self.tree.get(path).and_then(Node::digest))? else {
            return Ok(None);
        };
        if size > most {
            return Err(Error::Invalid(format!("{path} is over the limit of {most} bytes")));
        }
        Ok(Some(file.read_at(offset, size as usize)?.into()))
    }

    fn locate(&self, digest: Option<Digest>) -> Result<Option<(Handle, u64, u64)>> {
        Ok(match digest.and_then(|digest| self.places.get(&digest)) {
            None => None,
            Some(Place::Spooled(offset, size)) => Some((self.source.reopen()?, *offset, *size)),
            Some(Place::InFolder(path)) => {
                let file = descend(&self.source, &path.parent())?.child_file(path.name())?;
                let size = file.stat()?.size;
                Some((file, 0, size))
            }
        })
    }

    fn read_only<T>(&self) -> Result<T> {
        Err(Error::Invalid(format!("{} can only be read by digest", self.name)))
    }
}

#[async_trait]
impl BlobStore for Archive {
    async fn get(&self, digest: &Digest) -> Result<Option<ByteStream>> {
        Ok(self.locate(Some(*digest))?.map(|(file, offset, size)| content::stream_part(file, offset, size)))
    }

    async fn put(&self, _: &Digest, _: ByteStream) -> Result<()> {
        self.read_only()
    }

    async fn flush(&self) -> Result<()> {
        Ok(())
    }

    fn list(&self) -> BoxStream<'_, Result<BlobInfo>> {
        futures::stream::iter([self.read_only()]).boxed()
    }

    async fn delete(&self, _: &[Digest]) -> Result<()> {
        self.read_only()
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn guard(&self, _: Access) -> Result<Guard> {
        Ok(Guard::new(()))
    }
}

/// Writes `tree` into `folder`, which must be new or empty, and never through a link. Every content
/// is checked before the first file gets its name.
pub async fn unpack(tree: &Tree, blobs: &dyn BlobStore, folder: &Path) -> Result<()> {
    let (is_new, changes) = (!folder.exists(), Tree::new().diff(&tree.clone().with_folders()?));
    let handle = Handle::ensure_folder(folder, 0o777)?;
    if !handle.list()?.is_empty() {
        return Err(Error::Invalid(format!("{} is not empty; choose a new or empty folder", shown(folder))));
    }
    let outcome = Writer::new(&handle).apply(&changes, blobs).await;
    outcome.inspect_err(|_| _ = is_new.then(|| std::fs::remove_dir_all(folder)))
}
