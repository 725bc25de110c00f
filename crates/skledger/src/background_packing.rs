//! Packing on behalf of a hook or the watcher, which must not wait for it.

use std::sync::Arc;

use ledger_core::{Event, Ledger};
use ledger_fs::{Packer, Store};

use crate::error::{Error, Result};
use crate::handle::Skledger;
use crate::hook_process::{PACKING, hand_over_work};
use crate::open::Offloaded;

/// What does the packing. Either may be ended at any time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Background {
    /// For a process that is about to exit.
    Process,
    Thread,
}

impl Skledger {
    pub(crate) async fn start_packing_if_due(&self, background: Background) {
        let start = async {
            let Some((packer, ledger)) = self.packer_for_the_background()? else { return Ok(()) };
            if !packer.is_due(&ledger).await? {
                return Ok(());
            }
            if background == Background::Process {
                return hand_over_work(self, PACKING);
            }
            let skledger = self.outside_any_task();
            let thread = std::thread::Builder::new().spawn(move || pollster::block_on(skledger.pack_while_due()));
            thread.map(drop).map_err(|cause| Error::io("start a thread", cause))
        };
        self.leave_warning_if_failed(start.await);
    }

    pub(crate) async fn pack_while_due(&self) {
        let pack = async {
            let Some((packer, ledger)) = self.packer_for_the_background()? else { return Ok(()) };
            Ok(packer.pack_while_due(&ledger).await?)
        };
        self.leave_warning_if_failed(pack.await);
    }

    /// Its warnings wait for the next `status`.
    fn packer_for_the_background(&self) -> Result<Option<(Packer, Ledger)>> {
        let warnings = self.hook_warnings()?;
        let keep_warnings = move |event| {
            if let Event::Warning(text) = event {
                warnings.leave_warning(&text);
            }
        };
        let store =
            Store::open_on(self.storage()?)?.with_environment(self.clock()?).with_observer(Arc::new(keep_warnings));
        let ledger = self.ledger(&store, Offloaded::Ignore)?;
        Ok(store.packer().map(|packer| (packer, ledger)))
    }

    /// Nothing is left unrecorded by this failure, so it is no gap.
    fn leave_warning_if_failed(&self, outcome: Result<()>) {
        if let (Err(error), Ok(warnings)) = (outcome, self.hook_warnings()) {
            warnings.leave_warning(&format!("old versions could not be packed: {error}"));
        }
    }
}
