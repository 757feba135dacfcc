//! Values, from text.

use openusd::gf::f16;

use super::SUBSTITUTIONS;
use super::scan::{Scanner, utf8};
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::format::limits;
use crate::io::usd::layer::{DEPTH, Datum, Fields};
use crate::io::usd::types::{Scalar, Type, Typed};

/// The metadata that USD and its schemas register, by type. Text does not say what type a field has.
const REGISTERED: [(&str, &str); 11] = [
    ("bool", "active hasOwnedSubLayers hidden instanceable noLoadHint"),
    ("int", "elementSize framePrecision unauthoredValuesIndex"),
    ("int64", "arraySizeConstraint"),
    ("float", "weight"),
    (
        "double",
        "endFrame endTimeCode framesPerSecond kilogramsPerUnit metersPerUnit startFrame startTimeCode \
         timeCodesPerSecond",
    ),
    (
        "string",
        "comment displayGroup displayName documentation owner prefix renderSettingsPrimPath sessionOwner suffix \
         symmetricPeer",
    ),
    (
        "token",
        "bindMaterialAs colorManagementSystem colorSpace connectability constraintTargetIdentifier defaultPrim \
         interpolation kind outputName renderType typeName upAxis",
    ),
    ("asset", "colorConfiguration"),
    ("string[]", "clipSets displayGroupOrder variantSetNames"),
    ("token[]", "allowedTokens apiSchemas"),
    ("asset[]", "payloadAssetDependencies"),
];
const DICTIONARIES: &str = "assetInfo clips customData customLayerData expressionVariables fallbackPrimTypes limits \
                            sdrMetadata symmetryArguments uiHints variantSelection";
const LIST_OPERATIONS: &str = "apiSchemas clipSets inactiveIds variantSetNames";

/// The value of a metadata field. `edit` is the word before its name, such as `prepend`.
pub fn metadata(text: &mut Scanner, name: &str, edit: Option<&str>) -> Result<Datum> {
    let is_in = |names: &str| names.split(' ').any(|other| other == name);
    let ty = REGISTERED.iter().find(|entry| is_in(entry.1)).map(|entry| Type::of(entry.0));
    if is_in(LIST_OPERATIONS) {
        return edits(text, ty.unwrap_or(Type::of("int64[]")), edit.unwrap_or("explicit"));
    }
    if let Some(edit) = edit {
        return Ok(Datum::Edits([(edit.into(), unregistered(text)?)].into()));
    }
    Ok(match ty {
        Some(ty) => value(text, ty)?,
        None if name == "permission" => Datum::token(text.word()?),
        // Its value may be left out.
        None if name == "symmetryFunction" => Datum::token(if text.ends_line() { "" } else { text.word()? }),
        None if SUBSTITUTIONS.contains(&name) => Datum::Dictionary(substitutions(text)?),
        None if is_in(DICTIONARIES) => Datum::Dictionary(dictionary(text, 1)?),
        None if text.peek() == Some(b'{') => Datum::Unregistered(Datum::Dictionary(dictionary(text, 2)?).into()),
        None => unregistered(text)?,
    })
}

/// A value of a type that USD does not know, which it keeps as text.
pub fn unregistered(text: &mut Scanner) -> Result<Datum> {
    Ok(Datum::Unregistered(Datum::strings("string", [text.source()?]).into()))
}

/// Pairs of strings, as in `{ "left": "right" }`.
fn substitutions(text: &mut Scanner) -> Result<Fields> {
    let mut pairs = Fields::new();
    text.list(*b"{}", |text| {
        let key = text.string()?;
        text.expect(b':')?;
        pairs.insert(key, Datum::strings("string", [text.string()?]));
        Ok(())
    })?;
    Ok(pairs)
}

/// One list of a list operation, which may be `None` or a bare item.
pub fn edits(text: &mut Scanner, ty: Type, edit: &str) -> Result<Datum> {
    let mut bytes = Vec::new();
    if text.peek() == Some(b'[') {
        text.list(*b"[]", |text| scalar(text, ty, &mut bytes))?;
    } else if !text.eat_word("None") {
        scalar(text, ty, &mut bytes)?;
    }
    Ok(Datum::Edits([(edit.into(), Datum::Typed(Typed::unpack(ty, &bytes)?))].into()))
}

pub fn dictionary(text: &mut Scanner, depth: usize) -> Result<Fields> {
    limits::check("nested dictionaries", depth, DEPTH)?;
    let mut entries = Fields::new();
    text.list(*b"{}", |text| {
        let word = text.word()?;
        let ty = finish_type(text, word)?;
        ensure!(ty.is_some() || word == "dictionary", Corrupt, "expected the type of a dictionary's entry");
        let key = if matches!(text.peek(), Some(b'"' | b'\'')) { text.string()? } else { text.word()?.into() };
        text.expect(b'=')?;
        let datum = match ty {
            Some(ty) => value(text, ty)?,
            None => Datum::Dictionary(dictionary(text, depth + 1)?),
        };
        entries.insert(key, datum);
        Ok(())
    })?;
    Ok(entries)
}

