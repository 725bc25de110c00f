//! What is locked holds only its approved version, and nothing that was taken back is lost.

mod commands;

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
