//! What people and agents do to the roots, with the ledger not looking.

use std::fs;

use super::decisions::is_pulled;
use super::picture::{CLUTTER, MANIFEST, Place, Skill, SkillId, manifest, occupant, support_file};
use super::run::{ROOTS, Run};

/// Few enough that names are reused all the time.
const FOLDERS: [&str; 5] = ["a", "b", "c", "dev/a", "dev/d"];
pub(super) const FILES: [&str; 3] = ["x.md", "y.md", ".env"];

/// One of the skills that are in use.
pub(super) fn any_skill(run: &mut Run) -> Option<(SkillId, Skill)> {
    let skills: Vec<_> = run.picture().into_iter().filter(|(_, skill)| !skill.place.is_archived()).collect();
    run.rng.choice(skills)
}

fn any_free_place(run: &mut Run) -> Option<Place> {
    let root = if run.one_in(4) { ROOTS[1] } else { ROOTS[0] };
    let place = Place { root: root.into(), folder: run.rng.choice(FOLDERS).unwrap().into() };
    occupant(&run.picture(), &place).is_none().then_some(place)
}

fn write(run: &mut Run, place: &Place, name: &str, text: String) {
    run.trace.push(format!("write {place:?}/{name}: {}", super::picture::version(&text)));
    fs::create_dir_all(run.folder(place)).unwrap();
    fs::write(run.folder(place).join(name), text).unwrap();
}

fn last_segment(place: &Place) -> &str {
    place.folder.rsplit('/').next().unwrap()
}

/// One scan cannot tell a skill that is replaced by an unrelated one from a skill that is rewritten. So the
/// ledger looks first, unless the skill that it last saw at `place` is in use elsewhere in that root.
fn record_unless_telling(run: &mut Run, place: &Place, arriving: Option<SkillId>) {
    let recorded = run.recorded_picture();
    let Some(earlier) = occupant(&recorded, place).filter(|earlier| Some(*earlier) != arriving) else { return };
    let lives_on =
        run.picture().get(&earlier).is_some_and(|skill| !skill.place.is_archived() && skill.place.root == place.root);
    let comes_from_afar = arriving.and_then(|id| recorded.get(&id)).is_some_and(|skill| skill.place.root != place.root);
    if !lives_on || comes_from_afar || place.is_archived() {
        run.record();
    }
}

/// For the same reason, before a skill leaves its root or goes out of use.
fn record_if_replaced(run: &mut Run, id: SkillId) {
    let now = run.picture();
    if run.recorded_picture().get(&id).and_then(|skill| occupant(&now, &skill.place)).is_some_and(|other| other != id) {
        run.record();
    }
}

fn create_at(run: &mut Run, place: &Place) {
    record_unless_telling(run, place, None);
    let id = run.next_number();
    run.trace.push(format!("create skill {id}"));
    let version = run.next_number();
    write(run, place, MANIFEST, manifest(id, last_segment(place), version));
    for name in FILES {
        if run.rng.bool() {
            let version = run.next_number();
            write(run, place, name, support_file(id, version));
        }
    }
}

fn move_to(run: &mut Run, id: SkillId, from: &Place, to: &Place) {
    if to.root != from.root || to.is_archived() {
        record_if_replaced(run, id);
    }
    // Nor does it follow a skill into the archive of another root.
    if to.is_archived() && run.recorded_picture().get(&id).is_some_and(|skill| skill.place.root != to.root) {
        run.record();
    }
    record_unless_telling(run, to, Some(id));
    run.trace.push(format!("move {from:?} to {to:?}"));
    fs::create_dir_all(run.folder(to)).unwrap();
    let _ = fs::remove_file(run.folder(to).join(CLUTTER));
    fs::rename(run.folder(from), run.folder(to)).unwrap();
}

pub(super) fn create(run: &mut Run) {
    if let Some(place) = any_free_place(run) {
        create_at(run, &place);
    }
}

pub(super) fn write_file(run: &mut Run) {
    let Some((id, skill)) = any_skill(run) else { return };
    let name = run.rng.choice(FILES).unwrap();
    let version = run.next_number();
    write(run, &skill.place, name, support_file(id, version));
}

pub(super) fn remove_file(run: &mut Run) {
    let Some((_, skill)) = any_skill(run) else { return };
    let names: Vec<_> = skill.files.keys().filter(|name| *name != MANIFEST).collect();
    let Some(name) = run.rng.choice(names) else { return };
    run.trace.push(format!("remove {:?}/{name}", skill.place));
    fs::remove_file(run.folder(&skill.place).join(name)).unwrap();
}

pub(super) fn edit_manifest(run: &mut Run) {
    let Some((_, skill)) = any_skill(run) else { return };
    let text = &skill.files[MANIFEST];
    let edited = text.replace(super::picture::version(text), &format!("Version {}.", run.next_number()));
    write(run, &skill.place, MANIFEST, edited);
}

/// Returns the skill as it was, and where it is now. A pull would bring a second copy of a skill that has moved.
fn move_any(run: &mut Run) -> Option<(Skill, Place)> {
    let (id, skill) = any_skill(run).filter(|(id, _)| !is_pulled(*id))?;
    let to = any_free_place(run)?;
    move_to(run, id, &skill.place, &to);
    Some((skill, to))
}

pub(super) fn move_skill(run: &mut Run) {
    move_any(run);
}

pub(super) fn rename(run: &mut Run) {
    let Some((skill, to)) = move_any(run) else { return };
    let text = &skill.files[MANIFEST];
    let renamed = text.replacen(text.lines().nth(1).unwrap(), &format!("name: {}", last_segment(&to)), 1);
    write(run, &to, MANIFEST, renamed);
}

pub(super) fn move_and_reuse_the_name(run: &mut Run) {
    if let Some((skill, _)) = move_any(run) {
        create_at(run, &skill.place);
    }
}

pub(super) fn archive(run: &mut Run) {
    let Some((id, skill)) = any_skill(run).filter(|(id, _)| !is_pulled(*id)) else { return };
    let folder = format!(".archive/{}-{:014}", last_segment(&skill.place), run.next_number());
    move_to(run, id, &skill.place, &Place { root: skill.place.root.clone(), folder });
}

pub(super) fn trash(run: &mut Run) {
    let Some((id, skill)) = any_skill(run).filter(|(id, _)| !is_pulled(*id)) else { return };
    let folder = format!(".trash/{}/{}", run.next_number(), last_segment(&skill.place));
    move_to(run, id, &skill.place, &Place { root: skill.place.root.clone(), folder });
}

pub(super) fn drop_clutter(run: &mut Run) {
    let Some((_, skill)) = any_skill(run) else { return };
    let version = run.next_number();
    write(run, &skill.place, CLUTTER, format!("Version {version}."));
}

pub(super) fn delete(run: &mut Run) {
    let Some((id, skill)) = any_skill(run) else { return };
    record_if_replaced(run, id);
    run.trace.push(format!("delete {:?}", skill.place));
    fs::remove_dir_all(run.folder(&skill.place)).unwrap();
}
