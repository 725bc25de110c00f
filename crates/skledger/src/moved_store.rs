//! A hook's line names its store by a whole path, and has to go on working when the home is moved or copied.

use std::path::{Path, PathBuf};

use ledger_agents::Machine;
use ledger_fs::Store;

/// The store that a hook uses when its line has `named`: the one that has the same place in the present home, if
/// `named` is gone or is what that one was copied from.
pub(crate) fn store_for_hook(named: &Path, machine: &Machine) -> PathBuf {
    let Some(home) = machine.home().filter(|home| named.is_absolute() && !named.starts_with(home)) else {
        return named.into();
    };
    for old_home in named.ancestors().skip(1) {
        let Ok(in_home) = named.strip_prefix(old_home) else { continue };
        let Ok(here) = Store::open(&home.join(in_home)) else { continue };
        let is_same_store = match Store::open(named) {
            Ok(there) => there.config().host() == here.config().host(),
            Err(_) => !named.exists(),
        };
        if is_same_store && here.config().store_in_home() == Some(in_home) {
            return here.path().into();
        }
    }
    named.into()
}
