//! What the watcher watches.

use super::*;
use crate::watch::Watching;

#[test]
fn it_tracks_an_agent_and_a_plugin_that_appear_while_it_runs() {
    let world = hooked_claude();
    let _watching = Watching::start(&world, "--debounce 20ms");
    world.add_skill(".kiro/skills/other");
    super::plugins::install_plugin(&world, "1.0.0", &["lint"]);
    world.eventually("list", |skills| skills.as_array().unwrap().len() == 3);

    super::plugins::install_plugin(&world, "2.0.0", &["lint"]);
    world.eventually("log --grep 2.0.0", |log| log[0]["action"] == "edit");
    world.remove(".kiro/skills/other");
    world.eventually("list --deleted", |skills| skills[0]["skill"] == "other");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn it_finds_an_agent_that_appears_while_it_is_setting_its_watches() {
    let world = hooked_claude();
    // The second set of watches is the one for the places that it has just searched.
    let slowly = "-D -f -o trace -e trace=inotify_init1 -e inject=inotify_init1:delay_enter=2s:when=2";
    world.write("trace", "");
    let mut strace = world.program("strace");
    strace.args(slowly.split(' ')).arg(binary()).args(["watch", "--debounce", "20ms"]);
    let _watching = Watching::from(strace.spawn().unwrap());
    world.shell("timeout 60 sh -c 'until [ $(grep -c inotify_init1 trace) -ge 2 ]; do sleep 0.05; done'").exits(0);
    world.add_skill(".kiro/skills/other");
    world.eventually("list", |skills| skills.as_array().unwrap().len() == 2);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn it_finds_an_agent_that_appears_while_it_waits_on_a_deletion() {
    let world = hooked_claude();
    let watching = Watching::start(&world, "--debounce 20ms");
    assert!(watching.falls_idle());
    world.remove(".claude/skills/mine");
    assert!(watching.falls_idle());
    world.add_skill(".kiro/skills/other");
    world.eventually("list", |skills| skills.as_array().unwrap().iter().any(|skill| skill["skill"] == "other"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn it_sets_no_watch_in_an_ignored_tree() {
    let world = World::with(&["foo"]);
    world.shell("mkdir -p $(seq -f skills/foo/node_modules/%g 300)").exits(0);
    let watching = Watching::start(&world, "--debounce 20ms");
    world.shell("mkdir -p $(seq -f skills/foo/scripts/.venv/%g 300); echo seen > skills/foo/new").exits(0);
    world.eventually("log", |log| log[0]["action"] == "edit");
    let watches = world.shell(&format!("cat /proc/{}/fdinfo/* | grep -c '^inotify wd'", watching.id())).out;
    assert!((4..20).contains(&watches.trim().parse::<u32>().unwrap()), "{watches}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn a_folder_that_cannot_be_read_gets_one_warning_and_the_watcher_idles() {
    let world = World::empty().unprivileged();
    world.add_skill("foo");
    world.ok("init skills");
    world.shell("mkdir -m 0 skills/foo/closed").exits(0);
    let log = std::fs::File::create(world.home.join("watch.log")).unwrap();
    let watching = Watching::from(world.command("watch --debounce 20ms").stderr(log).spawn().unwrap());
    for text in ["first", "second"] {
        world.write("foo/references/a.md", text);
        world.eventually(&format!("log --grep {text}"), |log| log[0].is_object());
    }
    assert!(watching.falls_idle());
    assert_eq!(world.read("../watch.log").matches("foo/closed").count(), 1, "{}", world.read("../watch.log"));

    world.shell("chmod 755 skills/foo/closed; sleep 0.2; echo third > skills/foo/closed/a").exits(0);
    world.eventually("log --grep third", |log| log[0].is_object());
}
