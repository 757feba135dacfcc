//! What happens between the encoder and a device: traffic, small limits, sampled checks and wrong results.

mod common;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use common::clips::{cloth, sheet, tentacle};
use common::liar::{Liar, OUT_OF_MEMORY};
use common::{clip, decode, encode, gpu, ripple, rippling, round_trip, shared_gpu, worst_error};
use i3d_gpu::backend::Backend;
use i3d_gpu::backend::gpu::Tuning;
use i3d_gpu::backend::twin::Twin;
use i3d_gpu::encode::{Check, Effort, Options};
use i3d_gpu::io::generated::{Sea, grid};
use i3d_gpu::scene::Clip;
use i3d_gpu::{Decoder, ErrorKind};

fn on(backend: Arc<dyn Backend>) -> Options {
    Options { backend, fallback: false, ..Options::default() }
}

#[test]
fn each_frame_goes_up_once_and_coded_bytes_come_down() {
    const SIDE: usize = 150;
    const FRAMES: usize = 160;
    let source = Clip::read(&mut Sea::new(SIDE, FRAMES)).unwrap();
    for (effort, check) in [(Effort::Fast, Check::All), (Effort::Default, Check::Sample)] {
        let Some(backend) = gpu(Tuning::default()) else { return };
        let (bytes, _) = encode(&source, &[0.01], Options { effort, check, ..on(backend.clone()) }).unwrap();
        let traffic = backend.traffic();
        let up = traffic.bytes_up as f64 / (SIDE * SIDE * FRAMES * 12) as f64;
        assert!((1.0..1.2).contains(&up), "{effort:?}: {up} up");
        let down = (traffic.bytes_down - traffic.covariance_bytes) as f64 / bytes.len() as f64;
        assert!(traffic.symbol_bytes == 0 && (0.5..2.0).contains(&down), "{effort:?}: {down} down, {traffic:?}");
    }
}

#[test]
fn a_small_device_gets_smaller_submeshes_and_a_tiny_one_hands_over() {
    let with = |buffer_bytes| {
        let backend = gpu(Tuning { buffer_bytes, ..Tuning::default() })?;
        Some(round_trip(&rippling(150, 40), 1e-3, Options { backend, ..Options::default() }))
    };
    let Some((small, tiny)) = with(8 << 20).zip(with(1 << 16)) else { return };
    let found = &small.summary.properties[0];
    assert!(small.outcome.fallback.is_none() && found.submeshes[0] > 1 && found.cuts.is_empty(), "{found:?}");
    assert!(tiny.outcome.fallback.unwrap().contains("limit") && tiny.outcome.adapters == ["CPU"]);
}

#[test]
fn a_device_makes_files_of_the_size_of_the_cpus() {
    let Some(backend) = shared_gpu() else { return };
    for source in [cloth(), tentacle(30, 60), rippling(60, 50)] {
        let size =
            |options| round_trip(&source, 2e-4, Options { submesh_vertices: 2000, ..options }).bytes.len() as f64;
        let ratio = size(on(backend.clone())) / size(Options::default());
        assert!((0.98..1.02).contains(&ratio), "{ratio}");
    }
}

/// A rippling sheet of which a band rests, so that holds cross every cut.
fn partly_resting() -> Clip {
    clip(grid(60), 50, |vertex, frame| ripple(60, vertex, if vertex % 60 < 9 { 0 } else { frame }))
}

#[test]
fn a_sampled_check_gives_the_same_frames_and_says_that_it_ran() {
    let backends = [Arc::new(Liar::new("nothing")) as Arc<dyn Backend>].into_iter().chain(shared_gpu());
    for backend in backends {
        for source in [partly_resting(), cloth(), tentacle(40, 60)] {
            let options = Options { segment_frames: Some(34), submesh_vertices: 2000, ..on(backend.clone()) };
            let whole = round_trip(&source, 1e-4, options.clone());
            let (bytes, outcome) = encode(&source, &[1e-4], Options { check: Check::Sample, ..options }).unwrap();
            let decoded = decode(&bytes).unwrap();
            assert!(worst_error(&source, &decoded, 0) <= 1e-4 && outcome.deviations[0].worst <= 1e-4);
            assert!(decoded.frames() == whole.decoded.frames(), "{}", backend.name());

            let share = outcome.deviations[0].samples() as f64 / whole.outcome.deviations[0].samples() as f64;
            assert!((0.04..0.08).contains(&share), "{share} of the samples were checked");
            assert_eq!([outcome.check, whole.outcome.check], [Check::Sample, Check::All]);
            let summary = Decoder::new(std::io::Cursor::new(bytes)).unwrap().summary().unwrap();
            assert!(summary.properties[0].is_sampled && !whole.summary.properties[0].is_sampled);
        }
    }
}

