//! Finds the parts of Mirage's state.

use ledger_core::{Error, Result};
use serde_json::{Map, Value};

/// An object that has only this key is a *reference*: it stands for the bytes that its value names.
pub(super) const REFERENCE_KEY: &str = "__file";
/// A mount keeps its files under one of these keys, depending on the release of Mirage.
pub(super) const MOUNT_STATE_KEYS: [&str; 2] = ["vfs_state", "resource_state"];

pub(super) fn invalid_state(why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("invalid Mirage state: {why}"))
}

/// Gives every reference in `value` the name that `rename` returns for its present one.
pub(super) fn rename_references(value: &mut Value, rename: &mut impl FnMut(&str) -> Result<String>) -> Result<()> {
    match value {
        Value::Object(fields) if fields.len() == 1 && fields.contains_key(REFERENCE_KEY) => {
            let name = &mut fields[REFERENCE_KEY];
            let old_name = name.as_str().ok_or_else(|| invalid_state(format!("{name} is no member's name")))?;
            *name = rename(old_name)?.into();
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                rename_references(field, rename)?;
            }
        }
        Value::Array(items) => {
            for item in items {
                rename_references(item, rename)?;
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
    }
    Ok(())
}

/// The items of `value`, or none if it is no array.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The objects in the array at this JSON pointer, if there is one.
pub(super) fn objects_at<'a>(state: &'a mut Value, pointer: &str) -> Vec<&'a mut Map<String, Value>> {
    match state.pointer_mut(pointer) {
        Some(Value::Array(items)) => items.iter_mut().filter_map(Value::as_object_mut).collect(),
        _ => Vec::new(),
    }
}
