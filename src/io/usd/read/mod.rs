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

use std::path::Path;

use self::compose::Stage;
use self::faces::Adoptions;
use self::tree::Tree;
use super::layer::{Layer, Lookup, Prim};
use super::native::{self, Header, Natives, Slot};
use super::package::{self, File};
use super::{ORIGIN, binary, externals, some_of, specs, text};
use crate::error::{Context, Result, bail, ensure};
use crate::io::{Input, ReadOptions};
use crate::scene::{
    FRAME_SLACK, Frame, Kind, Object, Property, Scene, Scope, Shape, Source, Timing, Value, find_frame,
};

/// The object that holds a package's other files. No prim has such a name.
const PACKAGE: &str = "package files";

/// Samples in order of time. A constant has one, whose time means nothing.
type Series = Vec<(f64, Value)>;

#[derive(Default)]
struct Reader {
    scene: Scene,
    series: Vec<Series>,
    times: Vec<f64>,
    keys: Vec<Vec<usize>>,
    /// When attributes that have blocks change, in the stage's time.
    block_times: Vec<f64>,
    notes: Vec<String>,
}

pub fn open(path: &Path, options: &ReadOptions) -> Result<Input> {
    let mut reader = read(path).at(path.display())?;
    reader.scene.fps = options.fps.or(reader.scene.fps);
    Ok(Input { source: Box::new(reader), files: vec![path.into()] })
}

fn read(path: &Path) -> Result<Reader> {
    let bytes = std::fs::read(path)?;
    if !bytes.starts_with(package::MAGIC) {
        let own = path.canonicalize().ok();
        let is_own_asset =
            |asset: &str| own.is_some() && path.with_file_name("").join(asset).canonicalize().ok() == own;
        return Reader::new(parse(bytes)?, &is_own_asset, String::new(), Vec::new());
    }
    let ((name, root), files) = package::read(&bytes)?;
    drop(bytes);
    let is_own_asset = |asset: &str| asset.trim_start_matches("./") == name;
    Reader::new(parse(root).at(name.escape_debug())?, &is_own_asset, name.clone(), files)
}

/// Takes the bytes, so that their memory is free again before the scene is made.
fn parse(bytes: impl AsRef<[u8]>) -> Result<Layer> {
    let bytes = bytes.as_ref();
    ensure!(!bytes.is_empty(), Truncated, "the file is empty");
    specs::gather(if bytes.starts_with(binary::MAGIC) { binary::read(bytes) } else { text::read(bytes) }?)
}

