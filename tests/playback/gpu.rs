//! The shaders against the CPU.

use i3d_gpu::ErrorKind;
use i3d_gpu::encode::Options;
use i3d_gpu::gpu::{Player, Target, wgpu};
use i3d_gpu::io::generated::grid;
use i3d_gpu::math::random::Random;
use i3d_gpu::scene::{Source, Topology};
use wgpu::BufferUsages as Usages;

use crate::common::cases::{ALL, cut_every, named};
use crate::common::clips;
use crate::common::stage::Stage;
use crate::meshes::cube;
use crate::reading::{FIVE, assert_reads_ahead, spied};
use crate::screen::Screen;
use crate::{bits, common, fill, open, show};

fn screen(limits: wgpu::Limits) -> Option<Screen> {
    common::adapter().map(|_| Screen::open(limits).unwrap())
}

/// Every frame, and a time after every second one, which includes the way back to the first.
fn assert_same(screen: &Screen, name: &str, bytes: &[u8]) {
    let [mut cpu, mut other] = [open(bytes), open(bytes)];
    [&mut cpu, &mut other].into_iter().for_each(|decoder| decoder.set_looping(true));
    let (mut player, frames) = (Player::new(&screen.shaders, other), cpu.times().to_vec());
    for time in frames.iter().copied().chain(frames.iter().rev().step_by(2).map(|time| time + 0.37)) {
        for object in Vec::from_iter((0..cpu.scene().objects.len()).filter(|&it| cpu.positions(it).is_some())) {
            let ([positions, normals], wanted) = (screen.show(&mut player, object, time), show(&mut cpu, object, time));
            assert!(bits(&positions) == bits(&wanted[0]), "{name} on {}: object {object} at {time}", screen.name);
            let is_unit = |normal: &[f32]| (normal.iter().map(|part| part * part).sum::<f32>() - 1.0).abs() < 1e-4;
            assert!(normals.chunks(3).all(is_unit), "{name}: a normal of {object} at {time} is no direction");
            // Beside a parked vertex a face's area is lost in rounding, and an overflow may give any value.
            let is_loose = ["edited", "edited submeshes", "joined", "overflowing"].contains(&name);
            let is_near = |(a, b): (&f32, &f32)| is_loose || (a - b).abs() < 1e-3;
            assert!(normals.iter().zip(&wanted[1]).all(is_near), "{name}: normals of {object} at {time}");
        }
    }
}

#[test]
fn positions_have_the_bits_of_the_cpu_and_normals_are_close() {
    let Some(screen) = screen(wgpu::Limits::downlevel_defaults()) else { return };
    ALL.iter().for_each(|(name, bytes)| assert_same(&screen, name, bytes));
    assert_same(&screen, "smooth", &cube(None, true));
    assert_same(&screen, "hard", &cube(Some(2.0), false));
}

#[test]
fn seams_tear_in_the_same_frames_as_on_the_cpu() {
    let Some(screen) = screen(wgpu::Limits::downlevel_defaults()) else { return };
    let mut stage = Stage::default();
    stage.fraying(2, 20, &mut Random(1));
    let file = stage.file(20, &["0.001"]);
    let (whole, mut decoder) = (common::decode(&file).unwrap(), open(&file));
    for (frame, property) in whole.frames().iter().flat_map(|frame| [(frame, 0), (frame, 1)]) {
        assert_eq!(bits(&fill(&mut decoder, property, frame.time)), bits(frame.floats(property).unwrap()));
    }
    let times = Vec::from_iter(whole.times().iter().flat_map(|&time| [time, time + 0.4]));
    let mut player = Player::new(&screen.shaders, open(&file));
    for (time, object) in times.into_iter().flat_map(|time| [(time, 0), (time, 1)]) {
        assert_eq!(bits(&screen.show(&mut player, object, time)[0]), bits(&show(&mut decoder, object, time)[0]));
    }
}

