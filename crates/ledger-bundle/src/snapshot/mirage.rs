//! Mirage's state, to and from a [`Snapshot`], and its tar.
//!
//! Each mount becomes a root of its own, so a nested mount's files are never taken for its parent's.
//! The metadata is the state without those files, and every other content is an attachment.

use std::collections::BTreeMap;
use std::io::Write;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Node, RelPath, Result, Tree};
use ledger_fs::Archive;
use serde_json::{Map, Value, json};

use super::Snapshot;
use super::file::MANIFEST;
use crate::tarball::Tarball;

const NEWEST: u64 = 5;
/// The only key of an object that stands for some bytes.
const BYTES: &str = "__file";
/// In the metadata, this key of a mount names the root that has its files.
const ROOT: &str = "skledger_root";
const BLANK: &str = "<REDACTED>";
const STATES: [&str; 2] = ["vfs_state", "resource_state"];

fn invalid(why: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("invalid Mirage state: {why}"))
}

/// Renames every reference to bytes in `value`.
fn rename_references(value: &mut Value, rename: &mut impl FnMut(&str) -> Result<String>) -> Result<()> {
    match value {
        Value::Object(object) if object.len() == 1 && object.contains_key(BYTES) => {
            let name =
                object[BYTES].as_str().ok_or_else(|| invalid(format!("{} is no member's name", object[BYTES])))?;
            object[BYTES] = rename(name)?.into();
            Ok(())
        }
        Value::Object(object) => object.values_mut().try_for_each(|value| rename_references(value, rename)),
        Value::Array(items) => items.iter_mut().try_for_each(|value| rename_references(value, rename)),
        _ => Ok(()),
    }
}

fn objects<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Map<String, Value>> + use<'a> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

fn fill(object: &mut Map<String, Value>, defaults: Value) {
    for (key, value) in defaults.as_object().into_iter().flatten() {
        object.entry(key).or_insert(value.clone());
    }
}

pub(super) fn read(mut state: Value, archive: &Archive) -> Result<Snapshot> {
    match state.get("version").map_or(Some(2), Value::as_u64) {
        Some(2..=NEWEST) => {}
        Some(found @ 6..) => return Err(Error::NewerFormat { what: "the Mirage tar".into(), found, known: NEWEST }),
        _ => return Err(invalid(format!("version {} is not one of 2 to {NEWEST}", state["version"]))),
    }
    rename_references(&mut state, &mut |name| {
        let digest = archive.tree().get(&RelPath::new(name)?).and_then(Node::digest);
        Ok(digest.ok_or_else(|| invalid(format!("the member {name:?} is missing")))?.to_string())
    })?;
    Snapshot::from_mirage(state)
}

/// `/` is `root`, and `/data/raw/` is `data-raw`.
fn root_name(prefix: &str, taken: &ledger_core::Roots) -> String {
    let plain = prefix.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
    let plain: String = plain.trim_matches(['-', '.', '_']).chars().take(50).collect();
    let plain = if plain.is_empty() { "root".into() } else { plain };
    let numbered = (2..).map(|number| format!("{plain}-{number}"));
    [plain.clone()].into_iter().chain(numbered).find(|name| !taken.contains_key(name)).unwrap_or_default()
}

/// Empties `files`, and returns them with the folders of `dirs`.
fn take_files(state: &mut Value) -> Result<Tree> {
    let (mut tree, path_of) = (Tree::new(), |key: &str| RelPath::new(key.strip_prefix('/').unwrap_or(key)));
    for folder in state["dirs"].as_array().into_iter().flatten().filter_map(Value::as_str).filter(|key| *key != "/") {
        tree.set(&path_of(folder.trim_end_matches('/'))?, Some(Node::Dir { mode: Some(0o755) }));
    }
    for (key, content) in state.get_mut("files").and_then(Value::as_object_mut).map(std::mem::take).unwrap_or_default()
    {
        let digest = content[BYTES].as_str().ok_or_else(|| invalid(format!("the file {key:?} has no content")))?;
        let mode = state["attrs"][&key]["mode"].as_u64().map_or(0o644, |mode| mode as u32 & 0o777);
        tree.set(&path_of(&key)?, Some(Node::File { sha256: digest.parse()?, mode: Some(mode) }));
    }
    tree.with_folders()
}

fn files_of(tree: &Tree, start: &str) -> Value {
    let file =
        |(path, node): (&RelPath, &Node)| Some((format!("{start}{}", path.to_lossy()), json!({BYTES: node.digest()?})));
    tree.iter().filter_map(file).collect::<Map<_, _>>().into()
}

