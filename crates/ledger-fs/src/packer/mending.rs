//! Checks the packs' own bytes, and mends what other copies allow. The ledger's check names the versions that are lost.

use std::collections::BTreeSet;

use ledger_core::backend::{Access, BlobStore};
use ledger_core::{Digest, Fault, FaultKind, Report, Result};

use super::Packer;
use crate::packs::{Changes, Pack, Packs, Table};

/// What is wrong with one pack.
struct Damage {
    /// Where each stretch of bytes starts that is not as it was written.
    places: BTreeSet<u64>,
    /// The blobs whose own frames are among those.
    blobs: Vec<Digest>,
    /// Whether one of the places is the pack's end, after which whole members are gone.
    is_cut: bool,
}

impl Damage {
    fn of(packs: &Packs, name: &str, pack: &Pack) -> Result<Self> {
        let table = pack.table()?;
        let mut places = BTreeSet::from_iter(table.damaged_labels.iter().copied());
        places.extend(table.unknown.iter().map(|bytes| bytes.start));
        let mut blobs = Vec::new();
        for member in &table.members {
            if !pack.has_intact_frame(member)? {
                blobs.push(member.sha256);
                places.insert(member.offset);
            }
        }
        let is_cut = packs.is_cut_between_members(name, table);
        if is_cut {
            places.insert(table.size);
        }
        Ok(Self { places, blobs, is_cut })
    }

    fn problem(&self) -> Option<String> {
        let first = self.places.first()?;
        let mut problem =
            format!("it is damaged or cut short in {} place(s), the first from byte {first} on", self.places.len());
        if !self.blobs.is_empty() {
            let names: Vec<_> = self.blobs.iter().map(Digest::short).collect();
            problem +=
                &format!("; what builds on the blob(s) {} comes back once a repair finds those", names.join(", "));
        }
        Some(problem)
    }
}

impl Packer {
    /// Adds to `report` what is wrong with the packs and their indexes. Nothing is written.
    pub fn check(&self, report: &mut Report) -> Result<()> {
        let mut faults = Vec::new();
        for name in self.packs().names()? {
            let problem = self.check_pack(&name, &mut report.notes).unwrap_or_else(|error| Some(error.to_string()));
            faults.extend(problem.map(|problem| Fault::new(FaultKind::DamagedPack, &place_of(&name), problem)));
        }
        // A crash may leave an index behind too, and then nothing is missing.
        if report.faults.iter().any(|fault| fault.kind == FaultKind::MissingBlob) {
            for name in self.packs().names_with_only_an_index()? {
                report.notes.push(format!("{} is gone, though its index is still there", place_of(&name)));
            }
        }
        // A cause stands before its effects.
        report.faults.splice(0..0, faults);
        Ok(())
    }

    fn check_pack(&self, name: &str, notes: &mut Vec<String>) -> Result<Option<String>> {
        let Some(pack) = self.packs().open(name)? else { return Ok(None) };
        let problem = Damage::of(self.packs(), name, &pack)?.problem();
        // A pack that has just been replaced has lost its index too.
        if problem.is_none() && !self.packs().has_right_index(name, pack.table()?) && self.packs().open(name)?.is_some()
        {
            notes.push(format!("the index of {} is missing or wrong; a repair or gc rebuilds it", place_of(name)));
        }
        Ok(problem)
    }

    /// The blobs whose own frames are damaged. History may no longer name one on which others build.
    pub fn damaged_blobs(&self) -> Result<Vec<Digest>> {
        let mut blobs = Vec::new();
        for name in self.packs().tables()?.keys() {
            if let Some(pack) = self.packs().open(name)? {
                blobs.extend(Damage::of(self.packs(), name, &pack).map(|damage| damage.blobs).unwrap_or_default());
            }
        }
        Ok(blobs)
    }

    /// Mends each damaged copy of a blob, plain or packed, from another one, and rebuilds indexes. Says what it did.
    pub async fn repair(&self) -> Result<Vec<String>> {
        let mut done = Vec::new();
        for name in self.packs().names()? {
            let _guard = self.blobs.guard(Access::Capture).await?;
            let _lock = self.packs().lock().await?;
            // The check that follows a repair reports a pack that cannot be opened.
            let Ok(Some(pack)) = self.packs().open(&name) else { continue };
            let Ok(damage) = Damage::of(self.packs(), &name, &pack) else { continue };
            done.extend(self.repair_plain_copies(pack.table()?).await?);
            if !damage.places.is_empty() {
                done.extend(self.repair_pack(&name, &damage)?);
            }
        }
        done.extend(self.rebuild_indexes().await?);
        Ok(done)
    }

    async fn repair_plain_copies(&self, table: &Table) -> Result<Vec<String>> {
        let mut done = Vec::new();
        for digest in table.members.iter().map(|member| &member.sha256) {
            let is_damaged = self.blobs.plain_size(digest)?.is_some() && !self.blobs.has_sound_plain(digest);
            if is_damaged && self.blobs.make_plain(digest).await? {
                done.push(format!("refilled blob {} from a pack", digest.short()));
            }
        }
        self.blobs.flush().await?;
        Ok(done)
    }

    fn repair_pack(&self, name: &str, damage: &Damage) -> Result<Option<String>> {
        // The new pack does not show the cut, but has not mended it.
        let mut places_left = usize::from(damage.is_cut);
        for new_name in self.packs().rewrite(&BTreeSet::from([name.into()]), &Changes::default())?.packs {
            if let Some(pack) = self.packs().open(&new_name)? {
                places_left += Damage::of(self.packs(), &new_name, &pack)?.places.len();
            }
        }
        match damage.places.len().saturating_sub(places_left) {
            0 => Ok(None),
            mended => {
                Ok(Some(format!("wrote {} anew, with {mended} damaged place(s) mended or set aside", place_of(name))))
            }
        }
    }

    /// Says what it did.
    pub(super) async fn rebuild_indexes(&self) -> Result<Vec<String>> {
        let mut done = Vec::new();
        if self.packs().names()?.is_empty() {
            return Ok(done);
        }
        let _guard = self.blobs.guard(Access::Capture).await?;
        let _lock = self.packs().lock().await?;
        for name in self.packs().names()? {
            let Ok(Some(pack)) = self.packs().open(&name) else { continue };
            let Ok(table) = pack.table() else { continue };
            // Only its index shows that a pack was cut between members.
            if !self.packs().has_right_index(&name, table) && !self.packs().is_cut_between_members(&name, table) {
                self.packs().rebuild_index(&name, table)?;
                done.push(format!("rebuilt the index of {}", place_of(&name)));
            }
        }
        Ok(done)
    }
}

fn place_of(name: &str) -> String {
    format!("packs/{name}.pack")
}
