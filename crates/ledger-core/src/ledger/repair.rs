//! Mends what can be mended, and deletes nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::Ledger;
use super::load::LoadedState;
use super::survey::{Damage, Survey};
use super::verify::Report;
use crate::backend::{Access, BlobStoreExt, Scope};
use crate::loss::{DAMAGE, DamageRecord, loss_name};
use crate::plan::carry::carry;
use crate::{Content, Digest, Entry, Error, Item, Origin, Record, Ref, RelPath, Result, action};

/// Under this prefix, a ref keeps the files of the deleted skills that a repair has carried.
const CARRIED_FILES: &str = "carried/";

impl Ledger {
    /// Refills lost blobs from files that are still in a root, and sets malformed lines aside with
    /// every blob that they name. A gap in the chain cannot be closed, so it is recorded as a
    /// [`Loss`](crate::Loss), along with all that is still known of the state. Returns what was mended
    /// and what is still wrong.
    pub async fn repair(&self, origin: &Origin) -> Result<Report> {
        let (mut loaded, _locks) = self.lock_and_load(Access::Collect).await?;
        let mut survey = self.survey().await?;
        if survey.damage.iter().any(Damage::is_loss) {
            // Recording the roots makes the state whole from the repair on, also where nothing else knew it.
            self.record_locked(&mut loaded, &Record::default()).await?;
            survey = self.survey().await?;
        }
        let malformed = std::mem::take(&mut survey.malformed);
        let mut repaired = self.record_damage(&mut loaded, survey, origin).await?;
        let removals: Vec<_> = malformed.into_iter().map(|line| (line, None)).collect();
        self.log.rewrite(&removals).await?;

        let survey = self.survey().await?;
        let lost = self.unreadable_blobs(&survey).await.into_iter().map(|(digest, _)| digest).collect();
        repaired.extend(self.refill(lost).await?);
        self.blobs.flush().await?;
        Ok(Report { repaired, ..self.report(&self.survey().await?).await? })
    }

    /// Stores again the present files whose contents are picked and are not in the store. They may have been left to a
    /// copy that has lost them, or the log may have come from elsewhere without its blobs.
    #[doc(hidden)]
    pub async fn store_present_files(&self, is_picked: impl Fn(&Digest) -> bool) -> Result<()> {
        let state = self.state().await?;
        let present = state.trees().flat_map(|(_, tree)| tree.files().map(|(_, digest)| digest));
        let wanted: Vec<_> = present.filter(|digest| is_picked(digest) && !state.is_redacted(digest)).collect();
        let mut missing = BTreeSet::from_iter(self.blobs.missing(&wanted).await?);
        if missing.is_empty() {
            return Ok(());
        }
        let (loaded, _locks) = self.lock_and_load(Access::Capture).await?;
        missing.retain(|digest| !loaded.state.is_redacted(digest));
        self.refill(missing).await?;
        self.blobs.flush().await
    }

    /// Stores again those of the `lost` blobs that some file in a root holds, whether or not history names them. Says what it did.
    #[doc(hidden)]
    pub async fn refill_from_roots(&self, lost: &[Digest]) -> Result<Vec<String>> {
        if lost.is_empty() {
            return Ok(Vec::new());
        }
        let (loaded, _locks) = self.lock_and_load(Access::Capture).await?;
        let mut still_lost = BTreeSet::new();
        for digest in lost.iter().filter(|digest| !loaded.state.is_redacted(digest)) {
            if self.blobs.read_into(digest, "", &mut |_| Ok(())).await.is_err() {
                still_lost.insert(*digest);
            }
        }
        let repaired = self.refill(still_lost).await?;
        self.blobs.flush().await?;
        Ok(repaired)
    }

    /// Appends what the log no longer gives of the state, and then a ref for each fault. Says what it did.
    async fn record_damage(&self, loaded: &mut LoadedState, survey: Survey, origin: &Origin) -> Result<Vec<String>> {
        if survey.damage.is_empty() {
            return Ok(Vec::new());
        }
        let mut repaired = Vec::new();
        let mut entries = Vec::new();
        if survey.damage.iter().any(Damage::is_loss) {
            entries = self.fit_in_lines(carry(&survey.state, &loaded.state, origin));
        }
        if !entries.is_empty() {
            repaired.push("wrote down again what was still known of skills, snapshots and decisions".into());
        }
        // The `seq` of the entry that is built here, which comes last.
        let whole_from = survey.state.seq.saturating_add(entries.len() as u64 + 1);
        let mut entry = Entry::new(action::REPAIR, origin);
        for damage in &survey.damage {
            let (name, new_ref) = self.set_aside(damage, whole_from).await?;
            entry.refs.insert(name, Some(new_ref));
            if !damage.implied {
                repaired.push(match damage.bytes {
                    Some(_) => format!("set {} aside as blob {}", damage.fault.place, damage.key),
                    None => format!("recorded the gap at {}", damage.fault.place),
                });
            }
        }
        entry.evidence.insert("summary".into(), format!("recorded {} fault(s) of the log", entry.refs.len()).into());
        if let Some(new_ref) = self.keep_carried_files(&entries).await? {
            entry.refs.insert(format!("{CARRIED_FILES}{whole_from}"), Some(new_ref));
        }
        entries.push(entry);
        self.blobs.flush().await?;
        loaded.replace(survey.state);
        self.append_chained(loaded, entries, &self.new_id()).await?;
        self.note_new_beginning(&loaded.state);
        Ok(repaired)
    }

