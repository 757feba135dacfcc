//! Opening an `.i3d` file, within the memory that there is.

use std::fs::File;
use std::path::Path;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::Decoder;
use crate::error::{Context, Result};
use crate::io::explain;

/// Opens the `.i3d` file at a path, which an error then names. It must fit in `memory`, or else in the machine's.
pub fn open_decoder(path: &Path, memory: Option<u64>) -> Result<Decoder<File>> {
    let file = File::open(path).at(path.display())?;
    Decoder::within(file, memory.unwrap_or_else(installed_memory))
        .at(path.display())
        .map_err(|error| explain(path, error))
}

/// What is left of some memory for the codec, beside a reader or a writer that holds so many bytes. It is at least half.
pub(super) fn memory_beside(held: u64, memory: u64) -> u64 {
    /// So much is part of what every plan leaves for the process itself.
    const ALLOWED: u64 = 16 << 20;
    memory - held.saturating_sub(ALLOWED).min(memory / 2)
}

/// The machine's memory and swap, in bytes. No limit where the system does not say.
pub fn installed_memory() -> u64 {
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(MemoryRefreshKind::everything()));
    Some(system.total_memory() + system.total_swap()).filter(|&total| total > 0).unwrap_or(u64::MAX)
}
