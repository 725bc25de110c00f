//! Files as people really save them give the same result as clean ones, and mangled ones a message.

use std::fs;

use fastrand::Rng;
use ledger_core::{Entry, Manifest};
use serde_json::{Value, json};

use crate::world::{Ran, World, column, manifest, put, snapshot};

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

/// Every value of a TOML file by its dotted key, or `None` if it is not TOML.
fn toml_values(bytes: &[u8]) -> Option<Value> {
    fn collect(prefix: &str, table: &toml_edit::Table, values: &mut Value) {
        for (key, item) in table {
            let key = format!("{prefix}{key}");
            if let Some(inner) = item.as_table() {
                collect(&format!("{key}."), inner, values);
            } else if let Some(array) = item.as_array() {
                values[key] = array.iter().map(toml_edit::Value::as_str).collect();
            } else {
                values[key] = item.as_str().map_or(json!(item.as_integer()), Value::from);
            }
        }
    }
    let document: toml_edit::DocumentMut = str::from_utf8(bytes).ok()?.parse().ok()?;
    let mut values = json!({});
    collect("", document.as_table(), &mut values);
    Some(values)
}

/// The text that [`resaved`] wrote as UTF-16, without its byte order mark.
fn from_utf16(bytes: &[u8]) -> String {
    let unit = if bytes[0] == 0xff { u16::from_le_bytes } else { u16::from_be_bytes };
    let units: Vec<_> = bytes[2..].as_chunks().0.iter().map(|pair| unit(*pair)).collect();
    String::from_utf16(&units).unwrap()
}

#[test]
fn a_resaved_config_means_the_same_and_a_mangled_one_is_read_as_written_or_named() {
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

        let damaged = mangled(&clean, rng);
        put(&file, &damaged);
        let ran = world.run("--json config get");
        let written = toml_values(&damaged);
        if ran.code == 0 {
            let written = written.expect("what is not TOML must be refused");
            for (key, default) in [("host", json!("local")), ("keep", Value::Null), ("ignore", json!([]))] {
                assert_eq!(&ran.json()[key], written.get(key).unwrap_or(&default), "{}", damaged.escape_ascii());
            }
        } else {
            ran.exits(1).warns("config.toml");
            assert_ne!(written, toml_values(clean.as_bytes()), "harmless damage must be accepted");
        }
        assert_eq!(fs::read(&file).unwrap(), damaged);
    }
    put(&file, clean.replace("keep", "kepe") + "\n[learn]\ncomand = 'x'\n");
    world.ok("status").warns("did you mean `keep`?").warns("did you mean `learn.command`?");
}

#[test]
fn a_manifest_is_saved_as_utf8_if_it_is_valid_and_refused_if_not() {
    let (world, rng) = (World::with(&["foo"]), &mut Rng::with_seed(10));
    let clean = "---\nname: foo\ndescription: 'Über: 日本語'\n---\nBody.\n";
    for _ in 0..ROUNDS {
        let saved = resaved(clean, "# note", true, rng);
        world.feed("skill edit foo", &saved).exits(0);
        let text = String::from_utf8(saved.clone()).unwrap_or_else(|_| from_utf16(&saved));
        assert_eq!(world.read("foo/SKILL.md"), text);

        let damaged = mangled(clean, rng);
        let ran = world.feed("skill edit foo", &damaged);
        if Manifest::parse(&damaged).is_ok_and(|manifest| manifest.name == "foo") {
            ran.exits(0);
            assert_eq!(world.read("foo/SKILL.md").as_bytes(), damaged);
        } else if ran.code == 0 {
            ran.warns("warning: foo/SKILL.md: ");
            assert_eq!(world.read("foo/SKILL.md").as_bytes(), damaged);
        } else {
            let is_text = str::from_utf8(&damaged).is_ok() && !damaged.contains(&0);
            ran.exits(1).warns(if is_text { "error: invalid " } else { "UTF-8" });
            assert_eq!(world.read("foo/SKILL.md"), text);
        }
    }
}

