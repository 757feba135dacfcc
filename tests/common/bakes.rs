//! Bakes other than one deforming mesh: particles, small objects, copies, rigid pieces and loops. Each is about 1 in size.

use std::array::from_fn;
use std::sync::Arc;

use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{
    Action, Affine, IDS, Instancer, Kind, NORMALS, Operation, POSITIONS, Prototype, Scope, Shape, Timing, Topology,
    UVS, Usage, VELOCITIES, Value, Vertices, WIDTHS,
};

use super::ripple;
use super::stage::{SIDE, Stage};

/// How an exporter lists its particles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listing {
    WithIds,
    /// With ids, in another order in every frame.
    Shuffled,
    /// With ids that count from 0 in every frame.
    Renumbered,
    Bare,
    /// All in every frame, the unborn and the dead where they start and end.
    Parked,
}

/// How a rigid piece's transform is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rig {
    Matrix,
    Euler,
    Quaternion,
    AxisAngle,
}

fn floats<const N: usize>(elements: impl Iterator<Item = [f64; N]>) -> Arc<[f32]> {
    elements.flatten().map(|number| number as f32).collect()
}

fn points<const N: usize>(elements: impl Iterator<Item = [f64; N]>) -> Option<Value> {
    let values = floats(elements);
    Some(Value::Vertices(Vertices { topology: Arc::new(Topology::points(values.len() / N)), values }))
}

#[derive(Clone, Copy)]
struct Spark {
    birth: usize,
    life: usize,
    start: [f64; 3],
    speed: [f64; 3],
}

impl Spark {
    /// It bounces off the floor.
    fn at(&self, frame: usize) -> [f64; 3] {
        let age = frame.saturating_sub(self.birth).min(self.life) as f64 / 24.0;
        let [x, y, z] = from_fn(|axis| self.start[axis] + age * self.speed[axis]);
        [x + 0.02 * (9.0 * age + y).sin(), y, (z + age - 1.5 * age * age).abs()]
    }
}

/// A piece's translation, its angles in degrees and its scale.
pub fn tumble(piece: usize, frame: usize) -> [[f64; 3]; 3] {
    let mut dice = Random((1000 * piece + frame) as u64);
    let time = frame.saturating_sub(3 * (piece % 3)) as f64;
    let mut shake = |size: f64| if time == 0.0 { 0.0 } else { size * dice.signed() };
    [
        from_fn(|axis| time * (0.03 * axis as f64 - 0.001 * time) + shake(0.003)),
        [time * 11.0 + shake(1.0), if piece % 2 == 1 { 90.0 + shake(0.2) } else { time * -4.0 }, time * 23.0],
        if piece % 4 == 3 { [1.0 + 0.02 * time, -0.7, 1.0] } else { [1.0; 3] },
    ]
}

fn quaternion(degrees: [f64; 3]) -> [f64; 4] {
    let (sine, cosine) = (degrees[2].to_radians() / 2.0).sin_cos();
    let axis = [degrees[0].to_radians().cos(), degrees[0].to_radians().sin(), 0.5].map(|part| part / 1.25f64.sqrt());
    [cosine, sine * axis[0], sine * axis[1], sine * axis[2]]
}

