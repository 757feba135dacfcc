//! A scene as an archive: the one that it came from, or a new one.

mod builder;
mod convert;
mod cut;
mod enclose;
mod feed;
mod homes;
mod restore;
mod schemas;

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