#[test]
fn each_whole_row_of_hermes_ledger_is_imported_and_any_other_is_reported() {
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

        let damaged = mangled(&clean, rng);
        let mut ids = Vec::new();
        let mut has_malformed = false;
        for line in damaged.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()) {
            match Entry::parse(line) {
                Ok(row) if !row.id.as_str().is_empty() => ids.insert(0, row.id.to_string()),
                _ => has_malformed = true,
            }
        }
        assert_eq!(import(damaged), (ids, has_malformed));
    }
    for not_json_lines in [clean.replace('\n', "\r"), json!([row("one")]).to_string()] {
        assert_eq!(import(not_json_lines.into()), (vec![], true));
    }
}

#[test]
fn agents_settings_come_back_as_they_were_or_are_named_and_left_alone() {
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
            let ran = world.run(&format!("hook install {agent} -y"));
            let is_utf8 = str::from_utf8(&bytes).is_ok();
            if !is_utf8 || (!is_valid && ran.code != 0) {
                ran.exits(1).warns(&format!("{name} is left alone"));
                assert_eq!(fs::read(world.home.join(name)).unwrap(), bytes);
                continue;
            }
            ran.exits(0);
            assert_eq!(world.json(&format!("hook status {agent}"))[0]["installed"], true);
            world.ok(&format!("hook uninstall {agent} -y"));
            let now = fs::read_to_string(world.home.join(name)).unwrap();
            assert_eq!(now.trim_end(), str::from_utf8(&bytes).unwrap().trim_end());
        }
    }
}

#[test]
fn keys_are_found_in_resaved_aws_profiles() {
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
fn a_damaged_archive_is_refused_or_gives_the_files_that_it_holds() {
    let world = World::with(&["foo"]);
    let rng = &mut Rng::with_seed(10);
    // A fixed order and fixed times give the same archives, and so the same damage, in every run.
    let make_archives = "cd skills
        names=$(find foo | LC_ALL=C sort)
        touch -t 202601010000 $names
        tar --no-recursion -cf ../clean.tar $names
        gzip -n < ../clean.tar > ../clean.tgz
        zip -qX ../clean.zip $names";
    world.shell(make_archives).exits(0);
    let unpacked = |archive: &str| {
        world.shell(&format!("rm -rf unpacked; mkdir unpacked; tar -xf '{archive}' -C unpacked")).exits(0);
        world.home.join("unpacked")
    };
    world.ok("bundle pack skills/foo -o out");
    // A zip has no checksum of its names, so only modes and contents are compared.
    let packed_files = || {
        let mut files: Vec<_> =
            snapshot(&unpacked("out")).into_values().filter(|state| state.starts_with("file")).collect();
        files.sort();
        files
    };
    let clean_files = packed_files();

    for name in ["clean.tar", "clean.tgz", "clean.zip"].into_iter().cycle().take(5 * ROUNDS) {
        let mut bytes = fs::read(world.home.join(name)).unwrap();
        let at = rng.usize(..bytes.len().min(4096));
        bytes[at] ^= rng.u8(1..);
        put(&world.home.join("my archive"), bytes);
        let _ = fs::remove_file(world.home.join("out"));
        let ran = world.run("bundle pack 'my archive' -o out");
        if ran.code != 0 {
            let cause = if ran.err.contains("invalid agent spec") { "SKILL.md" } else { "my archive is refused" };
            ran.exits(1).warns(cause);
            assert!(!world.home.join("out").exists());
        } else if name == "clean.tar" {
            // A plain tar has no checksum of its contents, so the damage may be in a file.
            let expected = world.json(&format!("bundle pack {}/foo -o expected", unpacked("my archive").display()));
            assert_eq!(world.json("bundle pack out -o again")["sha256"], expected["sha256"], "byte {at}");
        } else {
            assert_eq!(packed_files(), clean_files, "byte {at} of {name}");
        }
    }
}
