//! A hook must stay silent, so what goes wrong in one waits here for the next `status`.

use std::path::{Path, PathBuf};

use ledger_core::Digest;
use ledger_fs::sys::input;

use crate::discover::agent_home;

const TOKEN_WARNINGS: &str = "cache/token-warnings.txt";

/// The store itself may be what is broken, so there is a second place.
fn places(store: &Path) -> [PathBuf; 2] {
    let name = format!("hook-{}.txt", Digest::of(store.as_os_str().as_encoded_bytes()).short());
    [store.join("hook-warning.txt"), agent_home("XDG_CACHE_HOME", ".cache").join("skledger").join(name)]
}

pub(super) fn leave(store: &Path, warning: &str) {
    let [inside, outside] = places(store);
    if ledger_fs::sys::overwrite(&inside, warning.as_bytes()).is_err() {
        let _ = ledger_fs::sys::create_folders(&outside.with_file_name(""))
            .and_then(|()| ledger_fs::sys::overwrite(&outside, warning.as_bytes()));
    }
}

/// Each of these counts, so they pile up, where the latest fault replaces the one before.
pub(super) fn leave_token_warning(store: &Path, warning: &str) {
    const MOST_BYTES: usize = 64 << 10;
    let path = store.join(TOKEN_WARNINGS);
    let earlier = input::read_file(&path, input::SETTINGS_BYTES).unwrap_or_default();
    if earlier.len() < MOST_BYTES {
        let _ = ledger_fs::sys::overwrite(&path, &[&earlier, warning.as_bytes(), b"\n"].concat());
    }
}

/// Each warning is given once.
pub(crate) fn take(store: &Path) -> Vec<String> {
    let read = |path: PathBuf| {
        let text = String::from_utf8(input::read_file(&path, input::SETTINGS_BYTES).ok()?).ok()?;
        let _ = std::fs::remove_file(path);
        Some(if text.is_empty() { "a hook could not record; the disk may have been full".into() } else { text })
    };
    let mut warnings: Vec<_> = places(store).into_iter().filter_map(read).collect();
    warnings.dedup();
    warnings.extend(read(store.join(TOKEN_WARNINGS)).iter().flat_map(|text| text.lines()).map(String::from));
    warnings
}
