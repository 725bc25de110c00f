//! Content that a caller gives, read within a limit.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use ledger_fs::Store;
use ledger_fs::sys::input;

use crate::error::{Error, Result};

/// Where the content for a call comes from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Input {
    /// Memory.
    Bytes(Vec<u8>),
    /// A file or a pipe.
    File(PathBuf),
    /// This process's standard input.
    Stdin,
}

impl Input {
    /// The failure names the file.
    pub(crate) fn read(&self, limit: u64) -> Result<Vec<u8>> {
        self.read_unnamed(limit).map_err(|cause| Error::io(format!("read {}", self.name()), cause))
    }

    pub(crate) fn read_unnamed(&self, limit: u64) -> io::Result<Vec<u8>> {
        match self {
            Self::Bytes(bytes) => input::read_stream(bytes.as_slice(), limit),
            Self::File(path) => input::read_named_file(path, limit),
            Self::Stdin => input::read_stream(io::stdin().lock(), limit),
        }
    }

    pub(crate) fn read_json(&self) -> Result<serde_json::Value> {
        let name = self.name();
        let text = ledger_fs::decode_text(&self.read(input::SETTINGS_BYTES)?, &name)?;
        serde_json::from_str(&text).map_err(|cause| Error::invalid(format!("{name} is not JSON: {cause}")))
    }

    pub(crate) fn name(&self) -> String {
        match self {
            Self::Bytes(_) => "the content".into(),
            Self::File(path) => path.display().to_string(),
            Self::Stdin => "stdin".into(),
        }
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl From<&Path> for Input {
    fn from(path: &Path) -> Self {
        Self::File(path.into())
    }
}

/// The bytes are left out, because they may be a secret that is to be redacted.
impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Input").field(&self.name()).finish()
    }
}

/// How much content a call takes: `max_file_bytes`, or its default if that is more.
pub(crate) fn content_limit(store: &Store) -> u64 {
    const DEFAULT: u64 = 256 << 20;
    match store.config().size("max_file_bytes") {
        0 => u64::MAX,
        limit => limit.max(DEFAULT),
    }
}