impl Stage {
    /// Particles with velocities, ages and widths. None is there in the first frame, unless they are parked.
    pub fn sparks(&mut self, count: usize, frames: usize, listing: Listing) -> usize {
        let random = &mut Random(count as u64);
        let spark = |id: usize| Spark {
            birth: 1 + id * frames / count,
            life: 6 + random.below(20),
            start: from_fn(|_| 0.1 * random.signed()),
            speed: from_fn(|_| random.signed()),
        };
        let sparks: Arc<[Spark]> = (0..count).map(spark).collect();
        let listed = move |frame: usize| {
            let is_alive = |it: &Spark| listing == Listing::Parked || (it.birth..it.birth + it.life).contains(&frame);
            let mut listed = Vec::from_iter(sparks.iter().copied().enumerate().filter(|(_, spark)| is_alive(spark)));
            if listing == Listing::Shuffled {
                listed.sort_by_key(|&(id, _)| Random((id * 1000 + frame) as u64).bits());
            }
            listed.into_iter()
        };

        let object = self.object("sparks", None);
        self.0.objects[object].shape = Shape::Points;
        let [a, b, c, d, e] = from_fn(|_| listed.clone());
        let vector = (Kind::Vertex, 3, Timing::Keys);
        self.property(object, POSITIONS, vector, move |frame| points(a(frame).map(|(_, it)| it.at(frame))));
        self.property(object, VELOCITIES, vector, move |frame| {
            let velocity = |(_, it): (usize, Spark)| {
                let frame = frame.clamp(it.birth + 1, it.birth + it.life);
                from_fn::<_, 3, _>(|axis| 24.0 * (it.at(frame)[axis] - it.at(frame - 1)[axis]))
            };
            points(b(frame).map(velocity))
        });
        self.property(object, "age", (Kind::Vertex, 1, Timing::Keys), move |frame| {
            points(c(frame).map(|(_, it)| [frame.saturating_sub(it.birth).min(it.life) as f64 / 24.1]))
        });
        let widths = self.property(object, WIDTHS, (Kind::Float, 1, Timing::Keys), move |frame| {
            Some(Value::Floats(floats(d(frame).map(|(_, it)| [it.speed[0].abs()]))))
        });
        self.0.properties[widths].scope = Scope::Vertex;
        if listing != Listing::Bare {
            let id = move |(place, (id, _)): (usize, _)| if listing == Listing::Renumbered { place } else { id } as i64;
            let ids = move |frame| Some(Value::Longs(e(frame).enumerate().map(id).collect()));
            let ids = self.property(object, IDS, (Kind::Long, 1, Timing::Keys), ids);
            self.0.properties[ids].scope = Scope::Vertex;
        }
        object
    }

    /// Normals for a sheet of `side` x `side` vertices that follow the frames which `shown` gives.
    pub fn normals(&mut self, object: usize, side: usize, shown: impl Fn(usize) -> usize + 'static) {
        self.property(object, NORMALS, (Kind::Normal, 3, Timing::Keys), move |frame| {
            let normal = |vertex| [3.0 * ripple(side, vertex, shown(frame))[2], 0.0, 1.0];
            Some(Value::Floats(floats((0..side * side).map(normal))))
        });
    }

    /// Sheets of nine vertices, every third with normals. The first loses its faces in one frame, if there is one.
    pub fn leaves(&mut self, count: usize, bare_frame: Option<usize>) {
        for leaf in 0..count {
            let object = self.object(&format!("leaf{leaf}"), None);
            self.0.objects[object].shape = Shape::Mesh;
            let [mesh, bare] = [grid(3), Topology::points(9)].map(Arc::new);
            self.property(object, POSITIONS, (Kind::Vertex, 3, Timing::Keys), move |frame| {
                let place = |vertex| ripple(3, vertex, frame + 7 * leaf).map(|part| part + leaf as f64 / 7.0);
                let topology = Arc::clone(if leaf == 0 && bare_frame == Some(frame) { &bare } else { &mesh });
                Some(Value::Vertices(Vertices { topology, values: floats((0..9).map(place)) }))
            });
            if leaf % 3 == 1 {
                self.normals(object, 3, move |frame| frame + 7 * leaf);
            }
        }
    }

    /// Copies of one cloth with normals, each at a scale of its own. The first differs in one frame, if there is one.
    pub fn copies(&mut self, count: usize, odd_frame: Option<usize>) {
        for copy in 0..count {
            let shown = move |frame: usize| if copy == 0 && odd_frame == Some(frame) { 999 } else { frame + 300 };
            let at = move |vertex, frame| ripple(SIDE, vertex, shown(frame));
            let object = self.mesh(&format!("copy{copy}"), None, Timing::Keys, at);
            self.normals(object, SIDE, shown);
            self.step(object, Action::Scale(0), move |frame| (frame == 0).then(|| vec![1.0 + copy as f64 / 10.0]));
        }
    }

    /// A cloth with normals that shows the frames which `shown` gives. Its first row rests in three frames of every five.
    pub fn replayed(&mut self, rests: bool, shown: impl Fn(usize) -> usize + Clone + 'static) -> usize {
        let again = shown.clone();
        let at = move |vertex: usize, frame: usize| {
            let frame = shown(frame);
            let is_resting = rests && vertex < SIDE && [4, 0, 1].contains(&(frame % 5));
            ripple(SIDE, vertex, if is_resting { 500 } else { 600 + frame })
        };
        let object = self.mesh("replayed", None, Timing::Keys, at);
        self.normals(object, SIDE, again);
        object
    }

