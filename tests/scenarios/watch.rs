//! The watcher catches every other writer.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::hooks::claude;
use crate::world::{World, column};

pub(crate) struct Watching(Child);

impl Watching {
    pub(crate) fn start(world: &World, flags: &str) -> Self {
        let mut child = world.command(&format!("watch {flags}")).spawn().unwrap();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self(child)
    }

    pub(crate) fn id(&self) -> u32 {
        self.0.id()
    }

    /// Whether there comes a moment of half a second in which none of its threads runs.
    pub(crate) fn falls_idle(&self) -> bool {
        let switches_and_time = || {
            let mut counts = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
            for thread in fs::read_dir(format!("/proc/{}/task", self.id())).unwrap() {
                let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap_or_default();
                counts.extend(status.lines().filter(|line| line.contains("ctxt")));
            }
            std::thread::sleep(std::time::Duration::from_millis(500));
            counts
        };
        (0..20).any(|_| switches_and_time() == switches_and_time())
    }

    /// Asks it to end, and returns whether it did so in order.
    pub(crate) fn stop(mut self) -> bool {
        self.signal(Signal::TERM);
        self.0.wait().unwrap().success()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }
}

impl From<Child> for Watching {
    fn from(child: Child) -> Self {
        Self(child)
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn recorded(world: &World, text: &str) {
    world.write("foo/SKILL.md", text);
    world.eventually(&format!("log --grep {text}"), |log| log[0].is_object());
}

#[test]
fn a_folder_remade_twenty_times_is_no_flood_and_a_real_change_has_its_diff() {
    let world = World::with(&["foo"]);
    let _watching = Watching::start(&world, "");
    world
        .shell(
            "cp -a skills/foo copy; for n in $(seq 20); do rm -r skills/foo; sleep 0.02; cp -a copy skills/foo; done",
        )
        .exits(0);
    recorded(&world, "real");
    assert_eq!(column(&world.json("log"), "action"), ["edit", "baseline"]);
    world.ok("log -p -n 1").prints("-Do foo.").prints("+real").prints("unknown");
}

#[test]
fn it_survives_a_root_that_is_deleted_and_made_again_and_a_queue_overflow() {
    let world = World::with(&["foo"]);
    let watching = Watching::start(&world, "--debounce 50ms");
    fs::remove_dir_all(&world.root).unwrap();
    world.eventually("log", |log| log[0]["action"] == "delete");
    recorded(&world, "reborn");

    watching.signal(Signal::STOP);
    let queue: usize =
        fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").map_or(0, |size| size.trim().parse().unwrap());
    (0..queue.min(100_000) + 10)
        .for_each(|number| fs::write(world.root.join(format!("foo/{}", number % 2)), "x").unwrap());
    world.write("unseen/SKILL.md", "made while events were being lost");
    watching.signal(Signal::CONT);
    world.eventually("list", |skills| column(skills, "skill") == ["foo", "unseen"]);
    world.write("unseen/SKILL.md", "and watched afterwards");
    world.eventually("log", |log| log[0]["action"] == "edit" && log[0]["skill"] == "unseen");
}

#[test]
fn it_leaves_an_open_tool_calls_changes_to_the_hook_and_records_once_more_when_stopped() {
    let world = World::with(&["foo"]);
    claude(&world, "PreToolUse", "s1");
    world.write("foo/SKILL.md", "by the tool");
    // A watcher scans once at its start and once when it is stopped.
    let stop = |mut watching: Watching| {
        watching.signal(Signal::TERM);
        assert!(watching.0.wait().unwrap().success());
    };
    stop(Watching::start(&world, ""));
    claude(&world, "PostToolUse", "s1");
    let watching = Watching::start(&world, "--debounce 1h");
    world.write("foo/SKILL.md", "by nobody");
    stop(watching);
    assert_eq!(column(&world.json("log --action edit"), "actor"), ["unknown", "agent"]);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
fn an_idle_watcher_makes_no_calls() {
    let world = World::with(&["foo"]);
    let watching = Watching::start(&world, "--debounce 20ms");
    recorded(&world, "last");
    assert!(watching.falls_idle());
}

#[test]
fn the_unit_names_this_program_and_store() {
    let world = World::with(&[]);
    world
        .ok("watch --print-unit")
        .prints(crate::world::binary().to_str().unwrap())
        .prints(world.store.to_str().unwrap());
}

#[test]
fn a_call_lists_the_change_that_the_watcher_has_recorded_meanwhile() {
    let world = World::with(&["foo"]);
    let _watching = Watching::start(&world, "--debounce 20ms");
    let work = "until [ -s out ]; do sleep 0.05; done; echo x > skills/foo/a; until skledger log | grep -q edit; do sleep 0.05; done";
    let call = format!("timeout 60 sh -c '{work}' | skledger wrap --wait --session s --json > out; cat out");
    let entries = &world.shell(&call).exits(0).json()["entries"];
    assert!(column(entries, "skill") == ["foo"] && entries[0]["evidence"]["uncertain"] == true, "{entries}");
}
