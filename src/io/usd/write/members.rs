//! Gathers the attributes of a new prim frame by frame, with their numbers on the heap.

use crate::error::Result;
use crate::io::usd::binary::Heap;
use crate::io::usd::column::{self, Shared};
use crate::io::usd::layer::{DEFAULT, Datum, Fields, Member, SAMPLES};
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::scene::Value;

/// One attribute's value in each frame.
pub struct Track {
    name: String,
    type_name: String,
    ty: Type,
    /// Each value, with the first and the last frame in a row that it was given in.
    runs: Vec<([usize; 2], Datum)>,
    latest: Option<Value>,
    /// Whether any of its values has an element.
    pub has_elements: bool,
}

impl Track {
    pub fn new(name: &str, type_name: &str) -> Self {
        let ty = Type::parse(type_name).expect("the type is in the table");
        let runs = Vec::new();
        Self { name: name.into(), type_name: type_name.into(), ty, runs, latest: None, has_elements: false }
    }

    /// Gives it a value in a frame, or else blocks it.
    pub fn set(&mut self, frame: usize, value: Option<Value>, heap: &mut Heap) -> Result<()> {
        let is_repeat = match (&self.latest, &value) {
            (Some(latest), Some(value)) => latest.is_same(value),
            (latest, value) => latest.is_none() && value.is_none() && !self.runs.is_empty(),
        };
        if is_repeat {
            self.hold(frame);
            return Ok(());
        }
        let datum = match value.as_ref().map(|value| Typed::new(self.ty, value)).transpose()? {
            None => Datum::Block,
            Some(text) if self.ty.scalar() == Scalar::Text => Datum::Typed(text),
            Some(numbers) => Datum::Stored(heap.put(&numbers)?),
        };
        self.runs.push(([frame; 2], datum));
        self.has_elements |= value.as_ref().is_some_and(|value| !value.bytes().is_empty());
        self.latest = value;
        Ok(())
    }

    /// Gives it its latest value again.
    pub fn hold(&mut self, frame: usize) {
        if let Some(([_, last], _)) = self.runs.last_mut() {
            *last = frame;
        }
    }
}

pub struct Members<'a> {
    pub times: &'a [f64],
    pub shared_times: &'a mut Shared<f64>,
    pub list: &'a mut Vec<Member>,
}

impl Members<'_> {
    /// What never changes becomes a default.
    pub fn add_track(&mut self, Track { name, type_name, runs, .. }: Track) -> &mut Fields {
        if let [(_, only)] = &runs[..] {
            return self.add(&name, &type_name, DEFAULT, only.clone());
        }
        let mut samples = Vec::with_capacity(runs.len());
        for ([first, last], datum) in runs {
            // The two ends of a run say that it holds.
            if first < last {
                samples.push((self.times[first], datum.clone()));
            }
            samples.push((self.times[last], datum));
        }
        let samples = column::pack(samples, self.shared_times);
        self.add(&name, &type_name, SAMPLES, samples)
    }

    pub fn token(&mut self, name: &str, token: &str) {
        self.add(name, "token", DEFAULT, Datum::token(token));
    }

    pub fn uniform(&mut self, name: &str, token: &str) {
        self.uniform_of_type(name, "token", Datum::token(token));
    }

    pub fn uniform_of_type(&mut self, name: &str, ty: &str, datum: Datum) {
        self.add(name, ty, DEFAULT, datum).insert("variability".into(), Datum::token("uniform"));
    }

    fn add(&mut self, name: &str, ty: &str, field: &str, datum: Datum) -> &mut Fields {
        let fields = [("typeName".into(), Datum::token(ty)), (field.into(), datum)];
        let index = self.list.len();
        self.list.push(Member { name: name.into(), is_relationship: false, fields: fields.into() });
        &mut self.list[index].fields
    }
}
