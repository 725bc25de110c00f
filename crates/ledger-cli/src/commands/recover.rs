use std::path::PathBuf;

use clap::Args;
use skledger::RecoverRequest;
use skledger::front_end::count;

use crate::context::Context;
use crate::failure::{Outcome, fail_with};
use crate::options::AddressArgs;
use crate::ui::roots;

/// Rebuild a lost machine's skills and history from the bucket alone
///
/// The store must be new. A host's only root goes to DIR; several go to DIR/<root>.
#[derive(Args)]
#[command(
    after_help = "Example:\n  skledger recover s3://team-skills/ledger --host laptop-7c1e --into ~/.claude/skills"
)]
pub(crate) struct Recover {
    #[command(flatten)]
    address: AddressArgs,
    /// The lost machine's id; without it, the hosts are listed
    #[arg(long)]
    host: Option<String>,
    /// Where its skills go; each root's folder must be new or empty
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// Take what the bucket has, even if that is less than or other than what the host has signed
    #[arg(long)]
    force: bool,
}

impl Recover {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut request = RecoverRequest::new(self.address.into_address(), self.into);
        request.host = self.host;
        request.force = self.force;
        let report = context.skledger.recover(request).await?;

        let out = &mut context.out;
        let entries = count(report.entries as usize, "entry");
        out.line(format!("Recovered {} of {}, with {entries}:", roots::totals(&report.roots), report.host));
        roots::print(out, &report.roots);
        out.line(format!("This machine goes on as {}.", report.new_host));
        out.json(&report);
        context.warn_of(&report.warnings);
        fail_with(report.failure)
    }
}
