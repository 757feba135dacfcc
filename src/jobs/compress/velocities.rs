//! Finds the meshes whose velocities follow from their positions, as those that an exporter works out do.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::coding::steps::step_within;
use crate::encode::Trial;
use crate::encode::foresight::Foresight;
use crate::jobs::survey::Survey;
use crate::scene::{Kind, Scene, Source, Timing, VELOCITIES, Value};

/// The places in the clip at which they are tried.
const PLACES: usize = 3;
/// With more corrections than this, velocities may be smaller on their own.
const MOST_MISSES: f64 = 1.0 / 32.0;

/// By property of such velocities, its positions. `foresight` has the other offers, and `tolerances` are by property.
pub fn derived(
    source: &mut dyn Source,
    scene: &Scene,
    survey: &Survey,
    tolerances: &BTreeMap<usize, f64>,
    foresight: &Foresight,
) -> BTreeMap<usize, usize> {
    let mut is_free = vec![true; scene.properties.len()];
    let taken = foresight.pools.iter().chain(&foresight.clouds).flatten().chain(foresight.twins.keys());
    let copied = foresight.twins.values().filter(|&&original| !scene.properties[original].is_positions());
    taken.chain(copied).for_each(|&property| is_free[property] = false);
    let suits = |property: usize| {
        let (declared, habits) = (&scene.properties[property], &survey.habits[property]);
        let moves = (declared.kind, declared.channels) == (Kind::Vertex, 3) && declared.timing != Timing::Constant;
        is_free[property] && moves && habits.frames > 0 && habits.remeshings == 0
    };

    // Those with the same keys are read together.
    let mut by_keys = BTreeMap::<Vec<usize>, Vec<[usize; 2]>>::new();
    for pair in scene.named(VELOCITIES).into_iter().zip(scene.positions()) {
        if let (Some(velocities), Some(positions)) = pair
            && suits(velocities)
            && suits(positions)
            // A loop's last positions must stay an echo of its first, which those that velocities wait for cannot be.
            && !survey.habits[positions].is_loop
            && tolerances[&velocities] > 0.0
            && source.keys(velocities) == source.keys(positions)
        {
            by_keys.entry(source.keys(positions).to_vec()).or_default().push([velocities, positions]);
        }
    }
    let mut derived = BTreeMap::new();
    for (keys, pairs) in by_keys {
        let keys = if keys.is_empty() { Vec::from_iter(0..source.times().len()) } else { keys };
        let misses = misses(source, &keys, &pairs, tolerances).unwrap_or_default();
        let good = pairs.into_iter().zip(misses).filter(|&(_, misses)| misses <= MOST_MISSES);
        derived.extend(good.map(|([velocities, positions], _)| (velocities, positions)));
    }
    derived
}

/// For each pair, the share of its velocities that would need a correction. `None` if the frames cannot be had.
fn misses(
    source: &mut dyn Source,
    keys: &[usize],
    pairs: &[[usize; 2]],
    tolerances: &BTreeMap<usize, f64>,
) -> Option<Vec<f64>> {
    let mut properties = pairs.concat();
    properties.sort_unstable();
    let mut misses = vec![0.0; pairs.len()];
    for place in 1..=PLACES {
        let first = keys.len().checked_sub(3)? * place / (PLACES + 1);
        let [before, own, after] = [0, 1, 2].map(|step| source.samples(keys[first + step], &properties).ok());
        let frames = [own?, before?, after?];
        let values = |frame: usize, property: usize| {
            frames[frame][properties.binary_search(&property).ok()?].as_ref().and_then(Value::floats)
        };
        for (&[velocities, positions], misses) in pairs.iter().zip(&mut misses) {
            let around =
                [0, 1, 2].map(|frame| values(frame, positions).map(|it| coarsened(it, tolerances[&positions])));
            let share = match (values(0, velocities), &around) {
                (Some(wanted), [Some(own), Some(before), Some(after)])
                    if [own, before, after].iter().all(|it| it.len() == wanted.len()) =>
                {
                    let around = [own, before, after].map(|values| values.as_chunks().0);
                    let trial = Trial { around, wanted: wanted.as_chunks().0, tolerance: tolerances[&velocities] };
                    trial.misses(&trial.fit([-1, 1]))
                }
                _ => 1.0,
            };
            *misses += share / PLACES as f64;
        }
    }
    Some(misses)
}

/// Positions with about the errors that decoded ones have.
fn coarsened(positions: &Arc<[f32]>, tolerance: f64) -> Vec<f32> {
    let step = step_within(tolerance, 3);
    let round = |&value: &f32| if step > 0.0 { ((f64::from(value) / step).round() * step) as f32 } else { value };
    positions.iter().map(round).collect()
}
