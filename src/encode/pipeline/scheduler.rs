//! Starts tasks on rayon's pool, in order, as the memory of the host and of the device has room for them.
//!
//! A task never waits for another, and no thread of the pool waits for room: a task that ends starts the next.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// All of a budget. A task takes a part of it, since encoders that share a scheduler may plan for different sizes.
const WHOLE: u64 = 1 << 20;

/// Clones share their budgets, so the clips of one batch do.
#[derive(Clone, Default)]
pub struct Scheduler(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    waiting: VecDeque<(Cost, Task)>,
    taken: Cost,
}

type Task = Box<dyn FnOnce(Share) + Send>;

/// The parts of each budget that a task needs.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    host: u64,
    device: u64,
}

/// What a task holds of the budgets, until this is dropped.
pub struct Share(Scheduler, Cost);

impl Cost {
    /// For a task of which so many fit at once: in the host's memory, and in the device's.
    pub fn one_of(host: u64, device: usize) -> Self {
        // More tasks than threads would only hold memory.
        let host = host.clamp(1, rayon::current_num_threads() as u64);
        Self { host: WHOLE / host, device: WHOLE / device.max(1) as u64 }
    }
}

/// Whether a caller must do its own work: a thread of the pool cannot wait for the pool, and one thread has no help.
pub fn is_alone() -> bool {
    rayon::current_thread_index().is_some() || rayon::current_num_threads() == 1
}

impl Scheduler {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs a task in its turn, or with `at_once` on this thread. It gets its share of the device, to give back early.
    pub(in crate::encode) fn run(&self, at_once: bool, cost: Cost, task: impl FnOnce(Share) + Send + 'static) {
        if at_once {
            return task(Share(self.clone(), Cost::default()));
        }
        self.state().waiting.push_back((cost, Box::new(task)));
        self.start_what_fits();
    }

    fn start_what_fits(&self) {
        let mut state = self.state();
        while let Some(&(cost, _)) = state.waiting.front() {
            let taken = Cost { host: state.taken.host + cost.host, device: state.taken.device + cost.device };
            if taken.host > WHOLE || taken.device > WHOLE {
                break;
            }
            state.taken = taken;
            let Some((_, task)) = state.waiting.pop_front() else { break };
            let host = Share(self.clone(), Cost { device: 0, ..cost });
            let device = Share(self.clone(), Cost { host: 0, ..cost });
            rayon::spawn(move || {
                // Whoever waits for the task's result learns of a panic by its broken promise.
                let _ = catch_unwind(AssertUnwindSafe(|| task(device)));
                drop(host);
            });
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        let Self(scheduler, cost) = self;
        let mut state = scheduler.state();
        state.taken = Cost { host: state.taken.host - cost.host, device: state.taken.device - cost.device };
        drop(state);
        scheduler.start_what_fits();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::time::Duration;

    use super::*;
    use crate::encode::pipeline::promise::promise;

    #[test]
    fn a_device_with_room_for_one_task_never_has_two_even_after_a_panic() {
        let scheduler = Scheduler::default();
        let on_device = Arc::new(AtomicUsize::new(0));
        scheduler.run(false, Cost::one_of(8, 1), |_share| panic!("a fault in one task"));
        let start = |_| {
            let (fulfiller, others) = promise();
            let on_device = Arc::clone(&on_device);
            scheduler.run(false, Cost::one_of(8, 1), move |_share| {
                fulfiller.fulfil(on_device.fetch_add(1, Ordering::SeqCst));
                std::thread::sleep(Duration::from_millis(1));
                on_device.fetch_sub(1, Ordering::SeqCst);
            });
            others
        };
        let promises: Vec<_> = (0..30).map(start).collect();
        assert!(promises.into_iter().all(|others| others.wait() == 0));
    }
}