impl Reader {
    fn new(layer: Layer, is_own_asset: &dyn Fn(&str) -> bool, packaged: String, files: Vec<File>) -> Result<Self> {
        let scene = Scene {
            fps: Some(layer.fps()),
            metres_per_unit: Some(layer.metres_per_unit()),
            up_axis: Some(if layer.fields.text("upAxis") == "Z" { 2 } else { 1 }),
            origin: ORIGIN.into(),
            ..Scene::default()
        };
        let notes = externals::notes(&layer, &files.iter().map(|file| file.0.as_str()).collect::<Vec<_>>());
        let mut reader = Self { scene, notes, ..Self::default() };
        let stage = Stage::new(&layer, is_own_asset);
        let tree = Tree::new(&stage)?;
        let adoptions = Adoptions::new(&layer, &tree);
        let specs = layer.prims.iter().enumerate().map(|(spec, prim)| reader.add_spec(spec, prim, &adoptions));
        let (rests, stored): (Vec<Prim>, Vec<_>) = specs.unzip();
        reader.add_files(files);
        reader.check_baked(&layer)?;
        assemble::run(&mut reader, &layer, &tree, &adoptions, &stored);
        reader.list_times(layer.fields.number("startTimeCode").filter(|time| time.is_finite()).unwrap_or(0.0));
        stretch::set(&stage, tree.is_open, &mut reader)?;
        if layer.fields.contains_key("layerRelocates") {
            reader.notes.push("relocates come back in USD only; elsewhere the prims lie where they did before".into());
        }
        let range = [reader.times[0], reader.times[reader.times.len() - 1]];
        reader.keep_rest(&rests, &Header { fields: layer.fields.clone(), range, objects: rests.len(), packaged })?;
        Ok(reader)
    }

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
        self.series.push(all);
        index
    }

    /// Adds one array of single numbers that stands for no attribute.
    fn add_constant(&mut self, object: usize, name: &str, value: Value) -> usize {
        let index = self.scene.add_property(object, name, value.kind(), 1);
        self.scene.properties[index].timing = Timing::Constant;
        self.series.push(vec![(0.0, value)]);
        index
    }

    fn add_alias(&mut self, alias: Property) -> usize {
        self.scene.properties.push(alias);
        self.series.push(Series::new());
        self.series.len() - 1
    }

    /// Those of a property, or of its original.
    fn samples(&self, property: usize) -> impl Iterator<Item = &Value> {
        self.series[self.scene.original(property)].iter().map(|(_, value)| value)
    }

    fn add_files(&mut self, files: Vec<File>) {
        if !files.is_empty() {
            self.scene.objects.push(Object::new(PACKAGE, None, Shape::Other));
        }
        for (name, bytes) in files {
            let slot = Some(Slot::File(name.clone()));
            self.add(&format!("./{name}"), (Kind::Text, 1, Scope::Object), slot, vec![(0.0, Value::Text(bytes))]);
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

    /// Makes a frame of each time that any property or alias has a key at, or else of `start`.
    fn list_times(&mut self, start: f64) {
        let is_keyed = |property: usize| self.scene.properties[property].timing == Timing::Keys;
        let keys = |property: usize| self.series[property].iter().filter(move |_| is_keyed(property)).map(|key| key.0);
        let mut times: Vec<f64> = (0..self.series.len()).flat_map(keys).map(|time| time + 0.0).collect();
        times.sort_by(f64::total_cmp);
        times.dedup();
        times.extend(self.shifted_times(&times));
        times.sort_by(f64::total_cmp);
        times.resize(times.len().max(1), start);
        let frames = |property| keys(property).map(|key| times.partition_point(|&time| time < key)).collect();
        self.keys = (0..self.series.len()).map(frames).collect();
        self.times = times;
    }

    /// The times at which only aliases change. One that all but falls on a frame, or on a whole number, is that.
    fn shifted_times(&self, frames: &[f64]) -> Vec<f64> {
        let mut times = self.block_times.clone();
        for property in self.scene.properties.iter().filter(|property| property.timing == Timing::Keys) {
            if let Some(alias) = property.alias.as_ref().filter(|alias| alias.shifts_time()) {
                times.extend(self.series[alias.original].iter().map(|(time, _)| alias.own_time(*time)));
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

    /// Stores what the properties do not hold, and checks that a writer will accept it.
    fn keep_rest(&mut self, rests: &[Prim], header: &Header) -> Result<()> {
        let mut natives = Natives::default();
        self.scene.native = header.write();
        natives.header(&self.scene.native)?;
        for (object, rest) in self.scene.objects.iter_mut().zip(rests) {
            object.native = native::write_prim(rest, object.prototype);
            natives.prim(&object.native).at(&object.name)?;
        }
        Ok(())
    }
}

/// What a layer without points has in their place, and the way out.
fn why_no_points(layer: &Layer) -> String {
    const SHAPES: [&str; 7] = ["Capsule", "Cone", "Cube", "Cylinder", "Plane", "Sphere", "Volume"];
    let mut points = layer.prims.iter().filter_map(|prim| prim.member("points"));
    let is_shape = |prim: &&Prim| SHAPES.iter().any(|shape| prim.schema().starts_with(shape));
    if let Some(points) = points.find(|points| points.values().next().is_some()) {
        format!("its points have the type {}, and must be point3f[]", points.fields.text("typeName"))
    } else if let Some(shape) = layer.prims.iter().find(is_shape) {
        format!("{:?} is a {}; export such shapes as meshes", shape.name, shape.schema())
    } else {
        "if other layers hold them, compress those, or make one layer with usdcat --flatten".into()
    }
}

impl Source for Reader {
    fn scene(&self) -> &Scene {
        &self.scene
    }

    fn times(&self) -> &[f64] {
        &self.times
    }

    fn frame(&mut self, index: usize) -> Result<Frame> {
        self.part(index, &vec![true; self.series.len()])
    }

    fn samples(&mut self, index: usize, properties: &[usize]) -> Result<Vec<Option<Value>>> {
        ensure!(index < self.times.len(), BadArgument, "there is no frame at index {index}");
        let sample = |&property: &usize| {
            let keys = self.keys.get(property)?;
            let at = if keys.is_empty() { 0 } else { keys.binary_search(&index).ok()? };
            Some(self.series[property].get(at)?.1.clone())
        };
        Ok(properties.iter().map(sample).collect())
    }

    fn keys(&self, property: usize) -> &[usize] {
        &self.keys[property]
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }
}
