//! Mends what can be mended, and deletes nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::Ledger;
use super::survey::{ACCEPTED, Damage};
use super::verify::Report;
use crate::backend::{Access, BlobStoreExt, Scope};
use crate::{Digest, Entry, Item, Origin, Ref, RelPath, Result, action};

impl Ledger {
    /// Refills lost blobs from files that are still in a root, and sets malformed lines aside with
    /// every blob that they name. A gap in the chain cannot be closed, so an entry records it.
    /// Returns what was mended and what is still wrong.
    pub async fn repair(&self, origin: &Origin) -> Result<Report> {
        let (mut loaded, _locks) = self.begin(Access::Collect).await?;
        let survey = self.survey().await?;
        let lost = self.unreadable_blobs(&survey).await.into_iter().map(|(digest, _)| digest).collect();
        let mut repaired = self.refill(lost).await?;

        let mut entry = Entry::new(action::REPAIR, origin);
        for damage in &survey.damage {
            let (name, kept) = self.set_aside(damage).await?;
            entry.refs.insert(name, Some(kept));
            repaired.extend((!damage.implied).then(|| match damage.bytes {
                Some(_) => format!("set {} aside as blob {}", damage.fault.place, damage.key),
                None => format!("recorded the gap at {}", damage.fault.place),
            }));
        }
        self.blobs.flush().await?;
        // The cached state may hold what the log has lost. The next scan must find that again.
        loaded.replace(survey.state);
        if !entry.refs.is_empty() {
            entry
                .evidence
                .insert("summary".into(), format!("accepted {} fault(s) of the log", entry.refs.len()).into());
            self.commit(&mut loaded, vec![entry], &self.new_id()).await?;
        }
        self.log.rewrite(&survey.malformed.into_iter().map(|line| (line, None)).collect::<Vec<_>>()).await?;
        Ok(Report { repaired, ..self.report(&self.survey().await?).await? })
    }

    async fn refill(&self, mut lost: BTreeSet<Digest>) -> Result<Vec<String>> {
        let mut news = Vec::new();
        for root in self.tree.roots() {
            if lost.is_empty() {
                break;
            }
            let Ok(scan) = self.tree.scan(&root, &Scope::Fresh(vec![RelPath::root()])).await else { continue };
            let files = scan.tree.iter().filter_map(|(path, node)| Some((node.digest()?, path.clone())));
            let found: BTreeMap<_, _> = files.filter(|(digest, _)| lost.contains(digest)).collect();
            let mut stored = BTreeSet::new();
            self.store_files(&root, found.iter().map(|(digest, path)| (path.clone(), *digest)).collect(), &mut stored)
                .await?;
            for (digest, path) in found.iter().filter(|(digest, _)| stored.contains(digest)) {
                lost.remove(digest);
                news.push(format!("refilled blob {} from {root}:{path}", digest.short()));
            }
        }
        Ok(news)
    }

    /// The ref that accepts a fault: it keeps the damaged bytes, and every blob that they name.
    pub(super) async fn set_aside(&self, damage: &Damage) -> Result<(String, Ref)> {
        let mut kept = Ref::new(serde_json::to_value(&damage.fault).unwrap_or_default());
        if let Some(bytes) = &damage.bytes {
            kept.blobs.push(self.blobs.put_bytes(bytes.clone()).await?);
            let hex_runs = bytes.split(|byte| !byte.is_ascii_hexdigit()).filter(|run| run.len() == 64);
            let named: BTreeSet<Digest> = hex_runs.filter_map(|run| str::from_utf8(run).ok()?.parse().ok()).collect();
            for digest in named {
                match self.content(&digest, "", None).await {
                    Err(crate::Error::MissingBlob { .. }) => {}
                    Ok(crate::Content::Text(text)) if serde_json::from_slice::<Vec<Item>>(&text).is_ok() => {
                        kept.trees.push(digest)
                    }
                    _ => kept.blobs.push(digest),
                }
            }
        }
        Ok((format!("{ACCEPTED}{}", damage.key), kept))
    }
}
