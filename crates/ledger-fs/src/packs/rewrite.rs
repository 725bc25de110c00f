//! Replaces packs by new ones, with members added or left out. Every change to `packs/` is one of these.
//!
//! The old packs go last. A crash therefore leaves some blobs in two packs, which the next packing tidies up.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, Result};

use super::frame::LARGEST_DELTA;
use super::member::Member;
use super::pack::{Pack, Pieces};
use super::writer::{PackWriter, Version};
use super::{Found, Packs};
use crate::blobs::read_plain;

/// A pack is closed after the group that takes it past this size.
const FULL_PACK_BYTES: u64 = 32 << 20;
/// Stands for the base of a damaged delta where that base is gone. No frame starts there.
const LOST_BASE: u64 = 1;

/// What a rewriting is to change.
#[derive(Debug, Default)]
pub(crate) struct Changes {
    /// The members to leave out.
    pub(crate) dropped: BTreeSet<Digest>,
    /// Whether the bytes of which nothing is known are left out too, and not set aside.
    pub(crate) drops_unknown_bytes: bool,
    /// Plain blobs to add.
    pub(crate) added: Vec<NewVersions>,
    /// Plain blobs that some pack has already, with the time at which each was stored again.
    pub(crate) stored_again: BTreeMap<Digest, i64>,
}

/// Versions of one file, oldest first.
#[derive(Debug)]
pub(crate) struct NewVersions {
    /// The newest version of that file that is packed already.
    pub(crate) after: Option<Digest>,
    pub(crate) versions: Vec<Version>,
}

impl NewVersions {
    /// The member whose group they join. Large versions are never deltas, and join none.
    pub(crate) fn joins(&self) -> Option<Digest> {
        if self.versions.first()?.size > LARGEST_DELTA { None } else { self.after }
    }
}

/// What a rewriting has done.
#[derive(Debug, Default)]
pub(crate) struct Rewritten {
    /// The names of the new packs.
    pub(crate) packs: BTreeSet<String>,
    /// The blobs that they hold and that can be read from them.
    pub(crate) readable: BTreeSet<Digest>,
}

struct Rewrite<'a> {
    packs: &'a Packs,
    changes: &'a Changes,
    writer: PackWriter,
    /// The members whose content has to be read back: those that were encoded, or whose plain copy is to go.
    new: BTreeSet<Digest>,
    done: Rewritten,
}

impl Packs {
    /// Replaces the packs with the `old` names. The caller holds the lock of [`Packs::lock`].
    pub(crate) fn rewrite(&self, old: &BTreeSet<String>, changes: &Changes) -> Result<Rewritten> {
        let writer = PackWriter::new(&self.store)?;
        let new = changes.stored_again.keys().copied().collect();
        let mut rewrite = Rewrite { packs: self, changes, writer, new, done: Rewritten::default() };
        let mut joining: BTreeMap<Digest, Vec<&NewVersions>> = BTreeMap::new();
        for added in &changes.added {
            match added.joins() {
                Some(earlier) => joining.entry(earlier).or_default().push(added),
                None => rewrite.add_as_a_group(added)?,
            }
        }
        for name in old {
            let Some(pack) = self.open(name)? else { continue };
            if !changes.drops_unknown_bytes {
                self.set_aside_unknown_bytes(name, &pack)?;
            }
            for group in pack.table()?.groups() {
                rewrite.start_group()?;
                rewrite.carry_over(&pack, &group)?;
                for added in group.iter().filter_map(|member| joining.remove(&member.sha256)).flatten() {
                    rewrite.add(added)?;
                    // The versions of another file would make poor deltas against these.
                    rewrite.start_group()?;
                }
            }
        }
        for added in joining.into_values().flatten() {
            rewrite.add_as_a_group(added)?;
        }
        let Rewrite { writer, new, mut done, .. } = rewrite;
        done.packs.extend(writer.publish(&self.store, |digest| new.contains(digest))?);
        self.remove(old)?;
        Ok(done)
    }
}

impl Rewrite<'_> {
    fn start_group(&mut self) -> Result<()> {
        self.writer.end_group();
        if self.writer.size() >= FULL_PACK_BYTES {
            let full = std::mem::replace(&mut self.writer, PackWriter::new(&self.packs.store)?);
            self.done.packs.extend(full.publish(&self.packs.store, |digest| self.new.contains(digest))?);
        }
        Ok(())
    }

    fn add_as_a_group(&mut self, added: &NewVersions) -> Result<()> {
        self.start_group()?;
        self.add(added)
    }

    /// A plain blob that is damaged or gone is passed over.
    fn add(&mut self, added: &NewVersions) -> Result<()> {
        for version in &added.versions {
            // A large version is a group by itself, so a full pack may end before it.
            if version.size > LARGEST_DELTA {
                self.start_group()?;
            }
            if let Some(content) = read_plain(&self.packs.store, &version.digest)? {
                self.encode(*version, content)?;
            }
        }
        Ok(())
    }

    /// Returns the new member's offset, or `None` if `content` is not that of `version`.
    fn encode(&mut self, version: Version, content: Pieces) -> Result<Option<u64>> {
        let offset = self.writer.add(version, content)?;
        if offset.is_some() {
            self.new.insert(version.digest);
            self.done.readable.insert(version.digest);
        }
        Ok(offset)
    }

    /// Copies the frames that can stay as they are, and encodes anew whatever built on a member that is dropped or damaged.
    fn carry_over(&mut self, pack: &Pack, group: &[Member]) -> Result<()> {
        // By its offset in the old pack, where each member now is.
        let mut moved_to = BTreeMap::new();
        let mut to_encode = Vec::new();
        for member in group {
            if self.changes.dropped.contains(&member.sha256) || self.done.readable.contains(&member.sha256) {
                continue;
            }
            let stored =
                self.changes.stored_again.get(&member.sha256).map_or(member.stored, |again| member.stored.max(*again));
            let member = Member { stored, ..*member };
            let base = member.base.and_then(|base| moved_to.get(&base).copied());
            if base.is_some() == member.base.is_some() && pack.has_intact_frame(&member)? {
                moved_to.insert(member.offset, self.writer.copy(pack, &member, base)?);
                self.done.readable.insert(member.sha256);
            } else {
                to_encode.push(member);
            }
        }
        for member in to_encode {
            let offset = match self.encode_from_any_copy(pack, &member)? {
                Some(offset) => offset,
                None => {
                    let base = member.base.map(|base| moved_to.get(&base).copied().unwrap_or(LOST_BASE));
                    self.writer.copy_damaged(pack, &member, base)?
                }
            };
            moved_to.insert(member.offset, offset);
        }
        Ok(())
    }

    /// Takes the content from `pack`, or else from a plain blob or another pack. `None` if none of them gives it.
    fn encode_from_any_copy(&mut self, pack: &Pack, member: &Member) -> Result<Option<u64>> {
        let version = Version { digest: member.sha256, size: member.size, stored: member.stored };
        if let Some(content) = pack.read(member)?
            && let Some(offset) = self.encode(version, content)?
        {
            return Ok(Some(offset));
        }
        if let Some(content) = read_plain(&self.packs.store, &member.sha256)?
            && let Some(offset) = self.encode(version, content)?
        {
            return Ok(Some(offset));
        }
        match self.packs.read(&member.sha256)? {
            Found::Content(content) => self.encode(version, content),
            Found::Damaged | Found::Nothing => Ok(None),
        }
    }
}
