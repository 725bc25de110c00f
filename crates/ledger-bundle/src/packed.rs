//! A bundle as an archive, on its way to or from a store.

use std::fs::File;
use std::io::{self, Read, Seek, Write};

use futures::{StreamExt, TryStreamExt};
use ledger_core::backend::ByteStream;
use ledger_core::{Digest, Error, Result};
use ledger_fs::Archive;

use crate::bundle::{Bundle, LIMITS, MOST_BYTES};
use crate::hashing::HashingWriter;
use crate::spec::InvalidSubAgents;

/// A plain tar is larger than what it holds, by its headers and padding.
const MOST_PACKED_BYTES: u64 = MOST_BYTES + (32 << 20);
const PIECE_BYTES: u64 = 256 << 10;

/// A packed bundle in a temporary file that has no name.
pub(crate) struct Packed {
    file: File,
    pub(crate) digest: Digest,
}

fn temporary_file_error(cause: io::Error) -> Error {
    Error::backend("keep a bundle in a temporary file", cause)
}

impl Packed {
    pub(crate) async fn of(bundle: &Bundle) -> Result<Self> {
        let file = tempfile::tempfile().map_err(temporary_file_error)?;
        let digest = bundle.pack(&file).await?;
        Ok(Self { file, digest })
    }

    /// Checks the content against `expected`, if that is known. `name` is for errors.
    pub(crate) async fn download(mut content: ByteStream, expected: Option<Digest>, name: &str) -> Result<Self> {
        let mut out = HashingWriter::new(tempfile::tempfile().map_err(temporary_file_error)?);
        let mut size = 0;
        while let Some(piece) = content.try_next().await? {
            size += piece.len() as u64;
            if size > MOST_PACKED_BYTES {
                let limit = MOST_BYTES >> 20;
                return Err(Error::Invalid(format!("{name} is refused: it is over the limit of {limit} MiB")));
            }
            out.write_all(&piece).map_err(temporary_file_error)?;
        }
        let (file, digest) = out.finish();
        if let Some(expected) = expected
            && expected != digest
        {
            return Err(Error::CorruptBlob { digest: expected, path: name.into() });
        }
        Ok(Self { file, digest })
    }

    fn open_at_start(&self) -> Result<File> {
        let mut file = self.file.try_clone().map_err(temporary_file_error)?;
        file.rewind().map_err(temporary_file_error)?;
        Ok(file)
    }

    pub(crate) fn stream(&self) -> Result<ByteStream> {
        let file = self.open_at_start()?;
        let pieces = std::iter::from_fn(move || {
            let mut piece = Vec::new();
            match (&file).take(PIECE_BYTES).read_to_end(&mut piece) {
                Ok(0) => None,
                Ok(_) => Some(Ok(piece.into())),
                Err(cause) => Some(Err(temporary_file_error(cause))),
            }
        });
        Ok(futures::stream::iter(pieces).boxed())
    }

    /// `name` is for errors.
    pub(crate) fn unpack(&self, name: &str, invalid_sub_agents: InvalidSubAgents) -> Result<Bundle> {
        Bundle::of(Archive::read(&self.open_at_start()?, name, LIMITS)?, invalid_sub_agents)
    }
}
