use std::path::PathBuf;

use clap::Args;
use skledger::front_end::{count, shell_word};
use skledger::{Input, LearnRequest, Verdict};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::WhoArgs;
use crate::ui::Table;
use crate::ui::style::{BOLD, DIM, GREEN, YELLOW};

/// Draft skills from what the user wrote in a session
///
/// It is off until a model is set: `learn.url` (OpenAI-compatible, with SKLEDGER_LEARN_API_KEY if it
/// needs a key) or `learn.command`. Drafts wait in the store until `trust approve` installs them.
/// With `learn.auto`, this runs by itself at the end of each session of Claude Code or Codex.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger config set learn.url http://127.0.0.1:8080/v1\n  skledger learn ~/.claude/projects/app/7d2e.jsonl"
)]
pub(crate) struct Learn {
    /// A transcript of Claude Code or Codex, plain or .zst, or a JSON array of role and content
    file: PathBuf,
    /// Process the session even if that was done before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    who: WhoArgs,
}

impl Learn {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = LearnRequest::new(Input::File(self.file));
        request.again = self.again;
        request.who = self.who.who();
        let report = context.skledger.learn(request).await?;

        let out = &mut context.out;
        out.json(&report);
        let learned = &report.learned;
        if learned.already_processed {
            out.line(format!("The session {} was processed already; --again does it once more.", learned.session));
            return Ok(());
        }
        let candidates = &learned.candidates;
        let messages = count(report.messages_in_transcript, "message");
        out.line(format!(
            "From {} of {messages}, the model proposed {}.",
            learned.messages,
            count(candidates.len(), "skill")
        ));
        let mut table = Table::indented();
        for candidate in candidates {
            let name = candidate.draft.as_deref().or(candidate.name.as_deref()).unwrap_or("-");
            let style = if candidate.draft.is_some() { GREEN } else { YELLOW };
            table.row([(style, candidate.verdict.to_string()), (BOLD, name.into()), (DIM, candidate.reason.clone())]);
        }
        table.print(out);
        if !candidates.is_empty() && candidates.iter().all(|candidate| candidate.verdict == Verdict::Invalid) {
            out.line("The model did not keep to the form. Set a more capable one, and add --again.");
        }
        if let Some(draft) = candidates.iter().find_map(|candidate| candidate.draft.as_ref()) {
            let approve = context.notices.command(&format!("trust approve {}", shell_word(draft)));
            out.line(format!("No agent loads a draft. `{approve}` shows one and asks."));
        }
        Ok(())
    }
}
