//! Skills and agents as people really write them: they pack and can be edited, with warnings.

use std::path::Path;
use std::process::Output;

use crate::world::{World, manifest, put, real_skills, snapshot};

/// Each skill's folder, its `SKILL.md`, and what the warning about it says.
fn loose_skills() -> Vec<(&'static str, String, &'static str)> {
    let front = |lines: &str| format!("---\n{lines}\n---\nBody.\n");
    vec![
        ("here.now", front("name: here.now\ndescription: d"), r#"its name, "here.now", is not up to 64"#),
        (
            "long",
            front(&format!("name: long\ndescription: {}", "é".repeat(1100))),
            "has 1100 characters, over 1024: \"éé",
        ),
        ("nameless", front("description: d"), "it has no `name`"),
        ("hint", front("name: hint\ndescription: >\n  d\nargument-hint: [a] [b]"), r#"quotes to be YAML: "[a] [b]""#),
        ("colon", front("name: colon\ndescription: Use when: it rains"), r#""Use when: it rains""#),
        ("wrapped", front("name: wrapped\ndescription: Use when: it\n  rains"), r#""Use when: it rains""#),
        ("twice", front("name: twice\ndescription: a\ntags:\n- b\ndescription: c"), r#"the key "description" twice"#),
        ("braces", front("name: braces\ndescription: d\nhint: [a] [b]\nmetadata: {\n  k: 1\n}"), r#""[a] [b]""#),
        (
            "inner",
            front("name: inner\ndescription: d\nmetadata:\n  hint: [a] [b]"),
            "`metadata` has a value in it that is no",
        ),
        (
            "inner-twice",
            front("name: inner-twice\ndescription: d\nmetadata:\n  a: 1\n  a: 2"),
            "`metadata` has a key twice",
        ),
        ("remark", front("name: remark\ndescription: Use when: it rains\n# A remark."), r#""Use when: it rains""#),
        ("alias", front("other: &same alias\nname: *same\ndescription: a: b"), "`description` needs quotes"),
        ("star", front("name: star\ndescription: Search & replace\nallowed-tools: *"), "`allowed-tools` needs quotes"),
        ("dotted", front("name: dotted\ndescription: d\na.b: 1\na.b: 2"), "it has a key twice"),
        ("late", format!("\n{}", front("name: late\ndescription: d")), "no front matter on its first line"),
        ("bare", "# Bare\nBody.\n".into(), "it has no front matter"),
    ]
}

#[test]
fn what_agents_load_is_published_with_a_warning_and_pulled_whole() {
    for (folder, text, warning) in loose_skills() {
        let world = World::with(&["own"]);
        put(&world.home.join("source/plain/SKILL.md"), manifest("plain"));
        put(&world.home.join(format!("source/{folder}/SKILL.md")), &text);
        world.run("bundle pack source -o out --strict").exits(1).warns(warning);
        world.refuses("bundle publish source --name team --strict", 1, warning);
        world.ok("bundle pack source -o out").warns(&format!("{folder}/SKILL.md: ")).warns(warning);
        world.ok("bundle publish source --name team").warns(warning).warns("0.1.0 will refuse team@1");
        world.ok("bundle pull team -y");
        assert_eq!(world.read(&format!("{folder}/SKILL.md")), text);
        assert_eq!(world.ok(&format!("bundle pack source -o out --strict --exclude {folder}")).err, "");
    }
}

#[test]
fn what_agents_load_can_be_edited_with_a_warning() {
    for (folder, text, warning) in loose_skills() {
        let world = World::with(&["own"]);
        world.write(&format!("{folder}/SKILL.md"), &text);
        world.record();
        world.refuses(&format!("skill patch {folder} --old Body --new Text --strict"), 1, warning);
        world.ok(&format!("skill patch {folder} --old Body --new Text")).warns(warning);
        world.feed(&format!("skill edit {folder} --strict"), &text).exits(1).warns(warning);
        world.feed(&format!("skill edit {folder}"), &text).exits(0).warns(&format!("{folder}/SKILL.md: "));
        assert_eq!(world.read(&format!("{folder}/SKILL.md")), text);
    }
    let world = World::with(&["own"]);
    world.write("steps/SKILL.md", "Body.");
    world.ok("skill patch steps --old Body --new '---\nname: other\n'").warns("no closing");
    world.feed("skill create here.now --strict", manifest("here.now")).exits(1).warns("here.now");
    world.feed("skill create here.now", manifest("here.now")).exits(0).warns("here.now");
}

#[test]
fn a_name_that_is_not_its_folders_matters_only_to_a_strict_check() {
    let world = World::with(&["own"]);
    put(&world.home.join("source/folder/SKILL.md"), manifest("other"));
    assert_eq!(world.ok("bundle publish source --name team").err, "");
    world.run("bundle pack source -o out --strict").exits(1).warns(r#"its name, "other", is not that of its folder"#);
}

#[test]
fn two_skills_of_one_name_both_arrive() {
    let world = World::with(&["own"]);
    for folder in ["a/twin", "b/twin"] {
        put(&world.home.join(format!("source/{folder}/SKILL.md")), manifest("twin"));
    }
    let published = world.ok("bundle publish source --name team").warns("0.1.0 will refuse");
    published.warns(r#"b/twin: its name, "twin", is also that of a/twin"#);
    world.ok("bundle pull team -y");
    assert!(world.has("a/twin/SKILL.md") && world.has("b/twin/SKILL.md"));
}

#[test]
fn a_lone_skill_whose_name_fits_no_folder_goes_under_the_name_of_its_bundle() {
    for name in ["", "name: ../up", "name: a/b", "name: .archive", "name: \"a\\nb\""] {
        let world = World::with(&["own"]);
        put(&world.home.join("source/SKILL.md"), format!("---\n{name}\ndescription: d\n---\n"));
        world.ok("bundle publish source --name lone");
        world.ok("bundle pull lone -y");
        assert!(world.has("lone/SKILL.md") && world.has("own/SKILL.md"), "{name}");
    }
}

#[test]
fn what_is_excluded_cannot_refuse_a_bundle() {
    let world = World::with(&["own"]);
    put(&world.home.join("source/good/SKILL.md"), manifest("good"));
    let expected = world.json("bundle pack source -o clean")["sha256"].clone();
    put(&world.home.join("source/broken/SKILL.md"), "---\nname: [");
    put(&world.home.join("source/good/notes.log"), "notes");
    std::os::unix::fs::symlink("/etc", world.home.join("source/good/outside")).unwrap();
    world.shell("tar -cf source.tar source").exits(0);
    std::fs::File::create(world.home.join("source/good/huge.log")).unwrap().set_len(600 << 20).unwrap();
    for source in ["source", "source.tar"] {
        let line = format!("bundle pack {source} -o out --exclude /broken/ --exclude '*.log' --exclude good/outside");
        assert_eq!(world.json(&line)["sha256"], expected);
        assert_eq!(world.ok(&line).err, "");
        world.ok(&format!("{line} --exclude source/good")).warns(r#""source/good" excludes nothing"#);
    }
    world.run("bundle pack source -o out --exclude 'a{'").exits(1).warns("pattern");
}

#[test]
fn a_gitignore_that_is_excluded_still_keeps_its_secrets_out() {
    let world = World::with(&["own"]);
    world.ok("config set gitignore true");
    put(&world.home.join("source/good/SKILL.md"), manifest("good"));
    let expected = world.json("bundle pack source -o clean")["sha256"].clone();
    put(&world.home.join("source/good/.gitignore"), "private.txt");
    put(&world.home.join("source/good/private.txt"), "private");
    put(&world.home.join("source/.old/.gitignore"), "");
    world.shell("tar -cf source.tar source").exits(0);
    for source in ["source", "source.tar"] {
        assert_eq!(world.json(&format!("bundle pack {source} -o out --exclude '.*'"))["sha256"], expected);
    }
}

const EXECUTOR: &str = "executor: {config: {harness: codex}}";

/// The files of an agent, and what the warning about it says if Omnigent refuses it.
type Agent = (Vec<(&'static str, String)>, Option<&'static str>);

fn agents() -> Vec<Agent> {
    let config = |lines: &str| ("config.yaml", format!("spec_version: 1\nname: a\n{lines}\n"));
    let with = |lines: &str| vec![config(&format!("{EXECUTOR}\n{lines}"))];
    let beside = |path, text: &str| vec![config(EXECUTOR), (path, text.to_owned())];
    let single = |lines: &str| vec![("a.yaml", format!("name: a\nprompt: Be kind.\n{lines}\n"))];
    vec![
        (with(""), None),
        (vec![config("")], Some("executor.config.harness")),
        (vec![config("executor: {type: claude_sdk}")], None),
        (vec![config("executor: {config: {harness: unheard-of}}")], Some("\"unheard-of\"")),
        (vec![config("executor: {config: {harness: 'acp:mine'}, timeout: '60'}")], None),
        (vec![config("executor: {config: {harness: pi}, timeout: soon}")], Some("executor.timeout")),
        (vec![config("executor: {config: {harness: pi}, max_iterations: true}")], Some("not true")),
        (vec![config("executor: {config: {harness: pi}, reasoning_effort: vast}")], Some("\"vast\"")),
        (with("llm: {model: m, request_timeout: 1.5}"), None),
        (with("llm: {model: m, request_timeout: [1]}"), Some("llm.request_timeout")),
        (with("tools: {timeout: soon}"), Some("\"soon\"")),
        (with("tools: {retry: 3}"), Some("tools.retry")),
        (with("tools: {builtins: [{api_key: x}]}"), Some("tools.builtins")),
        (with("tools: {web_search: {type: mcp, command: x}}"), Some("\"web_search\"")),
        (with("tools: {t: {type: mcp, url: 'http://localhost', headers: [x]}}"), Some("headers")),
        (with("skills: some"), Some("\"some\"")),
        (with("agent_session_sharing: everyone"), Some("\"everyone\"")),
        (beside("agents/b/config.yaml", "spec_version: 1\nname: b"), Some("sub_agents['b'].executor")),
        (beside("skills/ops/deploy/SKILL.md", &manifest("deploy")), None),
        (beside("skills/ops/deploy/SKILL.md", "---\nname: ["), Some("skills/ops/deploy/SKILL.md")),
        (beside("skills/.old/deploy/SKILL.md", "---\nname: ["), None),
        (beside("skills/a/b/too-deep/SKILL.md", "---\nname: ["), None),
        (beside("skills/deploy/SKILL.md", "---\ndescription: d\n---\n"), Some("no `name`")),
        (beside("skills/deploy/SKILL.md", &format!("\u{feff}{}", manifest("deploy"))), Some("byte-order mark")),
        (beside("skills/deploy/SKILL.md", "--- \nname: deploy\ndescription: d\n---\n"), Some("a line end")),
        (beside("skills/deploy/SKILL.md", "---\nname: deploy\ndescription: d\n---"), Some("a line end")),
        (beside("skills/deploy/SKILL.md", &manifest("deploy").replace('\n', "\r\n")), None),
        (beside("tools/mcp/t.yaml", "name: t\ntransport: stdio\ncommand: x\nargs: -y x"), Some("args")),
        (with("tools:\n  agents:"), Some("tools.agents")),
        (single("executor: {harness: codex}"), None),
        (single("executor: {harness: codex}\ntools: {t: {type: mcp, command: x, headers: {a: b}}}"), None),
        (single("executor: {model: gpt-5}"), None),
        (single(""), Some("executor.harness")),
        (single("executor: {model: mine}"), Some("executor.harness")),
        (single(EXECUTOR), Some("executor.config")),
    ]
}

fn write_agent(folder: &Path, files: &[(&str, String)]) {
    for (path, text) in files {
        put(&folder.join(path), text);
    }
}

#[test]
fn what_omnigent_refuses_is_a_warning_and_its_release_still_loads() {
    let world = World::with(&["own"]);
    for (number, (files, warning)) in agents().into_iter().enumerate() {
        write_agent(&world.home.join(format!("a{number}")), &files);
        let strictly = world.run(&format!("bundle pack a{number} -o out --strict"));
        let published = world.ok(&format!("bundle publish a{number} --name a{number}"));
        if let Some(warning) = warning {
            strictly.exits(1).warns(warning);
            published.warns(warning);
        } else {
            assert_eq!(strictly.exits(0).err, "", "{files:?}");
        }
        assert_eq!(world.json(&format!("bundle load a{number}"))["spec"]["kind"], "agent");
    }
}

/// Each is a `config.yaml` that 0.1.0 refuses, with whether Omnigent loads it.
fn configs_that_the_first_release_refuses() -> Vec<(String, bool)> {
    let with = |lines: &str| format!("spec_version: 1\nname: a\n{EXECUTOR}\n{lines}\n");
    let executor = |keys: &str| format!("spec_version: 1\nexecutor: {{config: {{harness: pi}}, {keys}}}\n");
    let egress = |keys: &str| with(&format!("os_env: {{sandbox: {{egress_rules: ['GET example.org/**'], {keys}}}}}"));
    vec![
        (format!("spec_version: 1.0\n{EXECUTOR}"), true),
        (format!("spec_version: 2\n{EXECUTOR}"), false),
        (format!("spec_version: 1\nname: two words\n{EXECUTOR}"), false),
        (executor("auth: {type: api_key, api_key: 123}"), true),
        (executor("auth: {type: api_key}"), false),
        (executor("type: other"), false),
        (with("name: b"), true),
        (with("params: {limit: .inf}"), true),
        (with("llm: {model: 5}"), true),
        (with("llm: {model: ''}"), false),
        (with("compaction: {}"), false),
        (with("interaction: {modalities: {output: [video]}}"), false),
        (with("tools: {agents: [nobody]}"), false),
        (with("tools: {t: {type: mcp, command: x, headers: {}, sandbox: true}}"), true),
        (with("tools: {t: {type: mcp, command: x, headers: {a: b}}}"), false),
        (egress(""), true),
        (egress("type: auto"), true),
        (egress("type: none"), false),
    ]
}

#[test]
fn of_what_the_first_release_refuses_just_that_packs_which_omnigent_loads() {
    let world = World::with(&["own"]);
    for (config, is_loaded) in configs_that_the_first_release_refuses() {
        put(&world.home.join("source/config.yaml"), &config);
        let published = world.run("bundle publish source --name team");
        assert_eq!(published.code == 0, is_loaded, "{config}");
        published.warns(if is_loaded { "0.1.0 will refuse" } else { "invalid agent spec" });
    }
}

#[test]
fn of_a_repeated_key_the_last_value_counts_with_a_warning() {
    let world = World::with(&["own"]);
    put(&world.home.join("source/config.yaml"), format!("spec_version: 1\nname: a\nname: b\n{EXECUTOR}"));
    let warning = r#"config.yaml: line 3 repeats the key "name""#;
    world.run("bundle pack source -o out --strict").exits(1).warns(warning);
    world.ok("bundle publish source --name team").warns(warning);
    assert_eq!(world.json("bundle load team")["spec"]["name"], "b");

    put(&world.home.join("single/a.yaml"), "name: a\nprompt: p\nexecutor: {harness: codex}");
    put(&world.home.join("single/other.yaml"), "a: 1\na: 2");
    assert_eq!(world.ok("bundle pack single -o out").err, "");
}

#[test]
fn a_manifest_in_latin_1_packs_and_can_be_patched_with_a_warning_and_one_in_utf_16_is_refused() {
    let world = World::with(&["own"]);
    let text = b"---\nname: cafe\ndescription: Caf\xe9\n---\nBody.\n";
    put(&world.home.join("source/cafe/SKILL.md"), text);
    world.run("bundle pack source -o out --strict").exits(1).warns("cafe/SKILL.md: line 3 is not UTF-8");
    world.ok("bundle publish source --name team").warns("line 3 is not UTF-8").warns("0.1.0 will refuse");
    world.ok("bundle pull team -y");
    assert_eq!(std::fs::read(world.root.join("cafe/SKILL.md")).unwrap(), text);
    world.ok("skill patch cafe --old Body --new Text").warns("not UTF-8");

    let wide: Vec<u8> = format!("\u{feff}{}", manifest("cafe")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    put(&world.home.join("source/cafe/SKILL.md"), wide);
    world.run("bundle pack source -o out").exits(1).warns("not UTF-8");
}

/// Has Omnigent load the file or the folder `source`, and print the number of its skills.
fn load_with_omnigent(world: &World, source: &str) -> Output {
    let load = "import sys, pathlib, omnigent.spec as s; path = pathlib.Path(sys.argv[1]); \
        source = path if path.is_dir() else path.read_bytes(); \
        print(len(s.load(source, dest=path.with_suffix('.loaded'), expand_env=False).skills))";
    let python = std::env::var_os("SKLEDGER_OMNIGENT_PYTHON").unwrap();
    world.program(python).args(["-c", load, source]).output().unwrap()
}

#[test]
#[ignore = "needs SKLEDGER_OMNIGENT_PYTHON"]
fn each_agent_is_taken_or_refused_as_omnigent_does() {
    let world = World::with(&["own"]);
    for (number, (files, warning)) in agents().into_iter().enumerate() {
        write_agent(&world.home.join(format!("a{number}")), &files);
        let packed = world.ok(&format!("bundle pack a{number} -o out{number}"));
        let loaded = load_with_omnigent(&world, &format!("out{number}"));
        assert_eq!(loaded.status.success(), warning.is_none(), "{files:?} {loaded:?}");
        if loaded.status.success() {
            packed.prints(&format!("with {} skill", String::from_utf8_lossy(&loaded.stdout).trim()));
        }
    }
    for (config, is_loaded) in configs_that_the_first_release_refuses() {
        put(&world.home.join("source/config.yaml"), &config);
        let loaded = load_with_omnigent(&world, "source");
        assert_eq!(loaded.status.success(), is_loaded, "{config} {loaded:?}");
    }
}

#[test]
fn an_agent_in_one_file_packs_from_the_file_or_its_folder() {
    let world = World::with(&["own"]);
    put(&world.home.join("source/helper.yml"), "name: helper\nprompt: Be kind.\nexecutor: {harness: codex}\n");
    let expected = world.json("bundle pack source -o out");
    assert_eq!(world.json("bundle pack source/helper.yml -o out"), expected);
    world.ok("bundle publish source/helper.yml --name team").prints("the agent helper").warns("0.1.0 will refuse");
    assert_eq!(world.json("bundle load team")["spec"]["instructions"], "Be kind.");
    world.ok("bundle pull team -y");
    assert!(world.has("team/helper.yml"));

    put(&world.home.join("source/helper.yml"), "name: helper\ninstructions: AGENTS.md");
    put(&world.home.join("source/AGENTS.md"), "Be kind.");
    world.run("bundle pack source/helper.yml -o out").exits(1).warns("give the folder");
    put(&world.home.join("source/second.yaml"), "name: second\nprompt: Be brief.\n");
    world.run("bundle pack source -o out").exits(1).warns("one YAML file");
}

#[test]
fn a_link_in_an_agent_is_a_warning() {
    let world = World::with(&["own"]);
    put(&world.home.join("source/config.yaml"), format!("spec_version: 1\n{EXECUTOR}"));
    std::os::unix::fs::symlink("config.yaml", world.home.join("source/other")).unwrap();
    world.ok("bundle pack source -o out").warns("other: it is a link");
    world.run("bundle pack source -o out --strict").exits(1).warns("other: it is a link");
}

#[test]
#[ignore = "needs SKLEDGER_REAL_SKILLS"]
fn with_real_skills_each_collection_packs_whole() {
    for (collection, skills) in [("skills", 90), ("optional-skills", 84), (".", 174)] {
        let world = World::with(&["own"]);
        let source = real_skills().join(collection);
        world.ok(&format!("bundle publish {} --name team", source.display())).prints(&format!("{skills} skills"));
        let loaded = world.json("bundle load team");
        let [found, unpacked] = [&source, Path::new(loaded["folder"].as_str().unwrap())].map(snapshot);
        assert!(found.keys().eq(unpacked.keys()), "{collection}");
    }
}
