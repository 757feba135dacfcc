//! USD's value types, and how the scene's samples hold them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use openusd::gf::f16;

use crate::error::{ErrorKind, Result, ensure};
use crate::scene::{Kind, Value};

/// One number of a value, or one string.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Bool,
    Byte,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
    Text,
}

/// Each type's name, its number in a binary file, its scalar and how many of those an element has.
const BASES: [(&str, u8, Scalar, u8); 33] = {
    use Scalar::*;
    [
        ("bool", 1, Bool, 1),
        ("uchar", 2, Byte, 1),
        ("int", 3, Int, 1),
        ("uint", 4, Uint, 1),
        ("int64", 5, Long, 1),
        ("uint64", 6, Ulong, 1),
        ("half", 7, Half, 1),
        ("float", 8, Float, 1),
        ("double", 9, Double, 1),
        ("string", 10, Text, 1),
        ("token", 11, Text, 1),
        ("asset", 12, Text, 1),
        ("matrix2d", 13, Double, 4),
        ("matrix3d", 14, Double, 9),
        ("matrix4d", 15, Double, 16),
        ("quatd", 16, Double, 4),
        ("quatf", 17, Float, 4),
        ("quath", 18, Half, 4),
        ("double2", 19, Double, 2),
        ("float2", 20, Float, 2),
        ("half2", 21, Half, 2),
        ("int2", 22, Int, 2),
        ("double3", 23, Double, 3),
        ("float3", 24, Float, 3),
        ("half3", 25, Half, 3),
        ("int3", 26, Int, 3),
        ("double4", 27, Double, 4),
        ("float4", 28, Float, 4),
        ("half4", 29, Half, 4),
        ("int4", 30, Int, 4),
        // No attribute has this type, but arcs and relationships list paths.
        ("path", 40, Text, 1),
        ("timecode", 56, Double, 1),
        ("pathExpression", 57, Text, 1),
    ]
};

/// The types of USD's first releases whose names changed by more than a letter's case.
const RENAMED: [(&str, &str); 9] = [
    ("Point", "point3d"),
    ("PointFloat", "point3f"),
    ("Normal", "normal3d"),
    ("NormalFloat", "normal3f"),
    ("Vector", "vector3d"),
    ("VectorFloat", "vector3f"),
    ("Color", "color3d"),
    ("ColorFloat", "color3f"),
    ("Frame", "frame4d"),
];

/// Today's name for an old one, such as `float3[]` for `Vec3f[]`. USD writes only these.
pub fn modern_name(name: &str) -> Option<String> {
    let (stem, brackets) = name.split_at(name.trim_end_matches("[]").len());
    let stem = match stem.as_bytes() {
        [b'V', b'e', b'c', count @ b'2'..=b'4', precision] => {
            let scalar = ["int", "half", "float", "double"].into_iter().find(|it| it.as_bytes()[0] == *precision)?;
            format!("{scalar}{}", char::from(*count))
        }
        [b'Q', b'u', b'a', b't', b'h' | b'f' | b'd'] | [b'M', b'a', b't', b'r', b'i', b'x', b'2'..=b'4', b'd'] => {
            stem.to_ascii_lowercase()
        }
        _ => RENAMED.iter().find(|pair| pair.0 == stem)?.1.into(),
    };
    Some(stem + brackets)
}

/// A type without its role: `point3f[]` and `color3f[]` are both `float3[]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    base: u8,
    pub array: bool,
}

impl Type {
    pub fn parse(name: &str) -> Option<Self> {
        Self::without_role(name).or_else(|| Self::with_role(name))
    }

    fn without_role(name: &str) -> Option<Self> {
        let stem = name.strip_suffix("[]");
        let base = BASES.iter().position(|base| base.0 == stem.unwrap_or(name))?;
        Some(Self { base: base as u8, array: stem.is_some() })
    }

    fn with_role(name: &str) -> Option<Self> {
        let modern = modern_name(name);
        let name = modern.as_deref().unwrap_or(name);
        let (name, array) = name.strip_suffix("[]").map_or((name, false), |name| (name, true));
        let roles = ["point", "normal", "vector", "color", "texCoord", "frame"];
        let name = match roles.iter().find_map(|role| name.strip_prefix(role)).map(str::as_bytes) {
            _ if ["frame4d", "Transform"].contains(&name) => "matrix4d".into(),
            _ if ["PointIndex", "EdgeIndex", "FaceIndex"].contains(&name) => "int".into(),
            Some(&[count, b'h']) => format!("half{}", char::from(count)),
            Some(&[count, b'f']) => format!("float{}", char::from(count)),
            Some(&[count, b'd']) => format!("double{}", char::from(count)),
            _ => name.into(),
        };
        Self::without_role(&name).filter(|ty| !ty.array).map(|ty| Self { array, ..ty })
    }

