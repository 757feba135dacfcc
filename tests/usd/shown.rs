//! What a compressed layer shows, in conversions and in playback alike.

use std::fs::File;

use i3d_gpu::Decoder;
use i3d_gpu::jobs::decompress::single_mesh;
use i3d_gpu::scene::view::Retimed;

use super::*;

/// All that shows at one time, in world space.
pub struct Picture {
    pub points: Vec<[f32; 3]>,
    pub faces: Vec<Vec<u32>>,
}

pub fn assert_near(found: &[[f32; 3]], wanted: &[[f32; 3]]) {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() < 1e-4;
    let are_near = found.len() == wanted.len() && found.as_flattened().iter().zip(wanted.as_flattened()).all(is_near);
    assert!(are_near, "{found:?} is not {wanted:?}");
}

impl Folder {
    /// A folder with `a.usda` and its lossless `a.i3d`. `TRIANGLE` in the text stands for a mesh's three attributes.
    pub fn with_layer(text: &str) -> Self {
        let folder = Self::with("a.usda", format!("#usda 1.0\n{}\n", text.replace("TRIANGLE", TRIANGLE)));
        folder.compress("a.usda", 0.0);
        folder
    }

    pub fn decoder(&self) -> Decoder<File> {
        Decoder::new(File::open(self.path("a.i3d")).unwrap()).unwrap()
    }

    /// What a format for single meshes gets of `a.i3d`. Playback must show the same.
    pub fn picture(&self, time: f64) -> Picture {
        let picture = merged(Box::new(self.decoder()), time);
        let mut decoder = self.decoder();
        let places = decoder.scene().places().unwrap();
        let mut played = Vec::new();
        let mut triangles = 0;
        for (number, place) in places.iter().enumerate() {
            let Some(map) = decoder.placement(&places, number, time).unwrap() else { continue };
            let mut points = [[0.0; 3]; 16];
            let Some(mesh) = decoder.fill_mesh(place.object, time, points.as_flattened_mut(), None).unwrap() else {
                continue;
            };
            let points = points[..mesh.vertices() - mesh.copies().len()].iter();
            played.extend(points.map(|point| map.point(point.map(f64::from)).map(|x| x as f32)));
            triangles += if mesh.primitive() == Primitive::Triangles { mesh.indices().len() / 3 } else { 0 };
        }
        // Playback lists a point instancer's instances by their prototypes.
        let mut converted = picture.points.clone();
        for points in [&mut played, &mut converted] {
            points.sort_by_key(|point| point.map(|x| (x * 64.0).round() as i64));
        }
        assert_near(&played, &converted);
        assert_eq!(triangles, picture.faces.iter().map(|face| face.len() - 2).sum::<usize>());
        picture
    }

    /// The first point of each triangle.
    pub fn origins(&self, time: f64) -> Vec<[f32; 3]> {
        self.picture(time).points.into_iter().step_by(3).collect()
    }

    /// What any file that we read shows.
    pub fn picture_of(&self, name: &str, time: f64) -> Picture {
        merged(Box::new(self.clip(name)), time)
    }
}

fn merged(source: Box<dyn Source + Send>, time: f64) -> Picture {
    let mut source = single_mesh(Box::new(Retimed::new(source, [time])), &[]).unwrap();
    let index = source.times().partition_point(|&other| other <= time).saturating_sub(1);
    let frame = source.frame(index).unwrap();
    let Vertices { topology, values } = frame.vertices(0).unwrap();
    Picture { points: values.as_chunks().0.to_vec(), faces: topology.faces().map(Vec::from).collect() }
}
