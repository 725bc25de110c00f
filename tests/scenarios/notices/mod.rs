//! People hear of what has happened without asking: in the agent's session, and through `notify.command`.

mod command;
mod session;

use std::fs;

use serde_json::Value;

use crate::world::World;

const SIX_SKILLS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

/// In two parts, so that this file holds none.
fn token() -> String {
    format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8")
}

/// Has `notify.command` append each notice to a file.
pub(crate) fn listen(world: &World) {
    world.ok(&format!("config set notify.command 'cat >> {}/heard'", world.home.display()));
}

/// Waits until the command has got at least `number` notices, and returns all that it has got.
pub(crate) fn heard(world: &World, number: usize) -> Vec<Value> {
    let text = || fs::read_to_string(world.home.join("heard")).unwrap_or_default();
    world.eventually("root list", |_| text().matches('\n').count() >= number);
    text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Runs the command that a notice ends with.
pub(crate) fn follow(world: &World, notice: &str) {
    let (_, command) = notice.rsplit_once(": ").unwrap();
    world.shell(&format!("{command} -y")).exits(0);
}
