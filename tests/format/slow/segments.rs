//! The samples of a vertex track that its own segments give.

use std::rc::Rc;

use super::container::Chunks;
use super::features::Feature;
use super::index::{self, Content, Segment, Track};
use super::tracks::Frame;
use super::{Faces, cloud, cuts, face, lossless, pose, regn, segm, subm};

#[derive(Clone)]
pub struct VertexSample {
    pub faces: Rc<Faces>,
    pub before_cuts: Frame,
    pub before_seams: Frame,
}

struct Decoded {
    /// For each frame.
    faces: Vec<Rc<Faces>>,
    frames: Vec<Frame>,
}

/// Gives one for each take, or `None` for a copy.
pub fn own_takes(chunks: &Chunks, track: &Track) -> Vec<Option<VertexSample>> {
    let channels = track.channels;
    let takes = track.takes();
    let mut others = (0..takes.len()).filter(|&take| track.copies_with(take).is_none());
    let decoded: Vec<_> = track.segments.iter().map(|segment| decode(chunks, segment, channels)).collect();
    let numbers: Vec<Vec<usize>> = track.segments.iter().map(|s| others.by_ref().take(s.own.len()).collect()).collect();
    assert!(others.next().is_none());
    let meets_next = |s: usize| {
        let Some(later) = track.segments.get(s + 1) else { return false };
        numbers[s].last().unwrap() + 1 == numbers[s + 1][0] && can_meet(&track.segments[s], later)
    };

    let mut samples = vec![None; takes.len()];
    for (s, (segment, Decoded { faces, frames })) in track.segments.iter().zip(&decoded).enumerate() {
        for (t, &take) in segment.own.clone().zip(&numbers[s]) {
            let mut values = if t == segment.own.start && s > 0 && meets_next(s - 1) {
                Feature::CutAcrossEchoes.note_if(track.is_echo(takes[take] - 1));
                cuts::fade(&frames[t], decoded[s - 1].frames.last().unwrap(), frames.get(t + 1), channels)
            } else if t + 1 == segment.own.end && meets_next(s) {
                cuts::fade(&frames[t], &decoded[s + 1].frames[0], frames[..t].last(), channels)
            } else {
                frames[t].clone()
            };
            for (value, &(lowest, highest)) in values.iter_mut().zip(track.bounds.iter().cycle()) {
                *value = value.clamp(lowest, highest);
            }
            samples[take] =
                Some(VertexSample { faces: faces[t].clone(), before_cuts: frames[t].clone(), before_seams: values });
        }
    }
    samples
}

fn can_meet(earlier: &Segment, later: &Segment) -> bool {
    let (Content::Mesh(a), Content::Mesh(b)) = (&earlier.content, &later.content) else { return false };
    a.face == b.face && earlier.margins.after && later.margins.before
}

fn decode(chunks: &Chunks, segment: &Segment, channels: usize) -> Decoded {
    match &segment.content {
        Content::Mesh(mesh) => mesh_frames(chunks, mesh, segm::Size { frames: segment.frames, channels }),
        Content::Cloud(links) => {
            assert!(!segment.margins.before && !segment.margins.after);
            Feature::UnusedCloudFrames.note_if(segment.own.len() < segment.frames);
            let points = |&vertices: &usize| Rc::new(Faces { vertices, sizes: Vec::new(), corners: Vec::new() });
            let faces = links.particles.iter().map(points).collect();
            Decoded { faces, frames: cloud::frames(chunks, links, channels) }
        }
    }
}

fn mesh_frames(chunks: &Chunks, mesh: &index::Mesh, size: segm::Size) -> Decoded {
    let channels = size.channels;
    let faces = chunks.chunk(mesh.face, "FACE", face::read);
    let submeshes = match mesh.subm {
        Some(chunk) => chunks.chunk(chunk, "SUBM", |fields| subm::read(fields, &faces)),
        None => subm::single(&faces),
    };
    assert_eq!(submeshes.len(), mesh.submeshes.len());
    let mut frames = vec![vec![0.0; faces.vertices * channels]; size.frames];
    for (submesh, links) in submeshes.iter().zip(&mesh.submeshes) {
        for (frame, own) in frames.iter_mut().zip(submesh_frames(chunks, links, &submesh.faces, size)) {
            for (vertex, sample) in submesh.vertices.iter().zip(own.chunks(channels)) {
                frame[vertex * channels..][..channels].copy_from_slice(sample);
            }
        }
    }
    let faces = Rc::new(faces);
    Decoded { faces: vec![faces; size.frames], frames }
}

fn submesh_frames(chunks: &Chunks, links: &index::Submesh, faces: &Faces, size: segm::Size) -> Vec<Frame> {
    chunks.chunk(links.segm, "SEGM", |fields| match links.pose_and_regn {
        Some((pose, regn)) => {
            let pose = chunks.chunk(pose, "POSE", |fields| pose::read(fields, faces));
            let regions = chunks.chunk(regn, "REGN", |fields| regn::read(fields, &pose));
            segm::read(fields, &pose, &regions, size)
        }
        None => lossless::read(fields, faces.vertices, size),
    })
}
