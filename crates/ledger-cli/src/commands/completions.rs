use clap::Args;
use clap_complete::Shell;

use crate::context::Context;
use crate::failure::Outcome;

/// Print the script that makes a shell complete these commands
#[derive(Args)]
#[command(after_help = "Example:\n  skledger completions bash > ~/.local/share/bash-completion/completions/skledger")]
pub(crate) struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, context: &mut Context, mut whole_command: clap::Command) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut whole_command, "skledger", &mut script);
        context.out.raw(&script);
        context.out.json(&String::from_utf8_lossy(&script));
        Ok(())
    }
}
