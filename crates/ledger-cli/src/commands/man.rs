use clap::Args;

use crate::context::Context;
use crate::failure::{Failure, Outcome};

/// Print the man page, with every command in it
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger man | man -l -\n  skledger man > ~/.local/share/man/man1/skledger.1")]
pub(crate) struct Man {}

fn leaves(command: &clap::Command) -> Vec<clap::Command> {
    let inner: Vec<_> = command.get_subcommands().filter(|inner| inner.get_name() != "help").flat_map(leaves).collect();
    if inner.is_empty() { vec![command.clone()] } else { inner }
}

fn render(page: &mut Vec<u8>) -> std::io::Result<()> {
    let whole = crate::whole_command();
    let top = clap_mangen::Man::new(whole.clone());
    top.render_title(page)?;
    top.render_name_section(page)?;
    top.render_synopsis_section(page)?;
    let mut section = |title: &str, help: String| {
        let lines = help.lines().map(|line| format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-")));
        page.extend(format!(".SH \"{title}\"\n.nf\n{}.fi\n", lines.collect::<String>()).bytes());
    };
    section("DESCRIPTION", whole.clone().render_long_help().to_string());
    for command in leaves(&whole) {
        let mut command = command.mut_args(|argument| {
            let is_global = argument.is_global_set();
            argument.hide(is_global)
        });
        section(&command.get_bin_name().unwrap_or_default().to_uppercase(), command.render_long_help().to_string());
    }
    Ok(())
}

impl Man {
    pub(crate) fn run(self, context: &mut Context) -> Outcome {
        let mut page = Vec::new();
        render(&mut page).map_err(|cause| Failure::new(format!("cannot write the man page: {cause}")))?;
        context.out.raw(&page);
        context.out.json(&String::from_utf8_lossy(&page));
        Ok(())
    }
}