#[test]
fn extreme_scales_keep_their_bits_and_their_normals() {
    let Some(screen) = screen(Default::default()) else { return };
    for (name, scale) in [("subnormal", 1e-39), ("tiny", 1e-15), ("huge", 1.2e19), ("overflowing", 1e30)] {
        let sheet = common::clip(grid(4), 3, |vertex, frame| common::ripple(4, vertex, frame).map(|x| x * scale));
        assert_same(&screen, name, &common::encode(&sheet, &[0.0], Options::default()).unwrap().0);
    }
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(screen) = screen(Default::default()) else { return };
    let (mut playing, fresh) = (Player::new(&screen.shaders, open(&FIVE)), Player::new(&screen.shaders, open(&FIVE)));
    let target = Target { buffer: &screen.buffer(1 << 16, Usages::STORAGE), stride: 12, position: 0, normal: None };
    screen.show(&mut playing, 0, 0.0);
    screen.device.destroy();
    for mut player in [playing, fresh] {
        let mut encoder = screen.device.create_command_encoder(&Default::default());
        assert_eq!(player.record(&mut encoder, 0, 1.0, target).unwrap_err().kind(), ErrorKind::Device);
    }
}

#[test]
fn a_segment_too_large_for_one_buffer_is_split_into_pages() {
    let limits = |bytes| wgpu::Limits {
        max_storage_buffer_binding_size: bytes,
        max_compute_workgroups_per_dimension: 5,
        ..Default::default()
    };
    let Some((small, tiny)) = screen(limits(80_000)).zip(screen(limits(1000))) else { return };
    // The cloth's trajectories take 27 x 12 bytes for each vertex.
    assert!(show(&mut open(named("cloth")), 0, 0.0)[0].len() * 27 * 4 > 2 * 80_000);
    ["cloth", "edited", "edited submeshes", "rigid"]
        .into_iter()
        .for_each(|name| assert_same(&small, name, named(name)));

    let target = Target { buffer: &tiny.buffer(1 << 16, Usages::STORAGE), stride: 12, position: 0, normal: None };
    let mut encoder = tiny.device.create_command_encoder(&Default::default());
    let error = Player::new(&tiny.shaders, open(named("cloth"))).record(&mut encoder, 0, 0.0, target).unwrap_err();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("limit of 1000"), "{error}");
}

/// The cloth three times over, each at another moment, beside a rigid shard. Some vertices rest for a while.
fn laundry(tolerance: f64, submesh_vertices: usize) -> common::Trip {
    const COPIES: usize = 3;
    const SHARD_SIDE: usize = 7;
    let cloth = clips::cloth();
    let sheet = &cloth.frames()[0].vertices(0).unwrap().topology;
    let count = sheet.vertices();
    let shard = grid(SHARD_SIDE);
    let mut sizes = Vec::new();
    let mut corners = Vec::new();
    for (piece, topology) in [&**sheet; COPIES].into_iter().chain([&shard]).enumerate() {
        sizes.extend(topology.sizes());
        corners.extend(topology.corners().iter().map(|corner| corner + (piece * count) as u32));
    }
    let topology = Topology::new(COPIES * count + shard.vertices(), sizes, corners).unwrap();
    let clip = common::clip(topology, 37, |vertex, frame| {
        let copy = vertex / count;
        if copy == COPIES {
            return clips::shard(1, SHARD_SIDE, vertex % count, frame);
        }
        let resting = vertex % 35..vertex % 35 + 3;
        let frame = if vertex % 97 == 0 && resting.contains(&frame) { resting.start } else { frame };
        common::position(&cloth, vertex % count, frame + 3 * copy).map(|value| f64::from(value) + 2.0 * copy as f64)
    });
    let trip = common::round_trip(&clip, tolerance, Options { submesh_vertices, ..cut_every(37) });
    assert!(trip.summary.properties[0].forms.contains(&"cloth") && trip.part("holds") > 30);
    trip
}

#[test]
fn cloth_plays_from_its_symbols() {
    let Some(screen) = screen(wgpu::Limits::downlevel_defaults()) else { return };
    let held = || screen.device.generate_allocator_report().map_or(0, |report| report.total_allocated_bytes);
    let bytes = laundry(2e-4, 1 << 16).bytes;
    let before = held();
    let mut player = Player::new(&screen.shaders, open(&bytes));
    let [positions, _] = screen.show(&mut player, 0, 0.0);
    // The trajectories alone would take more than all that the device now holds.
    assert!(held() - before < (37 * size_of_val(&positions[..])) as u64, "{} bytes", held() - before);
    assert_same(&screen, "laundry", &bytes);
    // Here most rows have a symbol that passes a byte.
    assert_same(&screen, "fine laundry", &laundry(3e-6, 1 << 16).bytes);
}

