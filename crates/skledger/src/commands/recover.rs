//! `recover`.

use std::path::{Path, PathBuf};

use ledger_core::{Node, State};
use ledger_fs::{Config, Root, Store, sys};
use serde::Serialize;

use crate::address::RemoteAddress;
use crate::bucket::{connect, host_key, join_local_only, need_of_a_policy, save_sync_state};
use crate::error::{Error, ErrorKind, Result};
use crate::handle::Skledger;
use crate::open::Offloaded;
use crate::roots::{self, RootSummary};
use crate::wording::{count, shown_path};

/// A lost machine to rebuild from the bucket alone.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecoverRequest {
    address: RemoteAddress,
    into: PathBuf,
    /// The lost machine's id. Without it the call fails, with the hosts as candidates.
    pub host: Option<String>,
    /// Take what the bucket has even if that is less than, or other than, what the host has signed.
    pub force: bool,
}

impl RecoverRequest {
    /// A host's only root goes to `into`, and several go to `into/<root>`. Each folder must be new or empty.
    pub fn new(address: RemoteAddress, into: impl Into<PathBuf>) -> Self {
        Self { address, into: into.into(), host: None, force: false }
    }
}

/// A machine that was rebuilt.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecoverReport {
    /// The lost machine.
    pub host: String,
    /// Its roots, where they are now.
    pub roots: Vec<RootSummary>,
    /// How many entries it had.
    pub entries: u64,
    /// The files that the bucket does not have, as `root:path`.
    pub not_recovered: Vec<String>,
    /// The id under which this machine goes on.
    #[serde(skip)]
    pub new_host: String,
    /// Why each of those files is missing.
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Set if the bucket should have had some of those files. The rest is recovered.
    #[serde(skip)]
    pub failure: Option<Error>,
}

impl Skledger {
    /// Rebuilds a lost machine's skills and history. The store must be new. If the host's stream is not what its signed
    /// head promises, it fails before anything is written.
    pub async fn recover(&self, request: RecoverRequest) -> Result<RecoverReport> {
        self.run_with_warnings("recover", |this| recover(this, request), |report| &mut report.warnings).await
    }
}

async fn recover(this: Skledger, request: RecoverRequest) -> Result<RecoverReport> {
    let mut store = this.store_or_new()?;
    let address = request.address.with_region(&this, &store).await?;
    let secrets = this.ledger(&store, Offloaded::Ignore)?;
    let reader =
        connect(address.connection(&this, &store)?).with_spool_unless_set().with_secrets_of(&secrets).reader().await?;
    let hosts = Vec::from_iter(reader.host_names().await?);
    let host = match request.host {
        Some(host) if hosts.contains(&host) => host,
        Some(unknown) => return Err(Error::not_found("host", &unknown, hosts)),
        None => return Err(Error::not_found("host", "(give --host)", hosts)),
    };
    let stream = reader.fetch(&host).await?;
    let mut warnings = Vec::from_iter(stream.unsigned_end.clone());
    match stream.head() {
        Some(head) => this.note(format!("the head of {host} is signed with the key {}", head.fingerprint())),
        None => warnings
            .push(format!("{host} has no signed head, so nothing shows that this is all of its history, or unchanged")),
    }
    if let Some(damage) = &stream.damage {
        let problem = format!("the stream of {host} is damaged: {damage}");
        if !request.force {
            return Err(Error::new(ErrorKind::Damaged, format!("nothing was recovered, since {problem}")).with_hint(
                "put back older versions of those objects if the bucket keeps any; --force takes what is there, which may be forged",
            ));
        }
        warnings.push(format!("{problem}; what was recovered may be incomplete or forged"));
    }
    if let Some(damage) = &stream.accepted_damage {
        warnings.push(format!(
            "what was recovered may be incomplete, since an operator has accepted damage to the stream of {host}: {damage}"
        ));
    }
    let state = stream.state();
    let removed_roots = stream.head().map(|head| head.status.removed_roots.clone()).unwrap_or_default();
    let tracked = state.trees().map(|(name, _)| name).filter(|name| !removed_roots.contains(*name));
    let (local_roots, uploaded): (Vec<_>, Vec<_>) = tracked.partition(|name| state.is_local_root(name));

    let own_state = this.recorded_state(&store).await?;
    let mut lost_roots = store.config().lost_roots(&own_state);
    if store.config_file().exists() {
        // A recovery that was interrupted has brought the history of the roots that get no folder.
        lost_roots.retain(|name| !state.has_root(name) || uploaded.contains(&name.as_str()));
    }
    if !lost_roots.is_empty() {
        return Err(store_in_use(&store, &format!(": it has the history of {}", lost_roots.join(", "))));
    }

    let has_one_root = uploaded.len() == 1;
    let mut places = Vec::new();
    for name in uploaded {
        places.push((name, if has_one_root { request.into.clone() } else { request.into.join(name) }));
    }
    // A history is either that of an interrupted recovery, whose config is ready, or the store's own. The ledger
    // refuses the second, and that store's config must stay as it is.
    if own_state.seq() == 0 {
        track_for_recovery(&mut store, &places, state, &address)?;
    } else if !places.iter().all(|(name, folder)| is_tracked(&store, name, folder)) {
        return Err(store_in_use(&store, ""));
    }

    let ledger = this.ledger(&store, Offloaded::Ignore)?;
    let new_host = store.config().host();
    let (synced, absent) = stream.recover(&ledger, &new_host).await?;
    store.edit(|config| {
        for name in removed_roots.iter().filter(|name| state.has_root(name) && Root::check_name(name).is_ok()) {
            config.keep_as_removed(name, &request.into.join(name))?;
        }
        if let Some(head) = stream.head() {
            join_local_only(&this, config, &head.status.local_only);
        }
        // An interrupted recovery may have reached the bucket by another address.
        address.write_to(config)
    })?;
    save_sync_state(&store, &synced)?;
    host_key(&store, None)?;

    let mut not_recovered = Vec::new();
    let mut lost = 0;
    let has_told_its_patterns = stream.head().is_some_and(|head| !head.status.local_only.is_empty());
    let kept_local = stream.blobs_kept_local().await;
    for (root, path) in absent {
        let digest = state.tree(&root).get(&path).and_then(Node::digest);
        let is_kept_local = digest.is_some_and(|digest| kept_local.contains(&digest));
        let why = if ledger.is_local_only(&path) && (is_kept_local || !has_told_its_patterns) {
            "it was kept local as a secret"
        } else if digest.is_some_and(|digest| stream.is_redacted(&digest)) {
            "its content was redacted"
        } else if is_kept_local {
            "its host keeps it local, as a secret or by its skill's .gitignore"
        } else {
            lost += 1;
            "its content is lost, unless it was kept local under a pattern that its host no longer has"
        };
        warnings.push(format!("{root}:{path} is not in the bucket: {why}"));
        not_recovered.push(format!("{root}:{path}"));
    }
    let mut failure = None;
    if lost > 0 && stream.head().is_some() && !request.force {
        let problem = format!("the bucket has lost the contents of {} that {host} had", count(lost, "file"));
        failure = Some(this.partial_failure(
            ErrorKind::Damaged,
            problem,
            "the rest is recovered; the bucket's versioning may still have them",
        ));
    }
    if !removed_roots.is_empty() {
        let names = Vec::from_iter(removed_roots.iter().map(String::as_str)).join(", ");
        this.note(format!("{host} had stopped tracking {names}, of which only the history is here"));
    }
    warnings.extend(need_of_a_policy(&store, &new_host));
    if !local_roots.is_empty() {
        warnings.push(format!(
            "not in the bucket, since they were never to be uploaded: the roots {}",
            local_roots.join(", ")
        ));
    }
    let roots = roots::summarize(&store, &ledger.skills().await?);
    Ok(RecoverReport { host, roots, entries: state.seq(), not_recovered, new_host, warnings, failure })
}

