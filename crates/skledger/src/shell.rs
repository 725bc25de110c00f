//! Words and commands that can be pasted into a shell.

use std::ffi::OsStr;
use std::path::Path;

use ledger_agents::stored_word;
use ledger_core::printable;

/// How a suggested command starts, so that it uses the same store as the running one.
#[derive(Clone, Debug)]
pub struct CommandPrefix(String);

impl CommandPrefix {
    /// `store` is what `--store` was given, if anything.
    pub fn new(store: Option<&Path>) -> Self {
        match store {
            Some(store) => Self(format!("skledger --store {}", folder_word(store))),
            None => Self("skledger".into()),
        }
    }

    /// A command line to suggest. Each argument that is not fixed text goes through [`shell_word`].
    pub fn command(&self, arguments: &str) -> String {
        format!("{} {arguments}", self.0)
    }

    /// `text` with the store added to each `skledger …` in backticks that does not name it yet.
    pub fn add_store_flag(&self, text: &str) -> String {
        let whole = format!("`{} ", self.0);
        let parts: Vec<_> = text.split(&whole).map(|part| part.replace("`skledger ", &whole)).collect();
        parts.join(&whole)
    }
}

/// Any bytes as one word of a printed command. The word itself is printable and on one line.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let bytes = word.as_ref().as_encoded_bytes();
    let text = printable(bytes);
    if text.as_bytes() == bytes {
        return stored_word(&text);
    }
    // `$(…)` drops the newlines at its end. Only they need `$'…'`, which old shells lack.
    if let Some(start) = bytes.strip_suffix(b"\n") {
        return shell_word(ledger_fs::sys::path_from_bytes(start)) + r"$'\n'";
    }
    let mut format = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b"/._: ".contains(&byte) {
            format.push(byte.into());
        } else {
            format += &format!("\\{byte:03o}");
        }
    }
    format!("\"$(printf '{format}')\"")
}

/// Like [`shell_word`], spelled so that every shell reads it and no command takes it for a flag.
pub(crate) fn folder_word(folder: &Path) -> String {
    let mut folder = folder.to_owned();
    if folder.as_os_str().as_encoded_bytes().starts_with(b"-") {
        folder = Path::new(".").join(folder);
    }
    if folder.as_os_str().as_encoded_bytes().ends_with(b"\n") {
        folder.push("");
    }
    shell_word(folder)
}

/// Like [`shell_word`], for a command's last argument, which must not be taken for a flag.
pub fn last_word(word: &str) -> String {
    if word.starts_with('-') { format!("-- {}", shell_word(word)) } else { shell_word(word) }
}
