//! What is locked holds only its approved version, and nothing that was taken back is lost.

mod commands;
mod hook;
mod other_features;
mod proposals;
mod redacted;
mod unseen;
mod writers;

use crate::world::{World, column};

/// Tracks `foo` and `bar`, and locks `foo`.
pub(crate) fn with_foo_locked() -> World {
    let world = World::with(&["foo", "bar"]);
    world.ok("lock foo");
    world
}

pub(crate) fn locked_skills(world: &World) -> Vec<String> {
    let mut skills = world.json("trust list");
    skills.as_array_mut().unwrap().retain(|skill| skill["locked"] == true);
    column(&skills, "skill")
}

/// Runs `trust enforce`, and gives each take-back as `SKILL CHANGE DRAFT`.
#[track_caller]
pub(crate) fn enforce(world: &World) -> Vec<String> {
    let report = world.json("trust enforce");
    let [skills, changes, drafts] = ["skill", "change", "draft"].map(|key| column(&report["taken_back"], key));
    (0..skills.len()).map(|index| format!("{} {} {}", skills[index], changes[index], drafts[index])).collect()
}

pub(crate) fn drafts(world: &World) -> Vec<String> {
    let mut skills = world.json("trust list");
    skills.as_array_mut().unwrap().retain(|skill| skill["root"] == "drafts");
    column(&skills, "skill")
}

pub(crate) fn gaps(world: &World) -> Vec<String> {
    column(&world.json("status")["gaps"], "code")
}
