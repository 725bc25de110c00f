//! What the last scan saw, so that the next need not read what has not changed.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::sys::Stat;

/// A folder's names, sorted.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing<'a> {
    /// The folder's own stat, if the names may be reused while it stays the same.
    pub(super) stat: Option<Stat>,
    #[serde(borrow)]
    pub(super) children: Vec<Child<'a>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Child<'a> {
    #[serde(borrow)]
    pub(super) name: Cow<'a, [u8]>,
    pub(super) known: Known<'a>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Known<'a> {
    #[default]
    Nothing,
    File(Stat, [u8; 32]),
    Dir(#[serde(borrow)] Listing<'a>),
}

impl<'a> Listing<'a> {
    pub(super) fn holds(&self, name: &[u8]) -> bool {
        self.children.binary_search_by(|child| (*child.name).cmp(name)).is_ok()
    }

    /// The listing for `names`, keeping what is known of those that were there before.
    pub(super) fn renamed(self, names: Vec<Vec<u8>>) -> Vec<Child<'a>> {
        let mut old = self.children.into_iter().peekable();
        let child = |name: Vec<u8>| {
            while old.next_if(|child| *child.name < *name).is_some() {}
            old.next_if(|child| *child.name == *name).unwrap_or(Child { name: name.into(), known: Known::Nothing })
        };
        names.into_iter().map(child).collect()
    }
}

/// When a scan began.
#[derive(Clone, Copy)]
pub(super) struct Start(i64);

impl Start {
    pub(super) fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64))
    }

    /// Whether any later write must change `stat`. One within the same tick of the file system's
    /// clock would not, so a young stat is not remembered.
    pub(super) fn can_trust(self, stat: &Stat) -> bool {
        const SECOND: i64 = 1_000_000_000;
        let tick = if stat.changed_nanos % SECOND == 0 { 2 * SECOND } else { SECOND / 20 };
        stat.changed_nanos < self.0 - tick && stat.modified_nanos.abs_diff(self.0) > tick as u64
    }
}
