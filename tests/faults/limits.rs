//! Small files that claim a lot.

use i3d_gpu::ErrorKind;
use i3d_gpu::format::bytes::Put;
use i3d_gpu::format::container::{ChunkWriter, Tag};
use i3d_gpu::format::cuts::Cuts;
use i3d_gpu::format::index::Index;
use i3d_gpu::format::track::{SegmentEntry, Track};
use i3d_gpu::scene::Scene;

use crate::common::decode;

/// One lossless segment, of a mesh with so many vertices, faces and corners.
fn claiming(counts: [usize; 3], frames: usize) -> Vec<u8> {
    let (mut chunks, mut payload) = (ChunkWriter::new(Vec::new()).unwrap(), Vec::new());
    counts.into_iter().for_each(|count| payload.number(count));
    payload.extend(&i3d_gpu::coding::faces::write(&i3d_gpu::scene::Topology::points(0))[3..]);
    let [faces, chunk] = [(Tag::Faces, &payload[..]), (Tag::Segment, &[])].map(|it| chunks.write(it.0, it.1).unwrap());
    let segment = SegmentEntry { first: 0, frames, cuts: Cuts::default(), unused: [0; 2], chunk, faces, layout: None };
    let track = Track { frames: (0..frames).collect(), segments: vec![segment], ..Track::default() };
    let times = (0..frames).map(|frame| frame as f64).collect();
    let index = Index { scene: Scene::single_mesh("a"), times, tracks: vec![track], ..Index::default() };
    chunks.finish(&index.write()).unwrap().0
}

fn cases() -> [(Vec<u8>, ErrorKind, &'static str); 7] {
    [
        (claiming([1 << 31, 0, 0], 1), ErrorKind::OverLimit, "2147483648 vertices"),
        (claiming([3, 1 << 31, 0], 1), ErrorKind::OverLimit, "2147483648 faces"),
        (claiming([3, 1, 1 << 31], 1), ErrorKind::OverLimit, "2147483648 corners"),
        (claiming([3, 0, 0], 513), ErrorKind::OverLimit, "513 frames"),
        (claiming([1 << 26, 0, 0], 6), ErrorKind::OverLimit, "values in a segment"),
        // Within the limits, but without the bytes that they would need.
        (claiming([1 << 26, 0, 0], 5), ErrorKind::Corrupt, "past the end"),
        (claiming([1 << 26, 1 << 29, 1 << 29], 1), ErrorKind::Corrupt, "segment 0"),
    ]
}

#[test]
fn each_count_is_held_to_its_limit() {
    assert!(decode(&claiming([0; 3], 2)).is_ok());
    for (file, kind, cause) in cases() {
        let error = decode(&file).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn none_of_them_takes_a_gibibyte_or_a_second_of_work() {
    let folder = crate::common::folder::Folder::new();
    for (file, _, cause) in cases() {
        folder.write("a.i3d", file);
        for line in ["verify a.i3d", "decompress a.i3d -o b.abc"] {
            let output = folder.limited("ulimit -d 1048576; ulimit -t 1", &format!("{line} --threads 2"));
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(output.status.code() == Some(1) && message.contains(cause), "{line}: {}: {message}", output.status);
        }
    }
}
