//! A text without its values, and those values, as they grow step by step. The latest step can be taken back.

use crate::error::Result;
use crate::io::usd::binary::{Heap, Stored};
use crate::io::usd::column::{self, Shared};
use crate::io::usd::layer::Datum;
use crate::io::usd::types::Type;

/// What the steps so far have made of a text.
#[derive(Default)]
pub struct Outline {
    pub text: String,
    /// Each field's name and value.
    pub lifted: Vec<(String, Datum)>,
    pub parentheses: usize,
    pub braces: usize,
    /// Each sample is a step of its own, so that the text of only a few is in memory.
    pub open: Option<OpenSamples>,
    /// What the current step adds to those. A step may be taken back, so it does not change them itself.
    pub progress: Option<Progress>,
    times: Shared<f64>,
}

/// The samples of an attribute whose closing brace is still to come.
pub struct OpenSamples {
    pub name: String,
    pub ty: Type,
    /// Their place among the lifted fields.
    field: usize,
    samples: Vec<(f64, Datum)>,
    /// The last of them, as it was parsed.
    latest: Option<Datum>,
}

impl OpenSamples {
    pub fn new(name: &str, ty: Type, field: usize) -> Self {
        Self { name: name.into(), ty, field, samples: Vec::new(), latest: None }
    }

    fn push(&mut self, time: f64, parsed: Datum, heap: Option<&mut Heap>) -> Result<()> {
        let datum = match (&parsed, heap, self.samples.last()) {
            // A repeat shares the memory of the sample before it.
            (_, _, Some((_, last))) if self.latest.as_ref() == Some(&parsed) => last.clone(),
            (Datum::Typed(typed), Some(heap), _) if Stored::suits(typed.ty, typed.len()) => {
                Datum::Stored(heap.put(typed)?)
            }
            _ => parsed.clone(),
        };
        self.samples.push((time, datum));
        self.latest = Some(parsed);
        Ok(())
    }
}

pub enum Progress {
    Open(OpenSamples),
    Sample(f64, Datum),
    Close,
}

/// An outline as it was before a step.
pub struct Mark {
    text: usize,
    lifted: usize,
    parentheses: usize,
    braces: usize,
}

impl Outline {
    pub fn new() -> Self {
        Self { text: "#usda 1.0".into(), ..Self::default() }
    }

    pub fn is_closed(&self) -> bool {
        self.braces + self.parentheses == 0 && self.open.is_none()
    }

    pub fn mark(&self) -> Mark {
        Mark { text: self.text.len(), lifted: self.lifted.len(), parentheses: self.parentheses, braces: self.braces }
    }

    pub fn go_back(&mut self, mark: Mark) {
        self.text.truncate(mark.text);
        self.lifted.truncate(mark.lifted);
        self.parentheses = mark.parentheses;
        self.braces = mark.braces;
        self.progress = None;
    }

    pub fn add_lines(&mut self, count: usize) {
        self.text.extend(std::iter::repeat_n('\n', count));
    }

    /// Makes a step final, which took so many lines. Numbers go to the heap, if there is one.
    pub fn end_step(&mut self, lines: usize, heap: Option<&mut Heap>) -> Result<()> {
        match (self.progress.take(), &mut self.open) {
            (Some(Progress::Open(open)), _) => self.open = Some(open),
            (Some(Progress::Sample(time, datum)), Some(open)) => open.push(time, datum, heap)?,
            (Some(Progress::Close), open) => {
                if let Some(OpenSamples { field, samples, .. }) = open.take() {
                    self.lifted[field].1 = column::pack(samples, &mut self.times);
                }
            }
            _ => self.text.push(' '),
        }
        self.add_lines(lines);
        Ok(())
    }
}
