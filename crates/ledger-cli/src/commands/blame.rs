use clap::Args;
use skledger::{BlameNote, BlamedLine};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::FileArgs;
use crate::ui::Table;
use crate::ui::blame::{OR_EARLIER, Source, has_same_source};
use crate::ui::style::{CYAN, DIM, MAGENTA, PLAIN};

/// Show which change, and who, last wrote each line
///
/// It follows the skill through renames, and through a deletion and a restore.
#[derive(Args)]
#[command(after_help = "Examples:\n  skledger blame deploy\n  skledger blame deploy scripts/run.sh")]
pub(crate) struct Blame {
    #[command(flatten)]
    file: FileArgs,
}

impl Blame {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let lines = context.skledger.blame(self.file.into_request()).await?;
        let out = &mut context.out;
        out.json_array(&lines);
        let digits = lines.len().to_string().len();
        let mut table = Table::default();
        for run in lines.chunk_by(has_same_source) {
            for (index, BlamedLine { line, text, .. }) in run.iter().enumerate() {
                // In a pipe each line stands by itself, for `grep`.
                let source = if index == 0 || !out.is_terminal { Source::of(&run[0]) } else { Source::default() };
                table.row([
                    (MAGENTA, source.id),
                    (CYAN, source.day),
                    (PLAIN, source.who),
                    (DIM, format!("{line:digits$}")),
                    (PLAIN, text.replace('\t', "    ")),
                ]);
            }
        }
        table.print(out);
        if lines.iter().any(|line| line.note == Some(BlameNote::OrEarlier)) {
            context.warn_of(&[OR_EARLIER.into()]);
        }
        Ok(())
    }
}
