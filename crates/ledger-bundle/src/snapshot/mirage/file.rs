//! Mirage's tar. Its manifest is the state, in which each reference names a member.

use std::collections::BTreeMap;
use std::io::Write;

use ledger_core::backend::{BlobStore, BlobStoreExt};
use ledger_core::{Digest, Error, Node, RelPath, Result, Tree};
use ledger_fs::Archive;
use serde_json::{Map, Value, json};

use super::state::{MOUNT_STATE_KEYS, REFERENCE_KEY, invalid_state, objects_at, rename_references};
use crate::snapshot::{MANIFEST, Snapshot};
use crate::tarball::Tarball;

/// It is also the version of a manifest that names none.
const OLDEST_VERSION: u64 = 2;
const NEWEST_VERSION: u64 = 5;

pub(in crate::snapshot) fn is_manifest(json: &Value) -> bool {
    json.get("mounts").is_some()
}

/// The snapshot in `archive`, whose manifest is `state`.
pub(in crate::snapshot) fn read(mut state: Value, archive: &Archive) -> Result<Snapshot> {
    match state.get("version").map_or(Some(OLDEST_VERSION), Value::as_u64) {
        Some(OLDEST_VERSION..=NEWEST_VERSION) => {}
        Some(found) if found > NEWEST_VERSION => {
            return Err(Error::NewerFormat { what: "the Mirage tar".into(), found, known: NEWEST_VERSION });
        }
        _ => {
            let found = &state["version"];
            return Err(invalid_state(format!("version {found} is not one of {OLDEST_VERSION} to {NEWEST_VERSION}")));
        }
    }
    rename_references(
        &mut state,
        &mut |member| match archive.tree().get(&RelPath::new(member)?).and_then(Node::digest) {
            Some(digest) => Ok(digest.to_string()),
            None => Err(invalid_state(format!("the member {member:?} is missing"))),
        },
    )?;
    Snapshot::from_mirage(state)
}

impl Snapshot {
    /// Writes a plain tar that `mirage-ai` 0.0.3 and 0.0.7 both load. Returns the paths that Mirage
    /// cannot hold as they are.
    pub async fn export_mirage(&self, blobs: &dyn BlobStore, out: impl Write + Send) -> Result<Vec<RelPath>> {
        let mut state = self.to_mirage()?;
        for mount in objects_at(&mut state, "/mounts") {
            make_mount_suit_both_releases(mount)?;
        }
        add_sizes_to_cache_entries(&mut state, blobs).await?;
        add_required_keys(&mut state);

        let mut members = BTreeMap::<String, Digest>::new();
        rename_references(&mut state, &mut |digest| {
            let member = format!("blobs/{digest}.bin");
            members.insert(member.clone(), digest.parse()?);
            Ok(member)
        })?;
        let descriptions = self.contents();
        let mut tarball = Tarball::new(out);
        tarball.add_bytes(MANIFEST, format!("{state:#}").as_bytes())?;
        for (member, digest) in members {
            tarball.add_blob(&member, digest, descriptions.get(&digest).unwrap_or(&member), blobs).await?;
        }
        tarball.finish()?;

        let is_unfit = |(path, node): &(&RelPath, &Node)| node.is_link() || str::from_utf8(path.as_bytes()).is_err();
        Ok(self.roots.values().flat_map(Tree::iter).filter(is_unfit).map(|(path, _)| path.clone()).collect())
    }
}

/// Adds those fields of the object `defaults` that `fields` lacks.
fn add_defaults(fields: &mut Map<String, Value>, defaults: Value) {
    let Value::Object(defaults) = defaults else { return };
    for (key, value) in defaults {
        fields.entry(key).or_insert(value);
    }
}

async fn add_sizes_to_cache_entries(state: &mut Value, blobs: &dyn BlobStore) -> Result<()> {
    for entry in objects_at(state, "/cache/entries") {
        if !entry.contains_key("size")
            && let Some(digest) = entry.get("data").and_then(|data| data[REFERENCE_KEY].as_str())
        {
            let size = blobs.get_bytes(&digest.parse()?, "an attachment").await?.len();
            entry.insert("size".into(), size.into());
        }
    }
    Ok(())
}

fn add_required_keys(state: &mut Value) {
    let Some(fields) = state.as_object_mut() else { return };
    fields.insert("version".into(), NEWEST_VERSION.into());
    let defaults = json!({
        "write": "unconditional",
        "mirage_version": "unknown",
        "default_session_id": "default",
        "default_agent_id": "default",
        "current_agent_id": "default",
        "history": null,
        "jobs": [],
        "live_only_mounts": [],
    });
    add_defaults(fields, defaults);
}

/// The releases name the same things differently, and each ignores the other's keys.
fn make_mount_suit_both_releases(mount: &mut Map<String, Value>) -> Result<()> {
    let mut mount_state = MOUNT_STATE_KEYS.iter().find_map(|key| mount.get(*key)).cloned().unwrap_or_default();
    // Mirage imports the class that a manifest names, so none but its own is passed on.
    let Some(class) = builtin_class(mount, &mount_state) else {
        return Err(invalid_state(format!("the mount {} is of a class that is not Mirage's own", mount["prefix"])));
    };
    if class.starts_with("ram.")
        && let Some(fields) = mount_state.as_object_mut()
    {
        add_defaults(fields, json!({"attrs": {}}));
    }
    for (key, suffix) in [("vfs", "VFS"), ("resource", "Resource")] {
        mount.insert(format!("{key}_class"), format!("mirage.{key}.{class}{suffix}").into());
        mount.insert(format!("{key}_state"), mount_state.clone());
        mount.insert(format!("{key}_ref"), Value::Null);
    }
    let defaults =
        json!({"consistency": "lazy", "read": "bounded", "ttl": 600, "write": "unconditional", "index_config": null});
    add_defaults(mount, defaults);
    Ok(())
}

/// What the two releases' names for a mount's class have in common: `mirage.vfs.s3.s3.S3VFS` and
/// `mirage.resource.s3.s3.S3Resource` are both `s3.s3.S3`. `None` for a class that is not Mirage's own.
fn builtin_class(mount: &Map<String, Value>, mount_state: &Value) -> Option<String> {
    match mount_state["type"].as_str() {
        Some("ram") => Some("ram.ram.RAM".into()),
        Some("disk") => Some("disk.disk.Disk".into()),
        _ => {
            let full_name = ["vfs_class", "resource_class"].iter().find_map(|key| mount.get(*key)?.as_str())?;
            let class = full_name.strip_prefix("mirage.vfs.").or(full_name.strip_prefix("mirage.resource."))?;
            Some(class.trim_end_matches("VFS").trim_end_matches("Resource").into())
        }
    }
}