impl Snapshot {
    /// Splits Mirage's state into files and metadata. In `state`, bytes are `{"__file": "<their SHA-256>"}`.
    pub fn from_mirage(mut state: Value) -> Result<Self> {
        let mut snapshot = Self::default();
        if !state["mounts"].as_array().is_some_and(|mounts| mounts.iter().all(|mount| mount["prefix"].is_string())) {
            return Err(invalid("`mounts` must be a list of objects, each with a `prefix`"));
        }
        for mount in objects(&mut state, "mounts") {
            let (name, mut tree) = (root_name(mount["prefix"].as_str().unwrap_or_default(), &snapshot.roots), None);
            for key in STATES {
                let files = mount.get_mut(key).map(take_files).transpose()?;
                tree = tree.or(files);
            }
            mount.insert(ROOT.into(), name.clone().into());
            snapshot.roots.insert(name, tree.unwrap_or_default());
        }
        for (key, value) in state.as_object_mut().into_iter().flatten() {
            let group = ["cache", "jobs", "history"].into_iter().find(|group| group == key).unwrap_or("other");
            rename_references(value, &mut |digest| {
                let name = format!("{group}/{}", snapshot.attachments.len());
                snapshot.attachments.insert(name.clone(), digest.parse()?);
                Ok(name)
            })?;
        }
        Ok(Self { metadata: state, ..snapshot })
    }

    fn came_from_mirage(&self) -> bool {
        self.metadata["mounts"]
            .as_array()
            .is_some_and(|mounts| !mounts.is_empty() && mounts.iter().all(|mount| mount[ROOT].is_string()))
    }

    /// The state that [`from_mirage`](Self::from_mirage) was given. Any other snapshot gives a RAM
    /// mount for each root, a cache entry for each attachment, and its metadata's `sessions` and
    /// `fingerprints`. Links are left out, and names that are not UTF-8 are changed.
    pub fn to_mirage(&self) -> Result<Value> {
        let mut state = if self.came_from_mirage() { self.metadata.clone() } else { self.as_if_from_mirage() };
        rename_references(&mut state, &mut |name| {
            Ok(self
                .attachments
                .get(name)
                .ok_or_else(|| invalid(format!("the attachment {name:?} is missing")))?
                .to_string())
        })?;
        for mount in objects(&mut state, "mounts") {
            let root = mount.shift_remove(ROOT).unwrap_or_default();
            let tree = root
                .as_str()
                .and_then(|root| self.roots.get(root))
                .ok_or_else(|| invalid(format!("no root {root}")))?;
            for (_, own) in
                mount.iter_mut().filter(|(key, own)| STATES.contains(&key.as_str()) && own["files"].is_object())
            {
                own["files"] = files_of(tree, if own["type"] == "disk" { "" } else { "/" });
            }
        }
        Ok(state)
    }

