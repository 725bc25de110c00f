//! A change that is too large for one line of the log, as several entries and back.
//!
//! A skill can grow past the limit in steps that each fit. Its deletion and its return must be recorded all the same.

use std::collections::BTreeMap;

use crate::skill::is_manifest_of;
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
        // In JSON, a byte of a path takes at most eight bytes and the rest of an item at most 200. That spares
        // measuring most entries.
        let at_most = |item: &Item| {
            let target = if let Some(Node::Link { target }) = &item.node { target.len() } else { 0 };
            200 + 8 * (item.path.len() + target)
        };
        let limit = limits::LINE_BYTES - SPARE_BYTES;
        self.items().map(at_most).sum::<usize>() > limit && self.items().map(json_bytes).sum::<usize>() > limit
    }
}

fn json_bytes(item: &Item) -> usize {
    serde_json::to_vec(item).map_or(0, |json| json.len() + 1)
}

/// Entries that each fit in a line and together do what `entry` does. `entry` has its id already, and
/// the first part keeps it.
pub(crate) fn split(entry: Entry) -> Vec<Entry> {
    let paths = sides_in_order(&entry);
    let mut part = Entry { before: Vec::new(), after: Vec::new(), ..entry };
    // The refs go on the last part, so that they are set only once all of the change is in the log.
    let refs = std::mem::take(&mut part.refs);
    let mut continuation = Entry { id: Default::default(), extra: Default::default(), ..part.clone() };
    continuation.extra.insert(CONTINUES.into(), part.id.as_str().into());

    let mut parts = Vec::new();
    let mut bytes = 0;
    for Sides { before, after } in paths {
        if bytes > PART_BYTES {
            parts.push(part);
            part = continuation.clone();
            bytes = 0;
        }
        bytes += before.iter().chain(&after).map(json_bytes).sum::<usize>();
        part.before.extend(before);
        part.after.extend(after);
    }
    part.refs = refs;
    parts.push(part);

    for part in &mut parts {
        part.before.sort_by(|a, b| a.path.cmp(&b.path));
        part.after.sort_by(|a, b| a.path.cmp(&b.path));
    }
    let count = parts.len();
    parts[0].extra.insert(PARTS.into(), count.into());
    parts
}

/// The items for one path, which must stay in one part.
struct Sides {
    before: Option<Item>,
    after: Option<Item>,
}

/// The paths of `entry` in the order in which its parts take them. `SKILL.md` comes first, so that the first part
/// makes the skill come or go. A folder goes only after what it holds.
fn sides_in_order(entry: &Entry) -> Vec<Sides> {
    let skills: Vec<_> = entry.skill_names().filter_map(|name| entry.skill_path(name)).collect();
    let is_manifest = |change: &Change| skills.iter().any(|skill| is_manifest_of(change.path.as_bytes(), skill));
    let (first, rest): (Vec<_>, Vec<_>) = entry.changes().into_iter().partition(is_manifest);
    let (removals, others): (Vec<_>, Vec<_>) = rest.into_iter().partition(|change| change.after.is_none());

    let mut sides = Vec::new();
    for Change { path, before, after } in first.into_iter().chain(removals.into_iter().rev()).chain(others) {
        let item = |node| Item::new(&path, node);
        sides.push(Sides { before: before.map(item), after: after.map(item) });
    }
    for filled in entry.before.iter().filter(|item| item.filled) {
        sides.push(Sides { before: Some(filled.clone()), after: None });
    }
    sides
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
