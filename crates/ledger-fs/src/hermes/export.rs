//! Writes a root's history as Hermes Agent would have.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use futures::TryStreamExt;
use ledger_core::backend::BlobStoreExt;
use ledger_core::{Actor, Digest, Entry, Error, Filter, Item, Ledger, Result, action};
use serde::Serialize;
use serde_json::{Value, json};

use super::{LEDGER, blob_folder};
use crate::sys::{Barrier, Handle, if_present, path_in, shown};

/// Writes the entries of `root`, and their contents, into a Hermes home that has no ledger yet.
/// Returns how many rows it wrote, and how many contents it had to leave out as lost or redacted.
///
/// Hermes keeps no modes, links or folders, and has no baseline, so those are left out.
pub async fn export_hermes(ledger: &Ledger, root: &str, home: &Path) -> Result<(usize, usize)> {
    let home = crate::config::roots::resolve(home);
    let skills = home.join("skills");
    if skills.join(LEDGER).symlink_metadata().is_ok() {
        return Err(Error::Invalid(format!("{} already has a ledger; export into a home that has none", shown(&home))));
    }
    let mut filter = Filter::default();
    filter.root = Some(root.into());
    let (mut entries, mut rows, mut digests) = (ledger.history(filter).await?, Vec::new(), BTreeSet::new());
    while let Some(entry) = entries.try_next().await? {
        let own: Vec<_> = entry.items().filter_map(|item| item.checked().ok()?.1.digest()).collect();
        if entry.action != action::BASELINE && (entry.imported || !own.is_empty()) {
            digests.extend(own);
            rows.push(row(&entry, &skills)?);
        }
    }
    let lost = copy_blobs(ledger, &digests, &Handle::ensure_folder(&blob_folder(&home), 0o700)?).await?;
    rows.reverse();
    Handle::ensure_folder(&skills, 0o777)?.write_atomically(LEDGER, &rows.concat())?;
    Ok((rows.len(), lost))
}

async fn copy_blobs(ledger: &Ledger, digests: &BTreeSet<Digest>, folder: &Handle) -> Result<usize> {
    let (mut barrier, mut lost) = (Barrier::default(), 0);
    for digest in digests {
        let (name, staged) = (digest.to_string(), format!(".tmp-00000000-{digest}").into_bytes());
        if_present(folder.remove_file(&staged))?;
        let file = folder.create_file(&staged)?;
        let copied = ledger.blobs().read_into(digest, "", &mut |piece| Ok(file.write(piece)?)).await;
        match copied.inspect_err(|_| _ = folder.remove_file(&staged)) {
            Err(Error::MissingBlob { .. } | Error::CorruptBlob { .. }) => lost += 1,
            copied => {
                copied?;
                folder.replace(name.as_bytes(), folder, &staged)?;
                barrier.add(file)?;
            }
        }
    }
    barrier.add(folder.reopen()?)?;
    barrier.wait()?;
    Ok(lost)
}

fn row(entry: &Entry, skills: &Path) -> Result<Vec<u8>> {
    let file = |item: &Item| {
        let (path, node) = item.checked().ok()?;
        Some(json!({"path": path_in(skills, &path).to_str()?, "sha256": node.digest()?}))
    };
    let [before, after] = [&entry.before, &entry.after].map(|items| items.iter().filter_map(file).collect::<Value>());
    let (mut actor, mut evidence) = (entry.actor.clone(), entry.evidence.clone());
    if !matches!(actor, Actor::User | Actor::Agent | Actor::Curator) {
        evidence.insert("recorded_actor".into(), std::mem::replace(&mut actor, Actor::Agent).as_str().into());
    }
    let ts = entry.time().map_or(entry.ts.clone(), |time| time.to_string().replace('Z', "+00:00"));
    let row = json!({
        "id": entry.id, "ts": ts, "actor": actor, "action": entry.action, "skill": entry.skill.rsplit('/').next(),
        "evidence": evidence, "before": before, "after": after,
    });
    let mut line = Vec::new();
    row.serialize(&mut serde_json::Serializer::with_formatter(&mut line, PythonSpacing))
        .map_err(|cause| Error::Invalid(cause.to_string()))?;
    line.push(b'\n');
    Ok(line)
}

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
