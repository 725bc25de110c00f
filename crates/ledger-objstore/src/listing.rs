//! What a listing says of a stream, and a short fingerprint of that.
//!
//! A fingerprint that has changed is only a reason to read the stream: copying a bucket changes it too.

use std::collections::BTreeMap;
use std::ops::Range;

use futures::TryStreamExt;
use ledger_core::backend::Position;
use ledger_core::{Digest, Result};
use object_store::ObjectMeta;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use crate::client::{Client, PAGE};
use crate::log::{Name, object_key, object_number};

/// Objects are fingerprinted in blocks of this many, so that one page of a listing covers two of them.
const BLOCK: u64 = 400;
pub(crate) const EVERY_BLOCK: Range<u64> = 0..u64::MAX;

pub(crate) fn block_of(object: u64) -> u64 {
    object / BLOCK
}

/// The key after which a listing has to start to show all of `block`. `None` for the first.
pub(crate) fn key_before_block(folder: &Path, block: u64) -> Option<Path> {
    Some(object_key(folder, block.saturating_mul(BLOCK).checked_sub(1)?))
}

/// What tells one version of an object from another without reading it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) size: u64,
    etag: String,
}

impl Stamp {
    pub(crate) fn new(size: u64, etag: Option<&str>) -> Self {
        Self { size, etag: etag.unwrap_or_default().trim_matches('"').into() }
    }

    pub(crate) fn of(object: &ObjectMeta) -> Self {
        Self::new(object.size, object.e_tag.as_deref())
    }

    /// A store without ETags never vouches for an object.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self == other && !self.etag.is_empty()
    }
}

/// The objects in a stream's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Listing {
    /// By number.
    pub(crate) objects: BTreeMap<u64, Stamp>,
    /// By the position at which each says that the lines start. An emptied one does not count.
    pub(crate) checkpoints: BTreeMap<u64, Stamp>,
    /// No part of the stream, though a query over `*.jsonl` would read them.
    pub(crate) strays: Vec<Path>,
}

impl Listing {
    pub(crate) async fn of(client: &Client, folder: &Path) -> Result<Self> {
        let mut listing = Self::default();
        let mut objects = client.list(folder, None);
        while let Some(object) = objects.try_next().await? {
            listing.add(folder, &object);
        }
        listing.strays.sort();
        Ok(listing)
    }

    /// What one request shows from the block `first` on, and the blocks that this covers whole.
    pub(crate) async fn of_one_page(client: &Client, folder: &Path, first: u64) -> Result<(Self, Range<u64>)> {
        let (objects, has_more) = client.list_up_to(folder, key_before_block(folder, first).as_ref(), PAGE).await?;
        let mut listing = Self::default();
        for object in &objects {
            listing.add(folder, object);
        }
        let end = if has_more { listing.last_block().max(first) } else { EVERY_BLOCK.end };
        Ok((listing, first..end))
    }

    pub(crate) fn add(&mut self, folder: &Path, object: &ObjectMeta) {
        let Some(segments) = object.location.prefix_match(folder) else { return };
        let is_in_a_subfolder = segments.count() > 1;
        let file = object.location.filename().unwrap_or_default();
        match Name::parse(file) {
            Some(Name::Object(number)) if !is_in_a_subfolder => {
                self.objects.insert(number, Stamp::of(object));
            }
            _ if object.size == 0 => {}
            Some(Name::Checkpoint(start)) if !is_in_a_subfolder => {
                self.checkpoints.insert(start.0, Stamp::of(object));
            }
            name if name.is_some() || file.ends_with(".jsonl") => self.strays.push(object.location.clone()),
            _ => {}
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn last_block(&self) -> u64 {
        self.objects.last_key_value().map_or(0, |(number, _)| block_of(*number))
    }

    /// Where the newest checkpoint says that the lines start.
    pub(crate) fn checkpoint(&self) -> Option<Position> {
        self.checkpoints.last_key_value().map(|(start, _)| Position(*start))
    }

    pub(crate) fn first_object(&self) -> u64 {
        object_number(self.checkpoint().unwrap_or_default())
    }

    /// The first number from `start` on that no object has.
    pub(crate) fn first_free(&self, start: u64) -> u64 {
        (start..u64::MAX).find(|number| !self.objects.contains_key(number)).unwrap_or(start)
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint_below(u64::MAX)
    }

    /// The fingerprint that the stream had before it got the object `end`, if it has only grown since.
    pub(crate) fn fingerprint_below(&self, end: u64) -> Fingerprint {
        let mut fingerprint = Fingerprint { has_strays: !self.strays.is_empty(), ..Fingerprint::default() };
        for (number, stamp) in self.objects.range(..end) {
            fingerprint.add(Name::Object(*number), stamp);
        }
        for (start, stamp) in &self.checkpoints {
            fingerprint.add(Name::Checkpoint(Position(*start)), stamp);
        }
        fingerprint
    }
}

/// Digests of a listing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Fingerprint {
    blocks: BTreeMap<u64, String>,
    checkpoints: String,
    has_strays: bool,
}

impl Fingerprint {
    /// Objects have to be added in the order of their numbers.
    pub(crate) fn add(&mut self, name: Name, Stamp { size, etag }: &Stamp) {
        const DIGITS: usize = 16;
        let (digest, number) = match name {
            Name::Object(number) => (self.blocks.entry(block_of(number)).or_default(), number),
            Name::Checkpoint(start) => (&mut self.checkpoints, start.0),
        };
        *digest = Digest::of(format!("{digest} {number} {size} {etag}")).to_string()[..DIGITS].into();
    }

    /// Whether a listing that covers these `blocks` has shown what this fingerprint stands for.
    pub(crate) fn is_borne_out_by(&self, seen: &Self, blocks: &Range<u64>) -> bool {
        if *blocks == EVERY_BLOCK {
            return self == seen;
        }
        // Checkpoints sort after every object, and a stray may sort anywhere.
        let has_shown_checkpoints = blocks.end == EVERY_BLOCK.end;
        let in_range = |(block, _): &(&u64, &String)| blocks.contains(block);
        self.blocks.iter().filter(in_range).eq(seen.blocks.iter().filter(in_range))
            && (!has_shown_checkpoints || self.checkpoints == seen.checkpoints)
            && (self.has_strays || !seen.has_strays)
    }
}
