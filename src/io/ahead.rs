//! Reads the frames that a caller will ask for next, side by side on rayon's pool.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The bytes for frames that wait, until a caller names its own.
const USUAL_MEMORY: u64 = 128 << 20;
/// More frames than this for each thread would only wait.
const FRAMES_PER_THREAD: usize = 2;

/// Reads one frame. It must not wait for rayon's pool, whose other tasks may be waiting for this frame.
type Read<T> = dyn Fn(usize) -> T + Send + Sync;

/// A frame is read by whichever thread reaches it first, so a busy pool never keeps the caller waiting.
struct Slot<T>(Mutex<State<T>>);

enum State<T> {
    Unread,
    Read(T),
    Taken,
}

impl<T> Slot<T> {
    /// A read that panics leaves its frame unread, and the caller then meets the panic on its own thread.
    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Frames by index. It expects those that were [foreseen](Self::foresee), and more in a row after two in a row.
pub struct ReadAhead<T> {
    read: Arc<Read<T>>,
    frames: usize,
    /// What a frame takes while it is read.
    frame_bytes: u64,
    memory: u64,
    foreseen: Vec<usize>,
    latest: Option<usize>,
    slots: BTreeMap<usize, Arc<Slot<T>>>,
}

impl<T: Clone + Send + 'static> ReadAhead<T> {
    pub fn new(frames: usize, frame_bytes: u64, read: impl Fn(usize) -> T + Send + Sync + 'static) -> Self {
        Self {
            read: Arc::new(read),
            frames,
            frame_bytes,
            memory: USUAL_MEMORY,
            foreseen: Vec::new(),
            latest: None,
            slots: BTreeMap::new(),
        }
    }

    /// See [`Source::foresee`](crate::scene::Source::foresee).
    pub fn foresee(&mut self, indices: &[usize], memory: u64) {
        self.memory = memory;
        self.foreseen = indices.iter().copied().filter(|&index| index < self.frames).collect();
        self.start(self.foreseen.clone());
    }

    pub fn get(&mut self, index: usize) -> T {
        let is_in_a_row = self.latest.replace(index).is_some_and(|latest| latest + 1 == index);
        // A foreseen frame is likely to be asked for again, and one in a row is not.
        let slot = if is_in_a_row { self.slots.remove(&index) } else { self.slots.get(&index).cloned() };
        if is_in_a_row {
            self.start((index + 1..self.frames).take(self.depth()).collect());
        } else if let Some(place) = self.foreseen.iter().position(|&other| other == index) {
            self.start(self.foreseen[place + 1..].into());
        }

        let Some(slot) = slot else { return (self.read)(index) };
        let mut state = slot.lock();
        let frame = match std::mem::replace(&mut *state, State::Taken) {
            State::Read(frame) => frame,
            State::Unread | State::Taken => (self.read)(index),
        };
        if !is_in_a_row {
            *state = State::Read(frame.clone());
        }
        frame
    }

    /// The most frames that may be in hand beside the caller's.
    fn depth(&self) -> usize {
        let threads = rayon::current_num_threads();
        let fitting = usize::try_from(self.memory / self.frame_bytes.max(1)).unwrap_or(usize::MAX);
        if threads == 1 { 0 } else { fitting.min(FRAMES_PER_THREAD * threads) }
    }

    /// Starts the first of some frames, in the place of others where there is no room for all.
    fn start(&mut self, mut upcoming: Vec<usize>) {
        let depth = self.depth();
        upcoming.truncate(depth);
        for &index in &upcoming {
            if self.slots.contains_key(&index) {
                continue;
            }
            if self.slots.len() >= depth {
                let stale = self.slots.keys().copied().find(|other| !upcoming.contains(other));
                stale.map(|stale| self.slots.remove(&stale));
            }
            let slot = Arc::new(Slot(Mutex::new(State::Unread)));
            let wanted = Arc::downgrade(&slot);
            self.slots.insert(index, slot);
            let read = Arc::clone(&self.read);
            let task = move || {
                let Some(slot) = wanted.upgrade() else { return };
                let mut state = slot.lock();
                if matches!(*state, State::Unread) {
                    *state = State::Read(read(index));
                }
            };
            rayon::spawn_fifo(move || _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(task)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// A reader of 100 frames, each of which is its index, with how often it has read each.
    fn counting(frame_bytes: u64) -> (ReadAhead<usize>, Arc<[AtomicUsize]>) {
        let counts: Arc<[AtomicUsize]> = (0..100).map(|_| AtomicUsize::new(0)).collect();
        let shared = Arc::clone(&counts);
        let read = move |index: usize| {
            shared[index].fetch_add(1, Ordering::SeqCst);
            index
        };
        (ReadAhead::new(100, frame_bytes, read), counts)
    }

    fn pool(threads: usize) -> rayon::ThreadPool {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
    }

    #[test]
    fn frames_in_a_row_are_each_read_once_and_within_the_memory() {
        for threads in [1, 4] {
            let (mut ahead, counts) = counting(USUAL_MEMORY / 3);
            pool(threads).install(|| {
                for index in 0..100 {
                    assert_eq!(ahead.get(index), index);
                    let expected = if threads > 1 && index > 0 { 3.min(99 - index) } else { 0 };
                    assert_eq!(ahead.slots.len(), expected);
                }
            });
            assert!(counts.iter().all(|count| count.load(Ordering::SeqCst) == 1));
        }
    }

    #[test]
    fn foreseen_frames_are_read_once_in_whatever_order_they_are_asked_for() {
        let (mut ahead, counts) = counting(1);
        pool(4).install(|| {
            ahead.foresee(&[0, 50, 99, 100], 1000);
            [99, 50, 0, 7, 50, 99].into_iter().for_each(|index| assert_eq!(ahead.get(index), index));
        });
        let read = (0..100).flat_map(|index| vec![index; counts[index].load(Ordering::SeqCst)]);
        assert_eq!(Vec::from_iter(read), [0, 7, 50, 99]);
    }
}
