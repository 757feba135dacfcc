//! Adds attributes to a new prim, from their value in each frame.

use crate::error::Result;
use crate::io::usd::layer::{DEFAULT, Datum, Fields, Member, SAMPLES};
use crate::io::usd::types::{Type, Typed};
use crate::scene::Value;

pub struct Members<'a> {
    pub times: &'a [f64],
    pub list: &'a mut Vec<Member>,
}

impl Members<'_> {
    /// It is blocked in a frame without a value.
    pub fn array(&mut self, name: &str, ty: &str, values: impl Iterator<Item = Option<Value>>) -> Result<&mut Fields> {
        let parsed = Type::parse(ty).expect("the type is in the table");
        let datum =
            |value: Option<Value>| value.map_or(Ok(Datum::Block), |it| Typed::new(parsed, &it).map(Datum::Typed));
        Ok(self.animated(name, ty, values.map(datum).collect::<Result<_>>()?))
    }

    /// An array that is left out if it is empty in every frame.
    pub fn unless_empty(&mut self, name: &str, ty: &str, values: impl Iterator<Item = Value>) -> Result<()> {
        let values: Vec<Value> = values.collect();
        if values.iter().any(|value| !value.bytes().is_empty()) {
            self.array(name, ty, values.into_iter().map(Some))?;
        }
        Ok(())
    }

    /// What never changes becomes a default.
    pub fn animated(&mut self, name: &str, ty: &str, data: Vec<Datum>) -> &mut Fields {
        if data.iter().all(|datum| *datum == data[0]) {
            return self.add(name, ty, DEFAULT, data[0].clone());
        }
        // The two ends of a run say that it holds.
        let is_needed = |&at: &usize| at == 0 || data[at - 1] != data[at] || data.get(at + 1) != Some(&data[at]);
        let samples = (0..data.len()).filter(is_needed).map(|at| (self.times[at], data[at].clone()));
        self.add(name, ty, SAMPLES, Datum::Samples(samples.collect()))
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
