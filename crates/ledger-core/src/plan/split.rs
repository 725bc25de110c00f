//! A change that is too large for one line of the log, as several entries and back.
//!
//! A skill can grow past the limit in steps that each fit. Its deletion and its return must be recorded all the same.

use std::collections::BTreeMap;

use crate::skill::manifest_of;
use crate::{Change, Entry, Item, Node, limits};

/// On the first entry of such a change: how many there are in all.
const PARTS: &str = "parts";
/// On each of the others: the id of the first.
const CONTINUES: &str = "continues";

/// The items of one part take about this much.
const PART_BYTES: usize = limits::LINE_BYTES / 2;
/// What is set aside for the keys that an entry gets when it is appended.
const SPARE_BYTES: usize = limits::LINE_BYTES / 8;

impl Entry {
    /// The id of the entry whose change this one goes on with.
    pub(crate) fn continues(&self) -> Option<&str> {
        self.extra.get(CONTINUES)?.as_str()
    }

    pub(crate) fn is_continuation(&self) -> bool {
        self.continues().is_some()
    }

    /// How many entries the change takes, if this is the first of several.
    pub(crate) fn parts(&self) -> Option<u64> {
        self.extra.get(PARTS)?.as_u64()
    }

    pub(crate) fn clear_part_keys(&mut self) {
        self.extra.shift_remove(PARTS);
        self.extra.shift_remove(CONTINUES);
    }

    pub(crate) fn is_too_large(&self) -> bool {
        // No byte of a path takes more than eight in JSON, so most entries need not be measured.
        let at_most = |item: &Item| {
            let target = if let Some(Node::Link { target }) = &item.node { target.len() } else { 0 };
            200 + 8 * (item.path.len() + target)
        };
        let limit = limits::LINE_BYTES - SPARE_BYTES;
        self.items().map(at_most).sum::<usize>() > limit && self.items().map(bytes_of).sum::<usize>() > limit
    }
}

fn bytes_of(item: &Item) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len() + 1)
}

/// Entries that each fit in a line and together do what `entry` does. `entry` has its id already, and
/// the first part keeps it.
pub(crate) fn split(mut entry: Entry) -> Vec<Entry> {
    let manifests: Vec<_> =
        entry.skill_names().filter_map(|name| Some(manifest_of(&entry.skill_path(name)?))).collect();
    let is_manifest = |change: &Change| manifests.iter().any(|manifest| manifest == change.path.as_bytes());
    // The first part makes the skill come or go, and a folder goes only after what it holds.
    let (first, rest): (Vec<_>, Vec<_>) = entry.changes().into_iter().partition(is_manifest);
    let (removals, others): (Vec<_>, Vec<_>) = rest.into_iter().partition(|change| change.after.is_none());
    let mut sides: Vec<[Option<Item>; 2]> = Vec::new();
    for change in first.into_iter().chain(removals.into_iter().rev()).chain(others) {
        sides.push([change.before, change.after].map(|node| Some(Item::new(&change.path, node?))));
    }
    let before = std::mem::take(&mut entry.before);
    sides.extend(before.into_iter().filter(|item| item.filled).map(|item| [Some(item), None]));
    entry.after.clear();

    let refs = std::mem::take(&mut entry.refs);
    let mut later = Entry { id: Default::default(), extra: Default::default(), ..entry.clone() };
    later.extra.insert(CONTINUES.into(), entry.id.as_str().into());
    let mut parts = Vec::new();
    let mut bytes = 0;
    for [before, after] in sides {
        if bytes > PART_BYTES {
            parts.push(std::mem::replace(&mut entry, later.clone()));
            bytes = 0;
        }
        bytes += before.iter().chain(&after).map(bytes_of).sum::<usize>();
        entry.before.extend(before);
        entry.after.extend(after);
    }
    entry.refs = refs;
    parts.push(entry);
    for part in &mut parts {
        part.before.sort_by(|a, b| a.path.cmp(&b.path));
        part.after.sort_by(|a, b| a.path.cmp(&b.path));
    }
    let count = parts.len();
    parts[0].extra.insert(PARTS.into(), count.into());
    parts
}

/// Adds the items of `part` to `whole`, in place of any for the same paths.
pub(crate) fn join(whole: &mut Entry, part: &Entry) {
    for (own, more) in [(&mut whole.before, &part.before), (&mut whole.after, &part.after)] {
        let items = std::mem::take(own).into_iter().chain(more.iter().cloned());
        let by_path: BTreeMap<_, _> = items.map(|item| (item.path.clone(), item)).collect();
        *own = by_path.into_values().collect();
    }
    whole.refs.extend(part.refs.clone());
    whole.refs_before.extend(part.refs_before.clone());
}
