//! Several machines and one bucket: a folder always, and MinIO where `scripts/test` provides one.

mod cost;
mod cursor;
mod enrolling;
mod gitignore;
mod operating;
mod policies;
mod releases;
mod signed_releases;
mod syncing;
mod tampering;

use serde_json::Value;

use crate::minio::Minio;
use crate::world::{Ran, World};

pub(crate) struct Remote {
    pub(crate) url: String,
    variables: Vec<(&'static str, String)>,
    pub(crate) folder: tempfile::TempDir,
}

impl Remote {
    pub(crate) fn folder() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { url: format!("file://{}", folder.path().display()), variables: Vec::new(), folder }
    }

    pub(crate) fn on(minio: &Minio) -> Self {
        Self { url: "s3://bucket/team".into(), variables: minio.variables(), ..Self::folder() }
    }

    pub(crate) fn host(&self, name: &str) -> World {
        let mut world = World::with(&["foo", "bar"]);
        world.variables.clone_from(&self.variables);
        world.ok(&format!("config set host {name}"));
        world.ok(&format!("remote set {}", self.url));
        world
    }

    /// A host whose stream has the objects 0 to 3, and the entries 1 to 5. Its `foo/SKILL.md` ends as `NAME 3`.
    fn host_with_history(&self, name: &str) -> World {
        let world = self.host(name);
        world.ok("sync");
        for number in 1..=3 {
            edit(&world, &format!("{name} {number}"));
            world.ok("sync");
        }
        world
    }

    fn try_to_recover(&self, host_and_flags: &str) -> (World, Ran) {
        let mut world = World::empty();
        world.variables.clone_from(&self.variables);
        let ran = world.run(&format!("recover {} --into skills --host {host_and_flags}", self.url));
        (world, ran)
    }

    pub(crate) fn recover(&self, host: &str) -> (World, Ran) {
        let (world, ran) = self.try_to_recover(host);
        let ran = ran.exits(0);
        world.assert_settled();
        (world, ran)
    }

    /// Runs a script in the bucket's folder. `$O` is the start of an object's name, without its last digit.
    fn tamper(&self, script: &str) {
        World::empty().shell(&format!("cd {}; O=0000000000000000000; {script}", self.folder.path().display())).exits(0);
    }
}

fn edit(world: &World, text: &str) -> String {
    world.write("foo/SKILL.md", text);
    world.record()
}

/// What `fleet` on `reader` says of `host`.
#[track_caller]
fn row(reader: &World, host: &str) -> Value {
    let fleet = reader.json("fleet");
    fleet.as_array().unwrap().iter().find(|row| row["host"] == host).unwrap_or_else(|| panic!("{fleet:#}")).clone()
}

/// Publishes the bundle `team`, whose one skill `deploy` has this text.
#[track_caller]
pub(crate) fn publish(world: &World, text: &str, flags: &str) -> Ran {
    world.write("../team/deploy/SKILL.md", format!("---\nname: deploy\ndescription: Deploys\n---\n{text}\n"));
    world.ok(&format!("bundle publish team --name team {flags}"))
}

/// The last line of the skill that `team` has installed.
fn deployed(world: &World) -> String {
    world.read("deploy/SKILL.md").lines().last().unwrap().into()
}

/// The name that `verify --remote` gives the loss in this stream.
#[track_caller]
fn loss_in(reader: &World, stream: &str) -> String {
    let out = reader.run("verify --remote").exits(1).out;
    let note = out.lines().find(|line| line.starts_with(&format!("note: {stream}: if its stream cannot be repaired")));
    note.unwrap_or_else(|| panic!("{out}")).rsplit(' ').next().unwrap().into()
}
