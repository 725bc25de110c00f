//! Mirage's state, to and from a [`Snapshot`].
//!
//! Each mount becomes a root of its own, so a nested mount's files are never taken for its parent's.
//! The metadata is the state without those files, and every other content is an attachment.

use ledger_core::{Node, RelPath, Result, Roots, Tree};
use serde_json::{Map, Value, json};

use super::state::{MOUNT_STATE_KEYS, REFERENCE_KEY, invalid_state, items, objects_at, rename_references};
use crate::snapshot::Snapshot;

/// In the metadata, this key of a mount names the root that has its files.
const ROOT_KEY: &str = "skledger_root";
const USUAL_FILE_MODE: u32 = 0o644;
/// A session with any other key crashes Mirage's loader.
const SESSION_KEYS: [&str; 6] = ["session_id", "cwd", "env", "created_at", "generation", "var_attrs"];

impl Snapshot {
    /// Splits Mirage's state into files and metadata. In `state`, bytes are `{"__file": "<their SHA-256>"}`.
    pub fn from_mirage(mut state: Value) -> Result<Self> {
        if !state["mounts"].as_array().is_some_and(|mounts| mounts.iter().all(|mount| mount["prefix"].is_string())) {
            return Err(invalid_state("`mounts` must be a list of objects, each with a `prefix`"));
        }
        let mut snapshot = Self::default();
        for mount in objects_at(&mut state, "/mounts") {
            let root = free_root_name(mount["prefix"].as_str().unwrap_or_default(), &snapshot.roots);
            let tree = take_files_of_mount(mount)?;
            mount.insert(ROOT_KEY.into(), root.clone().into());
            snapshot.roots.insert(root, tree);
        }
        // The references that are left become attachments, named for the part of the state that has them.
        if let Some(parts) = state.as_object_mut() {
            for (key, part) in parts {
                let group = if matches!(key.as_str(), "cache" | "jobs" | "history") { key } else { "other" };
                rename_references(part, &mut |digest| {
                    let name = format!("{group}/{}", snapshot.attachments.len());
                    snapshot.attachments.insert(name.clone(), digest.parse()?);
                    Ok(name)
                })?;
            }
        }
        snapshot.metadata = state;
        Ok(snapshot)
    }

    /// The state that [`from_mirage`](Self::from_mirage) was given. Any other snapshot gives a RAM
    /// mount for each root, a cache entry for each attachment, and its metadata's `sessions` and
    /// `fingerprints`. Links are left out, and names that are not UTF-8 are changed.
    pub fn to_mirage(&self) -> Result<Value> {
        let mut state = if self.came_from_mirage() { self.metadata.clone() } else { self.made_up_mirage_metadata() };
        rename_references(&mut state, &mut |name| match self.attachments.get(name) {
            Some(digest) => Ok(digest.to_string()),
            None => Err(invalid_state(format!("the attachment {name:?} is missing"))),
        })?;
        for mount in objects_at(&mut state, "/mounts") {
            let root = mount.shift_remove(ROOT_KEY).unwrap_or_default();
            let Some(tree) = root.as_str().and_then(|root| self.roots.get(root)) else {
                return Err(invalid_state(format!("no root {root}")));
            };
            for key in MOUNT_STATE_KEYS {
                if let Some(mount_state) = mount.get_mut(key)
                    && mount_state["files"].is_object()
                {
                    let prefix = if mount_state["type"] == "disk" { "" } else { "/" };
                    mount_state["files"] = references_to_files(tree, prefix).into();
                }
            }
        }
        Ok(state)
    }

    fn came_from_mirage(&self) -> bool {
        let mounts = items(&self.metadata["mounts"]);
        !mounts.is_empty() && mounts.iter().all(|mount| mount[ROOT_KEY].is_string())
    }

