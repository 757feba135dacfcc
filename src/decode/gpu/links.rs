//! A mesh as shaders/play/shade.wgsl reads it: from each vertex to its faces, so that normals need no atomics.

use bytemuck::{Pod, Zeroable};

use crate::scene::Mesh;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    pub origin: u32,
    pub first: u32,
    pub end: u32,
}

/// A link for each vertex, and the lists and the faces that they lead to.
pub fn of(mesh: &Mesh) -> (Vec<Link>, Vec<u32>) {
    let own = mesh.topology.vertices();
    let origins = (0..own as u32).chain(mesh.copies().iter().copied());
    let mut links = Vec::from_iter(origins.map(|origin| Link { origin, first: 0, end: 0 }));
    mesh.gatherers.iter().for_each(|&vertex| links[vertex as usize].end += 1);
    let mut total = 0;
    for link in &mut links {
        (link.first, link.end, total) = (total, total, total + link.end);
    }
    let (mut faces, mut gatherers) = (vec![0; mesh.gatherers.len()], &mesh.gatherers[..]);
    for face in mesh.topology.faces() {
        let Some(corners) = gatherers.split_off(..face.len()) else { break };
        let place = faces.len() as u32;
        for &vertex in corners {
            let end = &mut links[vertex as usize].end;
            faces[*end as usize] = place;
            *end += 1;
        }
        faces.push(face.len() as u32);
        faces.extend(face);
    }
    for (copy, &vertex) in (own..).zip(&mesh.smoothed_by) {
        links[copy] = Link { origin: links[copy].origin, ..links[vertex as usize] };
    }
    (links, faces)
}
