//! Writes a tar whose bytes depend only on what is put in it.

use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Node, Result};
use ledger_fs::sys::path_from_bytes;
use tar::{EntryType, Header};

const BLOCK_BYTES: usize = 512;

pub(crate) struct Tarball<W: Write> {
    builder: tar::Builder<W>,
}

fn write_error(cause: io::Error) -> Error {
    Error::backend("write the archive", cause)
}

/// A header with no owner and no time.
fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

impl<W: Write + Send> Tarball<GzEncoder<W>> {
    pub(crate) fn compressed(out: W) -> Self {
        Self::new(GzEncoder::new(out, Compression::default()))
    }

    pub(crate) fn finish_compressed(self) -> Result<()> {
        let encoder = self.finish()?;
        let mut out = encoder.finish().map_err(write_error)?;
        out.flush().map_err(write_error)
    }
}

impl<W: Write + Send> Tarball<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { builder: tar::Builder::new(out) }
    }

    pub(crate) fn add_bytes(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.builder
            .append_data(&mut header(EntryType::Regular, 0o644, content.len() as u64), name, content)
            .map_err(write_error)
    }

    /// A file in mode 644. `description` says in errors what it is.
    pub(crate) async fn add_blob(
        &mut self,
        name: &str,
        digest: Digest,
        description: &str,
        blobs: &dyn BlobStore,
    ) -> Result<()> {
        self.add(name.as_bytes(), &Node::File { sha256: digest, mode: None }, description, blobs).await
    }

    /// A file, a folder or a link. `description` says in errors what a file is.
    pub(crate) async fn add(
        &mut self,
        name: &[u8],
        node: &Node,
        description: &str,
        blobs: &dyn BlobStore,
    ) -> Result<()> {
        let path = path_from_bytes(name);
        match node {
            Node::File { sha256, mode } => self.add_file(path, sha256, mode.unwrap_or(0o644), description, blobs).await,
            Node::Dir { mode } => {
                let mut header = header(EntryType::Directory, mode.unwrap_or(0o755), 0);
                self.builder.append_data(&mut header, path, io::empty()).map_err(write_error)
            }
            Node::Link { target } => {
                let mut header = header(EntryType::Symlink, 0o777, 0);
                self.builder.append_link(&mut header, path, path_from_bytes(target)).map_err(write_error)
            }
        }
    }

    /// The blob is read twice, because the size comes first in a tar and no content may have to fit in memory.
    async fn add_file(
        &mut self,
        path: &Path,
        digest: &Digest,
        mode: u32,
        description: &str,
        blobs: &dyn BlobStore,
    ) -> Result<()> {
        let mut size = 0;
        let mut measure = |piece: &[u8]| {
            size += piece.len() as u64;
            Ok(())
        };
        blobs.read_into(digest, description, &mut measure).await?;
        // The builder cannot read from an async source, so it writes only the header, and we write the rest.
        self.builder
            .append_data(&mut header(EntryType::Regular, mode, size), path, io::empty())
            .map_err(write_error)?;
        let out = self.builder.get_mut();
        blobs.read_into(digest, description, &mut |piece| out.write_all(piece).map_err(write_error)).await?;
        let padding = size.next_multiple_of(BLOCK_BYTES as u64) - size;
        out.write_all(&[0; BLOCK_BYTES][..padding as usize]).map_err(write_error)
    }

    pub(crate) fn finish(self) -> Result<W> {
        let mut out = self.builder.into_inner().map_err(write_error)?;
        out.flush().map_err(write_error)?;
        Ok(out)
    }
}
