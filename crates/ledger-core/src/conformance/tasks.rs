//! Runs calls at the same time, and sees whether a lock makes them wait.
#![allow(clippy::disallowed_methods, reason = "whether a call waits can be seen only by a real clock")]

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, RemoteHandle};

use super::{Verdict, Violation};
use crate::backend::Guard;
use crate::{Error, Result};

/// A lock that excludes nothing is granted well within this time.
const TIME_TO_SHOW_NO_EXCLUSION: Duration = Duration::from_millis(200);
/// A free lock is granted well within this time, even on a busy machine.
const TIME_TO_TAKE_A_FREE_LOCK: Duration = Duration::from_secs(20);

/// Runs a task on another thread, at the same time as the caller. Under tokio that is
/// `&|task| drop(tokio::spawn(task))`, on a runtime with several workers. On one thread, calls that block never
/// overlap, and no race is found.
pub type Spawn<'a> = &'a (dyn Fn(BoxFuture<'static, ()>) + Sync);

/// A [`Spawn`] for backends that need no runtime.
pub fn on_a_thread(task: BoxFuture<'static, ()>) {
    std::thread::spawn(|| futures::executor::block_on(task));
}

/// Spawns `task`. Awaiting the handle gives its result, and dropping the handle cancels it.
pub(super) fn start<T: Send + 'static>(
    spawn: Spawn,
    task: impl Future<Output = T> + Send + 'static,
) -> RemoteHandle<T> {
    let (task, result) = task.remote_handle();
    spawn(task.boxed());
    result
}

/// A moment in the future.
#[derive(Clone, Copy)]
pub(super) struct Deadline(Instant);

impl Deadline {
    pub(super) fn after(span: Duration) -> Self {
        Self(Instant::now() + span)
    }

    pub(super) fn has_passed(self) -> bool {
        Instant::now() >= self.0
    }
}

/// Lets tasks go on at the same instant. Left to themselves, the first is often done before the second begins.
#[derive(Clone)]
pub(super) struct StartingLine {
    yet_to_arrive: Arc<AtomicUsize>,
}

impl StartingLine {
    pub(super) fn new(tasks: usize) -> Self {
        Self { yet_to_arrive: Arc::new(tasks.into()) }
    }

    /// Spins, since waking a thread takes longer than the race. It soon gives up, since the others may
    /// need this very core.
    pub(super) async fn wait_for_the_others(&self) {
        self.yet_to_arrive.fetch_sub(1, SeqCst);
        let deadline = Deadline::after(Duration::from_micros(200));
        while self.yet_to_arrive.load(SeqCst) > 0 && !deadline.has_passed() {
            yield_to_other_tasks().await;
        }
    }
}

async fn yield_to_other_tasks() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// The result of `task`, if it ends within `span`. There is no runtime to ask for a timer, so this polls.
async fn result_within<T: 'static>(span: Duration, task: &mut RemoteHandle<T>) -> Option<T> {
    let deadline = Deadline::after(span);
    loop {
        let is_last_try = deadline.has_passed();
        let result = (&mut *task).now_or_never();
        if result.is_some() || is_last_try {
            return result;
        }
        std::thread::sleep(Duration::from_millis(1));
        yield_to_other_tasks().await;
    }
}

/// Takes a lock that, by `rule`, nothing stands in the way of.
pub(super) async fn take_free_lock(
    spawn: Spawn<'_>,
    take: impl Future<Output = Result<Guard>> + Send + 'static,
    rule: &str,
) -> Verdict<Guard> {
    match result_within(TIME_TO_TAKE_A_FREE_LOCK, &mut start(spawn, take)).await {
        Some(Ok(guard)) => Ok(guard),
        Some(Err(error)) => Err(Violation::new(rule, format!("taking it failed: {error}"))),
        None => Err(Violation::new(rule, format!("it was not granted within {TIME_TO_TAKE_A_FREE_LOCK:?}"))),
    }
}

/// Checks that `take` waits while `held` is held, as `rule` says, and succeeds once that is dropped.
pub(super) async fn require_exclusion(
    spawn: Spawn<'_>,
    held: Guard,
    take: impl Future<Output = Result<Guard>> + Send + 'static,
    rule: &str,
) -> Verdict {
    let (announce_start, started) = oneshot::channel();
    let mut waiter = start(spawn, async move {
        let _ = announce_start.send(());
        take.await
    });
    let _ = started.await;
    match result_within(TIME_TO_SHOW_NO_EXCLUSION, &mut waiter).await {
        None => drop(held),
        Some(Ok(_)) => return Err(Violation::new(rule, "both were held at once")),
        // A backend may be set to give up soon.
        Some(Err(Error::Busy { waited, .. })) if !waited.is_zero() => return Ok(()),
        Some(Err(error)) => return Err(Violation::new(rule, format!("it failed instead of waiting: {error}"))),
    }
    drop(take_free_lock(spawn, waiter, "dropping a guard releases its lock").await?);
    Ok(())
}
