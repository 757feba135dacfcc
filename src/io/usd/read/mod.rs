//! Makes a scene of a layer: an object for each prim and variant, and properties for the attributes with much data.
//! The objects are then arranged as USD composes them.

mod assemble;
mod attributes;
mod compose;
mod faces;
mod instancers;
mod meaning;
mod operations;
mod resolved;
mod stretch;
mod track;
mod tree;

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use self::compose::Stage;
use self::faces::Adoptions;
use self::tree::Tree;
use super::binary::Store;
use super::column::{Samples, Shared};
use super::layer::{Layer, Lookup, Prim};
use super::native::{self, Header, Natives, Slot};
use super::package::{self, File, Package};
use super::recording::Recording;
use super::sample::{Sample, Series};
use super::{ORIGIN, binary, externals, some_of, specs, text};
use crate::error::{Context, Result, bail, ensure};
use crate::io::paged::Paged;
use crate::io::{Input, ReadOptions};
use crate::scene::{FRAME_SLACK, Kind, Object, Property, Scene, Scope, Shape, Timing, Value, find_frame};

/// The object that holds a package's other files. No prim has such a name.
const PACKAGE: &str = "package files";

/// A scene in the making.
struct Reader {
    scene: Scene,
    /// For each property, its samples and their times.
    samples: Vec<Samples>,
    times: Vec<Arc<[f64]>>,
    shared_times: Shared<f64>,
    store: Store,
    /// When attributes that have blocks change, in the stage's time.
    block_times: Vec<f64>,
    notes: Vec<String>,
}

/// Where a layer comes from.
struct Origin<'a> {
    path: &'a Path,
    /// Whether an asset path names the layer's own file.
    is_own_asset: &'a dyn Fn(&str) -> bool,
    /// Its name in its package, if it has one, and the other files there.
    packaged: &'a str,
    files: Vec<File>,
}

pub fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    let mut recording = read(path).at(path.display())?;
    recording.scene.fps = options.fps.or(recording.scene.fps);
    Ok(Input { source: Box::new(recording), files: vec![path.into()] })
}

fn read(path: &Path) -> Result<Recording> {
    let file = fs::File::open(path)?;
    let whole = Paged::new(file.try_clone()?)?;
    if !whole.starts_with(package::MAGIC)? {
        let own = path.canonicalize().ok();
        let is_own_asset =
            &|asset: &str| own.is_some() && path.with_file_name("").join(asset).canonicalize().ok() == own;
        let (layer, store) = parse(whole)?;
        return record(&layer, store, Origin { path, is_own_asset, packaged: "", files: Vec::new() });
    }
    let Package { root, name, files } = package::read(&file)?;
    let is_own_asset = &|asset: &str| asset.trim_start_matches("./") == name;
    let (layer, store) = parse(root).at(name.escape_debug())?;
    record(&layer, store, Origin { path, is_own_asset, packaged: &name, files })
}

fn parse(file: Paged) -> Result<(Layer, Store)> {
    ensure!(file.length() > 0, Truncated, "the file is empty");
    let (specs, store) = if file.starts_with(binary::MAGIC)? { binary::read(file) } else { text::read(file) }?;
    Ok((specs::gather(specs)?, store))
}

