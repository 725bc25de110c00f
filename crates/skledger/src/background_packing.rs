//! Packing on behalf of a hook, whose agent must not wait for it.

use std::sync::Arc;

use ledger_core::{Event, Ledger, Packing};
use ledger_fs::{Packer, Store};

use crate::error::Result;
use crate::handle::{Process, Skledger};
use crate::hook_process::hand_over_packing;
use crate::open::Offloaded;

impl Skledger {
    /// The command starts a detached process. A program that embeds the ledger gets a thread, which it may end at any time.
    pub(crate) async fn start_packing_if_due(&self) {
        let start = async {
            let Some((packer, ledger)) = self.packer_for_a_hook()? else { return Ok(()) };
            if !packer.is_due(&ledger).await? {
                return Ok(());
            }
            if self.process == Process::Command {
                return hand_over_packing(self);
            }
            let skledger = self.outside_any_task();
            let pack = move || pollster::block_on(skledger.pack_while_due());
            let thread = std::thread::Builder::new().spawn(pack);
            thread.map(drop).map_err(|cause| crate::Error::io("start a thread", cause))
        };
        self.leave_warning_if_failed(start.await);
    }

    pub(crate) async fn pack_while_due(&self) {
        let pack = async {
            let Some((packer, ledger)) = self.packer_for_a_hook()? else { return Ok(()) };
            while packer.is_due(&ledger).await? {
                packer.pack_if_due(&ledger).await?;
            }
            Ok(())
        };
        self.leave_warning_if_failed(pack.await);
    }

    fn packer_for_a_hook(&self) -> Result<Option<(Packer, Ledger)>> {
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
