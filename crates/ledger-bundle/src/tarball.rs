//! Writes a tar whose bytes depend only on what is put in it.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Node, Result};
use ledger_fs::sys::path_from_bytes;
use tar::{EntryType, Header};

pub(crate) struct Tarball<W: Write>(tar::Builder<W>);

fn failed(cause: io::Error) -> Error {
    Error::backend("write the archive", cause)
}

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
        self.finish()?.finish().and_then(|mut out| out.flush()).map_err(failed)
    }
}

impl<W: Write + Send> Tarball<W> {
    pub(crate) fn new(out: W) -> Self {
        Self(tar::Builder::new(out))
    }

    pub(crate) fn add_bytes(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.0.append_data(&mut header(EntryType::Regular, 0o644, content.len() as u64), name, content).map_err(failed)
    }

    /// A file in mode 644. `holds` says in errors what it is.
    pub(crate) async fn add_blob(
        &mut self,
        name: &str,
        digest: Digest,
        holds: &str,
        blobs: &dyn BlobStore,
    ) -> Result<()> {
        self.add(name.as_bytes(), &Node::File { sha256: digest, mode: None }, holds, blobs).await
    }

    pub(crate) async fn add(&mut self, name: &[u8], node: &Node, holds: &str, blobs: &dyn BlobStore) -> Result<()> {
        let path = path_from_bytes(name);
        let (digest, mode) = match node {
            Node::File { sha256, mode } => (sha256, mode.unwrap_or(0o644)),
            Node::Dir { mode } => {
                let mut header = header(EntryType::Directory, mode.unwrap_or(0o755), 0);
                return self.0.append_data(&mut header, path, io::empty()).map_err(failed);
            }
            Node::Link { target } => {
                let mut header = header(EntryType::Symlink, 0o777, 0);
                return self.0.append_link(&mut header, path, path_from_bytes(target)).map_err(failed);
            }
        };
        // The size comes first in a tar, and no content may have to fit in memory.
        let mut size = 0;
        let mut measure = |piece: &[u8]| {
            size += piece.len() as u64;
            Ok(())
        };
        blobs.read_into(digest, holds, &mut measure).await?;
        self.0.append_data(&mut header(EntryType::Regular, mode, size), path, io::empty()).map_err(failed)?;
        let out = self.0.get_mut();
        blobs.read_into(digest, holds, &mut |piece| out.write_all(piece).map_err(failed)).await?;
        out.write_all(&[0; 512][..(size.next_multiple_of(512) - size) as usize]).map_err(failed)
    }

    pub(crate) fn finish(self) -> Result<W> {
        self.0.into_inner().and_then(|mut out| out.flush().map(|()| out)).map_err(failed)
    }
}
