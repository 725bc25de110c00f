//! Whether a candidate is added, merged or discarded.

use serde_json::{Value, json};

use super::{Server, session, skill};
use crate::world::{World, column, put, real_skills};

/// The candidate of [`learn`] is nearest to `tea`, and then to `coffee`.
fn ready() -> (World, Server) {
    let world = World::with(&["foo"]);
    world.write("tea/SKILL.md", skill("tea", "Brew a pot of green tea", "Heat water."));
    world.write("drinks/coffee/SKILL.md", skill("coffee", "Grind beans", "Use a pot."));
    session(&world, "hello");
    let server = Server::start(&world);
    (world, server)
}

/// The verdict, and the draft if there is one. The similarity to `tea` is 0.25.
fn learn(world: &World, server: &Server) -> String {
    server.reply(&[skill("warm", "Warm the pot before pouring", "Swirl.")]);
    server.reply(&[skill("any", "Both", "All steps.")]);
    let candidates = world.json("learn t.json")["candidates"].take();
    format!("{} {}", column(&candidates, "verdict")[0], column(&candidates, "draft")[0])
}

#[test]
fn the_model_chooses_from_a_shortlist_in_whatever_words() {
    for (choice, expected) in [
        ("ADD", "added drafts:warm"),
        ("MERGE 2", "merged drafts:coffee"),
        ("merge", "merged drafts:tea"),
        ("**Decision:** merge into `drinks/coffee`.", "merged drafts:coffee"),
        ("To add or not?</think>It is about pots.\n\nMERGE skills:tea", "merged drafts:tea"),
        (
            "```json\n{\"action\": \"merge\", \"skill\": \"coffee\", \"reason\": \"not to add\"}\n```",
            "merged drafts:coffee",
        ),
        ("DISCARD 1\nIt says the same.", "discarded null"),
        ("DISCARD 9", "added drafts:warm"),
        ("MERGE 9", "added drafts:warm"),
        ("MERGE foo", "added drafts:warm"),
        ("MERGE 1\nDISCARD 1", "added drafts:warm"),
        ("I would not discard it.", "added drafts:warm"),
    ] {
        let (world, server) = ready();
        server.script().choices.push_back(choice.into());
        assert_eq!(learn(&world, &server), expected, "{choice}");
        let prompt = server.script().prompts_to_choose.concat();
        assert!(prompt.contains("Number 1: skills:tea") && prompt.contains("Use a pot.") && !prompt.contains("foo"));
    }
}

#[test]
fn a_threshold_that_is_set_decides_without_a_call() {
    for (setting, expected) in [
        ("merge_threshold 0.2", "merged drafts:tea"),
        ("merge_threshold 1", "added drafts:warm"),
        ("dedup_threshold 0.2", "discarded null"),
    ] {
        let (world, server) = ready();
        world.ok(&format!("config set learn.{setting}"));
        assert_eq!(learn(&world, &server), expected, "{setting}");
        assert!(server.script().prompts_to_choose.is_empty());
    }
    for bad in ["75", "nan", "0,75"] {
        World::with(&[]).run(&format!("config set learn.merge_threshold {bad}")).exits(1).warns("from 0 to 1");
    }
}

#[test]
fn nothing_is_merged_into_a_blocked_skill() {
    let (world, server) = ready();
    world.ok("trust block tea -y");
    server.script().choices.push_back("MERGE tea".into());
    assert_eq!(learn(&world, &server), "discarded null");
}

#[test]
fn the_skills_of_a_root_that_stays_on_this_machine_go_to_no_model() {
    let (world, server) = ready();
    put(&world.home.join("app/.claude/skills/pots/SKILL.md"), skill("pots", "Warm the pot before pouring", "Private."));
    world.shell("git init -q app; skledger config set auto_track true").exits(0);
    world.feed("hook run claude", json!({"hook_event_name": "Stop", "cwd": world.home.join("app")}).to_string());
    world.ok("trust list").prints("pots");
    let server = server.also_for_embeddings(&world);
    learn(&world, &server);
    assert!(!server.script().prompts_to_choose.concat().contains("Private."));
}

