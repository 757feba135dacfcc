//! Files that a release wrote. Neither they nor their hashes may ever change.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::{Path, PathBuf};

use i3d_gpu::Decoder;
use i3d_gpu::scene::{Action, Clip, Source};
use twox_hash::XxHash3_64;

use crate::common::folder::Folder;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("assets/compat")
}

pub fn files() -> BTreeMap<String, Vec<u8>> {
    let paths = std::fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|it| it == "i3d"));
    paths.map(|path| (path.file_name().unwrap().to_str().unwrap().into(), std::fs::read(path).unwrap())).collect()
}

/// All that a decoder gives, in a form that owes nothing to the file's.
#[derive(Default)]
struct Transcript(Vec<u8>);

impl Transcript {
    fn numbers(&mut self, numbers: impl IntoIterator<Item = f64>) {
        self.bytes(&Vec::from_iter(numbers.into_iter().flat_map(f64::to_le_bytes)));
    }

    fn counts(&mut self, counts: impl IntoIterator<Item = usize>) {
        self.numbers(counts.into_iter().map(|count| count as f64));
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.0.extend((bytes.len() as u64).to_le_bytes().iter().chain(bytes));
    }
}

fn hash(file: &[u8]) -> String {
    let (mut decoder, mut out) = (Decoder::new(Cursor::new(file)).unwrap(), Transcript::default());
    let clip = Clip::read(&mut decoder).unwrap();
    let scene = clip.scene();
    [scene.fps, scene.metres_per_unit, scene.up_axis.map(f64::from)].into_iter().for_each(|it| out.numbers(it));
    [scene.origin.as_bytes(), &scene.native].iter().for_each(|it| out.bytes(it));
    out.numbers(clip.times().iter().copied());
    for object in &scene.objects {
        [object.name.as_bytes(), &object.native].iter().for_each(|it| out.bytes(it));
        [object.parent, object.instance_of].into_iter().for_each(|it| out.counts(it));
        out.counts([object.prototype.into(), object.shape as usize, object.clockwise.into(), object.operations.len()]);
        out.numbers([object.stretch, object.slack]);
        for step in &object.operations {
            let action = Action::ALL.iter().position(|&it| it == step.action).unwrap();
            out.counts([action, step.property, step.first, step.inverse.into()]);
        }
    }
    for (number, it) in scene.properties.iter().enumerate() {
        [it.name.as_bytes(), &it.native].iter().for_each(|it| out.bytes(it));
        out.counts([
            it.object,
            it.kind as usize,
            it.channels,
            it.usage as usize,
            it.scope as usize,
            it.timing as usize,
        ]);
        out.counts(it.indices);
        out.numbers(decoder.tolerance(number));
        out.counts(decoder.keys(number).iter().copied());
        for frame in clip.frames() {
            frame.values[number].iter().for_each(|value| out.bytes(value.bytes()));
            if let Some(topology) = frame.vertices(number).map(|it| &it.topology) {
                [topology.sizes(), topology.corners()].iter().for_each(|it| out.counts(it.iter().map(|&n| n as usize)));
            }
        }
    }
    format!("{:016x}", XxHash3_64::oneshot(&out.0))
}

#[test]
fn each_decodes_to_its_hash() {
    let table = std::fs::read_to_string(folder().join("README.md")).unwrap();
    let rows = table.lines().map(|row| Vec::from_iter(row.split('`'))).filter(|cells| cells[0] == "| ");
    let listed = BTreeMap::from_iter(rows.map(|cells| (cells[1].to_owned(), cells[3].to_owned())));
    assert_eq!(BTreeMap::from_iter(files().into_iter().map(|(name, file)| (name, hash(&file)))), listed);
}

#[test]
fn the_page_describes_each() {
    files().iter().for_each(|(name, file)| crate::assert_same(name, file));
}

/// The decoder only carries `native` bytes, so the hashes would not notice a writer that has forgotten how to read them.
#[test]
fn scenes_go_back_to_their_formats_whole() {
    let (folder, files) = (Folder::new(), files());
    let outputs = ["alembic.abc", "usd.usda", "usdz.usdz", "obj_#.obj", "ply_#.ply", "npy.npy"];
    for output in outputs {
        let name = format!("{}.i3d", output.split(['.', '_']).next().unwrap());
        folder.write(&name, &files[&name]);
        folder.ok(&format!("decompress {name} -o {output}"));
        let mut back = i3d_gpu::io::open(&folder.path(output), &Default::default()).unwrap().source;
        let [back, frozen] = [Clip::read(&mut *back).unwrap(), crate::common::decode(&files[&name]).unwrap()];
        let natives = |clip: &Clip| {
            let scene = clip.scene().clone();
            // A USD prim's first byte says whether it showed when it was read, which is no part of the layer.
            let skipped = usize::from(scene.origin == "usd");
            let objects = scene.objects.into_iter().map(|it| Vec::from_iter(it.native.into_iter().skip(skipped)));
            let below = objects.chain(scene.properties.into_iter().filter(|it| it.alias.is_none()).map(|it| it.native));
            (scene.origin, scene.native, Vec::from_iter(below.filter(|native| !native.is_empty())))
        };
        assert!(natives(&back) == natives(&frozen) && back.times() == frozen.times(), "{name}");
    }
}
