//! The tightest limit on memory that a file opens within.

use std::io::Cursor;

use i3d_gpu::Decoder;

/// The lowest limit up to `most` that a decoder accepts. With it the decoder is lean, if that saves anything.
pub fn least_memory(file: &[u8], most: u64) -> u64 {
    let mut refused = 0;
    let mut accepted = most;
    while refused + 1 < accepted {
        let middle = refused.midpoint(accepted);
        match Decoder::within(Cursor::new(file), middle) {
            Ok(_) => accepted = middle,
            Err(_) => refused = middle,
        }
    }
    accepted
}
