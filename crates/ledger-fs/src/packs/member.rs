//! One blob in a pack, and the label that stands before its frame.

use ledger_core::Digest;
use serde::{Deserialize, Serialize};

/// A label is a frame that `zstd` skips: a magic number, the length of the rest, and the rest.
pub(super) const LABEL_START: [u8; 8] = [0x5b, 0x2a, 0x4d, 0x18, (LABEL_BYTES - 8) as u8, 0, 0, 0];
pub(super) const LABEL_BYTES: u64 = 80;
/// In a label, in place of a base. No frame starts there, since a label does.
const NO_BASE: u64 = 0;

/// A blob in a pack. Its JSON is a line of the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Member {
    pub(crate) sha256: Digest,
    /// The length of its content.
    pub(crate) size: u64,
    /// Where its frame starts in the pack.
    pub(crate) offset: u64,
    /// The length of its frame.
    pub(crate) length: u64,
    /// For a delta, the `offset` of the earlier member whose content it needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base: Option<u64>,
    /// Of its frame.
    pub(crate) crc32: u32,
    /// When the blob was last stored, in microseconds. The collector spares young blobs.
    pub(crate) stored: i64,
}

impl Member {
    /// Where the next label starts.
    pub(super) fn end(&self) -> u64 {
        self.offset.saturating_add(self.length)
    }

    /// What it takes of the pack.
    pub(crate) fn packed_size(&self) -> u64 {
        self.length.saturating_add(LABEL_BYTES)
    }

    pub(super) fn to_label(self) -> Vec<u8> {
        let mut label = LABEL_START.to_vec();
        label.extend(self.sha256.as_bytes());
        label.extend(self.size.to_le_bytes());
        label.extend(self.length.to_le_bytes());
        label.extend(self.base.unwrap_or(NO_BASE).to_le_bytes());
        label.extend(self.stored.to_le_bytes());
        label.extend(self.crc32.to_le_bytes());
        label.extend(checksum(&label, self.offset));
        label
    }

    /// `None` unless `label` is whole, and was written for a frame at `offset`.
    pub(super) fn from_label(label: &[u8], offset: u64) -> Option<Self> {
        let (fields, stored_checksum) = label.split_last_chunk::<4>()?;
        if *stored_checksum != checksum(fields, offset) {
            return None;
        }
        let mut rest = fields.strip_prefix(&LABEL_START)?;
        let sha256 = Digest::from_bytes(take(&mut rest)?);
        let size = u64::from_le_bytes(take(&mut rest)?);
        let length = u64::from_le_bytes(take(&mut rest)?);
        let base = match u64::from_le_bytes(take(&mut rest)?) {
            NO_BASE => None,
            base => Some(base),
        };
        let stored = i64::from_le_bytes(take(&mut rest)?);
        let crc32 = u32::from_le_bytes(take(&mut rest)?);
        Some(Self { sha256, size, offset, length, base, crc32, stored })
    }
}

/// It covers the place too, since a stored file may itself be a pack, with labels in it.
fn checksum(fields: &[u8], offset: u64) -> [u8; 4] {
    crc32fast::hash(&[fields, &offset.to_le_bytes()].concat()).to_le_bytes()
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*first)
}
