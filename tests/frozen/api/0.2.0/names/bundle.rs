//! What 0.2.0 added to `ledger-bundle`.

use std::fmt::Debug;

use ledger_bundle::{Bundle, BundleCache, LoadOptions, Release, Releases, Signer};
use serde::Serialize;

use super::{any, output};

fn bundle_holds() {
    implement!(Bundle => Debug);
    let _: &[String] = Bundle::departures(any::<&Bundle>());
}

fn bundle_cache_holds() {
    implement!(BundleCache => Debug);
}

fn load_options_holds() {
    implement!(LoadOptions => Debug);
}

fn release_holds() {
    let _: Vec<String> = any::<Release>().channels;
    let _: bool = any::<Release>().withdrawn;
    let _: &str = Release::DEFAULT_CHANNEL;
}

fn releases_holds() {
    implement!(Releases => Debug);
}

fn signer_holds() {
    implement!(Signer => Clone + Debug + Eq + Send + Serialize + Sync);
    let _: String = any::<Signer>().key;
    let _: Option<String> = any::<Signer>().name;
}
