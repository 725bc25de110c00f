//! One path in an entry's `before` or `after`, and its JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Digest, Error, Node, RelPath, Result, Tree, printable};

/// A path and what stood there, as an entry states it. Nothing about it is trusted: an item with a
/// bad path or digest is kept and listed, and [`Item::checked`] is what refuses it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "ItemJson", into = "ItemJson")]
#[non_exhaustive]
pub struct Item {
    /// The path's exact bytes.
    pub path: Vec<u8>,
    /// `None` if the item describes nothing that this release knows.
    pub node: Option<Node>,
    /// The path had left the skill shortly before the skill was deleted.
    pub filled: bool,
    /// The file is named like a secret, so its content never leaves the machine that recorded it.
    pub local: bool,
    /// Keys that this release does not know.
    pub extra: Map<String, Value>,
}

impl Item {
    /// An item for `node` at `path`.
    pub fn new(path: &RelPath, node: Node) -> Self {
        Self { path: path.as_bytes().to_vec(), node: Some(node), filled: false, local: false, extra: Map::new() }
    }

    pub(crate) fn filled(path: &RelPath, node: Node) -> Self {
        Self { filled: true, ..Self::new(path, node) }
    }

    /// The content, if the item is a file.
    pub(crate) fn digest(&self) -> Option<Digest> {
        self.node.as_ref()?.digest()
    }

    /// Whether the item has a valid path, which is `folder` or lies below it.
    pub(crate) fn is_within(&self, folder: &RelPath) -> bool {
        RelPath::new(&self.path).is_ok_and(|path| path.is_within(folder))
    }

    /// The path and node, if they are fit to act on.
    pub fn checked(&self) -> Result<(RelPath, &Node)> {
        let path = RelPath::new(&self.path)?;
        let unreadable =
            || Error::Invalid(format!("the record of {} has no valid digest, mode or kind", printable(&self.path)));
        Ok((path, self.node.as_ref().ok_or_else(unreadable)?))
    }
}

impl Tree {
    /// The tree as entries, checkpoints and tree blobs list it.
    pub fn to_items(&self) -> Vec<Item> {
        self.iter().map(|(path, node)| Item::new(path, node.clone())).collect()
    }

    /// The tree as the content of a blob that [`Ref::trees`](crate::Ref::trees) can keep.
    pub fn to_blob(&self) -> bytes::Bytes {
        serde_json::to_vec(&self.to_items()).unwrap_or_default().into()
    }

    /// Reads what [`to_blob`](Self::to_blob) wrote.
    pub fn from_blob(blob: &[u8]) -> Result<Self> {
        let items = serde_json::from_slice::<Vec<Item>>(blob);
        Self::from_items(&items.map_err(|cause| Error::Damaged(format!("a list of files cannot be read: {cause}")))?)
    }

    /// The tree that `items` list. One bad item refuses them all.
    pub fn from_items(items: &[Item]) -> Result<Self> {
        items.iter().map(|item| item.checked().map(|(path, node)| (path, node.clone()))).collect()
    }
}

/// An [`Item`] as it is written. A path or a link's target that is not UTF-8 is given twice: lossily, and in base64.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct ItemJson {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    path_b64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sha256: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target_b64: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    filled: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    local: bool,
    #[serde(flatten)]
    extra: Map<String, Value>,
}

impl ItemJson {
    fn node(&self) -> Option<Node> {
        let mode = match &self.mode {
            Some(octal) => Some(u32::from_str_radix(octal, 8).ok()? & 0o7777),
            None => None,
        };
        match self.kind.as_deref() {
            None | Some("file") => Some(Node::File { sha256: self.sha256.as_ref()?.parse().ok()?, mode }),
            Some("dir") => Some(Node::Dir { mode }),
            Some("link") => {
                Some(Node::Link { target: exact_bytes(self.target.as_ref()?, self.target_b64.as_deref())? })
            }
            Some(_) => None,
        }
    }
}

fn exact_bytes(lossy: &str, base64: Option<&str>) -> Option<Vec<u8>> {
    match base64 {
        Some(base64) => BASE64_STANDARD.decode(base64).ok(),
        None => Some(lossy.into()),
    }
}

fn lossy_and_encoded(bytes: Vec<u8>) -> (String, Option<String>) {
    match String::from_utf8(bytes) {
        Ok(text) => (text, None),
        Err(bad) => (String::from_utf8_lossy(bad.as_bytes()).into(), Some(BASE64_STANDARD.encode(bad.as_bytes()))),
    }
}

impl From<ItemJson> for Item {
    fn from(json: ItemJson) -> Self {
        let path = exact_bytes(&json.path, json.path_b64.as_deref());
        let node = if path.is_some() { json.node() } else { None };
        let mut extra = json.extra;
        if node.is_none() {
            // What cannot be understood is kept among the unknown keys, so that it is written back as it came.
            let undecodable_path = if path.is_none() { json.path_b64 } else { None };
            let unusable_fields = [
                ("path_b64", undecodable_path),
                ("kind", json.kind),
                ("sha256", json.sha256),
                ("mode", json.mode),
                ("target", json.target),
                ("target_b64", json.target_b64),
            ];
            for (key, value) in unusable_fields {
                if let Some(value) = value {
                    extra.insert(key.into(), value.into());
                }
            }
        }
        Self { path: path.unwrap_or(json.path.into_bytes()), node, filled: json.filled, local: json.local, extra }
    }
}

impl From<Item> for ItemJson {
    fn from(item: Item) -> Self {
        let (path, path_b64) = lossy_and_encoded(item.path);
        let mode = item.node.as_ref().and_then(Node::mode).map(|mode| format!("{mode:03o}"));
        let json =
            Self { path, path_b64, mode, filled: item.filled, local: item.local, extra: item.extra, ..Self::default() };
        match item.node {
            Some(Node::File { sha256, .. }) => Self { sha256: Some(sha256.to_string()), ..json },
            Some(Node::Dir { .. }) => Self { kind: Some("dir".into()), ..json },
            Some(Node::Link { target }) => {
                let (target, target_b64) = lossy_and_encoded(target);
                Self { kind: Some("link".into()), target: Some(target), target_b64, ..json }
            }
            None => json,
        }
    }
}
