//! Files whose segments have several submeshes.

use std::io::Cursor;
use std::sync::Arc;

use i3d_gpu::Decoder;
use i3d_gpu::encode::{Effort, Options};
use i3d_gpu::format::container::{ChunkWriter, Tag};
use i3d_gpu::format::import::Import;
use i3d_gpu::format::index::Index;
use i3d_gpu::scene::{Clip, Frame, Source};

use crate::common::{decode, encode, rippling, worst_error};

/// A file that is put together from submeshes that were each encoded alone. The second is lossless.
fn assembled(clip: &Clip, tolerance: f64, most_vertices: usize, segment_frames: usize) -> Vec<u8> {
    let topology = &clip.frames()[0].vertices(0).unwrap().topology;
    let values = Vec::from_iter(clip.frames().iter().map(|frame| Arc::clone(&frame.vertices(0).unwrap().values)));
    let submeshes = i3d_gpu::encode::submeshes::cut(&values, 3, topology, most_vertices);
    let mut chunks = ChunkWriter::new(Vec::new()).unwrap();
    let faces = chunks.write(Tag::Faces, &i3d_gpu::coding::faces::write(topology)).unwrap();
    let partition = chunks.write(Tag::Submeshes, &submeshes.write(topology)).unwrap();
    let mut whole: Option<Index> = None;
    for (number, topology) in submeshes.topologies(topology).into_iter().map(Arc::new).enumerate() {
        let frame = |(time, values): (u32, &Arc<[f32]>)| {
            Frame::single_mesh(time.into(), &topology, submeshes.gather(number, values, 3))
        };
        let part = Clip::new(clip.scene().clone(), (0..).zip(&values).map(frame).collect());
        let options = Options { effort: Effort::Fast, segment_frames: Some(segment_frames), ..Options::default() };
        let bytes = encode(&part, &[if number == 1 { 1e-12 } else { tolerance }], options).unwrap().0;
        let (mut file, mut index) = Import::open("part".into(), Cursor::new(bytes)).unwrap();
        index.rename(|tag, id| file.copy(tag, id, &mut chunks)).unwrap();
        let Some(whole) = &mut whole else {
            whole = Some(index);
            continue;
        };
        for (entry, own) in whole.tracks[0].segments.iter_mut().zip(&index.tracks[0].segments) {
            assert_eq!((entry.frames, entry.cuts), (own.frames, own.cuts));
            entry.faces = faces;
            entry.submeshes = Some(partition);
            entry.coded.extend(&own.coded);
        }
    }
    chunks.finish(&whole.unwrap().write()).unwrap().0
}

#[test]
fn every_way_of_decoding_gives_the_same_frames_within_the_bound() {
    let source = rippling(40, 90);
    let file = assembled(&source, 1e-4, 400, 30);
    let decoded = decode(&file).unwrap();
    assert!((1e-5..=1e-4).contains(&worst_error(&source, &decoded, 0)));
    let least = (1..).map(|it| it << 14).find(|&memory| Decoder::within(Cursor::new(&file), memory).is_ok()).unwrap();
    for memory in [least, 1 << 30] {
        let mut decoder = Decoder::within(Cursor::new(&file), memory).unwrap();
        assert_eq!(decoder.summary().unwrap().properties[0].submeshes, [4; 3]);
        let mut values = vec![0.0; 4800];
        for frame in (0..90).chain((0..90).rev()).chain((0..90).map(|it| it * 37 % 90)) {
            decoder.fill(0, frame as f64, &mut values).unwrap();
            assert!(values == *decoded.frames()[frame].vertices(0).unwrap().values, "frame {frame}");
            assert!(decoder.frame(frame).unwrap() == decoded.frames()[frame], "frame {frame}");
        }
    }
}
