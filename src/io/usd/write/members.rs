//! The attributes of a new prim. Each is a formula over the scene's properties, with a sample wherever one changes.

use std::collections::{BTreeMap, BTreeSet};

use super::timeline::{Animation, Input, Run, properties_of};
use crate::error::{Context, Result};
use crate::io::exchange::Frames;
use crate::io::usd::binary::Heap;
use crate::io::usd::column::{self, Shared};
use crate::io::usd::layer::{DEFAULT, Datum, Fields, Member, SAMPLES};
use crate::io::usd::types::{Scalar, Type, Typed};
use crate::scene::{Frame, Scene, Value};

/// What an attribute is in one frame.
pub enum Outcome {
    Value(Value),
    Absent,
    /// It has values, but not as many as the geometry needs.
    Misfit,
}

impl Outcome {
    pub fn has_elements(&self) -> bool {
        matches!(self, Self::Value(value) if !value.bytes().is_empty())
    }

    /// Nothing stands for a block.
    pub fn typed(&self, ty: Type) -> Result<Option<Typed>> {
        if let Self::Value(value) = self { Typed::new(ty, value).map(Some) } else { Ok(None) }
    }
}

type Evaluate = dyn Fn(&Frame) -> Result<Outcome> + Send + Sync;

pub struct Formula {
    /// All that it looks at. Messages name the first.
    pub inputs: Vec<Input>,
    pub evaluate: Box<Evaluate>,
}

impl Formula {
    /// One that always has a value.
    pub fn total(inputs: Vec<Input>, value: impl Fn(&Frame) -> Value + Send + Sync + 'static) -> Self {
        Self { inputs, evaluate: Box::new(move |frame| Ok(Outcome::Value(value(frame)))) }
    }

    fn subject(&self) -> usize {
        self.inputs[0].property()
    }
}

/// Where the numbers of the attributes go.
pub enum Numbers<'a> {
    Now(&'a mut Heap),
    /// They are left for whoever reads the layer, as a formula's index and a frame's.
    Later {
        formulas: &'a mut Vec<Formula>,
        pending: &'a mut dyn FnMut(Type, [usize; 2]) -> Datum,
    },
}

/// An attribute that waits for its values.
struct Waiting {
    /// Its index among the prim's members.
    member: usize,
    ty: Type,
    formula: Formula,
    runs: Vec<Run>,
    /// One for each run.
    data: Vec<Datum>,
}

/// Gathers the attributes of one prim after another.
pub struct Members<'a> {
    scene: &'a Scene,
    pub animation: Animation<'a>,
    numbers: Numbers<'a>,
    shared_times: Shared<f64>,
    list: Vec<Member>,
    waiting: Vec<Waiting>,
    /// The properties that were seen not to fit their geometry in some frame.
    pub misfits: BTreeSet<usize>,
}

impl<'a> Members<'a> {
    pub fn new(scene: &'a Scene, animation: Animation<'a>, numbers: Numbers<'a>) -> Self {
        let shared_times = Shared::default();
        Self {
            scene,
            animation,
            numbers,
            shared_times,
            list: Vec::new(),
            waiting: Vec::new(),
            misfits: BTreeSet::new(),
        }
    }

    /// Whether a formula passes a test in any frame. The test may look at lengths, but not at lossy numbers.
    pub fn any(&mut self, formula: &Formula, test: impl Fn(&Outcome) -> bool) -> Result<bool> {
        let mut failure = None;
        let passes =
            self.animation.any(&properties_of(&formula.inputs), &mut |frame| match (formula.evaluate)(frame) {
                Ok(outcome) => {
                    self.misfits.extend(matches!(outcome, Outcome::Misfit).then(|| formula.subject()));
                    test(&outcome)
                }
                Err(error) => failure.replace(error).is_none(),
            })?;
        failure.map_or(Ok(passes), |error| Err(error).at(self.scene.describe(formula.subject())))
    }

