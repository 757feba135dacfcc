//! Grows stored boxes around the points as they were decoded.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::error::Result;
use crate::io::alembic::bounds::{Bounds, points};
use crate::scene::{Affine, FACES, Frame, INHERITS, Place, Scene, Shape, Topology};

/// The share of a coordinate by which another program's matrix products may differ from ours.
const ROUNDING: f64 = 1e-13;

/// The object whose box encloses what lies below it, or `None` for the top.
pub type Holder = Option<usize>;

pub struct Encloser {
    places: Vec<Place>,
    /// The holders that have a box, each with the box of what has stopped moving below it, and that box's slack.
    settled: HashMap<Holder, (Bounds, f64)>,
    /// For each place, those right below it. For each property, the places whose points or own transform it gives.
    children: Vec<Vec<usize>>,
    users: Vec<Vec<usize>>,
    /// For each object, its property of that name.
    positions: Vec<Option<usize>>,
    faces: Vec<Option<usize>>,
    inherits: Vec<Option<usize>>,
    /// Each object's latest points with their box, since most do not change.
    latest: Vec<Option<(Arc<[f32]>, Bounds)>>,
    /// Each mesh's latest faces with their [`face_starts`], which all its face sets need.
    face_starts: Vec<Option<(Arc<Topology>, Vec<usize>)>>,
}

/// Where each face's corners start, and where the last one's end.
fn face_starts(topology: &Topology) -> Vec<usize> {
    let mut starts = vec![0];
    for &size in topology.sizes() {
        starts.push(starts[starts.len() - 1] + size as usize);
    }
    starts
}

impl Encloser {
    pub fn new(scene: &Scene) -> Result<Self> {
        let (positions, faces, inherits) = (scene.positions(), scene.named(FACES), scene.named(INHERITS));
        let places = scene.places()?;
        let mut children = vec![Vec::new(); places.len()];
        let mut users = vec![Vec::new(); scene.properties.len()];
        for (number, &Place { object, parent, .. }) in places.iter().enumerate() {
            parent.into_iter().for_each(|parent| children[parent].push(number));
            let steps = scene.objects[object].operations.iter().map(|step| step.property);
            steps.chain(positions[object]).chain(inherits[object]).for_each(|property| users[property].push(number));
        }
        users.iter_mut().for_each(Vec::dedup);
        let latest = vec![None; positions.len()];
        let face_starts = vec![None; positions.len()];
        Ok(Self { places, settled: HashMap::new(), children, users, positions, faces, inherits, latest, face_starts })
    }

    /// Has [`children`](Self::children) look after a holder's box.
    pub fn add_holder(&mut self, holder: Holder) {
        self.settled.insert(holder, (Bounds::EMPTY, 0.0));
    }

    /// The properties that [`own`](Self::own) reads for an object.
    pub fn inputs(&self, scene: &Scene, object: usize) -> impl Iterator<Item = usize> + use<> {
        let is_face_set = scene.objects[object].shape == Shape::FaceSet;
        let mesh = if is_face_set { scene.objects[object].parent } else { Some(object) };
        mesh.and_then(|mesh| self.positions[mesh]).into_iter().chain(self.faces[object].filter(|_| is_face_set))
    }

    /// The tight box of an object's points or a face set's, if the frame has them.
    pub fn own(&mut self, scene: &Scene, object: usize, frame: &Frame) -> Option<Bounds> {
        if scene.objects[object].shape == Shape::FaceSet {
            let parent = scene.objects[object].parent?;
            let mesh = frame.vertices(self.positions[parent]?)?;
            let known = &mut self.face_starts[parent];
            known.take_if(|(topology, _)| !Arc::ptr_eq(topology, &mesh.topology));
            let (_, starts) = known.get_or_insert_with(|| (Arc::clone(&mesh.topology), face_starts(&mesh.topology)));
            let corners = |&face: &i32| {
                let &[start, end, ..] = starts.get(face as usize..)? else { return None };
                Some(&mesh.topology.corners()[start..end])
            };
            let members = frame.integers(self.faces[object]?)?.iter().filter_map(corners);
            let vertices = members.flatten().filter_map(|&at| mesh.values.get(3 * at as usize..)?.get(..3));
            return Some(Bounds::around(vertices.flat_map(points)));
        }
        let (values, latest) = (frame.floats(self.positions[object]?)?, &mut self.latest[object]);
        latest.take_if(|(known, _)| !Arc::ptr_eq(known, values));
        Some(latest.get_or_insert_with(|| (Arc::clone(values), Bounds::of(values))).1)
    }

