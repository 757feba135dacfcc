//! Encoding and decoding a generated clip on the CPU. `i3d-gpu bench` sets a GPU beside it, stage by stage.

use std::io::Cursor;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use i3d_gpu::encode::{Effort, Encoder, Options};
use i3d_gpu::io::generated::Sea;
use i3d_gpu::metrics::Deviation;
use i3d_gpu::scene::{Clip, Sink, Source};
use i3d_gpu::{Decoder, Result};

const SIDE: usize = 100;
const FRAMES: usize = 120;
const TOLERANCE: f64 = 0.014;

fn encode(clip: &Clip, effort: Effort) -> Result<Vec<u8>> {
    let mut encoder = Encoder::new(Vec::new(), clip.scene(), &[TOLERANCE], Options { effort, ..Options::default() })?;
    clip.frames().iter().try_for_each(|frame| encoder.push(frame))?;
    Ok(encoder.finish()?.0)
}

fn decode(file: &[u8]) -> Result<Clip> {
    Clip::read(&mut Decoder::new(Cursor::new(file))?)
}

fn codec(criterion: &mut Criterion) {
    let clip = Clip::read(&mut Sea::new(SIDE, FRAMES)).expect("the clip is generated");
    let mut group = criterion.benchmark_group("vertex-frames");
    group.sample_size(10).throughput(Throughput::Elements((SIDE * SIDE * FRAMES) as u64));
    for effort in [Effort::Fast, Effort::Default, Effort::Max] {
        let file = encode(&clip, effort).expect("the clip encodes");
        for (source, decoded) in clip.frames().iter().zip(decode(&file).expect("the file decodes").frames()) {
            let [source, decoded] = [source, decoded].map(|frame| &frame.vertices(0).expect("it has positions").values);
            assert!(Deviation::of(source, decoded, 3, 0.0).worst <= TOLERANCE);
        }
        group.bench_function(format!("encode/{effort:?}"), |bencher| bencher.iter(|| encode(&clip, effort)));
        group.bench_function(format!("decode/{effort:?}"), |bencher| bencher.iter(|| decode(&file)));
    }
    group.finish();
}

criterion_group!(benches, codec);
criterion_main!(benches);