    /// A type that the code names.
    pub fn of(name: &'static str) -> Self {
        Self::parse(name).expect("the type is in the table")
    }

    pub fn from_code(code: u8, array: bool) -> Option<Self> {
        BASES.iter().position(|base| base.1 == code).map(|base| Self { base: base as u8, array })
    }

    /// The name of one element's type.
    pub fn name(self) -> &'static str {
        BASES[usize::from(self.base)].0
    }

    pub fn code(self) -> u8 {
        BASES[usize::from(self.base)].1
    }

    pub fn scalar(self) -> Scalar {
        BASES[usize::from(self.base)].2
    }

    pub fn channels(self) -> usize {
        BASES[usize::from(self.base)].3.into()
    }

    pub fn is_quaternion(self) -> bool {
        self.name().starts_with("quat")
    }

    /// The exact kind of property that holds it.
    pub fn kind(self) -> Kind {
        match self.scalar() {
            Scalar::Bool | Scalar::Byte | Scalar::Int | Scalar::Uint => Kind::Integer,
            Scalar::Long | Scalar::Ulong => Kind::Long,
            Scalar::Half | Scalar::Float => Kind::Float,
            Scalar::Double => Kind::Double,
            Scalar::Text => Kind::Text,
        }
    }

    /// The bytes of one element once [packed](Typed::pack).
    pub fn width(self) -> usize {
        match self.scalar() {
            Scalar::Bool | Scalar::Byte => 1,
            Scalar::Half => 2 * self.channels(),
            _ => self.kind().width() * self.channels(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.name(), if self.array { "[]" } else { "" })
    }
}

/// A value that fits its type. Each string ends with a zero byte, and a quaternion's real part comes first.
#[derive(Clone, Debug)]
pub struct Typed {
    pub ty: Type,
    pub value: Value,
}

impl PartialEq for Typed {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.value.is_same(&other.value)
    }
}

impl Typed {
    pub fn new(ty: Type, value: &Value) -> Result<Self> {
        let value = value.floats().map_or_else(|| value.clone(), |floats| Value::Floats(Arc::clone(floats)));
        let whole = match &value {
            Value::Text(text) => str::from_utf8(text).is_ok() && text.last().is_none_or(|&last| last == 0),
            numbers => numbers.bytes().len().is_multiple_of(ty.kind().width() * ty.channels()),
        };
        let typed = Self { ty, value };
        ensure!(typed.value.kind() == ty.kind() && whole && (ty.array || typed.len() == 1), Corrupt, "this is no {ty}");
        Ok(typed)
    }

    pub fn from_strings(ty: Type, strings: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut text = Vec::new();
        for string in strings {
            text.extend_from_slice(string.as_ref().as_bytes());
            text.push(0);
        }
        Self { ty, value: Value::Text(text.into()) }
    }

    /// Its strings; none if it holds numbers.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        let text = if let Value::Text(text) = &self.value { str::from_utf8(text).ok() } else { None };
        text.unwrap_or_default().split_terminator('\0')
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match &self.value {
            Value::Text(_) => self.strings().count(),
            numbers => numbers.bytes().len() / (self.ty.kind().width() * self.ty.channels()),
        }
    }

    /// The scalars at their own width, little-endian.
    pub fn pack(&self) -> Cow<'_, [u8]> {
        match (&self.value, self.ty.scalar()) {
            (Value::Integers(numbers), Scalar::Bool | Scalar::Byte) => numbers.iter().map(|&x| x as u8).collect(),
            (Value::Floats(numbers), Scalar::Half) => {
                numbers.iter().flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect()
            }
            (value, _) => value.bytes().into(),
        }
    }

    pub fn unpack(ty: Type, bytes: &[u8]) -> Result<Self> {
        fn each<T, const N: usize>(bytes: &[u8], number: impl Fn([u8; N]) -> T) -> Arc<[T]> {
            bytes.as_chunks().0.iter().copied().map(number).collect()
        }
        if !bytes.len().is_multiple_of(ty.width()) {
            return Err(ErrorKind::Corrupt.because(format_args!("{} bytes are no {ty}", bytes.len())));
        }
        let value = match ty.scalar() {
            Scalar::Bool | Scalar::Byte => Value::Integers(each(bytes, |[byte]| byte.into())),
            Scalar::Int | Scalar::Uint => Value::Integers(each(bytes, i32::from_le_bytes)),
            Scalar::Long | Scalar::Ulong => Value::Longs(each(bytes, i64::from_le_bytes)),
            Scalar::Half => Value::Floats(each(bytes, |bytes| f16::from_le_bytes(bytes).to_f32())),
            Scalar::Float => Value::Floats(each(bytes, f32::from_le_bytes)),
            Scalar::Double => Value::Doubles(each(bytes, f64::from_le_bytes)),
            Scalar::Text => Value::Text(bytes.into()),
        };
        Self::new(ty, &value)
    }
}
