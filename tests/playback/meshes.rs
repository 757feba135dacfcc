//! Triangles, UVs and normals.

use std::sync::Arc;

use i3d_gpu::encode::Options;
use i3d_gpu::scene::{Clip, Frame, Kind, NORMALS, Primitive, Scene, Scope, Source, Timing, Topology, UVS, Value};
use nalgebra::Vector3;

use crate::common::cases::named;
use crate::common::encode;
use crate::common::folder::Folder;
use crate::{open, show};

const FACES: [[u32; 4]; 6] = [[0, 4, 6, 2], [1, 3, 7, 5], [0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6]];

fn outwards(face: usize) -> [f32; 3] {
    [0, 1, 2].map(|axis| if axis == face / 2 { 2.0 * (face % 2) as f32 - 1.0 } else { 0.0 })
}

fn corner(vertex: u32) -> [f32; 3] {
    [0, 1, 2].map(|axis| 2.0 * (vertex >> axis & 1) as f32 - 1.0)
}

/// A growing cube with a UV island for each pair of opposite faces, and with hard edges if its normals have a tolerance.
pub fn cube(normals: Option<f64>, is_clockwise: bool) -> Vec<u8> {
    let corners = FACES.iter().flat_map(|&[a, b, c, d]| if is_clockwise { [d, c, b, a] } else { [a, b, c, d] });
    let (topology, mut scene) =
        (Arc::new(Topology::new(8, vec![4; 6], corners.collect()).unwrap()), Scene::single_mesh("cube"));
    scene.objects[0].clockwise = is_clockwise;
    let mut values = vec![(0..24).flat_map(|corner| [(corner / 8) as f32, 0.5]).collect()];
    values.extend(normals.map(|_| (0..24).flat_map(|corner| outwards(corner / 4)).collect()));
    for (name, kind, channels) in [(UVS, Kind::Float, 2), (NORMALS, Kind::Normal, 3)].into_iter().take(values.len()) {
        let property = scene.add_property(0, name, kind, channels);
        (scene.properties[property].scope, scene.properties[property].timing) = (Scope::Corner, Timing::Constant);
    }
    let frame = |time: u8| {
        let points = Vec::from_iter((0..8).flat_map(corner).map(|x| x * f32::from(time + 1)));
        let mut frame = Frame::single_mesh(time.into(), &topology, points);
        frame.values.extend(values.iter().cloned().map(|it| Some(Value::Floats(it))));
        frame
    };
    let tolerances = Vec::from_iter([0.0].into_iter().chain(normals));
    encode(&Clip::new(scene, (0..4).map(frame).collect()), &tolerances, Options::default()).unwrap().0
}

#[test]
fn vertices_split_at_uv_seams_and_normals_only_at_hard_edges() {
    for (tolerance, is_clockwise) in
        [(None, false), (None, true), (Some(2.0), false), (Some(2.0), true), (Some(0.0), false)]
    {
        let mut decoder = open(&cube(tolerance, is_clockwise));
        let (mesh, [positions, normals]) = (decoder.mesh(0, 1.5).unwrap().unwrap(), show(&mut decoder, 0, 1.5));
        assert_eq!((mesh.primitive(), mesh.vertices(), mesh.indices().len()), (Primitive::Triangles, 24, 36));
        assert_eq!(positions[..24], Vec::from_iter((0..8).flat_map(corner).map(|x| 2.5 * x)));
        let at = |values: &[f32], vertex: u32| Vector3::from(values.as_chunks::<3>().0[vertex as usize]);
        for (number, triangle) in mesh.indices().as_chunks::<3>().0.iter().enumerate() {
            let ([a, b, c], face) =
                (triangle.map(|vertex| at(&positions, vertex)), Vector3::from(outwards(number / 2)));
            assert_eq!((b - a).cross(&(c - a)), 25.0 * face);
            for &vertex in triangle {
                let wanted = if tolerance.is_some() { face } else { at(&positions, vertex).normalize() };
                assert!((at(&normals, vertex) - wanted).norm() < 1e-6, "{tolerance:?} {is_clockwise} {vertex}");
                assert_eq!(mesh.uvs()[vertex as usize], [(number / 4) as f32, 0.5]);
            }
        }
        assert!(Arc::ptr_eq(&mesh, &decoder.mesh(0, 3.0).unwrap().unwrap()));
    }
}

