//! A scratch home with a skills folder, and the means to run `skledger` in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use ledger_core::{Digest, Timestamp};
use serde_json::Value;

const NOBODY: u32 = 65534;

pub(crate) fn binary() -> PathBuf {
    let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name("skledger");
    assert!(path.exists(), "run the scenarios with `cargo test --workspace`, which builds the binary");
    path
}

pub(crate) fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// The folder with the `skills` and `optional-skills` of Hermes Agent 0.15.2, which are no part of the project.
pub(crate) fn real_skills() -> PathBuf {
    std::env::var_os("SKLEDGER_REAL_SKILLS").expect("SKLEDGER_REAL_SKILLS names the folder").into()
}

/// Files that other programs wrote, which are no part of the project.
pub(crate) fn fixtures() -> PathBuf {
    std::env::var_os("SKLEDGER_FIXTURES").expect("SKLEDGER_FIXTURES names the folder").into()
}

pub(crate) struct World {
    scratch: tempfile::TempDir,
    pub(crate) home: PathBuf,
    pub(crate) root: PathBuf,
    pub(crate) store: PathBuf,
    pub(crate) variables: Vec<(&'static str, String)>,
    clock: Mutex<Option<Timestamp>>,
    unprivileged: bool,
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) bytes: Vec<u8>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let (out, err) =
            (String::from_utf8_lossy(&output.stdout).into(), String::from_utf8_lossy(&output.stderr).into());
        Self { code: output.status.code().unwrap_or(-1), bytes: output.stdout, out, err }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}{}", self.out, self.err);
        self
    }

    /// Asserts that `text` is on stdout. A terminal has one screen, which counts as stdout.
    #[track_caller]
    pub(crate) fn prints(self, text: &str) -> Self {
        assert!(self.out.contains(text), "{text:?} is not on stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    /// Asserts that `text` is on stderr.
    #[track_caller]
    pub(crate) fn warns(self, text: &str) -> Self {
        assert!(self.err.contains(text), "{text:?} is not on stderr:\n{}\nstdout:\n{}", self.err, self.out);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|cause| panic!("{cause}:\n{}{}", self.out, self.err))
    }
}

/// Every path below a folder, with its kind, mode and content.
pub(crate) type Snapshot = BTreeMap<PathBuf, String>;

pub(crate) fn snapshot(folder: &Path) -> Snapshot {
    let (mut all, mut folders) = (Snapshot::new(), vec![folder.to_owned()]);
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            let meta = path.symlink_metadata().unwrap();
            let mode = meta.permissions().mode() & 0o7777;
            let state = match meta.file_type() {
                kind if kind.is_symlink() => format!("link {:?}", path.read_link().unwrap()),
                kind if kind.is_file() => format!("file {mode:o} {}", Digest::of(fs::read(&path).unwrap()).short()),
                _ => format!("other {mode:o}"),
            };
            folders.extend(meta.is_dir().then(|| path.clone()));
            all.insert(path.strip_prefix(folder).unwrap().into(), state);
        }
    }
    all
}

