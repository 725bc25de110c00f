//! What the last scan saw, so that the next need not read what has not changed.
//!
//! These types are stored with `postcard`, which goes by the order of fields and variants.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use ledger_core::is_manifest_name;
use serde::{Deserialize, Serialize};

use crate::sys::Stat;

/// A folder's children, sorted by name.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing<'a> {
    /// The folder's own stat, if the names may be reused while it stays the same.
    pub(super) stat: Option<Stat>,
    #[serde(borrow)]
    pub(super) children: Vec<Child<'a>>,
    /// Set once this scan has found the folder to be a skill in which nothing has changed: how many paths it holds.
    #[serde(skip)]
    pub(super) unchanged_paths: Option<usize>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Child<'a> {
    #[serde(borrow)]
    pub(super) name: Cow<'a, [u8]>,
    pub(super) known: Known<'a>,
}

/// What is remembered of a child.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Known<'a> {
    #[default]
    Nothing,
    /// The digest that the file had when it had this stat.
    File(Stat, [u8; 32]),
    Dir(#[serde(borrow)] Listing<'a>),
}

impl Listing<'_> {
    pub(super) fn contains(&self, name: &str) -> bool {
        self.children.binary_search_by(|child| (*child.name).cmp(name.as_bytes())).is_ok()
    }

    /// That of the child `name`, if it is a folder.
    pub(super) fn listing_of(&self, name: &[u8]) -> Option<&Self> {
        match &self.children[self.children.binary_search_by(|child| (*child.name).cmp(name)).ok()?].known {
            Known::Dir(listing) => Some(listing),
            Known::File(..) | Known::Nothing => None,
        }
    }

    /// How many paths the walk has yet to look at below this folder, going by what it held.
    pub(super) fn count_paths_to_walk(&self) -> usize {
        let count = |child: &Child| match &child.known {
            Known::Dir(inner) if inner.unchanged_paths.is_some() => 0,
            Known::Dir(inner) => 1 + inner.count_paths_to_walk(),
            Known::File(..) | Known::Nothing => 1,
        };
        self.children.iter().map(count).sum()
    }

    pub(super) fn has_manifest(&self) -> bool {
        self.children.iter().any(|child| is_manifest_name(&child.name))
    }

    /// Makes the sorted `names` the children, and keeps what is known of those that were there before.
    pub(super) fn set_names(&mut self, names: Vec<Vec<u8>>) {
        let mut old_children = std::mem::take(&mut self.children).into_iter().peekable();
        self.children.reserve_exact(names.len());
        for name in names {
            // Old children that sort before this name are gone.
            while old_children.next_if(|old| *old.name < *name).is_some() {}
            let same = old_children.next_if(|old| *old.name == *name);
            self.children.push(same.unwrap_or(Child { name: name.into(), known: Known::Nothing }));
        }
    }
}

/// When a scan began.
#[derive(Clone, Copy)]
pub(super) struct ScanStart {
    nanos: i64,
}

impl ScanStart {
    pub(super) fn now() -> Self {
        Self { nanos: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64) }
    }

    /// Whether any later write must change `stat`. One within the same tick of the file system's
    /// clock would not, so a young stat is not remembered.
    pub(super) fn can_trust(self, stat: &Stat) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let has_coarse_times = stat.changed_nanos % SECOND == 0;
        let tick = if has_coarse_times { 2 * SECOND } else { SECOND / 20 };
        stat.changed_nanos < self.nanos - tick && stat.modified_nanos.abs_diff(self.nanos) > tick as u64
    }
}
