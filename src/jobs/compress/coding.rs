//! From an open source to a file's bytes: its tolerances, then its frames through an encoder.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use super::{Report, Request, fit, foresight, velocities};
use crate::Recipe;
use crate::encode::foresight::Foresight;
use crate::encode::rounding::Rounding;
use crate::encode::{Effort, Encoder, Options, Outcome, Preset, Surroundings};
use crate::error::{Context, Result, ensure};
use crate::io::{self, REST_POSITIONS};
use crate::jobs::errors::Stated;
use crate::jobs::parts::{self, Part};
use crate::jobs::precision::{self, Narrowed};
use crate::jobs::survey::{Survey, surveyed, typical_frame};
use crate::jobs::tally::{Tally, vertex_count};
use crate::jobs::{Accelerator, ErrorReport, Progress, Tolerance, tolerance, transforms};
use crate::math::rounding::{farthest_apart, widen_all};
use crate::scene::view::Excerpt;
use crate::scene::{Frame, Kind, POSITIONS, Scene, Sink, Source, Sweep, Timing, Value};

/// A source gets one part in so many of the memory for the frames that it reads ahead.
const READING: u64 = 16;
/// The first frame stands for a base mesh whose numbers lie within this share of the tolerance of its own.
const SAME_REST: f64 = 0.01;

type LateRecipe<'a> = Option<&'a dyn Fn() -> Result<Recipe>>;

pub struct Task<'a> {
    /// What messages call the source.
    pub name: &'a str,
    /// What they call the source together with its output.
    pub place: &'a str,
    /// It is asked for once the frames are coded, since its digest takes as long as reading the source.
    pub recipe: LateRecipe<'a>,
    pub request: &'a Request,
    pub accelerator: &'a Accelerator,
    pub progress: &'a dyn Progress,
}

/// What any frames of one source are coded with, so that all its parts agree.
struct Plan<'a> {
    place: &'a str,
    scene: Scene,
    /// By lossy property, and by any other that is rounded within one.
    tolerances: BTreeMap<usize, f64>,
    /// The vertex attributes that are kept exactly, ascending.
    exact: Vec<usize>,
    /// The base mesh's positions, if the first frame stands for them.
    implied: Option<usize>,
    foresight: Foresight,
    options: Options,
}

/// What holds for a source whatever its tolerances.
struct Surveyed<'a> {
    source: Narrowed<'a>,
    scene: Scene,
    survey: Survey,
    options: Options,
}

impl<'a> Task<'a> {
    /// The report lacks what only files have, and the time.
    pub fn run(self, source: &mut (dyn Source + Send), output: &mut dyn Write) -> Result<Report> {
        let Request { tolerances, size, options, .. } = self.request;
        let is_free = options.preset.is_none() && !tolerances.iter().any(Tolerance::is_for_all_positions);
        ensure!(
            is_free || size.is_none(),
            BadArgument,
            "a size takes the place of a preset or a tolerance without a name"
        );
        let first_needed = Vec::from_iter(surveyed(source.times().len()));
        source.foresee(&first_needed, options.memory / READING);
        let mut surveyed = self.survey(Narrowed::new(source))?;
        let Some(size) = *size else {
            return self.attempt(&mut surveyed, tolerances, options.effort, output, self.progress);
        };
        let mut attempt = |percent: f64, effort: Effort, output: &mut dyn Write, progress: &dyn Progress| {
            let tolerances = [&[Tolerance::percent(percent)], &tolerances[..]].concat();
            self.attempt(&mut surveyed, &tolerances, effort, output, progress)
        };
        fit::run(size, options.effort, self.name, &mut attempt, self.progress, output)
    }