    pub fn add(&mut self, name: &str, type_name: &str, formula: Formula) -> &mut Fields {
        let ty = Type::parse(type_name).expect("the type is in the table");
        let runs = self.animation.timeline.runs(&formula.inputs);
        self.waiting.push(Waiting { member: self.list.len(), ty, formula, runs, data: Vec::new() });
        self.declare(name, type_name)
    }

    pub fn token(&mut self, name: &str, token: &str) {
        self.declare(name, "token").insert(DEFAULT.into(), Datum::token(token));
    }

    pub fn uniform(&mut self, name: &str, token: &str) {
        self.uniform_of_type(name, "token", Datum::token(token));
    }

    pub fn uniform_of_type(&mut self, name: &str, type_name: &str, datum: Datum) {
        let fields = [(DEFAULT.into(), datum), ("variability".into(), Datum::token("uniform"))];
        self.declare(name, type_name).extend(fields);
    }

    fn declare(&mut self, name: &str, type_name: &str) -> &mut Fields {
        let fields = [("typeName".into(), Datum::token(type_name))];
        let index = self.list.len();
        self.list.push(Member { name: name.into(), is_relationship: false, fields: fields.into() });
        &mut self.list[index].fields
    }

    /// The members that have been added since the last call, with their values.
    pub fn take(&mut self) -> Result<Vec<Member>> {
        let mut all = std::mem::take(&mut self.waiting);
        // Text goes into the file's tables, so it cannot wait.
        let is_later = matches!(self.numbers, Numbers::Later { .. });
        self.evaluate(all.iter_mut().filter(|it| !is_later || it.ty.scalar() == Scalar::Text).collect())?;
        for Waiting { member, ty, formula, runs, mut data } in all {
            if let Numbers::Later { formulas, pending } = &mut self.numbers
                && data.is_empty()
            {
                data.extend(runs.iter().map(|&[first, _]| pending(ty, [formulas.len(), first as usize])));
                formulas.push(formula);
            }
            let (field, datum) = self.field(&runs, data);
            self.list[member].fields.insert(field.into(), datum);
        }
        Ok(std::mem::take(&mut self.list))
    }

    /// Goes through the frames once for all of them.
    fn evaluate(&mut self, mut all: Vec<&mut Waiting>) -> Result<()> {
        let mut due = BTreeMap::<u32, Vec<usize>>::new();
        for (number, waiting) in all.iter().enumerate() {
            waiting.runs.iter().for_each(|&[first, _]| due.entry(first).or_default().push(number));
        }
        for (index, numbers) in due {
            let properties = properties_of(numbers.iter().flat_map(|&number| &all[number].formula.inputs));
            let frame = self.animation.reader.read(index as usize, &properties)?;
            for number in numbers {
                let Waiting { ty, formula, data, .. } = &mut *all[number];
                let datum = (formula.evaluate)(frame).and_then(|outcome| {
                    self.misfits.extend(matches!(outcome, Outcome::Misfit).then(|| formula.subject()));
                    Ok(match (outcome.typed(*ty)?, &mut self.numbers) {
                        (None, _) => Datum::Block,
                        (Some(typed), Numbers::Now(heap)) if ty.scalar() != Scalar::Text => {
                            Datum::Stored(heap.put(&typed)?)
                        }
                        (Some(typed), _) => Datum::Typed(typed),
                    })
                });
                data.push(datum.or_else(|error| Err(error).at(self.scene.describe(formula.subject())))?);
            }
        }
        Ok(())
    }

    /// What never changes becomes a default.
    fn field(&mut self, runs: &[Run], data: Vec<Datum>) -> (&'static str, Datum) {
        if let [only] = &data[..] {
            return (DEFAULT, only.clone());
        }
        let times = &self.animation.timeline.times;
        let mut samples = Vec::with_capacity(runs.len());
        for (&[first, last], datum) in runs.iter().zip(data) {
            // The two ends of a run say that it holds.
            if first < last {
                samples.push((times[first as usize], datum.clone()));
            }
            samples.push((times[last as usize], datum));
        }
        (SAMPLES, column::pack(samples, &mut self.shared_times))
    }
}
