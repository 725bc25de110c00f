//! Publishing, pulling and reverting.

use std::path::Path;

use serde_json::json;

use crate::fleet::Remote;
use crate::minio::Minio;
use crate::world::{World, column, fixtures, manifest, put};

fn text(name: &str, first: &str, last: &str) -> String {
    format!("{}{first}\n\n1\n2\n3\n\n{last}\n", manifest(name))
}

/// Publishes `source/` with these skills, each with these first and last lines.
fn publish(world: &World, skills: &[&str], first: &str) {
    let _ = std::fs::remove_dir_all(world.home.join("source"));
    for skill in skills {
        put(&world.home.join(format!("source/{skill}/SKILL.md")), text(skill, first, "end"));
    }
    world.ok("bundle publish source --name team");
}

fn a_bad_release_is_rolled_out_and_reverted(remote: &Remote) {
    let [publisher, a, b] = ["publisher", "a", "b"].map(|name| remote.host(name));
    let pull = || [&a, &b].map(|host| (host.ok("bundle pull team -y"), host.files()).1);
    publish(&publisher, &["ops/web", "ops/db"], "good");
    let first = pull();
    assert_eq!(a.read("ops/web/SKILL.md"), text("ops/web", "good", "end"));
    publish(&publisher, &["ops/web", "evil"], "bad");
    assert!(
        pull().iter().all(|files| files.contains_key(Path::new("evil")) && !files.contains_key(Path::new("ops/db")))
    );
    publisher.ok("bundle revert team");
    publisher.run("bundle revert team").exits(1).warns("first release");
    publisher.ok("config set gc_grace 0");
    assert_eq!(publisher.json("gc --remote -y")["trashed"], 0);
    assert_eq!(pull(), first);
    assert_eq!(first[0], first[1]);
    a.ok("bundle pull team -y").prints("installed already");
    a.ok("sync");
    a.ok("verify --remote");

    let publishers = [&publisher, &a, &b].into_iter().cycle().zip(0..6).map(|(host, number)| {
        put(&host.home.join(format!("{number}/SKILL.md")), text("one", &number.to_string(), ""));
        host.command(&format!("bundle publish {number} --name race")).spawn().unwrap()
    });
    assert!(publishers.collect::<Vec<_>>().into_iter().all(|child| child.wait_with_output().unwrap().status.success()));
    let releases = b.json("bundle list race");
    assert_eq!(column(&releases, "version"), ["1", "2", "3", "4", "5", "6"]);
    assert_eq!(std::collections::BTreeSet::from_iter(column(&releases, "sha256")).len(), 6);
}

#[test]
fn in_a_folder_a_bad_release_is_rolled_out_and_reverted() {
    a_bad_release_is_rolled_out_and_reverted(&Remote::folder());
}

#[test]
#[ignore = "needs MinIO"]
fn on_minio_a_bad_release_is_rolled_out_and_reverted() {
    a_bad_release_is_rolled_out_and_reverted(&Remote::on(&Minio::start()));
}

#[test]
fn a_pull_merges_with_local_edits_or_refuses_and_can_be_undone_and_done_again() {
    let world = World::with(&["own"]);
    publish(&world, &["web"], "one");
    world.refuses("bundle pull team", 1, "add -y");
    world.ok("bundle pull team -y");
    world.write("web/SKILL.md", text("web", "one", "local"));
    world.write("web/notes.md", "local");
    publish(&world, &["web"], "two");
    let pulled = world.json("bundle pull team -y")["entries"].take();
    assert_eq!(column(&pulled, "action"), ["edit", "pull"]);
    assert_eq!([world.read("web/SKILL.md"), world.read("web/notes.md")], [text("web", "two", "local"), "local".into()]);

    world.shell("skledger config set gc_grace 0; skledger gc -y").exits(0);
    world.undo(&column(&pulled, "id")[1]);
    assert_eq!(world.json("bundle list")[0]["installed_in"], json!(["skills"]));
    world.ok("bundle pull team -y");
    assert_eq!(world.read("web/SKILL.md"), text("web", "two", "local"));

    world.write("web/SKILL.md", text("web", "mine", "local"));
    world.refuses("bundle pull team@1 -y", 3, "--force overwrites them");
    publish(&world, &["own"], "takes the place of a local skill");
    world.refuses("bundle pull team -y", 3, "own/SKILL.md");
    world.refuses("bundle pull team@9 -y", 1, "team@3");
    world.remove("web");
    world.ok("bundle pull team@2 -y");
    assert_eq!(world.read("web/SKILL.md"), text("web", "two", "end"));
    world.ok("config set enabled false");
    world.refuses("bundle pull team@1 -y", 1, "turned off");
}

