//! A database and its side files change together, and leftovers are never filled in.

use crate::world::{World, put};

/// Runs Python statements in the scratch home, with `db` open on the skill's database in WAL mode.
fn with_database(world: &World, statements: &str) -> String {
    let start = "import os, sqlite3, subprocess\n\
        db = sqlite3.connect('skills/kb/kb.db', isolation_level=None)\n\
        db.execute('pragma journal_mode=wal')\n\
        db.execute('create table if not exists notes(text)')\n\
        def add(count): db.executemany('insert into notes values(?)', [('x' * 500,)] * count)\n\
        def record(): subprocess.run(['skledger', 'record'], check=True, capture_output=True)\n";
    put(&world.home.join("script.py"), format!("{start}{statements}"));
    let python =
        std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output().unwrap();
    world.shell(&format!("{} script.py", String::from_utf8(python.stdout).unwrap().trim())).exits(0).out
}

#[track_caller]
fn assert_rows(world: &World, rows: usize) {
    let query =
        "print(*db.execute('pragma integrity_check').fetchone(), *db.execute('select count(*) from notes').fetchone())";
    assert_eq!(with_database(world, query), format!("ok {rows}\n"));
}

fn newest_id(world: &World) -> String {
    world.json("log")[0]["id"].as_str().unwrap().into()
}

#[test]
fn a_deleted_database_comes_back_without_the_side_files_that_it_once_had() {
    let world = World::with(&["kb"]);
    with_database(&world, "add(10); record(); add(90); db.close(); record()");
    world.remove("kb");
    world.ok("restore kb -y");
    assert!(!world.has("kb/kb.db-wal") && !world.has("kb/kb.db-shm"));
    assert_rows(&world, 100);
}

#[test]
fn temporary_files_and_names_that_differ_by_case_are_not_filled_in_but_support_files_are() {
    let world = World::with(&["foo"]);
    let leftovers = [".SKILL.md.swp", "SKILL.md~", "out.tmp", "run.pid", "state.lock", "Readme.md", "References/b.md"];
    let support = ["uv.lock", "trading-journal", "references/c.md"];
    leftovers.iter().chain(&support).for_each(|name| world.write(&format!("foo/{name}"), name));
    world.record();
    leftovers.iter().chain(&support).for_each(|name| world.remove(&format!("foo/{name}")));
    world.remove("foo/References");
    world.write("foo/README.md", "rewritten");
    world.record();
    world.remove("foo");
    world.ok("restore foo -y");
    let is_back = |name: &&str| world.has(&format!("foo/{name}"));
    assert_eq!(leftovers.into_iter().chain(support).filter(is_back).collect::<Vec<_>>(), support);
    assert!(!world.has("foo/References"));
}

#[test]
fn an_undo_refuses_to_leave_a_later_side_file_beside_an_older_database_and_force_takes_both_back() {
    for ignore in [false, true] {
        let world = World::with(&["kb"]);
        with_database(&world, "add(1); db.close(); record()");
        with_database(&world, "add(99); db.close(); record()");
        let id = newest_id(&world);
        if ignore {
            world.ok("config set ignore *-wal *-shm");
        }
        // The program dies with rows that are only in its side file.
        with_database(&world, "add(50); os._exit(0)");
        for flag in ["", "--path kb.db"] {
            world.refuses(&format!("undo {id} {flag} -y"), 3, "kb/kb.db-").prints("must change together");
        }
        if ignore {
            world.refuses(&format!("undo {id} --force -y"), 3, "kb/kb.db-");
        } else {
            world.undo(&format!("{id} --force"));
            assert_rows(&world, 1);
        }
    }
}

#[test]
fn a_change_to_a_side_file_alone_is_undone_only_with_the_database_that_it_belonged_to() {
    let world = World::with(&["kb"]);
    for (database, log) in [("one", "first"), ("one", "second")] {
        world.write("kb/kb.db", database);
        world.write("kb/kb.db-wal", log);
        world.record();
    }
    let id = newest_id(&world);
    world.changes_nothing(&format!("undo {id} --dry-run")).exits(0);
    world.write("kb/kb.db", "two");
    world.refuses(&format!("undo {id} -y"), 3, "kb/kb.db");
    world.undo(&format!("{id} --force"));
    assert_eq!([world.read("kb/kb.db"), world.read("kb/kb.db-wal")], ["one", "first"]);
}

#[test]
fn a_database_that_left_with_its_side_files_comes_back_with_them() {
    for first_to_go in ["SKILL.md", "kb.db*", "SKILL.md kb.db"] {
        let world = World::with(&["kb"]);
        // Ending the process without closing the database leaves the rows in the side file.
        with_database(&world, "add(10); record(); os._exit(0)");
        world
            .shell(&format!("cd skills/kb; rm {first_to_go}; skledger record; cd ..; rm -r kb; skledger record"))
            .exits(0);
        world.ok("restore kb -y");
        assert_rows(&world, 10);
    }
}

