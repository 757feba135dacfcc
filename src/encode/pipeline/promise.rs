//! A value that a task will give.

use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};

pub struct Promise<T> {
    receiver: Receiver<T>,
    value: Option<T>,
}

/// The task's end of a [`Promise`].
pub struct Fulfiller<T>(SyncSender<T>);

pub fn promise<T>() -> (Fulfiller<T>, Promise<T>) {
    let (sender, receiver) = sync_channel(1);
    (Fulfiller(sender), Promise { receiver, value: None })
}

impl<T> Fulfiller<T> {
    pub fn fulfil(self, value: T) {
        // Nobody waits any more once the encoder has been given up.
        let _ = self.0.send(value);
    }
}

impl<T> Promise<T> {
    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_ready(&mut self) -> bool {
        if self.value.is_none() {
            match self.receiver.try_recv() {
                Ok(value) => self.value = Some(value),
                Err(error) => return error == TryRecvError::Disconnected,
            }
        }
        true
    }

    /// The value if it is ready, or with `waits` once it is. It can be taken once.
    pub fn take(&mut self, waits: bool) -> Option<T> {
        if !waits && !self.is_ready() {
            return None;
        }
        Some(self.value.take().unwrap_or_else(|| self.receiver.recv().expect("a task of the encoder has panicked")))
    }

    /// Must not be called on a thread of the pool unless the value is ready. A task's panic goes on from here.
    pub fn wait(mut self) -> T {
        self.take(true).expect("waiting gives a value")
    }
}