/// Makes a root of each name at its place. A store that has just these roots is one whose recovery was interrupted.
fn track_for_recovery(
    store: &mut Store,
    places: &[(&str, PathBuf)],
    state: &State,
    address: &RemoteAddress,
) -> Result<()> {
    for (name, folder) in places.iter().filter(|(name, folder)| !is_tracked(store, name, folder)) {
        if !store.config().roots().is_empty() {
            return Err(store_in_use(store, ""));
        }
        // The name comes from the bucket, and must not lead out of the folder that was given.
        Root::check_name(name)?;
        if std::fs::read_dir(folder).is_ok_and(|mut inside| inside.next().is_some()) {
            return Err(Error::invalid(format!("{} is not empty", shown_path(folder)))
                .with_hint("recover into a new or empty folder"));
        }
    }
    for (_, folder) in places {
        sys::create_folders(folder)?;
    }
    store.edit(|config| {
        for (name, folder) in places {
            if state.is_partial_root(name) {
                track_partial_root(config, name, folder, state)?;
            } else {
                config.add_root(folder, name)?;
            }
        }
        address.write_to(config)
    })?;
    Ok(())
}

/// Only a root that the lost host uploaded has a place, so it is uploaded here too.
fn track_partial_root(config: &mut Config, name: &str, folder: &Path, state: &State) -> ledger_core::Result<Root> {
    let (mut root, _) = config.track_again(name, folder, state, true)?;
    // The log may still hold a file under a name that the root has given up, and every file has to come back.
    for (path, _) in state.tree(name).iter().filter(|(path, _)| path.parent().is_root()) {
        root.terms.only.push(path.to_lossy().into());
    }
    root.terms.only.sort();
    root.terms.only.dedup();
    config.track(root)
}

fn is_tracked(store: &Store, name: &str, folder: &Path) -> bool {
    store.config().root(name).is_ok_and(|root| folder.canonicalize().is_ok_and(|real| real == root.path))
}

fn store_in_use(store: &Store, detail: &str) -> Error {
    Error::invalid(format!("the store {} is in use{detail}", shown_path(store.path())))
        .with_hint("recover into a new one with --store DIR")
}
