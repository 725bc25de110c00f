//! `remote`.

use std::path::Path;

use ledger_fs::{Root, Store, sys};
use ledger_objstore::{Role, SyncState};
use serde::Serialize;

use crate::address::{RemoteAddress, check_new_url};
use crate::bucket::{BUCKET_ID_FILE, Memory, connect, host_key, no_remote, save_sync_state, sync_state};
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots;

/// All that says where a remote is and how it is reached. Whom the host obeys is no part of that.
const ADDRESS_SETTINGS: [&str; 6] =
    ["remote.url", "remote.endpoint", "remote.profile", "remote.region", "remote.allow_http", "remote.instance_role"];

/// The remote after a change to it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RemoteReport {
    /// The bucket, if one is set.
    pub url: Option<String>,
    /// This machine's id there.
    pub host: String,
    /// The bucket's region, if the server has told it.
    pub region: Option<String>,
    /// The public key with which this machine signs its head there.
    pub key: Option<String>,
    /// Whether these credentials can read the bucket and not sync to it, as an auditor's.
    pub read_only: bool,
    /// How many offloaded blobs were fetched from the earlier bucket first.
    #[serde(skip)]
    pub fetched_back: usize,
    /// What the user should hear of.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// Whom to write an IAM policy for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyRequest {
    role: Option<Role>,
    /// The bucket. Without it, the one that is set.
    pub url: Option<String>,
    /// Whether a host may add blobs only with put-if-absent. Without it, that is so on Amazon's S3 alone, since other
    /// servers may refuse such a policy.
    pub put_if_absent: Option<bool>,
}

impl PolicyRequest {
    /// For this role.
    pub fn new(role: Role) -> Self {
        Self { role: Some(role), ..Self::for_this_host() }
    }

    /// For this machine, as a host.
    pub fn for_this_host() -> Self {
        Self { role: None, url: None, put_if_absent: None }
    }
}

/// An IAM policy. Its JSON is the `policy`.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct PolicyReport {
    /// As S3 and MinIO take it.
    pub policy: serde_json::Value,
    /// What the policy cannot do.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// # The remote
impl Skledger {
    /// Checks a bucket, and remembers it as the one that history is copied to. It makes this host's key, if there is none.
    pub async fn set_remote(&self, address: RemoteAddress) -> Result<RemoteReport> {
        let work = |this: Skledger| async move { this.choose_remote(address).await };
        self.run_with_warnings("set_remote", work, |report| &mut report.warnings).await
    }

    /// Stops syncing. What was offloaded is fetched back, and the bucket is not changed.
    pub async fn unset_remote(&self) -> Result<RemoteReport> {
        self.run("unset_remote", |this| async move {
            let _lock = this.lock_remote()?;
            let (mut store, _) = this.open_ledger(Offloaded::Ignore).await?;
            let fetched_back = fetch_back(&this, &store).await?;
            store.edit(|config| ADDRESS_SETTINGS.iter().try_for_each(|key| config.set(key, &[])))?;
            let host = store.config().host();
            Ok(RemoteReport {
                url: None,
                host,
                region: None,
                key: None,
                read_only: false,
                fetched_back,
                warnings: Vec::new(),
            })
        })
        .await
    }

    /// The IAM policy that a role needs. Nothing is sent, and with a URL and a role it needs no store.
    pub async fn remote_policy(&self, request: PolicyRequest) -> Result<PolicyReport> {
        self.run_with_warnings(
            "remote_policy",
            |this| async move { policy(&this, request) },
            |report| &mut report.warnings,
        )
        .await
    }