fn record(layer: &Layer, store: Store, Origin { path, is_own_asset, packaged, files }: Origin) -> Result<Recording> {
    let scene = Scene {
        fps: Some(layer.fps()),
        metres_per_unit: Some(layer.metres_per_unit()),
        up_axis: Some(if layer.fields.text("upAxis") == "Z" { 2 } else { 1 }),
        origin: ORIGIN.into(),
        ..Scene::default()
    };
    let notes = externals::notes(layer, &files.iter().map(|file| file.0.as_str()).collect::<Vec<_>>());
    let mut reader = Reader {
        scene,
        samples: Vec::new(),
        times: Vec::new(),
        shared_times: Shared::default(),
        store,
        block_times: Vec::new(),
        notes,
    };
    let stage = Stage::new(layer, is_own_asset);
    let tree = Tree::new(&stage)?;
    let adoptions = Adoptions::new(layer, &tree);
    let add =
        |(spec, prim): (usize, &Prim)| reader.add_spec(spec, prim, &adoptions).at(format_args!("{:?}", prim.name));
    let (rests, stored): (Vec<Prim>, Vec<_>) = layer.prims.iter().enumerate().map(add).collect::<Result<_>>()?;
    reader.add_files(files);
    reader.check_baked(layer)?;
    assemble::run(&mut reader, layer, &tree, &adoptions, &stored)?;
    if layer.fields.contains_key("layerRelocates") {
        reader.notes.push("relocates come back in USD only; elsewhere the prims lie where they did before".into());
    }

    let times = reader.list_times(layer.fields.number("startTimeCode").filter(|time| time.is_finite()).unwrap_or(0.0));
    let range = [times[0], times[times.len() - 1]];
    let keys = reader.keys(&times);
    let name = path.display().to_string();
    let mut recording = Recording::new(name, reader.scene, times, keys, reader.samples, reader.store);
    recording.notes = reader.notes;
    stretch::set(&stage, tree.is_open, &mut recording)?;
    let header = Header { fields: layer.fields.clone(), range, objects: rests.len(), packaged: packaged.into() };
    keep_rest(&mut recording.scene, &rests, &header)?;
    Ok(recording)
}

impl Reader {
    /// Adds a property to the latest object.
    fn add(
        &mut self,
        name: &str,
        (kind, channels, scope): (Kind, usize, Scope),
        slot: Option<Slot>,
        all: Series,
    ) -> usize {
        let index = self.scene.add_property(self.scene.objects.len() - 1, name, kind, channels);
        let property = &mut self.scene.properties[index];
        (property.scope, property.timing) = (scope, Timing::Constant);
        property.native = slot.as_ref().map(Slot::write).unwrap_or_default();
        self.add_series(all);
        index
    }

    /// Adds one array of single numbers that stands for no attribute.
    fn add_constant(&mut self, object: usize, name: &str, value: Value) -> usize {
        let index = self.scene.add_property(object, name, value.kind(), 1);
        self.scene.properties[index].timing = Timing::Constant;
        self.add_series(vec![(0.0, Sample::Value(value))]);
        index
    }

    fn add_alias(&mut self, alias: Property) -> usize {
        self.scene.properties.push(alias);
        self.add_series(Series::new());
        self.samples.len() - 1
    }

    fn add_series(&mut self, series: Series) {
        self.times.push(self.shared_times.share(series.iter().map(|(time, _)| *time)));
        self.samples.push(series.into_iter().map(|(_, sample)| sample).collect());
    }

    /// Those of a property, or of its original.
    fn samples(&self, property: usize) -> impl Iterator<Item = Sample> {
        self.samples[self.scene.original(property)].iter()
    }

    fn add_files(&mut self, files: Vec<File>) {
        if !files.is_empty() {
            self.scene.objects.push(Object::new(PACKAGE, None, Shape::Other));
        }
        for (name, bytes) in files {
            let slot = Some(Slot::File(name.clone()));
            self.add(
                &format!("./{name}"),
                (Kind::Text, 1, Scope::Object),
                slot,
                vec![(0.0, Sample::Value(Value::Text(bytes)))],
            );
        }
    }

    /// Refuses a layer whose geometry or whose motion lies elsewhere.
    fn check_baked(&mut self, layer: &Layer) -> Result<()> {
        let positions = self.scene.positions();
        let moves =
            |object: usize| positions[object].is_some_and(|it| self.scene.properties[it].timing == Timing::Keys);
        // Baking leaves the weights, and makes a plain transform of the root.
        let has_root = layer.prims.iter().any(|prim| prim.schema() == "SkelRoot");
        let bindings = ["primvars:skel:jointWeights", "skel:blendShapeTargets"];
        let is_rigged = |prim: &Prim| has_root && bindings.iter().any(|name| prim.member(name).is_some());
        let rigged =
            (0..layer.prims.len()).filter(|&it| positions[it].is_some() && is_rigged(&layer.prims[it]) && !moves(it));
        let names: Vec<&str> = rigged.map(|object| layer.prims[object].name.as_str()).collect();
        if positions.iter().all(Option::is_none) {
            let notes: String = self.notes.iter().map(|note| format!(" ({note})")).collect();
            bail!(Unsupported, "this layer has no points of its own to compress; {}{notes}", why_no_points(layer));
        }
        if !names.is_empty() {
            let cause = format!("a skeleton moves {}, and the points are not baked", some_of(names));
            let way_out = "bake them with UsdSkel.BakeSkinning, or export without armatures and shape keys";
            ensure!((0..layer.prims.len()).any(moves), Unsupported, "{cause}; {way_out}");
            self.notes.push(format!("{cause}: the rig is kept, and the tolerance holds for the rest pose"));
        }
        Ok(())
    }

