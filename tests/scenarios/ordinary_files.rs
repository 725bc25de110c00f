//! Files as people really save them give the same result as clean ones, and mangled ones a message.

use std::fs;

use fastrand::Rng;
use serde_json::json;

use crate::world::{Ran, World, column, manifest, put};

const ROUNDS: usize = 12;

/// `text` with random line ends, blank lines, comments and byte order mark, in UTF-8 or perhaps UTF-16.
fn resaved(text: &str, comment: &str, utf16: bool, rng: &mut Rng) -> Vec<u8> {
    let (end, mark) = (if rng.bool() { "\r\n" } else { "\n" }, rng.bool());
    let line =
        |line| format!("{line}{end}{}", if rng.u8(0..3) == 0 { format!("{comment}{end}") } else { String::new() });
    let text: String = text.lines().map(line).collect();
    let text = if rng.bool() { text.trim_end() } else { &text };
    let units = || [0xfeff].into_iter().chain(text.encode_utf16());
    match rng.u8(0..4) {
        0 if utf16 => units().flat_map(u16::to_le_bytes).collect(),
        1 if utf16 => units().flat_map(u16::to_be_bytes).collect(),
        _ => format!("{}{text}", if mark { "\u{feff}" } else { "" }).into(),
    }
}

fn mangled(text: &str, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    (0..rng.u8(1..4))
        .for_each(|_| bytes[rng.usize(..text.len())] = *rng.choice(b"\n\r\t \"'[]{}:,=#-\\\0\xff").unwrap());
    bytes
}

#[track_caller]
fn works_or_names(ran: Ran, name: &str) -> bool {
    assert!(ran.code == 0 || (ran.code == 1 && ran.err.contains(name)), "{ran:?}");
    ran.code == 0
}

#[test]
fn the_config() {
    let (world, rng) = (World::empty(), &mut Rng::with_seed(10));
    put(&world.home.join("мои skills/foo/SKILL.md"), manifest("foo"));
    world
        .shell("skledger init 'мои skills'; skledger config set keep 1y; skledger config set ignore '*.日誌'")
        .exits(0);
    let file = world.store.join("config.toml");
    let (clean, expected) =
        (fs::read_to_string(&file).unwrap(), ["config get", "root list"].map(|line| world.json(line)));
    for _ in 0..ROUNDS {
        put(&file, resaved(&clean, "# 備考", true, rng));
        assert_eq!(["config get", "root list"].map(|line| world.json(line)), expected);
        put(&file, mangled(&clean, rng));
        works_or_names(world.run("config get"), "config.toml");
    }
    put(&file, clean.replace("keep", "kepe") + "\n[learn]\ncomand = 'x'\n");
    world.ok("status").warns("did you mean `keep`?").warns("did you mean `learn.command`?");
}

#[test]
fn a_skills_manifest() {
    let (world, rng) = (World::with(&["foo"]), &mut Rng::with_seed(10));
    let clean = "---\nname: foo\ndescription: 'Über: 日本語'\n---\nBody.\n";
    for _ in 0..ROUNDS {
        let saved = resaved(clean, "# note", true, rng);
        let ran = world.feed("skill edit foo", &saved);
        if str::from_utf8(&saved).is_ok() {
            ran.exits(0);
            assert_eq!(fs::read(world.root.join("foo/SKILL.md")).unwrap(), saved);
        } else {
            works_or_names(ran, "not UTF-8");
        }
        works_or_names(world.feed("skill edit foo", mangled(clean, rng)), "");
    }
}

