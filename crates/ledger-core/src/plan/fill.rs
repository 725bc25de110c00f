//! No hollow skills: finds the files that left a skill just before it was deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::action::Meaning;
use crate::{Entry, Item, Node, RelPath, Timestamp};

const WINDOW: Duration = Duration::from_secs(3600);

/// Reads history newest first on behalf of one deletion.
pub(crate) struct Fill {
    root: String,
    name: String,
    skill: RelPath,
    session: Option<String>,
    since: Timestamp,
    /// Only the latest change to a path says how it left.
    settled: BTreeSet<RelPath>,
    found: BTreeMap<RelPath, Node>,
    done: bool,
}

impl Fill {
    pub(crate) fn new(deletion: &Entry, now: Timestamp) -> Option<Self> {
        let skill = deletion.skill_path(&deletion.skill).filter(|_| deletion.meaning() == Meaning::Deletion)?;
        Some(Self {
            root: deletion.root.clone(),
            name: deletion.skill.clone(),
            skill,
            session: deletion.session().map(String::from),
            since: now.minus(WINDOW),
            settled: deletion.items().filter_map(|item| RelPath::new(&item.path).ok()).collect(),
            found: BTreeMap::new(),
            done: false,
        })
    }

    /// Whether older entries can no longer matter.
    pub(crate) fn is_done(&self) -> bool {
        self.done
    }

    /// Takes the next older entry, which was recorded at `time`.
    pub(crate) fn read(&mut self, entry: &Entry, time: Option<Timestamp>) {
        if self.done || !entry.is_folded() {
            return;
        }
        let recent = time.is_some_and(|time| time >= self.since);
        self.done = !recent && self.session.is_none();
        if self.done || entry.root != self.root || entry.skill_names().all(|name| name != self.name) {
            return;
        }
        let changes = entry.changes();
        let same_session = self.session.is_some() && self.session.as_deref() == entry.session();
        let on_purpose = matches!(entry.meaning(), Meaning::FileRemoval | Meaning::Undo | Meaning::Decision);
        let arrivals = changes.iter().filter(|change| change.before.is_none());
        let renamed: BTreeSet<_> = arrivals.filter_map(|change| change.after.as_ref()?.digest()).collect();
        let manifest = crate::skill::manifest_of(&self.skill);
        for change in changes.into_iter().filter(|change| change.path.is_within(&self.skill)) {
            // Anything older belongs to an earlier skill of this name.
            self.done |= change.before.is_none() && change.path.as_bytes() == manifest;
            if self.settled.insert(change.path.clone())
                && let (Some(node), None) = (change.before, change.after)
                && (recent || same_session)
                && !on_purpose
                && node.digest().is_none_or(|digest| !renamed.contains(&digest))
            {
                self.found.insert(change.path, node);
            }
        }
    }

    /// Adds what was found to the deletion's `before`.
    pub(crate) fn finish(self, deletion: &mut Entry) {
        let files = self.found.iter().filter(|(_, node)| !node.is_dir());
        let needed: BTreeSet<_> = files.flat_map(|(path, _)| path.ancestors().chain([path.clone()])).collect();
        let found = self.found.into_iter().filter(|(path, _)| needed.contains(path));
        deletion.before.extend(found.map(|(path, node)| Item::filled(&path, node)));
        deletion.before.sort_by(|a, b| a.path.cmp(&b.path));
    }
}
