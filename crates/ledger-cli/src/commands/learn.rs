use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use ledger_review::{CommandModel, Embedder, Endpoint, Learner, Model, Transcript, Verdict};

use crate::context::{Context, Who, content_limit, read_file};
use crate::failure::{Failure, Outcome};
use crate::ui::{BOLD, DIM, GREEN, Table, YELLOW, count};

/// Draft skills from what the user wrote in a session
///
/// It is off until a model is set: `learn.url` (OpenAI-compatible, with SKLEDGER_LEARN_API_KEY if it
/// needs a key) or `learn.command`. Drafts wait in the store until `trust approve` installs them.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger config set learn.url http://127.0.0.1:8080/v1\n  skledger learn ~/.claude/projects/app/7d2e.jsonl"
)]
pub(crate) struct Learn {
    /// A transcript of Claude Code or Codex, or a JSON array of role and content
    file: PathBuf,
    /// Process the session even if that was done before
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    who: Who,
}

impl Learn {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (store, ledger) = context.open_with_remote().await?;
        let config = store.config();
        let timeout =
            config.span("learn.timeout").filter(|span| !span.is_zero()).unwrap_or(Duration::from_secs(86_400));
        let endpoint = |url: &str, model: &str, variable: &str| {
            let endpoint = Endpoint::new(&config.text(url)?, &config.text(model).unwrap_or("default".into()), timeout);
            Some(
                std::env::var(variable)
                    .iter()
                    .filter(|key| !key.is_empty())
                    .fold(endpoint, |endpoint, key| endpoint.with_key(key)),
            )
        };
        let model: Box<dyn Model> =
            match (endpoint("learn.url", "learn.model", "SKLEDGER_LEARN_API_KEY"), config.text("learn.command")) {
                (Some(endpoint), None) => Box::new(endpoint),
                (None, Some(line)) => Box::new(CommandModel::new(&line, timeout)),
                (Some(_), Some(_)) => {
                    return Err(Failure::new("both learn.url and learn.command are set")
                        .hint("run `skledger config unset learn.url` or `skledger config unset learn.command`"));
                }
                (None, None) => {
                    let hint = "`skledger config set learn.url URL`, or `skledger config set learn.command CMD`";
                    return Err(Failure::new("learning is off until a model is configured").hint(hint));
                }
            };
        let embedder = endpoint("learn.embeddings_url", "learn.embeddings_model", "SKLEDGER_EMBEDDINGS_API_KEY");
        let mut learner = Learner::new(&*model);
        learner.embedder = embedder.as_ref().map(|endpoint| endpoint as &dyn Embedder);
        (learner.max_turns, learner.max_input_bytes) =
            (config.size("learn.max_turns") as usize, config.size("learn.max_input_bytes") as usize);
        (learner.merge, learner.again) = (config.is_on("learn.merge"), self.again);

        let transcript =
            Transcript::parse(&read_file(&self.file, content_limit(&store))?, &self.file.to_string_lossy())?;
        if transcript.skipped_lines > 0 {
            context.notices.warn(&format!("skipped what is not JSON: {}", count(transcript.skipped_lines, "line")));
        }
        let learned = learner.learn(&ledger, &transcript, &self.who.acting()?).await?;
        context.out.json(&learned);
        if learned.already_processed {
            context
                .out
                .line(format!("The session {} was processed already; --again does it once more.", learned.session));
            return Ok(());
        }
        let (sent, proposed) = (count(transcript.messages.len(), "message"), count(learned.candidates.len(), "skill"));
        context.out.line(format!("From {} of {sent}, the model proposed {proposed}.", learned.messages));
        let mut table = Table::indented();
        for candidate in &learned.candidates {
            let name = candidate.draft.clone().or(candidate.name.clone()).unwrap_or("-".into());
            let style = if candidate.draft.is_some() { GREEN } else { YELLOW };
            table.row([(style, candidate.verdict.to_string()), (BOLD, name), (DIM, candidate.reason.clone())]);
        }
        table.print(&mut context.out);
        if !learned.candidates.is_empty()
            && learned.candidates.iter().all(|candidate| candidate.verdict == Verdict::Invalid)
        {
            context.out.line("The model did not keep to the form. Set a more capable one, and add --again.");
        }
        if let Some(draft) = learned.candidates.iter().find_map(|candidate| candidate.draft.as_ref()) {
            context.out.line(format!(
                "No agent loads a draft. `{}` shows one and asks.",
                context.notices.command(&format!("trust approve {}", crate::ui::shell_word(draft)))
            ));
        }
        Ok(())
    }
}
