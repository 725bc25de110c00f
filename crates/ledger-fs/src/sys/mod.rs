//! Every call that only Unix has, and every write that has to survive a crash. It is public only for this
//! workspace's other crates, and may change in any release.
//!
//! Nothing here knows of stores, roots or logs. The rest of the crate works through `Handle`, an open file or folder.

mod atomic;
pub mod bounded;
pub(crate) mod content;
mod durable;
mod error;
mod files;
mod handle;
mod host;
pub mod input;
mod owner;
mod path;
pub mod process;
mod stat;
mod sync_batch;

pub use durable::sync_file;
pub(crate) use error::{SysError, SysResult, if_present};
pub(crate) use files::mode_of;
pub use files::{
    create_folders, examine, exchange, is_executable, make_writable, open_or_create, overwrite, replace_file,
    replace_private_file, set_owner_of_new_file, set_owner_of_new_folder,
};
pub(crate) use handle::Handle;
pub use host::platform;
pub(crate) use host::{host_name, lock_holder, random};
pub(crate) use path::shown;
pub use path::{path_from_bytes, path_in};
pub(crate) use stat::{FileKind, Stat};
pub(crate) use sync_batch::SyncBatch;