    /// The frames: each time that any property or alias has a key at, or else `start`.
    fn list_times(&self, start: f64) -> Vec<f64> {
        let keyed = self.times.iter().zip(&self.scene.properties).filter(|(_, it)| it.timing == Timing::Keys);
        let mut keyed = Vec::from_iter(keyed.map(|(times, _)| times));
        keyed.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let mut times = Vec::from_iter(keyed.into_iter().flat_map(|times| times.iter().map(|time| time + 0.0)));
        times.sort_by(f64::total_cmp);
        times.dedup();
        times.extend(self.shifted_times(&times));
        times.sort_by(f64::total_cmp);
        times.resize(times.len().max(1), start);
        times.shrink_to_fit();
        times
    }

    /// For each property, the frames of its keys.
    fn keys(&self, frames: &[f64]) -> Vec<Arc<[usize]>> {
        let mut known = HashMap::new();
        let keys = |(times, property): (&Arc<[f64]>, &Property)| {
            if property.timing == Timing::Constant {
                return Arc::default();
            }
            let find = || times.iter().map(|&key| frames.partition_point(|&time| time < key)).collect();
            Arc::clone(known.entry(times.as_ptr()).or_insert_with(find))
        };
        self.times.iter().zip(&self.scene.properties).map(keys).collect()
    }

    /// The times at which only aliases change. One that all but falls on a frame, or on a whole number, is that.
    fn shifted_times(&self, frames: &[f64]) -> Vec<f64> {
        let mut times = self.block_times.clone();
        for property in self.scene.properties.iter().filter(|property| property.timing == Timing::Keys) {
            if let Some(alias) = property.alias.as_ref().filter(|alias| alias.shifts_time()) {
                times.extend(self.times[alias.original].iter().map(|time| alias.own_time(*time)));
            }
        }
        times
            .iter_mut()
            .filter(|time| (**time - time.round()).abs() < FRAME_SLACK)
            .for_each(|time| *time = time.round() + 0.0);
        times.sort_by(f64::total_cmp);
        times.dedup_by(|later, earlier| *later - *earlier < FRAME_SLACK);
        times.retain(|&time| time.is_finite() && find_frame(frames, time).is_none());
        times
    }
}

/// Stores what the properties do not hold, and checks that a writer will accept it.
fn keep_rest(scene: &mut Scene, rests: &[Prim], header: &Header) -> Result<()> {
    let mut natives = Natives::default();
    scene.native = header.write();
    natives.header(&scene.native)?;
    for (object, rest) in scene.objects.iter_mut().zip(rests) {
        object.native = native::write_prim(rest, object.prototype);
        natives.prim(&object.native).at(&object.name)?;
    }
    Ok(())
}

/// What a layer without points has in their place, and the way out.
fn why_no_points(layer: &Layer) -> String {
    const SHAPES: [&str; 7] = ["Capsule", "Cone", "Cube", "Cylinder", "Plane", "Sphere", "Volume"];
    let mut points = layer.prims.iter().filter_map(|prim| prim.member("points"));
    let is_shape = |prim: &&Prim| SHAPES.iter().any(|shape| prim.schema().starts_with(shape));
    if let Some(points) = points.find(|points| points.has_values()) {
        format!("its points have the type {}, and must be point3f[]", points.fields.text("typeName"))
    } else if let Some(shape) = layer.prims.iter().find(is_shape) {
        format!("{:?} is a {}; export such shapes as meshes", shape.name, shape.schema())
    } else {
        "if other layers hold them, compress those, or make one layer with usdcat --flatten".into()
    }
}
