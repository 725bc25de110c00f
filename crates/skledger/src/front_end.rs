//! What only the `skledger` command needs: its wording, its patches, and control of its own process.
//!
//! This module is outside the promise of compatibility, which is why the command pins this crate exactly.

use std::path::Path;

use ledger_agents::Machine;
pub use ledger_core::Fate;
use ledger_core::backend::Environment;
pub use ledger_fs::sys::process::{exit_like, on_termination, outlive_interrupts, run_in_foreground};

pub use crate::change_report::describe_step;
use crate::handle::{Audience, Builder, Skledger};
pub use crate::hook_process::run_hook_process;
pub use crate::local_files::LocalFiles;
use crate::moved_store::store_for_hook;
pub use crate::patch::{BinaryFiles, LineKind, is_implied_folder, nature_of_change, only_folders, patch_lines};
pub use crate::shell::{CommandPrefix, last_word, shell_word};
pub use crate::when::in_local_zone;
pub use crate::wording::{bytes, count, first_few, how_to_erase, shown_path, token_warning};

/// The library as the command uses it. Calls block the calling thread, and stdin tells who the caller is.
pub fn for_command(store_flag: Option<&Path>) -> Skledger {
    Builder::for_command(store_flag).build()
}

/// Like [`for_command`], for the web page.
pub fn for_page(store_flag: Option<&Path>) -> Skledger {
    let mut skledger = for_command(store_flag);
    skledger.audience = Audience::Page;
    skledger
}

/// Like [`for_command`], for a hook. Its line may be from before the home was moved.
pub fn for_hook(store_flag: Option<&Path>) -> Skledger {
    let machine = Machine::current();
    let store = store_flag.map(|named| store_for_hook(named, &machine));
    Builder::for_command(store.as_deref()).build()
}

/// 128 random bits, in hex.
pub fn new_token() -> String {
    format!("{:016x}{:016x}", ledger_fs::SystemEnv.random(), ledger_fs::SystemEnv.random())
}