    fn as_if_from_mirage(&self) -> Value {
        let mount = |(index, (root, tree)): (usize, (&String, &Tree))| {
            let folders =
                tree.iter().filter(|(_, node)| node.is_dir()).map(|(path, _)| format!("/{}", path.to_lossy()));
            let dirs: Vec<_> = ["/".into()].into_iter().chain(folders).collect();
            let unusual = tree
                .iter()
                .filter(|(_, node)| node.digest().is_some() && node.mode().is_some_and(|mode| mode != 0o644));
            let attrs: Map<_, _> =
                unusual.map(|(path, node)| (format!("/{}", path.to_lossy()), json!({"mode": node.mode()}))).collect();
            let state = json!({"type": "ram", "files": {}, "dirs": dirs, "modified": {}, "attrs": attrs});
            json!({"index": index, "prefix": format!("/{root}/"), "mode": "write", "vfs_state": state, ROOT: root})
        };
        let cached = |name: &String| json!({"key": format!("/{name}"), "data": {BYTES: name}, "fingerprint": null, "ttl": null, "cached_at": 0});
        let listed = |key: &str, needed: &str| -> Vec<_> {
            self.metadata[key]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|item| item[needed].is_string())
                .cloned()
                .collect()
        };
        let mut sessions = listed("sessions", "session_id");
        for session in sessions.iter_mut().filter_map(Value::as_object_mut) {
            // Any other key crashes Mirage's loader.
            session.retain(|key, _| {
                ["session_id", "cwd", "env", "created_at", "generation", "var_attrs"].contains(&&**key)
            });
        }
        json!({
            "mounts": self.roots.iter().enumerate().map(mount).collect::<Vec<_>>(),
            "sessions": sessions,
            "fingerprints": listed("fingerprints", "path"),
            "cache": {"limit": 512 << 20, "max_drain_bytes": null, "entries": self.attachments.keys().map(cached).collect::<Vec<_>>()},
            "skledger_metadata": self.metadata.to_string(),
        })
    }

    /// Writes a plain tar that `mirage-ai` 0.0.3 and 0.0.7 both load. Returns the paths that Mirage
    /// cannot hold as they are.
    pub async fn export_mirage(&self, blobs: &dyn BlobStore, out: impl Write + Send) -> Result<Vec<RelPath>> {
        let mut state = self.to_mirage()?;
        objects(&mut state, "mounts").try_for_each(suit_both_releases)?;
        for entry in state.get_mut("cache").into_iter().flat_map(|cache| objects(cache, "entries")) {
            if let Some(digest) =
                entry.get("data").and_then(|data| data[BYTES].as_str()).filter(|_| !entry.contains_key("size"))
            {
                let size = blobs.get_bytes(&digest.parse()?, "an attachment").await?.len();
                entry.insert("size".into(), size.into());
            }
        }
        if let Some(top) = state.as_object_mut() {
            top.insert("version".into(), NEWEST.into());
            let defaults = json!({
                "write": "unconditional", "mirage_version": "unknown", "default_session_id": "default",
                "default_agent_id": "default", "current_agent_id": "default", "history": null, "jobs": [], "live_only_mounts": [],
            });
            fill(top, defaults);
        }
        let (mut members, contents) = (BTreeMap::<String, Digest>::new(), self.contents());
        rename_references(&mut state, &mut |digest| {
            let name = format!("blobs/{digest}.bin");
            members.insert(name.clone(), digest.parse()?);
            Ok(name)
        })?;
        let mut tarball = Tarball::new(out);
        tarball.add_bytes(MANIFEST, format!("{state:#}").as_bytes())?;
        for (name, digest) in members {
            tarball.add_blob(&name, digest, contents.get(&digest).unwrap_or(&name), blobs).await?;
        }
        tarball.finish()?;
        let is_changed = |(path, node): &(&RelPath, &Node)| node.is_link() || str::from_utf8(path.as_bytes()).is_err();
        Ok(self.roots.values().flat_map(Tree::iter).filter(is_changed).map(|(path, _)| path.clone()).collect())
    }

    /// Finds the variables of the metadata's `sessions` that look like secrets by name or value, and
    /// replaces those values all through the metadata, such as in a history of commands. Returns their names.
    pub fn redact_session_secrets(&mut self) -> Vec<String> {
        let environments =
            self.metadata["sessions"].as_array().into_iter().flatten().filter_map(|session| session["env"].as_object());
        let is_secret = |(name, value): &(&String, &str)| {
            let named_so =
                ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL"].iter().any(|word| name.to_uppercase().contains(word));
            let has_login = value
                .split_once("://")
                .and_then(|(_, rest)| rest.split_once('@'))
                .is_some_and(|(login, _)| login.contains(':'));
            !["", BLANK].contains(value)
                && (named_so || has_login || ledger_core::find_tokens(value.as_bytes()).next().is_some())
        };
        let variables = environments.flatten().filter_map(|(name, value)| Some((name, value.as_str()?)));
        let (names, values): (Vec<_>, Vec<_>) =
            variables.filter(is_secret).map(|(name, value)| (name.clone(), value.to_owned())).unzip();
        names.iter().zip(values).for_each(|(name, secret)| blank(&mut self.metadata, name, &secret));
        names
    }
}

/// A short secret is replaced only where it is surely meant.
fn blank(value: &mut Value, name: &str, secret: &str) {
    match value {
        Value::String(text) if secret.len() >= 6 || text.contains(name) => *text = text.replace(secret, BLANK),
        Value::Array(items) => items.iter_mut().for_each(|item| blank(item, name, secret)),
        Value::Object(object) => object.iter_mut().for_each(|(key, item)| {
            if key == name && item == secret { *item = BLANK.into() } else { blank(item, name, secret) }
        }),
        _ => {}
    }
}

/// The releases name the same things differently, and each ignores the other's keys.
fn suit_both_releases(mount: &mut Map<String, Value>) -> Result<()> {
    let mut state = STATES.iter().find_map(|key| mount.get(*key)).cloned().unwrap_or_default();
    let named = ["vfs_class", "resource_class"].iter().find_map(|key| mount.get(*key)?.as_str());
    let named = named.and_then(|class| class.strip_prefix("mirage.vfs.").or(class.strip_prefix("mirage.resource.")));
    // Mirage imports the class that a manifest names, so none but its own is passed on.
    let class = match (state["type"].as_str(), named) {
        (Some("ram"), _) => "ram.ram.RAM",
        (Some("disk"), _) => "disk.disk.Disk",
        (_, Some(class)) => class.trim_end_matches("VFS").trim_end_matches("Resource"),
        _ => return Err(invalid(format!("the mount {} is of a class that is not Mirage's own", mount["prefix"]))),
    }
    .to_owned();
    if let Some(state) = state.as_object_mut().filter(|_| class.starts_with("ram.")) {
        fill(state, json!({"attrs": {}}));
    }
    let own = json!({
        "vfs_class": format!("mirage.vfs.{class}VFS"), "vfs_state": state, "vfs_ref": null,
        "resource_class": format!("mirage.resource.{class}Resource"), "resource_state": state, "resource_ref": null,
    });
    mount.extend(own.as_object().cloned().unwrap_or_default());
    fill(
        mount,
        json!({"consistency": "lazy", "read": "bounded", "ttl": 600, "write": "unconditional", "index_config": null}),
    );
    Ok(())
}
