//! `--help`: the list of commands, grouped by what people come to do, and its pager.

use clap::Command;
use clap::builder::StyledStr;

use crate::context::Context;
use crate::ui::style::wants_colour;

/// A command that is in no group is listed with the last.
const GROUPS: [(&str, &[&str]); 7] = [
    ("Everyday", &["init", "status", "log", "sessions", "rollback", "restore", "serve", "mcp"]),
    ("Look into history", &["show", "diff", "list", "cat", "blame", "bisect"]),
    ("Keep recording", &["doctor", "hook", "watch", "record", "wrap", "skill", "root"]),
    ("Lock and review skills", &["lock", "unlock", "trust", "check", "learn"]),
    ("Copy and share", &["snapshot", "bundle", "remote", "sync", "fleet", "recover", "import", "export"]),
    ("Look after the store", &["verify", "gc", "redact", "config"]),
    ("Help", &[]),
];

/// `command` must have been built, so that its subcommands have their descriptions.
pub(crate) fn with_commands_by_task(command: Command) -> Command {
    let heading = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();
    let is_in_a_group = |inner: &Command| GROUPS.iter().any(|(_, names)| names.contains(&inner.get_name()));
    let mut template = String::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (title, names) in GROUPS {
        let mut members: Vec<&Command> = names.iter().filter_map(|name| command.find_subcommand(name)).collect();
        if names.is_empty() {
            members.extend(command.get_subcommands().filter(|inner| !is_in_a_group(inner)));
        }
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for member in members {
            let name = member.get_visible_aliases().next().unwrap_or(member.get_name());
            let mut about = member.get_about().map(ToString::to_string).unwrap_or_default();
            if name != member.get_name() {
                about += &format!(" [alias: {}]", member.get_name());
            }
            template += &format!("  {literal}{name:11}{literal:#}  {about}\n");
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    command.help_template(StyledStr::from(template))
}

/// Clap lists the commands under `help` before it has their descriptions. `command` must have been built.
pub(crate) fn with_descriptions_under_help(command: Command) -> Command {
    let originals = command.clone();
    let describe = |listed: Command| match originals.find_subcommand(listed.get_name()).and_then(Command::get_about) {
        Some(about) => listed.about(about.clone()),
        None => listed,
    };
    command.mut_subcommand("help", |help| help.mut_subcommands(describe))
}

/// For a terminal, where the everyday commands would otherwise scroll away.
pub(crate) fn page(help: &StyledStr) {
    let mut context = Context::new(None, false);
    context.out.may_page = true;
    context.out.page_when_written();
    let text = if wants_colour(true) { help.ansi().to_string() } else { help.to_string() };
    context.out.raw(text.as_bytes());
    context.finish(Ok(()));
}
