//! Text files as editors save them.

use encoding_rs::{Encoding, UTF_8};
use ledger_core::{Error, Result};

/// Decodes UTF-8, or the UTF-16 that a byte-order mark announces. `name` is for the error.
///
/// Without a mark, a zero byte is refused: UTF-16 would otherwise pass for UTF-8, and be misread.
///
/// ```
/// use ledger_fs::decode_text;
///
/// assert_eq!(decode_text(b"\xff\xfeh\0i\0", "notes.txt")?, "hi");
/// assert!(decode_text(b"h\0i\0", "notes.txt").is_err());
/// # Ok::<(), ledger_core::Error>(())
/// ```
pub fn decode_text(bytes: &[u8], name: &str) -> Result<String> {
    if Encoding::for_bom(bytes).is_none() && bytes.contains(&0) {
        return Err(Error::Invalid(format!(
            "{name} has zero bytes, so it is damaged or is UTF-16 without a byte-order mark; save the file as UTF-8"
        )));
    }
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if !is_malformed {
        return Ok(text.into_owned());
    }
    if encoding != UTF_8 {
        return Err(Error::Invalid(format!("{name} is cut-off or invalid UTF-16")));
    }
    let valid = &bytes[..Encoding::utf8_valid_up_to(bytes)];
    let line = 1 + memchr::memchr_iter(b'\n', valid).count();
    Err(Error::Invalid(format!("line {line} of {name} is not UTF-8; save the file as UTF-8")))
}

/// Whether `bytes` start with the byte-order mark of UTF-16.
pub(crate) fn is_marked_as_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}
