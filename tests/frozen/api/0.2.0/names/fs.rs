//! What 0.2.0 added to `ledger-fs`.

use std::fmt::Debug;

use ledger_core::State;
use ledger_fs::{Archive, Config, FsBlobs, FsLog, FsTree, Hermes, Patience, Store};

use super::{any, output};

fn archive_holds() {
    implement!(Archive => Debug);
}

fn config_holds() {
    let _: Vec<String> = Config::lost_roots(any::<&Config>(), any::<&State>());
    let _: u64 = Config::format(any::<&Config>());
}

fn fs_blobs_holds() {
    implement!(FsBlobs => Debug);
}

fn fs_log_holds() {
    implement!(FsLog => Debug);
}

fn fs_tree_holds() {
    implement!(FsTree => Debug);
}

fn hermes_holds() {
    implement!(Hermes => Debug);
}

fn patience_holds() {
    implement!(Patience => Debug);
}

fn store_holds() {
    implement!(Store => Debug);
}
