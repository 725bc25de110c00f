//! `remote`.

use std::path::Path;

use ledger_fs::{Store, sys};
use serde::Serialize;

use crate::address::RemoteAddress;
use crate::bucket::connect;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots;

/// The remote after a change to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RemoteReport {
    /// The bucket, if one is set.
    pub url: Option<String>,
    /// This machine's id there.
    pub host: String,
    /// How many offloaded blobs were fetched from the earlier bucket first.
    #[serde(skip)]
    pub fetched_back: usize,
}

/// # The remote
impl Skledger {
    /// Checks a bucket, and remembers it as the one that history is copied to.
    pub async fn set_remote(&self, address: RemoteAddress) -> Result<RemoteReport> {
        self.run("set_remote", |this| set(this, address)).await
    }

    /// Stops syncing. What was offloaded is fetched back, and the bucket is not changed.
    pub async fn unset_remote(&self) -> Result<RemoteReport> {
        self.run("unset_remote", |this| async move {
            let _lock = this.lock_remote()?;
            let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
            let fetched_back = fetch_back(&this, &store).await?;
            store.edit(|config| config.set("remote.url", &[]))?;
            Ok(RemoteReport { url: None, host: store.config().host(), fetched_back })
        })
        .await
    }
}

async fn set(this: Skledger, address: RemoteAddress) -> Result<RemoteReport> {
    let _lock = this.lock_remote()?;
    let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
    let connection = address.connection(&this, &store)?;
    if let Some(folder) = connection.folder() {
        prepare_folder_as_bucket(&this, &store, &folder)?;
    }
    connect(connection).probe().await?;
    let is_another_bucket = store.config().text("remote.url").is_some_and(|old| old != address.url);
    let fetched_back = if is_another_bucket { fetch_back(&this, &store).await? } else { 0 };
    store.edit(|config| address.write_to(config))?;
    Ok(RemoteReport { url: Some(address.url), host: store.config().host(), fetched_back })
}

fn prepare_folder_as_bucket(this: &Skledger, store: &Store, folder: &Path) -> Result<()> {
    if let Some((root, _)) = roots::locate(store, folder) {
        return Err(Error::invalid(format!(
            "{} is inside the root {root}; keep the remote elsewhere",
            folder.display()
        )));
    }
    if !folder.exists() {
        this.note(format!("{} does not exist, and is created", folder.display()));
    }
    Ok(sys::create_folders(folder)?)
}

/// What was offloaded must not stay behind in a bucket that nobody looks at any more.
async fn fetch_back(this: &Skledger, store: &Store) -> Result<usize> {
    let Some(old) = this.bucket_if_set(store) else { return Ok(0) };
    this.ledger(store, Offloaded::Ignore)?.fetch_offloaded(&old.blobs()).await.map_err(|cause| {
        Error::from(cause)
            .prefixed_with("offloaded blobs cannot be fetched from the present remote")
            .with_hint("if that is gone for good, `skledger config unset remote.url` gives them up")
    })
}
