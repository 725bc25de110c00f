//! A value from the cache that is parsed when it is first looked at.
//!
//! Deleted skills and refs pile up over the years, and a hook looks at none of them.

use std::ops::Deref;
use std::sync::OnceLock;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Debug)]
pub(crate) struct Lazy<T> {
    /// Empty if the value did not come from the cache.
    json: Bytes,
    value: OnceLock<Box<T>>,
}

impl<T: Serialize> Lazy<T> {
    /// `json` is what [`Lazy::to_json`] gave, and the cache has checked it.
    pub(crate) fn from_json(json: Bytes) -> Self {
        Self { json, value: OnceLock::new() }
    }

    pub(crate) fn to_json(&self) -> Bytes {
        if self.json.is_empty() {
            serde_json::to_vec(&self.value.get()).unwrap_or_default().into()
        } else {
            self.json.clone()
        }
    }
}

impl<T> From<T> for Lazy<T> {
    fn from(value: T) -> Self {
        Self { json: Bytes::new(), value: Box::new(value).into() }
    }
}

impl<T: DeserializeOwned + Default> Deref for Lazy<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.get_or_init(|| serde_json::from_slice(&self.json).unwrap_or_default())
    }
}

impl<T: DeserializeOwned + Default + PartialEq> PartialEq for Lazy<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}
