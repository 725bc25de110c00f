//! Keys in files: this host's own, a publisher's, and the list of publishers.

use std::path::{Path, PathBuf};

use ledger_fs::sys::{self, input};
use ledger_fs::{Store, decode_text};
use ledger_sign::{AllowedSigners, SigningKey};

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::wording::shown_path;

const LARGEST_KEY_FILE: u64 = 1 << 20;

/// An SSH private key that signs releases. Its `Debug` shows only the fingerprint.
#[derive(Clone, Debug)]
pub struct ReleaseKey(SigningKey);

impl ReleaseKey {
    /// Reads a file such as `~/.ssh/id_ed25519`. Ed25519, ECDSA and RSA keys work.
    pub fn read(file: &Path) -> Result<Self> {
        read_key(file).map(Self)
    }

    /// Whether it has to be [unlocked](Self::unlock) before it signs.
    pub fn has_passphrase(&self) -> bool {
        self.0.has_passphrase()
    }

    /// The key without its passphrase. This takes a moment, on purpose.
    pub fn unlock(&self, passphrase: &str) -> Result<Self> {
        Ok(Self(self.0.unlock(passphrase)?))
    }

    pub(crate) fn unlocked(&self) -> Result<SigningKey> {
        if self.has_passphrase() {
            return Err(Error::usage("the key has a passphrase, and is not unlocked"));
        }
        Ok(self.0.clone())
    }
}

fn read_text(file: &Path, limit: u64) -> Result<String> {
    let name = shown_path(file);
    let bytes = input::read_named_file(file, limit).map_err(|cause| Error::io(format!("read {name}"), cause))?;
    Ok(decode_text(&bytes, &name)?.to_string())
}

fn read_key(file: &Path) -> Result<SigningKey> {
    SigningKey::parse(&read_text(file, LARGEST_KEY_FILE)?)
        .map_err(|cause| Error::from(cause).prefixed_with(&shown_path(file)))
}

/// Nobody is there to type a passphrase when the watcher syncs.
pub(crate) fn read_host_key(file: &Path) -> Result<SigningKey> {
    let key = read_key(file)?;
    if key.has_passphrase() {
        return Err(Error::invalid(format!("{}: a host's key must have no passphrase", shown_path(file))));
    }
    Ok(key)
}

/// The key with which this machine signs its head. If the store has none yet, it gets `given` or a new one.
pub(crate) fn host_key(store: &Store, given: Option<&SigningKey>) -> Result<SigningKey> {
    let file = store.host_key_file();
    let _lock = store.lock("host-key")?;
    if file.symlink_metadata().is_err() {
        let key = given.cloned().map_or_else(SigningKey::generate, Ok)?;
        sys::replace_private_file(&file, key.to_text()?.as_bytes())?;
        return Ok(key);
    }
    let hint = "put back a copy of it; if you remove it, a new key is made, which other hosts report until an operator accepts that";
    let key = read_host_key(&file).map_err(|error| error.with_hint(hint))?;
    if given.is_some_and(|given| given.public() != key.public()) {
        return Err(Error::invalid(format!("this store has another key already, in {}", shown_path(&file)))
            .with_hint("only a new store can take a key and go on with its stream; name one with --store DIR"));
    }
    Ok(key)
}

impl Skledger {
    /// `None` if `remote.publishers` is not set. If its file cannot be read, nobody is obeyed.
    pub(crate) fn publishers(&self, store: &Store) -> Result<Option<AllowedSigners>> {
        let Some(written) = store.config().text("remote.publishers") else { return Ok(None) };
        let file: PathBuf = match (written.strip_prefix("~/"), self.machine.home()) {
            (Some(rest), Some(home)) => home.join(rest),
            // The working folder may be anybody's.
            _ => store.path().join(written),
        };
        let parse = |text: String| {
            AllowedSigners::parse(&text).map_err(|cause| Error::from(cause).prefixed_with(&shown_path(&file)))
        };
        let signers = read_text(&file, input::SETTINGS_BYTES).and_then(parse);
        signers.map(Some).map_err(|error| error.prefixed_with("remote.publishers cannot be used"))
    }
}
