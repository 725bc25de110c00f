//! Runs the commands that the manual shows.

use std::io::Read;

use regex::Regex;

use crate::attribution::Session;
use crate::browser::Running;
use crate::fleet::Remote;
use crate::world::{World, project, put, snapshot};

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
    let session = Session::of(&world, "claude", "7d2e1f0a55");
    session.runs(&format!("grep -v Friday .claude/skills/{page} > new; cat new > .claude/skills/{page}"));
    session.stop();
    let id = world.json("log")[0]["id"].as_str().unwrap().to_owned();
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
fn the_sessions_in_the_readme_and_the_guide_are_what_the_program_prints() {
    let pages = ["README.md", "docs/guide.md"].map(|page| std::fs::read_to_string(project(page)).unwrap()).concat();
    let sessions: Vec<_> = pages.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert_eq!(sessions.len(), 3);
    let ids = Regex::new("[0-9a-f]{12}").unwrap();
    for shown in sessions {
        let (world, id) = damaged_home();
        let mut printed = String::new();
        for command in shown.lines().filter_map(|line| line.strip_prefix("$ ")) {
            let ran = world.shell(&command.replace("e3612153", &id[..8])).exits(0);
            printed += &format!("$ {command}\n{}", ran.out);
        }
        assert_eq!(ids.replace_all(&printed, "ID"), ids.replace_all(shown, "ID"));
    }
}

/// The name by which a link reaches a heading on GitHub.
fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase();
    words.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let mut pages = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(project).to_vec();
    pages.extend(std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|ending| ending == "md"));
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in &pages {
        for found in link.captures_iter(&std::fs::read_to_string(page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let text = std::fs::read_to_string(&target).unwrap_or_default();
            let mut anchors = text.lines().filter(|line| line.starts_with('#')).map(anchor_of);
            let has_heading = found.get(2).is_none_or(|wanted| anchors.any(|anchor| anchor == wanted.as_str()));
            if !target.exists() || !has_heading {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

/// The `sh` blocks under a heading of the recipes, as scripts that ask nothing.
fn recipe<const BLOCKS: usize>(heading: &str) -> [String; BLOCKS] {
    let page = std::fs::read_to_string(project("docs/recipes.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let script =
        |block: &str| format!("set -e\n{}", block.split("```").next().unwrap().replace("skledger ", "skledger -y "));
    section.split("```sh\n").skip(1).map(script).collect::<Vec<_>>().try_into().unwrap()
}

#[test]
fn the_recipe_for_deleted_skills_brings_them_back() {
    let [all, one, lock] = recipe("The agent deleted");
    let (world, _) = damaged_home();
    world.remove("tea-brewing");
    world.record();
    world.write("devops/log-rotation/notes.md", "Later.");
    world.record();
    let before = world.files();
    world.remove("devops");
    world.shell(&all).exits(0).prints("tea-brewing");
    assert!(world.files() == before);
    world.shell(&one).exits(0);
    assert!(world.has("tea-brewing/SKILL.md"));
    world.shell(&lock).exits(0).prints("Locked");
}

#[test]
fn the_recipe_for_an_overwritten_edit_finds_it_in_both_ways() {
    let [find, undo, copy] = recipe("An update overwrote");
    let (world, id) = damaged_home();
    assert!(world.shell(&find).exits(0).out.lines().nth(1).unwrap().starts_with(&id));
    world.shell(&format!("{copy}grep -q Friday mine.md")).exits(0);
    world.shell(&undo.replace("3f9c0a1b", &id)).exits(0);
    assert!(world.read("devops/deploy-checklist/SKILL.md").contains("Friday"));
}

#[test]
fn the_recipe_for_a_leaked_secret_leaves_no_copy() {
    let [erase] = recipe("A secret leaked");
    let (world, _) = damaged_home();
    let clean = world.read("tea-brewing/SKILL.md");
    world.write("tea-brewing/SKILL.md", format!("{clean}password: swordfish\n"));
    world.record();
    world.write("tea-brewing/SKILL.md", clean);
    put(&world.home.join("secret.txt"), "swordfish\n");
    world.shell("grep -rq swordfish store").exits(0);
    world.shell(&erase).exits(0);
    world.shell("grep -rq swordfish .").exits(1);
}

#[test]
fn the_recipe_for_a_lost_machine_brings_back_its_skills_and_its_history() {
    let remote = Remote::folder();
    let (lost, id) = damaged_home();
    let host = lost.json("config get host");
    let [prepare, recover, recover_several] = recipe("The machine is lost").map(|script| {
        script.replace("s3://team-skills/ledger", &remote.url).replace("laptop-7c1e", host.as_str().unwrap())
    });
    lost.shell(&prepare).exits(0);
    let mut new = World::empty();
    new.root = new.home.join(".claude/skills");
    new.shell(&recover).exits(0);
    assert!(new.files() == lost.files());
    new.undo(&id);

    lost.add_skill("../../.codex/skills/other");
    lost.shell("skledger init; skledger sync").exits(0);
    let new = World::empty();
    std::fs::create_dir_all(new.home.join(".codex/skills")).unwrap();
    new.shell(&recover_several).exits(0);
    for folder in [".claude/skills", ".codex/skills"] {
        assert!(snapshot(&new.home.join(folder)) == snapshot(&lost.home.join(folder)), "{folder}");
    }
    new.assert_settled();

    let busy = World::empty();
    let newer = busy.home.join(".codex/skills/other/SKILL.md");
    put(&newer, "Newer work.");
    // Some versions of `cp` fail when they pass over a file.
    busy.shell(&recover_several.replace("set -e", "set +e"));
    assert_eq!(std::fs::read_to_string(&newer).unwrap(), "Newer work.");
    busy.undo(&busy.record());
    assert!(snapshot(&busy.home.join(".codex/skills")) == snapshot(&lost.home.join(".codex/skills")));
}

#[test]
fn the_man_page_and_the_completions_know_the_innermost_flags() {
    let world = World::empty();
    world.ok("man").prints(".SH \"SKLEDGER TRUST APPROVE\"").prints(r"\-\-require\-check");
    let complete = "skledger completions bash > c; bash -c '. ./c; COMP_WORDS=(skledger trust approve --req); COMP_CWORD=3; _skledger skledger --req approve; echo $COMPREPLY'";
    assert_eq!(world.shell(complete).exits(0).out, "--require-check\n");
}