#[test]
fn submeshes_of_cloth_share_pages_or_fall_back_to_their_trajectories() {
    let [cut, whole] = [1500, 1 << 16].map(|vertices| laundry(2e-4, vertices).bytes);
    // A row takes 108 bytes, so the smaller limit has room for two of the three submeshes, and not for the whole.
    for (bytes, limit) in [(&cut, 1 << 27), (&cut, 320_000), (&whole, 320_000)] {
        let limits = wgpu::Limits {
            max_storage_buffer_binding_size: limit,
            max_compute_workgroups_per_dimension: 40,
            ..Default::default()
        };
        let Some(screen) = screen(limits) else { return };
        assert_same(&screen, &format!("laundry within {limit} bytes"), bytes);
    }
}

#[test]
fn calls_share_an_encoder_a_pass_and_a_buffer_and_leave_the_rest_alone() {
    let Some(screen) = screen(Default::default()) else { return };
    let (mut player, mut cpu) = (Player::new(&screen.shaders, open(&FIVE)), open(&FIVE));
    let (times, vertices) = ([3.0, 59.5, 90.0], 24 * 24);
    let buffer = &screen.buffer(40 * vertices, Usages::STORAGE | Usages::COPY_SRC | Usages::COPY_DST);
    screen.queue.write_buffer(buffer, 0, bytemuck::cast_slice(&vec![7.0f32; 10 * vertices]));
    let mut encoder = screen.device.create_command_encoder(&Default::default());
    let targets = [4, 16, 28].map(|position| Target { buffer, stride: 40, position, normal: None });
    player.record(&mut encoder, 0, times[0], targets[0]).unwrap();
    let mut pass = encoder.begin_compute_pass(&Default::default());
    for call in [1, 2] {
        player.record_in(&mut pass, 0, times[call], targets[call]).unwrap();
    }
    drop(pass);
    let wrong = [
        (Target { buffer, stride: 44, position: 0, normal: None }, "the buffer has"),
        (Target { buffer, stride: 14, position: 0, normal: None }, "multiples of 4"),
        (Target { buffer, stride: 20, position: 0, normal: Some(12) }, "overlap"),
        (Target { buffer: &screen.buffer(1 << 16, Usages::VERTEX), stride: 12, position: 0, normal: None }, "STORAGE"),
    ];
    for (target, part) in wrong {
        let error = player.record(&mut encoder, 0, 0.0, target).unwrap_err();
        assert!(error.kind() == ErrorKind::BadArgument && error.to_string().contains(part), "{error}");
    }
    let frames = times.map(|time| crate::fill(&mut cpu, 0, time));
    let vertex = |it: usize| [7.0].into_iter().chain(frames.iter().flat_map(move |frame| frame.as_chunks::<3>().0[it]));
    assert!(screen.read(encoder, buffer) == Vec::from_iter((0..vertices).flat_map(vertex)));
}

#[test]
fn playing_resident_segments_makes_no_buffer() {
    let Some(screen) = screen(Default::default()) else { return };
    let bytes = common::encode(&common::rippling(24, 40), &[1e-4], cut_every(20)).unwrap().0;
    let mut player = Player::new(&screen.shaders, open(&bytes));
    let buffers = [0; 3].map(|_| screen.buffer(1 << 16, Usages::STORAGE));
    // Until it is submitted, the encoder keeps alive whatever was made for it.
    let mut encoder = screen.device.create_command_encoder(&Default::default());
    let mut lap = |step: f64, stride: u32| {
        for tick in 0..160 {
            let target = Target { buffer: &buffers[tick % 3], stride, position: 0, normal: Some(12) };
            player.record(&mut encoder, 0, step * tick as f64, target).unwrap();
        }
        screen.device.generate_allocator_report().map(|report| report.allocations.len())
    };
    let warm = lap(0.25, 24);
    assert!(warm.is_some() || cfg!(target_vendor = "apple"), "{} has no report of its memory", screen.name);
    assert_eq!(lap(0.2371, 24), warm);
    assert!(warm.is_none() || lap(0.25, 28) > warm, "the report misses the buffers for a new layout");
}

#[test]
fn the_worker_uploads_each_next_segment() {
    let Some(screen) = screen(Default::default()) else { return };
    let ((mut decoder, reads, _), mut cpu) = (spied(&FIVE), open(&FIVE));
    decoder.prepare_ahead().unwrap();
    decoder.set_looping(true);
    cpu.set_looping(true);
    let mut player = Player::new(&screen.shaders, decoder);
    assert_reads_ahead(&reads, -1.0, |time| {
        assert!(screen.show(&mut player, 0, time)[0] == crate::fill(&mut cpu, 0, time), "at {time}");
    });
}
