//! What did it say then, who wrote this line, and which change broke it.

mod bisect;
mod blame;
mod cat;

use crate::world::{World, manifest};

/// Gives the skill's `SKILL.md` these lines after its usual ones, and records that.
fn with_lines(world: &World, skill: &str, lines: &str) -> String {
    world.write(&format!("{skill}/SKILL.md"), manifest("foo") + lines);
    world.record()
}

/// Drops every entry so far.
fn trim_all(world: &World) {
    world.wait("2400h");
    world.write("notes.md", "The newest entry is always kept.");
    world.record();
    world.ok("config set keep 1d");
    world.ok("gc -y");
}
