//! What is decoded of one property: the piece in use and one beside it, which a worker may prepare.

use std::sync::{Arc, OnceLock};

use super::chunks::Chunks;
use super::latest::Latest;
use super::worker::Worker;
use crate::error::Result;

/// Whichever thread needs it first fills it, and the other waits.
type Slot<T> = Arc<OnceLock<Result<Arc<T>>>>;

/// Two segments, or two packs, by their numbers.
pub struct Shelf<T>(Latest<usize, Slot<T>, 2>);

impl<T> Default for Shelf<T> {
    fn default() -> Self {
        Self(Latest::default())
    }
}

impl<T: Send + Sync + 'static> Shelf<T> {
    pub fn get(&mut self, number: usize, mut load: impl FnMut() -> Result<T>) -> Result<Arc<T>> {
        let (slot, mut is_own) = (self.0.get(number, || Ok(Slot::default()))?, false);
        let found = slot.get_or_init(|| {
            is_own = true;
            load().map(Arc::new)
        });
        if found.is_err() {
            // A read that failed may succeed later, and the worker's was some time ago.
            self.0.forget();
            if !is_own {
                return self.get(number, load);
            }
        }
        found.clone()
    }

    /// Makes a piece the last to go, if it is there.
    pub fn favour(&mut self, number: usize) {
        self.0.favour(&number);
    }

    /// Has the worker load the `next` piece, in place of any but the `current` one.
    ///
    /// `job` makes what the worker runs. That may allocate, so it is called only if the piece is missing.
    pub fn prepare<L: FnOnce(&dyn Chunks) -> Result<T> + Send + 'static>(
        &mut self,
        [current, next]: [usize; 2],
        worker: &Worker,
        job: impl FnOnce() -> L,
    ) {
        self.favour(current);
        self.0.offer(next, |old| {
            let load = job();
            let slot = Slot::default();
            let wanted = Arc::downgrade(&slot);
            worker.spawn(move |chunks| {
                // Freeing a segment takes long enough to be felt in a frame.
                drop(old);
                if let Some(slot) = wanted.upgrade() {
                    slot.get_or_init(|| load(chunks).map(Arc::new));
                }
            });
            slot
        });
    }
}
