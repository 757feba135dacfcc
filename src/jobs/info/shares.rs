//! Where a file's bytes went, in the words of those who made its source, and how to make it smaller.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Summary;
use crate::io;
use crate::jobs::errors::Stated;
use crate::jobs::{precision, transforms};
use crate::scene::{FACES, IDS, Kind, Scene, Timing, UVS, Usage, VISIBLE};

/// Advice is to loosen a tolerance by this factor, or an angle to at least so many degrees.
const LOOSER: f64 = 4.0;
const LOOSE_DEGREES: f64 = 5.0;

/// The bytes of one kind of thing in all objects.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "docs/cli.md describes the fields")]
pub struct Share {
    pub name: String,
    pub bytes: u64,
    pub objects: usize,
    pub options: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic<'a> {
    Motion,
    Shapes,
    Faces,
    Transforms,
    /// By its name, with its indices.
    Attribute(&'a str),
    Visibility,
    Ids,
    Rest,
}

impl Topic<'_> {
    fn name(self) -> String {
        match self {
            Self::Motion => "moving vertices",
            Self::Shapes => "still and rigid shapes",
            Self::Faces => "faces and face sets",
            Self::Transforms => "transforms",
            Self::Attribute(UVS) => "UVs",
            Self::Attribute(name) => name,
            Self::Visibility => "visibility",
            Self::Ids => "particle ids",
            Self::Rest => "cameras, materials and settings",
        }
        .into()
    }
}

#[derive(Default)]
struct Sum {
    bytes: u64,
    objects: BTreeSet<usize>,
    /// The bytes and the index of its largest property.
    largest: (u64, usize),
}

/// The largest first. They add up to the file's length.
pub fn of(scene: &Scene, summary: &Summary) -> Vec<Share> {
    let mut sums = BTreeMap::<Topic, Sum>::new();
    for (property, (found, topic)) in summary.properties.iter().zip(topics(scene)).enumerate() {
        for (topic, bytes) in [(topic, found.bytes - found.face_bytes), (Topic::Faces, found.face_bytes)] {
            if bytes > 0 {
                let sum = sums.entry(topic).or_default();
                sum.bytes += bytes;
                sum.objects.insert(scene.properties[property].object);
                sum.largest = sum.largest.max((bytes, property));
            }
        }
    }
    let adviser = Adviser { summary, stated: Stated::new(scene) };
    let share = |(topic, sum): (Topic, Sum)| Share {
        name: topic.name(),
        bytes: sum.bytes,
        objects: sum.objects.len(),
        options: adviser.options(topic, sum.largest.1),
    };
    let mut shares = Vec::from_iter(sums.into_iter().map(share));
    let bytes = summary.bytes.saturating_sub(shares.iter().map(|share| share.bytes).sum());
    let objects = scene.objects.len();
    shares.push(Share { name: "names, hierarchy and timing".into(), bytes, objects, options: Vec::new() });
    shares.sort_by_key(|share| std::cmp::Reverse(share.bytes));
    shares
}

/// For each property.
fn topics(scene: &Scene) -> Vec<Topic<'_>> {
    let moves = scene.movers();
    let is_attribute = io::optional_attributes(scene);
    let topic = |index: usize| {
        let property = &scene.properties[index];
        match property.name.as_str() {
            _ if property.is_positions() && property.timing == Timing::Constant => Topic::Shapes,
            _ if property.is_positions() => Topic::Motion,
            io::REST_POSITIONS => Topic::Shapes,
            VISIBLE => Topic::Visibility,
            FACES => Topic::Faces,
            IDS => Topic::Ids,
            _ if moves[index] => Topic::Transforms,
            name if is_attribute[index] => Topic::Attribute(name),
            _ => Topic::Rest,
        }
    };
    let mut topics = Vec::from_iter((0..scene.properties.len()).map(topic));
    for (index, property) in scene.properties.iter().enumerate() {
        property.indices.into_iter().for_each(|indices| topics[indices] = topics[index]);
    }
    for (property, digits) in precision::with_digits(scene) {
        topics[digits] = topics[property];
    }
    topics
}

struct Adviser<'a> {
    summary: &'a Summary,
    stated: Stated<'a>,
}

impl Adviser<'_> {
    /// The options of `compress` of which each would shrink a topic, going by its largest property.
    fn options(&self, topic: Topic, largest: usize) -> Vec<String> {
        let scene = self.stated.scene;
        let property = &scene.properties[largest];
        let tolerance = self.summary.properties[largest].tolerance.map(|it| self.stated.tolerance(largest, it));
        let looser = tolerance.filter(|&it| it > 0.0).map(|tolerance| brief(LOOSER * tolerance));
        match topic {
            Topic::Motion | Topic::Shapes if property.is_positions() => {
                vec![looser.map_or("--tolerance 0.01%".into(), |looser| format!("--tolerance {looser}"))]
            }
            Topic::Transforms if transforms::rounded(scene)[largest] => {
                // The rest of the tolerance is that of what the transform carries, which is at most as much again.
                vec![format!("--tolerance {}", brief(2.0 * LOOSER * scene.objects[property.object].slack))]
            }
            Topic::Attribute(name) => {
                let amount = match (property.kind, looser) {
                    _ if property.name != name => None,
                    (Kind::Normal, _) => {
                        Some(format!("{}deg", brief((2.0 * tolerance.unwrap_or(0.0)).clamp(LOOSE_DEGREES, 90.0))))
                    }
                    (_, Some(looser)) => Some(looser.to_string()),
                    (Kind::Float, None) if name == UVS || property.usage == Usage::Texture => Some("0.0001".into()),
                    (Kind::Float | Kind::Vertex, None) => Some("0.1%".into()),
                    _ => None,
                };
                let loosen = amount.map(|amount| format!("--tolerance {}", quoted(&format!("{name}={amount}"))));
                loosen.into_iter().chain([format!("--drop {}", quoted(name))]).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// To two digits.
fn brief(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

/// One word of a command line, which a shell takes as text.
fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-.:=%".contains(letter));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
