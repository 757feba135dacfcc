//! A slow decoder, written from `docs/format.md` alone so that it checks the page. It panics on a bad file.

mod adaptive;
mod arithmetic;
mod basis;
mod bodies;
mod cloth;
mod cloud;
mod coefficients;
mod container;
mod contexts;
mod corrections;
mod cuts;
mod data;
mod differences;
mod entropy;
mod escapes;
mod face;
mod features;
mod fields;
mod fit;
mod forms;
mod guidance;
mod history;
mod holds;
mod index;
mod layout;
mod links;
mod lossless;
mod norm;
mod path;
mod pca;
mod pose;
mod pulls;
mod ranks;
mod regn;
mod rest;
mod seam;
mod segm;
mod segments;
mod subm;
mod surface;
mod surface_walk;
mod tracks;
mod turns;
mod v1;
mod walk;

use std::collections::BTreeSet;

pub use features::Feature;

pub struct File {
    pub times: Vec<f64>,
    /// In the index's order.
    pub properties: Vec<Property>,
    /// Those that decoding it took.
    pub features: BTreeSet<Feature>,
}

pub struct Property {
    pub name: String,
    pub samples: Vec<Sample>,
}

pub struct Sample {
    /// An index in the timeline. A constant has one sample.
    pub frame: usize,
    /// The numbers, little-endian, in the property's own type.
    pub bytes: Vec<u8>,
    /// For vertex properties only.
    pub faces: Option<Faces>,
}

#[derive(Clone)]
pub struct Faces {
    pub vertices: usize,
    pub sizes: Vec<u32>,
    pub corners: Vec<u32>,
}

pub fn decode(file: &[u8]) -> File {
    let chunks = container::Chunks::read(file);
    let index = index::read(&chunks);
    let properties = tracks::decode(&index, &chunks);
    File { times: index.times, properties, features: features::take() }
}
