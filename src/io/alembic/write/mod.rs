//! A scene as an archive: the one that it came from, or a new one.

mod attributes;
mod builder;
mod convert;
mod cut;
mod enclose;
mod feed;
mod homes;
mod known;
mod restore;
mod schemas;
mod track;
mod tree;

use self::builder::Builder;
use super::ORIGIN;
use crate::error::{Context, Result};
use crate::io::{Staging, Target, Writer};

pub fn create(target: &Target, staging: &mut Staging) -> Result<Box<dyn Writer>> {
    let (shown, file) = (target.path.display(), staging.create(target.path)?);
    target.scene.validate().at(&shown)?;
    let builder = Builder::new(file).at(&shown)?;
    Ok(if target.scene.origin == ORIGIN {
        Box::new(restore::Restorer::new(target, builder).at(shown)?)
    } else {
        Box::new(convert::Converter::new(target, builder).at(shown)?)
    })
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::path::Path;

    use super::builder::{Holder, TOP};
    use super::*;
    use crate::io::alembic::header::{Form, Header, Label};
    use crate::io::alembic::native::{Globals, Outline};
    use crate::io::alembic::pod::Pod;
    use crate::io::alembic::sampling::Sampling;
    use crate::io::{ReadOptions, open};
    use crate::scene::view::Excerpt;
    use crate::scene::{Source, VISIBLE, Value};

    /// Has `fill` make an archive that has only sampling 0, and opens it.
    fn archive(folder: &Path, fill: impl FnOnce(&mut Builder)) -> Box<dyn Source + Send> {
        let path = folder.join("first.abc");
        let mut builder = Builder::new(File::create(&path).unwrap()).unwrap();
        fill(&mut builder);
        let samplings = vec![Sampling::uniform(0.0, 1.0)];
        builder.finish(Globals { version: 10800, metadata: "_ai_DCC_FPS=1".into(), fps: 1.0, samplings }).unwrap();
        open(&path, &ReadOptions::default()).unwrap().source
    }

    fn restore(source: &mut dyn Source, path: &Path) {
        let mut staging = Staging::new(false, &[]);
        let target = Target { path, name: "", scene: source.scene(), times: source.times() };
        let mut writer = create(&target, &mut staging).unwrap();
        (0..source.times().len()).for_each(|index| writer.push(&source.frame(index).unwrap()).unwrap());
        writer.finish().and_then(|_| staging.commit()).unwrap();
    }

    fn assert_restored(source: &mut dyn Source, folder: &Path) {
        restore(source, &folder.join("second.abc"));
        let [first, second] = ["first.abc", "second.abc"].map(|name| std::fs::read(folder.join(name)).unwrap());
        assert_eq!(first, second);
    }

    fn bytes(builder: &mut Builder, object: usize, name: &str, samples: &[i8]) {
        let property = builder.property(Holder::Object(object), Header::new(name, "", Form::Scalar, Pod::I8, 1));
        samples.iter().for_each(|&sample| builder.sample(property, &[sample as u8]).unwrap());
    }

    #[test]
    fn constants_leave_sampling_0_with_what_changes() {
        let folder = tempfile::tempdir().unwrap();
        let mut source = archive(folder.path(), |builder| {
            bytes(builder, TOP, "changing", &[1, 2, 3, 4]);
            bytes(builder, TOP, "constant", &[1; 4]);
        });
        let path = folder.path().join("second.abc");
        restore(&mut Excerpt::new(&mut *source, 2..4), &path);
        let part = open(&path, &ReadOptions::default()).unwrap().source;
        let entries = Outline::read(&part.scene().objects[0].native, 2).unwrap().entries;
        assert_eq!(Vec::from_iter(entries.iter().map(|it| (it.header.sampling, it.header.count))), [(1, 2); 2]);
        assert_eq!(part.times(), [2.0, 3.0]);
    }

    #[test]
    fn a_hidden_group_hides_only_what_defers_to_it() {
        let folder = tempfile::tempdir().unwrap();
        let mut source = archive(folder.path(), |builder| {
            let group = builder.object(TOP, Label::new("group", ""));
            bytes(builder, group, VISIBLE, &[0]);
            for (name, samples) in [("shown", &[1][..]), ("deferring", &[-1]), ("silent", &[])] {
                let child = builder.object(group, Label::new(name, ""));
                bytes(builder, child, VISIBLE, samples);
            }
        });
        let frame = source.frame(0).unwrap();
        let states = source.scene().named(VISIBLE).into_iter().map(|it| Some(frame.integers(it?)?[0]));
        assert_eq!(Vec::from_iter(states), [None, Some(1), Some(0), Some(0)]);
        assert_restored(&mut *source, folder.path());
    }

    #[test]
    fn the_source_of_an_instance_in_another_archive_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let mut source = archive(folder.path(), |builder| {
            builder.object(TOP, Label::new("here", ""));
            for (name, path) in [("near", &b"/here\0"[..]), ("far", b"/set/tree\0")] {
                let instance = builder.object(TOP, Label::new(name, homes::INSTANCE));
                homes::link(builder, instance, path).unwrap();
            }
        });
        let external = crate::io::External::of(&mut *source).unwrap();
        assert_eq!(Vec::from_iter(&external.instance_sources), ["/set/tree"]);
        assert_eq!(source.notes().iter().filter(|note| note.contains("/set/tree")).count(), 1);
    }

    /// Neither can be made with Alembic's Python module, so the sample scene lacks them.
    #[test]
    fn dimensions_and_names_that_are_not_utf8_come_back() {
        let folder = tempfile::tempdir().unwrap();
        let mut source = archive(folder.path(), |builder| {
            let object = builder.object(TOP, Label { name: b"caf\xe9".into(), ..Label::default() });
            let image = builder.property(Holder::Object(object), Header::new("image", "", Form::Array, Pod::U8, 1));
            for dimensions in [&[2, 3][..], &[3, 2], &[]] {
                builder.shaped_sample(image, &[1, 2, 3, 4, 5, 6], dimensions).unwrap();
            }
        });
        let dimensions = source.scene().find(0, "image.dims").unwrap();
        assert_eq!(source.frame(1).unwrap().values[dimensions], Some(Value::Longs([3, 2].into())));
        assert_restored(&mut *source, folder.path());
    }

    /// They could be compressed, and then not written back.
    #[test]
    fn dimensions_that_do_not_fit_are_refused_on_the_way_in() {
        let folder = tempfile::tempdir().unwrap();
        archive(folder.path(), |builder| {
            let image = builder.property(Holder::Object(TOP), Header::new("image", "", Form::Array, Pod::U8, 1));
            builder.shaped_sample(image, &[0; 21], &[3, 7]).unwrap();
        });
        let path = folder.path().join("first.abc");
        let (mut file, listed) = (std::fs::read(&path).unwrap(), [3u64, 7].map(u64::to_le_bytes).concat());
        let at = file.windows(listed.len()).position(|bytes| bytes == listed).unwrap();
        file[at] = 4;
        std::fs::write(&path, file).unwrap();
        let error = open(&path, &ReadOptions::default()).and_then(|mut input| input.source.frame(0)).unwrap_err();
        assert!(error.to_string().contains("do not fit its 21 elements"), "{error}");
    }
}
