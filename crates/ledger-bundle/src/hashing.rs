//! A writer that hashes what passes through it.

use std::io::{self, Write};

use ledger_core::{Digest, Hasher};

pub(crate) struct HashingWriter<W> {
    out: W,
    hasher: Hasher,
}

impl<W> HashingWriter<W> {
    pub(crate) fn new(out: W) -> Self {
        Self { out, hasher: Hasher::default() }
    }

    /// The inner writer, and the digest of all that was written.
    pub(crate) fn finish(self) -> (W, Digest) {
        (self.out, self.hasher.finish())
    }
}

impl<W: Write> Write for HashingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