#[test]
fn a_concave_face_is_not_drawn_beyond_its_outline() {
    let ell = [[2.0, 1.0], [1.0, 1.0], [1.0, 2.0], [0.0, 2.0], [0.0, 0.0], [2.0, 0.0]];
    for (outline, wanted) in [(&ell[..], 3.0), (&[[0.0, 0.0], [1.0, 0.5], [2.0, 0.0], [1.0, 2.0]], 1.5)] {
        let count = outline.len() as u32;
        let topology = Arc::new(Topology::new(outline.len(), vec![count], (0..count).collect()).unwrap());
        let frame = Frame::single_mesh(0.0, &topology, Vec::from_iter(outline.iter().flat_map(|&[x, y]| [x, y, 0.0])));
        let bytes = encode(&Clip::new(Scene::single_mesh("dart"), vec![frame]), &[0.0], Options::default()).unwrap().0;
        let area = |triangle: &[u32; 3]| {
            let [a, b, c] = triangle.map(|vertex| outline[vertex as usize]);
            ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])).abs() / 2.0
        };
        let mesh = open(&bytes).mesh(0, 0.0).unwrap().unwrap();
        assert_eq!(mesh.indices().as_chunks().0.iter().map(area).sum::<f32>(), wanted);
    }
}

#[test]
fn a_hinge_that_starts_flat_is_hard_and_keeps_the_uvs_that_it_has() {
    let folder = Folder::new();
    for (frame, (cosine, sine)) in [(1.0, 0.0), (0.8, 0.6), (0.6, 0.8)].into_iter().enumerate() {
        let points = format!("v 0 0 0\nv 0 1 0\nv -1 0 0\nv {cosine} 0 {sine}\nvn 0 0 1\nvn -{sine} 0 {cosine}\n");
        folder.write(&format!("hinge/{frame}.obj"), points + "vt 0.5 1\nf 1/1/1 2/1/1 3/1/1\nf 2//2 1//2 4//2\n");
    }
    for tolerance in ["0", "0.01"] {
        folder.ok(&format!("compress hinge -o a.i3d --force --tolerance {tolerance}"));
        let mut decoder = open(&folder.read("a.i3d"));
        let (mesh, [_, normals]) = (decoder.mesh(0, 2.0).unwrap().unwrap(), show(&mut decoder, 0, 2.0));
        assert_eq!((mesh.copies(), mesh.uvs()[0], mesh.uvs()[3]), (&[1, 0][..], [0.5, 1.0], [0.0; 2]));
        assert!(normals[0].abs() < 0.05 && (normals[15] + 0.8).abs() < 0.05, "{tolerance}: {normals:?}");
    }
}

#[test]
fn an_empty_frame_has_no_mesh() {
    let frame = Frame::single_mesh(0.0, &Arc::new(Topology::points(0)), []);
    let bytes = encode(&Clip::new(Scene::single_mesh("none"), vec![frame]), &[0.1], Options::default()).unwrap().0;
    assert!(open(&bytes).fill_mesh(0, 0.0, &mut [], None).unwrap().is_none());
}

#[test]
fn curves_are_lines_and_attributes_follow_the_copies() {
    let mut decoder = open(named("alembic"));
    let objects = decoder.scene().objects.clone();
    let [hair, spray, cloth] =
        ["hair", "spray", "cloth"].map(|name| objects.iter().position(|it| it.name == name).unwrap());
    let [lines, points, mesh] = [hair, spray, cloth].map(|object| decoder.mesh(object, 1002.0).unwrap().unwrap());
    assert_eq!((lines.primitive(), &lines.indices()[..4]), (Primitive::Lines, &[0, 1, 1, 2][..]));
    assert_eq!((points.primitive(), points.indices()), (Primitive::Points, &[][..]));

    let mut colours = vec![[f32::NAN; 3]; mesh.vertices()];
    assert!(!decoder.fill_attribute(cloth, ("colours", 2), 1002.0, colours.as_flattened_mut()).unwrap());
    assert!(decoder.fill_attribute(cloth, ("colours", 3), 1002.0, colours.as_flattened_mut()).unwrap());
    let property = decoder.scene().find(cloth, "colours").unwrap();
    assert_eq!(colours[..16].as_flattened(), crate::fill(&mut decoder, property, 1002.0));
    assert!((16..).zip(mesh.copies()).all(|(copy, &own)| colours[copy] == colours[own as usize]));
}

#[test]
fn regions_label_each_rigid_piece() {
    let labels = open(named("rigid")).regions(0, 10.0).unwrap();
    assert_eq!(Vec::from_iter(labels.chunk_by(u32::eq).map(<[u32]>::len)), [49; 12]);
}