    fn attempt(
        &self,
        surveyed: &mut Surveyed,
        tolerances: &[Tolerance],
        effort: Effort,
        output: &mut dyn Write,
        progress: &dyn Progress,
    ) -> Result<Report> {
        let mut plan = self.plan(surveyed, tolerances, effort)?;
        let Surveyed { source, survey, .. } = surveyed;
        let &Self { name, recipe, request, .. } = self;
        let Part { mut source, own, bridge } = Part::new(source, request.frames).at(name)?;
        let is_bounded = request.options.preset != Some(Preset::Paper);
        plan.implied = plan.implied_rest(&mut source, own.start)?.filter(|_| is_bounded);

        // A fault in frames that were not asked for only leaves a gap, which joining names.
        let mut bytes = Vec::new();
        let has_bridge =
            !bridge.is_empty() && plan.code(&mut source, bridge, Default::default(), None, &mut bytes, &()).is_ok();
        let known = Surroundings { bridge: has_bridge.then_some(bytes), ..Default::default() };
        let (outcome, tally) = plan.code(&mut source, own, known, recipe, output, progress)?;
        outcome.fallback.iter().for_each(|reason| warn_of_cpu(progress, reason));

        let Plan { scene, tolerances, .. } = &plan;
        // A scene of cameras or transforms is sound, but an empty mesh is a failed export.
        let has_vertices = tally.vertices > 0 || survey.sights.iter().flatten().any(|sight| sight.travel.is_some());
        ensure!(has_vertices || !io::is_single_mesh(scene), BadArgument, "{name}: no frame has any vertices");

        let stated = Stated::new(scene);
        let error = |(&property, &tolerance): (&usize, &f64)| {
            let bound = (is_bounded || scene.properties[property].kind != Kind::Vertex).then_some(tolerance);
            ErrorReport::of_encoder(&stated, property, bound, &outcome.deviations[property])
        };
        let sampled = tolerances.iter().filter(|&(&property, _)| tally.sampled[property]);
        Ok(Report {
            input: name.into(),
            attempts: 1,
            frames: tally.frames,
            vertices: tally.vertices,
            raw_bytes: outcome.raw_bytes,
            bytes: outcome.bytes,
            ratio: outcome.raw_bytes as f64 / outcome.bytes as f64,
            bpvf: 8.0 * outcome.bytes as f64 / tally.samples as f64,
            errors: sampled
                .map(error)
                .chain(ErrorReport::of_transforms(scene, &transforms::deviations(scene, &outcome.deviations)))
                .collect(),
            check: format!("{:?}", outcome.check).to_lowercase(),
            adapter: outcome.adapters.join(", then "),
            notes: source.notes().into_iter().chain(tally.notes()).collect(),
            ..Report::default()
        })
    }

    /// All but the choice of a back end follows from the whole source, whichever frames are asked for.
    fn survey<'s>(&self, mut narrowed: Narrowed<'s>) -> Result<Surveyed<'s>> {
        let &Self { name, request, accelerator, .. } = self;
        let source = &mut narrowed;
        let mut scene = source.scene().clone();
        scene.fps = request.read.fps.or(scene.fps);
        scene.metres_per_unit = request.unit.map(|unit| unit.0).or(scene.metres_per_unit);

        // The device starts while the source is surveyed.
        let (frame, count) = typical_frame(source, request.frames);
        let work = vertex_count(&frame, &scene) as u64 * count as u64;
        let (backend, survey) = rayon::join(|| accelerator.backend(work), || Survey::new(source));
        let mut survey = survey.at(name)?;
        survey.add_floats(source, |property| request.tolerances.iter().any(|it| it.names(property))).at(name)?;
        // The paper's method knows no bound, and has none to share with the transforms.
        if request.options.preset != Some(Preset::Paper) {
            survey.add_carriers(source);
        }
        let (backend, refusal) = backend.at(name)?;
        refusal.iter().for_each(|reason| warn_of_cpu(self.progress, reason));
        let options = Options {
            backend,
            fallback: accelerator.may_fall_back(),
            smallest_device_job: accelerator.smallest_job(),
            ..request.options.clone()
        };
        Ok(Surveyed { source: narrowed, scene, survey, options })
    }

    fn plan(&self, surveyed: &mut Surveyed, asked: &[Tolerance], effort: Effort) -> Result<Plan<'a>> {
        let &Self { name, place, request, .. } = self;
        let Surveyed { source, scene, survey, options } = surveyed;
        let survey = &*survey;
        let mut scene = scene.clone();
        let is_bounded = request.options.preset != Some(Preset::Paper);
        let mut tolerances = tolerance::from_survey(survey, &mut scene, asked).at(name)?;
        let exact = make_exact(&mut scene, &mut tolerances);
        source.settle(&mut scene, &mut tolerances);
        let mut foresight =
            if is_bounded { foresight::foresee(source, &scene, survey, &tolerances) } else { Foresight::default() };
        if is_bounded {
            foresight.derived = velocities::derived(source, &scene, survey, &tolerances, &foresight);
        }
        if is_bounded && request.frames.is_none() {
            foresight.wrap = foresight::wrap(source, survey);
        }
        foresight.roundings =
            transforms::roundings(source, &scene, survey, |positions| tolerances[&positions]).at(name)?;
        for (&property, &tolerance) in tolerances.iter().filter(|&(&it, _)| !scene.properties[it].kind.is_lossy()) {
            foresight
                .roundings
                .insert(property, Rounding::within(tolerance, scene.properties[property].channels).into());
        }
        let options = Options { effort, ..options.clone() };
        Ok(Plan { place, scene, tolerances, exact, implied: None, foresight, options })
    }
}

