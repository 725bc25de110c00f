//! The bounded runner, with real processes, and the validator.

use std::fs;

use serde_json::{Value, json};

use crate::fleet::Remote;
use crate::world::{Ran, World, column, fixtures, put, snapshot};

const FLAGS: &str = "check run --root project --contract contract.json --input in.txt";

fn contract() -> Value {
    json!({
        "claim_id": "c", "software": [{"name": "sh", "version": "1"}],
        "mathematics": {"assertion_tested": "a", "coefficient_domain": "Z", "conventions": "c", "inputs": [], "bounds": {"n": 1}, "non_claims": ["n"], "extra": 1},
    })
}

fn project() -> World {
    let world = World::empty();
    put(&world.home.join("project/in.txt"), "input");
    put(&world.home.join("contract.json"), contract().to_string());
    world
}

fn run(world: &World, flags: &str, script: &str) -> (Ran, Value) {
    let ran =
        Ran::from(world.command(&format!("{FLAGS} --output runs/out {flags} -- sh -c")).arg(script).output().unwrap());
    let manifest = fs::read(ran.json()["manifest"].as_str().unwrap()).unwrap();
    let root = if world.home.join("project/in.txt").exists() { "--root project" } else { "" };
    world.ok(&format!("check validate project/runs/out/manifest.json {root}"));
    (ran, serde_json::from_slice(&manifest).unwrap())
}

