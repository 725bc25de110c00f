//! Lines of files, made fit for a page.

use skledger::printable;

/// A line without its end, and with nothing that could reorder or hide text.
pub(super) fn readable(line: &[u8]) -> String {
    let line = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
    line.split(|&byte| byte == b'\t').map(printable).collect::<Vec<_>>().join("\t")
}
