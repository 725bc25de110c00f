//! Makes writes durable.
//!
//! On Linux, `fsync` does all of that. On macOS it only hands a file to the drive, and `F_FULLFSYNC` has the drive write
//! out all that it has been handed. That takes much longer, and so is done once for a batch.

use std::fs::File;
use std::io;

use rustix::io::{Errno, retry_on_intr};

/// Makes the content of a file, or the names in a folder, durable. On macOS, that holds for all that was
/// handed to the same drive before.
pub fn sync_file(file: &File) -> io::Result<()> {
    #[cfg(target_os = "macos")]
    return unless_refused(retry_on_intr(|| rustix::fs::fcntl_fullfsync(file)), || hand_to_the_drive(file));
    #[cfg(not(target_os = "macos"))]
    hand_to_the_drive(file)
}

pub(super) fn hand_to_the_drive(file: &File) -> io::Result<()> {
    Ok(retry_on_intr(|| rustix::fs::fsync(file))?)
}

/// Network and FUSE mounts refuse a `full_flush`, and a plain sync is all that they offer. A flush that has
/// failed is never tried in another way, since a second sync may report success for data that is lost.
#[cfg_attr(not(target_os = "macos"), allow(dead_code, reason = "it is tested everywhere"))]
fn unless_refused(full_flush: Result<(), Errno>, plain_sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    const REFUSALS: [Errno; 5] = [Errno::NOTSUP, Errno::OPNOTSUPP, Errno::INVAL, Errno::NOTTY, Errno::NOSYS];
    match full_flush {
        Err(cause) if REFUSALS.contains(&cause) => plain_sync(),
        outcome => Ok(outcome?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flush_that_is_refused_gives_way_to_a_plain_sync() {
        let outcome = |full_flush| {
            unless_refused(full_flush, || Err(io::Error::other("plain"))).map_err(|cause| cause.raw_os_error())
        };
        assert_eq!(outcome(Ok(())), Ok(()));
        assert_eq!(outcome(Err(Errno::NOTSUP)), Err(None));
        assert_eq!(outcome(Err(Errno::IO)), Err(Some(Errno::IO.raw_os_error())));
    }
}
