//! Keeps the words that people read the same as those in JSON.

/// Implements `Display` for enums that serialize as plain strings.
macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(serde_json::json!(self).as_str().unwrap_or_default())
            }
        }
    )*};
}

pub(crate) use display_as_in_json;
