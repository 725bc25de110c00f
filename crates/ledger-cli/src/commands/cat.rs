use clap::Args;
use futures::TryStreamExt;
use skledger::{Error, ErrorKind};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::FileArgs;
use crate::ui::style::PLAIN;

/// Print a skill's file as it is, or as it was
///
/// A pipe gets the exact bytes. For a skill or a file that is gone, it prints the last version.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  skledger cat deploy --at yesterday\n  skledger cat deploy scripts/run.sh --at 3f9c0a1b > run.sh"
)]
pub(crate) struct Cat {
    #[command(flatten)]
    file: FileArgs,
    /// As it was just after this entry, at this time, or in this snapshot
    #[arg(long, value_name = "REF")]
    at: Option<String>,
}

impl Cat {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        if !context.out.json && !context.out.is_terminal {
            let mut pieces = context.skledger.cat_in_pieces(self.file.into_request(), self.at.as_deref());
            while !context.out.is_closed()
                && let Some(piece) = pieces.try_next().await?
            {
                context.out.raw(&piece);
            }
            return Ok(());
        }
        let file = context.skledger.cat(self.file.into_request(), self.at.as_deref()).await?;
        let out = &mut context.out;
        if out.json {
            out.json(&file);
        } else if file.bytes.contains(&0) {
            let problem = format!("{} is binary, and is not shown on a terminal", file.path);
            return Err(Error::new(ErrorKind::Invalid, problem).with_hint("send it to a file with >").into());
        } else {
            for line in file.bytes.split_inclusive(|&byte| byte == b'\n') {
                out.line_of_a_file(PLAIN, line.strip_suffix(b"\n").unwrap_or(line));
            }
        }
        Ok(())
    }
}