pub(crate) fn put(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub(crate) fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

pub(crate) fn manifest(name: &str) -> String {
    format!("---\nname: {}\ndescription: About {name}\n---\n\nDo {name}.\n", name.rsplit('/').next().unwrap())
}

/// One key of each object in a JSON array, as text.
pub(crate) fn column(rows: &Value, key: &str) -> Vec<String> {
    let text = |row: &Value| row[key].as_str().map_or_else(|| row[key].to_string(), String::from);
    rows.as_array().unwrap().iter().map(text).collect()
}

/// Splits a command line at spaces, except within single quotes.
pub(crate) fn words(line: &str) -> Vec<&str> {
    line.split('\'')
        .enumerate()
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

impl World {
    pub(crate) fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let home = scratch.path().canonicalize().unwrap().join("home");
        let (root, store) = (home.join("skills"), home.join("store"));
        fs::create_dir_all(&root).unwrap();
        Self { scratch, home, root, store, variables: Vec::new(), clock: Mutex::default(), unprivileged: false }
    }

    /// Tracks these skills, each with `SKILL.md`, `references/a.md` and an executable `scripts/run.sh`.
    pub(crate) fn with(skills: &[&str]) -> Self {
        let world = Self::empty();
        skills.iter().for_each(|skill| world.add_skill(skill));
        world.ok("init skills");
        world
    }

    /// Modes mean nothing to the superuser, so from here on commands run as someone else.
    pub(crate) fn unprivileged(mut self) -> Self {
        self.unprivileged = rustix::process::geteuid().is_root();
        chmod(self.scratch.path(), 0o755);
        assert!(Command::new("cp").arg(binary()).arg(self.scratch.path()).status().unwrap().success());
        self
    }

    pub(crate) fn add_skill(&self, skill: &str) {
        self.write(&format!("{skill}/SKILL.md"), manifest(skill));
        self.write(&format!("{skill}/references/a.md"), format!("Notes on {skill}.\n"));
        self.write(&format!("{skill}/scripts/run.sh"), format!("#!/bin/sh\necho {skill}\n"));
        chmod(&self.root.join(skill).join("scripts/run.sh"), 0o755);
    }

    pub(crate) fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        put(&self.root.join(path), content);
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.root.join(path).symlink_metadata().is_ok()
    }

    pub(crate) fn remove(&self, path: &str) {
        let path = self.root.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    pub(crate) fn rename(&self, from: &str, to: &str) {
        fs::create_dir_all(self.root.join(to).parent().unwrap()).unwrap();
        fs::rename(self.root.join(from), self.root.join(to)).unwrap();
    }

    pub(crate) fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.root.join(path)).unwrap();
    }

    pub(crate) fn files(&self) -> Snapshot {
        snapshot(&self.root)
    }

    pub(crate) fn blob(&self, content: impl AsRef<[u8]>) -> PathBuf {
        let name = Digest::of(content).to_string();
        self.store.join("blobs").join(&name[..2]).join(name)
    }

    pub(crate) fn log_files(&self) -> Vec<PathBuf> {
        let folder = self.store.join("log");
        snapshot(&folder)
            .into_keys()
            .filter(|name| name.extension().is_some_and(|end| end == "jsonl"))
            .map(|name| folder.join(name))
            .collect()
    }

    pub(crate) fn log_bytes(&self) -> Vec<u8> {
        self.log_files().iter().flat_map(|file| fs::read(file).unwrap()).collect()
    }

    /// Adds bytes to the end of the log, as another writer or a fault might.
    pub(crate) fn append_raw(&self, bytes: impl AsRef<[u8]>) {
        File::options().append(true).open(self.log_files().pop().unwrap()).unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// From here on the clock stands still, but for a second between commands.
    pub(crate) fn set_time(&self, time: &str) {
        *self.clock.lock().unwrap() = Some(time.parse().unwrap());
    }

    pub(crate) fn wait(&self, span: &str) {
        let hours: u64 = span.strip_suffix('h').unwrap().parse().unwrap();
        let mut clock = self.clock.lock().unwrap();
        let now = clock.unwrap_or(SystemTime::now().into());
        *clock = Some(Timestamp::from_micros(now.as_micros() + Duration::from_secs(hours * 3600).as_micros() as i64));
    }

    /// Any program, in the scratch home and with nothing of the real environment but `PATH`.
    pub(crate) fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let folder = if self.unprivileged { self.scratch.path().into() } else { binary().parent().unwrap().to_owned() };
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home)
            .env("SKLEDGER_HOME", &self.store)
            .env("TZ", "UTC")
            .env("TERM", "xterm")
            .env("PAGER", "cat");
        command.current_dir(&self.home).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(self.variables.clone());
        if let Some(now) = &mut *self.clock.lock().unwrap() {
            *now = Timestamp::from_micros(now.as_micros() + 1_000_000);
            command.env("SKLEDGER_TEST_TIME", now.to_string());
        }
        if self.unprivileged {
            assert!(
                Command::new("chown").args(["-hR", &NOBODY.to_string()]).arg(&self.home).status().unwrap().success()
            );
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = self.program("skledger");
        command.args(words(line));
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub(crate) fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self.command(line).stdin(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    /// For what another process does in its own time.
    #[track_caller]
    pub(crate) fn eventually(&self, line: &str, holds: impl Fn(&Value) -> bool) -> Value {
        for _ in 0..400 {
            if let Some(value) = Some(self.json(line)).filter(&holds) {
                return value;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        panic!("never happened; `{line}` gives {:#}", self.json(line));
    }

    pub(crate) fn shell(&self, script: &str) -> Ran {
        self.program("sh").args(["-ec", script]).output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> Ran {
        self.run(line).exits(0)
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        self.ok(&format!("--json {line}")).json()
    }

    /// Runs a command that must append exactly one entry, and returns that.
    #[track_caller]
    pub(crate) fn entry(&self, line: &str) -> Value {
        let entries = self.json(line)["entries"].take();
        assert_eq!(entries.as_array().unwrap().len(), 1, "{entries:#}");
        entries[0].clone()
    }

    /// Records exactly one entry, and returns its id.
    #[track_caller]
    pub(crate) fn record(&self) -> String {
        self.entry("record")["id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn undo(&self, id: &str) -> Ran {
        self.ok(&format!("undo {id} -y"))
    }

    /// Runs a command that must leave every file of the root as it is.
    #[track_caller]
    pub(crate) fn changes_nothing(&self, line: &str) -> Ran {
        let before = self.files();
        let ran = self.run(line);
        assert_eq!(self.files(), before, "\n{}{}", ran.out, ran.err);
        ran
    }

    /// Runs a command that must fail with `code`, name `cause` on stderr, and change no file.
    #[track_caller]
    pub(crate) fn refuses(&self, line: &str, code: i32, cause: &str) -> Ran {
        self.changes_nothing(line).exits(code).warns(cause)
    }

    #[track_caller]
    pub(crate) fn assert_settled(&self) {
        self.ok("verify");
        self.ok("status --exit-code");
    }
}

/// A command whose three streams are a terminal.
pub(crate) struct Terminal {
    child: Child,
    screen: File,
    seen: String,
}

impl Terminal {
    pub(crate) fn start(mut command: Command) -> Self {
        use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
        let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&screen, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
        let name = ptsname(&screen, Vec::new()).unwrap().into_string().unwrap();
        let end = || File::options().read(true).write(true).open(&name).unwrap();
        let child = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        Self { child, screen: screen.into(), seen: String::new() }
    }

    fn read(&mut self) -> bool {
        let mut piece = [0; 4096];
        let length = self.screen.read(&mut piece).unwrap_or(0);
        self.seen += &String::from_utf8_lossy(&piece[..length]);
        length > 0
    }

    pub(crate) fn wait_for(&mut self, text: &str) {
        while !self.seen.contains(text) {
            assert!(self.read(), "{text:?} never came:\n{}", self.seen);
        }
    }

    pub(crate) fn wait_until_echo_is_off(&self) {
        use rustix::termios::{LocalModes, tcgetattr};
        while tcgetattr(&self.screen).unwrap().local_modes.contains(LocalModes::ECHO) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub(crate) fn type_line(&mut self, text: &str) {
        writeln!(self.screen, "{text}").unwrap();
    }

    pub(crate) fn answer(mut self, text: &str) -> Ran {
        self.wait_for("[y/N]");
        self.type_line(text);
        self.finish()
    }

    pub(crate) fn finish(mut self) -> Ran {
        while self.read() {}
        Ran { code: self.child.wait().unwrap().code().unwrap(), bytes: Vec::new(), out: self.seen, err: String::new() }
    }
}