    pub(crate) async fn choose_remote(&self, address: RemoteAddress) -> Result<RemoteReport> {
        let _lock = self.lock_remote()?;
        let (mut store, _) = self.open_ledger(Offloaded::Ignore).await?;
        check_new_url(&address.url, &store)?;
        let address = address.with_region(self, &store).await?;
        let connection = address.connection(self, &store)?;
        if let Some(folder) = connection.folder() {
            prepare_folder_as_bucket(self, &store, &folder)?;
        }
        let host = store.config().host();
        let bucket = connect(connection.clone());
        let read_only = !bucket.probe_as(&host).await?;
        let bucket_id = bucket.id().await?;
        let key = host_key(&store, None)?.public().to_string();

        let old = self.connection(store.config());
        let has_moved =
            old.as_ref().is_some_and(|old| old.url != connection.url || old.endpoint != connection.endpoint);
        let is_the_same_bucket = !bucket_id.is_empty() && sync_state(&store).bucket_id() == bucket_id;
        let fetched_back = match if has_moved { fetch_back(self, &store).await } else { Ok(0) } {
            // The server has a new address, and no longer answers at the old one.
            Err(_) if is_the_same_bucket => 0,
            fetched => fetched?,
        };
        let _sync_lock = store.lock("sync")?;
        self.remember_redactions(&store, &sync_state(&store).redacted);
        store.edit(|config| address.write_to(config))?;
        let mut warnings = Vec::from_iter(start_over_if_another_bucket(self, &store, &bucket_id)?);
        if read_only {
            warnings.push(format!(
                "these credentials can read the bucket, and cannot sync to it as {host}; unless they are an auditor's, \
                 `skledger remote policy host` prints the policy that they need"
            ));
        }
        Ok(RemoteReport {
            url: Some(address.url),
            host,
            region: connection.region,
            key: Some(key),
            read_only,
            fetched_back,
            warnings,
        })
    }
}

/// What was synced to, and seen in, another bucket under the same URL says nothing of this one. Returns a warning if so.
fn start_over_if_another_bucket(this: &Skledger, store: &Store, bucket_id: &str) -> Result<Option<String>> {
    let memory = Memory::of_present_remote(this, store);
    let synced_to = sync_state(store).bucket_id().to_owned();
    if synced_to != bucket_id && !synced_to.is_empty() {
        save_sync_state(store, &SyncState::default())?;
    }
    let chosen: String = memory.load(BUCKET_ID_FILE);
    let known = if chosen.is_empty() { synced_to } else { chosen };
    let mut warning = None;
    if known != bucket_id && !known.is_empty() {
        memory.set_aside(&known).map_err(|cause| Error::io("set aside what was seen of the earlier bucket", cause))?;
        warning = Some(
            "this is another bucket than before, so the hosts and releases that were seen there no longer count".into(),
        );
    }
    memory.save(BUCKET_ID_FILE, &bucket_id);
    Ok(warning)
}

fn policy(this: &Skledger, request: PolicyRequest) -> Result<PolicyReport> {
    let store = if request.url.is_some() && request.role.is_some() { this.store_or_new()? } else { this.store()? };
    let connection = match &request.url {
        Some(url) if store.config().text("remote.url").as_ref() != Some(url) => {
            RemoteAddress::new(url).connection(this, &store)?
        }
        _ => this
            .connection(store.config())
            .ok_or_else(|| no_remote().with_hint("name the bucket with --url s3://BUCKET/PREFIX"))?,
    };
    let role = request.role.unwrap_or_else(|| Role::Host(store.config().host()));
    let put_if_absent = request.put_if_absent.map_or_else(|| connection.can_demand_put_if_absent(), Ok)?;
    let mut warnings = Vec::new();
    if let Role::Host(host) = &role {
        Root::check_name(host)?;
        if !put_if_absent {
            warnings.push("under this policy a host can overwrite a blob, so turn on the bucket's versioning".into());
        }
    }
    Ok(PolicyReport { policy: connection.policy(&role, put_if_absent)?, warnings })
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
    this.ledger(store, Offloaded::Ignore)?.fetch_offloaded(&old.without_spool().blobs()).await.map_err(|cause| {
        Error::from(cause)
            .prefixed_with("offloaded blobs cannot be fetched from the present remote")
            .with_hint("if that is gone for good, `skledger config unset remote.url` gives them up")
    })
}