#[test]
fn an_earlier_release_that_was_restored_is_no_local_edit_and_another_bundles_skill_stays() {
    let world = World::with(&[]);
    publish(&world, &["a", "b"], "one");
    world
        .shell(
            "skledger bundle pull team -y; skledger snapshot create one; skledger bundle publish source/b --name other",
        )
        .exits(0);
    publish(&world, &["a", "c"], "two");
    world.ok("bundle pull team -y");
    let second = world.files();
    world.shell("skledger snapshot restore one -y; skledger bundle pull team -y").exits(0);
    assert_eq!(world.files(), second);
    world.write("a/SKILL.md", text("a", "two", "local"));
    world.ok("bundle pull team@1 -y").warns("a/SKILL.md: it keeps a local edit");
    world.shell("skledger bundle pull other -y; skledger bundle pull team -y").exits(0);
    assert!(world.has("b/SKILL.md") && world.has("c/SKILL.md"));
}

#[test]
fn one_skill_installs_under_its_name_without_its_secrets() {
    let world = World::with(&[]);
    put(&world.home.join("work/SKILL.md"), manifest("deploy"));
    put(&world.home.join("work/.env"), "TOKEN=1");
    world.shell("cd work; skledger bundle pack . -o b.tgz; cp b.tgz ..; skledger bundle pack . -o b.tgz; cmp b.tgz ../b.tgz").exits(0).warns(".env is left out");
    world.ok("bundle publish b.tgz --name d");
    world.ok("bundle publish b.tgz --name d").prints("Nothing new");
    world.ok("bundle pull d -y");
    assert_eq!(Vec::from_iter(world.files().into_keys()), ["deploy", "deploy/SKILL.md"].map(Path::new));
    let folder = world.ok("bundle load d").out;
    assert!(Path::new(folder.trim()).join("SKILL.md").exists());
    world.ok("bundle evict d");
    assert!(!Path::new(folder.trim()).exists());
}

#[test]
#[ignore = "needs agents written for Omnigent"]
fn interoperates_with_omnigents_agents() {
    let world = World::with(&[]);
    for (name, servers, skills, agents) in [("aws_analyst", 2, 0, 0), ("deep-research", 1, 1, 0), ("scribe", 0, 3, 2)] {
        world.ok(&format!("bundle publish {}/omnigent/{name} --name {name}", fixtures().display()));
        let spec = world.json(&format!("bundle load {name}"))["spec"].take();
        assert_eq!(
            ["mcp_servers", "skills", "sub_agents"].map(|key| spec[key].as_array().unwrap().len()),
            [servers, skills, agents]
        );
        world.ok(&format!("bundle pull {name} -y"));
        assert!(world.has(&format!("{name}/config.yaml")));
    }
}

#[test]
fn a_pull_names_a_skill_that_has_moved_and_writes_nothing_into_the_one_that_took_its_name() {
    let world = World::with(&["own"]);
    publish(&world, &["pulled"], "first");
    world.ok("bundle pull team -y");
    world.rename("pulled", "mine");
    put(&world.home.join("source/pulled/new.md"), "of the next release");
    world.ok("bundle publish source --name team");
    world.changes_nothing("bundle pull team --dry-run").exits(0).warns("pulled has moved to skills:mine");
    world.write("pulled/SKILL.md", "---\nname: pulled\ndescription: Unrelated\n---\nAnother.\n");
    world.refuses("bundle pull team -y", 3, "in conflict").prints("another skill has this place");
}

#[test]
fn a_pulled_skill_that_was_put_back_by_hand_still_takes_the_next_release() {
    let world = World::with(&["own"]);
    publish(&world, &["pulled"], "first");
    world.ok("bundle pull team -y");
    world.remove("pulled");
    world.record();
    world.write("pulled/SKILL.md", text("pulled", "first", "edited by hand"));
    publish(&world, &["pulled"], "second");
    world.ok("bundle pull team -y");
    assert_eq!(world.read("pulled/SKILL.md"), text("pulled", "second", "edited by hand"));
}
