//! Reads a text a few lines at a time. What stays in memory is its outline and its small values.

use std::cell::Cell;
use std::io::{BufRead, BufReader, Read};

use super::header;
use super::lift::Lifter;
use super::outline::Outline;
use super::scan::Scanner;
use crate::error::{Context, ErrorKind, Result, ensure};
use crate::io::paged::Paged;
use crate::io::usd::binary::Heap;

/// The least bytes that are read at a time.
const CHUNK: usize = 1 << 20;

/// Some whole lines of a text.
struct Window<R> {
    rest: R,
    bytes: Vec<u8>,
    is_last: bool,
}

impl<R: BufRead> Window<R> {
    /// Drops the first bytes, and at least doubles what is left, so that no text is scanned many times over.
    fn advance(&mut self, done: usize) -> Result<()> {
        self.bytes.drain(..done);
        let wanted = self.bytes.len().max(CHUNK);
        self.rest.by_ref().take(wanted as u64).read_to_end(&mut self.bytes)?;
        self.rest.read_until(b'\n', &mut self.bytes)?;
        self.is_last = self.rest.fill_buf()?.is_empty();
        Ok(())
    }
}

/// The samples' numbers go to the heap, if there is one.
pub fn read(file: &Paged, mut heap: Option<&mut Heap>) -> Result<Outline> {
    let mut window =
        Window { rest: BufReader::with_capacity(1 << 16, file.stream()), bytes: Vec::new(), is_last: false };
    window.advance(0)?;
    let mut outline = Outline::new();
    // The first byte that no step has taken, and the number of its line.
    let mut done = window.bytes.len() - header::check(&window.bytes)?.len();
    let mut line = 1;
    loop {
        let saw_end = Cell::new(false);
        let mut text = Scanner { text: &window.bytes, at: done, saw_end: &saw_end };
        let Some(byte) = text.peek() else {
            if window.is_last {
                line += text.breaks_since(done);
                break;
            }
            window.advance(std::mem::take(&mut done))?;
            continue;
        };
        let mark = outline.mark();
        let blank_lines = text.breaks_since(done);
        outline.add_lines(blank_lines);
        let start = text.at;
        let mut lifter = Lifter { text, outline: &mut outline };
        let outcome = lifter.step(byte);
        let text = lifter.text;
        // A step that came to the end of the window may go otherwise with more text.
        let is_cut = saw_end.get() || outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Truncated);
        if is_cut && !window.is_last {
            outline.go_back(mark);
            window.advance(std::mem::take(&mut done))?;
            continue;
        }
        let own_lines = text.breaks_since(start);
        line += blank_lines + own_lines;
        outcome.at(format_args!("line {line}"))?;
        outline.end_step(own_lines, heap.as_deref_mut())?;
        done = text.at;
    }
    ensure!(outline.is_closed(), Truncated, "the file ends at line {line}, inside a prim");
    Ok(outline)
}
