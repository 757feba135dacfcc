//! Running a job without the GIL, in a way that Ctrl+C stops and that survives a fork.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use i3d_gpu::cli::Settings;
use i3d_gpu::jobs::{Accelerator, AdapterChoice, Progress, batch};
use i3d_gpu::{ErrorKind, Result};
use pyo3::exceptions::PyRuntimeWarning;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::exception;

/// How often Python gets to run its signal handlers.
const POLL: Duration = Duration::from_millis(50);

/// Things that last as long as the process. A forked child has none of their threads, so it makes its own.
type Kept<K, V> = LazyLock<Mutex<HashMap<(u32, K), Arc<V>>>>;

static POOLS: Kept<usize, ThreadPool> = LazyLock::new(Mutex::default);
static ACCELERATORS: Kept<(AdapterChoice, bool), Accelerator> = LazyLock::new(Mutex::default);

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It takes the GIL, so that no fork happens while the map is locked.
fn keep<K: Hash + Eq, V>(_: Python, all: &Kept<K, V>, key: K, make: impl FnOnce() -> Result<V>) -> PyResult<Arc<V>> {
    let (mut all, key) = (lock(all), (std::process::id(), key));
    let value = all.get(&key).cloned().map_or_else(|| make().map(Arc::new), Ok).map_err(exception)?;
    Ok(Arc::clone(all.entry(key).or_insert(value)))
}

/// The threads that a call works on.
pub enum Threads {
    /// Rayon's global pool. A job stays outside it, so it can read on while the pool codes, and code objects side by side.
    Global,
    /// A job runs within this one, since only that keeps its work off the global pool.
    Own(Arc<ThreadPool>),
}

impl Threads {
    /// So many, or one for each core.
    pub fn new(py: Python, count: Option<usize>) -> PyResult<Self> {
        /// The process that has the global pool's threads. A forked child has none of them.
        static OWNER: OnceLock<Option<u32>> = OnceLock::new();
        let count = count.unwrap_or(0);
        let builder = || ThreadPoolBuilder::new().num_threads(count).stack_size(batch::STACK);
        let start = || builder().build_global().ok().map(|()| std::process::id());
        if count == 0 && *OWNER.get_or_init(start) == Some(std::process::id()) {
            return Ok(Self::Global);
        }
        keep(py, &POOLS, count, || builder().build().map_err(|error| ErrorKind::Io.because(error))).map(Self::Own)
    }

    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self {
            Self::Global => work(),
            Self::Own(pool) => pool.install(work),
        }
    }
}

/// The options of `compress`, and the device that all calls with that adapter share.
pub fn settings(py: Python, words: Vec<String>) -> PyResult<(i3d_gpu::jobs::compress::Request, Arc<Accelerator>)> {
    let (request, adapter, is_strict) = Settings::from_words(words).map_err(exception)?.into_parts();
    Ok((request, keep(py, &ACCELERATORS, (adapter.clone(), is_strict), || Ok(Accelerator::new(adapter, is_strict)))?))
}

#[derive(Default)]
struct Listener {
    is_stopped: AtomicBool,
    warnings: Mutex<Vec<String>>,
    /// The share of the work that is done.
    done: Mutex<f64>,
}

impl Progress for Listener {
    fn advance(&self, done: usize, total: usize) -> Result<()> {
        *lock(&self.done) = done as f64 / total as f64;
        if self.is_stopped.load(Ordering::Relaxed) { Err(ErrorKind::Io.because("interrupted")) } else { Ok(()) }
    }

    fn warn(&self, message: &str) {
        lock(&self.warnings).push(message.into());
    }
}

/// Runs a job on another thread, while this thread watches for signals.
pub fn run<T: Send>(
    py: Python,
    threads: Option<usize>,
    job: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> PyResult<T> {
    run_watched(py, threads, None, job)
}

/// The same, and calls `progress` on this thread now and then. An exception from that stops the job too.
pub fn run_watched<T: Send>(
    py: Python,
    threads: Option<usize>,
    progress: Option<&Py<PyAny>>,
    job: impl FnOnce(&dyn Progress) -> Result<T> + Send,
) -> PyResult<T> {
    let threads = Threads::new(py, threads)?;
    let listener = Listener::default();
    let watch = |scope_ended: mpsc::Receiver<()>| {
        while scope_ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            let done = *lock(&listener.done);
            let tell = |py: Python| progress.map_or(Ok(()), |progress| progress.call1(py, (done,)).map(drop));
            Python::attach(|py| py.check_signals().and_then(|()| tell(py)))
                .inspect_err(|_| listener.is_stopped.store(true, Ordering::Relaxed))?;
        }
        PyResult::Ok(())
    };
    let result = py.detach(|| {
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            let worker = std::thread::Builder::new().stack_size(batch::STACK).spawn_scoped(scope, || {
                let _dropped_at_the_end = sender;
                threads.install(|| job(&listener))
            })?;
            let watched = watch(receiver);
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            watched.map(|()| result)
        })
    })?;
    for message in lock(&listener.warnings).drain(..) {
        // The caller of our Python function is two frames up.
        py.import("warnings")?.call_method1("warn", (message, py.get_type::<PyRuntimeWarning>(), 2))?;
    }
    result.map_err(exception)
}
