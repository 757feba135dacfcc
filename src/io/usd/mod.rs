//! Not built yet.

use std::path::Path;

use super::{Input, ReadOptions, Staging, Target, Writer};
use crate::error::{Result, bail};

pub const ORIGIN: &str = "usd";

pub fn open(_: &Path, _: &ReadOptions) -> Result<Input> {
    bail!(Unsupported, "usd is not read yet")
}

pub fn create(_: &Target, _: &mut Staging) -> Result<Box<dyn Writer>> {
    bail!(Unsupported, "usd is not written yet")
}
