//! What a person at a terminal gets: a pager, tables that fit, and plans that can be taken in at a glance.

use crate::attribution::Session;
use crate::world::{Ran, Terminal, World, column, manifest};

fn at_80_columns(world: &World, line: &str) -> Terminal {
    let mut command = world.command(line);
    command.env("COLUMNS", "80").env("NO_COLOR", "1");
    Terminal::start(command)
}

fn with_variables(world: &World, line: &str, variables: &[(&str, &str)]) -> Ran {
    let mut command = world.command(line);
    command.envs(variables.iter().copied());
    Terminal::start(command).finish()
}

#[test]
fn a_pager_is_chosen_and_left_out_as_git_does_it() {
    let world = World::with(&["foo"]);
    let marking = ("PAGER", "sed \"s/^/$LESS> /\"");
    with_variables(&world, "log", &[marking]).exits(0).prints("FRX> ");
    with_variables(&world, "--help", &[marking]).exits(0).prints("FRX> ");
    with_variables(&world, "blame foo", &[marking, ("LESS", "S")]).exits(0).prints("S> ");
    with_variables(&world, "list", &[marking, ("SKLEDGER_PAGER", "sed s/foo/own/")]).exits(0).prints("own");
    for (line, variable) in
        [("log --no-pager", marking), ("log --json", marking), ("status", marking), ("log", ("SKLEDGER_PAGER", ""))]
    {
        assert!(!with_variables(&world, line, &[marking, variable]).exits(0).out.contains("FRX>"), "{line}");
    }
    assert!(!world.shell("PAGER='sed s/^/paged/' skledger log").exits(0).out.contains("paged"));
    with_variables(&world, "log", &[("PAGER", "no-such-pager")])
        .exits(0)
        .prints("cannot run the pager")
        .prints("baseline");
}

#[test]
fn quitting_the_pager_early_is_no_failure_and_notes_come_after_it() {
    let world = World::with(&["foo"]);
    world.write("foo/long.md", "A line.\n".repeat(100_000));
    world.record();
    let ran = with_variables(&world, "log -p -n 1", &[("PAGER", "head -n 1; echo quit")]).exits(0);
    assert!(ran.out.find("quit").unwrap() < ran.out.find("--limit 0").unwrap(), "{}", ran.out);
}

#[test]
fn tables_fit_the_terminal_and_a_pipe_gets_them_whole() {
    let skill = "a-long-category-name/and-another-one/a-skill-with-a-very-long-name-indeed";
    let world = World::with(&[skill, "日本語のとても長い名前を持つスキルの例その一とその二とその三"]);
    let script =
        "for skill in skills/*/*/a-* skills/日*; do echo x >> $skill/SKILL.md; echo x > $skill/references/a.md; done";
    Session::of(&world, "claude", "7d2e1f0a-1111-4111-8111-111111111111").runs(script);
    Session::of(&world, "hermes", "20261230_073515_cd366c").runs("rm -r skills/日*");
    world.write(&format!("{skill}/SKILL.md"), manifest(skill) + &"A long line. ".repeat(20));

    for line in [
        "log",
        "sessions",
        "trust list",
        "list --deleted",
        "status",
        "undo --last --dry-run",
        &format!("blame {skill}"),
    ] {
        let screen = at_80_columns(&world, line).finish().exits(0).out;
        let width = |row: &str| row.chars().map(|c| if c > '\u{3000}' { 2 } else { 1 }).sum::<usize>();
        let is_of_a_table = |row: &&str| row.contains("  ");
        assert!(screen.lines().filter(is_of_a_table).all(|row| width(row) <= 80), "{line}:\n{screen}");
    }
    at_80_columns(&world, "log").finish().prints("claude ").prints(" 7d2e1f0a ").prints(" 20261230_073515 ");
    at_80_columns(&world, "log").finish().prints(" a-skill-with-a-very-long");
    world.write(&format!("{skill}/SKILL.md"), format!("First line.\nhttps://{}\n", "example.org/".repeat(9)));
    at_80_columns(&world, &format!("blame {skill}")).finish().prints("1  First line.");
    at_80_columns(&world, "list").finish().prints(skill);
    world.ok("log").prints(skill).prints("agent  claude  7d2e1f0a ");
}

#[test]
fn a_large_plan_fits_a_screen_starts_with_its_sum_and_hides_no_conflict() {
    let skills: Vec<String> = (0..20).map(|number| format!("skill-{number}")).collect();
    let world = World::with(&skills.iter().map(String::as_str).collect::<Vec<_>>());
    world.shell("for skill in skills/*; do echo x | tee $skill/SKILL.md > $skill/references/a.md; done").exits(0);
    let batch = column(&world.json("record")["entries"], "batch")[0].clone();

    let screen = at_80_columns(&world, &format!("undo --batch {batch}")).answer("n").exits(1).out;
    let lines: Vec<_> = screen.lines().collect();
    assert_eq!(
        lines[..2],
        ["Taking back 20 changes in 20 skills: 40 files to restore.", "  skill-0   2 files to restore"]
    );
    assert!(lines.len() <= 24 && !screen.contains("error"), "{screen}");
    assert_eq!(lines.last(), Some(&"Cancelled; nothing was changed."));

    world.write("skill-9/SKILL.md", "changed again");
    world
        .run(&format!("undo --batch {batch} -y"))
        .exits(3)
        .prints("1 in conflict")
        .prints("conflict  skill-9/SKILL.md");
}

#[test]
fn the_prompt_shows_the_diff_of_a_merge_and_asks_again() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", manifest("foo").replace("About", "Spoilt"));
    let id = world.record();
    world.write("foo/SKILL.md", world.read("foo/SKILL.md") + "Kept.\n");
    let store = crate::world::snapshot(&world.store.join("blobs"));
    world.changes_nothing(&format!("undo {id} --dry-run --diff")).exits(0).prints("+description: About foo");
    assert_eq!(crate::world::snapshot(&world.store.join("blobs")), store);

    let mut terminal = at_80_columns(&world, &format!("undo {id}"));
    terminal.wait_for("[y/N]");
    terminal.type_line("d");
    terminal.wait_for("-description: Spoilt foo\r\n+description: About foo");
    terminal.answer("y").exits(0).prints("Done.");
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo") + "Kept.\n");
}

#[test]
fn only_a_skill_that_was_moved_out_is_called_quarantined_and_a_loose_file_has_its_path() {
    let world = World::with(&["held", "changed"]);
    world.ok("trust quarantine held -y");
    world.write("changed/SKILL.md", "edited");
    world.write("notes/todo.md", "Outside any skill.");
    world.ok("record");

    let list = world.ok("trust list").out;
    let levels: Vec<_> = list.lines().skip(1).map(|line| line.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!(levels, ["unreviewed", "quarantined"]);
    assert_eq!(column(&world.json("trust list"), "level"), ["quarantined"; 2]);
    assert!(!world.ok("log").prints(" notes/todo.md ").out.contains(" - "));
}

#[test]
fn a_plan_that_is_cut_short_names_what_it_removes_first() {
    let skills: Vec<String> = (0..30).map(|number| format!("skill-{number}")).collect();
    let world = World::with(&skills.iter().map(String::as_str).collect::<Vec<_>>());
    let script =
        "for skill in skills/*; do echo x >> $skill/SKILL.md; done; mkdir skills/zz; echo z > skills/zz/SKILL.md";
    Session::of(&world, "claude", "s").runs(script);
    at_80_columns(&world, "undo --last").answer("n").prints("1 file to remove").prints("and 12 more");
    world.ok("undo --last --dry-run").prints("Add --diff to see every path.");
}
