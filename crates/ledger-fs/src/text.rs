//! Text files as editors save them.

use ledger_core::{Error, Result};

/// Decodes UTF-8 or UTF-16, with or without a byte order mark. `name` is for the error.
pub fn decode_text(bytes: &[u8], name: &str) -> Result<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, rest) = bytes.as_chunks();
        let text = String::from_utf16(&pairs.iter().map(|pair| unit(*pair)).collect::<Vec<_>>()).ok();
        text.filter(|_| rest.is_empty()).ok_or_else(|| Error::Invalid(format!("{name} is cut-off or invalid UTF-16")))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [1..=127, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0, 1..=127, ..] => utf16(bytes, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.into()).map_err(|bad| {
            let line = 1 + memchr::memchr_iter(b'\n', &rest[..bad.utf8_error().valid_up_to()]).count();
            Error::Invalid(format!("line {line} of {name} is not UTF-8; save the file as UTF-8"))
        }),
    }
}
