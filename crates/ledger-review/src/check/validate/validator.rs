//! Collects the faults of one manifest. The rules are in the files beside this one.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ledger_core::{Digest, RelPath};
use ledger_fs::sys;
use serde_json::Value;

use crate::check::files::{items, parse_relative_path};

pub(super) fn is_nonblank_text(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.trim().is_empty())
}

pub(super) fn has_name_and_version(software: &Value) -> bool {
    is_nonblank_text(&software["name"]) && is_nonblank_text(&software["version"])
}

/// A SHA-256 in lower case.
pub(super) fn as_digest(value: &Value) -> Option<Digest> {
    value.as_str().filter(|text| !text.contains(char::is_uppercase))?.parse().ok()
}

pub(super) fn as_relative_path(value: &Value) -> Option<RelPath> {
    parse_relative_path(value.as_str()?).ok()
}

pub(super) fn is_nonempty_list_of(value: &Value, is_valid: impl Fn(&Value) -> bool) -> bool {
    !items(value).is_empty() && items(value).iter().all(is_valid)
}

/// A `key` may have dots, as in `run.status`. A `rule` continues the sentence that its subject starts.
pub(super) struct Validator<'a> {
    pub(super) manifest: &'a Value,
    /// Where the files are, as a real path. Without it, no file is checked.
    pub(super) root: Option<PathBuf>,
    pub(super) errors: Vec<String>,
}

impl<'a> Validator<'a> {
    /// Null if there is no such key.
    pub(super) fn get(&self, key: &str) -> &'a Value {
        key.split('.').fold(self.manifest, |value, key| &value[key])
    }

    pub(super) fn items(&self, key: &str) -> &'a [Value] {
        items(self.get(key))
    }

    pub(super) fn report(&mut self, subject: &str, rule: &str) {
        self.errors.push(format!("{subject} {rule}"));
    }

    /// Reports that the value of `key` breaks `rule`, unless it `is_valid`.
    pub(super) fn require(&mut self, key: &str, rule: &str, is_valid: impl Fn(&Value) -> bool) {
        if !is_valid(self.get(key)) {
            self.report(key, rule);
        }
    }

    pub(super) fn require_keys(&mut self, object: &Value, subject: &str, keys: &[&str]) {
        let missing: Vec<_> = keys.iter().copied().filter(|key| object.get(key).is_none()).collect();
        if !missing.is_empty() {
            self.report(subject, &format!("is missing the keys {}", missing.join(", ")));
        }
    }

    /// The paths in the array at `key`. They must be unique, and stay below the root.
    pub(super) fn require_paths(&mut self, key: &str) -> BTreeSet<RelPath> {
        self.collect_paths(key, |item| item)
    }

    /// Like [`require_paths`](Self::require_paths), for an array of objects that each have a `path`.
    pub(super) fn require_objects_with_paths(&mut self, key: &str) -> BTreeSet<RelPath> {
        self.collect_paths(key, |item| &item["path"])
    }

    fn collect_paths(&mut self, key: &str, path_of: fn(&Value) -> &Value) -> BTreeSet<RelPath> {
        self.require(key, "must be an array", Value::is_array);
        let mut paths = BTreeSet::new();
        for value in self.items(key).iter().map(path_of) {
            let Some(path) = as_relative_path(value) else {
                self.report(key, &format!("has {value}, which is not a relative path without `..`"));
                continue;
            };
            let is_new = paths.insert(path);
            if !is_new {
                self.report(key, &format!("has the duplicate path {value}"));
            }
        }
        paths
    }

    /// Checks that the file at `path` still has the `hash` that the manifest gives. An input that the run
    /// itself left unreadable has none.
    pub(super) fn require_file(&mut self, subject: &str, path: &Path, hash: &Value) {
        if let Some(root) = &self.root
            && let Some(expected) = as_digest(hash)
            && let Err(problem) = compare_file(root, path, expected)
        {
            self.report(subject, problem);
        }
    }
}

/// Links are followed, as long as the file is inside the root.
fn compare_file(root: &Path, path: &Path, expected: Digest) -> Result<(), &'static str> {
    let real = root.join(path).canonicalize().map_err(|_| "is missing")?;
    let inside =
        real.strip_prefix(root).ok().and_then(|inside| RelPath::new(inside.as_os_str().as_encoded_bytes()).ok());
    let inside = inside.ok_or("is outside the root")?;
    let (digest, _) = sys::examine(root, &inside, u64::MAX).map_err(|_| "is missing")?;
    if digest == expected { Ok(()) } else { Err("has changed: its hash does not match") }
}
