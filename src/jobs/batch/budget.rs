//! The memory that the clips in work share.

use std::sync::{Condvar, Mutex, PoisonError};

pub struct Budget {
    total: u64,
    used: Mutex<u64>,
    freed: Condvar,
}

/// Bytes of a budget, until it is dropped.
pub struct Share<'a>(&'a Budget, u64);

impl Budget {
    pub fn new(total: u64) -> Self {
        Self { total, used: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until there is room. A share that is larger than the whole waits until it is alone.
    pub fn take(&self, bytes: u64) -> Share<'_> {
        let (bytes, used) = (bytes.min(self.total), self.used.lock().unwrap_or_else(PoisonError::into_inner));
        let is_full = |used: &mut u64| bytes > self.total - *used;
        *self.freed.wait_while(used, is_full).unwrap_or_else(PoisonError::into_inner) += bytes;
        Share(self, bytes)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.0.used.lock().unwrap_or_else(PoisonError::into_inner) -= self.1;
        self.0.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering};

    use super::*;

    #[test]
    fn shares_in_use_never_pass_the_total() {
        let (budget, held) = (Budget::new(10), AtomicU64::new(0));
        let hold = |bytes: u64| {
            let _share = budget.take(bytes);
            let others = held.fetch_add(bytes, Ordering::SeqCst);
            assert!(others == 0 || others + bytes <= 10, "{bytes} beside {others}");
            std::thread::yield_now();
            held.fetch_sub(bytes, Ordering::SeqCst);
        };
        std::thread::scope(|scope| {
            [3, 4, 6, 25].map(|bytes| drop(scope.spawn(move || (0..500).for_each(|_| hold(bytes)))))
        });
        drop([budget.take(4), budget.take(6)]);
    }
}