#[test]
fn hermes_ledger() {
    let rng = &mut Rng::with_seed(10);
    let row = |id| json!({"id": id, "ts": "2026-09-02T00:00:00+00:00", "actor": "agent", "action": "patch", "skill": "foo", "evidence": {"note": "é\u{2028}"}});
    let clean = format!("{}\n{}\n", row("one"), row("two"));
    let import = |bytes: Vec<u8>| {
        let world = World::empty();
        world.write(".curator_ledger.jsonl", bytes);
        let warned = world.ok("init skills").err.contains("malformed");
        world.ok("record");
        let imported =
            world.json("log").as_array().unwrap().iter().filter(|entry| entry["imported"] == true).cloned().collect();
        (column(&imported, "id"), warned)
    };
    for _ in 0..ROUNDS {
        assert_eq!(import(resaved(&clean, "", true, rng)), (vec!["two".into(), "one".into()], false));
        let (ids, warned) = import(mangled(&clean, rng));
        assert!(ids.len() == 2 || warned, "{ids:?}");
    }
    assert_eq!(
        [clean.replace('\n', "\r"), json!([row("one")]).to_string()].map(|text| import(text.into()).1),
        [true; 2]
    );
}

#[test]
fn agents_settings() {
    let (world, rng) = (World::with(&[]), &mut Rng::with_seed(10));
    let files = [
        (
            "claude",
            ".claude/settings.json",
            "{\n  \"name\": \"Zoë\",\n  \"hooks\": {\n    \"Other\": [1]\n  }\n}\n",
            "// 備考",
        ),
        (
            "hermes",
            ".hermes/config.yaml",
            "name: Zoë\nhooks:\n  pre_tool_call:\n    - command: a b\nmore: 1\n",
            "# 備考",
        ),
    ];
    for (agent, name, clean, comment) in files.into_iter().cycle().take(2 * ROUNDS) {
        for (is_valid, bytes) in [(true, resaved(clean, comment, true, rng)), (false, mangled(clean, rng))] {
            put(&world.home.join(name), &bytes);
            let installed = works_or_names(world.run(&format!("hook install {agent} -y")), name);
            assert!(installed || !is_valid || str::from_utf8(&bytes).is_err(), "{}", String::from_utf8_lossy(&bytes));
            if installed {
                assert!(column(&world.json("hook status"), "installed").contains(&"true".into()));
                world.ok(&format!("hook uninstall {agent} -y"));
            }
            let [now, before] = [fs::read(world.home.join(name)).unwrap(), bytes]
                .map(|bytes| bytes.trim_ascii_end().escape_ascii().to_string());
            assert!(now == before || (installed && !is_valid), "{now}\n{before}");
        }
    }
}

#[test]
fn aws_profiles() {
    let (world, rng) = (World::with(&[]), &mut Rng::with_seed(10));
    let clean = "[other]\naws_access_key_id=x\n[team]\naws_access_key_id = id\naws_secret_access_key = key\n";
    let line =
        format!("remote set s3://bucket --profile team --endpoint http://127.0.0.1:{}", crate::minio::free_port());
    // Getting as far as the dead endpoint shows that the keys were found.
    let attempts: Vec<_> = (0..4)
        .map(|number| {
            let file = world.home.join(format!("credentials {number}"));
            put(&file, resaved(clean, "; note", true, rng));
            world.command(&line).env("AWS_SHARED_CREDENTIALS_FILE", file).spawn().unwrap()
        })
        .collect();
    attempts
        .into_iter()
        .for_each(|child| _ = Ran::from(child.wait_with_output().unwrap()).exits(1).warns("unreachable"));
}

#[test]
fn archives() {
    let (world, rng) = (World::with(&["foo"]), &mut Rng::with_seed(10));
    world.shell("cd skills; tar -cf ../0 foo; tar -czf ../1 foo; zip -qr - foo > ../2").exits(0);
    for round in 0..5 * ROUNDS {
        let mut bytes = fs::read(world.home.join((round % 3).to_string())).unwrap();
        let at = rng.usize(..bytes.len().min(4096));
        bytes[at] = rng.u8(..);
        put(&world.home.join("my archive"), bytes);
        let ran = world.run("bundle pack 'my archive' -o out");
        let name = if ran.err.contains("invalid agent spec") { "SKILL.md" } else { "my archive is refused" };
        works_or_names(ran, name);
    }
}
