//! Where a skill is, and what one entry does to that.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::skill::{is_archived, is_manifest_of};
use crate::{Entry, EntryId, Error, Item, Node, RelPath, Skill};

/// On the first half of a move that takes two entries: the `root:path` that the skill went to.
const LEFT_FOR: &str = "left_for";
/// On the second half of such a move, or on a deleted skill's return: the `root:path` where it last was.
const CAME_FROM: &str = "came_from";
/// On a deleted skill's return: the entry by which it had gone.
const RETURNS: &str = "returns";
/// It is a guess where the skill is after this entry.
const UNSURE: &str = "unsure";

/// A root's name and a path in it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "(String, Vec<u8>)", into = "(String, Vec<u8>)")]
pub(crate) struct Place {
    pub(crate) root: String,
    pub(crate) path: RelPath,
}

impl Place {
    pub(crate) fn new(root: &str, path: &RelPath) -> Self {
        Self { root: root.into(), path: path.clone() }
    }

    /// The place of `skill`.
    pub(crate) fn of(skill: &Skill) -> Self {
        Self::new(&skill.root, &skill.path)
    }

    /// `root:path`, as entries write it.
    pub(crate) fn name(&self) -> String {
        format!("{}:{}", self.root, self.path.to_lossy())
    }

    pub(crate) fn is_archived(&self) -> bool {
        is_archived(&self.path)
    }
}

impl From<Place> for (String, Vec<u8>) {
    fn from(place: Place) -> Self {
        (place.root, place.path.as_bytes().into())
    }
}

impl TryFrom<(String, Vec<u8>)> for Place {
    type Error = Error;

    fn try_from((root, path): (String, Vec<u8>)) -> Result<Self, Error> {
        let path = if path.is_empty() { RelPath::root() } else { RelPath::new(path)? };
        Ok(Self { root, path })
    }
}

/// What an entry does to the place of its skill.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PlaceChange {
    /// The entry is about no one skill.
    NoSkill,
    /// The skill is there before and after.
    Stays(Place),
    /// The skill is created, comes back, or comes from a place that another entry lists.
    Arrives(Place),
    /// The skill is deleted, held, or goes to a place that another entry lists.
    Leaves(Place),
    /// The skill moves within its root, which includes its archive.
    Moves { from: Place, to: Place },
}

impl PlaceChange {
    pub(crate) fn of(entry: &Entry) -> Self {
        let Some(folder) = entry.skill_folder() else { return Self::NoSkill };
        let own = Place::new(&entry.root, &folder);
        let place_named = |name: &Option<String>| Some(Place::new(&entry.root, &entry.skill_path(name.as_ref()?)?));
        if let Some(to) = place_named(&entry.moved_to) {
            return Self::Moves { from: own, to };
        }
        if let Some(from) = place_named(&entry.moved_from) {
            return Self::Moves { from, to: own };
        }
        match (marker_in(&entry.before, &folder), marker_in(&entry.after, &folder)) {
            (Some(_), None) => Self::Leaves(own),
            (None, Some(_)) => Self::Arrives(own),
            _ => Self::Stays(own),
        }
    }

    pub(crate) fn places(&self) -> Vec<&Place> {
        match self {
            Self::NoSkill => Vec::new(),
            Self::Stays(place) | Self::Arrives(place) | Self::Leaves(place) => vec![place],
            Self::Moves { from, to } => vec![from, to],
        }
    }
}

/// What makes `folder` a skill among `items`: its `SKILL.md`, or its being a link.
fn marker_in<'a>(items: &'a [Item], folder: &RelPath) -> Option<&'a Node> {
    for item in items.iter().filter(|item| !item.filled) {
        let Some(node) = &item.node else { continue };
        if (is_manifest_of(&item.path, folder) && !node.is_dir()) || (item.path == folder.as_bytes() && node.is_link())
        {
            return Some(node);
        }
    }
    None
}

impl Entry {
    /// The `root:path` that the skill went to, if this is the first half of a move that takes two
    /// entries. A move to another root is one of those.
    pub fn left_for(&self) -> Option<&str> {
        self.extra.get(LEFT_FOR)?.as_str()
    }

    /// The `root:path` where an arriving skill last was, if that is known and this entry does not list it.
    pub fn came_from(&self) -> Option<&str> {
        self.extra.get(CAME_FROM)?.as_str()
    }

    /// Whether a skill comes, goes or changes its place by this entry.
    pub(crate) fn moves_a_skill(&self) -> bool {
        !matches!(PlaceChange::of(self), PlaceChange::Stays(_) | PlaceChange::NoSkill)
    }

    /// The id of the entry by which the arriving skill had gone.
    pub(crate) fn returns(&self) -> Option<&str> {
        self.extra.get(RETURNS)?.as_str()
    }

    /// Whether it is a guess that the skill moved, went or stayed as this entry says.
    pub fn is_unsure(&self) -> bool {
        self.extra.get(UNSURE) == Some(&Value::Bool(true))
    }

    pub(crate) fn set_left_for(&mut self, place: &Place) {
        self.extra.insert(LEFT_FOR.into(), place.name().into());
    }

    pub(crate) fn set_came_from(&mut self, place: &Place) {
        self.extra.insert(CAME_FROM.into(), place.name().into());
    }

    pub(crate) fn set_returns(&mut self, departure: &EntryId) {
        self.extra.insert(RETURNS.into(), departure.as_str().into());
    }

    pub(crate) fn set_unsure(&mut self) {
        self.extra.insert(UNSURE.into(), true.into());
    }

    /// Another writer may use the same keys for something else.
    pub(crate) fn clear_identity_keys(&mut self) {
        for key in [LEFT_FOR, CAME_FROM, RETURNS, UNSURE] {
            self.extra.shift_remove(key);
        }
    }

    /// The folder of the entry's skill. Another writer names a skill by its last segment alone, so
    /// there the paths decide.
    pub(crate) fn skill_folder(&self) -> Option<RelPath> {
        let named = self.skill_path(&self.skill)?;
        let paths = || self.items().filter_map(|item| RelPath::new(&item.path).ok());
        if paths().any(|path| path.is_within(&named)) {
            return Some(named);
        }
        for path in paths() {
            if let Some(folder) = path.ancestors().find(|folder| folder.name() == named.as_bytes()) {
                return Some(folder);
            }
        }
        Some(named)
    }
}
