use clap::{Args, Subcommand};
use ledger_fs::{Config, Store};
use serde_json::json;

use crate::context::{Context, locate};
use crate::failure::{Failure, Outcome};
use crate::remote;

/// Choose the bucket that history is copied to
#[derive(Subcommand)]
pub(crate) enum Remote {
    /// Check a bucket and remember it. Credentials come from AWS_* variables or a profile, and are never stored
    #[command(
        after_help = "Examples:\n  skledger remote set s3://team-skills/ledger\n  skledger remote set file:///mnt/backup/skledger"
    )]
    Set(Address),
    /// Stop syncing; the bucket is not touched
    #[command(after_help = "Example:\n  skledger remote unset")]
    Unset,
}

#[derive(Args)]
pub(crate) struct Address {
    /// s3://BUCKET/PREFIX or file:///FOLDER
    pub(super) url: String,
    /// The S3 endpoint to remember, for MinIO or R2; AWS_ENDPOINT_URL overrides it
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// The AWS profile to remember; AWS_PROFILE overrides it
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Allow plain HTTP to another machine
    #[arg(long)]
    allow_http: bool,
    /// With no other credentials, use the cloud instance's role
    #[arg(long)]
    instance_role: bool,
}

impl Address {
    pub(super) fn write_to(&self, config: &mut Config) -> ledger_core::Result<()> {
        let on = |switch: bool| switch.then_some("true");
        let values = [
            Some(&*self.url),
            self.endpoint.as_deref(),
            self.profile.as_deref(),
            on(self.allow_http),
            on(self.instance_role),
        ];
        let mut keys = ["url", "endpoint", "profile", "allow_http", "instance_role"].into_iter().zip(values);
        // A switch that was turned on with `config set` stays on.
        keys.try_for_each(|(key, value)| value.map_or(Ok(()), |value| config.set(&format!("remote.{key}"), &[value])))
    }

    pub(super) fn connection(&self, store: &Store) -> Outcome<ledger_objstore::Connection> {
        let mut config = store.config().clone();
        self.write_to(&mut config)?;
        remote::connection(&config).ok_or_else(|| Failure::usage("the URL is empty"))
    }
}

impl Remote {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let (mut store, _) = context.open().await?;
        let Self::Set(address) = self else {
            fetch_back(context, &store).await?;
            store.edit(|config| config.set("remote.url", &[]))?;
            context.out.line("No remote is set.");
            context.out.json(&json!({"url": null, "host": store.config().host()}));
            return Ok(());
        };
        let connection = address.connection(&store)?;
        if let Some(folder) = connection.folder() {
            if let Some((root, _)) = locate(&store, &folder) {
                return Err(Failure::new(format!(
                    "{} is inside the root {root}; keep the remote elsewhere",
                    folder.display()
                )));
            }
            if !folder.exists() {
                context.notices.note(&format!("{} does not exist, and is created", folder.display()));
            }
            ledger_fs::sys::create_folders(&folder)?;
        }
        remote::connect(connection).probe().await?;
        if store.config().text("remote.url").is_some_and(|old| old != address.url) {
            fetch_back(context, &store).await?;
        }
        store.edit(|config| address.write_to(config))?;
        context.out.line(format!(
            "The remote is {}. `{}` copies history there.",
            address.url,
            context.notices.command("sync")
        ));
        context.out.json(&json!({"url": address.url, "host": store.config().host()}));
        Ok(())
    }
}

/// What was offloaded must not stay behind in a bucket that nobody looks at any more.
async fn fetch_back(context: &mut Context, store: &Store) -> Outcome {
    let Ok(old) = remote::bucket(store) else { return Ok(()) };
    let fetched = store.ledger()?.fetch_offloaded(&old.blobs()).await.map_err(|error| {
        let failure = Failure::new(format!("offloaded blobs cannot be fetched from the present remote: {error}"));
        failure.hint("if that is gone for good, `skledger config unset remote.url` gives them up")
    })?;
    if fetched > 0 {
        context.out.line(format!("Fetched {} back first.", crate::ui::count(fetched, "offloaded blob")));
    }
    Ok(())
}
