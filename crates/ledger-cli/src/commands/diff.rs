use std::path::PathBuf;

use clap::Args;
use futures::TryStreamExt;
use skledger::{Comparison, DiffRequest};

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::style::DIM;
use crate::ui::{Out, entry, patch, time};

/// Show how the files differ between two points, or since one
///
/// Without a REF, shows what is not recorded yet. Paths are relative to their root, and piped output
/// is a patch that `git apply` takes there.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger diff\n  skledger diff yesterday --skill deploy\n  skledger diff 3f9c0a1b 77e01c2d"
)]
pub(crate) struct Diff {
    /// An entry's id (the state just after it), a snapshot or a time
    #[arg(value_name = "REF")]
    from: Option<String>,
    /// Likewise [default: the files as they are now]
    #[arg(value_name = "REF")]
    to: Option<String>,
    /// Only this skill
    #[arg(long)]
    skill: Option<String>,
    /// Only this root
    #[arg(long)]
    root: Option<String>,
    /// Only this file or folder
    #[arg(long)]
    path: Option<PathBuf>,
}

impl Diff {
    pub(super) fn between(from: String, to: Option<String>) -> Self {
        Self { from: Some(from), to, skill: None, root: None, path: None }
    }

    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let is_from_last_record = self.from.is_none();
        let mut request = DiffRequest::default();
        request.from = self.from;
        request.to = self.to;
        request.skill = self.skill;
        request.root = self.root;
        request.path = self.path;

        let out = &mut context.out;
        if out.json {
            let mut patches = context.skledger.diff(request);
            while let Some(patch) = patches.try_next().await? {
                out.json_item(&patch);
            }
            out.end_array();
            return Ok(());
        }
        let comparison = context.skledger.compare(request).await?;
        print_remarks(out, &comparison);
        for in_one_root in comparison.changes.chunk_by(|a, b| a.root == b.root) {
            if comparison.has_several_roots {
                remark(out, &format!("in root {}", in_one_root[0].root));
            }
            for change in in_one_root {
                patch::print(out, &comparison.history, change, patch::Reader::of(out)).await?;
            }
        }
        if comparison.changes.is_empty() && out.is_terminal {
            context.notices.note(if is_from_last_record {
                "everything is recorded; `skledger diff yesterday` looks further back"
            } else {
                "no differences"
            });
        }
        Ok(())
    }
}

/// A line that `git apply` passes over.
fn remark(out: &mut Out, text: &str) {
    out.styled(&[(DIM, &format!("# {text}"))]);
}

/// Says who made the changes below.
fn print_remarks(out: &mut Out, comparison: &Comparison) {
    for entry in &comparison.causes {
        let time = time::shown(&entry.ts, time::MINUTE);
        let skill = comparison.history.subject_of(entry);
        let who = entry::writer(&entry.actor, entry.agent(), entry.is_uncertain());
        let mut text = format!("{} {time} {} {skill} by {who}", entry.id, entry.action);
        if let Some(session) = entry.session() {
            text += &format!(", session {session}");
        }
        if let Some(tool) = entry.evidence_text("tool") {
            text += &format!(", tool {tool}");
        }
        remark(out, &text);
    }
    if comparison.has_earlier_causes {
        remark(out, "and earlier entries");
    }
    for what in &comparison.other_differences {
        remark(out, &format!("{what} differs"));
    }
}
