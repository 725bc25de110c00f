//! The front matter of drafts.

use std::path::Path;

use ledger_core::Manifest;
use serde_json::json;

use super::{Server, session, skill};
use crate::trust::level;
use crate::world::{World, column, real_skills};

/// Front matter as models write it, and the description that it means.
const AS_MODELS_WRITE: [(&str, &str); 7] = [
    ("description: Plain\nversion: 0\nsource: trace_extraction", "Plain"),
    ("description: Use when: it rains", "Use when: it rains"),
    ("description: a --- b ------ c # note\ntags: [a, [b], {c: d}]\nempty: []", "a --- b ------ c"),
    ("description: |\n  Two\n  \"lines\" \\ 日本語\nallowed-tools: [Bash, Read]", "Two\n\"lines\" \\ 日本語"),
    ("description: 'yes'\nmetadata: {version: 2, '': x}\nversion: 3\nlicense: 1.0", "yes"),
    ("description: &same \"@at\"\nother: *same\nmetadata: text", "@at"),
    ("description: 'null'\ncompatibility: '*'", "null"),
];

/// A world in which each of [`AS_MODELS_WRITE`] has been learned and approved, as `s0`, `s1` and so on.
fn learned_from_models() -> World {
    let world = World::with(&["foo"]);
    session(&world, "hello");
    let server = Server::start(&world);
    for (number, (lines, _)) in AS_MODELS_WRITE.iter().enumerate() {
        server.script().choices = ["ADD".to_owned()].into();
        server.reply(&[format!("---\nname: s{number}\n{lines}\n---\nSteps.\n\n---\n\nMore.")]);
        world.ok("learn t.json --again").prints("added");
        world.ok(&format!("trust approve drafts:s{number} -y"));
    }
    world
}

#[test]
fn a_draft_means_what_the_model_wrote_with_other_fields_under_metadata() {
    let world = learned_from_models();
    let manifest = |number: usize| Manifest::parse(world.read(&format!("s{number}/SKILL.md")).as_bytes()).unwrap();
    for (number, (_, description)) in AS_MODELS_WRITE.iter().enumerate() {
        assert_eq!([manifest(number).description, manifest(number).body], [description, "Steps.\n\n---\n\nMore."]);
    }
    assert_eq!(manifest(0).fields["metadata"], json!({"version": 0, "source": "trace_extraction"}));
    assert_eq!(manifest(2).fields["metadata"], json!({"tags": ["a", ["b"], {"c": "d"}]}));
    assert_eq!(manifest(4).fields["metadata"], json!({"version": 2, "": "x", "skill-version": 3}));
}

/// Has the model merge a candidate into the skill `name`. Returns the candidate's verdict, draft and reason.
fn merge_into(world: &World, server: &Server, name: &str, description: &str) -> [String; 3] {
    server.reply(&[skill("more", &json!(description).to_string(), "More.")]);
    server.reply(&[skill("other", "Merged\nallowed-tools: Bash", "All.")]);
    server.script().choices = [format!("MERGE {name}")].into();
    let candidates = world.json("learn t.json --again")["candidates"].take();
    ["verdict", "draft", "reason"].map(|key| column(&candidates, key).remove(0))
}

#[test]
fn a_merge_keeps_the_fields_of_its_skill_and_never_lifts_a_restriction() {
    let world = World::with(&["foo"]);
    session(&world, "hello");
    world.write("tea/SKILL.md", "---\ndescription: Brew tea\nversion: 4\nargument-hint: [a] [b]\n---\nBoil.\n");
    world.write("deploy/SKILL.md", skill("deploy", "Ship it\ndisable-model-invocation: true", "Go."));
    let server = Server::start(&world);
    let [_, _, reason] = merge_into(&world, &server, "tea", "Brew tea");
    assert!(
        reason.ends_with("moved under metadata: argument-hint, version") || reason.ends_with("version, argument-hint"),
        "{reason}"
    );
    world.ok("trust approve drafts:tea -y");
    let fields = Manifest::parse(world.read("tea/SKILL.md").as_bytes()).unwrap().fields;
    let metadata = json!({"version": "5", "argument-hint": "[a] [b]"});
    assert_eq!(fields, json!({"name": "tea", "description": "Merged", "metadata": metadata}));

    let [verdict, _, reason] = merge_into(&world, &server, "deploy", "Ship it");
    assert!(verdict == "added" && reason.ends_with("no draft could keep its `disable-model-invocation`"), "{reason}");
}

