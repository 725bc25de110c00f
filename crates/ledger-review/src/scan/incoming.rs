//! What the scan finds in files that are about to be installed, and did not find in those that they replace.

use std::collections::BTreeSet;

use futures::TryStreamExt;
use ledger_core::backend::BlobStore;
use ledger_core::{Digest, Node, Result, Tree, printable};

use super::{Finding, scan_file};
use crate::trust::inspect::{MOST_SCANNED_BYTES, may_leave_skill};

/// `incoming` and `present` are trees of one root, each with the store that has its contents.
pub async fn new_findings(incoming: (&Tree, &dyn BlobStore), present: (&Tree, &dyn BlobStore)) -> Result<Vec<Finding>> {
    let (incoming, source) = incoming;
    let (present, store) = present;
    let mut findings = Vec::new();
    for (path, node) in incoming.iter() {
        let file = path.to_string();
        let old = present.get(path);
        match node {
            Node::File { sha256, .. } if old.and_then(Node::digest) != Some(*sha256) => {
                let mut found = scan_blob(source, sha256, &file).await?;
                if let Some(old) = old.and_then(Node::digest).filter(|_| !found.is_empty()) {
                    // An old version that cannot be read excuses nothing.
                    let before = scan_blob(store, &old, &file).await.unwrap_or_default();
                    let before: BTreeSet<_> =
                        before.into_iter().map(|finding| (finding.rule, finding.excerpt)).collect();
                    found.retain(|new| {
                        new.line == 0 || new.blob.is_some() || !before.contains(&(new.rule, new.excerpt.clone()))
                    });
                }
                findings.extend(found);
            }
            Node::Link { target } if old != Some(node) => {
                let skill = path.ancestors().find(|folder| incoming.manifest_in(folder).is_some());
                if may_leave_skill(path, target, &skill.unwrap_or_else(|| path.parent())) {
                    findings.push(Finding::about_file(&file, "link-leaves-skill", &printable(target)));
                }
            }
            _ => {}
        }
    }
    Ok(findings)
}

async fn scan_blob(store: &dyn BlobStore, digest: &Digest, file: &str) -> Result<Vec<Finding>> {
    let Some(mut pieces) = store.get(digest).await? else { return Ok(Vec::new()) };
    let mut content = Vec::new();
    while let Some(piece) = pieces.try_next().await? {
        content.extend_from_slice(&piece);
        if content.len() > MOST_SCANNED_BYTES {
            return Ok(vec![Finding::about_file(file, "unscanned", "it has over 16 MiB")]);
        }
    }
    Ok(scan_file(file, &content))
}
