//! An agent's terminal interface.

use super::*;

/// A tmux server of the test's own, with an agent in its one window.
pub(super) struct Screen<'a> {
    world: &'a World,
}

impl<'a> Screen<'a> {
    /// Starts `program` in the first project. `prepare` can add to its environment.
    pub(super) fn start(
        world: &'a World,
        program: &Path,
        arguments: &[&str],
        prepare: impl FnOnce(Command) -> Command,
    ) -> Self {
        let screen = Self { world };
        let mut command = prepare(screen.tmux(&["new-session", "-d", "-x", "100", "-y", "40"]));
        command.args(["timeout", "--foreground", "180"]).arg(program).args(arguments);
        Ran::from(command.current_dir(world.home.join("first")).output().unwrap()).exits(0);
        screen
    }

    fn tmux(&self, arguments: &[&str]) -> Command {
        let mut command = self.world.program("tmux");
        command.arg("-S").arg(self.world.home.join("tmux")).args(["-f", "/dev/null"]).args(arguments);
        command
    }

    /// `None` once the agent has exited.
    pub(super) fn text(&self) -> Option<String> {
        let ran = Ran::from(self.tmux(&["capture-pane", "-p"]).output().unwrap());
        if ran.code == 0 { Some(ran.out) } else { None }
    }

    #[track_caller]
    pub(super) fn shows(&self, text: &str) {
        wait_for(text, || self.text().expect("the agent is running").contains(text));
    }

    pub(super) fn press(&self, keys: &str) {
        Ran::from(self.tmux(&["send-keys", keys]).output().unwrap()).exits(0);
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.text().unwrap_or_default());
        }
        let _ = self.tmux(&["kill-server"]).output();
    }
}