    /// Sheets whose first rows lie on one line. Each of their vertices leaves it in a frame of its own, or stays on it.
    /// Some go on together for a while, and all rest now and then.
    pub fn fraying(&mut self, sheets: usize, frames: usize, random: &mut Random) {
        let rests: Arc<[bool]> = (0..frames).map(|_| random.below(3) == 0).collect();
        for sheet in 0..sheets {
            let partings = Vec::from_iter((0..3 * SIDE).map(|_| [0; 2].map(|_| 1 + random.below(3 * frames / 2))));
            let rests = Arc::clone(&rests);
            self.mesh(&format!("frayed{sheet}"), None, Timing::Keys, move |vertex, frame| {
                let Some(&[first, second]) = partings.get(vertex) else {
                    return ripple(SIDE, vertex, frame + 9 * sheet);
                };
                let [x, y, z] = ripple(SIDE, vertex % SIDE, rests[..=frame].iter().filter(|&&rests| !rests).count());
                let drift = |since: usize| 0.01 * (frame + 1).saturating_sub(since) as f64;
                // Those that leave in one frame go the same way, until each takes its own.
                [x, y + drift(first.next_multiple_of(4)), z + drift(second) * (1 + vertex / SIDE + 3 * sheet) as f64]
            });
        }
    }

    /// A cloth whose velocities are its steps from the frame that is `shown` before, as an exporter works them out.
    /// One vertex gets a `kick` in frame 5, and another a small one in every third frame.
    pub fn with_velocities(&mut self, kick: f64, shown: impl Fn(usize) -> usize + Clone + 'static) -> usize {
        let again = shown.clone();
        let at = |vertex: usize, frame: usize| ripple(SIDE, vertex, if vertex < SIDE { 0 } else { frame });
        let object = self.mesh("blurred", None, Timing::Keys, move |vertex, frame| at(vertex, again(frame)));
        self.field(object, VELOCITIES, Timing::Keys, move |vertex, frame| {
            let [before, now] = [frame.saturating_sub(1), frame].map(|frame| at(vertex, shown(frame)));
            let extra = match vertex {
                20 if frame == 5 => kick,
                30 if frame % 3 == 0 && before != now => 0.1,
                _ => 0.0,
            };
            from_fn::<_, 3, _>(|axis| 24.0 * (now[axis] - before[axis]) + extra)
        })
    }

    /// A still sheet with a splash in the same mesh. That is meshed anew in the frames at which `era` changes.
    pub fn splashing(&mut self, era: impl Fn(usize) -> usize + 'static) {
        let object = self.object("set and splash", None);
        self.0.objects[object].shape = Shape::Mesh;
        self.property(object, POSITIONS, (Kind::Vertex, 3, Timing::Frames), move |frame| {
            let [set, splash] = [SIDE, 4 + era(frame) % 5].map(grid);
            let side = splash.vertices().isqrt();
            let later = splash.corners().iter().map(|&corner| corner + set.vertices() as u32);
            let corners = set.corners().iter().copied().chain(later).collect();
            let topology =
                Topology::new(set.vertices() + splash.vertices(), [set.sizes(), splash.sizes()].concat(), corners);
            let moving = (0..splash.vertices())
                .map(|vertex| ripple(side, vertex, frame).map(|x| x - 0.013 * frame as f64 - 0.3));
            let values = floats((0..set.vertices()).map(|vertex| ripple(SIDE, vertex, 0)).chain(moving));
            Some(Value::Vertices(Vertices { topology: Arc::new(topology.unwrap()), values }))
        });
    }

    /// A constant sheet that lies `offset` from its origin, with UVs for its corners and weights for its vertices.
    pub fn piece(&mut self, name: &str, parent: Option<usize>, offset: f64) -> usize {
        let phase = self.0.objects.len();
        let at = move |vertex, _| ripple(SIDE, vertex, phase).map(|part| part + offset);
        let object = self.mesh(name, parent, Timing::Constant, at);
        let uvs = self.property(object, UVS, (Kind::Float, 2, Timing::Constant), move |_| {
            let uv = |(corner, &vertex): (usize, &u32)| {
                let [u, v, _] = ripple(SIDE, vertex as usize, phase);
                [u + f64::from(corner > 150), v]
            };
            Some(Value::Floats(floats(grid(SIDE).corners().iter().enumerate().map(uv))))
        });
        self.0.properties[uvs].scope = Scope::Corner;
        let weights = self.property(object, "weights", (Kind::Float, 1, Timing::Constant), move |_| {
            Some(Value::Floats(floats((0..SIDE * SIDE).map(|vertex| [ripple(SIDE, vertex, phase)[2].max(0.0)]))))
        });
        self.0.properties[weights].scope = Scope::Vertex;
        object
    }

