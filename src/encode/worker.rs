//! Coding in the background, so that the caller can read or simulate its next frames meanwhile.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::coders::Coders;
use crate::error::Result;
use crate::scene::Frame;

/// Once the queue is half full, a call waits up to this long for it to drain. That spreads the wait for a segment over
/// many calls, where waiting only for a full queue would put all of it into one.
const PAUSE: Duration = Duration::from_millis(40);

/// Hands frames to the coders in order, and their bytes back. Nothing that it does changes those bytes.
pub struct Worker(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    queue: VecDeque<Frame>,
    /// The most frames that may queue.
    room: usize,
    /// They are away while a task runs.
    coders: Option<Box<Coders>>,
    bytes: Vec<u8>,
    /// An error or a panic of theirs. After one, frames are dropped.
    outcome: std::thread::Result<Result<()>>,
}

impl State {
    fn report(&mut self) -> Result<()> {
        match &mut self.outcome {
            Ok(result) => result.clone(),
            Err(panic) => resume_unwind(std::mem::replace(panic, Box::new("the encoder has panicked"))),
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, goes_on: impl FnMut(&mut State) -> bool) -> MutexGuard<'a, State> {
        self.changed.wait_while(state, goes_on).unwrap_or_else(PoisonError::into_inner)
    }

    fn drain(&self, mut coders: Box<Coders>) {
        let mut state = self.lock();
        while let Some(frame) = state.queue.pop_front().filter(|_| matches!(state.outcome, Ok(Ok(())))) {
            drop(state);
            self.changed.notify_one();
            let outcome = catch_unwind(AssertUnwindSafe(|| coders.push(&frame)));
            state = self.lock();
            state.bytes.extend(coders.take_bytes());
            (state.outcome, state.room) = (outcome, coders.room());
        }
        state.queue.clear();
        state.coders = Some(coders);
        self.changed.notify_one();
    }
}

impl Worker {
    pub fn new(coders: Coders) -> Self {
        let coders = Some(Box::new(coders));
        let state = State { queue: VecDeque::new(), room: 2, coders, bytes: Vec::new(), outcome: Ok(Ok(())) };
        Self(Arc::new(Shared { state: Mutex::new(state), changed: Condvar::new() }))
    }

    /// Takes a frame, and gives the bytes that have been made since the last call.
    pub fn push(&mut self, frame: Frame) -> Result<Vec<u8>> {
        let mut state = self.0.lock();
        state.queue.push_back(frame);
        if let Some(coders) = state.coders.take() {
            drop(state);
            let shared = Arc::clone(&self.0);
            // A thread of the pool must not wait for the pool, and one thread alone must do all the work.
            if rayon::current_thread_index().is_some() || rayon::current_num_threads() == 1 {
                shared.drain(coders);
            } else {
                rayon::spawn(move || shared.drain(coders));
            }
            state = self.0.lock();
        }
        let is_long = |state: &mut State| 2 * state.queue.len() >= state.room;
        (state, _) = self.0.changed.wait_timeout_while(state, PAUSE, is_long).unwrap_or_else(PoisonError::into_inner);
        state = self.0.wait(state, |state| state.queue.len() >= state.room);
        state.report().map(|()| std::mem::take(&mut state.bytes))
    }

    /// Waits for the queue, and gives the bytes that have been made since the last call.
    pub fn flush(&mut self) -> Result<Vec<u8>> {
        let mut state = self.0.wait(self.0.lock(), |state| state.coders.is_none());
        state.report().map(|()| std::mem::take(&mut state.bytes))
    }

    /// The coders, after a flush.
    pub fn finish(self) -> Box<Coders> {
        self.0.lock().coders.take().expect("no frame has come since the flush")
    }
}

impl Drop for Worker {
    /// An encoder that is given up leaves no more than its segment in hand to be coded.
    fn drop(&mut self) {
        self.0.lock().queue.clear();
    }
}