fn read(world: &World, name: &str) -> String {
    fs::read_to_string(world.home.join("project/runs/out").join(name)).unwrap()
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs limits on memory and cores")]
fn each_status_wins_over_those_after_it() {
    let (result, change) = ("--result runs/out/r", "echo x > in.txt");
    for (flags, script, status, code) in [
        ("--max-output-bytes 4 --timeout 5", "echo 12; echo 34 >&2; sleep 30", "output-limit", -9),
        ("--timeout 0.2 --max-cpu-seconds 9", "sleep 30", "timeout", -9),
        ("--timeout 0.3", "sleep 30 &", "timeout", 0),
        ("--max-cpu-seconds 1", "while :; do :; done", "resource-limit", -24),
        ("", "kill -9 $$", "failed", -9),
        (result, &format!("{change}; exit 3"), "failed", 3),
        ("--max-memory-bytes 30000000", "dd if=/dev/zero of=/dev/null bs=100M count=1", "failed", 1),
        (result, change, "inputs-changed", 0),
        ("", "rm in.txt", "inputs-changed", 0),
        ("--result runs/out/r --result runs/out/absent", "mkdir runs/out/r", "result-invalid", 0),
        ("--result runs/out/l/in.txt", "ln -s ../.. runs/out/l", "result-invalid", 0),
        ("--result runs/out/r --max-result-bytes 2", "echo 123 > runs/out/r", "result-invalid", 0),
        (result, "true", "result-missing", 0),
        ("--result ./runs//out/r --max-output-bytes 6", "echo 12; echo 34 >&2; touch runs/out/r", "completed", 0),
    ] {
        let world = project();
        let (ran, manifest) = run(&world, flags, script);
        assert_eq!(
            (&manifest["run"]["status"], &manifest["run"]["exit_status"]),
            (&json!(status), &json!(code)),
            "{script}"
        );
        assert_eq!((ran.code, &ran.json()["status"]), (i32::from(status != "completed"), &json!(status)));
        if status == "output-limit" {
            assert_eq!(read(&world, "stdout.txt").len() + read(&world, "stderr.txt").len(), 4);
        }
    }

    let world = project();
    world.run(&format!("{FLAGS} --output runs/out -- 'echo hi'")).exits(1).warns("launch-failed, with exit status 127");
    assert!(read(&world, "stderr.txt").contains("cannot start echo hi") && read(&world, "stdout.txt").is_empty());
    let full = format!(
        "trap '' XFSZ; ulimit -f 20; skledger {FLAGS} --output runs/full -- head -c 50000 /dev/zero || cat project/runs/full/manifest.json"
    );
    world.shell(&full).prints(r#""status": "failed""#).prints("A log could not be written");
    for (name, script) in [("a", "rm -r a"), ("b", "mv b c; ln -s c b")] {
        world.run(&format!("{FLAGS} --output {name} -- sh -c '{script}'")).exits(2).warns("no manifest was written");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs limits on memory and cores")]
fn limits_reach_the_command_and_what_it_did_on_the_side_is_noted() {
    let world = project();
    let script = "echo $OMP_NUM_THREADS $(env -u OMP_NUM_THREADS nproc) $(ulimit -v); echo x > in.txt; printf input > in.txt; touch runs/out/extra";
    let (_, manifest) = run(&world, "--max-threads 3 --max-cores 1 --max-memory-bytes 1024000000", script);
    assert_eq!(read(&world, "stdout.txt"), "3 1 1000000\n");
    assert_eq!(
        [&manifest["input_artifacts"][0]["touched"], &manifest["run"]["undeclared_outputs"]],
        [&json!(true), &json!(["runs/out/extra"])]
    );
    assert_eq!(
        (&manifest["mathematics"], manifest["environment"]["executable"]["sha256"].is_string()),
        (&contract()["mathematics"], true)
    );
    Ran::from(world.command(&format!("{FLAGS} --output empty -- test -z")).arg("").output().unwrap()).exits(0);
    let manifest = world.shell("cat project/empty/manifest.json").json();
    assert_eq!([&manifest["command"], &manifest["argv"]], [&json!("test -z ''"), &json!(["test", "-z", ""])]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn no_descendant_outlives_a_run_and_an_interrupted_runner_still_writes_its_manifest() {
    let spawn = "setsid sleep 60 > /dev/null 2>&1 & echo $!; env -i sleep 60 > /dev/null 2>&1 & echo $!";
    for (flags, end, status) in
        [("", "true", "completed"), ("--timeout 0.5", "wait", "timeout"), ("", "kill $PPID; wait", "failed")]
    {
        let world = project();
        assert_eq!(run(&world, flags, &format!("{spawn}; {end}")).1["run"]["status"], status);
        let commands: Vec<_> = read(&world, "stdout.txt")
            .lines()
            .map(|id| fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default())
            .collect();
        assert_eq!(commands, [b""; 2]);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_kill_of_the_process_group_that_fails_is_a_risk() {
    let world = project();
    let failing_kill = "strace -f -o /dev/null -e inject=kill:error=EPERM:when=1+2";
    let script = format!(
        "{failing_kill} skledger {FLAGS} --output out --timeout 0.2 -- sleep 30 || cat project/out/manifest.json"
    );
    world.shell(&script).prints(r#""status": "timeout""#).prints("the process group could not be killed");
    assert!(!run(&world, "--timeout 0.2", "sleep 30").1.to_string().contains("killed"));
}

#[test]
fn a_failed_preflight_creates_nothing() {
    let world = project();
    world.shell("cd project; mkdir taken; ln -s in.txt link; ln -s taken door").exits(0);
    let refused = |flags: &str, cause: &str| {
        let before = snapshot(&world.home);
        world.run(&format!("{FLAGS} {flags} -- touch ran")).exits(2).warns(cause);
        assert_eq!(snapshot(&world.home), before);
    };
    for (flags, cause) in [
        ("", "--output"),
        ("--output taken", "never overwritten"),
        ("--output ../out", "`..`"),
        ("--output /out", "absolute"),
        ("--output door/out", "symbolic link"),
        ("--output o --timeout 0", "timeout"),
        ("--output o --timeout inf", "timeout"),
        ("--output o --max-output-bytes 0", "at least 1"),
        ("--output o --max-cores 0", "at least 1"),
        ("--output o --input ./in.txt", "duplicate"),
        ("--output o --input link", "symbolic link"),
        ("--output o --input taken", "not a regular file"),
        ("--output o --input absent", "absent"),
        ("--output o --result r", "below the output"),
        ("--output o --result o/stdout.txt", "reserved"),
        ("--output o --result o/r --result o/r", "duplicate"),
    ] {
        refused(flags, cause);
    }
    for (key, value) in [
        ("mathematics", json!(1)),
        ("software", json!([])),
        ("claim_id", json!(" ")),
        ("execution_artifacts", json!(["other"])),
        ("randomness", json!({"used": true})),
    ] {
        let mut contract = contract();
        contract[key] = value;
        put(&world.home.join("contract.json"), contract.to_string());
        refused("--output o", key);
    }
    let windows = format!("\u{feff}{:#}\r\n", contract()).replace('\n', "\r\n");
    put(&world.home.join("contract.json"), windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    world.ok(&format!("{FLAGS} --output o true"));
}

#[test]
fn the_validator_holds_each_rule() {
    let world = project();
    let (_, good) = run(&world, "--result runs/out/r", "echo r > runs/out/r");
    let validate = |manifest: &Value, flags: &str| {
        put(&world.home.join("project/runs/out/m.json"), manifest.to_string());
        world.run(&format!("check validate project/runs/out/m.json {flags}"))
    };
    let other = "0".repeat(64);
    for (pointer, value, cause) in [
        ("", json!({"claim_id": "c"}), "missing the keys schema_version, command, result"),
        ("/schema_version", json!(true), "1 or 2"),
        ("/run", json!([]), "run must be an object"),
        ("/checks", json!({}), "checks must be an array"),
        ("/mathematics", json!({"inputs": []}), "assertion_tested, coefficient_domain"),
        ("/result", json!(" "), "result must be text"),
        ("/command", json!([]), "command"),
        ("/mathematics/inputs", json!("x"), "mathematics.inputs"),
        ("/mathematics/bounds", json!({}), "bounds"),
        ("/mathematics/non_claims", json!([""]), "non_claims"),
        ("/repository/dirty", json!(0), "dirty"),
        ("/repository/commit", json!(null), "commit"),
        ("/randomness/used", json!(true), "randomness.seed"),
        ("/environment/software", json!([]), "software"),
        ("/environment/software/1", json!("sh"), "a name and a version"),
        ("/run/runtime_seconds", json!(-1), "runtime_seconds"),
        ("/run/exit_status", json!(0.5), "must be an integer"),
        ("/run/exit_status", json!(1), "must be 0"),
        ("/run/status", json!("fine"), "known status"),
        ("/run/status", json!("result-missing"), "missing_results must not be empty"),
        ("/run/status", json!("result-invalid"), "invalid_results must not be empty"),
        ("/run/missing_results", json!(["runs/out/r"]), "exactly the results"),
        ("/run/resource_limits", json!({}), "memory_bytes"),
        ("/run/resource_limits/max_cores", json!(0), "positive"),
        ("/checks/0/passed", json!(false), "checks"),
        ("/outputs", json!([]), "outputs must be"),
        ("/outputs/0/sha256", json!("abc"), "sha256"),
        ("/outputs/0/path", json!("runs/out/stderr.txt"), "duplicate"),
        ("/outputs/0/path", json!("../x"), "`..`"),
        ("/outputs/0/kind", json!("other"), "kind"),
        ("/outputs/2/kind", json!("log"), "must all be hashed"),
        ("/input_artifacts", json!([]), "input_artifacts"),
        ("/input_artifacts/0", json!({"path": "in.txt", "sha256": other}), "sha256_after"),
        ("/input_artifacts/0/sha256", json!(other), "cannot be completed"),
        ("/execution_artifacts", json!(["x"]), "exactly the inputs"),
        ("/declared_results", json!([]), "every output that is a result"),
        ("/declared_results", json!(["runs/out/r", "in.txt"]), "must not list an input"),
        ("/output_directory", json!("."), "output_directory"),
        ("/output_directory", json!("elsewhere"), "output_directory"),
    ] {
        let mut bad = good.clone();
        *bad.pointer_mut(pointer).unwrap() = value;
        validate(&bad, "").exits(1).warns(cause);
    }

    let template = world.ok("check run --print-template").json();
    validate(&template, "--template").exits(0);
    validate(&template, "").exits(1).warns("claim_id must be text; ");
    let mut old = good.clone();
    (old["schema_version"], old["repository"]["commit"], old["environment"]["software"]) =
        (json!(1), json!(null), json!(["sh"]));
    old["outputs"][2]["path"] = json!("r");
    validate(&old, "--root project")
        .exits(0)
        .prints("legacy")
        .prints("no input hashes")
        .prints("no revision")
        .prints("found relative to the manifest");
    for software in [json!([null]), json!([" "]), json!(["sh", {"name": "cc"}])] {
        let mut bad = old.clone();
        bad["environment"]["software"] = software;
        validate(&bad, "").exits(1).warns("environment.software needs text");
    }
    put(&world.home.join("project/r"), "another");
    validate(&old, "--root project").exits(1).warns("ambiguous");

    world.shell("cd project; echo x >> in.txt; cd runs/out; echo x >> stdout.txt; rm r; ln -sf ../../../contract.json stderr.txt").exits(0);
    let ran = validate(&good, "--root project")
        .exits(1)
        .warns("input in.txt has changed")
        .warns("log runs/out/stdout.txt has changed");
    ran.warns("result runs/out/r is missing").warns("stderr.txt is outside the root");
}

#[test]
fn an_input_that_the_run_removed_is_never_called_unchanged() {
    let world = project();
    run(&world, "", "rm in.txt");
    let validate = || world.run("check validate project/runs/out/manifest.json --root project").exits(1);
    validate().warns("the input in.txt is missing");
    put(&world.home.join("project/in.txt"), "other");
    validate().warns("the input in.txt has changed");
}

#[test]
fn a_skills_check_runs_in_a_copy_goes_stale_and_gates_approving_and_publishing() {
    let world = World::with(&["foo"]);
    world.write("foo/SKILL.md", world.read("foo/SKILL.md") + "Changed.\n");
    let (files, gates) = (
        world.files(),
        ["trust approve foo --require-check -y", "bundle publish skills/foo --name foo --require-check"],
    );
    let closed = |cause: &str| gates.iter().for_each(|gate| _ = world.refuses(gate, 1, cause));
    put(&world.home.join("other/SKILL.md"), "different");
    world
        .run("check run --skill foo --root other --input SKILL.md --output o true")
        .exits(2)
        .warns("would say nothing");
    closed("no passing check");
    let check = |script: &str| {
        put(&world.home.join("test.sh"), script);
        world.run(&format!("check run --skill foo -- sh {}/test.sh", world.home.display()))
    };
    check("rm SKILL.md").exits(1).warns("inputs-changed");
    closed("did not pass");
    check("cp SKILL.md x; echo > SKILL.md; cp x SKILL.md").exits(0);
    closed("did not pass");
    world.ok("check run --skill foo -- true");
    closed("test.sh` (it wrote to an input); no other command makes up for that");
    check("true").exits(0);
    let manifest = world
        .ok("check run --skill foo --result .check/r -- sh -c './scripts/run.sh; printf kept > .check/r'")
        .json()["manifest"]
        .take();
    world.shell(&format!("skledger check validate {manifest} --root $(dirname {manifest})/..")).exits(0);
    assert_eq!(world.files(), files);
    gates.iter().for_each(|gate| _ = world.ok(gate));

    world.write("foo/references/a.md", "changed again");
    world.shell("rm -r store/cache; skledger config set gc_grace 0; skledger gc -y").exits(0);
    assert!(world.blob("kept").exists());
    world.ok("check list").prints("passed, stale");
    assert_eq!(
        world.json(&format!("check show {}", column(&world.json("check list --skill foo"), "manifest")[0]))["stdout"],
        "foo\n"
    );
    closed("no passing check");
}

#[test]
#[ignore = "needs a manifest written by Mathbox"]
fn interoperates_with_mathboxs_manifest() {
    World::empty()
        .ok(&format!("check validate {}/mathbox-manifest.json", fixtures().display()))
        .prints("valid version 2");
}

#[test]
fn a_check_that_can_read_a_secret_warns_where_its_logs_are_synced() {
    let remote = Remote::folder();
    let world = remote.host("a");
    world.add_skill("keys");
    assert_eq!(world.ok("check run --skill keys -- true").err, "");
    world.write("keys/.env", "KEY=1");
    world.ok("check run --skill keys -- true").warns("can read keys/.env, and what it prints is stored and synced");
}

#[test]
fn a_checked_skill_without_some_of_its_files_is_not_published_as_checked() {
    let world = World::with(&["foo"]);
    world.write("foo/.gitignore", "*.log");
    world.ok("check run --skill foo -- true");
    let publish = "bundle publish skills/foo --name foo --require-check";
    for pattern in ["scripts/", "'.*'"] {
        world.refuses(&format!("{publish} --exclude {pattern}"), 1, "exclude only whole skills");
    }
    world.ok(publish);
}

#[test]
#[cfg(target_os = "linux")]
fn without_proc_a_check_says_what_it_could_not_do() {
    let world = project();
    let check = format!("skledger {FLAGS} --output out -- true");
    world.shell(&format!("unshare --map-root-user --mount sh -c 'mount -t tmpfs none /proc && {check}'")).exits(0);
    let manifest = fs::read_to_string(world.home.join("project/out/manifest.json")).unwrap();
    assert!(manifest.contains("without /proc") && manifest.contains(r#""cpu_seconds_used": null"#), "{manifest}");
}
