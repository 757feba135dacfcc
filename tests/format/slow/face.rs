use super::Faces;
use super::adaptive::Adaptive;
use super::arithmetic::length;
use super::fields::Fields;

const ARRIVING: usize = 0;
const LEAVING: usize = 1;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    First,
    Middle,
    Last,
}

#[derive(Clone, Default)]
struct Vertex {
    lists: [Vec<usize>; 2],
    corners: usize,
}

#[derive(Default)]
struct Topology {
    vertices: Vec<Vertex>,
    faces: Vec<Vec<usize>>,
    corners: Vec<usize>,
    f: usize,
    fresh: usize,
    h: usize,
}

pub fn read(fields: &mut Fields) -> Faces {
    let (vertices, faces, corners) = (fields.num(), fields.num(), fields.num());
    let mut topology = Topology { vertices: vec![Vertex::default(); vertices], ..Topology::default() };
    Adaptive::read(fields, |code| {
        let mut kind = 0;
        while topology.faces.len() < faces {
            kind = code.unsigned("kind", &[kind.min(5)]);
            let count = code.unsigned("faces", &[kind.min(5)]);
            if kind == 0 {
                let (distance, shift) = (code.unsigned("distance", &[]), code.signed("shift", &[]));
                for _ in 0..count {
                    let face = topology.faces[topology.faces.len() - distance].clone();
                    topology.add_face(face.len(), |_, i| face[i].wrapping_add_signed(shift as isize));
                }
            } else {
                for _ in 0..count {
                    topology.add_face(kind - 1, |topology, i| topology.read_corner(code, i, kind - 1));
                }
            }
        }
    });
    assert_eq!((topology.faces.len(), topology.corners.len()), (faces, corners));
    Faces {
        vertices,
        sizes: topology.faces.iter().map(|face| face.len() as u32).collect(),
        corners: topology.corners.iter().map(|&vertex| vertex as u32).collect(),
    }
}

pub fn each_face(faces: &Faces) -> Vec<&[u32]> {
    let mut corners = &faces.corners[..];
    faces.sizes.iter().map(|&size| corners.split_off(..size as usize).unwrap()).collect()
}

impl Topology {
    fn add_face(&mut self, size: usize, mut corner: impl FnMut(&mut Self, usize) -> usize) {
        for i in 0..size {
            let vertex = corner(self, i);
            self.corners.push(vertex);
            if i == 0 {
                self.f = vertex;
            }
            if self.class(vertex) == 0 {
                self.fresh = vertex + 1;
            }
        }
        let face = self.corners[self.corners.len() - size..].to_vec();
        for i in 0..size {
            let (p, q) = (face[(i + size - 1) % size], face[(i + 1) % size]);
            let Vertex { lists: [arriving, leaving], corners } = &mut self.vertices[face[i]];
            let (removed_p, removed_q) = (remove_first(leaving, p), remove_first(arriving, q));
            for (removed, list, vertex) in [(removed_p, arriving, p), (removed_q, leaving, q)] {
                if !removed {
                    list.insert(0, vertex);
                    list.truncate(3);
                }
            }
            *corners += 1;
        }
        self.faces.push(face);
    }

    fn class(&self, vertex: usize) -> usize {
        match (self.vertices[vertex].corners, self.list(vertex, ARRIVING).len()) {
            (0, _) => 0,
            (_, 0) => 1,
            (1, 1) => 2,
            (2 | 3, 1) => 3,
            (4, 1) => 4,
            (_, 1) => 5,
            (_, 2) => 6,
            _ => 7,
        }
    }

    fn list(&self, vertex: usize, kind: usize) -> &[usize] {
        &self.vertices[vertex].lists[kind]
    }

    fn b(&self, back: usize) -> usize {
        self.corners.iter().rev().nth(back).copied().unwrap_or(0)
    }

    fn read_corner(&mut self, code: &mut Adaptive, i: usize, size: usize) -> usize {
        let role = match i {
            0 => Role::First,
            _ if i + 1 == size => Role::Last,
            _ => Role::Middle,
        };
        let c = self.broad_context(role, i);
        let symbol = code.refined(c, (((256 * self.h + c) as u32).wrapping_mul(0x9e3779b1) >> 20) as usize);
        let vertex = match symbol {
            13 => self.fresh,
            14 => self.on_a_rim(code, role),
            15 => self.far(code, role),
            _ => self.named(symbol, role, i).expect("a symbol names no vertex"),
        };
        self.h = (16 * self.h + symbol) % 4096;
        vertex
    }

    fn named(&self, symbol: usize, role: Role, i: usize) -> Option<usize> {
        let (a, l) = (self.list(self.b(0), ARRIVING), self.list(self.f, LEAVING));
        match symbol {
            _ if role == Role::First => Some(self.b(symbol)),
            0 => a.iter().copied().find(|vertex| role == Role::Last && l.contains(vertex)),
            1..=3 => a.get(symbol - 1).copied(),
            4..=6 => l.get(symbol - 4).copied(),
            _ => Some(self.b(i.min(3) + symbol - 7)),
        }
    }

    fn broad_context(&self, role: Role, i: usize) -> usize {
        let [b0, b1, b2, f] = [self.b(0), self.b(1), self.b(2), self.f].map(|vertex| self.class(vertex));
        let named = |symbol| self.named(symbol, role, i);
        match role {
            Role::First => b0 / 2 + 4 * (b1 / 2) + 16 * (b2 / 2),
            Role::Middle => {
                64 + b0 + 8 * usize::from(i > 1) + 16 * usize::from([7, 8, 9].map(named).contains(&named(1)))
            }
            Role::Last if named(0).is_some() => 224 + usize::from(b0 == 2) + 2 * usize::from(f == 2),
            Role::Last => 96 + b0 + 8 * f + 64 * usize::from(self.list(self.f, ARRIVING).contains(&self.b(0))),
        }
    }

    fn on_a_rim(&self, code: &mut Adaptive, role: Role) -> usize {
        let (starting, context): (Vec<_>, _) = if role == Role::First {
            ((0..3).flat_map(|back| [(self.b(back), ARRIVING), (self.b(back), LEAVING)]).collect(), self.h % 16)
        } else {
            (vec![(self.b(0), ARRIVING), (self.f, LEAVING)], self.class(self.b(0)) + 8 * self.class(self.f))
        };
        let picked = starting.len() + code.symbol("rim", &[role as usize, context]);
        let (mut queue, mut turn) = (starting.clone(), 0);
        while queue.len() <= picked {
            let (vertex, kind) = queue[turn];
            let entries = self.list(vertex, kind).iter().filter(|&&entry| starting.iter().all(|pair| pair.0 != entry));
            queue.extend(entries.map(|&entry| (entry, kind)));
            turn += 1;
        }
        queue[picked].0
    }

    fn far(&self, code: &mut Adaptive, role: Role) -> usize {
        let o = if role == Role::First { self.f } else { self.b(0) };
        let d = code.unsigned("far", &[role as usize, (length(o.abs_diff(self.f) as u64) as usize).div_ceil(2)]);
        let state = |vertex: usize| if vertex < self.vertices.len() { self.class(vertex).min(2) } else { 3 };
        let (above, below) = (o + d, o.wrapping_sub(d));
        if code.symbol("side", &[role as usize, state(above), state(below)]) == 0 { above } else { below }
    }
}

fn remove_first(list: &mut Vec<usize>, vertex: usize) -> bool {
    list.iter().position(|&entry| entry == vertex).map(|at| list.remove(at)).is_some()
}
