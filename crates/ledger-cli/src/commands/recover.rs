use std::path::PathBuf;

use clap::Args;
use ledger_core::Error;
use ledger_fs::Store;
use serde_json::json;

use super::remote::Address;
use super::root::Overview;
use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::remote;
use crate::ui::{count, shown_path};

/// Rebuild a lost machine's skills and history from the bucket alone
///
/// The store must be new. A host's only root goes to DIR; several go to DIR/<root>.
#[derive(Args)]
#[command(
    after_help = "Example:\n  skledger recover s3://team-skills/ledger --host laptop-7c1e --into ~/.claude/skills"
)]
pub(crate) struct Recover {
    #[command(flatten)]
    address: Address,
    /// The lost machine's id; without it, the hosts are listed
    #[arg(long)]
    host: Option<String>,
    /// Where its skills go; each root's folder must be new or empty
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
}

impl Recover {
    pub(crate) async fn run(self, context: &mut Context) -> Outcome {
        let mut store = context.store(Store::open_or_new)?;
        let (lost, _) = crate::lost_roots::names(&store).await?;
        if !lost.is_empty() {
            let problem =
                format!("the store {} is in use: it has the history of {}", shown_path(store.path()), lost.join(", "));
            return Err(Failure::new(problem).hint("recover into a new one with --store DIR"));
        }
        let bucket = remote::connect(self.address.connection(&store)?);
        let candidates: Vec<_> = bucket.hosts().await?.into_iter().map(|host| host.name).collect();
        let Some(host) = self.host.clone().filter(|host| candidates.contains(host)) else {
            return Err(Error::NotFound {
                kind: "host",
                name: self.host.unwrap_or("(give --host)".into()),
                candidates,
            }
            .into());
        };
        let state = bucket.ledger(bucket.host_log(&host)).state().await?;
        let names: Vec<_> = state.trees().map(|(name, _)| name).collect();
        let places: Vec<_> = names
            .iter()
            .map(|name| (*name, if names.len() == 1 { self.into.clone() } else { self.into.join(name) }))
            .collect();
        self.add_roots(&mut store, &places)?;

        let ledger = store.ledger()?;
        let (synced, absent) = bucket.recover(&host, &ledger, &store.config().host()).await?;
        remote::save_sync_state(&store, &synced)?;

        let overview = Overview::of(&store, &ledger.skills().await?);
        context.out.line(format!(
            "Recovered {} of {host}, with {}:",
            overview.totals(),
            count(state.seq() as usize, "entry")
        ));
        overview.print(&mut context.out, &Default::default());
        context.out.line(format!("This machine goes on as {}.", store.config().host()));
        let secret: Vec<_> = absent.iter().map(|(_, path)| ledger.is_local_only(path)).collect();
        let absent: Vec<_> = absent.iter().map(|(root, path)| format!("{root}:{path}")).collect();
        context.out.json(&json!({"host": host, "roots": overview, "entries": state.seq(), "not_recovered": absent}));
        context.out.flush();
        for (path, secret) in absent.iter().zip(secret) {
            let why = if secret { "it was kept local as a secret" } else { "its content was redacted or is lost" };
            context.notices.warn(&format!("{path} is not in the bucket: {why}"));
        }
        Ok(())
    }

    /// A store that has exactly these roots is one whose recovery was interrupted.
    fn add_roots(&self, store: &mut Store, places: &[(&str, PathBuf)]) -> Outcome {
        let is_tracked = |(name, path): &(&str, PathBuf)| {
            store.config().root(name).is_ok_and(|root| root.locate(path).is_some_and(|place| place.is_root()))
        };
        if !store.config().roots().is_empty() && !places.iter().all(is_tracked) {
            return Err(Failure::new(format!("the store {} is in use", shown_path(store.path())))
                .hint("recover into a new one with --store DIR"));
        }
        for (name, path) in places.iter().filter(|place| !is_tracked(place)) {
            // The name comes from the bucket, and must not lead out of DIR.
            ledger_fs::Root::check_name(name)?;
            if std::fs::read_dir(path).is_ok_and(|mut inside| inside.next().is_some()) {
                return Err(Failure::new(format!("{} is not empty", shown_path(path)))
                    .hint("recover into a new or empty folder"));
            }
        }
        for (_, path) in places {
            ledger_fs::sys::create_folders(path)?;
        }
        Ok(store.edit(|config| {
            places
                .iter()
                .try_for_each(|(name, path)| config.add_root(path, name).map(drop))
                .and(self.address.write_to(config))
        })?)
    }
}