#[test]
fn the_cpu_checks_all_of_its_own_work_whatever_is_asked() {
    let trip = round_trip(&sheet(30, 40), 1e-4, Options { check: Check::Sample, ..Options::default() });
    assert!(trip.outcome.check == Check::All && !trip.summary.properties[0].is_sampled);
}

#[test]
fn a_wrong_result_is_caught_and_the_cpu_redoes_the_work() {
    let source = sheet(30, 40);
    let honest = round_trip(&source, 1e-4, Options::default()).bytes;
    let kernels = ["assign", "predict", "histogram", "rans"];
    let lies = kernels.iter().flat_map(|&kernel| [(kernel, Check::All), (kernel, Check::Sample)]);
    for (kernel, check) in lies.chain([("correct", Check::Sample)]) {
        let options = Options { backend: Arc::new(Liar::new(kernel)), check, ..Options::default() };
        let trip = round_trip(&source, 1e-4, options.clone());
        assert!(trip.outcome.fallback.is_some() && trip.outcome.adapters == ["CPU"], "{kernel}, {check:?}");
        assert!(trip.bytes == honest, "{kernel}, {check:?}");
        let error = encode(&source, &[1e-4], Options { fallback: false, ..options }).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device, "{kernel}, {check:?}");
    }
}

#[test]
fn a_wrong_anchor_or_wrong_cloth_is_caught() {
    for (kernel, source) in [("taps", partly_resting()), ("predict", cloth())] {
        let backend = Arc::new(Liar::new(kernel));
        let options = Options { backend, check: Check::Sample, segment_frames: Some(34), ..Options::default() };
        let (bytes, outcome) = encode(&source, &[2e-4], options).unwrap();
        assert!(outcome.fallback.is_some() && worst_error(&source, &decode(&bytes).unwrap(), 0) <= 2e-4, "{kernel}");
    }
}

#[test]
fn the_cpu_takes_over_whichever_call_runs_out_of_memory() {
    for calls in 0.. {
        let liar = Arc::new(Liar::new(OUT_OF_MEMORY));
        liar.calls_left.store(calls, Ordering::Relaxed);
        let options =
            Options { backend: liar.clone(), segment_frames: Some(16), submesh_vertices: 300, ..Options::default() };
        let fallback = round_trip(&sheet(24, 30), 1e-4, options).outcome.fallback;
        if liar.calls_left.load(Ordering::Relaxed) >= 0 {
            return assert!(fallback.is_none() && calls > 20, "{calls} calls");
        }
        assert!(fallback.is_some_and(|reason| reason.contains("out of memory")), "call {calls}");
    }
}

#[test]
fn a_kernel_that_only_informs_choices_cannot_break_the_bound() {
    for kernel in ["mmd", "stretch", "covariance", "trials", "cloth trials"] {
        for source in [sheet(30, 40), cloth()] {
            round_trip(&source, 1e-4, Options { backend: Arc::new(Liar::new(kernel)), ..Options::default() });
        }
    }
}

#[test]
fn the_twin_check_names_each_wrong_kernel() {
    for kernel in ["assign", "mmd", "stretch", "covariance", "trials", "predict", "histogram", "rans", "correct"] {
        let twin = Arc::new(Twin::new(Arc::new(Liar::new(kernel))));
        let options = Options { backend: twin.clone(), check: Check::Sample, ..Options::default() };
        encode(&sheet(30, 40), &[1e-4], options).unwrap();
        let wrong = twin.agreements().into_iter().filter(|(_, found)| !found.holds()).map(|(name, _)| name);
        assert_eq!(wrong.collect::<Vec<_>>(), [kernel]);
    }
}
