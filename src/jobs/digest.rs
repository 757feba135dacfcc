//! A digest of every byte of a source, made on threads of its own while the source is coded.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use twox_hash::XxHash3_64;

use crate::error::{Context, Result, ensure};
use crate::format::bytes::Put;
use crate::io::Input;

/// Each run of so many bytes of a file is hashed apart, so that threads can share one file.
const BLOCK: u64 = 16 << 20;
/// One read. It stays in a core's cache until it is hashed.
const BUFFER: usize = 256 << 10;
/// A thread hashes gigabytes a second, so more would only make a disk seek.
const THREADS: usize = 4;

/// It holds no path and no date, so that a copy of a source on another machine is the same source.
pub struct Digest {
    /// The objects' names and the frame numbers, which may come from the names of files.
    names: Vec<u8>,
    files: Vec<PathBuf>,
    threads: usize,
    is_called_off: AtomicBool,
    value: OnceLock<Result<u64>>,
}

impl Digest {
    /// Reads nothing yet.
    pub fn new(Input { source, files }: &Input) -> Self {
        let mut names = Vec::new();
        names.blob(&source.scene().native);
        source.scene().objects.iter().for_each(|object| names.blob(object.name.as_bytes()));
        source.times().iter().for_each(|&time| names.float(time));
        let threads = rayon::current_num_threads().min(THREADS);
        Self { names, files: files.clone(), threads, is_called_off: AtomicBool::new(false), value: OnceLock::new() }
    }

    /// Reads the files, or waits for the thread that is doing so.
    pub fn get(&self) -> Result<u64> {
        self.value.get_or_init(|| self.compute()).clone()
    }

    /// Reads the files while `work` runs. What is still unread when that returns is left.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            if self.threads > 1 && self.value.get().is_none() {
                // If the thread does not start, `get` does the reading.
                _ = std::thread::Builder::new().spawn_scoped(scope, || self.get());
            }
            let result = work();
            self.is_called_off.store(true, Ordering::Relaxed);
            result
        })
    }

    fn compute(&self) -> Result<u64> {
        let mut hasher = XxHash3_64::new();
        hasher.write(&self.names);
        let mut blocks = Vec::new();
        for file in &self.files {
            let length = file.metadata().at(file.display())?.len();
            hasher.write(&length.to_le_bytes());
            blocks.extend((0..length.div_ceil(BLOCK)).map(|block| (file, block * BLOCK)));
        }

        // These threads wait for the disk, so they are none of the pool's.
        let hashes = vec![OnceLock::new(); blocks.len()];
        let next = AtomicUsize::new(0);
        let lane = || {
            let mut buffer = vec![0; BUFFER];
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for number in numbers.take_while(|&number| number < blocks.len()) {
                let (file, start) = blocks[number];
                hashes[number].get_or_init(|| self.hash_block(file, start, &mut buffer).at(file.display()));
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..self.threads.min(blocks.len()) {
                _ = std::thread::Builder::new().spawn_scoped(scope, lane);
            }
            lane();
        });
        for hash in hashes.into_iter().filter_map(OnceLock::into_inner) {
            hasher.write(&hash?.to_le_bytes());
        }
        Ok(hasher.finish())
    }

    fn hash_block(&self, path: &Path, start: u64, buffer: &mut [u8]) -> Result<u64> {
        ensure!(!self.is_called_off.load(Ordering::Relaxed), Io, "interrupted");
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(start))?;
        let mut block = file.take(BLOCK);
        let mut hasher = XxHash3_64::new();
        loop {
            match block.read(buffer) {
                Ok(0) => return Ok(hasher.finish()),
                Ok(count) => hasher.write(&buffer[..count]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
}
