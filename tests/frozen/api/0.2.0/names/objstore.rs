//! What 0.2.0 added to `ledger-objstore`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{Debug, Display};

use ledger_core::{Digest, Entry, Loss, Origin, Result};
use ledger_objstore::{
    Bucket, BucketBlobs, BucketFailure, BucketFailureKind, BucketLog, Connection, HostReport, Role, Synced,
};

use super::{any, output};

fn bucket_holds() {
    implement!(Bucket => Debug);
    let _: Result<Vec<Loss>> = output(Bucket::unaccepted_losses(any::<&Bucket>()));
    let _: Result<Vec<Entry>> =
        output(Bucket::accept_loss(any::<&Bucket>(), any::<&Loss>(), any::<&str>(), any::<&Origin>()));
}

fn bucket_blobs_holds() {
    implement!(BucketBlobs => Debug);
}

fn bucket_failure_holds() {
    implement!(BucketFailure => Clone + Debug + Display + Send + Sync + std::error::Error);
    let _: BucketFailureKind = BucketFailure::kind(any::<&BucketFailure>());
}

fn bucket_failure_kind_holds() {
    implement!(BucketFailureKind => Copy + Debug + Eq + Send + Sync);
    let _ = BucketFailureKind::Unreachable;
    let _ = BucketFailureKind::Denied;
    let _ = BucketFailureKind::Other;
}

fn bucket_log_holds() {
    implement!(BucketLog => Debug);
}

fn connection_holds() {
    implement!(Connection => Debug);
    let _: Option<String> = any::<Connection>().region;
}

fn host_report_holds() {
    let _: bool = any::<HostReport>().signed;
    let _: Option<String> = any::<HostReport>().problem;
    let _: BTreeMap<String, u64> = any::<HostReport>().releases;
    let _: BTreeSet<String> = any::<HostReport>().withdrawn;
    let _: BTreeMap<String, String> = any::<HostReport>().refused;
    let _: BTreeSet<String> = any::<HostReport>().unreviewed;
    let _: BTreeSet<Digest> = any::<HostReport>().waiting_redactions;
    let _: Option<String> = any::<HostReport>().version;
    let _: Option<String> = any::<HostReport>().key;
    let _: bool = any::<HostReport>().retired;
}

fn role_holds() {
    implement!(Role => Clone + Debug + Eq + Send + Sync);
    let _ = Role::Host(any::<String>());
    let _ = Role::Operator;
    let _ = Role::Auditor;
}

fn synced_holds() {
    let _: BTreeSet<Digest> = any::<Synced>().waiting_redactions;
    let _: Option<String> = any::<Synced>().problem;
}