    /// Operations that all take their numbers from one property, which has a key in `every` so many frames.
    fn steps<const N: usize>(
        &mut self,
        object: usize,
        actions: &[(Action, usize)],
        every: usize,
        at: impl Fn(usize) -> [f64; N] + 'static,
    ) {
        let numbers = move |frame: usize| frame.is_multiple_of(every).then(|| Value::Doubles(at(frame).into()));
        let property = self.property(object, &format!("{:?}", actions[0].0), (Kind::Double, N, Timing::Keys), numbers);
        let steps = actions.iter().map(|&(action, first)| Operation { action, property, first, inverse: false });
        self.0.objects[object].operations.extend(steps);
    }

    /// Makes an object tumble. Its translation has a key in `every[0]` frames, and all else in `every[1]`.
    pub fn tumbling(&mut self, object: usize, piece: usize, rig: Rig, every: [usize; 2]) {
        let axes = |action: fn(u8) -> Action| [0, 1, 2].map(|axis| (action(axis), usize::from(axis)));
        if rig == Rig::Matrix {
            return self.steps(object, &[(Action::Matrix, 0)], every[1], move |frame| {
                let [shift, angles, scale] = tumble(piece, frame);
                let turn = Affine::from_quaternion(quaternion(angles)).0;
                let [x, y, z] = from_fn(|axis| turn[axis].map(|part| part * scale[axis]));
                Affine([x, y, z, shift]).matrix().map(|number| f64::from(number as f32))
            });
        }
        self.steps(object, &axes(Action::Translate), every[0], move |frame| tumble(piece, frame)[0]);
        let angles = move |frame| tumble(piece, frame)[1];
        match rig {
            Rig::Euler => self.steps(object, &axes(Action::Rotate), every[1], angles),
            Rig::Quaternion => {
                self.steps(object, &[(Action::Quaternion, 0)], every[1], move |it| quaternion(angles(it)))
            }
            _ => self.steps(object, &[(Action::AxisAngle, 0)], every[1], move |it| [1.0, 2.0, 3.0, angles(it)[2]]),
        }
        self.steps(object, &axes(Action::Scale), every[1], move |frame| tumble(piece, frame)[2]);
    }

    /// A point instancer of tumbling pieces. With `are_halves`, its orientations have 11 bits.
    pub fn scattered(&mut self, count: usize, are_halves: bool, every: usize) -> usize {
        let object = self.object("scattered", None);
        let prototype = self.piece("prototype", Some(object), 0.0);
        self.0.objects[prototype].prototype = true;
        // A reader gives the most that the instances' scales stretch.
        self.0.objects[prototype].stretch = 2.0;
        let zeros = move |_| Some(Value::Integers(vec![0; count].into()));
        let indices = self.property(object, "indices", (Kind::Integer, 1, Timing::Constant), zeros);
        let mut array = |name: &str, channels: usize, at: fn([[f64; 3]; 3]) -> Vec<f64>| {
            let numbers = move |frame: usize| (0..count).flat_map(move |it| at(tumble(it, frame))).map(|it| it as f32);
            let half = move |it: f32| {
                f32::from_bits(if are_halves && channels == 4 { (it.to_bits() + 4096) & !8191 } else { it.to_bits() })
            };
            let sample = move |frame: usize| {
                frame.is_multiple_of(every).then(|| Value::Floats(numbers(frame).map(half).collect()))
            };
            self.property(object, name, (Kind::Float, channels, Timing::Keys), sample)
        };
        let positions = array("places", 3, |pose| pose[0].into());
        let orientations = array("orientations", 4, |pose| quaternion(pose[1]).into());
        let scales = array("scales", 3, |pose| pose[2].into());
        self.0.properties[orientations].usage = Usage::Rotation;
        self.0.objects[object].instancer = Some(Instancer {
            prototypes: vec![Prototype { object: Some(prototype), count }],
            orientations: Some(orientations),
            scales: Some(scales),
            ids: None,
            hidden_ids: Vec::new(),
            indices,
            positions,
        });
        object
    }
}
