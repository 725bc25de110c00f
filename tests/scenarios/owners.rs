//! The superuser works in another user's home. For anyone else these tests have nothing to try.

use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::path::Path;

use crate::world::{World, put, snapshot};

const USER: (u32, u32) = (4321, 8765);

fn is_superuser() -> bool {
    rustix::process::geteuid().is_root()
}

fn owner_of(path: &Path) -> (u32, u32) {
    let metadata = path.symlink_metadata().unwrap();
    (metadata.uid(), metadata.gid())
}

fn give_home_to_the_user(world: &World) {
    world.shell(&format!("chown -hR {}:{} .", USER.0, USER.1)).exits(0);
}

#[track_caller]
fn assert_the_user_owns_the_whole_home(world: &World) {
    for path in snapshot(&world.home).keys() {
        assert_eq!(owner_of(&world.home.join(path)), USER, "{path:?}");
    }
}

#[test]
fn whatever_the_superuser_creates_in_a_home_belongs_to_its_user() {
    if !is_superuser() {
        return;
    }
    let mut world = World::empty();
    world.store = world.home.join(".local/share/skledger");
    world.add_skill("foo");
    give_home_to_the_user(&world);
    world
        .shell(
            r#"skledger init skills
            skledger hook install claude -y
            skledger hook install hermes -y
            echo '{"hook_event_name":"PreToolUse"}' | skledger hook run claude
            printf unfinished >> "$SKLEDGER_HOME/log/00000001.jsonl"
            echo new | skledger skill write-file foo deep/new.md
            skledger check run --skill foo -- true
            skledger snapshot create good
            skledger snapshot export good good.tar.gz
            skledger snapshot restore good --into unpacked/here
            skledger bundle pack skills/foo -o foo.tar.gz
            skledger export hermes exported
            skledger remote set "file://$HOME/../bucket"
            skledger sync
            skledger bundle publish skills/foo --name foo
            skledger bundle load foo
            skledger --store second recover "file://$HOME/../bucket" --host "$(skledger config get host)" --into back/skills
            rm -r skills
            skledger restore --all -y
            skledger config set max_log_bytes 1
            skledger sync
            skledger gc -y"#,
        )
        .exits(0);
    assert_eq!(world.read("foo/deep/new.md"), "new\n");
    assert_the_user_owns_the_whole_home(&world);
}

#[test]
fn a_file_that_the_superuser_replaces_keeps_its_owner_and_group() {
    if !is_superuser() {
        return;
    }
    let world = World::with(&["foo"]);
    put(&world.home.join("dotfiles/config.yaml"), "model: x\n");
    put(&world.home.join("foo.tar.gz"), "");
    std::fs::create_dir(world.home.join(".hermes")).unwrap();
    symlink("../dotfiles/config.yaml", world.home.join(".hermes/config.yaml")).unwrap();
    world.write("foo/references/a.md", "edited");
    let edit = world.record();
    give_home_to_the_user(&world);
    let replaced = ["dotfiles/config.yaml", "foo.tar.gz", "store/config.toml", "skills/foo/references/a.md"];
    for path in replaced {
        chown(world.home.join(path), Some(11), Some(12)).unwrap();
    }

    world.ok("hook install hermes -y").prints("installed");
    world.ok("bundle pack skills/foo -o foo.tar.gz");
    world.ok("config set keep 1y");
    world.undo(&edit);
    for path in replaced {
        assert_eq!(owner_of(&world.home.join(path)), (11, 12), "{path}");
    }
}

#[test]
fn a_link_in_the_store_does_not_give_the_user_its_target() {
    if !is_superuser() {
        return;
    }
    let world = World::with(&["foo"]);
    let target = world.home.with_file_name("of the superuser");
    put(&target, "private");
    symlink(&target, world.store.join("calls.json")).unwrap();
    give_home_to_the_user(&world);

    world.feed("hook run claude", "{}").exits(0);
    assert_eq!(owner_of(&target).0, 0);
    assert_eq!(std::fs::read_to_string(target).unwrap(), "private");
}
