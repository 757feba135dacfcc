//! `.i3d` files, opened as a game opens a stranger's.

#[path = "../../../tests/common/heap.rs"]
mod heap;
#[path = "../../../tests/common/limit.rs"]
mod limit;

use std::io::Cursor;

use i3d_gpu::io::{self, Format, Merged, Staging, Target};
use i3d_gpu::scene::{Source, filled};
use i3d_gpu::{Decoder, Result};

/// The decoder's allowance. It is low, so that runs are quick and a count that it overlooks shows.
const MEMORY: usize = 16 << 20;

/// It changes with most mutations, so it can pick among ways to run.
fn index_checksum_byte(bytes: &[u8]) -> usize {
    bytes.iter().nth_back(12).copied().unwrap_or(0).into()
}

/// Decodes some frames whole, and plays some times between them.
pub fn play(bytes: &[u8]) {
    crate::start();
    let before = heap::reset_peak();
    let play = || -> Result<()> {
        // Half the runs get the least that the file asks for, which makes the decoder lean.
        let is_lean = index_checksum_byte(bytes) % 2 == 1;
        let memory = if is_lean { limit::least_memory(bytes, MEMORY as u64) } else { MEMORY as u64 };
        let mut decoder = Decoder::within(Cursor::new(bytes), memory)?;
        _ = decoder.summary();
        decoder.set_looping(true);
        let places = decoder.scene().places()?;
        for index in crate::some_frames(&decoder) {
            _ = decoder.frame(index);
            let time = decoder.times()[index] + 0.25;
            for (number, place) in places.iter().enumerate() {
                _ = decoder.placement(&places, number, time);
                let Ok(Some(mesh)) = decoder.mesh(place.object, time) else { continue };
                assert!(mesh.indices().iter().all(|&index| (index as usize) < mesh.vertices()));
                let [mut positions, mut normals] = [0; 2].map(|_| vec![0.0; 3 * mesh.vertices()]);
                _ = decoder.fill_mesh(place.object, time, &mut positions, Some(&mut normals));
                _ = decoder.fill_attribute(place.object, ("colours", 3), time, &mut positions);
                _ = decoder.regions(place.object, time);
            }
        }
        Ok(())
    };
    _ = play();
    let peak = heap::peak() - before;
    assert!(peak <= 2 * MEMORY, "{peak} bytes");
}

/// Writes the file in other formats. Their writers read the `native` bytes, which the decoder only carries.
pub fn export(bytes: &[u8]) {
    let write = |name: &str| -> Result<()> {
        let path = crate::start().join(name);
        let mut source: Box<dyn Source + Send> = Box::new(Decoder::within(Cursor::new(bytes.to_vec()), MEMORY as u64)?);
        let format = Format::of(&path)?;
        let is_own = format.holds_scenes() && source.scene().origin == format.origin();
        if !format.holds_scenes() && !io::is_single_mesh(source.scene()) {
            source = Box::new(Merged::new(source)?);
        }
        let (scene, times) = (source.scene().clone(), Vec::from_iter(source.times().iter().copied().take(3)));
        let (all, mut staging) = (vec![true; scene.properties.len()], Staging::new(false, &[]));
        let mut writer = io::create(&Target { path: &path, name: "clip", scene: &scene, times: &times }, &mut staging)?;
        for index in 0..times.len() {
            writer.push(&if is_own { source.frame(index) } else { filled(&mut *source, index, &all) }?)?;
        }
        writer.finish().map(drop)
    };
    // One format a run.
    let names = ["a.abc", "a.usda", "a.abc", "a.usdc", "a_#.obj", "a_#.ply", "a.npy", "a.usdz"];
    _ = write(names[index_checksum_byte(bytes) % names.len()]);
}