impl Plan<'_> {
    /// Writes a file of the frames at some indices.
    fn code(
        &self,
        source: &mut dyn Source,
        frames: Range<usize>,
        known: Surroundings,
        recipe: LateRecipe,
        output: &mut dyn Write,
        progress: &dyn Progress,
    ) -> Result<(Outcome, Tally)> {
        let Self { place, scene, .. } = self;
        let mut tally = Tally::new(scene);
        let beside = [frames.start.checked_sub(1), Some(frames.end).filter(|&end| end < source.times().len())];
        let [before, after] = beside.map(|index| Some(self.neighbour(source, index?, frames.start)));
        let keyed = (0..scene.properties.len()).filter(|&property| scene.properties[property].timing == Timing::Keys);
        let lacking = |end: usize| keyed.clone().filter(|&it| source.keys(it).binary_search(&end).is_err()).collect();
        let added = [frames.start, frames.end - 1].map(|end| (source.times()[end], lacking(end)));
        let surroundings = Surroundings { before, after, added, ..known };
        let tolerances = Vec::from_iter(scene.lossy().map(|property| self.tolerances[&property]));
        let (foresight, options) = (self.foresight.clone(), self.options.clone());
        let mut encoder =
            Encoder::foreseeing(foresight, surroundings, output, scene, &tolerances, options).at(place)?;
        let (count, mut source) = (frames.len(), Excerpt::new(source, frames));
        let mut sweep = Sweep::new(&source);
        for index in 0..count {
            sweep.read(&mut source, index)?;
            let Sweep { frame, sampled, .. } = &mut sweep;
            self.adapt(frame, sampled);
            encoder.push_sampled(frame, sampled).at(place)?;
            tally.add(scene, frame, sampled);
            progress.advance(tally.frames, count)?;
        }
        let recipe = recipe.map(|recipe| recipe()).transpose()?;
        Ok((encoder.finish_with(recipe).at(place)?.1, tally))
    }

    /// A frame beside the part that has the frame `start`, with no values if it cannot be read.
    fn neighbour(&self, source: &mut dyn Source, index: usize, start: usize) -> Frame {
        let empty = Frame::empty(source.times()[index], &self.scene);
        let mut frame = parts::neighbour(source, index, index < start).unwrap_or(empty);
        self.adapt(&mut frame, &Vec::from_iter(0..self.scene.properties.len()));
        frame
    }

    /// The base mesh's positions, if they are those of the frame at `first`. That frame then stands for them.
    fn implied_rest(&self, source: &mut dyn Source, first: usize) -> Result<Option<usize>> {
        let Some((rest, positions)) = self.scene.find(0, REST_POSITIONS).zip(self.scene.find(0, POSITIONS)) else {
            return Ok(None);
        };
        let frame = source.frame(first)?;
        let Some(values) = frame.floats(rest).filter(|&values| Some(values) == frame.floats(positions)) else {
            return Ok(None);
        };
        // Equal values may be rounded from numbers that are not.
        let [ours, theirs] = [rest, positions].map(|it| source.unrounded(it).unwrap_or_else(|| widen_all(values)));
        Ok((farthest_apart(&ours, &theirs) <= SAME_REST * self.tolerances[&positions]).then_some(rest))
    }

    /// Makes the `sampled` properties of a frame of the source those of the plan's scene.
    fn adapt(&self, frame: &mut Frame, sampled: &[usize]) {
        if let Some(rest) = self.implied {
            frame.values[rest] = None;
            precision::digits_of(&self.scene, rest).into_iter().for_each(|digits| frame.values[digits] = None);
        }
        for &property in sampled.iter().filter(|property| self.exact.binary_search(property).is_ok()) {
            frame.values[property] = frame.floats(property).cloned().map(Value::Floats);
        }
    }
}

fn warn_of_cpu(progress: &dyn Progress, reason: &str) {
    progress.warn(&format!("{reason}; using the CPU"));
}

/// Turns the attributes that have no tolerance into exact properties, which can hold NaN too. Returns them.
fn make_exact(scene: &mut Scene, tolerances: &mut BTreeMap<usize, f64>) -> Vec<usize> {
    let is_attribute = |it: &usize| scene.properties[*it].kind == Kind::Vertex && !scene.properties[*it].is_positions();
    let exact: Vec<usize> = tolerances.keys().copied().filter(|it| is_attribute(it) && tolerances[it] == 0.0).collect();
    for property in &exact {
        scene.properties[*property].kind = Kind::Float;
        tolerances.remove(property);
    }
    for property in 0..scene.properties.len() {
        scene.properties[property].kind = scene.properties[scene.original(property)].kind;
    }
    exact
}
