//! Runs the coordinator on a thread of its own, so that the caller can read or simulate its next frames meanwhile.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::coordinator::{Coordinator, Samples};
use super::scheduler::is_alone;
use crate::error::Result;

/// Once the queue is half full, a call waits up to this long for it to drain. That spreads the wait for a window over
/// many calls, where waiting only for a full queue would put all of it into one.
const PAUSE: Duration = Duration::from_millis(40);
/// As large as a main thread's.
const STACK: usize = 8 << 20;

/// Hands frames to the coordinator in order, and its bytes back. Nothing that it does changes those bytes.
pub struct Worker {
    shared: Arc<Shared>,
    has_thread: bool,
}

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: VecDeque<Samples>,
    /// The most frames that may queue.
    room: usize,
    /// It is away while it takes frames.
    coordinator: Option<Box<Coordinator>>,
    bytes: Vec<u8>,
    /// An error or a panic of the coordinator's. After one, frames are dropped.
    outcome: std::thread::Result<Result<()>>,
    is_closed: bool,
}

impl State {
    fn report(&mut self) -> Result<()> {
        match &mut self.outcome {
            Ok(result) => result.clone(),
            Err(panic) => resume_unwind(std::mem::replace(panic, Box::new("the encoder has panicked"))),
        }
    }
}

type Guard<'a> = MutexGuard<'a, State>;

impl Shared {
    fn lock(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, state: Guard<'a>, goes_on: impl FnMut(&mut State) -> bool) -> Guard<'a> {
        self.changed.wait_while(state, goes_on).unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives the queue to the coordinator, unless another thread is doing so.
    fn drain<'a>(&'a self, mut state: Guard<'a>) -> Guard<'a> {
        let Some(mut coordinator) = state.coordinator.take() else { return state };
        while let Some(frame) = state.queue.pop_front().filter(|_| matches!(state.outcome, Ok(Ok(())))) {
            drop(state);
            self.changed.notify_all();
            let outcome = catch_unwind(AssertUnwindSafe(|| coordinator.push(frame)));
            state = self.lock();
            state.bytes.extend(coordinator.take_bytes());
            state.outcome = outcome;
            state.room = coordinator.room();
        }
        state.queue.clear();
        state.coordinator = Some(coordinator);
        self.changed.notify_all();
        state
    }

    fn serve(&self) {
        let mut state = self.lock();
        while !state.is_closed {
            state = self.drain(state);
            state =
                self.wait(state, |state| !state.is_closed && (state.queue.is_empty() || state.coordinator.is_none()));
        }
    }
}

impl Worker {
    pub fn new(coordinator: Coordinator) -> Self {
        let state = State {
            queue: VecDeque::new(),
            room: 2,
            coordinator: Some(Box::new(coordinator)),
            bytes: Vec::new(),
            outcome: Ok(Ok(())),
            is_closed: false,
        };
        Self { shared: Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() }), has_thread: false }
    }

    /// Takes a frame, and gives the bytes that have been made since the last call.
    pub fn push(&mut self, frame: Samples) -> Result<Vec<u8>> {
        // The coordinator waits for jobs, which a thread of their pool must not do.
        if !self.has_thread && !is_alone() {
            let shared = Arc::clone(&self.shared);
            let builder = std::thread::Builder::new().name("i3d-coordinate".into()).stack_size(STACK);
            self.has_thread = builder.spawn(move || shared.serve()).is_ok();
        }
        let mut state = self.shared.lock();
        state.queue.push_back(frame);
        if self.has_thread {
            self.shared.changed.notify_all();
        } else {
            state = self.shared.drain(state);
        }

        let is_long = |state: &mut State| 2 * state.queue.len() >= state.room;
        (state, _) =
            self.shared.changed.wait_timeout_while(state, PAUSE, is_long).unwrap_or_else(PoisonError::into_inner);
        state = self.shared.wait(state, |state| state.queue.len() >= state.room);
        state.report().map(|()| std::mem::take(&mut state.bytes))
    }

    /// Waits for the queue and the jobs that it has started, and gives the bytes made since the last call.
    pub fn flush(&mut self) -> Result<Vec<u8>> {
        let (mut coordinator, mut bytes) = self.take()?;
        let written = coordinator.flush();
        bytes.extend(coordinator.take_bytes());
        let mut state = self.shared.lock();
        state.coordinator = Some(coordinator);
        state.outcome = Ok(written.clone());
        written.map(|()| bytes)
    }

    /// Waits for the queue alone, and gives the coordinator with the bytes made since the last call.
    pub fn take(&mut self) -> Result<(Box<Coordinator>, Vec<u8>)> {
        let is_busy = |state: &mut State| state.coordinator.is_none() || !state.queue.is_empty();
        let mut state = self.shared.wait(self.shared.lock(), is_busy);
        state.report()?;
        Ok((state.coordinator.take().expect("it has been waited for"), std::mem::take(&mut state.bytes)))
    }
}

impl Drop for Worker {
    /// An encoder that is given up leaves no more than the windows that have started to be coded.
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.queue.clear();
        state.is_closed = true;
        self.shared.changed.notify_all();
    }
}
