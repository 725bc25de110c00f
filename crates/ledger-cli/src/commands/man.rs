use clap::Args;
use skledger::Error;

use crate::context::Context;
use crate::failure::Outcome;

/// Print the man page, with every command in it
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger man | man -l -\n  skledger man > ~/.local/share/man/man1/skledger.1")]
pub(crate) struct Man {}

impl Man {
    pub(crate) fn run(self, context: &mut Context, whole_command: &clap::Command) -> Outcome {
        let page = render(whole_command).map_err(|cause| Error::io("write the man page", cause))?;
        context.out.raw(&page);
        context.out.json(&String::from_utf8_lossy(&page));
        Ok(())
    }
}

fn render(whole_command: &clap::Command) -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let top = clap_mangen::Man::new(whole_command.clone());
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    page.extend(section("DESCRIPTION", whole_command.clone()).bytes());
    for command in innermost_commands(whole_command) {
        // The description has the global options already.
        let command = command.mut_args(|argument| {
            let is_global = argument.is_global_set();
            argument.hide(is_global)
        });
        let title = command.get_bin_name().unwrap_or_default().to_uppercase();
        page.extend(section(&title, command).bytes());
    }
    Ok(page)
}

/// The help of `command`, line for line, in roff.
fn section(title: &str, mut command: clap::Command) -> String {
    let mut roff = format!(".SH \"{title}\"\n.nf\n");
    for line in command.render_long_help().to_string().lines() {
        // `\&` keeps a line that starts with a dot from being a request.
        roff += &format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-"));
    }
    roff + ".fi\n"
}

fn innermost_commands(command: &clap::Command) -> Vec<clap::Command> {
    let subcommands = command.get_subcommands().filter(|inner| inner.get_name() != "help");
    let innermost: Vec<_> = subcommands.flat_map(innermost_commands).collect();
    if innermost.is_empty() { vec![command.clone()] } else { innermost }
}
