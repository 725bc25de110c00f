//! Control characters in paths, ids and messages stay text, and suggested commands can be pasted.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Child;

use serde_json::{Value, json};

use crate::world::{Ran, Terminal, World, column, manifest, put};

const ODD: &str = "it's\n\u{1b}[31m 100% \\n \u{85}$HOME\n";

/// A world whose store is `ODD`, and is found only through `--store`.
fn with_an_odd_store() -> World {
    let world = World::empty();
    world.add_skill("foo");
    run(&world, &["init", "skills"]).exits(0);
    world
}

fn run(world: &World, arguments: &[&str]) -> Ran {
    world.program("skledger").args(["--store", ODD]).args(arguments).output().unwrap().into()
}

#[track_caller]
fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

/// The first command in backticks.
#[track_caller]
fn suggestion(text: &str) -> &str {
    let command = text.split('`').nth(1).unwrap();
    assert_eq!(command.matches("--store").count(), 1, "{text}");
    command
}

#[test]
fn a_suggested_command_names_the_store_once_and_can_be_pasted() {
    let world = with_an_odd_store();
    let in_a_hint = run(&world, &["show", "nothing"]).exits(1).err;
    let in_json = run(&world, &["--json", "show", "nothing"]).json();
    for text in [&in_a_hint, in_json["hint"].as_str().unwrap()] {
        assert_printable(text);
        world.shell(suggestion(text)).exits(0).prints("baseline");
    }

    let on_stdout = run(&world, &["snapshot", "list"]).out;
    world.shell(suggestion(&on_stdout)).exits(0);
    assert_eq!(column(&run(&world, &["--json", "snapshot", "list"]).json(), "name"), ["NAME"]);

    run(&world, &["trust", "block", "foo", "-y"]).exits(0);
    let already_complete = run(&world, &["trust", "approve", "foo", "-y"]).exits(1).err;
    let hint = already_complete.lines().find(|line| line.starts_with("hint:")).unwrap();
    world.shell(&format!("{} -y", suggestion(hint))).exits(0);
    assert_ne!(run(&world, &["--json", "trust", "list"]).json()[0]["level"], "blocked");
}

#[test]
fn a_store_that_looks_like_a_flag_is_suggested_as_a_path() {
    let world = World::empty();
    let out = world.ok("--store=-s init skills").out;
    world.shell(&suggestion(&out).replace("doctor --fix", "root list")).exits(0).prints("skills");
}

#[test]
fn a_warning_about_an_odd_link_is_one_line_and_its_command_tracks_the_target() {
    let world = World::with(&[]);
    let target = world.home.join(ODD);
    put(&target.join("SKILL.md"), manifest("linked"));
    world.link("linked", &target);
    let warning = world.ok("record").err;
    assert_eq!(warning.lines().count(), 1, "{warning}");
    assert_printable(&warning);
    world.shell(warning.split_once("to track it: ").unwrap().1).exits(0);
    assert_eq!(world.json("root list")[1]["path"], target.to_str().unwrap());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs systemd")]
fn a_systemd_unit_keeps_an_odd_store_in_one_word() {
    let world = with_an_odd_store();
    let unit = run(&world, &["watch", "--print-unit"]).exits(0).out;
    let expected =
        format!(r#" watch --store "{}/it's\x0a\x1b[31m 100%% \\n \xc2\x85$$HOME\x0a""#, world.home.display());
    assert!(unit.contains(&format!("{expected}\nStandardOutput=")), "{unit}");
}

#[test]
fn a_hook_line_with_an_odd_store_records_in_it() {
    let world = with_an_odd_store();
    for agent in ["claude", "hermes"] {
        assert_printable(&run(&world, &["hook", "install", agent, "-y"]).exits(0).out);
    }
    let settings: Value = serde_json::from_str(&world.read("../.claude/settings.json")).unwrap();
    let line = settings["hooks"]["Stop"][0]["hooks"][0]["command"].as_str().unwrap();
    let yaml = world.read("../.hermes/config.yaml");
    assert_printable(&yaml);
    let in_yaml = yaml.lines().find_map(|line| line.split_once("command: ")).unwrap().1;
    assert_eq!(serde_json::from_str::<String>(in_yaml).unwrap(), line.replace("run claude", "run hermes"));

    world.write("foo/SKILL.md", "edited");
    world.shell(line).exits(0);
    let mut in_odd_store = world;
    in_odd_store.store = in_odd_store.home.join(ODD);
    in_odd_store.eventually("log", |entries| entries[0]["action"] == "edit");
}

#[test]
fn questions_and_usage_errors_reach_a_terminal_as_text() {
    let mut world = World::with(&["foo"]);
    world.variables.push(("NO_COLOR", "1".into()));
    world.ok("snapshot create good");
    put(&world.home.join(ODD), "precious");
    let mut export = world.command("snapshot export good");
    export.arg(ODD);
    let question = Terminal::start(export).answer("n").exits(1).prints(r"it's\x0a\x1b[31m");
    assert!(!question.out.contains('\u{1b}'), "{question:?}");

    let mut log = world.command("log --limit");
    log.arg(ODD);
    let usage = Terminal::start(log).finish().exits(2).prints(r"it's\x0a\x1b[31m");
    assert!(!usage.out.contains('\u{1b}'), "{usage:?}");
}

struct Page {
    server: Child,
    address: String,
    token: String,
}

impl Page {
    fn serve(world: &World) -> Self {
        let mut server = world.program("skledger").args(["--store", ODD, "serve"]).spawn().unwrap();
        let mut url = String::new();
        BufReader::new(server.stdout.take().unwrap()).read_line(&mut url).unwrap();
        let (address, token) = url.trim().strip_prefix("http://").unwrap().split_once("/?").unwrap();
        Self { server, address: address.into(), token: token.into() }
    }

    /// `request` is a method, a path and the start of a query.
    fn ask(&self, request: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{request}&{} HTTP/1.0\r\nHost: {}\r\n\r\n", self.token, self.address).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.into()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start).unwrap().1.split_once(end).unwrap().0
}

#[test]
fn the_page_shows_an_odd_session_as_text_and_can_still_undo_it() {
    let world = with_an_odd_store();
    let patch = ["skill", "patch", "foo", "--old", "Do", "--new", "Skip", "--session", "s\u{1b}\n", "-m", ODD];
    let entry = run(&world, &[&["--json"], &patch[..]].concat()).json()["entries"][0].take();
    assert_eq!(entry["evidence"]["session_id"], json!("s\u{1b}\n"));
    let page = Page::serve(&world);
    assert_printable(&page.ask(&format!("GET /entry?id={}", entry["id"].as_str().unwrap())));
    assert_printable(&page.ask("GET /?session=s%1B%0A"));

    let form = page.ask("GET /undo?session=s%1B%0A");
    assert_printable(&form);
    let session = between(&form, r#"name="encoded" value=""#, "\"").replace('%', "%25").replace('=', "%3D");
    page.ask(&format!("POST /undo?encoded={session}&plan={}", between(&form, r#"name="plan" value=""#, "\"")));
    assert_eq!(world.read("foo/SKILL.md"), manifest("foo"));
}

#[test]
fn a_command_on_the_page_can_be_pasted_in_any_folder() {
    let world = with_an_odd_store();
    let page = Page::serve(&world);
    let in_a_hint = page.ask("GET /entry?id=nothing");
    let log = between(&in_a_hint, "<code>", "</code>").replace("&quot;", "\"");
    world.shell(&format!("cd skills; {log}")).exits(0).prints("baseline");
}
