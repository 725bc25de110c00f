//! `init --remote` on a machine that is rebuilt: a new store goes on with the stream that the last one left.

use ledger_core::{Entry, Origin};
use ledger_fs::{Root, Store};

use crate::bucket::{host_key, resume_local_only, save_sync_state, sync_state};
use crate::coverage::keep_up::record_roots;
use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::history::ALL_HOSTS;
use crate::open::Offloaded;

#[derive(Default)]
pub(super) struct Enrolled {
    /// How many entries came from the bucket.
    pub(super) continued: u64,
    /// How the roots differ from what the last machine had.
    pub(super) entries: Vec<Entry>,
    /// Whether the stream has entries that were not taken, so that the first sync has to repair it.
    pub(super) needs_repair: bool,
}

/// Commands and their output use two names for more than one host.
pub(super) fn check_host_name(name: &str) -> Result<()> {
    if [ALL_HOSTS, "shared"].contains(&name) {
        return Err(Error::invalid(format!("{name:?} is not a name for a host, since it stands for the whole fleet")));
    }
    Ok(Root::check_name(name)?)
}

/// A store that has synced keeps its id, or running `init` again would abandon its stream.
pub(super) fn may_take_id(this: &Skledger, store: &Store, wanted: &str) -> bool {
    let present = store.config().host();
    if present == wanted || sync_state(store).mark.seq == 0 {
        return true;
    }
    this.warn(format!(
        "this store has synced as {present}, and keeps that id; `skledger config set host {wanted}` changes it"
    ));
    false
}

/// Does nothing unless the store is new and the stream is this host's. The first sync then finds any other stream of
/// that name taken, and goes on under a new id.
pub(super) async fn continue_own_stream(this: &Skledger, store: &mut Store) -> Result<Enrolled> {
    let ledger = this.ledger(store, Offloaded::Ignore)?;
    if ledger.state().await?.seq() > 0 {
        return Ok(Enrolled::default());
    }
    let host = store.config().host();
    let stream = this.bucket(store)?.reader().await?.fetch(&host).await?;
    let own_key = host_key(store, None)?.public().to_string();
    let Some(head) = stream.head().filter(|head| head.key == own_key) else {
        if stream.state().seq() > 0 {
            this.warn(format!(
                "the bucket has a stream of {host} that is not signed with this machine's key; \
                 in a new store, --key FILE continues it if that file has its key"
            ));
        }
        return Ok(Enrolled::default());
    };
    if let Some(damage) = &stream.damage {
        this.warn(format!("the stream of {host} is not continued, since it is damaged: {damage}"));
        return Ok(Enrolled::default());
    }
    if let Some(unsigned_end) = &stream.unsigned_end {
        this.warn(format!("{unsigned_end}; they are set aside"));
    }

    store.edit(|config| {
        resume_local_only(this, config, &head.status.local_only);
        Ok(())
    })?;
    // A ledger reads `local_only` when it is opened.
    let ledger = this.ledger(store, Offloaded::Ignore)?;
    {
        let _lock = store.lock("sync")?;
        save_sync_state(store, &stream.continue_in(&ledger).await?)?;
    }
    let nowhere = store.path().join("removed");
    store.edit(|config| {
        let mut removed = head.status.removed_roots.iter().filter(|name| Root::check_name(name).is_ok());
        removed.try_for_each(|name| config.keep_as_removed(name, &nowhere.join(name)))
    })?;
    // A file that has not changed gets no entry, so nothing else would store it here. Older versions stay in the bucket.
    ledger.store_present_files(|_| true).await?;
    let origin = Origin::default().with("message", "found when this machine was rebuilt");
    let state = ledger.state().await?;
    let known_roots = store.config().roots().iter().filter(|root| state.has_root(&root.name));
    let names: Vec<_> = known_roots.map(|root| root.name.clone()).collect();
    let recorded = record_roots(&ledger, &names, &origin).await?;
    Ok(Enrolled { continued: state.seq(), entries: recorded.entries, needs_repair: stream.unsigned_end.is_some() })
}
