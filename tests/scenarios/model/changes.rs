//! What some entries did to each skill, and so what must hold once they are taken back.

use std::collections::{BTreeMap, BTreeSet};

use ledger_core::{Digest, Entry, EntryId};

use super::picture::{MANIFEST, Place, SkillId, owner, version};
use super::run::Done;

/// The net change of some entries to one skill.
#[derive(Debug, Default)]
pub(super) struct Change {
    /// Each file that they touched, as the first found it and as the last left it.
    pub(super) files: BTreeMap<String, [Option<String>; 2]>,
    /// Every folder that they name, and the one that the skill was in before them, if they tell.
    pub(super) places: BTreeSet<Place>,
    pub(super) first_place: Option<Place>,
    /// Whether the skill came, went or moved.
    pub(super) is_more_than_an_edit: bool,
    /// The files that something else added after one of them had moved the skill.
    pub(super) added_since_a_move: BTreeSet<String>,
    /// The entry by which the skill first came to a place from another.
    first_move: Option<EntryId>,
    /// Where they last left the skill deleted, if they did.
    deleted_at: Option<Place>,
    /// Where they last wrote to the skill.
    last_place: Option<Place>,
    /// Whether one of them deleted the skill, and a later one found it again.
    has_come_back: bool,
    /// Whether that was at another place.
    has_come_back_elsewhere: bool,
}

/// `entries` are newest first.
pub(super) fn of(entries: &[Entry], texts: &BTreeMap<Digest, String>) -> BTreeMap<SkillId, Change> {
    let mut changes = BTreeMap::<SkillId, Change>::new();
    for entry in entries.iter().rev() {
        let mut sides = BTreeMap::<(SkillId, String), [Option<(Place, String)>; 2]>::new();
        for (side, items) in [&entry.before, &entry.after].into_iter().enumerate() {
            for (path, node) in items.iter().filter(|item| !item.filled).map(|item| item.checked().unwrap()) {
                let Some(text) = node.digest().map(|digest| texts[&digest].clone()) else { continue };
                let place = Place { root: entry.root.clone(), folder: path.parent().to_string() };
                let name = String::from_utf8_lossy(path.name()).into();
                sides.entry((owner(&text), name)).or_default()[side] = Some((place, text.clone()));
            }
        }
        let skills: BTreeSet<_> = sides.keys().map(|(skill, _)| skill).collect();
        assert!(
            skills.len() <= 1 || entry.action == "repair",
            "wrong skill: entry {} takes two skills for one",
            entry.id
        );
        for ((skill, _), [before, _]) in &sides {
            if let (Some(change), Some((place, _))) = (changes.get_mut(skill), before) {
                change.has_come_back |= change.deleted_at.is_some();
                change.has_come_back_elsewhere |= change.deleted_at.as_ref().is_some_and(|earlier| earlier != place);
            }
        }
        for ((skill, name), [before, after]) in sides {
            let change = changes.entry(skill).or_default();
            let place_of = |side: &Option<(Place, String)>| side.as_ref().map(|(place, _)| place.clone());
            change.places.extend(place_of(&before).into_iter().chain(place_of(&after)));
            if name == MANIFEST && place_of(&before) != place_of(&after) && !change.is_more_than_an_edit {
                change.is_more_than_an_edit = true;
                change.first_place = place_of(&before);
            }
            if after.is_some() {
                change.last_place = place_of(&after);
            }
            if name == MANIFEST {
                change.deleted_at = if after.is_none() { place_of(&before) } else { None };
            }
            let has_moved_before = change.first_move.as_ref().is_some_and(|id| *id != entry.id);
            if has_moved_before && before.is_some() && !change.files.contains_key(&name) {
                change.added_since_a_move.insert(name.clone());
            }
            if entry.moved_to.is_some() || entry.moved_from.is_some() || entry.extra.contains_key("came_from") {
                change.first_move.get_or_insert(entry.id.clone());
            }
            let [before, after] = [before, after].map(|side| side.map(|(_, text)| text));
            change.files.entry(name).or_insert([before, None])[1] = after;
        }
    }
    changes
}

/// Checks that what `done` does not name as left is as it was before `changes`.
pub(super) fn assert_taken_back(changes: &BTreeMap<SkillId, Change>, done: &Done) {
    for (id, change) in changes {
        let before = done.before.get(id);
        let after = done.after.get(id);
        let places_now = before.into_iter().chain(after).map(|skill| &skill.place);
        // A skill that is gone is named by its last place, which these entries need not know.
        let is_named = done.names_as_left(change.places.iter().chain(places_now));
        if is_named || (after.is_none() && done.names_anything_as_left()) {
            continue;
        }
        if change.is_more_than_an_edit && change.first_place.is_none() {
            assert_eq!(after, None, "untrue success: the creation of skill {id} is not undone");
            continue;
        }
        let Some(after) = after else {
            let only_added = change.files.values().all(|[first, _]| first.is_none());
            assert!(before.is_none() && only_added, "untrue success: skill {id} is not there");
            continue;
        };
        for (name, [first, last]) in &change.files {
            let [first, last] = [first, last].map(|text| text.as_deref().map(version));
            if first != last || (change.is_more_than_an_edit && before.is_none()) {
                let now = after.files.get(name).map(|text| version(text));
                assert_eq!(now, first, "untrue success: {name} of skill {id} at {:?}", after.place);
            }
        }
        // A deleted skill that has come back and moved on stays where it is.
        let was_deleted = change.deleted_at.is_some() || change.has_come_back_elsewhere;
        let has_moved_on = |now: &Place| change.has_come_back && change.last_place.as_ref() != Some(now);
        match before {
            Some(before) if !change.is_more_than_an_edit => {
                assert_eq!(after.place, before.place, "skill {id} moved unasked")
            }
            Some(before) if has_moved_on(&before.place) && after.place == before.place => {}
            _ if change.is_more_than_an_edit && !was_deleted => {
                assert_eq!(Some(&after.place), change.first_place.as_ref(), "untrue success: the place of skill {id}");
            }
            _ => {}
        }
    }
}