    /// Release 0.1.0 knows nothing of carried deletions, and would collect their blobs. It honours a ref.
    async fn keep_carried_files(&self, entries: &[Entry]) -> Result<Option<Ref>> {
        let mut by_root = BTreeMap::<String, Vec<Item>>::new();
        for deletion in entries.iter().filter_map(Entry::carried).flat_map(|carried| carried.deleted) {
            by_root.entry(deletion.root).or_default().extend(deletion.before);
        }
        let mut lists = Vec::new();
        // The items are listed as they are, with the marks that keep secrets out of a bucket.
        for items in by_root.values() {
            let list = serde_json::to_vec(items).map_err(|cause| Error::Invalid(cause.to_string()))?;
            lists.push(self.blobs.put_bytes(list.into()).await?);
        }
        Ok(if lists.is_empty() { None } else { Some(Ref::new(serde_json::json!({})).keeping_trees(lists)) })
    }

    /// Accepts the [`Loss`](crate::Loss) called `name`. Once none is left, blobs are collected again, and
    /// so are those that only the lost entries named.
    pub async fn accept_loss(&self, name: &str, origin: &Origin) -> Result<Entry> {
        let transaction = self.transaction().await?;
        let mut entry =
            Entry::new(action::REPAIR, &origin.clone().with("summary", format!("accepted the loss {name}")));
        for (key, damage_ref) in transaction.state().refs(DAMAGE) {
            let record = DamageRecord::read(damage_ref);
            if record.awaits_acceptance() && loss_name(key) == name {
                let value = serde_json::json!(DamageRecord { accepted: Some(self.now().to_string()), ..record });
                entry.refs.insert(format!("{DAMAGE}{key}"), Some(Ref { value, ..damage_ref.clone() }));
            }
        }
        if entry.refs.is_empty() {
            let candidates = transaction.state().unaccepted_losses().into_iter().map(|loss| loss.name).collect();
            return Err(Error::NotFound { kind: "loss", name: name.into(), candidates });
        }
        transaction.commit(entry).await
    }

    /// Stores again those of the `lost` blobs that some file in a root still holds. Says what it did.
    pub(super) async fn refill(&self, mut lost: BTreeSet<Digest>) -> Result<Vec<String>> {
        let mut repaired = Vec::new();
        for root in self.tree.roots() {
            if lost.is_empty() {
                break;
            }
            let Ok(scan) = self.tree.scan(&root, &Scope::Fresh(vec![RelPath::root()])).await else { continue };
            let files = scan.tree.files().map(|(path, digest)| (digest, path.clone()));
            let found: BTreeMap<_, _> = files.filter(|(digest, _)| lost.contains(digest)).collect();
            let mut stored = BTreeSet::new();
            self.store_files(&root, found.iter().map(|(digest, path)| (path.clone(), *digest)).collect(), &mut stored)
                .await?;
            for (digest, path) in found.iter().filter(|(digest, _)| stored.contains(digest)) {
                lost.remove(digest);
                repaired.push(format!("refilled blob {} from {root}:{path}", digest.short()));
            }
        }
        Ok(repaired)
    }

    /// The ref that records a fault: it keeps the damaged bytes, and every blob that they name.
    /// `whole_from` is the first entry after which the state is whole again.
    pub(super) async fn set_aside(&self, damage: &Damage, whole_from: u64) -> Result<(String, Ref)> {
        let mut new_ref = Ref::new(serde_json::to_value(&damage.fault).unwrap_or_default());
        if let Some(lost_after) = damage.lost_after {
            new_ref.value["lost_after"] = lost_after.into();
            new_ref.value["whole_from"] = whole_from.into();
        }
        if let Some(bytes) = &damage.bytes {
            new_ref.blobs.push(self.blobs.put_bytes(bytes.clone()).await?);
            // The bytes cannot be parsed, so whatever looks like a digest is taken for one.
            let hex_runs = bytes.split(|byte| !byte.is_ascii_hexdigit()).filter(|run| run.len() == 64);
            let named: BTreeSet<Digest> = hex_runs.filter_map(|run| str::from_utf8(run).ok()?.parse().ok()).collect();
            for digest in named {
                match self.content(&digest, "", None).await {
                    Err(Error::MissingBlob { .. }) => {}
                    Ok(Content::Text(text)) if serde_json::from_slice::<Vec<Item>>(&text).is_ok() => {
                        new_ref.trees.push(digest)
                    }
                    _ => new_ref.blobs.push(digest),
                }
            }
        }
        Ok((format!("{DAMAGE}{}", damage.key), new_ref))
    }
}
