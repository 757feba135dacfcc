use super::Faces;
use super::adaptive::Adaptive;
use super::face::each_face;
use super::fields::Fields;

/// A submesh as a mesh of its own.
pub struct Submesh {
    /// Their numbers in the whole mesh.
    pub vertices: Vec<usize>,
    pub faces: Faces,
}

#[derive(Default)]
struct Labels {
    a: usize,
    b: usize,
    /// For each evidence, whether its last symbol was above 0.
    was_above: [bool; 3],
}

pub fn single(faces: &Faces) -> Vec<Submesh> {
    vec![Submesh { vertices: (0..faces.vertices).collect(), faces: faces.clone() }]
}

pub fn read(fields: &mut Fields, faces: &Faces) -> Vec<Submesh> {
    let sizes = fields.list(Fields::num);
    let labels: Vec<usize> = if fields.flag() {
        sizes.iter().enumerate().flat_map(|(label, &size)| vec![label; size]).collect()
    } else {
        Adaptive::read(fields, |code| labels(code, faces))
    };
    assert_eq!(labels.len(), faces.vertices);
    let submeshes: Vec<Submesh> = (0..sizes.len()).map(|label| submesh(faces, &labels, label)).collect();
    assert!(submeshes.iter().map(|submesh| submesh.vertices.len()).eq(sizes));
    submeshes
}

fn submesh(whole: &Faces, labels: &[usize], label: usize) -> Submesh {
    let vertices: Vec<usize> = (0..whole.vertices).filter(|&vertex| labels[vertex] == label).collect();
    let mut faces = Faces { vertices: vertices.len(), sizes: Vec::new(), corners: Vec::new() };
    for face in each_face(whole) {
        let inside = face.iter().filter_map(|&vertex| vertices.binary_search(&(vertex as usize)).ok());
        let corners: Vec<u32> = inside.map(|vertex| vertex as u32).collect();
        if corners.len() >= 2 {
            faces.sizes.push(corners.len() as u32);
            faces.corners.extend(corners);
        }
    }
    Submesh { vertices, faces }
}

fn labels(code: &mut Adaptive, faces: &Faces) -> Vec<usize> {
    let mut state = Labels::default();
    let mut labels: Vec<Option<usize>> = vec![None; faces.vertices];
    for face in each_face(faces) {
        let known: Vec<usize> = face.iter().filter_map(|&vertex| labels[vertex as usize]).collect();
        if known.len() == face.len() {
            continue;
        }
        known.iter().for_each(|&label| state.meet(label));
        let mut evidence = match known.first() {
            None => 0,
            Some(first) if known.iter().all(|label| label == first) => 1,
            Some(_) => 2,
        };
        for &vertex in face {
            let label = *labels[vertex as usize].get_or_insert_with(|| state.read(code, evidence));
            state.meet(label);
            evidence = evidence.max(1);
        }
    }
    let mut loose = || {
        let label = state.read(code, 0);
        state.meet(label);
        label
    };
    labels.into_iter().map(|label| label.unwrap_or_else(&mut loose)).collect()
}

impl Labels {
    fn meet(&mut self, label: usize) {
        if label != self.a {
            self.b = self.a;
            self.a = label;
        }
    }

    fn read(&mut self, code: &mut Adaptive, evidence: usize) -> usize {
        let symbol = code.symbol("recent label", &[evidence, self.was_above[evidence].into()]);
        self.was_above[evidence] = symbol > 0;
        match symbol {
            0 => self.a,
            1 => self.b,
            _ => code.unsigned("label", &[]),
        }
    }
}
