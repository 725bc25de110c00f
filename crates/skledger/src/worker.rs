//! Keeps work that blocks off the caller's runtime. Every public method goes through here.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use futures::channel::{mpsc, oneshot};
use futures::stream::BoxStream;
use futures::{FutureExt, SinkExt, Stream, StreamExt, future, stream};
use tokio::runtime::{Handle, Runtime};
use tracing::Instrument;

use crate::error::{Error, ErrorKind, Result};

/// As much as a main thread has, since a deep folder is scanned by recursion.
const STACK_BYTES: usize = 8 << 20;
/// How many items of a stream a thread may prepare before they are asked for.
const ITEMS_AHEAD: usize = 16;

/// Where the work of a call is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Worker {
    /// A thread for each call. A pool could fill up with calls that wait for the lock of one that is queued.
    OwnThread,
    /// Likewise, within the caller's tokio runtime if there is one, which the caller's backends may need.
    OwnThreadInCallersRuntime,
    /// Whichever thread polls the call.
    CallingThread,
}

impl Worker {
    /// For work that must not have the calling thread.
    pub(crate) fn with_own_thread(self) -> Self {
        if self == Self::CallingThread { Self::OwnThreadInCallersRuntime } else { self }
    }

    /// On a thread of its own, `work` runs to its end even if the caller stops waiting for it.
    pub(crate) async fn run<T: Send + 'static>(
        self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        // The work of a whole command is too large a value to keep on the caller's stack.
        let work = Box::pin(work);
        if self == Self::CallingThread {
            return work.await;
        }
        let work = work.in_current_span();
        let (sender, receiver) = oneshot::channel();
        self.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| pollster::block_on(work)));
            let _ = sender.send(outcome);
        })?;
        match receiver.await {
            Ok(Ok(result)) => result,
            Ok(Err(panic)) => resume_unwind(panic),
            Err(oneshot::Canceled) => Err(Error::new(ErrorKind::Storage, "the thread that did the work was lost")),
        }
    }

    /// Starts a thread on which the bucket and the backends can be used.
    pub(crate) fn spawn(self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let runtime = match Handle::try_current() {
            Ok(callers) if self == Self::OwnThreadInCallersRuntime => callers,
            _ => network_runtime()?.clone(),
        };
        let thread = std::thread::Builder::new().name("skledger".into()).stack_size(STACK_BYTES);
        let started = thread.spawn(move || {
            let _context = runtime.enter();
            work();
        });
        match started {
            Ok(_) => Ok(()),
            Err(cause) => Err(Error::io("start a thread", cause)),
        }
    }

    /// The items that `produce` sends, and then its failure if it fails. It stops when the stream is dropped.
    pub(crate) fn stream<T, F>(self, produce: impl FnOnce(Items<T>) -> F) -> BoxStream<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (mut sender, receiver) = mpsc::channel(if self == Self::CallingThread { 0 } else { ITEMS_AHEAD });
        let work = self.run(produce(Items(sender.clone())));
        // The failure goes through the channel too, so that it comes after the items before it.
        let producer = async move {
            if let Err(error) = work.await {
                let _ = sender.send(Err(error)).await;
            }
        };
        // The producer yields no items. It is in the stream only so that it is polled.
        let without_items = producer.into_stream().filter_map(|()| future::ready(None));
        stream::select(receiver, without_items).boxed()
    }
}

/// Where the producer of a stream puts its items.
pub(crate) struct Items<T>(mpsc::Sender<Result<T>>);

impl<T> Items<T> {
    /// Passes on `items` until they end or fail, or nobody reads them any more.
    pub(crate) async fn send_all(
        &mut self,
        mut items: impl Stream<Item = ledger_core::Result<T>> + Unpin,
    ) -> Result<()> {
        while !self.0.is_closed()
            && let Some(item) = items.next().await
        {
            // A failure to send means that the reader has gone, which ends the loop.
            let _ = self.0.send(Ok(item?)).await;
        }
        Ok(())
    }
}

/// The runtime that drives the bucket's connections. It is started once, when it is first needed.
pub(crate) fn network_runtime() -> ledger_core::Result<&'static Handle> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    match RUNTIME.get_or_init(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()) {
        Ok(runtime) => Ok(runtime.handle()),
        Err(cause) => Err(ledger_core::Error::backend("start the network runtime", cause.to_string())),
    }
}
