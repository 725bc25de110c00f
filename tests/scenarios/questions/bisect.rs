use super::*;
use crate::world::{column, snapshot};

const PASSES_UNLESS_BROKEN: &str = "-- sh -c '! grep broken SKILL.md'";

/// A version for each of `texts`, and the ids of their entries.
fn versions(world: &World, skill: &str, texts: &[&str]) -> Vec<String> {
    let number = |(index, text)| with_lines(world, skill, &format!("{index} {text}\n"));
    texts.iter().enumerate().map(number).collect()
}

#[test]
fn it_finds_the_change_through_a_rename_in_few_runs_and_touches_no_root() {
    let world = World::with(&["foo"]);
    world.link("foo/way-out", world.root.join("foo/SKILL.md"));
    let ids = versions(&world, "foo", &[&["fine"; 9][..], &["broken"; 2]].concat());
    world.rename("foo", "bar");
    world.record();
    versions(&world, "bar", &["broken too"; 4]);

    let vandal = "-- sh -c 'test ${PWD##*/} = bar && test -x scripts/run.sh || exit 200; echo x >> way-out; ! grep broken SKILL.md && rm -r *'";
    let report = world.changes_nothing(&format!("--json bisect bar {vandal}")).exits(0).json();
    assert_eq!((&report["first_bad"], &report["runs"]), (&ids[9].clone().into(), &6.into()));
    assert_eq!(snapshot(&world.store.join("cache/checks")).len(), 0);

    let ran = world.ok(&format!("bisect foo --good {} {PASSES_UNLESS_BROKEN}", ids[7])).prints("+9 broken");
    assert!(ran.out.ends_with(&format!("skledger undo {}\n", ids[9])), "{}", ran.out);
}

#[test]
fn it_finds_a_change_that_is_not_recorded_yet_and_one_to_what_the_oldest_version_lacked() {
    let world = World::with(&["foo"]);
    let ids = versions(&world, "foo", &["feature", "feature", "feature", "feature", "", "", "", ""]);
    assert_eq!(world.json("bisect foo -- grep -q feature SKILL.md")["first_bad"], ids[4]);
    world.remove("foo/scripts/run.sh");
    let report = world.json("bisect foo -- scripts/run.sh");
    assert_eq!(report["first_bad"], world.json("log")[0]["id"]);
}

#[test]
fn skipped_versions_are_named_and_leave_no_guess() {
    let world = World::with(&["foo"]);
    trim_all(&world);
    let ids = versions(&world, "foo", &["KEY=one", "fine", "KEY=two", "unsure", "broken", "broken"]);
    world.feed("redact --containing - -y", "KEY=").exits(0);

    let report = world.json(&format!("bisect foo {PASSES_UNLESS_BROKEN}"));
    assert_eq!(report["first_bad"], ids[4]);
    assert_eq!(column(&report["skipped"], "id"), ["null", &ids[0], &ids[2]]);

    let line = "bisect foo -- sh -c 'grep -q unsure SKILL.md && exit 125; ! grep broken SKILL.md'";
    world.run(line).exits(1).prints("redacted").prints("trimmed").prints("exit status 125").warns("any of 3 changes");
    let report = world.run(&format!("--json {line}")).exits(1).json();
    assert!(report["first_bad"].is_null());
    assert_eq!(column(&report["suspects"], "id"), ids[2..5]);
}

#[test]
fn a_command_that_hangs_is_bad_and_one_that_gives_no_answer_is_an_error() {
    let world = World::with(&["other"]);
    let before = column(&world.json("log"), "id")[0].clone();
    let ids = versions(&world, "foo", &["fine", "broken", "broken"]);
    let hangs = "bisect foo --timeout 2 -- sh -c '! grep -q broken SKILL.md || sleep 60'";
    assert_eq!(world.json(hangs)["first_bad"], ids[1]);

    world.refuses("bisect foo -- true", 1, "nothing to find");
    world.refuses("bisect foo -- no-such-program", 1, "passes on no version");
    world.refuses("bisect foo -- sh -c 'exit 125'", 1, "could be judged");
    world.refuses("bisect foo -- sh -c 'exit 128'", 1, "give up");
    world.refuses(&format!("bisect foo --good {} {PASSES_UNLESS_BROKEN}", ids[1]), 1, "passes on no version");
    world.refuses(&format!("bisect foo --good {before} -- false"), 1, "did not exist");
    world.refuses("bisect foo", 2, "CMD");
}

#[test]
fn a_link_out_of_the_skill_is_not_taken_for_the_fault() {
    let world = World::with(&["foo", "lib"]);
    world.remove("foo/scripts/run.sh");
    world.link("foo/scripts/run.sh", "../../lib/scripts/run.sh");
    world.link("foo/shared", "../lib");
    world.record();
    let ids = versions(&world, "foo", &["fine", "broken"]);
    world.remove("foo/scripts");
    world.write("foo/SKILL.md", "broken");
    let ran = world.ok("--json bisect foo -- sh -c 'scripts/run.sh && ! grep broken SKILL.md'");
    assert_eq!(ran.warns("scripts/run.sh is a link").warns("shared is a link").json()["first_bad"], ids[1]);
}

#[test]
fn the_command_is_told_that_it_is_in_the_copy() {
    let world = World::with(&["foo"]);
    world.shell("cd skills/foo; skledger bisect foo -- printenv PWD no-such-variable").exits(1).prints("/bisect-");
}

#[test]
fn an_absolute_link_within_the_skill_leads_to_the_copy() {
    let world = World::with(&["foo"]);
    world.link("../alias", "skills");
    world.link("foo/same", world.home.join("alias/foo/SKILL.md"));
    world.write("foo/scripts/foo", "A file with the skill's name.");
    let ids = versions(&world, "foo", &["fine", "broken", "broken"]);
    for skill in [".", "foo", "../../foo/SKILL.md"] {
        let script = format!("cd skills/foo/scripts; skledger --json bisect {skill} -- sh -c '! grep broken same'");
        assert_eq!(world.shell(&script).exits(0).json()["first_bad"], ids[1]);
    }
}

#[test]
fn a_link_to_a_link_leads_where_that_one_led_in_each_version() {
    let world = World::with(&["foo"]);
    world.link("foo/current", "SKILL.md");
    world.link("foo/same", world.root.join("foo/current"));
    world.record();
    world.shell("cd skills/foo; echo broken > other.md; skledger record; ln -sf other.md current").exits(0);
    let relinked = world.record();
    let ran = world.json("bisect skills/foo/SKILL.md -- sh -c '! grep broken same'");
    assert_eq!(ran["first_bad"], relinked);
}
