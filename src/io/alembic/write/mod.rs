//! A scene as an archive: the one that it came from, or a new one.

mod builder;
mod convert;
mod cut;
mod enclose;
mod feed;
mod homes;
mod restore;
mod schemas;
mod track;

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

    use super::builder::{Holder, TOP};
    use super::*;
    use crate::io::alembic::header::{Form, Header, Label};
    use crate::io::alembic::native::Globals;
    use crate::io::alembic::pod::Pod;
    use crate::io::alembic::sampling::Sampling;
    use crate::io::{ReadOptions, open};
    use crate::scene::Value;

    /// Neither can be made with Alembic's Python module, so the sample scene lacks them.
    #[test]
    fn dimensions_and_names_that_are_not_utf8_come_back() {
        let folder = tempfile::tempdir().unwrap();
        let (first, second) = (folder.path().join("first.abc"), folder.path().join("second.abc"));
        let mut builder = Builder::new(File::create(&first).unwrap()).unwrap();
        let object = builder.object(TOP, Label { name: b"caf\xe9".into(), ..Label::default() });
        let image = builder.property(Holder::Object(object), Header::new("image", "", Form::Array, Pod::U8, 1));
        for dimensions in [&[2, 3][..], &[3, 2], &[]] {
            builder.shaped_sample(image, &[1, 2, 3, 4, 5, 6], dimensions).unwrap();
        }
        let samplings = vec![Sampling::uniform(0.0, 1.0)];
        builder.finish(Globals { version: 10800, metadata: "".into(), fps: 1.0, samplings }).unwrap();

        let (mut source, mut staging) =
            (open(&first, &ReadOptions::default()).unwrap().source, Staging::new(false, &[]));
        let dimensions = source.scene().find(0, "image.dims").unwrap();
        assert_eq!(source.frame(1).unwrap().values[dimensions], Some(Value::Longs([3, 2].into())));
        let target = Target { path: &second, name: "", scene: source.scene(), times: source.times() };
        let mut writer = create(&target, &mut staging).unwrap();
        (0..3).for_each(|index| writer.push(&source.frame(index).unwrap()).unwrap());
        writer.finish().and_then(|_| staging.commit()).unwrap();
        assert_eq!(std::fs::read(first).unwrap(), std::fs::read(second).unwrap());
    }
}
