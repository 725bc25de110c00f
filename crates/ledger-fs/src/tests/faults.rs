//! Makes the n-th call of this thread to the file system go wrong.

use std::cell::RefCell;
use std::fs::File;
use std::io;

use super::power_loss::Platter;

pub(super) enum Fault {
    /// That call fails, as on a full disk.
    Fail,
    /// That call and all later ones do nothing, as after `kill -9`. Only calls that change the disk count.
    Die,
    /// Something else happens just before that call.
    Meddle(Box<dyn FnOnce()>),
    /// Like `Meddle`, where only calls that change the disk count. With `true`, the process dies after that call.
    MeddleBeforeWrite(Box<dyn FnOnce()>, bool),
}

pub(super) struct Trial {
    pub(super) at: usize,
    pub(super) fault: Option<Fault>,
    pub(super) calls: usize,
    pub(super) platter: Option<Platter>,
}

thread_local! {
    static TRIAL: RefCell<Option<Trial>> = const { RefCell::new(None) };
}

/// Runs `work` under `fault`. It struck if `calls` ends up greater than `at`.
pub(super) fn under<T>(at: usize, fault: Fault, platter: Option<Platter>, work: impl FnOnce() -> T) -> (T, Trial) {
    TRIAL.set(Some(Trial { at, fault: Some(fault), calls: 0, platter }));
    let outcome = work();
    (outcome, TRIAL.take().unwrap())
}

/// Runs `work` with no fault, and without waiting for real syncs.
pub(super) fn quickly<T>(work: impl FnOnce() -> T) -> T {
    under(usize::MAX, Fault::Fail, None, work).0
}

pub(crate) fn step(verb: &str) -> io::Result<()> {
    TRIAL.with_borrow_mut(|trial| {
        let Some(trial) = trial else { return Ok(()) };
        let dying = matches!(trial.fault, Some(Fault::Die));
        if dying && trial.calls > trial.at {
            return Err(io::Error::other("killed"));
        }
        let only_writes_count = dying || matches!(trial.fault, Some(Fault::MeddleBeforeWrite(..)));
        if only_writes_count && matches!(verb, "open" | "examine" | "read" | "list") {
            return Ok(());
        }
        trial.calls += 1;
        match trial.fault.take_if(|_| !dying && trial.calls - 1 == trial.at) {
            Some(Fault::Meddle(meddle)) => meddle(),
            Some(Fault::MeddleBeforeWrite(meddle, then_die)) => {
                meddle();
                trial.fault = then_die.then_some(Fault::Die);
            }
            Some(_) => return Err(io::ErrorKind::StorageFull.into()),
            None if dying && trial.calls > trial.at => return Err(io::Error::other("killed")),
            None => {}
        }
        Ok(())
    })
}

/// Notes a sync of one file, or of everything. Returns whether a trial stands in for the real one.
pub(crate) fn synced(file: Option<&File>) -> bool {
    TRIAL.with_borrow_mut(|trial| {
        trial.as_mut().map(|trial| trial.platter.as_mut().map(|platter| platter.sync(file))).is_some()
    })
}
