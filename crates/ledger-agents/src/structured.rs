//! Reads an agent's settings, whether they are JSON, YAML or TOML.

use std::path::Path;

use ledger_fs::sys::input;
use serde_json::Value;

/// Null if there is no such file. The error is one line, which does not quote the file.
pub(crate) fn read(file: &Path) -> Result<Value, String> {
    let bytes = match input::read_file(file, input::SETTINGS_BYTES) {
        Ok(bytes) => bytes,
        Err(_) if !file.exists() => return Ok(Value::Null),
        Err(cause) => return Err(cause.to_string()),
    };
    let text = ledger_fs::decode_text(&bytes, "it").map_err(|cause| cause.to_string())?;
    let parsed = match file.extension().and_then(|extension| extension.to_str()) {
        Some("yaml") => serde_saphyr::from_str(&text).map_err(|cause| cause.to_string()),
        Some("toml") => toml_edit::de::from_str(&text).map_err(|cause| cause.message().to_owned()),
        _ => jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|cause| cause.to_string()),
    };
    parsed.map_err(|cause| cause.lines().next().unwrap_or_default().into())
}
