//! Our values as `openusd`'s, and its numbers as ours.

use std::collections::HashMap;

use bytemuck::{Pod, bytes_of, cast_slice, pod_read_unaligned};
use openusd::sdf::{self, LayerOffset, ListOp, Path, Permission, Specifier, TimeCode, Value, Variability};

use super::layer::{Datum, EDITS, Fields, Link, Lookup};
use super::types::{Scalar, Type, Typed};
use crate::error::{Result, bail, ensure};

/// Pairs each plain type of numbers with its variants for one value and for an array.
macro_rules! plain_types {
    ($($name:literal $one:ident $many:ident,)+) => {
        /// A value's numbers as [`Typed::unpack`] takes them.
        pub fn packed(value: &Value) -> Option<&[u8]> {
            match value {
                $(Value::$one(one) => Some(bytes_of(one)), Value::$many(many) => Some(cast_slice(many)),)+
                _ => None,
            }
        }

        fn plain(ty: Type, bytes: &[u8]) -> Option<Value> {
            match ty.name() {
                $($name if ty.array => Some(Value::$many(elements(bytes))),
                  $name => elements(bytes).pop().map(Value::$one),)+
                _ => None,
            }
        }
    };
}

plain_types! {
    "uchar" Uchar UcharVec, "int" Int IntVec, "uint" Uint UintVec, "int64" Int64 Int64Vec, "uint64" Uint64 Uint64Vec,
    "half" Half HalfVec, "float" Float FloatVec, "double" Double DoubleVec,
    "int2" Vec2i Vec2iVec, "half2" Vec2h Vec2hVec, "float2" Vec2f Vec2fVec, "double2" Vec2d Vec2dVec,
    "int3" Vec3i Vec3iVec, "half3" Vec3h Vec3hVec, "float3" Vec3f Vec3fVec, "double3" Vec3d Vec3dVec,
    "int4" Vec4i Vec4iVec, "half4" Vec4h Vec4hVec, "float4" Vec4f Vec4fVec, "double4" Vec4d Vec4dVec,
    "quath" Quath QuathVec, "quatf" Quatf QuatfVec, "quatd" Quatd QuatdVec,
    "matrix2d" Matrix2d Matrix2dVec, "matrix3d" Matrix3d Matrix3dVec, "matrix4d" Matrix4d Matrix4dVec,
}

fn elements<T: Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(pod_read_unaligned).collect()
}

/// The value of a field, some of which have types of their own.
pub fn field(name: &str, datum: &Datum) -> Result<Value> {
    let strings: Vec<&str> = datum.typed().into_iter().flat_map(Typed::strings).collect();
    Ok(match (name, &strings[..], datum) {
        ("specifier", ["def"], _) => Specifier::Def.into(),
        ("specifier", ["over"], _) => Specifier::Over.into(),
        ("specifier", ["class"], _) => Specifier::Class.into(),
        ("variability", ["varying"], _) => Variability::Varying.into(),
        ("variability", ["uniform"], _) => Variability::Uniform.into(),
        ("permission", ["public"], _) => Permission::Public.into(),
        ("permission", ["private"], _) => Permission::Private.into(),
        ("specifier" | "variability" | "permission", ..) => bail!(Corrupt, "{strings:?} is no {name}"),
        ("relocates" | "layerRelocates", paths, _) => {
            Value::Relocates(paths.as_chunks().0.iter().map(|&[from, to]| (from.into(), to.into())).collect())
        }
        ("subLayerOffsets", _, Datum::Typed(offsets)) => Value::LayerOffsetVec(elements(&offsets.pack())),
        ("variantSelection", _, Datum::Dictionary(choices)) => {
            let choice = |set: &String| (set.clone(), choices.text(set).into());
            Value::VariantSelectionMap(choices.keys().map(choice).collect())
        }
        (_, _, Datum::Edits(lists)) => list_operation(name, lists)?,
        _ => value(datum)?,
    })
}

/// A value in the form from which the repair in [`binary`](super::binary) makes what USD expects.
pub fn value(datum: &Datum) -> Result<Value> {
    Ok(match datum {
        Datum::Block => Value::ValueBlock,
        Datum::Typed(value) => typed(value)?,
        Datum::Dictionary(entries) => Value::Dictionary(dictionary(entries)?),
        Datum::Unregistered(inner) => Value::Dictionary([(String::new(), value(inner)?)].into()),
        Datum::Samples(samples) => {
            let sample = |at: usize| if is_repeat(samples, at) { Ok(Value::ValueBlock) } else { value(&samples[at].1) };
            Value::TimeSamples((0..samples.len()).map(|at| Ok((samples[at].0, sample(at)?))).collect::<Result<_>>()?)
        }
        Datum::Edits(lists) => list_operation("", lists)?,
        Datum::Held | Datum::Links(_) => bail!(Corrupt, "a value is out of place"),
    })
}

/// Whether a sample can share the bytes of the one before it.
pub fn is_repeat(samples: &[(f64, Datum)], at: usize) -> bool {
    at > 0 && samples[at - 1].1 == samples[at].1
}

