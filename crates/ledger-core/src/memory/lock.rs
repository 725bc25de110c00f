//! A readers-writer lock that needs no runtime.

use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::hold;
use crate::backend::Guard;

#[derive(Default)]
struct Holders {
    count: usize,
    exclusive: bool,
    waiting: Vec<Waker>,
}

#[derive(Default)]
pub(super) struct Lock(Arc<Mutex<Holders>>);

struct Held(Arc<Mutex<Holders>>);

impl Lock {
    pub(super) async fn take(&self, exclusive: bool) -> Guard {
        std::future::poll_fn(|context| {
            let mut holders = hold(&self.0);
            if holders.count > 0 && (exclusive || holders.exclusive) {
                holders.waiting.push(context.waker().clone());
                return Poll::Pending;
            }
            holders.count += 1;
            holders.exclusive = exclusive;
            Poll::Ready(Guard::new(Held(self.0.clone())))
        })
        .await
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut holders = hold(&self.0);
        holders.count -= 1;
        let waiting = std::mem::take(&mut holders.waiting);
        drop(holders);
        waiting.into_iter().for_each(Waker::wake);
    }
}
