//! Makes the n-th call of this thread to the file system go wrong.

use std::cell::RefCell;
use std::fs::File;
use std::io;

use super::power_loss::SimulatedDisk;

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
    pub(super) disk: Option<SimulatedDisk>,
}

thread_local! {
    static TRIAL: RefCell<Option<Trial>> = const { RefCell::new(None) };
}

/// Runs `work` under `fault`. It struck if `calls` ends up greater than `at`.
pub(super) fn under<T>(at: usize, fault: Fault, disk: Option<SimulatedDisk>, work: impl FnOnce() -> T) -> (T, Trial) {
    TRIAL.set(Some(Trial { at, fault: Some(fault), calls: 0, disk }));
    let outcome = work();
    (outcome, TRIAL.take().unwrap())
}

/// Runs `work` with no fault, and without waiting for real syncs.
pub(super) fn quickly<T>(work: impl FnOnce() -> T) -> T {
    under(usize::MAX, Fault::Fail, None, work).0
}

/// Runs before each system call. An error takes the place of the call.
pub(crate) fn before_call(verb: &str) -> io::Result<()> {
    TRIAL.with_borrow_mut(|trial| match trial {
        Some(trial) => trial.before_call(verb),
        None => Ok(()),
    })
}

impl Trial {
    fn before_call(&mut self, verb: &str) -> io::Result<()> {
        let killed = || Err(io::Error::other("killed"));
        if matches!(self.fault, Some(Fault::Die)) && self.calls > self.at {
            return killed();
        }
        let only_writes_count = matches!(self.fault, Some(Fault::Die | Fault::MeddleBeforeWrite(..)));
        if only_writes_count && matches!(verb, "open" | "examine" | "read" | "list") {
            return Ok(());
        }
        let is_due = self.calls == self.at;
        self.calls += 1;
        if !is_due {
            return Ok(());
        }
        match self.fault.take() {
            Some(Fault::Fail) => return Err(io::ErrorKind::StorageFull.into()),
            Some(Fault::Die) => {
                self.fault = Some(Fault::Die);
                return killed();
            }
            Some(Fault::Meddle(meddle)) => meddle(),
            Some(Fault::MeddleBeforeWrite(meddle, then_die)) => {
                meddle();
                if then_die {
                    self.fault = Some(Fault::Die);
                }
            }
            None => {}
        }
        Ok(())
    }
}

/// Notes a sync of one file, or of everything. Returns whether a trial stands in for the real one.
pub(crate) fn simulate_sync(file: Option<&File>) -> bool {
    TRIAL.with_borrow_mut(|trial| {
        let Some(trial) = trial else { return false };
        if let Some(disk) = &mut trial.disk {
            disk.sync(file);
        }
        true
    })
}