#[test]
fn a_side_file_is_not_filled_in_beside_a_database_that_has_moved_on() {
    let world = World::with(&["kb"]);
    with_database(&world, "add(10); record(); os.remove('skills/kb/SKILL.md'); record(); add(90); db.close()");
    world.ok("restore kb -y");
    assert!(!world.has("kb/kb.db-wal"));
    assert_rows(&world, 100);
}

#[test]
fn a_journal_that_a_person_keeps_is_no_side_file_and_a_link_is_no_database() {
    let world = World::with(&["foo"]);
    world.write("foo/trading", "rules");
    world.link("notes.d", "/elsewhere/notes");
    world.ok("record");
    world.write("foo/trading-journal", "day one");
    world.link("notes.d-journal", "/elsewhere/journal");
    let batch = world.json("record")["entries"][0]["batch"].as_str().unwrap().to_owned();
    world.write("foo/trading", "later rules");
    world.undo(&format!("--batch {batch}"));
    assert!(world.read("foo/trading") == "later rules" && world.has("notes.d") && !world.has("foo/trading-journal"));
}

#[test]
fn an_open_database_loses_no_row_when_its_move_is_taken_back_or_approved() {
    let world = World::with(&["kb"]);
    let script = "def run(*words): subprocess.run(['skledger', '-y', *words], check=True, capture_output=True)\n\
        add(1); run('lock', 'kb'); os.rename('skills/kb', 'skills/moved')\n\
        add(1); run('trust', 'enforce')\n\
        add(1); run('trust', 'approve', 'drafts:kb')\n\
        add(1); os.rename('skills/moved', 'skills/kb'); db.close()";
    with_database(&world, script);
    assert_rows(&world, 4);
}

#[test]
fn a_move_is_taken_back_after_a_write_that_no_stat_shows() {
    let world = World::with(&["kb"]);
    let script = "import time\ndef run(*words): subprocess.run(['skledger', *words], check=True, capture_output=True)\n\
        add(1); run('lock', 'kb'); os.rename('skills/kb', 'skills/moved')\n\
        add(1); time.sleep(0.3); record(); add(1); run('trust', 'enforce'); add(1); db.close()";
    with_database(&world, script);
    assert_rows(&world, 4);
}

/// Opens the database, moves its skill, and defines `undo_with`, which starts the undo of that under strace.
/// `go_on` lets one that strace has stopped run to its end.
const MOVED_WHILE_OPEN: &str = "add(1); record(); os.rename('skills/kb', 'skills/moved')\n\
    entry = __import__('json').loads(subprocess.check_output(['skledger', 'record', '--json']))['entries'][0]\n\
    def undo_with(folder, fault): return subprocess.Popen(['strace', '-f', '-P', os.path.abspath(folder), '-e', fault, \
    'skledger', 'undo', '-y', entry['id']], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)\n\
    def go_on(undo):\n while undo.poll() is None: os.killpg(undo.pid, __import__('signal').SIGCONT); __import__('time').sleep(0.01)\n";

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn an_open_database_stays_the_same_file_if_its_move_fails_halfway() {
    // The second fault comes once the old folder is gone.
    for (folder, fault) in [("skills/moved", "unlinkat:error=EIO:when=4"), ("skills", "mkdirat:error=EIO:when=1")] {
        let world = World::with(&["kb"]);
        let script = format!(
            "{MOVED_WHILE_OPEN}\
            files = lambda: {{name: os.stat('skills/moved/' + name).st_ino for name in os.listdir('skills/moved') if 'kb.db' in name}}\n\
            before = files()\n\
            undo = undo_with('{folder}', 'inject={fault}')\n\
            print(b'INJECTED' in undo.stderr.read(), undo.wait(), len(before), files() == before)"
        );
        assert_eq!(with_database(&world, &script), "True 1 3 True\n", "{fault}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_database_that_is_written_in_the_middle_of_its_move_gets_no_second_name() {
    let world = World::with(&["kb"]);
    let script = format!(
        "{MOVED_WHILE_OPEN}\
        undo = undo_with('skills/moved', 'inject=renameat,renameat2:signal=STOP:when=1')\n\
        while os.path.exists('skills/moved/kb.db-wal') and undo.poll() is None: __import__('time').sleep(0.01)\n\
        add(1); go_on(undo)\n\
        print(*sorted(name for _, _, names in os.walk('skills') for name in names if 'kb.db' in name))"
    );
    assert_eq!(with_database(&world, &script), "kb.db kb.db-shm kb.db-wal\n");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs strace")]
fn a_database_that_someone_moves_on_in_the_middle_of_its_move_gets_no_second_name() {
    let world = World::with(&["kb"]);
    let script = format!(
        "{MOVED_WHILE_OPEN}\
        undo = undo_with('skills', 'inject=linkat:signal=STOP:when=3')\n\
        while os.stat('skills/moved/kb.db-wal').st_nlink < 2 and undo.poll() is None: __import__('time').sleep(0.01)\n\
        os.rename('skills/moved', 'skills/again'); go_on(undo)\n\
        print(os.stat('skills/again/kb.db').st_nlink)"
    );
    assert_eq!(with_database(&world, &script), "1\n");
}
