//! The thread that prepares segments.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::chunks::Chunks;
use crate::error::{ErrorKind, Result};

pub struct Worker {
    /// A pool of its own keeps the parallel steps of a segment off the application's other cores.
    pool: ThreadPool,
    chunks: Arc<dyn Chunks + Send + Sync>,
    /// After the pool, whose end lets the thread finish.
    _thread: Joined,
}

/// Waits for a thread when dropped, so that no read of the file outlasts its decoder.
struct Joined(Option<JoinHandle<()>>);

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.take().map(JoinHandle::join);
    }
}

impl Worker {
    pub fn start(chunks: Arc<dyn Chunks + Send + Sync>) -> Result<Self> {
        let mut handle = None;
        // A job that panics leaves its slot empty, and the caller then meets the panic on its own thread.
        let pool = ThreadPoolBuilder::new().num_threads(1).panic_handler(drop).spawn_handler(|own| {
            handle = Some(thread::Builder::new().name("i3d-prepare".into()).spawn(|| own.run())?);
            Ok(())
        });
        let pool = pool.build().map_err(|error| ErrorKind::Io.because(format_args!("no thread starts: {error}")))?;
        Ok(Self { pool, chunks, _thread: Joined(handle) })
    }

    pub fn spawn(&self, job: impl FnOnce(&dyn Chunks) + Send + 'static) {
        let chunks = Arc::clone(&self.chunks);
        self.pool.spawn(move || job(&*chunks));
    }
}
