//! The layer of the USD plugin, through the `openusd` crate's reader. bindings/usd/tests has Pixar's library judge it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use i3d_gpu::io::LiveLayer;
use i3d_gpu::jobs::layer;
use openusd::sdf::AbstractData;
use openusd::usdc::CrateData;

use crate::common::folder::Folder;

struct Reader {
    layer: LiveLayer,
    offset: u64,
}

impl Read for Reader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.layer.read(self.offset, out).map_err(io::Error::other)?;
        self.offset += out.len() as u64;
        Ok(out.len())
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.offset = match to {
            SeekFrom::Start(offset) => offset,
            SeekFrom::End(step) => LiveLayer::BYTES.wrapping_add_signed(step),
            SeekFrom::Current(step) => self.offset.wrapping_add_signed(step),
        };
        Ok(self.offset)
    }
}

fn live(folder: &Folder) -> impl AbstractData + use<> {
    CrateData::open(Reader { layer: layer::open(&folder.path("a.i3d")).unwrap(), offset: 0 }, true).unwrap()
}

#[test]
fn it_has_the_fields_of_the_layer_that_is_written() {
    let folder = Folder::of_assets(&["shot.usda", "scene.abc", "cloth.pc2", "cloth.obj"]);
    for source in ["shot.usda", "scene.abc", "cloth.pc2"] {
        folder.ok(&format!("compress {source} -o a.i3d --effort fast --segment-frames 6 --force"));
        folder.ok("decompress a.i3d -o a.usdc --force");
        let written = CrateData::open(File::open(folder.path("a.usdc")).unwrap(), true).unwrap();
        let ours = live(&folder);
        assert_eq!(ours.spec_paths().len(), written.spec_paths().len());
        let mut with_samples = 0;
        for path in written.spec_paths() {
            let names = written.list_fields(&path).unwrap();
            assert_eq!(ours.list_fields(&path).unwrap(), names, "{source}: {path}");
            for name in names {
                let (got, wanted) = (ours.get_field(&path, &name).unwrap(), written.get_field(&path, &name).unwrap());
                // A NaN equals nothing, but prints as itself.
                assert!(got == wanted || format!("{got:?}") == format!("{wanted:?}"), "{path} {name}");
                with_samples += usize::from(name == "timeSamples");
            }
        }
        assert!(with_samples >= 2, "{source}");
    }
}

#[test]
fn a_damaged_segment_spoils_only_the_samples_that_need_it() {
    let folder = Folder::of_assets(&["cloth.pc2", "cloth.obj"]);
    folder.ok("compress cloth.pc2 -o a.i3d --effort fast --segment-frames 12");
    let mut bytes = folder.read("a.i3d");
    let last_segment = bytes.windows(4).rposition(|tag| tag == b"SEGM").unwrap();
    bytes[last_segment + 10] ^= 1;
    folder.write("a.i3d", bytes);
    let layer = live(&folder);
    let error = layer.get_field(&openusd::sdf::path("/cloth.points").unwrap(), "timeSamples").unwrap_err();
    assert!(format!("{error:?}").contains("checksum"), "{error:?}");
    layer.get_field(&openusd::sdf::path("/cloth.faceVertexIndices").unwrap(), "default").unwrap();
}