/// Whether the binary writer gets this value wrong, so that it is given one of another type with the right bytes.
pub fn is_disguised(Typed { ty, value }: &Typed) -> bool {
    match ty.name() {
        // It would compress these, where USD expects that only from 16 numbers.
        "int" | "uint" | "int64" | "uint64" => (4..16).contains(&(value.bytes().len() / ty.width())),
        "half2" => !ty.array,
        name => name == "pathExpression",
    }
}

fn typed(typed: &Typed) -> Result<Value> {
    let (ty, bytes) = (typed.ty, typed.pack());
    let (mut strings, first) = (typed.strings().map(String::from), bytes.first().copied());
    let mut string = || strings.next().unwrap_or_default();
    Ok(match (ty.name(), ty.array) {
        ("bool", false) => Value::Bool(first != Some(0)),
        ("bool", true) => Value::BoolVec(bytes.iter().map(|&byte| byte != 0).collect()),
        ("string", false) => Value::String(string()),
        ("token", false) => Value::token(string()),
        ("asset", false) => Value::AssetPath(string().into()),
        ("string" | "pathExpression", _) => Value::StringVec(strings.collect()),
        ("token", true) => Value::token_vec(strings),
        ("asset", true) => Value::AssetPathVec(strings.map(Into::into).collect()),
        ("path", _) => Value::PathVec(strings.map(Path::from).collect()),
        ("timecode", false) => Value::TimeCode(TimeCode(pod_read_unaligned(&bytes))),
        ("timecode", true) => Value::TimeCodeVec(elements(&bytes).into_iter().map(TimeCode).collect()),
        (_, true) if is_disguised(typed) && ty.width() == 4 => Value::FloatVec(elements(&bytes)),
        (_, true) if is_disguised(typed) => Value::DoubleVec(elements(&bytes)),
        _ => match plain(ty, &bytes) {
            Some(value) => value,
            None => bail!(Corrupt, "this is no {ty}"),
        },
    })
}

fn dictionary(entries: &Fields) -> Result<HashMap<String, Value>> {
    entries.iter().map(|(key, entry)| Ok((key.clone(), value(entry)?))).collect()
}

fn list_operation(name: &str, lists: &Fields) -> Result<Value> {
    fn strings<T: for<'a> From<&'a str>>(list: &Datum) -> Result<Vec<T>> {
        Ok(list.typed().into_iter().flat_map(Typed::strings).map(T::from).collect())
    }
    fn numbers<T: Pod>(list: &Datum) -> Result<Vec<T>> {
        Ok(list.typed().map(|list| elements(&list.pack())).unwrap_or_default())
    }
    fn links<T>(list: &Datum, link: fn(&Link) -> Result<T>) -> Result<Vec<T>> {
        if let Datum::Links(links) = list { links.iter().map(link).collect() } else { Ok(Vec::new()) }
    }
    let ty = lists.values().find_map(Datum::typed).map(|list| (list.ty.name(), list.ty.scalar()));
    Ok(match (name, ty) {
        ("payload", None) => Value::PayloadListOp(edits(lists, |list| links(list, payload))?),
        ("references", None) => Value::ReferenceListOp(edits(lists, |list| links(list, reference))?),
        (_, Some(("token", _))) => Value::TokenListOp(edits(lists, strings)?),
        (_, Some(("string", _))) => Value::StringListOp(edits(lists, strings)?),
        (_, Some((_, Scalar::Int))) => Value::IntListOp(edits(lists, numbers)?),
        (_, Some((_, Scalar::Uint))) => Value::UIntListOp(edits(lists, numbers)?),
        (_, Some((_, Scalar::Long))) => Value::Int64ListOp(edits(lists, numbers)?),
        (_, Some((_, Scalar::Ulong))) => Value::UInt64ListOp(edits(lists, numbers)?),
        _ => Value::PathListOp(edits(lists, strings)?),
    })
}

/// A list operation, with its items made by `items`.
pub fn edits<'a, T: Default + Clone + PartialEq>(
    lists: &'a Fields,
    mut items: impl FnMut(&'a Datum) -> Result<Vec<T>>,
) -> Result<ListOp<T>> {
    let [explicit, added, prepended, appended, deleted, ordered] =
        EDITS.map(|(edit, _)| lists.get(edit).map_or(Ok(Vec::new()), &mut items));
    Ok(ListOp {
        explicit: lists.contains_key("explicit"),
        explicit_items: explicit?,
        added_items: added?,
        prepended_items: prepended?,
        appended_items: appended?,
        deleted_items: deleted?,
        ordered_items: ordered?,
    })
}

fn payload(link: &Link) -> Result<sdf::Payload> {
    let sdf::Reference { asset_path, prim_path, layer_offset, .. } = reference(link)?;
    Ok(sdf::Payload { asset_path, prim_path, layer_offset: Some(layer_offset) })
}

fn reference(link: &Link) -> Result<sdf::Reference> {
    fn needs_repair(datum: &Datum) -> bool {
        match datum {
            Datum::Dictionary(entries) => entries.values().any(needs_repair),
            _ => datum.typed().is_none_or(is_disguised),
        }
    }
    ensure!(!link.custom.values().any(needs_repair), Unsupported, "this reference's customData needs a .usda");
    Ok(sdf::Reference {
        asset_path: link.asset.clone(),
        prim_path: link.path.as_str().into(),
        layer_offset: LayerOffset { offset: link.offset, scale: link.scale },
        custom_data: dictionary(&link.custom)?,
    })
}
