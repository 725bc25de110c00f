//! Writes a root's history as Hermes Agent would have.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use futures::TryStreamExt;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Actor, Digest, Entry, Error, Filter, Item, Ledger, RelPath, Result, action};
use serde::Serialize;
use serde_json::{Value, json};

use super::layout::{LEDGER, bare_name, blob_folder};
use crate::root::resolve;
use crate::sys::{Handle, SyncBatch, if_present, path_in, shown};

/// Writes the entries of `root`, and their contents, into a Hermes home that has no ledger yet.
/// Returns how many rows it wrote, and how many contents it had to leave out as lost or redacted.
///
/// Hermes keeps no modes, links or folders, and has no baseline, so those are left out.
pub async fn export_hermes(ledger: &Ledger, root: &str, home: &Path) -> Result<(usize, usize)> {
    let home = resolve(home);
    let skills = home.join("skills");
    if skills.join(LEDGER).symlink_metadata().is_ok() {
        return Err(Error::Invalid(format!("{} already has a ledger; export into a home that has none", shown(&home))));
    }
    let mut filter = Filter::default();
    filter.root = Some(root.into());
    let mut newest_first = ledger.history(filter).await?;
    let mut rows = Vec::new();
    let mut digests = BTreeSet::new();
    while let Some(entry) = newest_first.try_next().await? {
        let contents: Vec<_> = entry.items().filter_map(as_file).map(|(_, digest)| digest).collect();
        // A row that came from Hermes goes back even if it names no file.
        if entry.action != action::BASELINE && (entry.imported || !contents.is_empty()) {
            digests.extend(contents);
            rows.push(to_row(&entry, &skills)?);
        }
    }
    let lost = copy_blobs(ledger, &digests, &Handle::ensure_folder(&blob_folder(&home), 0o700)?).await?;
    rows.reverse();
    Handle::ensure_folder(&skills, 0o777)?.write_atomically(LEDGER, &rows.concat())?;
    Ok((rows.len(), lost))
}

/// The path and the digest of an item that is a file inside its root.
fn as_file(item: &Item) -> Option<(RelPath, Digest)> {
    let (path, node) = item.checked().ok()?;
    Some((path, node.digest()?))
}

/// Copies the blobs into `folder`, durably, and returns how many of them are lost.
async fn copy_blobs(ledger: &Ledger, digests: &BTreeSet<Digest>, folder: &Handle) -> Result<usize> {
    let mut batch = SyncBatch::default();
    let mut lost = 0;
    for digest in digests {
        let temporary_name = format!(".tmp-00000000-{digest}").into_bytes();
        if_present(folder.remove_file(&temporary_name))?;
        let file = folder.create_file(&temporary_name)?;
        let copied = ledger.blobs().read_into(digest, "", &mut |piece| Ok(file.write(piece)?)).await;
        if let Err(error) = copied {
            let _ = folder.remove_file(&temporary_name);
            if !matches!(error, Error::MissingBlob { .. } | Error::CorruptBlob { .. }) {
                return Err(error);
            }
            lost += 1;
            continue;
        }
        folder.rename(&temporary_name, folder, digest.to_string().as_bytes())?;
        batch.add(file)?;
    }
    batch.add(folder.duplicate()?)?;
    batch.sync()?;
    Ok(lost)
}

/// The files among `items`, under their absolute paths.
fn files_in_row(items: &[Item], skills: &Path) -> Vec<Value> {
    let mut files = Vec::new();
    for (path, digest) in items.iter().filter_map(as_file) {
        if let Some(path) = path_in(skills, &path).to_str() {
            files.push(json!({"path": path, "sha256": digest}));
        }
    }
    files
}

/// One line of Hermes' ledger, with its newline.
fn to_row(entry: &Entry, skills: &Path) -> Result<Vec<u8>> {
    let mut actor = &entry.actor;
    let mut evidence = entry.evidence.clone();
    // Hermes knows only these three actors.
    if !matches!(actor, Actor::User | Actor::Agent | Actor::Curator) {
        evidence.insert("recorded_actor".into(), actor.as_str().into());
        actor = &Actor::Agent;
    }
    let ts = entry.time().map_or(entry.ts.clone(), |time| time.to_string().replace('Z', "+00:00"));
    let row = json!({
        "id": entry.id,
        "ts": ts,
        "actor": actor,
        "action": entry.action,
        "skill": bare_name(&entry.skill),
        "evidence": evidence,
        "before": files_in_row(&entry.before, skills),
        "after": files_in_row(&entry.after, skills),
    });
    let mut line = Vec::new();
    row.serialize(&mut serde_json::Serializer::with_formatter(&mut line, PythonSpacing))
        .map_err(|cause| Error::Invalid(cause.to_string()))?;
    line.push(b'\n');
    Ok(line)
}

/// Writes JSON as Python's `json.dumps` does, with a space after each `,` and `:`.
struct PythonSpacing;

impl serde_json::ser::Formatter for PythonSpacing {
    fn begin_array_value<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        writer.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + io::Write>(&mut self, writer: &mut W, first: bool) -> io::Result<()> {
        self.begin_array_value(writer, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, writer: &mut W) -> io::Result<()> {
        writer.write_all(b": ")
    }
}
