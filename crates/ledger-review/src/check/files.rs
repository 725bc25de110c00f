//! The paths and the JSON files that people give to a check.

use std::path::Path;

use ledger_core::{Digest, Error, RelPath, Result};
use ledger_fs::decode_text;
use ledger_fs::sys::{input, path_in};
use serde_json::Value;

/// The most that a contract or a manifest may hold.
const MOST_JSON_BYTES: u64 = 64 << 20;

/// `text` without `.` and empty segments. It must be relative and have no `..`.
pub(super) fn parse_relative_path(text: &str) -> Result<RelPath> {
    let segments: Vec<_> = text.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    if text.starts_with('/') || segments.is_empty() {
        // This fails, with an error that quotes the path as it was given.
        return RelPath::new(text);
    }
    RelPath::new(segments.join("/"))
}

/// Whether `path` below `root` is a link, or has one among its folders.
pub(super) fn involves_a_link(root: &Path, path: &RelPath) -> bool {
    path.ancestors().chain([path.clone()]).any(|part| path_in(root, &part).is_symlink())
}

/// The JSON in a file, and the digest of the file.
pub(super) fn read_json(path: &Path) -> Result<(Value, Digest)> {
    let name = path.display().to_string();
    let bytes =
        input::read_named_file(path, MOST_JSON_BYTES).map_err(|cause| Error::backend(format!("read {name}"), cause))?;
    let text = decode_text(&bytes, &name)?;
    let json = serde_json::from_str(&text).map_err(|cause| Error::Invalid(format!("{name} is not JSON: {cause}")))?;
    Ok((json, Digest::of(bytes)))
}

/// The items of `value`, or none if it is no array.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
