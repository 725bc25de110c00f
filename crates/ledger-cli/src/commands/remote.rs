use clap::{Args, Subcommand, ValueEnum};
use skledger::front_end::count;
use skledger::{Error, ErrorKind, PolicyRequest, Role};

use crate::context::Context;
use crate::failure::Outcome;
use crate::options::AddressArgs;

/// Choose the bucket that history is copied to
#[derive(Subcommand)]
pub(crate) enum Remote {
    /// Check a bucket and remember it. Credentials come from AWS_* variables or a profile, and are never stored
    #[command(
        after_help = "Examples:\n  skledger remote set s3://team-skills/ledger\n  skledger remote set file:///mnt/backup/skledger"
    )]
    Set(AddressArgs),
    /// Stop syncing; the bucket is not touched
    #[command(after_help = "Example:\n  skledger remote unset")]
    Unset,
    /// Print the IAM policy that a host, an operator or an auditor needs
    #[command(
        after_help = "Examples:\n  skledger remote policy host --host build-7\n  skledger remote policy auditor --url s3://team-skills/ledger"
    )]
    Policy(Policy),
}

#[derive(Args)]
pub(crate) struct Policy {
    /// Whom it is for
    role: RoleName,
    /// The host that it is for [default: this machine]
    #[arg(long)]
    host: Option<String>,
    /// The bucket [default: the remote]
    #[arg(long)]
    url: Option<String>,
    /// Whether a host may add blobs only with put-if-absent [default: true on Amazon's S3]
    #[arg(long, value_name = "true|false")]
    put_if_absent: Option<bool>,
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    /// Reads, writes its own stream and head, and adds blobs
    Host,
    /// Also publishes, redacts, collects and accepts losses
    Operator,
    /// Only reads
    Auditor,
}

impl Remote {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let report = match self {
            Self::Set(address) => context.skledger.set_remote(address.into_address()).await?,
            Self::Unset => context.skledger.unset_remote().await?,
            Self::Policy(policy) => return policy.print(context).await,
        };
        if report.fetched_back > 0 {
            context.out.line(format!("Fetched {} back first.", count(report.fetched_back, "offloaded blob")));
        }
        let region = report.region.as_ref().map(|region| format!(", in {region}")).unwrap_or_default();
        match &report.url {
            Some(url) if report.read_only => context.out.line(format!("The remote is {url}{region}, for reading.")),
            Some(url) => {
                context.out.suggest(&format!("The remote is {url}{region}. `skledger sync` copies history there."))
            }
            None => context.out.line("No remote is set."),
        }
        context.out.json(&report);
        context.warn_of(&report.warnings);
        Ok(())
    }
}

impl Policy {
    async fn print(self, context: &mut Context) -> Outcome {
        let mut request = match (self.role, self.host) {
            (RoleName::Host, Some(host)) => PolicyRequest::new(Role::Host(host)),
            (RoleName::Host, None) => PolicyRequest::for_this_host(),
            (_, Some(_)) => return Err(Error::new(ErrorKind::Usage, "only a host's policy is for one --host").into()),
            (RoleName::Operator, None) => PolicyRequest::new(Role::Operator),
            (RoleName::Auditor, None) => PolicyRequest::new(Role::Auditor),
        };
        request.url = self.url;
        request.put_if_absent = self.put_if_absent;
        let report = context.skledger.remote_policy(request).await?;
        for line in format!("{:#}", report.policy).lines() {
            context.out.line(line);
        }
        context.out.json(&report);
        context.warn_of(&report.warnings);
        Ok(())
    }
}
