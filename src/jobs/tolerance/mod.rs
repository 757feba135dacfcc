//! What a `--tolerance` says, and which properties it names.

mod resolve;
mod unit;

use std::fmt::{self, Display};
use std::str::FromStr;

pub use resolve::{from_survey, resolve};
pub use unit::Unit;

use super::objects;
use crate::error::{Error, Result, bail};
use crate::scene::{Kind, NORMALS, POSITIONS, Property, Scene};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Amount {
    Absolute(f64),
    Percent(f64),
    Metres(f64),
    Degrees(f64),
}

/// One `--tolerance`: `0.0005`, `0.01%`, `0.5mm` or `2deg`, optionally after `NAME=`.
#[derive(Clone, Debug, PartialEq)]
pub struct Tolerance {
    /// A pattern of object names, or a property's name.
    name: Option<String>,
    amount: Amount,
}

impl FromStr for Tolerance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, text) = text.rsplit_once('=').map_or((None, text), |(name, text)| (Some(name.into()), text));
        let digits = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
        let Some(number) = digits.trim().parse().ok().filter(|number: &f64| *number >= 0.0 && number.is_finite())
        else {
            bail!(
                BadArgument,
                "write a distance that is not negative, as in 0.0005, 0.01% or 0.5mm, or an angle, as in normals=2deg"
            );
        };
        let amount = match &text[digits.len()..] {
            "" => Amount::Absolute(number),
            "%" => Amount::Percent(number),
            "deg" => Amount::Degrees(number),
            unit => Amount::Metres(number * unit.parse::<Unit>()?.0),
        };
        let amount =
            if number == 0.0 && !matches!(amount, Amount::Degrees(_)) { Amount::Absolute(0.0) } else { amount };
        Ok(Self { name, amount })
    }
}

impl Display for Tolerance {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.name.iter().try_for_each(|name| write!(out, "{name}="))?;
        match self.amount {
            Amount::Absolute(number) => write!(out, "{number}"),
            Amount::Percent(number) => write!(out, "{number}%"),
            Amount::Metres(number) => write!(out, "{number}m"),
            Amount::Degrees(number) => write!(out, "{number}deg"),
        }
    }
}

impl Tolerance {
    /// A share of each object's size.
    pub(super) fn percent(percent: f64) -> Self {
        Self { name: None, amount: if percent == 0.0 { Amount::Absolute(0.0) } else { Amount::Percent(percent) } }
    }

    pub(super) fn is_for_all_positions(&self) -> bool {
        self.name.as_ref().is_none_or(|name| name == POSITIONS) && !self.is_angle()
    }

    /// How closely it names a property of the object at `path`: by the property, by the object or not at all.
    /// Distances are for positions and angles for normals, but 0 is for everything.
    fn rank(&self, property: &Property, path: &str) -> Option<u8> {
        let suits = match self.amount {
            Amount::Degrees(_) => property.kind == Kind::Normal,
            amount => property.is_positions() || amount == Amount::Absolute(0.0),
        };
        match self.name.as_deref() {
            Some(name) if name == property.name && name != POSITIONS => Some(2),
            Some(NORMALS) if property.kind == Kind::Normal => Some(1),
            Some(name) => (name == property.name || (suits && objects::matches(name, path))).then_some(1),
            None => suits.then_some(0),
        }
    }

    pub(super) fn applies(&self, scene: &Scene, property: &Property) -> bool {
        self.rank(property, &scene.path(property.object)).is_some()
    }

    pub(super) fn names(&self, property: &Property) -> bool {
        self.name.as_ref() == Some(&property.name)
    }

    pub(super) fn is_angle(&self) -> bool {
        matches!(self.amount, Amount::Degrees(_))
    }
}
