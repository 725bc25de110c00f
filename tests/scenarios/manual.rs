//! Runs the commands that the manual shows.

use std::io::Read;

use crate::browser::Running;
use crate::world::{World, project};

/// The contents of a page's `sh` blocks.
pub(crate) fn shell_blocks(page: &str) -> Vec<String> {
    let text = std::fs::read_to_string(project(page)).unwrap();
    text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap().into()).collect()
}

/// The sample skills in Claude Code's folder. Since November, one has lost a line and one was deleted.
fn damaged_home() -> (World, String) {
    let mut world = World::empty();
    world.root = world.home.join(".claude/skills");
    world.set_time("2026-11-20T10:00:00Z");
    world
        .shell(&format!("mkdir .claude; cp -Rp {} .claude; skledger init", project("examples/skills").display()))
        .exits(0);
    world.set_time("2026-12-05T10:00:00Z");
    let page = "devops/deploy-checklist/SKILL.md";
    world.write(page, world.read(page).replace("- Never deploy after 16:00 on a Friday.\n", ""));
    let id = world.entry("record --actor agent --session s")["id"].as_str().unwrap().to_owned();
    world.remove("writing");
    world.record();
    (world, id)
}

#[test]
fn every_command_in_the_readme_and_the_guide_works() {
    let blocks = ["README.md", "docs/guide.md"].map(shell_blocks).concat();
    let lines: Vec<_> =
        blocks.iter().flat_map(|block| block.lines()).map(|line| line.split(" #").next().unwrap().trim()).collect();
    let (ours, others): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| line.starts_with("skledger "));
    // The tour has a test of its own, and `scripts/check-install` installs.
    assert_eq!(others, ["cargo install --locked --path crates/ledger-cli", "examples/tour.sh", "scripts/test"]);
    assert!(ours.len() > 15);
    for line in ours {
        let (world, id) = damaged_home();
        if let Some(lasting) = line.strip_prefix("skledger ").filter(|rest| ["watch", "serve"].contains(rest)) {
            let mut child = Running(world.command(lasting).spawn().unwrap());
            let mut start = [0; 4];
            child.0.stderr.as_mut().unwrap().read_exact(&mut start).unwrap();
            assert!(&start != b"erro" && child.0.try_wait().unwrap().is_none(), "{line}");
            continue;
        }
        let before = world.files();
        let ran = world.shell(&line.replace("3f9c0a1b", &id[..8]).replacen("skledger", "skledger -y", 1)).exits(0);
        let brings_back = ["undo", "restore"].iter().any(|verb| line.contains(verb)) && !line.contains("--dry-run");
        assert_eq!(world.files() != before, brings_back, "{line}");
        assert!(line.contains('>') || !ran.out.is_empty() && !ran.out.contains("No entries"), "{line}");
    }
}

#[test]
fn the_man_page_and_the_completions_know_the_innermost_flags() {
    let world = World::empty();
    world.ok("man").prints(".SH \"SKLEDGER TRUST APPROVE\"").prints(r"\-\-require\-check");
    let complete = "skledger completions bash > c; bash -c '. ./c; COMP_WORDS=(skledger trust approve --req); COMP_CWORD=3; _skledger skledger --req approve; echo $COMPREPLY'";
    assert_eq!(world.shell(complete).exits(0).out, "--require-check\n");
}
