//! A hook must stay silent, so what goes wrong in one waits in a file for the next `status`.

use std::path::{Path, PathBuf};

use ledger_core::Digest;
use ledger_fs::sys::{self, input};

const MOST_BYTES_OF_WARNINGS: usize = 64 << 10;

/// The files in which one store's hooks leave their warnings.
#[derive(Clone)]
pub(crate) struct HookWarnings {
    /// Holds the latest fault.
    in_store: PathBuf,
    /// Holds it if the store itself is what is broken.
    spare: Option<PathBuf>,
    /// Holds a line for each other warning, such as that a credential was recorded.
    others: PathBuf,
}

impl HookWarnings {
    pub(crate) fn new(store: &Path, spare_folder: Option<&Path>) -> Self {
        let store = store.canonicalize().unwrap_or_else(|_| store.into());
        let spare_name = format!("skledger/hook-{}.txt", Digest::of(store.as_os_str().as_encoded_bytes()).short());
        Self {
            in_store: store.join("hook-warning.txt"),
            spare: spare_folder.map(|folder| folder.join(spare_name)),
            others: store.join("cache/token-warnings.txt"),
        }
    }

    /// Replaces the fault before it. If that fails too, there is nobody left to tell.
    pub(crate) fn leave_fault(&self, warning: &str) {
        if sys::overwrite(&self.in_store, warning.as_bytes()).is_err()
            && let Some(spare) = &self.spare
            && sys::create_folders(&spare.with_file_name("")).is_ok()
        {
            let _ = sys::overwrite(spare, warning.as_bytes());
        }
    }

    /// Each of these counts, so they pile up. One that every scan gives is kept once.
    pub(crate) fn leave_warning(&self, warning: &str) {
        let earlier = input::read_file(&self.others, input::SETTINGS_BYTES).unwrap_or_default();
        let is_new = earlier.split(|&byte| byte == b'\n').all(|line| line != warning.as_bytes());
        if is_new && earlier.len() < MOST_BYTES_OF_WARNINGS {
            let _ = sys::overwrite(&self.others, &[&earlier, warning.as_bytes(), b"\n"].concat());
        }
    }

    /// Each warning is given once.
    pub(crate) fn take(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for file in [Some(&self.in_store), self.spare.as_ref()].into_iter().flatten() {
            match take_text(file) {
                Some(text) if text.is_empty() => {
                    warnings.push("a hook could not record; the disk may have been full".into());
                }
                Some(text) => warnings.push(text),
                None => {}
            }
        }
        warnings.dedup();
        warnings.extend(take_text(&self.others).unwrap_or_default().lines().map(String::from));
        warnings
    }
}

/// Reads a file and removes it.
fn take_text(file: &Path) -> Option<String> {
    let text = String::from_utf8(input::read_file(file, input::SETTINGS_BYTES).ok()?).ok()?;
    let _ = std::fs::remove_file(file);
    Some(text)
}
