use clap::{Args, Subcommand, ValueEnum};
use ledger_fs::Store;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::hooks::agent::Agent;
use crate::hooks::calls::last_fired;
use crate::hooks::settings::Settings;
use crate::ui::{BOLD, CYAN, DIM, GREEN, Out, PLAIN, RED, Table, YELLOW, quoted, shown_path};
use crate::when;

/// Have agents record their own changes
#[derive(Subcommand)]
pub(crate) enum Hook {
    /// Add the hook to agents' settings
    #[command(after_help = "Examples:\n  skledger hook install\n  skledger hook install claude -y")]
    Install(Edit),
    /// Take the hook out again
    #[command(after_help = "Example:\n  skledger hook uninstall codex")]
    Uninstall(Edit),
    /// Show where the hook is installed and when it last fired
    #[command(after_help = "Example:\n  skledger hook status")]
    Status {
        /// Only this agent
        agent: Option<Agent>,
    },
    /// Handle one event from stdin. Agents run this; it always exits 0
    #[command(
        after_help = "Example:\n  echo '{\"hook_event_name\":\"Stop\",\"session_id\":\"s1\"}' | skledger hook run claude"
    )]
    Run {
        /// The agent that sent the event
        agent: Agent,
    },
}

#[derive(Args)]
pub(crate) struct Edit {
    /// [default: every agent that is present]
    agent: Option<Agent>,
    /// Show the edit and change nothing
    #[arg(long)]
    dry_run: bool,
}

fn chosen(agent: Option<Agent>) -> Vec<(Agent, std::path::PathBuf)> {
    let agents = Agent::value_variants().iter().filter(|own| agent.map_or(own.is_present(), |agent| agent == **own));
    agents.flat_map(|&agent| agent.settings_files().into_iter().map(move |file| (agent, file))).collect()
}

impl Hook {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        match self {
            Self::Install(edit) => {
                if let Err(failure) = context.open().await {
                    context
                        .notices
                        .warn(&format!("the hook records nothing until `skledger init` has run: {}", failure.message));
                }
                edit.run(context, true)
            }
            Self::Uninstall(edit) => edit.run(context, false),
            Self::Status { agent } => status(context, agent),
            // `main` takes this before arguments are parsed.
            Self::Run { .. } => Ok(()),
        }
    }
}

impl Edit {
    fn run(self, context: &mut Context, install: bool) -> Outcome {
        let (program, store) = context.program_and_store()?;
        let files = chosen(self.agent);
        if files.is_empty() && install {
            return Err(Failure::new("found none of claude, codex, gemini, cursor and hermes")
                .hint("name one: `skledger hook install claude`"));
        }
        let (mut edits, mut results, mut outcome) = (Vec::new(), Vec::new(), Ok(()));
        context.out.aside = !context.yes && !self.dry_run;
        for (agent, file) in files {
            let command = format!("{} hook run {} --store {}", quoted(&program), agent.name(), quoted(&store));
            match Settings::read(agent, &file)
                .and_then(|settings| Ok((settings.with_hook(install.then_some(&command))?, settings)))
            {
                Ok((text, settings)) => {
                    results.push(json!({"agent": agent.name(), "file": file.to_string_lossy(), "changed": text != settings.text}));
                    if text == settings.text {
                        context.out.line(format!(
                            "{}: {} installed in {}",
                            agent.name(),
                            if install { "already" } else { "not" },
                            shown_path(&file)
                        ));
                    } else {
                        show_edit(&mut context.out, &settings, &text);
                        edits.push((settings, text));
                    }
                }
                Err(failure) => {
                    context.notices.fail(&failure);
                    outcome = Err(Failure::found());
                }
            }
        }
        context.out.aside = false;
        if !edits.is_empty() && !context.yes && !self.dry_run {
            context.confirm("Make these edits?")?;
        }
        for (settings, text) in edits.iter().filter(|_| !self.dry_run) {
            settings.save(text)?;
            let news =
                if install { format!("installed. {}", settings.agent.approval()) } else { "uninstalled.".into() };
            context.out.line(format!("{}: {news}", settings.agent.name()));
        }
        context.out.json(&results);
        outcome
    }
}

/// Without context lines: settings files hold keys and tokens.
fn show_edit(out: &mut Out, settings: &Settings, text: &str) {
    out.styled(&[(BOLD, &format!("{}: {}", settings.agent.name(), shown_path(&settings.path)))]);
    let diff = similar::TextDiff::from_lines(&*settings.text, text).unified_diff().context_radius(0).to_string();
    for line in diff.lines() {
        let style = [('+', GREEN), ('-', RED)]
            .iter()
            .find(|(sign, _)| line.starts_with(*sign))
            .map_or(CYAN, |(_, style)| *style);
        out.styled(&[(style, &line.replace('\t', "    "))]);
    }
}

fn status(context: &mut Context, agent: Option<Agent>) -> Outcome {
    let fired = match context.store(Store::open) {
        Ok(store) => last_fired(&store),
        Err(failure) => {
            context.notices.warn(&format!("no hook can record: {}", failure.message));
            Default::default()
        }
    };
    let (mut table, mut items) = (Table::with_header(&["AGENT", "HOOK", "LAST FIRED", "SETTINGS"]), Vec::new());
    let mut files = chosen(agent);
    let absent = Agent::value_variants()
        .iter()
        .filter(|own| agent.is_none() && !own.is_present() && fired.contains_key(own.name()));
    files.extend(absent.flat_map(|&own| chosen(Some(own))));
    for (agent, file) in files {
        let installed = Settings::read(agent, &file).and_then(|settings| settings.is_installed());
        let last = fired.get(agent.name());
        let state = match &installed {
            Ok(true) => (GREEN, "installed"),
            Ok(false) => (DIM, "not installed"),
            Err(_) => (RED, "unreadable"),
        };
        let time = last.map_or((YELLOW, "never".into()), |ts| (CYAN, when::shown(ts, when::EXACT)));
        table.row([(BOLD, agent.name().into()), (state.0, state.1.into()), time, (PLAIN, shown_path(&file))]);
        if matches!(installed, Ok(true)) && last.is_none() {
            context.notices.note(&format!("{} has never fired. {}", agent.name(), agent.approval()));
        }
        items.push(json!({"agent": agent.name(), "file": file.to_string_lossy(), "installed": installed.ok(), "last_fired": last}));
    }
    if items.is_empty() {
        context.out.line("No agent with hooks was found.")
    } else {
        table.print(&mut context.out)
    }
    context.out.json(&items);
    Ok(())
}