#[test]
fn a_version_that_was_redacted_goes_to_no_model() {
    let (world, server) = ready();
    world.ok("record");
    world.feed("redact --containing - -y", "Heat water").exits(0);
    learn(&world, &server);
    assert!(world.read("tea/SKILL.md").contains("Heat water"));
    assert!(!server.script().prompts_to_choose.concat().contains("Heat water"));
}

#[test]
fn a_session_keeps_its_counts() {
    let (world, server) = ready();
    let documents = [skill("a", "Brew it in a pot", "x"), skill("b", "Walk the dog", "y"), skill("Bad Name", "x", "x")];
    server.reply(&documents);
    server.reply(&[skill("any", "Both", "All steps.")]);
    server.script().choices.push_back("MERGE tea".into());
    let learned = world.json("learn t.json");
    let mark = &world.json("log")[0]["refs"][format!("learned/{}", learned["session"].as_str().unwrap())]["value"];
    for counts in [&learned, mark] {
        assert_eq!(["proposed", "saved", "merged"].map(|key| counts[key].clone()), [json!(3), json!(1), json!(1)]);
    }
}

#[test]
fn a_description_is_embedded_once_for_each_model() {
    let (world, server) = ready();
    let server = server.also_for_embeddings(&world);
    let embedded_for = |number: u32| {
        server.reply(&[skill("same", &format!("at {number}"), "x")]);
        world.ok("learn t.json --again");
        std::mem::take(&mut server.script().embedded).len()
    };
    assert_eq!([embedded_for(1), embedded_for(2)], [4, 1]);
    world.write("tea/SKILL.md", skill("tea", "Changed", "x"));
    assert_eq!(embedded_for(3), 2);
    world.ok("config set learn.embeddings_model other");
    assert_eq!(embedded_for(4), 4);
    server.script().padding = 1;
    assert_eq!([embedded_for(5), embedded_for(6)], [1 + 4, 1]);
    world.shell("for file in store/cache/embeddings/*/*; do echo '[0.1,' > $file; done").exits(0);
    assert_eq!(embedded_for(7), 4);
}

/// Prints and returns the share of the candidates in `set` whose skill is on their shortlist. The sets are model-labelled.
fn recall(set: &str) -> f64 {
    let world = World::with(&[]);
    world.shell(&format!("cp -r {}/*skills skills/", real_skills().display())).exits(0);
    session(&world, "hello");
    let server = Server::start(&world);
    if let Ok(url) = std::env::var("SKLEDGER_TEST_EMBEDDINGS_URL") {
        world.ok(&format!("config set learn.embeddings_url {url}"));
    }
    let rows: Vec<Value> = set.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    for five in rows.chunks(5) {
        let documents =
            five.iter().map(|row| skill(&text(row, "name"), &row["description"].to_string(), &text(row, "body")));
        server.reply(&documents.collect::<Vec<_>>());
        server.script().choices.extend(five.iter().map(|_| "DISCARD 1".to_owned()));
        world.ok("learn t.json --again");
    }
    let prompts = server.script().prompts_to_choose.clone();
    let mut found = [0, 0];
    for row in &rows {
        let name_line =
            regex::Regex::new(&format!("(?m)^name: \"?{}\"?$", regex::escape(&text(row, "skill")))).unwrap();
        let prompt = prompts
            .iter()
            .find(|prompt| prompt.contains(&format!("<candidate_skill>\n---\nname: {}\n", text(row, "name"))));
        found[usize::from(row["kind"] == "extension")] +=
            usize::from(prompt.is_some_and(|prompt| name_line.is_match(prompt)));
    }
    println!("of {} candidates, {} paraphrases and {} extensions have their skill", rows.len(), found[0], found[1]);
    (found[0] + found[1]) as f64 / rows.len() as f64
}

#[test]
#[ignore = "needs SKLEDGER_REAL_SKILLS"]
fn with_real_skills_the_shortlist_has_the_right_one_on_the_set_for_tuning() {
    assert!(recall(include_str!("tuning.jsonl")) >= 0.9);
}

#[test]
#[ignore = "needs SKLEDGER_REAL_SKILLS"]
fn with_real_skills_the_shortlist_has_the_right_one_on_the_held_out_set() {
    assert!(recall(include_str!("held_out.jsonl")) >= 0.9);
}