#[test]
fn a_check_runs_in_a_folder_named_as_the_skill_is_and_a_merge_renames_nothing() {
    let world = World::with(&["foo"]);
    session(&world, "hello");
    world.write("drinks/folder/SKILL.md", skill("tea", "Brew tea", &"Boil. ".repeat(400)));
    let [_, draft, reason] = merge_into(&world, &Server::start(&world), "tea", "Brew tea");
    assert!(reason.contains("it shrinks from 24"), "{reason}");
    for (skill, folder) in [(&*draft, "tea"), ("drinks/folder", "folder")] {
        world.ok(&format!(r#"check run --skill {skill} -- sh -c 'test "${{PWD##*/}}" = {folder}'"#));
    }
    world.ok(&format!("trust approve {draft} -y"));
    assert!(world.read("drinks/folder/SKILL.md").contains("All.") && !world.has("tea"));
}

#[test]
fn a_skill_in_the_quarantine_of_zeph_is_not_trusted_by_being_there() {
    let world = World::with(&["own", "_quarantine/unreviewed"]);
    assert_eq!([level(&world, "own"), level(&world, "_quarantine/unreviewed")], ["trusted", "quarantined"]);
    world.run("trust verify").exits(1);
    world.ok("trust approve _quarantine/unreviewed -y").prints("+Do ");
    world.ok("trust verify");
}

#[track_caller]
fn assert_valid(world: &World, folder: &str) {
    let mut validator = world.program(std::env::var_os("SKLEDGER_SKILLS_REF").unwrap());
    let judged = validator.arg("validate").arg(world.root.join(folder)).output().unwrap();
    assert!(judged.status.success(), "{}: {judged:?}", world.read(&format!("{folder}/SKILL.md")));
}

#[test]
#[ignore = "needs SKLEDGER_SKILLS_REF"]
fn with_skills_ref_every_new_draft_is_valid() {
    let world = learned_from_models();
    (0..AS_MODELS_WRITE.len()).for_each(|number| assert_valid(&world, &format!("s{number}")));
}

#[test]
#[ignore = "needs SKLEDGER_SKILLS_REF and SKLEDGER_REAL_SKILLS"]
fn with_skills_ref_a_merge_into_any_real_skill_is_valid() {
    let found = std::process::Command::new("find").arg(real_skills()).args(["-name", "SKILL.md"]).output().unwrap();
    let mut merged = 0;
    for file in String::from_utf8(found.stdout).unwrap().lines() {
        let text = std::fs::read(file).unwrap();
        let Ok(Manifest { name, description, .. }) = Manifest::parse(&text) else { continue };
        let world = World::with(&[]);
        session(&world, "hello");
        let folder = Path::new(file).parent().unwrap().file_name().unwrap().to_str().unwrap();
        world.write(&format!("{folder}/SKILL.md"), text);
        let [verdict, draft, _] = merge_into(&world, &Server::start(&world), &name, &description);
        let validator = std::env::var("SKLEDGER_SKILLS_REF").unwrap();
        world.ok(&format!(r#"check run --skill {draft} -- sh -c '{validator} validate "$PWD"'"#));
        world.ok(&format!("trust approve {draft} --require-check -y"));
        merged += usize::from(verdict == "merged");
    }
    assert_eq!(merged, 173);
}