/// The type that starts with this word, if any does.
pub fn finish_type(text: &mut Scanner, word: &str) -> Result<Option<Type>> {
    let Some(mut ty) = Type::parse(word).filter(|_| word != "path") else { return Ok(None) };
    ty.array = text.eat(b'[');
    if ty.array {
        text.expect(b']')?;
    }
    Ok(Some(ty))
}

/// The next of an attribute's samples, or nothing at the brace that ends them.
pub fn sample(text: &mut Scanner, ty: Type) -> Result<Option<(f64, Datum)>> {
    if text.eat(b'}') {
        return Ok(None);
    }
    let time = float(text.numeral()?, "time")?;
    text.expect(b':')?;
    let datum = value(text, ty)?;
    _ = text.eat(b',') || text.eat(b';');
    Ok(Some((time, datum)))
}

pub fn value(text: &mut Scanner, ty: Type) -> Result<Datum> {
    if text.eat_word("None") {
        return Ok(Datum::Block);
    }
    for feature in ["AnimationBlock", "edit"] {
        ensure!(!text.eat_word(feature), Unsupported, "'{feature}' cannot be kept; flatten with usdcat --flatten");
    }
    let (mut bytes, shape) = (Vec::new(), shape(ty));
    if ty.array {
        text.list(*b"[]", |text| element(text, ty, &shape, &mut bytes))?;
    } else {
        element(text, ty, &shape, &mut bytes)?;
    }
    Typed::unpack(ty, &bytes).map(Datum::Typed)
}

/// The lengths of an element's tuples, outermost first.
pub fn shape(ty: Type) -> Vec<usize> {
    match ty.channels() {
        1 => Vec::new(),
        channels if ty.name().starts_with("matrix") => vec![channels.isqrt(); 2],
        channels => vec![channels],
    }
}

fn element(text: &mut Scanner, ty: Type, shape: &[usize], out: &mut Vec<u8>) -> Result<()> {
    let Some((&length, inner)) = shape.split_first() else { return scalar(text, ty, out) };
    for index in 0..length {
        text.expect(if index == 0 { b'(' } else { b',' })?;
        element(text, ty, inner, out)?;
    }
    text.eat(b',');
    text.expect(b')')
}

/// Appends one scalar as [`Typed::unpack`] takes it.
fn scalar(text: &mut Scanner, ty: Type, out: &mut Vec<u8>) -> Result<()> {
    let name = ty.name();
    let numeral = match text.peek() {
        _ if ty.scalar() == Scalar::Text => "",
        // A word such as `true` or `inf` may have quotes.
        Some(b'"' | b'\'') => utf8(text.quoted()?)?,
        _ => text.numeral()?,
    };
    // USD rounds to a double first, and from there to the narrower floats.
    let float = || float(numeral, name);
    let is_any = |words: [&str; 2]| words.iter().any(|word| word.eq_ignore_ascii_case(numeral));
    match ty.scalar() {
        Scalar::Bool => out.push(u8::from(is_any(["true", "yes"]) || (!is_any(["false", "no"]) && float()? != 0.0))),
        Scalar::Byte => out.push(integer(numeral, name)?),
        Scalar::Int => out.extend(integer::<i32>(numeral, name)?.to_le_bytes()),
        Scalar::Uint => out.extend(integer::<u32>(numeral, name)?.to_le_bytes()),
        Scalar::Long => out.extend(integer::<i64>(numeral, name)?.to_le_bytes()),
        Scalar::Ulong => out.extend(integer::<u64>(numeral, name)?.to_le_bytes()),
        Scalar::Half => out.extend(f16::from_f32(float()? as f32).to_le_bytes()),
        Scalar::Float => out.extend_from_slice(&(float()? as f32).to_le_bytes()),
        Scalar::Double => out.extend(float()?.to_le_bytes()),
        Scalar::Text if name == "asset" => out.extend(text.asset()?.bytes().chain([0])),
        Scalar::Text if name == "path" => out.extend(text.path()?.bytes().chain([0])),
        Scalar::Text => out.extend(text.string()?.bytes().chain([0])),
    }
    Ok(())
}

pub fn float(numeral: &str, what: &str) -> Result<f64> {
    ensure!(!numeral.is_empty(), Corrupt, "expected a number");
    numeral.parse().map_err(|_| misfit(numeral, what))
}

/// USD takes a float for an integer too, and cuts off its fraction.
fn integer<T: std::str::FromStr + TryFrom<i128>>(numeral: &str, what: &str) -> Result<T> {
    numeral.parse().or_else(|_| {
        let number = float(numeral, what)?;
        T::try_from(number as i128).ok().filter(|_| number.is_finite()).ok_or_else(|| misfit(numeral, what))
    })
}

fn misfit(numeral: &str, what: &str) -> Error {
    ErrorKind::Corrupt.because(format_args!("{numeral:?} is no {what}"))
}