    /// The metadata that this snapshot would have if it had come from Mirage.
    fn made_up_mirage_metadata(&self) -> Value {
        let mounts: Vec<_> =
            self.roots.iter().enumerate().map(|(index, (root, tree))| ram_mount(index, root, tree)).collect();
        let mut sessions = self.metadata_items_with("sessions", "session_id");
        for session in sessions.iter_mut().filter_map(Value::as_object_mut) {
            session.retain(|key, _| SESSION_KEYS.contains(&key.as_str()));
        }
        let cache_entry = |name: &String| json!({"key": format!("/{name}"), "data": {REFERENCE_KEY: name}, "fingerprint": null, "ttl": null, "cached_at": 0});
        let cache_entries: Vec<_> = self.attachments.keys().map(cache_entry).collect();
        json!({
            "mounts": mounts,
            "sessions": sessions,
            "fingerprints": self.metadata_items_with("fingerprints", "path"),
            "cache": {"limit": 512 << 20, "max_drain_bytes": null, "entries": cache_entries},
            "skledger_metadata": self.metadata.to_string(),
        })
    }

    /// The items of the metadata's array `list` that have a text under `required_key`.
    fn metadata_items_with(&self, list: &str, required_key: &str) -> Vec<Value> {
        items(&self.metadata[list]).iter().filter(|item| item[required_key].is_string()).cloned().collect()
    }
}

/// The mount at `/` is `root`, and the one at `/data/raw/` is `data-raw`. A name that is taken gets a number.
fn free_root_name(prefix: &str, taken: &Roots) -> String {
    let plain = prefix.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
    let plain: String = plain.trim_matches(['-', '.', '_']).chars().take(50).collect();
    let plain = if plain.is_empty() { "root".into() } else { plain };
    let mut name = plain.clone();
    let mut number = 2;
    while taken.contains_key(&name) {
        name = format!("{plain}-{number}");
        number += 1;
    }
    name
}

/// A mount that is meant for both releases has its files twice. Both copies are emptied, and the first counts.
fn take_files_of_mount(mount: &mut Map<String, Value>) -> Result<Tree> {
    let mut first = None;
    for key in MOUNT_STATE_KEYS {
        if let Some(mount_state) = mount.get_mut(key) {
            let tree = take_files(mount_state)?;
            first.get_or_insert(tree);
        }
    }
    Ok(first.unwrap_or_default())
}

/// Empties `files`, and returns them with the folders of `dirs`.
fn take_files(mount_state: &mut Value) -> Result<Tree> {
    let relative = |path: &str| RelPath::new(path.strip_prefix('/').unwrap_or(path));
    let mut tree = Tree::new();
    for folder in items(&mount_state["dirs"]).iter().filter_map(Value::as_str).filter(|path| *path != "/") {
        tree.set(&relative(folder.trim_end_matches('/'))?, Some(Node::Dir { mode: Some(0o755) }));
    }
    let files = match mount_state.get_mut("files") {
        Some(Value::Object(files)) => std::mem::take(files),
        _ => Map::new(),
    };
    for (path, reference) in files {
        let Some(digest) = reference[REFERENCE_KEY].as_str() else {
            return Err(invalid_state(format!("the file {path:?} has no content")));
        };
        let mode = mount_state["attrs"][&path]["mode"].as_u64().map_or(USUAL_FILE_MODE, |mode| mode as u32 & 0o777);
        tree.set(&relative(&path)?, Some(Node::File { sha256: digest.parse()?, mode: Some(mode) }));
    }
    tree.with_folders()
}

/// A mount's `files`, with `prefix` before each path.
fn references_to_files(tree: &Tree, prefix: &str) -> Map<String, Value> {
    let mut files = Map::new();
    for (path, node) in tree.iter() {
        if let Some(digest) = node.digest() {
            files.insert(format!("{prefix}{}", path.to_lossy()), json!({REFERENCE_KEY: digest}));
        }
    }
    files
}

/// A mount for `root`, as the metadata has it: with folders and modes, and without files.
fn ram_mount(index: usize, root: &str, tree: &Tree) -> Value {
    let mut dirs = vec![String::from("/")];
    let mut attrs = Map::new();
    for (path, node) in tree.iter() {
        let absolute = format!("/{}", path.to_lossy());
        match node {
            Node::Dir { .. } => dirs.push(absolute),
            Node::File { mode: Some(mode), .. } if *mode != USUAL_FILE_MODE => {
                attrs.insert(absolute, json!({"mode": mode}));
            }
            Node::File { .. } | Node::Link { .. } => {}
        }
    }
    let mount_state = json!({"type": "ram", "files": {}, "dirs": dirs, "modified": {}, "attrs": attrs});
    json!({"index": index, "prefix": format!("/{root}/"), "mode": "write", "vfs_state": mount_state, ROOT_KEY: root})
}
