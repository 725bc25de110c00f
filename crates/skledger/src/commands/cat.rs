//! `cat`, and how it and `blame` find a file.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::stream::BoxStream;
use ledger_core::{Digest, Error as CoreError, Ledger, Node, RelPath, Tree, Versions, is_manifest_name, printable};
use ledger_fs::Store;
use serde::Serialize;
use serde::ser::{SerializeStruct, Serializer};

use super::skill::in_skill;
use crate::earlier_state::EarlierState;
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots;

const MANIFEST: &str = "SKILL.md";
/// Links may form a loop.
const MOST_LINKS: usize = 8;

/// One file of a skill.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileRequest {
    skill: String,
    /// Its path in the skill. The default is `SKILL.md`.
    pub file: Option<PathBuf>,
}

/// What a request turns out to mean.
pub(super) enum Subject {
    /// A skill's name, and a path in it.
    InSkill(String, RelPath),
    /// A root, and a path in it that is in no skill.
    LooseFile(String, RelPath),
}

impl FileRequest {
    /// A skill, by any name that it has had. The path of a tracked file will do too.
    pub fn new(skill: &str) -> Self {
        Self { skill: skill.into(), file: None }
    }

    fn path_in_skill(&self) -> Result<RelPath> {
        in_skill(self.file.as_deref().unwrap_or(Path::new(MANIFEST)))
    }

    pub(super) async fn subject(&self, store: &Store, ledger: &Ledger) -> Result<Subject> {
        if let Some((root, path)) = roots::single_file(store, &self.skill).filter(|_| self.file.is_none()) {
            return Ok(Subject::LooseFile(root, path));
        }
        let given = Path::new(&self.skill);
        let starts_like_a_path = given.is_absolute() || given.starts_with(".") || given.starts_with("..");
        let is_a_path = starts_like_a_path
            || (self.file.is_none() && given.is_file())
            || (self.skill.contains('/') && given.exists());
        let Some((root, path)) = roots::locate(store, given).filter(|_| is_a_path) else {
            return Ok(Subject::InSkill(self.skill.clone(), self.path_in_skill()?));
        };
        let state = ledger.state().await?;
        let full_name = |skill: &RelPath| if skill.is_root() { format!("{root}:.") } else { format!("{root}:{skill}") };
        let above = path.ancestors().filter(|folder| state.tree(&root).could_be_skill(folder)).last();
        let is_a_skill = state.skills().iter().any(|skill| skill.root == root && skill.path == path);
        if self.file.is_some() || (!given.is_file() && (is_a_skill || given.is_dir())) {
            let skill = match above {
                Some(above) if !is_a_skill => above,
                _ => path,
            };
            return Ok(Subject::InSkill(full_name(&skill), self.path_in_skill()?));
        }
        Ok(match above.and_then(|skill| Some((path.relative_to(&skill)?, skill))) {
            Some((file, skill)) => Subject::InSkill(full_name(&skill), file),
            None => Subject::LooseFile(root, path),
        })
    }

    /// The versions that hold the file, and its path in them. A link is followed if it leads to a tracked file.
    pub(super) async fn versions(&self, store: &Store, ledger: &Ledger) -> Result<(Versions, RelPath, Digest)> {
        let (mut versions, mut wanted) = match self.subject(store, ledger).await? {
            Subject::LooseFile(root, path) => (ledger.versions_of_file(&root, &path).await?, path),
            Subject::InSkill(skill, path) => (ledger.versions_of_skill(&skill).await?, path),
        };
        for _ in 0..MOST_LINKS {
            if versions.root == "drafts" && !store.config().roots().iter().any(|root| root.name == versions.root) {
                let hint = "`skledger trust approve drafts:NAME --dry-run` shows its files";
                return Err(Error::invalid("a draft has no versions").with_hint(hint));
            }
            let (path, node) = versions.last_node(&wanted).ok_or_else(|| versions.no_such_file(&wanted))?;
            let (root, target) = match digest_or_target(ledger, &versions.root, &versions.folder.append(&path), &node)?
            {
                Found::File(digest) => return Ok((versions, path, digest)),
                Found::LinkTo(root, target) => (root, target),
            };
            match target.relative_to(&versions.folder) {
                Some(inside) if root == versions.root && !versions.folder.is_root() => wanted = inside,
                _ => {
                    versions = ledger.versions_of_file(&root, &target).await?;
                    wanted = target;
                }
            }
        }
        Err(loop_of_links(&wanted))
    }
}

/// One version of a file. In JSON its content is `text`, or `hex` if it is not UTF-8.
#[derive(Clone)]
#[non_exhaustive]
pub struct FileVersion {
    /// The root that it was in then.
    pub root: String,
    /// Its path there.
    pub path: RelPath,
    /// The digest of `bytes`.
    pub sha256: Digest,
    /// All of it.
    pub bytes: Bytes,
}

impl std::fmt::Debug for FileVersion {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FileVersion").field("root", &self.root).field("path", &self.path).finish_non_exhaustive()
    }
}

impl Serialize for FileVersion {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = serializer.serialize_struct("FileVersion", 4)?;
        json.serialize_field("root", &self.root)?;
        json.serialize_field("path", &self.path.to_lossy())?;
        json.serialize_field("sha256", &self.sha256)?;
        match str::from_utf8(&self.bytes) {
            Ok(text) => json.serialize_field("text", text)?,
            Err(_) => json.serialize_field("hex", &const_hex::encode(&self.bytes))?,
        }
        json.end()
    }
}

