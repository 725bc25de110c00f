//! One skill behind many links.

use serde_json::json;

use crate::world::{World, column, manifest, snapshot};

/// The root `skills` has the real ones. `claude` and `cursor` link to each, and `claude:other-name` to `x` too.
fn linked(skills: &[&str]) -> World {
    let world = World::empty();
    world.shell("mkdir claude cursor; ln -s ../skills/x claude/other-name").exits(0);
    for skill in skills {
        world.add_skill(skill);
        world.shell(&format!("ln -s ../skills/{skill} claude/; ln -s $HOME/claude/{skill}/ cursor/")).exits(0);
    }
    world.ok("init skills claude cursor");
    world
}

#[test]
fn a_skill_and_its_links_are_one_skill_under_any_of_their_names() {
    let world = linked(&["x", "y"]);
    world.ok("status").prints("2 skills in 3 roots");
    assert_eq!(world.json("list")[0]["links"], json!(["claude:other-name", "claude:x", "cursor:x"]));
    let start = world.json("log -n 1")[0]["id"].as_str().unwrap().to_owned();

    for name in ["x", "other-name"] {
        assert_eq!(world.entry(&format!("skill patch {name} --old Do --new Try"))["root"], "skills");
        assert_eq!(world.json(&format!("log --skill {name}"))[0]["action"], "patch");
        assert_eq!(column(&world.json(&format!("diff {start} --skill {name}")), "path"), ["x/SKILL.md"]);
        world.run(&format!("trust verify {name}")).exits(1);
        world.ok(&format!("restore {name} --at {start} -y"));
        assert_eq!(world.read("x/SKILL.md"), manifest("x"));
    }
    world.shell("rm cursor/x").exits(0);
    world.record();
    assert_eq!(world.json("log --skill x")[0]["root"], "cursor");
}

#[test]
fn a_skill_comes_back_with_the_links_that_went_with_it() {
    for removal in ["skills/x", "claude/x cursor/x", "skills/x claude/x claude/other-name cursor/x"] {
        for name in ["x", "other-name"] {
            if name == "other-name" && !removal.contains("skills") {
                continue;
            }
            let world = linked(&["x", "y"]);
            let folders = || ["skills", "claude", "cursor"].map(|root| snapshot(&world.home.join(root)));
            let before = folders();
            world.shell(&format!("rm -r {removal}")).exits(0);
            world.ok("record");
            world.ok(&format!("restore {name} -y"));
            assert_eq!(folders(), before, "{name} after rm {removal}");
        }
    }
}

#[test]
fn links_do_not_make_a_mass_deletion_of_two_skills() {
    let world = linked(&["x", "y", "z"]);
    world.shell("rm -r */x */y claude/other-name").exits(0);
    assert_eq!(world.ok("record").err, "");
}

#[test]
fn approving_a_skill_approves_its_new_links_but_not_a_blocked_one() {
    let world = linked(&["x"]);
    world.add_skill("new");
    world.shell("ln -s ../skills/new claude/").exits(0);
    world.ok("trust approve new -y");
    world.ok("trust verify");

    world.ok("trust block claude:new -y");
    assert!(world.has("new/SKILL.md"));
    world.shell("ln -s ../skills/new claude/").exits(0);
    world.ok("trust approve new -y");
    world.run("trust verify").exits(1).prints("blocked");
}

#[test]
fn links_that_lead_in_a_circle_are_skills_of_their_own() {
    let world = World::with(&["a"]);
    world.link("one", "two");
    world.link("two", "one");
    world.ok("record");
    assert_eq!(column(&world.json("list"), "skill"), ["a", "one", "two"]);
}
