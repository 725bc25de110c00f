use super::*;
use crate::attribution::Session;
use crate::world::column;

/// One key of each line after the usual ones.
fn blamed(world: &World, what: &str, key: &str) -> Vec<String> {
    column(&world.json(&format!("blame {what}")), key).split_off(manifest("foo").lines().count())
}

#[test]
fn each_line_keeps_its_entry_through_renames_a_deletion_and_new_line_endings() {
    let world = World::with(&["foo"]);
    world.shell("mkdir team; skledger root add team").exits(0);
    let first = with_lines(&world, "foo", "one\ntwo\n");
    world.rename("foo", "ops/bar");
    world.record();
    Session::of(&world, "claude", "s").runs("sed -i s/two/three/ skills/ops/bar/SKILL.md");
    let second = column(&world.json("log"), "id")[0].clone();
    world.remove("ops/bar");
    world.ok("restore bar -y");
    world
        .shell("mv skills/ops/bar team/baz; skledger record; sed -i 's/$/\\r/' team/baz/SKILL.md; skledger record")
        .exits(0);
    world.shell("printf four >> team/baz/SKILL.md; mv team/baz team/last").exits(0);

    assert_eq!(blamed(&world, "last", "text"), ["one", "three", "four"]);
    assert_eq!(blamed(&world, "last", "id"), [&first, &second, "null"]);
    assert_eq!(blamed(&world, "foo", "actor"), ["unknown", "agent", "unknown"]);
    let lines = world.json("blame last");
    assert_eq!((&lines[0]["line"], &lines[0]["note"]), (&1.into(), &"baseline".into()));
    let text = world.ok("blame last").prints("unrecorded").out;
    assert!(
        text.lines().any(|line| line.starts_with(&second[..8]) && line.contains("claude") && line.ends_with("three"))
    );
}

#[test]
fn a_file_that_is_renamed_keeps_its_lines_and_a_new_skill_under_an_old_name_has_none() {
    let world = World::with(&["foo"]);
    let baseline = column(&world.json("log"), "id")[0].clone();
    world.rename("foo/references/a.md", "foo/b.md");
    world.rename("foo/SKILL.md", "foo/skill.md");
    world.record();
    assert_eq!(column(&world.json("blame foo b.md"), "id"), [&*baseline]);
    assert_eq!(column(&world.json("blame foo"), "id")[0], baseline);

    world.rename("foo", "bar");
    world.record();
    world.write("foo/SKILL.md", "---\nname: other\n---\n");
    let created = world.record();
    assert_eq!(column(&world.json("blame foo"), "id"), [&*created; 3]);
    world.write("foo/image", b"\x00\x01");
    world.refuses("blame foo image", 1, "binary");
}

#[test]
fn a_line_is_not_put_down_for_certain_to_an_entry_whose_past_is_trimmed_or_redacted() {
    let world = World::with(&["foo"]);
    with_lines(&world, "foo", "old\n");
    trim_all(&world);
    with_lines(&world, "foo", "old\nhidden\nKEY=secret\n");
    let cleaned = with_lines(&world, "foo", "old\nhidden\n");
    let newest = with_lines(&world, "foo", "old\nhidden\nnew\n");
    world.feed("redact --containing - -y", "KEY=secret").exits(0);

    assert_eq!(blamed(&world, "foo", "id"), ["null", &cleaned, &newest]);
    assert_eq!(blamed(&world, "foo", "note"), ["trimmed", "or_earlier", "null"]);
    world.ok("blame foo").prints(&format!("^{}", &cleaned[..8])).warns("may be older");
}