    /// Grows each holder's box around all points below it, in its own space. `boxes` has those that show in this frame.
    ///
    /// Points are left out where the frame has no sample of them or of a transform on the way. Only the places that a
    /// `sampled` property moves are looked at: any other is left out, or has settled, since all that moves it `is_final`.
    pub fn children(
        &mut self,
        scene: &Scene,
        frame: &Frame,
        sampled: &[usize],
        is_final: impl Fn(usize) -> bool,
        boxes: &mut HashMap<Holder, Bounds>,
    ) {
        if self.settled.is_empty() {
            return;
        }
        let is_sampled = |property: &usize| sampled.binary_search(property).is_ok();
        for place in self.moved_places(sampled) {
            let object = self.places[place].object;
            let Some(positions) = self.positions[object] else { continue };
            let Some(values) = frame.floats(positions) else { continue };
            let Some(own) = self.own(scene, object, frame).filter(|own| !own.is_empty()) else { continue };
            let mut has_moved = is_sampled(&positions);
            let mut has_settled = is_final(positions);
            for (holder, through, map) in self.spaces(scene, place, frame) {
                for property in
                    scene.objects[through].operations.iter().map(|it| it.property).chain(self.inherits[through])
                {
                    has_moved |= is_sampled(&property);
                    has_settled &= is_final(property);
                }
                let Some((settled, settled_slack)) = self.settled.get_mut(&holder) else { continue };
                let loose = Bounds::around(own.corners().map(|corner| map.point(corner)));
                let slack = ROUNDING * loose.0.iter().fold(0.0, |largest, side| side.abs().max(largest));
                let grow = |bounds: &mut Bounds, slack: f64| {
                    if bounds.with(&loose, slack) != *bounds {
                        *bounds = bounds.with(&Bounds::around(points(values).map(|point| map.point(point))), slack);
                    }
                };
                if has_moved && has_settled {
                    grow(settled, 0.0);
                    *settled_slack = settled_slack.max(slack);
                }
                if let Some(bounds) = boxes.get_mut(&holder) {
                    grow(bounds, slack);
                }
            }
        }
    }

    /// Grows a holder's box around what has settled below it.
    pub fn with_settled(&self, holder: Holder, bounds: Bounds) -> Bounds {
        self.settled.get(&holder).map_or(bounds, |(settled, slack)| bounds.with(settled, *slack))
    }

    /// The places that some properties shape or move, with all below them.
    fn moved_places(&self, properties: &[usize]) -> BTreeSet<usize> {
        let mut open = Vec::from_iter(properties.iter().flat_map(|&property| &self.users[property]).copied());
        let mut moved = BTreeSet::new();
        while let Some(place) = open.pop() {
            if moved.insert(place) {
                open.extend(&self.children[place]);
            }
        }
        moved
    }

    /// The holders above a place from the nearest, each with the object right below it and the map into its space.
    fn spaces(&self, scene: &Scene, mut place: usize, frame: &Frame) -> Vec<(Holder, usize, Affine)> {
        let (mut spaces, mut map) = (Vec::new(), Affine::IDENTITY);
        loop {
            let Place { object, parent, .. } = self.places[place];
            if scene.objects[object].operations.iter().any(|step| frame.values[step.property].is_none()) {
                return spaces;
            }
            map = map.then(&scene.objects[object].transform(frame));
            let inherits = self.inherits[object].and_then(|flag| frame.values[flag].as_ref()?.number(0)) != Some(0.0);
            let parent = parent.filter(|_| inherits);
            spaces.push((parent.map(|parent| self.places[parent].object), object, map));
            let Some(parent) = parent else { return spaces };
            place = parent;
        }
    }
}