impl Skledger {
    /// A file as it was `at` an entry, a time or a snapshot, wherever its skill was then. Without `at`, as it is now,
    /// or its last version if it is gone.
    pub async fn cat(&self, request: FileRequest, at: Option<&str>) -> Result<FileVersion> {
        let at = at.map(String::from);
        self.run("cat", |this| async move {
            let (ledger, (root, path, sha256)) = find_version(&this, request, at).await?;
            let bytes = ledger.file_bytes(&sha256, &root, &path).await.map_err(unreadable)?;
            Ok(FileVersion { root, path, sha256, bytes })
        })
        .await
    }

    /// The bytes of [`cat`](Self::cat) in pieces, so that they need not fit in memory. A corrupt version gives none.
    pub fn cat_in_pieces(&self, request: FileRequest, at: Option<&str>) -> BoxStream<'static, Result<Bytes>> {
        let at = at.map(String::from);
        self.stream("cat_in_pieces", |this, mut items| async move {
            let (ledger, (root, path, sha256)) = find_version(&this, request, at).await?;
            items.send_all(ledger.file_pieces(&sha256, &root, &path).await.map_err(unreadable)?).await
        })
    }
}

/// The ledger, and the root, the path and the digest of the version that is meant.
async fn find_version(
    this: &Skledger,
    request: FileRequest,
    at: Option<String>,
) -> Result<(Ledger, (String, RelPath, Digest))> {
    let (store, ledger) = this.open_ledger(Offloaded::FetchBack).await?;
    let version = match at {
        Some(at) => file_at(&request, &at, &store, &ledger).await?,
        None => {
            let (versions, path, digest) = request.versions(&store, &ledger).await?;
            note_if_gone(this, &versions, &path);
            (versions.root, versions.folder.append(&path), digest)
        }
    };
    Ok((ledger, version))
}

pub(super) fn note_if_gone(this: &Skledger, versions: &Versions, path: &RelPath) {
    if versions.present.get(path).is_none() {
        this.note(format!("{} is gone; this is its last version", versions.folder.append(path)));
    }
}

/// The usual hints for a content that is lost are about an undo.
pub(super) fn unreadable(cause: CoreError) -> Error {
    match cause {
        CoreError::Redacted { ref path, .. } => {
            let message = format!("that version of {path} was redacted");
            Error::from(cause).with_message(message).without_hint()
        }
        CoreError::MissingBlob { .. } | CoreError::CorruptBlob { .. } => Error::from(cause)
            .with_hint("`skledger verify --repair` refills it if a root or the bucket still has that content"),
        other => other.into(),
    }
}

async fn file_at(request: &FileRequest, at: &str, store: &Store, ledger: &Ledger) -> Result<(String, RelPath, Digest)> {
    let EarlierState { roots, seq } = EarlierState::at(at, ledger).await?;
    let no_tree = Tree::new();
    let tree_of = |root: &str| roots.get(root).unwrap_or(&no_tree);
    let (mut root, mut path) = match request.subject(store, ledger).await? {
        Subject::LooseFile(root, path) => (root, path),
        Subject::InSkill(skill, file) => {
            let (root, folder) = match ledger.folder_then(&skill, roots.clone(), seq).await {
                Err(CoreError::NotFound { .. }) if ledger.versions_of_skill(&skill).await.is_ok() => {
                    return Err(Error::invalid(format!("{skill} did not exist at that point")));
                }
                other => other?,
            };
            let path = file_in(tree_of(&root), &folder, &file)?;
            (root, path)
        }
    };
    for _ in 0..MOST_LINKS {
        let absent = || Error::new(ErrorKind::NotFound, format!("there was no {path} at that point"));
        match digest_or_target(ledger, &root, &path, tree_of(&root).get(&path).ok_or_else(absent)?)? {
            Found::File(digest) => return Ok((root, path, digest)),
            Found::LinkTo(its_root, target) => (root, path) = (its_root, target),
        }
    }
    Err(loop_of_links(&path))
}

/// The path in `tree` of the file `wanted` of the skill in `folder`.
fn file_in(tree: &Tree, folder: &RelPath, wanted: &RelPath) -> Result<RelPath> {
    let path = folder.append(wanted);
    if tree.get(&path).is_some() {
        return Ok(path);
    }
    if let Some(manifest) = tree.manifest_in(folder).filter(|_| is_manifest_name(wanted.as_bytes())) {
        return Ok(manifest.clone());
    }
    let files = tree.subtree(folder);
    let candidates = files.iter().filter(|(_, node)| !node.is_dir()).map(|(path, _)| path.to_string()).collect();
    Err(Error::new(ErrorKind::NotFound, format!("there was no {path} at that point")).with_candidates(candidates))
}

enum Found {
    File(Digest),
    LinkTo(String, RelPath),
}

fn digest_or_target(ledger: &Ledger, root: &str, path: &RelPath, node: &Node) -> Result<Found> {
    if let Some(digest) = node.digest() {
        return Ok(Found::File(digest));
    }
    let Node::Link { target } = node else { return Err(Error::invalid(format!("{path} is a folder"))) };
    match ledger.work_tree().link_target(root, path, target) {
        Some((root, path)) => Ok(Found::LinkTo(root, path)),
        None => Err(Error::invalid(format!("{path} is a link to {}, which is not tracked", printable(target)))),
    }
}

fn loop_of_links(path: &RelPath) -> Error {
    Error::invalid(format!("{path} is part of a loop of links"))
}
