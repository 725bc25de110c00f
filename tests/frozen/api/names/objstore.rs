//! `ledger-objstore`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ledger_core::backend::{BlobStore, EntryLog, Environment, Position};
use ledger_core::{Digest, GcPlan, Ledger, Mark, Pushed, RelPath, Report, Result, State, Timestamp};
use ledger_objstore::object_store::ObjectStore;
use ledger_objstore::{
    Bucket, BucketBlobs, BucketGc, BucketLog, Connection, Difference, Host, HostReport, SyncState, Synced,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{any, output};

implement!(
    Bucket, BucketBlobs, BucketGc, Connection, Difference, Host, HostReport, SyncState, Synced
    => Clone + Send + Sync + 'static
);
implement!(BucketGc, Difference, Host, HostReport, SyncState, Synced => Debug);
implement!(BucketGc, Connection, SyncState => Default);
implement!(BucketGc, Difference, HostReport, SyncState, Synced => Serialize);
implement!(SyncState => DeserializeOwned);
implement!(BucketBlobs => BlobStore);
implement!(BucketLog => EntryLog + 'static);

fn connecting(connection: Connection) {
    let _: Bucket = Bucket::new(any::<Arc<dyn ObjectStore>>(), any::<Arc<dyn Environment>>());
    let _: Bucket = Bucket::lazy(|| any::<Result<Arc<dyn ObjectStore>>>(), any::<Arc<dyn Environment>>());
    let _: Result<Bucket> = Bucket::connect(&connection, any::<Arc<dyn Environment>>());
    let _: Result<Arc<dyn ObjectStore>> = connection.open();
    let _: Option<PathBuf> = connection.folder();
    let _: String = connection.url;
    let _: BTreeMap<String, String> = connection.variables;
    let _: Option<String> = connection.endpoint;
    let _: Option<String> = connection.profile;
    let _: bool = connection.allow_http;
    let _: bool = connection.instance_role;
}

fn buckets(bucket: &Bucket, ledger: &Ledger, host: &str) {
    let _: BucketBlobs = bucket.blobs();
    let _: BucketLog = bucket.host_log(host);
    let _: BucketLog = bucket.shared_log();
    let _: Ledger = bucket.ledger(any::<BucketLog>());
    let _: Result<Position> = output(any::<&BucketLog>().start());
    let _: Result<()> = output(bucket.probe());
    let _: Result<()> = output(bucket.reach());
    let _: Result<Report> = output(bucket.verify(ledger, any::<&SyncState>()));
    let _: Result<usize> = output(bucket.replace_corrupt(any::<&Report>(), ledger));
}

fn syncing(bucket: &Bucket, ledger: &Ledger, host: &str, mut state: SyncState, synced: Synced) {
    let _: Result<Synced> = output(bucket.sync(ledger, host, &mut state, &|_state: &SyncState| Ok(())));
    let _: Result<(SyncState, Vec<(String, RelPath)>)> = output(bucket.recover(host, ledger, host));
    let _: Result<bool> = output(bucket.holds_synced(&state));
    let _: Result<BTreeSet<Digest>> = output(bucket.redactions());
    let _: String = state.host;
    let _: Mark = state.mark;
    let _: Option<String> = state.synced_at;
    let _: BTreeSet<Digest> = state.redacted;
    let _: Pushed = synced.pushed;
    let _: usize = synced.redactions;
}

fn comparing(bucket: &Bucket, host: Host, report: HostReport, difference: Difference) {
    let _: Result<Vec<Host>> = output(bucket.hosts());
    let _: Vec<HostReport> = HostReport::compare(any::<&[(Host, State)]>());
    let _: BTreeMap<&str, BTreeMap<Option<Digest>, Vec<&str>>> = HostReport::splits(any::<&[HostReport]>());
    let _: String = host.name;
    let _: Option<Timestamp> = host.last_sync;
    let _: String = report.host;
    let _: Option<String> = report.last_sync;
    let _: u64 = report.entries;
    let _: usize = report.skills;
    let _: Vec<Difference> = report.differs;
    let _: String = difference.skill;
    let _: Option<Digest> = difference.version;
}

fn collecting(bucket: &Bucket, grace: Duration, collected: BucketGc) {
    let _: Result<BucketGc> = output(bucket.gc(grace));
    let _: Result<BucketGc> = output(bucket.plan_gc(grace));
    let _: Result<GcPlan> = output(bucket.trim(any::<&Ledger>(), any::<&str>()));
    let _: usize = collected.trashed;
    let _: u64 = collected.trashed_bytes;
    let _: usize = collected.put_back;
    let _: usize = collected.emptied;
    let _: u64 = collected.bytes_freed;
}
